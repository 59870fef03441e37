//! Chooses the level of a nest whose iterations are the program's steps.
//!
//! Of two levels, either the outer is the step and the inner a solver or the step's stages, or the inner is the step
//! and the outer only something that some steps do, such as output or a new neighbour list.

use super::levels::Level;
use super::markers::{COLLECTIVE_VOTES, Marker};
use super::sample::Sample;
use crate::model::CallKind;

/// What an inner level needs if its length varies, as a solver's does, or if the outer one does nothing like output.
const CLEAR_MAJORITY: usize = 3;
/// A function that is called less often is a phase of the program.
const MIN_STEP_FUNCTION_CALLS: usize = 3;
/// Users ask for output every 5, 10 or 50 steps. A step has fewer stages than this, or a number that is not round.
const ROUND_INTERVAL: usize = 5;
/// It takes so many marks to show an interval twice before a shorter one.
const MIN_REGULAR_MARKS: usize = 4;
/// A step around a solver has this share of the work of one of the solver's iterations, at least, to itself.
const MIN_OWN_WORK: f64 = 0.5;

/// `nest` has the outermost level first.
pub(super) fn step_level<'a>(nest: Vec<Level<'a>>, sample: &Sample) -> Option<Level<'a>> {
    nest.into_iter().reduce(|outer, inner| {
        if (Pair { outer: &outer, inner: &inner, sample }).has_inner_steps() { inner } else { outer }
    })
}

struct Pair<'a> {
    outer: &'a Level<'a>,
    inner: &'a Level<'a>,
    sample: &'a Sample,
}

impl Level<'_> {
    fn has(&self, property: impl Fn(&Marker) -> bool) -> bool {
        self.members.iter().any(|member| property(member))
    }

    fn votes(&self) -> usize {
        self.members.iter().map(|member| member.votes()).sum()
    }

    /// Whether one of its markers is a function that holds most of each iteration.
    fn has_step_function(&self) -> bool {
        self.marks.len() >= MIN_STEP_FUNCTION_CALLS && self.has(|member| 2.0 * member.inside_ns > member.span_ns)
    }
}

