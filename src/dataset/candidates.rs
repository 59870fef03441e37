//! Computes the target and the condition for one lake's bursts, and finds each burst's loop and cluster.

use std::collections::BTreeSet;

use datafusion::arrow::array::{Float64Array, Int64Array, RecordBatch};
use datafusion::prelude::{DataFrame, ident};

use super::expression::{Expression, placed_in};
use super::features::DURATION;
use super::recipe::Recipe;
use super::values::LARGEST;
use super::{DatasetOptions, Row};
use crate::analysis::clusters::{Axes, Clusters};
use crate::analysis::patterns::Loops;
use crate::analysis::rates::{IPC, Rate, Roles, USEFUL_NS};
use crate::analysis::repeats;
use crate::analysis::statements::Session;
use crate::analysis::subject::Subject;
use crate::analysis::window::{self, Window};
use crate::columnar::BatchExt;
use crate::engine::{Batches, Engine, Query, listed, module, quoted};
use crate::lake::{RunCounter, Snapshot, Table, TableFiles};
use crate::{Error, Result, Warning};

/// The columns of `iterations` and `clusters` that an expression may name.
const LABELS: [&str; 3] = ["iteration", "is_main", "cluster"];

/// One lake, with its view `candidates`.
pub(super) struct Candidates {
    pub snapshot: Snapshot,
    pub engine: Engine,
    pub counters: Vec<RunCounter>,
    /// The columns of `merged` that the target is computed from. `None` if the lake lacks some.
    pub target_inputs: Option<Vec<String>>,
    /// Those that `--where` reads.
    pub condition_inputs: Vec<String>,
    pub warnings: Vec<Warning>,
    target: Expression,
}

impl Candidates {
    pub fn new(snapshot: Snapshot, target: Option<&Expression>, recipe: &Recipe) -> Result<Self> {
        let condition = Expression::parse(recipe.options.condition.as_deref().unwrap_or("TRUE"))?;
        let mut candidates = Self {
            engine: Engine::scaled_out_over(&snapshot)?.with_functions().with_small_sides_left(),
            counters: snapshot.manifest.merged()?.all_counters(),
            target_inputs: None,
            condition_inputs: Vec::new(),
            warnings: snapshot.manifest.merge_warnings(),
            snapshot,
            target: target.cloned().map_or_else(|| Expression::parse("NULL"), Ok)?,
        };
        candidates.target_inputs = target.map(|target| candidates.inputs(&target.columns())).transpose()?;
        candidates.condition_inputs = candidates.inputs(&condition.columns())?;
        let target = candidates.target.clone();
        let names = &target.columns() | &condition.columns();
        let described = candidates.described(&names, &recipe.options)?;
        candidates.define(described, &target, condition)?;
        if recipe.row() == Row::Site {
            candidates.require_target_of_sums()?;
        }
        Ok(candidates)
    }

    /// The columns of `metrics`, less any that a counter hides.
    fn rates(&self) -> Vec<Rate> {
        let roles = Roles::of(&self.snapshot, &self.counters);
        let mut rates = if roles.instructions.is_some() { roles.rates(&self.counters) } else { Vec::new() };
        rates.retain(|rate| !self.is_counter(&rate.name));
        rates
    }

    fn is_counter(&self, name: &str) -> bool {
        self.counters.iter().any(|counter| counter.column == name)
    }

    /// The columns of `merged` behind these names.
    fn inputs(&self, names: &BTreeSet<String>) -> Result<Vec<String>> {
        let rates = self.rates();
        let mut inputs = BTreeSet::new();
        for name in names {
            match rates.iter().find(|rate| rate.name == *name) {
                Some(rate) => inputs.extend([rate.above.clone(), rate.below.clone()]),
                None if self.is_counter(name) || Table::Merged.has_fixed_column(name) => inputs.extend([name.clone()]),
                None if name == IPC => return Err(Error::file(&self.snapshot.lake.root, no_ipc())),
                None => {}
            }
        }
        Ok(inputs.into_iter().collect())
    }

    /// The bursts with only the counters and rates that `names` need, because a plan's cost grows faster than its width.
    fn described(&self, names: &BTreeSet<String>, options: &DatasetOptions) -> Result<DataFrame> {
        let inputs = self.inputs(names)?;
        let counters = self.label(&inputs, options)?;
        let schema = Table::Merged.schema(&counters);
        let mut columns = Vec::new();
        for name in schema.fields().iter().map(|field| field.name()) {
            let is_quantity = name.ends_with("_ns") || name.ends_with("_bytes") || self.is_counter(name);
            let cast = if is_quantity { "::DOUBLE" } else { "" };
            columns.push(format!("{0}{cast} AS {0}", quoted(name)));
        }
        columns.extend(self.rate_columns(names));
        for label in LABELS.into_iter().filter(|label| !self.is_counter(label)) {
            columns.push(format!("\"#{label}\" AS \"{label}\""));
        }
        self.engine.plan(&module!("dataset/described").fill("columns", columns.join(", ")))
    }

    /// The SQL for those of the rates that are among `names`.
    fn rate_columns(&self, names: &BTreeSet<String>) -> Vec<String> {
        let in_sql = |Rate { name, above, below, factor }: &Rate| {
            let [name, above, below] = [name, above, below].map(|column| quoted(column));
            format!("{factor:?} * {above} / nullif({below}::DOUBLE, 0) AS {name}")
        };
        self.rates().iter().filter(|rate| names.contains(&rate.name)).map(in_sql).collect()
    }

