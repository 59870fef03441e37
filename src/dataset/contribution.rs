//! Keeps the rows of one lake that pass the filters, and counts what each filter drops.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};

use super::Row;
use super::candidates::Candidates;
use super::features::Selection;
use super::recipe::Recipe;
use super::sites::{BURSTS, Sites};
use super::values::{Cursor, Formulas, Values};
use crate::analysis::window::Window;
use crate::columnar::{BatchExt, Scratch, ScratchWriter};
use crate::lake::{Disputes, Snapshot, Table};
use crate::{Result, Warning};

/// The columns before the features, which follow `lake`.
const IDENTITY: [&str; 6] = ["rank", "thread", "seq", "next_site", "origin", "confidence"];
const IDENTITY_OF_SITE: [&str; 3] = ["next_site", "origin", "confidence"];
/// Those after the features, `target` and `weight`. A feature of the same name takes the place of one.
const CONTEXT: [&str; 9] =
    ["begin_ns", "useful_ns", "iteration", "is_main", "cluster", "prev_call", "next_call", WORK, INSTRUCTIONS];
const CONTEXT_OF_SITE: [&str; 8] =
    ["begin_ns", "useful_ns", BURSTS, "prev_call", "prev_site", "next_call", WORK, INSTRUCTIONS];
const WORK: &str = "work";
const INSTRUCTIONS: &str = "instructions";

/// In the order in which they apply.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Filter {
    StartupShutdown,
    MinDuration,
    Where,
    Missing,
    Estimated,
    MinConfidence,
    NotFinite,
    Impossible,
}

impl Filter {
    pub const ALL: [Self; 8] = [
        Self::StartupShutdown,
        Self::MinDuration,
        Self::Where,
        Self::Missing,
        Self::Estimated,
        Self::MinConfidence,
        Self::NotFinite,
        Self::Impossible,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::StartupShutdown => "startup_shutdown",
            Self::MinDuration => "min_duration",
            Self::Where => "where",
            Self::Missing => "missing",
            Self::Estimated => "estimated",
            Self::MinConfidence => "min_confidence",
            Self::NotFinite => "not_finite",
            Self::Impossible => "impossible",
        }
    }
}

/// Some rows, and their useful time.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Amount {
    pub rows: u64,
    pub useful_ns: f64,
}

impl Amount {
    fn add(&mut self, other: Self) {
        self.rows += other.rows;
        self.useful_ns += other.useful_ns;
    }
}

/// What became of the bursts. Those outside the window are neither dropped nor kept.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Tally {
    dropped: [Amount; Filter::ALL.len()],
    pub kept: Amount,
}

impl Tally {
    pub fn of_all(contributions: &[Contribution]) -> Self {
        let mut total = Self::default();
        for Contribution { tally, .. } in contributions {
            total.kept.add(tally.kept);
            for filter in Filter::ALL {
                total.dropped[filter as usize].add(tally.dropped_by(filter));
            }
        }
        total
    }

    fn count(&mut self, bursts: &RecordBatch, values: &Values) -> Result<()> {
        for (dropped_by, &useful_ns) in values.dropped_by.iter().zip(bursts.floats("weight")?.values()) {
            let amount = match dropped_by {
                Some(filter) => &mut self.dropped[*filter as usize],
                None => &mut self.kept,
            };
            amount.add(Amount { rows: 1, useful_ns });
        }
        Ok(())
    }

    pub fn dropped_by(&self, filter: Filter) -> Amount {
        self.dropped[filter as usize]
    }

    fn total_ns(&self) -> f64 {
        self.kept.useful_ns + self.dropped.iter().map(|amount| amount.useful_ns).sum::<f64>()
    }

    /// Its share of the useful time.
    pub fn share(&self, amount: Amount) -> f64 {
        amount.useful_ns / self.total_ns().max(1.0)
    }

    /// The same, without start-up and shut-down.
    pub fn share_between_calls(&self, amount: Amount) -> f64 {
        amount.useful_ns / (self.total_ns() - self.dropped_by(Filter::StartupShutdown).useful_ns).max(1.0)
    }
}

/// The values of one feature in the rows that stay.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub zeros: u64,
    pub lowest: f64,
    pub highest: f64,
}

/// What one lake gives to a training set.
pub(super) struct Contribution {
    pub snapshot: Snapshot,
    pub window: Option<Window>,
    pub warnings: Vec<Warning>,
    /// Among the counters behind the features, the target and the condition.
    pub disputes: Disputes,
    pub tally: Tally,
    /// The counters of features that it lacks.
    pub lacking: Vec<String>,
    /// For each feature.
    pub spreads: Vec<Spread>,
    /// When each row that stays begins, in ascending order.
    pub begins_ns: Vec<i64>,
    /// Those rows, without `lake`, and with their useful time as `weight`.
    pub rows: Scratch,
    pub schema: SchemaRef,
}

