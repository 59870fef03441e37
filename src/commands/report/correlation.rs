//! The correlation of every pair of counters.

use serde_json::{Value, json};

use super::{Page, rounded};
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, listed, module, quoted};
use crate::lake::{Run, RunCounter, Table};
use crate::{Error, Result};

/// Beyond this the cells are too small to read.
const MAX_COUNTERS: usize = 64;
const SAMPLED_BURSTS: u64 = 50_000;
const MIN_BURSTS: usize = 3;

pub(super) fn section(page: &Page) -> Result<Value> {
    let all = &page.subject.counters;
    let counters = &all[..all.len().min(MAX_COUNTERS)];
    if counters.len() < 2 {
        return Err(Error::Refused("a correlation needs two counters".to_owned()));
    }
    let columns =
        counters.iter().zip(0..).map(|(counter, place)| format!(", {}::DOUBLE AS c{place}", quoted(&counter.column)));
    let every = page.subject.run.rows(Table::Bursts).div_ceil(SAMPLED_BURSTS).max(1) as i64;
    let query = module!("report/correlation_sample").fill("counters", columns.collect::<String>()).bind("every", every);
    let sample = |with_estimates: bool| page.engine.collect(&query.clone().bind("with_estimates", with_estimates));
    let sure = sample(false)?;
    let with_estimates = sure.num_rows() < MIN_BURSTS;
    let sample = if with_estimates { sample(true)? } else { sure };
    if sample.num_rows() < MIN_BURSTS {
        return Err(Error::Refused(format!("a correlation needs {MIN_BURSTS} bursts between calls")));
    }
    let (engine, runs) = (Engine::workspace(), page.snapshot.manifest.merged_runs());
    engine.register_batch("sample", &sample)?;
    let mut pairs = Vec::new();
    for (row, counter) in counters.iter().enumerate().skip(1) {
        let both_ways = |column: usize| {
            format!(
                "corr(c{row}, c{column}) AS count{column}, corr(c{row} / useful_ns, c{column} / useful_ns) AS rate{column}"
            )
        };
        let found = engine.collect(&Query::new(format!("SELECT {} FROM sample", listed(0..row, both_ways))))?;
        for (column, other) in counters[..row].iter().enumerate() {
            let [count, rate] = ["count", "rate"].map(|way| found.float(&format!("{way}{column}")).map(rounded));
            let needs_merge = page.subject.is_merged && !runs.iter().any(|run| has_both(run, [counter, other]));
            pairs.push(
                json!({"row": row, "column": column, "count": count?, "rate": rate?, "needs_merge": needs_merge}),
            );
        }
    }
    Ok(json!({"size": counters.len(), "bursts": sample.num_rows(), "with_estimates": with_estimates, "pairs": pairs}))
}

/// Whether the run read both in the same bursts. One that rotates its sets can hold two counters and never do so.
fn has_both(run: &Run, counters: [&RunCounter; 2]) -> bool {
    let [Some(a), Some(b)] = counters.map(|counter| run.counter(&counter.column)) else { return false };
    a.gaps == b.gaps || a.values + b.values > run.rows(Table::Bursts)
}
