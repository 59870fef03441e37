//! Measures how well counters agree between bursts that should have done the same work.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::compute::{concat_batches, take};

use super::rows::Rows;
use super::tolerance::Tolerance;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{RIGHT_SHARE, Workspace, module};
use crate::model::hash;
use crate::model::nature::Nature;

/// A tolerance is about four standard deviations of the noise. These turn its medians into that.
const ABSOLUTE_MEDIANS: f64 = 3.0;
const RELATIVE_MEDIANS: f64 = 6.0;
/// An anchor agrees in this share of the pairs beyond chance, or else it tells nothing apart.
const MIN_MERIT: f64 = 0.1;
/// This share of the pairs, or of those that would not agree by chance, is most of them.
const MOST: f64 = 0.5;
/// Above this share of agreeing pairs, the rest are no sign that the epochs are linked wrongly.
const NEARLY_ALL: f64 = 0.9;
/// A factor is common if the pairs that lean its way outnumber the others by this share.
const COMMON_LEAN: f64 = 0.8;
/// Fewer pairs can lean one way by luck.
const MIN_LEANING_PAIRS: f64 = 8.0;
/// The pairs of readings in one query. More counters take more queries.
const MAX_READINGS: usize = 1 << 18;

/// A row of `agreement.sql`, which says what the fields mean.
#[derive(Clone, Debug, Default)]
pub(crate) struct Agreement {
    pub column: String,
    agreement: f64,
    chance: f64,
    pub sizable: f64,
    pub steadiness: f64,
    overhead: f64,
    absolute: f64,
    relative: f64,
    pub spread: f64,
    factor: f64,
    lean: f64,
    total: f64,
    apart: f64,
}

impl Agreement {
    /// How much an agreement on this counter says.
    pub fn merit(&self) -> f64 {
        self.agreement - self.chance
    }

    /// It agrees in most of the pairs that would not agree by chance.
    pub fn mostly_agrees(&self) -> bool {
        self.merit() >= MOST * (1.0 - self.chance) && self.merit() >= MIN_MERIT
    }

    /// It agrees in fewer pairs, but then all but exactly: at some sites, or for the work that stayed in its place.
    pub fn partly_agrees(&self) -> bool {
        self.merit() >= MIN_MERIT && self.steadiness >= MIN_MERIT && self.steadiness >= MOST * self.merit()
    }

    pub fn nearly_always_agrees(&self) -> bool {
        self.agreement >= NEARLY_ALL
    }

    /// The share of the pairs that do not agree.
    pub fn disagreement(&self) -> f64 {
        1.0 - self.agreement
    }

    pub fn is_exact(&self) -> bool {
        self.steadiness >= MOST
    }

    /// Whether it tells how much work was done. A count of misses does so only if it repeats exactly.
    pub fn counts_work(&self) -> bool {
        match Nature::of(&self.column) {
            Nature::Work => self.total > 0.0,
            Nature::Machine => self.is_exact(),
            Nature::Clock => false,
        }
    }

    /// It counts work, and the same in both runs, however small its counts are.
    pub fn shows_same_work(&self) -> bool {
        self.counts_work() && (self.apart <= RIGHT_SHARE || (self.is_exact() && self.nearly_always_agrees()))
    }

    /// The second run's readings over the first's, if nearly all pairs differ in the same direction.
    pub fn common_factor(&self) -> Option<f64> {
        let is_common = self.lean.abs() >= COMMON_LEAN && self.sizable >= MIN_LEANING_PAIRS;
        (is_common && self.factor > 0.0).then_some(self.factor)
    }

    /// By the pairs that agree. A counter that the user named and that mostly disagrees is judged by all.
    pub fn tolerance(&self, is_chosen: bool) -> Tolerance {
        let is_loose = is_chosen && !self.mostly_agrees() && !self.partly_agrees() && self.common_factor().is_none();
        let typical = if is_loose { self.spread } else { self.relative };
        Tolerance {
            absolute: (ABSOLUTE_MEDIANS * self.absolute).max(self.overhead),
            relative: (RELATIVE_MEDIANS * typical).max(Tolerance::EXACT_SHARE),
        }
    }
}

/// Another place among `count`, which has nothing to do with this one and is the same in every merge.
pub(crate) fn far_from(place: usize, count: usize) -> usize {
    (hash::add(0, place as u64) % count as u64) as usize
}

/// Compares columns between the rows that `pairs` lists as `id` in `a` and `twin` in `b`.
pub(crate) fn compare(
    workspace: &Workspace,
    rows: [&Rows; 2],
    pairs: &RecordBatch,
    columns: &[&str],
) -> Result<Vec<Agreement>> {
    let mut found = Vec::new();
    for some in columns.chunks(MAX_READINGS.div_ceil(pairs.num_rows().max(1))) {
        found.extend(compare_at_once(workspace, rows, pairs, some)?);
    }
    Ok(found)
}

fn compare_at_once(
    workspace: &Workspace,
    [a, b]: [&Rows; 2],
    pairs: &RecordBatch,
    columns: &[&str],
) -> Result<Vec<Agreement>> {
    let ids = pairs.integers("id")?;
    let twins = pairs.integers("twin")?;
    let strangers = Int64Array::from_iter_values((0..twins.len()).map(|row| twins.value(far_from(row, twins.len()))));
    let mut readings = Vec::new();
    for (index, column) in columns.iter().enumerate() {
        let values = |rows: &Rows, at| -> Result<ArrayRef> { Ok(take(&rows.stored.floats(column)?, at, None)?) };
        readings.push(RecordBatch::try_from_iter_with_nullable([
            ("counter", Arc::new(Int64Array::from_value(index as i64, ids.len())) as ArrayRef, false),
            ("a", values(a, &ids)?, true),
            ("b", values(b, &twins)?, true),
            ("stranger", values(b, &strangers)?, true),
        ])?);
    }
    let mut found: Vec<_> =
        columns.iter().map(|column| Agreement { column: (*column).to_owned(), ..Agreement::default() }).collect();
    workspace.set("readings", &concat_batches(&readings[0].schema(), &readings)?);
    let rows = workspace.collect(&module!("survey/agreement"))?;
    for (row, &counter) in rows.integers("counter")?.values().iter().enumerate() {
        let figure = |name| -> Result<f64> {
            let column = rows.floats(name)?;
            Ok(if column.is_valid(row) && column.value(row).is_finite() { column.value(row) } else { 0.0 })
        };
        found[counter as usize] = Agreement {
            column: columns[counter as usize].to_owned(),
            agreement: figure("agreement")?,
            chance: figure("chance")?,
            sizable: figure("sizable")?,
            steadiness: figure("steadiness")?,
            overhead: figure("overhead")?,
            absolute: figure("absolute")?,
            relative: figure("relative")?,
            spread: figure("spread")?,
            factor: figure("factor")?,
            lean: figure("lean")?,
            total: figure("total")?,
            apart: figure("apart")?,
        };
    }
    Ok(found)
}
