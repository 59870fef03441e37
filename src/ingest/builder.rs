//! Builds bursts and calls from the records of one thread after another, whatever their format.

use rustc_hash::FxHashMap;

use super::activity::Activity;
use super::bodies::Body;
use super::collective_requests::CollectiveRequests;
use super::columns::{Burst, Columns, Event, Side};
use super::messages::Outbox;
use super::partition_events::PartitionEvents;
use super::places::Places;
use super::polls::{Polling, Polls};
use super::regions::Regions;
use super::samples::Samples;
use super::tally::{BurstEnd, Moment, Tally};
use super::transfers::Pending;
use crate::lake::{PAGE_ROWS, RunCounter, Staging, Table, TableWriter};
use crate::model::samples::Sample;
use crate::model::{
    self, Call, CallKind, Collective, Definitions, Label, Phase, Record, Requests, SetAside, ThreadId, ThreadKind, hash,
};
use crate::{Error, Result};

pub(super) struct Builder<'a> {
    run: &'a str,
    counters: &'a [RunCounter],
    /// A hash of each communicator's members. Ids differ between runs, and members do not.
    pub members: &'a FxHashMap<i64, u64>,
    has_unmarked_polls: bool,
    columns: Columns,
    pub thread: Thread,
    pub tally: Tally,
    pub outbox: Outbox<'a>,
    pub bursts: TableWriter,
    pub events: TableWriter,
    pub regions: Regions,
    pub samples: Samples<'a>,
    pub requests: CollectiveRequests,
    pub partitions: PartitionEvents,
    pub findings: Findings,
    /// Writing fails rarely and records are many, so a failure waits here for the end of the thread.
    failure: Option<Error>,
}

/// What the records say about the trace as a whole.
#[derive(Default)]
pub(super) struct Findings {
    pub set_aside: SetAside,
    pub is_cut: bool,
    /// The longest that the tracer was off on any thread.
    pub off_ns: i64,
}

impl Findings {
    pub fn absorb(&mut self, other: Self) {
        self.set_aside.absorb(other.set_aside);
        self.is_cut |= other.is_cut;
        self.off_ns = self.off_ns.max(other.off_ns);
    }
}

#[derive(Default)]
pub(super) struct Thread {
    pub id: ThreadId,
    pub is_cpu: bool,
    pub activity: Activity,
    /// Open outside calls. Inside one, it has ended and waits to learn the call's messages.
    burst: Option<Burst>,
    pub call: Option<OpenCall>,
    /// Where the burst has ended with no call. It waits to learn whether it is the thread's last.
    cut: Option<Cut>,
    pub bodies: Vec<Body>,
    /// It has entered a region of the user's.
    pub has_run_code: bool,
    /// Its counters have been read where a call returned.
    reads_at_exits: bool,
    has_finalized: bool,
    pub next_burst_seq: i64,
    pub next_call_seq: i64,
    epoch: i64,
    epoch_seq: i64,
    polls: Polls,
    pub pending: Pending,
}

pub(super) struct OpenCall {
    pub event: Event,
    /// How it is left, if not as it was entered.
    pub way_back: Option<Side>,
    ends_epoch: bool,
    is_poll: bool,
    requests: Requests,
}

struct Cut {
    time_ns: i64,
    next: Side,
}

impl<'a> Builder<'a> {
    pub fn new(
        staging: &Staging,
        run: &'a str,
        definitions: &Definitions,
        counters: &'a [RunCounter],
        members: &'a FxHashMap<i64, u64>,
        places: &'a Places,
        outbox: Outbox<'a>,
    ) -> Result<Self> {
        let mut columns = Columns::default();
        columns.counters.resize_with(definitions.counters.len(), Default::default);
        let writer = |table: Table| staging.writer(table.schema(counters));
        Ok(Self {
            run,
            counters,
            members,
            has_unmarked_polls: definitions.has_unmarked_polls,
            columns,
            thread: Thread::default(),
            tally: Tally::new(definitions),
            outbox,
            bursts: writer(Table::Bursts)?,
            events: writer(Table::MpiEvents)?,
            regions: Regions::new(writer(Table::Regions)?, definitions),
            samples: Samples::new(writer(Table::Samples)?, definitions, places),
            requests: CollectiveRequests::new(writer(Table::CollectiveRequests)?),
            partitions: PartitionEvents::new(writer(Table::PartitionEvents)?),
            findings: Findings::default(),
            failure: None,
        })
    }

    pub fn start_thread(&mut self, thread: &model::Thread) {
        self.thread = Thread { id: thread.id, is_cpu: thread.kind == ThreadKind::Cpu, ..Thread::default() };
        self.tally.start_thread();
        self.regions.start_thread();
    }

