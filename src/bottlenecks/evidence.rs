//! What the children have shown of one loop, and the saturations that follow.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::phase::{Phase, Progress};
use super::reference::{Reference, TOLERANCE, ratio};
use super::saturation::{Estimate, Hits, MIN_ROUNDS, saturation};
use crate::binary::{Control, Variant};
use crate::formats::probe::dialogue::Measurement;
use crate::formats::probe::limit::MAX_WARM_RUNS;

/// With so many, the least and the greatest of them enclose the median with a probability of 94%.
const ENOUGH_ROUNDS: usize = 5;
/// While the verdict is open, rounds are added up to one of these numbers, or this time.
const MAX_ROUNDS: usize = 30;
const MAX_ROUNDS_AGAINST_NOISE: usize = 120;
const MAX_TIME: Duration = Duration::from_secs(30);
/// A node gives up after so many bursts in which the unchanged child was of no use.
const MAX_VAIN_BURSTS: usize = 6;
/// So many bursts of an unusual length are passed over in search of a usual one.
const MAX_UNUSUAL_BURSTS: usize = 48;
/// Bursts that have grown so much may no longer fit the cache that the tried ones did.
const OUTGROWN: u64 = 2;

/// A shorter burst is run several times by each child, until it has been timed for about so long.
const SHORT_BURST_NS: u64 = 4_000_000;
/// With a tape, the variant's own code is still cold in the first run that is timed.
const MIN_RUNS_WITH_TAPE: u64 = 3;

/// The file of a rank's samples, and a site of that rank.
pub(super) type Place = (PathBuf, u64);

/// How the children run. Where one way proves unlike the program, the next is tried.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Setup {
    /// A first run writes a tape, and warms the caches too.
    Taped,
    /// A first run only warms them.
    Warm,
    /// The caches are as a fork leaves them.
    #[default]
    Cold,
    /// The same, after warm children have been clearly faster than the program.
    AsColdAsProgram,
}

impl Setup {
    pub fn control(self) -> Control {
        if self == Self::Taped { Control::Taped } else { Control::Kept }
    }

    fn first(control: Control, burst_ns: u64) -> Self {
        match control {
            Control::Taped => Self::Taped,
            Control::Kept if burst_ns < SHORT_BURST_NS => Self::Warm,
            Control::Kept => Self::Cold,
        }
    }
}

/// What more rounds could add.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Outlook {
    Decided,
    /// The medians are clear, and only their intervals are still too wide.
    Noisy,
    Open,
}

/// One child of each variant, all from the same state of the program.
pub(super) struct Round {
    pub node: u64,
    pub reference: Reference,
    pub period_ns: u64,
    pub warm_runs: u64,
    pub children: BTreeMap<Variant, Measurement>,
}

#[derive(Default)]
pub(super) struct Evidence {
    pub rounds: Vec<Round>,
    /// The variants that went wrong, with the reason.
    pub failures: BTreeMap<Variant, String>,
    /// Why the latest burst was of no use, and how many such each node has had.
    pub obstacle: Option<String>,
    pub vain_bursts: HashMap<u64, usize>,
    pub unusual_bursts: usize,
    /// It has once started again for shorter bursts. Two places could otherwise take turns for the whole run.
    pub was_misled: bool,
    /// Where children have run.
    pub tried: HashSet<Place>,
    pub phases: HashMap<Place, Phase>,
    pub spent: Duration,
    /// How long the bursts were when the first was tried.
    pub burst_ns: u64,
    pub setup: Setup,
    /// What the children of an earlier setup have shown.
    pub earlier: Option<Box<Evidence>>,
}

impl Evidence {
    pub fn sites_tried_by(&self, samples_file: &Path) -> impl Iterator<Item = u64> {
        self.tried.iter().filter(move |(file, _)| file == samples_file).map(|&(_, site)| site)
    }

    /// Forgets all, if most of the loop's time at this place has gone at another pace than when it was first there.
    pub fn follow_phase(&mut self, place: &Place, now: Progress) {
        let phase = self.phases.entry(place.clone()).or_insert(Phase::first(now));
        if let Some(next) = phase.follow(now) {
            *self = Self { phases: HashMap::from([(place.clone(), next)]), ..Self::default() };
        }
    }

    /// Starts again if the program's bursts have become much longer, since those now hold most of the time. Also if
    /// it has waited in vain for bursts as long as the first.
    pub fn keep_up_with(&mut self, burst_ns: u64, control: Control) {
        let has_grown = burst_ns > OUTGROWN * self.burst_ns;
        let waits_in_vain = self.tried.is_empty() && self.unusual_bursts > 0 && OUTGROWN * burst_ns < self.burst_ns;
        if has_grown || (waits_in_vain && !self.was_misled) {
            let phases = std::mem::take(&mut self.phases);
            let was_misled = self.was_misled || waits_in_vain;
            *self = Self { burst_ns, setup: Setup::first(control, burst_ns), phases, was_misled, ..Self::default() };
        }
    }

    pub fn pass_over_burst(&mut self) {
        self.unusual_bursts += 1;
        self.obstacle = Some(
            "its bursts differ in length, and too few of those tried were like the ones that hold its time".to_owned(),
        );
    }

