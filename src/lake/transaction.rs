//! Changes a lake in one step.
//!
//! New files are written to a staging folder. A commit links them into the tables' folders under names that carry
//! the version that it hopes to become, and then creates that version's manifest if no other writer has. A writer
//! that loses starts over from its staged files. So a file that is named for a version which exists without it is
//! garbage for certain, and the sweep needs no guess about who is still alive.

use std::path::PathBuf;
use std::time::Duration;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use object_store::{ObjectStoreExt, PutMode};
use uuid::Uuid;

use super::manifest::FORMAT_VERSION;
use super::{DataFile, HOME, Lake, Manifest, Snapshot, Table, TableWriter, sweep};
use crate::store::Location;
use crate::{Error, Result, progress, runtime};

const HEARTBEAT: Duration = Duration::from_secs(60);

pub(crate) struct Transaction {
    pub staging: Staging,
    heartbeat: tokio::task::JoinHandle<()>,
    /// The folders on disk that did not exist before, innermost first.
    new_folders: Vec<PathBuf>,
}

impl Lake {
    pub(crate) fn begin(&self) -> Result<Transaction> {
        let entries = self.root.list()?;
        let is_ours = entries.common_prefixes.iter().any(|folder| folder.filename() == Some(HOME));
        // Some S3 tools mark an empty folder with an object of its own name.
        let holds_files = entries.objects.iter().any(|object| object.location != self.root.path);
        if !is_ours && (holds_files || !entries.common_prefixes.is_empty()) {
            return Err(Error::file(
                &self.root,
                "this folder holds other things and no lake; give --lake a new or empty one",
            ));
        }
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
        let transaction = Transaction { staging: Staging { lake: self.clone(), id }, heartbeat, new_folders };
        alive.call(alive.store.put(&alive.path, "".into())).map_err(|failure| match failure {
            Error::File { cause, .. } => Error::file(&self.root, format!("cannot write here: {cause}")),
            other => other,
        })?;
        Ok(transaction)
    }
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
        TableWriter::new(&self.lake.root, format!("{}/{}.parquet", self.path(), Uuid::new_v4().simple()), &schema)
    }

    fn write(&self, batch: &RecordBatch) -> Result<DataFile> {
        let mut writer = self.writer(batch.schema())?;
        writer.write(batch.columns())?;
        writer.finish()
    }
}

impl Transaction {
    /// Applies `change` to the newest manifest and commits the result, as often as it takes to beat other writers.
    pub fn commit(&self, change: impl Fn(&mut Manifest) -> Result<()>) -> Result<Committed> {
        let _bar = progress::bar("committing", None);
        loop {
            let Snapshot { version, manifest: old, lake } = self.staging.lake.snapshot()?;
            let mut manifest = old.clone();
            change(&mut manifest)?;
            // Files that are named for the next version may be a live writer's. Taking that version settles it.
            let unchanged = manifest == old && sweep::strays(&lake, &old)?.iter().all(|(named, _)| *named <= version);
            let version = if unchanged { version } else { version + 1 };
            if unchanged || self.try_commit(version, &mut manifest)? {
                let named: std::collections::HashSet<String> =
                    manifest.all_files().map(|(_, file)| file.path.clone()).collect();
                let swept = sweep::sweep(&lake, version, &manifest, &self.staging.id);
                let superseded = old.all_files().filter(|(_, file)| !named.contains(&file.path)).count();
                let warning = |cause| format!("old files may be left in the lake, so run `burstlake clean`: {cause}");
                let (deleted, warnings) = swept.map_or_else(
                    |cause| (0, vec![warning(cause)]),
                    |count| (count.saturating_sub(superseded), Vec::new()),
                );
                return Ok(Committed { snapshot: Snapshot { lake, version, manifest }, deleted, warnings });
            }
        }
    }

