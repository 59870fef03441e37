//! What the program did: its regions, its waiting, its efficiency and its messages.

use serde_json::{Value, json};

use super::{Page, objects, some_objects};
use crate::Result;
use crate::analysis::{efficiency, waits};
use crate::engine::module;

pub(super) fn regions(page: &Page) -> Result<Value> {
    let regions = page.engine.collect(&module!("report/regions").fill("ipc", page.ipc_or_null()))?;
    Ok(json!({"rows": some_objects(&regions, "no burst between two calls has useful time")?}))
}

pub(super) fn waits(page: &Page) -> Result<Value> {
    let mut warnings = Vec::new();
    let engine = waits::analyse(page.snapshot, &[page.subject.run], &mut warnings)?;
    let by_rank = engine.collect(&module!("report/waits").bind("group", page.rank_group()))?;
    let mut why_none = vec!["no call waited"];
    why_none.extend(warnings.iter().map(String::as_str));
    let by_rank = some_objects(&by_rank, &why_none.join("; "))?;
    let by_kind = engine.collect(&module!("analysis/waits_by_kind").bind("estimate", false))?;
    Ok(json!({"by_rank": by_rank, "by_kind": objects(&by_kind)?, "warnings": warnings}))
}

pub(super) fn efficiency(page: &Page) -> Result<Value> {
    let runs = if page.subject.is_merged { page.snapshot.manifest.merged_runs() } else { vec![page.subject.run] };
    let factors = efficiency::factors(page.snapshot, &runs, &mut Vec::new())?;
    Ok(json!({"rows": some_objects(&factors, "no run has useful time")?}))
}

pub(super) fn traffic(page: &Page) -> Result<Value> {
    let query = module!("report/traffic").bind("run", page.subject.run.name.as_str()).bind("group", page.rank_group());
    let cells = page.engine.collect(&query)?;
    Ok(json!({"cells": some_objects(&cells, "the trace has no point-to-point messages")?}))
}
