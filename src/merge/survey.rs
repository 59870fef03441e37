//! Compares two runs before they are matched: what they share, how their epochs align, and which counter is an anchor.

use super::anchors::{self, Agreement, Tolerance};
use super::epochs::{self, Epoch, Link};
use super::overlap::{self, Detail, Overlap};
use super::pairing::Pairing;
use super::plan::{Anchor, Member};
use super::rows::{Rows, STRUCTURE};
use crate::Result;
use crate::engine::{Engine, Sheet, module};
use crate::lake::{Lake, Run};

const MAX_ALIGNMENTS: usize = 8;
const SURVEYED_BURSTS: u64 = 1 << 15;
/// Above this share of agreeing pairs, the others are taken for noise and not for a sign of another order.
const LOCKSTEP_AGREEMENT: f64 = 0.9;

/// What is known of two runs together.
pub(super) struct Survey {
    pub overlap: Overlap,
    pub links: Vec<Option<Link>>,
    pub anchor: Option<Anchor>,
}

pub(super) struct Surveyor<'a> {
    pub lake: &'a Lake,
    pub chosen: Vec<String>,
    pub held_out: &'a [String],
}

impl Surveyor<'_> {
    pub fn survey(&self, base: &Member, other: &Member) -> Result<Survey> {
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
        let mut links = links.to_vec();
        let epochs = &epochs::cut_identical(epochs, &mut [&mut links], super::UNIT_BURSTS);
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
