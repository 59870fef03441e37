//! Notices that a loop has come to do other work than when it was tried, by its mean time in a burst.

/// A loop's time on one rank after one site, and the bursts from there.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    pub loop_ns: u64,
    pub bursts: u64,
}

/// How the loop was doing when its measurement began.
#[derive(Clone, Copy)]
pub(super) struct Phase {
    start: Progress,
    mean_ns: f64,
}

/// What counts as other work: a mean that differs by this factor, over at least this much of the loop's time.
pub(super) struct Change {
    factor: f64,
    least_ns: u64,
}

/// The first is the more sensitive, so that a change seldom shows only when it is too late to measure again.
pub(super) const WORTH_MEASURING: Change = Change { factor: 1.4, least_ns: 10_000_000 };
pub(super) const VOIDS_VERDICT: Change = Change { factor: 1.6, least_ns: 50_000_000 };

impl Progress {
    fn since(self, start: Self) -> Self {
        Self { loop_ns: self.loop_ns.saturating_sub(start.loop_ns), bursts: self.bursts.saturating_sub(start.bursts) }
    }

    fn mean_ns(self) -> f64 {
        self.loop_ns as f64 / self.bursts.max(1) as f64
    }
}

impl Phase {
    pub fn first(now: Progress) -> Self {
        Self { start: now, mean_ns: now.mean_ns() }
    }

    /// The phase that has taken its place, if that has most of the loop's time.
    pub fn next(self, now: Progress, change: &Change) -> Option<Self> {
        let later = now.since(self.start);
        let has_most_time = later.loop_ns > self.start.loop_ns.max(change.least_ns);
        let ratio = later.mean_ns() / self.mean_ns;
        let differs = ratio > change.factor || ratio < 1.0 / change.factor;
        (has_most_time && differs).then_some(Self { start: now, mean_ns: later.mean_ns() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(ms: u64, bursts: u64) -> Progress {
        Progress { loop_ns: ms * 1_000_000, bursts }
    }

    #[test]
    fn a_phase_ends_once_most_of_the_time_has_gone_at_another_pace() {
        let phase = Phase::first(after(100, 10));
        let has_ended = |now| phase.next(now, &VOIDS_VERDICT).is_some();
        assert!(has_ended(after(300, 20)) && has_ended(after(300, 110)), "slower, and quicker");
        assert!(!has_ended(after(1100, 100)), "nearly the same pace");
        assert!(!has_ended(after(190, 11)), "most of the time is as it was measured");
        let next = phase.next(after(300, 20), &WORTH_MEASURING).unwrap();
        assert!(next.next(after(2300, 120), &WORTH_MEASURING).is_none());
    }
}
