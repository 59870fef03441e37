//! Takes runs out of a lake, and cleans up after crashes.

use crate::{Lake, Report, Result};

/// Takes runs out of the lake: all of them, or on a failure none.
pub fn remove(lake: &Lake, runs: &[String]) -> Result<Report> {
    lake.snapshot()?.require_lake()?;
    let committed = lake.begin()?.commit(|manifest| {
        runs.iter().try_for_each(|name| manifest.run(name).map(drop))?;
        manifest.runs.retain(|run| !runs.contains(&run.name));
        // With no run left, no merge could ever replace the stale one.
        manifest.merge.take_if(|_| manifest.runs.is_empty());
        Ok(())
    })?;
    let mut report = Report::default();
    report.text(format!("Removed {}.", runs.join(", ")));
    report.warnings = committed.warnings;
    report.warnings.extend(committed.snapshot.manifest.staleness());
    Ok(report)
}

/// Deletes the files that crashed writers left behind. Every change to a lake does so too.
pub fn clean(lake: &Lake) -> Result<Report> {
    lake.snapshot()?.require_lake()?;
    let committed = lake.begin()?.commit(|_| Ok(()))?;
    let mut report = Report::default();
    report.text(format!("Deleted {} leftover files.", committed.deleted));
    report.warnings = committed.warnings;
    Ok(report)
}
