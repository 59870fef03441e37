//! Sorts a unit's pairs into cohorts, and draws the samples that `sql/match/06` to `08` judge each cohort by.

use std::collections::hash_map::Entry;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Result;
use crate::columnar::{BatchExt, flags, floats, longs, texts};
use crate::engine::is_right;
use crate::matching::bursts::agreement::far_from;
use crate::matching::bursts::measure::{Measure, SIZABLE};
use crate::matching::bursts::rows::Rows;
use crate::matching::bursts::tolerance::Tolerance;

/// The pairs of a cohort that are compared.
const SAMPLED_PAIRS: usize = 512;
/// The place of the time among [`Pairs::measures`].
const TIME_MEASURE: usize = 1;

/// What a pair's anchors say. `08_evidence.sql` explains the names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum State {
    Agree,
    Contradict,
    Differ,
    Blind,
}

impl State {
    const NAMES: [&str; 4] = ["agree", "contradict", "differ", "blind"];

    /// Whether the anchors are equal, and so vouch for the pair.
    pub fn is_anchored(self) -> bool {
        matches!(self, Self::Agree | Self::Contradict)
    }
}

/// All that a unit's pairs are judged by.
pub(crate) struct Pairs<'a> {
    pub base: &'a Rows,
    /// The base's column `context`.
    pub contexts: Int64Array,
    /// For each base burst.
    pub twins: Vec<Option<usize>>,
    /// Its readings are all NULL where the runs have none.
    pub anchor: Measure,
    pub tolerance: Tolerance,
    /// The time comes first.
    pub others: Vec<Measure>,
    /// The other run's values that it lends, and whether they vary even where the work does not.
    pub values: &'a [Float64Array],
    pub are_noisy: bool,
    pub are_clocks: bool,
    /// The runs made the same calls because they were made to, and did the same work as far as any counter shows.
    pub is_replay: bool,
}

#[derive(Clone, Copy)]
struct Pair {
    id: usize,
    twin: usize,
}

/// A pair, and another of its site that it is held against.
#[derive(Clone, Copy)]
struct Contrast {
    pair: Pair,
    stranger: Pair,
}

pub(crate) struct Cohort {
    site_key: i64,
    pub state: State,
    members: Vec<Pair>,
    /// A shared counter tells how much work its pairs did.
    is_counted: bool,
    /// The near strangers whose anchor is known, and those whose anchor equals the member's.
    strangers: usize,
    equal_strangers: usize,
    /// Members with their near stranger, where that one has other values and the anchor does not tell them apart.
    near_unlike: Vec<Contrast>,
    /// How many members drew a far stranger, and those for which it has other values.
    far_strangers: usize,
    far_unlike: Vec<Contrast>,
}

impl Cohort {
    fn new(site_key: i64, state: State) -> Self {
        Self {
            site_key,
            state,
            members: Vec::new(),
            is_counted: false,
            strangers: 0,
            equal_strangers: 0,
            near_unlike: Vec::new(),
            far_strangers: 0,
            far_unlike: Vec::new(),
        }
    }

    /// The share of the far strangers that have the same values.
    fn far_alike(&self) -> f64 {
        (self.far_strangers - self.far_unlike.len()) as f64 / self.far_strangers.max(1) as f64
    }
}

pub(crate) struct Cohorts {
    pub all: Vec<Cohort>,
    /// For each base burst.
    pub places: Vec<Option<u32>>,
}

/// One from each of some equal stretches, with its place. Always taking the first could fall in step with a loop.
fn sampled<T: Copy>(all: &[T]) -> impl Iterator<Item = (usize, T)> {
    let count = all.len().min(SAMPLED_PAIRS);
    (0..count).map(move |stretch| {
        let start = stretch * all.len() / count;
        let end = (stretch + 1) * all.len() / count;
        let place = start + far_from(stretch, end - start);
        (place, all[place])
    })
}

fn log(amount: f64) -> f64 {
    amount.abs().ln_1p()
}

