//! `export`: writes the merged run, or one run, as a trace or a table.

use crate::export::{self, ExportOptions};
use crate::lake::Lake;
use crate::output::Report;
use crate::store::Location;
use crate::{Result, Warning};

/// The result of [`Lake::export`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The file that was written, or the main file of the trace.
    pub output: String,
    /// How many bursts it holds.
    pub bursts: u64,
    /// The columns of its counters.
    pub counters: Vec<String>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

impl Exported {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let Self { output, bursts, counters, warnings } = self;
        Ok(Report::saying(format!("Wrote {bursts} bursts with {} counters to {output}.", counters.len()), warnings))
    }
}

pub(super) fn run(lake: &Lake, options: &ExportOptions) -> Result<Exported> {
    let output = Location::parse(&options.output, &lake.settings)?;
    let writer = export::writer_for(&output)?;
    lake.read(|snapshot| {
        let (subject, warnings) = export::write(snapshot, options, &output, writer)?;
        Ok(Exported {
            output: output.to_string(),
            bursts: subject.table.rows(),
            counters: subject.counters.iter().map(|counter| counter.column.clone()).collect(),
            warnings,
        })
    })
}
