//! The stages that match one run in one unit, in the order in which they run. Each is a file in `sql/match/`.
//!
//! | File | Job | Skipped |
//! |---|---|---|
//! | `01_keys` | What the stages join on | |
//! | `02_moved` | Twins on another thread or in another place; runs once, before the units | If the survey finds none |
//! | `03_lockstep` | Pairs by position | Unless the calls are the same |
//! | `04_position`, `05_occurrence` | Pairs by the calls | If the calls are the same |
//! | `06_differences`, `07_resemblance`, `08_evidence` | What speaks for and against the pairs of each site | If the calls are the same and the anchor leaves no doubt |
//! | `09_likeness`, `10_confidence` | Each pair's confidence | Likewise |
//! | `11_estimate`, `12_nearest` | Values for the rest, and the free burst that has them | If all have a twin |

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, BooleanArray, Float64Array, RecordBatch};

use super::SURE;
use super::candidate::{Candidate, Origin};
use super::cohorts::{Measure, Pairs};
use super::estimate::{Donors, Estimator, SAME_SITE};
use super::evidence::{Evidence, Finding, Support};
use super::matches::{IDENTITY, Matches, TwinRows};
use super::nature::Nature;
use super::pairing::{Method, Pairing, Twins};
use super::rows::{Rows, STRUCTURE};
use super::strategy::Partner;
use super::tally::Factor;
use super::unit::Matcher;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{RIGHT_SHARE, module};

/// The confidence in a pair that nothing casts doubt on.
const CERTAIN: f64 = 0.9999;
/// The most confidence in a value from a run that did other work, unless equal anchors vouch for its twin.
const OTHER_WORK_CONFIDENCE: f64 = 0.05;

/// Where the calls are the same, anchors that differ by so little leave the values right, and count as equal.
const LOCKSTEP_TOLERANCE: f64 = RIGHT_SHARE / 2.0;

/// One run, in one unit.
struct Stages<'a> {
    matcher: &'a Matcher<'a>,
    partner: &'a Partner<'a>,
    in_lockstep: bool,
    base: Rows,
    other: Rows,
}

/// What the stages that pair bursts found.
struct Paired {
    twins: Twins,
    /// `None` where the anchor left no doubt.
    evidence: Option<Evidence>,
    /// The donors of the run's main counters, and the estimates that were found among them.
    search: Option<(Donors, Option<RecordBatch>)>,
}

pub(super) fn match_run(matcher: &Matcher, partner: &Partner, earlier: &[Matches]) -> Result<Matches> {
    let mut stages = Stages::load(matcher, partner)?;
    let lender = stages.set_anchors(earlier)?;
    let mut paired = stages.pair()?;
    let mut matches = stages.take_values(&mut paired)?;
    matcher.engine.release()?;
    for id in 0..stages.base.len() {
        let finding = paired.evidence.as_ref().and_then(|evidence| evidence.of(id));
        let is_vouched_for = matches.methods[id] <= Method::Previous && finding.is_none_or(Finding::is_anchored);
        let has_factor = finding.is_some_and(|finding| finding.factor.is_some());
        if has_factor || (partner.relation.other_work.is_some() && !is_vouched_for) {
            matches.cap_confidence(id, OTHER_WORK_CONFIDENCE);
        }
        // A borrowed anchor is no surer than its own match.
        if let Some(lent) = lender.filter(|lent| lent.confidence[id] >= SURE) {
            matches.cap_confidence(id, lent.confidence[id]);
            for candidate in &mut matches.candidates {
                candidate.support[id] = candidate.support[id].min(lent.support[id]);
            }
        }
    }
    Ok(matches)
}

