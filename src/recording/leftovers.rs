//! Finds the folders that earlier recordings have left behind.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::cache;
use crate::runtime::shell_word;
use crate::{Warning, WarningKind};

pub(super) const PREFIX: &str = "burstlake-record-";
/// It has the settings. `record` holds a lock on it for as long as it uses the folder.
pub(super) const MARKER: &str = "recording.probe";

fn is_abandoned(folder: &Path) -> bool {
    let is_named = folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes()));
    if !is_named || !folder.metadata().is_ok_and(|status| cache::is_own(&status)) {
        return false;
    }
    let marker = File::options().write(true).open(folder.join(MARKER));
    marker.is_ok_and(|marker| marker.metadata().is_ok_and(|status| status.len() > 0) && marker.try_lock().is_ok())
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Nothing is deleted, because not every file system shares its locks between hosts.
pub(crate) fn warnings() -> Vec<Warning> {
    let parents = std::env::current_dir().into_iter().chain([std::env::temp_dir()]);
    let mut folders: Vec<PathBuf> = parents.flat_map(|parent| entries(&parent)).collect();
    folders.retain(|folder| is_abandoned(folder));
    folders.sort();
    folders.dedup();
    let describe = |folder: &PathBuf| {
        let name = shell_word(&folder.to_string_lossy());
        match entries(folder).any(|file| file.extension() == Some("rank".as_ref())) {
            true => format!("an earlier `record` has left {name}; add it with `burstlake ingest {name}`, or delete it"),
            false => format!("an earlier `record` has left {name}, in which no rank wrote; it can be deleted"),
        }
    };
    WarningKind::Recording.each(folders.iter().map(describe)).collect()
}
