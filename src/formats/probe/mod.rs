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
use self::records::{Entry, flag, kind};
use crate::model::{Definitions, MAX_NS, MAX_THREADS, Record, SetAside, ThreadId, hash};
use crate::runtime::lock;
use crate::store::Location;
use crate::{Error, Result};

/// The `format` of a run that has sums and no events.
pub(crate) const PROFILE: &str = "profile";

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
    header: Entry,
    /// From its clock to the run's axis.
    shift_ns: i64,
    communicators: HashMap<i32, i64>,
}

pub(crate) struct Trace {
    pub definitions: Definitions,
    pub cells: Vec<Cell>,
    pub is_profile: bool,
    ranks: BTreeMap<i32, Rank>,
    /// For each thread, its log and the size of that.
    logs: Vec<Option<(Location, usize)>>,
    /// Of the ranks' files, and then of each log that has been replayed.
    checksums: Mutex<Vec<u128>>,
}

impl Trace {
    pub fn open(marker: &Location) -> Result<Self> {
        let folder = marker.parent();
        let sizes: BTreeMap<String, u64> = folder
            .list()?
            .objects
            .iter()
            .filter_map(|meta| Some((meta.location.filename()?.to_owned(), meta.size)))
            .collect();
        let mut numbers: Vec<i32> = sizes.keys().filter_map(|name| name.strip_suffix(".rank")?.parse().ok()).collect();
        numbers.sort_unstable();
        let (mut ranks, mut cells, mut communicators) =
            (BTreeMap::<i32, Rank>::new(), Vec::new(), Communicators::default());
        let (mut checksum, mut epochs) = (0u128, HashMap::new());
        let mut read = |name: String| {
            let mut entries = Vec::new();
            if sizes.contains_key(&name) {
                checksum = checksum.rotate_left(1) ^ records::read(&folder.child(&name), |entry| entries.push(entry))?;
            }
            Ok::<_, Error>(entries)
        };
        for rank in numbers {
            let entries = read(format!("{rank}.rank"))?;
            let Some(&header) = entries.first() else { continue };
            if (header.kind, header.partition) != (kind::HEADER, records::VERSION) || header.peer as usize > MAX_THREADS
            {
                return Err(Error::file(
                    folder.child(&format!("{rank}.rank")),
                    "this version's probe did not write it",
                ));
            }
            // A later, larger job of the same command adds ranks that the first never had.
            let size = ranks.values().next().map_or(header.peer, |first| first.header.peer);
            if header.peer != size || !(0..size).contains(&rank) {
                continue;
            }
            cells.extend(entries.iter().filter(|entry| entry.kind == kind::CELL).map(|entry| cell(rank, entry)));
            // The ranks of a host share a clock, so they share its one distance from the calendar too.
            let shift_ns = *epochs.entry(header.request).or_insert(header.round);
            let communicators = communicators.add(&read(format!("{rank}.comms"))?, size as usize);
            ranks.insert(rank, Rank { header, shift_ns, communicators });
        }
        let Some(first) = ranks.values().next().map(|rank| rank.header) else {
            return Err(Error::file(folder, "no rank wrote anything here"));
        };
        let origin_ns = ranks.values().map(|rank| rank.header.time_ns.saturating_add(rank.shift_ns)).min().unwrap_or(0);
        ranks.values_mut().for_each(|rank| rank.shift_ns = rank.shift_ns.saturating_sub(origin_ns));
        let end_ns = ranks.values().map(|rank| rank.header.bytes.saturating_add(rank.shift_ns)).max().unwrap_or(0);
        let (threads, logs): (_, Vec<_>) = threads(&folder, &sizes, first.peer).into_iter().unzip();
        let gaps = gaps(&ranks, first.peer);
        let definitions = Definitions {
            ranks: first.peer as usize,
            threads,
            duration_ns: end_ns.clamp(0, MAX_NS as i64),
            communicators: communicators.members,
            is_truncated: !gaps.is_empty(),
            warnings: gaps,
            ..Definitions::default()
        };
        let checksums = Mutex::new([vec![checksum], vec![0; logs.len()]].concat());
        Ok(Self { definitions, cells, is_profile: first.tag & flag::TRACING == 0, ranks, logs, checksums })
    }

