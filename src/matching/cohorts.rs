//! Sorts a unit's pairs into cohorts, and draws the samples that `sql/match/06` to `08` judge each cohort by.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch, StringArray};
use rustc_hash::FxHashMap;

use super::agreement::{Tolerance, far_from};
use super::rows::Rows;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{RIGHT_SHARE, is_right};

/// The pairs of a cohort that are compared.
const SAMPLED_PAIRS: usize = 512;
/// Smaller counts may be the tracer's own, or come before the first thing that the anchor counts.
const SIZABLE: f64 = 64.0;

/// What a pair's anchors say. `08_evidence.sql` explains the names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum State {
    Agree,
    Contradict,
    Differ,
    Blind,
}

impl State {
    const NAMES: [&str; 4] = ["agree", "contradict", "differ", "blind"];
}

/// The time, or a counter that both runs have.
pub(super) struct Measure {
    /// `None` for the time.
    pub column: Option<String>,
    pub own: Float64Array,
    pub theirs: Float64Array,
    /// Twins are expected to be equal in it.
    pub is_exact: bool,
    /// The share by which it differs harmlessly. A clock has no such bound.
    pub slack: Option<f64>,
}

impl Measure {
    /// Both readings of a pair, if both exist.
    fn of(&self, id: usize, twin: usize) -> Option<(f64, f64)> {
        let are_known = self.own.is_valid(id) && self.theirs.is_valid(twin);
        are_known.then(|| (self.own.value(id), self.theirs.value(twin))).filter(|(a, b)| a.is_finite() && b.is_finite())
    }

    fn contradicts(&self, id: usize, twin: usize) -> bool {
        let differs = |(own, theirs): (f64, f64)| (own - theirs).abs() > RIGHT_SHARE * own.abs() + SIZABLE;
        self.is_exact && self.of(id, twin).is_some_and(differs)
    }
}

/// All that a unit's pairs are judged by.
pub(super) struct Pairs<'a> {
    pub base: &'a Rows,
    /// The base's column `context`.
    pub contexts: Int64Array,
    /// For each base burst.
    pub twins: Vec<Option<usize>>,
    /// Its readings are all NULL where the runs have none.
    pub anchor: Measure,
    pub tolerance: Tolerance,
    pub others: Vec<Measure>,
    /// The other run's values that it lends, and whether they vary even where the work does not.
    pub values: &'a [Float64Array],
    pub are_noisy: bool,
}

#[derive(Clone, Copy)]
struct Pair {
    id: usize,
    twin: usize,
}

pub(super) struct Cohort {
    site: i64,
    pub state: State,
    members: Vec<Pair>,
    strangers: usize,
    equal_strangers: usize,
    /// Members with their near stranger, where that one has other values and the anchor does not tell them apart.
    unlike: Vec<(Pair, Pair)>,
}

pub(super) struct Cohorts {
    pub all: Vec<Cohort>,
    /// For each base burst.
    pub places: Vec<Option<u32>>,
}

/// One from each of some equal stretches, with its place. Always taking the first could fall in step with a loop.
fn sampled<T: Copy>(all: &[T]) -> impl Iterator<Item = (usize, T)> {
    let count = all.len().min(SAMPLED_PAIRS);
    (0..count).map(move |stretch| {
        let (start, end) = (stretch * all.len() / count, (stretch + 1) * all.len() / count);
        let place = start + far_from(stretch, end - start);
        (place, all[place])
    })
}

fn log(amount: f64) -> f64 {
    amount.abs().ln_1p()
}

fn integers(values: impl Iterator<Item = usize>) -> ArrayRef {
    Arc::new(Int64Array::from_iter_values(values.map(|value| value as i64)))
}

fn floats(values: impl Iterator<Item = f64>) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values))
}

