//! Finds the same step in other parts of the run, where it is called from elsewhere and so has other sites.

use std::cmp::Reverse;
use std::ops::Range;

use super::levels::{Level, overlap};
use super::markers::Marker;
use super::sample::Sample;

/// A phase with less than this share of the chosen one's time is a warm-up or a check.
const MIN_TIME_SHARE: f64 = 0.25;
const MIN_ITERATIONS: usize = 3;
/// The steps of two phases make about equally many calls.
const MIN_CALLS_RATIO: f64 = 0.8;
/// Steps with fewer calls than this must also have about as much work, to be the same.
const TELLING_CALLS: f64 = 8.0;
const MIN_WORK_RATIO: f64 = 0.5;

/// What a phase's marker shows of its steps.
struct Phase<'a> {
    marker: &'a Marker,
    span: Range<usize>,
    length_ns: f64,
    calls_a_step: f64,
    work_a_step_ns: f64,
}

/// The level's marker, and its counterpart in each other phase.
pub(super) fn markers<'a>(level: &Level<'a>, all: &[&'a Marker], sample: &Sample) -> Vec<&'a Marker> {
    let Some(chosen) = Phase::of(level.marker, level.stride, sample) else { return vec![level.marker] };
    let shared_frames = |other: &Marker| level.marker.frames().zip(other.frames()).take_while(|(a, b)| a == b).count();
    let same_calls = all.iter().filter(|other| other.call == level.marker.call && shared_frames(other) > 0);
    let mut others: Vec<Phase> = same_calls.filter_map(|other| Phase::of(other, level.stride, sample)).collect();
    others.retain(|other| other.has_steps_of(&chosen));
    others.sort_by_key(|other| Reverse((shared_frames(other.marker), other.marker.times)));
    let mut phases = vec![chosen];
    for other in others {
        if phases.iter().all(|known| !overlap(&known.span, &other.span)) {
            phases.push(other);
        }
    }
    phases.into_iter().map(|phase| phase.marker).collect()
}

impl<'a> Phase<'a> {
    fn of(marker: &'a Marker, stride: usize, sample: &Sample) -> Option<Self> {
        let places = sample.places(marker);
        if !places.len().is_multiple_of(stride) || places.len() / stride < MIN_ITERATIONS {
            return None;
        }
        let (first, last) = (places[0], places[places.len() - stride]);
        let steps = (places.len() / stride - 1) as f64;
        Some(Self {
            marker,
            span: first..places[places.len() - 1],
            length_ns: sample.time_between(first, last),
            calls_a_step: (last - first) as f64 / steps,
            work_a_step_ns: sample.work_between(first, last) / steps,
        })
    }

    fn has_steps_of(&self, chosen: &Self) -> bool {
        let ratio = |one: f64, other: f64| one.min(other) / one.max(other);
        let has_same_work = ratio(self.work_a_step_ns, chosen.work_a_step_ns) >= MIN_WORK_RATIO;
        self.length_ns >= MIN_TIME_SHARE * chosen.length_ns
            && ratio(self.calls_a_step, chosen.calls_a_step) >= MIN_CALLS_RATIO
            && (has_same_work || chosen.calls_a_step >= TELLING_CALLS)
    }
}
