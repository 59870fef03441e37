//! Finds the lakes below a folder or a prefix.

use std::collections::HashSet;

use super::{HOME, Lake, Table};
use crate::runtime::parallel_map;
use crate::store::Location;
use crate::{Error, Result};

/// These threads only wait for the store.
pub(super) const REQUESTS_IN_FLIGHT: usize = 16;
/// A search that only improves a message goes no deeper.
const DEPTH_OF_GLANCE: usize = 3;

enum Content {
    Lake,
    Folders(Vec<String>),
}

fn content_of(folder: &Location) -> Result<Content> {
    // A listing of a disk looks at each entry, which takes many times as long.
    if folder.disk_path().is_some_and(|path| path.join(HOME).is_dir()) {
        return Ok(Content::Lake);
    }
    let entries = folder.list()?;
    let names: Vec<String> = entries.common_prefixes.iter().filter_map(|own| own.filename()).map(Into::into).collect();
    let has = |name: &str| names.iter().any(|own| own == name);
    // One that has lost its manifests is a damaged lake, and must not be passed over.
    let is_lake = has(HOME) || [Table::Runs, Table::Counters, Table::Threads].iter().all(|table| has(table.name()));
    Ok(if is_lake { Content::Lake } else { Content::Folders(names) })
}

impl Lake {
    /// The path of each from here, in order. There are none below a lake.
    pub(super) fn lakes_below(&self, max_depth: usize) -> Result<Vec<String>> {
        let Content::Folders(mut level) = content_of(&self.root)? else { return Ok(Vec::new()) };
        let mut lakes = Vec::new();
        let mut seen = HashSet::from([self.root.resolved_disk_path()]);
        let workers = if self.root.disk_path().is_some() { 1 } else { REQUESTS_IN_FLIGHT };
        for _ in 0..max_depth {
            // Two links may lead to one folder. It keeps its own name, if that is here.
            let is_link = |path: &String| self.root.child(path).disk_path().is_some_and(|own| own.is_symlink());
            level.sort_by_cached_key(|path| (is_link(path), path.clone()));
            level.retain(|path| self.root.child(path).resolved_disk_path().is_none_or(|own| seen.insert(Some(own))));
            if level.is_empty() {
                break;
            }
            let contents = parallel_map(workers, &level, |path| content_of(&self.root.child(path)))?;
            for (path, content) in std::mem::take(&mut level).into_iter().zip(contents) {
                match content {
                    Content::Lake => lakes.push(path),
                    // Such as a file system's snapshots, which would count each lake again.
                    Content::Folders(_) if self.root.child(&path).name().starts_with('.') => {}
                    Content::Folders(names) => level.extend(names.iter().map(|name| format!("{path}/{name}"))),
                }
            }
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
