//! Surveys the runs, and decides how each is to be matched to the base.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::MergeOptions;
use super::anchors::{Habits, Tolerance};
use super::epochs::{self, Epoch, Link};
use super::overlap::{Detail, Overlap};
use super::rows::{Rows, STRUCTURE};
use super::survey::{Survey, Surveyor};
use crate::engine::Engine;
use crate::error::unknown_name;
use crate::lake::{Lake, Run, RunCounter};
use crate::runtime::{lock, parallel_map};
use crate::{Error, Result};

pub(super) struct Plan<'a> {
    pub lake: &'a Lake,
    pub base: Member<'a>,
    pub epochs: Arc<Vec<Epoch>>,
    /// In the order of their matching: a run that lends its anchor comes before the one that borrows it.
    pub partners: Vec<Partner<'a>>,
    pub warnings: Vec<String>,
}

/// A run, and what is learnt about it alone when that is first needed.
pub(super) struct Member<'a> {
    pub run: &'a Run,
    /// Its counters, by the bursts in which they were recorded. The best covered come first.
    pub groups: Vec<Vec<&'a RunCounter>>,
    habits: Mutex<Option<Arc<Habits>>>,
    epochs: Mutex<HashMap<Detail, Arc<Vec<Epoch>>>>,
    pool: Mutex<HashMap<Detail, Rows>>,
}

pub(super) struct Partner<'a> {
    pub member: Member<'a>,
    pub detail: Detail,
    /// For each of the base's epochs.
    pub links: Vec<Option<Link>>,
    pub anchor: Option<Anchor>,
    /// It seems to have had another input, so equal calls are no proof of equal work.
    pub has_other_input: bool,
}

#[derive(Clone, serde::Serialize, serde::Deserialize)]
pub(super) struct Anchor {
    pub column: String,
    pub tolerance: Tolerance,
    /// Nearly all pairs agree on it.
    pub is_reliable: bool,
    /// The partner whose matched values stand in for the base's, if the base lacks the counter.
    pub lender: Option<usize>,
    /// The two runs disagree on it, although each repeats it well.
    pub shows_other_input: bool,
}

impl Partner<'_> {
    pub fn anchor_column(&self) -> Option<&str> {
        self.anchor.as_ref().map(|anchor| anchor.column.as_str())
    }

    pub fn tolerance(&self) -> Tolerance {
        self.anchor.as_ref().map_or(Tolerance::EXACT, |anchor| anchor.tolerance)
    }
}

impl<'a> Member<'a> {
    pub fn new(run: &'a Run) -> Self {
        let mut counters: Vec<&RunCounter> = run.counters.iter().collect();
        counters.sort_by_key(|counter| (std::cmp::Reverse(counter.values), counter.gaps));
        let groups = counters.chunk_by(|a, b| (a.values, a.gaps) == (b.values, b.gaps)).map(<[_]>::to_vec).collect();
        Self { run, groups, habits: Mutex::default(), epochs: Mutex::default(), pool: Mutex::default() }
    }

    pub fn habits(&self, lake: &Lake) -> Result<Arc<Habits>> {
        let mut habits = lock(&self.habits);
        let known = habits.take().map_or_else(|| Habits::learn(lake, self.run).map(Arc::new), Ok)?;
        Ok(habits.insert(known).clone())
    }

    pub fn epochs(&self, lake: &Lake, detail: Detail) -> Result<Arc<Vec<Epoch>>> {
        cached(&self.epochs, detail, || epochs::load(lake, self.run, detail).map(Arc::new))
    }

    /// Donors from all over the run, for bursts that find none nearby.
    pub fn pool(&self, lake: &Lake, detail: Detail) -> Result<Rows> {
        cached(&self.pool, detail, || {
            Rows::sample(lake, self.run, 61, 1024, STRUCTURE)?.with_keys(&Engine::workspace(), detail)
        })
    }
}

pub(super) fn cached<T: Clone>(
    cache: &Mutex<HashMap<Detail, T>>,
    detail: Detail,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut cache = lock(cache);
    let value = cache.remove(&detail).map_or_else(make, Ok)?;
    Ok(cache.entry(detail).or_insert(value).clone())
}

