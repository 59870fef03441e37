//! Puts items into the fewest runs: bin packing with conflicts.

/// The search is exact, and exponential at worst. After this many steps it settles for one run more.
const MAX_STEPS: u64 = 2_000_000;
const UNPLACED: usize = usize::MAX;

/// What an item takes, or what a run has left. A tracer may limit the counters more than the processor does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    pub slots: usize,
    pub counters: usize,
}

impl Size {
    /// What is left after `taken`, if that fits.
    pub fn less(self, taken: Self) -> Option<Self> {
        Some(Self { slots: self.slots.checked_sub(taken.slots)?, counters: self.counters.checked_sub(taken.counters)? })
    }
}

/// The run of each item, and whether no fewer runs would do.
pub(super) fn fewest_runs(sizes: &[Size], clashes: &[Vec<bool>], room: Size) -> (Vec<usize>, bool) {
    let mut order: Vec<usize> = (0..sizes.len()).collect();
    // The items that are hardest to place go first, so that a dead end shows early.
    let clash_count = |item: usize| clashes[item].iter().filter(|&&clash| clash).count();
    order.sort_by_key(|&item| std::cmp::Reverse((clash_count(item), sizes[item])));
    let runs_for = |part: fn(&Size) -> usize| sizes.iter().map(part).sum::<usize>().div_ceil(part(&room).max(1));
    let lower_bound = runs_for(|size| size.slots).max(runs_for(|size| size.counters));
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
    sizes: &'a [Size],
    clashes: &'a [Vec<bool>],
    /// What each run has left.
    free: Vec<Size>,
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
            let before = self.free[run];
            let Some(left) = before.less(self.sizes[item]) else { continue };
            if self.steps >= MAX_STEPS || clashes() {
                continue;
            }
            self.free[run] = left;
            self.runs[item] = run;
            if self.place(rest, used.max(run + 1)) {
                return true;
            }
            self.free[run] = before;
            self.runs[item] = UNPLACED;
        }
        false
    }
}
