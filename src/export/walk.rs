//! Turns the rows of a subject into a timeline, one thread after another.

use std::iter::Peekable;

use datafusion::arrow::array::{Array, Int64Array, RecordBatch};

use crate::Result;
use crate::analysis::subject::Subject;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::Table;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, CollectiveRequest, Role, Step, Transfer, Values};
use crate::model::{self, Collective, Thread, ThreadId};
use crate::runtime::progress;

/// The `seq` of a row that belongs to no call.
const NO_CALL: i64 = -1;

/// A burst, a call or a part of one, with its place in the timeline.
pub(super) struct Entry<T> {
    thread: ThreadId,
    /// The number of the call that it is, belongs to or ends at, or [`NO_CALL`].
    seq: i64,
    item: T,
}

/// Reads a table in the order of its threads. [`next_of`] advances it.
pub(super) type Cursor<'a, T> = Peekable<Box<dyn Iterator<Item = Result<Entry<T>>> + 'a>>;

impl Subject<'_> {
    /// Walks every thread's bursts and calls in order.
    pub(super) fn walk(&self, threads: &[Thread], mut visit: impl FnMut(Step) -> Result<()>) -> Result<()> {
        let mut walk = Walk {
            bursts: self.bursts(false),
            calls: self.calls(),
            transfers: self.transfers()?,
            requests: self.collective_requests()?,
            partitioned: self.partitioned(),
        };
        for thread in threads {
            visit(Step::Thread(thread.id))?;
            walk.visit_thread(thread.id, &mut visit)?;
        }
        Ok(())
    }

    /// With `only_added`, what the base measured is left out.
    pub(super) fn bursts(&self, only_added: bool) -> Cursor<'_, Burst> {
        const COLUMNS: [&str; 10] = [
            "rank",
            "thread",
            "next_call_seq",
            "begin_ns",
            "end_ns",
            "useful_ns",
            "prev_call",
            "next_call",
            "prev_site",
            "next_site",
        ];
        let pieces = self.pieces();
        let bar = progress::bar("exporting", Some(pieces.len() as u64));
        cursor(bar.wrap_iter(pieces.into_iter()).map(move |rows| {
            let batch = self.read(&rows, &COLUMNS)?;
            let begin_ns = batch.integers("begin_ns")?;
            let end_ns = batch.integers("end_ns")?;
            let useful_ns = batch.integers("useful_ns")?;
            let fill_values = self.values(&rows, &batch, only_added)?;
            let mut prev_call = batch.texts("prev_call")?;
            let mut next_call = batch.texts("next_call")?;
            let mut prev_site = batch.texts("prev_site")?;
            let mut next_site = batch.texts("next_site")?;
            entries(&batch, "next_call_seq", |row| {
                let mut values = Values { counters: Vec::new(), origin: 0, confidence: 0.0 };
                fill_values(row, &mut values);
                Burst {
                    begin_ns: begin_ns.value(row),
                    end_ns: end_ns.value(row),
                    useful_ns: useful_ns.value(row),
                    prev_call: prev_call[row].take(),
                    next_call: next_call[row].take(),
                    prev_site: prev_site[row].take(),
                    next_site: next_site[row].take(),
                    values,
                    polls: Vec::new(),
                }
            })
        }))
    }

    fn calls(&self) -> Cursor<'_, Call> {
        cursor(self.batches(Table::MpiEvents).map(|batch| {
            let batch = batch?;
            let enter_ns = batch.integers("enter_ns")?;
            let exit_ns = batch.integers("exit_ns")?;
            let details = collectives(&batch)?;
            let failed_polls = batch.integers("failed_polls")?;
            let polling_ns = batch.integers("polling_ns")?;
            let missed_ns = batch.integers("missed_ns")?;
            let mut name = batch.texts("call")?;
            let mut site = batch.texts("site")?;
            entries(&batch, "seq", |row| Call {
                name: name[row].take().unwrap_or_default(),
                site: site[row].take(),
                enter_ns: enter_ns.value(row),
                exit_ns: at(&exit_ns, row),
                details: details(row),
                failed_polls: failed_polls.value(row),
                polling_ns: at(&polling_ns, row),
                missed_ns: at(&missed_ns, row),
                transfers: Vec::new(),
                partitioned: Vec::new(),
                requests: Vec::new(),
            })
        }))
    }

    fn transfers(&self) -> Result<Cursor<'_, Transfer>> {
        /// In the order in which the query numbers them.
        const ROLES: [Role; 6] =
            [Role::Send, Role::PostSend, Role::CompleteSend, Role::Receive, Role::PostReceive, Role::CompleteReceive];
        let engine = self.engine(&[Table::Messages, Table::MpiEvents])?;
        Ok(cursor(engine.stream(&module!("export/transfers"))?.map(|batch| {
            let batch = batch?;
            let role = batch.integers("role")?;
            let message = batch.integers("message")?;
            let peer = batch.integers("peer")?;
            let communicator = batch.integers("communicator")?;
            let tag = batch.integers("tag")?;
            let bytes = batch.integers("bytes")?;
            let time_ns = batch.integers("time_ns")?;
            let dst_thread = batch.integers("dst_thread")?;
            let posted_ns = batch.integers("posted_ns")?;
            let recv_ns = batch.integers("recv_ns")?;
            entries(&batch, "seq", |row| Transfer {
                role: ROLES[role.value(row) as usize],
                message: message.value(row) as u64,
                peer: peer.value(row) as i32,
                communicator: at(&communicator, row),
                tag: tag.value(row),
                bytes: bytes.value(row),
                time_ns: time_ns.value(row),
                receiver: at(&dst_thread, row).map(|thread| (thread as i32, posted_ns.value(row), recv_ns.value(row))),
            })
        })))
    }

    fn collective_requests(&self) -> Result<Cursor<'_, CollectiveRequest>> {
        let engine = self.engine(&[Table::CollectiveRequests, Table::MpiEvents])?;
        Ok(cursor(engine.stream(&module!("export/collective_requests"))?.map(|batch| {
            let batch = batch?;
            let is_done = batch.integers("is_done")?;
            let post_seq = batch.integers("post_seq")?;
            let call = batch.texts("call")?;
            let details = collectives(&batch)?;
            entries(&batch, "seq", |row| CollectiveRequest {
                is_done: is_done.value(row) != 0,
                request: post_seq.value(row) as u64,
                operation: call[row].as_deref().and_then(|name| model::Call::named(name).operation),
                details: details(row),
            })
        })))
    }

    /// A session with these tables of the run.
    pub(super) fn engine(&self, tables: &[Table]) -> Result<Engine> {
        let engine = Engine::new(self.lake)?.with_functions();
        for &table in tables {
            engine.attach(table.name(), self.lake, &self.run.table(table))?;
        }
        Ok(engine)
    }

    fn partitioned(&self) -> Cursor<'_, Partitioned> {
        cursor(self.batches(Table::PartitionEvents).map(|batch| {
            let batch = batch?;
            let time_ns = batch.integers("time_ns")?;
            let event = batch.texts("event")?;
            let [field_names @ .., _kind] = partitioned::PARTS;
            let fields = field_names.iter().map(|name| batch.integers(name)).collect::<Result<Vec<_>>>()?;
            entries(&batch, "seq", |row| Partitioned {
                time_ns: time_ns.value(row),
                event: partitioned::EVENTS.iter().position(|name| Some(*name) == event[row].as_deref()).unwrap_or(0),
                fields: std::array::from_fn(|field| at(&fields[field], row)),
            })
        }))
    }

    /// One of the run's tables, a piece at a time.
    fn batches(&self, table: Table) -> impl Iterator<Item = Result<RecordBatch>> {
        let table = self.run.table(table);
        table.pieces().into_iter().map(move |rows| self.lake.read_rows(&table, &[rows], &table.column_names()))
    }
}

