//! Surveys the runs, and decides how each is to be matched to the base.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::comparison::{Anchor, Shared, Showing, StandIn, Surveyor, follow_one_log, shares_work};
use super::member::Member;
use super::moved::Moves;
use super::outvoted::Votes;
use super::pieces::{self, Linked};
use super::placement::Unplaced;
use super::warnings;
use crate::lake::{Lake, Run};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::{self, Epoch, Link, Side};
use crate::matching::bursts::sizes::{Scale, WORKER_BYTES};
use crate::matching::bursts::tolerance::Tolerance;
use crate::runtime::{parallel_map, unknown_name};
use crate::{Error, Result};

/// How to match. The fields mean what the flags of `merge` do.
#[derive(Default)]
pub(crate) struct Request {
    pub base: Option<String>,
    pub anchors: Vec<String>,
    pub exclude: Vec<String>,
    pub estimate: bool,
    pub force: bool,
}

pub(crate) struct Strategy<'a> {
    pub(crate) lake: &'a Lake,
    pub(crate) base: Member<'a>,
    pub(crate) epochs: Arc<Vec<Epoch>>,
    /// In the order of their matching: a run that lends its anchor comes before the one that borrows it.
    pub(crate) partners: Vec<Partner<'a>>,
    /// Empty until a first pass over the units has shown what the runs say of each other.
    pub(crate) votes: Votes,
    pub warnings: Vec<String>,
}

pub(crate) struct Partner<'a> {
    pub member: Member<'a>,
    pub relation: Relation,
}

/// How a run relates to the base.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Relation {
    pub detail: Detail,
    /// For each of the base's epochs.
    pub links: Vec<Option<Link>>,
    pub anchor: Option<Anchor>,
    pub shared: Vec<Shared>,
    pub moves: Moves,
    pub unplaced: Vec<Unplaced>,
    pub is_exact_replay: bool,
    /// Why equal calls are no proof of equal work, if they are not.
    pub other_work: Option<String>,
}

impl Relation {
    pub fn anchor_column(&self) -> Option<&str> {
        self.anchor.as_ref().map(|anchor| anchor.column.as_str())
    }

    pub fn is_witnessed(&self) -> bool {
        self.anchor.as_ref().is_some_and(|anchor| matches!(anchor.stand_in, Some(StandIn::Witness(_))))
    }

    pub fn shares_nothing(&self) -> bool {
        self.anchor.is_none() && self.shared.is_empty()
    }

    pub fn shares_work(&self) -> bool {
        shares_work(self.anchor.as_ref(), &self.shared)
    }

    pub fn tolerance(&self) -> Tolerance {
        self.anchor.as_ref().map_or(Tolerance::EXACT, |anchor| anchor.tolerance)
    }
}

