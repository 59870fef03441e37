//! Reads each rank's header, profile and definitions.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use super::Cell;
use super::catalog::Catalog;
use super::communicators::Communicators;
use super::faults::Fault;
use super::folder::Folder;
use super::records::{self, CellSums, CpuTime, Entry, Header, kind};
use super::sites::Namer;
use crate::model::{Label, MAX_THREADS};
use crate::{Error, Result};

pub(super) struct Rank {
    pub header: Header,
    /// From its clock to the run's axis.
    pub shift_ns: i64,
    pub node: Arc<str>,
    pub communicators: HashMap<i32, i64>,
    pub sites: HashMap<i64, Arc<Label>>,
    pub cpu_time: Option<CpuTime>,
    pub faults: Vec<Fault>,
    /// A trial's counters, each with its set. An anchor has none.
    pub choices: Vec<(usize, Option<usize>)>,
}

/// What the ranks' files say, without the logs.
#[derive(Default)]
pub(super) struct Job {
    pub ranks: BTreeMap<i32, Rank>,
    pub cells: Vec<Cell>,
    pub communicators: Communicators,
    pub programs: BTreeSet<PathBuf>,
}

impl Job {
    pub fn read(folder: &mut Folder) -> Result<Self> {
        let mut job = Self::default();
        let mut epochs = HashMap::new();
        let mut namer = Namer::default();
        for rank in folder.ranks() {
            let name = format!("{rank}.rank");
            let entries = folder.read(&name)?;
            let Some(first_entry) = entries.first() else { continue };
            let header = Header::from(first_entry);
            let is_ours = first_entry.kind() == kind::HEADER && records::VERSIONS.contains(&header.version);
            if !is_ours || header.ranks as usize > MAX_THREADS {
                return Err(Error::file(folder.location.child(&name), "this version's probe did not write it"));
            }
            // A later, larger job of the same command adds ranks that the first never had.
            let size = job.ranks.values().next().map_or(header.ranks, |first| first.header.ranks);
            if header.ranks != size || !(0..size).contains(&rank) {
                continue;
            }
            job.cells.extend(cells(rank, &entries));
            // The ranks of a host share a clock, so they share its one distance from the calendar too.
            let shift_ns = *epochs.entry(header.host).or_insert(header.epoch_ns);
            let Catalog { members, node, sites, programs, cpu_time, faults, choices } =
                Catalog::of(&folder.read(&format!("{rank}.comms"))?);
            job.programs.extend(programs);
            let communicators = job.communicators.add(&members, size as usize);
            // The first version of the probe kept only a hash of the host's name.
            let node = node.unwrap_or_else(|| format!("host-{:016x}", header.host)).into();
            let named = sites.into_iter().filter(|(_, frames)| !frames.is_empty());
            let sites = named.map(|(key, frames)| (key, namer.label(frames))).collect();
            job.ranks.insert(rank, Rank { header, shift_ns, node, communicators, sites, cpu_time, faults, choices });
        }
        Ok(job)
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
