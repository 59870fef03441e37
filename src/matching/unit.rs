//! Matches one range of the base's epochs against every other run. Units are independent, and bound the memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use super::agreement::Tolerance;
use super::candidate::{Candidate, Origin};
use super::epochs::rows_of;
use super::estimate::{Estimator, estimable};
use super::matches::Matches;
use super::overlap::Detail;
use super::rows::Rows;
use super::stages::match_run;
use super::strategy::{Strategy, cached};
use crate::Result;
use crate::engine::Workspace;
use crate::lake::Table;

pub(super) struct Unit {
    pub base: Rows,
    /// For each group of the base's counters.
    pub own: Vec<Candidate>,
    /// For each of the strategy's partners.
    pub matches: Vec<Matches>,
}

impl Unit {
    /// The matches of the run with this number in [`Strategy::members`]. The base has none.
    pub fn matches_of(&self, run: usize) -> Option<&Matches> {
        run.checked_sub(1).map(|partner| &self.matches[partner])
    }

    /// The candidates of the run with this number in [`Strategy::members`].
    pub fn candidates(&self, run: usize) -> &[Candidate] {
        self.matches_of(run).map_or(&self.own, |matches| &matches.candidates)
    }
}

/// What the matching of one unit works with.
pub(super) struct Matcher<'a> {
    pub strategy: &'a Strategy<'a>,
    pub epochs: Range<usize>,
    pub estimate: bool,
    pub workspace: Workspace,
    pub base: Rows,
    keyed: Mutex<HashMap<Detail, Rows>>,
}

pub(super) fn match_unit(strategy: &Strategy, epochs: Range<usize>, estimate: bool) -> Result<Unit> {
    let rows = rows_of(&strategy.epochs[epochs.clone()]);
    let table = strategy.base.run.table(Table::Bursts);
    let base = Rows::read(strategy.lake, strategy.base.run, &[rows], &table.column_names())?;
    let matcher = Matcher { strategy, epochs, estimate, workspace: Workspace::new(), base, keyed: Mutex::default() };
    let own = matcher.own_candidates()?;
    let mut matches = Vec::new();
    for partner in &strategy.partners {
        let mut found = match_run(&matcher, partner, &matches)?;
        if strategy.votes.is_outvoted(&partner.member.run.name) {
            found.withdraw();
        }
        matches.push(found);
    }
    Ok(Unit { base: matcher.base, own, matches })
}

impl Matcher<'_> {
    pub fn keyed_base(&self, detail: Detail) -> Result<Rows> {
        cached(&self.keyed, detail, || self.base.clone().with_keys(&self.workspace, detail))
    }

    /// The base's readings, with estimates for the bursts in which it recorded another counter set.
    fn own_candidates(&self) -> Result<Vec<Candidate>> {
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