/// A row of `comparisons` or `steps`.
struct Comparison {
    cohort: usize,
    measure: usize,
    is_far: bool,
    own: f64,
    twin: f64,
    value: f64,
}

impl Pairs<'_> {
    pub fn measures(&self) -> impl Iterator<Item = &Measure> {
        std::iter::once(&self.anchor).chain(&self.others)
    }

    /// The sum of a twin's values, if it has them.
    fn value(&self, pair: Pair) -> Option<f64> {
        let values = self.values.iter().map(|values| values.is_valid(pair.twin).then(|| values.value(pair.twin)));
        values.sum::<Option<f64>>().filter(|sum| sum.is_finite())
    }

    fn are_unlike(&self, a: Pair, b: Pair) -> bool {
        let are_known = |values: &&Float64Array| values.is_valid(a.twin) && values.is_valid(b.twin);
        self.values.iter().filter(are_known).any(|values| !is_right(values.value(a.twin), values.value(b.twin)))
    }

    fn state(&self, pair: Pair) -> State {
        match self.anchor.of(pair.id, pair.twin) {
            None => State::Blind,
            Some((0.0, 0.0)) if self.value(pair).is_some_and(|value| value > SIZABLE) => State::Blind,
            Some((own, theirs)) if !self.tolerance.admits(own, theirs) => State::Differ,
            Some(_) if self.others.iter().any(|measure| measure.contradicts(pair.id, pair.twin)) => State::Contradict,
            Some(_) => State::Agree,
        }
    }

    pub fn cohorts(&self) -> Result<Cohorts> {
        let site_keys = self.base.work.integers("site_key")?;
        let keys = self.base.work.integers("previous")?;
        let seqs = self.base.work.integers("seq")?;
        let mut cohorts = Cohorts { all: Vec::new(), places: vec![None; self.twins.len()] };
        let mut places = FxHashMap::<(i64, State), usize>::default();
        // The last pair of this thread with each key, and its cohort, which mostly is the next one's too.
        let mut latest = FxHashMap::<i64, (Pair, usize)>::default();
        for (id, twin) in self.twins.iter().enumerate() {
            if seqs.value(id) == 0 {
                latest.clear();
            }
            let Some(twin) = *twin else { continue };
            let pair = Pair { id, twin };
            let site_key = site_keys.value(id);
            let state = self.state(pair);
            let entry = latest.entry(keys.value(id));
            let before = match &entry {
                Entry::Occupied(known) => Some(*known.get()),
                Entry::Vacant(_) => None,
            };
            let place = match before {
                Some((_, place)) if cohorts.all[place].state == state => place,
                _ => *places.entry((site_key, state)).or_insert(cohorts.all.len()),
            };
            if place == cohorts.all.len() {
                cohorts.all.push(Cohort::new(site_key, state));
            }
            entry.insert_entry((pair, place));
            cohorts.places[id] = Some(place as u32);
            cohorts.all[place].members.push(pair);
            if let Some((stranger, _)) = before {
                self.add_near_stranger(&mut cohorts.all[place], pair, stranger);
            }
        }
        for cohort in &mut cohorts.all {
            cohort.is_counted = self.is_counted(cohort);
            if !cohort.state.is_anchored() {
                self.draw_far_strangers(cohort);
            }
        }
        Ok(cohorts)
    }

    fn is_counted(&self, cohort: &Cohort) -> bool {
        if cohort.state != State::Blind && self.anchor.counts_work {
            return true;
        }
        let counts_most = |measure: &Measure| {
            let has_count = |pair: Pair| measure.of(pair.id, pair.twin).is_some_and(|readings| readings != (0.0, 0.0));
            2 * sampled(&cohort.members).filter(|&(_, pair)| has_count(pair)).count() > sampled(&cohort.members).count()
        };
        self.others.iter().filter(|measure| measure.counts_work).any(counts_most)
    }

    fn add_near_stranger(&self, cohort: &mut Cohort, pair: Pair, stranger: Pair) {
        let anchors = self.anchor.of(pair.id, stranger.twin).filter(|_| cohort.state != State::Blind);
        let is_equal = anchors.is_some_and(|(own, theirs)| self.tolerance.admits(own, theirs));
        cohort.strangers += usize::from(anchors.is_some());
        cohort.equal_strangers += usize::from(is_equal);
        let is_open = !cohort.state.is_anchored() || (is_equal && !self.are_noisy);
        if is_open && self.are_unlike(pair, stranger) {
            cohort.near_unlike.push(Contrast { pair, stranger });
        }
    }

    /// Holds some members against another from anywhere in the cohort.
    fn draw_far_strangers(&self, cohort: &mut Cohort) {
        for (place, pair) in sampled(&cohort.members) {
            let stranger = cohort.members[far_from(place, cohort.members.len())];
            if stranger.id == pair.id {
                continue;
            }
            cohort.far_strangers += 1;
            if self.are_unlike(pair, stranger) {
                cohort.far_unlike.push(Contrast { pair, stranger });
            }
        }
    }

    /// The input of `06_differences.sql`.
    pub fn comparisons(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let measures: Vec<&Measure> = self.measures().collect();
        let mut rows = Vec::new();
        for (cohort, Cohort { state, members, .. }) in cohorts.all.iter().enumerate() {
            if *state == State::Agree {
                continue;
            }
            let is_judged = |measure: &Measure| measure.slack.is_some() && (measure.is_exact || *state == State::Blind);
            for (measure, readings) in measures.iter().enumerate().filter(|(_, measure)| is_judged(measure)) {
                for (_, pair) in sampled(members) {
                    let Some((own, twin)) = readings.of(pair.id, pair.twin) else { continue };
                    let Some(value) = self.value(pair) else { continue };
                    let [own, twin, value] = [own, twin, value].map(log);
                    rows.push(Comparison { cohort, measure, is_far: false, own, twin, value });
                }
            }
        }
        let slack = floats(&rows, |row| Some(measures[row.measure].slack.unwrap_or(0.0).ln_1p()));
        table(&rows)?.with("slack", slack)
    }

    /// The input of `06_levels.sql`. Of the clocks, cycles follow the work most closely.
    pub fn clock_readings(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let measures: Vec<&Measure> = self.measures().collect();
        let mut rows = Vec::new();
        for (cohort, Cohort { members, is_counted, .. }) in cohorts.all.iter().enumerate() {
            if *is_counted || self.is_replay {
                continue;
            }
            let is_read = |clock: &Measure| sampled(members).any(|(_, pair)| clock.of(pair.id, pair.twin).is_some());
            let cycles = measures.iter().position(|clock| clock.is_cycles() && is_read(clock));
            let measure = cycles.unwrap_or(TIME_MEASURE);
            let pairs_a_sample = members.len() as f64 / members.len().min(SAMPLED_PAIRS) as f64;
            for (_, pair) in sampled(members) {
                let Some((own, twin)) = measures[measure].of(pair.id, pair.twin) else { continue };
                let value = measures[TIME_MEASURE].own.value(pair.id) * pairs_a_sample;
                rows.push(Comparison { cohort, measure, is_far: false, own: log(own), twin: log(twin), value });
            }
        }
        table(&rows)?.with("slack", floats(&rows, |row| Some(measures[row.measure].clock_slack().ln_1p())))
    }

    /// The input of `07_resemblance.sql`.
    pub fn steps(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let measures: Vec<&Measure> = self.measures().collect();
        let mut rows = Vec::new();
        for (cohort, Cohort { state, near_unlike, far_unlike, .. }) in cohorts.all.iter().enumerate() {
            // The anchor is the first measure. Where it was the condition for a pair, its likeness is no news.
            let skipped = usize::from(state.is_anchored());
            let near = sampled(near_unlike).map(|(_, contrast)| (contrast, false));
            let far = far_unlike.iter().map(|&contrast| (contrast, true));
            for (Contrast { pair, stranger }, is_far) in near.chain(far) {
                let Some(value) = self.value(pair) else { continue };
                let Some(value_before) = self.value(stranger) else { continue };
                let value = log(value) - log(value_before);
                for (measure, readings) in measures.iter().enumerate().skip(skipped) {
                    let Some((own, twin)) = readings.of(pair.id, pair.twin) else { continue };
                    let Some((own_before, twin_before)) = readings.of(stranger.id, stranger.twin) else { continue };
                    let own = log(own) - log(own_before);
                    let twin = log(twin) - log(twin_before);
                    rows.push(Comparison { cohort, measure, is_far, own, twin, value });
                }
            }
        }
        table(&rows)?.with("is_counter", flags(&rows, |row| measures[row.measure].column.is_some()))
    }

    /// Of a cohort's strangers with other values, the share whose calls and messages differ from the pair's.
    fn told_apart(&self, cohort: &Cohort) -> f64 {
        let unlike = if cohort.near_unlike.is_empty() { &cohort.far_unlike } else { &cohort.near_unlike };
        if unlike.is_empty() {
            // One burst alone shows nothing, and several with the same values need no telling apart.
            return if cohort.members.len() == 1 { 0.0 } else { 1.0 };
        }
        let context = |pair: Pair| self.contexts.value(pair.id);
        let told = unlike.iter().filter(|contrast| context(contrast.pair) != context(contrast.stranger)).count();
        told as f64 / unlike.len() as f64
    }

    /// `cohorts`, of `08_evidence.sql`.
    pub fn summary(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let all = &cohorts.all;
        let places: ArrayRef = Arc::new(Int64Array::from_iter_values(0..all.len() as i64));
        Ok(RecordBatch::try_from_iter([
            ("cohort", places),
            ("site_key", longs(all, |cohort| Some(cohort.site_key))),
            ("state", texts(all, |cohort| Some(State::NAMES[cohort.state as usize]))),
            ("pairs", floats(all, |cohort| Some(cohort.members.len() as f64))),
            ("is_counted", flags(all, |cohort| cohort.is_counted)),
            ("strangers", floats(all, |cohort| Some(cohort.strangers as f64))),
            ("equal_strangers", floats(all, |cohort| Some(cohort.equal_strangers as f64))),
            ("far_alike", floats(all, |cohort| Some(cohort.far_alike()))),
            ("told_apart", floats(all, |cohort| Some(self.told_apart(cohort)))),
        ])?)
    }
}

