//! The files of a recording.

use std::collections::BTreeMap;

use super::records::{Entry, LogLength, content};
use super::{ALONE, files};
use crate::Result;
use crate::store::Location;

#[derive(Clone)]
pub(super) struct Log {
    pub file: Location,
    /// With the samples.
    pub size_bytes: usize,
    /// The probe's number for its thread.
    pub thread: i32,
    /// The log of that thread's samples.
    pub sampled: Option<Location>,
}

fn name_of_log(rank: i32, thread: i32, own_content: i32) -> String {
    format!("{rank}.{thread}.{}", if own_content == content::OF_SAMPLES { "sampled" } else { "log" })
}

pub(super) struct Folder {
    pub location: Location,
    /// Of each file, by its name. Those of a process that is alone go by the names of rank 0, if no job has written here.
    sizes: BTreeMap<String, u64>,
    is_alone: bool,
    /// Of the files that have been read, in their order.
    pub checksum: u128,
}

impl Folder {
    pub fn list(location: Location) -> Result<Self> {
        let files = location.list()?.objects;
        let sizes = files.iter().filter_map(|meta| Some((meta.location.filename()?.to_owned(), meta.size))).collect();
        let mut folder = Self { location, sizes, is_alone: false, checksum: 0 };
        if folder.ranks().is_empty() {
            let as_rank = |(name, size): (String, u64)| Some((format!("0{}", name.strip_prefix(ALONE)?), size));
            folder.sizes = folder.sizes.into_iter().filter_map(as_rank).collect();
            folder.is_alone = true;
        }
        Ok(folder)
    }

    pub fn file(&self, name: &str) -> Location {
        match name.strip_prefix('0').filter(|_| self.is_alone) {
            Some(ending) => self.location.child(&format!("{ALONE}{ending}")),
            None => self.location.child(name),
        }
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
            let checksum = files::read_whole(&self.file(name), |entry| entries.push(entry))?;
            self.checksum = self.checksum.rotate_left(1) ^ checksum;
        }
        Ok(entries)
    }

    /// Whether a thread's log reaches as far as this version of the probe said that it does.
    pub fn has_log(&self, rank: i32, length: &LogLength, version: i32) -> Result<bool> {
        let name = name_of_log(rank, length.thread, length.content);
        let last = files::last_bytes(length, version);
        if self.sizes.get(&name).is_none_or(|&size| size < last.end) {
            return Ok(false);
        }
        Ok(self.file(&name).read_range(last)?.iter().any(|&byte| byte != 0))
    }

    /// A rank's logs, in the order of the probe's numbers.
    pub fn logs(&self, rank: i32) -> Vec<Log> {
        let prefix = format!("{rank}.");
        let own = self.sizes.range(prefix.clone()..).take_while(|(name, _)| name.starts_with(&prefix));
        let log = |(name, &size): (&String, &u64)| {
            let thread = name.strip_prefix(&prefix)?.strip_suffix(".log")?.parse().ok()?;
            let of_samples = name_of_log(rank, thread, content::OF_SAMPLES);
            let sampled_bytes = self.sizes.get(&of_samples);
            let size_bytes = (size + sampled_bytes.unwrap_or(&0)) as usize;
            Some(Log {
                file: self.file(name),
                size_bytes,
                thread,
                sampled: sampled_bytes.map(|_| self.file(&of_samples)),
            })
        };
        let mut logs: Vec<Log> = own.filter_map(log).collect();
        logs.sort_by_key(|log| log.thread);
        logs
    }
}
