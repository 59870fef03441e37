//! Says how far the merged counters can be trusted.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::prelude::DataFrame;

use crate::engine::{Batches, Engine, Query, RIGHT_SHARE, module, quoted};
use crate::lake::{Repeats, RunCounter, Snapshot};
use crate::merge::held_out;
use crate::output::table_of;
use crate::{Lake, Report, Result, progress};

/// Gives a verdict on the merge, with each run's coverage and each counter's errors. Formats other than
/// table give the `validation` view.
pub fn validate(lake: &Lake) -> Result<Report> {
    lake.read(|snapshot| {
        let _bar = progress::bar("validating", None);
        let (merge, engine) = (snapshot.manifest.merged()?, with_validation(snapshot)?);
        let mut report = Report::default();
        report.text(merge.verdict().lines().join("\n"));
        report.table(engine.collect(&module!("validate/coverage"))?);
        let counters = engine.collect(&module!("validate/counters").bind("base", merge.base.as_str()))?;
        if counters.num_rows() > 0 {
            report.table(counters);
            report.text(
                "left_out_error: how far two runs' readings differ when the counter is left out of the matching.\n\
                 noise: the same in pairs that are sure.\n\
                 total_difference: the total in `merged` against the total in that run.\n\
                 The view `validation` calls these held_out_error, floor and drift.",
            );
        }
        report.data =
            Some(engine.collect(&Query::new("SELECT * FROM validation ORDER BY kind DESC, run, method, counter"))?);
        report.warnings = merge.warnings.clone();
        Ok(report)
    })
}

/// The `validation` view. Its inputs are added to `engine`, which holds the lake's tables.
pub(crate) fn view(engine: &Engine, snapshot: &Snapshot, with_rows: bool) -> Result<DataFrame> {
    let readings = if with_rows { held_out::readings(snapshot)? } else { vec![held_out::no_readings()?] };
    engine.hold("readings", &concat_batches(&readings[0].schema(), &readings)?)?;
    engine.hold("held_out", &engine.collect(&module!("validate/held_out"))?)?;
    engine.hold("drifts", &drifts(engine, snapshot, with_rows)?)?;
    let outvoted = snapshot.manifest.merged()?.outvoted.iter().map(|run| vec![run.as_str().into()]);
    engine.hold("outvoted", &table_of(&["run"], outvoted)?)?;
    let counters = snapshot.manifest.merged()?.verdict().counters.into_iter();
    let disputed = counters.filter(|counter| matches!(counter.repeats, Repeats::Disputed { .. }));
    engine.hold("disputed", &table_of(&["counter"], disputed.map(|counter| vec![counter.column.into()]))?)?;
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
    engine.hold("merged_runs", &table_of(&["run"], runs)?)?;
    for table in ["merged", "bursts"].into_iter().filter(|_| !counters.is_empty()) {
        let totals = module!("validate/totals")
            .fill("table", table)
            .fill("totals", counters.iter().map(total).collect::<String>());
        engine.hold(&format!("{table}_totals"), &engine.collect(&totals)?)?;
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
    engine.hold("validation", &Batches::of(view(&engine, snapshot, true)?)?.concatenated()?)?;
    Ok(engine)
}
