//! Each thread's nested loops.

use datafusion::arrow::array::RecordBatch;

use super::loops::{self, Loop};
use crate::Result;
use crate::columnar::{BatchExt, ints, longs, texts};
use crate::engine::{Engine, Query};
use crate::lake::{Lake, ROW_GROUP_ROWS, Run, Table, TableFiles};
use crate::model::ThreadId;
use crate::runtime::{parallel_map, progress};

/// What the search in one file needs.
const WORKER_BYTES: u64 = 128 << 20;

/// A row of `patterns`.
struct Row<'a> {
    run: &'a str,
    id: ThreadId,
    found: Loop,
}

/// The loops in a file that holds whole threads. Peers and sizes are left out: they change within a loop.
fn in_file(lake: &Lake, file: &TableFiles) -> Result<Vec<(ThreadId, Loop)>> {
    let engine = Engine::workspace();
    let query = Query::new("SELECT rank, thread, hash(next_call, next_site) AS symbol FROM rows");
    let mut found = Vec::new();
    let mut end_thread = |id, symbols: &[u64]| found.extend(loops::find(symbols).into_iter().map(|each| (id, each)));
    let mut current = ThreadId::default();
    let mut symbols = Vec::new();
    for start in (0..file.rows()).step_by(ROW_GROUP_ROWS) {
        let rows = start..start + ROW_GROUP_ROWS as u64;
        let bursts = lake.read_rows(file, &[rows], &["rank", "thread", "next_call", "next_site"])?;
        engine.register_batch("rows", &bursts)?;
        let hashed = engine.collect(&query)?;
        let ranks = hashed.integers("rank")?;
        let threads = hashed.integers("thread")?;
        for (row, &symbol) in hashed.integers("symbol")?.values().iter().enumerate() {
            let id = ThreadId { rank: ranks.value(row) as i32, thread: threads.value(row) as i32 };
            if id != current {
                end_thread(current, &symbols);
                symbols.clear();
                current = id;
            }
            symbols.push(symbol as u64);
        }
    }
    end_thread(current, &symbols);
    Ok(found)
}

/// The rows of the `patterns` view.
pub(crate) fn table(lake: &Lake, runs: &[&Run]) -> Result<RecordBatch> {
    let mut files = Vec::new();
    for run in runs {
        for file in run.files.of(Table::Bursts) {
            files.push((&run.name, TableFiles { schema: Table::Bursts.schema([]), files: vec![file.clone()] }));
        }
    }
    let bar = progress::bar("finding loops", Some(files.len() as u64));
    let workers = lake.settings.workers(WORKER_BYTES);
    let loops_by_file = parallel_map(workers, &files, |(_, file)| {
        let loops = in_file(lake, file)?;
        bar.inc(1);
        Ok(loops)
    })?;
    let mut rows = Vec::new();
    for ((run, _), loops) in files.iter().zip(loops_by_file) {
        rows.extend(loops.into_iter().map(|(id, found)| Row { run: run.as_str(), id, found }));
    }
    Ok(RecordBatch::try_from_iter([
        ("run", texts(&rows, |row| Some(row.run))),
        ("rank", ints(&rows, |row| Some(row.id.rank))),
        ("thread", ints(&rows, |row| Some(row.id.thread))),
        ("depth", longs(&rows, |row| Some(row.found.depth as i64))),
        ("first_seq", longs(&rows, |row| Some(row.found.first as i64))),
        ("length", longs(&rows, |row| Some(row.found.length as i64))),
        ("iterations", longs(&rows, |row| Some(row.found.iterations as i64))),
    ])?)
}
