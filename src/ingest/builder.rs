//! Builds bursts, calls and message halves from the records of one thread after another, whatever their format.

use rustc_hash::FxHashMap;

use super::columns::{Burst, Columns, Event, Side};
use super::messages::{Half, Outbox};
use super::partition_events::PartitionEvents;
use super::tally::{BurstEnd, Tally};
use crate::lake::{PAGE_ROWS, RunCounter, TableWriter};
use crate::model::{
    Call, CallKind, Collective, Definitions, Done, Envelope, Label, Record, SetAside, ThreadId, Value, hash,
};
use crate::{Error, Result};

pub(super) struct Builder<'a> {
    run: &'a str,
    counters: &'a [RunCounter],
    /// A hash of each communicator's members. Ids differ between runs, and members do not.
    members: &'a FxHashMap<i64, u64>,
    columns: Columns,
    thread: Thread,
    pub tally: Tally,
    pub outbox: Outbox<'a>,
    pub bursts: TableWriter,
    pub events: TableWriter,
    pub partitions: PartitionEvents,
    pub set_aside: SetAside,
    /// Writing fails rarely and records are many, so a failure waits here for the end of the thread.
    failure: Option<Error>,
}

#[derive(Default)]
struct Thread {
    id: ThreadId,
    /// Since when the thread has been Running, if it is.
    resumed_ns: Option<i64>,
    /// Up to when useful time has been added to the burst.
    counted_ns: i64,
    paused_ns: i64,
    /// Open outside calls. Inside one, it has ended and waits to learn the call's messages.
    burst: Option<Burst>,
    call: Option<OpenCall>,
    /// Where the burst has ended with no call. It waits to learn whether it is the thread's last.
    cut: Option<Cut>,
    next_burst_seq: i64,
    next_call_seq: i64,
    epoch: i64,
    epoch_seq: i64,
    /// A series of failed polls has begun, and its first is charged to a burst.
    is_polling: bool,
    polls_before_call: i64,
    /// The requests that have not completed.
    receives: FxHashMap<u64, Posted>,
    sends: FxHashMap<u64, Half>,
}

struct OpenCall {
    event: Event,
    ends_epoch: bool,
}

struct Cut {
    time_ns: i64,
    next: Side,
}

/// The call and the time at which a receive was posted.
struct Posted {
    seq: Option<i64>,
    time_ns: i64,
}

pub(super) struct Writers {
    pub bursts: TableWriter,
    pub events: TableWriter,
    pub partitions: TableWriter,
}

impl<'a> Builder<'a> {
    pub fn new(
        run: &'a str,
        definitions: &Definitions,
        counters: &'a [RunCounter],
        members: &'a FxHashMap<i64, u64>,
        outbox: Outbox<'a>,
        writers: Writers,
    ) -> Self {
        let mut columns = Columns::default();
        columns.counters.resize_with(definitions.counters.len(), Default::default);
        Self {
            run,
            counters,
            members,
            columns,
            thread: Thread::default(),
            tally: Tally::new(&definitions.counters),
            outbox,
            bursts: writers.bursts,
            events: writers.events,
            partitions: PartitionEvents::new(writers.partitions),
            set_aside: SetAside::default(),
            failure: None,
        }
    }

    pub fn start_thread(&mut self, id: ThreadId) {
        self.thread = Thread { id, ..Thread::default() };
        self.tally.start_thread();
    }

    #[inline(always)]
    pub fn record(&mut self, record: Record) {
        match record {
            Record::Resume { time_ns } => self.resume(time_ns),
            Record::Pause { time_ns } => {
                self.count_up_to(time_ns);
                self.thread.resumed_ns = None;
                self.thread.paused_ns = time_ns;
            }
            Record::Reading { time_ns, values } => self.read(time_ns, values),
            Record::Totals(values) => self.tally.replace_with(values),
            Record::Enter { time_ns, call, site } => self.enter(time_ns, call, site),
            Record::Leave { time_ns, as_call } => self.leave(time_ns, as_call),
            Record::Cut { time_ns, site } => {
                let next = self.side(None, site);
                self.thread.cut = Some(Cut { time_ns, next });
            }
            Record::Collective(details) => self.collective(details),
            Record::PollFailed => {
                self.thread.is_polling = true;
                self.charge_polls(1);
            }
            Record::PollsEnded(count) => {
                self.thread.polls_before_call = self.thread.polls_before_call.saturating_add(count);
                let charged = i64::from(self.thread.is_polling);
                self.thread.is_polling = false;
                self.charge_polls(count.saturating_sub(charged));
            }
            Record::Send { envelope, done } => self.send(envelope, done),
            Record::SendDone { request } => {
                if let Some(half) = self.thread.sends.remove(&request) {
                    self.outbox.push(Half { done_seq: self.call_seq(), ..half });
                }
            }
            Record::Cancelled { request } => {
                self.thread.sends.remove(&request);
                self.thread.receives.remove(&request);
            }
            Record::ReceivePosted { request } => {
                let time_ns = self.thread.call.as_ref().map_or(self.thread.counted_ns, |call| call.event.enter_ns);
                self.thread.receives.insert(request, Posted { seq: self.call_seq(), time_ns });
            }
            Record::Received { envelope, request } => self.receive(envelope, request),
            Record::Partitioned(event) => self.partitions.add(self.thread.id, self.call_seq(), *event),
        }
    }

