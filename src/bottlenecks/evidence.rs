//! What the children have shown of one loop, and the saturations that follow.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::reference::{Reference, TOLERANCE, ratio};
use super::saturation::{Estimate, Hits, MIN_ROUNDS, saturation};
use crate::binary::Variant;
use crate::formats::probe::dialogue::Measurement;
use crate::formats::probe::limit::MAX_WARM_RUNS;

/// With so many, the least and the greatest of them enclose the median with a probability of 94%.
const ENOUGH_ROUNDS: usize = 5;
/// While the verdict is open, rounds are added up to this number, or this time.
const MAX_ROUNDS: usize = 30;
const MAX_TIME: Duration = Duration::from_secs(30);
/// A node gives up after so many bursts in which the unchanged child was of no use.
const MAX_VAIN_BURSTS: usize = 6;
/// Bursts that have grown so much may no longer fit the cache that the tried ones did.
const OUTGROWN: u64 = 2;

/// A shorter burst is run several times by each child, until it has been timed for about so long.
const SHORT_BURST_NS: u64 = 4_000_000;

/// In which state the children find the caches.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Caches {
    /// As a fork leaves them.
    #[default]
    Cold,
    /// As an earlier run of the same burst leaves them.
    Warm,
    /// Cold, because warm children have been clearly faster than the program.
    AsColdAsProgram,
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
    pub spent: Duration,
    /// How long the bursts were when the first was tried.
    pub burst_ns: u64,
    pub caches: Caches,
    /// What warm children showed, if cold ones have taken over.
    pub of_warm: Option<Box<Evidence>>,
}

impl Evidence {
    /// Starts again if the program's bursts have become much longer, since those now hold most of the time.
    pub fn keep_up_with(&mut self, burst_ns: u64) {
        if burst_ns > OUTGROWN * self.burst_ns {
            let caches = if burst_ns < SHORT_BURST_NS { Caches::Warm } else { Caches::Cold };
            *self = Self { burst_ns, caches, ..Self::default() };
        }
    }

    pub fn warm_runs(&self) -> u64 {
        let runs = (SHORT_BURST_NS / self.burst_ns.max(1)).clamp(1, MAX_WARM_RUNS as u64);
        if self.caches == Caches::Warm { runs } else { 0 }
    }

    /// Starts again with cold children.
    pub fn cool(&mut self, caches: Caches) {
        let fresh = Self { burst_ns: self.burst_ns, caches, ..Self::default() };
        let of_warm = std::mem::replace(self, fresh);
        self.of_warm = Some(Box::new(of_warm)).filter(|own| own.rounds.len() >= MIN_ROUNDS);
    }

    pub fn is_faster_than_program(&self) -> bool {
        self.saturation(Variant::Unchanged).is_some_and(|unchanged| unchanged.high < 1.0 - TOLERANCE)
    }

    /// Without one of these there is no verdict.
    pub fn fatal_failure(&self) -> Option<&String> {
        [Variant::Unchanged, Variant::NoArithmetic, Variant::NoMemory].iter().find_map(|own| self.failures.get(own))
    }

    pub fn wants_round(&self, node: u64, is_decided: bool) -> bool {
        if self.fatal_failure().is_some() || self.vain_bursts.get(&node) >= Some(&MAX_VAIN_BURSTS) {
            return false;
        }
        let on_node = self.rounds.iter().filter(|round| round.node == node).count();
        let is_enough = is_decided && self.rounds.len() >= ENOUGH_ROUNDS;
        on_node < MIN_ROUNDS || (!is_enough && self.rounds.len() < MAX_ROUNDS && self.spent < MAX_TIME)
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
