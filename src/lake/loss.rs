//! Tells a lake that has lost its newest manifest from one in which a writer crashed.
//!
//! Both hold files that are named for a version which does not exist. After a crash they are garbage, and the writer's
//! staging folder still has them. After a loss they are the user's data, which the next commit would delete.

use std::collections::HashSet;

use super::{Lake, Snapshot, Table, sweep};
use crate::{Error, Result};

impl Lake {
    pub(super) fn lost_manifest(&self) -> Error {
        let cause = "the lake's newest manifest is missing, though the tables' files are still there; \
                     restore it, or ingest the traces into a new lake";
        Error::file(self.manifests(), cause)
    }

    /// The names of the files in all staging folders.
    fn staged_names(&self) -> Result<HashSet<String>> {
        let mut names = HashSet::new();
        for id in self.staging().list()?.common_prefixes.iter().filter_map(|folder| folder.filename()) {
            names.extend(self.staging().child(id).files()?.iter().map(|file| file.name().to_owned()));
        }
        Ok(names)
    }
}

impl Snapshot {
    pub(super) fn require_newest_manifest(&self) -> Result<()> {
        let lake = &self.lake;
        // Every commit writes a file of `runs` and deletes the one before it. While ours is there, that table tells all.
        let tables = match self.manifest.files.of(Table::Runs).first() {
            Some(runs) if lake.root.child(&runs.path).head()?.is_some() => [Table::Runs.name()].into(),
            _ => self.manifest.table_names(),
        };
        let mut later = sweep::strays(lake, &self.manifest, tables)?;
        later.retain(|stray| stray.version > self.version);
        if later.is_empty() {
            return Ok(());
        }
        let staged = lake.staged_names()?;
        for stray in later.iter().filter(|stray| !staged.contains(&stray.staged_name)) {
            // Its writer may have given up, or committed, since the file was listed.
            if stray.file.head()?.is_some() && lake.latest_version()? == self.version {
                return Err(lake.lost_manifest());
            }
        }
        Ok(())
    }
}
