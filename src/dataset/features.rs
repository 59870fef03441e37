//! Chooses the features of a training set, and leaves out those that would give the target away.

use super::DatasetOptions;
use crate::engine::listed;
use crate::lake::{Disputes, RunCounter};
use crate::model::counters::INSTRUCTIONS;
use crate::model::nature::measures_time;
use crate::runtime::unknown_name;
use crate::{Error, Result};

pub(super) const DURATION: &str = "duration_ns";
/// The feature that says how much work a burst does, where the counter of that is a part of the target.
pub(super) const SIZE: &str = "size";
/// `--like` knows the target's counters by this reason, in the cards of every release.
pub(super) const IS_INPUT: &str = "the target is computed from it";

pub(super) struct Feature {
    pub name: String,
    /// That of `merged`.
    pub column: String,
    pub unit: String,
}

pub(super) struct Selection {
    pub features: Vec<Feature>,
    /// Each column with the reason.
    pub left_out: Vec<(String, String)>,
    pub per: Option<String>,
}

/// A lake's name, and the counters of its merge.
pub(super) struct Stock<'a> {
    pub lake: String,
    pub counters: &'a [RunCounter],
    pub disputes: Disputes,
}

impl Feature {
    pub fn new(column: &str, per: Option<&str>) -> Self {
        let unit = if column.ends_with("_ns") { "ns" } else { "events" };
        let (name, unit) = match per {
            Some(per) if column != per && column != DURATION => {
                (format!("{column}{}", feature_suffix(per)), format!("{unit} per {per}"))
            }
            _ => (column.to_owned(), unit.to_owned()),
        };
        Self { name, column: column.to_owned(), unit }
    }

    pub fn size(per: &str) -> Self {
        Self { name: SIZE.to_owned(), column: per.to_owned(), unit: format!("{per} in a burst") }
    }

    pub fn is_size(&self) -> bool {
        self.name == SIZE && self.column != SIZE
    }

    /// Whether it is divided by [`Selection::per`].
    pub fn is_rate(&self) -> bool {
        self.name != self.column && !self.is_size()
    }
}

impl Selection {
    /// The columns of `merged` that the features are computed from.
    pub fn feature_inputs(&self) -> Vec<&str> {
        let of_counters = self.features.iter().filter(|feature| !feature.is_size());
        let mut inputs: Vec<&str> = of_counters.map(|feature| feature.column.as_str()).collect();
        inputs.extend(self.per.as_deref().filter(|per| !inputs.contains(per)));
        inputs
    }
}

impl Stock<'_> {
    /// It has this counter, and counts it in the same unit.
    fn has(&self, counter: &RunCounter) -> bool {
        self.counters.iter().any(|own| own.column == counter.column && own.has_scale(counter.scale))
    }
}

pub(super) fn feature_suffix(per: &str) -> String {
    format!("_per_{}", if is_instructions(per) { "ins" } else { per })
}

fn is_instructions(column: &str) -> bool {
    INSTRUCTIONS.contains(&column)
}

/// Why a column would give away a target that is computed from `inputs`, if it would.
fn leak(column: &str, inputs: &[String]) -> Option<&'static str> {
    if inputs.iter().any(|input| input == column) {
        Some(IS_INPUT)
    } else if measures_time(column) && inputs.iter().any(|input| measures_time(input)) {
        Some("it measures time, as a part of the target does")
    } else if is_instructions(column) && inputs.iter().any(|input| is_instructions(input)) {
        Some("it repeats a part of the target")
    } else {
        None
    }
}

/// The column that the other counters are divided by. `per` is the user's choice.
fn divisor<'a>(counters: &'a [RunCounter], inputs: &[String], per: Option<&str>) -> Result<Option<&'a str>> {
    // Rates per instruction are the usual way to predict IPC. Rates per cycle, or per the target itself, give it away.
    let spoils_rates = |column: &str| leak(column, inputs).is_some() && (measures_time(column) || inputs.len() == 1);
    let Some(name) = per else {
        return Ok(RunCounter::first_of(counters, &INSTRUCTIONS).filter(|column| !spoils_rates(column)));
    };
    if name.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let Some(counter) = counters.iter().find(|counter| is_named(counter, name)) else {
        return Err(unknown_name("counter", name, counters.iter().map(|counter| counter.column.as_str())));
    };
    if spoils_rates(&counter.column) {
        return Err(Error::Refused(format!(
            "rates per {name} would give the target away; choose another --per, or none"
        )));
    }
    Ok(Some(&counter.column))
}

fn is_named(counter: &RunCounter, name: &str) -> bool {
    counter.name.eq_ignore_ascii_case(name) || counter.column.eq_ignore_ascii_case(name)
}

/// The columns that `--features` names, each by its counter, its column or its rate.
fn asked_columns(
    lakes: &[Stock],
    inputs: &[String],
    options: &DatasetOptions,
    per: Option<&str>,
) -> Result<Vec<String>> {
    let counters = || lakes.iter().flat_map(|lake| lake.counters);
    let mut columns = Vec::new();
    for name in options.features.iter().map(|name| name.trim()) {
        let is_meant = |counter: &&RunCounter| {
            is_named(counter, name) || Feature::new(&counter.column, per).name.eq_ignore_ascii_case(name)
        };
        let column = match counters().find(is_meant) {
            Some(counter) => match lack(lakes, counter, options.keep_missing) {
                Some(reason) => return Err(Error::Refused(format!("{name} cannot be a feature, because {reason}"))),
                None => counter.column.as_str(),
            },
            None if name.eq_ignore_ascii_case(DURATION) => DURATION,
            None if name.eq_ignore_ascii_case(SIZE) && per.is_some() => SIZE,
            None => {
                let known = counters().map(|counter| counter.column.as_str()).chain([DURATION]);
                return Err(unknown_name("counter", name, known));
            }
        };
        if let Some(reason) = leak(column, inputs) {
            return Err(Error::Refused(format!("{name} cannot be a feature, because {reason}")));
        }
        columns.push(column.to_owned());
    }
    Ok(columns)
}

