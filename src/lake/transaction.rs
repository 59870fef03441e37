//! Changes a lake in one step.
//!
//! New files are written to a staging folder. A commit links them into the tables' folders under names that carry
//! the version that it hopes to become, and then creates that version's manifest if no other writer has. A writer
//! that loses starts over from its staged files. So a file that is named for a version which exists without it is
//! garbage for certain, and the sweep needs no guess about who is still alive.

use std::path::{Path, PathBuf};
use std::time::Duration;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::SchemaRef;
use object_store::ObjectStoreExt;
use uuid::Uuid;

use super::versions::FORMAT_VERSION;
use super::{DataFile, HOME, Lake, Manifest, Snapshot, Table, TableWriter, sweep};
use crate::runtime::{self, progress};
use crate::store::Location;
use crate::{Error, Result, Warning, WarningKind};

const HEARTBEAT: Duration = Duration::from_secs(60);
/// These threads only wait for the store.
const LINKS_IN_FLIGHT: usize = 8;
const NEEDS_CONDITION: &str = "a lake on S3 needs conditional writes (If-None-Match)";

pub(crate) struct Transaction {
    pub staging: Staging,
    heartbeat: tokio::task::JoinHandle<()>,
    /// The folders on disk that did not exist before, innermost first.
    new_folders: Vec<PathBuf>,
    /// Files of a commit that may have failed lie in the tables' folders. The staging folder shows that they are ours.
    has_left_files: bool,
}

impl Lake {
    pub(crate) fn begin(&self) -> Result<Transaction> {
        let entries = self.root.list()?;
        let is_ours = entries.common_prefixes.iter().any(|folder| folder.filename() == Some(HOME));
        // Some S3 tools mark an empty folder with an object of its own name.
        let holds_files = entries.objects.iter().any(|object| object.location != self.root.path);
        if !is_ours && (holds_files || !entries.common_prefixes.is_empty()) {
            self.refuse_campaign()?;
            return Err(Error::file(
                &self.root,
                "this folder holds other things and no lake; give --lake a new or empty one",
            ));
        }
        self.root.require_outside_lakes()?;
        self.snapshot()?.require_writable()?;
        let id = Uuid::new_v4().simple().to_string();
        let staging = self.staging().disk_path();
        let new_folders = staging.iter().flat_map(|path| path.ancestors()).take_while(|path| !path.exists());
        let new_folders = new_folders.map(PathBuf::from).collect();
        let alive = self.staging().child(&id).child("alive");
        let (store, path) = (alive.store.clone(), alive.path.clone());
        let heartbeat = runtime::spawn(async move {
            loop {
                tokio::time::sleep(HEARTBEAT).await;
                // A store that keeps failing also fails the work itself, which reports it.
                let _ = store.put(&path, "".into()).await;
            }
        });
        let transaction =
            Transaction { staging: Staging { lake: self.clone(), id }, heartbeat, new_folders, has_left_files: false };
        alive.call(alive.store.put(&alive.path, "".into())).map_err(|failure| match failure {
            Error::File { cause, .. } => Error::file(&self.root, format!("cannot write here: {cause}")),
            other => other,
        })?;
        if let Some(file) = alive.disk_path() {
            require_hard_links(&file).map_err(|cause| Error::file(&self.root, cause))?;
        } else if let Some(fault) = transaction.staging.folder().child("trial").fault_of_create()? {
            let cause = format!("{NEEDS_CONDITION}, and this store {fault}; use another, or a disk");
            return Err(Error::file(&self.root, cause));
        }
        Ok(transaction)
    }
}

/// A commit links files into other folders. A file system that cannot is to be refused before the work, not after it.
fn require_hard_links(file: &Path) -> Result<(), String> {
    let folder =
        tempfile::tempdir_in(file.with_file_name("")).map_err(|cause| format!("cannot write here: {cause}"))?;
    std::fs::hard_link(file, folder.path().join("link")).map_err(|cause| {
        format!("this file system has no hard links between folders, which a lake needs ({cause}); use another, or S3")
    })
}

