//! Keeps the rows of one lake that pass the filters, and counts what each filter drops.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Schema, SchemaRef};

use super::candidates::Candidates;
use super::features::Selection;
use super::recipe::Recipe;
use super::values::{Cursor, Formulas, Values};
use crate::analysis::window::Window;
use crate::columnar::{BatchExt, Scratch, ScratchWriter};
use crate::lake::{Disputes, Snapshot, Table};
use crate::{Result, Warning};

/// The columns before the features, which follow `lake`.
pub(super) const IDENTITY: [&str; 6] = ["rank", "thread", "seq", "next_site", "origin", "confidence"];
/// Those after the features, `target` and `weight`. A feature of the same name takes the place of one.
const CONTEXT: [&str; 9] =
    ["begin_ns", "useful_ns", "iteration", "is_main", "cluster", "prev_call", "next_call", WORK, INSTRUCTIONS];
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
        let formulas = Formulas::new(selection, &candidates.counters, target_inputs, &all_disputes);
        let mut used = selection.feature_inputs();
        used.extend(target_inputs.iter().chain(&candidates.condition_inputs).map(String::as_str));
        let disputes = all_disputes.only(|column| used.contains(&column));
        let columns = formulas.columns();
        let merged = candidates.snapshot.manifest.table(Table::Merged);
        let mut counters = if recipe.options.consensus {
            Cursor::new(candidates.consensus(&columns)?)
        } else {
            Cursor::new(candidates.snapshot.lake.stream_rows(&merged, &columns))
        };

        let mut sieve = Sieve::new(selection, &judged.schema())?;
        for bursts in judged {
            counters.pair(&bursts?, |bursts, counters| {
                let values = formulas.compute(counters, filters_of(bursts)?)?;
                sieve.add(bursts, values)
            })?;
        }
        drop(counters);
        let Sieve { tally, spreads, mut begins_ns, writer, schema, .. } = sieve;
        begins_ns.sort_unstable();
        let Candidates { snapshot, warnings, .. } = candidates;
        Ok(Self { snapshot, window, warnings, disputes, tally, spreads, begins_ns, rows: writer.finish()?, schema })
    }
}

fn filters_of(bursts: &RecordBatch) -> Result<Vec<Option<Filter>>> {
    let named = |name: Option<String>| Filter::ALL.into_iter().find(|filter| Some(filter.name()) == name.as_deref());
    Ok(bursts.texts("dropped_by")?.into_iter().map(named).collect())
}

/// The columns after `weight`.
pub(super) fn context(selection: &Selection) -> Vec<&'static str> {
    CONTEXT.into_iter().filter(|name| selection.features.iter().all(|feature| feature.name != *name)).collect()
}

/// A [`Contribution`] in the making.
struct Sieve {
    /// The columns after the features.
    last_columns: Vec<&'static str>,
    schema: SchemaRef,
    writer: ScratchWriter,
    tally: Tally,
    spreads: Vec<Spread>,
    begins_ns: Vec<i64>,
}

impl Sieve {
    fn new(selection: &Selection, judged: &Schema) -> Result<Self> {
        let last_columns = [vec!["target", "weight"], context(selection)].concat();
        let float = |name: &str| Field::new(name, DataType::Float64, true);
        let as_judged = |name: &&str| judged.field_with_name(name).cloned().unwrap_or_else(|_| float(name));
        let mut fields: Vec<Field> = IDENTITY.iter().map(as_judged).collect();
        fields.extend(selection.features.iter().map(|feature| float(&feature.name)));
        fields.extend(last_columns.iter().map(as_judged));
        let schema = Arc::new(Schema::new(fields));
        let no_values = Spread { zeros: 0, lowest: f64::INFINITY, highest: f64::NEG_INFINITY };
        Ok(Self {
            last_columns,
            writer: ScratchWriter::new(&schema)?,
            schema,
            tally: Tally::default(),
            spreads: vec![no_values; selection.features.len()],
            begins_ns: Vec::new(),
        })
    }

    fn add(&mut self, bursts: &RecordBatch, values: Values) -> Result<()> {
        for (dropped_by, &useful_ns) in values.dropped_by.iter().zip(bursts.floats("weight")?.values()) {
            let amount = match dropped_by {
                Some(filter) => &mut self.tally.dropped[*filter as usize],
                None => &mut self.tally.kept,
            };
            amount.add(Amount { rows: 1, useful_ns });
        }

        let bursts = bursts.with(WORK, values.work)?.with(INSTRUCTIONS, values.instructions)?;
        let mut columns: Vec<ArrayRef> = bursts.select(&IDENTITY)?.columns().to_vec();
        columns.extend(values.features);
        columns.extend_from_slice(bursts.select(&self.last_columns)?.columns());
        let stays: BooleanArray = values.dropped_by.iter().map(|filter| Some(filter.is_none())).collect();
        let kept = filter_record_batch(&RecordBatch::try_new(self.schema.clone(), columns)?, &stays)?;

        self.begins_ns.extend(kept.integers("begin_ns")?.values());
        for (spread, feature) in self.spreads.iter_mut().zip(&kept.columns()[IDENTITY.len()..]) {
            for &value in feature.as_primitive::<Float64Type>().values() {
                spread.zeros += u64::from(value == 0.0);
                spread.lowest = spread.lowest.min(value);
                spread.highest = spread.highest.max(value);
            }
        }
        self.writer.write(&kept)
    }
}
