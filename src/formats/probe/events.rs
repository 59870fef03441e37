//! Turns one thread's log into the model's records.

use std::collections::HashMap;
use std::sync::Arc;

use super::Trace;
use super::job::Rank;
use super::records::{
    CallEntry, CallExit, CallReturn, CollectiveDetails, Counts, Entry, PollTime, ThreadEdge, Transfer, UNKNOWN, kind,
};
use super::samples::Waiting;
use crate::model::partitioned::Partitioned;
use crate::model::{Call, Collective, Done, Envelope, Label, MAX_NS, Record, SetAside, ThreadId, Value, is_countable};

pub(super) struct Interpreter<'a> {
    trace: &'a Trace,
    rank: &'a Rank,
    calls: HashMap<String, Call>,
    /// A thread whose start the probe has not seen is taken to begin with its first record.
    is_running: bool,
    last_ns: i64,
    /// When the last call returned.
    left_ns: i64,
    /// For each value that the thread logs, its counter. `None` for one that is not kept.
    columns: Vec<Option<u16>>,
    /// The counters of the burst that is about to end.
    totals: Vec<Value>,
    /// Of the open call, and of each non-blocking collective that is under way.
    details: Collective,
    collectives: HashMap<u64, Collective>,
    samples: Waiting,
    pub set_aside: SetAside,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        trace: &'a Trace,
        rank: &'a Rank,
        id: ThreadId,
        samples: Waiting,
        emit: &mut impl FnMut(Record),
    ) -> Self {
        let mut own = Self {
            trace,
            rank,
            calls: HashMap::new(),
            is_running: false,
            last_ns: 0,
            left_ns: 0,
            columns: trace.counted.columns_of(id, &rank.counted(trace.counted.listed.len())),
            totals: Vec::new(),
            details: Collective::default(),
            collectives: HashMap::new(),
            samples,
            set_aside: SetAside::default(),
        };
        if id.thread == 0 {
            own.run_from(rank.header.start_ns, emit);
        }
        own
    }

    fn now(&mut self, time_ns: i64) -> i64 {
        self.last_ns = time_ns.saturating_add(self.rank.shift_ns).clamp(self.last_ns, MAX_NS as i64);
        self.last_ns
    }

    fn run_from(&mut self, time_ns: i64, emit: &mut impl FnMut(Record)) {
        if !self.is_running {
            self.is_running = true;
            emit(Record::Resume { time_ns: self.now(time_ns) });
        }
    }

    /// The run's id of one of the rank's communicators, and a member of it as a rank of the world.
    fn address(&self, communicator: i32, member: i32) -> (Option<i64>, Option<i32>) {
        let id = self.rank.communicators.get(&communicator).copied();
        let members = id.and_then(|id| self.trace.definitions.communicators.get(&id));
        (id, members.and_then(|members| members.get(member as usize).copied()))
    }

    fn envelope(&mut self, transfer: &Transfer) -> Option<Envelope> {
        let (communicator, Some(peer)) = self.address(transfer.communicator, transfer.peer) else {
            let is_of_world = self.rank.communicators.contains_key(&transfer.communicator);
            self.set_aside.count(if is_of_world {
                "messages whose sender MPI does not tell"
            } else {
                "messages on inter-communicators, or with another job"
            });
            return None;
        };
        let time_ns = self.now(transfer.time_ns);
        let tag = i64::from(transfer.tag);
        Some(Envelope { time_ns, peer, communicator, tag, bytes: transfer.bytes, message: None })
    }

    pub fn entry(&mut self, entry: &Entry, emit: &mut impl FnMut(Record)) {
        if matches!(entry.kind(), kind::ENTER_CALL | kind::LEAVE_CALL | kind::RETURN_AS..=kind::THREAD_STOPS) {
            // All of these have their time in the same place.
            self.samples.emit_until(CallExit::from(entry).time_ns, self.rank, &self.columns, emit);
        }
        match entry.kind() {
            kind::ENTER_CALL => self.enter(&entry.into(), emit),
            kind::LEAVE_CALL => {
                self.left_ns = self.now(CallExit::from(entry).time_ns);
                emit(Record::Leave { time_ns: self.left_ns, as_call: None });
            }
            kind::RETURN_AS => self.return_as(&entry.into(), emit),
            kind::THREAD_RUNS => {
                let time_ns = ThreadEdge::from(entry).time_ns;
                self.run_from(time_ns, emit);
                self.left_ns = self.now(time_ns);
            }
            kind::THREAD_STOPS => self.stop(&entry.into(), emit),
            kind::COUNTS => self.counts(&entry.into()),
            kind::POLL_TIME => self.polls(&entry.into(), emit),
            kind::COLLECTIVE => self.collective(&entry.into(), emit),
            own @ kind::PSEND_INIT..=kind::FREE => self.partitioned(own, &entry.into(), emit),
            other => self.transfer(other, &entry.into()).into_iter().for_each(emit),
        }
    }

    fn collective(&mut self, details: &CollectiveDetails, emit: &mut impl FnMut(Record)) {
        let (communicator, root) = self.address(details.communicator, details.root);
        let bytes_sent = Some(details.bytes_sent);
        let bytes_received = Some(details.bytes_received);
        self.details = Collective { communicator, root, bytes_sent, bytes_received };
        emit(Record::Collective(self.details));
    }

    /// `None` also for a kind that is no transfer.
    fn transfer(&mut self, own_kind: i32, transfer: &Transfer) -> Option<Record<'static>> {
        let request = transfer.request as u64;
        match own_kind {
            kind::POST_COLLECTIVE => {
                self.collectives.insert(request, self.details);
                Some(Record::CollectivePosted { request })
            }
            kind::COLLECTIVE_DONE => {
                self.collectives.remove(&request).map(|details| Record::CollectiveDone { request, details })
            }
            kind::SEND => self.envelope(transfer).map(|envelope| Record::Send { envelope, done: Done::InCall }),
            kind::POST_SEND => {
                self.envelope(transfer).map(|envelope| Record::Send { envelope, done: Done::With(request) })
            }
            kind::RECEIVE => {
                let request = (transfer.request >= 0).then_some(request);
                self.envelope(transfer).map(|envelope| Record::Received { envelope, request })
            }
            kind::POST_RECEIVE => Some(Record::ReceivePosted { request }),
            kind::SEND_DONE => Some(Record::SendDone { request }),
            kind::CANCELLED => Some(Record::Cancelled { request }),
            _ => None,
        }
    }

    fn polls(&mut self, polls: &PollTime, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(polls.time_ns);
        if polls.since_ns > 0 {
            emit(Record::PollFailed { time_ns: time_ns.saturating_sub(polls.time_ns.saturating_sub(polls.since_ns)) });
        }
        emit(Record::Polled { time_ns, polled_ns: polls.total_ns });
    }

    fn learn_call(&mut self, name: &str) {
        if !self.calls.contains_key(name) {
            self.calls.insert(name.to_owned(), Call::named(name));
        }
    }

    fn site(&self, key: i64) -> Option<&'a Label> {
        self.rank.sites.get(&key).map(Arc::as_ref)
    }

    fn give_totals(&mut self, time_ns: i64, emit: &mut impl FnMut(Record)) {
        if !self.totals.is_empty() {
            emit(Record::Totals { time_ns, values: &self.totals });
            self.totals.clear();
        }
    }

    fn enter(&mut self, entry: &CallEntry, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(entry.time_ns);
        let name = entry.name.as_str();
        // Resuming within a call of OpenMP would end that call.
        if !self.is_running && Call::is_openmp(name) {
            self.run_from(entry.time_ns, emit);
        }
        if entry.failed_polls > 0 {
            emit(Record::PollsEnded { failures: entry.failed_polls, missed_ns: None });
        }
        self.learn_call(name);
        self.give_totals(time_ns, emit);
        emit(Record::Enter { time_ns, call: &self.calls[name], site: self.site(entry.site) });
        self.details = Collective::default();
        self.run_from(entry.time_ns, emit);
    }

    fn return_as(&mut self, entry: &CallReturn, emit: &mut impl FnMut(Record)) {
        let name = entry.name.as_str();
        self.left_ns = self.now(entry.time_ns);
        self.learn_call(name);
        emit(Record::Leave { time_ns: self.left_ns, as_call: Some((&self.calls[name], self.site(entry.site))) });
        self.run_from(entry.time_ns, emit);
        if entry.piece != 0 {
            emit(Record::PieceOfTask(entry.piece as u64));
        }
    }

    fn stop(&mut self, entry: &ThreadEdge, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now(entry.time_ns);
        self.give_totals(time_ns, emit);
        emit(Record::Pause { time_ns });
        emit(Record::Cut { time_ns, site: self.site(entry.site) });
        self.is_running = false;
    }

    fn counts(&mut self, entry: &Counts) {
        let elapsed_ns = self.now(entry.time_ns) - self.left_ns;
        for (&column, value) in self.columns.iter().skip(entry.first_counter as usize).zip(entry.values) {
            let Some(column) = column else { continue };
            if is_countable(value, elapsed_ns) {
                self.totals.push((column, value));
            } else if value != UNKNOWN {
                self.set_aside.count("counter readings that are too large for the time that they cover, or fall");
            } else if self.left_ns > 0 {
                self.set_aside.count("counter readings of bursts in which the counters were not ours throughout");
            }
        }
    }

    fn partitioned(&mut self, own_kind: i32, entry: &Transfer, emit: &mut impl FnMut(Record)) {
        let event = (own_kind - kind::PSEND_INIT) as usize;
        self.run_from(entry.time_ns, emit);
        let (communicator, peer) = self.address(entry.communicator, entry.peer);
        let known = |number: i64| (number >= 0).then_some(number);
        let fields = [
            Some(entry.request),
            known(entry.round),
            known(entry.partition.into()),
            peer.map(i64::from),
            communicator,
            Some(entry.tag.into()),
            Some(entry.partitions.into()),
            Some(entry.bytes),
        ];
        emit(Record::Partitioned(&Partitioned { time_ns: self.now(entry.time_ns), event, fields }));
    }

    /// `end_ns` is when the thread is known to have run until, on its own clock.
    pub fn finish(&mut self, end_ns: Option<i64>, emit: &mut impl FnMut(Record)) {
        let end_ns = end_ns.unwrap_or(i64::MIN);
        self.samples.emit_until(end_ns, self.rank, &self.columns, emit);
        if self.is_running {
            emit(Record::Pause { time_ns: self.now(end_ns) });
        }
        self.samples.emit_until(self.rank.header.end_ns, self.rank, &self.columns, emit);
    }
}
