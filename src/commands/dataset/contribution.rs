//! Computes the target for one lake's bursts, and judges which of them are kept.

use datafusion::arrow::datatypes::DataType;
use datafusion::prelude::{DataFrame, Expr, cast, ident, lit};

use super::DatasetOptions;
use super::features::Selection;
use super::split::Slice;
use crate::analysis::statements::with_suggestions;
use crate::analysis::subject::Subject;
use crate::analysis::window::{self, Window};
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module};
use crate::lake::{RunCounter, Snapshot};
use crate::{Result, runtime};

pub(super) const DEFAULT_MIN_DURATION_NS: u64 = 10_000;
/// The values of `dropped_by`, in the order in which they apply.
pub(super) const FILTERS: [&str; 7] =
    ["startup_shutdown", "min_duration", "where", "missing", "estimated", "min_confidence", "not_finite"];
/// So many slices of time are fine enough to be joined into blocks of about equal size.
const SLICES: f64 = 65536.0;

/// Some rows, and their useful time.
#[derive(Clone, Copy, Default)]
pub(super) struct Amount {
    pub rows: u64,
    pub useful_ns: f64,
}

impl Amount {
    pub fn total(amounts: impl Iterator<Item = Self>) -> Self {
        let mut total = Self::default();
        for amount in amounts {
            total.rows += amount.rows;
            total.useful_ns += amount.useful_ns;
        }
        total
    }
}

/// One lake, with its view `candidates`.
pub(super) struct Candidates {
    snapshot: Snapshot,
    engine: Engine,
    /// The columns that the target is computed from.
    pub target_inputs: Vec<String>,
}

/// One lake, with its view `judged`.
pub(super) struct Contribution {
    pub snapshot: Snapshot,
    pub engine: Engine,
    /// By each of [`FILTERS`].
    pub dropped: [Amount; FILTERS.len()],
    pub kept: Amount,
    /// What is outside it is neither dropped nor kept.
    pub window: Option<Window>,
    pub warnings: Vec<String>,
    /// When the first and the last of the kept bursts begin.
    pub first_ns: f64,
    last_ns: f64,
}

impl Candidates {
    pub fn new(snapshot: Snapshot, counters: &[RunCounter], target: &str, options: &DatasetOptions) -> Result<Self> {
        let engine = Engine::over(&snapshot)?;
        let merged = with_float_quantities(runtime::run(engine.context.table("merged"))?, counters)?;
        let parse = |text: &str| merged.parse_sql_expr(text).map_err(with_suggestions);
        let target = parse(target)?;
        let condition = options.condition.as_deref().map_or(Ok(lit(true)), parse)?;
        let target_inputs = target.column_refs().iter().map(|column| column.name.clone()).collect();
        let with_target = merged.with_column("target", cast(target, DataType::Float64))?;
        engine.define("candidates", with_target.with_column("is_wanted", condition)?)?;
        Ok(Self { snapshot, engine, target_inputs })
    }

    pub fn judge(self, selection: &Selection, options: &DatasetOptions) -> Result<Contribution> {
        // The user's expressions have been parsed by now, and never see these functions.
        let engine = self.engine.with_functions();
        let mut warnings = Vec::new();
        let window = define_windowed(&engine, &self.snapshot, options, &mut warnings)?;
        let values: String = selection.features.iter().map(|feature| format!(" + abs({})", feature.sql)).collect();
        let judged = module!("dataset/judged")
            .fill("sum_of_values", format!("(abs(target){values})"))
            .bind("min_duration_ns", options.min_duration_ns.unwrap_or(DEFAULT_MIN_DURATION_NS) as f64)
            .bind("min_confidence", options.min_confidence)
            .bind("keep_estimated", !options.no_estimated);
        engine.define("judged", engine.plan(&judged)?)?;
        Ok(Contribution { window, warnings, ..Contribution::new(self.snapshot, engine)? })
    }
}

/// Adds `windowed`, the candidates in the window, and gives that if one was asked for.
fn define_windowed(
    engine: &Engine,
    snapshot: &Snapshot,
    options: &DatasetOptions,
    warnings: &mut Vec<String>,
) -> Result<Option<Window>> {
    if !options.window.is_given() {
        engine.define("windowed", engine.plan(&Query::new("SELECT *, 1.0 AS \"#part\" FROM candidates"))?)?;
        return Ok(None);
    }
    let base = Subject::merged(snapshot)?.run;
    let window = Window::choose(&snapshot.lake, base, &options.window, warnings)?;
    window::apply(engine, "candidates", &[(base, &window)])?;
    Ok(Some(window))
}

impl Contribution {
    fn new(snapshot: Snapshot, engine: Engine) -> Result<Self> {
        let tally = engine.collect(&module!("dataset/tally"))?;
        let mut contribution = Self {
            snapshot,
            engine,
            dropped: Default::default(),
            kept: Amount::default(),
            window: None,
            warnings: Vec::new(),
            first_ns: 0.0,
            last_ns: 0.0,
        };
        for (row, dropped_by) in tally.texts("dropped_by")?.iter().enumerate() {
            let value = |name| tally.floats(name).map(|column| column.value(row));
            let amount = Amount { rows: value("bursts")? as u64, useful_ns: value("useful_ns")? };
            match FILTERS.iter().position(|filter| Some(*filter) == dropped_by.as_deref()) {
                Some(filter) => contribution.dropped[filter] = amount,
                None => {
                    contribution.kept = amount;
                    contribution.first_ns = value("first_ns")?;
                    contribution.last_ns = value("last_ns")?;
                }
            }
        }
        Ok(contribution)
    }

    /// The kept rows, counted in slices of time.
    pub fn slices(&self) -> Result<Vec<Slice>> {
        let slice_ns = (self.last_ns - self.first_ns) / SLICES + 1.0;
        let query = module!("dataset/histogram").bind("first_ns", self.first_ns).bind("slice_ns", slice_ns);
        let histogram = self.engine.collect(&query)?;
        let first_ns = histogram.integers("first_ns")?;
        let bursts = histogram.integers("bursts")?;
        let slice = |row| Slice { first_ns: first_ns.value(row), rows: bursts.value(row) as u64 };
        Ok((0..histogram.num_rows()).map(slice).collect())
    }
}

/// SQL divides integers without a remainder, which would make every IPC 0, 1 or 2.
fn with_float_quantities(merged: DataFrame, counters: &[RunCounter]) -> Result<DataFrame> {
    let is_quantity = |name: &str| {
        name.ends_with("_ns") || name.ends_with("_bytes") || counters.iter().any(|counter| counter.column == name)
    };
    let column = |name: &String| {
        if is_quantity(name) { cast(ident(name), DataType::Float64).alias(name) } else { ident(name).alias(name) }
    };
    let columns: Vec<Expr> = merged.schema().fields().iter().map(|field| column(field.name())).collect();
    Ok(merged.select(columns)?)
}