/// Where one transaction's files wait for its commit. Any process that knows the id can add to them.
pub(crate) struct Staging {
    pub lake: Lake,
    pub id: String,
}

impl Staging {
    fn path(&self) -> String {
        format!("{HOME}/staging/{}", self.id)
    }

    pub fn folder(&self) -> Location {
        self.lake.root.child(&self.path())
    }

    /// Starts a file, which counts once a committed manifest names it.
    pub fn writer(&self, schema: SchemaRef) -> Result<TableWriter> {
        TableWriter::new(&self.lake.root, format!("{}/{}.parquet", self.path(), Uuid::new_v4().simple()), schema)
    }

    /// Writes a small table that has no counters, as one file.
    pub fn write(&self, table: Table, columns: &[(&str, ArrayRef)]) -> Result<DataFile> {
        let mut writer = self.writer(table.schema([]))?;
        writer.write(columns)?;
        writer.finish()
    }
}

impl Transaction {
    /// Applies `change` to the newest manifest and commits the result, as often as it takes to beat other writers.
    pub fn commit(&mut self, change: impl Fn(&mut Manifest) -> Result<()>) -> Result<Committed> {
        let _bar = progress::bar("committing", None);
        // Each attempt is for a later version than the last, so the attempts end with the other writers.
        let mut lost_version = 0;
        loop {
            let old = self.staging.lake.snapshot()?;
            if old.version < lost_version {
                let cause = "the store does not list a manifest that it has; a lake needs listings that are up to date";
                return Err(Error::file(self.staging.lake.manifest_file(lost_version), cause));
            }
            old.require_writable()?;
            let mut new = old.clone();
            change(&mut new.manifest)?;
            if new.manifest != old.manifest || old.has_unsettled_files()? {
                new.version += 1;
                if !self.try_commit(new.version, &mut new.manifest)? {
                    lost_version = new.version;
                    continue;
                }
            }
            let mut committed = Committed { snapshot: new, deleted: 0, warnings: Vec::new() };
            match sweep::sweep(&committed.snapshot, &old.manifest, &self.staging.id) {
                Ok(deleted) => committed.deleted = deleted,
                Err(cause) => {
                    let warning = format!("old files may be left in the lake, so run `burstlake clean`: {cause}");
                    committed.warnings.push(WarningKind::Lake.says(warning));
                }
            }
            return Ok(committed);
        }
    }

    /// `false` if another writer took the version first.
    fn try_commit(&mut self, version: u64, manifest: &mut Manifest) -> Result<bool> {
        manifest.format_version = FORMAT_VERSION;
        manifest.transaction = self.staging.id.clone();
        manifest.write_catalog(&self.staging)?;
        let mut placed = Vec::new();
        let outcome = match self.place_files(version, manifest, &mut placed) {
            Ok(()) => self.publish(version, manifest),
            // The winner's sweep may have deleted a file between its placing and its sync.
            Err(_) if self.staging.lake.latest_version().is_ok_and(|latest| latest >= version) => Outcome::Lost,
            Err(failure) => Outcome::Failed(failure),
        };
        // What cannot be deleted now is garbage to the next commit's sweep.
        let take_back = || placed.iter().try_for_each(Location::delete);
        match outcome {
            Outcome::Won => Ok(true),
            Outcome::Lost => {
                let _ = take_back();
                Ok(false)
            }
            Outcome::Failed(failure) => {
                self.has_left_files = take_back().is_err();
                Err(failure)
            }
            Outcome::Unknown(failure) => {
                self.has_left_files = true;
                Err(failure)
            }
        }
    }

