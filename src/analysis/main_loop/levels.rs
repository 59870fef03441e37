//! Finds the levels of a program's loops, and the nest of them that holds its work.
//!
//! Markers that recur equally often in the same part of the run make a level. They may come several times in a row, as
//! when a step exchanges its halo with each neighbour in turn, and such a series counts once.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::markers::Marker;
use super::sample::Sample;

/// The share of a loop's events, or of its time, that must recur in most of its iterations.
const MIN_LIKENESS: f64 = 0.5;
/// Of the geometric mean of its shares of the time and of the events.
const MIN_COVERAGE: f64 = 0.25;
/// A loop of this many iterations may go by its share of the time alone.
const MIN_TIMED_ITERATIONS: usize = 4;
/// A level belongs to the main nest if it covers this share of what the widest does.
const NEST_COVERAGE: f64 = 0.7;
/// A loop with less of the time than this is start-up, if more follows it than it takes.
const MIN_TIME_SHARE: f64 = 0.25;
/// The time of a loop that only hands out or collects counts so much against that of other loops.
const SET_UP_WEIGHT: f64 = 0.25;
/// Set-up comes first, so a later loop wins with this share of the time of the longest.
const LATER_TIME_SHARE: f64 = 0.8;
/// An iteration is empty if it has less than this share of the mean iteration's work.
const EMPTY_WORK_SHARE: f64 = 0.07;
/// The share of a loop's iterations that must not be empty.
const MIN_FULL_SHARE: f64 = 0.75;
/// A series is at most this many times as long as the share of empty iterations suggests. Noise fills some.
const MAX_SERIES_FACTOR: usize = 3;

pub(super) struct Level<'a> {
    pub marker: &'a Marker,
    /// How many times in a row the marker occurs in an iteration.
    pub stride: usize,
    /// The first place in the sample of each such series.
    pub marks: Vec<usize>,
    pub members: Vec<&'a Marker>,
    /// Many of its iterations hold no work.
    is_hollow: bool,
}

/// All levels, the one with the fewest iterations first. With `is_literal`, a series does not count once.
/// `markers` are sorted by how often they occur, and then by when they first do.
pub(super) fn find<'a>(markers: &[&'a Marker], sample: &Sample, is_literal: bool) -> Vec<Level<'a>> {
    let mut levels: Vec<Level> = Vec::new();
    for equally_often in markers.chunk_by(|one, other| one.times == other.times) {
        for members in by_phase(equally_often, sample) {
            let Some(level) = Level::new(members, sample, is_literal) else { continue };
            let is_same = |known: &&mut Level| known.marks.len() == level.marks.len() && known.overlaps(&level);
            match levels.iter_mut().find(is_same) {
                Some(known) => known.absorb(level),
                None => levels.push(level),
            }
        }
    }
    levels.sort_by_key(|level| level.marks.len());
    levels
}

/// Those of the levels that are loops, and lie in and around the one that is likeliest to hold the program's work.
/// With `is_named`, the user has chosen them, and they need not cover much.
pub(super) fn main_nest<'a>(mut levels: Vec<Level<'a>>, sample: &Sample, is_named: bool) -> Vec<Level<'a>> {
    if !is_named {
        levels.retain(|level| level.is_loop(sample));
    }
    let weight = |level: &Level| {
        let could_be_set_up = level.members.iter().all(|member| member.could_be_set_up());
        level.time_share(sample) * if could_be_set_up { SET_UP_WEIGHT } else { 1.0 }
    };
    let wide: Vec<&Level> = levels.iter().filter(|level| is_named || level.coverage(sample) >= MIN_COVERAGE).collect();
    let Some(&longest) = wide.iter().max_by(|one, other| weight(one).total_cmp(&weight(other))) else {
        return Vec::new();
    };
    let is_later = |level: &&Level| level.marks[0] > longest.span().end;
    let later =
        wide.iter().copied().filter(is_later).filter(|level| weight(level) >= LATER_TIME_SHARE * weight(longest));
    let phase = later.max_by_key(|level| level.span().end).unwrap_or(longest).span();
    levels.retain(|level| overlap(&level.span(), &phase));
    let widest = levels.iter().map(|level| level.coverage(sample)).fold(0.0, f64::max);
    levels.retain(|level| level.coverage(sample) >= NEST_COVERAGE * widest);
    if levels.iter().any(|level| !level.is_hollow) {
        levels.retain(|level| !level.is_hollow);
    }
    levels
}

/// Splits markers by the part of the run in which they occur. Some recur as often as others by chance.
fn by_phase<'a>(markers: &[&'a Marker], sample: &Sample) -> Vec<Vec<&'a Marker>> {
    let mut phases: Vec<(Range<usize>, Vec<&Marker>)> = Vec::new();
    for &marker in markers {
        let &[first, .., last] = sample.places(marker) else { continue };
        match phases.iter_mut().find(|(span, _)| overlap(span, &(first..last))) {
            Some((_, members)) => members.push(marker),
            None => phases.push((first..last, vec![marker])),
        }
    }
    phases.into_iter().map(|(_, members)| members).collect()
}

pub(super) fn overlap(one: &Range<usize>, other: &Range<usize>) -> bool {
    one.start <= other.end && other.start <= one.end
}

