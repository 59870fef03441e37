//! Who sends to whom.

use serde_json::{Value, json};

use super::absence::Shown;
use super::{MAX_RANK_GROUPS, Page, objects, some_objects};
use crate::engine::module;

pub(super) fn section(page: &Page) -> Shown<Value> {
    let heaviest = |group: i64, rows: usize| {
        let query = module!("report/traffic")
            .bind("run", page.subject.run.name.as_str())
            .bind("from_ns", page.window.from_ns)
            .bind("to_ns", page.window.to_ns)
            .bind("group", group)
            .bind("rows", rows as i64);
        page.engine.collect(&query)
    };
    let cells = heaviest(page.rank_group(), MAX_RANK_GROUPS * MAX_RANK_GROUPS)?;
    let cells = some_objects(&cells, "the trace has no point-to-point messages here")?;
    let of_ranks = if page.rank_group() == 1 { cells.clone() } else { objects(&heaviest(1, 1)?)? };
    Ok(json!({"cells": cells, "heaviest": of_ranks.first()}))
}
