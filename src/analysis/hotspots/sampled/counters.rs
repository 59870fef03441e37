//! Gives each function its counters. The runs of a merge did the same work, so each adds those that it has sampled.

use rustc_hash::FxHashMap;

use super::tally::{self, Key, Tally};
use super::{MIN_SAMPLES, Unit, with_windowed};
use crate::Result;
use crate::analysis::hotspots::{RATES_PER_QUERY, Scope};
use crate::analysis::window::Window;
use crate::columnar::BatchExt;
use crate::engine::{Query, listed, module, quoted};
use crate::lake::{Run, RunCounter, Table};
use crate::model::counters::{happens_in_kernel, is_clock};

/// A run's samples of a counter must stand for this much of its count, and its bursts must have a count for this much of their time.
const MIN_COVERED: f64 = 0.9;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Value {
    Known(f64),
    TooFewSamples,
    Unknown,
}

impl Value {
    pub fn known(self) -> Option<f64> {
        if let Self::Known(value) = self { Some(value) } else { None }
    }
}

/// One run's samples, and the counters for which those are whole.
struct SampledRun {
    tally: Tally,
    /// With the exact count of each in the whole run.
    counts: FxHashMap<String, f64>,
}

impl SampledRun {
    fn value(&self, key: &Key, column: &str) -> Option<Value> {
        if *self.counts.get(column)? == 0.0 {
            return Some(Value::Known(0.0));
        }
        let sum = self.tally.rows.get(key).and_then(|row| row.counters.get(column));
        Some(sum.filter(|sum| sum.samples >= MIN_SAMPLES).map_or(Value::TooFewSamples, |sum| Value::Known(sum.weight)))
    }
}

pub(super) struct Counters {
    /// The subject's own first.
    runs: Vec<SampledRun>,
    /// The columns that no run has sampled, and what the sites that a row dominates have of each.
    pub unsampled: Vec<String>,
    dominated: FxHashMap<(Key, String), f64>,
}

/// The others count what a whole node or process does, or are of one function by their nature.
pub(crate) fn can_be_attributed(counter: &RunCounter) -> bool {
    !counter.is_per_node && !counter.is_per_rank && !counter.name.starts_with("calls:")
}

impl Counters {
    /// `base` is the tally of the subject's own run.
    pub fn find(scope: &Scope, base: Tally, others: &[(&Run, Window)], unit: Unit) -> Result<Self> {
        let mut own = Self { runs: Vec::new(), unsampled: Vec::new(), dominated: FxHashMap::default() };
        let wanted = scope.counters.iter().map(|counter| counter.column.clone());
        own.unsampled = wanted.collect();
        own.add_run(scope, scope.subject.run, base)?;
        for (run, window) in others {
            let adds_one = own.unsampled.iter().any(|column| run.counter(column).is_some());
            if adds_one
                && !scope.outvoted.contains(&run.name)
                && run.changed_input.is_none()
                && run.rows(Table::Samples) > 0
            {
                own.add_run(scope, run, tally::of_run(scope.subject.lake, run, window, &[], unit)?)?;
            }
        }
        if !own.unsampled.is_empty() && !own.base().rows.is_empty() {
            own.find_dominated(scope, unit)?;
        }
        Ok(own)
    }

    pub fn base(&self) -> &Tally {
        &self.runs[0].tally
    }

    /// The whole run says whether a counter has samples. A window's exact count is not known where it cuts a burst.
    fn add_run(&mut self, scope: &Scope, run: &Run, tally: Tally) -> Result<()> {
        let of_run = scope.counters.iter().filter(|counter| run.counter(&counter.column).is_some());
        let columns: Vec<&str> = of_run.map(|counter| counter.column.as_str()).collect();
        let mut counts = exact_counts(scope, run, &columns)?;
        counts.retain(|column, count| tally.counted.get(column).unwrap_or(&0.0) >= &(MIN_COVERED * *count));
        self.unsampled.retain(|column| !counts.contains_key(column));
        self.runs.push(SampledRun { tally, counts });
        Ok(())
    }

