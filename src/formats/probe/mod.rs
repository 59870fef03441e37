//! What our own probe writes: `NAME.probe` marks a folder with `RANK.rank`, `RANK.comms` and `RANK.THREAD.log`.
//!
//! A `.rank` file has a header and, in a profile, a cell for each call and size class. The others exist only in a trace.

mod communicators;
mod events;
mod records;

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use self::communicators::Communicators;
use self::events::Interpreter;
use self::records::{Entry, Header, flag, kind};
use crate::model::{Definitions, MAX_NS, MAX_THREADS, Record, SetAside, Thread, ThreadId, ThreadKind, hash};
use crate::runtime::lock;
use crate::store::Location;
use crate::{Error, Result};

/// The `format` of a run that has sums and no events.
pub(crate) const PROFILE: &str = "profile";
/// A warning names no more ranks than this.
const MAX_LISTED_RANKS: usize = 8;

/// The calls of one name and size on one rank.
pub(crate) struct Cell {
    pub rank: i32,
    pub call: String,
    pub size_class: Option<i32>,
    /// Each of them completed a receive.
    pub receives: bool,
    pub calls: i64,
    pub total_ns: i64,
    pub min_ns: i64,
}

struct Rank {
    header: Header,
    /// From its clock to the run's axis.
    shift_ns: i64,
    communicators: HashMap<i32, i64>,
}

#[derive(Clone)]
struct Log {
    file: Location,
    size_bytes: usize,
}

pub(crate) struct Trace {
    pub definitions: Definitions,
    pub cells: Vec<Cell>,
    pub is_profile: bool,
    ranks: BTreeMap<i32, Rank>,
    /// For each thread, its log.
    logs: Vec<Option<Log>>,
    /// Of the ranks' files, and then of each log that has been replayed.
    checksums: Mutex<Vec<u128>>,
}

impl Trace {
    pub fn open(marker: &Location) -> Result<Self> {
        let mut folder = Folder::list(marker.parent())?;
        let mut job = Job::read(&mut folder)?;
        let Some(first) = job.ranks.values().next().map(|rank| rank.header) else {
            return Err(Error::file(folder.location, "no rank wrote anything here"));
        };
        job.start_at_zero();
        let (ids, logs): (Vec<_>, Vec<_>) = folder.threads(first.ranks).into_iter().unzip();
        // The probe keeps only a hash of the host's name.
        let node = |id: ThreadId| Some(format!("host-{:016x}", job.ranks.get(&id.rank)?.header.host).into());
        let threads = ids.into_iter().map(|id| Thread { id, kind: ThreadKind::Cpu, node: node(id) }).collect();
        let gaps = gaps(&job.ranks, first.ranks);
        let definitions = Definitions {
            ranks: first.ranks as usize,
            threads,
            duration_ns: job.end_ns().clamp(0, MAX_NS as i64),
            communicators: job.communicators.members,
            is_truncated: !gaps.is_empty(),
            warnings: gaps,
            ..Definitions::default()
        };
        let checksums = Mutex::new([vec![folder.checksum], vec![0; logs.len()]].concat());
        let is_profile = !first.has(flag::TRACING);
        Ok(Self { definitions, cells: job.cells, is_profile, ranks: job.ranks, logs, checksums })
    }

    pub fn size_bytes(&self, thread: usize) -> usize {
        self.logs[thread].as_ref().map_or(0, |log| log.size_bytes)
    }

    pub fn replay(&self, thread: usize, emit: &mut impl FnMut(Record)) -> Result<SetAside> {
        let id = self.definitions.threads[thread].id;
        let (Some(log), Some(rank)) = (&self.logs[thread], self.ranks.get(&id.rank)) else {
            return Ok(SetAside::default());
        };
        let mut interpreter = Interpreter::new(self, rank, id.thread == 0, emit);
        let checksum = records::read(&log.file, |entry| interpreter.entry(&entry, emit))?;
        let is_whole = rank.header.has(flag::FINALIZED) && !rank.header.has(flag::LOST);
        interpreter.finish((is_whole && id.thread == 0).then_some(rank.header.end_ns), emit);
        lock(&self.checksums)[1 + thread] = checksum;
        Ok(interpreter.set_aside)
    }

    /// The checksum, once every thread has been replayed.
    pub fn checksum(&self) -> String {
        hash::of_checksums(lock(&self.checksums).iter())
    }
}

struct Folder {
    location: Location,
    /// Of each file, by its name.
    sizes: BTreeMap<String, u64>,
    /// Of the files that have been read, in their order.
    checksum: u128,
}

impl Folder {
    fn list(location: Location) -> Result<Self> {
        let files = location.list()?.objects;
        let sizes = files.iter().filter_map(|meta| Some((meta.location.filename()?.to_owned(), meta.size))).collect();
        Ok(Self { location, sizes, checksum: 0 })
    }

