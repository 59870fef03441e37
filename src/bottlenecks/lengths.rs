//! The bursts that hold a loop's time. Those of one site can differ in length, as the levels of a multigrid cycle do. The
//! short ones may fit a cache that the long ones do not, and then say nothing about them.

use std::collections::BTreeMap;

use super::reference::LONG_BURST_NS;

/// A burst is like the usual ones from this part of their least length, up to this many times it.
const SHORTER_BY: u64 = 2;
const LONGER_BY: u64 = 8;
/// So many bursts of the program must be known before the lack of a short one among them counts.
const MIN_KNOWN_BURSTS: usize = 6;

/// A loop's time after one site, by the length of the bursts, which is rounded down to a power of two.
#[derive(Default)]
pub(super) struct Lengths(BTreeMap<u64, u64>);

/// The length of the burst in the middle of the loop's time: between this and twice this.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Usual {
    pub least_ns: u64,
}

/// What a child's time says of the burst that it ran.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Likeness {
    Usual,
    Unusual,
    /// Far quicker, and the program has no such bursts. The child may be warm, or have the memory bandwidth to itself.
    Quick,
    /// Far quicker, and too few of the program's bursts are known.
    TooEarlyToSay,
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

    pub fn likeness(self, child_ns: u64, earlier_ns: &[u64]) -> Likeness {
        if !self.is_too_short(child_ns) {
            // A cold child can be much slower in a short burst.
            let is_long = self.is_too_long(child_ns) && child_ns >= LONG_BURST_NS;
            return if is_long { Likeness::Unusual } else { Likeness::Usual };
        }
        let distance = |ns: u64| (ns as f64 / child_ns as f64).ln().abs();
        let nearest_ns = earlier_ns.iter().copied().min_by(|&a, &b| distance(a).total_cmp(&distance(b)));
        if nearest_ns.is_some_and(|ns| self.is_too_short(ns)) {
            Likeness::Unusual
        } else if earlier_ns.len() < MIN_KNOWN_BURSTS {
            Likeness::TooEarlyToSay
        } else {
            Likeness::Quick
        }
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
        assert_eq!(usual.likeness(LONG_NS, &earlier_ns), Likeness::Usual);
        assert_eq!(usual.likeness(2 * SHORT_NS, &earlier_ns), Likeness::Unusual);
    }

    #[test]
    fn a_quick_child_counts_only_once_the_program_has_shown_that_it_has_no_short_bursts() {
        let usual = Usual { least_ns: LONG_NS };
        assert_eq!(usual.likeness(LONG_NS / 4, &[LONG_NS; 3]), Likeness::TooEarlyToSay);
        assert_eq!(usual.likeness(LONG_NS / 4, &[LONG_NS; MIN_KNOWN_BURSTS]), Likeness::Quick);
    }

    #[test]
    fn a_burst_that_is_long_for_its_page_faults_does_not() {
        let mut lengths = Lengths::default();
        lengths.add(SHORT_NS, 2 * SHORT_NS);
        lengths.add(LONG_NS, SHORT_NS);
        let usual = lengths.usual();
        let earlier_ns = [LONG_NS, SHORT_NS, SHORT_NS];
        assert_eq!(usual.ns(&earlier_ns), SHORT_NS);
        assert_eq!(usual.likeness(LONG_NS, &earlier_ns), Likeness::Unusual);
    }
}
