//! What the units count for the summary, the votes and the verdict.

use std::collections::BTreeMap;

use datafusion::arrow::array::{ArrayRef, Float64Array};
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::columnar::{BatchExt, as_floats, with_nulls_as};
use crate::lake::{Run, Table};
use crate::matching::estimate::candidate::Origin;
use crate::matching::pair::evidence::Support;
use crate::matching::survey::layout::Layout;
use crate::matching::survey::strategy::Strategy;
use crate::matching::units::combine::{Combined, origin_of};
use crate::matching::units::matches::{Factor, Matches};
use crate::matching::units::unit::Unit;
use crate::model::hash;

/// The bursts whose readings the runs are compared by: as many as give this many readings, within these bounds.
const SAMPLED_READINGS: u64 = 1 << 17;
const MIN_SAMPLED_BURSTS: u64 = 1 << 9;
const MAX_SAMPLED_BURSTS: u64 = 1 << 16;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    /// By the number of the run.
    pub runs: Vec<RunTally>,
    pub time: Time,
    /// Of the counters that several runs have.
    pub readings: Vec<Reading>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct RunTally {
    /// The base's bursts and their useful time, by the [`Origin`] of what this run has for them.
    pub bursts: [f64; Origin::NAMES.len()],
    pub useful_ns: [f64; Origin::NAMES.len()],
    pub has_lent: bool,
    pub factors: BTreeMap<String, Factor>,
    /// The base's useful time between calls in epochs that this run lacks.
    pub unlinked_ns: f64,
    /// That of the bursts that nothing places, weighted by the chance that this makes their values wrong.
    pub unplaced_ns: f64,
    /// Of the bursts between calls in the epochs that it has.
    pub totals: BTreeMap<String, Total>,
}

/// The base's useful time between calls, in nanoseconds.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Time {
    pub all: f64,
    /// Weighted by the confidence.
    pub right: f64,
    pub estimated: f64,
    pub missing: f64,
    /// A shared counter speaks for all of its values.
    pub confirmed: f64,
    /// Something speaks against one of them. Weighted by the chance that it is wrong.
    pub refuted: f64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Total {
    pub in_merged: f64,
    pub in_run: f64,
    /// How many of the run's bursts have a value, and how many there are.
    pub values: u64,
    pub bursts: u64,
}

/// What a run read in a burst of the base, or in its sure twin.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Reading {
    pub counter: usize,
    pub burst: u64,
    pub run: usize,
    pub value: f64,
}

/// The sum of the counted values, and how many there are.
fn sum(values: &ArrayRef, is_counted: &[bool]) -> Result<(f64, u64)> {
    let mut sum = 0.0;
    let mut count = 0;
    for (&value, &is_counted) in with_nulls_as(&as_floats(values)?, f64::NAN).iter().zip(is_counted) {
        if is_counted && value.is_finite() {
            sum += value;
            count += 1;
        }
    }
    Ok((sum, count))
}

impl Total {
    fn add(&mut self, other: &Self) {
        self.in_merged += other.in_merged;
        self.in_run += other.in_run;
        self.values += other.values;
        self.bursts += other.bursts;
    }
}

impl Time {
    fn add(&mut self, other: &Self) {
        self.all += other.all;
        self.right += other.right;
        self.estimated += other.estimated;
        self.missing += other.missing;
        self.confirmed += other.confirmed;
        self.refuted += other.refuted;
    }
}

impl RunTally {
    fn add(&mut self, other: Self) {
        for origin in 0..Origin::NAMES.len() {
            self.bursts[origin] += other.bursts[origin];
            self.useful_ns[origin] += other.useful_ns[origin];
        }
        self.has_lent |= other.has_lent;
        self.unlinked_ns += other.unlinked_ns;
        self.unplaced_ns += other.unplaced_ns;
        for (column, factor) in other.factors {
            self.factors.entry(column).or_default().add(&factor);
        }
        for (column, total) in other.totals {
            self.totals.entry(column).or_default().add(&total);
        }
    }
}

/// What a unit is counted from.
struct Counting<'a> {
    layout: &'a Layout,
    unit: &'a Unit,
    combined: &'a Combined,
    // For each base burst.
    useful_ns: Float64Array,
    between_calls: Vec<bool>,
}

