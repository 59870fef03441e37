//! `remove` and `clean`: take runs out of a lake, and tidy up after crashes.

use crate::lake::Lake;
use crate::output::Report;
use crate::{Result, Warning};

/// The result of [`Lake::remove`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Removed {
    /// The names of the runs.
    pub runs: Vec<String>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

/// The result of [`Lake::clean`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cleaned {
    /// How many files were deleted.
    pub deleted: u64,
    /// What the user should know.
    pub warnings: Vec<Warning>,
}

pub(super) fn remove(lake: &Lake, runs: &[String]) -> Result<Removed> {
    lake.snapshot()?.require_lake()?;
    let committed = lake.begin()?.commit(|manifest| {
        for name in runs {
            manifest.run(name)?;
        }
        manifest.runs.retain(|run| !runs.contains(&run.name));
        // With no run left, no merge could ever replace the stale one.
        if manifest.runs.is_empty() {
            manifest.merge = None;
        }
        Ok(())
    })?;
    Ok(Removed { runs: runs.to_vec(), warnings: committed.warnings_after(Vec::new()) })
}

pub(super) fn clean(lake: &Lake) -> Result<Cleaned> {
    lake.snapshot()?.require_lake()?;
    let committed = lake.begin()?.commit(|_| Ok(()))?;
    Ok(Cleaned { deleted: committed.deleted as u64, warnings: committed.warnings })
}

impl Removed {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::saying(format!("Removed {}.", self.runs.join(", ")), &self.warnings))
    }
}

impl Cleaned {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        Ok(Report::saying(format!("Deleted {} leftover files.", self.deleted), &self.warnings))
    }
}
