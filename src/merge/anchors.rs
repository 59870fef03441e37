//! Learns from the data which counters repeat well: within a run (witnesses) and between two (anchors).

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;

use super::rows::Rows;
use crate::Result;
use crate::engine::{Engine, Query, Sheet, module};
use crate::lake::{Lake, Run};

/// How far two values of an anchor may lie apart: `absolute + relative * value`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Tolerance {
    absolute: f64,
    relative: f64,
}

impl Tolerance {
    /// For a counter that repeats exactly. The slack is a tenth of what counts as a wrong value.
    pub const EXACT: Self = Self { absolute: 0.0, relative: 0.002 };

    pub fn bind(self, query: Query) -> Query {
        query.bind("absolute", self.absolute).bind("relative", self.relative)
    }
}

/// A row of `agreement.sql`.
#[derive(Clone, Debug, Default)]
pub(super) struct Agreement {
    pub column: String,
    pub agreement: f64,
    chance: f64,
    sizable: f64,
    pub steadiness: f64,
    absolute: f64,
    relative: f64,
    spread: f64,
}

impl Agreement {
    /// How much an agreement on this counter says.
    pub fn merit(&self) -> f64 {
        self.agreement - self.chance
    }

    /// It agrees in at least half of the pairs that would not agree by chance, and those are not just a few.
    pub fn is_anchor(&self) -> bool {
        self.merit() >= 0.5 * (1.0 - self.chance) && self.merit() >= 0.1
    }

    /// About four standard deviations of its noise.
    pub fn tolerance(&self, is_forced: bool) -> Tolerance {
        let typical = if is_forced && !self.is_anchor() { self.spread } else { self.relative };
        Tolerance { absolute: 3.0 * self.absolute, relative: (6.0 * typical).max(Tolerance::EXACT.relative) }
    }
}

/// Compares counters between the rows that `pairs` lists as `id` in `a` and `twin` in `b`.
pub(super) fn compare(
    engine: &Engine,
    [a, b]: [&Rows; 2],
    pairs: &RecordBatch,
    columns: &[&str],
) -> Result<Vec<Agreement>> {
    let (ids, twins) = (pairs.integers("id")?, pairs.integers("twin")?);
    // A stride of the golden ratio falls in step with no loop of the program.
    let stride = (twins.len() as f64 * 0.618) as usize | 1;
    let strangers =
        Int64Array::from_iter_values((0..twins.len()).map(|row| twins.value((row * stride + stride) % twins.len())));
    let mut readings = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let values = |rows: &Rows, at: &Int64Array| -> Result<ArrayRef> {
            Ok(datafusion::arrow::compute::take(&rows.stored.floats(column)?, at, None)?)
        };
        readings.push(RecordBatch::try_from_iter_with_nullable([
            ("counter", Arc::new(Int64Array::from_value(index as i64, ids.len())) as ArrayRef, false),
            ("a", values(a, &ids)?, true),
            ("b", values(b, &twins)?, true),
            ("stranger", values(b, &strangers)?, true),
        ])?);
    }
    let mut found: Vec<_> =
        columns.iter().map(|column| Agreement { column: (*column).to_owned(), ..Agreement::default() }).collect();
    let Some(first) = readings.first() else { return Ok(found) };
    engine.hold("readings", &concat_batches(&first.schema(), &readings)?)?;
    let rows = engine.collect(&module!("survey/agreement"))?;
    let names = ["agreement", "chance", "sizable", "steadiness", "absolute", "relative", "spread"];
    let values = names.iter().map(|name| rows.floats(name)).collect::<Result<Vec<Float64Array>>>()?;
    for (row, &counter) in rows.integers("counter")?.values().iter().enumerate() {
        let [agreement, chance, sizable, steadiness, absolute, relative, spread] =
            std::array::from_fn(|index| values[index].iter().nth(row).flatten().unwrap_or(0.0));
        let column = std::mem::take(&mut found[counter as usize].column);
        found[counter as usize] =
            Agreement { column, agreement, chance, sizable, steadiness, absolute, relative, spread };
    }
    Ok(found)
}

/// How each of a run's counters repeats within that run.
pub(super) struct Habits {
    /// Between bursts that are equal in the counter that repeats best. The most telling come first.
    counters: Vec<Agreement>,
    /// Whether that counter itself repeats. If not, all are noisy.
    has_proof: bool,
}

impl Habits {
    pub fn learn(lake: &Lake, run: &Run) -> Result<Self> {
        let sample = Rows::sample(lake, run, 2, 8192, &["rank", "thread", "signature", "failed_polls"])?;
        let (engine, signed) =
            (Engine::workspace(), sample.work.with("signature", sample.stored.integers("signature")?)?);
        let columns: Vec<&str> = run.counters.iter().map(|counter| counter.column.as_str()).collect();
        let repeats = |proof: Float64Array| -> Result<Vec<Agreement>> {
            engine.hold("sample", &signed.with("proof", proof)?)?;
            let mut found =
                compare(&engine, [&sample, &sample], &engine.collect(&module!("survey/repeats"))?, &columns)?;
            found.sort_by(|a, b| (b.steadiness * b.sizable).total_cmp(&(a.steadiness * a.sizable)));
            Ok(found)
        };
        let counters = repeats(Float64Array::new_null(sample.len()))?;
        match counters.first().filter(|best| best.steadiness >= 0.2) {
            Some(best) => Ok(Self { counters: repeats(sample.stored.floats(&best.column)?)?, has_proof: true }),
            None => Ok(Self { counters, has_proof: false }),
        }
    }

    /// Those of `columns` that are steady, or else the one that is least noisy.
    pub fn witnesses(&self, columns: &[&str]) -> Vec<String> {
        let own = || {
            self.counters.iter().map(|habit| habit.column.clone()).filter(|column| columns.contains(&column.as_str()))
        };
        let steady: Vec<String> = own().filter(|column| self.is_steady(column)).collect();
        if steady.is_empty() { own().take(1).collect() } else { steady }
    }

    /// Whether the counter measures work: it repeats where the work does, and it is not nearly always tiny.
    pub fn is_steady(&self, column: &str) -> bool {
        let most = self.counters.iter().map(|habit| habit.sizable).fold(0.0, f64::max);
        let is_steady = |habit: &Agreement| habit.steadiness >= 0.7 && habit.sizable >= 0.05 * most;
        self.has_proof && self.counters.iter().any(|habit| habit.column == column && is_steady(habit))
    }
}
