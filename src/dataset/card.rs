//! Describes a training set in `card.json`.

use serde_json::{Map, Value, json};

use super::Split;
use super::contribution::{Contribution, Filter, Tally, context, identity};
use super::features::{DURATION, IS_INPUT, Selection};
use super::set::{GROUP, Set};
use super::split::Part;
use super::summary::dead_features;
use crate::Result;
use crate::lake::{Merge, RunCounter, Verdict};
use crate::model::nature::measures_time;

pub(super) fn json(set: &Set) -> Result<Value> {
    let features = set.selection.features.iter().map(|feature| feature.name.as_str());
    let left_out = set.selection.left_out.iter().map(|(name, reason)| json!({"name": name, "reason": reason}));
    let sources = (0..set.contributions.len()).map(|lake| source(set, lake));
    Ok(json!({
        "sources": sources.collect::<Result<Value>>()?,
        "options": options(set),
        "features": features.collect::<Value>(),
        "columns": columns(set),
        "counters": counters(set),
        "left_out": left_out.collect::<Value>(),
        "filters": filters(&Tally::of_all(&set.contributions)),
        "splits": splits(set),
    }))
}

/// An entry of `sources`.
fn source(set: &Set, lake: usize) -> Result<Value> {
    let contribution @ Contribution { snapshot, tally, window, .. } = &set.contributions[lake];
    let merge = snapshot.manifest.merged()?;
    let dead = dead_features(contribution, &set.selection);
    let split = set.part_of(lake).map_or("time", Part::name);
    Ok(json!({
        "lake": snapshot.lake.root.to_string(),
        "labels": snapshot.manifest.labels,
        "group": set.groups.names[lake],
        "base": merge.base,
        "runs": merge.runs,
        "verdict": verdict(&merge.verdict()),
        "disputed": contribution.disputes.columns().collect::<Value>(),
        "excluded": merge.excluded,
        "stale": snapshot.manifest.staleness(),
        "window": window.as_ref().map(|window| json!({"from_ns": window.from_ns, "to_ns": window.to_ns})),
        "rows": contribution.row_count(),
        "split": (tally.kept.rows > 0).then_some(split),
        "is_test_lake": lake >= set.groups.first_tested,
        "filters": filters(tally),
        "kept_share_between_calls": tally.share_between_calls(tally.kept),
        "lacking": contribution.lacking,
        "dead_features": dead.iter().map(|(name, reason)| json!({"name": name, "reason": reason})).collect::<Value>(),
        "feature_runs": feature_runs(merge, &set.selection),
        "run_counters": run_counters(merge),
        "anchors": merge.anchors,
    }))
}

/// For each feature, the run that gave its counter. Where that run has a gap, `provenance` names another.
fn feature_runs(merge: &Merge, selection: &Selection) -> Value {
    let mut runs = json!({DURATION: merge.base});
    for family in &merge.families {
        for counter in &family.counters {
            runs[&counter.column] = json!(family.runs.first());
        }
    }
    selection.features.iter().map(|feature| (&feature.name, runs[&feature.column].clone())).collect()
}

/// For each merged run, the base first, the columns of the counters that it recorded.
fn run_counters(merge: &Merge) -> Map<String, Value> {
    let recorded_by = |run: &String| {
        let families = merge.families.iter().filter(|family| family.runs.contains(run));
        (run.clone(), families.flat_map(|family| &family.counters).map(|counter| &*counter.column).collect())
    };
    std::iter::once(&merge.base).chain(merge.runs.keys()).map(recorded_by).collect()
}

/// The counters behind the features and the target, by their columns.
fn counters(set: &Set) -> Map<String, Value> {
    let feature_inputs = set.selection.feature_inputs();
    let mut counters = Map::new();
    let merges = set.contributions.iter().filter_map(|each| each.snapshot.manifest.merge.as_ref());
    for counter in RunCounter::united(merges.flat_map(Merge::counters)) {
        let column = &counter.column;
        let is_in_target = set.selection.left_out.iter().any(|(name, reason)| name == column && reason == IS_INPUT);
        if is_in_target || feature_inputs.contains(&column.as_str()) {
            let entry = json!({"name": counter.name, "scale": counter.scale, "is_in_target": is_in_target, "measures_time": measures_time(column)});
            counters.insert(column.clone(), entry);
        }
    }
    counters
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
    let options = &set.recipe.options;
    let window = &options.window;
    let iterations =
        window.iterations.as_ref().map(|all| (all.start(), Some(all.end()).filter(|last| **last < u64::MAX)));
    json!({
        "target": set.target,
        "features": options.features,
        "keep_missing": options.keep_missing,
        "rows": set.recipe.row(),
        "group_by": set.groups.label,
        "per": set.selection.per,
        "min_duration_ns": set.recipe.min_duration_ns(),
        "min_confidence": options.min_confidence,
        "no_estimated": options.no_estimated,
        "where": options.condition,
        "split": match set.split {
            Split::Time => "time",
            Split::Lake => "lake",
            Split::None => "none",
        },
        "seed": options.seed,
        "consensus": options.consensus,
        "equal_lakes": options.equal_lakes,
        "like": options.like,
        "window": {
            "from_ns": window.from_ns,
            "to_ns": window.to_ns,
            "iterations": iterations,
            "steady": window.steady,
            "step": window.step,
        },
    })
}

fn columns(set: &Set) -> Vec<Value> {
    let column = |name: &str, role: &str, unit: Option<&str>| json!({"name": name, "role": role, "unit": unit});
    let mut columns = Vec::new();
    for name in ["lake"].into_iter().chain(identity(set.recipe.row()).iter().copied()) {
        columns.push(column(name, "identity", None));
    }
    for feature in &set.selection.features {
        let mut entry = column(&feature.name, "feature", Some(&feature.unit));
        entry["from"] = json!(feature.column);
        columns.push(entry);
    }
    columns.push(column("target", "target", Some(&set.target)));
    let weight = if set.recipe.options.equal_lakes {
        "useful time, scaled so that every lake has the same sum"
    } else if set.groups.label.is_some() {
        "useful time, scaled so that every group has the same sum"
    } else {
        "useful time over its lake's mean"
    };
    columns.push(column("weight", "weight", Some(weight)));
    let last_columns = context(&set.selection, set.recipe.row()).into_iter().chain(set.names_groups().then_some(GROUP));
    columns.extend(last_columns.map(|name| column(name, "identity", None)));
    columns
}

fn filters(tally: &Tally) -> Value {
    let entry = |filter: Filter| {
        let dropped = tally.dropped_by(filter);
        json!({"name": filter.name(), "rows_dropped": dropped.rows, "time_share": tally.share(dropped)})
    };
    Filter::ALL.into_iter().map(entry).collect()
}

fn splits(set: &Set) -> Value {
    let mut splits = json!({});
    for &part in set.parts() {
        let blocks = set
            .blocks_in(part)
            .map(|(block, end_ns)| json!({"source": block.lake, "from_ns": block.first_ns, "to_ns": end_ns}));
        splits[part.name()] = json!({"rows": set.rows_in(part), "blocks": blocks.collect::<Value>()});
    }
    splits
}
