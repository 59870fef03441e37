//! Chooses each value among the runs' offers, and writes a unit's rows of `merged`, `matches` and `substitutes`.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray};
use datafusion::arrow::compute::{cast, interleave};
use datafusion::arrow::datatypes::DataType;

use super::offer::{Offer, Origin};
use super::pairing::Method;
use super::plan::Plan;
use super::unit::Unit;
use crate::Result;
use crate::engine::Sheet;
use crate::ingest::constant;
use crate::lake::{DataFile, Family, RunCounter, Staging, Table};

/// A group of one run's counters: the partner, or `None` for the base, and the group's place.
type Source = (Option<usize>, usize);

/// Which runs can give which counters.
pub(super) struct Layout {
    pub families: Vec<Family>,
    sources: Vec<Vec<Source>>,
    /// The base's name, then the partners'.
    names: Vec<String>,
}

impl Layout {
    pub fn new(plan: &Plan) -> Self {
        let mut partners: Vec<usize> = (0..plan.partners.len()).collect();
        partners.sort_by_key(|&partner| &plan.partners[partner].member.run.name);
        let member = |partner: Option<usize>| partner.map_or(&plan.base, |partner| &plan.partners[partner].member);
        let mut counters: Vec<(RunCounter, Vec<Source>)> = Vec::new();
        for partner in std::iter::once(None).chain(partners.into_iter().map(Some)) {
            for (group, counter) in
                member(partner).groups.iter().enumerate().flat_map(|(g, group)| group.iter().map(move |c| (g, *c)))
            {
                match counters.iter_mut().find(|(known, _)| known.column == counter.column) {
                    Some((known, sources)) => {
                        known.is_float |= counter.is_float;
                        known.paraver_type = known.paraver_type.or(counter.paraver_type);
                        sources.push((partner, group));
                    }
                    None => counters.push((counter.clone(), vec![(partner, group)])),
                }
            }
        }
        let names = std::iter::once(&plan.base).chain(plan.partners.iter().map(|partner| &partner.member));
        let mut layout =
            Self { families: Vec::new(), sources: Vec::new(), names: names.map(|m| m.run.name.clone()).collect() };
        for (counter, sources) in counters {
            match layout.sources.iter().position(|known| *known == sources) {
                Some(family) => layout.families[family].counters.push(counter),
                None => {
                    let runs = sources.iter().map(|&(partner, _)| member(partner).run.name.clone()).collect();
                    layout.families.push(Family { counters: vec![counter], runs });
                    layout.sources.push(sources);
                }
            }
        }
        layout
    }

    fn counters(&self) -> impl Iterator<Item = &RunCounter> {
        self.families.iter().flat_map(|family| &family.counters)
    }

    pub fn write(&self, staging: &Staging, unit: &Unit) -> Result<[(Table, DataFile); 3]> {
        let write = |table: Table, batches: &[Vec<ArrayRef>]| -> Result<_> {
            let mut writer = staging.writer(table.schema(self.counters()))?;
            batches.iter().try_for_each(|columns| writer.write(columns))?;
            Ok((table, writer.finish()?))
        };
        let mut matches = Vec::new();
        for (run, found) in self.names[1..].iter().zip(&unit.matches) {
            let methods = labels(found.methods.iter().map(|&method| Some(method as i32)), &Method::NAMES)?;
            let own =
                [constant(run, unit.base.len()), Arc::new(found.run_seq.clone()), methods, chances(&found.confidence)];
            matches.push(identity(unit, None)?.into_iter().chain(own).collect());
        }
        let (merged, exceptions) = self.combine(unit)?;
        let substitutes = self.substitutes(unit, &exceptions)?;
        Ok([
            write(Table::Merged, &[merged])?,
            write(Table::Matches, &matches)?,
            write(Table::Substitutes, &[substitutes])?,
        ])
    }

