//! Chooses, burst by burst, which of the runs that recorded a family of counters gives its values.

use super::candidate::{Candidate, Origin};
use super::nature::Nature;
use super::votes::Votes;
use crate::Result;
use crate::engine::is_right;
use crate::lake::Family;

/// Where runs disagree and no majority says which is right, a value is at best as likely wrong as right.
const DISPUTED_CONFIDENCE: f64 = 0.5;
/// Confidences that differ by less are equal, so that one run gives neighbouring values.
const CONFIDENCE_STEP: f64 = 0.001;
/// A counter repeats if the runs agree on it in this share of the bursts. Otherwise a disagreement is only its noise.
const MOSTLY: f64 = 0.5;

/// For each base burst: the place of the candidate that gives the values, and the confidence in them.
pub(super) struct Choices {
    pub picks: Vec<usize>,
    pub confidence: Vec<f64>,
}

/// What the runs' readings say of each other, burst by burst.
struct Ballot {
    /// For each candidate and burst: a majority has another value.
    is_outvoted: Vec<Vec<bool>>,
    /// The readings differ, and have no majority.
    is_split: Vec<bool>,
}

pub(super) fn choose(family: &Family, candidates: &[&Candidate], votes: &Votes) -> Result<Choices> {
    let first = candidates[0];
    let rows = first.origins.len();
    let mut choices = Choices { picks: vec![0; rows], confidence: first.confidence.clone() };
    if candidates.len() == 1 || first.origins.iter().all(|&origin| origin == Origin::Measured) {
        return Ok(choices);
    }
    let ballot = ballot(family, candidates)?;
    let is_disputed = family.counters.iter().any(|counter| votes.is_disputed(&counter.column));
    for id in (0..rows).filter(|&id| first.origins[id] != Origin::Measured) {
        let demerit = |&pick: &usize| {
            let doubt = ((1.0 - candidates[pick].confidence[id]) / CONFIDENCE_STEP) as u32;
            (candidates[pick].origins[id], ballot.is_outvoted[pick][id], doubt)
        };
        let pick = (0..candidates.len()).min_by_key(demerit).unwrap_or(0);
        let cap =
            if is_disputed || ballot.is_split[id] || ballot.is_outvoted[pick][id] { DISPUTED_CONFIDENCE } else { 1.0 };
        choices.picks[id] = pick;
        choices.confidence[id] = candidates[pick].confidence[id].min(cap);
    }
    Ok(choices)
}

fn ballot(family: &Family, candidates: &[&Candidate]) -> Result<Ballot> {
    let rows = candidates[0].origins.len();
    let mut ballot = Ballot { is_outvoted: vec![vec![false; rows]; candidates.len()], is_split: vec![false; rows] };
    for counter in family.counters.iter().filter(|counter| Nature::of(&counter.column) == Nature::Work) {
        let columns = candidates.iter().map(|candidate| candidate.floats(&counter.column));
        let columns: Vec<_> = columns.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect();
        let (mut contested, mut split, mut outvoted) = (0, Vec::new(), Vec::new());
        let mut readings: Vec<(f64, usize)> = Vec::new();
        for id in 0..rows {
            let voters = (0..columns.len()).filter(|&voter| candidates[voter].is_trusted_reading(id));
            readings.clear();
            readings.extend(voters.map(|voter| (columns[voter].value(id), voter)));
            if readings.len() < 2 {
                continue;
            }
            contested += 1;
            readings.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            let (middle, _) = readings[readings.len() / 2];
            let dissenters = || readings.iter().filter(|(value, _)| !is_right(*value, middle));
            if 2 * dissenters().count() < readings.len() {
                outvoted.extend(dissenters().map(|&(_, voter)| (voter, id)));
            } else {
                split.push(id);
            }
        }
        // Of three noisy readings two often agree by luck, so only those that all agree show that a counter repeats.
        let doubted = split.len() + outvoted.len() / candidates.len().saturating_sub(2).max(1);
        if doubted as f64 <= MOSTLY * f64::from(contested) {
            split.into_iter().for_each(|id| ballot.is_split[id] = true);
        }
        outvoted.into_iter().for_each(|(voter, id)| ballot.is_outvoted[voter][id] = true);
    }
    Ok(ballot)
}
