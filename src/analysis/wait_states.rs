//! Wait states, on clocks that have been corrected where causality is broken.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use datafusion::prelude::{DataFrame, lit};

use super::{over_run, united};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Batches, Engine, Query, module};
use crate::lake::{Lake, Run};

/// Constant offsets settle in a few steps. Clocks that drift never do.
const MAX_CLOCK_STEPS: usize = 12;

/// One run, with the tables `collectives`, `clocks`, `collective_waits`, `transfers`, `partitions` and `late_partitions`.
struct Corrected {
    name: String,
    engine: Engine,
    correction: Correction,
}

/// What the moving of the clocks did.
struct Correction {
    /// How many collective calls end before another rank enters, on the clocks as they were.
    violations_before: i64,
    violations_after: i64,
    largest_offset_ns: i64,
}

/// An offset for each rank, and how many violations are left with them.
struct Attempt {
    clocks: RecordBatch,
    violations: i64,
}

/// Makes a query's result the table `name`.
fn keep(engine: &Engine, run: Option<&Run>, name: &str, query: &Query) -> Result<()> {
    match run {
        Some(_) => engine.register_batch(name, &engine.collect(query)?),
        // Only the columns are needed, and optimising these queries takes long even for no rows.
        None => engine.register_batch(name, &RecordBatch::new_empty(engine.plan(query)?.schema().inner().clone())),
    }
}

/// Registers `collectives`, and the `clocks` that fit them.
fn pair_and_correct(engine: &Engine, run: Option<&Run>) -> Result<Correction> {
    let ranks = run.map_or(0, |run| run.ranks);
    keep(engine, run, "collective_calls", &module!("analysis/collective_calls"))?;
    let starts = Query::new("SELECT rank FROM mpi_events WHERE kind = 'other' AND starts_mpi(call)");
    let begins_late = run.is_some() && engine.collect(&starts)?.num_rows() == 0;
    engine.register_batch("clocks", &unmoved_clocks(ranks)?)?;
    pair_collectives(engine, run, begins_late)?;
    let correction = correct_clocks(engine, ranks)?;
    if !begins_late || correction.largest_offset_ns == 0 {
        return Ok(correction);
    }
    // The members were lined up by their times, and those were off.
    pair_collectives(engine, run, begins_late)?;
    correct_clocks(engine, ranks)
}

/// Registers `collectives`. In a run that begins after `MPI_Init`, the members are lined up on `clocks`.
fn pair_collectives(engine: &Engine, run: Option<&Run>, begins_late: bool) -> Result<()> {
    let is_cut = run.is_some_and(|run| run.is_cut);
    let shifts = if begins_late {
        module!("analysis/collective_shifts").bind("is_cut", is_cut)
    } else {
        Query::new("SELECT communicator, rank, n AS shift FROM collective_calls WHERE FALSE")
    };
    keep(engine, run, "collective_shifts", &shifts)?;
    let pairing = module!("analysis/collectives")
        .bind("ranks", run.map_or(0, |run| run.ranks as i64))
        .bind("duration_ns", run.map_or(0, |run| run.duration_ns))
        .bind("is_cut", is_cut);
    keep(engine, run, "collectives", &pairing)
}

fn unmoved_clocks(ranks: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter([
        ("rank", Arc::new(Int32Array::from_iter_values(0..ranks as i32)) as ArrayRef),
        ("offset_ns", Arc::new(Int64Array::from_value(0, ranks))),
    ])?)
}

/// Registers as `clocks` the offsets that leave the fewest violations in `collectives`.
fn correct_clocks(engine: &Engine, ranks: usize) -> Result<Correction> {
    let mut clocks = unmoved_clocks(ranks)?;
    let mut attempts = Vec::new();
    for _ in 0..MAX_CLOCK_STEPS {
        engine.register_batch("clocks", &clocks)?;
        let step = engine.collect(&module!("analysis/clock_step"))?;
        let violations: i64 = step.integers("violations")?.values().iter().sum();
        attempts.push(Attempt { clocks, violations });
        if violations == 0 {
            break;
        }
        clocks = step.select(&["rank", "offset_ns"])?;
    }
    let uncorrected = &attempts[0];
    let best = attempts.iter().min_by_key(|attempt| attempt.violations).unwrap_or(uncorrected);
    engine.register_batch("clocks", &best.clocks)?;
    let offsets = best.clocks.integers("offset_ns")?;
    let highest_ns = offsets.values().iter().copied().max().unwrap_or(0);
    let lowest_ns = offsets.values().iter().copied().min().unwrap_or(0);
    Ok(Correction {
        violations_before: uncorrected.violations,
        violations_after: best.violations,
        largest_offset_ns: highest_ns - lowest_ns,
    })
}

