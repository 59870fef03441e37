//! Turns the rows of a subject into a timeline, one thread after another.

use std::iter::Peekable;

use datafusion::arrow::array::{Array, Int64Array, RecordBatch};

use crate::Result;
use crate::analysis::subject::{Subject, pieces};
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::Table;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, Role, Step, Transfer, Values};
use crate::model::{Collective, ThreadId};
use crate::runtime::progress;

pub(super) type Rows<'a, T> = Peekable<Box<dyn Iterator<Item = Result<(ThreadId, i64, T)>> + 'a>>;

impl Subject<'_> {
    /// Each burst with its thread and the number of the call that ends it, or -1.
    pub(super) fn bursts(&self, only_added: bool) -> Rows<'_, Burst> {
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
        let bar = progress::bar("exporting", Some(self.pieces().len() as u64));
        rows(bar.wrap_iter(self.pieces().into_iter()).map(move |rows| {
            let batch = self.read(&rows, &COLUMNS)?;
            let ([begin, end, useful], fill) =
                (numbers(&batch, ["begin_ns", "end_ns", "useful_ns"])?, self.values(&rows, &batch, only_added)?);
            let [mut prev_call, mut next_call, mut prev_site, mut next_site] =
                texts(&batch, ["prev_call", "next_call", "prev_site", "next_site"])?;
            keyed(&batch, "next_call_seq", |row| {
                let mut values = Values { counters: Vec::new(), origin: 0, confidence: 0.0 };
                fill(row, &mut values);
                let (prev_call, next_call, prev_site, next_site) =
                    (prev_call[row].take(), next_call[row].take(), prev_site[row].take(), next_site[row].take());
                Burst {
                    begin_ns: begin.value(row),
                    end_ns: end.value(row),
                    useful_ns: useful.value(row),
                    prev_call,
                    next_call,
                    prev_site,
                    next_site,
                    values,
                    polls: Vec::new(),
                }
            })
        }))
    }

    /// One of the run's tables, a piece at a time.
    fn batches(&self, table: Table) -> impl Iterator<Item = Result<RecordBatch>> {
        let table = self.run.table(table);
        pieces(&table.files).into_iter().map(move |rows| self.lake.read_rows(&table, &[rows], &table.column_names()))
    }

    fn partitioned(&self) -> Rows<'_, Partitioned> {
        rows(self.batches(Table::PartitionEvents).map(|batch| {
            let batch = batch?;
            let (times, events) = (batch.integers("time_ns")?, batch.texts("event")?);
            let fields = numbers(&batch, std::array::from_fn(|field| partitioned::PARTS[field]))?;
            keyed(&batch, "seq", |row| Partitioned {
                time_ns: times.value(row),
                event: partitioned::EVENTS.iter().position(|name| Some(*name) == events[row].as_deref()).unwrap_or(0),
                fields: fields.each_ref().map(|field| at(field, row)),
            })
        }))
    }

    fn calls(&self) -> Rows<'_, Call> {
        rows(self.batches(Table::MpiEvents).map(|batch| {
            let batch = batch?;
            let names = ["enter_ns", "exit_ns", "communicator", "root", "bytes_sent", "bytes_received", "failed_polls"];
            let ([enter, exit, communicator, root, sent, received, polls], [mut name, mut site]) =
                (numbers(&batch, names)?, texts(&batch, ["call", "site"])?);
            keyed(&batch, "seq", |row| Call {
                name: name[row].take().unwrap_or_default(),
                site: site[row].take(),
                enter_ns: enter.value(row),
                exit_ns: at(&exit, row),
                details: Collective {
                    communicator: at(&communicator, row),
                    root: at(&root, row).map(|root| root as i32),
                    bytes_sent: at(&sent, row),
                    bytes_received: at(&received, row),
                },
                failed_polls: polls.value(row),
                transfers: Vec::new(),
                partitioned: Vec::new(),
            })
        }))
    }

    fn transfers(&self) -> Result<Rows<'_, Transfer>> {
        const ROLES: [Role; 6] =
            [Role::Send, Role::PostSend, Role::CompleteSend, Role::Receive, Role::PostReceive, Role::CompleteReceive];
        let engine = Engine::new(self.lake)?.with_functions();
        for table in [Table::Messages, Table::MpiEvents] {
            engine.attach(table.name(), self.lake, &self.run.table(table))?;
        }
        Ok(rows(engine.stream(&module!("export/transfers"))?.map(|batch| {
            let (batch, names) = (
                batch?,
                [
                    "role",
                    "message",
                    "peer",
                    "communicator",
                    "tag",
                    "bytes",
                    "time_ns",
                    "dst_thread",
                    "posted_ns",
                    "recv_ns",
                ],
            );
            let [role, message, peer, communicator, tag, bytes, time, thread, posted, received] =
                numbers(&batch, names)?;
            keyed(&batch, "seq", |row| Transfer {
                role: ROLES[role.value(row) as usize],
                message: message.value(row) as u64,
                peer: peer.value(row) as i32,
                communicator: at(&communicator, row),
                tag: tag.value(row),
                bytes: bytes.value(row),
                time_ns: time.value(row),
                receiver: at(&thread, row).map(|thread| (thread as i32, posted.value(row), received.value(row))),
            })
        })))
    }

    /// Walks every thread's bursts and calls in order.
    pub(super) fn walk(&self, threads: &[ThreadId], mut visit: impl FnMut(Step) -> Result<()>) -> Result<()> {
        let (mut bursts, mut calls, mut transfers) = (self.bursts(false), self.calls(), self.transfers()?);
        let mut partitioned = self.partitioned();
        for &thread in threads {
            visit(Step::Thread(thread))?;
            let mut burst = next_of(&mut bursts, thread, |_, _| true)?;
            loop {
                // A call that takes no time comes before a burst that begins with it, unless that burst ends there too.
                let is_earlier = |seq: i64, call: &Call| {
                    burst
                        .as_ref()
                        .is_none_or(|(next, b)| if *next >= 0 { seq < *next } else { call.enter_ns <= b.begin_ns })
                };
                let is_next = |row: &Result<(ThreadId, i64, Call)>| {
                    row.as_ref().map_or(true, |(id, seq, call)| *id == thread && is_earlier(*seq, call))
                };
                if let Some((_, seq, mut call)) = calls.next_if(is_next).transpose()? {
                    while let Some((_, transfer)) = next_of(&mut transfers, thread, |own, _| own <= seq)? {
                        call.transfers.push(transfer);
                    }
                    while let Some((_, event)) = next_of(&mut partitioned, thread, |own, _| own <= seq)? {
                        call.partitioned.push(event);
                    }
                    visit(Step::Call(call))?;
                } else if let Some((seq, mut done)) =
                    std::mem::replace(&mut burst, next_of(&mut bursts, thread, |_, _| true)?)
                {
                    let is_own =
                        |own, event: &Partitioned| own == seq && event.is_failed_poll() && event.time_ns <= done.end_ns;
                    while let Some((_, poll)) = next_of(&mut partitioned, thread, is_own)? {
                        done.polls.push(poll);
                    }
                    visit(Step::Burst(done))?;
                } else {
                    break;
                }
            }
            // Polls that no burst or call holds must not block those of the next thread.
            while next_of(&mut partitioned, thread, |_, _| true)?.is_some() {}
        }
        Ok(())
    }
}

