//! The stages that match one run in one unit, in the order in which they run. Each is a file in `sql/match/`.
//!
//! | File | Job | Skipped |
//! |---|---|---|
//! | `01_keys` | What the stages join on | |
//! | `02_moved` | Twins on another thread or in another place; runs once, before the units | If the survey finds none |
//! | `02_tasks` | The same for OpenMP's tasks, by their keys | Unless both follow one log, and their calls differ |
//! | `03_lockstep` | Pairs by position | Unless the calls are the same |
//! | `03_between_tasks` | The same for the bursts between tasks | Unless `02_tasks` has found some |
//! | `04_position`, `05_occurrence` | Pairs by the calls | If the calls are the same |
//! | `06_differences`, `06_levels`, `07_resemblance`, `08_evidence` | What speaks for and against the pairs of each site | If the calls are the same and the anchor leaves no doubt |
//! | `09_likeness`, `10_confidence` | Each pair's confidence | Likewise, site by site |
//! | `11_estimate`, `12_nearest` | Values for the rest, and the free burst that has them | If all have a twin |
//!
//! Last, [`draws`] lowers the confidence of the steps that nothing places.

use std::collections::BTreeMap;

use datafusion::arrow::array::{Array, Float64Array, RecordBatch};

use super::draws::{self, Given};
use super::fit;
use super::matcher::Matcher;
use super::matches::{Factor, Matches, TwinRows};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{RIGHT_SHARE, module};
use crate::lake::Run;
use crate::matching::bursts::epochs::Link;
use crate::matching::bursts::measure::{Measure, slack};
use crate::matching::bursts::rows::{Rows, STRUCTURE};
use crate::matching::estimate::candidate::SURE;
use crate::matching::estimate::candidate::{Candidate, Origin};
use crate::matching::estimate::estimator::{Estimator, Kinship};
use crate::matching::pair::cohorts::Pairs;
use crate::matching::pair::evidence::{Evidence, Finding, Support};
use crate::matching::pair::pairing::{Method, Pairing, Twins};
use crate::matching::survey::comparison::{Anchor, StandIn};
use crate::matching::survey::repeatability::Compared;
use crate::matching::survey::strategy::Partner;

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
    /// They are in lockstep, or would be without their tasks.
    have_same_calls: bool,
    base: Rows,
    other: Rows,
}

/// What the stages that pair bursts found.
struct Paired {
    twins: Twins,
    /// `None` where the anchor left no doubt.
    evidence: Option<Evidence>,
    /// The estimates of the run's main counters from the unit's own bursts, if some were sought.
    nearby: Option<RecordBatch>,
}

impl Paired {
    fn finding(&self, id: usize) -> Option<&Finding> {
        self.evidence.as_ref()?.of(id)
    }

    /// What speaks for a burst's values.
    fn support(&self, id: usize, has_anchor: bool, is_move_confirmed: impl Fn() -> bool) -> Support {
        let found = self.finding(id).map_or(Support::Unchecked, |finding| finding.support);
        match self.twins.methods[id] {
            Method::Moved if is_move_confirmed() => Support::Confirmed,
            Method::Moved => Support::Unchecked,
            Method::Nearest if has_anchor && self.twins.confidence[id] >= SURE => Support::Confirmed,
            _ if self.evidence.is_none() => Support::Confirmed,
            // The finding is of a pair that does not stand, so it cannot confirm these values.
            Method::Nearest | Method::None => found.min(Support::Unchecked),
            _ => found,
        }
    }

    fn is_pair_sure(&self, id: usize) -> bool {
        let is_vouched_for = self.finding(id).is_some_and(|finding| finding.is_anchored() && finding.paired >= SURE);
        self.twins.confidence[id] >= SURE || (is_vouched_for && self.twins.methods[id].is_structural())
    }

    /// Whether a burst's values come from other work than its own: by its site, or by the run as a whole.
    fn is_other_work(&self, id: usize, run_did_other_work: bool) -> bool {
        let finding = self.finding(id);
        let has_factor = finding.is_some_and(|finding| finding.factor.is_some());
        let is_vouched_for = self.twins.methods[id].is_structural() && finding.is_none_or(Finding::is_anchored);
        has_factor || (run_did_other_work && !is_vouched_for)
    }
}

