//! Finds out whether one run's tracing began later than the other's, although their calls line up as they are.

use super::agreement::Tolerance;
use super::align::Landmark;

/// The epochs that each shift is tried on.
const PROBES: usize = 128;
const MIN_PROBES: usize = 8;
/// The share of the shorter thread that a shift must leave.
const MIN_OVERLAP: f64 = 0.25;
/// The share of the probes whose totals a shift must make equal, where the links do not.
const MIN_EQUAL: f64 = 0.75;
/// Of very many shifts, one fits noisy steps better by luck. This many standard errors rule that out.
const SIGNIFICANT: f64 = 5.5;
const SIGNIFICANT_IF_EXPECTED: f64 = 2.0;

/// How many epochs the other thread is ahead (if negative, behind), where that fits far better than `links` do.
/// An exact counter shows it by its totals. A noisy one or the time shows it by their steps from epoch to epoch.
/// The shift that another thread has is `expected`, and needs less evidence.
pub(super) fn find(
    base: &[Landmark],
    other: &[Landmark],
    links: &[Option<usize>],
    expected: Option<isize>,
) -> Option<isize> {
    let has_anchor = base.iter().any(|epoch| epoch.anchor.is_some()) && other.iter().any(|e| e.anchor.is_some());
    let size = |epoch: &Landmark| if has_anchor { epoch.anchor.unwrap_or(0.0) } else { epoch.useful_ns };
    let [own, theirs] = [base, other].map(|epochs| epochs.iter().map(size).collect::<Vec<f64>>());
    let steps = |sizes: &[f64]| -> Vec<f64> {
        let later = sizes.windows(2).map(|pair| (pair[1].abs() + 1.0).ln() - (pair[0].abs() + 1.0).ln());
        std::iter::once(0.0).chain(later).collect()
    };
    let (own_steps, their_steps) = (steps(&own), steps(&theirs));
    let min_overlap = (base.len().min(other.len()) as f64 * MIN_OVERLAP) as usize;
    let mut best: Option<(f64, isize)> = None;
    // The nearest shifts come first, and win ties.
    for shift in (1..base.len().max(other.len()) as isize).flat_map(|shift| [shift, -shift]) {
        let overlap = (1 + (-shift).max(0) as usize)..base.len().min(other.len().saturating_add_signed(-shift));
        if overlap.len() < min_overlap.max(MIN_PROBES) {
            continue;
        }
        let mut fit = Fit::default();
        for epoch in overlap.clone().step_by(overlap.len().div_ceil(PROBES)) {
            let Some(linked) = links[epoch] else { continue };
            let shifted = epoch.saturating_add_signed(shift);
            let is_equal = |place: usize| has_anchor && Tolerance::EXACT.admits(own[epoch], theirs[place]);
            let gap = |place: usize| (own_steps[epoch] - their_steps[place]).abs();
            fit.probes += 1;
            if base[epoch].opener == other[shifted].opener || other[shifted].opener.is_none() {
                fit.equal_totals += usize::from(is_equal(shifted) && !is_equal(linked));
                fit.nearer_steps += usize::from(gap(shifted) < gap(linked) && !is_equal(linked));
            }
            let apart = (own[epoch] - theirs[shifted]).abs() / own[epoch].abs().max(theirs[shifted].abs()).max(1.0);
            fit.cost += if is_equal(shifted) { apart } else { Tolerance::EXACT_SHARE + gap(shifted) };
        }
        let cost = fit.cost / fit.probes as f64;
        let significant = if expected == Some(shift) { SIGNIFICANT_IF_EXPECTED } else { SIGNIFICANT };
        if fit.is_convincing(significant) && best.is_none_or(|(lowest, _)| cost < lowest) {
            best = Some((cost, shift));
        }
    }
    best.map(|(_, shift)| shift)
}

/// How one shift fits the probes, against the links.
#[derive(Default)]
struct Fit {
    probes: usize,
    equal_totals: usize,
    nearer_steps: usize,
    cost: f64,
}

impl Fit {
    fn is_convincing(&self, significant: f64) -> bool {
        let probes = self.probes as f64;
        let has_equal_totals = self.equal_totals as f64 >= MIN_EQUAL * probes;
        let has_nearer_steps = 2.0 * self.nearer_steps as f64 - probes >= significant * probes.sqrt();
        self.probes >= MIN_PROBES && (has_equal_totals || has_nearer_steps)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn epochs(steps: std::ops::Range<u64>, seed: u64, factor: f64) -> Vec<Landmark> {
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
