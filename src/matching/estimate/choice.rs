//! Chooses, burst by burst, which of the runs that recorded a family of counters gives its values.

use super::candidate::{Candidate, Origin};
use crate::Result;
use crate::engine::is_right;
use crate::lake::Family;
use crate::matching::survey::outvoted::Votes;
use crate::model::nature::Nature;

/// Where runs disagree and no majority says which is right, a value is at best as likely wrong as right.
const DISPUTED_CONFIDENCE: f64 = 0.5;
/// Confidences that differ by less are equal, so that one run gives neighbouring values.
const CONFIDENCE_STEP: f64 = 0.001;
/// A counter repeats if the runs agree on it in this share of the bursts. Otherwise a disagreement is only its noise.
const MOSTLY: f64 = 0.5;
/// Cycles, misses and stalls are noisy, so a reading of them dissents only if it is off by this share.
const NOISY_DISSENT: f64 = 0.25;

/// For each base burst: the place of the candidate that gives the values, and the confidence in them.
pub(crate) struct Choices {
    pub picks: Vec<usize>,
    pub confidence: Vec<f64>,
}

/// What the runs' readings say of each other, burst by burst.
struct Ballot {
    /// For each candidate and burst.
    dissent: Vec<Vec<Dissent>>,
    /// The readings of a counter that repeats differ, and have no majority.
    is_split: Vec<bool>,
}

/// In what a candidate differs from the majority, the least grave first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Dissent {
    None,
    InNoisyCounter,
    InRepeatingCounter,
}

pub(crate) fn choose(family: &Family, candidates: &[&Candidate], votes: &Votes) -> Result<Choices> {
    let first = candidates[0];
    let rows = first.origins.len();
    let mut choices = Choices { picks: vec![0; rows], confidence: first.confidence.clone() };
    if candidates.len() == 1 || first.origins.iter().all(|&origin| origin == Origin::Measured) {
        return Ok(choices);
    }
    let mut ballot = Ballot { dissent: vec![vec![Dissent::None; rows]; candidates.len()], is_split: vec![false; rows] };
    for counter in &family.counters {
        ballot.count(&counter.column, candidates)?;
    }
    let is_disputed = family.counters.iter().any(|counter| votes.is_disputed(&counter.column));
    for id in (0..rows).filter(|&id| first.origins[id] != Origin::Measured) {
        let demerit = |&pick: &usize| {
            let doubt = ((1.0 - candidates[pick].confidence[id]) / CONFIDENCE_STEP) as u32;
            (candidates[pick].origins[id], ballot.dissent[pick][id], doubt)
        };
        let pick = (0..candidates.len()).min_by_key(demerit).unwrap_or(0);
        let is_doubted = is_disputed || ballot.is_split[id] || ballot.dissent[pick][id] == Dissent::InRepeatingCounter;
        choices.picks[id] = pick;
        let cap = if is_doubted { DISPUTED_CONFIDENCE } else { 1.0 };
        choices.confidence[id] = candidates[pick].confidence[id].min(cap);
    }
    Ok(choices)
}

impl Ballot {
    /// Holds each sure reading of a counter against the middle one of its burst.
    fn count(&mut self, column: &str, candidates: &[&Candidate]) -> Result<()> {
        let columns = candidates.iter().map(|candidate| candidate.floats(column)).collect::<Result<Vec<_>>>()?;
        let columns: Vec<_> = columns.into_iter().flatten().collect();
        let is_work = Nature::of(column) == Nature::Work;
        let differs = |value: f64, middle: f64| {
            !is_right(value, middle) && (is_work || (value - middle).abs() > NOISY_DISSENT * middle.abs())
        };
        let mut contested = 0usize;
        let mut split = Vec::new();
        let mut dissenting = Vec::new();
        let mut readings: Vec<(f64, usize)> = Vec::new();
        for id in 0..self.is_split.len() {
            let voters = (0..columns.len()).filter(|&voter| candidates[voter].is_trusted_reading(id));
            readings.clear();
            readings.extend(voters.map(|voter| (columns[voter].value(id), voter)));
            if readings.len() < 2 {
                continue;
            }
            contested += 1;
            readings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let (middle, _) = readings[readings.len() / 2];
            let dissenters = || readings.iter().filter(|(value, _)| differs(*value, middle));
            if 2 * dissenters().count() < readings.len() {
                dissenting.extend(dissenters().map(|&(_, voter)| (voter, id)));
            } else {
                split.push(id);
            }
        }
        // Of three noisy readings two often agree by luck, so a burst with dissenters counts against the counter too.
        let doubted = split.len() + dissenting.len() / candidates.len().saturating_sub(2).max(1);
        let repeats = is_work && doubted as f64 <= MOSTLY * contested as f64;
        let dissent = if repeats { Dissent::InRepeatingCounter } else { Dissent::InNoisyCounter };
        for (voter, id) in dissenting {
            self.dissent[voter][id] = self.dissent[voter][id].max(dissent);
        }
        for id in split {
            self.is_split[id] |= repeats;
        }
        Ok(())
    }
}
