//! Gathers the items that one thread has at one time, which its lines may give in any order.

use super::items::{self, Code, Items};
use crate::model::{SetAside, Value};

pub(super) const OVERLAPS: &str = "overlaps between Running states";

/// Everything that the lines of one thread say about one moment.
#[derive(Default)]
pub(super) struct Instant {
    pub time_ns: i64,
    /// The end of the Running state that begins now, if one does.
    pub running_until_ns: Option<i64>,
    pub readings: Vec<Value>,
    /// The events that enter and leave calls and regions, in order.
    pub calls: Vec<(Code, u64)>,
    /// The numbers of its runs of callers.
    pub callers: Vec<u64>,
    /// How many sets of counters it has.
    set_count: usize,
    last_set: u64,
    /// Rarer events, in order. Counters between `ORIGIN` and `CONFIDENCE`, or between fillers, are among them.
    pub others: Vec<(Code, u64)>,
    pub changes_set: bool,
    /// The counters that the change of set switches on.
    pub added: Vec<u16>,
    pub in_totals: bool,
}

impl Instant {
    /// `zeros` is the set as a reading of zeros.
    #[inline(always)]
    pub fn add_readings(&mut self, code: Code, set: u64, zeros: &[Value], items: &mut Items) {
        let start = self.readings.len();
        self.readings.extend_from_slice(zeros);
        let own = &mut self.readings[start..];
        items.readings(code, |place, value| own[place].1 = value as i64);
        if self.in_totals {
            let totals = self.readings.drain(start..);
            self.others.extend(totals.map(|(counter, value)| (items::COUNTER + counter, value as u64)));
        } else if self.changes_set {
            // After a change of set come the added counters, as zeros that are not readings.
            let placeholders = self.readings.extract_if(start.., |(_, value)| *value == 0);
            self.added.extend(placeholders.map(|(counter, _)| counter));
        } else {
            self.set_count += 1;
            self.last_set = set;
        }
    }

    #[inline(always)]
    pub fn add(&mut self, code: Code, value: u64, set_aside: &mut SetAside) {
        match code {
            items::CALLER => self.callers.push(value),
            items::MPI..items::CALLER => self.calls.push((code, value)),
            items::RUNNING => {
                let end_ns = self.time_ns + value as i64;
                if self.running_until_ns.is_some() {
                    set_aside.count(OVERLAPS);
                }
                self.running_until_ns = self.running_until_ns.max(Some(end_ns));
            }
            items::COUNTER_SET => self.changes_set = true,
            _ => {
                self.in_totals = match code {
                    items::ORIGIN => true,
                    items::CONFIDENCE => false,
                    items::FILLER => value != 0,
                    _ => self.in_totals,
                };
                self.others.push((code, value));
            }
        }
    }

    /// The number of its set of counters, if it has exactly one and no change of set.
    #[inline(always)]
    pub fn only_set(&self) -> Option<u64> {
        (self.set_count == 1 && !self.changes_set).then_some(self.last_set)
    }

    pub fn other(&self, wanted: Code) -> Option<u64> {
        self.others.iter().find(|(code, _)| *code == wanted).map(|&(_, value)| value)
    }

    pub fn has_calls(&self) -> bool {
        self.calls.iter().any(|&(code, _)| items::is_call(code))
    }

    pub fn enters_nothing(&self) -> bool {
        self.calls.iter().all(|&(_, value)| value == 0)
    }

    /// The line of a region that is entered now, which it takes. Lines come in the order of their regions.
    pub fn take_line(&mut self, region: Code) -> Option<u64> {
        let wanted = items::REGION_LINE + (region - items::REGION);
        let (_, line) = self.others.iter_mut().find(|(code, line)| *code == wanted && *line != 0)?;
        Some(std::mem::take(line))
    }

    #[inline]
    pub fn clear(&mut self) {
        self.running_until_ns = None;
        self.set_count = 0;
        self.last_set = 0;
        self.changes_set = false;
        self.in_totals = false;
        self.readings.clear();
        self.added.clear();
        self.calls.clear();
        self.callers.clear();
        self.others.clear();
    }
}
