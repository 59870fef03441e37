//! What can be computed from a lake: its views, and the analyses behind them. See `docs/analyses.md`.

pub(crate) mod by_thread;
pub(crate) mod campaign;
pub(crate) mod causality;
mod clocks;
pub(crate) mod clusters;
pub(crate) mod critical_path;
pub(crate) mod differences;
pub(crate) mod disputed_columns;
mod disputed_reads;
pub(crate) mod efficiency;
pub(crate) mod figures;
mod held_out;
pub(crate) mod hotspots;
mod ideal_network;
pub(crate) mod lakes;
pub(crate) mod loop_gains;
mod loops;
pub(crate) mod main_loop;
mod message_ends;
pub(crate) mod patterns;
mod programs;
pub(crate) mod rates;
pub(crate) mod repeats;
mod scaling;
pub(crate) mod statements;
pub(crate) mod subject;
mod totals;
mod twins;
pub(crate) mod validation;
pub(crate) mod view_columns;
pub(crate) mod views;
pub(crate) mod waits;
pub(crate) mod window;

use datafusion::prelude::DataFrame;

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module};
use crate::formats::probe;
use crate::lake::{DataFile, Lake, Run, Snapshot, Table, TableFiles};

/// A session whose tables hold one run without its counters, or with `None` no rows.
fn over_run(lake: &Lake, run: Option<&Run>) -> Result<Engine> {
    let engine = Engine::new(lake)?.with_functions().with_small_sides_left();
    let tables = [
        Table::Bursts,
        Table::MpiEvents,
        Table::Regions,
        Table::Messages,
        Table::Communicators,
        Table::CollectiveRequests,
        Table::PartitionEvents,
    ];
    for table in tables {
        engine.attach(table.name(), lake, &TableFiles { schema: table.schema([]), files: files_of(run, table) })?;
    }
    Ok(engine)
}

/// Adds `recorded_threads` to a session that has the lake's tables, for the sake of these runs.
fn define_recorded_threads<'a>(engine: &Engine, mut runs: impl Iterator<Item = &'a Run>) -> Result<()> {
    let has_workers = runs.any(is_recorded_with_workers);
    let threads = engine.collect(&module!("analysis/recorded_threads").bind("has_workers", has_workers))?;
    engine.register_batch("recorded_threads", &threads)
}

fn is_recorded_with_workers(run: &Run) -> bool {
    run.format == probe::TRACE && run.has_workers()
}

/// A run's threads without the idle ones.
pub(crate) struct BusyThreads {
    pub at_once: usize,
    pub in_all: usize,
}

impl BusyThreads {
    pub fn of(snapshot: &Snapshot, run: &Run) -> Result<Self> {
        let all = run.cpu_threads().max(1) as usize;
        if !is_recorded_with_workers(run) {
            return Ok(Self { at_once: all, in_all: all });
        }
        let engine = Engine::over(snapshot)?;
        define_recorded_threads(&engine, [run].into_iter())?;
        let query = "SELECT max(cores) AS cores, max(workers) AS workers FROM recorded_threads WHERE run = $run";
        let counts = engine.collect(&Query::new(query).bind("run", run.name.as_str()))?;
        let count = |column: &str| -> Result<usize> { Ok(counts.float(column)?.map_or(all, |count| count as usize)) };
        Ok(Self { at_once: count("cores")?, in_all: count("workers")? })
    }
}

fn files_of(run: Option<&Run>, table: Table) -> Vec<DataFile> {
    run.map(|run| run.files.of(table).to_vec()).unwrap_or_default()
}

/// The rows of all frames. The first gives the columns.
fn united(first: DataFrame, rest: impl IntoIterator<Item = Result<DataFrame>>) -> Result<DataFrame> {
    rest.into_iter().try_fold(first, |all, frame| Ok(all.union(frame?)?))
}