impl<'a> Strategy<'a> {
    /// `held_out` are counters that the matching must not look at.
    pub fn new(
        lake: &'a Lake,
        base: &'a Run,
        runs: &[&'a Run],
        request: &Request,
        held_out: &[String],
    ) -> Result<Self> {
        let mut others: Vec<&Run> = runs.iter().copied().filter(|run| run.name != base.name).collect();
        others.sort_by_key(|run| &run.name);
        if let Some(other) = others.iter().find(|other| other.ranks != base.ranks) {
            return Err(Error::Mismatch(format!(
                "{} has {} ranks and {} has {}; only runs with the same number of ranks can be merged",
                base.name, base.ranks, other.name, other.ranks
            )));
        }
        let chosen = request.anchors.iter().map(|name| anchor_column(name, runs)).collect::<Result<Vec<_>>>()?;
        let surveyor = Surveyor { lake, chosen, held_out };
        let base = Member::new(base);
        let epochs = base.epochs(lake, Detail::ALL)?;
        let mut strategy =
            Self { lake, epochs, base, partners: Vec::new(), votes: Votes::default(), warnings: Vec::new() };
        let waiting = strategy.add_anchored(others, &surveyor, request.force)?;
        let waiting = strategy.add_witnessed(waiting, &surveyor)?;
        strategy.lend_anchors(waiting, &surveyor)?;
        strategy.cut_long_epochs()?;
        strategy.warnings.extend(warnings::same_traces(runs));
        Ok(strategy)
    }

    /// Surveys the runs, and adds those that share an anchor with the base. Gives the others.
    fn add_anchored(&mut self, runs: Vec<&'a Run>, surveyor: &Surveyor, force: bool) -> Result<Vec<Partner<'a>>> {
        let members: Vec<Member> = runs.into_iter().map(Member::new).collect();
        let surveys = parallel_map(self.workers(), &members, |other| surveyor.survey(&self.base, other))?;
        let mut waiting = Vec::new();
        for (member, survey) in members.into_iter().zip(surveys) {
            let detail = survey.overlap.detail;
            let their_epochs = member.epochs(self.lake, detail)?;
            let found = warnings::of_pair(self.base.run, member.run, &their_epochs, &survey, force)?;
            self.warnings.extend(found.warnings);
            let relation = Relation {
                detail,
                links: survey.links,
                anchor: survey.anchor,
                shared: survey.shared,
                moves: survey.moves,
                unplaced: survey.unplaced,
                is_exact_replay: survey.is_exact_replay,
                other_work: found.other_work,
            };
            let list = if relation.anchor.is_some() { &mut self.partners } else { &mut waiting };
            list.push(Partner { member, relation });
        }
        Ok(waiting)
    }

    /// Adds the replays of the base that agree with another on a counter that the base lacks. Two runs that followed its log and
    /// did the same work show that the log decides the work. Gives the others.
    fn add_witnessed(&mut self, waiting: Vec<Partner<'a>>, surveyor: &Surveyor) -> Result<Vec<Partner<'a>>> {
        let members: Vec<&Member> = waiting.iter().map(|partner| &partner.member).collect();
        let anchors = parallel_map(self.workers(), &members, |own| self.witnessed_anchor(own, &members, surveyor))?;
        let mut others = Vec::new();
        for (mut partner, anchor) in waiting.into_iter().zip(anchors) {
            let list = if anchor.is_some() { &mut self.partners } else { &mut others };
            partner.relation.is_exact_replay |= anchor.is_some();
            partner.relation.anchor = anchor;
            list.push(partner);
        }
        Ok(others)
    }

    fn witnessed_anchor(&self, own: &Member, others: &[&Member], surveyor: &Surveyor) -> Result<Option<Anchor>> {
        let base = self.base.run;
        let is_replay = |run: &Run| follow_one_log(base, run) && run.changed_input.is_none();
        let is_new = |column: &str| base.counter(column).is_none();
        let shares_new =
            |run: &Run| run.counters.iter().any(|c| is_new(&c.column) && own.run.counter(&c.column).is_some());
        let can_witness =
            |other: &&&Member| other.run.name != own.run.name && is_replay(other.run) && shares_new(other.run);
        let Some(witness) = others.iter().find(can_witness).filter(|_| is_replay(own.run)) else { return Ok(None) };
        let survey = surveyor.survey(witness, own)?;
        let anchor = survey.anchor.filter(|anchor| anchor.shows == Showing::SameWork && is_new(&anchor.column));
        let anchor = anchor.filter(|_| survey.is_exact_replay);
        Ok(anchor.map(|anchor| Anchor { stand_in: Some(StandIn::Witness(witness.run.name.clone())), ..anchor }))
    }

    fn cut_long_epochs(&mut self) -> Result<()> {
        let scale = self.scale();
        let mut others = Vec::new();
        for Partner { member, relation } in &mut self.partners {
            others.push(Linked { run: member.run, detail: relation.detail, links: &mut relation.links });
        }
        let base = Side { run: self.base.run, epochs: &self.epochs };
        self.epochs = Arc::new(pieces::cut(self.lake, base, &mut others, scale)?);
        Ok(())
    }

    /// How many units fit the threads and the memory at once.
    pub fn workers(&self) -> usize {
        self.lake.settings.workers(WORKER_BYTES)
    }

    pub(crate) fn scale(&self) -> Scale {
        Scale::of(self.members().map(|member| member.run))
    }

    /// Of each epoch, in the run in which it is longest.
    pub(crate) fn lengths(&self) -> Vec<u64> {
        let links: Vec<_> = self.partners.iter().map(|partner| partner.relation.links.as_slice()).collect();
        epochs::lengths(&self.epochs, &links)
    }

    /// The base, then the partners. A run's place in this list is its number.
    pub(crate) fn members(&self) -> impl Iterator<Item = &Member<'a>> {
        std::iter::once(&self.base).chain(self.partners.iter().map(|partner| &partner.member))
    }

    /// Adds the runs that share no anchor with the base, each after a run that it shares one with, if there is such.
    fn lend_anchors(&mut self, mut waiting: Vec<Partner<'a>>, surveyor: &Surveyor) -> Result<()> {
        let mut lender = 0;
        while !waiting.is_empty() {
            if lender == self.partners.len() {
                self.partners.push(waiting.remove(0));
            }
            for mut partner in std::mem::take(&mut waiting) {
                partner.relation.anchor = self.borrowed_anchor(&partner.member, lender, surveyor)?;
                let list = if partner.relation.anchor.is_some() { &mut self.partners } else { &mut waiting };
                list.push(partner);
            }
            lender += 1;
        }
        Ok(())
    }

    /// An anchor that a run shares with the partner at the place `lender`, and that the base lacks.
    fn borrowed_anchor(&self, borrower: &Member, lender: usize, surveyor: &Surveyor) -> Result<Option<Anchor>> {
        let holder = &self.partners[lender].member;
        let can_lend = |column: &str| holder.run.counter(column).is_some() && self.base.run.counter(column).is_none();
        let is_new = |column: &str| holder.run.counter(column).or(self.base.run.counter(column)).is_none();
        let own = &borrower.run.counters;
        // A mere repeat would be matched by the very values that it is to check.
        let adds_a_counter = own.iter().any(|counter| is_new(&counter.column));
        if !adds_a_counter || !own.iter().any(|counter| can_lend(&counter.column)) {
            return Ok(None);
        }
        // Two runs that disagree say nothing of which one is like the base.
        let anchor = surveyor.survey(holder, borrower)?.anchor;
        let anchor = anchor.filter(|anchor| anchor.shows == Showing::SameWork && can_lend(&anchor.column));
        Ok(anchor.map(|anchor| Anchor { stand_in: Some(StandIn::Lender(lender)), ..anchor }))
    }
}

fn anchor_column(name: &str, runs: &[&Run]) -> Result<String> {
    let counters = || runs.iter().flat_map(|run| &run.counters);
    let mut holders = counters().filter(|c| c.name.eq_ignore_ascii_case(name) || c.column.eq_ignore_ascii_case(name));
    let counter = holders.next().ok_or_else(|| unknown_name("counter", name, counters().map(|c| c.column.as_str())))?;
    if holders.next().is_none() && runs.len() > 1 {
        return Err(Error::Refused(format!("only one run has {name}, and an anchor must be in two")));
    }
    Ok(counter.column.clone())
}