fn flags(values: impl Iterator<Item = bool>) -> ArrayRef {
    Arc::new(BooleanArray::from(values.collect::<Vec<_>>()))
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
        let work = &self.base.work;
        let (sites, keys, seqs) = (work.integers("site")?, work.integers("previous")?, work.integers("seq")?);
        let mut cohorts = Cohorts { all: Vec::new(), places: vec![None; self.twins.len()] };
        let mut places = FxHashMap::<(i64, State), usize>::default();
        // The last pair of this thread with each key, and its cohort, which mostly is the next one's too.
        let mut latest = FxHashMap::<i64, (Pair, usize)>::default();
        for (id, twin) in self.twins.iter().enumerate() {
            if seqs.value(id) == 0 {
                latest.clear();
            }
            let Some(twin) = *twin else { continue };
            let (pair, site) = (Pair { id, twin }, sites.value(id));
            let state = self.state(pair);
            let before = latest.get(&keys.value(id)).copied();
            let place = before.map(|(_, place)| place).filter(|&place| cohorts.all[place].state == state);
            let place = place.unwrap_or_else(|| *places.entry((site, state)).or_insert(cohorts.all.len()));
            if place == cohorts.all.len() {
                let (members, unlike) = (Vec::new(), Vec::new());
                cohorts.all.push(Cohort { site, state, members, strangers: 0, equal_strangers: 0, unlike });
            }
            latest.insert(keys.value(id), (pair, place));
            cohorts.places[id] = Some(place as u32);
            cohorts.all[place].members.push(pair);
            if let Some((stranger, _)) = before {
                self.add_stranger(&mut cohorts.all[place], pair, stranger);
            }
        }
        Ok(cohorts)
    }

    fn add_stranger(&self, cohort: &mut Cohort, pair: Pair, stranger: Pair) {
        let anchors = self.anchor.of(pair.id, stranger.twin).filter(|_| cohort.state != State::Blind);
        let is_equal = anchors.is_some_and(|(own, theirs)| self.tolerance.admits(own, theirs));
        cohort.strangers += usize::from(anchors.is_some());
        cohort.equal_strangers += usize::from(is_equal);
        let is_open = match cohort.state {
            State::Agree | State::Contradict => is_equal && !self.are_noisy,
            State::Differ | State::Blind => true,
        };
        if is_open && self.are_unlike(pair, stranger) {
            cohort.unlike.push((pair, stranger));
        }
    }

    /// Some members of a cohort that no anchor vouches for, each with another from anywhere.
    fn far_strangers(cohort: &Cohort) -> impl Iterator<Item = (Pair, Pair)> {
        let members = if matches!(cohort.state, State::Differ | State::Blind) { &cohort.members[..] } else { &[] };
        let stranger = |place: usize| members[far_from(place, members.len())];
        sampled(members).map(move |(place, pair)| (pair, stranger(place))).filter(|(a, b)| a.id != b.id)
    }

    /// The input of `06_differences.sql`.
    pub fn comparisons(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let measures: Vec<&Measure> = self.measures().collect();
        let mut rows = Vec::new();
        for (cohort, own) in cohorts.all.iter().enumerate().filter(|(_, cohort)| cohort.state != State::Agree) {
            let is_judged =
                |measure: &Measure| measure.slack.is_some() && (measure.is_exact || own.state == State::Blind);
            for (measure, readings) in measures.iter().enumerate().filter(|(_, measure)| is_judged(measure)) {
                for (_, pair) in sampled(&own.members) {
                    if let (Some((own, twin)), Some(value)) = (readings.of(pair.id, pair.twin), self.value(pair)) {
                        let [own, twin, value] = [own, twin, value].map(log);
                        rows.push(Comparison { cohort, measure, is_far: false, own, twin, value });
                    }
                }
            }
        }
        let slack = floats(rows.iter().map(|row| measures[row.measure].slack.unwrap_or(0.0).ln_1p()));
        table(&rows)?.with("slack", slack)
    }

    /// The input of `07_resemblance.sql`.
    pub fn steps(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let measures: Vec<&Measure> = self.measures().collect();
        let mut rows = Vec::new();
        for (cohort, own) in cohorts.all.iter().enumerate() {
            let near = sampled(&own.unlike).map(|(_, pairs)| (pairs, false));
            let far = Self::far_strangers(own).filter(|&(a, b)| self.are_unlike(a, b)).map(|pairs| (pairs, true));
            for ((pair, stranger), is_far) in near.chain(far) {
                let Some((value, before)) = self.value(pair).zip(self.value(stranger)) else { continue };
                let value = log(value) - log(before);
                // Equal anchors were the condition for a pair, so their likeness is no news.
                let skipped = usize::from(matches!(own.state, State::Agree | State::Contradict));
                for (measure, readings) in measures.iter().enumerate().skip(skipped) {
                    let both = readings.of(pair.id, pair.twin).zip(readings.of(stranger.id, stranger.twin));
                    let Some(((own, twin), (own_before, twin_before))) = both else { continue };
                    let (own, twin) = (log(own) - log(own_before), log(twin) - log(twin_before));
                    rows.push(Comparison { cohort, measure, is_far, own, twin, value });
                }
            }
        }
        table(&rows)?.with("is_counter", flags(rows.iter().map(|row| measures[row.measure].column.is_some())))
    }

    /// Of a cohort's strangers with other values, the share whose calls and messages differ from the pair's.
    fn told_apart(&self, cohort: &Cohort) -> f64 {
        let far = || Self::far_strangers(cohort).filter(|&(a, b)| self.are_unlike(a, b)).collect();
        let unlike: Vec<(Pair, Pair)> = if cohort.unlike.is_empty() { far() } else { cohort.unlike.clone() };
        let told = unlike.iter().filter(|(a, b)| self.contexts.value(a.id) != self.contexts.value(b.id)).count();
        match (unlike.len(), cohort.members.len()) {
            // One burst alone shows nothing, and several with the same values need no telling apart.
            (0, 1) => 0.0,
            (0, _) => 1.0,
            (count, _) => told as f64 / count as f64,
        }
    }

    /// `cohorts`, of `08_evidence.sql`.
    pub fn summary(&self, cohorts: &Cohorts) -> Result<RecordBatch> {
        let all = || cohorts.all.iter();
        let far_alike = |cohort: &Cohort| {
            let unlike: Vec<bool> = Self::far_strangers(cohort).map(|(a, b)| self.are_unlike(a, b)).collect();
            unlike.iter().filter(|is_unlike| !**is_unlike).count() as f64 / unlike.len().max(1) as f64
        };
        let states = StringArray::from_iter_values(all().map(|cohort| State::NAMES[cohort.state as usize]));
        Ok(RecordBatch::try_from_iter([
            ("cohort", integers(0..cohorts.all.len())),
            ("site", Arc::new(Int64Array::from_iter_values(all().map(|cohort| cohort.site)))),
            ("state", Arc::new(states)),
            ("pairs", floats(all().map(|cohort| cohort.members.len() as f64))),
            ("strangers", floats(all().map(|cohort| cohort.strangers as f64))),
            ("equal_strangers", floats(all().map(|cohort| cohort.equal_strangers as f64))),
            ("far_alike", floats(all().map(far_alike))),
            ("told_apart", floats(all().map(|cohort| self.told_apart(cohort)))),
        ])?)
    }
}

impl Cohorts {
    /// Every anchor agrees, and tells apart whatever has other values.
    pub fn leave_no_doubt(&self) -> bool {
        self.all.iter().all(|cohort| cohort.state == State::Agree && cohort.unlike.is_empty())
    }
}

fn table(rows: &[Comparison]) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter([
        ("cohort", integers(rows.iter().map(|row| row.cohort))),
        ("measure", integers(rows.iter().map(|row| row.measure))),
        ("is_far", flags(rows.iter().map(|row| row.is_far))),
        ("own", floats(rows.iter().map(|row| row.own))),
        ("twin", floats(rows.iter().map(|row| row.twin))),
        ("value", floats(rows.iter().map(|row| row.value))),
    ])?)
}
