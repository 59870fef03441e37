//! Who depends on whom in a run: its messages, collectives and teams of threads, on corrected clocks.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::{DataFrame, lit};

use super::by_thread::thread_ids;
use super::clocks::{Correction, define_empty, keep, pair_and_correct};
use super::window::Window;
use super::{message_ends, over_run, united};
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module};
use crate::lake::{Lake, Run, Table};
use crate::model::ThreadId;
use crate::runtime::counted;
use crate::{Result, Warning, WarningKind};

/// One run, with the tables `collectives`, `clocks` and `transfers`, and the waiting of each kind.
pub(crate) struct Causality<'a> {
    pub(super) run: &'a Run,
    pub(super) engine: Engine,
    /// What was corrected, and what was left out.
    pub notes: Vec<String>,
    /// The dependencies between ranks that can be followed, and those that cannot.
    pub(super) followed: i64,
    pub(super) lost: i64,
    /// It has something in which waiting would show.
    pub shows_waiting: bool,
}

/// With `None`, the tables have no rows.
fn session(lake: &Lake, run: Option<&Run>) -> Result<(Engine, Correction)> {
    let engine = over_run(lake, run)?;
    let correction = pair_and_correct(&engine, run)?;
    engine.define("message_ends", message_ends::table(&engine, lake, run)?)?;
    keep(&engine, run.filter(|run| run.rows(Table::Messages) > 0), "transfers", &module!("analysis/transfers"))?;
    engine.context.deregister_table("message_ends")?;
    // Most runs never poll, and that saves two passes over them.
    let polls = Query::new("SELECT bytes FROM transfers WHERE is_found_by_poll AND polling_ns > 0 LIMIT 1");
    let has_polls = engine.collect(&polls)?.num_rows() > 0;
    keep(&engine, run.filter(|_| has_polls), "polling", &module!("analysis/polling"))?;
    let has_partitions = run.is_some_and(|run| run.rows(Table::PartitionEvents) > 0);
    let define = |name: &str, query: Query, has_rows: bool| {
        if has_rows { engine.define(name, engine.plan(&query)?) } else { define_empty(&engine, name, &query) }
    };
    define("partitions", module!("analysis/partitions"), has_partitions)?;
    keep(&engine, run.filter(|_| has_partitions), "late_partitions", &module!("analysis/late_partitions"))?;
    let has_workers = run.is_some_and(Run::has_workers);
    let openmp_waits = module!("analysis/openmp_waits").bind("duration_ns", run.map_or(0, |run| run.duration_ns));
    define("collective_waits", module!("analysis/collective_waits"), true)?;
    define("openmp_calls", module!("analysis/openmp_calls"), has_workers)?;
    define("crowded_ranks", module!("analysis/crowded_ranks"), has_workers)?;
    define("openmp_waits", openmp_waits, has_workers)?;
    Ok((engine, correction))
}

impl<'a> Causality<'a> {
    pub fn new(lake: &Lake, run: &'a Run) -> Result<Self> {
        let (engine, correction) = session(lake, Some(run))?;
        let mut causality = Self { run, engine, notes: Vec::new(), followed: 0, lost: 0, shows_waiting: false };
        causality.review()?;
        causality.notes.extend(correction.note());
        for note in &mut causality.notes {
            *note = format!("{}: {note}", run.name);
        }
        Ok(causality)
    }

    fn review(&mut self) -> Result<()> {
        let run = self.run;
        let lacks_messages = run.ranks > 1 && run.rows(Table::Messages) + run.rows(Table::PartitionEvents) == 0;
        let query = module!("analysis/wait_faults")
            .bind("lacks_messages", lacks_messages)
            .bind("has_workers", run.has_workers());
        let tally = self.engine.collect(&query)?;
        let kinds = tally.texts("what")?;
        let counts = tally.integers("count")?;
        for (row, fault) in tally.texts("fault")?.iter().enumerate() {
            let (kind, count) = (kinds[row].as_deref(), counts.value(row));
            if count == 0 {
                continue;
            }
            self.shows_waiting |= fault.is_none();
            self.notes.extend(fault.as_ref().map(|fault| left_out(kind, fault, count)));
            match (kind, fault) {
                (Some("openmp" | "polling"), _) => {}
                (Some("message" | "collective"), None) => self.followed += count,
                _ => self.lost += count,
            }
        }
        self.notes.sort();
        Ok(())
    }

    /// The notes, and a warning if the lack of wait states is no proof that nothing waited.
    pub fn warnings(&self) -> Vec<Warning> {
        let name = &self.run.name;
        let unseen = format!(
            "{name} has no paired messages and no collectives with known members, so its waiting cannot be seen"
        );
        WarningKind::Analysis.each(self.notes.iter().cloned().chain((!self.shows_waiting).then_some(unseen))).collect()
    }

