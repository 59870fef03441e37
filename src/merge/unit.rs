//! Matches one range of the base's epochs against every other run. Units are independent, and bound the memory.

use std::collections::HashMap;
use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, Float64Array, Int64Array};

use super::anchors::Tolerance;
use super::estimate::{Estimator, estimable};
use super::offer::{Offer, Origin};
use super::overlap::Detail;
use super::pairing::{Method, Pairing};
use super::plan::{Partner, Plan};
use super::rows::{Rows, STRUCTURE};
use crate::Result;
use crate::engine::{Engine, Sheet};
use crate::lake::Table;

/// A borrowed anchor is used where its own match is at least this sure.
const LENDING_CONFIDENCE: f64 = 0.9;
/// With another input and no anchor to check it, a twin's values are as likely wrong as right.
const OTHER_INPUT_CONFIDENCE: f64 = 0.5;

pub(super) struct Unit {
    pub base: Rows,
    /// For each group of the base's counters.
    pub own: Vec<Offer>,
    /// For each of the plan's partners.
    pub matches: Vec<Matches>,
}

/// The rows of `matches` for one run, and its offer for each group of its counters.
pub(super) struct Matches {
    pub methods: Vec<Method>,
    pub run_seq: Int64Array,
    pub confidence: Vec<f64>,
    pub offers: Vec<Offer>,
}

struct Matcher<'a> {
    plan: &'a Plan<'a>,
    epochs: Range<usize>,
    estimate: bool,
    engine: Engine,
    base: Rows,
    keyed: HashMap<Detail, Rows>,
}

pub(super) fn match_unit(plan: &Plan, epochs: Range<usize>, estimate: bool) -> Result<Unit> {
    let rows = plan.epochs[epochs.start].first_row..plan.epochs[epochs.end - 1].rows().end;
    let schema = Table::Bursts.schema(&plan.base.run.counters);
    let columns: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let base = Rows::read(plan.lake, plan.base.run, &[rows], &columns)?;
    let mut matcher = Matcher { plan, epochs, estimate, engine: Engine::workspace(), base, keyed: HashMap::new() };
    let own = matcher.own_offers()?;
    let mut matches = Vec::new();
    for partner in &plan.partners {
        matches.push(matcher.match_run(partner, &matches)?);
    }
    Ok(Unit { base: matcher.base, own, matches })
}

