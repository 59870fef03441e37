//! Describes a training set in `card.json`.

use serde_json::{Value, json};

use super::Split;
use super::contribution::{Contribution, DEFAULT_MIN_DURATION_NS, FILTERS};
use super::set::Set;
use super::split::SPLITS;
use crate::lake::Verdict;

pub(super) fn json(set: &Set) -> Value {
    let features = set.selection.features.iter().map(|feature| feature.name.as_str());
    let left_out = set.selection.left_out.iter().map(|(name, reason)| json!({"name": name, "reason": reason}));
    json!({
        "sources": set.contributions.iter().map(source).collect::<Value>(),
        "options": options(set),
        "features": features.collect::<Value>(),
        "columns": columns(set),
        "left_out": left_out.collect::<Value>(),
        "filters": filters(set),
        "splits": splits(set),
    })
}

/// An entry of `sources`.
fn source(contribution: &Contribution) -> Value {
    let manifest = &contribution.snapshot.manifest;
    let merge = manifest.merge.as_ref();
    json!({
        "lake": contribution.snapshot.lake.root.to_string(),
        "base": merge.map(|merge| &merge.base),
        "runs": merge.map(|merge| &merge.runs),
        "verdict": merge.map(|merge| verdict(&merge.verdict())),
        "excluded": merge.map(|merge| &merge.excluded),
        "stale": manifest.staleness(),
        "window": contribution.window.as_ref().map(|window| json!({"from_ns": window.from_ns, "to_ns": window.to_ns})),
        "rows": contribution.kept.rows,
    })
}

/// The row of the view `verdict`, and the lines that `merge` printed.
fn verdict(verdict: &Verdict) -> Value {
    let mut row = json!({});
    for (name, text) in verdict.texts() {
        row[name] = json!(text);
    }
    for (name, share) in verdict.figures() {
        row[name] = json!(share);
    }
    row["text"] = json!(verdict.lines());
    row
}

fn options(set: &Set) -> Value {
    let options = set.options;
    json!({
        "target": set.target,
        "per": set.selection.per,
        "min_duration_ns": options.min_duration_ns.unwrap_or(DEFAULT_MIN_DURATION_NS),
        "min_confidence": options.min_confidence,
        "no_estimated": options.no_estimated,
        "where": options.condition,
        "split": if set.split == Split::Lake { "lake" } else { "time" },
        "seed": options.seed,
    })
}

fn columns(set: &Set) -> Vec<Value> {
    let column = |name: &str, role: &str, unit: Option<&str>| json!({"name": name, "role": role, "unit": unit});
    let mut columns = Vec::new();
    for name in ["lake", "rank", "thread", "seq", "next_site", "origin", "confidence"] {
        columns.push(column(name, "identity", None));
    }
    for feature in &set.selection.features {
        columns.push(column(&feature.name, "feature", Some(&feature.unit)));
    }
    columns.push(column("target", "target", Some(&set.target)));
    columns.push(column("weight", "weight", Some("useful time over its lake's mean")));
    columns
}

fn filters(set: &Set) -> Value {
    let total_ns = set.total_ns().max(1.0);
    let filters = FILTERS.iter().enumerate().map(|(filter, name)| {
        let dropped = set.dropped_by(filter);
        json!({"name": name, "rows_dropped": dropped.rows, "time_share": dropped.useful_ns / total_ns})
    });
    filters.collect()
}

fn splits(set: &Set) -> Value {
    let mut splits = json!({});
    for (split, name) in SPLITS.into_iter().enumerate() {
        let blocks = set
            .blocks_in(split)
            .map(|(block, end_ns)| json!({"source": block.lake, "from_ns": block.first_ns, "to_ns": end_ns}));
        splits[name] = json!({"rows": set.rows_in(split), "blocks": blocks.collect::<Value>()});
    }
    splits
}
