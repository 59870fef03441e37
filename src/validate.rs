//! Says how far the merged counters can be trusted.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{cast, concat_batches};
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::prelude::DataFrame;

use crate::engine::{Batches, Engine, Query, Sheet, module, quoted};
use crate::lake::{RunCounter, Snapshot};
use crate::merge::held_out;
use crate::{Lake, Report, Result, progress};

/// Gives a verdict on the merge, with each run's coverage and each counter's errors. Formats other than
/// table give the `validation` view.
pub fn validate(lake: &Lake) -> Result<Report> {
    lake.read(|snapshot| {
        let _bar = progress::bar("validating", None);
        let (merge, engine) = (snapshot.manifest.merged()?, with_validation(snapshot)?);
        let mut report = Report::default();
        report.text(verdict(&engine)?);
        report.table(engine.collect(&module!("validate/coverage"))?);
        let counters = engine.collect(&module!("validate/counters").bind("base", merge.base.as_str()))?;
        if counters.num_rows() > 0 {
            report.table(counters);
            report.text(
                "held_out_error: the difference between two runs' readings when the matching does not look at them.\n\
                 floor: the same in pairs that are sure, which is the counter's own noise.\n\
                 drift: the total in `merged` against the total in that run.",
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
    engine.plan(&module!("views/validation"))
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

pub(crate) fn verdict(engine: &Engine) -> Result<String> {
    let figures = engine.collect(&module!("validate/verdict"))?;
    let figure = |name| figures.float(name).map(|value| 100.0 * value.unwrap_or(0.0));
    let (right, drift) = (figure("expected_right")?, figure("worst_drift")?);
    let judgement = if right >= 90.0 && drift <= 5.0 {
        "the merged counters can be trusted burst by burst"
    } else if drift <= 10.0 && figure("missing")? <= 10.0 {
        "trust sums and averages, and single bursts only where `confidence` is high"
    } else {
        "do not rely on this merge, except where `confidence` is high"
    };
    let mut lines = vec![
        format!("Verdict: {judgement}."),
        format!(
            "Rows that hold {right:.1}% of the time are expected to be right. {:.1}% of the time has estimates, and {:.1}% lacks a value.",
            figure("estimated")?,
            figure("missing")?
        ),
    ];
    if let Some(Some(noisy)) = figures.texts("noisy")?.first() {
        lines.push(format!(
            "These vary by more than 10% between runs even where the match is sure, so use their averages: {noisy}."
        ));
    }
    if figure("checks")? == 0.0 {
        lines.push(
            "No two runs share a counter, so nothing could be checked. Record PAPI_TOT_INS in every run.".to_owned(),
        );
    }
    Ok(lines.join("\n"))
}
