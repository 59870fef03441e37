//! What entering and leaving a region does to a thread's bursts. This is the one rule for all formats.
//!
//! The user's code is computation wherever it runs. So a region inside an OpenMP call, such as a task in a barrier or
//! the body of a critical section, ends that call, and the call goes on when the region is left. A parallel region and
//! a task are bursts of their own even where no call is around them.

use std::sync::LazyLock;

use super::builder::Builder;
use super::columns::Side;
use crate::model::{Call, CallKind, RegionEntry, RegionKind, openmp};

static FORK: LazyLock<Call> = LazyLock::new(|| Call::named(openmp::FORK));
static JOIN: LazyLock<Call> = LazyLock::new(|| Call::named(openmp::JOIN));
static TASK: LazyLock<Call> = LazyLock::new(|| Call::named(openmp::TASK));

/// An open region whose end changes what the thread does.
pub(super) struct Body {
    /// How many regions are around it.
    depth: usize,
    end: End,
}

enum End {
    /// The function of a runtime returns.
    Runtime,
    /// The user's code returns into this many functions of a runtime.
    Callback(u32),
    /// The thread enters an OpenMP call.
    Call {
        call: Side,
        /// The call that the region interrupted, where the thread goes back to that one.
        way_back: Option<Side>,
        /// The thread was not computing before the region, so it does not go on computing after it.
        waits: bool,
    },
}

impl Builder<'_> {
    #[inline]
    pub(super) fn open_region(&mut self, entry: &RegionEntry) {
        self.advance(entry.time_ns);
        if !entry.is_passive && self.thread.is_cpu {
            if self.thread.activity.runtime_depth > 0 {
                self.begin_callback(entry);
            }
            let is_plain = entry.kind == RegionKind::Function && self.thread.call.is_none();
            if !is_plain && let Some(end) = self.begin_body(entry) {
                self.thread.bodies.push(Body { depth: self.regions.depth(), end });
            }
            self.thread.has_run_code = true;
        }
        self.regions.open(entry, self.thread.activity.untraced_ns());
    }

    /// A frame that was only sampled may be the runtime's own.
    #[cold]
    fn begin_callback(&mut self, entry: &RegionEntry) {
        if !matches!(entry.kind, RegionKind::Runtime | RegionKind::Sampled) {
            let end = End::Callback(std::mem::take(&mut self.thread.activity.runtime_depth));
            self.thread.bodies.push(Body { depth: self.regions.depth(), end });
        }
    }

    #[inline(never)]
    fn begin_body(&mut self, entry: &RegionEntry) -> Option<End> {
        let time_ns = entry.time_ns;
        if entry.kind == RegionKind::Runtime {
            self.thread.activity.runtime_depth += 1;
            return Some(End::Runtime);
        }
        if self.thread.call.as_ref().is_some_and(|call| call.event.kind != CallKind::OpenMp) {
            return None;
        }
        if self.is_new_worker() {
            self.drop_burst();
            self.enter(time_ns, &JOIN, None);
        }
        let interrupted = self.thread.call.as_ref().map(|call| call.way_back.unwrap_or(call.event.side));
        let waits = interrupted.is_some();
        match entry.kind {
            RegionKind::Parallel => {
                self.leave(time_ns, Some((&FORK, entry.site)));
                Some(End::Call { call: self.side(Some(&JOIN), entry.site), way_back: None, waits })
            }
            RegionKind::Task => {
                self.leave(time_ns, Some((&TASK, entry.site)));
                Some(End::Call { call: self.side(Some(&TASK), entry.site), way_back: interrupted, waits })
            }
            _ => {
                let call = interrupted?;
                self.leave(time_ns, None);
                Some(End::Call { call, way_back: None, waits })
            }
        }
    }

    /// Whether the thread has done nothing so far but wait to be given work.
    fn is_new_worker(&self) -> bool {
        let thread = &self.thread;
        let is_new = !thread.has_run_code && thread.call.is_none() && thread.next_burst_seq == 0;
        is_new && thread.activity.is_inferred && thread.id.thread > 0 && thread.next_call_seq == 0
    }

    #[inline]
    pub(super) fn close_region(&mut self, time_ns: i64, exit_ns: Option<i64>) {
        self.advance(time_ns);
        self.regions.close(self.thread.id, exit_ns, self.thread.activity.untraced_ns());
        if self.regions.is_full() {
            self.flush_regions();
        }
        let depth = self.regions.depth();
        while let Some(body) = self.thread.bodies.pop_if(|body| body.depth == depth) {
            self.end_body(time_ns, body.end);
        }
    }

    #[inline(never)]
    fn end_body(&mut self, time_ns: i64, end: End) {
        match end {
            End::Runtime => self.thread.activity.runtime_depth -= 1,
            End::Callback(depth) => self.thread.activity.runtime_depth = depth,
            End::Call { call, way_back, waits } => {
                self.enter_openmp(time_ns, call, way_back);
                if !waits && self.thread.activity.is_running {
                    self.leave(time_ns, None);
                }
            }
        }
    }
}
