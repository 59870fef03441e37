//! A lake: folders of Parquet files, and a numbered manifest that says which files count. See `docs/lake.md`.

mod blocks;
mod campaign;
mod catalog;
mod checked;
mod checked_store;
mod chunk;
mod damage;
mod dictionary;
mod discovery;
mod disputes;
mod encoding;
pub(crate) mod labels;
mod loss;
mod manifest;
mod outputs;
mod reader;
mod schema;
mod seal;
mod sweep;
mod tables;
mod transaction;
mod verdict;
mod versions;
mod writer;

use datafusion::prelude::SessionContext;

pub(crate) use self::campaign::{Campaign, Holding, Member, by_lake};
pub(crate) use self::checked_store::CheckedStore;
pub(crate) use self::disputes::Disputes;
pub(crate) use self::manifest::{BASIS, DataFile, Family, Files, Manifest, Merge, OUTCOMES, Run, RunCounter, Unknown};
pub(crate) use self::schema::{Owner, TableFiles, column_name};
pub(crate) use self::tables::Table;
pub(crate) use self::transaction::{Staging, Transaction};
pub(crate) use self::verdict::{CounterVerdict, Repeats, Shares, percent};
pub use self::verdict::{Judgement, Verdict};
pub(crate) use self::writer::{PAGE_ROWS, ROW_GROUP_ROWS, TableWriter, row_group_rows};
use crate::runtime::Settings;
use crate::store::Location;
use crate::{Error, Result};

/// Everything but the tables lives in this folder of the lake.
const HOME: &str = "_burstlake";
/// How often a reader starts, if each time a writer deletes files under it.
const MAX_STARTS: usize = 100;

/// A folder or an S3 prefix that holds runs as Parquet tables, or will. For reading, it can be a campaign of many lakes.
#[derive(Clone, Debug)]
pub struct Lake {
    pub(crate) root: Location,
    pub(crate) settings: Settings,
    /// Where its queries and merges run, if not here.
    pub(crate) cluster: Option<Cluster>,
}

/// The way to a cluster. It is handed to a lake, so that nothing that works on one needs to know what kind it is.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cluster {
    /// Gives a session whose queries run there.
    pub connect: fn(&Settings) -> Result<SessionContext>,
    /// Has each of these orders of a merge executed there, and gives the receipts in the same order.
    pub execute: fn(&Lake, &[String]) -> Result<Vec<String>>,
    /// The largest view that the client can compute and send there.
    pub most_view_mib: usize,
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
    pub(crate) fn at(location: &str, settings: &Settings, cluster: Option<Cluster>) -> Result<Self> {
        let root = Location::parse(location, settings)?;
        root.require_writable()?;
        if root.disk_path().is_some_and(|path| path.exists() && !path.is_dir()) {
            return Err(Error::file(root, "this is a file, and a lake is a folder"));
        }
        Ok(Self { root, settings: settings.clone(), cluster })
    }

    fn staging(&self) -> Location {
        self.root.child(HOME).child("staging")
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
        for _ in 0..MAX_STARTS {
            let snapshot = self.snapshot()?;
            let failure = match work(&snapshot) {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            if let Some(cause) = snapshot.cause_of(failure) {
                return Err(cause);
            }
        }
        Err(self.keeps_changing())
    }

    fn keeps_changing(&self) -> Error {
        Error::file(&self.root, "other writers keep replacing the files that are being read; try again later")
    }
}

impl Snapshot {
    pub fn require_lake(&self) -> Result<()> {
        self.require_newest_manifest()?;
        if self.version > 0 {
            return Ok(());
        }
        self.lake.refuse_campaign()?;
        Err(Error::file(&self.lake.root, "no lake is here; make one with `burstlake ingest TRACE`, or pass --lake"))
    }
}
