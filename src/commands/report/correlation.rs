//! The correlation of every pair of counters.

use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use super::{Page, rounded};
use crate::columnar::BatchExt;
use crate::engine::{Query, Workspace, listed, module, quoted};
use crate::lake::{Run, RunCounter, Table};
use crate::{Error, Result};

/// Beyond this the cells are too small to read.
const MAX_COUNTERS: usize = 64;
const SAMPLED_BURSTS: u64 = 50_000;
/// Any two points lie on a line.
const MIN_BURSTS: usize = 3;

/// Some bursts, with their counters as `c0`, `c1` and so on.
struct Sample {
    bursts: RecordBatch,
    with_estimates: bool,
}

pub(super) fn section(page: &Page) -> Result<Value> {
    let all = &page.subject.counters;
    let counters = &all[..all.len().min(MAX_COUNTERS)];
    if counters.len() < 2 {
        return Err(Error::Refused("a correlation needs two counters".to_owned()));
    }
    let Sample { bursts, with_estimates } = sample(page, counters)?;
    let pairs = pairs(page, counters, &bursts)?;
    Ok(json!({"size": counters.len(), "bursts": bursts.num_rows(), "with_estimates": with_estimates, "pairs": pairs}))
}

/// Estimates are taken only where there are too few bursts without them.
fn sample(page: &Page, counters: &[RunCounter]) -> Result<Sample> {
    let mut columns = String::new();
    for (place, counter) in counters.iter().enumerate() {
        columns += &format!(", {}::DOUBLE AS c{place}", quoted(&counter.column));
    }
    let every = page.subject.run.rows(Table::Bursts).div_ceil(SAMPLED_BURSTS).max(1) as i64;
    let query = module!("report/correlation_sample").fill("counters", columns).bind("every", every);
    for with_estimates in [false, true] {
        let bursts = page.engine.collect(&query.clone().bind("with_estimates", with_estimates))?;
        if bursts.num_rows() >= MIN_BURSTS {
            return Ok(Sample { bursts, with_estimates });
        }
    }
    Err(Error::Refused(format!("a correlation needs {MIN_BURSTS} bursts between calls")))
}

/// The cells below the diagonal.
fn pairs(page: &Page, counters: &[RunCounter], sample: &RecordBatch) -> Result<Vec<Value>> {
    let workspace = Workspace::new();
    workspace.set("sample", sample);
    let runs = page.snapshot.manifest.merged_runs();
    let mut pairs = Vec::new();
    for (row, counter) in counters.iter().enumerate().skip(1) {
        let correlations = workspace.collect(&row_query(row))?;
        for (column, other) in counters[..row].iter().enumerate() {
            let count = rounded(correlations.float(&format!("count{column}"))?);
            let rate = rounded(correlations.float(&format!("rate{column}"))?);
            let needs_merge = page.subject.is_merged && !runs.iter().any(|run| has_both(run, counter, other));
            pairs.push(json!({"row": row, "column": column, "count": count, "rate": rate, "needs_merge": needs_merge}));
        }
    }
    Ok(pairs)
}

/// Correlates one counter with each before it, as counts and as rates.
fn row_query(row: usize) -> Query {
    let both_ways = |column: usize| {
        let count = format!("corr(c{row}, c{column}) AS count{column}");
        let rate = format!("corr(c{row} / useful_ns, c{column} / useful_ns) AS rate{column}");
        format!("{count}, {rate}")
    };
    Query::new(format!("SELECT {} FROM sample", listed(0..row, both_ways)))
}

/// Whether the run read both in the same bursts. One that rotates its sets can hold two counters and never do so.
fn has_both(run: &Run, one: &RunCounter, other: &RunCounter) -> bool {
    let Some(one) = run.counter(&one.column) else { return false };
    let Some(other) = run.counter(&other.column) else { return false };
    one.gaps == other.gaps || one.values + other.values > run.rows(Table::Bursts)
}
