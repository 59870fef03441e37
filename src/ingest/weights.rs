//! What each of a thread's samples stands for.

use rustc_hash::FxHashMap;

/// A site is scaled alone if it should have so many samples. With fewer, chance would decide whether it has any.
const MIN_SAMPLES_OF_SITE: f64 = 16.0;
/// A gap of more usual ones than this is a pause of the sampler.
const MAX_GAP: i64 = 4;
/// With fewer gaps within bursts, those across calls have to serve.
const MIN_GAPS: usize = 8;

#[derive(Clone, Copy)]
pub(super) struct Weighed {
    pub seq: Option<i64>,
    pub time_ns: i64,
    pub counter: Option<u16>,
    pub weight: Option<i64>,
    /// A hash of the sites around its burst, if that has a value of its counter.
    pub site: Option<u64>,
}

/// The exact counts, by the counter and the site.
pub(super) type Counts = FxHashMap<(u16, u64), f64>;

/// Scales the samples of each site to its exact count. The small sites of a counter are scaled together.
pub(super) fn scale_to_counts(samples: &mut [Weighed], counts: &Counts) {
    let key_of = |sample: &Weighed| sample.counter.zip(sample.site);
    let weight_of = |sample: &Weighed| sample.weight.unwrap_or(0) as f64;
    let mut periods = FxHashMap::<u16, (f64, f64)>::default();
    for (counter, sample) in samples.iter().filter_map(|sample| Some((sample.counter?, sample))) {
        let (sum, count) = periods.entry(counter).or_default();
        *sum += weight_of(sample);
        *count += 1.0;
    }
    let group_of = |(counter, site): (u16, u64)| {
        let period = periods.get(&counter).map_or(0.0, |(sum, count)| sum / count);
        let is_large = counts.get(&(counter, site)).is_some_and(|&count| count >= MIN_SAMPLES_OF_SITE * period);
        (counter, is_large.then_some(site))
    };
    let mut groups = FxHashMap::<(u16, Option<u64>), Group>::default();
    for (&key, count) in counts {
        groups.entry(group_of(key)).or_default().exact += count;
    }
    for (key, sample) in samples.iter().filter_map(|sample| Some((key_of(sample)?, sample))) {
        groups.entry(group_of(key)).or_default().sampled += weight_of(sample);
    }
    for sample in samples {
        if let Some(key) = key_of(sample) {
            sample.weight = Some(groups.entry(group_of(key)).or_default().share_of(weight_of(sample)));
        }
    }
}

#[derive(Default)]
struct Group {
    exact: f64,
    sampled: f64,
    /// How much of that has had its share.
    served: f64,
}

impl Group {
    /// The shares are whole numbers that add up to the exact count.
    fn share_of(&mut self, weight: f64) -> i64 {
        let scaled = |sampled: f64| (sampled / self.sampled * self.exact).round() as i64;
        let share = scaled(self.served + weight) - scaled(self.served);
        self.served += weight;
        share
    }
}

/// Where the trace gives no period, a sample stands for the time since the one before it in its burst, or else for the
/// usual gap. A tracer may take no samples in calls, so the gaps across those say little. Gives the usual gap.
pub(super) fn weigh_by_gaps(samples: &mut [Weighed], earlier_gap_ns: Option<i64>) -> Option<i64> {
    let (mut within_ns, mut all_ns) = (Vec::new(), Vec::new());
    for [before, own] in samples.array_windows().filter(|[_, own]| own.weight.is_none()) {
        let gap_ns = (own.time_ns - before.time_ns).max(0);
        all_ns.push(gap_ns);
        within_ns.extend(is_in_one_burst(before, own).then_some(gap_ns));
    }
    let (mut gaps_ns, parts) = if within_ns.len() >= MIN_GAPS { (within_ns, 2) } else { (all_ns, 4) };
    let place = gaps_ns.len() / parts;
    let usual_ns = (!gaps_ns.is_empty()).then(|| *gaps_ns.select_nth_unstable(place).1).or(earlier_gap_ns)?;
    let mut before: Option<Weighed> = None;
    for own in samples {
        let gap_ns = before.filter(|before| is_in_one_burst(before, own)).map(|before| own.time_ns - before.time_ns);
        let gap_ns = gap_ns.filter(|gap_ns| (0..=usual_ns.saturating_mul(MAX_GAP)).contains(gap_ns));
        own.weight = own.weight.or(gap_ns).or(Some(usual_ns));
        before = Some(*own);
    }
    Some(usual_ns)
}

fn is_in_one_burst(one: &Weighed, other: &Weighed) -> bool {
    one.seq.is_some() && one.seq == other.seq
}

#[cfg(test)]
mod tests {
    use super::*;

    fn weights(samples: &[Weighed]) -> Vec<i64> {
        samples.iter().map(|sample| sample.weight.unwrap()).collect()
    }

    #[test]
    fn the_samples_of_a_site_add_up_to_its_count_and_small_sites_share_theirs() {
        let at = |site| Weighed { seq: Some(0), time_ns: 0, counter: Some(0), weight: Some(10), site };
        let mut samples = [at(Some(1)), at(Some(1)), at(Some(1)), at(Some(2)), at(None)];
        let counts = Counts::from_iter([((0, 1), 1000.0), ((0, 2), 4.0), ((0, 3), 5.0), ((0, 4), 900.0)]);
        scale_to_counts(&mut samples, &counts);
        assert_eq!(weights(&samples), [333, 334, 333, 9, 10]);
    }

    #[test]
    fn the_time_in_a_call_is_not_charged_to_the_next_sample() {
        let times = (0..10).map(|tick| (0, tick * 100)).chain([(1, 5000), (1, 5110), (1, 9000)]);
        let at = |(seq, time_ns)| Weighed { seq: Some(seq), time_ns, counter: None, weight: None, site: None };
        let mut samples: Vec<Weighed> = times.map(at).collect();
        assert_eq!(weigh_by_gaps(&mut samples, None), Some(100));
        assert_eq!(weights(&samples)[9..], [100, 100, 110, 100]);
    }
}