    fn require_target_of_sums(&self) -> Result<()> {
        let rates = self.rates();
        let has_sum = |name: &String| {
            self.is_counter(name)
                || [DURATION, USEFUL_NS].contains(&name.as_str())
                || rates.iter().any(|rate| rate.name == *name)
        };
        match self.target.columns().into_iter().find(|name| !has_sum(name)) {
            Some(name) => {
                Err(Error::Usage(format!("with --rows site the target is computed from sums, and {name} has none")))
            }
            None => Ok(()),
        }
    }

    /// The target for each row of sums of the columns of `merged`.
    pub fn targets_of(&self, sums: &RecordBatch) -> Result<Float64Array> {
        let places = Int64Array::from_iter_values(0..sums.num_rows() as i64);
        self.engine.register_batch("sums", &sums.with("#place", places)?)?;
        let columns = ["*".to_owned()].into_iter().chain(self.rate_columns(&self.target.columns()));
        let described = Query::new(format!("SELECT {} FROM sums", listed(columns, String::from)));
        let mut session = Session::new(&self.snapshot)?;
        session.define("described", self.engine.plan(&described)?)?;
        let expressions = [("$target", &self.target), ("$condition", &Expression::parse("TRUE")?)];
        let rows = session.frame(&placed_in(&module!("dataset/candidates"), &expressions)?)?;
        Batches::of(rows.sort_by(vec![ident("#place")])?)?.concatenated()?.floats("#target")
    }

    /// Adds `labelled`, and gives its counters: those among `inputs`, and those that place a burst in a cluster.
    fn label(&self, inputs: &[String], options: &DatasetOptions) -> Result<Vec<RunCounter>> {
        let Self { snapshot, engine, .. } = self;
        let axes = Axes::of(snapshot, &self.counters);
        let mut counters = self.counters.clone();
        counters.retain(|each| inputs.contains(&each.column) || [&axes.work, &axes.cost].contains(&&each.column));
        let narrow = TableFiles { schema: Table::Merged.schema(&counters), ..snapshot.manifest.table(Table::Merged) };
        engine.attach("subject", &snapshot.lake, &narrow)?;
        let clusters = Clusters::find(engine, axes)?;
        if options.consensus {
            engine.define("subject", repeats::consensus(engine, snapshot, &counters)?)?;
        }
        engine.define("clustered", clusters.label(engine, "subject")?)?;
        // The loops are the base's, which a stale merge may have lost.
        let base = Subject::merged(snapshot).ok().map(|subject| subject.run);
        let loops = Loops::of(&snapshot.lake, base.as_slice(), options.window.step.as_deref())?;
        engine.define("labelled", loops.label(engine, "clustered")?)?;
        Ok(counters)
    }

    /// Adds `candidates`. The user's expressions are planned in a session that has none of our own tables and functions.
    fn define(&mut self, described: DataFrame, target: &Expression, mut condition: Expression) -> Result<()> {
        let mut session = Session::new(&self.snapshot)?;
        session.other_columns.extend(self.counters.iter().map(|counter| counter.column.clone()));
        session.other_columns.extend(self.rates().into_iter().map(|rate| rate.name));
        session.warnings = self.warnings.clone();
        session.define("described", described)?;
        if !condition.tables().is_empty() {
            let listed = session.frame(&placed_in(&module!("dataset/listed"), &[("$condition", &condition)])?)?;
            session.define("described", listed)?;
            condition = Expression::parse("\"#is_listed\"")?;
        }
        let query = placed_in(&module!("dataset/candidates"), &[("$target", target), ("$condition", &condition)])?;
        self.engine.define("candidates", session.frame(&query)?)?;
        session.check_files()?;
        self.warnings = session.warnings;
        Ok(())
    }

    /// Adds `windowed`, the candidates in the window, and gives that if one was asked for.
    pub fn apply_window(&mut self, recipe: &Recipe) -> Result<Option<Window>> {
        let Self { snapshot, engine, warnings, .. } = self;
        if !recipe.options.window.is_given() {
            engine.define("windowed", engine.plan(&Query::new("SELECT *, 1.0 AS \"#part\" FROM candidates"))?)?;
            return Ok(None);
        }
        let base = Subject::merged(snapshot)?.run;
        let window = Window::choose(&snapshot.lake, base, &recipe.options.window, warnings)?;
        window::apply(engine, "candidates", &[(base, &window)])?;
        Ok(Some(window))
    }

    /// The rows of `judged.sql`.
    pub fn judged(&self, recipe: &Recipe) -> Result<Batches> {
        if recipe.options.no_estimated {
            self.engine.define("windowed", self.engine.plan(&module!("dataset/with_estimates"))?)?;
        }
        let query = module!("dataset/judged")
            .bind("min_duration_ns", recipe.min_duration_ns() as f64)
            .bind("min_confidence", recipe.options.min_confidence)
            .bind("keep_estimated", !recipe.options.no_estimated)
            .bind("has_target", self.target_inputs.is_some())
            .bind("largest", LARGEST);
        self.engine.stream(&query)
    }

    /// These columns of `consensus`, in the order of the bursts.
    pub fn consensus(&self, columns: &[&str]) -> Result<Batches> {
        let mut counters = self.counters.clone();
        counters.retain(|counter| columns.contains(&counter.column.as_str()));
        self.engine.define("consensus", repeats::consensus(&self.engine, &self.snapshot, &counters)?)?;
        let columns = listed(columns, |column| quoted(column));
        self.engine.stream(&Query::new(format!("SELECT {columns} FROM consensus ORDER BY rank, thread, seq")))
    }
}

pub(super) fn no_ipc() -> Error {
    Error::Refused("ipc needs counters of instructions and cycles, such as PAPI_TOT_INS and PAPI_TOT_CYC".to_owned())
}