/// How far each table has been read.
struct Walk<'a> {
    bursts: Cursor<'a, Burst>,
    calls: Cursor<'a, Call>,
    transfers: Cursor<'a, Transfer>,
    requests: Cursor<'a, CollectiveRequest>,
    partitioned: Cursor<'a, Partitioned>,
}

impl Walk<'_> {
    fn visit_thread(&mut self, thread: ThreadId, visit: &mut impl FnMut(Step) -> Result<()>) -> Result<()> {
        let mut next_burst = next_of(&mut self.bursts, thread, any)?;
        while let Some((end_seq, mut burst)) = next_burst {
            // A call that takes no time comes before a burst that begins with it, unless that burst ends there too.
            let is_earlier =
                |seq: i64, call: &Call| if end_seq > NO_CALL { seq < end_seq } else { call.enter_ns <= burst.begin_ns };
            while let Some(call) = self.next_call(thread, is_earlier)? {
                visit(Step::Call(call))?;
            }
            next_burst = next_of(&mut self.bursts, thread, any)?;
            let is_own_poll =
                |seq, event: &Partitioned| seq == end_seq && event.is_failed_poll() && event.time_ns <= burst.end_ns;
            while let Some((_, poll)) = next_of(&mut self.partitioned, thread, is_own_poll)? {
                burst.polls.push(poll);
            }
            visit(Step::Burst(burst))?;
        }
        while let Some(call) = self.next_call(thread, any)? {
            visit(Step::Call(call))?;
        }
        // Polls that no burst or call holds must not block those of the next thread.
        while next_of(&mut self.partitioned, thread, any)?.is_some() {}
        Ok(())
    }

    /// The thread's next call if it is wanted, with its transfers, requests and events of partitions.
    fn next_call(&mut self, thread: ThreadId, is_wanted: impl Fn(i64, &Call) -> bool) -> Result<Option<Call>> {
        let Some((call_seq, mut call)) = next_of(&mut self.calls, thread, is_wanted)? else { return Ok(None) };
        while let Some((_, transfer)) = next_of(&mut self.transfers, thread, |seq, _| seq <= call_seq)? {
            call.transfers.push(transfer);
        }
        while let Some((_, request)) = next_of(&mut self.requests, thread, |seq, _| seq <= call_seq)? {
            call.requests.push(request);
        }
        while let Some((_, event)) = next_of(&mut self.partitioned, thread, |seq, _| seq <= call_seq)? {
            call.partitioned.push(event);
        }
        Ok(Some(call))
    }
}

