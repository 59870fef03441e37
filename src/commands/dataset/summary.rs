//! Tells the caller what a training set holds.

use super::contribution::{Amount, FILTERS};
use super::set::Set;
use super::split::SPLITS;
use crate::Result;
use crate::columnar::Cell;
use crate::engine::listed;
use crate::lake::Judgement;
use crate::output::Report;
use crate::store::Location;

/// The result of [`Lake::dataset`](crate::Lake::dataset). Its `card.json` says more.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TrainingSet {
    /// The folder that was written.
    pub output: String,
    /// The SQL expression of the column `target`.
    pub target: String,
    /// The columns to learn from.
    pub features: Vec<String>,
    /// The columns that are no features, each with the reason.
    pub left_out: Vec<(String, String)>,
    /// Each split's name, and its rows.
    pub splits: Vec<(String, u64)>,
    /// What the user should know.
    pub warnings: Vec<String>,
    /// What each filter dropped, and last what stays.
    filtered: Vec<Filtered>,
    windows: Vec<String>,
}

#[derive(Clone, Debug)]
struct Filtered {
    name: &'static str,
    rows: u64,
    time_share: f64,
}

impl TrainingSet {
    pub(super) fn of(set: &Set, folder: &Location) -> Result<Self> {
        let splits: Vec<(String, u64)> =
            SPLITS.iter().enumerate().map(|(split, name)| ((*name).to_owned(), set.rows_in(split))).collect();
        let mut warnings = merge_warnings(set)?;
        warnings.extend(set.contributions.iter().flat_map(|each| each.warnings.iter().cloned()));
        for (name, _) in splits.iter().filter(|(_, rows)| *rows == 0) {
            warnings.push(format!("there are too few rows to give {name}.parquet any"));
        }
        Ok(Self {
            output: folder.to_string(),
            target: set.target.clone(),
            features: set.selection.features.iter().map(|feature| feature.name.clone()).collect(),
            left_out: set.selection.left_out.clone(),
            splits,
            warnings,
            filtered: filtered(set),
            windows: set.contributions.iter().filter_map(|each| each.window.clone()?.description).collect(),
        })
    }

    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let sizes = listed(&self.splits, |(name, rows)| format!("{rows} {name}"));
        let mut lines = vec![
            format!("Wrote {sizes} rows to {}.", self.output),
            format!("Target: {}", self.target),
            format!("Features: {}", self.features.join(", ")),
        ];
        lines.extend(self.windows.iter().cloned());
        lines.extend(self.left_out.iter().map(|(name, reason)| format!("Left out: {name}, because {reason}.")));
        let mut report = Report::saying(lines.join("\n"), &self.warnings);
        let row =
            |&Filtered { name, rows, time_share }| vec![name.into(), rows.into(), Cell::percent(Some(time_share))];
        report.rows(&["filter", "rows", "time_%"], self.filtered.iter().map(row))?;
        Ok(report)
    }
}

/// Names the merges that are stale, and then those that are unreliable.
fn merge_warnings(set: &Set) -> Result<Vec<String>> {
    let snapshots = || set.contributions.iter().map(|contribution| &contribution.snapshot);
    let mut warnings: Vec<String> = snapshots().filter_map(|snapshot| snapshot.manifest.staleness()).collect();
    for snapshot in snapshots() {
        let verdict = snapshot.manifest.merged()?.verdict();
        if verdict.judgement == Judgement::Unreliable {
            warnings.push(format!("the merge in {} is unreliable: {}", snapshot.lake.root, verdict.reason));
        }
    }
    Ok(warnings)
}

fn filtered(set: &Set) -> Vec<Filtered> {
    let total_ns = set.total_ns();
    let line = |name, amount: Amount| Filtered { name, rows: amount.rows, time_share: amount.useful_ns / total_ns };
    let dropped = FILTERS.into_iter().enumerate().map(|(filter, name)| line(name, set.dropped_by(filter)));
    dropped.chain([line("(kept)", set.kept())]).collect()
}
