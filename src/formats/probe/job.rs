//! Reads each rank's header, profile and definitions.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Cell;
use super::catalog::Catalog;
use super::communicators::Communicators;
use super::folder::{Folder, Log};
use super::records::{self, CellSums, Entry, Header, flag, kind};
use super::sites::Namer;
use crate::model::numbered::Numbered;
use crate::model::samples::Module;
use crate::model::{Label, MAX_THREADS, ThreadId};
use crate::{Error, Result};

/// The first version of the probe that ends its files with a mark.
const MARKED_VERSION: i32 = 3;

pub(super) struct Rank {
    pub header: Header,
    /// From its clock to the run's axis.
    pub shift_ns: i64,
    pub node: Arc<str>,
    pub communicators: HashMap<i32, i64>,
    /// Empty until [`Job::name_sites`].
    pub sites: HashMap<i64, Arc<Label>>,
    /// The run's number for each of the probe's. Empty until [`Job::number_modules`].
    pub modules: HashMap<u64, u32>,
    pub catalog: Catalog,
    /// Its header says that it has ended, and its other files do not reach that end.
    pub is_cut_short: bool,
}

impl Rank {
    /// The places in the settings of the counters that it has counted, of which there are `listed`.
    pub fn counted(&self, listed: usize) -> Vec<usize> {
        if self.header.version < MARKED_VERSION {
            return (0..listed).collect();
        }
        let first_set = self.catalog.choices.iter().filter(|choice| choice.set == 0);
        first_set.map(|choice| choice.counter as usize).collect()
    }

    /// Those of them whose bit is set in one of the header's masks.
    pub fn counted_with(&self, listed: usize, mask: u32) -> Vec<usize> {
        let members = self.counted(listed).into_iter().zip(0..u32::BITS);
        members.filter(|(_, bit)| mask & (1 << bit) != 0).map(|(place, _)| place).collect()
    }
}

/// What the ranks' files say, without the logs.
#[derive(Default)]
pub(super) struct Job {
    pub ranks: BTreeMap<i32, Rank>,
    pub cells: Vec<Cell>,
    pub communicators: Communicators,
}

