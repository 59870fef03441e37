//! Matches one range of the base's epochs against every other run. Units are independent, and bound the memory.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;

use datafusion::arrow::array::{Array, AsArray, Float64Array, Int64Array, RecordBatch};

use super::anchors::Tolerance;
use super::estimate::{Donors, Estimator, estimable};
use super::offer::{Offer, Origin};
use super::overlap::Detail;
use super::pairing::{Method, Pairing, Twins};
use super::plan::{Partner, Plan, cached};
use super::rows::{Rows, STRUCTURE};
use crate::Result;
use crate::engine::{Engine, Sheet};
use crate::lake::{RunCounter, Table};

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

/// The donors of a run's main counters, and the estimates that were found among them.
type Search = (Donors, Option<RecordBatch>);

struct Matcher<'a> {
    plan: &'a Plan<'a>,
    epochs: Range<usize>,
    estimate: bool,
    engine: Engine,
    base: Rows,
    keyed: Mutex<HashMap<Detail, Rows>>,
}

pub(super) fn match_unit(plan: &Plan, epochs: Range<usize>, estimate: bool) -> Result<Unit> {
    let rows = plan.epochs[epochs.start].first_row..plan.epochs[epochs.end - 1].rows().end;
    let schema = Table::Bursts.schema(&plan.base.run.counters);
    let columns: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
    let base = Rows::read(plan.lake, plan.base.run, &[rows], &columns)?;
    let matcher = Matcher { plan, epochs, estimate, engine: Engine::workspace(), base, keyed: Mutex::default() };
    let own = matcher.own_offers()?;
    let mut matches = Vec::new();
    for partner in &plan.partners {
        matches.push(matcher.match_run(partner, &matches)?);
    }
    Ok(Unit { base: matcher.base, own, matches })
}

impl Matcher<'_> {
    fn keyed_base(&self, detail: Detail) -> Result<Rows> {
        cached(&self.keyed, detail, || self.base.clone().with_keys(&self.engine, detail))
    }

    /// The base's readings, with estimates for the bursts in which it recorded another counter set.
    fn own_offers(&self) -> Result<Vec<Offer>> {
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

    /// The partner's bursts in this unit's epochs.
    fn load(&self, partner: &Partner, with_keys: bool) -> Result<Rows> {
        let (run, links) = (partner.member.run, &partner.links[self.epochs.clone()]);
        let counters = run.counters.iter().map(|counter| counter.column.as_str());
        let columns: Vec<&str> = if with_keys { STRUCTURE } else { &["seq"] }.iter().copied().chain(counters).collect();
        let mut other = Rows::linked(self.plan.lake, run, links, &columns)?;
        if with_keys {
            other = other.with_keys(&self.engine, partner.detail)?;
            other.set_linked_epochs(&self.plan.epochs[self.epochs.clone()], links)?;
        }
        other.set_anchor(partner.anchor_column()).map(|()| other)
    }

    /// Whether a run that is in lockstep lacks values that can be estimated, as one does that rotated its counter sets.
    fn has_gaps(&self, partner: &Partner, other: &Rows) -> Result<bool> {
        for group in &partner.member.groups {
            let values = other.counter(&group[0].column)?;
            if values.null_count() > 0 && estimable(&self.base, |id| values.is_null(id))?.contains(&true) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn estimator<'e>(&'e self, partner: &'e Partner, group: &'e [&'e RunCounter]) -> Estimator<'e> {
        let (lake, engine, member, detail) = (self.plan.lake, &self.engine, &partner.member, partner.detail);
        Estimator {
            lake,
            engine,
            member,
            group,
            detail,
            anchor: partner.anchor_column(),
            tolerance: partner.tolerance(),
        }
    }

    /// Runs the stages that pair bursts. If the last had to search for estimates, what it found is given too.
    fn pair(&self, partner: &Partner, base: &Rows, other: &Rows) -> Result<(Twins, Option<Search>)> {
        let estimator = self.estimator(partner, partner.member.groups.first().map_or(&[], Vec::as_slice));
        let donors = estimator.donors(other.clone())?;
        let mut pairing = Pairing::new(&self.engine, base, other, partner.tolerance());
        pairing.by_structure()?;
        pairing.weigh(&donors.rows.work)?;
        if !pairing.twins.methods.contains(&Method::None) {
            return Ok((pairing.twins, None));
        }
        let has_values = donors.rows.work.pick("has_values", &pairing.twins.ids())?;
        let lacks: Vec<bool> = has_values.as_boolean().iter().map(|has| has != Some(true)).collect();
        let found = estimator.search(base, &lacks, &donors, "start")?;
        pairing.by_nearness(&donors.rows.work, &found, partner.anchor.is_some())?;
        Ok((pairing.twins, Some((donors, Some(found)))))
    }

    fn match_run(&self, partner: &Partner, earlier: &[Matches]) -> Result<Matches> {
        let links = &partner.links[self.epochs.clone()];
        let (base_anchor, anchor_confidence) = self.base_anchor(partner, earlier)?;
        let in_lockstep = partner.anchor.as_ref().is_none_or(|anchor| anchor.is_reliable)
            && links.iter().all(|link| link.is_some_and(|link| link.is_identical && !link.is_ambiguous));
        let mut other = self.load(partner, !in_lockstep)?;
        let mut base = self.base.clone();
        if !in_lockstep {
            base = self.keyed_base(partner.detail)?;
            base.set_base_epochs(&self.plan.epochs[self.epochs.clone()], links)?;
        } else if self.has_gaps(partner, &other)? {
            (base, other) = (self.keyed_base(partner.detail)?, self.load(partner, true)?);
        }
        base.set("anchor", base_anchor.clone())?;
        let (twins, mut search) = if in_lockstep {
            let mut pairing = Pairing::new(&self.engine, &base, &other, partner.tolerance());
            pairing.in_lockstep()?;
            (pairing.twins, None)
        } else {
            self.pair(partner, &base, &other)?
        };
        let mut offers = Vec::new();
        for group in &partner.member.groups {
            let (mut offer, estimator, search) =
                (Offer::matched(&other, &twins, group)?, self.estimator(partner, group), search.take());
            if self.estimate {
                estimator.fill(&base, &mut offer, || {
                    search.map_or_else(|| Ok((estimator.donors(other.clone())?, None)), Ok)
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
