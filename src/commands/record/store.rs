//! Adds what the probe wrote to the lake.

use super::RecordOptions;
use crate::columnar::Columns;
use crate::ingest::source::Source;
use crate::ingest::{self, Allowed};
use crate::lake::{Lake, Manifest, OUTCOMES, Table};
use crate::recording::Capture;
use crate::runtime::shell_word;
use crate::{Error, Result, Warning};

/// The run that a capture is to become.
#[derive(Default)]
pub(crate) struct NewRun<'a> {
    pub name: &'a str,
    pub series: Option<&'a str>,
    /// Others will follow its outcomes.
    pub leads: bool,
    /// The runs that go as it comes.
    pub replaces: &'a [String],
    /// What it has beyond the probe's records.
    pub tables: Vec<(Table, Columns)>,
}

/// Gives the lake's new manifest, and warnings.
pub(crate) fn add(
    lake: &Lake,
    options: &RecordOptions,
    capture: &Capture,
    new: &NewRun,
) -> Result<(Manifest, Vec<Warning>)> {
    let source = Source::new(new.name.to_owned(), capture.marker.clone())?.about_to_be_deleted();
    let allowed = Allowed { replacing: new.replaces.iter().any(|name| name == new.name), truncated: false };
    let (mut transaction, mut staged) = ingest::stage_sources(lake, &[source], allowed, Vec::new())?;
    let words: Vec<String> = options.command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
    let (run, _) = &mut staged.runs[0];
    run.source = words.join(" ");
    run.series = new.series.map(str::to_owned);
    if new.leads {
        run.files.0.insert(OUTCOMES.to_owned(), vec![capture.save_outcomes(&transaction.staging)?]);
    }
    for (table, columns) in &new.tables {
        run.files.of_mut(*table).push(transaction.staging.write(*table, columns)?);
    }
    let committed = transaction.commit(|manifest| {
        manifest.runs.retain(|run| run.name == new.name || !new.replaces.contains(&run.name));
        staged.apply(manifest)
    })?;
    let warnings = committed.warnings_after(staged.warnings);
    Ok((committed.snapshot.manifest, warnings))
}

/// Leaves the capture on the disk, and adds to the failure how to get at it.
pub(super) fn keep(capture: Capture, failure: Error) -> Error {
    let folder = shell_word(&capture.keep().to_string_lossy());
    failure.with_advice(format!("The recording is kept. To add it later: burstlake ingest {folder}"))
}
