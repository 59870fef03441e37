//! Matches a sample again with shared counters left out, so that their two readings can judge the merge.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::arrow::compute::kernels::cmp::neq;
use datafusion::arrow::compute::{is_null, nullif};
use datafusion::arrow::datatypes::DataType;

use super::offer::Offer;
use super::plan::Plan;
use super::unit::{Unit, match_unit};
use super::{MergeOptions, epochs};
use crate::engine::Sheet;
use crate::ingest::constant;
use crate::lake::Snapshot;
use crate::{Error, Result};

const SAMPLED_UNITS: usize = 4;
const SAMPLED_UNIT_BURSTS: u64 = 1 << 15;
const SURE: f64 = 0.99;

/// The input of `sql/validate/held_out.sql`.
pub(crate) fn readings(snapshot: &Snapshot) -> Result<Vec<RecordBatch>> {
    let (manifest, merge) = (&snapshot.manifest, snapshot.manifest.merged()?);
    manifest.staleness().map_or(Ok(()), |stale| Err(Error::Refused(stale)))?;
    let options = MergeOptions { anchor: merge.chosen_anchors.clone(), force: merge.force, ..MergeOptions::default() };
    let runs = manifest.traced_runs();
    let plan = |held_out: &[String]| Plan::new(&snapshot.lake, manifest.run(&merge.base)?, &runs, &options, held_out);
    let anchors: Vec<String> = merge.anchors.values().cloned().collect();
    let (usual, blind) = (plan(&[])?, if anchors.is_empty() { None } else { Some(plan(&anchors)?) });
    let units = epochs::units(&usual.epochs, SAMPLED_UNIT_BURSTS);
    let mut batches = vec![no_readings()?];
    for epochs in units.iter().step_by(units.len().div_ceil(SAMPLED_UNITS)) {
        let matched = |plan| match_unit(plan, epochs.clone(), merge.estimate).map(|unit| (plan, unit));
        let (usual, blind) = (matched(&usual)?, blind.as_ref().map(matched).transpose()?);
        let [prev, next] =
            ["prev_call", "next_call"].map(|call| usual.1.base.work.get(call).and_then(|calls| Ok(is_null(calls)?)));
        // A thread's start-up and shut-down are not judged.
        let is_outer = neq(&prev?, &next?)?;
        for family in merge.families.iter().filter(|family| family.runs.len() > 1) {
            for (counter, run) in
                family.counters.iter().flat_map(|c| family.runs[1..].iter().map(move |run| (&c.column, run)))
            {
                let unaided = blind.as_ref().filter(|_| anchors.contains(counter)).unwrap_or(&usual);
                let values = |of, run: &str, min_confidence| offered(of, run, counter, min_confidence);
                let columns = [
                    nullif(&values(&usual, &family.runs[0], SURE)?, &is_outer)?,
                    values(unaided, run, 0.0)?,
                    values(&usual, run, SURE)?,
                ];
                batches.push(batch([run, counter].map(|text| constant(text, usual.1.base.len())), columns)?);
            }
        }
    }
    Ok(batches)
}

/// An empty table with the columns of [`readings`].
pub(crate) fn no_readings() -> Result<RecordBatch> {
    batch([constant("", 0), constant("", 0)], std::array::from_fn(|_| new_empty_array(&DataType::Float64)))
}

fn batch(names: [ArrayRef; 2], values: [ArrayRef; 3]) -> Result<RecordBatch> {
    let columns = ["run", "counter", "reference", "held_out", "sure"].into_iter().zip(names.into_iter().chain(values));
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?)
}

/// What `run` gives for a counter, and NULL where it is less sure than `min_confidence`.
fn offered((plan, unit): &(&Plan, Unit), run: &str, counter: &str, min_confidence: f64) -> Result<ArrayRef> {
    let partner = plan.partners.iter().position(|partner| partner.member.run.name == run);
    let offers: &[Offer] = partner.map_or(&unit.own, |partner| &unit.matches[partner].offers);
    for offer in offers {
        if let Some(values) = offer.sure(counter, min_confidence)? {
            return Ok(Arc::new(values));
        }
    }
    Err(Error::Refused(format!("the run {run} lacks {counter}; merge again")))
}
