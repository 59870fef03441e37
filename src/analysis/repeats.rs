//! The views that put repeated runs side by side: `readings` and `consensus`.

use datafusion::prelude::DataFrame;

use crate::Result;
use crate::columnar::table_of;
use crate::engine::{Engine, listed, module, quoted};
use crate::lake::{Run, RunCounter, Snapshot, Table};
use crate::matching::SURE;

/// The merged runs that the lake still holds. The matches of one that was replaced point at other bursts.
fn unchanged_runs(snapshot: &Snapshot) -> Result<Vec<&Run>> {
    let merge = snapshot.manifest.merged()?;
    Ok(snapshot.manifest.runs.iter().filter(|run| merge.runs.get(&run.name) == Some(&run.checksum)).collect())
}

/// Defines `twins` in `engine`, which holds the lake's tables, and gives the columns of its counters.
fn define_twins(engine: &Engine, snapshot: &Snapshot, counters: &[RunCounter]) -> Result<Vec<String>> {
    let runs = unchanged_runs(snapshot)?;
    let names = runs.iter().map(|run| vec![run.name.as_str().into()]);
    engine.register_batch("unchanged", &table_of(&["run"], names)?)?;
    let mut columns: Vec<String> = counters.iter().map(|counter| counter.column.clone()).collect();
    columns.retain(|column| runs.iter().any(|run| run.counter(column).is_some()));
    let counters: String = columns.iter().map(|column| format!(", b.{}", quoted(column))).collect();
    engine.define("twins", engine.plan(&module!("views/twins").fill("counters", counters))?)?;
    Ok(columns)
}

pub(super) fn readings(engine: &Engine, snapshot: &Snapshot) -> Result<DataFrame> {
    let columns = define_twins(engine, snapshot, &snapshot.manifest.merged()?.all_counters())?;
    let mut recorded = Vec::new();
    let mut values = "WHEN -1 THEN NULL::DOUBLE".to_owned();
    for (column, place) in columns.iter().zip(0u64..) {
        for run in unchanged_runs(snapshot)?.into_iter().filter(|run| run.counter(column).is_some()) {
            recorded.push(vec![run.name.as_str().into(), column.as_str().into(), place.into()]);
        }
        values += &format!(" WHEN {place} THEN t.{}::DOUBLE", quoted(column));
    }
    engine.register_batch("recorded", &table_of(&["run", "counter", "place"], recorded)?)?;
    engine.plan(&module!("views/readings").fill("values", values))
}

/// The view, with only these of the merged counters.
pub(crate) fn consensus(engine: &Engine, snapshot: &Snapshot, counters: &[RunCounter]) -> Result<DataFrame> {
    let mut amounts = define_twins(engine, snapshot, counters)?;
    amounts.push("useful_ns".to_owned());
    let medians = listed(&amounts, |column| format!("median({0}::DOUBLE) AS {0}", quoted(column)));
    let schema = Table::Merged.schema(counters);
    let columns = listed(schema.fields(), |field| {
        let name = quoted(field.name());
        if amounts.contains(field.name()) {
            format!("coalesce(c.{name}, m.{name}::DOUBLE) AS {name}")
        } else {
            format!("m.{name}")
        }
    });
    engine.plan(&module!("views/consensus").fill("medians", medians).fill("columns", columns).bind("sure", SURE))
}
