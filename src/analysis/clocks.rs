//! Pairs up a run's collectives, and moves the ranks' clocks where those break causality.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Int32Array, Int64Array, RecordBatch};

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module};
use crate::lake::Run;

/// Constant offsets settle in a few steps. Clocks that drift never do.
const MAX_CLOCK_STEPS: usize = 12;

/// What the moving of the clocks did.
pub(super) struct Correction {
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
pub(super) fn keep(engine: &Engine, run: Option<&Run>, name: &str, query: &Query) -> Result<()> {
    match run {
        Some(_) => engine.define(name, engine.keep(engine.plan(query)?)?),
        None => define_empty(engine, name, query),
    }
}

/// A table with only the columns of a query, since optimising these takes long even for no rows.
pub(super) fn define_empty(engine: &Engine, name: &str, query: &Query) -> Result<()> {
    engine.register_batch(name, &RecordBatch::new_empty(engine.plan(query)?.schema().inner().clone()))
}

/// Registers `collectives`, and the `clocks` that fit them.
pub(super) fn pair_and_correct(engine: &Engine, run: Option<&Run>) -> Result<Correction> {
    let ranks = run.map_or(0, |run| run.ranks);
    let any_size = Query::new(
        "SELECT rank FROM mpi_events WHERE kind = 'collective' AND (bytes_sent > 0 OR bytes_received > 0) LIMIT 1",
    );
    let has_sizes = run.is_some() && engine.collect(&any_size)?.num_rows() > 0;
    keep(engine, run, "collective_calls", &module!("analysis/collective_calls").bind("has_sizes", has_sizes))?;
    keep(engine, run, "lifecycle", &module!("analysis/lifecycle"))?;
    let starts = Query::new("SELECT rank FROM lifecycle WHERE NOT is_finalize");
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

impl Correction {
    pub fn note(&self) -> Option<String> {
        let Self { violations_before: before, violations_after: after, largest_offset_ns: by } = self;
        (*before > 0).then(|| {
            format!("the ranks' clocks disagree: {before} collective calls ended before another rank entered; {after} still do after shifting the clocks by up to {by} ns")
        })
    }
}
