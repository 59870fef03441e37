//! Chooses the level of a nest of loops whose iterations are the program's steps.
//!
//! Markers that recur equally often make a level. The outermost level whose iterations are alike wins, unless an inner
//! one has more markers, or lies nearer to `main`. The outer is then only something that some steps do, such as output.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::model::{Call, CallKind, Flow, Operation};

/// The share of a loop's events, or of its time, that must recur in most of its iterations.
const MIN_LIKENESS: f64 = 0.5;
/// Of the geometric mean of its shares of the time and of the events.
const MIN_COVERAGE: f64 = 0.25;
/// A level belongs to the main nest if it covers this share of what the widest does.
const NEST_COVERAGE: f64 = 0.7;
/// What an inner level needs if its length varies, as a solver's does, or if the outer one does nothing like output.
const CLEAR_MAJORITY: usize = 3;
/// The least that a collective has, unless it only moves input or output.
const COLLECTIVE_VOTES: usize = 2;
/// A loop with less of the time than this is start-up, if more follows it than it takes.
const MIN_TIME_SHARE: f64 = 0.25;
/// A function that is called less often is a phase of the program.
const MIN_STEP_FUNCTION_CALLS: usize = 3;

/// A row of `step_markers.sql`.
pub(super) struct Marker {
    pub symbol: u64,
    pub name: String,
    /// `None` for a function.
    pub call: Option<Call>,
    /// The functions of a call's site, the innermost first.
    pub functions: Vec<String>,
    pub times: usize,
    pub span_ns: f64,
    pub inside_ns: f64,
}

/// What one rank does.
pub(super) struct Sample {
    pub symbols: Vec<u64>,
    pub times_ns: Vec<i64>,
    /// From `MPI_Init` to `MPI_Finalize`.
    pub busy_ns: Range<i64>,
}

struct Level<'a> {
    marker: &'a Marker,
    /// The marker's places in the sample.
    marks: Vec<usize>,
    members: Vec<&'a Marker>,
    /// The place of the last of the members' first occurrences.
    all_seen: usize,
    /// And of the first.
    first_seen: usize,
    coverage: f64,
}

impl Marker {
    /// How surely it marks steps. Ranks agree on a step's result, and gather its output only now and then.
    fn votes(&self) -> usize {
        let Some(call) = &self.call else { return 1 };
        match call.operation.map(Operation::flow) {
            Some(Flow::AllToAll) => 6,
            Some(Flow::Barrier) => 3,
            Some(_) if call.operation.is_some_and(Operation::gathers_or_scatters) => 1,
            Some(_) => COLLECTIVE_VOTES,
            // A step has many parallel regions, and no other rank takes part in them.
            None if call.kind == CallKind::OpenMp => 0,
            None => 1,
        }
    }

    fn could_be_output(&self) -> bool {
        self.call.as_ref().is_none_or(|call| matches!(call.kind, CallKind::Collective | CallKind::Io))
    }

    fn communicates(&self) -> bool {
        self.call.as_ref().is_some_and(|call| !matches!(call.kind, CallKind::Other | CallKind::OpenMp))
    }
}

/// `markers` are sorted by how often they occur, and then by when they first do.
pub(super) fn choose<'a>(markers: &'a [Marker], sample: &Sample) -> Option<&'a Marker> {
    let equally_often = markers.chunk_by(|one, other| one.times == other.times);
    let mut levels: Vec<Level> = equally_often.filter_map(|markers| Level::new(markers, sample)).collect();
    let widest = levels.iter().map(|level| level.coverage).fold(0.0, f64::max);
    if widest < MIN_COVERAGE {
        return None;
    }
    levels.retain(|level| level.coverage >= NEST_COVERAGE * widest);
    let chosen = levels.into_iter().reduce(|outer, inner| if outer.yields_to(&inner) { inner } else { outer });
    chosen.map(|level| level.marker)
}

