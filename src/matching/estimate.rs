//! Estimates a group of counters for the bursts that have no reading of them.

use datafusion::arrow::array::{Array, BooleanArray, Float64Array, RecordBatch};
use datafusion::arrow::compute::{filter_record_batch, is_not_null};

use super::agreement::Tolerance;
use super::candidate::{Candidate, Origin};
use super::overlap::Detail;
use super::repeatability::Compared;
use super::rows::Rows;
use super::strategy::{Member, Strategy};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, listed, module};
use crate::formats::probe;
use crate::lake::{Run, RunCounter};

/// What a donor shares with a burst: the site where it starts, or else the call, or else nothing.
pub(super) const SAME_SITE: &str = "start";
const CLASSES: [&str; 3] = [SAME_SITE, "hash(prev_call)", "0"];

pub(super) struct Estimator<'a> {
    pub strategy: &'a Strategy<'a>,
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

/// The donors in a unit's own epochs.
pub(super) struct Nearby {
    pub donors: Donors,
    /// What a search of the same site found among them, if there was one.
    pub estimates: Option<RecordBatch>,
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
        Ok(self.member.repeatability(self.strategy.lake)?.compared(&columns))
    }

    /// The values of [`Self::compared`]. Without counters, all bursts are alike.
    pub fn values(&self, rows: &Rows) -> Result<Vec<Float64Array>> {
        match self.compared()?.columns.as_slice() {
            [] => Ok(vec![Float64Array::from_value(0.0, rows.len())]),
            columns => columns.iter().map(|column| rows.stored.floats(column)).collect(),
        }
    }

    pub fn nearby(&self, rows: &Rows) -> Result<Nearby> {
        Ok(Nearby { donors: self.donors(rows.clone())?, estimates: None })
    }

    fn donors(&self, mut rows: Rows) -> Result<Donors> {
        let columns = self.values(&rows)?;
        rows.set("has_values", is_not_null(&columns[0])?)?;
        let values: Vec<String> = (0..columns.len()).map(|index| format!("value_{index}")).collect();
        for (name, column) in values.iter().zip(columns) {
            rows.set(name, column)?;
        }
        self.engine.register_batch("donors", &rows.work)?;
        let query = self.tolerance.bind(module!("match/09_likeness")).fill("values", values.join(", "));
        rows.work = rows.work.beside(&self.engine.collect(&query)?)?;
        Ok(Donors { rows, values })
    }

    /// The result of `11_estimate.sql` for the base's bursts that `wanted` marks. Donors must share the `class`.
    pub fn search(&self, base: &Rows, wanted: &[bool], donors: &Donors, class: &'static str) -> Result<RecordBatch> {
        let seekers = filter_record_batch(&base.work, &BooleanArray::from(wanted.to_vec()))?;
        self.engine.register_batch("seekers", &seekers)?;
        self.engine.register_batch("donors", &donors.rows.work)?;
        let query = module!("match/11_estimate")
            .fill("class", class)
            .fill("blanks", listed(&donors.values, |value| format!("0.0 AS {value}")))
            .fill("values", donors.values.join(", "))
            .bind("same_site", class == SAME_SITE);
        self.engine.collect(&self.tolerance.bind(query))
    }

    /// Fills what `candidate` still lacks: from the donors in `rows` that start at the same site, then from donors
    /// anywhere in the run, class by class. `nearby` is what is already known of `rows`.
    pub fn fill(&self, base: &Rows, candidate: &mut Candidate, rows: &Rows, nearby: Option<Nearby>) -> Result<()> {
        // Our probe starts its counters in MPI_Init, so nothing that it has read is like a thread's start-up.
        let prev = base.work.get("prev_call")?;
        let is_unread = |id: usize| self.member.run.format == probe::TRACE && prev.is_null(id);
        let mut wanted = estimable(base, |id| candidate.origins[id] == Origin::Missing && !is_unread(id))?;
        if !wanted.contains(&true) || self.group.iter().all(|counter| counter.values == 0) {
            return Ok(());
        }
        let Nearby { donors, estimates } = match nearby {
            Some(nearby) => nearby,
            None => self.nearby(rows)?,
        };
        let estimates = match estimates {
            Some(estimates) => estimates,
            None => self.search(base, &wanted, &donors, SAME_SITE)?,
        };
        candidate.add_estimates(&estimates, &donors.rows, &mut wanted)?;
        if wanted.contains(&true) {
            self.fill_from_pool(base, candidate, &mut wanted)?;
        }
        Ok(())
    }

    fn fill_from_pool(&self, base: &Rows, candidate: &mut Candidate, wanted: &mut [bool]) -> Result<()> {
        let mut pool = self.member.pool(self.strategy.lake, self.detail, self.strategy.scale())?;
        pool.set_anchor(self.anchor)?;
        let donors = self.donors(pool)?;
        let prev = base.work.get("prev_call")?;
        let next = base.work.get("next_call")?;
        for class in CLASSES {
            if !wanted.contains(&true) {
                break;
            }
            let estimates = self.search(base, wanted, &donors, class)?;
            candidate.add_estimates(&estimates, &donors.rows, wanted)?;
            // A thread's start-up is like no burst between calls.
            for (id, is_wanted) in wanted.iter_mut().enumerate() {
                *is_wanted &= prev.is_valid(id) || next.is_null(id);
            }
        }
        Ok(())
    }
}

/// Marks the bursts that `lack` values, less those that nothing describes: a thread's last, which ends wherever the
/// trace does, and any that the trace does not show Running.
pub(super) fn estimable(base: &Rows, lacks: impl Fn(usize) -> bool) -> Result<Vec<bool>> {
    let prev = base.work.get("prev_call")?;
    let next = base.work.get("next_call")?;
    let useful = base.work.integers("useful_ns")?;
    Ok((0..base.len()).map(|id| lacks(id) && useful.value(id) > 0 && (next.is_valid(id) || prev.is_null(id))).collect())
}
