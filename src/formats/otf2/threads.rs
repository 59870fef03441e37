//! Turns an archive's locations into the threads of ranks.
//!
//! A rank is a process. Its threads are the location that MPI knows, its other locations on a CPU, the streams of its
//! accelerators, and last its readers of metrics.

use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::codes::{self, location};
use super::raw::{Location, Raw};
use crate::model::{Definitions, MAX_THREADS, Thread, ThreadId, ThreadKind, number_readers};

/// No real system tree is deeper, and a damaged one can go round in a circle.
const MAX_TREE_DEPTH: usize = 64;

/// Adds the threads to `definitions`, and gives the location of each that has records to replay.
pub(super) fn add(raw: &Raw, definitions: &mut Definitions) -> Result<Vec<u64>, String> {
    if raw.locations.len() > MAX_THREADS {
        return Err(format!("the archive has more than the limit of {MAX_THREADS} threads"));
    }
    let by_id: FxHashMap<u64, &Location> = raw.locations.iter().map(|location| (location.id, location)).collect();
    let mut by_process = FxHashMap::<u64, Vec<&Location>>::default();
    for &location in by_id.values() {
        by_process.entry(process_of(raw, location)).or_default().push(location);
    }
    let masters = masters(raw, &by_process);
    if masters.len() > MAX_THREADS {
        return Err(format!("the archive has more than the limit of {MAX_THREADS} threads"));
    }
    let is_master: FxHashSet<u64> = masters.iter().copied().collect();
    let mut locations = Vec::new();
    let mut readers = Vec::new();
    for (master, rank) in masters.iter().zip(0..) {
        let master =
            *by_id.get(master).ok_or_else(|| format!("rank {rank} is the location {master}, which is not defined"))?;
        let mut others = by_process.remove(&process_of(raw, master)).unwrap_or_default();
        others.retain(|location| !is_master.contains(&location.id));
        others.sort_by_key(|location| (kind_of(location) as u8, location.id));
        for (location, thread) in std::iter::once(master).chain(others).zip(0..) {
            // What MPI knows is a thread of the program, unless the archive says that it is none.
            let kind = if thread == 0 && location.kind == 0 { ThreadKind::Cpu } else { kind_of(location) };
            let node = node_of(raw, location);
            if kind == ThreadKind::Other && thread > 0 {
                readers.push((node, Some(rank)));
            } else {
                definitions.threads.push(Thread { id: ThreadId { rank, thread }, kind, node });
                locations.push(location.id);
            }
        }
    }
    if locations.is_empty() {
        return Err("the archive defines no thread".to_owned());
    }
    let mut strays: Vec<&Location> = by_process.into_values().flatten().collect();
    strays.sort_by_key(|location| location.id);
    for stray in strays {
        match kind_of(stray) {
            ThreadKind::Other => readers.push((node_of(raw, stray), None)),
            _ => definitions.set_aside.count("threads and streams that belong to no rank"),
        }
    }
    definitions.ranks = masters.len();
    definitions.readers = number_readers(&definitions.threads, readers);
    Ok(locations)
}

/// The first location of each rank.
fn masters(raw: &Raw, by_process: &FxHashMap<u64, Vec<&Location>>) -> Vec<u64> {
    let first_thread = |process: &u64| {
        let threads = by_process.get(process)?.iter().filter(|location| location.kind == location::CPU_THREAD);
        threads.map(|location| location.id).min()
    };
    match &raw.world {
        Some(world) if !world.is_empty() => world.clone(),
        _ => raw.processes.iter().filter_map(first_thread).collect(),
    }
}

fn kind_of(location: &Location) -> ThreadKind {
    match location.kind {
        location::CPU_THREAD => ThreadKind::Cpu,
        location::STREAM => ThreadKind::Gpu,
        _ => ThreadKind::Other,
    }
}

fn process_of(raw: &Raw, location: &Location) -> u64 {
    let creator = raw.location_groups.get(&location.group).and_then(|group| group.creator);
    let is_owner = |creator: &u64| location.kind != location::CPU_THREAD && raw.location_groups.contains_key(creator);
    creator.filter(is_owner).unwrap_or(location.group)
}

/// The computer above the location in the system tree, or else what is just above it, unless that is the whole machine.
fn node_of(raw: &Raw, location: &Location) -> Option<Arc<str>> {
    let nearest = raw.nodes.get(&raw.location_groups.get(&location.group)?.node)?;
    let mut path = std::iter::successors(Some(nearest), |node| raw.nodes.get(&node.parent)).take(MAX_TREE_DEPTH);
    let computer = path.find(|node| raw.text(node.class).eq_ignore_ascii_case(codes::NODE_CLASS));
    let node = computer.or(Some(nearest).filter(|node| raw.text(node.class) != codes::MACHINE_CLASS))?;
    Some(raw.text(node.name)).filter(|name| !name.is_empty()).map(Arc::from)
}