impl Counting<'_> {
    fn time(&self) -> Time {
        let Combined { confidence, origins, support, .. } = self.combined;
        let only_if = |holds: bool, amount: f64| if holds { amount } else { 0.0 };
        let mut time = Time::default();
        for id in (0..self.unit.base.len()).filter(|&id| self.between_calls[id]) {
            let all = self.useful_ns.value(id);
            let right = all * confidence[id];
            time.add(&Time {
                all,
                right,
                estimated: only_if(origins[id] == Origin::Estimated, all),
                missing: only_if(origins[id] == Origin::Missing, all),
                confirmed: only_if(support[id] == Support::Confirmed, all),
                refuted: only_if(support[id] == Support::Refuted, all - right),
            });
        }
        time
    }

    fn run(&self, number: usize, run: &Run) -> Result<RunTally> {
        let matches = self.unit.matches_of(number);
        let mut tally = RunTally { has_lent: self.combined.has_lent[number], ..RunTally::default() };
        for (id, &useful_ns) in self.useful_ns.values().iter().enumerate() {
            let origin = match matches {
                Some(matches) => origin_of(matches.methods[id]),
                None => self.unit.own.iter().map(|candidate| candidate.origins[id]).max().unwrap_or(Origin::Measured),
            };
            tally.bursts[origin as usize] += 1.0;
            tally.useful_ns[origin as usize] += useful_ns;
        }
        if let Some(matches) = matches {
            let unlinked = (0..self.unit.base.len()).filter(|&id| self.between_calls[id] && !matches.is_linked[id]);
            tally.unlinked_ns = unlinked.map(|id| self.useful_ns.value(id)).sum();
            let judged = (0..self.unit.base.len()).filter(|&id| self.between_calls[id]);
            tally.unplaced_ns = judged.map(|id| self.useful_ns.value(id) * (1.0 - matches.placed[id])).sum();
            tally.factors = matches.factors.clone();
            tally.totals = self.totals(run, matches)?;
        }
        Ok(tally)
    }

    /// Of each of a run's counters, in the epochs that it shares with the base.
    fn totals(&self, run: &Run, matches: &Matches) -> Result<BTreeMap<String, Total>> {
        let is_shared: Vec<bool> = self.between_calls.iter().zip(&matches.is_linked).map(|(a, b)| a & b).collect();
        let is_counted = &matches.are_between_calls;
        let bursts = is_counted.iter().filter(|is_counted| **is_counted).count() as u64;
        let mut totals = BTreeMap::new();
        for (counter, merged) in self.layout.counters().zip(&self.combined.counters) {
            if run.counter(&counter.column).is_some() {
                let (in_merged, _) = sum(merged, &is_shared)?;
                let (in_run, values) = sum(matches.own_counters.get(&counter.column)?, is_counted)?;
                totals.insert(counter.column.clone(), Total { in_merged, in_run, values, bursts });
            }
        }
        Ok(totals)
    }
}

impl Tally {
    pub fn of(strategy: &Strategy, layout: &Layout, unit: &Unit, combined: &Combined) -> Result<Self> {
        let useful_ns = unit.base.stored.floats("useful_ns")?;
        let between_calls = unit.base.are_between_calls()?;
        let counting = Counting { layout, unit, combined, useful_ns, between_calls };
        let runs = strategy.members().enumerate().map(|(number, member)| counting.run(number, member.run));
        Ok(Self {
            runs: runs.collect::<Result<_>>()?,
            time: counting.time(),
            readings: sample_readings(strategy, layout, unit, &counting.between_calls)?,
        })
    }

    pub fn add(&mut self, other: Self) {
        self.runs.resize_with(other.runs.len(), RunTally::default);
        for (run, other) in self.runs.iter_mut().zip(other.runs) {
            run.add(other);
        }
        self.time.add(&other.time);
        self.readings.extend(other.readings);
    }
}

fn sample_readings(strategy: &Strategy, layout: &Layout, unit: &Unit, between_calls: &[bool]) -> Result<Vec<Reading>> {
    let repeated = || layout.counters_with_givers().enumerate().filter(|(_, (_, givers))| givers.len() > 1);
    let per_burst: u64 = repeated().map(|(_, (_, givers))| givers.len() as u64).sum();
    let wanted = (SAMPLED_READINGS / per_burst.max(1)).clamp(MIN_SAMPLED_BURSTS, MAX_SAMPLED_BURSTS);
    let one_in = strategy.base.run.rows(Table::Bursts).div_ceil(wanted);
    let is_sampled = |&(id, burst): &(usize, u64)| between_calls[id] && hash::add(0, burst).is_multiple_of(one_in);
    let bursts: Vec<(usize, u64)> = unit.base.places().enumerate().filter(is_sampled).collect();
    let mut readings = Vec::new();
    for (counter, (known, givers)) in repeated() {
        for giver in givers {
            let run = giver.run;
            let candidate = &unit.candidates(giver.run)[giver.group];
            let Some(values) = candidate.floats(&known.column)? else { continue };
            let is_pair_sure = |id: usize| unit.matches_of(run).is_none_or(|matches| matches.is_pair_sure[id]);
            for &(id, burst) in &bursts {
                if candidate.origins[id] <= Origin::Matched && is_pair_sure(id) && values.value(id).is_finite() {
                    readings.push(Reading { counter, burst, run, value: values.value(id) });
                }
            }
        }
    }
    Ok(readings)
}
