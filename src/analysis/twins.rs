//! Pairs the bursts of two runs by their structure alone, for runs whose counters differ by design.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;

use crate::columnar::BatchExt;
use crate::lake::{Lake, Run, Table};
use crate::matching::{Part, Request, Strategy, UNIT_BURSTS, common_units};
use crate::runtime::parallel_map;
use crate::{Error, Result};

/// An empty table with the columns of [`by_structure`].
pub(super) fn no_twins() -> Result<RecordBatch> {
    RecordBatch::new_empty(Table::Matches.schema([])).select(&["rank", "thread", "seq", "run_seq"])
}

/// `rank`, `thread` and `seq` of each burst of the first run, and its twin's `run_seq` or NULL.
pub(super) fn by_structure(lake: &Lake, runs: [&Run; 2], warnings: &mut Vec<String>) -> Result<RecordBatch> {
    for run in runs {
        if run.require_events()?.rows(Table::Bursts) == 0 {
            return Err(Error::Refused(format!("the run {} holds no bursts to match", run.name)));
        }
    }
    let [reference, variant] = runs.map(|run| Run { counters: Vec::new(), ..run.clone() });
    let strategy = Strategy::new(lake, &reference, &[&reference, &variant], &Request::default(), &[])?;
    let batches = parallel_map(strategy.workers(), &common_units(&strategy, None, UNIT_BURSTS), |rows| {
        let part = Part::matched(&strategy, rows, false)?;
        part.bursts().select(&["rank", "thread", "seq"])?.with("run_seq", part.run_seq(&variant.name)?)
    })?;
    let twins = concat_batches(&batches[0].schema(), &batches)?;
    warnings.extend(strategy.warnings);
    let lonely = twins.get("run_seq")?.null_count();
    if lonely > 0 {
        let (reference, variant) = (&reference.name, &variant.name);
        warnings.push(format!("{lonely} bursts of {reference} have no twin in {variant}, and are left out"));
    }
    Ok(twins)
}
