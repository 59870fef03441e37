//! Estimates a group of counters for the bursts that have no reading of them.

use datafusion::arrow::array::{Array, BooleanArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, is_not_null};

use super::agreement::Tolerance;
use super::candidate::{Candidate, Origin};
use super::overlap::Detail;
use super::repeatability::Compared;
use super::rows::Rows;
use super::strategy::Member;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, listed, module};
use crate::lake::{Lake, Run, RunCounter};

/// What a donor shares with a burst: the site where it starts, or else the call, or else nothing.
pub(super) const SAME_SITE: &str = "start";
const CLASSES: [&str; 3] = [SAME_SITE, "hash(prev_call)", "0"];

pub(super) struct Estimator<'a> {
    pub lake: &'a Lake,
    pub engine: &'a Engine,
    pub member: &'a Member<'a>,
    pub group: &'a [&'a RunCounter],
    /// The run that borrows the values, if it is another.
    pub borrower: Option<&'a Run>,
    pub detail: Detail,
    pub anchor: Option<&'a str>,
    pub tolerance: Tolerance,
}

/// Bursts that can give their values, with the columns of `09_likeness.sql`.
pub(super) struct Donors {
    pub rows: Rows,
    /// The columns that hold the values that they are compared by.
    values: Vec<String>,
}

impl Estimator<'_> {
    /// The counters that say whether a value is right: those that the borrower lacks. The anchor is alike by
    /// construction, so it cannot vouch for the others.
    pub fn compared(&self) -> Result<Compared> {
        let mut columns: Vec<&str> = self.group.iter().map(|counter| counter.column.as_str()).collect();
        let is_lent = |column: &&str| self.borrower.is_none_or(|run| run.counter(column).is_none());
        let is_no_anchor = |column: &&str| Some(*column) != self.anchor;
        if columns.iter().any(is_lent) {
            columns.retain(is_lent);
        }
        if columns.iter().any(is_no_anchor) {
            columns.retain(is_no_anchor);
        }
        if columns.is_empty() {
            return Ok(Compared::default());
        }
        Ok(self.member.repeatability(self.lake)?.compared(&columns))
    }

    /// The values of [`Self::compared`]. Without counters, all bursts are alike.
    pub fn values(&self, rows: &Rows) -> Result<Vec<Float64Array>> {
        match self.compared()?.columns.as_slice() {
            [] => Ok(vec![Float64Array::from_value(0.0, rows.len())]),
            columns => columns.iter().map(|column| rows.stored.floats(column)).collect(),
        }
    }

    pub fn donors(&self, mut rows: Rows) -> Result<Donors> {
        let columns = self.values(&rows)?;
        rows.set("has_values", is_not_null(&columns[0])?)?;
        let values: Vec<String> = (0..columns.len()).map(|index| format!("value_{index}")).collect();
        values.iter().zip(columns).try_for_each(|(name, column)| rows.set(name, column))?;
        self.engine.register_batch("donors", &rows.work)?;
        let query = self.tolerance.bind(module!("match/09_likeness")).fill("values", values.join(", "));
        rows.work = rows.work.beside(&self.engine.collect(&query)?)?;
        Ok(Donors { rows, values })
    }

    /// The result of `11_estimate.sql` for the base's bursts that `wanted` marks. Donors must share the `class`.
    pub fn search(&self, base: &Rows, wanted: &[bool], donors: &Donors, class: &'static str) -> Result<RecordBatch> {
        self.engine
            .register_batch("seekers", &filter_record_batch(&base.work, &BooleanArray::from(wanted.to_vec()))?)?;
        self.engine.register_batch("donors", &donors.rows.work)?;
        let query = module!("match/11_estimate")
            .fill("class", class)
            .fill("blanks", listed(&donors.values, |value| format!("0.0 AS {value}")))
            .fill("values", donors.values.join(", "))
            .bind("same_site", class == SAME_SITE);
        self.engine.collect(&self.tolerance.bind(query))
    }

    /// Fills what `candidate` still lacks: from nearby donors that start at the same site, then from donors anywhere
    /// in the run, class by class. `nearby` may hold the first search.
    pub fn fill(
        &self,
        base: &Rows,
        candidate: &mut Candidate,
        nearby: impl FnOnce() -> Result<(Donors, Option<RecordBatch>)>,
    ) -> Result<()> {
        let mut wanted = estimable(base, |id| candidate.origins[id] == Origin::Missing)?;
        if !wanted.contains(&true) || self.group.iter().all(|counter| counter.values == 0) {
            return Ok(());
        }
        let (donors, found) = nearby()?;
        let found = found.map_or_else(|| self.search(base, &wanted, &donors, SAME_SITE), Ok)?;
        candidate.add_estimates(&found, &donors.rows, &mut wanted)?;
        if !wanted.contains(&true) {
            return Ok(());
        }
        let mut pool = self.member.pool(self.lake, self.detail)?;
        pool.set_anchor(self.anchor)?;
        let donors = self.donors(pool)?;
        let (prev, next) = (base.work.get("prev_call")?, base.work.get("next_call")?);
        for class in CLASSES {
            if !wanted.contains(&true) {
                break;
            }
            candidate.add_estimates(&self.search(base, &wanted, &donors, class)?, &donors.rows, &mut wanted)?;
            // A thread's start-up is like no burst between calls.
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
