//! Computes the target for one lake's bursts, and judges which of them are kept.

use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::{Expr, cast, ident, lit};

use super::DatasetOptions;
use super::features::Selection;
use crate::analysis::statements::with_suggestions;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::{RunCounter, Snapshot};
use crate::{Result, runtime};

pub(super) const DEFAULT_MIN_DURATION_NS: u64 = 10_000;
/// The values of `dropped_by`, in the order in which they apply.
pub(super) const FILTERS: [&str; 7] =
    ["startup_shutdown", "min_duration", "where", "missing", "estimated", "min_confidence", "not_finite"];

/// One lake, with its view `judged`.
pub(super) struct Contribution {
    pub snapshot: Snapshot,
    pub engine: Engine,
    /// The rows and the useful time that each filter dropped, and last those that stay.
    pub tally: [(u64, f64); FILTERS.len() + 1],
    pub span_ns: (f64, f64),
}

impl Contribution {
    pub fn kept(&self) -> (u64, f64) {
        self.tally[FILTERS.len()]
    }
}

/// Defines `candidates`, and gives the columns that the target is computed from.
pub(super) fn candidates(
    snapshot: &Snapshot,
    counters: &[RunCounter],
    target: &str,
    options: &DatasetOptions,
) -> Result<(Engine, Vec<String>)> {
    let engine = Engine::over(snapshot)?;
    let merged = runtime::run(engine.context.table("merged"))?;
    // SQL divides integers without a remainder, which would make every IPC 0, 1 or 2.
    let is_amount = |name: &str| {
        name.ends_with("_ns") || name.ends_with("_bytes") || counters.iter().any(|counter| counter.column == name)
    };
    let column = |name: &String| {
        if is_amount(name) { cast(ident(name), DataType::Float64).alias(name) } else { ident(name).alias(name) }
    };
    let columns: Vec<Expr> = merged.schema().fields().iter().map(|field| column(field.name())).collect();
    let floats = merged.select(columns)?;
    let parse = |text: &str| floats.parse_sql_expr(text).map_err(with_suggestions);
    let (target, condition) = (parse(target)?, options.condition.as_deref().map_or(Ok(lit(true)), parse)?);
    let inputs = target.column_refs().iter().map(|column| column.name.clone()).collect();
    engine.define(
        "candidates",
        floats.with_column("target", cast(target, DataType::Float64))?.with_column("is_wanted", condition)?,
    )?;
    Ok((engine, inputs))
}

pub(super) fn judge(
    snapshot: Snapshot,
    engine: Engine,
    selection: &Selection,
    options: &DatasetOptions,
) -> Result<Contribution> {
    // The user's expressions have been parsed by now, and never see these functions.
    let engine = engine.with_functions();
    let values: String = selection.features.iter().map(|feature| format!(" + abs({})", feature.sql)).collect();
    let judged = module!("dataset/judged")
        .fill("sum_of_values", format!("(abs(target){values})"))
        .bind("min_duration_ns", options.min_duration_ns.unwrap_or(DEFAULT_MIN_DURATION_NS) as f64)
        .bind("min_confidence", options.min_confidence)
        .bind("keep_estimated", !options.no_estimated);
    engine.define("judged", engine.plan(&judged)?)?;
    let counts = engine.collect(&module!("dataset/tally"))?;
    let mut source = Contribution { snapshot, engine, tally: Default::default(), span_ns: (0.0, 0.0) };
    for (row, dropped_by) in counts.texts("dropped_by")?.iter().enumerate() {
        let value = |name| counts.floats(name).map(|column| column.value(row));
        let filter = FILTERS.iter().position(|filter| Some(*filter) == dropped_by.as_deref()).unwrap_or(FILTERS.len());
        source.tally[filter] = (value("bursts")? as u64, value("useful_ns")?);
        if dropped_by.is_none() {
            source.span_ns = (value("first_ns")?, value("last_ns")?);
        }
    }
    Ok(source)
}
