//! Replays a run on a network that takes no time. Each thread keeps its time outside MPI, and waits only for others.

use rustc_hash::FxHashMap;

use super::by_thread::{Pieces, map_threads, thread_ids};
use super::causality::Causality;
use super::window::Window;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::module;
use crate::lake::{Lake, Table};
use crate::model::ThreadId;

/// What the replay holds in memory, for each call and for each message.
const CALL_BYTES: u64 = 8;
const MESSAGE_BYTES: u64 = 64;

/// A thread that calls MPI.
#[derive(Default)]
struct Thread {
    /// For each call, the time in the window that was spent outside MPI before it.
    work_ns: Vec<i64>,
    /// All its time in MPI within the window.
    mpi_ns: i64,
    /// How long it has waited so far in the replay.
    waited_ns: i64,
}

/// How long the window would last. `None` if the trace does not show who depends on whom.
pub(super) fn runtime_ns(lake: &Lake, causality: &Causality, window: &Window) -> Result<Option<i64>> {
    let run = causality.run;
    if run.traced_ranks() > 1 && causality.lost >= causality.followed {
        return Ok(None);
    }
    let calls = run.table(Table::MpiEvents);
    let _memory = causality.engine.reserve(CALL_BYTES * calls.rows() + MESSAGE_BYTES * run.rows(Table::Messages))?;
    let threads = map_threads(lake, &calls, &["kind", "enter_ns", "exit_ns"], |_, pieces| Thread::new(pieces, window))?;
    let mut threads: FxHashMap<ThreadId, Thread> = threads.into_iter().collect();
    replay(causality, &mut threads)?;

    let mut last_end_ns = window.from_ns;
    let mut longest_ns = 0;
    for (id, life) in causality.lives()? {
        last_end_ns = last_end_ns.max(life.end);
        if let Some(thread) = threads.get(&id) {
            longest_ns = longest_ns.max(window.overlap_ns(0, life.end) - thread.mpi_ns + thread.waited_ns);
        }
    }
    // No network is to blame for what follows the last thread's end.
    Ok(Some(longest_ns + window.overlap_ns(last_end_ns, window.to_ns)))
}

fn replay(causality: &Causality, threads: &mut FxHashMap<ThreadId, Thread>) -> Result<()> {
    let mut signals_ns = FxHashMap::<i64, i64>::default();
    for events in causality.engine.stream(&module!("analysis/dependencies"))? {
        let events = events?;
        let seqs = events.integers("seq")?;
        let signals = events.integers("signal")?;
        let gives = events.flags("gives")?;
        for (row, id) in thread_ids(&events, ["rank", "thread"])?.iter().enumerate() {
            let Some(thread) = threads.get_mut(id) else { continue };
            let Some(&work_ns) = thread.work_ns.get(seqs.value(row) as usize) else { continue };
            let signal_ns = signals_ns.entry(signals.value(row)).or_default();
            if gives[row] {
                *signal_ns = (*signal_ns).max(work_ns + thread.waited_ns);
            } else {
                thread.waited_ns = thread.waited_ns.max(*signal_ns - work_ns);
            }
        }
    }
    Ok(())
}

impl Thread {
    fn new(pieces: Pieces, window: &Window) -> Result<Self> {
        let mut thread = Self::default();
        for piece in pieces {
            let piece = piece?;
            let is_io = piece.equal_to("kind", "io")?;
            let exit_ns = piece.integers("exit_ns")?;
            for ((&enter_ns, exit_ns), is_io) in piece.integers("enter_ns")?.values().iter().zip(&exit_ns).zip(is_io) {
                thread.work_ns.push(window.overlap_ns(0, enter_ns) - thread.mpi_ns);
                if !is_io {
                    thread.mpi_ns += window.overlap_ns(enter_ns, exit_ns.unwrap_or(window.to_ns));
                }
            }
        }
        Ok(thread)
    }
}