    /// The columns of `merged`, and the values that do not come from their family's first run as `matches` has it.
    fn combine(&self, unit: &Unit) -> Result<(Vec<ArrayRef>, Vec<Exception>)> {
        let rows = unit.base.len();
        let mut columns = unit.base.stored.columns()[..Table::Bursts.schema([]).fields().len()].to_vec();
        let (mut origins, mut exceptions) = (vec![Origin::Measured; rows], Vec::new());
        // All values from one run stand or fall together, so each run counts once, with its weakest.
        let mut by_run = vec![vec![1.0f64; rows]; self.names.len()];
        for (index, (family, sources)) in self.families.iter().zip(&self.sources).enumerate() {
            let offer = |&(partner, group): &Source| {
                partner.map_or_else(|| &unit.own[group], |p| &unit.matches[p].offers[group])
            };
            let offers: Vec<&Offer> = sources.iter().map(offer).collect();
            let mut picks = Vec::with_capacity(rows);
            for id in 0..rows {
                let merit = |pick: usize| (offers[pick].origins[id], -offers[pick].confidence[id]);
                let rivals = if offers[0].origins[id] == Origin::Measured { 0..0 } else { 1..offers.len() };
                let pick = rivals.fold(0, |best, rival| if merit(rival) < merit(best) { rival } else { best });
                let (partner, origin, confidence) =
                    (sources[pick].0, offers[pick].origins[id], offers[pick].confidence[id]);
                origins[id] = origins[id].max(origin);
                let weakest = &mut by_run[partner.map_or(0, |partner| partner + 1)][id];
                *weakest = weakest.min(confidence);
                let usual = partner.map(|partner| &unit.matches[partner]).map_or((Origin::Measured, 1.0), |matches| {
                    (origin_of(matches.methods[id]), matches.confidence[id])
                });
                if pick != 0 || (origin, confidence) != usual {
                    exceptions.push(Exception { id, family: index, partner, origin, confidence });
                }
                picks.push((pick, id));
            }
            let is_uniform = picks.iter().all(|&(pick, _)| pick == 0);
            for counter in &family.counters {
                let data_type = if counter.is_float { DataType::Float64 } else { DataType::Int64 };
                let values =
                    offers.iter().filter_map(|offer| offer.get(&counter.column)).map(|values| cast(values, &data_type));
                let values = values.collect::<Result<Vec<_>, _>>()?;
                let arrays: Vec<&dyn Array> = values.iter().map(AsRef::as_ref).collect();
                columns.push(if is_uniform { values[0].clone() } else { interleave(&arrays, &picks)? });
            }
        }
        // What is hard to match in one run tends to be so in all. So the chance that all are right lies between the
        // product of their chances and the least of them.
        let combined = |id: usize| {
            let (least, product) =
                by_run.iter().fold((1.0f64, 1.0), |(least, product), run| (least.min(run[id]), product * run[id]));
            (least * product).sqrt()
        };
        columns.push(labels(origins.iter().map(|&origin| Some(origin as i32)), &Origin::NAMES)?);
        columns.push(chances(&(0..rows).map(combined).collect::<Vec<_>>()));
        Ok((columns, exceptions))
    }

    fn substitutes(&self, unit: &Unit, exceptions: &[Exception]) -> Result<Vec<ArrayRef>> {
        let all = || exceptions.iter();
        let mut columns = identity(unit, Some(&all().map(|e| e.id as i64).collect()))?;
        let run =
            |e: &Exception| (e.origin != Origin::Missing).then(|| e.partner.map_or(0, |partner| partner as i32 + 1));
        let run_seq = |e: &Exception| {
            e.partner.filter(|_| e.origin == Origin::Matched).map(|p| unit.matches[p].run_seq.value(e.id))
        };
        columns.extend([
            Arc::new(all().map(|e| e.family as i32).collect::<Int32Array>()) as ArrayRef,
            labels(all().map(run), &self.names)?,
            Arc::new(all().map(run_seq).collect::<Int64Array>()),
            labels(all().map(|e| Some(e.origin as i32)), &Origin::NAMES)?,
            chances(&all().map(|e| e.confidence).collect::<Vec<_>>()),
        ]);
        Ok(columns)
    }
}

struct Exception {
    id: usize,
    family: usize,
    partner: Option<usize>,
    origin: Origin,
    confidence: f64,
}

pub(super) fn origin_of(method: Method) -> Origin {
    match method {
        Method::None => Origin::Missing,
        Method::Estimate => Origin::Estimated,
        _ => Origin::Matched,
    }
}

/// `rank`, `thread` and `seq` of some of the unit's bursts, or of all.
fn identity(unit: &Unit, ids: Option<&Int64Array>) -> Result<Vec<ArrayRef>> {
    let stored = &unit.base.stored;
    ["rank", "thread", "seq"]
        .iter()
        .map(|name| ids.map_or_else(|| stored.get(name).cloned(), |ids| stored.pick(name, ids)))
        .collect()
}

fn labels(keys: impl Iterator<Item = Option<i32>>, names: &[impl AsRef<str>]) -> Result<ArrayRef> {
    Ok(Arc::new(DictionaryArray::try_new(
        keys.collect::<Int32Array>(),
        Arc::new(StringArray::from_iter_values(names)),
    )?))
}

/// Rounded to four decimals, which is more than any of them is known to.
fn chances(values: &[f64]) -> ArrayRef {
    Arc::new(Float64Array::from_iter_values(values.iter().map(|chance| f64::from((chance * 1e4 + 0.5) as i32) / 1e4)))
}
