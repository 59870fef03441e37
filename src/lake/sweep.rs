//! Deletes files that a commit superseded or a crash left behind, and no others.

use std::collections::HashSet;

use futures::{StreamExt, TryStreamExt};
use object_store::ObjectMeta;

use super::{Lake, Manifest, Table};
use crate::store::Location;
use crate::{Error, Result, runtime};

/// A writer touches its staging folder every minute. One that has been silent for this long is dead.
const ABANDONED_AFTER_SECONDS: i64 = 15 * 60;

fn is_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Our files in the tables' folders that `manifest` does not name, each with the version that it was meant for.
pub(super) fn strays(lake: &Lake, manifest: &Manifest) -> Result<Vec<(u64, Location)>> {
    let named: HashSet<&str> = manifest.all_files().map(|(_, file)| file.path.as_str()).collect();
    let mut strays = Vec::new();
    for table in Table::ALL.map(Table::name) {
        for file in lake.root.child(table).files()? {
            let ours = file.name().strip_suffix(".parquet").and_then(|stem| stem.split_once('-'));
            let version =
                ours.filter(|(version, id)| version.len() >= 8 && is_id(id)).and_then(|(v, _)| v.parse().ok());
            if let Some(version) = version.filter(|_| !named.contains(format!("{table}/{}", file.name()).as_str())) {
                strays.push((version, file));
            }
        }
    }
    Ok(strays)
}

/// Returns the number of files deleted. `own` is the id of the caller's transaction.
pub(super) fn sweep(lake: &Lake, version: u64, manifest: &Manifest, own: &str) -> Result<usize> {
    let mut deleted = 0;
    for (_, file) in strays(lake, manifest)?.iter().filter(|(meant_for, _)| *meant_for <= version) {
        file.delete()?;
        deleted += 1;
    }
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
