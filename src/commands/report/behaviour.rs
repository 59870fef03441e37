//! What the program did: its regions, its waiting, its efficiency and its messages.

use serde_json::{Value, json};

use super::{Page, objects, some_objects};
use crate::Result;
use crate::analysis::{efficiency, waits};
use crate::engine::module;

pub(super) fn regions(page: &Page) -> Result<Value> {
    let regions =
        page.engine.collect(&module!("report/regions").fill("ipc", page.ipc().unwrap_or("NULL::DOUBLE".to_owned())))?;
    Ok(json!({"rows": some_objects(&regions, "no burst between two calls has useful time")?}))
}

pub(super) fn waits(page: &Page) -> Result<Value> {
    let mut warnings = Vec::new();
    let engine = waits::analyse(page.snapshot, &[page.subject.run], &mut warnings)?;
    let by_rank = engine.collect(&module!("report/waits").bind("group", page.rank_group()))?;
    Ok(json!({
        "by_rank": some_objects(&by_rank, &[vec!["no call waited".to_owned()], warnings.clone()].concat().join("; "))?,
        "by_kind": objects(&engine.collect(&module!("analysis/waits_by_kind").bind("estimate", false))?)?,
        "warnings": warnings,
    }))
}

pub(super) fn efficiency(page: &Page) -> Result<Value> {
    let runs = if page.subject.is_merged { page.snapshot.manifest.merged_runs() } else { vec![page.subject.run] };
    Ok(
        json!({"rows": some_objects(&efficiency::factors(page.snapshot, &runs, &mut Vec::new())?, "no run has useful time")?}),
    )
}

pub(super) fn traffic(page: &Page) -> Result<Value> {
    let query = module!("report/traffic").bind("run", page.subject.run.name.as_str()).bind("group", page.rank_group());
    Ok(json!({"cells": some_objects(&page.engine.collect(&query)?, "the trace has no point-to-point messages")?}))
}
