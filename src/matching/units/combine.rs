//! Puts the runs' candidates together, into a unit's values of `merged`.

use datafusion::arrow::array::{Array, ArrayRef};
use datafusion::arrow::compute::{cast, interleave};

use super::unit::Unit;
use crate::Result;
use crate::lake::{Family, RunCounter};
use crate::matching::estimate::candidate::{Candidate, Origin};
use crate::matching::estimate::choice::choose;
use crate::matching::pair::evidence::Support;
use crate::matching::pair::pairing::Method;
use crate::matching::survey::layout::Layout;
use crate::matching::survey::outvoted::Votes;

/// How much of a second run's doubt is not already in the first's.
const NEXT_RUN_WEIGHT: f64 = 0.25;
/// A chance is rounded to one of this many steps, which is finer than any is known.
pub(crate) const CHANCE_STEPS: f64 = 1e4;

/// A unit's rows of `merged`.
pub(crate) struct Combined {
    /// In the order of [`Layout::counters`].
    pub counters: Vec<ArrayRef>,
    pub origins: Vec<Origin>,
    pub confidence: Vec<f64>,
    /// The weakest of each row's values.
    pub support: Vec<Support>,
    /// For each run: whether it gave a value that it did not measure in the base's burst itself.
    pub has_lent: Vec<bool>,
    pub exceptions: Vec<Exception>,
}

/// A value that does not come from its family's first run as `matches` has it.
pub(crate) struct Exception {
    pub id: usize,
    pub family: usize,
    pub run: usize,
    pub origin: Origin,
    pub confidence: f64,
}

pub(crate) fn combine(layout: &Layout, unit: &Unit, votes: &Votes) -> Result<Combined> {
    let rows = unit.base.len();
    let mut combined = Combined {
        counters: Vec::new(),
        origins: vec![Origin::Measured; rows],
        confidence: Vec::new(),
        support: vec![Support::Confirmed; rows],
        has_lent: vec![false; layout.names.len()],
        exceptions: Vec::new(),
    };
    // All values from one run stand or fall together, so each run counts once, with its weakest.
    let mut by_run = vec![vec![1.0f64; rows]; layout.names.len()];
    for (index, (family, givers)) in layout.families.iter().zip(&layout.givers).enumerate() {
        let candidates: Vec<&Candidate> = givers.iter().map(|giver| &unit.candidates(giver.run)[giver.group]).collect();
        let choices = choose(family, &candidates, votes)?;
        let is_of_few = family.counters.iter().all(RunCounter::stands_for_others);
        for (id, (&pick, &confidence)) in choices.picks.iter().zip(&choices.confidence).enumerate() {
            let run = givers[pick].run;
            let origin = candidates[pick].origins[id];
            // A row lacks nothing for being of a thread that does not stand for its node or its rank.
            if !(is_of_few && origin == Origin::Missing) {
                combined.origins[id] = combined.origins[id].max(origin);
                combined.support[id] = combined.support[id].min(candidates[pick].support[id]);
                combined.has_lent[run] |= matches!(origin, Origin::Matched | Origin::Estimated);
                by_run[run][id] = by_run[run][id].min(confidence);
            }
            let usual = match unit.matches_of(run) {
                Some(matches) => (origin_of(matches.methods[id]), matches.confidence[id]),
                None => (Origin::Measured, 1.0),
            };
            if pick != 0 || (origin, confidence) != usual {
                combined.exceptions.push(Exception { id, family: index, run, origin, confidence });
            }
        }
        combined.counters.extend(picked_values(family, &candidates, choices.picks)?);
    }
    combined.confidence = (0..rows).map(|id| all_right(by_run.iter().map(|run| run[id]))).collect();
    Ok(combined)
}

/// A column for each counter of a family, with each burst's value from the candidate that was picked for it.
fn picked_values(family: &Family, candidates: &[&Candidate], picks: Vec<usize>) -> Result<Vec<ArrayRef>> {
    let is_uniform = picks.iter().all(|&pick| pick == 0);
    let picks: Vec<(usize, usize)> = if is_uniform { Vec::new() } else { picks.into_iter().zip(0..).collect() };
    let mut columns = Vec::new();
    for counter in &family.counters {
        let data_type = counter.data_type();
        let values = candidates.iter().filter_map(|candidate| candidate.get(&counter.column));
        let values = values.map(|values| cast(values, &data_type)).collect::<Result<Vec<_>, _>>()?;
        let arrays: Vec<&dyn Array> = values.iter().map(AsRef::as_ref).collect();
        columns.push(if is_uniform { values[0].clone() } else { interleave(&arrays, &picks)? });
    }
    Ok(columns)
}

/// The chance that the values of all runs are right. What is hard to match in one run tends to be so in all, so it is
/// the least of their chances, lowered a little by the next. More runs do not lower it further.
fn all_right(chances: impl Iterator<Item = f64>) -> f64 {
    let mut least = 1.0f64;
    let mut next = 1.0f64;
    for chance in chances {
        next = next.min(chance.max(least));
        least = least.min(chance);
    }
    rounded(least * (1.0 - NEXT_RUN_WEIGHT * (1.0 - next)))
}

/// To the nearest of the [`CHANCE_STEPS`].
pub(crate) fn rounded(chance: f64) -> f64 {
    (chance * CHANCE_STEPS + 0.5) as i64 as f64 / CHANCE_STEPS
}

pub(crate) fn origin_of(method: Method) -> Origin {
    match method {
        Method::None => Origin::Missing,
        Method::Estimate => Origin::Estimated,
        _ => Origin::Matched,
    }
}
