//! Matches one range of the base's epochs against every other run. Units are independent, and bound the memory.

use std::ops::Range;

use super::matcher::Matcher;
use super::matches::Matches;
use super::stages::match_run;
use crate::Result;
use crate::matching::bursts::rows::Rows;
use crate::matching::estimate::candidate::Candidate;
use crate::matching::survey::strategy::Strategy;

pub(crate) struct Unit {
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

pub(crate) fn match_unit(strategy: &Strategy, epochs: Range<usize>, estimate: bool) -> Result<Unit> {
    let matcher = Matcher::new(strategy, epochs, estimate)?;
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
