//! What `bottlenecks` found. That is a run of its own, which can also be all that a page shows.

use serde_json::{Value, json};

use super::objects;
use crate::Result;
use crate::analysis::loop_gains;
use crate::analysis::window::WindowOptions;
use crate::lake::{Lake, Manifest, Run};

/// The one of this name, or else the latest.
pub(super) fn chosen_run<'a>(manifest: &'a Manifest, name: Option<&str>) -> Option<&'a Run> {
    manifest.runs.iter().rfind(|run| run.is_of_loops() && name.is_none_or(|name| name == run.name))
}

pub(super) fn section(lake: &Lake, run: &Run) -> Result<Value> {
    Ok(json!({"run": run.name, "command": run.source, "rows": objects(&loop_gains::of(lake, run)?)?}))
}

/// For a page without any other section.
pub(super) fn heading(run: &Run, window: &WindowOptions) -> Result<Value> {
    if window.is_given() {
        run.require_events()?;
    }
    Ok(json!({"version": env!("CARGO_PKG_VERSION"), "run": run.name, "has_only_loops": true}))
}
