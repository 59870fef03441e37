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

/// `counters` are those that every lake has, and `inputs` the columns that the target is computed from.
pub(super) fn select(counters: &[RunCounter], inputs: &[String], per: Option<&str>) -> Result<Selection> {
    let is_input = |column: &str| inputs.iter().any(|input| input == column);
    let is_instructions = |column: &str| INSTRUCTIONS.contains(&column);
    let leak = |column: &str| match () {
        () if is_input(column) => Some("the target is computed from it"),
        () if is_clock(column) && inputs.iter().any(|input| is_clock(input)) => {
            Some("it measures time, as a part of the target does")
        }
        () if is_instructions(column) && inputs.iter().any(|input| is_instructions(input)) => {
            Some("it repeats a part of the target")
        }
        () => None,
    };
    // Rates per instruction are the usual way to predict IPC. Rates per cycle, or per the target itself, carry it along.
    let spoils_rates = |per: &str| leak(per).is_some() && (is_clock(per) || inputs.len() == 1);
    let per = match per {
        None => RunCounter::first_of(counters, &INSTRUCTIONS).filter(|per| !spoils_rates(per)),
        Some(none) if none.eq_ignore_ascii_case("none") => None,
        Some(name) => {
            let known =
                counters.iter().find(|c| c.name.eq_ignore_ascii_case(name) || c.column.eq_ignore_ascii_case(name));
            let known =
                known.ok_or_else(|| unknown_name("counter", name, counters.iter().map(|c| c.column.as_str())))?;
            if spoils_rates(&known.column) {
                return Err(Error::Refused(format!(
                    "rates per {name} would give the target away; choose another --per, or none"
                )));
            }
            Some(known.column.as_str())
        }
    };
    let mut selection = Selection { features: Vec::new(), left_out: Vec::new(), per: per.map(str::to_owned) };
    for column in counters.iter().map(|counter| counter.column.as_str()).chain(["duration_ns"]) {
        if let Some(reason) = leak(column) {
            selection.left_out.push((column.to_owned(), reason.to_owned()));
            continue;
        }
        let unit = if column.ends_with("_ns") { "ns" } else { "events" };
        selection.features.push(match per.filter(|per| *per != column && column != "duration_ns") {
            Some(per) => Feature {
                name: format!("{column}_per_{}", if is_instructions(per) { "ins" } else { per }),
                sql: format!("{} / {}", quoted(column), quoted(per)),
                unit: format!("{unit} per {per}"),
            },
            None => Feature { name: column.to_owned(), sql: quoted(column), unit: unit.to_owned() },
        });
    }
    if selection.features.is_empty() {
        return Err(Error::Refused(
            "no feature is left: every counter is a part of the target or gives it away".to_owned(),
        ));
    }
    Ok(selection)
}
