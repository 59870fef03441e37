//! Aligns the epochs of one thread in two runs, so that an extra collective does not shift all that follows.
//!
//! This is an edit distance, computed in a band that follows the best path, so its time is linear in the epochs.

/// What an epoch is recognised by.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Landmark {
    /// The collective before it. A thread's first epoch has none.
    pub opener: Option<i64>,
    pub digest: i64,
    pub bursts: u64,
    pub useful_ns: f64,
    pub anchor: Option<f64>,
}

/// Bounds the memory of the band, which takes a byte for each cell.
const MAX_CELLS: usize = 1 << 25;
/// Even between runs of equal length, the path may stray 32 epochs to either side.
const MIN_BAND_WIDTH: usize = 65;

// Costs, in units of leaving out a common epoch.
const COMMON_GAP: f32 = 1.0;
/// An epoch with a rare opener is the better landmark, so leaving it out costs up to this much.
const RAREST_GAP: f32 = 1.5;
/// More than any two gaps, so epochs after different collectives are rather left out than paired.
const OTHER_OPENER: f32 = 3.5;
/// Little, because a run may have been cut to begin anywhere.
const NO_OPENER: f32 = 0.3;
/// Other calls cost the first, and up to the second on top as the numbers of bursts differ.
const OTHER_CALLS: f32 = 0.2;
const OTHER_LENGTH: f32 = 0.3;
/// The most that the anchors' totals cost. They cost half of it at [`CLOSE_ANCHORS`].
const OTHER_ANCHOR: f32 = 0.5;
/// Times only break ties.
const OTHER_TIME: f32 = 0.01;
/// Where nothing else decides, an epoch pairs with the one of the same number.
const OTHER_NUMBER: f32 = 0.004;
/// Costs that differ by less are equal but for rounding.
const TIE: f32 = 1e-4;

/// An exact counter tells iterations apart by as small a share as this.
const CLOSE_ANCHORS: f32 = 1e-4;
/// Times are too noisy to say anything unless they are within this share.
const CLOSE_TIMES: f32 = 0.005;

/// The cost of leaving each epoch out.
fn gaps(epochs: &[Landmark]) -> Vec<f32> {
    let mut counts = rustc_hash::FxHashMap::<Option<i64>, f32>::default();
    for epoch in epochs {
        *counts.entry(epoch.opener).or_default() += 1.0;
    }
    let most = counts.values().copied().fold(1.0, f32::max);
    let cost = |count: f32| if 2.0 * count > most { COMMON_GAP } else { RAREST_GAP - count / most };
    epochs.iter().map(|epoch| cost(counts[&epoch.opener])).collect()
}

/// The difference as a share of the larger amount.
pub(crate) fn relative_difference(a: f64, b: f64) -> f64 {
    (a - b).abs() / a.abs().max(b.abs()).max(1.0)
}

fn pair_cost(a: &Landmark, b: &Landmark) -> f32 {
    let apart = |a: f64, b: f64| relative_difference(a, b) as f32;
    let opener = match (a.opener, b.opener) {
        (a, b) if a == b => 0.0,
        (Some(_), Some(_)) => OTHER_OPENER,
        _ => NO_OPENER,
    };
    let calls =
        if a.digest == b.digest { 0.0 } else { OTHER_CALLS + OTHER_LENGTH * apart(a.bursts as f64, b.bursts as f64) };
    let anchor = match (a.anchor, b.anchor) {
        (Some(a), Some(b)) => OTHER_ANCHOR * apart(a, b) / (apart(a, b) + CLOSE_ANCHORS),
        _ => 0.0,
    };
    let time = if apart(a.useful_ns, b.useful_ns) < CLOSE_TIMES { 0.0 } else { OTHER_TIME };
    opener + calls + anchor + time
}

/// For each epoch of `base`, its place in `other`. Where the evidence is even, the runs agree for as long as they can.
pub(crate) fn align(base: &[Landmark], other: &[Landmark]) -> Vec<Option<usize>> {
    if base.iter().map(|epoch| epoch.opener).eq(other.iter().map(|epoch| epoch.opener)) {
        return (0..base.len()).map(Some).collect();
    }
    Band::fill(base, other).best_path()
}

#[derive(Clone, Copy)]
enum Step {
    Pair,
    SkipBase,
    SkipOther,
}

/// The cheapest step into a cell, and its cost. The path is read from its end, so a tie that goes to the gap puts the
/// gap late.
fn cheapest(pair: f32, skip_base: f32, skip_other: f32) -> (Step, f32) {
    let (skip, cost) = if skip_other < skip_base { (Step::SkipOther, skip_other) } else { (Step::SkipBase, skip_base) };
    if cost < pair + TIE { (skip, cost) } else { (Step::Pair, pair) }
}

