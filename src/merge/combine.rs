//! Puts the runs' candidates together, and writes a unit's rows of `merged`, `matches` and `substitutes`.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray, new_null_array,
};
use datafusion::arrow::compute::{cast, interleave};
use datafusion::arrow::datatypes::DataType;

use super::candidate::{Candidate, Origin};
use super::choice::choose;
use super::evidence::Support;
use super::layout::Layout;
use super::matches::IDENTITY;
use super::pairing::Method;
use super::unit::Unit;
use super::votes::Votes;
use crate::Result;
use crate::engine::Sheet;
use crate::ingest::constant;
use crate::lake::{DataFile, Staging, Table};

/// How much of a second run's doubt is not already in the first's.
const NEXT_RUN_WEIGHT: f64 = 0.25;

/// A unit's rows of `merged`.
pub(super) struct Combined {
    /// In the order of [`Layout::counters`].
    pub counters: Vec<ArrayRef>,
    pub origins: Vec<Origin>,
    pub confidence: Vec<f64>,
    /// The weakest of each row's values.
    pub support: Vec<Support>,
    /// For each run: whether it gave a value that it did not measure in the base's burst itself.
    pub has_lent: Vec<bool>,
    exceptions: Vec<Exception>,
}

/// A value that does not come from its family's first run as `matches` has it.
struct Exception {
    id: usize,
    family: usize,
    run: usize,
    origin: Origin,
    confidence: f64,
}

pub(super) fn combine(layout: &Layout, unit: &Unit, votes: &Votes) -> Result<Combined> {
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
        for (id, (&pick, &confidence)) in choices.picks.iter().zip(&choices.confidence).enumerate() {
            let (run, origin) = (givers[pick].run, candidates[pick].origins[id]);
            combined.origins[id] = combined.origins[id].max(origin);
            combined.support[id] = combined.support[id].min(candidates[pick].support[id]);
            combined.has_lent[run] |= matches!(origin, Origin::Matched | Origin::Estimated);
            by_run[run][id] = by_run[run][id].min(confidence);
            let usual = match run.checked_sub(1).map(|partner| &unit.matches[partner]) {
                Some(matches) => (origin_of(matches.methods[id]), matches.confidence[id]),
                None => (Origin::Measured, 1.0),
            };
            if pick != 0 || (origin, confidence) != usual {
                combined.exceptions.push(Exception { id, family: index, run, origin, confidence });
            }
        }
        let is_uniform = choices.picks.iter().all(|&pick| pick == 0);
        let picks: Vec<(usize, usize)> =
            if is_uniform { Vec::new() } else { choices.picks.into_iter().zip(0..).collect() };
        for counter in &family.counters {
            let data_type = if counter.is_float { DataType::Float64 } else { DataType::Int64 };
            let values = candidates.iter().filter_map(|candidate| candidate.get(&counter.column));
            let values = values.map(|values| cast(values, &data_type)).collect::<Result<Vec<_>, _>>()?;
            let arrays: Vec<&dyn Array> = values.iter().map(AsRef::as_ref).collect();
            combined.counters.push(if is_uniform { values[0].clone() } else { interleave(&arrays, &picks)? });
        }
    }
    combined.confidence = (0..rows).map(|id| all_right(by_run.iter().map(|run| run[id]))).collect();
    Ok(combined)
}

/// The chance that the values of all runs are right. What is hard to match in one run tends to be so in all, so it is
/// the least of their chances, lowered a little by the next. More runs do not lower it further.
fn all_right(chances: impl Iterator<Item = f64>) -> f64 {
    let (mut least, mut next) = (1.0f64, 1.0f64);
    for chance in chances {
        next = next.min(chance.max(least));
        least = least.min(chance);
    }
    rounded(least * (1.0 - NEXT_RUN_WEIGHT * (1.0 - next)))
}

/// To four decimals, which is more than any chance is known to.
pub(super) fn rounded(chance: f64) -> f64 {
    (chance * 1e4 + 0.5) as i64 as f64 / 1e4
}

