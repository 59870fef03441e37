//! A lake: folders of Parquet files, and a numbered manifest that says which files count. See `docs/lake.md`.

mod catalog;
mod chunk;
mod encoding;
#[cfg(test)]
mod faults;
mod manifest;
mod reader;
mod schema;
mod sweep;
mod transaction;
mod verdict;
mod writer;

pub(crate) use manifest::{DataFile, Family, Files, Manifest, Merge, Run, RunCounter};
pub(crate) use schema::{Table, column_name};
pub(crate) use transaction::{Staging, Transaction};
pub(crate) use verdict::{CounterVerdict, Judgement, Repeats, Shares, Verdict, percent};
pub(crate) use writer::{PAGE_ROWS, ROW_GROUP_ROWS, TableWriter};

use crate::store::Location;
use crate::{Error, Result, Settings};

/// Everything but the tables lives in this folder of the lake.
const HOME: &str = "_burstlake";
const MAX_MANIFEST_BYTES: u64 = 1 << 30;

/// A folder or an S3 prefix that holds runs as Parquet tables, or will.
#[derive(Clone, Debug)]
pub struct Lake {
    pub(crate) root: Location,
    pub(crate) settings: Settings,
}

/// One state of a lake.
#[derive(Clone)]
pub(crate) struct Snapshot {
    pub lake: Lake,
    /// 0 before the first commit.
    pub version: u64,
    pub manifest: Manifest,
}

impl Lake {
    /// Names the lake at a path or an `s3://` URL. Nothing is read or created until an operation needs it.
    pub fn open(location: &str, settings: &Settings) -> Result<Self> {
        if settings.cluster.is_some() && cfg!(not(feature = "cluster")) {
            return Err(Error::Usage(
                "--cluster needs a burstlake that was built with `--features cluster`".to_owned(),
            ));
        }
        let root = Location::parse(location, settings)?;
        root.require_writable()?;
        if root.disk_path().is_some_and(|path| path.exists() && !path.is_dir()) {
            return Err(Error::file(root, "this is a file, and a lake is a folder"));
        }
        Ok(Self { root, settings: settings.clone() })
    }

    fn manifests(&self) -> Location {
        self.root.child(HOME).child("manifests")
    }

    fn manifest_file(&self, version: u64) -> Location {
        self.manifests().child(&format!("{version:08}.json"))
    }

    fn staging(&self) -> Location {
        self.root.child(HOME).child("staging")
    }

    fn latest_version(&self) -> Result<u64> {
        let files = self.manifests().files()?;
        Ok(files.iter().filter_map(|file| file.name().strip_suffix(".json")?.parse().ok()).max().unwrap_or(0))
    }

    fn manifest(&self, version: u64) -> Result<Option<Manifest>> {
        let file = self.manifest_file(version);
        let bytes = file.read(MAX_MANIFEST_BYTES)?;
        bytes.map(|bytes| Manifest::parse(&bytes).map_err(|cause| Error::file(&file, cause))).transpose()
    }

    /// The newest state, which is empty where there is no lake yet.
    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        let version = self.latest_version()?;
        let manifest = match version {
            0 => Manifest::default(),
            _ => self.manifest(version)?.ok_or_else(|| Error::file(self.manifest_file(version), "no such file"))?,
        };
        Ok(Snapshot { lake: self.clone(), version, manifest })
    }

    /// Runs `read` on the newest state of an existing lake.
    pub(crate) fn read<T>(&self, mut read: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        self.with_snapshot(|snapshot| {
            snapshot.require_lake()?;
            read(snapshot)
        })
    }

    /// Runs `work` on the newest state, and again on a newer one if a writer deleted files under it.
    pub(crate) fn with_snapshot<T>(&self, mut work: impl FnMut(&Snapshot) -> Result<T>) -> Result<T> {
        loop {
            let snapshot = self.snapshot()?;
            let failure = match work(&snapshot) {
                Err(failure @ Error::Data(_)) => failure,
                // A cluster hands back the failures of its executors as text.
                Err(failure @ Error::Query(_)) if self.settings.cluster.is_some() => failure,
                other => return other,
            };
            // What the Parquet reader says of a bad file often leaves out which file it is.
            let Ok(Some(damage)) = snapshot.find_damage() else {
                return Err(failure);
            };
            if self.latest_version()? == snapshot.version {
                return Err(damage);
            }
        }
    }
}

impl Snapshot {
    pub fn require_lake(&self) -> Result<()> {
        match self.version {
            0 => Err(Error::file(
                &self.lake.root,
                "no lake is here; make one with `burstlake ingest TRACE`, or pass --lake",
            )),
            _ => Ok(()),
        }
    }

    /// Refuses a place for a user's output that would harm the lake or its traces or, without `force`, any file.
    pub fn check_output(&self, output: &Location, force: bool) -> Result<()> {
        let folders = Table::ALL.iter().map(|table| table.name()).chain([HOME]);
        if folders
            .map(|folder| self.lake.root.child(folder).absolute() + "/")
            .any(|folder| output.absolute().starts_with(&folder))
        {
            return Err(Error::file(output, "this is inside one of the lake's own folders; choose another place"));
        }
        let sources =
            self.manifest.runs.iter().filter_map(|run| Location::parse(&run.source, &self.lake.settings).ok());
        output.check_output(force, &sources.flat_map(|trace| trace.with_side_files()).collect::<Vec<_>>())
    }
}
