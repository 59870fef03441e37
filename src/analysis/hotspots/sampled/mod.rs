//! Hot spots from `samples`: by function, by line and by loop. Every figure here is an estimate.

mod counters;
mod tally;
mod words;

use datafusion::arrow::array::RecordBatch;
use rustc_hash::FxHashSet;

pub(super) use self::counters::can_be_attributed;
use self::counters::{Counters, Value};
use self::tally::{Key, Line, Row, Sum, Tally};
pub(crate) use self::words::{GOOD_COVERAGE, places};
use super::{Scope, useful_ns};
use crate::Result;
use crate::analysis::BusyThreads;
use crate::analysis::rates::{IPC, Rate, USEFUL_NS};
use crate::analysis::window::{self, Window};
use crate::columnar::{BatchExt, Columns, floats, longs, numbered, texts};
use crate::engine::{Engine, module};
use crate::lake::{Lake, Run, Table};
use crate::model::samples::TIME_EVENT;

/// With so many, a sum is within 40% in 19 cases of 20.
pub(crate) const MIN_SAMPLES: u64 = 25;
/// The quantile of the normal distribution for 95%.
const Z: f64 = 1.96;
/// A balance is given if chance alone would lower it by no more than this.
const MAX_NOISE_OF_BALANCE: f64 = 0.15;
pub(crate) const TOO_FEW: &str = "too_few_samples";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Unit {
    Function,
    Line,
    Loop,
}

/// What all rows together rest on.
#[derive(Clone, Debug)]
pub(crate) struct Basis {
    pub samples: u64,
    /// The share of the useful time that those stand for.
    pub coverage: Option<f64>,
    /// The counters that a row gets only from the sites that it dominates.
    pub unsampled: Vec<String>,
}

/// The column of a counter's sum.
pub(crate) fn total_of(column: &str) -> String {
    format!("{column}_total")
}

/// The rows that have time, the one with the most first.
fn ranked(tally: &Tally, unit: Unit) -> Vec<(&Key, &Row)> {
    let is_row = |(key, row): &(&Key, &Row)| row.time.samples > 0 && (unit != Unit::Loop || key.loop_address.is_some());
    let mut rows: Vec<(&Key, &Row)> = tally.rows.iter().filter(is_row).collect();
    rows.sort_by(|(key, one), (other_key, other)| {
        other.time.weight.total_cmp(&one.time.weight).then(key.cmp(other_key))
    });
    rows
}

fn all_time(tally: &Tally) -> Sum {
    let mut all = Sum::default();
    tally.rows.values().for_each(|row| all.absorb(row.time));
    all
}

fn ratio(above: f64, below: f64) -> Option<f64> {
    (below > 0.0).then(|| above / below)
}

/// Half the width of the 95% interval of a share, as if the samples were independent.
fn error_of_share(own: Sum, all: Sum) -> Option<f64> {
    let share = ratio(own.weight, all.weight)?;
    let variance = own.squares * (1.0 - share).powi(2) + (all.squares - own.squares).max(0.0) * share.powi(2);
    // Without a sample elsewhere that would be 0, and yet there may be a little time.
    Some((Z * variance.sqrt() / all.weight).max(Z / all.samples as f64).min(1.0))
}

/// The mean of so many over the longest. The longest of many lies above the mean by chance too.
fn balance(row: &Row, longest: Sum, count: usize) -> Option<f64> {
    let noise = (2.0 * (count as f64).ln() / longest.samples as f64).sqrt();
    ratio(row.time.weight / count as f64, longest.weight).filter(|_| noise <= MAX_NOISE_OF_BALANCE)
}

fn balance_of_ranks(row: &Row, run: &Run) -> Option<f64> {
    let longest = row.by_rank.values().max_by(|one, other| one.weight.total_cmp(&other.weight))?;
    balance(row, *longest, run.traced_ranks())
}

/// Where each row is, and how much time it has.
fn places_and_times(rows: &[(&Key, &Row)], all: Sum) -> Columns {
    let lines: Vec<Option<&Line>> = rows.iter().map(|(_, row)| row.hottest_line()).collect();
    vec![
        ("function", texts(rows, |(key, _)| Some(&key.function))),
        ("file", texts(&lines, |line| line.as_ref()?.file.as_deref())),
        ("line", longs(&lines, |line| line.as_ref()?.line)),
        ("inlined", texts(&lines, |line| line.as_ref()?.inlined.as_deref())),
        ("module", texts(rows, |(key, _)| key.module.as_deref())),
        ("samples", longs(rows, |(_, row)| Some(row.time.samples as i64))),
        ("exclusive_ns", longs(rows, |(_, row)| Some(row.time.weight.round() as i64))),
        ("time_share", floats(rows, |(_, row)| ratio(row.time.weight, all.weight))),
        ("time_share_error", floats(rows, |(_, row)| error_of_share(row.time, all))),
    ]
}

/// A session whose `windowed` has the run's own bursts.
fn with_windowed(lake: &Lake, run: &Run, window: &Window) -> Result<Engine> {
    let engine = Engine::new(lake)?.with_small_sides_left();
    engine.attach("bursts", lake, &run.table(Table::Bursts))?;
    window::apply(&engine, "bursts", &[(run, window)])?;
    Ok(engine)
}

