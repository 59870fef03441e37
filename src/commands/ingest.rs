//! `ingest`: adds traces to a lake as runs.

use super::RunInfo;
use crate::ingest::{self, Allowed, Outcome};
use crate::lake::Lake;
use crate::lake::labels::Relabelling;
use crate::output::Report;
use crate::{Error, Result, Warning};

/// What to ingest, and how.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct IngestOptions {
    /// A trace, or a folder that holds one; NAME=PATH names the run
    #[arg(value_name = "TRACE")]
    pub traces: Vec<String>,
    /// Replace a run of the same name that has other content
    #[arg(long)]
    pub replace: bool,
    /// Keep the whole records of a trace that is cut off
    #[arg(long)]
    pub allow_truncated: bool,
    /// Label the lake, as in program=lulesh; may be repeated
    #[arg(long = "label", value_name = "KEY=VALUE")]
    pub labels: Vec<String>,
}

impl IngestOptions {
    pub(super) fn allowed(&self) -> Allowed {
        Allowed { replacing: self.replace, truncated: self.allow_truncated }
    }
}

/// The result of [`Lake::ingest`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Ingested {
    /// The run of each trace, in the order given.
    pub runs: Vec<(RunInfo, Outcome)>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

pub(super) fn run(lake: &Lake, options: &IngestOptions) -> Result<Ingested> {
    if options.traces.is_empty() {
        return Err(Error::Usage("name at least one trace to ingest".to_owned()));
    }
    let labels = Relabelling::parse(&options.labels)?;
    let (mut transaction, staged) = ingest::stage(lake, &options.traces, options.allowed())?;
    let committed = transaction.commit(|manifest| {
        labels.apply(manifest);
        staged.apply(manifest)
    })?;
    let runs = staged.runs.iter().map(|(run, outcome)| (RunInfo::of(run, &committed.snapshot.manifest), *outcome));
    Ok(Ingested { runs: runs.collect(), warnings: committed.warnings_after(staged.warnings) })
}

impl Ingested {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let rows = self.runs.iter().map(|(run, outcome)| {
            let outcome = match outcome {
                Outcome::Added => "added",
                Outcome::Replaced => "replaced",
                Outcome::Unchanged => "unchanged",
            };
            vec![
                run.name.as_str().into(),
                outcome.into(),
                run.ranks.into(),
                run.bursts.into(),
                run.mpi_events.into(),
                run.messages.into(),
                run.counters.join(" ").into(),
            ]
        });
        let mut report = Report::with_warnings(&self.warnings);
        report.rows(&["run", "outcome", "ranks", "bursts", "mpi_events", "messages", "counters"], rows)?;
        Ok(report)
    }
}
