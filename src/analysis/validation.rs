//! Says how far the merged counters can be trusted.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::DataFrame;

use super::{held_out, totals};
use crate::Result;
use crate::columnar::table_of;
use crate::engine::{Batches, Engine, RIGHT_SHARE, module};
use crate::lake::{Repeats, RunCounter, Snapshot, Table, TableFiles};

/// The `validation` view. Its inputs are added to `engine`, which holds the lake's tables.
pub(super) fn view(engine: &Engine, snapshot: &Snapshot, with_rows: bool) -> Result<DataFrame> {
    let readings = if with_rows { held_out::readings(snapshot)? } else { vec![held_out::no_readings()?] };
    engine.define("readings", engine.keep_batches(readings[0].schema(), readings.into_iter().map(Ok))?)?;
    engine.register_batch("held_out", &engine.collect(&module!("validate/held_out"))?)?;
    let merge = snapshot.manifest.merged()?;
    engine.register_batch("drifts", &drifts(engine, snapshot, with_rows)?)?;
    let outvoted = merge.outvoted.iter().map(|run| vec![run.as_str().into()]);
    engine.register_batch("outvoted", &table_of(&["run"], outvoted)?)?;
    let counters = merge.verdict().counters.into_iter();
    let disputed = counters.filter(|counter| matches!(counter.repeats, Repeats::Disputed { .. }));
    engine.register_batch("disputed", &table_of(&["counter"], disputed.map(|counter| vec![counter.column.into()]))?)?;
    engine.plan(&module!("views/validation").bind("max_noise", RIGHT_SHARE))
}

fn drifts(engine: &Engine, snapshot: &Snapshot, with_rows: bool) -> Result<RecordBatch> {
    let Snapshot { lake, manifest, .. } = snapshot;
    let totals_of = |run: &str, mut table: TableFiles, counters: Vec<&RunCounter>| {
        table.files.retain(|_| with_rows);
        let columns: Vec<&str> = counters.iter().map(|counter| counter.column.as_str()).collect();
        totals::of(lake, run, &table, &columns)
    };
    let in_merged = totals_of("", manifest.table(Table::Merged), manifest.merged()?.counters().collect())?;
    let mut in_runs = Vec::new();
    for run in manifest.merged_runs() {
        in_runs.push(totals_of(&run.name, run.table(Table::Bursts), run.counters.iter().collect())?);
    }
    engine.register_batch("in_runs", &concat_batches(&in_merged.schema(), &in_runs)?)?;
    engine.register_batch("in_merged", &in_merged)?;
    engine.collect(&module!("validate/drift"))
}

/// Adds `validation` to a session over the lake, computed once, beside the `readings` that it rests on.
pub(crate) fn with_validation(engine: Engine, snapshot: &Snapshot) -> Result<Engine> {
    let engine = engine.with_functions().with_small_sides_left();
    let validation = Batches::of(view(&engine, snapshot, true)?)?.concatenated()?;
    engine.register_batch("validation", &validation)?;
    Ok(engine)
}