    pub fn size_bytes(&self, thread: usize) -> usize {
        self.logs[thread].as_ref().map_or(0, |(_, bytes)| *bytes)
    }

    pub fn replay(&self, thread: usize, emit: &mut impl FnMut(Record)) -> Result<SetAside> {
        let id = self.definitions.threads[thread];
        let (Some((log, _)), Some(rank)) = (&self.logs[thread], self.ranks.get(&id.rank)) else {
            return Ok(SetAside::default());
        };
        let mut interpreter = Interpreter::new(self, rank, id.thread == 0, emit);
        let checksum = records::read(log, |entry| interpreter.entry(&entry, emit))?;
        let is_whole = rank.header.tag & (flag::FINALIZED | flag::LOST) == flag::FINALIZED;
        interpreter.finish((is_whole && id.thread == 0).then_some(rank.header.bytes), emit);
        lock(&self.checksums)[1 + thread] = checksum;
        Ok(interpreter.set_aside)
    }

    /// The checksum, once every thread has been replayed.
    pub fn checksum(&self) -> String {
        hash::of_checksums(lock(&self.checksums).iter())
    }
}

fn cell(rank: i32, entry: &Entry) -> Cell {
    Cell {
        rank,
        call: entry.name().to_owned(),
        size_class: Some((entry.partition >> 1) - 1).filter(|&class| class >= 0),
        receives: entry.partition & 1 == 1,
        calls: entry.request,
        total_ns: entry.bytes,
        min_ns: entry.time_ns,
    }
}

/// Each rank's threads with their logs. A rank that has no log still has one thread.
fn threads(folder: &Location, sizes: &BTreeMap<String, u64>, ranks: i32) -> Vec<(ThreadId, Option<(Location, usize)>)> {
    let mut logs = BTreeMap::new();
    for (name, &bytes) in sizes {
        let numbers = name.strip_suffix(".log").and_then(|stem| stem.split_once('.'));
        let id = numbers.and_then(|(rank, thread)| Some((rank.parse::<i32>().ok()?, thread.parse::<u32>().ok()?)));
        logs.extend(id.map(|id| (id, (folder.child(name), bytes as usize))));
    }
    let of_rank = |rank: i32| {
        let mut own: Vec<_> = logs.range((rank, 0)..=(rank, u32::MAX)).map(|(_, log)| Some(log.clone())).collect();
        own.resize(own.len().max(1), None);
        own.into_iter().zip(0..).map(move |(log, thread)| (ThreadId { rank, thread }, log))
    };
    (0..ranks).flat_map(of_rank).collect()
}

/// Says which ranks' records are not whole.
fn gaps(ranks: &BTreeMap<i32, Rank>, count: i32) -> Vec<String> {
    let mut by_cause = BTreeMap::<&str, Vec<String>>::new();
    for rank in 0..count {
        let cause = match ranks.get(&rank).map(|rank| rank.header.tag) {
            None => {
                "left no record, as on a host that does not get LD_PRELOAD and BURSTLAKE_PROBE or lacks this folder"
            }
            Some(flags) if flags & flag::LOST != 0 => "could not go on recording, for lack of disk space or memory",
            Some(flags) if flags & flag::FINALIZED == 0 => "died or ended before the end of MPI_Finalize",
            Some(_) => continue,
        };
        by_cause.entry(cause).or_default().push(rank.to_string());
    }
    let describe = |(cause, ranks): (&str, Vec<String>)| {
        let who = match ranks.len() {
            1 => format!("rank {}", ranks[0]),
            ..=8 => format!("ranks {}", ranks.join(", ")),
            count => format!("ranks {} and {} more", ranks[..8].join(", "), count - 8),
        };
        format!("{who} {cause}; all that was recorded is kept")
    };
    by_cause.into_iter().map(describe).collect()
}
