//! Records one run, without counters.

use super::store::{self, NewRun};
use super::{RecordOptions, RecordedRun, Recording};
use crate::commands::RunInfo;
use crate::formats::probe::settings::Settings;
use crate::ingest::source;
use crate::lake::{Lake, Manifest, Table};
use crate::recording::{Capture, Input, program};
use crate::{Error, Result, runtime};

pub(super) fn run(lake: &Lake, options: &RecordOptions) -> Result<Recording> {
    check_room(lake, options)?;
    let capture = Capture::new(lake, &Settings::default())?;
    let status = capture.run(&mut options.job(Input::Shared))?;
    // Any signal was for the program. What it recorded is still to be stored.
    runtime::interrupt(false);
    let outcome = add(lake, options, &capture).map_err(|failure| store::keep(capture, &failure));
    Ok(Recording { status, outcome })
}

/// What would keep the result out of the lake must show before a long run, not after it.
pub(crate) fn check_room(lake: &Lake, options: &RecordOptions) -> Result<()> {
    name_of_run(options, &lake.snapshot()?.manifest)?;
    lake.begin().map(drop)
}

pub(crate) fn name_of_run(options: &RecordOptions, manifest: &Manifest) -> Result<String> {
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

fn add(lake: &Lake, options: &RecordOptions, capture: &Capture) -> Result<RecordedRun> {
    let lake_name = lake.root.to_string();
    let mut recorded =
        RecordedRun { run: None, merged: None, warnings: Vec::new(), partition_events: 0, lake: lake_name };
    if !capture.review(&mut recorded.warnings)? {
        return Ok(recorded);
    }
    let name = name_of_run(options, &lake.snapshot()?.manifest)?;
    let replaces = if options.replace { std::slice::from_ref(&name) } else { &[] };
    let (manifest, warnings) =
        store::add(lake, options, capture, &NewRun { name: &name, replaces, ..NewRun::default() })?;
    let run = manifest.run(&name)?;
    recorded.run = Some(RunInfo::of(run, &manifest));
    recorded.partition_events = run.rows(Table::PartitionEvents);
    recorded.warnings.extend(warnings);
    Ok(recorded)
}