impl<'a> Stages<'a> {
    /// Both runs' bursts with their keys.
    fn load(matcher: &'a Matcher<'a>, partner: &'a Partner<'a>) -> Result<Self> {
        let (run, relation) = (partner.member.run, &partner.relation);
        let (epochs, links) =
            (&matcher.strategy.epochs[matcher.epochs.clone()], &relation.links[matcher.epochs.clone()]);
        let in_lockstep = links.iter().all(|link| link.is_some_and(|link| link.is_identical && !link.is_ambiguous));
        let mut base = matcher.keyed_base(relation.detail)?;
        base.set_base_epochs(epochs, links)?;
        let structure = if in_lockstep { &["seq", "useful_ns"] } else { STRUCTURE };
        let counters = run.counters.iter().map(|counter| counter.column.as_str());
        let columns: Vec<&str> = structure.iter().copied().chain(counters).collect();
        let mut other = Rows::linked(matcher.strategy.lake, run, links, &columns)?;
        if in_lockstep {
            other = other.with_keys_of(&base)?;
        } else {
            other = other.with_keys(&matcher.engine, relation.detail)?;
            other.set_linked_epochs(epochs, links)?;
        }
        Ok(Self { matcher, partner, in_lockstep, base, other })
    }

    /// If the base's anchor is borrowed from an earlier run, gives that run's candidate.
    fn set_anchors<'e>(&mut self, earlier: &'e [Matches]) -> Result<Option<&'e Candidate>> {
        let relation = &self.partner.relation;
        self.other.set_anchor(relation.anchor_column())?;
        if let Some(anchor) = &relation.anchor {
            for candidate in anchor.lender.iter().flat_map(|&lender| &earlier[lender].candidates) {
                if let Some(lent) = candidate.sure(&anchor.column, SURE)? {
                    self.base.set("anchor", lent)?;
                    return Ok(Some(candidate));
                }
            }
        }
        self.base.set_anchor(relation.anchor_column())?;
        Ok(None)
    }

    /// The place of the group that the pairs are judged by: the first with a counter that the base lacks.
    fn main_group(&self) -> usize {
        let is_lent = |column: &str| self.matcher.strategy.base.run.counter(column).is_none();
        let groups = &self.partner.member.groups;
        groups.iter().position(|group| group.iter().any(|counter| is_lent(&counter.column))).unwrap_or(0)
    }

    fn estimator(&self, group: usize) -> Estimator<'a> {
        let Partner { member, relation } = self.partner;
        Estimator {
            lake: self.matcher.strategy.lake,
            engine: &self.matcher.engine,
            member,
            group: member.groups.get(group).map_or(&[], Vec::as_slice),
            borrower: Some(self.matcher.strategy.base.run),
            detail: relation.detail,
            anchor: relation.anchor_column(),
            tolerance: relation.tolerance(),
        }
    }

    fn pair(&mut self) -> Result<Paired> {
        let (engine, relation) = (&self.matcher.engine, &self.partner.relation);
        let estimator = self.estimator(self.main_group());
        let mut pairing = Pairing::new(engine, &self.base, &self.other, relation.tolerance());
        let rows = &self.base.ranges[0];
        let moved = relation.moves.within(rows).iter().map(|m| ((m.row - rows.start) as usize, m.confidence.into()));
        pairing.set_moved(moved, self.other.places().map(|row| relation.moves.has_taken(row)).collect());
        if self.in_lockstep {
            pairing.in_lockstep(&self.base, &self.other)?;
        } else {
            pairing.by_structure(&self.base, &self.other)?;
        }

        let (values, are_noisy) = (estimator.values(&self.other)?, estimator.compared()?.are_noisy);
        let pairs = self.pairs(pairing.proposals(), &values, are_noisy)?;
        let cohorts = pairs.cohorts()?;
        if self.in_lockstep && pairing.is_complete() && cohorts.leave_no_doubt() {
            let mut twins = pairing.twins;
            let chances = twins.confidence.iter_mut().zip(&twins.methods);
            chances.filter(|(_, method)| **method == Method::Position).for_each(|(chance, _)| *chance = CERTAIN);
            return Ok(Paired { twins, evidence: None, search: None });
        }
        let evidence = Evidence::gather(engine, &pairs, cohorts, self.in_lockstep)?;
        drop(pairs);
        pairing.keep_refused(&evidence);
        self.blind_anchors(&pairing.twins, &evidence)?;

        let donors = estimator.donors(self.other.clone())?;
        let query = module!("match/10_confidence").bind("in_lockstep", self.in_lockstep).bind("are_noisy", are_noisy);
        self.record_for_fit("pairs", &pairing.weigh(&query, &self.base, &donors.rows, &evidence)?)?;
        engine.release()?;

        let mut found = None;
        if !pairing.is_complete() {
            let lacks = |(twin, method): (Option<i64>, &Method)| match twin {
                Some(twin) => values[0].is_null(twin as usize),
                None => *method != Method::Moved,
            };
            let wanted: Vec<bool> = pairing.twins.ids().iter().zip(&pairing.twins.methods).map(lacks).collect();
            let estimates = found.insert(estimator.search(&self.base, &wanted, &donors, SAME_SITE)?);
            self.record_for_fit("estimates", estimates)?;
            pairing.by_nearness(&self.base, &donors.rows, estimates, relation.anchor.is_some())?;
        }
        Ok(Paired { twins: pairing.twins, evidence: Some(evidence), search: Some((donors, found)) })
    }

    fn pairs<'p>(
        &'p self,
        twins: Vec<Option<usize>>,
        values: &'p [Float64Array],
        are_noisy: bool,
    ) -> Result<Pairs<'p>> {
        let (base, other, relation) = (&self.base, &self.other, &self.partner.relation);
        let anchor = Measure {
            column: relation.anchor_column().map(str::to_owned),
            own: base.work.floats("anchor")?,
            theirs: other.work.floats("anchor")?,
            is_exact: true,
            slack: Some(RIGHT_SHARE),
        };
        let (own, theirs) = (base.work.floats("useful_ns")?, other.work.floats("useful_ns")?);
        let mut others = vec![Measure { column: None, own, theirs, is_exact: false, slack: None }];
        for shared in relation.shared.iter().filter(|shared| !self.matcher.strategy.votes.is_settled(&shared.column)) {
            others.push(Measure {
                column: Some(shared.column.clone()),
                own: base.stored.floats(&shared.column)?,
                theirs: other.stored.floats(&shared.column)?,
                is_exact: shared.is_exact,
                slack: Nature::of(&shared.column).slack(),
            });
        }
        let tolerance = relation.tolerance().at_least(if self.in_lockstep { LOCKSTEP_TOLERANCE } else { 0.0 });
        let contexts = base.work.integers("context")?;
        Ok(Pairs { base, contexts, twins, anchor, tolerance, others, values, are_noisy })
    }

    /// Where a pair stands without its anchor, that anchor must not make its rivals look few.
    fn blind_anchors(&mut self, twins: &Twins, evidence: &Evidence) -> Result<()> {
        let (anchors, mut is_blind) = (self.base.work.get("anchor")?, vec![false; self.other.len()]);
        for (id, twin) in twins.ids().iter().enumerate() {
            if let (Some(twin), Some(finding)) = (twin, evidence.of(id)) {
                is_blind[twin as usize] = !finding.is_anchored() && anchors.is_valid(id);
            }
        }
        self.other.blind_anchor(is_blind)
    }

    /// The twins' values, with estimates where they have none.
    fn take_values(&self, paired: &mut Paired) -> Result<Matches> {
        let (Partner { member, relation }, rows) = (self.partner, &self.base.ranges[0]);
        let (lake, twins) = (self.matcher.strategy.lake, &paired.twins);
        let twin_rows = TwinRows::new(lake, member.run, &self.other, twins.ids(), rows, relation.moves.within(rows))?;
        let finding = |id: usize| paired.evidence.as_ref().and_then(|evidence| evidence.of(id));
        let support = |id: usize| match twins.methods[id] {
            Method::Moved => Support::Confirmed,
            Method::Nearest if relation.anchor.is_some() && twins.confidence[id] >= SURE => Support::Confirmed,
            _ if paired.evidence.is_none() => Support::Confirmed,
            Method::Nearest | Method::None => {
                finding(id).map_or(Support::Unchecked, |f| f.support.min(Support::Unchecked))
            }
            _ => finding(id).map_or(Support::Unchecked, |finding| finding.support),
        };
        let support: Vec<Support> = (0..self.base.len()).map(support).collect();
        let mut candidates = Vec::new();
        for (place, group) in member.groups.iter().enumerate() {
            let values = group.iter().map(|counter| Ok((counter.column.clone(), twin_rows.pick(&counter.column)?)));
            let values = values.collect::<Result<_>>()?;
            let mut candidate = Candidate::new(values, Origin::Matched, twins.confidence.clone(), support.clone());
            if self.matcher.estimate {
                let (estimator, search) =
                    (self.estimator(place), paired.search.take_if(|_| place == self.main_group()));
                let nearby = || search.map_or_else(|| Ok((estimator.donors(self.other.clone())?, None)), Ok);
                estimator.fill(&self.base, &mut candidate, nearby)?;
            }
            candidates.push(candidate);
        }
        let is_pair_sure = |id: usize| {
            let is_vouched_for = finding(id).is_some_and(|finding| finding.is_anchored() && finding.paired >= SURE);
            twins.confidence[id] >= SURE || (is_vouched_for && twins.methods[id] <= Method::Previous)
        };
        let schema = self.other.stored.schema();
        let counters = member.run.counters.iter().map(|counter| schema.index_of(&counter.column));
        let counters = counters.collect::<Result<Vec<_>, _>>()?;
        let mut matches = Matches {
            methods: twins.methods.clone(),
            twins: IDENTITY.iter().map(|column| twin_rows.pick(column)).collect::<Result<_>>()?,
            confidence: twins.confidence.clone(),
            candidates,
            is_pair_sure: (0..self.base.len()).map(is_pair_sure).collect(),
            factors: paired.evidence.as_ref().map(|evidence| self.factors(evidence)).transpose()?.unwrap_or_default(),
            own_counters: self.other.stored.project(&counters)?,
            are_between_calls: self.other.are_between_calls()?,
            is_linked: self.base.work.flags("is_linked")?,
        };
        matches.note_estimates(self.main_group());
        Ok(matches)
    }

    fn factors(&self, evidence: &Evidence) -> Result<BTreeMap<String, Factor>> {
        let mut factors = BTreeMap::<String, Factor>::new();
        let (useful, between_calls) = (self.base.work.floats("useful_ns")?, self.base.are_between_calls()?);
        for id in (0..self.base.len()).filter(|&id| between_calls[id]) {
            if let Some((column, factor)) = evidence.of(id).and_then(|finding| finding.factor.as_ref()) {
                let useful_ns = useful.value(id);
                factors
                    .entry(column.clone())
                    .or_default()
                    .add(&Factor { useful_ns, weighted_log: useful_ns * factor.ln() });
            }
        }
        Ok(factors)
    }

    /// With the feature `fit`, leaves a stage's result where `benches/fit.py` looks for it.
    fn record_for_fit(&self, stage: &str, rows: &RecordBatch) -> Result<()> {
        let Some(folder) = std::env::var_os("BURSTLAKE_FIT").filter(|_| cfg!(feature = "fit")) else { return Ok(()) };
        let mut rows = rows.with("in_lockstep", BooleanArray::from(vec![self.in_lockstep; rows.num_rows()]))?;
        for column in IDENTITY {
            rows = rows.with(column, self.base.stored.pick(column, &rows.integers("id")?)?)?;
        }
        let name = format!("{stage}-{}-{}.parquet", self.partner.member.run.name, self.base.ranges[0].start);
        let file = std::fs::File::create(std::path::Path::new(&folder).join(name))?;
        let mut writer = crate::output::RowWriter::new(crate::output::Format::Parquet, rows.schema(), file)?;
        writer.write(&rows)?;
        writer.finish().map(drop)
    }
}
