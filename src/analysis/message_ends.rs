//! Gives each message of a run the calls at its ends.
//!
//! In SQL this is five joins with `mpi_events`, which take longer than the ingest. But a thread's calls lie in
//! consecutive rows, so a call's row follows from its `seq`.

use datafusion::arrow::array::{Array, Int64Array, RecordBatch};
use rustc_hash::FxHashMap;

use super::by_thread::thread_ids;
use crate::Result;
use crate::columnar::BatchExt;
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
const OF_CALLS: [&str; 6] = ["rank", "thread", "call", "enter_ns", "exit_ns", "polling_ns"];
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
pub(super) fn table(lake: &Lake, run: Option<&Run>) -> Result<RecordBatch> {
    let run = run.filter(|run| run.rows(Table::Messages) > 0);
    let read = |table: Table, columns: &[&str]| {
        lake.read_all_rows(&TableFiles { schema: table.schema([]), files: super::files_of(run, table) }, columns)
    };
    let mut messages = read(Table::Messages, &OF_MESSAGES)?;
    let calls = read(Table::MpiEvents, &OF_CALLS)?;
    let mut rows_of_threads = FxHashMap::<ThreadId, (i64, i64)>::default();
    let mut first = 0;
    for ids in thread_ids(&calls, ["rank", "thread"])?.chunk_by(PartialEq::eq) {
        rows_of_threads.insert(ids[0], (first, ids.len() as i64));
        first += ids.len() as i64;
    }
    for End { name, thread, seq, step, columns } in ENDS {
        let seqs = messages.integers(seq)?;
        let row_of = |(row, id): (usize, ThreadId)| {
            let &(first, count) = rows_of_threads.get(&id)?;
            let seq = seqs.is_valid(row).then(|| seqs.value(row).saturating_add(step))?;
            (0..count).contains(&seq).then(|| first + seq)
        };
        let rows: Int64Array = thread_ids(&messages, thread)?.into_iter().enumerate().map(row_of).collect();
        for column in columns {
            messages = messages.with(&format!("{name}_{column}"), calls.pick(column, &rows)?)?;
        }
    }
    Ok(messages)
}