impl<'a> Level<'a> {
    fn new(mut members: Vec<&'a Marker>, sample: &Sample, is_literal: bool) -> Option<Self> {
        let widest_ns = members.iter().map(|member| member.span_ns).fold(0.0, f64::max);
        members.retain(|member| 2.0 * member.span_ns >= widest_ns);
        let marker = *members.iter().rev().max_by_key(|marker| marker.sureness())?;
        let every = |stride: usize| sample.places(marker).iter().copied().step_by(stride).collect::<Vec<_>>();
        let of_turns = if is_literal { 1 } else { length_of_turns(&members, sample) };
        let of_series = if is_literal { Some(1) } else { length_of_series(&every(of_turns), marker, sample) };
        let stride = of_turns * of_series.unwrap_or(1);
        Some(Self { marker, stride, marks: every(stride), members, is_hollow: of_series.is_none() })
    }

    /// Takes in a level of the same iterations.
    fn absorb(&mut self, mut other: Self) {
        let sureness = |level: &Self| (!level.is_hollow, level.marker.sureness());
        if sureness(&other) > sureness(self) {
            std::mem::swap(self, &mut other);
        }
        self.members.extend(other.members);
    }

    /// From its first mark to its last.
    pub fn span(&self) -> Range<usize> {
        self.marks[0]..self.marks[self.marks.len() - 1]
    }

    fn overlaps(&self, other: &Self) -> bool {
        overlap(&self.span(), &other.span())
    }

    /// How many times the loop is as long as its span. One iteration lies before the first mark and after the last.
    fn whole(&self) -> f64 {
        self.marks.len() as f64 / (self.marks.len() - 1) as f64
    }

    fn length_ns(&self, sample: &Sample) -> f64 {
        self.whole() * sample.time_between(self.span().start, self.span().end)
    }

    fn time_share(&self, sample: &Sample) -> f64 {
        (self.length_ns(sample) / (sample.busy_ns.end - sample.busy_ns.start).max(1) as f64).min(1.0)
    }

    fn coverage(&self, sample: &Sample) -> f64 {
        let of_events = (self.whole() * self.span().len() as f64 / sample.symbols.len() as f64).min(1.0);
        let of_time = self.time_share(sample);
        let of_both = (of_events * of_time).sqrt();
        if self.marks.len() >= MIN_TIMED_ITERATIONS { of_both.max(of_time) } else { of_both }
    }

    fn is_loop(&self, sample: &Sample) -> bool {
        let after_ns = (sample.busy_ns.end - sample.times_ns[self.span().end]) as f64;
        let is_start_up = self.time_share(sample) < MIN_TIME_SHARE && self.length_ns(sample) < after_ns;
        !is_start_up
            && self.coverage(sample) >= NEST_COVERAGE * MIN_COVERAGE
            && likeness(&self.marks, sample) >= MIN_LIKENESS
    }
}

/// How many times in a row each member occurs, if they take turns as in `aaa bbb aaa bbb`. Otherwise 1.
fn length_of_turns(members: &[&Marker], sample: &Sample) -> usize {
    let places = || members.iter().map(|member| sample.places(member));
    let (Some(early), Some(late)) = (places().min_by_key(|own| own[0]), places().max_by_key(|own| own[0])) else {
        return 1;
    };
    let length = early.partition_point(|&place| place < late[0]);
    if length < 2 || early.len() != late.len() || !early.len().is_multiple_of(length) || early.len() == length {
        return 1;
    }
    let turns = early.chunks(length).zip(late.chunks(length)).flat_map(|(early, late)| [early, late]);
    if turns.flatten().is_sorted() { length } else { 1 }
}

/// How many marks follow each other with next to no work between them. `None` if that varies.
fn length_of_series(marks: &[usize], marker: &Marker, sample: &Sample) -> Option<usize> {
    // The sample knows the work only up to calls.
    let between =
        |from, to| if marker.call.is_some() { sample.work_between(from, to) } else { sample.time_between(from, to) };
    let gaps = marks.len() - 1;
    let least = EMPTY_WORK_SHARE * between(marks[0], marks[gaps]) / gaps as f64;
    let follows_work = |mark: &usize| between(marks[mark - 1], marks[*mark]) >= least;
    let full = (1..=gaps).filter(follows_work).count();
    let longest = gaps.min(MAX_SERIES_FACTOR * gaps / full.max(1));
    (1..=longest).filter(|&length| marks.len().is_multiple_of(length)).find(|&length| {
        let firsts = (length..=gaps).step_by(length);
        firsts.clone().filter(follows_work).count() as f64 >= MIN_FULL_SHARE * firsts.count() as f64
    })
}

/// The share of the events between the marks whose symbols occur in most iterations, or that of their time if it is more.
fn likeness(marks: &[usize], sample: &Sample) -> f64 {
    let (first, last) = (marks[0], marks[marks.len() - 1]);
    // For each symbol, in how many iterations it occurs, and the latest of those.
    let mut seen = FxHashMap::<u64, (usize, Option<usize>)>::default();
    let between = marks.windows(2).map(|pair| pair[0]..pair[1]).enumerate();
    let outside = [0..first, last..sample.symbols.len()].map(|events| (marks.len(), events));
    for (iteration, events) in between.chain(outside) {
        for &symbol in &sample.symbols[events] {
            let (iterations, latest) = seen.entry(symbol).or_default();
            *iterations += usize::from(latest.replace(iteration) != Some(iteration));
        }
    }
    let mut events = 0;
    let mut time_ns = 0;
    for at in (first + 1..=last).filter(|&at| 2 * seen[&sample.symbols[at]].0 > marks.len()) {
        events += 1;
        time_ns += sample.times_ns[at] - sample.times_ns[at - 1];
    }
    let of_time = time_ns as f64 / (sample.times_ns[last] - sample.times_ns[first]).max(1) as f64;
    of_time.max(f64::from(events) / (last - first) as f64)
}
