//! Turns one location's events into the model's records.

use std::sync::LazyLock;

use super::Trace;
use super::codec::Fields;
use super::codes::{MEASUREMENT_OFF, event, mark};
use super::communication::Communication;
use super::local::Local;
use super::metrics::{Class, Samples};
use super::nesting::{ContextEvent, EarlyExit};
use super::stack::Stack;
use crate::model::partitioned::Partitioned;
use crate::model::{Call, Label, Record, SetAside, ThreadId, openmp};

static FORK: LazyLock<Call> = LazyLock::new(|| Call::named(openmp::FORK));
static JOIN: LazyLock<Call> = LazyLock::new(|| Call::named(openmp::JOIN));

pub(super) struct Interpreter<'a> {
    pub trace: &'a Trace,
    pub local: Local,
    id: ThreadId,
    pub time_ns: i64,
    pub stack: Stack<'a>,
    samples: Samples<'a>,
    communication: Communication<'a>,
    /// Counters were sampled at this time, and no Enter or Leave has taken that sample.
    has_sample: bool,
    /// An Enter or a Leave, with its region, that waits for a sample at its time. TAU writes that after the event.
    deferred: Option<(u8, u64)>,
    pub early_exit: Option<EarlyExit>,
    /// How the open call is left, if not as it was entered.
    pub way_back: Option<(&'a Call, Option<Label>)>,
    /// Since when the thread may have been waiting for a lock.
    pub lock_wait_ns: Option<i64>,
    has_begun: bool,
    is_running: bool,
    has_team: bool,
    pub has_called: bool,
    pub has_just_forked: bool,
    partitioned: Partitioned,
    pub is_too_deep: bool,
    pub set_aside: SetAside,
}

impl<'a> Interpreter<'a> {
    pub fn new(trace: &'a Trace, mut local: Local, id: ThreadId) -> Self {
        let communicators = std::mem::take(&mut local.communicators);
        Self {
            trace,
            local,
            id,
            time_ns: 0,
            stack: Stack::default(),
            samples: Samples::new(&trace.global.classes, &trace.definitions),
            communication: Communication::new(trace, id.rank, communicators),
            has_sample: false,
            deferred: None,
            early_exit: None,
            way_back: None,
            lock_wait_ns: None,
            // An archive that was built from tables marks where its bursts begin.
            has_begun: trace.global.mark.is_some(),
            is_running: false,
            has_team: false,
            has_called: false,
            has_just_forked: false,
            partitioned: Partitioned::default(),
            is_too_deep: false,
            set_aside: SetAside::default(),
        }
    }

    #[inline]
    pub fn event(&mut self, code: u8, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        match code {
            event::METRIC => return self.sample(fields, emit),
            event::ATTRIBUTES => return,
            _ => self.carry_out_deferred(emit),
        }
        if code == event::TIME {
            // Corrected clocks can step back, and a thread's time cannot.
            let time_ns = self.time_ns.max(self.trace.nanoseconds(self.local.corrected(fields.fixed(8))));
            self.has_sample &= time_ns == self.time_ns;
            self.time_ns = time_ns;
            return;
        }
        if !self.has_begun {
            self.has_begun = true;
            self.run(emit);
        }
        if matches!(code, event::ENTER | event::LEAVE) {
            self.deferred = Some((code, self.local.regions.global(fields.number())));
            if std::mem::take(&mut self.has_sample) {
                self.carry_out_deferred(emit);
            }
        } else {
            self.rare_event(code, fields, emit);
        }
    }

    #[inline]
    fn carry_out_deferred(&mut self, emit: &mut impl FnMut(Record)) {
        match self.deferred.take() {
            Some((event::ENTER, region)) => self.enter_region(region, false, emit),
            Some((_, region)) => self.leave_region(region, emit),
            None => {}
        }
    }

    #[inline]
    fn sample(&mut self, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let id = self.local.metrics.global(fields.number());
        let Some(class) = self.trace.global.classes.by_id.get(&id) else {
            self.set_aside.count("samples of metrics that are not defined");
            return;
        };
        if matches!(class, Class::Read { .. }) {
            self.has_sample = self.deferred.is_none();
            self.lock_wait_ns = self.lock_wait_ns.filter(|&since_ns| since_ns == self.time_ns);
        }
        self.samples.add(class, fields, self.time_ns, emit);
    }