    #[inline(always)]
    pub fn record(&mut self, record: Record) {
        match record {
            Record::Begin { time_ns } => {
                self.thread.activity.is_inferred = true;
                self.resume(time_ns);
            }
            Record::Resume { time_ns } => {
                // Some OpenMP runtimes run the user's code without marking it as a region.
                if self.is_in_openmp() {
                    self.leave(time_ns, None);
                }
                self.resume(time_ns);
            }
            Record::Pause { time_ns } => {
                self.advance(time_ns);
                self.thread.activity.pause();
            }
            Record::Untraced { time_ns, until_ns, is_flush } => {
                self.advance(time_ns);
                self.thread.activity.stop_tracing(until_ns, is_flush);
            }
            Record::Reading { time_ns, group, values } => {
                let moment = self.moment(time_ns);
                self.tally.read(group, &moment, values, &mut self.findings.set_aside);
                self.regions.counters.read(group, time_ns, values);
            }
            Record::Baseline { time_ns, group } => {
                let moment = self.moment(time_ns);
                self.tally.set_baseline(group, &moment);
                self.regions.counters.read(group, time_ns, &[]);
            }
            Record::Totals { time_ns, values } => self.tally.add_totals(time_ns, values),
            Record::Open(entry) => self.open_region(&entry),
            Record::Close { time_ns, exit_ns } => self.close_region(time_ns, exit_ns),
            Record::Enter { time_ns, call, site } => self.enter(time_ns, call, site),
            Record::Leave { time_ns, as_call } => self.leave(time_ns, as_call),
            Record::Cut { time_ns, site } => {
                let next = self.side(None, site);
                self.thread.cut = Some(Cut { time_ns, next });
            }
            Record::PieceOfTask(key) => {
                if let Some(burst) = &mut self.thread.burst {
                    burst.prev.peers = key;
                }
            }
            Record::Collective(details) => self.collective(details),
            Record::CollectivePosted { request } => {
                if let Some(seq) = self.call_seq() {
                    self.requests.post(request, seq);
                }
            }
            Record::CollectiveDone { request, details } => {
                self.thread.polls.complete_request();
                if let Some(seq) = self.call_seq() {
                    self.requests.complete(self.thread.id, request, seq, details);
                }
            }
            Record::BeganInCall { time_ns } => {
                if self.thread.activity.is_inferred && self.thread.call.is_none() && self.thread.next_burst_seq == 0 {
                    self.advance(time_ns);
                    self.drop_burst();
                    self.begin_burst(time_ns, Side::default());
                }
            }
            Record::BeganInCollective => self.findings.is_cut = true,
            Record::PollFailed { time_ns } => {
                self.thread.polls.begin_series(time_ns);
                self.charge_polls(1);
            }
            Record::PollsEnded { failures, missed_ns } => {
                let uncharged = self.thread.polls.end_series(failures, missed_ns);
                self.charge_polls(uncharged);
            }
            Record::Polled { time_ns, polled_ns } => self.discount_polls(time_ns, polled_ns),
            Record::Send { envelope, done } => self.send(envelope, done),
            Record::SendDone { request } => {
                self.thread.polls.complete_request();
                self.complete_send(request);
            }
            Record::Cancelled { request } => self.cancel(request),
            Record::ReceivePosted { request } => self.post_receive(request),
            Record::Received { envelope, request } => {
                self.thread.polls.complete_request();
                self.receive(envelope, request);
            }
            Record::Partitioned(event) => self.partitions.add(self.thread.id, self.call_seq(), *event),
            Record::Sample(sample) => self.sample(sample),
        }
    }

    #[inline(never)]
    fn sample(&mut self, sample: &Sample) {
        let Thread { activity, burst, call, next_burst_seq, .. } = &self.thread;
        let is_computing = activity.is_running && activity.runtime_depth == 0 && burst.is_some() && call.is_none();
        self.samples.add(sample, (is_computing && !sample.is_in_call).then_some(*next_burst_seq));
        if self.samples.cannot_wait() {
            self.flush_samples();
        }
    }

    #[inline(always)]
    fn is_in_openmp(&self) -> bool {
        self.thread.call.as_ref().is_some_and(|call| call.event.kind == CallKind::OpenMp)
    }

    #[inline(always)]
    fn moment(&mut self, time_ns: i64) -> Moment {
        self.advance(time_ns);
        let Thread { activity, burst, call, .. } = &self.thread;
        Moment {
            time_ns,
            began_ns: activity.began_ns.unwrap_or(time_ns),
            useful_ns: burst.as_ref().map_or(0, |burst| burst.useful_ns),
            untraced_ns: activity.untraced_ns(),
            is_computing: activity.is_running && burst.is_some() && call.is_none(),
            is_in_openmp: self.is_in_openmp(),
        }
    }

