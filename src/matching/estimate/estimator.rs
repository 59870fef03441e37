//! Estimates a group of counters for the bursts that have no reading of them.

use datafusion::arrow::array::{Array, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::is_not_null;
use rustc_hash::FxHashSet;

use super::candidate::{Candidate, Origin};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Workspace, hash_rows, listed, module};
use crate::formats::probe;
use crate::lake::{Run, RunCounter};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::rows::Rows;
use crate::matching::bursts::tolerance::Tolerance;
use crate::matching::survey::member::Member;
use crate::matching::survey::repeatability::Compared;
use crate::matching::survey::strategy::Strategy;
use crate::model::hash;

/// Donors that have nothing in common with a burst give only a guess, so no more than these are searched.
const MAX_STRANGERS: usize = 1 << 12;

/// What a donor shares with a burst.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kinship {
    /// The call and the site where it starts.
    Site,
    Call,
    Nothing,
}

impl Kinship {
    /// For each burst, a number that its kin have too.
    fn classes(self, bursts: &RecordBatch) -> Result<Int64Array> {
        Ok(match self {
            Self::Site => bursts.integers("start")?,
            Self::Call => hash_rows(&[bursts.get("prev_call")?.clone()])?.into_iter().map(|hash| hash as i64).collect(),
            Self::Nothing => Int64Array::from_value(0, bursts.num_rows()),
        })
    }

    /// Marks the `bursts` that could give their values to any of `seekers`.
    fn among(self, bursts: &RecordBatch, seekers: &RecordBatch) -> Result<Vec<bool>> {
        if self == Self::Nothing {
            let one_in = bursts.num_rows().div_ceil(MAX_STRANGERS) as u64;
            return Ok((0..bursts.num_rows() as u64).map(|row| hash::add(0, row).is_multiple_of(one_in)).collect());
        }
        let sought: FxHashSet<i64> = self.classes(seekers)?.values().iter().copied().collect();
        Ok(self.classes(bursts)?.values().iter().map(|class| sought.contains(class)).collect())
    }
}

pub(crate) struct Estimator<'a> {
    pub strategy: &'a Strategy<'a>,
    pub workspace: &'a Workspace,
    pub member: &'a Member<'a>,
    pub group: &'a [&'a RunCounter],
    /// The run that borrows the values, if it is another.
    pub borrower: Option<&'a Run>,
    pub detail: Detail,
    pub anchor: Option<&'a str>,
    pub tolerance: Tolerance,
}