pub(crate) fn match_run(matcher: &Matcher, partner: &Partner, earlier: &[Matches]) -> Result<Matches> {
    let mut stages = Stages::load(matcher, partner)?;
    let lender = stages.set_anchors(earlier)?;
    let mut paired = stages.pair()?;
    let mut matches = stages.take_values(&mut paired)?;
    matcher.workspace.release();
    let had_other_input = stages.runs().iter().any(|run| run.changed_input.is_some());
    // Where the calls differ, twins and donors are chosen by their times too.
    let are_times_misleading = !stages.has_true_times() && !stages.have_same_calls;
    for (id, row) in (0..stages.base.len()).zip(stages.base.ranges[0].clone()) {
        let is_keyed = || partner.relation.moves.of(row).is_some_and(|found| found.is_keyed);
        let is_doubted = partner.relation.other_work.is_some() || (are_times_misleading && !is_keyed());
        if had_other_input {
            matches.cap_confidence(id, 0.0);
            matches.is_pair_sure[id] = false;
        } else if paired.is_other_work(id, is_doubted) {
            matches.cap_confidence(id, OTHER_WORK_CONFIDENCE);
        }
        matches.cap_confidence(id, matches.placed[id]);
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
        let run = partner.member.run;
        let relation = &partner.relation;
        let epochs = &matcher.strategy.epochs[matcher.epochs.clone()];
        let links = &relation.links[matcher.epochs.clone()];
        let in_lockstep = are_in_lockstep(links);
        let mut base = matcher.keyed_base(relation.detail)?;
        base.set_base_epochs(epochs, links)?;
        let structure = if in_lockstep { &["seq", "useful_ns"] } else { STRUCTURE };
        let counters = run.counters.iter().map(|counter| counter.column.as_str());
        let columns: Vec<&str> = structure.iter().copied().chain(counters).collect();
        let mut other = Rows::linked(matcher.strategy.lake, run, links, &columns)?;
        if in_lockstep {
            other = other.with_keys_of(&base)?;
        } else {
            other = other.with_keys(&matcher.workspace, relation.detail)?;
            other.set_linked_epochs(epochs, links)?;
        }
        Ok(Self { matcher, partner, in_lockstep, have_same_calls: in_lockstep, base, other })
    }

    fn runs(&self) -> [&'a Run; 2] {
        [self.matcher.strategy.base.run, self.partner.member.run]
    }

    fn has_true_times(&self) -> bool {
        self.runs().iter().all(|run| !run.is_slowed)
    }

    /// Another replay's readings of a counter, for the base's bursts. They are NULL where its calls were not the base's.
    fn readings_of(&self, witness: &str, column: &str) -> Result<Float64Array> {
        let strategy = self.matcher.strategy;
        if let Some(Partner { member, relation }) = strategy.partners.iter().find(|own| own.member.run.name == witness)
        {
            let links = &relation.links[self.matcher.epochs.clone()];
            if are_in_lockstep(links) {
                return Rows::linked(strategy.lake, member.run, links, &[column])?.stored.floats(column);
            }
        }
        Ok(Float64Array::new_null(self.base.len()))
    }

    /// If the base's anchor is borrowed from an earlier run, gives that run's candidate.
    fn set_anchors<'e>(&mut self, earlier: &'e [Matches]) -> Result<Option<&'e Candidate>> {
        let relation = &self.partner.relation;
        self.other.set_anchor(relation.anchor_column())?;
        match &relation.anchor {
            Some(Anchor { stand_in: Some(StandIn::Witness(witness)), column, .. }) => {
                self.base.set("anchor", self.readings_of(witness, column)?)?;
                return Ok(None);
            }
            Some(Anchor { stand_in: Some(StandIn::Lender(lender)), column, .. }) => {
                for candidate in &earlier[*lender].candidates {
                    if let Some(lent) = candidate.sure(column, SURE)? {
                        self.base.set("anchor", lent)?;
                        return Ok(Some(candidate));
                    }
                }
            }
            _ => {}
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
            strategy: self.matcher.strategy,
            workspace: &self.matcher.workspace,
            member,
            group: member.groups.get(group).map_or(&[], Vec::as_slice),
            borrower: Some(self.matcher.strategy.base.run),
            detail: relation.detail,
            anchor: relation.anchor_column(),
            tolerance: relation.tolerance(),
        }
    }

    /// Runs the stages that pair bursts by their calls, on those whose work did not move.
    fn pair_by_calls(&mut self) -> Result<Pairing<'a>> {
        let relation = &self.partner.relation;
        let mut pairing = Pairing::new(&self.matcher.workspace, &self.base, &self.other, relation.tolerance());
        let rows = &self.base.ranges[0];
        let moves = relation.moves.within(rows).iter();
        let moved = moves.map(|found| ((found.row - rows.start) as usize, found.confidence.into()));
        let is_taken = self.other.places().map(|row| relation.moves.has_taken(row)).collect();
        pairing.set_moved(moved, is_taken);
        if self.in_lockstep {
            pairing.in_lockstep(&self.base, &self.other)?;
            return Ok(pairing);
        }
        if relation.moves.has_keys {
            self.have_same_calls = pairing.between_tasks(&self.base, &self.other)?;
        }
        if !self.have_same_calls {
            pairing.by_structure(&self.base, &self.other)?;
        }
        Ok(pairing)
    }

    fn pair(&mut self) -> Result<Paired> {
        let workspace = &self.matcher.workspace;
        let Partner { member, relation } = self.partner;
        let estimator = self.estimator(self.main_group());
        let mut pairing = self.pair_by_calls()?;

        let values = estimator.values(&self.other)?;
        let compared = estimator.compared()?;
        let are_noisy = compared.are_noisy;
        let pairs = self.pairs(pairing.proposals(), &values, &compared)?;
        let cohorts = pairs.cohorts()?;
        // In lockstep a burst and its twin have the same id, so this marks the bursts of either run.
        let mut is_weighed = vec![true; self.other.len()];
        if self.in_lockstep && pairing.is_complete() && !cohorts.show_differences() && relation.shares_work() {
            pairing.trust_positions(CERTAIN);
            is_weighed = cohorts.doubts();
            if !is_weighed.contains(&true) {
                return Ok(Paired { twins: pairing.twins, evidence: None, nearby: None });
            }
        }
        let evidence = Evidence::gather(workspace, &pairs, cohorts, self.in_lockstep)?;
        drop(pairs);
        pairing.keep_refused(&evidence);
        self.blind_anchors(&pairing.twins, &evidence)?;

        let donors = estimator.donors(&self.other, &is_weighed)?;
        let query =
            module!("match/10_confidence").bind("in_lockstep", self.have_same_calls).bind("are_noisy", are_noisy);
        let weighed = pairing.weigh(&query, &self.base, &donors.rows, &evidence)?;
        fit::record("pairs", &weighed, &self.base, member.run, self.in_lockstep)?;
        drop(weighed);
        workspace.release();

        let mut nearby = None;
        if !pairing.is_complete() {
            let seekers = self.base.work.only(&lack_values(&pairing.twins, &values[0]))?;
            let estimates = estimator.search(&seekers, &donors, Kinship::Site)?;
            fit::record("estimates", &estimates, &self.base, member.run, self.in_lockstep)?;
            pairing.by_nearness(&self.base, &donors.rows, &estimates, relation.anchor.is_some())?;
            nearby = Some(estimates);
        }
        Ok(Paired { twins: pairing.twins, evidence: Some(evidence), nearby })
    }

    fn pairs<'p>(
        &'p self,
        twins: Vec<Option<usize>>,
        values: &'p [Float64Array],
        compared: &Compared,
    ) -> Result<Pairs<'p>> {
        let Self { base, other, .. } = self;
        let relation = &self.partner.relation;
        let anchor = Measure {
            column: relation.anchor_column().map(str::to_owned),
            own: base.work.floats("anchor")?,
            theirs: other.work.floats("anchor")?,
            is_exact: true,
            counts_work: relation.anchor.as_ref().is_some_and(|anchor| anchor.counts_work),
            slack: Some(RIGHT_SHARE),
        };
        let time = Measure {
            column: None,
            own: base.work.floats("useful_ns")?,
            // Beside a counter of work, a slowed run's time can still show work that this does not see.
            theirs: match self.has_true_times() || relation.shares_work() {
                true => other.work.floats("useful_ns")?,
                false => Float64Array::new_null(other.len()),
            },
            is_exact: false,
            counts_work: false,
            slack: None,
        };
        let mut others = vec![time];
        for shared in relation.shared.iter().filter(|shared| !self.matcher.strategy.votes.is_settled(&shared.column)) {
            others.push(Measure {
                column: Some(shared.column.clone()),
                own: base.stored.floats(&shared.column)?,
                theirs: other.stored.floats(&shared.column)?,
                is_exact: shared.is_exact,
                counts_work: shared.counts_work,
                slack: slack(&shared.column),
            });
        }
        let tolerance = relation.tolerance().at_least(if self.in_lockstep { LOCKSTEP_TOLERANCE } else { 0.0 });
        let contexts = base.work.integers("context")?;
        let is_replay = relation.is_exact_replay && self.in_lockstep;
        let Compared { are_noisy, are_clocks, .. } = *compared;
        Ok(Pairs { base, contexts, twins, anchor, tolerance, others, values, are_noisy, are_clocks, is_replay })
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
        let Partner { member, relation } = self.partner;
        let lake = self.matcher.strategy.lake;
        let rows = &self.base.ranges[0];
        let twins = &paired.twins;
        let twin_rows = TwinRows::new(lake, member.run, &self.other, twins.ids(), rows, relation.moves.within(rows))?;
        let support_of = |(id, row): (usize, u64)| {
            let is_move_confirmed = || relation.moves.of(row).is_some_and(|found| found.is_confirmed);
            paired.support(id, relation.anchor.is_some(), is_move_confirmed)
        };
        let support: Vec<Support> = (0..self.base.len()).zip(rows.clone()).map(support_of).collect();
        let mut candidates = Vec::new();
        for (place, group) in member.groups.iter().enumerate() {
            let values = group.iter().map(|counter| Ok((counter.column.clone(), twin_rows.pick(&counter.column)?)));
            let values = values.collect::<Result<_>>()?;
            let mut candidate = Candidate::new(values, Origin::Matched, twins.confidence.clone(), support.clone());
            if self.matcher.estimate {
                let nearby = if place == self.main_group() { paired.nearby.take() } else { None };
                self.estimator(place).fill(&self.base, &mut candidate, &self.other, nearby)?;
            }
            candidates.push(candidate);
        }
        let schema = self.other.stored.schema();
        let counters = member.run.counters.iter().map(|counter| schema.index_of(&counter.column));
        let counters = counters.collect::<Result<Vec<_>, _>>()?;
        let given = Given { base: &self.base, other: &self.other, twins, candidates: &candidates };
        let placed = draws::chances(self.matcher, self.partner, &given)?;
        let mut matches = Matches {
            methods: twins.methods.clone(),
            twins: twin_rows.identity()?,
            confidence: twins.confidence.clone(),
            candidates,
            is_pair_sure: (0..self.base.len()).map(|id| paired.is_pair_sure(id) && placed[id] >= SURE).collect(),
            factors: self.factors(paired)?,
            own_counters: self.other.stored.project(&counters)?,
            are_between_calls: self.other.are_between_calls()?,
            is_linked: self.base.work.flags("is_linked")?,
            placed,
        };
        matches.note_estimates(self.main_group());
        Ok(matches)
    }

    fn factors(&self, paired: &Paired) -> Result<BTreeMap<String, Factor>> {
        let mut factors = BTreeMap::<String, Factor>::new();
        let Some(evidence) = &paired.evidence else { return Ok(factors) };
        let useful = self.base.work.floats("useful_ns")?;
        let between_calls = self.base.are_between_calls()?;
        for id in (0..self.base.len()).filter(|&id| between_calls[id]) {
            if let Some((column, factor)) = evidence.of(id).and_then(|finding| finding.factor.as_ref()) {
                let useful_ns = useful.value(id);
                let weighted = Factor { useful_ns, weighted_log: useful_ns * factor.ln() };
                factors.entry(column.clone()).or_default().add(&weighted);
            }
        }
        Ok(factors)
    }
}

fn are_in_lockstep(links: &[Option<Link>]) -> bool {
    links.iter().all(|link| link.is_some_and(|link| link.is_identical && !link.is_ambiguous))
}

/// For each base burst: whether it has no twin, or one that is NULL in `values`.
fn lack_values(twins: &Twins, values: &Float64Array) -> Vec<bool> {
    let lacks = |(twin, method): (Option<i64>, &Method)| match twin {
        Some(twin) => values.is_null(twin as usize),
        None => *method != Method::Moved,
    };
    twins.ids().iter().zip(&twins.methods).map(lacks).collect()
}