    /// The ranks that have a file, ascending.
    fn ranks(&self) -> Vec<i32> {
        let mut ranks: Vec<i32> =
            self.sizes.keys().filter_map(|name| name.strip_suffix(".rank")?.parse().ok()).collect();
        ranks.sort_unstable();
        ranks
    }

    /// A missing file has no entries.
    fn read(&mut self, name: &str) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        if self.sizes.contains_key(name) {
            let checksum = records::read(&self.location.child(name), |entry| entries.push(entry))?;
            self.checksum = self.checksum.rotate_left(1) ^ checksum;
        }
        Ok(entries)
    }

    /// Each rank's threads with their logs. A rank that has no log still has one thread.
    fn threads(&self, ranks: i32) -> Vec<(ThreadId, Option<Log>)> {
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

/// What the ranks' files say, without the logs.
#[derive(Default)]
struct Job {
    ranks: BTreeMap<i32, Rank>,
    cells: Vec<Cell>,
    communicators: Communicators,
}

impl Job {
    fn read(folder: &mut Folder) -> Result<Self> {
        let mut job = Self::default();
        let mut epochs = HashMap::new();
        for rank in folder.ranks() {
            let name = format!("{rank}.rank");
            let entries = folder.read(&name)?;
            let Some(first_entry) = entries.first() else { continue };
            let is_ours = |header: &Header| header.version == records::VERSION && header.ranks as usize <= MAX_THREADS;
            let Some(header) = Header::of(first_entry).filter(is_ours) else {
                return Err(Error::file(folder.location.child(&name), "this version's probe did not write it"));
            };
            // A later, larger job of the same command adds ranks that the first never had.
            let size = job.ranks.values().next().map_or(header.ranks, |first| first.header.ranks);
            if header.ranks != size || !(0..size).contains(&rank) {
                continue;
            }
            job.cells.extend(entries.iter().filter(|entry| entry.kind == kind::CELL).map(|entry| cell(rank, entry)));
            // The ranks of a host share a clock, so they share its one distance from the calendar too.
            let shift_ns = *epochs.entry(header.host).or_insert(header.epoch_ns);
            let members = folder.read(&format!("{rank}.comms"))?;
            let communicators = job.communicators.add(&members, size as usize);
            job.ranks.insert(rank, Rank { header, shift_ns, communicators });
        }
        Ok(job)
    }

    /// Shifts all ranks so that the earliest starts at 0.
    fn start_at_zero(&mut self) {
        let starts = self.ranks.values().map(|rank| rank.header.start_ns.saturating_add(rank.shift_ns));
        let origin_ns = starts.min().unwrap_or(0);
        for rank in self.ranks.values_mut() {
            rank.shift_ns = rank.shift_ns.saturating_sub(origin_ns);
        }
    }

    fn end_ns(&self) -> i64 {
        self.ranks.values().map(|rank| rank.header.end_ns.saturating_add(rank.shift_ns)).max().unwrap_or(0)
    }
}

fn cell(rank: i32, entry: &Entry) -> Cell {
    // The probe packs these two as `(size_class + 1) << 1 | receives`, with the class -1 for a call with no size.
    let size_class = (entry.partition >> 1) - 1;
    let receives = entry.partition & 1 == 1;
    Cell {
        rank,
        call: entry.name().to_owned(),
        size_class: (size_class >= 0).then_some(size_class),
        receives,
        calls: entry.request,
        total_ns: entry.bytes,
        min_ns: entry.time_ns,
    }
}

/// Says which ranks' records are not whole.
fn gaps(ranks: &BTreeMap<i32, Rank>, count: i32) -> Vec<String> {
    let mut by_cause = BTreeMap::<&str, Vec<String>>::new();
    for rank in 0..count {
        let cause = match ranks.get(&rank).map(|rank| rank.header) {
            None => {
                "left no record, as on a host that does not get LD_PRELOAD and BURSTLAKE_PROBE or lacks this folder"
            }
            Some(header) if header.has(flag::LOST) => "could not go on recording, for lack of disk space or memory",
            Some(header) if !header.has(flag::FINALIZED) => "died or ended before the end of MPI_Finalize",
            Some(_) => continue,
        };
        by_cause.entry(cause).or_default().push(rank.to_string());
    }
    let describe = |(cause, ranks): (&str, Vec<String>)| {
        let who = match ranks.len() {
            1 => format!("rank {}", ranks[0]),
            ..=MAX_LISTED_RANKS => format!("ranks {}", ranks.join(", ")),
            count => format!("ranks {} and {} more", ranks[..MAX_LISTED_RANKS].join(", "), count - MAX_LISTED_RANKS),
        };
        format!("{who} {cause}; all that was recorded is kept")
    };
    by_cause.into_iter().map(describe).collect()
}