    #[inline]
    fn resume(&mut self, time_ns: i64) {
        self.apply_cut(false);
        self.advance(time_ns);
        self.thread.activity.resume();
        if self.thread.burst.is_none() && self.thread.call.is_none() {
            self.begin_burst(time_ns, Side::default());
        }
    }

    #[inline(always)]
    pub fn advance(&mut self, time_ns: i64) {
        let useful_ns = self.thread.activity.advance(time_ns);
        if let Thread { burst: Some(burst), call: None, .. } = &mut self.thread {
            burst.useful_ns += useful_ns;
        }
    }

    fn discount_polls(&mut self, time_ns: i64, polled_ns: i64) {
        self.advance(time_ns);
        if let Some(burst) = &mut self.thread.burst {
            burst.useful_ns -= polled_ns.clamp(0, burst.useful_ns);
        }
    }

    fn charge_polls(&mut self, count: i64) {
        if let Some(burst) = &mut self.thread.burst {
            burst.failed_polls = burst.failed_polls.saturating_add(count);
        }
    }

    #[inline]
    pub fn side(&mut self, call: Option<&Call>, site: Option<&Label>) -> Side {
        Side {
            call: call.map(|call| self.columns.calls.key(&call.name)),
            site: site.map(|site| self.columns.sites.key(site)),
            place: hash::add(call.map_or(0, |call| call.name.hash), site.map_or(0, |site| site.hash)),
            ..Side::default()
        }
    }

    #[inline(always)]
    fn begin_burst(&mut self, begin_ns: i64, prev: Side) {
        if self.thread.is_cpu {
            self.thread.burst = Some(Burst { begin_ns, prev, ..Burst::default() });
        }
    }

    #[cold]
    pub fn drop_burst(&mut self) {
        self.thread.burst = None;
        self.tally.forget_burst();
        self.samples.drop_burst();
    }

