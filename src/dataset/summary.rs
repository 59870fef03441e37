//! Tells the caller what a training set holds.

use super::Split;
use super::contribution::{Contribution, Filter, Spread, Tally};
use super::features::Selection;
use super::set::Set;
use crate::columnar::Cell;
use crate::engine::listed;
use crate::lake::{by_lake, percent};
use crate::output::Report;
use crate::store::Location;
use crate::{Result, Warning, WarningKind};

/// A filter that takes this share of a lake's time between calls gets a warning.
const MUCH_TIME: f64 = 0.2;
/// A feature is dead if it is 0 in this share of a lake's rows, or the same in all.
const DEAD_ZEROS: f64 = 0.99;
/// Fewer rows show neither.
const MIN_ROWS: u64 = 20;

/// What the filters drop, where a name does not say it.
const FILTERS: [(&str, &str); 5] = [
    ("startup_shutdown", "each thread's first and last burst, and those before MPI_Init or after MPI_Finalize"),
    ("min_duration", "bursts shorter than --min-duration"),
    ("missing", "rows with a NULL in a feature or the target"),
    ("not_finite", "rows with a NaN or an infinity, as from a division by 0"),
    ("impossible", "rows with a counter rate that no processor reaches"),
];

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
    pub warnings: Vec<Warning>,
    tally: Tally,
    /// The lines on the split and the windows.
    notes: Vec<String>,
}

impl TrainingSet {
    pub(super) fn of(set: &Set, folder: &Location) -> Self {
        let splits: Vec<(String, u64)> =
            set.parts().iter().map(|part| (part.name().to_owned(), set.rows_in(*part))).collect();
        let mut warnings = set.warnings.clone();
        let lakes: Vec<String> = set.contributions.iter().map(|each| each.snapshot.lake.root.to_string()).collect();
        let of_lakes = lakes.iter().zip(&set.contributions);
        warnings
            .extend(by_lake(of_lakes.flat_map(|(lake, each)| {
                doubts(each, &set.selection).into_iter().map(|doubt| (lake.as_str(), doubt))
            })));
        for (name, _) in splits.iter().filter(|(_, rows)| *rows == 0) {
            let scarce = if set.split == Split::Lake { "groups of lakes" } else { "rows" };
            warnings.push(
                WarningKind::TrainingSet.says(format!("{name}.parquet is empty, because there are too few {scarce}")),
            );
        }
        let mut notes = split_note(set);
        notes.extend(set.contributions.iter().filter_map(|each| each.window.clone()?.description));
        Self {
            output: folder.to_string(),
            target: set.target.clone(),
            features: set.selection.features.iter().map(|feature| feature.name.clone()).collect(),
            left_out: set.selection.left_out.clone(),
            splits,
            warnings,
            tally: Tally::of_all(&set.contributions),
            notes,
        }
    }

    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let sizes = match self.splits.as_slice() {
            [(_, rows)] => rows.to_string(),
            splits => listed(splits, |(name, rows)| format!("{rows} {name}")),
        };
        let mut lines = vec![
            format!("Wrote {sizes} rows to {}.", self.output),
            format!("Target: {}", self.target),
            format!("Features: {}", self.features.join(", ")),
        ];
        lines.extend(self.notes.iter().cloned());
        lines.extend(self.left_out.iter().map(|(name, reason)| format!("Left out: {name}, because {reason}.")));
        let mut report = Report::saying(lines.join("\n"), &self.warnings);
        let dropped = Filter::ALL.map(|filter| (filter.name(), self.tally.dropped_by(filter)));
        let amounts = dropped.into_iter().chain([("(kept)", self.tally.kept)]);
        let rows = amounts
            .map(|(name, amount)| vec![name.into(), amount.rows.into(), Cell::percent(Some(self.tally.share(amount)))]);
        report.rows(&["filter", "rows", "time_%"], rows)?;
        let has_dropped = |filter: Filter| self.tally.dropped_by(filter).rows > 0;
        report.legend(&FILTERS, |name| Filter::ALL.into_iter().any(|own| own.name() == name && has_dropped(own)));
        Ok(report)
    }
}

