//! Collects the rows of `partition_events`.

use crate::Result;
use crate::columnar::{constant, ints, longs, texts};
use crate::lake::{DataFile, TableWriter};
use crate::model::ThreadId;
use crate::model::partitioned::{EVENTS, FIELD_COUNT, PARTS, Partitioned};

pub(super) struct PartitionEvents {
    writer: TableWriter,
    /// Each with the number of its call.
    rows: Vec<(ThreadId, Option<i64>, Partitioned)>,
    /// Failed polls, which belong to the next call.
    polls: Vec<Partitioned>,
}

impl PartitionEvents {
    pub fn new(writer: TableWriter) -> Self {
        Self { writer, rows: Vec::new(), polls: Vec::new() }
    }

    /// `seq` is the open call, if there is one.
    #[cold]
    pub fn add(&mut self, id: ThreadId, seq: Option<i64>, event: Partitioned) {
        if seq.is_none() && event.is_failed_poll() { self.polls.push(event) } else { self.rows.push((id, seq, event)) }
    }

    /// A call begins, or with `None` the thread ends.
    #[inline]
    pub fn assign_polls(&mut self, id: ThreadId, seq: Option<i64>) {
        if !self.polls.is_empty() {
            self.rows.extend(self.polls.drain(..).map(|poll| (id, seq, poll)));
        }
    }

    pub fn flush(&mut self, run: &str) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.rows);
        let mut columns = vec![
            ("run", constant(run, rows.len())),
            ("rank", ints(&rows, |(id, ..)| Some(id.rank))),
            ("thread", ints(&rows, |(id, ..)| Some(id.thread))),
            ("seq", longs(&rows, |(_, seq, _)| *seq)),
            ("time_ns", longs(&rows, |(.., event)| Some(event.time_ns))),
            ("event", texts(&rows, |(.., event)| Some(EVENTS[event.event]))),
        ];
        columns.extend((0..FIELD_COUNT).map(|field| (PARTS[field], longs(&rows, |(.., event)| event.fields[field]))));
        self.writer.write(&columns)
    }

    /// Most runs have no such event, and get no file.
    pub fn finish(self) -> Result<Option<DataFile>> {
        (self.writer.rows() > 0).then(|| self.writer.finish()).transpose()
    }
}
