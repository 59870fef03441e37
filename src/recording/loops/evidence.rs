//! What the children have shown of one loop, and the saturations that follow.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::reference::{Reference, ratio};
use crate::binary::Variant;
use crate::formats::probe::dialogue::Measurement;

/// Each node runs this many rounds, and fewer give no figure.
pub(super) const MIN_ROUNDS: usize = 3;
/// With so many, the least and the greatest of them enclose the median with a probability of 94%.
const ENOUGH_ROUNDS: usize = 5;
/// While the verdict is open, rounds are added up to this number, or this time.
const MAX_ROUNDS: usize = 30;
const MAX_TIME: Duration = Duration::from_secs(30);
/// A node gives up after so many bursts in which the unchanged child was of no use.
const MAX_VAIN_BURSTS: usize = 6;
/// The quantiles of the normal distribution for the interval of a median, and for the error of sampling.
const MEDIAN_Z: f64 = 1.96;
const SAMPLING_Z: f64 = 1.645;

/// One child of each variant, all from the same state of the program.
pub(super) struct Round {
    pub node: u64,
    pub reference: Reference,
    pub period_ns: u64,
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
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Saturation {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

impl Saturation {
    /// That of a variant with nothing to take out.
    pub const SAME: Self = Self { value: 1.0, low: 1.0, high: 1.0 };

    fn of(mut ratios: Vec<f64>) -> Option<Self> {
        let count = ratios.len();
        if count < MIN_ROUNDS {
            return None;
        }
        ratios.sort_by(f64::total_cmp);
        let outliers = ((count as f64 - MEDIAN_Z * (count as f64).sqrt()) / 2.0) as usize;
        let value = f64::midpoint(ratios[(count - 1) / 2], ratios[count / 2]);
        Some(Self { value, low: ratios[outliers], high: ratios[count - 1 - outliers] })
    }
}

impl Evidence {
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
    pub fn reference_ratios(&self) -> Vec<f64> {
        self.children(Variant::Unchanged).map(|(round, child)| round.reference.ratio_of(child.ns)).collect()
    }

    /// Whether the program's bursts are too unlike each other to show what the other ranks cost it.
    pub fn has_varying_bursts(&self) -> bool {
        self.children(Variant::Unchanged).all(|(round, child)| round.reference.same_burst_ns(child.ns).is_some())
    }

    pub fn met_denormals(&self) -> bool {
        self.children(Variant::Unchanged).any(|(_, child)| child.met_denormals)
    }

    /// The variant's time in the loop over the unchanged child's. That is the ratio of their bursts, times the ratio of
    /// the shares that the loop has of those.
    pub fn saturation(&self, variant: Variant) -> Option<Saturation> {
        if self.failures.contains_key(&variant) {
            return None;
        }
        if variant == Variant::Unchanged {
            return Saturation::of(self.reference_ratios());
        }
        let of_bursts =
            |(round, child): (&Round, &Measurement)| Some(ratio(child.ns, round.children.get(&Variant::Unchanged)?.ns));
        let bursts = Saturation::of(self.children(variant).filter_map(of_bursts).collect())?;
        let (own, unchanged) = (self.share_of_loop(variant), self.share_of_loop(Variant::Unchanged));
        let factor = own.value / unchanged.value;
        let error = SAMPLING_Z * own.relative_error.hypot(unchanged.relative_error);
        let value = bursts.value * factor;
        let below = (error * value).hypot(value - bursts.low * factor);
        let above = (error * value).hypot(bursts.high * factor - value);
        Some(Saturation { value, low: (value - below).max(0.0), high: value + above })
    }

    fn children(&self, variant: Variant) -> impl Iterator<Item = (&Round, &Measurement)> {
        self.rounds.iter().filter_map(move |round| Some((round, round.children.get(&variant)?)))
    }

    fn share_of_loop(&self, variant: Variant) -> Share {
        // Half a sample on each side keeps a few samples from looking certain.
        let (mut inside, mut all) = (0.5, 1.0);
        for (round, child) in self.children(variant) {
            inside += child.samples_in_loop as f64;
            // Time in the kernel leaves no samples.
            all += child.samples.max(child.ns / round.period_ns) as f64;
        }
        let value = inside / all;
        Share { value, relative_error: ((1.0 - value) / inside).sqrt() }
    }
}

struct Share {
    value: f64,
    relative_error: f64,
}
