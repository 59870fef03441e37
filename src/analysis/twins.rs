//! Pairs the bursts of two runs by their structure alone, for runs whose counters differ by design.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::prelude::DataFrame;

use crate::columnar::BatchExt;
use crate::engine::Engine;
use crate::lake::{Lake, Run, Table};
use crate::matching::{Part, Request, Strategy, UNIT_BURSTS, common_units};
use crate::runtime::parallel_map;
use crate::{Error, Result, Warning, WarningKind};

/// The units that are matched before their twins are put aside.
const UNITS_PER_WORKER: usize = 8;

/// An empty table with the columns of [`by_structure`].
pub(super) fn no_twins() -> Result<RecordBatch> {
    RecordBatch::new_empty(Table::Matches.schema([])).select(&["rank", "thread", "seq", "run_seq"])
}

/// `rank`, `thread` and `seq` of each burst of the first run, and its twin's `run_seq` or NULL.
pub(super) fn by_structure(
    engine: &Engine,
    lake: &Lake,
    runs: [&Run; 2],
    warnings: &mut Vec<Warning>,
) -> Result<DataFrame> {
    for run in runs {
        if run.require_events()?.rows(Table::Bursts) == 0 {
            return Err(Error::Mismatch(format!("the run {} holds no bursts to match", run.name)));
        }
    }
    let [reference, variant] = runs.map(|run| Run { counters: Vec::new(), ..run.clone() });
    let strategy = Strategy::new(lake, &reference, &[&reference, &variant], &Request::default(), &[])?;
    let schema = no_twins()?.schema();
    let of_unit = |rows: &Range<u64>| {
        let part = Part::matched(&strategy, rows, false)?;
        let twins = part.bursts().select(&["rank", "thread", "seq"])?.with("run_seq", part.run_seq(&variant.name)?)?;
        Ok(RecordBatch::try_new(schema.clone(), twins.columns().to_vec())?)
    };
    let units = common_units(&strategy, None, UNIT_BURSTS);
    let mut lonely = 0;
    let of_units = |units: &[Range<u64>]| {
        let batches = parallel_map(strategy.workers(), units, of_unit)?;
        let twins = concat_batches(&schema, &batches)?;
        lonely += twins.get("run_seq")?.null_count();
        Ok(twins)
    };
    let batches = units.chunks(UNITS_PER_WORKER * strategy.workers()).map(of_units);
    let twins = engine.keep_batches(schema.clone(), batches)?;
    warnings.extend(WarningKind::Matching.each(strategy.warnings));
    if lonely > 0 {
        let (reference, variant) = (&reference.name, &variant.name);
        warnings.push(
            WarningKind::Matching
                .says(format!("{lonely} bursts of {reference} have no twin in {variant}, and are left out")),
        );
    }
    Ok(twins)
}
