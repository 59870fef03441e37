//! A thread's clock, and how much of its time is useful.
//!
//! Where a trace has states, useful is what it calls Running. Otherwise it is all time but that in the functions of a
//! runtime, and that in which the tracer was off or flushing. In both, `builder.rs` leaves out the time in calls.

/// The stretches in which the tracer did not trace, for one cause.
#[derive(Clone, Copy, Default)]
struct Stretches {
    /// Of all but the latest.
    earlier_ns: i64,
    from_ns: i64,
    until_ns: i64,
}

impl Stretches {
    #[inline]
    fn total_at(&self, time_ns: i64) -> i64 {
        self.earlier_ns + (time_ns.min(self.until_ns) - self.from_ns).max(0)
    }

    fn begin(&mut self, time_ns: i64, until_ns: i64) {
        *self = Self { earlier_ns: self.total_at(time_ns), from_ns: time_ns, until_ns };
    }

    /// Ends the latest, if the trace has not said when it ends.
    #[inline]
    fn end_open(&mut self, time_ns: i64) {
        if self.until_ns == i64::MAX {
            self.until_ns = time_ns;
        }
    }
}

#[derive(Default)]
pub(super) struct Activity {
    pub now_ns: i64,
    /// When it first ran.
    pub began_ns: Option<i64>,
    pub paused_ns: i64,
    pub is_running: bool,
    /// The trace has no states.
    pub is_inferred: bool,
    /// How many functions of a runtime it is in.
    pub runtime_depth: u32,
    has_untraced: bool,
    flushes: Stretches,
    pauses: Stretches,
}

impl Activity {
    /// Moves the clock on, and gives the useful time that has passed.
    #[inline(always)]
    pub fn advance(&mut self, time_ns: i64) -> i64 {
        let from_ns = std::mem::replace(&mut self.now_ns, time_ns);
        let elapsed_ns = time_ns - from_ns;
        if !self.is_running {
            0
        } else if !self.is_inferred {
            elapsed_ns
        } else if self.runtime_depth > 0 {
            0
        } else {
            (elapsed_ns - (self.untraced_at(time_ns) - self.untraced_at(from_ns))).max(0)
        }
    }

    #[inline]
    pub fn resume(&mut self) {
        self.is_running = true;
        self.began_ns.get_or_insert(self.now_ns);
        if self.has_untraced && !self.is_inferred {
            self.flushes.end_open(self.now_ns);
            self.pauses.end_open(self.now_ns);
        }
    }

    #[inline]
    pub fn pause(&mut self) {
        self.is_running = false;
        self.paused_ns = self.now_ns;
    }

    pub fn stop_tracing(&mut self, until_ns: i64, is_flush: bool) {
        let stretches = if is_flush { &mut self.flushes } else { &mut self.pauses };
        stretches.begin(self.now_ns, until_ns);
        self.has_untraced = true;
    }

    #[inline(always)]
    fn untraced_at(&self, time_ns: i64) -> i64 {
        if self.has_untraced { self.flushes.total_at(time_ns) + self.pauses.total_at(time_ns) } else { 0 }
    }

    /// The time so far in which the tracer was off or flushing.
    #[inline(always)]
    pub fn untraced_ns(&self) -> i64 {
        self.untraced_at(self.now_ns)
    }

    /// For how long the tracer was off, once the thread has ended.
    pub fn off_ns(&self) -> i64 {
        let mut pauses = self.pauses;
        pauses.end_open(self.now_ns);
        pauses.total_at(i64::MAX)
    }
}
