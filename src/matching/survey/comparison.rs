//! Compares two runs before they are matched: what they share, how their epochs align, and which counter is an anchor.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::member::Member;
use super::moved::{MIN_MOVED, Moves, Search};
use super::overlap::{self, Overlap};
use super::pieces::{self, Linked};
use super::placement::{self, Unplaced};
use super::tasks;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Run};
use crate::matching::bursts::agreement::{self, Agreement};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::{self, Epoch, Link, Side, Sides};
use crate::matching::bursts::rows::{Rows, STRUCTURE};
use crate::matching::bursts::sizes::Scale;
use crate::matching::bursts::tolerance::Tolerance;
use crate::matching::pair::pairing::Pairing;
use crate::model::nature::Nature;

/// The counters that get to align the runs, or to show that work moved.
const MAX_CANDIDATES: usize = 8;
/// The size of the part that is paired to see how the counters agree.
const SURVEYED_BURSTS: u64 = 1 << 15;
/// The share of a counter's unique values that must recur in the other run, to show the same work in another order.
const MIN_RECURRING: f64 = 0.8;
/// A counter of work whose pairs typically differ by less is a noisy one, and would refute right pairs.
const NOISY_SPREAD: f64 = 0.1;
/// The share of the epochs that must be identical for two runs to have made the same calls.
const SAME_CALLS: f64 = 0.9;
const TIME: &str = "useful_ns";

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Anchor {
    pub column: String,
    pub tolerance: Tolerance,
    /// What stands in for the base's values, if the base lacks the counter.
    pub stand_in: Option<StandIn>,
    pub shows: Showing,
    pub counts_work: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum StandIn {
    /// The matched values of the partner at this place.
    Lender(usize),
    /// The readings of the replay of the base that has this name.
    Witness(String),
}

impl Anchor {
    fn new(counter: &Agreement, tolerance: Tolerance, shows: Showing) -> Self {
        // Where the calls give no pairs, the sample has no readings to judge it by.
        let counts_work = counter.counts_work() || Nature::of(&counter.column) == Nature::Work;
        Self { column: counter.column.clone(), tolerance, stand_in: None, shows, counts_work }
    }
}

/// What an anchor says of the two runs as a whole.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Showing {
    /// They did the same work, though perhaps not everywhere, or not in the same places.
    SameWork,
    /// The other run did this many times the work.
    Factor(f64),
    /// They disagree on it, although each repeats it well.
    OtherInput,
    /// They disagree on it, and the sites must tell why.
    Nothing,
}

/// A counter that both runs have, other than the anchor.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shared {
    pub column: String,
    /// Twins are expected to be equal in it.
    pub is_exact: bool,
    pub counts_work: bool,
}

/// What is known of two runs together.
pub(crate) struct Survey {
    pub overlap: Overlap,
    pub links: Vec<Option<Link>>,
    pub anchor: Option<Anchor>,
    pub shared: Vec<Shared>,
    pub moves: Moves,
    pub unplaced: Vec<Unplaced>,
    /// One run replayed the other or both a third, and a counter of work confirms that.
    pub is_exact_replay: bool,
    /// How many times as long the other run's bursts take, if they differ throughout.
    pub time_factor: Option<f64>,
}

impl Survey {
    pub fn shares_work(&self) -> bool {
        shares_work(self.anchor.as_ref(), &self.shared)
    }
}

/// Whether any counter that two runs share tells how much work they did.
pub(crate) fn shares_work(anchor: Option<&Anchor>, shared: &[Shared]) -> bool {
    anchor.is_some_and(|anchor| anchor.counts_work) || shared.iter().any(|shared| shared.counts_work)
}

pub(crate) struct Surveyor<'a> {
    pub lake: &'a Lake,
    pub chosen: Vec<String>,
    pub held_out: &'a [String],
}

/// A part of both runs, paired by its structure alone.
#[derive(Default)]
struct Sample {
    rows: Option<[Rows; 2]>,
    /// The shared counters, the most telling first.
    counters: Vec<Agreement>,
    time: Agreement,
}

impl Sample {
    fn is_confirmed(&self) -> bool {
        self.counters.first().is_some_and(|best| best.mostly_agrees() && best.nearly_always_agrees())
    }

    fn counters_of_work(&self) -> impl Iterator<Item = &Agreement> {
        self.counters.iter().filter(|counter| Nature::of(&counter.column) == Nature::Work)
    }

    /// The counters that could be an anchor although they do not agree pair by pair.
    fn candidates(&self) -> impl Iterator<Item = &Agreement> {
        let counters = self.counters.iter().filter(|counter| Nature::of(&counter.column) != Nature::Clock);
        counters.filter(|counter| counter.sizable > 0.0).take(MAX_CANDIDATES)
    }
}

