//! Says what bounds a loop, if its saturations allow that.

use super::catalog::KnownLoop;
use super::evidence::{Evidence, Outlook, Setup};
use super::reference::TOLERANCE;
use super::saturation::{Estimate, MIN_ROUNDS};
use crate::binary::{Change, Changes, Variant};

/// The rule of `sql/analysis/verdicts.sql`: if removing a group saves under a fifth, the other group sets the pace.
const SATURATED: f64 = 0.8;
/// A median so far from that is unlikely to cross it with more rounds.
const CLEAR_MARGIN: f64 = 0.1;
/// Taking instructions out cannot make a loop this much slower, unless something else has changed.
const MAX_SATURATION: f64 = 1.25;
/// A child takes about a fifth of this to fill its core's caches, which in a shorter burst looks like a need for memory.
const MIN_WARM_BURST_NS: u64 = 1_000_000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Bound {
    Memory,
    Compute,
    Both,
    Neither,
}

impl Bound {
    pub fn name(self) -> &'static str {
        match self {
            Self::Memory => "memory",
            Self::Compute => "compute",
            Self::Both => "both",
            Self::Neither => "neither",
        }
    }

    fn meaning(self) -> &'static str {
        match self {
            Self::Memory => "without its arithmetic it takes about as long",
            Self::Compute => "without its loads and stores it takes about as long",
            Self::Both => "its arithmetic and its loads and stores each cost time",
            Self::Neither => "its arithmetic and its loads and stores overlap, so removing one does not help",
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Judgement {
    /// `None` where that is unknown.
    pub bound: Option<Bound>,
    pub reason: String,
    /// For each of [`Variant::ALL`].
    pub saturations: [Option<Estimate>; Variant::ALL.len()],
    pub changes: Option<Changes>,
    /// It would be `compute`, but its children were warm and faster than the program, which may miss its caches.
    if_caches_are_warm: Option<String>,
}

impl Judgement {
    pub(super) fn unknown(reason: impl Into<String>) -> Self {
        Self { reason: reason.into(), ..Self::default() }
    }

    pub(super) fn untried(reason: String, changes: Changes) -> Self {
        Self { changes: Some(changes), ..Self::unknown(reason) }
    }

    pub(super) fn of(evidence: &Evidence, known: &KnownLoop) -> Self {
        let of_setup = |own: &Evidence| match known.changes(own.setup.control()) {
            Ok(changes) => Self { changes: Some(*changes), ..Self::of_rounds(own, changes) },
            Err(reason) => Self::unknown(reason),
        };
        let earlier = std::iter::successors(evidence.earlier.as_deref(), |own| own.earlier.as_deref());
        of_setup(evidence).after(earlier.map(of_setup).collect(), evidence.setup)
    }

    /// What this judgement and those of earlier setups say together.
    fn after(self, mut earlier: Vec<Self>, setup: Setup) -> Self {
        let warm = earlier.iter().position(|own| own.if_caches_are_warm.is_some());
        if let Some(place) = warm.filter(|_| matches!(setup, Setup::Cold | Setup::AsColdAsProgram)) {
            let is_as_fast = |(cold, warm): (f64, f64)| cold <= warm * (1.0 + TOLERANCE);
            if self.bound.is_none() && self.unchanged().zip(earlier[place].unchanged()).is_some_and(is_as_fast) {
                let mut warm = earlier.swap_remove(place);
                return Self {
                    bound: Some(Bound::Compute),
                    reason: warm.if_caches_are_warm.take().unwrap_or_default(),
                    ..warm
                };
            }
            if setup == Setup::AsColdAsProgram && self.bound.is_some_and(|bound| bound != Bound::Compute) {
                let reason = "its arithmetic bounds it with warm caches and not with cold ones, and the program is slower than a warm child";
                return Self { bound: None, reason: reason.to_owned(), ..self };
            }
        }
        if self.bound.is_some() {
            return self;
        }
        let nearer = |best: Self, other: Self| {
            if other.distance_from_program() < best.distance_from_program() { other } else { best }
        };
        earlier.into_iter().fold(self, nearer)
    }

    pub(super) fn outlook(&self) -> Outlook {
        if self.bound.is_some() {
            return Outlook::Decided;
        }
        let deciding = [Variant::NoArithmetic, Variant::NoMemory].map(|variant| self.saturations[variant as usize]);
        let open: Vec<Estimate> = deciding.into_iter().flatten().filter(|&own| includes_limit(own)).collect();
        let are_clear = open.iter().all(|own| (own.value - SATURATED).abs() >= CLEAR_MARGIN);
        if are_clear && !open.is_empty() { Outlook::Noisy } else { Outlook::Open }
    }

    fn unchanged(&self) -> Option<f64> {
        self.saturations[Variant::Unchanged as usize].map(|unchanged| unchanged.value)
    }

    fn distance_from_program(&self) -> f64 {
        self.unchanged().map_or(f64::INFINITY, |unchanged| unchanged.ln().abs())
    }

    fn of_rounds(evidence: &Evidence, changes: &Changes) -> Self {
        if let Some(failure) = evidence.fatal_failure() {
            return Self::unknown(failure);
        }
        let mut saturations = Variant::ALL.map(|variant| {
            let is_same = variant != Variant::Unchanged && changes[variant as usize] == Change::default();
            if is_same { Some(Estimate::SAME) } else { evidence.saturation(variant) }
        });
        let [Some(unchanged), Some(no_arithmetic), Some(no_memory), ..] = saturations else {
            if evidence.rounds.len() >= MIN_ROUNDS {
                let reason = "a variant changes the time of the rest of its burst too";
                return Self { saturations, ..Self::unknown(reason) };
            }
            let too_few = format!("its burst did not come again before {MIN_ROUNDS} rounds of children had run");
            return Self::unknown(evidence.obstacle.clone().unwrap_or(too_few));
        };
        // A fixed address also cuts a chain through memory. Misses alone cannot cost more than `no_arithmetic` takes.
        let has_chain = |in_l1: &mut Estimate| in_l1.high + no_arithmetic.high < SATURATED;
        let is_chained = saturations[Variant::InL1 as usize].take_if(has_chain).is_some();
        let may_lack_misses = evidence.warm_runs() > 0 && unchanged.high < 1.0 - TOLERANCE;
        saturations[Variant::InL1 as usize].take_if(|_| may_lack_misses);
        let in_l1 = saturations[Variant::InL1 as usize];
        let figures = Figures { unchanged, no_arithmetic, no_memory, in_l1, is_chained, changes };
        if !figures.bears_excess() {
            let cause = "as with cold caches, very short passes or bursts that vary";
            let reason =
                format!("the unchanged child takes {:.2} times as long as the program, {cause}", unchanged.value);
            return Self { saturations, ..Self::unknown(reason) };
        }
        let is_short = evidence.shortest_burst_ns().is_some_and(|ns| ns < MIN_WARM_BURST_NS);
        let is_cold = is_short && evidence.setup == Setup::Cold;
        match figures.bound() {
            Ok(bound) if is_cold && bound != Bound::Compute => {
                let reason =
                    "its loads and stores cost time, but in so short a burst that may be a child's cold caches";
                Self { saturations, ..Self::unknown(reason) }
            }
            Ok(Bound::Compute) if may_lack_misses => {
                let reason =
                    format!("a child with warm caches takes only {:.2} of the program's time", unchanged.value);
                let if_caches_are_warm = Some(figures.explain(Bound::Compute, evidence));
                Self { saturations, if_caches_are_warm, ..Self::unknown(reason) }
            }
            Ok(bound) => Self { bound: Some(bound), saturations, ..Self::unknown(figures.explain(bound, evidence)) },
            Err(reason) => Self { saturations, ..Self::unknown(reason) },
        }
    }
}

struct Figures<'a> {
    unchanged: Estimate,
    no_arithmetic: Estimate,
    no_memory: Estimate,
    in_l1: Option<Estimate>,
    /// Each iteration seems to wait for what an earlier one stored.
    is_chained: bool,
    changes: &'a Changes,
}

