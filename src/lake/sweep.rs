//! Deletes files that a commit superseded or a crash left behind, and no others.

use std::collections::{BTreeSet, HashSet};

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;

use super::{Lake, Manifest, Snapshot};
use crate::store::Location;
use crate::{Error, Result, runtime};

/// A writer touches its staging folder every minute. One that has been silent for this long is dead.
const ABANDONED_AFTER_SECONDS: i64 = 15 * 60;
const VERSION_DIGITS: usize = 8;

fn is_id(text: &str) -> bool {
    text.len() == uuid::fmt::Simple::LENGTH && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// One of our files in a table's folder that the manifest does not name.
pub(super) struct Stray {
    pub file: Location,
    /// The version that it was meant for.
    pub version: u64,
    /// What it was called in its writer's staging folder.
    pub staged_name: String,
}

impl Stray {
    /// `None` if the name is not one that a commit gives.
    fn of(file: Location) -> Option<Self> {
        let (version, staged_name) = file.name().split_once('-')?;
        let is_ours = version.len() >= VERSION_DIGITS && is_id(staged_name.strip_suffix(".parquet")?);
        let version = version.parse().ok().filter(|_| is_ours)?;
        Some(Self { version, staged_name: staged_name.to_owned(), file })
    }
}

/// The path that a commit of `version` gives to a staged file.
pub(super) fn placed_path(table: &str, version: u64, staged_name: &str) -> String {
    format!("{table}/{version:0VERSION_DIGITS$}-{staged_name}")
}

pub(super) fn strays(lake: &Lake, manifest: &Manifest, tables: BTreeSet<&str>) -> Result<Vec<Stray>> {
    let named: HashSet<&str> = manifest.all_files().map(|file| file.path.as_str()).collect();
    let mut strays = Vec::new();
    for table in tables {
        let mut files = lake.root.child(table).files()?;
        files.retain(|file| !named.contains(format!("{table}/{}", file.name()).as_str()));
        strays.extend(files.into_iter().filter_map(Stray::of));
    }
    Ok(strays)
}

/// Tidies up after the commit of `new` over `old`. Gives the number of files deleted that neither names.
/// `own` is the id of the caller's transaction.
pub(super) fn sweep(new: &Snapshot, old: &Manifest, own: &str) -> Result<usize> {
    let lake = &new.lake;
    let tables = &new.manifest.table_names() | &old.table_names();
    let superseded: HashSet<_> = old.all_files().map(|file| lake.root.child(&file.path).path).collect();
    let mut leftovers = 0;
    for stray in strays(lake, &new.manifest, tables)?.iter().filter(|stray| stray.version <= new.version) {
        let is_leftover = !superseded.contains(&stray.file.path);
        if is_leftover && new.lacks_a_file_like(stray)? {
            continue;
        }
        stray.file.delete()?;
        leftovers += usize::from(is_leftover);
    }
    lake.retire_manifests(new.version)?;
    Ok(leftovers + delete_abandoned_staging(lake, own)?)
}

impl Snapshot {
    /// The stray may then be that file, under a name that damage has changed.
    fn lacks_a_file_like(&self, stray: &Stray) -> Result<bool> {
        let bytes = stray.file.head()?.map(|meta| meta.size);
        for file in self.manifest.all_files().filter(|file| Some(file.bytes) == bytes) {
            if self.lake.root.child(&file.path).head()?.is_none() {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

fn delete_abandoned_staging(lake: &Lake, own: &str) -> Result<usize> {
    let mut deleted = 0;
    let staging = lake.staging();
    // Ages are taken on the store's clock, by which our own heartbeat is now.
    let Some(now) = staging.child(own).child("alive").head()?.map(|meta| meta.last_modified) else {
        return Ok(deleted);
    };
    for id in staging.list()?.common_prefixes.iter().filter_map(|folder| folder.filename()) {
        if id == own || !is_id(id) {
            continue;
        }
        let files = staging.child(id).list()?.objects;
        let is_old = |meta: &ObjectMeta| (now - meta.last_modified).num_seconds() > ABANDONED_AFTER_SECONDS;
        if !files.is_empty() && files.iter().all(is_old) {
            delete_folder(&staging.child(id))?;
            deleted += files.len();
        }
    }
    Ok(deleted)
}

pub(super) fn delete_folder(folder: &Location) -> Result<()> {
    // `object_store` neither lists its own unfinished files nor deletes folders.
    if let Some(path) = folder.disk_path() {
        return match std::fs::remove_dir_all(path) {
            Err(cause) if cause.kind() != std::io::ErrorKind::NotFound => Err(Error::file(folder, cause)),
            _ => Ok(()),
        };
    }
    let paths = folder.store.list(Some(&folder.path)).map_ok(|meta| meta.location).boxed();
    runtime::block_on(folder.store.delete_stream(paths).try_for_each(async |_| Ok(())))
        .map_err(|cause| folder.explain(cause))
}
