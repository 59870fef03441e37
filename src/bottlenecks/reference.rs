//! What the program itself takes for a burst, which says whether the unchanged child stands for it.

use std::cell::OnceCell;
use std::rc::Rc;

/// How far the unchanged child may be from the program.
pub(super) const TOLERANCE: f64 = 0.15;
/// The program runs a burst with cold caches after the children have, which matters little in one so long.
pub(super) const LONG_BURST_NS: u64 = 10_000_000;

/// Filled once the rank has run the burst that its children ran.
pub(super) type OwnTime = Rc<OnceCell<u64>>;

pub(super) struct Reference {
    /// The median of the earlier bursts.
    earlier_ns: u64,
    /// Whether the middle half of them are within the tolerance of that.
    are_alike: bool,
    own: OwnTime,
}

impl Reference {
    /// `None` without an earlier burst.
    pub fn new(mut earlier_ns: Vec<u64>, own: OwnTime) -> Option<Self> {
        earlier_ns.sort_unstable();
        let last = earlier_ns.len().checked_sub(1)?;
        let [low, median, high] = [1, 2, 3].map(|quarters| earlier_ns[last * quarters / 4]);
        let are_alike = [low, high].iter().all(|&ns| (ratio(ns, median) - 1.0).abs() <= TOLERANCE);
        Some(Self { earlier_ns: median, are_alike, own })
    }

    /// Only the earlier bursts ran beside the other ranks, so they count wherever they can be compared.
    pub fn ratio_of(&self, child_ns: u64) -> f64 {
        ratio(child_ns, self.same_burst_ns(child_ns).unwrap_or(self.earlier_ns))
    }

    /// The program's time for the very same burst, if that has to stand in for the earlier ones.
    pub fn same_burst_ns(&self, child_ns: u64) -> Option<u64> {
        let is_comparable = self.are_alike && ratio(child_ns, self.earlier_ns) <= 1.0 + TOLERANCE;
        self.own.get().copied().filter(|&ns| !is_comparable && ns >= LONG_BURST_NS)
    }
}

pub(super) fn ratio(ns: u64, reference_ns: u64) -> f64 {
    ns as f64 / reference_ns.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ratio_in_ms(earlier: [u64; 3], own: u64, child: u64) -> f64 {
        const MS: u64 = 1_000_000;
        let reference = Reference::new(earlier.map(|ms| ms * MS).to_vec(), Rc::new(OnceCell::from(own * MS)));
        reference.unwrap().ratio_of(child * MS)
    }

    #[test]
    fn the_same_burst_counts_only_where_it_is_long_and_the_earlier_ones_differ() {
        assert_eq!(ratio_in_ms([300, 100, 100], 50, 50), 0.5, "other ranks slow the program");
        assert_eq!(ratio_in_ms([20, 100, 300], 50, 50), 1.0, "the bursts vary");
        assert_eq!(ratio_in_ms([100, 100, 100], 200, 200), 1.0, "the work has grown");
        assert_eq!(ratio_in_ms([2, 2, 2], 4, 4), 2.0, "both are cold");
    }
}
