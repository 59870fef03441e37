//! Reads a table of one run thread by thread, for the steps that must see each thread's rows in order.

use std::collections::VecDeque;
use std::ops::Range;

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::columnar::BatchExt;
use crate::lake::{DataFile, Lake, TableFiles};
use crate::model::ThreadId;
use crate::runtime::parallel_map;

/// What the work on one thread is taken to need.
const WORKER_BYTES: u64 = 128 << 20;

/// One thread's rows, a few at a time.
pub(crate) type Pieces<'a> = &'a mut dyn Iterator<Item = Result<RecordBatch>>;

/// Gives `work` these columns of each thread. The files are read side by side. A thread of a run lies in one file,
/// and one of `merged` may come in several parts.
pub(crate) fn map_threads<T: Send>(
    lake: &Lake,
    table: &TableFiles,
    columns: &[&str],
    work: impl Fn(ThreadId, Pieces) -> Result<T> + Sync,
) -> Result<Vec<(ThreadId, T)>> {
    let columns = [&["rank", "thread"], columns].concat();
    let of_file = |file: &DataFile| {
        let file = TableFiles { schema: table.schema.clone(), files: vec![file.clone()] };
        let mut reader = Reader { lake, columns: &columns, unread: file.pieces().into(), file, read: VecDeque::new() };
        let mut results = Vec::new();
        while let Some(id) = reader.next_thread()? {
            let result = work(id, &mut std::iter::from_fn(|| reader.next_piece(id).transpose()))?;
            results.push((id, result));
            while reader.next_piece(id)?.is_some() {}
        }
        Ok(results)
    };
    let by_file = parallel_map(lake.settings.workers(WORKER_BYTES), &table.files, of_file)?;
    Ok(by_file.into_iter().flatten().collect())
}

/// The thread of each row, from two columns such as `rank` and `thread`.
pub(super) fn thread_ids(rows: &RecordBatch, [rank, thread]: [&str; 2]) -> Result<Vec<ThreadId>> {
    let ranks = rows.integers(rank)?;
    let threads = rows.integers(thread)?;
    let id = |(&rank, &thread): (&i64, &i64)| ThreadId { rank: rank as i32, thread: thread as i32 };
    Ok(ranks.values().iter().zip(threads.values()).map(id).collect())
}

struct Reader<'a> {
    lake: &'a Lake,
    file: TableFiles,
    columns: &'a [&'a str],
    unread: VecDeque<Range<u64>>,
    read: VecDeque<(ThreadId, RecordBatch)>,
}

impl Reader<'_> {
    fn next_thread(&mut self) -> Result<Option<ThreadId>> {
        if self.read.is_empty()
            && let Some(rows) = self.unread.pop_front()
        {
            let batch = self.lake.read_rows(&self.file, &[rows], self.columns)?;
            let mut first = 0;
            for ids in thread_ids(&batch, ["rank", "thread"])?.chunk_by(PartialEq::eq) {
                self.read.push_back((ids[0], batch.slice(first, ids.len())));
                first += ids.len();
            }
        }
        Ok(self.read.front().map(|(id, _)| *id))
    }

    fn next_piece(&mut self, id: ThreadId) -> Result<Option<RecordBatch>> {
        if self.next_thread()? != Some(id) {
            return Ok(None);
        }
        Ok(self.read.pop_front().map(|(_, piece)| piece))
    }
}
