//! The global definitions, and the ranks, regions, counters and communicators that follow from them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::anchor::Anchor;
use super::chunks::{self, Content};
use super::codes::{self, group, metric};
use super::raw::{Clock, Group, MetricMember, Raw};
use crate::formats::without_arguments;
use crate::model::partitioned::PARTS;
use crate::model::{Call, Counter, Definitions, MAX_COUNTERS, MAX_THREADS, ThreadId, openmp};
use crate::store::Location;
use crate::{Error, Result};

/// Several metric classes can hold the same counter.
const MAX_SERIES: usize = 4 * MAX_COUNTERS;

pub(super) enum Region {
    Call(Call),
    /// The body of an OpenMP region, with its frame of a site.
    Parallel(String),
    Function(String),
    /// See [`codes::BURST_REGION`].
    Burst,
}

impl Region {
    #[inline]
    pub fn frame(&self) -> Option<&str> {
        match self {
            Self::Function(frame) | Self::Parallel(frame) => Some(frame),
            Self::Call(_) | Self::Burst => None,
        }
    }
}

/// The ranks that a communicator's peers count among.
pub(super) enum Peers {
    Group(Vec<i32>),
    /// The events already hold world ranks.
    World,
    OnlySelf,
    /// The peers are in the group that the caller is not in.
    Between([Vec<i32>; 2]),
}

/// A member of a metric that is read as a counter.
#[derive(Clone, Copy)]
pub(super) struct Series {
    pub counter: u16,
    pub is_float: bool,
    /// Each value is the change since the last, and not since the start.
    pub is_change: bool,
}

#[derive(Default)]
pub(super) struct Global {
    pub clock: Clock,
    /// For each of [`Definitions::threads`].
    pub threads: Vec<u64>,
    pub locations: Vec<u64>,
    pub regions: FxHashMap<u64, Region>,
    pub peers: FxHashMap<u64, Peers>,
    /// The part of a partitioned event that each of our parameters carries.
    pub parameters: FxHashMap<u64, usize>,
    pub series: Vec<Series>,
    /// For each metric class, the series of each member that has one.
    pub classes: FxHashMap<u64, Vec<Option<usize>>>,
    /// For each kind of definition, the id that the next would have.
    pub next_ids: FxHashMap<u8, u64>,
    /// Its ids have gaps or repeat, which OTF2's own tools object to.
    pub is_irregular: bool,
    pub checksum: u128,
}

pub(super) fn read(file: &Location, anchor: &Anchor) -> Result<(Global, Definitions)> {
    let mut raw = Raw::default();
    let checksum = chunks::read(file, Content::Definitions, anchor.definition_chunk_bytes, |code, fields| {
        raw.add(code, fields);
        Ok(())
    })?;
    if raw.clock.ticks_per_second == 0 {
        return Err(Error::file(file, "the definitions have no clock, so no time can be read"));
    }
    let mut global = Global {
        clock: raw.clock,
        locations: raw.locations.iter().map(|location| location.id).collect(),
        regions: regions(&raw),
        parameters: parameters(&raw),
        next_ids: std::mem::take(&mut raw.next_ids),
        is_irregular: raw.is_irregular,
        checksum,
        ..Global::default()
    };
    let mut definitions = Definitions::default();
    global.add_threads(&raw, &mut definitions).map_err(|cause| Error::file(file, cause))?;
    global.add_communicators(&raw, &mut definitions);
    global.add_counters(&raw, &mut definitions).map_err(|cause| Error::file(file, cause))?;
    Ok((global, definitions))
}

impl Global {
    /// A rank is a process. Its threads are its locations on a CPU, the one that MPI knows first.
    fn add_threads(&mut self, raw: &Raw, definitions: &mut Definitions) -> Result<(), String> {
        let process_of: FxHashMap<u64, u64> =
            raw.locations.iter().map(|location| (location.id, location.process)).collect();
        let mut by_process = FxHashMap::<u64, Vec<u64>>::default();
        for location in raw.locations.iter().filter(|location| location.kind == codes::CPU_THREAD) {
            by_process.entry(location.process).or_default().push(location.id);
        }
        let first_thread = |process: &u64| by_process.get(process)?.iter().min().copied();
        let masters: Vec<u64> = match &raw.world {
            Some(world) if !world.is_empty() => world.clone(),
            _ => raw.processes.iter().filter_map(first_thread).collect(),
        };
        let is_master: FxHashSet<u64> = masters.iter().copied().collect();
        for (&master, rank) in masters.iter().zip(0..) {
            let process = process_of
                .get(&master)
                .ok_or_else(|| format!("rank {rank} is the location {master}, which is not defined"))?;
            let mut workers = by_process.remove(process).unwrap_or_default();
            workers.retain(|id| !is_master.contains(id));
            workers.sort_unstable();
            definitions.threads.extend((0..=workers.len() as i32).map(|thread| ThreadId { rank, thread }));
            self.threads.push(master);
            self.threads.extend(workers);
        }
        definitions.ranks = masters.len();
        if self.threads.is_empty() {
            return Err("the archive defines no thread".to_owned());
        }
        if self.threads.len() > MAX_THREADS {
            return Err(format!("the archive has more than the limit of {MAX_THREADS} threads"));
        }
        Ok(())
    }

