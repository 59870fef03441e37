//! What one rank does, in order. The level of the steps is chosen on it.

use std::ops::Range;

use datafusion::execution::memory_pool::MemoryReservation;
use rustc_hash::FxHashMap;

use super::markers::Marker;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Batches, Engine, Query};

/// What is held for an event: its three numbers, its place, and that again as a level's mark.
const EVENT_BYTES: usize = 40;

pub(super) struct Sample {
    pub symbols: Vec<u64>,
    pub times_ns: Vec<i64>,
    /// The useful time before each event.
    work_ns: Vec<i64>,
    /// Where each marker occurs.
    places: FxHashMap<u64, Vec<usize>>,
    /// From `MPI_Init` to `MPI_Finalize`.
    pub busy_ns: Range<i64>,
    memory: MemoryReservation,
}

impl Sample {
    /// `events` is `step_events.sql`.
    pub fn read(engine: &Engine, events: &Query, markers: &[Marker], busy_ns: Range<i64>) -> Result<Self> {
        // Kept first, so that the sort has given its memory back.
        let kept = engine.keep(engine.plan(events)?)?;
        let places = markers.iter().map(|marker| (marker.symbol, Vec::new())).collect();
        let memory = engine.reserve(0)?;
        let mut sample =
            Self { symbols: Vec::new(), times_ns: Vec::new(), work_ns: Vec::new(), places, busy_ns, memory };
        let mut work_ns = 0i64;
        for events in Batches::in_order(kept)? {
            let events = events?;
            sample.memory.try_grow(EVENT_BYTES * events.num_rows())?;
            for &symbol in events.integers("symbol")?.values() {
                if let Some(places) = sample.places.get_mut(&(symbol as u64)) {
                    places.push(sample.symbols.len());
                }
                sample.symbols.push(symbol as u64);
            }
            sample.times_ns.extend(events.integers("time_ns")?.values());
            for &useful_ns in events.integers("useful_ns")?.values() {
                work_ns = work_ns.saturating_add(useful_ns);
                sample.work_ns.push(work_ns);
            }
        }
        for marker in markers.iter().filter(|marker| marker.is_per_neighbour) {
            if let Some(places) = sample.places.get_mut(&marker.symbol) {
                *places = places.iter().copied().step_by(marker.calls_a_mark(places.len())).collect();
            }
        }
        Ok(sample)
    }

    pub fn places(&self, marker: &Marker) -> &[usize] {
        self.places.get(&marker.symbol).map_or(&[], Vec::as_slice)
    }

    /// When a marker occurs first and last.
    pub fn span_ns(&self, marker: &Marker) -> [i64; 2] {
        let places = self.places(marker);
        [places.first(), places.last()].map(|place| place.map_or(0, |&place| self.times_ns[place]))
    }

    /// The useful time from one event to another.
    pub fn work_between(&self, from: usize, to: usize) -> f64 {
        (self.work_ns[to] - self.work_ns[from]) as f64
    }

    pub fn time_between(&self, from: usize, to: usize) -> f64 {
        (self.times_ns[to] - self.times_ns[from]) as f64
    }
}