/// One pair of runs, with what their overlap has shown.
struct Comparison<'a> {
    surveyor: &'a Surveyor<'a>,
    members: [&'a Member<'a>; 2],
    sides: Sides<'a>,
    detail: Detail,
    shared: Vec<&'a str>,
}

fn sides<'a>(base: &Member<'a>, own: &'a [Epoch], other: &Member<'a>, theirs: &'a [Epoch]) -> Sides<'a> {
    Sides { base: Side { run: base.run, epochs: own }, other: Side { run: other.run, epochs: theirs } }
}

/// Whether both runs are of one series, and follow the outcomes of the same one of its runs.
pub(super) fn follow_one_log(base: &Run, other: &Run) -> bool {
    let [own, theirs] = [base, other].map(|run| run.replay_of.as_ref().unwrap_or(&run.name));
    base.series.is_some() && base.series == other.series && own == theirs
}

fn are_identical(links: &[Option<Link>]) -> bool {
    links.iter().all(|link| link.is_some_and(|link| link.is_identical))
}

/// A range of about [`SURVEYED_BURSTS`] from the middle of the base, of those that both runs have enough of.
fn surveyed_unit(epochs: &[Epoch], links: &[Option<Link>], scale: Scale) -> Option<Range<usize>> {
    let bursts = scale.bursts(SURVEYED_BURSTS);
    let in_both = |index: usize| links[index].map_or(0, |link| link.other.bursts.min(epochs[index].bursts));
    let linked_bursts = |unit: &Range<usize>| unit.clone().map(in_both).sum::<u64>();
    let mut units = epochs::units(&epochs::lengths(epochs, &[links]), bursts);
    let most = units.iter().map(linked_bursts).max().unwrap_or(0);
    units.retain(|unit| 2 * linked_bursts(unit) > most.min(bursts));
    units.get(units.len() / 2).cloned()
}

impl Surveyor<'_> {
    pub fn survey(&self, base: &Member, other: &Member) -> Result<Survey> {
        let lake = self.lake;
        let own = base.epochs(lake, Detail::ALL)?;
        let theirs = other.epochs(lake, Detail::ALL)?;
        let overlap = overlap::measure(lake, sides(base, &own, other, &theirs))?;
        let own = base.epochs(lake, overlap.detail)?;
        let theirs = other.epochs(lake, overlap.detail)?;
        let comparison = Comparison {
            surveyor: self,
            members: [base, other],
            sides: sides(base, &own, other, &theirs),
            detail: overlap.detail,
            shared: self.shared(base.run, other.run),
        };
        let (links, sample) = comparison.align()?;
        let anchor = comparison.choose_anchor(&sample, &links)?;
        let anchor_column = anchor.as_ref().map(|anchor| anchor.column.as_str());
        let is_same_work = sample.counters.iter().any(Agreement::shows_same_work);
        Ok(Survey {
            unplaced: placement::find(lake, comparison.sides, overlap.detail, anchor_column, &links)?,
            is_exact_replay: is_same_work && follow_one_log(base.run, other.run),
            moves: comparison.follow_tasks(anchor.as_ref(), &links)?.and(comparison.follow_moves(
                anchor.as_ref(),
                &sample,
                &links,
            )?),
            shared: comparison.other_counters(anchor.as_ref(), &sample)?,
            time_factor: sample.time.common_factor().filter(|_| !base.run.is_slowed && !other.run.is_slowed),
            overlap,
            links,
            anchor,
        })
    }

    /// The counters that could be the anchor of two runs.
    fn shared<'r>(&self, base: &'r Run, other: &Run) -> Vec<&'r str> {
        let mut shared: Vec<&str> = base.counters.iter().map(|counter| counter.column.as_str()).collect();
        shared.retain(|column| other.counter(column).is_some() && self.held_out.iter().all(|held| held != column));
        shared.sort_unstable();
        shared
    }
}

