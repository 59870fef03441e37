//! Tells the caller what a training set holds.

use super::Set;
use super::contribution::FILTERS;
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
    /// The rows and the share of the time that each filter dropped, and last those that stay.
    filtered: Vec<(u64, f64)>,
}

impl TrainingSet {
    pub(super) fn of(set: &Set, folder: &Location) -> Result<Self> {
        let splits: Vec<(String, u64)> =
            SPLITS.iter().enumerate().map(|(split, name)| ((*name).to_owned(), set.rows_in(split))).collect();
        let mut warnings: Vec<String> =
            set.sources.iter().filter_map(|source| source.snapshot.manifest.staleness()).collect();
        for snapshot in set.sources.iter().map(|source| &source.snapshot) {
            let verdict = snapshot.manifest.merged()?.verdict();
            if verdict.judgement == Judgement::Unreliable {
                warnings.push(format!("the merge in {} is unreliable: {}", snapshot.lake.root, verdict.reason));
            }
        }
        for (name, _) in splits.iter().filter(|(_, rows)| *rows == 0) {
            warnings.push(format!("there are too few rows to give {name}.parquet any"));
        }
        let tallies = (0..=FILTERS.len()).map(|filter| set.tally(filter));
        Ok(Self {
            output: folder.to_string(),
            target: set.target.clone(),
            features: set.selection.features.iter().map(|feature| feature.name.clone()).collect(),
            left_out: set.selection.left_out.clone(),
            splits,
            warnings,
            filtered: tallies.map(|(rows, useful_ns)| (rows, useful_ns / set.total_ns())).collect(),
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
        lines.extend(self.left_out.iter().map(|(name, reason)| format!("Left out: {name}, because {reason}.")));
        let mut report = Report::saying(lines.join("\n"), &self.warnings);
        let filters = FILTERS.into_iter().chain(["(kept)"]).zip(&self.filtered);
        let rows = filters.map(|(name, &(rows, share))| vec![name.into(), rows.into(), Cell::percent(Some(share))]);
        report.rows(&["filter", "rows", "time_%"], rows)?;
        Ok(report)
    }
}
