//! Surveys the runs, and decides how each is to be matched to the base.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::MergeOptions;
use super::anchors::{self, Agreement, Habits, Tolerance};
use super::epochs::{self, Epoch, Link};
use super::overlap::{self, Detail, Overlap};
use super::pairing::Pairing;
use super::rows::{Rows, STRUCTURE};
use crate::engine::{Engine, Sheet, module};
use crate::error::unknown_name;
use crate::lake::{Lake, Run, RunCounter};
use crate::runtime::{lock, parallel_map};
use crate::{Error, Result};

const MAX_ALIGNMENTS: usize = 8;
const SURVEYED_BURSTS: u64 = 1 << 15;
/// Above this share of agreeing pairs, the others are taken for noise and not for a sign of another order.
const LOCKSTEP_AGREEMENT: f64 = 0.9;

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
    shows_other_input: bool,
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

    fn epochs(&self, lake: &Lake, detail: Detail) -> Result<Arc<Vec<Epoch>>> {
        cached(&self.epochs, detail, || epochs::load(lake, self.run, detail).map(Arc::new))
    }

    /// Donors from all over the run, for bursts that find none nearby.
    pub fn pool(&self, lake: &Lake, detail: Detail) -> Result<Rows> {
        cached(&self.pool, detail, || {
            Rows::sample(lake, self.run, 61, 1024, STRUCTURE)?.with_keys(&Engine::workspace(), detail)
        })
    }
}

fn cached<T: Clone>(cache: &Mutex<HashMap<Detail, T>>, detail: Detail, make: impl FnOnce() -> Result<T>) -> Result<T> {
    let mut cache = lock(cache);
    let value = cache.remove(&detail).map_or_else(make, Ok)?;
    Ok(cache.entry(detail).or_insert(value).clone())
}

/// What is known of two runs together.
struct Survey {
    overlap: Overlap,
    links: Vec<Option<Link>>,
    anchor: Option<Anchor>,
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
        let mut all: Vec<&Run> = runs.iter().collect();
        all.sort_by_key(|run| (&run.checksum, &run.name));
        for same in all.windows(2).filter(|pair| pair[0].checksum == pair[1].checksum) {
            plan.warnings
                .push(format!("{} and {} are the same trace, so one adds nothing", same[0].name, same[1].name));
        }
        Ok(plan)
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

struct Surveyor<'a> {
    lake: &'a Lake,
    chosen: Vec<String>,
    held_out: &'a [String],
}

