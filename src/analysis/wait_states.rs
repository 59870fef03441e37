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

/// One run, with the tables `collectives`, `clocks`, `transfers`, `partitions` and `late_partitions`.
struct Corrected {
    name: String,
    engine: Engine,
    /// How many collective calls end before another rank enters, before the correction and after it.
    violations: [i64; 2],
    largest_offset_ns: i64,
}

impl Corrected {
    fn new(lake: &Lake, run: Option<&Run>) -> Result<Self> {
        let (engine, ranks) = (over_run(lake, run)?, run.map_or(0, |run| run.ranks));
        engine.register_batch(
            "collectives",
            &engine.collect(&module!("analysis/collectives").bind("ranks", ranks as i64))?,
        )?;
        let mut clocks = RecordBatch::try_from_iter([
            ("rank", Arc::new(Int32Array::from_iter_values(0..ranks as i32)) as ArrayRef),
            ("offset_ns", Arc::new(Int64Array::from_value(0, ranks))),
        ])?;
        let mut tried: Vec<(i64, RecordBatch)> = Vec::new();
        while tried.len() < MAX_CLOCK_STEPS && tried.last().is_none_or(|(violations, _)| *violations > 0) {
            engine.register_batch("clocks", &clocks)?;
            let next = engine.collect(&module!("analysis/clock_step"))?;
            tried.push((
                next.integers("violations")?.values().iter().sum(),
                std::mem::replace(&mut clocks, next.project(&[0, 1])?),
            ));
        }
        let (left, best) = tried.iter().fold(&tried[0], |best, next| if next.0 < best.0 { next } else { best });
        engine.register_batch("clocks", best)?;
        engine.define("transfers", engine.plan(&module!("analysis/transfers"))?)?;
        engine.define("partitions", engine.plan(&module!("analysis/partitions"))?)?;
        engine.define("late_partitions", engine.plan(&module!("analysis/late_partitions"))?)?;
        let offsets = best.integers("offset_ns")?;
        let largest_offset_ns =
            offsets.values().iter().max().zip(offsets.values().iter().min()).map_or(0, |(high, low)| high - low);
        Ok(Self {
            name: run.map(|run| run.name.clone()).unwrap_or_default(),
            engine,
            violations: [tried[0].0, *left],
            largest_offset_ns,
        })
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
        let (counts, mut is_usable) = (self.engine.collect(&module!("analysis/wait_faults"))?, false);
        let mut notes = Vec::new();
        for ((what, fault), count) in
            counts.texts("what")?.iter().zip(counts.texts("fault")?).zip(counts.integers("count")?.values())
        {
            notes.push(match (what.as_deref(), fault.as_deref()) {
                (_, None) => {
                    is_usable = true;
                    continue;
                }
                (Some("collective"), _) => {
                    format!("{count} collective calls are left out, because not every member made as many")
                }
                (Some("partitioned"), _) => {
                    format!("{count} partitioned transfers are left out, because the trace lacks one of their sides")
                }
                (_, Some("unpaired")) => {
                    format!("{count} messages are left out, because the trace lacks the call at one of their ends")
                }
                _ => format!(
                    "{count} messages are left out, because they or others on their channel arrive before they are sent"
                ),
            });
        }
        notes.sort();
        let [before, after] = self.violations;
        if before > 0 {
            let by = self.largest_offset_ns;
            notes.push(format!("{before} collective calls ended before another rank entered; {after} still do with clocks moved by up to {by} ns"));
        }
        warnings.extend(notes.iter().map(|note| format!("{}: {note}", self.name)));
        Ok(is_usable)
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
    corrected.engine.register_batch("transfers", &corrected.engine.collect(&Query::new("SELECT * FROM transfers"))?)?;
    corrected.review(warnings)?.then(|| Batches::of(corrected.wait_states()?)?.concatenated()).transpose()
}
