//! The bursts that hold a loop's time. Those of one site can differ in length, as the levels of a multigrid cycle do. The
//! short ones may fit a cache that the long ones do not, and then say nothing about them.

use std::collections::BTreeMap;

use super::reference::LONG_BURST_NS;

/// A burst is like the usual ones from this part of their least length, up to this many times it.
const SHORTER_BY: u64 = 2;
const LONGER_BY: u64 = 8;

/// A loop's time after one site, by the length of the bursts, which is rounded down to a power of two.
#[derive(Default)]
pub(super) struct Lengths(BTreeMap<u64, u64>);

/// The length of the burst in the middle of the loop's time: between this and twice this.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Usual {
    pub least_ns: u64,
}

impl Lengths {
    pub fn add(&mut self, burst_ns: u64, loop_ns: u64) {
        *self.0.entry(burst_ns).or_default() += loop_ns;
    }

    pub fn loop_ns(&self) -> u64 {
        self.0.values().sum()
    }

    pub fn usual(&self) -> Usual {
        let half_ns = self.loop_ns() / 2;
        let mut so_far_ns = 0;
        for (&least_ns, &loop_ns) in &self.0 {
            so_far_ns += loop_ns;
            if so_far_ns > half_ns {
                return Usual { least_ns };
            }
        }
        Usual::default()
    }
}

impl Usual {
    fn is_too_short(self, ns: u64) -> bool {
        ns < self.least_ns / SHORTER_BY
    }

    fn is_too_long(self, ns: u64) -> bool {
        ns / LONGER_BY >= self.least_ns
    }

    pub fn most_ns(self) -> u64 {
        self.least_ns.saturating_mul(2)
    }

    /// Those of the times that are like it, or all if none is.
    pub fn among(self, times_ns: Vec<u64>) -> Vec<u64> {
        let alike = self.alike(&times_ns);
        if alike.is_empty() { times_ns } else { alike }
    }

    fn alike(self, times_ns: &[u64]) -> Vec<u64> {
        times_ns.iter().copied().filter(|&ns| !self.is_too_short(ns) && !self.is_too_long(ns)).collect()
    }

    /// More exactly: the median of those earlier bursts that are like it.
    pub fn ns(self, earlier_ns: &[u64]) -> u64 {
        let mut alike = self.alike(earlier_ns);
        alike.sort_unstable();
        alike.get(alike.len() / 2).copied().unwrap_or(self.least_ns)
    }

    /// Whether a child that took so long has run such a burst. A warm child can be much quicker than the program, and
    /// a cold one much slower in a short burst. So a quick one counts, unless the program has bursts like it.
    pub fn was_run_in(self, child_ns: u64, earlier_ns: &[u64]) -> bool {
        let distance = |ns: u64| (ns as f64 / child_ns as f64).ln().abs();
        let nearest_ns = earlier_ns.iter().copied().min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        let is_short = self.is_too_short(child_ns) && nearest_ns.is_some_and(|ns| self.is_too_short(ns));
        let is_long = self.is_too_long(child_ns) && child_ns >= LONG_BURST_NS;
        !is_short && !is_long
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SHORT_NS: u64 = 1 << 17;
    const LONG_NS: u64 = 1 << 24;

    #[test]
    fn a_few_long_bursts_outweigh_many_short_ones() {
        let mut lengths = Lengths::default();
        lengths.add(SHORT_NS, 15 * SHORT_NS);
        lengths.add(LONG_NS, LONG_NS);
        let usual = lengths.usual();
        let earlier_ns = [SHORT_NS, LONG_NS + 5, SHORT_NS, SHORT_NS];
        assert_eq!((usual.least_ns, usual.ns(&earlier_ns)), (LONG_NS, LONG_NS + 5));
        assert_eq!(usual.among(earlier_ns.to_vec()), [LONG_NS + 5]);
        assert!(usual.was_run_in(LONG_NS, &earlier_ns) && !usual.was_run_in(2 * SHORT_NS, &earlier_ns));
        assert!(usual.was_run_in(LONG_NS / 4, &[LONG_NS]), "a warm child");
    }

    #[test]
    fn a_burst_that_is_long_for_its_page_faults_does_not() {
        let mut lengths = Lengths::default();
        lengths.add(SHORT_NS, 2 * SHORT_NS);
        lengths.add(LONG_NS, SHORT_NS);
        let usual = lengths.usual();
        let earlier_ns = [LONG_NS, SHORT_NS, SHORT_NS];
        assert_eq!(usual.ns(&earlier_ns), SHORT_NS);
        assert!(!usual.was_run_in(LONG_NS, &earlier_ns));
    }
}
