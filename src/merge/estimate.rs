//! Estimates a group of counters for the bursts that have no reading of them.

use datafusion::arrow::array::{Array, BooleanArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::filter_record_batch;

use super::anchors::Tolerance;
use super::offer::{Offer, Origin};
use super::overlap::Detail;
use super::plan::Member;
use super::rows::Rows;
use crate::Result;
use crate::engine::{Engine, Sheet, listed, module};
use crate::lake::{Lake, RunCounter};

/// The witnesses that are compared. More would cost time and say the same.
const MAX_WITNESSES: usize = 3;

pub(super) struct Estimator<'a> {
    pub lake: &'a Lake,
    pub engine: &'a Engine,
    pub member: &'a Member<'a>,
    pub group: &'a [&'a RunCounter],
    pub detail: Detail,
    pub anchor: Option<&'a str>,
    pub tolerance: Tolerance,
}

/// Bursts that can give their values, with the columns of `likeness.sql`.
pub(super) struct Donors {
    pub rows: Rows,
    witnesses: Vec<String>,
}

impl Estimator<'_> {
    pub fn donors(&self, mut rows: Rows) -> Result<Donors> {
        let mut columns: Vec<&str> = self.group.iter().map(|counter| counter.column.as_str()).collect();
        // The anchor is alike by construction, so it is a witness only where no other counter is a good one.
        let habits = self.member.habits(self.lake)?;
        if columns.iter().any(|&column| Some(column) != self.anchor && habits.is_steady(column)) {
            columns.retain(|&column| Some(column) != self.anchor);
        }
        let mut values = habits
            .witnesses(&columns)
            .iter()
            .take(MAX_WITNESSES)
            .map(|c| rows.stored.floats(c))
            .collect::<Result<Vec<_>>>()?;
        if values.is_empty() {
            values.push(Float64Array::from_value(0.0, rows.len()));
        }
        rows.set("has_values", datafusion::arrow::compute::is_not_null(&values[0])?)?;
        let witnesses: Vec<String> = (0..values.len()).map(|index| format!("witness_{index}")).collect();
        witnesses.iter().zip(values).try_for_each(|(name, values)| rows.set(name, values))?;
        self.engine.hold("donors", &rows.work)?;
        let query = self.tolerance.bind(module!("match/likeness")).fill("witnesses", witnesses.join(", "));
        rows.work = rows.work.beside(&self.engine.collect(&query)?)?;
        Ok(Donors { rows, witnesses })
    }

    /// The result of `4_estimate.sql` for the base's bursts that `wanted` marks. Donors must share the `class`.
    pub fn search(&self, base: &Rows, wanted: &[bool], donors: &Donors, class: &'static str) -> Result<RecordBatch> {
        self.engine.hold("seekers", &filter_record_batch(&base.work, &BooleanArray::from(wanted.to_vec()))?)?;
        self.engine.hold("donors", &donors.rows.work)?;
        let blanks = listed(&donors.witnesses, |witness| format!("0.0 AS {witness}"));
        let query = module!("match/4_estimate").fill("class", class).fill("blanks", blanks);
        self.engine.collect(&self.tolerance.bind(query).fill("witnesses", donors.witnesses.join(", ")))
    }

    /// Fills what `offer` still lacks: from nearby donors that start at the same site, then from such donors anywhere
    /// in the run, then from those that start with the same call, then from any. `nearby` may hold the first search.
    pub fn fill(
        &self,
        base: &Rows,
        offer: &mut Offer,
        nearby: impl FnOnce() -> Result<(Donors, Option<RecordBatch>)>,
    ) -> Result<()> {
        let mut wanted = estimable(base, |id| offer.origins[id] == Origin::Missing)?;
        if !wanted.contains(&true) || self.group.iter().all(|counter| counter.values == 0) {
            return Ok(());
        }
        let (donors, found) = nearby()?;
        let found = found.map_or_else(|| self.search(base, &wanted, &donors, "start"), Ok)?;
        offer.add_estimates(&found, &donors.rows, &mut wanted)?;
        let mut pool = None;
        for class in ["start", "key(prev_call)", "0"] {
            if !wanted.contains(&true) {
                break;
            }
            let donors = match &pool {
                Some(donors) => donors,
                None => {
                    let mut rows = self.member.pool(self.lake, self.detail)?;
                    rows.set_anchor(self.anchor)?;
                    pool.insert(self.donors(rows)?)
                }
            };
            offer.add_estimates(&self.search(base, &wanted, donors, class)?, &donors.rows, &mut wanted)?;
            // A thread's start-up is like no burst between calls.
            let (prev, next) = (base.work.get("prev_call")?, base.work.get("next_call")?);
            wanted.iter_mut().enumerate().for_each(|(id, wanted)| *wanted &= prev.is_valid(id) || next.is_null(id));
        }
        Ok(())
    }
}

/// Marks the bursts that `lack` values, less those that nothing describes: a thread's last, which ends wherever the
/// trace does, and any that the trace does not show Running.
pub(super) fn estimable(base: &Rows, lacks: impl Fn(usize) -> bool) -> Result<Vec<bool>> {
    let (prev, next, useful) =
        (base.work.get("prev_call")?, base.work.get("next_call")?, base.work.integers("useful_ns")?);
    Ok((0..base.len()).map(|id| lacks(id) && useful.value(id) > 0 && (next.is_valid(id) || prev.is_null(id))).collect())
}
