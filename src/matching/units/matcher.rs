//! The base's bursts of one unit, and what all of its stages share.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use crate::Result;
use crate::engine::Workspace;
use crate::lake::Table;
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::rows_of;
use crate::matching::bursts::rows::Rows;
use crate::matching::bursts::tolerance::Tolerance;
use crate::matching::estimate::candidate::{Candidate, Origin};
use crate::matching::estimate::estimator::{Estimator, estimable};
use crate::matching::survey::member::cached;
use crate::matching::survey::strategy::Strategy;

/// What the matching of one unit works with.
pub(crate) struct Matcher<'a> {
    pub strategy: &'a Strategy<'a>,
    pub epochs: Range<usize>,
    pub estimate: bool,
    pub workspace: Workspace,
    pub base: Rows,
    keyed: Mutex<HashMap<Detail, Rows>>,
}

impl<'a> Matcher<'a> {
    pub fn new(strategy: &'a Strategy<'a>, epochs: Range<usize>, estimate: bool) -> Result<Self> {
        let rows = rows_of(&strategy.epochs[epochs.clone()]);
        let table = strategy.base.run.table(Table::Bursts);
        let base = Rows::read(strategy.lake, strategy.base.run, &[rows], &table.column_names())?;
        Ok(Self { strategy, epochs, estimate, workspace: Workspace::new(), base, keyed: Mutex::default() })
    }

    pub fn keyed_base(&self, detail: Detail) -> Result<Rows> {
        cached(&self.keyed, detail, || self.base.clone().with_keys(&self.workspace, detail))
    }

    /// The base's readings, with estimates for the bursts in which it recorded another counter set.
    pub fn own_candidates(&self) -> Result<Vec<Candidate>> {
        let mut candidates = Vec::new();
        for (place, group) in self.strategy.base.groups.iter().enumerate() {
            let mut candidate = Candidate::measured(&self.base, group)?;
            if self.estimate && estimable(&self.base, |id| candidate.origins[id] == Origin::Missing)?.contains(&true) {
                self.fill_own_gaps(place, &mut candidate)?;
            }
            candidates.push(candidate);
        }
        Ok(candidates)
    }

    /// Estimates one group of the base's counters from its other bursts.
    fn fill_own_gaps(&self, group: usize, candidate: &mut Candidate) -> Result<()> {
        let lake = self.strategy.lake;
        let member = &self.strategy.base;
        // The best covered group can lend an anchor to the others, but not to itself.
        let repeatability = member.repeatability(lake)?;
        let throughout: Vec<&str> = member.groups[0].iter().map(|counter| counter.column.as_str()).collect();
        let best = repeatability.compared(&throughout).columns.into_iter().next();
        let anchor = best.filter(|column| group > 0 && repeatability.is_stable(column));
        let mut base = self.keyed_base(Detail::ALL)?;
        base.set_anchor(anchor.as_deref())?;
        let estimator = Estimator {
            strategy: self.strategy,
            workspace: &self.workspace,
            member,
            group: &member.groups[group],
            borrower: None,
            detail: Detail::ALL,
            anchor: anchor.as_deref(),
            tolerance: Tolerance::EXACT,
        };
        estimator.fill(&base, candidate, &base, None)
    }
}