impl Corrected {
    fn new(lake: &Lake, run: Option<&Run>) -> Result<Self> {
        let engine = over_run(lake, run)?;
        let correction = pair_and_correct(&engine, run)?;
        engine.define("collective_waits", engine.plan(&module!("analysis/collective_waits"))?)?;
        engine.define("transfers", engine.plan(&module!("analysis/transfers"))?)?;
        engine.define("partitions", engine.plan(&module!("analysis/partitions"))?)?;
        engine.define("late_partitions", engine.plan(&module!("analysis/late_partitions"))?)?;
        let name = run.map(|run| run.name.clone()).unwrap_or_default();
        Ok(Self { name, engine, correction })
    }

    fn wait_states(&self) -> Result<DataFrame> {
        self.engine.plan(&module!("analysis/wait_states").bind("run", self.name.as_str()))
    }

    fn offsets(&self) -> Result<DataFrame> {
        let clocks = self.engine.plan(&Query::new("SELECT rank, offset_ns FROM clocks"))?;
        Ok(clocks.with_column("run", lit(&self.name))?.select_columns(&["run", "rank", "offset_ns"])?)
    }

    /// Says what was corrected and what was left out. `false` if nothing is left to analyse.
    fn review(&self, warnings: &mut Vec<String>) -> Result<bool> {
        let tally = self.engine.collect(&module!("analysis/wait_faults"))?;
        let kinds = tally.texts("what")?;
        let faults = tally.texts("fault")?;
        let counts = tally.integers("count")?;
        let is_usable = faults.iter().any(Option::is_none);
        let mut notes = Vec::new();
        for (row, fault) in faults.iter().enumerate() {
            if let Some(fault) = fault {
                notes.push(left_out(kinds[row].as_deref(), fault, counts.value(row)));
            }
        }
        notes.sort();
        let Correction { violations_before: before, violations_after: after, largest_offset_ns: by } = self.correction;
        if before > 0 {
            notes.push(format!("{before} collective calls ended before another rank entered; {after} still do with clocks moved by up to {by} ns"));
        }
        warnings.extend(notes.iter().map(|note| format!("{}: {note}", self.name)));
        Ok(is_usable)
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
                _ => "not every member made as many",
            };
            format!("{count} collective calls are left out, because {reason}")
        }
        (Some("partitioned"), _) => {
            format!("{count} partitioned transfers are left out, because the trace lacks one of their sides")
        }
        (_, "unpaired") => {
            format!("{count} messages are left out, because the trace lacks the call at one of their ends")
        }
        _ => format!(
            "{count} messages are left out, because they or others on their channel arrive before they are sent"
        ),
    }
}

/// The rows that `frame` gives for each run, or without any the columns.
fn of_all_runs(lake: &Lake, runs: &[Run], mut frame: impl FnMut(&Corrected) -> Result<DataFrame>) -> Result<DataFrame> {
    let first = frame(&Corrected::new(lake, runs.first())?)?;
    united(first, runs.iter().skip(1).map(|run| frame(&Corrected::new(lake, Some(run))?)))
}

/// The view. Warnings say what it cannot show, since no row is no proof that nothing waited.
pub(super) fn wait_states(lake: &Lake, runs: &[Run], warnings: &mut Vec<String>) -> Result<DataFrame> {
    of_all_runs(lake, runs, |corrected| {
        if !runs.is_empty() && !corrected.review(warnings)? {
            warnings.push(unseen(&corrected.name));
        }
        corrected.wait_states()
    })
}

pub(super) fn unseen(run: &str) -> String {
    format!("{run} has no paired messages and no collectives with known members, so its waiting cannot be seen")
}

pub(super) fn clock_offsets(lake: &Lake, runs: &[Run]) -> Result<DataFrame> {
    of_all_runs(lake, runs, Corrected::offsets)
}

/// One run's wait states, or `None` if it has nothing that could show any.
pub(super) fn reviewed(lake: &Lake, run: &Run, warnings: &mut Vec<String>) -> Result<Option<RecordBatch>> {
    let corrected = Corrected::new(lake, Some(run))?;
    // The messages are needed twice, and they are few beside the calls.
    let transfers = corrected.engine.collect(&Query::new("SELECT * FROM transfers"))?;
    corrected.engine.register_batch("transfers", &transfers)?;
    let is_usable = corrected.review(warnings)?;
    if !is_usable {
        return Ok(None);
    }
    let rows = Batches::of(corrected.wait_states()?)?.concatenated()?;
    Ok(Some(rows))
}