impl Figures<'_> {
    /// Whether the figures hold although the child is slower than the program. Its memory is colder and more scattered.
    /// That may cost more where the arithmetic alone is far too quick to be what bounds the program.
    fn bears_excess(&self) -> bool {
        let Estimate { low, value, .. } = self.unchanged;
        let is_clearly_memory = self.no_arithmetic.low >= SATURATED && self.no_memory.high * value < SATURATED / 2.0;
        let limit = 1.0 + if is_clearly_memory { 2.0 * TOLERANCE } else { TOLERANCE };
        // A disturbance only adds time, so the median has some more room.
        low <= limit && value <= limit + TOLERANCE
    }

    /// Or why it is unknown.
    fn bound(&self) -> Result<Bound, String> {
        let is_memory_enough = is_saturated(Variant::NoArithmetic, self.no_arithmetic)?;
        let is_arithmetic_enough = is_saturated(Variant::NoMemory, self.no_memory)?;
        let bound = match (is_memory_enough, is_arithmetic_enough) {
            (true, false) => Bound::Memory,
            (false, true) => Bound::Compute,
            (false, false) => Bound::Both,
            (true, true) => Bound::Neither,
        };
        let groups = [Variant::NoArithmetic, Variant::NoMemory].map(|variant| self.changes[variant as usize]);
        if bound == Bound::Neither && groups.iter().any(|group| group.kept > 0 || group.changed == 0) {
            return Err(
                "its time is in what no variant removes: integer work, branches, or what decides them".to_owned()
            );
        }
        // What slows the child is its cold memory. Without that, the arithmetic alone may fill the program's time.
        let arithmetic_share = self.no_memory.high * self.unchanged.high;
        if !is_arithmetic_enough && arithmetic_share >= SATURATED {
            return Err(format!(
                "its arithmetic alone may take {arithmetic_share:.2} of the program's time, and a child has colder caches"
            ));
        }
        // What slows the program may be that the ranks share the memory's bandwidth. The verdict must survive that.
        let survives = |slowdown: f64| match bound {
            Bound::Memory => true,
            Bound::Compute => self.no_arithmetic.value * slowdown < SATURATED,
            Bound::Both | Bound::Neither => false,
        };
        match self.slowdown() {
            Some(slowdown) if !survives(slowdown) => {
                Err(format!("{}, and that could change the verdict", slower(slowdown)))
            }
            _ => Ok(bound),
        }
    }

    /// How much longer than the child the program takes, if that is clearly so. The other ranks wait while a child runs.
    fn slowdown(&self) -> Option<f64> {
        (self.unchanged.high < 1.0 - TOLERANCE).then(|| 1.0 / self.unchanged.value)
    }

    fn explain(&self, bound: Bound, evidence: &Evidence) -> String {
        let mut parts = vec![bound.meaning().to_owned()];
        if self.is_chained {
            parts.push(
                "each iteration seems to wait for what an earlier one stored, which blocking does not cure".to_owned(),
            );
        }
        if bound == Bound::Memory && self.in_l1.is_some_and(|in_l1| in_l1.low >= SATURATED) {
            parts.push("that is for the number of its loads and stores, and not for cache misses".to_owned());
        }
        parts.extend(self.slowdown().map(slower));
        if bound != Bound::Memory && evidence.has_varying_bursts() {
            parts.push(
                "that is with the node to itself, and its bursts vary too much to show what other ranks add".to_owned(),
            );
        }
        if evidence.met_denormals() {
            parts.push("its burst meets denormal numbers, which a variant may be spared".to_owned());
        }
        parts.extend(evidence.failures.values().cloned());
        parts.join("; ")
    }
}

