//! Estimates a variant's time in the loop over the unchanged child's, from the times of whole bursts and from samples.

/// Fewer rounds give no figure.
pub(super) const MIN_ROUNDS: usize = 3;
/// The quantile of the normal distribution for 95%.
const Z: f64 = 1.96;
/// Intervals with more between them show that the variant has changed the rest of the burst too.
const MAX_GAP: f64 = 0.2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The samples of all children of one variant.
#[derive(Clone, Copy, Default)]
pub(super) struct Hits {
    pub in_loop: u64,
    pub all: u64,
}

impl Hits {
    /// The loop's share of the time. Half a sample on each side keeps a few samples from looking certain.
    fn share(self) -> f64 {
        (self.in_loop as f64 + 0.5) / (self.all as f64 + 1.0)
    }

    /// The standard error of its logarithm.
    fn error(self) -> f64 {
        ((1.0 - self.share()) / (self.in_loop as f64 + 0.5)).sqrt()
    }
}

impl Estimate {
    /// The saturation of a variant with nothing to take out.
    pub const SAME: Self = Self { value: 1.0, low: 1.0, high: 1.0 };

    /// With the two of them that enclose it, whatever their distribution.
    pub(super) fn median(mut ratios: Vec<f64>) -> Option<Self> {
        let count = ratios.len();
        if count < MIN_ROUNDS {
            return None;
        }
        ratios.sort_by(f64::total_cmp);
        let outliers = ((count as f64 - Z * (count as f64).sqrt()) / 2.0) as usize;
        let value = f64::midpoint(ratios[(count - 1) / 2], ratios[count / 2]);
        Some(Self { value, low: ratios[outliers], high: ratios[count - 1 - outliers] })
    }

    fn width(self) -> f64 {
        self.high - self.low
    }
}

/// `bursts` is the variant's burst over the unchanged child's. The narrower of two estimates counts. Where they differ
/// a little the interval spans both, and where they differ much there is none.
pub(super) fn saturation(bursts: Estimate, variant: Hits, unchanged: Hits) -> Option<Estimate> {
    let saved = by_saved_time(bursts, unchanged);
    let sampled = by_samples(bursts, variant, unchanged);
    let narrower = if saved.width() <= sampled.width() { saved } else { sampled };
    let gap = saved.low.max(sampled.low) - saved.high.min(sampled.high);
    if gap <= 0.0 {
        return Some(narrower);
    }
    let both = Estimate { value: narrower.value, low: saved.low.min(sampled.low), high: saved.high.max(sampled.high) };
    (gap <= MAX_GAP).then_some(both)
}

/// All that the burst saves is the loop's. That is exact where the loop is much of it, and needs few samples.
fn by_saved_time(bursts: Estimate, unchanged: Hits) -> Estimate {
    let saturation = |ratio: f64, share: f64| (1.0 - (1.0 - ratio) / share).max(0.0);
    let spread = (Z * unchanged.error()).exp();
    let least = unchanged.share() / spread;
    let most = (unchanged.share() * spread).min(1.0);
    Estimate {
        value: saturation(bursts.value, unchanged.share()),
        low: saturation(bursts.low, least).min(saturation(bursts.low, most)),
        high: saturation(bursts.high, least).max(saturation(bursts.high, most)),
    }
}

/// Each child's samples say how much of its burst is the loop's. That also finds a small loop in a long burst.
fn by_samples(bursts: Estimate, variant: Hits, unchanged: Hits) -> Estimate {
    let value = bursts.value * variant.share() / unchanged.share();
    let of_sampling = Z * variant.error().hypot(unchanged.error());
    let spread = |bound: f64| of_sampling.hypot((bound / bursts.value).ln()).exp();
    Estimate { value, low: value / spread(bursts.low), high: value * spread(bursts.high) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn estimate([low, value, high]: [f64; 3], variant: u64, unchanged: u64, all: u64) -> Option<Estimate> {
        saturation(Estimate { value, low, high }, Hits { in_loop: variant, all }, Hits { in_loop: unchanged, all })
    }

    #[test]
    fn a_few_lucky_samples_do_not_outweigh_a_burst_that_saves_nothing() {
        let Estimate { value, high, .. } = estimate([0.95, 0.96, 0.97], 6, 14, 40).unwrap();
        assert!((0.85..0.92).contains(&value) && high > 0.9, "{value}, {high}");
        assert_eq!(estimate([0.95, 0.96, 0.97], 1, 14, 40), None);
    }

    #[test]
    fn samples_find_a_small_loop_in_a_noisy_burst() {
        let Estimate { value, low, high } = estimate([0.95, 1.0, 1.05], 100, 400, 20_000).unwrap();
        assert!((value - 0.25).abs() < 0.01 && low > 0.19 && high < 0.32, "{low}, {value}, {high}");
    }

    #[test]
    fn estimates_that_differ_widen_the_interval_or_give_none() {
        let Estimate { low, high, .. } = estimate([0.99, 1.0, 1.01], 4200, 5000, 10_000).unwrap();
        assert!(low < 0.84 && high > 1.0, "{low}, {high}");
        assert_eq!(estimate([0.99, 1.0, 1.01], 1000, 5000, 10_000), None);
    }
}
