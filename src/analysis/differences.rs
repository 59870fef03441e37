//! Differential analysis: what each region gains or loses in variants of a program.

use datafusion::prelude::DataFrame;

use super::disputed_columns::DisputedColumns;
use super::twins::{self, no_twins};
use super::window::{self, Window};
use super::{files_of, united};
use crate::engine::{Engine, module, quoted, ratio};
use crate::lake::{Run, RunCounter, Snapshot, Table, TableFiles};
use crate::{Error, Result, Warning, WarningKind};

/// One variant's rows in the reference's window, or with `None` only the columns.
fn compare(
    snapshot: &Snapshot,
    runs: Option<[&Run; 2]>,
    window: Option<&Window>,
    warnings: &mut Vec<Warning>,
) -> Result<DataFrame> {
    let lake = &snapshot.lake;
    let counters = snapshot.manifest.counters();
    let engine = Engine::new(lake)?;
    let twins = match runs {
        Some(runs) => twins::by_structure(&engine, lake, runs, warnings)?,
        None => engine.context.read_batch(no_twins()?)?,
    };
    engine.define("twins", twins)?;
    let reference = runs.map(|[reference, _]| reference);
    let variant = runs.map(|[_, variant]| variant);
    for (table, run) in [("reference", reference), ("variant", variant)] {
        let bursts = TableFiles { schema: Table::Bursts.schema(&counters), files: files_of(run, Table::Bursts) };
        engine.attach(table, lake, &bursts)?;
    }
    window::apply(&engine, "reference", reference.zip(window).as_slice())?;
    let changes: String = counters.iter().map(|counter| change(&counter.column)).collect();
    let query = module!("analysis/differences")
        .bind("disputed", disputes(snapshot, runs.into_iter().flatten()).listed().unwrap_or_default())
        .bind("reference", reference.map_or("", |run| run.name.as_str()))
        .bind("run", variant.map_or("", |run| run.name.as_str()))
        .fill("changes", changes);
    let rows = engine.plan(&query)?;
    if runs.is_some() { engine.keep(rows) } else { Ok(rows) }
}

/// Which changes between these runs are those of disputed counters.
pub(crate) fn disputes<'a>(snapshot: &Snapshot, runs: impl Iterator<Item = &'a Run> + Clone) -> DisputedColumns {
    let mut disputes = DisputedColumns::among(&snapshot.manifest, runs.clone());
    for RunCounter { column, .. } in snapshot.manifest.counters() {
        let readers = runs.clone().filter(|run| run.counter(&column).is_some());
        if readers.count() > 1 {
            disputes.check(&format!("{column}_change"), &[&column]);
        }
    }
    disputes
}

/// The result column for a counter's relative change, after a comma.
fn change(column: &str) -> String {
    let variant = format!("(v.{} * \"#part\")", quoted(column));
    let reference = format!("(r.{} * \"#part\")", quoted(column));
    let name = quoted(&format!("{column}_change"));
    format!(", {} - 1 AS {name}", ratio(&variant, &reference))
}

/// These variants against the reference.
pub(crate) fn between(
    snapshot: &Snapshot,
    reference: &Run,
    window: &Window,
    variants: &[&Run],
    warnings: &mut Vec<Warning>,
) -> Result<DataFrame> {
    warnings.extend(Run::replays(variants.iter().copied().chain([reference])));
    warnings.extend(Run::unseen(variants.iter().copied().chain([reference])));
    let columns = compare(snapshot, None, None, warnings)?;
    united(
        columns,
        variants.iter().map(|variant| compare(snapshot, Some([reference, variant]), Some(window), warnings)),
    )
}

/// The view: every run against the base. A warning gives the reason for each that cannot be compared.
pub(super) fn view(snapshot: &Snapshot, runs: &[Run], warnings: &mut Vec<Warning>) -> Result<DataFrame> {
    let mut all = compare(snapshot, None, None, warnings)?;
    let Some(base) = snapshot.manifest.base().or(runs.first()) else { return Ok(all) };
    for run in runs.iter().filter(|run| run.name != base.name) {
        match compare(snapshot, Some([base, run]), Some(&Window::whole(base)), warnings) {
            Err(Error::Mismatch(reason) | Error::NoEvents(reason)) => {
                warnings.push(WarningKind::Analysis.says(format!("`differences` leaves out {}: {reason}", run.name)))
            }
            rows => all = all.union(rows?)?,
        }
    }
    Ok(all)
}