fn slower(slowdown: f64) -> String {
    format!(
        "the program's earlier bursts took {slowdown:.2} times as long as a child, as when they vary or ranks compete"
    )
}

fn includes_limit(saturation: Estimate) -> bool {
    saturation.low < SATURATED && SATURATED <= saturation.high
}

/// Or why that cannot be said.
fn is_saturated(variant: Variant, saturation: Estimate) -> Result<bool, String> {
    let Estimate { value, low, high } = saturation;
    let name = variant.name();
    if low > MAX_SATURATION {
        return Err(format!(
            "{name} takes {value:.2} times as long as the loop itself, so it changes more than it should"
        ));
    }
    if includes_limit(saturation) {
        return Err(format!("{name} is between {low:.3} and {high:.3}, and the verdict turns at {SATURATED}"));
    }
    Ok(low >= SATURATED)
}

#[cfg(test)]
mod tests {
    use super::super::evidence::Round;
    use super::super::reference::Reference;
    use super::*;
    use crate::formats::probe::dialogue::Measurement;

    const PERIOD_NS: u64 = 1000;
    const SOME: Change = Change { changed: 2, kept: 0 };
    const NONE: Change = Change { changed: 0, kept: 0 };
    const PART: Change = Change { changed: 1, kept: 1 };

    /// Five equal rounds. The times are in ms: the program's burst, then the loop's in the first variants, and the rest's.
    fn judge<const CHILDREN: usize>(program: u64, loops: [u64; CHILDREN], outside: u64, memory: Change) -> Judgement {
        judge_in(PERIOD_NS, program, loops, outside, memory, Setup::Cold)
    }

