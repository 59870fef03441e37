//! `label`: shows or sets a lake's labels.

use std::collections::BTreeMap;

use crate::lake::Lake;
use crate::lake::labels::Relabelling;
use crate::output::Report;
use crate::{Result, Warning};

/// The labels to set.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct LabelOptions {
    /// A label, such as program=lulesh; an empty value removes one [default: only show them]
    #[arg(value_name = "KEY=VALUE")]
    pub labels: Vec<String>,
}

/// The result of [`Lake::label`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Labelled {
    /// All that the lake has now.
    pub labels: BTreeMap<String, String>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

pub(super) fn run(lake: &Lake, options: &LabelOptions) -> Result<Labelled> {
    let changes = Relabelling::parse(&options.labels)?;
    let snapshot = lake.snapshot()?;
    snapshot.require_lake()?;
    if options.labels.is_empty() {
        return Ok(Labelled { labels: snapshot.manifest.labels, warnings: Vec::new() });
    }
    let committed = lake.begin()?.commit(|manifest| {
        changes.apply(manifest);
        Ok(())
    })?;
    Ok(Labelled { labels: committed.snapshot.manifest.labels, warnings: committed.warnings })
}

impl Labelled {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        let rows = self.labels.iter().map(|(key, value)| vec![key.as_str().into(), value.as_str().into()]);
        report.rows(&["label", "value"], rows)?;
        Ok(report)
    }
}