/// Bursts that can give their values.
pub(crate) struct Donors {
    /// Some rows of [`Rows::work`], with the columns of `09_likeness.sql`.
    pub rows: RecordBatch,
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
        Ok(self.member.repeatability(self.strategy.lake)?.compared(&columns))
    }

    /// The values of [`Self::compared`]. Without counters, all bursts are alike.
    pub fn values(&self, rows: &Rows) -> Result<Vec<Float64Array>> {
        match self.compared()?.columns.as_slice() {
            [] => Ok(vec![Float64Array::from_value(0.0, rows.len())]),
            columns => columns.iter().map(|column| rows.stored.floats(column)).collect(),
        }
    }

    /// The bursts that `is_chosen` marks. A burst's likeness depends only on those of its own site.
    pub fn donors(&self, rows: &Rows, is_chosen: &[bool]) -> Result<Donors> {
        let columns = self.values(rows)?;
        let mut all = rows.work.with("has_values", is_not_null(&columns[0])?)?;
        let values: Vec<String> = (0..columns.len()).map(|index| format!("value_{index}")).collect();
        for (name, column) in values.iter().zip(columns) {
            all = all.with(name, column)?;
        }
        let chosen = all.only(is_chosen)?;
        self.workspace.set("donors", &chosen);
        let query = self.tolerance.bind(module!("match/09_likeness")).fill("values", values.join(", "));
        Ok(Donors { rows: chosen.beside(&self.workspace.collect(&query)?)?, values })
    }

    /// The result of `11_estimate.sql`. The `seekers` are bursts of the base.
    pub fn search(&self, seekers: &RecordBatch, donors: &Donors, kinship: Kinship) -> Result<RecordBatch> {
        for (name, bursts) in [("seekers", seekers), ("donors", &donors.rows)] {
            self.workspace.set(name, &bursts.with("class", kinship.classes(bursts)?)?);
        }
        let query = module!("match/11_estimate")
            .fill("blanks", listed(&donors.values, |value| format!("0.0 AS {value}")))
            .fill("values", donors.values.join(", "))
            .bind("same_site", kinship == Kinship::Site);
        self.workspace.collect(&self.tolerance.bind(query))
    }

    /// Fills what `candidate` still lacks: from the donors in `rows` that start at the same site, then from ever less
    /// related ones anywhere in the run. `nearby` is what a search in `rows` has already found, if there was one.
    pub fn fill(&self, base: &Rows, candidate: &mut Candidate, rows: &Rows, nearby: Option<RecordBatch>) -> Result<()> {
        // Our probe starts its counters in MPI_Init, so nothing that it has read is like a thread's start-up.
        let prev = base.work.get("prev_call")?;
        let is_unread = |id: usize| self.member.run.format == probe::TRACE && prev.is_null(id);
        let mut wanted = estimable(base, |id| candidate.origins[id] == Origin::Missing && !is_unread(id))?;
        // The other ranks of a node have no share of its counters.
        if !wanted.contains(&true)
            || self.group.iter().all(|counter| counter.values == 0 || counter.stands_for_others())
        {
            return Ok(());
        }
        match nearby {
            Some(estimates) => candidate.add_estimates(&estimates, rows, &mut wanted)?,
            None => self.fill_from(rows, Kinship::Site, base, candidate, &mut wanted)?,
        }
        if wanted.contains(&true) {
            self.fill_from_pool(base, candidate, &mut wanted)?;
        }
        Ok(())
    }

    fn fill_from_pool(&self, base: &Rows, candidate: &mut Candidate, wanted: &mut [bool]) -> Result<()> {
        let mut pool = self.member.pool(self.strategy.lake, self.detail, self.strategy.scale())?;
        pool.set_anchor(self.anchor)?;
        self.fill_from(&pool, Kinship::Site, base, candidate, wanted)?;
        // A thread's start-up is like no burst between calls.
        let prev = base.work.get("prev_call")?;
        let next = base.work.get("next_call")?;
        for (id, is_wanted) in wanted.iter_mut().enumerate().filter(|(_, is_wanted)| **is_wanted) {
            *is_wanted = prev.is_valid(id) || next.is_null(id);
        }
        self.fill_from(&pool, Kinship::Call, base, candidate, wanted)?;
        self.fill_from(&pool, Kinship::Nothing, base, candidate, wanted)
    }

    fn fill_from(
        &self,
        rows: &Rows,
        kinship: Kinship,
        base: &Rows,
        candidate: &mut Candidate,
        wanted: &mut [bool],
    ) -> Result<()> {
        if !wanted.contains(&true) {
            return Ok(());
        }
        let seekers = base.work.only(wanted)?;
        let is_kin = kinship.among(&rows.work, &seekers)?;
        let values = &self.values(rows)?[0];
        if !(0..rows.len()).any(|id| is_kin[id] && values.is_valid(id)) {
            return Ok(());
        }
        let estimates = self.search(&seekers, &self.donors(rows, &is_kin)?, kinship)?;
        candidate.add_estimates(&estimates, rows, wanted)
    }
}

/// Marks the bursts that `lack` values, less those that nothing describes: a thread's last, which ends wherever the
/// trace does, and any that the trace does not show Running.
pub(crate) fn estimable(base: &Rows, lacks: impl Fn(usize) -> bool) -> Result<Vec<bool>> {
    let prev = base.work.get("prev_call")?;
    let next = base.work.get("next_call")?;
    let useful = base.work.integers("useful_ns")?;
    Ok((0..base.len()).map(|id| lacks(id) && useful.value(id) > 0 && (next.is_valid(id) || prev.is_null(id))).collect())
}
