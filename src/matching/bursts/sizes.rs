//! How many bursts are worked on at once. That follows from the runs alone, so neither threads nor memory can change a row.

use crate::lake::Run;

/// The bursts of each run in a unit of work.
pub(crate) const UNIT_BURSTS: u64 = 1 << 16;
/// An epoch whose calls differ between the runs is matched whole up to this length, and else in pieces.
pub(crate) const WHOLE_EPOCH_BURSTS: u64 = 1 << 17;
/// What a worker needs for a unit, or for such an epoch.
pub(crate) const WORKER_BYTES: u64 = 320 << 20;

/// What the stages need for each burst of a unit, and for each of its values.
const BURST_BYTES: u64 = 1200;
const VALUE_BYTES: u64 = 32;
/// A run's twins take as much as this many counters.
const VALUES_PER_RUN: usize = 2;
/// The numbers of bursts are meant for up to so many values a burst, in all runs together.
const USUAL_VALUES: u64 = 32;

/// Lowers a number of bursts for runs with many counters, so that they take no more memory than others.
#[derive(Clone, Copy)]
pub(crate) struct Scale {
    values: u64,
}

impl Scale {
    pub fn of<'a>(runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let values: usize = runs.into_iter().map(|run| run.counters.len() + VALUES_PER_RUN).sum();
        Self { values: USUAL_VALUES.max(values as u64) }
    }

    pub fn bursts(self, usual: u64) -> u64 {
        let bytes = |values: u64| BURST_BYTES + VALUE_BYTES * values;
        (usual * bytes(USUAL_VALUES)).div_ceil(bytes(self.values))
    }
}