impl Contribution {
    pub fn new(mut candidates: Candidates, selection: &Selection, recipe: &Recipe) -> Result<Self> {
        let window = candidates.apply_window(recipe)?;
        let judged = candidates.judged(recipe)?;
        let target_inputs = candidates.target_inputs.as_deref().unwrap_or_default();
        let all_disputes = candidates.snapshot.manifest.disputes();
        let formulas =
            Formulas::new(selection, &candidates.counters, target_inputs, &all_disputes, recipe.options.keep_missing);
        let mut used = selection.feature_inputs();
        used.extend(target_inputs.iter().chain(&candidates.condition_inputs).map(String::as_str));
        let disputes = all_disputes.only(|column| used.contains(&column));
        let mut columns = formulas.columns();
        if recipe.row() == Row::Site {
            columns
                .extend(target_inputs.iter().map(String::as_str).filter(|input| !formulas.columns().contains(input)));
        }
        let merged = candidates.snapshot.manifest.table(Table::Merged);
        let mut counters = if recipe.options.consensus {
            Cursor::new(candidates.consensus(&columns)?)
        } else {
            Cursor::new(candidates.snapshot.lake.stream_rows(&merged, &columns))
        };

        let mut tally = Tally::default();
        let mut sites = (recipe.row() == Row::Site).then(|| Sites::new(&columns));
        let mut sieve = Sieve::new(selection, recipe.row(), &judged.schema())?;
        for bursts in judged {
            counters.pair(&bursts?, |bursts, counters| {
                let values = formulas.compute(counters, filters_of(bursts)?)?;
                tally.count(bursts, &values)?;
                match &mut sites {
                    Some(sites) => sites.add(bursts, counters, &values.stays()),
                    None => sieve.add(bursts, values),
                }
            })?;
        }
        drop(counters);
        if let Some((sites, sums)) = sites.map(|sites| sites.summed(&candidates)).transpose()?.flatten() {
            sieve
                .add(&sites, formulas.compute(&sums, vec![None; sums.num_rows()])?.of_mean_burst(selection, &sites)?)?;
        }
        let lacking = formulas.lacking.iter().map(|&column| column.to_owned()).collect();
        let Sieve { spreads, mut begins_ns, writer, schema, .. } = sieve;
        begins_ns.sort_unstable();
        let Candidates { snapshot, warnings, .. } = candidates;
        let rows = writer.finish()?;
        Ok(Self { snapshot, window, warnings, disputes, tally, lacking, spreads, begins_ns, rows, schema })
    }

    /// The tally counts bursts, of which a row may sum many.
    pub fn row_count(&self) -> u64 {
        self.begins_ns.len() as u64
    }
}

fn filters_of(bursts: &RecordBatch) -> Result<Vec<Option<Filter>>> {
    let named = |name: Option<String>| Filter::ALL.into_iter().find(|filter| Some(filter.name()) == name.as_deref());
    Ok(bursts.texts("dropped_by")?.into_iter().map(named).collect())
}

/// The columns between `lake` and the features.
pub(super) fn identity(row: Row) -> &'static [&'static str] {
    if row == Row::Site { &IDENTITY_OF_SITE } else { &IDENTITY }
}

/// The columns after `weight`.
pub(super) fn context(selection: &Selection, row: Row) -> Vec<&'static str> {
    let all: &[&str] = if row == Row::Site { &CONTEXT_OF_SITE } else { &CONTEXT };
    all.iter().copied().filter(|name| selection.features.iter().all(|feature| feature.name != *name)).collect()
}

/// A [`Contribution`]'s rows in the making.
struct Sieve {
    /// The columns before the features, and those after them.
    first_columns: &'static [&'static str],
    last_columns: Vec<&'static str>,
    schema: SchemaRef,
    writer: ScratchWriter,
    spreads: Vec<Spread>,
    begins_ns: Vec<i64>,
}

impl Sieve {
    fn new(selection: &Selection, row: Row, judged: &Schema) -> Result<Self> {
        let first_columns = identity(row);
        let last_columns = [vec!["target", "weight"], context(selection, row)].concat();
        let number =
            |name: &str| Field::new(name, if name == BURSTS { DataType::Int64 } else { DataType::Float64 }, true);
        let as_judged = |name: &&str| judged.field_with_name(name).cloned().unwrap_or_else(|_| number(name));
        let mut fields: Vec<Field> = first_columns.iter().map(as_judged).collect();
        fields.extend(selection.features.iter().map(|feature| Field::new(&feature.name, DataType::Float64, true)));
        fields.extend(last_columns.iter().map(as_judged));
        let schema = Arc::new(Schema::new(fields));
        let no_values = Spread { zeros: 0, lowest: f64::INFINITY, highest: f64::NEG_INFINITY };
        Ok(Self {
            first_columns,
            last_columns,
            writer: ScratchWriter::new(&schema)?,
            schema,
            spreads: vec![no_values; selection.features.len()],
            begins_ns: Vec::new(),
        })
    }

    fn add(&mut self, rows: &RecordBatch, values: Values) -> Result<()> {
        let stays = values.stays();
        let rows = rows.with(WORK, values.work)?.with(INSTRUCTIONS, values.instructions)?;
        let mut columns: Vec<ArrayRef> = rows.select(self.first_columns)?.columns().to_vec();
        columns.extend(values.features);
        columns.extend_from_slice(rows.select(&self.last_columns)?.columns());
        // The texts of a site come from another query, which may hold them in another way.
        let typed = columns.iter().zip(self.schema.fields()).map(|(column, field)| cast(column, field.data_type()));
        let kept = RecordBatch::try_new(self.schema.clone(), typed.collect::<Result<_, _>>()?)?.only(&stays)?;

        self.begins_ns.extend(kept.integers("begin_ns")?.values());
        for (spread, feature) in self.spreads.iter_mut().zip(&kept.columns()[self.first_columns.len()..]) {
            for value in feature.as_primitive::<Float64Type>().iter().flatten() {
                spread.zeros += u64::from(value == 0.0);
                spread.lowest = spread.lowest.min(value);
                spread.highest = spread.highest.max(value);
            }
        }
        self.writer.write(&kept)
    }
}
