//! Puts items into the fewest runs: bin packing with conflicts.

/// The search is exact, and exponential at worst. After this many steps it settles for one run more.
const MAX_STEPS: u64 = 2_000_000;
const UNPLACED: usize = usize::MAX;

/// The run of each item, and whether no fewer runs would do.
pub(super) fn fewest_runs(sizes: &[usize], clashes: &[Vec<bool>], room: usize) -> (Vec<usize>, bool) {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    // The items that are hardest to place go first, so that a dead end shows early.
    let clash_count = |item: usize| clashes[item].iter().filter(|&&clash| clash).count();
    order.sort_by_key(|&item| std::cmp::Reverse((clash_count(item), sizes[item])));
    let lower_bound = sizes.iter().sum::<usize>().div_ceil(room.max(1));
    let mut is_proven = true;
    for count in lower_bound.. {
        let mut search =
            Search { sizes, clashes, free: vec![room; count], runs: vec![UNPLACED; sizes.len()], steps: 0 };
        if search.place(&order, 0) {
            return (search.runs, is_proven);
        }
        is_proven &= search.steps < MAX_STEPS;
    }
    unreachable!("a run for each item always fits")
}

struct Search<'a> {
    sizes: &'a [usize],
    clashes: &'a [Vec<bool>],
    /// The slots that each run has left.
    free: Vec<usize>,
    /// The run of each item.
    runs: Vec<usize>,
    steps: u64,
}

impl Search<'_> {
    /// Runs beyond the first unused one are all alike, so they are not tried.
    fn place(&mut self, items: &[usize], used: usize) -> bool {
        let Some((&item, rest)) = items.split_first() else { return true };
        for run in 0..self.free.len().min(used + 1) {
            self.steps += 1;
            let clashes = || self.runs.iter().zip(&self.clashes[item]).any(|(&other, &clash)| clash && other == run);
            if self.steps >= MAX_STEPS || self.free[run] < self.sizes[item] || clashes() {
                continue;
            }
            self.free[run] -= self.sizes[item];
            self.runs[item] = run;
            if self.place(rest, used.max(run + 1)) {
                return true;
            }
            self.free[run] += self.sizes[item];
            self.runs[item] = UNPLACED;
        }
        false
    }
}
