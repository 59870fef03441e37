//! The correlation of every pair of counters.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use super::absence::{Shown, nothing};
use super::{Page, rounded};
use crate::Result;
use crate::columnar::{BatchExt, Cell, table_of};
use crate::engine::{Query, Workspace, listed, module, quoted};
use crate::lake::{Run, RunCounter, Table};

/// Beyond this the cells are too small to read.
const MAX_COUNTERS: usize = 64;
const SAMPLED_BURSTS: u64 = 50_000;
/// Any two points lie on a line.
const MIN_BURSTS: usize = 3;

pub(super) fn section(page: &Page) -> Shown<Value> {
    let all = &page.subject.counters;
    let counters = &all[..all.len().min(MAX_COUNTERS)];
    if counters.len() < 2 {
        return Err(nothing("a correlation needs two counters"));
    }
    let bursts = sample(page, counters)?;
    if bursts.num_rows() < MIN_BURSTS {
        return Err(nothing(format!("a correlation needs {MIN_BURSTS} bursts between calls")));
    }
    let pairs = pairs(page, counters, &bursts)?;
    Ok(json!({"size": counters.len(), "bursts": bursts.num_rows(), "pairs": pairs}))
}

/// Some bursts, with the readings of their counters as `c0`, `c1` and so on. An estimate is NULL.
fn sample(page: &Page, counters: &[RunCounter]) -> Result<RecordBatch> {
    let every = page.subject.run.rows(Table::Bursts).div_ceil(SAMPLED_BURSTS).max(1) as i64;
    let families = if page.subject.is_merged { page.snapshot.manifest.merged()?.families.as_slice() } else { &[] };
    let mut columns = String::new();
    let mut used_families = BTreeSet::new();
    for (place, counter) in counters.iter().enumerate() {
        let mut value = format!("b.{}::DOUBLE", quoted(&counter.column));
        if let Some(family) = families.iter().position(|family| family.counters.contains(counter)) {
            value = format!("CASE WHEN e.f{family} IS NOT TRUE THEN {value} END");
            used_families.insert(family);
        }
        columns += &format!(", {value} AS c{place}");
    }
    if used_families.is_empty() {
        return page.engine.collect(&module!("report/plain_sample").fill("counters", columns).bind("every", every));
    }

    let row_of = |&family: &usize| {
        vec![(family as u64).into(), Cell::from(families[family].runs.first().cloned()), (family as u64).into()]
    };
    let engine = &page.engine;
    engine.register_batch(
        "families",
        &table_of(&["family", "first_run", "counter"], used_families.iter().map(row_of))?,
    )?;
    engine.define("provenance", engine.plan(&module!("views/provenance"))?)?;
    let flags: String =
        used_families.iter().map(|family| format!(", bool_or(counter = {family}) AS f{family}")).collect();
    engine.collect(
        &module!("report/correlation_sample").fill("flags", flags).fill("counters", columns).bind("every", every),
    )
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
            let bursts = correlations.integer(&format!("bursts{column}"))?.unwrap_or(0);
            let if_enough = |r: Option<f64>| rounded(r.filter(|_| bursts >= MIN_BURSTS as i64));
            let count = if_enough(correlations.float(&format!("count{column}"))?);
            let rate = if_enough(correlations.float(&format!("rate{column}"))?);
            let needs_merge = page.subject.is_merged && !runs.iter().any(|run| has_both(run, counter, other));
            pairs.push(json!({"row": row, "column": column, "bursts": bursts, "count": count, "rate": rate, "needs_merge": needs_merge}));
        }
    }
    Ok(pairs)
}

/// Correlates one counter with each before it, as counts and as rates, over the bursts that have both.
fn row_query(row: usize) -> Query {
    let both_ways = |column: usize| {
        let count = format!("corr(c{row}, c{column}) AS count{column}");
        let rate = format!("corr(c{row} / useful_ns, c{column} / useful_ns) AS rate{column}");
        format!("{count}, {rate}, count(c{row} + c{column}) AS bursts{column}")
    };
    Query::new(format!("SELECT {} FROM sample", listed(0..row, both_ways)))
}

/// Whether the run read both in the same bursts. One that rotates its sets can hold two counters and never do so.
fn has_both(run: &Run, one: &RunCounter, other: &RunCounter) -> bool {
    let Some(one) = run.counter(&one.column) else { return false };
    let Some(other) = run.counter(&other.column) else { return false };
    one.gaps == other.gaps || one.values + other.values > run.rows(Table::Bursts)
}