    #[inline]
    fn push_burst(&mut self, end_ns: i64, next: Side, next_call_seq: Option<i64>, ends_thread: bool) {
        let thread = &mut self.thread;
        let Some(burst) = thread.burst.take() else { return };
        let end = BurstEnd {
            thread: (thread.id.rank as u64) << 32 | thread.id.thread as u64,
            seq: thread.next_burst_seq,
            time_ns: end_ns,
            useful_ns: burst.useful_ns,
            is_instant: burst.begin_ns == end_ns,
            ends_thread,
            is_after_finalize: thread.has_finalized,
        };
        self.tally.close(end, &mut self.columns.counters, &mut self.findings.set_aside);
        self.samples.end_burst(hash::add(burst.prev.place, next.place), &self.columns.counters);
        self.columns.bursts.push(Burst {
            id: thread.id,
            seq: thread.next_burst_seq,
            end_ns,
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
        if self.samples.is_full() {
            self.flush_samples();
        }
    }

    pub fn enter(&mut self, time_ns: i64, call: &Call, site: Option<&Label>) {
        let side = self.side(Some(call), site);
        let event = self.begin_call(time_ns, call.kind, side);
        let &Call { ends_epoch, is_poll, requests, .. } = call;
        self.thread.call = Some(OpenCall { event, way_back: None, ends_epoch, is_poll, requests });
        self.thread.has_finalized |= call.phase == Phase::Finalize;
        if call.kind != CallKind::OpenMp {
            self.partitions.assign_polls(event.id, Some(event.seq));
        }
    }

    pub fn enter_openmp(&mut self, time_ns: i64, call: Side, way_back: Option<Side>) {
        let event = self.begin_call(time_ns, CallKind::OpenMp, call);
        let requests = Requests::Unchanged;
        self.thread.call = Some(OpenCall { event, way_back, ends_epoch: false, is_poll: false, requests });
    }

    /// Ends what the thread was doing.
    #[inline(always)]
    fn begin_call(&mut self, time_ns: i64, kind: CallKind, side: Side) -> Event {
        if self.thread.call.is_some() {
            self.leave(time_ns, None);
        }
        self.apply_cut(false);
        self.advance(time_ns);
        let begins_with_call = |burst: &Burst| burst.begin_ns == time_ns && burst.prev.call.is_none();
        if self.thread.activity.is_inferred && self.thread.burst.as_ref().is_some_and(begins_with_call) {
            self.drop_burst();
        }
        self.regions.set_in_call(true, time_ns, self.thread.activity.untraced_ns());
        let burst_begin_ns = self.thread.burst.as_ref().map_or(time_ns, |burst| burst.begin_ns);
        let Polling { failed_polls, polling_ns, missed_ns } = self.thread.polls.enter(time_ns, burst_begin_ns);
        Event {
            id: self.thread.id,
            seq: self.thread.next_call_seq,
            kind,
            enter_ns: time_ns,
            exit_ns: None,
            side,
            details: Collective::default(),
            failed_polls,
            polling_ns,
            missed_ns,
        }
    }

    pub fn leave(&mut self, time_ns: i64, as_call: Option<(&Call, Option<&Label>)>) {
        if let (None, Some((call, site))) = (&self.thread.call, as_call) {
            self.enter(time_ns, call, site);
        }
        self.advance(time_ns);
        if !self.thread.reads_at_exits {
            self.excuse_call(time_ns);
        }
        let Some(side) = self.close_call(Some(time_ns)) else { return };
        self.regions.set_in_call(false, time_ns, self.thread.activity.untraced_ns());
        let prev = as_call.map_or(side, |(call, site)| self.side(Some(call), site));
        self.begin_burst(time_ns, prev);
    }

    /// A trace with states that never reads counters where calls return is taken at its word, as Paraver takes it.
    #[inline(never)]
    fn excuse_call(&mut self, exit_ns: i64) {
        let Some(call) = &self.thread.call else { return };
        self.thread.reads_at_exits = self.thread.activity.is_inferred || self.tally.was_read_at(exit_ns);
        if !self.thread.reads_at_exits {
            self.tally.excuse(exit_ns - call.event.enter_ns);
        }
    }

    /// Gives the way back from the call, if one was open.
    #[inline]
    fn close_call(&mut self, exit_ns: Option<i64>) -> Option<Side> {
        let OpenCall { mut event, way_back, ends_epoch, is_poll, requests } = self.thread.call.take()?;
        self.thread.polls.leave(event.enter_ns, is_poll && self.has_unmarked_polls);
        event.details.bytes_received = event.details.bytes_received.filter(|&bytes| bytes >= 0);
        let Collective { bytes_sent, bytes_received, .. } = event.details;
        event.exit_ns = exit_ns;
        event.side.bytes = match (bytes_sent, bytes_received) {
            (Some(sent), Some(received)) => Some(sent.saturating_add(received)),
            _ => bytes_sent.or(bytes_received),
        };
        let is_mpi = event.kind != CallKind::OpenMp;
        self.push_burst(event.enter_ns, event.side, is_mpi.then_some(event.seq), false);
        if is_mpi {
            self.requests.follow(event.id, event.seq, requests, &event.details);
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
        Some(way_back.unwrap_or(event.side))
    }

    #[inline]
    fn apply_cut(&mut self, ends_thread: bool) {
        let Some(Cut { time_ns, next }) = self.thread.cut.take() else { return };
        if self.thread.call.is_some() {
            return;
        }
        if self.thread.burst.as_ref().is_some_and(|burst| burst.useful_ns == 0) {
            self.drop_burst();
        }
        self.push_burst(time_ns, next, None, ends_thread);
    }

    pub fn end_thread(&mut self) -> Result<()> {
        self.close_call(None);
        self.partitions.assign_polls(self.thread.id, None);
        if self.thread.cut.is_none() {
            self.thread.cut = Some(Cut { time_ns: self.thread.activity.paused_ns, next: Side::default() });
        }
        self.apply_cut(true);
        while self.regions.depth() > 0 {
            self.regions.close(self.thread.id, None, 0);
        }
        if self.regions.is_full() {
            self.flush_regions();
        }
        self.flush_samples();
        self.end_sends();
        self.requests.end_thread();
        self.findings.off_ns = self.findings.off_ns.max(self.thread.activity.off_ns());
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
            self.failure = flushed.and_then(|()| self.requests.flush(self.run)).err();
        }
    }

    #[inline(never)]
    pub fn flush_regions(&mut self) {
        if let Err(failure) = self.regions.flush(self.run, self.counters) {
            self.failure.get_or_insert(failure);
        }
    }

    #[inline(never)]
    fn flush_samples(&mut self) {
        if let Err(failure) = self.samples.flush(self.run, self.thread.id, self.counters) {
            self.failure.get_or_insert(failure);
        }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.flush_bursts();
        self.flush_events();
        self.flush_regions();
        self.take_failure()
    }

    fn take_failure(&mut self) -> Result<()> {
        self.failure.take().map_or(Ok(()), Err)
    }
}
