//! Turns one location's events into the model's records.

use rustc_hash::FxHashMap;

use super::Trace;
use super::codec::{Fields, UNDEFINED};
use super::codes::event;
use super::global::{Peers, Region};
use super::local::Local;
use super::metrics::Metrics;
use crate::model::partitioned::Partitioned;
use crate::model::{Call, CallKind, Collective, Done, Envelope, Label, Record, SetAside, hash};

/// Deeper frames are left out of a site, so that recursion does not make every call a new one.
const SITE_FRAMES: usize = 16;
const MEASUREMENT_OFF: u8 = 2;

pub(super) struct Interpreter<'a> {
    trace: &'a Trace,
    pub local: Local,
    rank: i32,
    pub ticks: u64,
    pub last_ns: i64,
    /// The enclosing regions, each with its frame of a site if it has one.
    stack: Vec<(u64, Option<&'a str>)>,
    sites: FxHashMap<u64, Option<Label>>,
    metrics: Metrics<'a>,
    /// The depth of the stack at which the open call was entered, or `usize::MAX` for a fork or a join.
    open: Option<(usize, CallKind)>,
    /// How the open call is left, if not as it was entered.
    way_back: Option<(&'a Call, Option<Label>)>,
    start: Start,
    burst_begin_ns: i64,
    /// The thread is paused until then.
    resume_ns: Option<i64>,
    /// Messages that a matching probe found, and the receives that were posted for them.
    probed: [FxHashMap<u64, Option<Envelope>>; 2],
    partitioned: Partitioned,
    pub set_aside: SetAside,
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
    pub fn new(trace: &'a Trace, local: Local, rank: i32) -> Self {
        let metrics = Metrics::new(&trace.global.series, &trace.definitions.counters);
        let (stack, sites, probed, set_aside) = Default::default();
        let (ticks, last_ns, burst_begin_ns, start) = (0, 0, 0, Start::NoEvent);
        Self {
            trace,
            local,
            rank,
            ticks,
            last_ns,
            stack,
            sites,
            metrics,
            open: None,
            way_back: None,
            start,
            burst_begin_ns,
            resume_ns: None,
            probed,
            partitioned: Partitioned::default(),
            set_aside,
        }
    }

    /// The time now. Corrected clocks can step back, and a thread's time cannot.
    #[inline]
    fn now(&mut self, emit: &mut impl FnMut(Record)) -> i64 {
        self.last_ns = self.last_ns.max(self.trace.nanoseconds(self.local.corrected(self.ticks)));
        if let Some(time_ns) = self.resume_ns.take_if(|resume_ns| *resume_ns <= self.last_ns) {
            self.timing(Record::Resume { time_ns }, emit);
        }
        self.last_ns
    }

    fn timing(&mut self, record: Record<'static>, emit: &mut impl FnMut(Record)) {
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
                if let Some(places) = self.trace.global.classes.get(&self.local.metrics.global(fields.number())) {
                    self.metrics.sample(places, fields, self.ticks);
                }
            }
            event::INTEGER_PARAMETER => {
                if let Some(&part) = self.trace.global.parameters.get(&self.local.parameters.global(fields.number())) {
                    let time_ns = self.now(emit);
                    self.partitioned
                        .add(part, fields.number() as i64, time_ns)
                        .inspect(|event| emit(Record::Partitioned(event)));
                }
            }
            event::SEND..=event::COLLECTIVE_END | event::PROBE..=event::IMRECV => {
                self.communication(code, fields, emit)
            }
            event::THREAD_FORK | event::OMP_FORK if self.open.is_none() => {
                self.enter(&self.trace.fork, usize::MAX, emit)
            }
            event::THREAD_JOIN | event::OMP_JOIN if self.open.is_some_and(|(depth, _)| depth == usize::MAX) => {
                self.leave(emit)
            }
            // A worker that starts with its team has done nothing before.
            event::TEAM_BEGIN if matches!(self.start, Start::Waiting(_)) && self.stack.is_empty() => {
                self.start = Start::Idle
            }
            event::FLUSH | event::MEASUREMENT => {
                let time_ns = self.now(emit);
                let until_ns = match code {
                    event::FLUSH => self.trace.nanoseconds(self.local.corrected(fields.fixed(8))).max(time_ns),
                    _ if fields.byte() == MEASUREMENT_OFF => i64::MAX,
                    _ => time_ns,
                };
                if self.resume_ns.replace(until_ns).is_none() {
                    self.timing(Record::Pause { time_ns }, emit);
                }
            }
            _ => {}
        }
    }

    #[inline]
    fn enter_region(&mut self, id: u64, emit: &mut impl FnMut(Record)) {
        let region = self.trace.global.regions.get(&id);
        let frame = if let Some(Region::Function(frame) | Region::Parallel(frame)) = region {
            Some(frame.as_str())
        } else {
            None
        };
        self.stack.push((id, frame));
        match (region, self.open) {
            (Some(Region::Call(call)), None) => self.enter(call, self.stack.len(), emit),
            (Some(Region::Call(call)), Some((depth, CallKind::OpenMp))) if call.kind == CallKind::OpenMp => {
                let inner = self.stack.get(depth..).unwrap_or_default();
                self.way_back = Some((call, spell(inner).map(Label::new)));
            }
            (Some(Region::Call(call)), Some((usize::MAX, _))) => {
                self.leave(emit);
                self.enter(call, self.stack.len(), emit);
            }
            (Some(Region::Call(_)), Some(_)) => self.set_aside.count("calls nested in other calls"),
            (Some(Region::Parallel(_)), None | Some((usize::MAX, _))) => {
                if self.open.is_none() {
                    self.enter(&self.trace.fork, usize::MAX, emit);
                }
                self.way_back = Some((&self.trace.fork, site(&mut self.sites, &self.stack).cloned()));
                self.leave(emit);
            }
            (Some(Region::Burst), None) => {
                self.burst_begin_ns = self.now(emit);
                if let Start::Running = std::mem::replace(&mut self.start, Start::Running) {
                    emit(Record::Cut { time_ns: self.burst_begin_ns, site: None });
                }
                emit(Record::Resume { time_ns: self.burst_begin_ns });
                self.metrics.begin_burst(self.ticks);
            }
            _ => {}
        }
    }

    #[inline]
    fn leave_region(&mut self, emit: &mut impl FnMut(Record)) {
        let depth = self.stack.len();
        let Some(&(id, _)) = self.stack.last() else { return };
        match self.open {
            Some((entered_at, _)) if entered_at == depth => self.leave(emit),
            None => match self.trace.global.regions.get(&id) {
                Some(Region::Parallel(_)) => self.enter(&self.trace.join, usize::MAX, emit),
                Some(Region::Burst) => {
                    let time_ns = self.now(emit);
                    emit(Record::Totals(self.metrics.end_burst(
                        Some(self.ticks),
                        time_ns - self.burst_begin_ns,
                        &mut self.set_aside,
                    )));
                    emit(Record::Pause { time_ns });
                    emit(Record::Cut { time_ns, site: site(&mut self.sites, &self.stack) });
                    self.start = Start::Idle;
                }
                _ => {}
            },
            _ => {}
        }
        self.stack.pop();
    }

    fn enter(&mut self, call: &Call, depth: usize, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(emit);
        let has_burst = match std::mem::replace(&mut self.start, Start::Running) {
            Start::Waiting(records) if time_ns > self.burst_begin_ns => {
                (records.into_iter().for_each(&mut *emit), true).1
            }
            Start::Running => true,
            _ => false,
        };
        let values = self.metrics.end_burst(Some(self.ticks), time_ns - self.burst_begin_ns, &mut self.set_aside);
        if has_burst && !values.is_empty() {
            emit(Record::Totals(values));
        }
        emit(Record::Enter { time_ns, call, site: site(&mut self.sites, &self.stack) });
        if !has_burst && self.resume_ns.is_none() {
            emit(Record::Resume { time_ns });
        }
        self.open = Some((depth, call.kind));
    }

    fn leave(&mut self, emit: &mut impl FnMut(Record)) {
        (self.burst_begin_ns, self.open) = (self.now(emit), None);
        let way_back = self.way_back.take();
        emit(Record::Leave {
            time_ns: self.burst_begin_ns,
            as_call: way_back.as_ref().map(|(call, site)| (*call, site.as_ref())),
        });
        self.metrics.begin_burst(self.ticks);
    }

    fn world_rank(&self, communicator: u64, peer: u64) -> Option<i32> {
        let rank = match self.trace.global.peers.get(&communicator)? {
            Peers::Group(ranks) => *ranks.get(peer as usize)?,
            Peers::World => i32::try_from(peer).ok()?,
            Peers::OnlySelf => Some(self.rank).filter(|_| peer == 0)?,
            Peers::Between(groups) => *groups[usize::from(groups[0].contains(&self.rank))].get(peer as usize)?,
        };
        (0..self.trace.definitions.ranks as i32).contains(&rank).then_some(rank)
    }

    /// Reads a peer, a communicator, a tag and a number, which is the size except in a probe.
    fn envelope(&mut self, fields: &mut Fields, time_ns: i64) -> Option<Envelope> {
        let (peer, communicator) = (fields.number(), self.local.communicators.global(fields.number()));
        let (tag, bytes) = (i64::from(fields.number() as i32), fields.number() as i64);
        let peer = self
            .world_rank(communicator, peer)
            .or_else(|| (self.set_aside.count("messages whose peer is no rank"), None).1)?;
        Some(Envelope { time_ns, peer, communicator: Some(communicator as i64), tag, bytes, message: None })
    }

    fn communication(&mut self, code: u8, fields: &mut Fields, emit: &mut impl FnMut(Record)) {
        if code == event::COLLECTIVE_BEGIN {
            return;
        }
        let time_ns = self.now(emit);
        let record = match code {
            event::SEND => self.envelope(fields, time_ns).map(|envelope| Record::Send { envelope, done: Done::InCall }),
            event::ISEND => self
                .envelope(fields, time_ns)
                .map(|envelope| Record::Send { envelope, done: Done::With(fields.number()) }),
            event::RECV => self.envelope(fields, time_ns).map(|envelope| Record::Received { envelope, request: None }),
            event::IRECV => self
                .envelope(fields, time_ns)
                .map(|envelope| Record::Received { envelope, request: Some(fields.number()) }),
            event::ISEND_COMPLETE => Some(Record::SendDone { request: fields.number() }),
            event::IRECV_REQUEST => Some(Record::ReceivePosted { request: fields.number() }),
            event::CANCELLED => Some(Record::Cancelled { request: fields.number() }),
            event::COLLECTIVE_END => {
                let (_, communicator) = (fields.byte(), self.local.communicators.global(fields.number()));
                let root = self.world_rank(communicator, fields.number());
                let [communicator, bytes_sent, bytes_received] =
                    [communicator, fields.number(), fields.number()].map(|n| (n != UNDEFINED).then_some(n as i64));
                Some(Record::Collective(Collective { communicator, root, bytes_sent, bytes_received }))
            }
            event::PROBE => {
                let envelope = self.envelope(fields, time_ns);
                envelope.inspect(|found| _ = self.probed[0].insert(found.bytes as u64, envelope)).and(None)
            }
            event::IMRECV_REQUEST => {
                let (envelope, request) = (self.probed[0].remove(&fields.number()).flatten(), fields.number());
                self.probed[1].insert(request, envelope);
                Some(Record::ReceivePosted { request })
            }
            event::MRECV | event::IMRECV => {
                let (key, bytes, is_posted) = (fields.number(), fields.number() as i64, code == event::IMRECV);
                let envelope = self.probed[usize::from(is_posted)].remove(&key).flatten();
                envelope.map(|envelope| Record::Received {
                    envelope: Envelope { time_ns, bytes, ..envelope },
                    request: is_posted.then_some(key),
                })
            }
            _ => None,
        };
        record.into_iter().for_each(emit);
    }

    pub fn finish(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = if matches!(self.start, Start::NoEvent) { 0 } else { self.now(emit) };
        if matches!(self.start, Start::Running) {
            if self.open.is_none() {
                emit(Record::Totals(self.metrics.end_burst(None, time_ns - self.burst_begin_ns, &mut self.set_aside)));
            }
            emit(Record::Pause { time_ns });
        }
    }
}

#[inline]
fn site<'s>(sites: &'s mut FxHashMap<u64, Option<Label>>, stack: &[(u64, Option<&str>)]) -> Option<&'s Label> {
    let inner = &stack[stack.len().saturating_sub(SITE_FRAMES + 1)..];
    let key = inner.iter().filter(|(_, frame)| frame.is_some()).fold(0, |key, (id, _)| hash::add(key, *id));
    sites.entry(key).or_insert_with(|| spell(inner).map(Label::new)).as_ref()
}

#[cold]
fn spell(stack: &[(u64, Option<&str>)]) -> Option<String> {
    let frames: Vec<&str> =
        stack.iter().rev().filter_map(|(_, frame)| *frame).filter(|frame| !frame.is_empty()).collect();
    (!frames.is_empty()).then(|| frames.join(" < "))
}
