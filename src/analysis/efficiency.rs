//! POP's efficiency factors.

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module, quoted};
use crate::lake::{Run, RunCounter, Snapshot};
use crate::model::counters::{CYCLES, INSTRUCTIONS};

/// The query of the view, for a session with the lake's tables.
fn query(snapshot: &Snapshot) -> Query {
    let counters = snapshot.manifest.counters();
    let any_of = |names: &[&str]| {
        let present = names.iter().filter_map(|name| counters.iter().find(|counter| counter.column == *name));
        let in_units = |counter: &RunCounter| {
            format!("{}::DOUBLE * {:e}, ", quoted(&counter.column), counter.scale.unwrap_or(1.0))
        };
        format!("coalesce({}NULL)", present.map(in_units).collect::<String>())
    };
    module!("analysis/efficiency").fill("instructions", any_of(&INSTRUCTIONS)).fill("cycles", any_of(&CYCLES))
}

/// The rows of the view, as if the lake had only these runs. A warning names each that has no row.
pub(crate) fn factors(snapshot: &Snapshot, runs: &[&Run], warnings: &mut Vec<String>) -> Result<RecordBatch> {
    let mut only = snapshot.clone();
    only.manifest.runs = runs.iter().copied().cloned().collect();
    let engine = Engine::over(&only)?;
    engine.define("efficiency", engine.plan(&query(&only))?)?;
    let factors = engine.collect(&Query::new("SELECT * FROM efficiency ORDER BY threads, run"))?;
    let present = factors.texts("run")?;
    for idle in runs.iter().filter(|run| !present.contains(&Some(run.name.clone()))) {
        warnings.push(format!("{} has no useful time, so it has no efficiency", idle.name));
    }
    warnings.extend(Run::replays(runs.iter().copied()));
    Ok(factors)
}
