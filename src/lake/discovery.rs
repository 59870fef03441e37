//! Finds the lakes below a folder or a prefix.

use std::collections::HashSet;
use std::path::Path;

use super::{HOME, Lake, Table};
use crate::runtime::parallel_map;
use crate::store::Location;
use crate::{Error, Result};

/// These threads only wait for the store.
pub(super) const REQUESTS_IN_FLIGHT: usize = 16;
/// A search that only improves a message goes no deeper.
const DEPTH_OF_GLANCE: usize = 4;

/// What lies directly in a folder, but for hidden ones. Those may be backups or snapshots, which would count a lake again.
#[derive(Default)]
struct Content {
    folders: Vec<String>,
    /// Links that lead nowhere, as to a disk that is not mounted.
    lost: Vec<String>,
}

impl Content {
    fn of(folder: &Location) -> Result<Self> {
        let mut content = match folder.disk_path() {
            Some(path) => Self::on_disk(&path).map_err(|cause| Error::file(folder, cause))?,
            None => {
                let prefixes = folder.list()?.common_prefixes;
                let folders = prefixes.iter().filter_map(|own| own.filename()).map(Into::into).collect();
                Self { folders, lost: Vec::new() }
            }
        };
        content.folders.retain(|name| !name.starts_with('.'));
        content.lost.retain(|name| !name.starts_with('.'));
        Ok(content)
    }

    /// The store's own listing looks at each entry, which takes many times as long.
    fn on_disk(folder: &Path) -> std::io::Result<Self> {
        let mut content = Self::default();
        if !folder.is_dir() {
            return Ok(content);
        }
        for entry in folder.read_dir()? {
            let entry = entry?;
            let (name, kind) = (entry.file_name().to_string_lossy().into_owned(), entry.file_type()?);
            if kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()) {
                content.folders.push(name);
            } else if kind.is_symlink() && !entry.path().exists() {
                content.lost.push(name);
            }
        }
        Ok(content)
    }

    /// One that has lost its manifests is a damaged lake, and must not be passed over.
    fn is_lake(&self) -> bool {
        let has = |name: &str| self.folders.iter().any(|own| own == name);
        let has_table = |table: &Table| has(table.name());
        let has_bursts =
            has_table(&Table::Bursts) && [Table::Runs, Table::Merged, Table::Threads].iter().any(has_table);
        has(HOME) || has_bursts || [Table::Runs, Table::Counters, Table::Threads].iter().all(has_table)
    }
}

impl Lake {
    /// The path of each from here, in order. There are none if this is a lake itself.
    pub(super) fn lakes_below(&self, max_depth: usize) -> Result<Vec<String>> {
        let top = Content::of(&self.root)?;
        if top.is_lake() {
            return Ok(Vec::new());
        }
        let Content { folders: mut level, mut lost } = top;
        let (mut lakes, mut links) = (Vec::new(), Vec::new());
        let mut seen = HashSet::from([self.root.resolved_disk_path()]);
        let workers = if self.root.disk_path().is_some() { 1 } else { REQUESTS_IN_FLIGHT };
        for _ in 0..max_depth {
            // A link may lead to a folder that is here too. That keeps its own name, so links come last.
            let is_link = |path: &String| self.root.child(path).disk_path().is_some_and(|own| own.is_symlink());
            links.extend(level.extract_if(.., |path| is_link(path)));
            if level.is_empty() {
                level = std::mem::take(&mut links);
            }
            if level.is_empty() {
                break;
            }
            level.sort();
            level.retain(|path| self.root.child(path).resolved_disk_path().is_none_or(|own| seen.insert(Some(own))));
            let contents = parallel_map(workers, &level, |path| Content::of(&self.root.child(path)))?;
            for (path, mut content) in std::mem::take(&mut level).into_iter().zip(contents) {
                if content.is_lake() {
                    content.folders.retain(|name| name != HOME && Table::named(name).is_none());
                    lakes.push(path.clone());
                }
                level.extend(content.folders.iter().map(|name| format!("{path}/{name}")));
                lost.extend(content.lost.iter().map(|name| format!("{path}/{name}")));
            }
        }
        // Beside lakes, such a link may well have been one. It is then named as one that cannot be read.
        lost.retain(|link| !lakes.iter().any(|lake| Path::new(link).starts_with(lake)));
        if !lakes.is_empty() {
            lakes.extend(lost);
        }
        lakes.sort();
        Ok(lakes)
    }

    /// For a command that needs one lake, and has found none here.
    pub(super) fn refuse_campaign(&self) -> Result<()> {
        let lakes = self.lakes_below(DEPTH_OF_GLANCE).unwrap_or_default();
        let Some(first) = lakes.first() else { return Ok(()) };
        let cause = format!(
            "this is a campaign, which only `sql`, `info`, `dataset` and `efficiency` take; give --lake one of its lakes, \
             such as {}, or a new one",
            self.root.child(first)
        );
        Err(Error::file(&self.root, cause))
    }
}
