//! Chooses the features of a training set, and leaves out those that would give the target away.

use crate::engine::quoted;
use crate::lake::RunCounter;
use crate::model::counters::INSTRUCTIONS;
use crate::runtime::unknown_name;
use crate::{Error, Result};

pub(super) struct Feature {
    pub name: String,
    pub sql: String,
    pub unit: String,
}

pub(super) struct Selection {
    pub features: Vec<Feature>,
    /// Each column with the reason.
    pub left_out: Vec<(String, String)>,
    pub per: Option<String>,
}

/// Whether a column measures elapsed time, in whatever unit. Stall cycles are only a part of it, and stay.
fn is_clock(column: &str) -> bool {
    let words: Vec<&str> = column.split('_').collect();
    let has = |marks: &[&str]| words.iter().any(|word| marks.contains(word));
    has(&["cyc", "cycles", "clk", "clock", "clockticks", "time", "tsc", "ns"])
        && !has(&["stall", "stalls", "stalled", "activity"])
}

fn is_instructions(column: &str) -> bool {
    INSTRUCTIONS.contains(&column)
}

/// Why a column would give away a target that is computed from `inputs`, if it would.
fn leak(column: &str, inputs: &[String]) -> Option<&'static str> {
    if inputs.iter().any(|input| input == column) {
        Some("the target is computed from it")
    } else if is_clock(column) && inputs.iter().any(|input| is_clock(input)) {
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
    let spoils_rates = |column: &str| leak(column, inputs).is_some() && (is_clock(column) || inputs.len() == 1);
    let Some(name) = per else {
        return Ok(RunCounter::first_of(counters, &INSTRUCTIONS).filter(|column| !spoils_rates(column)));
    };
    if name.eq_ignore_ascii_case("none") {
        return Ok(None);
    }
    let is_named =
        |counter: &&RunCounter| counter.name.eq_ignore_ascii_case(name) || counter.column.eq_ignore_ascii_case(name);
    let Some(counter) = counters.iter().find(is_named) else {
        return Err(unknown_name("counter", name, counters.iter().map(|counter| counter.column.as_str())));
    };
    if spoils_rates(&counter.column) {
        return Err(Error::Refused(format!(
            "rates per {name} would give the target away; choose another --per, or none"
        )));
    }
    Ok(Some(&counter.column))
}

fn feature(column: &str, per: Option<&str>) -> Feature {
    let unit = if column.ends_with("_ns") { "ns" } else { "events" };
    match per {
        Some(per) if column != per && column != "duration_ns" => Feature {
            name: format!("{column}_per_{}", if is_instructions(per) { "ins" } else { per }),
            sql: format!("{} / {}", quoted(column), quoted(per)),
            unit: format!("{unit} per {per}"),
        },
        _ => Feature { name: column.to_owned(), sql: quoted(column), unit: unit.to_owned() },
    }
}

/// `counters` are those that every lake has, and `inputs` the columns that the target is computed from.
pub(super) fn select(counters: &[RunCounter], inputs: &[String], per: Option<&str>) -> Result<Selection> {
    let per = divisor(counters, inputs, per)?;
    let mut selection = Selection { features: Vec::new(), left_out: Vec::new(), per: per.map(str::to_owned) };
    for column in counters.iter().map(|counter| counter.column.as_str()).chain(["duration_ns"]) {
        match leak(column, inputs) {
            Some(reason) => selection.left_out.push((column.to_owned(), reason.to_owned())),
            None => selection.features.push(feature(column, per)),
        }
    }
    if selection.features.is_empty() {
        return Err(Error::Refused(
            "no feature is left: every counter is a part of the target or gives it away".to_owned(),
        ));
    }
    Ok(selection)
}
