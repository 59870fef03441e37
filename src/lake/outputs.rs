//! Keeps a user's outputs away from lakes and from the traces that they were made of.

use super::{HOME, Snapshot, Table};
use crate::store::Location;
use crate::{Error, Result};

fn inside_a_lake(output: &Location) -> Error {
    Error::file(output, "this is inside one of the lake's own folders; choose another place")
}

impl Location {
    /// Refuses a place in a folder of any lake on the disk. Other tools would take what lands there for rows.
    pub(super) fn require_outside_lakes(&self) -> Result<()> {
        let Some(path) = self.resolved_disk_path() else { return Ok(()) };
        for place in path.ancestors() {
            let name = place.file_name().and_then(|name| name.to_str()).unwrap_or_default();
            if (name == HOME || Table::named(name).is_some()) && place.with_file_name(HOME).is_dir() {
                return Err(inside_a_lake(self));
            }
        }
        Ok(())
    }
}

impl Snapshot {
    /// Refuses a place for a user's file that would harm a lake or a trace or, without `force`, any file.
    pub fn check_output(&self, output: &Location, force: bool) -> Result<()> {
        self.check_outputs(std::slice::from_ref(output), force)
    }

    pub fn check_outputs(&self, outputs: &[Location], force: bool) -> Result<()> {
        let sources = self.manifest.runs.iter().map(|run| Location::parse(&run.source, &self.lake.settings));
        let traces: Vec<Location> = sources.flatten().collect();
        for output in outputs {
            self.require_outside_tables(output)?;
            output.check_output(force, &traces)?;
        }
        Ok(())
    }

    fn require_outside_tables(&self, output: &Location) -> Result<()> {
        let mut folders = self.manifest.table_names().into_iter().chain([HOME]);
        if folders.any(|folder| output.is_within(&self.lake.root.child(folder))) {
            return Err(inside_a_lake(output));
        }
        output.require_outside_lakes()
    }
}
