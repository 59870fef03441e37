//! Aligns the epochs of one thread in two runs, so that an extra collective does not shift all that follows.
//!
//! This is an edit distance, computed in a band that follows the best path, so its time is linear in the epochs.

/// What an epoch is recognised by.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Landmark {
    /// The collective before it. A thread's first epoch has none.
    pub opener: Option<i64>,
    pub digest: i64,
    pub bursts: u64,
    pub useful_ns: f64,
    pub anchor: Option<f64>,
}

const MAX_CELLS: usize = 1 << 25;

/// The cost of leaving each epoch out: 1, and up to half as much again for a rare one, which is the better landmark.
fn gaps(epochs: &[Landmark]) -> Vec<f32> {
    let mut counts = rustc_hash::FxHashMap::<Option<i64>, f32>::default();
    epochs.iter().for_each(|epoch| *counts.entry(epoch.opener).or_default() += 1.0);
    let most = counts.values().copied().fold(1.0, f32::max);
    let cost = |count: f32| if 2.0 * count > most { 1.0 } else { 1.5 - count / most };
    epochs.iter().map(|epoch| cost(counts[&epoch.opener])).collect()
}

fn cost(a: &Landmark, b: &Landmark) -> f32 {
    let apart = |a: f64, b: f64| ((a - b).abs() / a.abs().max(b.abs()).max(1.0)) as f32;
    let opener = match (a.opener, b.opener) {
        (a, b) if a == b => 0.0,
        (Some(_), Some(_)) => 3.5,
        // A run may have been cut to begin anywhere.
        _ => 0.3,
    };
    let calls = if a.digest == b.digest { 0.0 } else { 0.2 + 0.3 * apart(a.bursts as f64, b.bursts as f64) };
    let anchor = a.anchor.zip(b.anchor).map_or(0.0, |(a, b)| 0.5 * apart(a, b) / (apart(a, b) + 1e-4));
    // Times are too noisy to say anything unless they are nearly equal.
    opener + calls + anchor + if apart(a.useful_ns, b.useful_ns) < 0.005 { 0.0 } else { 0.01 }
}

/// For each epoch of `base`, its place in `other`. Where the evidence is even, the runs agree for as long as they can.
pub(super) fn align(base: &[Landmark], other: &[Landmark]) -> Vec<Option<usize>> {
    if base.iter().map(|epoch| epoch.opener).eq(other.iter().map(|epoch| epoch.opener)) {
        return (0..base.len()).map(Some).collect();
    }
    #[derive(Clone, Copy)]
    enum Step {
        Pair,
        SkipBase,
        SkipOther,
    }
    let (rows, columns) = (base.len(), other.len());
    let width = (2 * rows.abs_diff(columns) + 65).min((MAX_CELLS / (rows + 1)).max(65)).min(columns + 1);
    // Row i holds the costs of aligning i base epochs with `starts[i] + k` others.
    let mut starts = vec![0];
    let (base_gaps, other_gaps) = (gaps(base), gaps(other));
    let mut steps = vec![Step::SkipOther; (rows + 1) * width];
    let mut above: Vec<f32> = std::iter::once(&0.0)
        .chain(&other_gaps)
        .take(width)
        .scan(0.0, |sum, gap| {
            *sum += gap;
            Some(*sum)
        })
        .collect();
    for i in 1..=rows {
        let (best, lowest) =
            above.iter().enumerate().fold((0, f32::MAX), |low, (k, &c)| if c < low.1 { (k, c) } else { low });
        let start = (starts[i - 1] + best + 1).saturating_sub(width / 2).clamp(starts[i - 1], columns + 1 - width);
        // Subtracting the lowest cost keeps the small ones from drowning in rounding.
        let at =
            |j: usize| j.checked_sub(starts[i - 1]).and_then(|k| above.get(k)).map_or(f32::INFINITY, |c| c - lowest);
        let mut row: Vec<f32> = Vec::with_capacity(width);
        for j in start..start + width {
            let shifted = if i == j { 0.0 } else { 0.004 };
            let pair = j.checked_sub(1).map_or(f32::INFINITY, |j| at(j) + cost(&base[i - 1], &other[j]) + shifted);
            let options = [
                (at(j) + base_gaps[i - 1], Step::SkipBase),
                (row.last().map_or(f32::INFINITY, |c| c + other_gaps[j - 1]), Step::SkipOther),
            ];
            let skip = if options[1].0 < options[0].0 { options[1] } else { options[0] };
            // The path is read from its end, so a tie that goes to the gap puts the gap late.
            let (cost, step) = if skip.0 < pair + 1e-4 { skip } else { (pair, Step::Pair) };
            steps[i * width + row.len()] = step;
            row.push(cost);
        }
        starts.push(start);
        above = row;
    }
    let (mut links, mut i, mut j) = (vec![None; rows], rows, starts[rows] + width - 1);
    while i > 0 && j > 0 {
        match j.checked_sub(starts[i]).filter(|&k| k < width).map_or(Step::SkipOther, |k| steps[i * width + k]) {
            Step::Pair => (links[i - 1], i, j) = (Some(j - 1), i - 1, j - 1),
            Step::SkipBase => i -= 1,
            Step::SkipOther => j -= 1,
        }
    }
    links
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
