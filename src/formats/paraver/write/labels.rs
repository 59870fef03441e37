//! Gives each exported counter an event type, and writes the `.pcf` that names it.

use std::collections::HashSet;

use super::super::pcf::Pcf;
use super::super::types;
use super::{clean_text, push_fields};
use crate::model::Counter;
use crate::model::timeline::{ORIGINS, Values};

/// Where counters go that have no standard type, or whose type the trace uses for another.
const FIRST_FREE_TYPE: u64 = 42_900_000;
/// Keeps a confidence like 0.29, whose product with 100 is just under 29, from being rounded down.
const ROUNDING_SLACK: f64 = 1e-9;

struct Exported {
    counter: Counter,
    event_type: u64,
    needs_label: bool,
}

pub(crate) struct Labels {
    /// The trace's own `.pcf`.
    original: Vec<u8>,
    counters: Vec<Exported>,
}

/// A label is the rest of its line.
pub(super) fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Labels {
    /// `own` gives the type of each counter that the trace already has.
    pub fn new(pcf: Option<&[u8]>, counters: &[Counter], own: &[Option<u64>]) -> Self {
        let parsed = pcf.and_then(|pcf| Pcf::parse(pcf).ok()).unwrap_or_default();
        let mut taken: HashSet<u64> = own.iter().flatten().copied().collect();
        let mut exported = Vec::new();
        for (index, counter) in counters.iter().enumerate() {
            let own_type = own.get(index).copied().flatten();
            let event_type = own_type.unwrap_or_else(|| free_type(counter, &parsed, &taken));
            taken.insert(event_type);
            let needs_label = parsed.counter(event_type).is_none();
            exported.push(Exported { counter: counter.clone(), event_type, needs_label });
        }
        Self { counters: exported, original: clean_text(pcf.unwrap_or_default()) }
    }

    /// Appends the events that give a whole burst's values. Paraver shows no 0, so origins count from 1.
    #[inline]
    pub fn totals(&self, values: &Values, text: &mut Vec<u8>) {
        push_fields(text, [types::ORIGIN as i64, values.origin as i64 + 1]);
        for (exported, value) in self.counters.iter().zip(&values.counters) {
            let Some(value) = *value else { continue };
            let whole = if exported.counter.is_float { f64::from_bits(value as u64).round() as i64 } else { value };
            push_fields(text, [exported.event_type as i64, whole]);
        }
        let percent = (values.confidence * 100.0 + ROUNDING_SLACK) as i64;
        push_fields(text, [types::CONFIDENCE as i64, percent]);
    }

    pub fn pcf(self, has_totals: bool) -> Vec<u8> {
        let mut added = String::new();
        for Exported { counter, event_type, .. } in self.counters.iter().filter(|exported| exported.needs_label) {
            let Counter { name, description, .. } = counter;
            let is_prose = name.contains(char::is_whitespace) || description.is_empty();
            let label = if is_prose { name.clone() } else { format!("{name} [{description}]") };
            added += &format!("\n\nEVENT_TYPE\n7 {event_type} {}\n", one_line(&label));
        }
        if has_totals {
            let origins: String =
                ORIGINS.iter().zip(1..).map(|(origin, value)| format!("{value} {origin}\n")).collect();
            added += &format!("\n\nEVENT_TYPE\n0 {} Origin of the burst's counters\nVALUES\n{origins}", types::ORIGIN);
            added +=
                &format!("\n\nEVENT_TYPE\n0 {} Confidence in the burst's counters (percent)\n\n", types::CONFIDENCE);
        }
        [self.original, added.into_bytes()].concat()
    }
}

/// The counter's standard type if no other counter has it, and otherwise the first that is free.
fn free_type(counter: &Counter, pcf: &Pcf, taken: &HashSet<u64>) -> u64 {
    let standard = counter.paraver_type.or_else(|| types::preset(&counter.name));
    let is_free =
        |id: &u64| pcf.counter(*id).is_none_or(|declared| declared.name == counter.name) && !taken.contains(id);
    standard.into_iter().chain(FIRST_FREE_TYPE..).find(is_free).unwrap_or(FIRST_FREE_TYPE)
}
