//! Adds what the probe wrote to the lake.

use super::RecordOptions;
use crate::columnar::Columns;
use crate::ingest::source::Source;
use crate::ingest::{self, Allowed};
use crate::lake::labels::{PROCESSOR, PROGRAM, Relabelling};
use crate::lake::{BASIS, Lake, Manifest, OUTCOMES, Table};
use crate::recording::basis::Basis;
use crate::recording::{Capture, program, secrets};
use crate::runtime::shell_word;
use crate::{Error, Result, Warning};

/// The run that a capture is to become.
#[derive(Default)]
pub(super) struct NewRun<'a> {
    /// The mark of its series, and what it was made from.
    pub series: Option<(&'a str, &'a Basis)>,
    pub changed_input: Option<&'a str>,
    /// Others will follow its outcomes.
    pub leads: bool,
    /// The runs that go as it comes.
    pub replaces: &'a [String],
}

pub(super) struct Stored {
    pub name: String,
    pub manifest: Manifest,
    pub warnings: Vec<Warning>,
}

/// `name_in` gives the run a name that is free, and is asked again if another writer takes that first. `tables` gives, for
/// that name, what the run has beyond the probe's records.
pub(super) fn add(
    lake: &Lake,
    options: &RecordOptions,
    capture: &Capture,
    new: &NewRun,
    name_in: impl Fn(&Manifest) -> Result<String>,
    tables: impl Fn(&str) -> Vec<(Table, Columns)>,
) -> Result<Stored> {
    let mut name = name_in(&lake.snapshot()?.manifest)?;
    loop {
        let failure = match add_as(lake, options, capture, new, &name, &tables(&name)) {
            Ok(stored) => return Ok(stored),
            Err(failure) => failure,
        };
        match lake.snapshot().and_then(|snapshot| name_in(&snapshot.manifest)) {
            Ok(other) if other != name => name = other,
            _ => return Err(failure),
        }
    }
}

fn add_as(
    lake: &Lake,
    options: &RecordOptions,
    capture: &Capture,
    new: &NewRun,
    name: &str,
    tables: &[(Table, Columns)],
) -> Result<Stored> {
    let source = Source::new(name.to_owned(), capture.marker.clone())?.about_to_be_deleted();
    let allowed = Allowed { replacing: new.replaces.iter().any(|other| other == name), truncated: false };
    let (mut transaction, mut staged) = ingest::stage_sources(lake, &[source], allowed, Vec::new())?;
    let (run, _) = &mut staged.runs[0];
    run.source = secrets::command_line(&options.command);
    run.changed_input = new.changed_input.map(str::to_owned);
    if let Some((mark, basis)) = new.series {
        run.series = Some(mark.to_owned());
        run.files.0.insert(BASIS.to_owned(), vec![basis.save(&transaction.staging)?]);
    }
    if new.leads {
        run.files.0.insert(OUTCOMES.to_owned(), vec![capture.save_outcomes(&transaction.staging)?]);
    }
    for (table, columns) in tables {
        run.files.of_mut(*table).push(transaction.staging.write(*table, columns)?);
    }
    let found = [(PROGRAM, Some(program::name(&options.command))), (PROCESSOR, capture.processor())];
    let labels = Relabelling::parse(&options.labels)?;
    let committed = transaction.commit(|manifest| {
        manifest.runs.retain(|run| run.name == name || !new.replaces.contains(&run.name));
        staged.apply(manifest)?;
        // A series is about to become the merge.
        let is_base = new.series.is_some() || manifest.base().is_none_or(|base| base.name == name);
        for (key, value) in &found {
            value.iter().for_each(|value| manifest.suggest_label(key, value, is_base));
        }
        labels.apply(manifest);
        Ok(())
    })?;
    let warnings = committed.warnings_after(staged.warnings);
    Ok(Stored { name: name.to_owned(), manifest: committed.snapshot.manifest, warnings })
}

/// Leaves the capture on the disk, and adds to the failure how to get at it.
pub(super) fn keep(capture: Capture, failure: Error) -> Error {
    let folder = shell_word(&capture.keep().to_string_lossy());
    failure.with_advice(format!("The recording is kept. To add it later: burstlake ingest {folder}"))
}
