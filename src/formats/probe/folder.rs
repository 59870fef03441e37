//! The files of a recording.

use std::collections::BTreeMap;

use super::layout::RECORD_BYTES;
use super::records::{self, Entry, kind};
use crate::Result;
use crate::model::ThreadId;
use crate::store::Location;

#[derive(Clone)]
pub(super) struct Log {
    pub file: Location,
    pub size_bytes: usize,
    /// The probe's number for its thread.
    pub thread: i32,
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

    /// Whether a thread's log reaches as far as this many records.
    pub fn has_log(&self, rank: i32, thread: i32, records: i64) -> Result<bool> {
        let name = format!("{rank}.{thread}.log");
        let end = (records.max(1) as u64).saturating_mul(RECORD_BYTES as u64);
        if self.sizes.get(&name).is_none_or(|&size| size < end) {
            return Ok(false);
        }
        let last = self.location.child(&name).read_range(end - RECORD_BYTES as u64..end)?;
        Ok(last.as_chunks().0.first().is_some_and(|&bytes| Entry(bytes).kind() != kind::END))
    }

    /// Each rank's threads with their logs. A rank that has no log still has one thread.
    pub fn threads(&self, ranks: i32) -> Vec<(ThreadId, Option<Log>)> {
        let mut logs = BTreeMap::new();
        for (name, &size) in &self.sizes {
            if let Some(id) = rank_and_thread(name) {
                logs.insert(id, Log { file: self.location.child(name), size_bytes: size as usize, thread: id.1 });
            }
        }
        let mut threads = Vec::new();
        for rank in 0..ranks {
            let mut own: Vec<_> = logs.range((rank, 0)..=(rank, i32::MAX)).map(|(_, log)| Some(log.clone())).collect();
            if own.is_empty() {
                own.push(None);
            }
            threads.extend(own.into_iter().zip(0..).map(|(log, thread)| (ThreadId { rank, thread }, log)));
        }
        threads
    }
}

/// Reads `RANK.THREAD.log`.
fn rank_and_thread(name: &str) -> Option<(i32, i32)> {
    let (rank, thread) = name.strip_suffix(".log")?.split_once('.')?;
    Some((rank.parse().ok()?, thread.parse().ok()?))
}
