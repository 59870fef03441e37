//! Checks the names of counters that a user gives, and spells them as tracers want them.

use crate::model::MAX_COUNTERS;
use crate::model::counters::presets;
use crate::runtime::unknown_name;
use crate::{Error, Result};

const PRESET_PREFIX: &str = "PAPI_";

/// A counter's name from a user, as tracers want it: one word, and a preset of PAPI in upper case.
pub(crate) fn spelled(name: &str) -> Result<String> {
    let name = name.trim();
    if name.is_empty() || name.contains(|c: char| c.is_whitespace() || c.is_control()) {
        return Err(Error::Usage(format!("'{name}' is no counter: a counter's name is one word")));
    }
    // What follows a colon qualifies the event, and has its own case.
    let (event, qualifiers) = name.split_at(name.find(':').unwrap_or(name.len()));
    let upper = event.to_ascii_uppercase();
    Ok(if upper.starts_with(PRESET_PREFIX) { upper + qualifiers } else { name.to_owned() })
}

pub(crate) fn check_count(count: usize) -> Result<()> {
    let cause = format!("{count} counters are too many: {MAX_COUNTERS} are the limit");
    if count > MAX_COUNTERS { Err(Error::Usage(cause)) } else { Ok(()) }
}

/// Warns of a name that begins like a preset of PAPI and is none.
pub(crate) fn doubt_of_preset(name: &str) -> Option<String> {
    let event = name.split(':').next().filter(|event| event.starts_with(PRESET_PREFIX))?;
    let presets: Vec<String> = presets().map(|preset| format!("{PRESET_PREFIX}{preset}")).collect();
    let is_preset = presets.iter().any(|preset| preset == event);
    (!is_preset).then(|| unknown_name("PAPI preset", event, presets.iter().map(String::as_str)).to_string())
}
