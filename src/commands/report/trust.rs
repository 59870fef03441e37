//! The verdict, each run's coverage, and the agreement between runs.

use serde_json::{Value, json};

use super::{Page, objects};
use crate::analysis::validation;
use crate::columnar::BatchExt;
use crate::engine::module;
use crate::{Error, Result};

/// In all scatter plots together, and in one.
const MAX_POINTS: [usize; 2] = [20_000, 2000];

pub(super) fn section(page: &Page) -> Result<Value> {
    let manifest = &page.snapshot.manifest;
    let merge = manifest.merged()?;
    if !page.subject.is_merged {
        let why = manifest.staleness().unwrap_or_else(|| "the page shows one run as it was measured".to_owned());
        return Err(Error::Refused(why));
    }
    let engine = validation::with_validation(page.snapshot)?;
    let mut agreement = objects(&engine.collect(&module!("validate/counters").bind("base", merge.base.as_str()))?)?;
    agreement.retain(|row| !row["left_out_error_%"].is_null());
    let points = (MAX_POINTS[0] / agreement.len().max(1)).clamp(1, MAX_POINTS[1]);
    let pairs = engine.collect(&module!("report/pairs").bind("points", points as i64))?;
    let (runs, counters) = (pairs.texts("run")?, pairs.texts("counter")?);
    let (reference, held_out) = (pairs.floats("reference")?, pairs.floats("held_out")?);
    for row in &mut agreement {
        let (run, counter) = (row["run"].as_str(), row["counter"].as_str());
        let own =
            (0..pairs.num_rows()).filter(|&pair| runs[pair].as_deref() == run && counters[pair].as_deref() == counter);
        let family =
            merge.families.iter().find(|family| family.counters.iter().any(|c| Some(c.column.as_str()) == counter));
        let points: Value = own.map(|pair| json!([reference.value(pair), held_out.value(pair)])).collect();
        (row["points"], row["reference"]) = (points, json!(family.and_then(|family| family.runs.first())));
    }
    Ok(json!({
        "verdict": merge.verdict().lines(),
        "warnings": merge.warnings,
        "coverage": objects(&engine.collect(&module!("report/coverage"))?)?,
        "agreement": agreement,
    }))
}
