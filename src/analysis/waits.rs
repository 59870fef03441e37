//! Sums up the waiting: the wait states of traces, and the estimates of profiles.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::DataFrame;

use super::causality::{self, Causality};
use super::window::{self, Window};
use super::{define_recorded_threads, united};
use crate::Result;
use crate::columnar::{flags, texts};
use crate::engine::{Engine, Query, module};
use crate::lake::{Run, Snapshot};

/// Each `kind` of `wait_states` in plain words, for the terminal and the report.
pub(crate) const KINDS: [(&str, &str); 11] = [
    ("late_sender", "a receive waits for the send to start"),
    ("late_receiver", "a send waits for the receive to be posted"),
    ("wait_at_barrier", "a barrier waits for the last rank"),
    ("wait_at_nxn", "an all-to-all collective, such as MPI_Allreduce, waits for the last rank"),
    ("early_reduce", "the root of a reduce or gather waits for the last rank"),
    ("late_broadcast", "a broadcast or scatter waits for its root"),
    ("early_scan", "a scan waits for a lower rank"),
    ("late_partition", "a partitioned receive waits for the sender to mark a partition ready"),
    ("wait_at_omp_barrier", "a thread waits for its team at an OpenMP barrier or the end of a parallel region"),
    ("wait_for_omp_lock", "a thread waits for an OpenMP lock"),
    ("idle_worker", "an OpenMP worker is idle outside parallel regions"),
];

/// What is known of one run's waiting.
pub(crate) struct Waiting<'a> {
    pub run: &'a Run,
    pub window: Window,
    /// Its rows of `wait_states`, over the whole run. A profile has none.
    pub states: Option<DataFrame>,
    pub unanalysed: Option<RecordBatch>,
    /// It has something in which waiting would show.
    pub is_seen: bool,
}

impl<'a> Waiting<'a> {
    pub fn of_trace(causality: &Causality<'a>, window: Window) -> Result<Self> {
        Ok(Self {
            run: causality.run,
            states: Some(causality.wait_states()?),
            unanalysed: Some(causality.unanalysed(&window)?),
            is_seen: causality.shows_waiting,
            window,
        })
    }

    pub fn of_profile(run: &'a Run) -> Self {
        Self { run, window: Window::whole(run), states: None, unanalysed: None, is_seen: true }
    }
}

/// The rows of all batches, if there are any batches.
pub(crate) fn joined<'a>(batches: impl Iterator<Item = &'a RecordBatch> + Clone) -> Result<Option<RecordBatch>> {
    let Some(first) = batches.clone().next() else { return Ok(None) };
    Ok(Some(concat_batches(&first.schema(), batches)?))
}

/// A session with the views on waiting, each within its run's window, and `analysed`: the runs whose waiting is seen.
pub(crate) fn session(snapshot: &Snapshot, waiting: &[Waiting]) -> Result<Engine> {
    let engine = Engine::over(snapshot)?.with_functions().with_small_sides_left();
    let windows: Vec<_> = waiting.iter().map(|each| (each.run, &each.window)).collect();
    window::register(&engine, &windows)?;
    define_recorded_threads(&engine, waiting.iter().map(|each| each.run))?;
    let mut states = waiting.iter().filter_map(|each| each.states.clone());
    let all_waits = match states.next() {
        Some(first) => united(first, states.map(Ok))?,
        None => causality::wait_states(&snapshot.lake, &[], &mut Vec::new())?,
    };
    engine.define("all_waits", all_waits)?;
    engine.define("wait_states", engine.plan(&module!("analysis/windowed_waits"))?)?;
    let seen: Vec<&Run> = waiting.iter().filter(|each| each.is_seen).map(|each| each.run).collect();
    let columns = [("run", texts(&seen, |run| Some(&run.name))), ("is_profile", flags(&seen, |run| run.is_profile()))];
    engine.register_batch("analysed", &RecordBatch::try_from_iter(columns)?)?;
    engine.define("partition_overlap", engine.plan(&module!("analysis/partition_overlap"))?)?;

    // The estimate needs whole calls, so it takes those that begin in the window.
    let inner = Engine::over(snapshot)?.with_functions();
    window::register(&inner, &windows)?;
    let calls =
        "SELECT e.* FROM windows JOIN mpi_events AS e ON e.run = windows.run WHERE enter_ns BETWEEN from_ns AND to_ns";
    inner.define("mpi_events", inner.plan(&Query::new(calls))?)?;
    engine.define("wait_profile", inner.plan(&module!("analysis/wait_profile"))?)?;
    Ok(engine)
}