impl<'a> Plan<'a> {
    /// `held_out` are counters that must not become anchors.
    pub fn new(
        lake: &'a Lake,
        base: &'a Run,
        runs: &'a [Run],
        options: &MergeOptions,
        held_out: &[String],
    ) -> Result<Self> {
        let mut others: Vec<&Run> = runs.iter().filter(|run| run.name != base.name).collect();
        others.sort_by_key(|run| &run.name);
        if let Some(other) = others.iter().find(|other| other.ranks != base.ranks) {
            return Err(Error::Refused(format!(
                "{} has {} ranks and {} has {}; only runs with the same number of ranks can be merged",
                base.name, base.ranks, other.name, other.ranks
            )));
        }
        let chosen = options.anchor.iter().map(|name| anchor_column(name, runs)).collect::<Result<Vec<_>>>()?;
        let surveyor = Surveyor { lake, chosen, held_out };
        let base = Member::new(base);
        let mut plan =
            Self { lake, epochs: base.epochs(lake, Detail::ALL)?, base, partners: Vec::new(), warnings: Vec::new() };
        let members: Vec<Member> = others.into_iter().map(Member::new).collect();
        let surveys = parallel_map(lake.settings.workers(super::WORKER_BYTES), &members, |other| {
            surveyor.survey(&plan.base, other)
        })?;
        let mut waiting = Vec::new();
        for (member, Survey { overlap, links, anchor }) in members.into_iter().zip(surveys) {
            let has_other_input = plan.check(&member, &overlap, &links, anchor.as_ref(), options.force)?;
            let partner = Partner { member, detail: overlap.detail, links, anchor, has_other_input };
            if partner.anchor.is_some() { plan.partners.push(partner) } else { waiting.push(partner) }
        }
        plan.lend_anchors(waiting, &surveyor)?;
        let mut links: Vec<_> = plan.partners.iter_mut().map(|partner| &mut partner.links).collect();
        plan.epochs = Arc::new(epochs::cut_identical(&plan.epochs, &mut links, super::UNIT_BURSTS));
        let mut all: Vec<&Run> = runs.iter().collect();
        all.sort_by_key(|run| (&run.checksum, &run.name));
        for same in all.windows(2).filter(|pair| pair[0].checksum == pair[1].checksum) {
            plan.warnings
                .push(format!("{} and {} are the same trace, so one adds nothing", same[0].name, same[1].name));
        }
        Ok(plan)
    }

    /// How many units fit the threads and the memory at once.
    pub fn workers(&self) -> usize {
        let longest = self.epochs.iter().map(|epoch| epoch.bursts).max().unwrap_or(0);
        self.lake.settings.workers(super::WORKER_BYTES.max(longest * super::BURST_BYTES))
    }

    /// Refuses another program, and warns of anything else that is odd. Returns whether the input seems to differ.
    fn check(
        &mut self,
        other: &Member,
        overlap: &Overlap,
        links: &[Option<Link>],
        anchor: Option<&Anchor>,
        force: bool,
    ) -> Result<bool> {
        let both = format!("{} and {}", self.base.run.name, other.run.name);
        if let Some(evidence) = &overlap.strangeness {
            let verdict = format!("{both} seem to be runs of different programs: {evidence}");
            if !force {
                return Err(Error::Refused(verdict + "; pass --force to merge them all the same"));
            }
            self.warnings.push(verdict);
            return Ok(true);
        }
        if overlap.sites_differ {
            self.warnings
                .push(format!("{both} have different call sites, as different builds do; they are matched without"));
        }
        let disagreement = anchor.filter(|anchor| anchor.shows_other_input);
        let disagreement =
            disagreement.map(|anchor| format!("{} repeats within each run but not between them", anchor.column));
        let other_input = overlap.other_input.clone().or(disagreement);
        self.warnings
            .extend(other_input.iter().map(|evidence| format!("{both} seem to have had different inputs: {evidence}")));
        let (own, theirs) = (links.len(), other.epochs(self.lake, overlap.detail)?.len());
        if other_input.is_none() && (links.iter().flatten().count() as f64) < 0.9 * own.max(theirs) as f64 {
            self.warnings
                .push(format!("{both} have {own} and {theirs} epochs: one was cut short, or had another input"));
        }
        Ok(other_input.is_some())
    }

    /// Adds the runs that share no anchor with the base, each after a run that it shares one with, if there is such.
    fn lend_anchors(&mut self, mut waiting: Vec<Partner<'a>>, surveyor: &Surveyor) -> Result<()> {
        let mut lender = 0;
        while !waiting.is_empty() {
            if lender == self.partners.len() {
                self.partners.push(waiting.remove(0));
            }
            for mut partner in std::mem::take(&mut waiting) {
                let holder = &self.partners[lender].member;
                let can_lend = |counter: &RunCounter| {
                    holder.run.counter(&counter.column).is_some() && self.base.run.counter(&counter.column).is_none()
                };
                if partner.member.run.counters.iter().any(can_lend) {
                    let anchor = surveyor.survey(holder, &partner.member)?.anchor;
                    partner.anchor = anchor.map(|anchor| Anchor { lender: Some(lender), ..anchor });
                }
                if partner.anchor.is_some() { self.partners.push(partner) } else { waiting.push(partner) }
            }
            lender += 1;
        }
        Ok(())
    }
}

fn anchor_column(name: &str, runs: &[Run]) -> Result<String> {
    let counters = || runs.iter().flat_map(|run| &run.counters);
    let mut holders = counters().filter(|c| c.name.eq_ignore_ascii_case(name) || c.column.eq_ignore_ascii_case(name));
    let counter = holders.next().ok_or_else(|| unknown_name("counter", name, counters().map(|c| c.column.as_str())))?;
    if holders.next().is_none() && runs.len() > 1 {
        return Err(Error::Refused(format!("only one run has {name}, and an anchor must be in two")));
    }
    Ok(counter.column.clone())
}