/// Why a counter cannot be taken from all lakes, if it cannot. With `keep_missing`, only another unit is a reason.
fn lack(lakes: &[Stock], counter: &RunCounter, keep_missing: bool) -> Option<String> {
    let has_column = |lake: &Stock| lake.counters.iter().any(|own| own.column == counter.column);
    let (others, lacking): (Vec<_>, Vec<_>) =
        lakes.iter().filter(|lake| !lake.has(counter)).partition(|lake| has_column(lake));
    let names = |lakes: &[&Stock]| listed(lakes, |lake| lake.lake.clone());
    if !others.is_empty() {
        return Some(format!("it is in another unit in {}", names(&others)));
    }
    (!keep_missing && !lacking.is_empty())
        .then(|| format!("it is missing in {} (--keep-missing keeps it)", names(&lacking)))
}

/// Why a column is left out unless it is asked for, if any lake disputes it.
fn dispute(lakes: &[Stock], column: &str) -> Option<String> {
    let names = listed(lakes.iter().filter(|lake| lake.disputes.contains(column)), |lake| lake.lake.clone());
    (!names.is_empty()).then(|| format!("it is disputed in {names}, where the runs disagree even in its sums"))
}

/// The counters that every lake has.
pub(super) fn shared(lakes: &[Stock]) -> Vec<RunCounter> {
    lakes[0].counters.iter().filter(|counter| lakes.iter().all(|lake| lake.has(counter))).cloned().collect()
}

/// `inputs` are the columns that the target is computed from.
pub(super) fn select(lakes: &[Stock], inputs: &[String], options: &DatasetOptions) -> Result<Selection> {
    let shared = shared(lakes);
    let mut per = divisor(&shared, inputs, options.per.as_deref())?;
    let asked = asked_columns(lakes, inputs, options, per)?;
    let is_asked = |column: &str| asked.iter().any(|own| own == column);
    // A disputed denominator would pass its error on to every rate.
    if options.per.is_none() {
        per = per.filter(|column| is_asked(column) || dispute(lakes, column).is_none());
    }
    let mut selection = Selection { features: Vec::new(), left_out: Vec::new(), per: per.map(str::to_owned) };
    let all = RunCounter::united(lakes.iter().flat_map(|lake| lake.counters));
    let usable = all.iter().filter(|counter| lack(lakes, counter, options.keep_missing).is_none());
    for column in usable.map(|counter| counter.column.as_str()).chain([DURATION]) {
        let objection = match leak(column, inputs) {
            Some(reason) => Some(reason.to_owned()),
            None if is_asked(column) => None,
            None => dispute(lakes, column).or((!asked.is_empty()).then(|| "--features does not name it".to_owned())),
        };
        match objection {
            Some(reason) => selection.left_out.push((column.to_owned(), reason)),
            None => selection.features.push(Feature::new(column, per)),
        }
    }
    for counter in &all {
        let Some(reason) = lack(lakes, counter, options.keep_missing) else { continue };
        if inputs.contains(&counter.column) {
            return Err(Error::Refused(format!(
                "the lakes count {}, a part of the target, in different units",
                counter.name
            )));
        }
        selection.left_out.push((counter.column.clone(), reason));
    }
    if selection.features.is_empty() && !is_asked(SIZE) {
        return Err(Error::Refused(format!("no feature is left: {}", why_none_is_left(lakes, inputs))));
    }
    // Rates hide it, and a small burst's time is mostly overhead.
    let lacks_size = asked.is_empty() && per.is_some_and(|per| leak(per, inputs).is_some());
    if (lacks_size || is_asked(SIZE)) && all.iter().all(|counter| counter.column != SIZE) {
        selection.features.extend(per.map(Feature::size));
    }
    Ok(selection)
}

fn why_none_is_left(lakes: &[Stock], inputs: &[String]) -> String {
    let mut usable = shared(lakes);
    usable.retain(|counter| leak(&counter.column, inputs).is_none());
    if !usable.is_empty() {
        let names = listed(usable, |counter| counter.column);
        return format!("all that could be one is disputed; to take it anyway, pass --features with any of {names}");
    }
    spoilers(lakes, inputs).unwrap_or("every counter is a part of the target or gives it away".to_owned())
}

/// If some lake has counters to learn from and not one is in all lakes, names the lakes that share the fewest.
pub(super) fn spoilers(lakes: &[Stock], inputs: &[String]) -> Option<String> {
    let is_usable = |counter: &&RunCounter| leak(&counter.column, inputs).is_none();
    let has_none = |counters: &[RunCounter]| !counters.iter().any(|counter| is_usable(&counter));
    if !has_none(&shared(lakes)) || lakes.iter().all(|lake| has_none(lake.counters)) {
        return None;
    }
    // How often its usable counters are in other lakes, and then how many it has.
    let standing = |lake: &Stock| {
        let usable = lake.counters.iter().filter(is_usable);
        let others = usable.clone().map(|counter| lakes.iter().filter(|other| other.has(counter)).count() - 1);
        (others.sum::<usize>(), usable.count())
    };
    let lowest = lakes.iter().map(standing).min()?;
    let names = listed(lakes.iter().filter(|lake| standing(lake) == lowest), |lake| lake.lake.clone());
    Some(format!(
        "only the target's counters are shared by {names} and the other lakes; leave that out, or record more"
    ))
}