    #[inline(always)]
    fn read(&mut self, time_ns: i64, values: &[Value]) {
        self.count_up_to(time_ns);
        let open_burst = self.thread.burst.as_ref().filter(|_| self.thread.call.is_none());
        let is_work = match (open_burst, self.thread.resumed_ns) {
            (Some(burst), Some(resumed_ns)) => time_ns > resumed_ns.max(burst.begin_ns),
            _ => false,
        };
        let useful_ns = open_burst.map_or(0, |burst| burst.useful_ns);
        self.tally.read(time_ns, values, is_work, useful_ns, &mut self.set_aside);
    }

    #[inline]
    fn resume(&mut self, time_ns: i64) {
        self.apply_cut(false);
        self.count_up_to(time_ns);
        self.thread.resumed_ns = Some(time_ns);
        if self.thread.burst.is_none() && self.thread.call.is_none() {
            self.thread.burst = Some(Burst { begin_ns: time_ns, ..Burst::default() });
        }
    }

    #[inline]
    fn count_up_to(&mut self, time_ns: i64) {
        let elapsed_ns = time_ns - self.thread.counted_ns;
        self.thread.counted_ns = time_ns;
        if let Thread { resumed_ns: Some(_), burst: Some(burst), call: None, .. } = &mut self.thread {
            burst.useful_ns += elapsed_ns;
        }
    }

    fn charge_polls(&mut self, count: i64) {
        if let Some(burst) = &mut self.thread.burst {
            burst.failed_polls = burst.failed_polls.saturating_add(count);
        }
    }

    #[inline]
    fn side(&mut self, call: Option<&Call>, site: Option<&Label>) -> Side {
        Side {
            call: call.map(|call| self.columns.calls.key(&call.name)),
            site: site.map(|site| self.columns.sites.key(site)),
            place: hash::add(call.map_or(0, |call| call.name.hash), site.map_or(0, |site| site.hash)),
            ..Side::default()
        }
    }

    #[inline]
    fn end_burst(&mut self, time_ns: i64, ends_thread: bool) {
        let Some(burst) = &mut self.thread.burst else { return };
        burst.end_ns = time_ns;
        let thread = (self.thread.id.rank as u64) << 32 | self.thread.id.thread as u64;
        let end = BurstEnd {
            thread,
            seq: self.thread.next_burst_seq,
            useful_ns: burst.useful_ns,
            is_instant: burst.begin_ns == time_ns,
            ends_thread,
        };
        self.tally.close(end, &mut self.columns.counters, &mut self.set_aside);
    }

    #[inline]
    fn push_burst(&mut self, next: Side, next_call_seq: Option<i64>) {
        let thread = &mut self.thread;
        let Some(burst) = thread.burst.take() else { return };
        self.columns.bursts.push(Burst {
            id: thread.id,
            seq: thread.next_burst_seq,
            epoch: thread.epoch,
            epoch_seq: thread.epoch_seq,
            next,
            next_call_seq,
            ..burst
        });
        thread.next_burst_seq += 1;
        thread.epoch_seq += 1;
        if self.columns.bursts.len() == PAGE_ROWS {
            self.flush_bursts();
        }
    }

    fn enter(&mut self, time_ns: i64, call: &Call, site: Option<&Label>) {
        if self.thread.call.is_some() {
            self.leave(time_ns, None);
        }
        self.apply_cut(false);
        self.count_up_to(time_ns);
        self.end_burst(time_ns, false);
        let event = Event {
            id: self.thread.id,
            seq: self.thread.next_call_seq,
            kind: call.kind,
            enter_ns: time_ns,
            exit_ns: None,
            side: self.side(Some(call), site),
            details: Collective::default(),
            failed_polls: self.thread.polls_before_call,
        };
        self.thread.polls_before_call = 0;
        self.thread.call = Some(OpenCall { event, ends_epoch: call.ends_epoch });
        if call.kind != CallKind::OpenMp {
            self.partitions.assign_polls(event.id, Some(event.seq));
        }
    }

    fn leave(&mut self, time_ns: i64, as_call: Option<(&Call, Option<&Label>)>) {
        if let (None, Some((call, site))) = (&self.thread.call, as_call) {
            self.enter(time_ns, call, site);
        }
        self.count_up_to(time_ns);
        let Some(side) = self.close_call(Some(time_ns)) else { return };
        let prev = as_call.map_or(side, |(call, site)| self.side(Some(call), site));
        self.thread.burst = Some(Burst { begin_ns: time_ns, prev, ..Burst::default() });
    }

