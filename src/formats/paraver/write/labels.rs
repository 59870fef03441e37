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
    /// The trace lacks it in some bursts or all.
    is_added: bool,
}

pub(crate) struct Labels {
    /// The trace's own `.pcf`.
    original: Vec<u8>,
    counters: Vec<Exported>,
}

/// How a trace that is copied has a counter.
#[derive(Clone, Copy)]
pub(crate) struct OwnCounter {
    pub event_type: u64,
    /// Every burst has a value.
    pub is_whole: bool,
}

/// A label is the rest of its line.
pub(super) fn one_line(text: &str) -> String {
    text.chars().map(|c| if c.is_control() { ' ' } else { c }).collect()
}

impl Labels {
    /// `own` has an entry for each counter that the trace already has.
    pub fn new(pcf: Option<&[u8]>, counters: &[Counter], own: &[Option<OwnCounter>]) -> Self {
        let parsed = pcf.and_then(|pcf| Pcf::parse(pcf).ok()).unwrap_or_default();
        let mut taken: HashSet<u64> = own.iter().flatten().map(|own| own.event_type).collect();
        let mut exported = Vec::new();
        for (index, counter) in counters.iter().enumerate() {
            let own = own.get(index).copied().flatten();
            let event_type = own.map_or_else(|| free_type(counter, &parsed, &taken), |own| own.event_type);
            let is_added = !own.is_some_and(|own| own.is_whole);
            taken.insert(event_type);
            let needs_label = parsed.counter(event_type).is_none();
            exported.push(Exported { counter: counter.clone(), event_type, needs_label, is_added });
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
        // Paraver would show the next burst's value for one that has none.
        self.push_zeros(|place| values.counters[place].is_none(), text);
    }

    /// The events that give a 0 to every counter that is added.
    pub fn zeros(&self) -> Vec<u8> {
        let mut text = Vec::new();
        self.push_zeros(|_| true, &mut text);
        text
    }

    #[inline]
    fn push_zeros(&self, is_wanted: impl Fn(usize) -> bool, text: &mut Vec<u8>) {
        let mut wanted = self.counters.iter().enumerate().filter(|(place, own)| own.is_added && is_wanted(*place));
        let Some(first) = wanted.next() else { return };
        push_fields(text, [types::FILLER as i64, types::BEGIN as i64]);
        for (_, exported) in std::iter::once(first).chain(wanted) {
            push_fields(text, [exported.event_type as i64, 0]);
        }
        push_fields(text, [types::FILLER as i64, types::END as i64]);
    }

    pub fn pcf(self, has_totals: bool) -> Vec<u8> {
        let mut added = String::new();
        for Exported { counter, event_type, .. } in self.counters.iter().filter(|exported| exported.needs_label) {
            let name = &counter.name;
            let description = description(counter);
            let is_prose = name.contains(char::is_whitespace) || description.is_empty();
            let label = if is_prose { name.clone() } else { format!("{name} [{description}]") };
            added += &format!("\n\nEVENT_TYPE\n7 {event_type} {}\n", one_line(&label));
        }
        if has_totals {
            let origins: String =
                ORIGINS.iter().zip(1..).map(|(origin, value)| format!("{value} {origin}\n")).collect();
            added += &format!("\n\nEVENT_TYPE\n0 {} {}\nVALUES\n{origins}", types::ORIGIN, types::ORIGIN_LABEL);
            added += &format!("\n\nEVENT_TYPE\n0 {} Zeros that are no readings\n", types::FILLER);
            added +=
                &format!("\n\nEVENT_TYPE\n0 {} Confidence in the burst's counters (percent)\n\n", types::CONFIDENCE);
        }
        [self.original, added.into_bytes()].concat()
    }
}

/// Paraver has no field for a scale, so the description tells it.
fn description(counter: &Counter) -> String {
    let Counter { description, unit, scale, .. } = counter;
    if *scale == 1.0 {
        return description.clone();
    }
    format!("{description} (one count is {scale:e} {})", unit.as_deref().unwrap_or("units")).trim().to_owned()
}

/// The counter's standard type if no other counter has it, and otherwise the first that is free.
fn free_type(counter: &Counter, pcf: &Pcf, taken: &HashSet<u64>) -> u64 {
    let standard = counter.paraver_type.or_else(|| types::preset(&counter.name));
    let is_free =
        |id: &u64| pcf.counter(*id).is_none_or(|declared| declared.name == counter.name) && !taken.contains(id);
    standard.into_iter().chain(FIRST_FREE_TYPE..).find(is_free).unwrap_or(FIRST_FREE_TYPE)
}
