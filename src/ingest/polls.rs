//! Follows one thread's series of failed polls.
//!
//! Extrae and the probe mark a series: its first failure, and at its end how many there were. Other calls may lie
//! between. In OTF2 every poll is a call, and one has failed if it completed nothing.

#[derive(Default)]
pub(super) struct Polls {
    /// When the marked series began, if one is under way and the trace shows that.
    marked_since_ns: Option<i64>,
    /// The marked series that the next call ends.
    ended: Series,
    /// The entry of the first of the unmarked polls that have failed in a row.
    unmarked_since_ns: Option<i64>,
    /// The open call has completed a request.
    has_completed: bool,
}

#[derive(Default)]
struct Series {
    failures: i64,
    /// Those that have not been counted for an earlier burst.
    uncharged: i64,
    since_ns: Option<i64>,
    /// The time inside the failures.
    missed_ns: Option<i64>,
}

impl Series {
    /// The least of `missed_ns` that lies in the burst. The series may have spent all its time before that in polls.
    fn missed_since(&self, burst_begin_ns: i64) -> Option<i64> {
        let earlier_ns = burst_begin_ns.saturating_sub(self.since_ns?).max(0);
        Some(self.missed_ns?.saturating_sub(earlier_ns).max(0))
    }
}

/// What `mpi_events` says of the polls before a call.
pub(super) struct Polling {
    pub failed_polls: i64,
    pub polling_ns: Option<i64>,
    pub missed_ns: Option<i64>,
}

impl Polls {
    pub fn begin_series(&mut self, time_ns: i64) {
        self.marked_since_ns = Some(time_ns);
    }

    /// Gives the failures that are not yet counted for a burst.
    pub fn end_series(&mut self, failures: i64, missed_ns: Option<i64>) -> i64 {
        let since_ns = self.marked_since_ns.take();
        let uncharged = failures.saturating_sub(i64::from(since_ns.is_some()));
        // Extrae keeps a series for each kind of poll, and several can end at one call.
        let other = &self.ended;
        self.ended = Series {
            failures: other.failures.saturating_add(failures),
            uncharged: other.uncharged.saturating_add(uncharged),
            since_ns: other.since_ns.or(since_ns),
            missed_ns: other.missed_ns.into_iter().chain(missed_ns).reduce(i64::saturating_add),
        };
        uncharged
    }

    /// A call is entered, after a burst that began at `burst_begin_ns`.
    #[inline(always)]
    pub fn enter(&mut self, time_ns: i64, burst_begin_ns: i64) -> Polling {
        self.has_completed = false;
        let series = std::mem::take(&mut self.ended);
        let Series { failures, uncharged, since_ns, .. } = series;
        let since_ns = match since_ns {
            _ if failures == 0 => Some(self.unmarked_since_ns.unwrap_or(time_ns)),
            // Its only failure came before another call.
            Some(since_ns) if since_ns < burst_begin_ns && uncharged == 0 => Some(time_ns),
            Some(since_ns) => Some(since_ns.max(burst_begin_ns)),
            None => None,
        };
        let polling_ns = since_ns.map(|since_ns| time_ns.saturating_sub(since_ns).max(0));
        let missed_ns = series.missed_since(burst_begin_ns).min(polling_ns);
        Polling { failed_polls: failures, polling_ns, missed_ns }
    }

    pub fn complete_request(&mut self) {
        self.has_completed = true;
    }

    /// The call that was entered at `enter_ns` returns.
    #[inline(always)]
    pub fn leave(&mut self, enter_ns: i64, is_unmarked_poll: bool) {
        let has_failed = is_unmarked_poll && !self.has_completed;
        self.unmarked_since_ns = has_failed.then(|| self.unmarked_since_ns.unwrap_or(enter_ns));
    }
}