    pub fn warm_runs(&self) -> u64 {
        let runs = |least: u64| (SHORT_BURST_NS / self.burst_ns.max(1)).clamp(least, MAX_WARM_RUNS as u64);
        match self.setup {
            Setup::Taped => runs(MIN_RUNS_WITH_TAPE),
            Setup::Warm => runs(1),
            Setup::Cold | Setup::AsColdAsProgram => 0,
        }
    }

    fn start_again(&mut self, setup: Setup) {
        let (tried, phases) = (self.tried.clone(), self.phases.clone());
        let fresh =
            Self { burst_ns: self.burst_ns, was_misled: self.was_misled, setup, tried, phases, ..Self::default() };
        let earlier = std::mem::replace(self, fresh);
        self.earlier = if earlier.rounds.len() >= MIN_ROUNDS { Some(Box::new(earlier)) } else { earlier.earlier };
    }

    /// After a child has failed in a way that may be the fault of running its burst twice. Says whether it had to.
    pub fn stop_rewinding(&mut self) -> bool {
        let was_rewinding = self.warm_runs() > 0;
        if was_rewinding {
            self.start_again(Setup::Cold);
        }
        was_rewinding
    }

    /// For a loop without a verdict: starts again if the unchanged child is clearly unlike the program, and another setup may
    /// not be. Says whether it has.
    pub fn try_other_setup(&mut self) -> bool {
        let Some(unchanged) = self.saturation(Variant::Unchanged) else { return false };
        let (is_faster, is_slower) = (unchanged.high < 1.0 - TOLERANCE, unchanged.low > 1.0 + TOLERANCE);
        match self.setup {
            Setup::Taped if is_slower || is_faster => self.start_again(Setup::first(Control::Kept, self.burst_ns)),
            Setup::Warm if is_faster => self.start_again(Setup::AsColdAsProgram),
            _ => return false,
        }
        true
    }

    /// Without one of these there is no verdict.
    pub fn fatal_failure(&self) -> Option<&String> {
        [Variant::Unchanged, Variant::NoArithmetic, Variant::NoMemory].iter().find_map(|own| self.failures.get(own))
    }

    pub fn wants_round(&self, node: u64, outlook: Outlook) -> bool {
        let has_searched_enough =
            self.unusual_bursts >= MAX_UNUSUAL_BURSTS || (self.unusual_bursts > 0 && self.spent >= MAX_TIME);
        if self.fatal_failure().is_some()
            || has_searched_enough
            || self.vain_bursts.get(&node) >= Some(&MAX_VAIN_BURSTS)
        {
            return false;
        }
        let on_node = self.rounds.iter().filter(|round| round.node == node).count();
        let wanted = match outlook {
            Outlook::Decided => ENOUGH_ROUNDS,
            Outlook::Noisy => MAX_ROUNDS_AGAINST_NOISE,
            Outlook::Open => MAX_ROUNDS,
        };
        on_node < MIN_ROUNDS || (self.rounds.len() < wanted && self.spent < MAX_TIME)
    }

    /// The unchanged child's burst over the program's own, in each round.
    fn reference_ratios(&self) -> Vec<f64> {
        self.children(Variant::Unchanged).map(|(round, child)| round.reference.ratio_of(child.ns)).collect()
    }

    /// Whether the program's bursts are too unlike each other to show what the other ranks cost it.
    pub fn has_varying_bursts(&self) -> bool {
        self.children(Variant::Unchanged).all(|(round, child)| round.reference.same_burst_ns(child.ns).is_some())
    }

    /// Of the quickest unchanged child.
    pub fn shortest_burst_ns(&self) -> Option<u64> {
        self.children(Variant::Unchanged).map(|(_, measurement)| measurement.ns).min()
    }

    pub fn met_denormals(&self) -> bool {
        self.children(Variant::Unchanged).any(|(_, child)| child.met_denormals)
    }

    pub fn saturation(&self, variant: Variant) -> Option<Estimate> {
        if self.failures.contains_key(&variant) {
            return None;
        }
        if variant == Variant::Unchanged {
            return Estimate::median(self.reference_ratios());
        }
        let of_bursts =
            |(round, child): (&Round, &Measurement)| Some(ratio(child.ns, round.children.get(&Variant::Unchanged)?.ns));
        let bursts = Estimate::median(self.children(variant).filter_map(of_bursts).collect())?;
        saturation(bursts, self.hits(variant), self.hits(Variant::Unchanged))
    }

    fn children(&self, variant: Variant) -> impl Iterator<Item = (&Round, &Measurement)> {
        self.rounds.iter().filter_map(move |round| Some((round, round.children.get(&variant)?)))
    }

    fn hits(&self, variant: Variant) -> Hits {
        let mut hits = Hits::default();
        for (round, child) in self.children(variant) {
            hits.in_loop += child.samples_in_loop;
            // Time in the kernel leaves no samples.
            hits.all += child.samples.max(child.ns * round.warm_runs.max(1) / round.period_ns);
        }
        hits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_places_whose_long_bursts_do_not_recur_end_the_search() {
        let mut evidence = Evidence::default();
        for _ in 0..MAX_UNUSUAL_BURSTS {
            for burst_ns in [4_000_000_000, 1_000_000_000] {
                evidence.keep_up_with(burst_ns, Control::Kept);
                evidence.pass_over_burst();
            }
        }
        assert!(!evidence.wants_round(0, Outlook::Open));
    }
}
