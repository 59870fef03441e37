//! Records one run, without counters.

use super::store::{self, NewRun};
use super::{RecordOptions, RecordedRun, Recording, top_functions};
use crate::columnar::Columns;
use crate::commands::RunInfo;
use crate::formats::probe::settings::Settings;
use crate::ingest::source;
use crate::lake::{Lake, Manifest, Run, Table};
use crate::recording::{Capture, Input, leftovers, program};
use crate::{Error, Result, Warning, runtime};

pub(super) fn run(lake: &Lake, options: &RecordOptions) -> Result<Recording> {
    check_room(lake, options)?;
    let warnings = leftovers::warnings();
    let mut job = options.job(Input::Shared);
    let capture =
        Capture::new(lake, &job, Settings { samples: job.traces && !options.no_sampling, ..Settings::default() })?;
    let status = capture.run_beside(&mut job, || {})?;
    // Any signal was for the program. What it recorded is still to be stored.
    runtime::interrupt(false);
    let outcome = add(lake, options, &capture, status, warnings).map_err(|failure| store::keep(capture, failure));
    Ok(Recording { status, outcome })
}

/// What would keep the result out of the lake must show before a long run, not after it.
pub(crate) fn check_room(lake: &Lake, options: &RecordOptions) -> Result<()> {
    name_of_run(options, &lake.snapshot()?.manifest)?;
    lake.begin().map(drop)
}

fn name_of_run(options: &RecordOptions, manifest: &Manifest) -> Result<String> {
    let is_free = |name: &String| options.replace || manifest.run(name).is_err();
    let name = options.run.clone().unwrap_or_else(|| {
        let program = program::name(&options.command);
        let numbered = (2..).map(|number| format!("{program}-{number}"));
        std::iter::once(program.clone()).chain(numbered).find(is_free).unwrap_or_default()
    });
    source::check_name(&name)?;
    if !is_free(&name) {
        return Err(Error::Refused(format!("the lake has a run '{name}'; pass --replace, or choose another name")));
    }
    Ok(name)
}

fn add(
    lake: &Lake,
    options: &RecordOptions,
    capture: &Capture,
    status: u8,
    warnings: Vec<Warning>,
) -> Result<RecordedRun> {
    let mut recorded = RecordedRun {
        run: None,
        merged: None,
        warnings,
        partition_events: 0,
        functions: None,
        lake: lake.root.to_string(),
    };
    if !capture.review(status, &mut recorded.warnings)? {
        return Ok(recorded);
    }
    let (run, info) = store_one(lake, options, capture, |_| Vec::new(), &mut recorded.warnings)?;
    recorded.run = Some(info);
    recorded.partition_events = run.rows(Table::PartitionEvents);
    recorded.set_functions(top_functions(lake, &run));
    Ok(recorded)
}

/// Adds a capture as one run. `tables` gives, for the run's name, what it has beyond the probe's records.
pub(crate) fn store_one(
    lake: &Lake,
    options: &RecordOptions,
    capture: &Capture,
    tables: impl Fn(&str) -> Vec<(Table, Columns)>,
    warnings: &mut Vec<Warning>,
) -> Result<(Run, RunInfo)> {
    let name_in = |manifest: &Manifest| name_of_run(options, manifest);
    let replaces = Vec::from_iter(options.replace.then(|| name_in(&Manifest::default())).transpose()?);
    let new = NewRun { replaces: &replaces, ..NewRun::default() };
    let stored = store::add(lake, options, capture, &new, name_in, tables)?;
    warnings.extend(stored.warnings);
    let run = stored.manifest.run(&stored.name)?;
    Ok((run.clone(), RunInfo::of(run, &stored.manifest)))
}