/// For a set of several lakes, a line for each part with its share of the rows and its lakes.
fn split_note(set: &Set) -> Vec<String> {
    if set.contributions.len() == 1 || set.split == Split::None {
        return Vec::new();
    }
    let all_rows = set.rows() as f64;
    let mut lines = vec![match &set.groups.label {
        Some(label) if set.split == Split::Lake => format!("Lakes with the same {label} stay together."),
        Some(label) => format!("In folds, lakes with the same {label} stay together."),
        None => "Every lake is a group of its own. Lakes with the same label `program` would stay together.".to_owned(),
    }];
    for &part in set.parts().iter().filter(|part| set.rows_in(**part) > 0) {
        let mut lakes: Vec<usize> = set.blocks_in(part).map(|(block, _)| block.lake).collect();
        lakes.dedup();
        let how_much = if set.part_of(lakes[0]).is_some() { "all" } else { "blocks of time" };
        let lakes = listed(lakes, |lake| set.contributions[lake].snapshot.lake.root.to_string());
        let share = percent(set.rows_in(part) as f64 / all_rows);
        lines.push(format!("In {}: {share} of the rows, which are {how_much} of {lakes}.", part.name()));
    }
    lines
}

/// What the user should know of one lake's rows.
fn doubts(contribution: &Contribution, selection: &Selection) -> Vec<Warning> {
    let tally = &contribution.tally;
    let mut doubts = contribution.warnings.clone();
    doubts.extend(contribution.disputes.warning());
    for filter in Filter::ALL.into_iter().filter(|filter| *filter != Filter::StartupShutdown) {
        let share = tally.share_between_calls(tally.dropped_by(filter));
        if share >= MUCH_TIME {
            let (name, share) = (filter.name(), percent(share));
            let remedy = if filter == Filter::MinDuration { "; --min-duration 0 keeps the short bursts" } else { "" };
            doubts.push(WarningKind::TrainingSet.says(format!(
                "the filter {name} drops {share} of the time between calls, so the rest may be unlike the program{remedy}"
            )));
        }
    }
    if let rows @ 1.. = tally.dropped_by(Filter::Impossible).rows {
        doubts.push(WarningKind::TrainingSet.says(format!(
            "a counter has a rate that no processor reaches in {rows} of its bursts, which are dropped"
        )));
    }
    if tally.kept.rows == 0 {
        doubts.push(WarningKind::TrainingSet.says("the filters leave none of its rows"));
    }
    if !contribution.lacking.is_empty() {
        let columns = contribution.lacking.join(", ");
        doubts.push(WarningKind::TrainingSet.says(format!("it lacks {columns}, so its rows have NULL there")));
    }
    let dead = dead_features(contribution, selection);
    if !dead.is_empty() {
        let dead = listed(dead, |(name, reason)| format!("{name} ({reason})"));
        doubts.push(WarningKind::TrainingSet.says(format!("these features hardly vary in it: {dead}")));
    }
    doubts
}

/// The features that hardly vary in a lake, each with the reason.
pub(super) fn dead_features<'a>(contribution: &Contribution, selection: &'a Selection) -> Vec<(&'a str, String)> {
    let rows = contribution.row_count();
    let mut dead = Vec::new();
    if rows < MIN_ROWS {
        return dead;
    }
    for (feature, &Spread { zeros, lowest, highest }) in selection.features.iter().zip(&contribution.spreads) {
        if lowest == highest {
            dead.push((feature.name.as_str(), format!("{lowest} in every row")));
        } else if zeros as f64 >= DEAD_ZEROS * rows as f64 {
            dead.push((feature.name.as_str(), format!("0 in {zeros} of {rows} rows")));
        }
    }
    dead
}
