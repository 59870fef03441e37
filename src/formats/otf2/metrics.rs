//! Turns accumulated metrics into the change over each burst.

use super::codec::Fields;
use super::global::Series;
use crate::model::{Counter, SetAside, Value, is_countable};

#[derive(Clone, Copy, Default)]
struct State {
    /// Since the start, as an integer or as the bits of a float.
    total: u64,
    /// When it was sampled, unless a burst's border has used that sample.
    fresh_at: Option<u64>,
    /// The total at which the burst began.
    start: Option<u64>,
    is_sampled_since: bool,
}

pub(super) struct Metrics<'a> {
    series: &'a [Series],
    counters: &'a [Counter],
    states: Vec<State>,
    /// A thread begins before its first sample, which then stands in for the start.
    is_first_burst: bool,
    values: Vec<Value>,
}

impl<'a> Metrics<'a> {
    pub fn new(series: &'a [Series], counters: &'a [Counter]) -> Self {
        Self {
            series,
            counters,
            states: vec![State::default(); series.len()],
            is_first_burst: true,
            values: Vec::new(),
        }
    }

    #[inline]
    pub fn sample(&mut self, places: &[Option<usize>], fields: &mut Fields, ticks: u64) {
        let count = fields.byte();
        for place in places.iter().take(usize::from(count)) {
            let _value_type = fields.byte();
            let value = fields.number();
            let Some(place) = *place else { continue };
            let series = &self.series[place];
            let state = &mut self.states[place];
            state.total = match (series.is_change, series.is_float) {
                (false, _) => value,
                (true, false) => state.total.wrapping_add(value),
                (true, true) => (f64::from_bits(state.total) + f64::from_bits(value)).to_bits(),
            };
            state.fresh_at = Some(ticks);
            state.is_sampled_since = state.start.is_some();
            if self.is_first_burst {
                state.start.get_or_insert(state.total);
            }
        }
    }

    #[inline]
    pub fn begin_burst(&mut self, ticks: u64) {
        self.is_first_burst = false;
        for state in &mut self.states {
            state.start = (state.fresh_at == Some(ticks)).then_some(state.total);
            state.fresh_at = None;
            state.is_sampled_since = false;
        }
    }

    /// The burst's values. Without `ticks` it ends the thread, and what comes after its last sample is let go.
    #[inline]
    pub fn end_burst(&mut self, ticks: Option<u64>, duration_ns: i64, set_aside: &mut SetAside) -> &[Value] {
        self.values.clear();
        for (series, state) in self.series.iter().zip(&mut self.states) {
            let fresh_at = state.fresh_at.take();
            let start = state.start.take();
            let is_read = (fresh_at == ticks || ticks.is_none()) && state.is_sampled_since;
            let Some(start) = start.filter(|_| is_read) else { continue };
            let whole = state.total.wrapping_sub(start) as i64;
            let float = f64::from_bits(state.total) - f64::from_bits(start);
            match (series.is_float, self.counters[usize::from(series.counter)].is_float) {
                (true, _) if float.is_finite() => self.values.push((series.counter, float.to_bits() as i64)),
                (false, false) if is_countable(whole, duration_ns) => self.values.push((series.counter, whole)),
                (false, true) if whole >= 0 => self.values.push((series.counter, (whole as f64).to_bits() as i64)),
                _ => set_aside.count("counter readings that fall, or rise faster than their time allows"),
            }
        }
        &self.values
    }
}
