//! Each thread's nested loops.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch, StringArray};

use super::loops::{self, Loop};
use super::{RunOptions, chosen};
use crate::engine::{Engine, Query, Sheet, module};
use crate::lake::{ROW_GROUP_ROWS, Run, Table};
use crate::model::ThreadId;
use crate::runtime::parallel_map;
use crate::{Error, Lake, Report, Result, progress};

/// The loops in one file, which holds whole threads. Peers and sizes are left out: they change within a loop.
fn in_file(lake: &Lake, run: &Run, file: usize) -> Result<Vec<(ThreadId, Loop)>> {
    let (file, engine) = (&run.files(Table::Bursts)[file..=file], Engine::workspace());
    let (mut found, mut symbols, mut current) = (Vec::new(), Vec::new(), ThreadId::default());
    let mut end_thread =
        |id: ThreadId, symbols: Vec<u64>| found.extend(loops::find(&symbols).into_iter().map(|each| (id, each)));
    for start in (0..file[0].rows).step_by(ROW_GROUP_ROWS) {
        let rows = start..start + ROW_GROUP_ROWS as u64;
        engine.hold("rows", &lake.read_rows(file, &[rows], &["rank", "thread", "next_call", "next_site"])?)?;
        let keyed =
            engine.collect(&Query::new("SELECT rank, thread, key(next_call, next_site) AS symbol FROM rows"))?;
        let (ranks, threads) = (keyed.integers("rank")?, keyed.integers("thread")?);
        for (row, &symbol) in keyed.integers("symbol")?.values().iter().enumerate() {
            let id = ThreadId { rank: ranks.value(row) as i32, thread: threads.value(row) as i32 };
            if id != current {
                end_thread(std::mem::replace(&mut current, id), std::mem::take(&mut symbols));
            }
            symbols.push(symbol as u64);
        }
    }
    end_thread(current, symbols);
    Ok(found)
}

/// The rows of the `patterns` view.
pub(crate) fn table(lake: &Lake, runs: &[&Run]) -> Result<RecordBatch> {
    let files: Vec<(&Run, usize)> =
        runs.iter().flat_map(|&run| (0..run.files(Table::Bursts).len()).map(move |file| (run, file))).collect();
    let bar = progress::bar("finding loops", Some(files.len() as u64));
    let found = parallel_map(lake.settings.workers(128 << 20), &files, |&(run, file)| {
        in_file(lake, run, file).inspect(|_| bar.inc(1))
    })?;
    let rows: Vec<_> = files
        .iter()
        .zip(&found)
        .flat_map(|((run, _), loops)| loops.iter().map(|(id, each)| (&run.name, id, each)))
        .collect();
    let number = |value: fn(&Loop) -> u64| {
        Arc::new(Int64Array::from_iter_values(rows.iter().map(|row| value(row.2) as i64))) as ArrayRef
    };
    Ok(RecordBatch::try_from_iter([
        ("run", Arc::new(StringArray::from_iter_values(rows.iter().map(|row| row.0))) as ArrayRef),
        ("rank", Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.1.rank)))),
        ("thread", Arc::new(Int32Array::from_iter_values(rows.iter().map(|row| row.1.thread)))),
        ("depth", number(|each| each.depth)),
        ("first_seq", number(|each| each.first)),
        ("length", number(|each| each.length)),
        ("iterations", number(|each| each.iterations)),
    ])?)
}

/// Gives each thread's main loop. Formats other than table give the `patterns` view.
pub fn patterns(lake: &Lake, options: &RunOptions) -> Result<Report> {
    lake.read(|snapshot| {
        let (all, engine, mut report) =
            (table(lake, &chosen(snapshot, &options.runs)?)?, Engine::workspace(), Report::default());
        if all.num_rows() == 0 {
            return Err(Error::Refused("no thread repeats a series of calls, so there is no loop to show".to_owned()));
        }
        engine.hold("patterns", &all)?;
        report.text("The loop that covers the most bursts in each thread. `length` is the bursts in one iteration.");
        report.table(engine.collect(&module!("analysis/main_loops"))?);
        report.data = Some(all);
        Ok(report)
    })
}
