//! Describes a training set in `card.json`.

use serde_json::{Value, json};

use super::contribution::{DEFAULT_MIN_DURATION_NS, FILTERS};
use super::split::SPLITS;
use super::{Set, Split};
use crate::lake::Verdict;

impl Set<'_> {
    pub(super) fn rows_in(&self, split: usize) -> u64 {
        self.blocks.iter().filter(|block| block.split == split).map(|block| block.rows).sum()
    }

    pub(super) fn total_ns(&self) -> f64 {
        (0..=FILTERS.len()).map(|filter| self.tally(filter).1).sum()
    }
}

/// The row of the view `verdict`, and the lines that `merge` printed.
fn verdict(verdict: &Verdict) -> Value {
    let mut row: serde_json::Map<_, _> =
        verdict.texts().into_iter().map(|(name, text)| (name.into(), json!(text))).collect();
    row.extend(verdict.figures().into_iter().map(|(name, share)| (name.into(), json!(share))));
    row.insert("text".into(), json!(verdict.lines()));
    row.into()
}

pub(super) fn json(set: &Set) -> Value {
    let Set { options, selection, .. } = set;
    let sources = set.sources.iter().map(|source| {
        let (manifest, merge) = (&source.snapshot.manifest, source.snapshot.manifest.merge.as_ref());
        json!({
            "lake": source.snapshot.lake.root.to_string(),
            "base": merge.map(|merge| &merge.base),
            "runs": merge.map(|merge| &merge.runs),
            "verdict": merge.map(|merge| verdict(&merge.verdict())),
            "excluded": merge.map(|merge| &merge.excluded),
            "stale": manifest.staleness(),
            "rows": source.kept().0,
        })
    });
    let column = |name: &str, role: &str, unit: Option<&str>| json!({"name": name, "role": role, "unit": unit});
    let identity = ["lake", "rank", "thread", "seq", "next_site", "origin", "confidence"]
        .map(|name| column(name, "identity", None));
    let features = selection.features.iter().map(|feature| column(&feature.name, "feature", Some(&feature.unit)));
    let last = [
        column("target", "target", Some(&set.target)),
        column("weight", "weight", Some("useful time over its lake's mean")),
    ];
    let filters = FILTERS.iter().enumerate().map(|(index, name)| {
        json!({"name": name, "rows_dropped": set.tally(index).0, "time_share": set.tally(index).1 / set.total_ns().max(1.0)})
    });
    let splits = SPLITS.iter().enumerate().map(|(split, name)| {
        let blocks = set.blocks.iter().enumerate().filter(|(_, block)| block.split == split);
        let blocks = blocks
            .map(|(index, block)| json!({"source": block.lake, "from_ns": block.first_ns, "to_ns": set.end_of(index)}));
        ((*name).to_owned(), json!({"rows": set.rows_in(split), "blocks": blocks.collect::<Value>()}))
    });
    json!({
        "sources": sources.collect::<Value>(),
        "options": {
            "target": set.target,
            "per": selection.per,
            "min_duration_ns": options.min_duration_ns.unwrap_or(DEFAULT_MIN_DURATION_NS),
            "min_confidence": options.min_confidence,
            "no_estimated": options.no_estimated,
            "where": options.condition,
            "split": if set.split == Split::Lake { "lake" } else { "time" },
            "seed": options.seed,
        },
        "features": selection.features.iter().map(|feature| feature.name.as_str()).collect::<Value>(),
        "columns": identity.into_iter().chain(features).chain(last).collect::<Value>(),
        "left_out": selection.left_out.iter().map(|(name, reason)| json!({"name": name, "reason": reason})).collect::<Value>(),
        "filters": filters.collect::<Value>(),
        "splits": splits.collect::<serde_json::Map<_, _>>(),
    })
}
