//! Turns a location's way in and out of regions into the model's calls and regions.

use std::sync::LazyLock;

use super::events::Interpreter;
use super::regions::{Code, Region};
use super::stack::Frame;
use crate::model::{Call, CallKind, MAX_DEPTH, Record, RegionEntry, RegionKind, openmp};

static LOCK: LazyLock<Call> = LazyLock::new(|| Call::named(openmp::LOCK));

/// What an event with a calling context says about that context's innermost region.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ContextEvent {
    Enter,
    Leave,
    Sample,
}

/// The exit of a function that still has others open inside it. Theirs may follow at once, as in EZTrace's archives.
#[derive(Clone, Copy)]
pub(super) struct EarlyExit {
    /// How many frames are around it.
    depth: usize,
    time_ns: i64,
}

impl<'a> Interpreter<'a> {
    #[inline]
    pub(super) fn enter_region(&mut self, id: u64, is_sampled: bool, emit: &mut impl FnMut(Record)) {
        self.settle_early_exit(emit);
        let Some(region) = self.trace.global.regions.get(&id) else {
            self.set_aside.count("entries of regions that are not defined");
            return;
        };
        if self.stack.frames.len() == MAX_DEPTH {
            self.is_too_deep = true;
            return;
        }
        self.lock_wait_ns = None;
        let mut frame = Frame { id, region, within: self.stack.within(), is_call: false, is_sampled };
        match region {
            Region::Code(code) => return self.enter_code(frame, code, emit),
            Region::Call(call) if !is_sampled => self.enter_call(&mut frame, call, emit),
            Region::Burst => self.begin_marked_burst(emit),
            Region::Call(_) | Region::SiteFrame(_) => {}
        }
        self.stack.frames.push(frame);
    }

    #[inline]
    fn enter_code(&mut self, mut frame: Frame<'a>, code: &'a Code, emit: &mut impl FnMut(Record)) {
        let time_ns = self.time_ns;
        let is_in_parallel = || {
            let outer = self.stack.frames.last().map(|outer| outer.region);
            matches!(outer, Some(Region::Code(Code { kind: RegionKind::Parallel, .. })))
        };
        let kind = match code.kind {
            _ if frame.is_sampled => RegionKind::Sampled,
            // Some tracers put the first thread's part of a parallel region inside a region for the whole.
            RegionKind::Parallel if !code.is_passive && !self.has_just_forked && is_in_parallel() => {
                RegionKind::Function
            }
            kind => kind,
        };
        let is_passive = code.is_passive || frame.is_sampled;
        if frame.within == Some(CallKind::OpenMp) && !is_passive && kind != RegionKind::Runtime {
            frame.within = None;
        }
        self.has_just_forked = false;
        self.lock_wait_ns = (code.takes_lock && frame.within.is_none()).then_some(time_ns);
        self.stack.frames.push(frame);
        let needs_site = !is_passive && matches!(kind, RegionKind::Parallel | RegionKind::Task);
        let site = if needs_site { self.stack.site() } else { None };
        emit(Record::Open(RegionEntry { time_ns, region: &code.region, kind, site, is_passive }));
    }

    #[inline]
    fn enter_call(&mut self, frame: &mut Frame<'a>, call: &'a Call, emit: &mut impl FnMut(Record)) {
        match frame.within {
            None => {
                emit(Record::Enter { time_ns: self.time_ns, call, site: self.stack.site() });
                self.run(emit);
                self.has_called |= call.kind != CallKind::OpenMp;
                frame.within = Some(call.kind);
                frame.is_call = true;
            }
            // This is how `export` says that the way back from a call is not the way in.
            Some(CallKind::OpenMp) if call.kind == CallKind::OpenMp => {
                if self.trace.definitions.was_exported {
                    self.way_back = Some((call, self.stack.given_site()));
                }
            }
            Some(_) => self.set_aside.count("calls nested in other calls"),
        }
    }

    /// The thread has waited for a lock since it entered the innermost region, if that takes one.
    pub(super) fn acquire_lock(&mut self, emit: &mut impl FnMut(Record)) {
        if let Some(time_ns) = self.lock_wait_ns.take() {
            emit(Record::Enter { time_ns, call: &LOCK, site: self.stack.site() });
            emit(Record::Leave { time_ns: self.time_ns, as_call: None });
        }
    }

    /// Also ends any region that was entered inside this one and never left.
    #[inline]
    pub(super) fn leave_region(&mut self, id: u64, emit: &mut impl FnMut(Record)) {
        if self.stack.frames.last().is_some_and(|frame| frame.id == id) {
            self.pop(true, emit);
            if self.early_exit.is_some_and(|exit| exit.depth + 1 == self.stack.frames.len()) {
                self.settle_early_exit(emit);
            }
        } else {
            self.leave_outer(id, emit);
        }
    }

