//! Differential analysis: what each region gains or loses in variants of a program.

use datafusion::prelude::DataFrame;

use super::twins::{self, no_twins};
use super::{files_of, united};
use crate::engine::{Engine, module, quoted, ratio};
use crate::lake::{Run, Snapshot, Table, TableFiles};
use crate::{Error, Result};

/// One variant's rows, or with `None` only the columns.
fn compare(snapshot: &Snapshot, runs: Option<[&Run; 2]>, warnings: &mut Vec<String>) -> Result<DataFrame> {
    let lake = &snapshot.lake;
    let counters = snapshot.manifest.counters();
    let engine = Engine::new(lake)?;
    let twins = runs.map_or_else(no_twins, |runs| twins::by_structure(lake, runs, warnings))?;
    engine.register_batch("twins", &twins)?;
    let mut query = module!("analysis/differences");
    for (side, (table, parameter)) in [("reference", "reference"), ("variant", "run")].into_iter().enumerate() {
        let run = runs.map(|runs| runs[side]);
        let bursts = TableFiles { schema: Table::Bursts.schema(&counters), files: files_of(run, Table::Bursts) };
        engine.attach(table, lake, &bursts)?;
        query = query.bind(parameter, run.map_or("", |run| &run.name));
    }
    let change = |column: &str| {
        let [variant, reference] = ["v", "r"].map(|side| format!("{side}.{}", quoted(column)));
        format!(", {} - 1 AS {}", ratio(&variant, &reference), quoted(&format!("{column}_change")))
    };
    engine.plan(&query.fill("changes", counters.iter().map(|counter| change(&counter.column)).collect::<String>()))
}

/// These variants against the reference.
pub(crate) fn between(
    snapshot: &Snapshot,
    reference: &Run,
    variants: &[&Run],
    warnings: &mut Vec<String>,
) -> Result<DataFrame> {
    let columns = compare(snapshot, None, warnings)?;
    united(columns, variants.iter().map(|variant| compare(snapshot, Some([reference, variant]), warnings)))
}

/// The view: every run against the base. A warning gives the reason for each that cannot be compared.
pub(super) fn view(snapshot: &Snapshot, runs: &[Run], warnings: &mut Vec<String>) -> Result<DataFrame> {
    let mut all = compare(snapshot, None, warnings)?;
    let Some(base) = snapshot.manifest.base().or(runs.first()) else { return Ok(all) };
    for run in runs.iter().filter(|run| run.name != base.name) {
        match compare(snapshot, Some([base, run]), warnings) {
            Err(Error::Refused(reason)) => warnings.push(format!("`differences` leaves out {}: {reason}", run.name)),
            rows => all = all.union(rows?)?,
        }
    }
    Ok(all)
}
