//! Gives each message of a run the calls at its ends.
//!
//! In SQL this is five joins with `mpi_events`, which take longer than the ingest. But a thread's calls lie in
//! consecutive rows, so a call's row follows from its `seq`.

use std::ops::Range;

use datafusion::arrow::array::{Array, Int64Array, RecordBatch};
use datafusion::prelude::DataFrame;
use rustc_hash::FxHashMap;

use super::by_thread::{Pieces, map_threads, thread_ids};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::Engine;
use crate::lake::{Lake, Run, Table, TableFiles};
use crate::model::ThreadId;

const OF_MESSAGES: [&str; 11] = [
    "src_rank",
    "src_thread",
    "dst_rank",
    "dst_thread",
    "communicator",
    "tag",
    "bytes",
    "send_post_seq",
    "send_done_seq",
    "recv_post_seq",
    "recv_done_seq",
];
const OF_CALLS: [&str; 4] = ["call", "enter_ns", "exit_ns", "polling_ns"];
/// What those take of a call.
const CALL_BYTES: u64 = 28;
const SENDER: [&str; 2] = ["src_rank", "src_thread"];
const RECEIVER: [&str; 2] = ["dst_rank", "dst_thread"];

/// A call that concerns a message.
struct End {
    /// What its columns begin with.
    name: &'static str,
    thread: [&'static str; 2],
    /// It lies `step` calls after the one in this column.
    seq: &'static str,
    step: i64,
    columns: &'static [&'static str],
}

const ENDS: [End; 5] = [
    End { name: "send_post", thread: SENDER, seq: "send_post_seq", step: 0, columns: &["call", "enter_ns"] },
    End { name: "send_done", thread: SENDER, seq: "send_done_seq", step: 0, columns: &["call", "enter_ns", "exit_ns"] },
    End { name: "recv_post", thread: RECEIVER, seq: "recv_post_seq", step: 0, columns: &["enter_ns"] },
    End {
        name: "recv_done",
        thread: RECEIVER,
        seq: "recv_done_seq",
        step: 0,
        columns: &["call", "enter_ns", "exit_ns", "polling_ns"],
    },
    End {
        name: "before_recv",
        thread: RECEIVER,
        seq: "recv_post_seq",
        step: -1,
        columns: &["call", "enter_ns", "exit_ns", "polling_ns"],
    },
];

/// The messages, with a column such as `send_post_enter_ns` for each of [`ENDS`]. Without a run it has no rows.
pub(super) fn table(engine: &Engine, lake: &Lake, run: Option<&Run>) -> Result<DataFrame> {
    let run = run.filter(|run| run.rows(Table::Messages) > 0);
    let stored = |table: Table| TableFiles { schema: table.schema([]), files: super::files_of(run, table) };
    let events = stored(Table::MpiEvents);
    let _memory = engine.reserve(CALL_BYTES * events.rows())?;
    let calls = Calls::read(lake, &events)?;
    let messages = stored(Table::Messages);
    let with_ends = |rows: &[Range<u64>]| calls.beside(lake.read_rows(&messages, rows, &OF_MESSAGES)?);
    let pieces = messages.pieces().into_iter().map(|rows| with_ends(&[rows]));
    engine.keep_batches(with_ends(&[])?.schema(), pieces)
}

/// All calls of a run.
struct Calls {
    columns: RecordBatch,
    rows_of_threads: FxHashMap<ThreadId, Range<i64>>,
}

impl Calls {
    fn read(lake: &Lake, events: &TableFiles) -> Result<Self> {
        // One at a time, because reading holds a column twice.
        let mut columns = RecordBatch::new_empty(events.schema.clone()).select(&[])?;
        for name in OF_CALLS {
            columns = columns.beside(&lake.read_all_rows(events, &[name])?)?;
        }
        let count = |_, pieces: Pieces| pieces.map(|piece| Ok(piece?.num_rows() as i64)).sum::<Result<i64>>();
        let mut rows_of_threads = FxHashMap::default();
        let mut first = 0;
        for (id, count) in map_threads(lake, events, &[], count)? {
            rows_of_threads.insert(id, first..first + count);
            first += count;
        }
        Ok(Self { columns, rows_of_threads })
    }

    fn beside(&self, mut messages: RecordBatch) -> Result<RecordBatch> {
        for End { name, thread, seq, step, columns } in ENDS {
            let seqs = messages.integers(seq)?;
            let row_of = |(message, id): (usize, ThreadId)| {
                let own = self.rows_of_threads.get(&id)?;
                let seq = seqs.is_valid(message).then(|| seqs.value(message).saturating_add(step))?;
                Some(own.start.saturating_add(seq)).filter(|row| own.contains(row))
            };
            let rows: Int64Array = thread_ids(&messages, thread)?.into_iter().enumerate().map(row_of).collect();
            for column in columns {
                messages = messages.with(&format!("{name}_{column}"), self.columns.pick(column, &rows)?)?;
            }
        }
        Ok(messages)
    }
}