/// Whether all that a rank wrote has arrived. On a network's file system its header can arrive first.
fn is_all_there(folder: &Folder, rank: i32, version: i32, profile_records: usize, catalog: &Catalog) -> Result<bool> {
    if catalog.end_marks.last().is_none_or(|mark| (profile_records as i64) < mark.profile_records) {
        return Ok(false);
    }
    for length in catalog.log_lengths.values() {
        if !folder.has_log(rank, length, version)? {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Job {
    pub fn read(folder: &mut Folder) -> Result<Self> {
        let mut job = Self::default();
        let mut epochs = HashMap::new();
        for rank in folder.ranks() {
            let name = format!("{rank}.rank");
            let entries = folder.read(&name)?;
            let Some(first_entry) = entries.first() else { continue };
            let header = Header::from(first_entry);
            let is_ours = first_entry.kind() == kind::HEADER && records::VERSIONS.contains(&header.version);
            if !is_ours || header.ranks as usize > MAX_THREADS {
                return Err(Error::file(folder.file(&name), "this version's probe did not write it"));
            }
            // A later, larger job of the same command adds ranks that the first never had.
            let size = job.ranks.values().next().map_or(header.ranks, |first| first.header.ranks);
            if header.ranks != size || !(0..size).contains(&rank) {
                continue;
            }
            job.cells.extend(cells(rank, &entries));
            // The ranks of a host share a clock, so they share its one distance from the calendar too.
            let shift_ns = *epochs.entry(header.host).or_insert(header.epoch_ns);
            let catalog = Catalog::of(&folder.read(&format!("{rank}.comms"))?);
            let communicators = job.communicators.add(&catalog.members, size as usize);
            // The first version of the probe kept only a hash of the host's name.
            let node = catalog.node.clone().unwrap_or_else(|| format!("host-{:016x}", header.host)).into();
            let has_mark = header.has(flag::FINALIZED) && header.version >= MARKED_VERSION;
            let lacks_mark = (catalog.end_marks.len() as i64) < i64::from(header.end_marks);
            let is_cut_short =
                has_mark && (lacks_mark || !is_all_there(folder, rank, header.version, entries.len(), &catalog)?);
            let (sites, modules) = Default::default();
            job.ranks
                .insert(rank, Rank { header, shift_ns, node, communicators, sites, modules, catalog, is_cut_short });
        }
        Ok(job)
    }

    /// Each rank's threads with their logs, numbered alike in every run. A rank that has no log still has one thread.
    pub fn threads(&self, folder: &Folder) -> Vec<(ThreadId, Option<Log>)> {
        let mut threads = Vec::new();
        for rank in 0..self.size() {
            let lane_of = |log: &Log| self.ranks.get(&rank)?.catalog.lanes.get(&log.thread);
            let mut logs = folder.logs(rank);
            logs.sort_by_key(|log| lane_of(log).map(|lane| (lane.group, lane.depth, lane.index, lane.identity)));
            let mut logs: Vec<Option<Log>> = logs.into_iter().map(Some).collect();
            if logs.is_empty() {
                logs.push(None);
            }
            threads.extend(logs.into_iter().zip(0..).map(|(log, thread)| (ThreadId { rank, thread }, log)));
        }
        threads
    }

    pub fn name_sites(&mut self) {
        let mut namer = Namer::default();
        for rank in self.ranks.values_mut() {
            let named = rank.catalog.sites.drain(..).filter(|(_, frames)| !frames.is_empty());
            rank.sites = named.map(|(key, frames)| (key, namer.label(frames))).collect();
        }
    }

    /// Gives those of all ranks, each once.
    pub fn number_modules(&mut self) -> Vec<Module> {
        let mut all = Numbered::default();
        for rank in self.ranks.values_mut() {
            let in_order = BTreeMap::from_iter(&rank.catalog.modules);
            rank.modules = in_order.into_iter().map(|(&own, module)| (own, all.id(module.clone()) as u32)).collect();
        }
        all.things
    }

    pub fn is_slowed(&self) -> bool {
        self.ranks.values().any(|rank| rank.header.has(flag::SLOWED))
    }

    /// How many ranks it had. That is 0 if none wrote anything.
    pub fn size(&self) -> i32 {
        self.ranks.values().next().map_or(0, |first| first.header.ranks)
    }

    /// Shifts all ranks so that the earliest starts at 0.
    pub fn start_at_zero(&mut self) {
        let starts = self.ranks.values().map(|rank| rank.header.start_ns.saturating_add(rank.shift_ns));
        let origin_ns = starts.min().unwrap_or(0);
        for rank in self.ranks.values_mut() {
            rank.shift_ns = rank.shift_ns.saturating_sub(origin_ns);
        }
    }

    pub fn end_ns(&self) -> i64 {
        self.ranks.values().map(|rank| rank.header.end_ns.saturating_add(rank.shift_ns)).max().unwrap_or(0)
    }
}

/// A rank's first thread has cells of its own, beside those of the others.
fn cells(rank: i32, entries: &[Entry]) -> Vec<Cell> {
    let mut cells: Vec<Cell> = Vec::new();
    let mut places = HashMap::new();
    for entry in entries.iter().filter(|entry| entry.kind() == kind::CELL) {
        let CellSums { call_class, min_ns, calls, total_ns, name } = entry.into();
        let call = name.as_str().to_owned();
        let place = *places.entry((call.clone(), call_class)).or_insert(cells.len());
        if let Some(cell) = cells.get_mut(place) {
            cell.calls = cell.calls.saturating_add(calls);
            cell.total_ns = cell.total_ns.saturating_add(total_ns);
            cell.min_ns = cell.min_ns.min(min_ns);
        } else {
            let size_class = Some((call_class >> 1) - 1).filter(|&size_class| size_class >= 0);
            cells.push(Cell { rank, call, size_class, receives: call_class & 1 == 1, calls, total_ns, min_ns });
        }
    }
    cells
}