pub(super) fn write(
    layout: &Layout,
    staging: &Staging,
    unit: &Unit,
    combined: &Combined,
) -> Result<[(Table, DataFile); 3]> {
    let write = |table: Table, batches: &[Vec<ArrayRef>]| -> Result<_> {
        let mut writer = staging.writer(table.schema(layout.counters()))?;
        batches.iter().try_for_each(|columns| writer.write(columns))?;
        Ok((table, writer.finish()?))
    };
    let mut merged = unit.base.stored.columns()[..Table::Bursts.schema([]).fields().len()].to_vec();
    merged.extend(combined.counters.iter().cloned());
    merged.push(labels(combined.origins.iter().map(|&origin| Some(origin as i32)), &Origin::NAMES)?);
    merged.push(chances(&combined.confidence));
    let run_seqs = unit.matches.iter().map(|found| found.run_seq(&unit.base)).collect::<Result<Vec<_>>>()?;
    let mut matches = Vec::new();
    for ((run, found), run_seq) in layout.names[1..].iter().zip(&unit.matches).zip(&run_seqs) {
        let mut columns =
            IDENTITY.iter().map(|name| unit.base.stored.get(name).cloned()).collect::<Result<Vec<_>>>()?;
        let methods = labels(found.methods.iter().map(|&method| Some(method as i32)), &Method::NAMES)?;
        columns.extend([constant(run, unit.base.len()), run_seq.clone(), methods, chances(&found.confidence)]);
        columns.extend(found.twins.iter().cloned());
        matches.push(columns);
    }
    Ok([
        write(Table::Merged, &[merged])?,
        write(Table::Matches, &matches)?,
        write(Table::Substitutes, &[substitutes(layout, unit, &run_seqs, &combined.exceptions)?])?,
    ])
}

fn substitutes(layout: &Layout, unit: &Unit, run_seqs: &[ArrayRef], exceptions: &[Exception]) -> Result<Vec<ArrayRef>> {
    let all = || exceptions.iter();
    let ids: Int64Array = all().map(|exception| exception.id as i64).collect();
    // The base lends nothing, so its place holds the one NULL that is picked where there is no twin.
    let twins: Vec<(usize, usize)> =
        all().map(|e| if e.origin == Origin::Matched { (e.run, e.id) } else { (0, 0) }).collect();
    let of_twins = |data_type: &DataType, columns: Vec<&ArrayRef>| -> Result<ArrayRef> {
        let null = new_null_array(data_type, 1);
        let arrays: Vec<&dyn Array> = std::iter::once(&null).chain(columns).map(AsRef::as_ref).collect();
        Ok(interleave(&arrays, &twins)?)
    };
    let mut columns = IDENTITY.iter().map(|name| unit.base.stored.pick(name, &ids)).collect::<Result<Vec<_>>>()?;
    columns.extend([
        Arc::new(all().map(|e| e.family as i32).collect::<Int32Array>()) as ArrayRef,
        labels(all().map(|e| (e.origin != Origin::Missing).then_some(e.run as i32)), &layout.names)?,
        of_twins(&DataType::Int64, run_seqs.iter().collect())?,
        labels(all().map(|e| Some(e.origin as i32)), &Origin::NAMES)?,
        chances(&all().map(|e| e.confidence).collect::<Vec<_>>()),
    ]);
    for (place, name) in IDENTITY.iter().enumerate() {
        let data_type = unit.base.stored.get(name)?.data_type();
        columns.push(of_twins(data_type, unit.matches.iter().map(|found| &found.twins[place]).collect())?);
    }
    Ok(columns)
}

pub(super) fn origin_of(method: Method) -> Origin {
    match method {
        Method::None => Origin::Missing,
        Method::Estimate => Origin::Estimated,
        _ => Origin::Matched,
    }
}

fn labels(keys: impl Iterator<Item = Option<i32>>, names: &[impl AsRef<str>]) -> Result<ArrayRef> {
    let names = Arc::new(StringArray::from_iter_values(names));
    Ok(Arc::new(DictionaryArray::try_new(keys.collect::<Int32Array>(), names)?))
}

fn chances(values: &[f64]) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values.iter().copied().map(rounded)))
}
