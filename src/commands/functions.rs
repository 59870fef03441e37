//! Each command as a function that gives only what the command prints.

use std::io::Write;

use super::{
    DatasetOptions, DiffOptions, EfficiencyOptions, ExportOptions, InfoOptions, IngestOptions, MergeOptions,
    PackOptions, PlanOptions, RecordOptions, Recording, ReportOptions, RunOptions, SqlOptions, WaitsOptions,
};
use crate::Result;
use crate::lake::Lake;
use crate::output::Report;

/// [`Lake::ingest`], as a report.
pub fn ingest(lake: &Lake, options: &IngestOptions) -> Result<Report> {
    lake.ingest(options)?.to_report()
}

/// [`Lake::merge`], as a report.
pub fn merge(lake: &Lake, options: &MergeOptions) -> Result<Report> {
    lake.merge(options)?.to_report()
}

/// [`Lake::sql`], as a report.
pub fn sql(lake: &Lake, options: &SqlOptions, out: &mut (dyn Write + Send)) -> Result<Report> {
    lake.sql(options, out)?.to_report()
}

/// [`Lake::info`], as a report.
pub fn info(lake: &Lake, options: &InfoOptions) -> Result<Report> {
    lake.info(options)?.to_report()
}

/// [`Lake::validate`], as a report.
pub fn validate(lake: &Lake) -> Result<Report> {
    lake.validate()?.to_report()
}

/// [`Lake::report`], as a report.
pub fn report(lake: &Lake, options: &ReportOptions) -> Result<Report> {
    lake.report(options)?.to_report()
}

/// [`Lake::export`], as a report.
pub fn export(lake: &Lake, options: &ExportOptions) -> Result<Report> {
    lake.export(options)?.to_report()
}

/// [`Lake::plan`], as a report.
pub fn plan(lake: &Lake, options: &PlanOptions) -> Result<Report> {
    lake.plan(options)?.to_report()
}

/// [`Lake::waits`], as a report.
pub fn waits(lake: &Lake, options: &WaitsOptions) -> Result<Report> {
    lake.waits(options)?.to_report()
}

/// [`Lake::efficiency`] of whole runs, as a report.
pub fn efficiency(lake: &Lake, options: &RunOptions) -> Result<Report> {
    lake.efficiency(&EfficiencyOptions { runs: options.clone(), ..EfficiencyOptions::default() })?.to_report()
}

/// [`Lake::diff`], as a report.
pub fn diff(lake: &Lake, options: &DiffOptions) -> Result<Report> {
    lake.diff(options)?.to_report()
}

/// [`Lake::patterns`], as a report.
pub fn patterns(lake: &Lake, options: &RunOptions) -> Result<Report> {
    lake.patterns(options)?.to_report()
}

/// [`Lake::pack`], as a report.
pub fn pack(lake: &Lake, options: &PackOptions) -> Result<Report> {
    lake.pack(options)?.to_report()
}

/// [`Lake::remove`], as a report.
pub fn remove(lake: &Lake, runs: &[String]) -> Result<Report> {
    lake.remove(runs)?.to_report()
}

/// [`Lake::clean`], as a report.
pub fn clean(lake: &Lake) -> Result<Report> {
    lake.clean()?.to_report()
}

/// [`Lake::dataset`], as a report.
pub fn dataset(lakes: &[Lake], options: &DatasetOptions) -> Result<Report> {
    Lake::dataset(lakes, options)?.to_report()
}

/// How a recorded command ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The command's exit status, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// What was added to the lake, or why that failed.
    pub outcome: Result<Report>,
}

/// [`Lake::record`], with its outcome as a report.
pub fn record(lake: &Lake, options: &RecordOptions) -> Result<Recorded> {
    let Recording { status, outcome } = lake.record(options)?;
    Ok(Recorded { status, outcome: outcome.and_then(|added| added.to_report()) })
}