    /// `false` if another writer took the version first.
    fn try_commit(&self, version: u64, manifest: &mut Manifest) -> Result<bool> {
        (manifest.format_version, manifest.transaction) = (FORMAT_VERSION, self.staging.id.clone());
        let (runs, counters) =
            (self.staging.write(&manifest.runs_table()?)?, self.staging.write(&manifest.counters_table()?)?);
        manifest.files = [(Table::Runs, vec![runs]), (Table::Counters, vec![counters])].into();
        let mut placed = Vec::new();
        let outcome = match self.place_files(version, manifest, &mut placed) {
            Ok(()) => self.publish(version, manifest),
            // The winner's sweep may have deleted a file between its placing and its sync.
            Err(_) if self.staging.lake.latest_version().is_ok_and(|latest| latest >= version) => Outcome::Lost,
            Err(failure) => Outcome::Failed(failure),
        };
        if matches!(outcome, Outcome::Lost | Outcome::Failed(_)) {
            // What cannot be deleted now is garbage to the next commit's sweep.
            placed.iter().for_each(|file| drop(file.delete()));
        }
        match outcome {
            Outcome::Won => Ok(true),
            Outcome::Lost => Ok(false),
            Outcome::Failed(failure) | Outcome::Unknown(failure) => Err(failure),
        }
    }

    fn place_files(&self, version: u64, manifest: &mut Manifest, placed: &mut Vec<Location>) -> Result<()> {
        let root = &self.staging.lake.root;
        let prefix = self.staging.path() + "/";
        let mut moves = Vec::new();
        for (table, file) in manifest.all_files_mut() {
            let Some(name) = file.path.strip_prefix(&prefix) else { continue };
            let path = format!("{}/{version:08}-{name}", table.name());
            moves.push((root.child(&file.path), root.child(&path)));
            file.path = path;
        }
        placed.extend(moves.iter().map(|(_, to)| to.clone()));
        // These threads only wait for the store.
        runtime::parallel_map(8, &moves, |(from, to)| {
            from.sync()?;
            runtime::block_on(link(from, to)).map_err(|cause| to.explain(cause))
        })?;
        let mut folders: Vec<Location> = placed.iter().map(Location::parent).collect();
        folders.sort_by(|a, b| a.path.cmp(&b.path));
        folders.dedup_by(|a, b| a.path == b.path);
        folders.iter().chain([root]).try_for_each(Location::sync)?;
        runtime::check_interrupt()
    }

    fn publish(&self, version: u64, manifest: &Manifest) -> Outcome {
        let file = self.staging.lake.manifest_file(version);
        let json = match serde_json::to_vec_pretty(manifest) {
            Ok(json) => json,
            Err(cause) => return Outcome::Failed(Error::file(file, cause)),
        };
        let created = if file.disk_path().is_some() {
            // The content must be on the disk before it has its name.
            let draft = self.staging.folder().child(&format!("{version}.json"));
            if let Err(failure) = draft.write(json) {
                return Outcome::Failed(failure);
            }
            runtime::block_on(link(&draft, &file))
        } else {
            runtime::block_on(file.store.put_opts(&file.path, json.into(), PutMode::Create.into())).map(drop)
        };
        // A request can fail and yet have been carried out, so only the store can say who won.
        if let Err(cause) = created {
            let was_refused = matches!(cause, object_store::Error::AlreadyExists { .. });
            match self.staging.lake.manifest(version) {
                Ok(Some(winner)) if winner.transaction == self.staging.id => {}
                Ok(Some(_)) => return Outcome::Lost,
                // S3 also refuses while another writer's request is still under way.
                Ok(None) if was_refused => return Outcome::Lost,
                Ok(None) if file.disk_path().is_some() => return Outcome::Failed(file.explain(cause)),
                Ok(None) | Err(_) => return Outcome::Unknown(file.explain(cause)),
            }
        }
        let folders = [file.parent(), self.staging.lake.root.child(HOME)];
        folders.iter().try_for_each(Location::sync).map_or_else(Outcome::Unknown, |()| Outcome::Won)
    }
}

/// A hard link on disk, where a plain copy would pass through a temporary name. A copy inside the server on S3.
async fn link(from: &Location, to: &Location) -> object_store::Result<()> {
    match to.disk_path() {
        Some(_) => to.store.copy_if_not_exists(&from.path, &to.path).await,
        None => to.store.copy(&from.path, &to.path).await,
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
    pub warnings: Vec<String>,
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.heartbeat.abort();
        // A later sweep deletes what is left here.
        let _ = sweep::delete_folder(&self.staging.folder());
        // A first command that fails leaves no empty lake behind. Folders that are in use refuse to go.
        let _ = self.new_folders.iter().try_for_each(std::fs::remove_dir);
    }
}