    /// Whether the critical path is more than a guess.
    pub fn has_known_path(&self) -> bool {
        self.followed > self.lost
            || (self.shows_waiting && self.run.traced_ranks() == 1)
            || self.run.cpu_threads() == 1
            || self.run.rows(Table::PartitionEvents) > 0
    }

    /// The run's rows of `wait_states`.
    pub fn wait_states(&self) -> Result<DataFrame> {
        let query = module!("analysis/wait_states").bind("run", self.run.name.as_str());
        self.engine.keep(self.engine.plan(&query)?)
    }

    /// The calls in which waiting would not show, with their time.
    pub(super) fn unanalysed(&self, window: &Window) -> Result<RecordBatch> {
        let query = module!("analysis/unanalysed")
            .bind("run", self.run.name.as_str())
            .bind("from_ns", window.from_ns)
            .bind("to_ns", window.to_ns);
        self.engine.collect(&query)
    }

    /// Each thread, with when it begins and ends.
    pub(super) fn lives(&self) -> Result<Vec<(ThreadId, Range<i64>)>> {
        let rows = self.engine.collect(&module!("analysis/thread_ends").bind("duration_ns", self.run.duration_ns))?;
        let begin_ns = rows.integers("begin_ns")?;
        let end_ns = rows.integers("end_ns")?;
        let ids = thread_ids(&rows, ["rank", "thread"])?;
        Ok(ids.into_iter().enumerate().map(|(row, id)| (id, begin_ns.value(row)..end_ns.value(row))).collect())
    }

    /// What is added to each rank's times.
    pub(super) fn offsets_ns(&self) -> Result<Vec<i64>> {
        let clocks = self.engine.collect(&Query::new("SELECT offset_ns FROM clocks ORDER BY rank"))?;
        Ok(clocks.integers("offset_ns")?.values().to_vec())
    }
}

/// Words a row of `sql/analysis/wait_faults.sql`.
fn left_out(kind: Option<&str>, fault: &str, count: i64) -> String {
    match (kind, fault) {
        (Some("collective"), _) => {
            let reason = match fault {
                "unknown" => "the trace does not name their communicators",
                "unfinished" => "the trace ends before every member has entered",
                "rootless" => "the trace does not show their roots",
                "uncompleted" => "the trace does not show which call completes them",
                _ => "the members of their communicator made different numbers of them",
            };
            format!("{count} collective calls are left out, because {reason}")
        }
        (Some("partitioned"), _) => {
            format!("{count} partitioned transfers are left out, because the trace lacks one of their sides")
        }
        (Some("polling"), "useful") => format!(
            "{count}% of the useful time lies inside failed polls, which Extrae records as Running; \
             `mpi_events.missed_ns` has that time"
        ),
        (Some("polling"), _) => format!(
            "polling for {count} late messages is not counted as waiting, because the trace counts failed polls as useful time"
        ),
        (Some("openmp"), _) => format!(
            "the barriers of OpenMP are left out on {}, because a team is nested or has another master than thread 0, \
             and the trace does not say which threads are in it",
            counted(count as usize, "rank")
        ),
        (Some("other"), _) => format!("{count} one-sided calls and neighbourhood collectives are left out"),
        (_, "unrecorded") => format!("{count} point-to-point calls are left out, because the trace has no messages"),
        (_, "unpaired") => {
            format!("{count} messages are left out, because the trace lacks the call at one of their ends")
        }
        _ => format!(
            "{count} messages are left out, because they or others on their channel arrive before they are sent"
        ),
    }
}

/// The view.
pub(super) fn wait_states(lake: &Lake, runs: &[Run], warnings: &mut Vec<Warning>) -> Result<DataFrame> {
    let (no_run, _) = session(lake, None)?;
    let columns = no_run.plan(&module!("analysis/wait_states").bind("run", ""))?;
    let no_rows = no_run.context.read_batch(RecordBatch::new_empty(columns.schema().inner().clone()))?;
    let of_run = |run| {
        let causality = Causality::new(lake, run)?;
        warnings.extend(causality.warnings());
        causality.wait_states()
    };
    united(no_rows, runs.iter().map(of_run))
}

/// The view.
pub(super) fn clock_offsets(lake: &Lake, runs: &[Run]) -> Result<DataFrame> {
    let of_run = |run: Option<&Run>| {
        let engine = over_run(lake, run)?;
        pair_and_correct(&engine, run)?;
        let clocks = engine.plan(&Query::new("SELECT rank, offset_ns FROM clocks"))?;
        let name = run.map_or("", |run| run.name.as_str());
        Ok(clocks.with_column("run", lit(name))?.select_columns(&["run", "rank", "offset_ns"])?)
    };
    united(of_run(runs.first())?, runs.iter().skip(1).map(|run| of_run(Some(run))))
}
