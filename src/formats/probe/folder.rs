//! The files of a recording.

use std::collections::BTreeMap;

use super::records::{self, Entry};
use crate::Result;
use crate::model::ThreadId;
use crate::store::Location;

#[derive(Clone)]
pub(super) struct Log {
    pub file: Location,
    pub size_bytes: usize,
}

pub(super) struct Folder {
    pub location: Location,
    /// Of each file, by its name.
    sizes: BTreeMap<String, u64>,
    /// Of the files that have been read, in their order.
    pub checksum: u128,
}

impl Folder {
    pub fn list(location: Location) -> Result<Self> {
        let files = location.list()?.objects;
        let sizes = files.iter().filter_map(|meta| Some((meta.location.filename()?.to_owned(), meta.size))).collect();
        Ok(Self { location, sizes, checksum: 0 })
    }

    /// The ranks that have a file, ascending.
    pub fn ranks(&self) -> Vec<i32> {
        let mut ranks: Vec<i32> =
            self.sizes.keys().filter_map(|name| name.strip_suffix(".rank")?.parse().ok()).collect();
        ranks.sort_unstable();
        ranks
    }

    /// A missing file has no entries.
    pub fn read(&mut self, name: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        if self.sizes.contains_key(name) {
            let checksum = records::read(&self.location.child(name), |entry| entries.push(entry))?;
            self.checksum = self.checksum.rotate_left(1) ^ checksum;
        }
        Ok(entries)
    }

    /// Each rank's threads with their logs. A rank that has no log still has one thread.
    pub fn threads(&self, ranks: i32) -> Vec<(ThreadId, Option<Log>)> {
        let mut logs = BTreeMap::new();
        for (name, &size) in &self.sizes {
            if let Some(id) = rank_and_thread(name) {
                logs.insert(id, Log { file: self.location.child(name), size_bytes: size as usize });
            }
        }
        let mut threads = Vec::new();
        for rank in 0..ranks {
            let mut own: Vec<_> = logs.range((rank, 0)..=(rank, u32::MAX)).map(|(_, log)| Some(log.clone())).collect();
            if own.is_empty() {
                own.push(None);
            }
            threads.extend(own.into_iter().zip(0..).map(|(log, thread)| (ThreadId { rank, thread }, log)));
        }
        threads
    }
}

/// Reads `RANK.THREAD.log`.
fn rank_and_thread(name: &str) -> Option<(i32, u32)> {
    let (rank, thread) = name.strip_suffix(".log")?.split_once('.')?;
    Some((rank.parse().ok()?, thread.parse().ok()?))
}
