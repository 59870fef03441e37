//! What is exported, which is the merged run or a plain one, and its rows.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Int32Type};

use crate::engine::{Engine, Sheet, module};
use crate::lake::{DataFile, Lake, ROW_GROUP_ROWS, Run, RunCounter, Snapshot, Table};
use crate::model::{Collective, Counter, Definitions, ThreadId};
use crate::timeline::{Burst, Call, ORIGINS, Role, Step, Transfer, Values};
use crate::{Error, Result, progress};

pub(super) struct Subject<'a> {
    pub lake: &'a Lake,
    /// The base, for a merge.
    pub run: &'a Run,
    pub is_merged: bool,
    pub counters: Vec<RunCounter>,
    files: Vec<DataFile>,
}

pub(super) type Rows<'a, T> = Peekable<Box<dyn Iterator<Item = Result<(ThreadId, i64, T)>> + 'a>>;

impl<'a> Subject<'a> {
    pub fn new(snapshot: &'a Snapshot, run: Option<&str>) -> Result<Self> {
        let (lake, manifest) = (&snapshot.lake, &snapshot.manifest);
        let plain = |run: &'a Run| Self {
            lake,
            run,
            is_merged: false,
            counters: run.counters.clone(),
            files: run.files(Table::Bursts).to_vec(),
        };
        match (run, &manifest.merge, manifest.runs.as_slice()) {
            (Some(name), ..) => manifest.run(name).map(plain),
            (None, None, [only]) => Ok(plain(only)),
            _ => {
                let merge = manifest.merged()?;
                let base =
                    manifest.run(&merge.base).ok().filter(|base| merge.runs.get(&base.name) == Some(&base.checksum));
                let run = base.ok_or_else(|| Error::Refused(manifest.staleness().unwrap_or_default()))?;
                Ok(Self {
                    lake,
                    run,
                    is_merged: true,
                    counters: merge.counters().cloned().collect(),
                    files: manifest.files(Table::Merged),
                })
            }
        }
    }

    pub fn table(&self) -> Table {
        if self.is_merged { Table::Merged } else { Table::Bursts }
    }

    /// The rows in pieces that fit in memory.
    pub fn pieces(&self) -> Vec<Range<u64>> {
        pieces(&self.files)
    }

    /// These columns, the counters, and `origin` and `confidence` if it has them.
    pub fn read(&self, rows: &Range<u64>, columns: &[&str]) -> Result<RecordBatch> {
        let counters = self.counters.iter().map(|counter| counter.column.as_str());
        let columns: Vec<&str> = columns.iter().copied().chain(counters).chain(["origin", "confidence"]).collect();
        self.lake.read_rows(&self.files, std::slice::from_ref(rows), &columns)
    }

    /// Gives the values of each row of [`Self::read`]. With `only_added`, what the base measured is left out.
    pub fn values(
        &self,
        rows: &Range<u64>,
        batch: &RecordBatch,
        only_added: bool,
    ) -> Result<impl Fn(usize, &mut Values) + use<>> {
        let own: Vec<&str> =
            self.run.counters.iter().map(|counter| counter.column.as_str()).filter(|_| only_added).collect();
        let measured = self.lake.read_rows(
            self.run.files(Table::Bursts),
            std::slice::from_ref(rows),
            &[&["thread"], own.as_slice()].concat(),
        )?;
        let column = |counter: &RunCounter| -> Result<Int64Array> {
            let values = match counter.is_float {
                true => batch.floats(&counter.column)?.unary(|float| float.to_bits() as i64),
                false => batch.integers(&counter.column)?,
            };
            let Some(measured) = measured.column_by_name(&counter.column) else { return Ok(values) };
            Ok(datafusion::arrow::compute::nullif(&values, &datafusion::arrow::compute::is_not_null(measured)?)?
                .as_primitive()
                .clone())
        };
        let columns = self.counters.iter().map(column).collect::<Result<Vec<_>>>()?;
        let trust =
            self.is_merged.then(|| Ok::<_, Error>((origins(batch)?, batch.floats("confidence")?))).transpose()?;
        Ok(move |row, values: &mut Values| {
            values.counters.clear();
            values.counters.extend(columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))));
            (values.origin, values.confidence) =
                trust.as_ref().map_or((0, 1.0), |(origins, chances)| (origins[row], chances.value(row)));
        })
    }

    /// The run's definitions, with the subject's counters.
    pub fn definitions(&self) -> Result<Definitions> {
        let files = self.run.files(Table::Communicators);
        let members = self.lake.read_rows(files, std::slice::from_ref(&(0..u64::MAX)), &["communicator", "rank"])?;
        let mut communicators = BTreeMap::<i64, Vec<i32>>::new();
        for (&id, &rank) in members.integers("communicator")?.values().iter().zip(members.integers("rank")?.values()) {
            communicators.entry(id).or_default().push(rank as i32);
        }
        let ranks = self.run.threads_per_rank().zip(0..);
        Ok(Definitions {
            ranks: self.run.ranks,
            threads: ranks.flat_map(|(count, rank)| (0..count).map(move |thread| ThreadId { rank, thread })).collect(),
            duration_ns: self.run.duration_ns,
            counters: self.model_counters(),
            communicators,
            ..Definitions::default()
        })
    }

    pub fn model_counters(&self) -> Vec<Counter> {
        Run::model_counters(&self.counters)
    }

    /// Each burst with its thread and the number of the call that ends it, or -1.
    pub fn bursts(&self, only_added: bool) -> Rows<'_, Burst> {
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
                }
            })
        }))
    }

    fn calls(&self) -> Rows<'_, Call> {
        let files = self.run.files(Table::MpiEvents);
        rows(pieces(files).into_iter().map(|rows| {
            let schema = Table::MpiEvents.schema([]);
            let batch = self.lake.read_rows(
                files,
                &[rows],
                &schema.fields().iter().map(|f| f.name().as_str()).collect::<Vec<_>>(),
            )?;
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
            })
        }))
    }

    fn transfers(&self) -> Result<Rows<'_, Transfer>> {
        const ROLES: [Role; 6] =
            [Role::Send, Role::PostSend, Role::CompleteSend, Role::Receive, Role::PostReceive, Role::CompleteReceive];
        let engine = Engine::new(&self.lake.settings)?;
        for table in [Table::Messages, Table::MpiEvents] {
            engine.attach(table.name(), self.lake, &table.schema([]), self.run.files(table))?;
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
    pub fn walk(&self, threads: &[ThreadId], mut visit: impl FnMut(Step) -> Result<()>) -> Result<()> {
        let (mut bursts, mut calls, mut transfers) = (self.bursts(false), self.calls(), self.transfers()?);
        for &thread in threads {
            visit(Step::Thread(thread))?;
            let mut burst = next_of(&mut bursts, thread, |_| true)?;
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
                    while let Some((_, transfer)) = next_of(&mut transfers, thread, |own| own <= seq)? {
                        call.transfers.push(transfer);
                    }
                    visit(Step::Call(call))?;
                } else if let Some((_, done)) = std::mem::replace(&mut burst, next_of(&mut bursts, thread, |_| true)?) {
                    visit(Step::Burst(done))?;
                } else {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// The next row, if it is this thread's and its number is wanted.
pub(super) fn next_of<T>(
    rows: &mut Rows<T>,
    thread: ThreadId,
    is_wanted: impl Fn(i64) -> bool,
) -> Result<Option<(i64, T)>> {
    let row = rows.next_if(|row| row.as_ref().map_or(true, |(id, seq, _)| *id == thread && is_wanted(*seq)));
    Ok(row.transpose()?.map(|(_, seq, row)| (seq, row)))
}

fn pieces(files: &[DataFile]) -> Vec<Range<u64>> {
    let (mut pieces, mut first) = (Vec::new(), 0);
    for file in files {
        let end = first + file.rows;
        pieces.extend((first..end).step_by(ROW_GROUP_ROWS).map(|start| start..end.min(start + ROW_GROUP_ROWS as u64)));
        first = end;
    }
    pieces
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

fn origins(batch: &RecordBatch) -> Result<Vec<usize>> {
    let column = datafusion::arrow::compute::cast(
        batch.get("origin")?,
        &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
    )?;
    let column = column.as_dictionary::<Int32Type>();
    let place =
        |name: Option<&str>| ORIGINS.iter().position(|origin| Some(*origin) == name).unwrap_or(ORIGINS.len() - 1);
    let places: Vec<usize> = column.values().as_string::<i32>().iter().map(place).collect();
    Ok(column.keys().values().iter().map(|&key| places[key as usize]).collect())
}