    fn rare_event(&mut self, code: u8, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let time_ns = self.time_ns;
        if code != event::THREAD_END {
            self.settle_early_exit(emit);
        }
        if matches!(code, event::ACQUIRE_LOCK | event::OMP_ACQUIRE_LOCK) {
            return self.acquire_lock(emit);
        }
        self.lock_wait_ns = None;
        let is_in_call = self.stack.within().is_some();
        match code {
            event::SEND..=event::COLLECTIVE_END
            | event::COLLECTIVE_REQUEST
            | event::COLLECTIVE_COMPLETE
            | event::PROBE..=event::IMRECV => {
                if let Some(record) = self.communication.record(code, fields, time_ns, &mut self.set_aside) {
                    emit(record);
                }
            }
            event::INTEGER_PARAMETER => self.parameter(fields, emit),
            event::THREAD_FORK | event::OMP_FORK if !is_in_call => {
                self.has_just_forked = true;
                emit(Record::Enter { time_ns, call: &FORK, site: self.stack.site() });
            }
            event::THREAD_JOIN | event::OMP_JOIN if !is_in_call => emit(Record::Leave { time_ns, as_call: None }),
            event::TEAM_BEGIN => self.begin_team(emit),
            event::THREAD_BEGIN => self.run(emit),
            // Score-P gives the location to a later thread.
            event::THREAD_END if self.stack.frames.is_empty() => self.end_marked_burst(emit),
            event::FLUSH => {
                let until_ns = self.trace.nanoseconds(self.local.corrected(fields.fixed(8)));
                emit(Record::Untraced { time_ns, until_ns, is_flush: true });
            }
            event::MEASUREMENT => {
                let until_ns = if fields.byte() == MEASUREMENT_OFF { i64::MAX } else { time_ns };
                emit(Record::Untraced { time_ns, until_ns, is_flush: false });
            }
            event::CONTEXT_ENTER => self.context(ContextEvent::Enter, fields, emit),
            event::CONTEXT_LEAVE => self.context(ContextEvent::Leave, fields, emit),
            event::CONTEXT_SAMPLE => self.context(ContextEvent::Sample, fields, emit),
            event::FIRST_UNKNOWN.. => self.set_aside.count("events of kinds that this version does not know"),
            _ => {}
        }
    }

    /// A worker has nothing to do before it joins its first team.
    fn begin_team(&mut self, emit: &mut impl FnMut(Record)) {
        let is_first = !std::mem::replace(&mut self.has_team, true);
        let is_new = self.stack.frames.is_empty() && !self.has_called && !self.has_just_forked;
        if is_first && is_new && self.id.thread > 0 {
            emit(Record::Enter { time_ns: self.time_ns, call: &JOIN, site: None });
        }
    }

    fn context(&mut self, event: ContextEvent, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let context = self.local.contexts.global(fields.number());
        let distance = if event == ContextEvent::Leave { 1 } else { fields.number() };
        self.follow_context(event, context, distance, emit);
        if event != ContextEvent::Sample {
            return;
        }
        let generator = self.local.generators.global(fields.number());
        match self.trace.global.sampling.sample(self.time_ns, context, generator) {
            Some(sample) => emit(Record::Sample(&sample)),
            None => self.set_aside.count("samples that are not of time or of one of the trace's counters"),
        }
    }

    fn parameter(&mut self, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        let global = &self.trace.global;
        let parameter = self.local.parameters.global(fields.number());
        let value = fields.number();
        if global.mark == Some(parameter) {
            match value {
                mark::BURST_BEGINS => self.begin_marked_burst(emit),
                mark::BURST_ENDS => self.end_marked_burst(emit),
                _ => emit(Record::BeganInCollective),
            }
        } else if let Some(&part) = global.parameters.get(&parameter)
            && let Some(event) = self.partitioned.add(part, value as i64, self.time_ns)
        {
            emit(Record::Partitioned(&event));
        }
    }

    #[inline]
    pub fn run(&mut self, emit: &mut impl FnMut(Record)) {
        if !self.is_running {
            self.is_running = true;
            emit(Record::Begin { time_ns: self.time_ns });
        }
    }

    pub fn begin_marked_burst(&mut self, emit: &mut impl FnMut(Record)) {
        if self.is_running {
            self.end_marked_burst(emit);
        }
        self.run(emit);
    }

    pub fn end_marked_burst(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = self.time_ns;
        self.is_running = false;
        emit(Record::Pause { time_ns });
        let site = if self.trace.global.mark.is_some() { self.stack.given_site() } else { self.stack.site().cloned() };
        emit(Record::Cut { time_ns, site: site.as_ref() });
    }

    pub fn finish(&mut self, emit: &mut impl FnMut(Record)) {
        self.carry_out_deferred(emit);
        self.settle_early_exit(emit);
        while self.stack.frames.last().is_some_and(|frame| frame.is_sampled) {
            self.pop(true, emit);
        }
        if self.is_running {
            emit(Record::Pause { time_ns: self.time_ns });
        }
    }
}
