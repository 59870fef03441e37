//! Pairs the bursts of two runs by their structure alone, for runs whose counters differ by design.

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;

use super::plan::Plan;
use super::unit::match_unit;
use super::{MergeOptions, UNIT_BURSTS, epochs};
use crate::engine::Sheet;
use crate::lake::{Lake, Run, Table};
use crate::runtime::parallel_map;
use crate::{Error, Result};

/// An empty table with the columns of [`by_structure`].
pub(crate) fn no_twins() -> Result<RecordBatch> {
    RecordBatch::new_empty(Table::Matches.schema([])).project(&[0, 1, 2])?.with("run_seq", Int64Array::new_null(0))
}

/// `rank`, `thread` and `seq` of each burst of the first run, and its twin's `run_seq` or NULL.
pub(crate) fn by_structure(lake: &Lake, runs: [&Run; 2], warnings: &mut Vec<String>) -> Result<RecordBatch> {
    if let Some(empty) = runs.iter().find(|run| run.rows(Table::Bursts) == 0) {
        return Err(Error::Refused(format!("the run {} holds no bursts to match", empty.name)));
    }
    let runs = runs.map(|run| Run { counters: Vec::new(), ..run.clone() });
    let plan = Plan::new(lake, &runs[0], &runs, &MergeOptions::default(), &[])?;
    let batches = parallel_map(plan.workers(), &epochs::units(&plan.epochs, UNIT_BURSTS), |epochs| {
        let unit = match_unit(&plan, epochs.clone(), false)?;
        unit.base.stored.project(&[1, 2, 3])?.with("run_seq", unit.matches[0].run_seq(&unit.base)?)
    })?;
    let twins = concat_batches(&batches[0].schema(), &batches)?;
    let (lonely, [reference, variant]) = (twins.get("run_seq")?.null_count(), &runs);
    warnings.extend(plan.warnings);
    warnings.extend(
        (lonely > 0).then(|| {
            format!("{lonely} bursts of {} have no twin in {}, and are left out", reference.name, variant.name)
        }),
    );
    Ok(twins)
}