    /// The same with times in thousands of this period.
    fn judge_in<const CHILDREN: usize>(
        period_ns: u64,
        program: u64,
        loops: [u64; CHILDREN],
        outside: u64,
        memory: Change,
        setup: Setup,
    ) -> Judgement {
        let child = |in_loop: u64| {
            let samples = (in_loop + outside) * 1000;
            Measurement { ns: samples * period_ns, samples, samples_in_loop: in_loop * 1000, ..Default::default() }
        };
        let children = || Variant::ALL.into_iter().zip(loops.map(child)).collect();
        let reference = || Reference::new(vec![program * 1000 * period_ns], Default::default()).unwrap();
        let round = |_| Round { node: 0, reference: reference(), period_ns, warm_runs: 0, children: children() };
        let evidence = Evidence { rounds: (0..5).map(round).collect(), setup, ..Default::default() };
        let in_l1 = if CHILDREN > Variant::InL1 as usize { SOME } else { NONE };
        Judgement::of_rounds(&evidence, &[NONE, SOME, memory, in_l1, NONE, Change { changed: 0, kept: 1 }])
    }

    #[test]
    fn the_rule_of_diff_gives_the_verdict() {
        let bound = |no_arithmetic, no_memory| judge(100, [100, no_arithmetic, no_memory], 0, SOME).bound;
        assert_eq!(bound(95, 20), Some(Bound::Memory));
        assert_eq!(bound(20, 95), Some(Bound::Compute));
        assert_eq!(bound(50, 60), Some(Bound::Both));
        assert_eq!(bound(90, 95), Some(Bound::Neither));
        assert_eq!(judge(80, [100, 95, 20], 0, SOME).bound, Some(Bound::Memory), "a slower child cannot explain that");
    }

    #[test]
    fn in_a_short_burst_cold_caches_are_not_taken_for_a_need_of_memory() {
        let bound =
            |no_arithmetic, no_memory| judge_in(1, 100, [100, no_arithmetic, no_memory], 0, SOME, Setup::Cold).bound;
        assert_eq!([bound(95, 20), bound(50, 60), bound(20, 95)], [None, None, Some(Bound::Compute)]);
    }