    #[cold]
    fn leave_outer(&mut self, id: u64, emit: &mut impl FnMut(Record)) {
        self.settle_early_exit(emit);
        let Some(depth) = self.stack.frames.iter().rposition(|frame| frame.id == id) else {
            return self.leave_unentered(id, emit);
        };
        let has_inner = depth + 1 < self.stack.frames.len();
        if has_inner && self.stack.frames[depth..].iter().all(Frame::is_plain_function) {
            self.early_exit = Some(EarlyExit { depth, time_ns: self.time_ns });
        } else {
            self.unwind_to(depth + 1, emit);
            self.pop(true, emit);
        }
    }

    /// Ends a function that was left before those inside it. Any of them that is still open has no exit.
    #[inline]
    pub(super) fn settle_early_exit(&mut self, emit: &mut impl FnMut(Record)) {
        if let Some(exit) = self.early_exit.take() {
            self.unwind_to(exit.depth + 1, emit);
            self.stack.frames.pop();
            emit(Record::Close { time_ns: self.time_ns, exit_ns: Some(exit.time_ns) });
        }
    }

    #[cold]
    fn leave_unentered(&mut self, id: u64, emit: &mut impl FnMut(Record)) {
        let Some(region) = self.trace.global.regions.get(&id) else { return };
        self.set_aside.count("exits of regions that were never entered");
        let Region::Call(call) = region else { return };
        if !self.has_called && call.kind == CallKind::Collective {
            emit(Record::BeganInCollective);
        }
        if !self.has_called && self.stack.within().is_none() {
            emit(Record::BeganInCall { time_ns: self.time_ns });
        }
    }

    /// Ends the frames beyond the first `depth`, for which no event does so.
    #[inline]
    fn unwind_to(&mut self, depth: usize, emit: &mut impl FnMut(Record)) {
        while let Some(frame) = self.stack.frames.last().filter(|_| self.stack.frames.len() > depth) {
            let is_sampled = frame.is_sampled;
            if !is_sampled {
                self.set_aside.count("entries of regions that were never left");
            }
            self.pop(is_sampled, emit);
        }
    }

    #[inline]
    pub(super) fn pop(&mut self, is_seen: bool, emit: &mut impl FnMut(Record)) {
        let Some(frame) = self.stack.frames.pop() else { return };
        let time_ns = self.time_ns;
        self.lock_wait_ns = None;
        match frame.region {
            Region::Code(_) => emit(Record::Close { time_ns, exit_ns: is_seen.then_some(time_ns) }),
            Region::Call(_) if frame.is_call => {
                let way_back = self.way_back.take();
                emit(Record::Leave { time_ns, as_call: way_back.as_ref().map(|(call, site)| (*call, site.as_ref())) });
            }
            Region::Burst => self.end_marked_burst(emit),
            Region::Call(_) | Region::SiteFrame(_) => {}
        }
    }

    /// Makes the stack that of a calling context. By `distance`, its innermost frames less one are new.
    pub(super) fn follow_context(
        &mut self,
        event: ContextEvent,
        id: u64,
        distance: u64,
        emit: &mut impl FnMut(Record),
    ) {
        let global = &self.trace.global;
        let contexts = std::iter::successors(global.contexts.get(&id), |context| global.contexts.get(&context.parent));
        let mut path: Vec<u64> = contexts.map(|context| context.region).take(MAX_DEPTH + 1).collect();
        self.is_too_deep |= path.len() > MAX_DEPTH;
        path.retain(|region| global.regions.contains_key(region));
        path.reverse();
        if path.is_empty() {
            self.set_aside.count("events whose calling context is not defined");
            return;
        }
        let common = self.stack.frames.iter().zip(&path).take_while(|(frame, region)| frame.id == **region).count();
        let new_count = usize::try_from(distance.saturating_sub(1)).unwrap_or(usize::MAX);
        let new_count = new_count.max(usize::from(event == ContextEvent::Enter));
        // A frame that an event entered stays until an event leaves it.
        let entered_count =
            self.stack.frames[..common].iter().rposition(|frame| !frame.is_sampled).map_or(0, |at| at + 1);
        let kept = common.min(path.len().saturating_sub(new_count)).max(entered_count);
        let kept = if event == ContextEvent::Enter { kept.min(path.len() - 1) } else { kept };
        self.unwind_to(kept, emit);
        for (depth, &region) in path.iter().enumerate().skip(kept) {
            self.enter_region(region, event != ContextEvent::Enter || depth + 1 < path.len(), emit);
        }
        if event == ContextEvent::Leave {
            self.pop(true, emit);
        }
    }
}