    fn place_files(&self, version: u64, manifest: &mut Manifest, placed: &mut Vec<Location>) -> Result<()> {
        let root = &self.staging.lake.root;
        let prefix = self.staging.path() + "/";
        let mut moves = Vec::new();
        for (table, files) in manifest.file_lists_mut().flat_map(|files| &mut files.0) {
            for file in files {
                let Some(name) = file.path.strip_prefix(&prefix) else { continue };
                let path = sweep::placed_path(table, version, name);
                moves.push((root.child(&file.path), root.child(&path), file.bytes));
                file.path = path;
            }
        }
        placed.extend(moves.iter().map(|(_, to, _)| to.clone()));
        // After a power cut, the staging folder must still show that the files below were never committed.
        [self.staging.folder(), self.staging.lake.staging(), root.child(HOME)].iter().try_for_each(Location::sync)?;
        runtime::parallel_map(LINKS_IN_FLIGHT, &moves, |(from, to, bytes)| {
            from.sync()?;
            runtime::block_on(to.link_to(from, *bytes)).map_err(|cause| to.explain(cause))
        })?;
        let mut folders: Vec<Location> = placed.iter().map(Location::parent).collect();
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        folders.dedup_by(|a, b| a.path == b.path);
        folders.iter().chain([root]).try_for_each(Location::sync)?;
        runtime::check_interrupt()
    }

    fn publish(&self, version: u64, manifest: &Manifest) -> Outcome {
        let file = self.staging.lake.manifest_file(version);
        let json = match manifest.to_sealed_json() {
            Ok(json) => json,
            Err(cause) => return Outcome::Failed(Error::file(file, cause)),
        };
        let created = if file.disk_path().is_some() {
            // The content must be on the disk before it has its name.
            let draft = self.staging.folder().child(&format!("{version}.json"));
            let bytes = json.len() as u64;
            if let Err(failure) = draft.write(json) {
                return Outcome::Failed(failure);
            }
            runtime::block_on(file.link_to(&draft, bytes))
        } else {
            runtime::block_on(file.create(json.into()))
        };
        // A request can fail and yet have been carried out, so only the store can say who won.
        if let Err(cause) = created {
            let was_refused = matches!(cause, object_store::Error::AlreadyExists { .. });
            match self.staging.lake.transaction_of(version) {
                Ok(Some(winner)) if winner == self.staging.id => {}
                Ok(Some(_)) => return Outcome::Lost,
                Ok(None) if file.disk_path().is_some() => return Outcome::Failed(file.explain(cause)),
                // What is in the way may be a request of ours that is still under way.
                Ok(None) if was_refused => {
                    let cause = format!("{NEEDS_CONDITION}, and this store keeps refusing one for a name that is free");
                    return Outcome::Unknown(Error::file(file, cause));
                }
                Ok(None) | Err(_) => return Outcome::Unknown(file.explain(cause)),
            }
        }
        let folders = [file.parent(), self.staging.lake.root.child(HOME)];
        folders.iter().try_for_each(Location::sync).map_or_else(Outcome::Unknown, |()| Outcome::Won)
    }
}

impl Snapshot {
    /// Files that are named for the next version may be a live writer's. Only taking that version settles it.
    fn has_unsettled_files(&self) -> Result<bool> {
        let strays = sweep::strays(&self.lake, &self.manifest, self.manifest.table_names())?;
        Ok(strays.iter().any(|stray| stray.version > self.version))
    }
}

enum Outcome {
    Won,
    Lost,
    Failed(Error),
    /// The manifest may exist, so the files that it names must stay.
    Unknown(Error),
}

pub(crate) struct Committed {
    pub snapshot: Snapshot,
    /// How many files the sweep deleted that this commit did not supersede.
    pub deleted: usize,
    pub warnings: Vec<Warning>,
}

impl Committed {
    /// Those of the work, then those of the commit, and last whether it has left the merge stale.
    pub fn warnings_after(&self, earlier: Vec<Warning>) -> Vec<Warning> {
        let mut warnings = [earlier, self.warnings.clone()].concat();
        warnings.extend(self.snapshot.manifest.staleness());
        warnings.dedup();
        warnings
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.heartbeat.abort();
        // A later sweep deletes what is left here.
        if self.has_left_files {
            return;
        }
        let _ = sweep::delete_folder(&self.staging.folder());
        // A first command that fails leaves no empty lake behind. Folders that are in use refuse to go.
        let _ = self.new_folders.iter().try_for_each(std::fs::remove_dir);
    }
}
