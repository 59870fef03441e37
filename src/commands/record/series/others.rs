//! Finds the runs that the same command has made of another build or input, which a merge must not mix with its base.

use crate::lake::{BASIS, Lake, Manifest, Run};
use crate::recording::basis::Basis;
use crate::{Result, Warning, WarningKind};

/// A run of the base's command that is of another experiment.
pub(in crate::commands) struct Stranger {
    pub run: String,
    base: String,
    /// What it had otherwise than the base.
    difference: String,
}

impl Stranger {
    pub fn warning(&self) -> Warning {
        let Self { run, base, difference } = self;
        WarningKind::Matching.says(format!(
            "{run} is left out, because {difference} was not as in {base}; --force merges it all the same"
        ))
    }
}

/// The key of its command, if `record` has kept what it was made from.
fn command_of(run: &Run) -> Option<&str> {
    let (key, _) = run.series.as_ref()?.split_once(' ')?;
    run.files.0.contains_key(BASIS).then_some(key)
}

pub(in crate::commands) fn of_other_experiments(lake: &Lake, manifest: &Manifest, base: &Run) -> Result<Vec<Stranger>> {
    let Some(command) = command_of(base) else { return Ok(Vec::new()) };
    let is_of_other_series = |run: &&Run| command_of(run) == Some(command) && run.series != base.series;
    let others: Vec<&Run> = manifest.runs.iter().filter(is_of_other_series).collect();
    if others.is_empty() {
        return Ok(Vec::new());
    }
    let of_base = Basis::load(lake, base)?;
    let mut strangers = Vec::new();
    for run in others {
        if let Some(difference) = Basis::load(lake, run)?.difference_from(&of_base) {
            strangers.push(Stranger { run: run.name.clone(), base: base.name.clone(), difference });
        }
    }
    Ok(strangers)
}
