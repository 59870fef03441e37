//! Says how far the merged counters can be trusted.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::prelude::DataFrame;

use super::held_out;
use crate::Result;
use crate::columnar::table_of;
use crate::engine::{Batches, Engine, RIGHT_SHARE, module, quoted};
use crate::lake::{Repeats, RunCounter, Snapshot};

/// The `validation` view. Its inputs are added to `engine`, which holds the lake's tables.
pub(super) fn view(engine: &Engine, snapshot: &Snapshot, with_rows: bool) -> Result<DataFrame> {
    let readings = if with_rows { held_out::readings(snapshot)? } else { vec![held_out::no_readings()?] };
    engine.register_batch("readings", &concat_batches(&readings[0].schema(), &readings)?)?;
    engine.register_batch("held_out", &engine.collect(&module!("validate/held_out"))?)?;
    engine.register_batch("drifts", &drifts(engine, snapshot, with_rows)?)?;
    let outvoted = snapshot.manifest.merged()?.outvoted.iter().map(|run| vec![run.as_str().into()]);
    engine.register_batch("outvoted", &table_of(&["run"], outvoted)?)?;
    let counters = snapshot.manifest.merged()?.verdict().counters.into_iter();
    let disputed = counters.filter(|counter| matches!(counter.repeats, Repeats::Disputed { .. }));
    engine.register_batch("disputed", &table_of(&["counter"], disputed.map(|counter| vec![counter.column.into()]))?)?;
    engine.plan(&module!("views/validation").bind("max_noise", RIGHT_SHARE))
}

fn drifts(engine: &Engine, snapshot: &Snapshot, with_rows: bool) -> Result<RecordBatch> {
    let counters: Vec<_> = snapshot.manifest.merged()?.counters().filter(|_| with_rows).zip(0..).collect();
    let total = |(counter, place): &(&RunCounter, usize)| {
        format!(", count({0}) AS count{place}, sum({0}::DOUBLE) AS sum{place}", quoted(&counter.column))
    };
    let mut drifts = vec![RecordBatch::new_empty(Arc::new(Schema::new(vec![
        Field::new("run", DataType::Utf8, true),
        Field::new("counter", DataType::Utf8, true),
        Field::new("drift", DataType::Float64, true),
    ])))];
    let runs = snapshot.manifest.merged()?.runs.keys().map(|run| vec![run.as_str().into()]);
    engine.register_batch("merged_runs", &table_of(&["run"], runs)?)?;
    for table in ["merged", "bursts"].into_iter().filter(|_| !counters.is_empty()) {
        let totals = module!("validate/totals")
            .fill("table", table)
            .fill("totals", counters.iter().map(total).collect::<String>());
        engine.register_batch(&format!("{table}_totals"), &engine.collect(&totals)?)?;
    }
    for (counter, place) in counters {
        let query = module!("validate/drift").fill("count", format!("count{place}")).fill("sum", format!("sum{place}"));
        let rows = engine.collect(&query.bind("counter", counter.column.as_str()))?;
        let columns = rows
            .columns()
            .iter()
            .zip(drifts[0].schema_ref().fields())
            .map(|(column, field)| cast(column, field.data_type()));
        drifts.push(RecordBatch::try_new(drifts[0].schema(), columns.collect::<Result<_, _>>()?)?);
    }
    Ok(concat_batches(&drifts[0].schema(), &drifts)?)
}

/// A session in which `validation` has been computed, once, beside the `readings` that it rests on.
pub(crate) fn with_validation(snapshot: &Snapshot) -> Result<Engine> {
    let engine = Engine::over(snapshot)?.with_functions();
    engine.register_batch("validation", &Batches::of(view(&engine, snapshot, true)?)?.concatenated()?)?;
    Ok(engine)
}