    #[inline]
    fn close_call(&mut self, exit_ns: Option<i64>) -> Option<Side> {
        let OpenCall { mut event, ends_epoch } = self.thread.call.take()?;
        let Collective { bytes_sent, bytes_received, .. } = event.details;
        event.exit_ns = exit_ns;
        event.side.bytes = match (bytes_sent, bytes_received) {
            (Some(sent), Some(received)) => Some(sent.saturating_add(received)),
            _ => bytes_sent.or(bytes_received),
        };
        let is_mpi = event.kind != CallKind::OpenMp;
        self.push_burst(event.side, is_mpi.then_some(event.seq));
        if is_mpi {
            self.columns.events.push(event);
            self.thread.next_call_seq += 1;
            if self.columns.events.len() == PAGE_ROWS {
                self.flush_events();
            }
        }
        if ends_epoch {
            self.thread.epoch += 1;
            self.thread.epoch_seq = 0;
        }
        Some(event.side)
    }

    #[inline]
    fn apply_cut(&mut self, ends_thread: bool) {
        let Some(Cut { time_ns, next }) = self.thread.cut.take() else { return };
        if self.thread.call.is_some() {
            return;
        }
        if self.thread.burst.as_ref().is_some_and(|burst| burst.useful_ns == 0) {
            self.thread.burst = None;
        }
        self.end_burst(time_ns, ends_thread);
        self.push_burst(next, None);
    }

    fn collective(&mut self, details: Collective) {
        let Some(OpenCall { event, .. }) = &mut self.thread.call else { return };
        event.details = details;
        event.side.peers = details.communicator.and_then(|id| self.members.get(&id)).copied().unwrap_or(0);
    }

    fn call_seq(&self) -> Option<i64> {
        self.thread.call.as_ref().filter(|call| call.event.kind != CallKind::OpenMp).map(|call| call.event.seq)
    }

    /// Charges a message to the open call, and gives that call's number.
    fn charge_message(&mut self, envelope: &Envelope, is_receive: bool) -> Option<i64> {
        let seq = self.call_seq()?;
        let event = &mut self.thread.call.as_mut()?.event;
        if event.enter_ns > envelope.time_ns {
            return None;
        }
        let peer = hash::of([u64::from(is_receive), envelope.peer as u64, envelope.tag as u64]);
        event.side.peers = event.side.peers.wrapping_add(peer);
        event.details.communicator = event.details.communicator.or(envelope.communicator);
        let bytes = if is_receive { &mut event.details.bytes_received } else { &mut event.details.bytes_sent };
        *bytes = Some(bytes.unwrap_or(0).saturating_add(envelope.bytes));
        Some(seq)
    }

    fn send(&mut self, envelope: Envelope, done: Done) {
        let post_seq = self.charge_message(&envelope, false);
        let done_seq = post_seq.filter(|_| done == Done::InCall);
        let half =
            Half { id: self.thread.id, is_receive: false, envelope, posted_ns: envelope.time_ns, post_seq, done_seq };
        let Done::With(request) = done else {
            self.outbox.push(half);
            return;
        };
        // A request that is used again without a completion leaves its earlier send unfinished.
        let earlier = self.thread.sends.insert(request, half);
        if let Some(unfinished) = earlier {
            self.outbox.push(unfinished);
        }
    }

    fn receive(&mut self, envelope: Envelope, request: Option<u64>) {
        let done_seq = self.charge_message(&envelope, true);
        let posted = match request {
            Some(request) => self.thread.receives.remove(&request),
            None => Some(Posted { seq: done_seq, time_ns: envelope.time_ns }),
        };
        let Posted { seq: post_seq, time_ns: posted_ns } =
            posted.unwrap_or(Posted { seq: None, time_ns: envelope.time_ns });
        self.outbox.push(Half { id: self.thread.id, is_receive: true, envelope, posted_ns, post_seq, done_seq });
    }

    pub fn end_thread(&mut self) -> Result<()> {
        self.close_call(None);
        self.partitions.assign_polls(self.thread.id, None);
        if self.thread.cut.is_none() {
            self.thread.cut = Some(Cut { time_ns: self.thread.paused_ns, next: Side::default() });
        }
        self.apply_cut(true);
        let unfinished = std::mem::take(&mut self.thread.sends);
        for half in unfinished.into_values() {
            self.outbox.push(half);
        }
        self.take_failure()
    }

    #[inline(never)]
    fn flush_bursts(&mut self) {
        let columns = self.columns.take_bursts(self.run, self.counters);
        if self.failure.is_none() {
            let written = columns.and_then(|columns| self.bursts.write(&columns));
            let flushed = written.and_then(|()| self.outbox.flush());
            self.failure = flushed.err();
        }
    }

    #[inline(never)]
    fn flush_events(&mut self) {
        let columns = self.columns.take_events(self.run);
        if self.failure.is_none() {
            let written = columns.and_then(|columns| self.events.write(&columns));
            let flushed = written.and_then(|()| self.partitions.flush(self.run));
            self.failure = flushed.err();
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.flush_bursts();
        self.flush_events();
        self.take_failure()
    }

    fn take_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}