    fn find_dominated(&mut self, scope: &Scope, unit: Unit) -> Result<()> {
        scope.define_thinned()?;
        // No sample shows who has entered the kernel.
        let columns: Vec<&String> = self.unsampled.iter().filter(|column| !happens_in_kernel(column)).collect();
        for columns in columns.chunks(RATES_PER_QUERY) {
            let of_site = |(place, column): (usize, &&String)| format!("{} AS \"#{place}\"", whole_sum(column));
            let of_row = |place: usize| {
                // A clock runs in the kernel too, so the samples must account for it.
                let limit =
                    if is_clock(columns[place]) { format!("<= ns / {MIN_COVERED}") } else { "IS NOT NULL".into() };
                let is_own = format!("dominates AND \"#{place}\" {limit}");
                let known_ns = format!("sum(CASE WHEN {is_own} THEN ns END)");
                let value = format!("sum(CASE WHEN {is_own} THEN \"#{place}\" END) * sum(ns) / {known_ns}");
                format!("CASE WHEN {known_ns} >= {MIN_COVERED} * sum(ns) THEN {value} END AS \"#{place}\"")
            };
            let query = module!("analysis/dominated")
                .fill("loop", if unit == Unit::Loop { "loop_address" } else { "NULL::BIGINT" })
                .fill("sums", listed(columns.iter().enumerate(), of_site))
                .fill("values", listed(0..columns.len(), of_row));
            let rows = scope.engine.collect(&query)?;
            let (functions, modules) = (rows.texts("function")?, rows.texts("module")?);
            let loop_addresses = rows.integers("loop_address")?;
            let keys =
                functions.into_iter().zip(modules).zip(&loop_addresses).map(|((function, module), loop_address)| Key {
                    function: function.unwrap_or_default(),
                    module,
                    loop_address,
                    ..Key::default()
                });
            let keys: Vec<Key> = keys.collect();
            for (place, column) in columns.iter().enumerate() {
                for (key, value) in keys.iter().zip(&rows.floats(&format!("#{place}"))?) {
                    self.dominated.extend(value.map(|value| ((key.clone(), column.to_string()), value)));
                }
            }
        }
        Ok(())
    }

    pub fn value(&self, key: &Key, column: &str) -> Value {
        let dominated = || self.dominated.get(&(key.clone(), column.to_owned())).map(|&value| Value::Known(value));
        self.runs.iter().find_map(|run| run.value(key, column)).or_else(dominated).unwrap_or(Value::Unknown)
    }

    /// From the first run that has sampled both, or else each from its own.
    pub fn pair(&self, key: &Key, columns: [&str; 2]) -> [Value; 2] {
        let of_run = |run: &SampledRun| Some([run.value(key, columns[0])?, run.value(key, columns[1])?]);
        self.runs.iter().find_map(of_run).unwrap_or_else(|| columns.map(|column| self.value(key, column)))
    }
}

/// The aggregate for a counter's sum over windowed bursts, which is NULL if much of their time has no value. No counter is
/// read before the first call or after the last. A part of a burst has none, because it must not be shared out by time.
fn whole_sum(column: &str) -> String {
    let column = quoted(column);
    let has_gap = format!("\"#part\" < 1 OR ({column} IS NULL AND prev_call IS NOT NULL AND next_call IS NOT NULL)");
    let covered_ns = format!("sum(CASE WHEN {has_gap} THEN 0 ELSE useful_ns END)");
    let sum = format!("sum(CASE WHEN \"#part\" = 1 THEN {column}::DOUBLE END)");
    format!("CASE WHEN {covered_ns} >= {MIN_COVERED} * sum(useful_ns * \"#part\") THEN {sum} END")
}

/// Those of the columns that have such a sum in the run's own bursts.
fn exact_counts(scope: &Scope, run: &Run, columns: &[&str]) -> Result<FxHashMap<String, f64>> {
    let mut counts = FxHashMap::default();
    for columns in columns.chunks(RATES_PER_QUERY) {
        let sums = listed(columns, |column| format!("{} AS {}", whole_sum(column), quoted(column)));
        let engine = with_windowed(scope.subject.lake, run, &Window::whole(run))?;
        let row = engine.collect(&Query::new("SELECT {{sums}} FROM windowed").fill("sums", sums))?;
        for &column in columns {
            counts.extend(row.float(column)?.map(|count| (column.to_owned(), count)));
        }
    }
    Ok(counts)
}