impl Pair<'_> {
    fn has_inner_steps(&self) -> bool {
        let Self { outer, inner, .. } = self;
        if outer.has_step_function() {
            return false;
        }
        if inner.marks.len() == outer.marks.len() + 1 {
            // It is the same loop, whose first step skips something.
            return inner.votes() > outer.votes();
        }
        let interval = self.interval();
        if self.outer_is_in_one_place() && self.inner_function_calls_outer() {
            return true;
        }
        let outer_completes_inner =
            !inner.has(Marker::completes) && outer.has(|own| own.is_of_kind(&[CallKind::Completion]));
        if outer_completes_inner || !inner.has(Marker::communicates) {
            return self.inner_has_more_votes(interval.is_some());
        }
        let is_occasional = match interval {
            Some(interval) => self.is_occasional_every(interval),
            None => self.is_occasional_at_times(),
        };
        is_occasional.unwrap_or_else(|| self.inner_has_more_votes(interval.is_some()))
    }

    /// For an outer level that comes after every `interval` inner iterations. `None` leaves it to the votes.
    fn is_occasional_every(&self, interval: usize) -> Option<bool> {
        let Self { outer, inner, .. } = self;
        if interval < 2 {
            return None;
        }
        if self.outer_encloses_inner() || self.inner_is_solver() {
            return Some(false);
        }
        let has_remainder = !inner.marks.len().is_multiple_of(interval) && self.inner_after_outer() < interval;
        let is_output = outer.has(Marker::moves_input_or_output) && !outer.has(Marker::is_allreduce);
        let could_be_stages = interval < ROUND_INTERVAL
            || (!interval.is_multiple_of(ROUND_INTERVAL)
                && interval <= outer.marks.len()
                && outer.has(Marker::is_allreduce));
        (is_output || !could_be_stages || (has_remainder && self.is_no_nest())).then_some(true)
    }

    /// For an outer level whose iterations hold different numbers of inner ones.
    fn is_occasional_at_times(&self) -> Option<bool> {
        let Self { outer, inner, .. } = self;
        if self.outer_encloses_inner() {
            return Some(false);
        }
        let does_work = outer.has(|own| own.is_allreduce() || own.is_of_kind(&[CallKind::PointToPoint]));
        let could_converge = inner.has(Marker::is_allreduce) && self.inner_is_in_own_function();
        if could_converge && !self.is_no_nest() && self.outer_has_own_work() {
            return Some(false);
        }
        (self.is_no_nest() && !(could_converge && does_work)).then_some(true)
    }

    fn inner_has_more_votes(&self, is_even: bool) -> bool {
        let Self { outer, inner, .. } = self;
        let (outer_best, inner_best) = (outer.marker.votes(), inner.marker.votes());
        if !outer.has(|own| own.call.is_none() || own.is_of_kind(&[CallKind::Collective, CallKind::Io])) {
            return inner_best > 0 && inner.members.len() >= CLEAR_MAJORITY * outer.members.len();
        }
        if inner_best < outer_best.min(COLLECTIVE_VOTES) {
            return false;
        }
        if is_even {
            inner_best > outer_best || inner.votes() > outer.votes()
        } else {
            inner.votes() >= CLEAR_MAJORITY * outer.votes()
        }
    }

    /// How many inner iterations have begun before a place in the sample.
    fn inner_before(&self, place: usize) -> usize {
        self.inner.marks.partition_point(|&mark| mark < place)
    }

    /// How many inner iterations each outer one holds, if that is the same. The last may be cut short by the run's end.
    fn interval(&self) -> Option<usize> {
        let mut lengths =
            self.outer.marks.windows(2).map(|pair| self.inner_before(pair[1]) - self.inner_before(pair[0]));
        let last = lengths.next_back()?;
        let first = lengths.next().unwrap_or(last);
        let is_cut_short = last < first && self.outer.marks.len() >= MIN_REGULAR_MARKS && self.inner_after_outer() == 0;
        (lengths.all(|length| length == first) && (last == first || is_cut_short)).then_some(first)
    }

    /// For each outer marker, the inner iterations before it first occurs.
    fn inner_before_each(&self) -> impl Iterator<Item = usize> {
        self.outer.members.iter().map(|member| self.inner_before(self.sample.places(member)[0]))
    }

    /// The inner iterations after the last of all outer markers.
    fn inner_after_outer(&self) -> usize {
        let last = self.outer.members.iter().filter_map(|member| self.sample.places(member).last()).max();
        self.inner.marks.len() - last.map_or(0, |&last| self.inner_before(last))
    }

    fn outer_is_in_one_place(&self) -> bool {
        self.inner_before_each().min() == self.inner_before_each().max()
    }

    /// Whether some outer markers come before the inner loop and others after it, as they do around a solver.
    fn outer_encloses_inner(&self) -> bool {
        let mut before = self.inner_before_each();
        self.inner_before_each().any(|inner| inner == 0)
            && before.any(|inner| inner > 1)
            && self.inner_after_outer() == 0
    }

    /// In a nest, an outer marker comes either before each inner loop or after it. So inner iterations lie before its
    /// first occurrence or after its last, and not both.
    fn is_no_nest(&self) -> bool {
        let has_before = self.inner_before_each().all(|inner| inner > 0);
        let has_after = self.inner_after_outer() > 0;
        has_before == has_after && self.outer_is_in_one_place()
    }

    /// Whether both levels reduce, the inner in a function of its own, and the outer has work beside that.
    fn inner_is_solver(&self) -> bool {
        let both_reduce = self.outer.has(Marker::is_allreduce) && self.inner.has(Marker::is_allreduce);
        let has_steps = self.outer.marks.len() >= MIN_STEP_FUNCTION_CALLS;
        both_reduce && has_steps && self.inner_is_in_own_function() && self.outer_has_own_work()
    }

    /// Whether an inner iteration with an outer mark in it has clearly more work than the others, by their medians.
    fn outer_has_own_work(&self) -> bool {
        let (mut with_outer, mut without) = (Vec::new(), Vec::new());
        for pair in self.inner.marks.windows(2) {
            let [first, last] = [pair[0], pair[1]].map(|place| self.outer.marks.partition_point(|&mark| mark < place));
            let works = if first < last { &mut with_outer } else { &mut without };
            works.push(self.sample.work_between(pair[0], pair[1]));
        }
        median(with_outer).zip(median(without)).is_some_and(|(with, without)| with >= (1.0 + MIN_OWN_WORK) * without)
    }

    /// Whether all inner markers lie in one function, below those that they share with the outer marker.
    fn inner_is_in_own_function(&self) -> bool {
        let lies_in = |marker: &Marker, function: &str| marker.frames().any(|frame| frame.function == function);
        let calls = || self.inner.members.iter().filter(|member| member.communicates());
        let functions = self.inner.marker.frames().map(|frame| frame.function).filter(|function| !function.is_empty());
        let mut below = functions.take_while(|function| !lies_in(self.outer.marker, function));
        below.any(|function| calls().all(|member| lies_in(member, function)))
    }

    /// Whether all outer markers lie below the function that makes the inner marker's call.
    fn inner_function_calls_outer(&self) -> bool {
        let inner = self.inner.marker;
        let Some(frame) = inner.frames().next().filter(|_| inner.communicates()) else { return false };
        let depth_in = |member: &Marker| member.frames().position(|own| own.function == frame.function);
        !frame.function.is_empty() && self.outer.members.iter().all(|member| depth_in(member) > Some(0))
    }
}

fn median(mut values: Vec<f64>) -> Option<f64> {
    values.sort_by(f64::total_cmp);
    values.get(values.len() / 2).copied()
}
