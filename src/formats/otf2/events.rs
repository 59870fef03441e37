//! Turns one location's events into the model's records.

use super::Trace;
use super::codec::Fields;
use super::codes::{MEASUREMENT_OFF, event};
use super::communication::Communication;
use super::global::Region;
use super::local::Local;
use super::metrics::Metrics;
use super::sites::Stack;
use crate::model::partitioned::Partitioned;
use crate::model::{Call, CallKind, Label, Record, SetAside};

/// The depth of a fork or a join. It is no region, so no depth of the stack leaves it.
const FORK_OR_JOIN: usize = usize::MAX;

pub(super) struct Interpreter<'a> {
    trace: &'a Trace,
    pub local: Local,
    pub ticks: u64,
    pub last_ns: i64,
    stack: Stack<'a>,
    metrics: Metrics<'a>,
    communication: Communication<'a>,
    open: Option<Open>,
    /// How the open call is left, if not as it was entered.
    way_back: Option<(&'a Call, Option<Label>)>,
    start: Start,
    burst_begin_ns: i64,
    /// The thread is paused until then.
    resume_ns: Option<i64>,
    partitioned: Partitioned,
    pub set_aside: SetAside,
}

/// The call that a thread is in.
#[derive(Clone, Copy)]
struct Open {
    /// Of the stack when the call was entered, or [`FORK_OR_JOIN`].
    depth: usize,
    kind: CallKind,
}

enum Start {
    NoEvent,
    /// No call has come yet. A thread that never makes one has no bursts, so its time and its pauses wait here.
    Waiting(Vec<Record<'static>>),
    /// It has no burst before its first call, or between those that are marked as regions.
    Idle,
    Running,
}

impl<'a> Interpreter<'a> {
    pub fn new(trace: &'a Trace, mut local: Local, rank: i32) -> Self {
        let communicators = std::mem::take(&mut local.communicators);
        Self {
            trace,
            local,
            ticks: 0,
            last_ns: 0,
            stack: Stack::default(),
            metrics: Metrics::new(&trace.global.series, &trace.definitions.counters),
            communication: Communication::new(trace, rank, communicators),
            open: None,
            way_back: None,
            start: Start::NoEvent,
            burst_begin_ns: 0,
            resume_ns: None,
            partitioned: Partitioned::default(),
            set_aside: SetAside::default(),
        }
    }

    /// The time now. Corrected clocks can step back, and a thread's time cannot.
    #[inline]
    fn now(&mut self, emit: &mut impl FnMut(Record)) -> i64 {
        self.last_ns = self.last_ns.max(self.trace.nanoseconds(self.local.corrected(self.ticks)));
        if let Some(time_ns) = self.resume_ns.take_if(|resume_ns| *resume_ns <= self.last_ns) {
            self.pause_or_resume(Record::Resume { time_ns }, emit);
        }
        self.last_ns
    }

    fn pause_or_resume(&mut self, record: Record<'static>, emit: &mut impl FnMut(Record)) {
        match &mut self.start {
            Start::Waiting(records) => records.push(record),
            Start::Running => emit(record),
            Start::NoEvent | Start::Idle => {}
        }
    }

    #[inline]
    pub fn event(&mut self, code: u8, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        if code == event::TIME {
            self.ticks = fields.fixed(8);
            return;
        }
        if matches!(self.start, Start::NoEvent) {
            self.burst_begin_ns = self.now(emit);
            self.start = Start::Waiting(vec![Record::Resume { time_ns: self.burst_begin_ns }]);
        }
        match code {
            event::ENTER => self.enter_region(self.local.regions.global(fields.number()), emit),
            event::LEAVE => self.leave_region(emit),
            event::METRIC => {
                let class = self.local.metrics.global(fields.number());
                if let Some(places) = self.trace.global.classes.get(&class) {
                    self.metrics.sample(places, fields, self.ticks);
                }
            }
            event::INTEGER_PARAMETER => self.parameter(fields, emit),
            event::COLLECTIVE_BEGIN => {}
            event::SEND..=event::COLLECTIVE_END | event::PROBE..=event::IMRECV => self.communicate(code, fields, emit),
            event::THREAD_FORK | event::OMP_FORK if self.open.is_none() => {
                self.enter(&self.trace.fork, FORK_OR_JOIN, emit)
            }
            event::THREAD_JOIN | event::OMP_JOIN if self.open.is_some_and(|open| open.depth == FORK_OR_JOIN) => {
                self.leave(emit)
            }
            // A worker that starts with its team has done nothing before.
            event::TEAM_BEGIN if matches!(self.start, Start::Waiting(_)) && self.stack.depth() == 0 => {
                self.start = Start::Idle
            }
            event::FLUSH | event::MEASUREMENT => self.pause(code, fields, emit),
            _ => {}
        }
    }

    fn parameter(&mut self, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let parameter = self.local.parameters.global(fields.number());
        let Some(&part) = self.trace.global.parameters.get(&parameter) else { return };
        let time_ns = self.now(emit);
        let value = fields.number() as i64;
        if let Some(event) = self.partitioned.add(part, value, time_ns) {
            emit(Record::Partitioned(&event));
        }
    }

