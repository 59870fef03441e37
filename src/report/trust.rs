//! The verdict, each run's coverage, and the agreement between runs.

use serde_json::{Value, json};

use super::absence::{Shown, nothing};
use super::{Page, objects};
use crate::Result;
use crate::analysis::validation;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::{Disputes, Merge};

/// In all scatter plots together.
const MAX_POINTS: usize = 20_000;
const MAX_POINTS_PER_PLOT: usize = 2000;

pub(super) fn section(page: &Page) -> Shown<Value> {
    if !page.subject.is_merged {
        return Err(nothing("the page shows one run as it was measured"));
    }
    let merge = page.snapshot.manifest.merged()?;
    let engine = validation::with_validation(Engine::over(page.snapshot)?, page.snapshot)?;
    let agreement = agreement(&engine, merge, &page.disputes)?;
    let coverage = engine.collect(&module!("report/coverage"))?;
    Ok(json!({
        "judgement": merge.verdict().judgement.name(),
        "verdict": merge.verdict().lines(),
        "warnings": merge.warnings,
        "excluded": merge.excluded,
        "coverage": objects(&coverage)?,
        "agreement": agreement,
    }))
}

/// A scatter plot for each counter of each run that could be compared with another.
fn agreement(engine: &Engine, merge: &Merge, disputes: &Disputes) -> Result<Vec<Value>> {
    let compared = engine.collect(&module!("validate/counters").bind("base", merge.base.as_str()))?;
    let mut plots = objects(&compared)?;
    plots.retain(|plot| !plot["held_out_error_%"].is_null());
    let points_per_plot = (MAX_POINTS / plots.len().max(1)).clamp(1, MAX_POINTS_PER_PLOT);
    let pairs = engine.collect(&module!("report/pairs").bind("points", points_per_plot as i64))?;
    let runs = pairs.texts("run")?;
    let counters = pairs.texts("counter")?;
    let reference = pairs.floats("reference")?;
    let held_out = pairs.floats("held_out")?;
    for plot in &mut plots {
        let run = plot["run"].as_str();
        let counter = plot["counter"].as_str();
        let own =
            (0..pairs.num_rows()).filter(|&pair| runs[pair].as_deref() == run && counters[pair].as_deref() == counter);
        let points: Value = own.map(|pair| json!([reference.value(pair), held_out.value(pair)])).collect();
        let reference_run = json!(counter.and_then(|column| first_run_with(merge, column)));
        let label = json!(counter.map(|column| disputes.label(column, &[column])));
        plot["label"] = label;
        plot["points"] = points;
        plot["reference"] = reference_run;
    }
    Ok(plots)
}

fn first_run_with<'a>(merge: &'a Merge, column: &str) -> Option<&'a String> {
    let family = merge.families.iter().find(|family| family.counters.iter().any(|counter| counter.column == column))?;
    family.runs.first()
}