    fn add_communicators(&mut self, raw: &Raw, definitions: &mut Definitions) {
        // A member that is no rank keeps its place, because peers are given by place.
        let rank = |&member: &u64| if member < definitions.ranks as u64 { member as i32 } else { -1 };
        let ranks = |group: &Group| -> Vec<i32> { group.members.iter().map(rank).collect() };
        for (&id, groups) in &raw.communicators {
            let groups: Vec<&Group> = groups.iter().filter_map(|group| raw.groups.get(group)).collect();
            let peers = match groups[..] {
                [only] if only.kind == group::SELF => Peers::OnlySelf,
                [only] if only.has_world_ranks => Peers::World,
                [only] => Peers::Group(ranks(only)),
                [first, second] => Peers::Between([ranks(first), ranks(second)]),
                _ => continue,
            };
            self.peers.insert(id, peers);
            let members = groups.into_iter().flat_map(ranks).filter(|&rank| rank >= 0).collect();
            definitions.communicators.insert(id as i64, members);
        }
    }

    /// Only what is sampled with the thread's own events, and adds up, can be charged to a burst.
    fn add_counters(&mut self, raw: &Raw, definitions: &mut Definitions) -> Result<(), String> {
        let mut skipped = Vec::new();
        for (&id, class) in raw.classes.iter().filter(|(_, class)| class.occurrence != metric::ASYNCHRONOUS) {
            let mut places = vec![None; class.members.len()];
            for (member, place) in class.members.iter().zip(&mut places) {
                let Some(member) = raw.members.get(member) else { continue };
                let name = raw.text(member.name);
                definitions.was_exported |= name == codes::ORIGIN_METRIC;
                if matches!(member.mode, metric::ACCUMULATED_SINCE_START | metric::ACCUMULATED_SINCE_LAST) {
                    *place = Some(self.add_series(raw, member, &mut definitions.counters)?);
                } else if !matches!(name, codes::ORIGIN_METRIC | codes::CONFIDENCE_METRIC) {
                    skipped.push(name);
                }
            }
            self.classes.insert(id, places);
        }
        if !skipped.is_empty() {
            let names = skipped.join(", ");
            definitions.warnings.push(format!("these metrics do not accumulate, so they are not counters: {names}"));
        }
        Ok(())
    }

    /// Returns the place of the new series. Members of one name share a counter.
    fn add_series(&mut self, raw: &Raw, member: &MetricMember, counters: &mut Vec<Counter>) -> Result<usize, String> {
        let name = raw.text(member.name);
        let is_float = member.value_type == codes::DOUBLE;
        let known = counters.iter().position(|known| known.name.eq_ignore_ascii_case(name));
        let counter = known.unwrap_or(counters.len());
        if known.is_none() {
            let description = raw.text(member.description).to_owned();
            counters.push(Counter { name: name.to_owned(), description, is_float, paraver_type: None });
        }
        counters[counter].is_float |= is_float;
        let is_change = member.mode == metric::ACCUMULATED_SINCE_LAST;
        self.series.push(Series { counter: counter as u16, is_float, is_change });
        if counters.len() > MAX_COUNTERS || self.series.len() > MAX_SERIES {
            return Err(format!("the archive has more than the limit of {MAX_COUNTERS} counters"));
        }
        Ok(self.series.len() - 1)
    }
}

fn parameters(raw: &Raw) -> FxHashMap<u64, usize> {
    let part = |name: &str| PARTS.iter().position(|part| name.strip_prefix(codes::PARTITIONED_PREFIX) == Some(part));
    raw.parameters.iter().filter_map(|parameter| Some((parameter.id, part(raw.text(parameter.name))?))).collect()
}

fn regions(raw: &Raw) -> FxHashMap<u64, Region> {
    raw.regions.iter().map(|own| (own.id, region(raw.text(own.name), raw.text(own.file), own.line))).collect()
}

/// Regions go by name, because tracers disagree on their roles and paradigms.
fn region(name: &str, file: &str, line: u64) -> Region {
    let construct = name.strip_prefix("!$omp ").map(|rest| rest.split('@').next().unwrap_or(rest).trim());
    let place = file.rsplit('/').next().filter(|file| !file.is_empty()).map(|file| format!("{file}:{}", line as u32));
    let frame = || match (without_arguments(name), &place) {
        ("", place) => place.clone().unwrap_or_default(),
        (function, Some(place)) if construct.is_none() => format!("{function} ({place})"),
        (function, _) => function.to_owned(),
    };
    let is_lock = (name.starts_with("omp_") && name.ends_with("set_lock")) || name.ends_with("set_nest_lock");
    match construct {
        _ if Call::is_mpi(name) || Call::is_openmp(name) => Region::Call(Call::named(name)),
        _ if name == codes::BURST_REGION => Region::Burst,
        _ if is_lock => Region::Call(Call::named(openmp::LOCK)),
        Some(construct) if construct.ends_with("barrier") => Region::Call(Call::named(openmp::BARRIER)),
        Some(construct) if construct.starts_with("parallel") => Region::Parallel(frame()),
        _ => Region::Function(frame()),
    }
}