impl Cohorts {
    /// Whether a shared counter differs in any pair.
    pub fn show_differences(&self) -> bool {
        self.all.iter().any(|cohort| matches!(cohort.state, State::Differ | State::Contradict))
    }

    /// For each base burst: whether its site has a pair without equal anchors, or with a rival that they do not tell apart.
    pub fn doubts(&self) -> Vec<bool> {
        let has_doubt = |cohort: &&Cohort| cohort.state != State::Agree || !cohort.near_unlike.is_empty();
        let sites: FxHashSet<i64> = self.all.iter().filter(has_doubt).map(|cohort| cohort.site_key).collect();
        let of_cohorts: Vec<bool> = self.all.iter().map(|cohort| sites.contains(&cohort.site_key)).collect();
        self.places.iter().map(|place| place.is_some_and(|place| of_cohorts[place as usize])).collect()
    }
}

fn table(rows: &[Comparison]) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter([
        ("cohort", longs(rows, |row| Some(row.cohort as i64))),
        ("measure", longs(rows, |row| Some(row.measure as i64))),
        ("is_far", flags(rows, |row| row.is_far)),
        ("own", floats(rows, |row| Some(row.own))),
        ("twin", floats(rows, |row| Some(row.twin))),
        ("value", floats(rows, |row| Some(row.value))),
    ])?)
}