impl Surveyor<'_> {
    fn survey(&self, base: &Member, other: &Member) -> Result<Survey> {
        let (lake, runs) = (self.lake, [base.run, other.run]);
        let [own, theirs] = [base.epochs(lake, Detail::ALL)?, other.epochs(lake, Detail::ALL)?];
        let overlap = overlap::measure(lake, [(runs[0], &own), (runs[1], &theirs)])?;
        let [own, theirs] = [base.epochs(lake, overlap.detail)?, other.epochs(lake, overlap.detail)?];
        let sides = [(runs[0], own.as_slice()), (runs[1], theirs.as_slice())];
        let mut links = epochs::link(lake, sides, overlap.detail, None)?;
        let mut anchor = self.find_anchor([base, other], &own, &links, overlap.detail)?;
        if own.len() != theirs.len() || links.iter().any(Option::is_none) {
            // If the wrong iteration was left out, the best anchor disagrees too. So each gets to align the runs itself.
            let found = anchor.as_ref().filter(|anchor| !anchor.shows_other_input).map(|anchor| anchor.column.clone());
            let candidates = found.as_deref().map_or_else(|| self.shared(runs), |column| vec![column]);
            for candidate in candidates.into_iter().take(MAX_ALIGNMENTS) {
                let aligned = epochs::link(lake, sides, overlap.detail, Some(candidate))?;
                let confirmed = self.find_anchor([base, other], &own, &aligned, overlap.detail)?;
                if confirmed.as_ref().is_some_and(|anchor| !anchor.shows_other_input) {
                    (links, anchor) = (aligned, confirmed);
                    break;
                }
            }
        }
        Ok(Survey { overlap, links, anchor })
    }

    /// The counters that could be the anchor of two runs.
    fn shared<'r>(&self, [base, other]: [&'r Run; 2]) -> Vec<&'r str> {
        let is_shared =
            |column: &&str| other.counter(column).is_some() && self.held_out.iter().all(|held| held != column);
        let mut shared: Vec<&str> =
            base.counters.iter().map(|counter| counter.column.as_str()).filter(is_shared).collect();
        shared.sort_unstable();
        shared
    }

    /// Pairs a sample by its structure alone, and sees which shared counter agrees best.
    fn find_anchor(
        &self,
        members: [&Member; 2],
        epochs: &[Epoch],
        links: &[Option<Link>],
        detail: Detail,
    ) -> Result<Option<Anchor>> {
        let [base, other] = members.map(|member| member.run);
        let shared = self.shared([base, other]);
        let mut units = epochs::units(epochs, SURVEYED_BURSTS);
        let linked_bursts = |unit: &std::ops::Range<usize>| {
            links[unit.clone()].iter().flatten().map(|link| link.other.bursts).sum::<u64>()
        };
        let most = units.iter().map(linked_bursts).max().unwrap_or(0);
        units.retain(|unit| 2 * linked_bursts(unit) > most.min(SURVEYED_BURSTS));
        let (Some(unit), false) = (units.get(units.len() / 2), shared.is_empty()) else { return Ok(None) };
        let (epochs, links) = (&epochs[unit.clone()], &links[unit.clone()]);
        let (engine, columns) = (Engine::workspace(), [STRUCTURE, &shared].concat());
        let range = epochs[0].first_row..epochs[epochs.len() - 1].rows().end;
        let mut own = Rows::read(self.lake, base, &[range], &columns)?.with_keys(&engine, detail)?;
        let mut theirs = Rows::linked(self.lake, other, links, &columns)?.with_keys(&engine, detail)?;
        own.set_base_epochs(epochs, links)?;
        theirs.set_linked_epochs(epochs, links)?;
        let mut set_anchors =
            |column| own.set_anchor(column).and(theirs.set_anchor(column)).map(|()| [own.clone(), theirs.clone()]);
        let [own, theirs] = set_anchors(None)?;
        let mut pairing = Pairing::new(&engine, &own, &theirs, Tolerance::EXACT);
        pairing.by_structure()?;
        let mut found = anchors::compare(&engine, [&own, &theirs], &pairing.pairs()?, &shared)?;
        found.sort_by(|a, b| b.merit().total_cmp(&a.merit()));
        let anchor = |found: &Agreement, tolerance, shows_other_input| {
            let is_reliable = found.agreement >= LOCKSTEP_AGREEMENT;
            Ok(Some(Anchor { column: found.column.clone(), tolerance, is_reliable, lender: None, shows_other_input }))
        };
        if let Some(chosen) = self.chosen.iter().find_map(|chosen| found.iter().find(|found| found.column == *chosen)) {
            return anchor(chosen, chosen.tolerance(true), false);
        }
        if let Some(best) = found.iter().find(|found| found.is_anchor()) {
            return anchor(best, best.tolerance(false), false);
        }
        for candidate in found.iter().filter(|found| found.agreement < LOCKSTEP_AGREEMENT) {
            let [own, theirs] = set_anchors(Some(&candidate.column))?;
            engine.hold("base", &own.work).and(engine.hold("other", &theirs.work))?;
            if engine.collect(&module!("survey/shuffled"))?.float("recurring")? >= Some(0.8) {
                return anchor(candidate, Tolerance::EXACT, false);
            }
            let habits = [members[0].habits(self.lake)?, members[1].habits(self.lake)?];
            if habits.iter().all(|habits| habits.is_steady(&candidate.column)) {
                return anchor(candidate, Tolerance::EXACT, true);
            }
        }
        Ok(None)
    }
}