impl Matcher<'_> {
    fn keyed_base(&mut self, detail: Detail) -> Result<Rows> {
        let keyed = self.keyed.remove(&detail).map_or_else(|| self.base.clone().with_keys(&self.engine, detail), Ok)?;
        Ok(self.keyed.entry(detail).or_insert(keyed).clone())
    }

    /// The base's readings, with estimates for the bursts in which it recorded another counter set.
    fn own_offers(&mut self) -> Result<Vec<Offer>> {
        let (lake, member) = (self.plan.lake, &self.plan.base);
        let mut offers = Vec::new();
        for (index, group) in member.groups.iter().enumerate() {
            let mut offer = Offer::measured(&self.base, group)?;
            if self.estimate && estimable(&self.base, |id| offer.origins[id] == Origin::Missing)?.contains(&true) {
                let (habits, mut base) = (member.habits(lake)?, self.keyed_base(Detail::ALL)?);
                let throughout: Vec<&str> = member.groups[0].iter().map(|counter| counter.column.as_str()).collect();
                let anchor =
                    habits.witnesses(&throughout).into_iter().find(|column| index > 0 && habits.is_steady(column));
                let anchor = anchor.as_deref();
                base.set_anchor(anchor)?;
                let estimator = Estimator {
                    lake,
                    engine: &self.engine,
                    member,
                    group,
                    detail: Detail::ALL,
                    anchor,
                    tolerance: Tolerance::EXACT,
                };
                estimator.fill(&base, &mut offer, || Ok((estimator.donors(base.clone())?, None)))?;
            }
            offers.push(offer);
        }
        Ok(offers)
    }

    /// The base's values of a partner's anchor, and how sure each is.
    fn base_anchor(&self, partner: &Partner, earlier: &[Matches]) -> Result<(Float64Array, Option<Vec<f64>>)> {
        let Some(anchor) = &partner.anchor else { return Ok((Float64Array::new_null(self.base.len()), None)) };
        for offer in anchor.lender.iter().flat_map(|&lender| &earlier[lender].offers) {
            if let Some(lent) = offer.sure(&anchor.column, LENDING_CONFIDENCE)? {
                return Ok((lent, Some(offer.confidence.clone())));
            }
        }
        Ok((self.base.stored.floats(&anchor.column)?, None))
    }

    fn match_run(&mut self, partner: &Partner, earlier: &[Matches]) -> Result<Matches> {
        let (lake, member, detail) = (self.plan.lake, &partner.member, partner.detail);
        let (epochs, links) = (&self.plan.epochs[self.epochs.clone()], &partner.links[self.epochs.clone()]);
        let anchor = partner.anchor.as_ref().map(|anchor| anchor.column.as_str());
        let tolerance = partner.anchor.as_ref().map_or(Tolerance::EXACT, |anchor| anchor.tolerance);
        let (base_anchor, anchor_confidence) = self.base_anchor(partner, earlier)?;
        let in_lockstep = partner.anchor.as_ref().is_none_or(|anchor| anchor.is_reliable)
            && links.iter().all(|link| link.is_some_and(|link| link.is_identical && !link.is_ambiguous));
        let load = |engine: &Engine, with_keys: bool| {
            let counters = member.run.counters.iter().map(|counter| counter.column.as_str());
            let columns: Vec<&str> =
                if with_keys { STRUCTURE } else { &["seq"] }.iter().copied().chain(counters).collect();
            let mut other = Rows::linked(lake, member.run, links, &columns)?;
            if with_keys {
                other = other.with_keys(engine, detail)?;
                other.set_linked_epochs(epochs, links)?;
            }
            other.set_anchor(anchor).map(|()| other)
        };
        let other = load(&self.engine, !in_lockstep)?;
        // In lockstep, keys are needed only for the estimates of a run that rotated its counter sets.
        let has_gaps = |counter: &crate::lake::RunCounter| {
            let values = other.counter(&counter.column)?;
            Ok::<_, crate::Error>(
                values.null_count() > 0 && estimable(&self.base, |id| values.is_null(id))?.contains(&true),
            )
        };
        let needs_keys = !in_lockstep
            || member.groups.iter().map(|group| has_gaps(group[0])).collect::<Result<Vec<_>>>()?.contains(&true);
        let mut base = if needs_keys { self.keyed_base(detail)? } else { self.base.clone() };
        base.set("anchor", base_anchor.clone())?;
        let engine = &self.engine;
        let estimator = |group| Estimator { lake, engine, member, group, detail, anchor, tolerance };
        let mut first_search = None;
        let twins = if in_lockstep {
            let mut pairing = Pairing::new(engine, &base, &other, tolerance);
            pairing.in_lockstep()?;
            pairing.twins
        } else {
            base.set_base_epochs(epochs, links)?;
            let estimator = estimator(member.groups.first().map_or(&[], Vec::as_slice));
            let donors = estimator.donors(other.clone())?;
            let mut pairing = Pairing::new(engine, &base, &other, tolerance);
            pairing.by_structure()?;
            pairing.weigh(&donors.rows.work)?;
            let (has_values, twins) = (donors.rows.work.pick("has_values", &pairing.twins.ids())?, &pairing.twins);
            let lacks: Vec<bool> = has_values.as_boolean().iter().map(|has| has != Some(true)).collect();
            if twins.methods.contains(&Method::None) {
                let found = estimator.search(&base, &lacks, &donors, "start")?;
                pairing.by_nearness(&donors.rows.work, &found, anchor.is_some())?;
                first_search = Some((donors, Some(found)));
            }
            pairing.twins
        };
        let mut offers = Vec::new();
        for group in &member.groups {
            let (mut offer, estimator) = (Offer::matched(&other, &twins, group)?, estimator(group));
            let first_search = first_search.take();
            if self.estimate {
                let keyed = || if in_lockstep { load(engine, true) } else { Ok(other.clone()) };
                estimator.fill(&base, &mut offer, || {
                    first_search.map_or_else(|| Ok((estimator.donors(keyed()?)?, None)), Ok)
                })?;
            }
            offers.push(offer);
        }
        let run_seq = other.stored.pick("seq", &twins.ids())?.as_primitive().clone();
        let mut matches = Matches { methods: twins.methods, run_seq, confidence: twins.confidence, offers };
        matches.note_estimates();
        if partner.has_other_input || anchor_confidence.is_some() {
            matches.cap_confidence(|id| match &anchor_confidence {
                _ if base_anchor.is_null(id) && partner.has_other_input => OTHER_INPUT_CONFIDENCE,
                Some(lent) if base_anchor.is_valid(id) => lent[id],
                _ => 1.0,
            });
        }
        Ok(matches)
    }
}

impl Matches {
    /// A burst without a twin is `estimate` if the run's main counters were estimated for it.
    fn note_estimates(&mut self) {
        let Some(main) = self.offers.first() else { return };
        for (id, method) in self.methods.iter_mut().enumerate() {
            if *method == Method::None && main.origins[id] == Origin::Estimated {
                (*method, self.confidence[id]) = (Method::Estimate, main.confidence[id]);
            }
        }
    }

    fn cap_confidence(&mut self, cap: impl Fn(usize) -> f64) {
        for chances in self.offers.iter_mut().map(|offer| &mut offer.confidence).chain([&mut self.confidence]) {
            chances.iter_mut().enumerate().for_each(|(id, chance)| *chance = chance.min(cap(id)));
        }
    }
}
