//! What the counters counted from a region's entry to its exit, inner regions and calls included.

use super::tally::plus;
use crate::model::{Definitions, Value};

/// Counters that are read together.
struct Group {
    totals: Vec<Total>,
    readings: u64,
    /// Of the last reading.
    time_ns: Option<i64>,
}

/// A counter's sum over the readings that were taken inside any region.
#[derive(Clone, Copy)]
struct Total {
    /// Its place among the trace's counters.
    counter: usize,
    is_float: bool,
    value: i64,
    /// How many of those readings held it.
    readings: u64,
}

/// How a counter stood when a region was entered.
struct Mark {
    group: usize,
    place: usize,
    total: Total,
    group_readings: u64,
}

pub(super) struct RegionCounters {
    groups: Vec<Group>,
    /// Those of all open regions, the outermost first.
    marks: Vec<Mark>,
    /// A value for each row and counter.
    pub columns: Vec<Vec<Option<i64>>>,
    /// Whether any region has a value, for each counter.
    pub has_values: Vec<bool>,
}

impl RegionCounters {
    pub fn new(definitions: &Definitions) -> Self {
        let total = |&counter: &u16| {
            let counter = usize::from(counter);
            Total { counter, is_float: definitions.counters[counter].is_float, value: 0, readings: 0 }
        };
        let group = |own: &Vec<u16>| Group { totals: own.iter().map(total).collect(), readings: 0, time_ns: None };
        Self {
            groups: definitions.counter_groups.iter().map(group).collect(),
            marks: Vec::new(),
            columns: vec![Vec::new(); definitions.counters.len()],
            has_values: vec![false; definitions.counters.len()],
        }
    }

    pub fn start_thread(&mut self) {
        for group in &mut self.groups {
            group.time_ns = None;
            for total in &mut group.totals {
                total.value = 0;
            }
        }
    }

    #[inline(always)]
    pub fn read(&mut self, group: usize, time_ns: i64, values: &[Value]) {
        let group = &mut self.groups[group];
        let since_ns = group.time_ns.replace(time_ns);
        if self.marks.is_empty() {
            return;
        }
        group.readings += 1;
        for &(place, value) in values {
            let total = &mut group.totals[usize::from(place)];
            if let Some(added) = plus(total.value, value, total.is_float, time_ns - since_ns.unwrap_or(0)) {
                total.value = added;
                total.readings += 1;
            }
        }
    }

    /// Marks the counters that were read just now. Returns what [`Self::close`] needs.
    #[inline]
    pub fn open(&mut self, time_ns: i64) -> usize {
        let first_mark = self.marks.len();
        for (index, group) in self.groups.iter().enumerate().filter(|(_, group)| group.time_ns == Some(time_ns)) {
            let mark = |(place, &total)| Mark { group: index, place, total, group_readings: group.readings };
            self.marks.extend(group.totals.iter().enumerate().map(mark));
        }
        first_mark
    }

    /// Adds a row. A counter has a value if it was read at both ends, and was in every reading between them.
    #[inline]
    pub fn close(&mut self, first_mark: usize, exit_ns: Option<i64>) {
        for column in &mut self.columns {
            column.push(None);
        }
        for mark in self.marks.drain(first_mark..) {
            let group = &self.groups[mark.group];
            let total = group.totals[mark.place];
            let readings = group.readings - mark.group_readings;
            if group.time_ns != exit_ns || readings == 0 || total.readings - mark.total.readings != readings {
                continue;
            }
            let value = if total.is_float {
                (f64::from_bits(total.value as u64) - f64::from_bits(mark.total.value as u64)).to_bits() as i64
            } else {
                total.value - mark.total.value
            };
            if let Some(last) = self.columns[total.counter].last_mut() {
                *last = Some(value);
            }
            self.has_values[total.counter] = true;
        }
    }
}