/// The place and the value of the first of the lowest costs.
fn lowest(costs: &[f32]) -> (usize, f32) {
    let mut best = 0;
    let mut lowest = f32::MAX;
    for (place, &cost) in costs.iter().enumerate() {
        if cost < lowest {
            best = place;
            lowest = cost;
        }
    }
    (best, lowest)
}

/// The cells of the edit distance that are computed. Cell k of row i aligns i base epochs with `starts[i] + k` others.
struct Band {
    width: usize,
    starts: Vec<usize>,
    /// The last step of the best path to each cell, row by row.
    steps: Vec<Step>,
}

impl Band {
    fn width(rows: usize, columns: usize) -> usize {
        let wanted = 2 * rows.abs_diff(columns) + MIN_BAND_WIDTH;
        let affordable = (MAX_CELLS / (rows + 1)).max(MIN_BAND_WIDTH);
        wanted.min(affordable).min(columns + 1)
    }

    fn fill(base: &[Landmark], other: &[Landmark]) -> Self {
        let width = Self::width(base.len(), other.len());
        let last_start = other.len() + 1 - width;
        let base_gaps = gaps(base);
        let other_gaps = gaps(other);
        let mut starts = vec![0];
        let mut steps = vec![Step::SkipOther; (base.len() + 1) * width];
        // The costs of the row before. The first row leaves out every epoch so far.
        let mut above = vec![0.0; width];
        for k in 1..width {
            above[k] = above[k - 1] + other_gaps[k - 1];
        }
        for i in 1..=base.len() {
            let start_above = starts[i - 1];
            let (best, lowest) = lowest(&above);
            let start = (start_above + best + 1).saturating_sub(width / 2).clamp(start_above, last_start);
            // Subtracting the lowest cost keeps the small ones from drowning in rounding.
            let cost_above = |j: usize| {
                let cell = j.checked_sub(start_above).and_then(|k| above.get(k));
                cell.map_or(f32::INFINITY, |cost| cost - lowest)
            };
            let mut row: Vec<f32> = Vec::with_capacity(width);
            for j in start..start + width {
                let shifted = if i == j { 0.0 } else { OTHER_NUMBER };
                let pair = match j {
                    0 => f32::INFINITY,
                    _ => cost_above(j - 1) + pair_cost(&base[i - 1], &other[j - 1]) + shifted,
                };
                let skip_base = cost_above(j) + base_gaps[i - 1];
                let skip_other = row.last().map_or(f32::INFINITY, |left| left + other_gaps[j - 1]);
                let (step, cost) = cheapest(pair, skip_base, skip_other);
                steps[i * width + row.len()] = step;
                row.push(cost);
            }
            starts.push(start);
            above = row;
        }
        Self { width, starts, steps }
    }

    fn step(&self, i: usize, j: usize) -> Step {
        match j.checked_sub(self.starts[i]) {
            Some(k) if k < self.width => self.steps[i * self.width + k],
            _ => Step::SkipOther,
        }
    }

    /// Follows the steps back from the last cell.
    fn best_path(&self) -> Vec<Option<usize>> {
        let rows = self.starts.len() - 1;
        let mut places = vec![None; rows];
        let mut i = rows;
        let mut j = self.starts[rows] + self.width - 1;
        while i > 0 && j > 0 {
            match self.step(i, j) {
                Step::Pair => {
                    i -= 1;
                    j -= 1;
                    places[i] = Some(j);
                }
                Step::SkipBase => i -= 1,
                Step::SkipOther => j -= 1,
            }
        }
        places
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn epochs(openers: &[i64]) -> Vec<Landmark> {
        openers.iter().map(|&opener| Landmark { opener: Some(opener), ..Landmark::default() }).collect()
    }

    #[test]
    fn extra_solver_steps_are_taken_to_be_the_last_of_each_solve() {
        let links = align(&epochs(&[1, 2, 2, 1, 2, 2, 2, 3]), &epochs(&[1, 2, 2, 2, 2, 1, 2, 2, 3]));
        assert_eq!(links, [Some(0), Some(1), Some(2), Some(5), Some(6), Some(7), None, Some(8)]);
    }

    #[test]
    fn the_anchor_says_which_iteration_is_missing() {
        let with = |anchors: &[f64]| -> Vec<_> {
            anchors.iter().map(|&a| Landmark { anchor: Some(a), ..epochs(&[1])[0] }).collect()
        };
        assert_eq!(
            align(&with(&[10.0, 11.0, 12.0, 13.0]), &with(&[10.0, 12.0, 13.0])),
            [Some(0), None, Some(1), Some(2)]
        );
    }

    #[test]
    fn a_long_run_aligns_with_its_own_beginning() {
        let long = epochs(&[1, 2, 3].repeat(2000));
        let links = align(&long, &long[..100]);
        assert!(links.iter().enumerate().all(|(index, link)| *link == (index < 100).then_some(index)));
        assert!(align(&long[..100], &long).into_iter().eq((0..100).map(Some)));
    }
}