/// The functions with their times alone, which is quick.
pub(crate) fn times_by_function(lake: &Lake, run: &Run, window: &Window) -> Result<(RecordBatch, Basis)> {
    let tally = tally::of_run(lake, run, window, &[], Unit::Function)?;
    let all = all_time(&tally);
    let rows = RecordBatch::try_from_iter(places_and_times(&ranked(&tally, Unit::Function), all))?;
    let coverage = ratio(all.weight, useful_ns(&with_windowed(lake, run, window)?)?);
    Ok((rows, Basis { samples: all.samples, coverage, unsampled: Vec::new() }))
}

struct Rows<'a> {
    scope: &'a Scope<'a>,
    counters: &'a Counters,
    rows: Vec<(&'a Key, &'a Row)>,
}

impl Rows<'_> {
    fn rate(&self, (key, row): &(&Key, &Row), Rate { above, below, factor, .. }: &Rate) -> Option<f64> {
        let [above, below] = match below.as_str() {
            USEFUL_NS if row.time.samples < MIN_SAMPLES => return None,
            USEFUL_NS => [self.counters.value(key, above), Value::Known(row.time.weight)],
            _ => self.counters.pair(key, [above, below]),
        };
        Some(factor * ratio(above.known()?, below.known()?)?)
    }

    /// The events of which a row has too few samples.
    fn too_few(&self, (key, row): &(&Key, &Row)) -> String {
        let columns = self.scope.counters.iter().map(|counter| counter.column.as_str());
        let of_counters = columns.filter(|column| self.counters.value(key, column) == Value::TooFewSamples);
        let of_time = (row.time.samples < MIN_SAMPLES).then_some(TIME_EVENT);
        let of_balance = balance_of_ranks(row, self.scope.subject.run).is_none().then_some("balance");
        of_time.into_iter().chain(of_balance).chain(of_counters).collect::<Vec<_>>().join(", ")
    }

    fn table(&self, unit: Unit, all: Sum) -> Result<RecordBatch> {
        let Self { scope, rows, counters } = self;
        let run = scope.subject.run;
        let threads = BusyThreads::of(scope.snapshot, run)?.in_all;
        let totals: Vec<String> = scope.counters.iter().map(|counter| total_of(&counter.column)).collect();
        let too_few: Vec<String> = rows.iter().map(|row| self.too_few(row)).collect();
        // A thread that could not be sampled must not pass for one without work.
        let sampled = &counters.base().threads;
        let has_all_ranks = FxHashSet::from_iter(sampled.iter().map(|id| id.rank)).len() >= run.traced_ranks();
        let has_all_threads = has_all_ranks && sampled.len() >= threads;
        let mut columns: Vec<(&str, _)> = places_and_times(rows, all);
        columns.extend([
            ("balance", floats(rows, |(_, row)| balance_of_ranks(row, run).filter(|_| has_all_ranks))),
            (
                "thread_balance",
                floats(rows, |(_, row)| balance(row, row.longest_thread, threads).filter(|_| has_all_threads)),
            ),
            (
                "critical_path_share",
                floats(rows, |(_, row)| ratio(row.time.on_path, scope.path_ns()).filter(|_| has_all_ranks)),
            ),
        ]);
        columns.extend((!scope.has_ipc()).then(|| (IPC, floats(rows, |_| None))));
        for rate in scope.all_rates() {
            columns.push((&rate.name, floats(rows, |row| self.rate(row, rate))));
        }
        for (counter, name) in scope.counters.iter().zip(&totals) {
            columns.push((name, floats(rows, |(key, _)| counters.value(key, &counter.column).known())));
        }
        columns.push((TOO_FEW, texts(&too_few, |events| Some(events.as_str()).filter(|events| !events.is_empty()))));
        columns.push(("estimated_share", floats(rows, |_| Some(1.0))));
        match unit {
            // Only `regions` tell these.
            Unit::Function => columns.extend(["calls", "inclusive_ns"].map(|name| (name, longs(rows, |_| None)))),
            Unit::Loop => columns.push(("address", longs(rows, |(key, _)| key.loop_address))),
            Unit::Line => {}
        }
        Ok(RecordBatch::try_from_iter(columns)?)
    }
}

/// The subject's rows, the one with the most time first.
pub(super) fn table(scope: &Scope, unit: Unit, others: &[(&Run, Window)]) -> Result<(RecordBatch, Basis)> {
    let subject = scope.subject;
    let base = tally::of_run(subject.lake, subject.run, scope.window, scope.path.unwrap_or_default(), unit)?;
    let all = all_time(&base);
    let counters = Counters::find(scope, base, others, unit)?;
    let mut table = Rows { scope, counters: &counters, rows: ranked(counters.base(), unit) }.table(unit, all)?;
    if unit == Unit::Loop {
        table = with_descriptions(scope, &table)?;
    }
    let coverage = ratio(all.weight, useful_ns(&scope.engine)?);
    Ok((table, Basis { samples: all.samples, coverage, unsampled: counters.unsampled }))
}

fn with_descriptions(scope: &Scope, rows: &RecordBatch) -> Result<RecordBatch> {
    let places = numbered(rows.num_rows())?;
    scope.engine.register_batch("hot_loops", &rows.select(&["module", "address"])?.beside(&places)?)?;
    let varied = scope.varied.map_or("", |run| run.name.as_str());
    let query = module!("analysis/described_loops").bind("run", scope.subject.run.name.as_str()).bind("varied", varied);
    let described = scope.engine.collect(&query)?;
    // A loop's line is its own, and not that of its hottest instruction.
    let mut rows = rows.beside(&described)?;
    rows.remove_column(rows.schema_ref().index_of("inlined")?);
    Ok(rows)
}
