//! Collects the rows of `partition_events`.

use crate::Result;
use crate::columnar::{constant, ints, longs, texts};
use crate::lake::TableWriter;
use crate::model::ThreadId;
use crate::model::partitioned::{EVENTS, FIELD_COUNT, PARTS, Partitioned};

pub(super) struct PartitionEvents {
    pub writer: TableWriter,
    rows: Vec<Row>,
    /// Failed polls, which belong to the next call.
    polls: Vec<Partitioned>,
}

struct Row {
    id: ThreadId,
    /// The number of its call.
    seq: Option<i64>,
    event: Partitioned,
}

impl PartitionEvents {
    pub fn new(writer: TableWriter) -> Self {
        Self { writer, rows: Vec::new(), polls: Vec::new() }
    }

    /// `seq` is the open call, if there is one.
    #[cold]
    pub fn add(&mut self, id: ThreadId, seq: Option<i64>, event: Partitioned) {
        if seq.is_none() && event.is_failed_poll() {
            self.polls.push(event)
        } else {
            self.rows.push(Row { id, seq, event })
        }
    }

    /// A call begins, or with `None` the thread ends.
    #[inline]
    pub fn assign_polls(&mut self, id: ThreadId, seq: Option<i64>) {
        if !self.polls.is_empty() {
            self.rows.extend(self.polls.drain(..).map(|event| Row { id, seq, event }));
        }
    }

    pub fn flush(&mut self, run: &str) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.rows);
        let mut columns = vec![
            ("run", constant(run, rows.len())),
            ("rank", ints(&rows, |row| Some(row.id.rank))),
            ("thread", ints(&rows, |row| Some(row.id.thread))),
            ("seq", longs(&rows, |row| row.seq)),
            ("time_ns", longs(&rows, |row| Some(row.event.time_ns))),
            ("event", texts(&rows, |row| Some(EVENTS[row.event.event]))),
        ];
        for (field, &name) in PARTS[..FIELD_COUNT].iter().enumerate() {
            columns.push((name, longs(&rows, |row| row.event.fields[field])));
        }
        self.writer.write(&columns)
    }
}
