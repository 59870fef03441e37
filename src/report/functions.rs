//! The functions and the loops that hold the time, with their counters, and their shares over time.

use datafusion::arrow::array::{RecordBatch, StringArray};
use serde_json::{Value, json};

use super::absence::{Shown, nothing};
use super::{MAX_SPOTS, Page, objects};
use crate::Result;
use crate::analysis::critical_path::Stretch;
use crate::analysis::figures::FIGURES;
use crate::analysis::hotspots::{MIN_SAMPLES, Scope, Unit, has_only_samples, places, total_of};
use crate::analysis::rates::{IPC, USEFUL_NS};
use crate::analysis::window::Window;
use crate::columnar::BatchExt;
use crate::engine::module;
use crate::lake::{Run, Table};
use crate::runtime::short_name;

/// A slice of time should have so many samples, and there are at most so many slices.
const SAMPLES_IN_SLICE: u64 = 2 * MIN_SAMPLES;
const MAX_SLICES: u64 = 100;

/// What the page shows below a row: its rates, and the figures that follow from them.
pub(super) fn columns(page: &Page, scope: &Scope) -> Vec<Value> {
    let rates = scope.rates.iter().filter(|rate| rate.name != IPC);
    let rates = rates.map(|rate| json!({"column": rate.name, "name": page.label(&rate.above)}));
    rates.chain(figures(scope)).collect()
}

fn figures(scope: &Scope) -> Vec<Value> {
    let known = FIGURES.iter().filter(|figure| scope.figures.iter().any(|rate| rate.name == figure.name));
    let described = |name: &str, words: &str| json!({"column": name, "name": scope.disputes.heading(name, words), "is_figure": true});
    known.map(|figure| described(figure.name, figure.words)).collect()
}

/// Without instructions, a function's sums say more than its rates.
fn columns_of_samples(page: &Page, scope: &Scope) -> Vec<Value> {
    if scope.roles.divisor() != USEFUL_NS {
        return columns(page, scope);
    }
    let total = |column: &String| json!({"column": total_of(column), "name": page.label(column)});
    scope.counters.iter().map(|counter| total(&counter.column)).chain(figures(scope)).collect()
}

fn first_rows(rows: &RecordBatch) -> Result<Vec<Value>> {
    let rows = rows.slice(0, rows.num_rows().min(MAX_SPOTS));
    let names: StringArray = rows.texts("function")?.iter().map(|name| name.as_deref().map(short_name)).collect();
    objects(&rows.with("short_name", names)?.with("place", StringArray::from(places(&rows)?))?)
}

pub(super) fn section(page: &Page, path: Option<&[Stretch]>, others: &[(&Run, Window)]) -> Shown<Value> {
    let run = page.subject.run;
    if run.rows(Table::Samples) == 0 {
        return Err(nothing("the run has no samples"));
    }
    let scope = Scope::of_samples(page.snapshot, &page.subject, &page.window, path, Unit::Function)?;
    let (functions, basis) = scope.by_samples(Unit::Function, others)?;
    let mut loops = Vec::new();
    if run.rows(Table::Loops) > 0 {
        loops = first_rows(&scope.by_samples(Unit::Loop, others)?.0)?;
    }
    if functions.num_rows() == 0 {
        return Err(nothing("no sample lies in a burst here"));
    }
    Ok(json!({
        "rows": first_rows(&functions)?,
        "is_the_only_source": has_only_samples(run),
        "loops": loops,
        "samples": basis.samples,
        "gap": basis.gap(),
        "lack": basis.lack(),
        "has_ipc": scope.has_ipc(),
        "rates": columns_of_samples(page, &scope),
        "divisor": page.label(scope.roles.divisor()),
        "over_time": over_time(&scope, &page.window, basis.samples)?,
    }))
}

/// NULL where the samples are too few for two slices.
fn over_time(scope: &Scope, window: &Window, samples: u64) -> Result<Value> {
    let slices = (samples / SAMPLES_IN_SLICE).min(MAX_SLICES) as i64;
    if slices < 2 {
        return Ok(Value::Null);
    }
    let slice_ns = round_up(window.length_ns() / slices + 1);
    let slices = window.length_ns() / slice_ns + 1;
    scope.define_thinned()?;
    let query = module!("report/function_shares").bind("from_ns", window.from_ns).bind("slice_ns", slice_ns);
    let shares = scope.engine.collect(&query)?;
    let names: StringArray = shares.texts("function")?.iter().map(|name| name.as_deref().map(short_name)).collect();
    let shares = objects(&shares.with("short_name", names)?)?;
    Ok(json!({"from_ns": window.from_ns, "slice_ns": slice_ns, "slices": slices, "shares": shares}))
}

/// The next number with a single digit before its zeros.
fn round_up(number: i64) -> i64 {
    let unit = 10i64.pow(number.max(1).ilog10());
    (number + unit - 1) / unit * unit
}
