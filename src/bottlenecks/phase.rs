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
    /// Where the latest stretch began. Its mean is the pace at which new children would run.
    stretch: Progress,
}

/// What counts as other work: a mean that differs by this factor, over at least this much of the loop's time.
pub(super) struct Change {
    factor: f64,
    least_ns: u64,
}

/// The first is the more sensitive, so that a change seldom shows only when it is too late to measure again.
const WORTH_MEASURING: Change = Change { factor: 1.4, least_ns: 10_000_000 };
pub(super) const VOIDS_VERDICT: Change = Change { factor: 1.6, least_ns: 50_000_000 };
/// A stretch is long enough for a mean once it has added a quarter to the loop's time.
const STRETCHES: u64 = 4;
/// After two sites, a loop is taken to do like work if its means are within this factor.
const LIKE_PACE: f64 = 2.0;

impl Progress {
    pub fn has_pace_of(self, other: Self) -> bool {
        self.mean_ns() <= LIKE_PACE * other.mean_ns() && other.mean_ns() <= LIKE_PACE * self.mean_ns()
    }

    fn since(self, start: Self) -> Self {
        Self { loop_ns: self.loop_ns.saturating_sub(start.loop_ns), bursts: self.bursts.saturating_sub(start.bursts) }
    }

    fn mean_ns(self) -> f64 {
        self.loop_ns as f64 / self.bursts.max(1) as f64
    }
}

impl Phase {
    pub fn first(now: Progress) -> Self {
        Self { start: now, mean_ns: now.mean_ns(), stretch: now }
    }

    /// At a visit: gives the phase that has taken its place, if there is one.
    pub fn follow(&mut self, now: Progress) -> Option<Self> {
        let latest = now.since(self.stretch);
        if latest.loop_ns < WORTH_MEASURING.least_ns.max(self.stretch.loop_ns / STRETCHES) {
            return None;
        }
        self.stretch = now;
        self.has_ended(now, &WORTH_MEASURING).then_some(Self { start: now, mean_ns: latest.mean_ns(), stretch: now })
    }

    /// Whether most of the loop's time has gone at another pace.
    pub fn has_ended(self, now: Progress, change: &Change) -> bool {
        let later = now.since(self.start);
        let has_most_time = later.loop_ns > self.start.loop_ns.max(change.least_ns);
        let ratio = later.mean_ns() / self.mean_ns;
        let differs = ratio > change.factor || ratio < 1.0 / change.factor;
        has_most_time && differs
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
        let mut phase = Phase::first(after(100, 10));
        let has_ended = |now| phase.has_ended(now, &VOIDS_VERDICT);
        assert!(has_ended(after(300, 20)) && has_ended(after(300, 110)), "slower, and quicker");
        assert!(!has_ended(after(1100, 100)), "nearly the same pace");
        assert!(!has_ended(after(190, 11)), "most of the time is as it was measured");
        let mut next = phase.follow(after(300, 20)).unwrap();
        assert!(next.follow(after(2300, 120)).is_none());
    }

    #[test]
    fn a_short_slow_spell_that_was_measured_does_not_stand_for_the_rest() {
        // Bursts take 1 ms, but 3 ms from the 70th to the 110th.
        let mut phase = Phase::first(after(3, 3));
        assert!(phase.follow(after(62, 62)).is_none());
        let slow = phase.follow(after(139, 93)).unwrap();
        assert!(slow.has_ended(after(780, 700), &VOIDS_VERDICT));
    }
}
