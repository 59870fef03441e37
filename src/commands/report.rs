//! `report`: writes one page of pictures.

use crate::lake::Lake;
use crate::output::Report;
use crate::report::{self, ReportOptions};
use crate::store::Location;
use crate::{Result, Warning};

/// The result of [`Lake::report`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Pictured {
    /// The page that was written.
    pub output: String,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

impl Pictured {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::saying(format!("Wrote {}. It opens in a browser, with no network.", self.output), &self.warnings))
    }
}

pub(super) fn run(lake: &Lake, options: &ReportOptions) -> Result<Pictured> {
    let output = Location::parse(&options.output, &lake.settings)?;
    let warnings = lake.read(|snapshot| {
        snapshot.check_output(&output, options.force)?;
        let (page, warnings) = report::draw(snapshot, options)?;
        output.write(page)?;
        Ok(warnings)
    })?;
    Ok(Pictured { output: output.to_string(), warnings })
}