    #[test]
    fn the_rest_of_the_burst_does_not_dilute_a_saturation() {
        let judgement = judge(1000, [100, 20, 100], 900, SOME);
        let no_arithmetic = judgement.saturations[Variant::NoArithmetic as usize].unwrap();
        assert!(no_arithmetic.low < 0.2 && 0.2 < no_arithmetic.high && no_arithmetic.high < 0.21, "{no_arithmetic:?}");
        assert_eq!(judgement.bound, Some(Bound::Compute));
    }

    #[test]
    fn nothing_to_remove_is_one_and_nothing_removable_is_unknown() {
        let [.., no_division, no_reduction] = judge(100, [100, 20, 95], 0, SOME).saturations;
        assert_eq!((no_division, no_reduction), (Some(Estimate::SAME), None));
    }

    #[test]
    fn a_chain_through_memory_promises_no_gain_from_blocking() {
        let chained = judge(100, [100, 20, 15, 15], 0, SOME);
        assert!(
            chained.saturations[Variant::InL1 as usize].is_none() && chained.reason.contains("an earlier one stored")
        );
        assert!(judge(100, [100, 95, 15, 15], 0, SOME).saturations[Variant::InL1 as usize].is_some());
    }

    #[test]
    fn what_the_figures_do_not_bear_is_unknown() {
        let cases = [
            (judge(80, [100, 20, 95], 0, SOME), "takes 1.25 times as long as the program"),
            (judge(80, [100, 95, 50], 0, SOME), "takes 1.25 times as long as the program"),
            (judge(88, [100, 95, 75], 0, SOME), "its arithmetic alone may take 0.85 of the program's time"),
            (judge(50, [100, 95, 10], 0, SOME), "takes 2.00 times as long as the program"),
            (judge(100, [100, 20, 500], 0, SOME), "no_memory takes 5.00 times as long"),
            (judge(100, [100, 95, 95], 0, PART), "what no variant removes"),
            (judge(1000, [100, 80, 100], 900, SOME), "no_arithmetic is between 0.799 and 0.801"),
            (judge(200, [100, 60, 95], 0, SOME), "could change the verdict"),
        ];
        for (judgement, reason) in cases {
            assert!(judgement.bound.is_none() && judgement.reason.contains(reason), "{judgement:?}");
        }
    }

    #[test]
    fn a_program_that_is_slower_beside_other_ranks_keeps_a_verdict_that_this_cannot_change() {
        for (loops, bound) in [([100, 95, 20], Bound::Memory), ([100, 20, 95], Bound::Compute)] {
            let judgement = judge(200, loops, 0, SOME);
            assert!(judgement.bound == Some(bound) && judgement.reason.contains("2.00 times"), "{judgement:?}");
        }
    }

    #[test]
    fn only_clear_medians_with_wide_intervals_are_worth_many_more_rounds() {
        let outlook = |[low, value, high]: [f64; 3]| {
            let mut judgement = Judgement::default();
            judgement.saturations[Variant::NoArithmetic as usize] = Some(Estimate { value, low, high });
            judgement.outlook()
        };
        assert_eq!(outlook([0.79, 0.99, 1.09]), Outlook::Noisy);
        assert_eq!(outlook([0.7, 0.82, 0.9]), Outlook::Open);
        assert_eq!(outlook([0.9, 0.99, 1.09]), Outlook::Open, "something else than noise withholds the verdict");
    }

    #[test]
    fn a_warm_child_that_outruns_the_program_needs_a_cold_one_to_agree() {
        let warm = || judge_in(PERIOD_NS, 100, [50, 5, 50], 0, SOME, Setup::Warm);
        assert_eq!(warm().bound, None);
        let after_cold = |loops| {
            let setup = Setup::AsColdAsProgram;
            judge_in(PERIOD_NS, 100, loops, 0, SOME, setup).after(vec![warm()], setup).bound
        };
        // The program misses its caches, as the cold child does.
        assert_eq!(after_cold([100, 60, 50]), None);
        // Something else slows it, and the cold child has no verdict of its own.
        assert_eq!(after_cold([55, 44, 50]), Some(Bound::Compute));
    }
}
