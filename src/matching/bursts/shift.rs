//! Finds out whether one run's tracing began later than the other's, although their calls line up as they are.

use std::ops::Range;

use super::align::{Landmark, relative_difference};
use super::tolerance::Tolerance;

/// The epochs that each shift is tried on.
const PROBES: usize = 128;
/// Fewer can fit by luck.
const MIN_PROBES: usize = 8;
/// The share of the shorter thread that a shift must leave.
const MIN_OVERLAP: f64 = 0.25;
/// The share of the probes whose totals a shift must make equal, where the links do not.
const MIN_EQUAL: f64 = 0.75;
/// Of very many shifts, one fits noisy steps better by luck. This many standard errors rule that out.
const SIGNIFICANT: f64 = 5.5;
/// The shift that another thread has is one guess, not one of very many.
const SIGNIFICANT_IF_EXPECTED: f64 = 2.0;

/// How many epochs the other thread is ahead (if negative, behind), where that fits far better than `links` do.
/// An exact counter shows it by its totals. A noisy one or the time shows it by their steps from epoch to epoch.
/// The shift that another thread has is `expected`, and needs less evidence.
pub(crate) fn find(
    base: &[Landmark],
    other: &[Landmark],
    links: &[Option<usize>],
    expected: Option<isize>,
) -> Option<isize> {
    let is_anchored = |epochs: &[Landmark]| epochs.iter().any(|epoch| epoch.anchor.is_some());
    let has_anchor = is_anchored(base) && is_anchored(other);
    let threads = Threads { own: Work::of(base, has_anchor), theirs: Work::of(other, has_anchor), has_anchor, links };
    let min_overlap = (base.len().min(other.len()) as f64 * MIN_OVERLAP) as usize;
    let mut best = None;
    let mut lowest_cost = f64::INFINITY;
    // The nearest shifts come first, and win ties.
    for shift in (1..base.len().max(other.len()) as isize).flat_map(|shift| [shift, -shift]) {
        // The overlap begins with one run's first epoch, which has no step and so is left out.
        let start = 1 + (-shift).max(0) as usize;
        let end = base.len().min(other.len().saturating_add_signed(-shift));
        let overlap = start..end;
        if overlap.len() < min_overlap.max(MIN_PROBES) {
            continue;
        }
        let fit = threads.fit(shift, overlap);
        let cost = fit.cost / fit.probes as f64;
        let significant = if expected == Some(shift) { SIGNIFICANT_IF_EXPECTED } else { SIGNIFICANT };
        if fit.is_convincing(significant) && (best.is_none() || cost < lowest_cost) {
            best = Some(shift);
            lowest_cost = cost;
        }
    }
    best
}

/// How much work a thread did in each epoch.
struct Work<'a> {
    epochs: &'a [Landmark],
    /// Of the anchor, or else of the time.
    totals: Vec<f64>,
    /// The log of each total over the one before.
    steps: Vec<f64>,
}

impl<'a> Work<'a> {
    fn of(epochs: &'a [Landmark], has_anchor: bool) -> Self {
        let total = |epoch: &Landmark| if has_anchor { epoch.anchor.unwrap_or(0.0) } else { epoch.useful_ns };
        let totals: Vec<f64> = epochs.iter().map(total).collect();
        let log = |total: f64| (total.abs() + 1.0).ln();
        let mut steps = vec![0.0];
        steps.extend(totals.windows(2).map(|pair| log(pair[1]) - log(pair[0])));
        Self { epochs, totals, steps }
    }
}

/// One thread in both runs.
struct Threads<'a> {
    own: Work<'a>,
    theirs: Work<'a>,
    has_anchor: bool,
    links: &'a [Option<usize>],
}

impl Threads<'_> {
    /// Tries a shift on some of the base's epochs in `overlap`.
    fn fit(&self, shift: isize, overlap: Range<usize>) -> Fit {
        let Self { own, theirs, has_anchor, links } = self;
        let stride = overlap.len().div_ceil(PROBES);
        let mut fit = Fit::default();
        for epoch in overlap.step_by(stride) {
            let Some(linked) = links[epoch] else { continue };
            let shifted = epoch.saturating_add_signed(shift);
            let is_equal =
                |place: usize| *has_anchor && Tolerance::EXACT.admits(own.totals[epoch], theirs.totals[place]);
            let gap = |place: usize| (own.steps[epoch] - theirs.steps[place]).abs();
            fit.probes += 1;
            let their_opener = theirs.epochs[shifted].opener;
            if own.epochs[epoch].opener == their_opener || their_opener.is_none() {
                fit.equal_totals += usize::from(is_equal(shifted) && !is_equal(linked));
                fit.nearer_steps += usize::from(gap(shifted) < gap(linked) && !is_equal(linked));
            }
            fit.cost += if is_equal(shifted) {
                relative_difference(own.totals[epoch], theirs.totals[shifted])
            } else {
                Tolerance::EXACT_SHARE + gap(shifted)
            };
        }
        fit
    }
}

/// How one shift fits the probes, against the links.
#[derive(Default)]
struct Fit {
    probes: usize,
    /// Probes whose totals the shift makes equal, and the links do not.
    equal_totals: usize,
    /// Probes whose steps the shift brings nearer than the links do.
    nearer_steps: usize,
    /// Chooses between convincing shifts.
    cost: f64,
}

impl Fit {
    fn is_convincing(&self, significant: f64) -> bool {
        let probes = self.probes as f64;
        let has_equal_totals = self.equal_totals as f64 >= MIN_EQUAL * probes;
        // A sign test: by luck, half of the steps are nearer.
        let has_nearer_steps = 2.0 * self.nearer_steps as f64 - probes >= significant * probes.sqrt();
        self.probes >= MIN_PROBES && (has_equal_totals || has_nearer_steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn epochs(steps: Range<u64>, seed: u64, factor: f64) -> Vec<Landmark> {
        let work = |step| factor * (1000 + crate::model::hash::add(seed, step) % 1000) as f64;
        steps.map(|step| Landmark { opener: Some(1), useful_ns: work(step), ..Landmark::default() }).collect()
    }

    #[test]
    fn a_late_start_is_found_by_time_alone_even_on_a_slower_machine() {
        let links: Vec<_> = (0..300).map(Some).collect();
        assert_eq!(find(&epochs(0..300, 1, 1.0), &epochs(170..470, 1, 2.0), &links, None), Some(-170));
        assert_eq!(find(&epochs(9..309, 1, 1.0), &epochs(0..300, 1, 1.0), &links, None), Some(9));
    }

    #[test]
    fn neither_the_same_nor_unrelated_work_is_shifted() {
        let links: Vec<_> = (0..300).map(Some).collect();
        assert!((1..40).all(|seed| find(&epochs(0..300, 1, 1.0), &epochs(0..300, seed, 1.0), &links, None).is_none()));
    }
}