impl Comparison<'_> {
    /// Links the epochs by their calls, and then again by their work where the calls leave a doubt.
    fn align(&self) -> Result<(Vec<Option<Link>>, Sample)> {
        let lake = self.surveyor.lake;
        let mut links = epochs::link(lake, self.sides, self.detail, None)?;
        let mut sample = self.sample(&links)?;
        let Sides { base, other } = self.sides;
        if base.epochs.len() != other.epochs.len() || links.iter().any(Option::is_none) {
            // If the wrong iteration was left out, the best anchor disagrees too. So each gets to align the runs itself.
            let best = sample.counters.first().filter(|best| best.mostly_agrees()).map(|best| best.column.clone());
            let candidates = best.as_deref().map_or_else(|| self.shared.clone(), |column| vec![column]);
            for candidate in candidates.into_iter().take(MAX_CANDIDATES) {
                let aligned = epochs::link(lake, self.sides, self.detail, Some(candidate))?;
                let again = self.sample(&aligned)?;
                if again.counters.iter().any(Agreement::mostly_agrees) {
                    links = aligned;
                    sample = again;
                    break;
                }
            }
        }
        if !sample.is_confirmed() && !other.run.counters.is_empty() {
            let telling = sample.counters.iter().filter(|counter| counter.sizable > 0.0);
            let counter = telling.map(|counter| counter.column.as_str()).min_by_key(|column| Nature::of(column));
            if let Some(shifted) = epochs::link_shifted(lake, self.sides, self.detail, counter)? {
                sample = self.sample(&shifted)?;
                links = shifted;
            }
        }
        Ok((links, sample))
    }

    /// Pairs a part of the runs by its structure alone, and sees how the shared counters and the time agree.
    fn sample(&self, links: &[Option<Link>]) -> Result<Sample> {
        let lake = self.surveyor.lake;
        let Sides { base, other } = self.sides;
        if other.run.counters.is_empty() {
            return Ok(Sample::default());
        }
        let mut links = links.to_vec();
        let scale = Scale::of([base.run, other.run]);
        let linked = Linked { run: other.run, detail: self.detail, links: &mut links };
        let epochs = pieces::cut(lake, base, &mut [linked], scale)?;
        let Some(unit) = surveyed_unit(&epochs, &links, scale) else { return Ok(Sample::default()) };
        let epochs = &epochs[unit.clone()];
        let links = &links[unit];
        let workspace = Workspace::new();
        let columns = [STRUCTURE, &self.shared].concat();
        let mut own =
            Rows::read(lake, base.run, &[epochs::rows_of(epochs)], &columns)?.with_keys(&workspace, self.detail)?;
        let mut theirs = Rows::linked(lake, other.run, links, &columns)?.with_keys(&workspace, self.detail)?;
        own.set_base_epochs(epochs, links)?;
        theirs.set_linked_epochs(epochs, links)?;
        own.set_anchor(None)?;
        theirs.set_anchor(None)?;
        let mut pairing = Pairing::new(&workspace, &own, &theirs, Tolerance::EXACT);
        pairing.by_structure(&own, &theirs)?;
        let compared = [self.shared.as_slice(), &[TIME]].concat();
        let mut counters = agreement::compare(&workspace, [&own, &theirs], &pairing.surest_pairs()?, &compared)?;
        let time = counters.pop().unwrap_or_default();
        counters.sort_by(|a, b| b.merit().total_cmp(&a.merit()));
        Ok(Sample { rows: Some([own, theirs]), counters, time })
    }

    fn choose_anchor(&self, sample: &Sample, links: &[Option<Link>]) -> Result<Option<Anchor>> {
        let named = |name: &String| sample.counters.iter().find(|counter| counter.column == *name);
        if let Some(chosen) = self.surveyor.chosen.iter().find_map(named) {
            let factor = chosen.common_factor().filter(|_| Nature::of(&chosen.column) == Nature::Work);
            let shows = factor.map_or(Showing::SameWork, Showing::Factor);
            return Ok(Some(Anchor::new(chosen, chosen.tolerance(true), shows)));
        }
        let mostly = sample.counters.iter().find(|counter| counter.mostly_agrees());
        if let Some(best) = mostly.or_else(|| sample.counters.iter().find(|counter| counter.partly_agrees())) {
            return Ok(Some(Anchor::new(best, best.tolerance(false), Showing::SameWork)));
        }
        for candidate in sample.candidates() {
            if let Some(anchor) = self.explain(candidate, sample, links)? {
                return Ok(Some(anchor));
            }
        }
        // The structure may give no pairs at all, and so say nothing of any counter.
        for counter in sample.counters_of_work().filter(|counter| counter.sizable == 0.0).take(MAX_CANDIDATES) {
            if self.recurs(sample, &counter.column)? {
                return Ok(Some(Anchor::new(counter, Tolerance::EXACT, Showing::SameWork)));
            }
        }
        let differs =
            |counter: &&Agreement| Nature::of(&counter.column) == Nature::Work && counter.spread > NOISY_SPREAD;
        let unexplained = sample.candidates().find(differs);
        Ok(unexplained.map(|counter| Anchor::new(counter, Tolerance::EXACT, Showing::Nothing)))
    }

    /// Makes a counter the anchor, if it is known why it confirms no single pair.
    fn explain(&self, counter: &Agreement, sample: &Sample, links: &[Option<Link>]) -> Result<Option<Anchor>> {
        let is_work = Nature::of(&counter.column) == Nature::Work;
        if is_work && counter.nearly_always_agrees() && counter.is_exact() {
            // It hardly varies. That confirms no single pair, but it does the level of the work.
            return Ok(Some(Anchor::new(counter, counter.tolerance(false), Showing::SameWork)));
        }
        let search = self.search(&counter.column, Tolerance::EXACT, true, links);
        let shows = if is_work && let Some(factor) = counter.common_factor() {
            Showing::Factor(factor)
        } else if self.recurs(sample, &counter.column)? || search.is_worthwhile()? {
            Showing::SameWork
        } else if !counter.nearly_always_agrees() && self.is_stable(&counter.column)? {
            Showing::OtherInput
        } else {
            return Ok(None);
        };
        Ok(Some(Anchor::new(counter, Tolerance::EXACT, shows)))
    }

    /// Whether the counter's values are the same in both runs, in another order.
    fn recurs(&self, sample: &Sample, column: &str) -> Result<bool> {
        let Some([mut own, mut theirs]) = sample.rows.clone() else { return Ok(false) };
        own.set_anchor(Some(column))?;
        theirs.set_anchor(Some(column))?;
        let workspace = Workspace::new();
        workspace.set("base", &own.work);
        workspace.set("other", &theirs.work);
        // In another order a burst may keep only one of its two calls.
        for place in ["site_key", "start", "next_place"] {
            let recurring = workspace.collect(&module!("survey/shuffled").fill("place", place))?.float("recurring")?;
            if recurring.is_some_and(|share| share >= MIN_RECURRING) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether each run repeats the counter when it repeats its work.
    fn is_stable(&self, column: &str) -> Result<bool> {
        let [own, theirs] = self.members.map(|member| member.repeatability(self.surveyor.lake));
        Ok(own?.is_stable(column) && theirs?.is_stable(column))
    }

    fn search<'s>(
        &'s self,
        anchor: &'s str,
        tolerance: Tolerance,
        is_lost: bool,
        links: &[Option<Link>],
    ) -> Search<'s> {
        let identical = links.iter().flatten().filter(|link| link.is_identical).count();
        let have_same_calls = identical as f64 >= SAME_CALLS * links.len() as f64;
        let within_threads = is_lost || have_same_calls;
        Search { lake: self.surveyor.lake, sides: self.sides, detail: self.detail, anchor, tolerance, within_threads }
    }

    /// Where every task has run on the same thread, the stages pair them like any other bursts.
    fn follow_tasks(&self, anchor: Option<&Anchor>, links: &[Option<Link>]) -> Result<Moves> {
        let Sides { base, other } = self.sides;
        if are_identical(links) || !base.run.has_workers() || !follow_one_log(base.run, other.run) {
            return Ok(Moves::default());
        }
        let of_work = anchor.filter(|anchor| anchor.counts_work);
        tasks::follow(self.surveyor.lake, self.sides, of_work.map(|anchor| (anchor.column.as_str(), anchor.tolerance)))
    }

    fn follow_moves(&self, anchor: Option<&Anchor>, sample: &Sample, links: &[Option<Link>]) -> Result<Moves> {
        let Some(anchor) = anchor.filter(|anchor| anchor.shows == Showing::SameWork) else {
            return Ok(Moves::default());
        };
        let agreement = sample.counters.iter().find(|counter| counter.column == anchor.column);
        if are_identical(links) && agreement.is_some_and(|anchor| anchor.disagreement() < MIN_MOVED) {
            return Ok(Moves::default());
        }
        let is_lost = !agreement.is_some_and(Agreement::mostly_agrees);
        let search = self.search(&anchor.column, anchor.tolerance, is_lost, links);
        if search.is_worthwhile()? { search.in_all() } else { Ok(Moves::default()) }
    }

    fn other_counters(&self, anchor: Option<&Anchor>, sample: &Sample) -> Result<Vec<Shared>> {
        let mut shared = Vec::new();
        for counter in sample.counters.iter().filter(|counter| anchor.is_none_or(|a| a.column != counter.column)) {
            let is_exact = Nature::of(&counter.column) == Nature::Work
                && (counter.is_exact() || counter.common_factor().is_some() || self.is_stable(&counter.column)?);
            shared.push(Shared { column: counter.column.clone(), is_exact, counts_work: counter.counts_work() });
        }
        Ok(shared)
    }
}
