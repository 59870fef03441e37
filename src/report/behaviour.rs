//! The sections that rest on who waited for whom: efficiency, hot spots, the critical path, and waiting.

use std::collections::BTreeMap;

use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use super::absence::{Shown, nothing, or_why};
use super::{MAX_SPOTS, Page, functions, objects, path, some_objects};
use crate::analysis::causality::Causality;
use crate::analysis::critical_path::{self, Stretch};
use crate::analysis::efficiency::{self, Measured, Scaling};
use crate::analysis::hotspots::{LITTLE_ON_CPU, Scope, other_runs};
use crate::analysis::waits::{self, Waiting};
use crate::analysis::window::Window;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::{Run, Table};
use crate::{Warning, WarningKind};

const MAX_UNANALYSED: usize = 5;

pub(super) fn section(page: &Page) -> Shown<Value> {
    let lake = &page.snapshot.lake;
    let causality = Causality::new(lake, page.subject.run)?;
    let waiting = Waiting::of_trace(&causality, page.window.clone())?;
    let states = waiting.states.as_ref().filter(|_| causality.has_known_path());
    let mut path_warnings = Vec::new();
    let path =
        states.map(|states| critical_path::find(&causality, states, &page.window, &mut path_warnings)).transpose()?;
    let engine = waits::session(page.snapshot, std::slice::from_ref(&waiting))?;
    let mut of_others = Vec::new();
    let others = other_runs(page.snapshot, &page.subject, page.options, &mut of_others)?;
    of_others.retain(|warning| warning.kind == WarningKind::Analysis);
    let mut data = json!({
        "efficiency": or_why(efficiency(page, &causality, &others, of_others))?,
        "calls": or_why(calls(page, &engine))?,
        "waits": or_why(waits(page, &engine, &causality, &waiting))?,
        "path_warnings": path_warnings,
        "path": path.as_deref().map(|path| path::legs(path, &page.window)),
    });
    data["hotspots"] = or_why(hotspots(page, path.as_deref(), &others))?;
    data["functions"] = or_why(functions::section(page, path.as_deref(), &others))?;
    Ok(data)
}

/// Only the pictured run is replayed on an ideal network, which takes longer than the rest.
fn efficiency(
    page: &Page,
    causality: &Causality,
    others: &[(&Run, Window)],
    mut warnings: Vec<Warning>,
) -> Shown<Value> {
    let mut runs = vec![Measured::replayed(&page.snapshot.lake, causality, page.window.clone(), &mut warnings)?];
    for (run, window) in others {
        runs.push(Measured { run, window: window.clone(), ideal_ns: None });
    }
    let factors = efficiency::factors(page.snapshot, &runs, Scaling::Unknown, &mut Vec::new())?;
    let (own, others): (Vec<Value>, _) =
        objects(&factors)?.into_iter().partition(|row| row["run"] == *page.subject.run.name);
    let own = own.first().ok_or_else(|| nothing("the run has no useful time"))?;
    Ok(json!({"own": own, "others": others, "warnings": warnings}))
}

fn hotspots(page: &Page, path: Option<&[Stretch]>, others: &[(&Run, Window)]) -> Shown<Value> {
    let scope = Scope::new(page.snapshot, &page.subject, &page.window, path)?;
    let first = |rows: RecordBatch| rows.slice(0, rows.num_rows().min(MAX_SPOTS));
    let sites = some_objects(&first(scope.by_site()?), "the run holds no bursts")?;
    let mut functions = Vec::new();
    if page.subject.run.rows(Table::Regions) > 0 {
        functions = objects(&first(scope.by_function(others)?))?;
    }
    Ok(json!({
        "sites": sites,
        "functions": functions,
        "little_on_cpu": LITTLE_ON_CPU,
        "has_ipc": scope.has_ipc(),
        "rates": super::functions::columns(page, &scope),
        "divisor": page.label(scope.roles.divisor()),
    }))
}

fn calls(page: &Page, engine: &Engine) -> Shown<Value> {
    let calls = engine.collect(&module!("report/calls").bind("ranks", page.subject.run.traced_ranks() as i64))?;
    Ok(json!({"rows": some_objects(&calls, "the trace has no MPI calls here")?}))
}

fn waits(page: &Page, engine: &Engine, causality: &Causality, waiting: &Waiting) -> Shown<Value> {
    let warnings = causality.warnings();
    let by_rank = engine.collect(&module!("report/waits").bind("group", page.rank_group()))?;
    let mut why_none: Vec<&str> = waiting.is_seen.then_some("no call waited").into_iter().collect();
    why_none.extend(warnings.iter().map(|warning| &**warning));
    let by_rank = some_objects(&by_rank, &why_none.join("; "))?;
    let by_kind = engine.collect(&module!("analysis/waits_by_kind").bind("estimate", false))?;
    let mut unanalysed = waiting.unanalysed.as_ref().map(objects).transpose()?.unwrap_or_default();
    unanalysed.truncate(MAX_UNANALYSED);
    Ok(json!({
        "by_rank": by_rank,
        "by_kind": objects(&by_kind)?,
        "meanings": BTreeMap::from(waits::KINDS),
        "polled_ns": by_kind.integers("polled_ns")?.iter().flatten().sum::<i64>(),
        "longest": objects(&engine.collect(&module!("report/longest_waiter"))?)?.first(),
        "unanalysed": unanalysed,
        "warnings": warnings,
    }))
}
