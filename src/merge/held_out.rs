//! Matches a sample again with shared counters left out, so that their two readings can judge the merge.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::arrow::compute::{not, nullif};
use datafusion::arrow::datatypes::DataType;

use super::epochs::Epoch;
use super::plan::Plan;
use super::unit::{Unit, match_unit};
use super::{MergeOptions, epochs};
use crate::ingest::constant;
use crate::lake::{Merge, Snapshot};
use crate::runtime::parallel_map;
use crate::{Error, Result};

const SAMPLED_UNITS: usize = 4;
const SAMPLED_UNIT_BURSTS: u64 = 1 << 15;

/// The input of `sql/validate/held_out.sql`.
pub(crate) fn readings(snapshot: &Snapshot) -> Result<Vec<RecordBatch>> {
    let (manifest, merge) = (&snapshot.manifest, snapshot.manifest.merged()?);
    manifest.staleness().map_or(Ok(()), |stale| Err(Error::Refused(stale)))?;
    let options = MergeOptions { anchor: merge.chosen_anchors.clone(), force: merge.force, ..MergeOptions::default() };
    let runs = manifest.merged_runs();
    let plan = |held_out: &[String]| Plan::new(&snapshot.lake, manifest.run(&merge.base)?, &runs, &options, held_out);
    let anchors: Vec<String> = merge.anchors.values().cloned().collect();
    let (usual, blind) = (plan(&[])?, if anchors.is_empty() { None } else { Some(plan(&anchors)?) });
    // The plans can link other epochs, and so cut other ones. Both can match what neither has cut.
    let is_border = |epoch: &Epoch| {
        blind
            .as_ref()
            .is_none_or(|blind| blind.epochs.binary_search_by_key(&epoch.first_row, |own| own.first_row).is_ok())
    };
    let mut common: Vec<Epoch> = Vec::new();
    for epoch in usual.epochs.iter() {
        match common.last_mut() {
            Some(last) if !is_border(epoch) => last.bursts += epoch.bursts,
            _ => common.push(*epoch),
        }
    }
    let units = epochs::units(&common, SAMPLED_UNIT_BURSTS);
    let sampled = units.iter().step_by(units.len().div_ceil(SAMPLED_UNITS));
    let sampled: Vec<_> = sampled.map(|unit| common[unit.start].first_row..common[unit.end - 1].rows().end).collect();
    let batches = parallel_map(usual.workers(), &sampled, |rows| {
        let matched = |plan| match_unit(plan, with_rows(plan, rows), merge.estimate).map(|unit| (plan, unit));
        of_unit(merge, &matched(&usual)?, blind.as_ref().map(matched).transpose()?.as_ref())
    })?;
    Ok(std::iter::once(no_readings()?).chain(batches.into_iter().flatten()).collect())
}

/// The places of the plan's epochs that hold these rows.
fn with_rows(plan: &Plan, rows: &Range<u64>) -> Range<usize> {
    let place = |row: u64| plan.epochs.partition_point(|epoch| epoch.first_row < row);
    place(rows.start)..place(rows.end)
}

/// `blind` is the unit matched without the anchors.
fn of_unit(merge: &Merge, usual: &(&Plan, Unit), blind: Option<&(&Plan, Unit)>) -> Result<Vec<RecordBatch>> {
    let work = &usual.1.base.work;
    // A thread's start-up and shut-down are not judged.
    let is_outer = not(&usual.1.base.are_between_calls()?.into())?;
    let mut batches = Vec::new();
    for family in merge.families.iter().filter(|family| family.runs.len() > 1) {
        for (counter, run) in
            family.counters.iter().flat_map(|c| family.runs[1..].iter().map(move |run| (&c.column, run)))
        {
            let unaided = blind.filter(|_| merge.anchors.values().any(|anchor| anchor == counter)).unwrap_or(usual);
            let values = |of, run: &str, wanted| offered(of, run, counter, wanted);
            let columns = [
                nullif(&values(usual, &family.runs[0], Wanted::SureReadings)?, &is_outer)?,
                values(unaided, run, Wanted::All)?,
                values(usual, run, Wanted::SureReadings)?,
            ];
            batches.push(batch([run, counter].map(|text| constant(text, work.num_rows())), columns)?);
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

#[derive(Clone, Copy, PartialEq)]
enum Wanted {
    All,
    SureReadings,
}

/// What `run` gives for a counter, and NULL where that is not wanted.
fn offered((plan, unit): &(&Plan, Unit), run: &str, counter: &str, wanted: Wanted) -> Result<ArrayRef> {
    let number = plan.members().position(|member| member.run.name == run).unwrap_or(0);
    for candidate in unit.candidates(number) {
        if let Some(values) = candidate.floats(counter)? {
            let is_unwanted = |id| wanted == Wanted::SureReadings && !candidate.is_trusted_reading(id);
            return Ok(nullif(&values, &(0..values.len()).map(is_unwanted).collect::<Vec<_>>().into())?);
        }
    }
    Err(Error::Refused(format!("the run {run} lacks {counter}; merge again")))
}