impl<'a> Level<'a> {
    fn new(markers: &'a [Marker], sample: &Sample) -> Option<Self> {
        // Others may recur as often by chance, in another part of the run.
        let widest_ns = markers.iter().map(|marker| marker.span_ns).fold(0.0, f64::max);
        let members: Vec<&Marker> = markers.iter().filter(|marker| 2.0 * marker.span_ns >= widest_ns).collect();
        let marker = *members.iter().rev().max_by_key(|marker| (marker.votes(), marker.communicates()))?;
        let marks: Vec<usize> = (0..sample.symbols.len()).filter(|&at| sample.symbols[at] == marker.symbol).collect();
        let coverage = coverage(&marks, sample)?;
        let is_loop = coverage >= NEST_COVERAGE * MIN_COVERAGE && likeness(&marks, sample) >= MIN_LIKENESS;
        let firsts =
            || members.iter().filter_map(|member| sample.symbols.iter().position(|&symbol| symbol == member.symbol));
        let (first_seen, all_seen) = (firsts().min()?, firsts().max()?);
        is_loop.then_some(Self { marker, marks, members, all_seen, first_seen, coverage })
    }

    fn votes(&self) -> usize {
        self.members.iter().map(|member| member.votes()).sum()
    }

    fn yields_to(&self, inner: &Level) -> bool {
        let marks_before = |at: usize| inner.marks.partition_point(|&mark| mark < at);
        let lengths = || self.marks.windows(2).map(|pair| marks_before(pair[1]) - marks_before(pair[0]));
        let is_even = lengths().max() <= lengths().min().map(|shortest| shortest + 1);
        let lies_in_one_iteration = marks_before(self.first_seen) == marks_before(self.all_seen);
        let is_occasional = lies_in_one_iteration && self.is_called_from(inner.marker);
        !self.has_step_function() && (is_occasional || self.is_outvoted_by(inner, is_even))
    }

    /// With `is_even`, each of its iterations holds equally many of the inner level.
    fn is_outvoted_by(&self, inner: &Level, is_even: bool) -> bool {
        let (own_best, inner_best) = (self.marker.votes(), inner.marker.votes());
        if inner.marker.times == self.marker.times + 1 {
            // It is the same loop, whose first step skips something.
            return inner.votes() > self.votes();
        }
        if !self.members.iter().any(|member| member.could_be_output()) {
            return inner_best > 0 && inner.members.len() >= CLEAR_MAJORITY * self.members.len();
        }
        if inner_best < own_best.min(COLLECTIVE_VOTES) {
            return false;
        }
        if is_even {
            inner_best > own_best || inner.votes() > self.votes()
        } else {
            inner.votes() >= CLEAR_MAJORITY * self.votes()
        }
    }

    /// Whether one of its markers is a function that holds most of each iteration.
    fn has_step_function(&self) -> bool {
        let holds_most = |member: &&Marker| 2.0 * member.inside_ns > member.span_ns;
        self.marker.times >= MIN_STEP_FUNCTION_CALLS && self.members.iter().any(holds_most)
    }

    /// Whether all its markers lie below the function that makes another call.
    fn is_called_from(&self, other: &Marker) -> bool {
        let Some(function) = other.functions.first().filter(|_| other.communicates()) else { return false };
        self.members.iter().all(|member| member.functions.iter().position(|own| own == function) > Some(0))
    }
}

/// `None` with fewer than two marks, or for a loop of start-up.
fn coverage(marks: &[usize], sample: &Sample) -> Option<f64> {
    let &[first, .., last] = marks else { return None };
    // One iteration lies before the first mark and after the last.
    let whole = marks.len() as f64 / (marks.len() - 1) as f64;
    let of_events = whole * (last - first) as f64 / sample.symbols.len() as f64;
    let loop_ns = whole * (sample.times_ns[last] - sample.times_ns[first]) as f64;
    let of_time = loop_ns / (sample.busy_ns.end - sample.busy_ns.start).max(1) as f64;
    let is_start_up = of_time < MIN_TIME_SHARE && loop_ns < (sample.busy_ns.end - sample.times_ns[last]) as f64;
    (!is_start_up).then(|| (of_events.min(1.0) * of_time.min(1.0)).sqrt())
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
