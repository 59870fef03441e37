//! Matches a sample again with shared counters left out, so that their two readings can judge the merge.

use datafusion::arrow::array::{ArrayRef, RecordBatch, new_empty_array};
use datafusion::arrow::datatypes::DataType;

use crate::columnar::{BatchExt, between_calls, constant};
use crate::lake::{Merge, Snapshot};
use crate::matching::{Part, Request, Strategy, Wanted, common_units};
use crate::model::hash;
use crate::runtime::parallel_map;
use crate::{Error, Result};

const SAMPLED_UNITS: usize = 4;
const SAMPLED_UNIT_BURSTS: u64 = 1 << 15;
/// Of all counters and runs together. Beyond it, only some bursts of each unit are compared.
const MAX_READINGS: u64 = 1 << 20;

/// The input of `sql/validate/held_out.sql`.
pub(super) fn readings(snapshot: &Snapshot) -> Result<Vec<RecordBatch>> {
    let manifest = &snapshot.manifest;
    let merge = manifest.merged()?;
    if let Some(stale) = manifest.staleness() {
        return Err(Error::StaleMerge(stale.into()));
    }
    let request = Request { anchors: merge.chosen_anchors.clone(), force: merge.force, ..Request::default() };
    let base = manifest.run(&merge.base)?;
    let without =
        |held_out: &[String]| Strategy::new(&snapshot.lake, base, &manifest.merged_runs(), &request, held_out);
    let anchors: Vec<String> = merge.anchors.values().cloned().collect();
    let usual = without(&[])?;
    let blind = if anchors.is_empty() { None } else { Some(without(&anchors)?) };
    let units = common_units(&usual, blind.as_ref(), SAMPLED_UNIT_BURSTS);
    let sampled: Vec<_> = units.iter().step_by(units.len().div_ceil(SAMPLED_UNITS).max(1)).collect();
    let bursts: u64 = sampled.iter().map(|rows| rows.end - rows.start).sum();
    let per_burst: usize = merge.families.iter().map(|f| f.counters.len() * f.runs.len().saturating_sub(1)).sum();
    let one_in = (bursts * per_burst as u64).div_ceil(MAX_READINGS).max(1);
    let batches = parallel_map(usual.workers(), &sampled, |rows| {
        let matched = |strategy| Part::matched(strategy, rows, merge.estimate);
        let usual_part = matched(&usual)?;
        let blind_part = blind.as_ref().map(matched).transpose()?;
        of_part(merge, &usual_part, blind_part.as_ref(), one_in)
    })?;
    let mut readings = vec![no_readings()?];
    readings.extend(batches.into_iter().flatten());
    Ok(readings)
}

/// `blind` is the same part matched without the anchors. `one_in` so many bursts are taken.
fn of_part(merge: &Merge, usual: &Part, blind: Option<&Part>, one_in: u64) -> Result<Vec<RecordBatch>> {
    let bursts = usual.bursts();
    let is_judged = between_calls(bursts.get("prev_call")?, bursts.get("next_call")?);
    let is_taken = |row: usize| is_judged[row] && hash::add(0, row as u64).is_multiple_of(one_in);
    let is_taken: Vec<bool> = (0..bursts.num_rows()).map(is_taken).collect();
    let mut batches = Vec::new();
    for family in &merge.families {
        let Some((first_run, other_runs)) = family.runs.split_first() else { continue };
        for counter in family.counters.iter().map(|counter| &counter.column) {
            let is_anchor = merge.anchors.values().any(|anchor| anchor == counter);
            let unaided = blind.filter(|_| is_anchor).unwrap_or(usual);
            for run in other_runs {
                let readings = Readings {
                    reference: usual.values(first_run, counter, Wanted::SureReadings)?,
                    held_out: unaided.values(run, counter, Wanted::All)?,
                    sure: usual.values(run, counter, Wanted::SureReadings)?,
                };
                batches.push(readings.batch(run, counter)?.only(&is_taken)?);
            }
        }
    }
    Ok(batches)
}

/// An empty table with the columns of [`readings`].
pub(super) fn no_readings() -> Result<RecordBatch> {
    let none = || new_empty_array(&DataType::Float64);
    Readings { reference: none(), held_out: none(), sure: none() }.batch("", "")
}

struct Readings {
    reference: ArrayRef,
    held_out: ArrayRef,
    sure: ArrayRef,
}

impl Readings {
    fn batch(self, run: &str, counter: &str) -> Result<RecordBatch> {
        let rows = self.sure.len();
        let columns = [
            ("run", constant(run, rows)),
            ("counter", constant(counter, rows)),
            ("reference", self.reference),
            ("held_out", self.held_out),
            ("sure", self.sure),
        ];
        Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?)
    }
}