/// The next item and its `seq`, if it is this thread's and is wanted.
pub(super) fn next_of<T>(
    cursor: &mut Cursor<T>,
    thread: ThreadId,
    is_wanted: impl Fn(i64, &T) -> bool,
) -> Result<Option<(i64, T)>> {
    let entry = cursor.next_if(|entry| match entry {
        Ok(entry) => entry.thread == thread && is_wanted(entry.seq, &entry.item),
        Err(_) => true,
    });
    Ok(entry.transpose()?.map(|entry| (entry.seq, entry.item)))
}

fn any<T>(_seq: i64, _item: &T) -> bool {
    true
}

fn cursor<'a, T: 'a>(batches: impl Iterator<Item = Result<Vec<Entry<T>>>> + 'a) -> Cursor<'a, T> {
    flattened(batches).peekable()
}

pub(super) fn flattened<'a, T: 'a>(
    batches: impl Iterator<Item = Result<Vec<T>>> + 'a,
) -> Box<dyn Iterator<Item = Result<T>> + 'a> {
    Box::new(batches.flat_map(|batch| {
        let (rows, failure) = match batch {
            Ok(rows) => (rows, None),
            Err(failure) => (Vec::new(), Some(failure)),
        };
        rows.into_iter().map(Ok).chain(failure.map(Err))
    }))
}

/// Gives what each row says of a collective.
fn collectives(batch: &RecordBatch) -> Result<impl Fn(usize) -> Collective + use<>> {
    let communicator = batch.integers("communicator")?;
    let root = batch.integers("root")?;
    let bytes_sent = batch.integers("bytes_sent")?;
    let bytes_received = batch.integers("bytes_received")?;
    Ok(move |row| Collective {
        communicator: at(&communicator, row),
        root: at(&root, row).map(|root| root as i32),
        bytes_sent: at(&bytes_sent, row),
        bytes_received: at(&bytes_received, row),
    })
}

fn entries<T>(batch: &RecordBatch, seq_column: &str, mut item_at: impl FnMut(usize) -> T) -> Result<Vec<Entry<T>>> {
    let rank = batch.integers("rank")?;
    let thread = batch.integers("thread")?;
    let seq = batch.integers(seq_column)?;
    let entry = |row| Entry {
        thread: ThreadId { rank: rank.value(row) as i32, thread: thread.value(row) as i32 },
        seq: at(&seq, row).unwrap_or(NO_CALL),
        item: item_at(row),
    };
    Ok((0..batch.num_rows()).map(entry).collect())
}

pub(super) fn at(column: &Int64Array, row: usize) -> Option<i64> {
    column.is_valid(row).then(|| column.value(row))
}
