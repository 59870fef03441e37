//! What our own probe writes: `NAME.probe` marks a folder with `RANK.rank`, `RANK.comms`, `RANK.THREAD.log`
//! and `RANK.THREAD.sampled`.
//!
//! The marker has the settings. A `.rank` file has a header and, in a profile, a cell for each call and size class. A
//! `.comms` file has what the events refer to. The logs exist only in a trace.

mod catalog;
mod communicators;
mod counted;
pub(crate) mod dialogue;
mod events;
mod faults;
mod files;
mod findings;
mod folder;
mod job;
mod layout;
mod packing;
mod records;
mod samples;
pub(crate) mod settings;
mod sites;
pub(crate) mod sums;
mod unseen;
mod warnings;

use std::collections::BTreeMap;
use std::sync::Mutex;

pub(crate) use self::catalog::Loaded;
use self::counted::Counted;
use self::events::Interpreter;
pub(crate) use self::findings::Findings;
use self::folder::{Folder, Log};
use self::job::{Job, Rank};
pub(crate) use self::records::limit;
use self::records::{content, flag};
use self::samples::Waiting;
use crate::model::samples::Address;
use crate::model::{Definitions, MAX_NS, Record, SetAside, Thread, ThreadId, ThreadKind, hash};
use crate::runtime::lock;
use crate::store::Location;
use crate::{Error, Result};

/// The `format` of a run that has events.
pub(crate) const TRACE: &str = "probe";
/// The `format` of a run that has sums and no events.
pub(crate) const PROFILE: &str = "profile";
/// The `format` of a run that was only sampled, for its hot loops.
pub(crate) const LOOPS: &str = "loops";
/// The files of a process without ranks begin with this word, in place of a rank.
pub(crate) const ALONE: &str = "alone";
const MAX_SETTINGS_BYTES: u64 = 1 << 20;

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

pub(crate) struct Trace {
    pub definitions: Definitions,
    pub cells: Vec<Cell>,
    pub is_profile: bool,
    pub varies_loops: bool,
    ranks: BTreeMap<i32, Rank>,
    counted: Counted,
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
        job.name_sites();
        let modules = job.number_modules();
        let (ids, logs): (Vec<_>, Vec<_>) = job.threads(&folder).into_iter().unzip();
        let node = |id: ThreadId| job.ranks.get(&id.rank).map(|rank| rank.node.clone());
        let threads = ids.into_iter().map(|id| Thread { id, kind: ThreadKind::Cpu, node: node(id) }).collect();
        let settings = read_settings(marker)?;
        let counted = Counted::of(&job, &settings);
        let unseen_work = unseen::work(&job.ranks);
        let mut choices = job.ranks.values().flat_map(|rank| &rank.catalog.choices);
        if choices.any(|choice| choice.counter as usize >= counted.listed.len()) {
            return Err(Error::file(
                marker,
                "it is damaged, and lacks the names of counters that the ranks have counted",
            ));
        }
        let gaps = warnings::gaps(&job.ranks, first.ranks);
        let mut warnings: Vec<String> =
            gaps.iter().map(|gap| format!("{gap}; all that was recorded is kept")).collect();
        warnings.extend(warnings::of_counters(&job.ranks, &counted));
        warnings.extend(warnings::of_strangers(&job.ranks));
        warnings.extend(warnings::of_sampling(&job.ranks));
        let early_work = unseen::early_work(&job.ranks);
        warnings.extend(early_work.clone());
        let definitions = Definitions {
            ranks: first.ranks as usize,
            threads,
            duration_ns: job.end_ns().clamp(0, MAX_NS as i64),
            is_slowed: job.is_slowed() && !counted.has_given_way,
            communicators: job.communicators.members,
            is_truncated: !gaps.is_empty(),
            counters: counted.counters(),
            modules,
            samples_counters: logs.iter().flatten().any(|log| log.sampled.is_some()),
            unseen_work,
            has_early_work: early_work.is_some(),
            replay_of: settings::leader(&settings),
            warnings,
            ..Definitions::default()
        };
        let checksums = Mutex::new([vec![folder.checksum], vec![0; logs.len()]].concat());
        let is_profile = !first.has(flag::TRACING);
        let varies_loops = settings::varies_loops(&settings);
        let Job { cells, ranks, .. } = job;
        Ok(Self { definitions, cells, is_profile, varies_loops, ranks, counted, logs, checksums })
    }

    pub fn size_bytes(&self, thread: usize) -> usize {
        self.logs[thread].as_ref().map_or(0, |log| log.size_bytes)
    }

    pub fn replay(&self, thread: usize, emit: &mut impl FnMut(Record)) -> Result<SetAside> {
        let id = self.definitions.threads[thread].id;
        let (Some(log), Some(rank)) = (&self.logs[thread], self.ranks.get(&id.rank)) else {
            return Ok(SetAside::default());
        };
        let samples = log.sampled.as_ref().map(|file| Waiting::read(file, rank)).transpose()?.unwrap_or_default();
        let of_samples = samples.checksum;
        let mut interpreter = Interpreter::new(self, rank, id, samples, emit);
        let mut length = 0;
        let mut first_damaged = None;
        let checksum = files::read_log(&log.file, rank.header.version, |entry| {
            length += 1;
            if records::is_event(entry.kind()) {
                interpreter.entry(&entry, emit);
            } else {
                first_damaged.get_or_insert(length);
            }
        })?;
        if let Some(place) = first_damaged {
            return Err(Error::file(&log.file, format!("it is damaged: record {place} is no event")));
        }
        let is_whole = rank.header.has(flag::FINALIZED) && !rank.header.has(flag::LOST) && !rank.is_cut_short;
        let written = rank.catalog.log_lengths.get(&(log.thread, content::OF_EVENTS));
        if is_whole && written.is_some_and(|written| length < written.records) {
            let cause =
                format!("a part is missing after record {length}, which the file system may not have delivered yet");
            return Err(Error::file(&log.file, cause));
        }
        let tail = rank.catalog.tails.get(&log.thread).filter(|tail| tail.records == length);
        tail.into_iter().flat_map(|tail| &tail.events).for_each(|entry| interpreter.entry(entry, emit));
        interpreter.finish((is_whole && id.thread == 0).then_some(rank.header.end_ns), emit);
        lock(&self.checksums)[1 + thread] = checksum ^ of_samples;
        Ok(interpreter.set_aside)
    }

    /// Each address that has a sample, with whether any of those is outside calls.
    pub fn sampled_addresses(&self) -> Result<BTreeMap<Address, bool>> {
        let mut all = BTreeMap::new();
        for (thread, log) in self.definitions.threads.iter().zip(&self.logs) {
            let file = log.as_ref().and_then(|log| log.sampled.as_ref());
            if let (Some(file), Some(rank)) = (file, self.ranks.get(&thread.id.rank)) {
                Waiting::read(file, rank)?.add_addresses(rank, &mut all);
            }
        }
        Ok(all)
    }

    /// The checksum, once every thread has been replayed.
    pub fn checksum(&self) -> String {
        hash::of_checksums(lock(&self.checksums).iter())
    }
}

fn read_settings(marker: &Location) -> Result<String> {
    Ok(String::from_utf8_lossy(&marker.read(MAX_SETTINGS_BYTES)?.unwrap_or_default()).into_owned())
}