/// The next row, if it is this thread's and is wanted.
pub(super) fn next_of<T>(
    rows: &mut Rows<T>,
    thread: ThreadId,
    is_wanted: impl Fn(i64, &T) -> bool,
) -> Result<Option<(i64, T)>> {
    let row = rows.next_if(|row| row.as_ref().map_or(true, |(id, seq, row)| *id == thread && is_wanted(*seq, row)));
    Ok(row.transpose()?.map(|(_, seq, row)| (seq, row)))
}

fn rows<'a, T: 'a>(batches: impl Iterator<Item = Result<Vec<(ThreadId, i64, T)>>> + 'a) -> Rows<'a, T> {
    let flat = batches.flat_map(|batch| {
        let (rows, failure) = batch.map_or_else(|failure| (Vec::new(), Some(failure)), |rows| (rows, None));
        rows.into_iter().map(Ok).chain(failure.map(Err))
    });
    (Box::new(flat) as Box<dyn Iterator<Item = _>>).peekable()
}

fn keyed<T>(batch: &RecordBatch, seq: &str, mut make: impl FnMut(usize) -> T) -> Result<Vec<(ThreadId, i64, T)>> {
    let [rank, thread, seq] = numbers(batch, ["rank", "thread", seq])?;
    let id = |row| ThreadId { rank: rank.value(row) as i32, thread: thread.value(row) as i32 };
    Ok((0..batch.num_rows()).map(|row| (id(row), at(&seq, row).unwrap_or(-1), make(row))).collect())
}

fn at(column: &Int64Array, row: usize) -> Option<i64> {
    column.is_valid(row).then(|| column.value(row))
}

fn each<T, const N: usize>(names: [&str; N], read: impl Fn(&str) -> Result<T>) -> Result<[T; N]> {
    let mut columns = names.iter().map(|name| read(name)).collect::<Result<Vec<T>>>()?;
    Ok(std::array::from_fn(|_| columns.remove(0)))
}

pub(super) fn numbers<const N: usize>(batch: &RecordBatch, names: [&str; N]) -> Result<[Int64Array; N]> {
    each(names, |name| batch.integers(name))
}

fn texts<const N: usize>(batch: &RecordBatch, names: [&str; N]) -> Result<[Vec<Option<String>>; N]> {
    each(names, |name| batch.texts(name))
}
