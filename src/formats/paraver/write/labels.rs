//! Gives each exported counter an event type, and writes the `.pcf` that names it.

use std::collections::HashSet;

use super::super::pcf::Pcf;
use super::super::types;
use super::{clean_text, push_fields};
use crate::model::Counter;
use crate::model::timeline::{ORIGINS, Values};

/// Where counters go that have no standard type, or whose type the trace uses for another.
const FIRST_FREE_TYPE: u64 = 42_900_000;

pub(crate) struct Labels {
    /// The trace's own `.pcf`.
    original: Vec<u8>,
    /// Each counter, its type, and whether that needs a new label.
    counters: Vec<(Counter, u64, bool)>,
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
        let assign = |(index, counter): (usize, &Counter)| {
            let standard = counter.paraver_type.or_else(|| types::preset(&counter.name));
            let is_free = |id: &u64| {
                parsed.counter(*id).is_none_or(|declared| declared.name == counter.name) && taken.insert(*id)
            };
            let id = own
                .get(index)
                .copied()
                .flatten()
                .or_else(|| standard.into_iter().chain(FIRST_FREE_TYPE..).find(is_free));
            let id = id.unwrap_or(FIRST_FREE_TYPE);
            (counter.clone(), id, parsed.counter(id).is_none())
        };
        Self {
            counters: counters.iter().enumerate().map(assign).collect(),
            original: clean_text(pcf.unwrap_or_default()),
        }
    }

    /// Appends the events that give a whole burst's values. Paraver shows no 0, so origins count from 1.
    #[inline]
    pub fn totals(&self, values: &Values, text: &mut Vec<u8>) {
        push_fields(text, [types::ORIGIN as i64, values.origin as i64 + 1]);
        for ((counter, id, _), value) in self.counters.iter().zip(&values.counters) {
            if let Some(value) = *value {
                push_fields(
                    text,
                    [*id as i64, if counter.is_float { f64::from_bits(value as u64).round() as i64 } else { value }],
                );
            }
        }
        push_fields(text, [types::CONFIDENCE as i64, (values.confidence * 100.0 + 1e-9) as i64]);
    }

    pub fn pcf(self, has_totals: bool) -> Vec<u8> {
        let mut added = String::new();
        for (Counter { name, description, .. }, id, _) in self.counters.iter().filter(|(.., is_new)| *is_new) {
            let is_prose = name.contains(char::is_whitespace) || description.is_empty();
            let label = if is_prose { name.clone() } else { format!("{name} [{description}]") };
            added += &format!("\n\nEVENT_TYPE\n7 {id} {}\n", one_line(&label));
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
