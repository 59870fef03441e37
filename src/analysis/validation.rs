//! Says how far the merged counters can be trusted.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::prelude::DataFrame;

use super::held_out;
use crate::Result;
use crate::columnar::table_of;
use crate::engine::{Batches, Engine, RIGHT_SHARE, module, quoted};
use crate::lake::{Merge, Repeats, RunCounter, Snapshot};

/// The `validation` view. Its inputs are added to `engine`, which holds the lake's tables.
pub(super) fn view(engine: &Engine, snapshot: &Snapshot, with_rows: bool) -> Result<DataFrame> {
    let readings = if with_rows { held_out::readings(snapshot)? } else { vec![held_out::no_readings()?] };
    engine.register_batch("readings", &concat_batches(&readings[0].schema(), &readings)?)?;
    engine.register_batch("held_out", &engine.collect(&module!("validate/held_out"))?)?;
    let merge = snapshot.manifest.merged()?;
    engine.register_batch("drifts", &drifts(engine, merge, with_rows)?)?;
    let outvoted = merge.outvoted.iter().map(|run| vec![run.as_str().into()]);
    engine.register_batch("outvoted", &table_of(&["run"], outvoted)?)?;
    let counters = merge.verdict().counters.into_iter();
    let disputed = counters.filter(|counter| matches!(counter.repeats, Repeats::Disputed { .. }));
    engine.register_batch("disputed", &table_of(&["counter"], disputed.map(|counter| vec![counter.column.into()]))?)?;
    engine.plan(&module!("views/validation").bind("max_noise", RIGHT_SHARE))
}

fn drifts(engine: &Engine, merge: &Merge, with_rows: bool) -> Result<RecordBatch> {
    let counters: Vec<&RunCounter> = if with_rows { merge.counters().collect() } else { Vec::new() };
    let runs = merge.runs.keys().map(|run| vec![run.as_str().into()]);
    engine.register_batch("merged_runs", &table_of(&["run"], runs)?)?;
    if !counters.is_empty() {
        register_totals(engine, &counters)?;
    }
    let schema = Arc::new(Schema::new(vec![
        Field::new("run", DataType::Utf8, true),
        Field::new("counter", DataType::Utf8, true),
        Field::new("drift", DataType::Float64, true),
    ]));
    let mut drifts = vec![RecordBatch::new_empty(schema.clone())];
    for (place, counter) in counters.iter().enumerate() {
        let query = module!("validate/drift").fill("count", format!("count{place}")).fill("sum", format!("sum{place}"));
        let rows = engine.collect(&query.bind("counter", counter.column.as_str()))?;
        drifts.push(cast_to(&schema, &rows)?);
    }
    Ok(concat_batches(&schema, &drifts)?)
}

/// Registers `merged_totals` and `bursts_totals`, with a count and a sum for each counter, named by its place.
fn register_totals(engine: &Engine, counters: &[&RunCounter]) -> Result<()> {
    let mut totals = String::new();
    for (place, counter) in counters.iter().enumerate() {
        let column = quoted(&counter.column);
        totals += &format!(", count({column}) AS count{place}, sum({column}::DOUBLE) AS sum{place}");
    }
    for table in ["merged", "bursts"] {
        let query = module!("validate/totals").fill("table", table).fill("totals", totals.as_str());
        engine.register_batch(&format!("{table}_totals"), &engine.collect(&query)?)?;
    }
    Ok(())
}

fn cast_to(schema: &SchemaRef, rows: &RecordBatch) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (column, field) in rows.columns().iter().zip(schema.fields()) {
        columns.push(cast(column, field.data_type())?);
    }
    Ok(RecordBatch::try_new(schema.clone(), columns)?)
}

/// A session in which `validation` has been computed, once, beside the `readings` that it rests on.
pub(crate) fn with_validation(snapshot: &Snapshot) -> Result<Engine> {
    let engine = Engine::over(snapshot)?.with_functions();
    let validation = Batches::of(view(&engine, snapshot, true)?)?.concatenated()?;
    engine.register_batch("validation", &validation)?;
    Ok(engine)
}
