//! POP's efficiency factors.

use datafusion::arrow::array::RecordBatch;

use super::{RunOptions, chosen};
use crate::dataset::features::{CYCLES, INSTRUCTIONS};
use crate::engine::{Engine, Query, Sheet, module, quoted};
use crate::lake::{Run, Snapshot};
use crate::output::Cell;
use crate::{Error, Lake, Report, Result, progress};

/// The query of the view, for a session with the lake's tables.
pub(crate) fn query(snapshot: &Snapshot) -> Query {
    let counters = snapshot.manifest.counters();
    let any_of = |names: &[&str]| {
        let present = names.iter().filter(|name| counters.iter().any(|counter| counter.column == **name));
        format!("coalesce({}NULL)", present.map(|name| quoted(name) + ", ").collect::<String>())
    };
    module!("analysis/efficiency").fill("instructions", any_of(&INSTRUCTIONS)).fill("cycles", any_of(&CYCLES))
}

/// The rows of the view, as if the lake had only these runs.
pub(crate) fn factors(snapshot: &Snapshot, runs: Vec<Run>) -> Result<RecordBatch> {
    let mut only = snapshot.clone();
    only.manifest.runs = runs;
    let engine = Engine::over(&only)?;
    engine.define("efficiency", engine.plan(&query(&only))?)?;
    engine.collect(&Query::new("SELECT * FROM efficiency ORDER BY threads, run"))
}

/// Gives the factors as a table with a column for each run. Formats other than table give the `efficiency` view.
pub fn efficiency(lake: &Lake, options: &RunOptions) -> Result<Report> {
    lake.read(|snapshot| {
        let runs: Vec<Run> = chosen(snapshot, &options.runs)?.into_iter().cloned().collect();
        let _bar = progress::bar("summing useful time", None);
        let factors = factors(snapshot, runs.clone())?;
        let (names, mut report): (Vec<String>, _) =
            (factors.texts("run")?.into_iter().flatten().collect(), Report::default());
        let idle = runs.iter().filter(|run| !names.contains(&run.name));
        report.warnings = idle.map(|run| format!("{} has no useful time, so it has no efficiency", run.name)).collect();
        if names.is_empty() {
            return Err(Error::Refused(report.warnings.join("; ")));
        }
        let mut rows = Vec::new();
        let is_shown =
            |name: &&String| names.len() > 1 || !(name.ends_with("_scaling") || *name == "global_efficiency");
        for name in factors.schema_ref().fields().iter().skip(1).map(|field| field.name()).filter(is_shown) {
            let decimals = if ["ranks", "threads"].contains(&name.as_str()) { 0 } else { 4 };
            let values = factors
                .floats(name)?
                .iter()
                .map(|value| Cell::from(value.map(|value| format!("{value:.decimals$}"))))
                .collect::<Vec<_>>();
            rows.push(std::iter::once(name.as_str().into()).chain(values).collect());
        }
        report.rows(&std::iter::once("").chain(names.iter().map(String::as_str)).collect::<Vec<_>>(), rows)?;
        report.data = Some(factors);
        Ok(report)
    })
}