    fn communicate(&mut self, code: u8, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        if let Some(record) = self.communication.record(code, fields, time_ns, &mut self.set_aside) {
            emit(record);
        }
    }

    /// Pauses to the end of a flush, or while the measurement is off.
    fn pause(&mut self, code: u8, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        let until_ns = if code == event::FLUSH {
            let stop_ticks = self.local.corrected(fields.fixed(8));
            self.trace.nanoseconds(stop_ticks).max(time_ns)
        } else {
            let mode = fields.byte();
            if mode == MEASUREMENT_OFF { i64::MAX } else { time_ns }
        };
        if self.resume_ns.is_none() {
            self.pause_or_resume(Record::Pause { time_ns }, emit);
        }
        self.resume_ns = Some(until_ns);
    }

    #[inline]
    fn enter_region(&mut self, id: u64, emit: &mut impl FnMut(Record)) {
        let region = self.trace.global.regions.get(&id);
        self.stack.push(id, region.and_then(Region::frame));
        match (region, self.open) {
            (Some(Region::Call(call)), None) => self.enter(call, self.stack.depth(), emit),
            (Some(Region::Call(call)), Some(Open { depth, kind: CallKind::OpenMp }))
                if call.kind == CallKind::OpenMp =>
            {
                self.way_back = Some((call, self.stack.site_inside(depth)));
            }
            (Some(Region::Call(call)), Some(Open { depth: FORK_OR_JOIN, .. })) => {
                self.leave(emit);
                self.enter(call, self.stack.depth(), emit);
            }
            (Some(Region::Call(_)), Some(_)) => self.set_aside.count("calls nested in other calls"),
            (Some(Region::Parallel(_)), None | Some(Open { depth: FORK_OR_JOIN, .. })) => {
                if self.open.is_none() {
                    self.enter(&self.trace.fork, FORK_OR_JOIN, emit);
                }
                self.way_back = Some((&self.trace.fork, self.stack.site().cloned()));
                self.leave(emit);
            }
            (Some(Region::Burst), None) => self.begin_marked_burst(emit),
            _ => {}
        }
    }

    #[inline]
    fn leave_region(&mut self, emit: &mut impl FnMut(Record)) {
        let Some(id) = self.stack.innermost() else { return };
        match self.open {
            Some(open) if open.depth == self.stack.depth() => self.leave(emit),
            Some(_) => {}
            None => match self.trace.global.regions.get(&id) {
                Some(Region::Parallel(_)) => self.enter(&self.trace.join, FORK_OR_JOIN, emit),
                Some(Region::Burst) => self.end_marked_burst(emit),
                _ => {}
            },
        }
        self.stack.pop();
    }

    fn begin_marked_burst(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        if matches!(self.start, Start::Running) {
            emit(Record::Cut { time_ns, site: None });
        }
        emit(Record::Resume { time_ns });
        self.start = Start::Running;
        self.burst_begin_ns = time_ns;
        self.metrics.begin_burst(self.ticks);
    }

    fn end_marked_burst(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        let values = self.metrics.end_burst(Some(self.ticks), time_ns - self.burst_begin_ns, &mut self.set_aside);
        emit(Record::Totals(values));
        emit(Record::Pause { time_ns });
        emit(Record::Cut { time_ns, site: self.stack.site() });
        self.start = Start::Idle;
    }

    fn enter(&mut self, call: &Call, depth: usize, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        let has_burst = match std::mem::replace(&mut self.start, Start::Running) {
            Start::Waiting(records) if time_ns > self.burst_begin_ns => {
                for record in records {
                    emit(record);
                }
                true
            }
            Start::Running => true,
            _ => false,
        };
        let values = self.metrics.end_burst(Some(self.ticks), time_ns - self.burst_begin_ns, &mut self.set_aside);
        if has_burst && !values.is_empty() {
            emit(Record::Totals(values));
        }
        emit(Record::Enter { time_ns, call, site: self.stack.site() });
        if !has_burst && self.resume_ns.is_none() {
            emit(Record::Resume { time_ns });
        }
        self.open = Some(Open { depth, kind: call.kind });
    }

    fn leave(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        let way_back = self.way_back.take();
        let as_call = way_back.as_ref().map(|(call, site)| (*call, site.as_ref()));
        emit(Record::Leave { time_ns, as_call });
        self.open = None;
        self.burst_begin_ns = time_ns;
        self.metrics.begin_burst(self.ticks);
    }

    pub fn finish(&mut self, emit: &mut impl FnMut(Record)) {
        if matches!(self.start, Start::NoEvent) {
            return;
        }
        let time_ns = self.now(emit);
        if matches!(self.start, Start::Running) {
            if self.open.is_none() {
                let values = self.metrics.end_burst(None, time_ns - self.burst_begin_ns, &mut self.set_aside);
                emit(Record::Totals(values));
            }
            emit(Record::Pause { time_ns });
        }
    }
}
