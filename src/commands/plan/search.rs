//! Puts items into the fewest runs: bin packing with conflicts.

/// The search is exact, and exponential at worst. After this many steps it settles for one run more.
const MAX_STEPS: u64 = 2_000_000;

/// The run of each item, and whether no fewer runs would do.
pub(super) fn fewest_runs(sizes: &[usize], clashes: &[Vec<bool>], room: usize) -> (Vec<usize>, bool) {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    order.sort_by_key(|&item| std::cmp::Reverse((clashes[item].iter().filter(|&&clash| clash).count(), sizes[item])));
    let mut is_proven = true;
    for count in sizes.iter().sum::<usize>().div_ceil(room.max(1)).. {
        let mut search =
            Search { sizes, clashes, free: vec![room; count], runs: vec![usize::MAX; sizes.len()], steps: 0 };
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
    free: Vec<usize>,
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
            (self.free[run], self.runs[item]) = (self.free[run] - self.sizes[item], run);
            if self.place(rest, used.max(run + 1)) {
                return true;
            }
            (self.free[run], self.runs[item]) = (self.free[run] + self.sizes[item], usize::MAX);
        }
        false
    }
}
