//! Once the program has ended: whether the bursts in which children ran stand for a loop's time.

use std::path::Path;

use super::NEAR_THE_MAIN_SITE;
use super::catalog::Heat;
use super::evidence::Evidence;
use super::phase::VOIDS_VERDICT;
use crate::formats::probe::sums::Samples;

/// The tried sites must end with this part of the time of the loop's main site. Each had twice that when it was chosen.
/// With the sites of a like pace, they must have this part of all its time on their ranks.
const MIN_TRIED_PART: f64 = NEAR_THE_MAIN_SITE / 2.0;

/// Times of one loop.
#[derive(Default)]
pub(super) struct Coverage {
    /// The most after one site of one rank.
    main_site_ns: u64,
    /// The most on one rank after the sites that were tried there.
    most_tried_ns: u64,
    /// On the ranks that ran children: in all, and after sites with the pace of a tried one.
    on_tried_ranks_ns: u64,
    alike_ns: u64,
    /// After the tried sites: in all, and where the pace has changed since.
    tried_ns: u64,
    changed_ns: u64,
}

impl Coverage {
    pub fn add_rank(&mut self, evidence: &Evidence, heat: &Heat, samples: &Samples, samples_file: &Path) {
        self.main_site_ns = self.main_site_ns.max(heat.main_site().1);
        let mut tried = Vec::new();
        for site in evidence.sites_tried_by(samples_file) {
            let now = heat.progress(site, samples);
            let phase = evidence.phases.get(&(samples_file.to_owned(), site));
            if phase.is_some_and(|phase| phase.has_ended(now, &VOIDS_VERDICT)) {
                self.changed_ns += now.loop_ns;
            }
            tried.push(now);
        }
        if tried.is_empty() {
            return;
        }
        let tried_ns: u64 = tried.iter().map(|site| site.loop_ns).sum();
        self.tried_ns += tried_ns;
        self.most_tried_ns = self.most_tried_ns.max(tried_ns);

        let sites = heat.by_site.keys().map(|&site| heat.progress(site, samples));
        let alike = sites.filter(|site| tried.iter().any(|&own| site.has_pace_of(own)));
        self.alike_ns += alike.map(|site| site.loop_ns).sum::<u64>();
        self.on_tried_ranks_ns += heat.ns;
    }

    pub fn is_too_small(&self) -> bool {
        let is_little = |part_ns: u64, whole_ns: u64| (part_ns as f64) < MIN_TRIED_PART * whole_ns as f64;
        is_little(self.most_tried_ns, self.main_site_ns)
            || is_little(self.alike_ns, self.on_tried_ranks_ns)
            || 2 * self.changed_ns > self.tried_ns
    }
}

#[cfg(test)]
mod tests {
    use std::path::PathBuf;

    use super::super::phase::{Phase, Progress};
    use super::*;

    const MS: u64 = 1_000_000;

    /// A rank is a list of sites, each with the loop's time in ms and the bursts. Children ran at the first site of the
    /// first rank, after three bursts of 1 ms. The other ranks came there only at their end.
    fn is_covered(ranks: &[&[(u64, u64)]]) -> bool {
        let file = |rank: usize| PathBuf::from(rank.to_string());
        let mut evidence = Evidence::default();
        evidence.tried.insert((file(0), 0));
        evidence.phases.insert((file(0), 0), Phase::first(Progress { loop_ns: 3 * MS, bursts: 3 }));
        let mut coverage = Coverage::default();
        for (rank, &sites) in ranks.iter().enumerate() {
            let (mut heat, mut samples) = (Heat::default(), Samples::default());
            for (site, &(ms, bursts)) in (0..).zip(sites) {
                heat.ns += ms * MS;
                heat.by_site.entry(site).or_default().add(MS, ms * MS);
                samples.sites.entry(site).or_default().count = bursts;
            }
            evidence.phases.entry((file(rank), 0)).or_insert(Phase::first(heat.progress(0, &samples)));
            coverage.add_rank(&evidence, &heat, &samples, &file(rank));
        }
        !coverage.is_too_small()
    }

    #[test]
    fn ranks_without_children_do_not_outvote_a_change_of_pace() {
        assert!(is_covered(&[&[(300, 300)][..]; 4]));
        assert!(!is_covered(&[&[(540, 300)][..]; 4]));
    }

    #[test]
    fn a_light_rank_does_not_stand_for_a_heavy_one_with_the_same_site() {
        assert!(is_covered(&[&[(100, 100)], &[(150, 100)]]));
        assert!(!is_covered(&[&[(100, 100)], &[(2000, 100)]]));
    }

    #[test]
    fn one_site_among_many_stands_only_for_those_of_its_pace() {
        assert!(is_covered(&[&[(100, 100), (190, 150), (190, 150), (190, 150)]]));
        assert!(!is_covered(&[&[(100, 100), (190, 10), (190, 10), (190, 10)]]));
    }
}
