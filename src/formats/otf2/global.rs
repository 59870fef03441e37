//! The global definitions, and the ranks, regions, counters and communicators that follow from them.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::anchor::Anchor;
use super::chunks::{self, Content};
use super::codec::Fields;
use super::codes::{self, global};
use crate::formats::without_arguments;
use crate::model::partitioned::PARTS;
use crate::model::{Call, Counter, Definitions, MAX_COUNTERS, MAX_THREADS, ThreadId, openmp};
use crate::store::Location;
use crate::{Error, Result};

pub(super) enum Region {
    Call(Call),
    /// The body of an OpenMP region, with its frame of a site.
    Parallel(String),
    Function(String),
    /// See [`codes::BURST_REGION`].
    Burst,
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
    pub ticks_per_second: u64,
    pub offset_ticks: u64,
    pub length_ticks: u64,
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

struct Group {
    members: Vec<u64>,
    kind: u8,
    is_mpi: bool,
    has_world_ranks: bool,
}

/// The records as they are, before their references are followed.
#[derive(Default)]
struct Raw {
    strings: FxHashMap<u64, String>,
    processes: Vec<u64>,
    /// Id, type and group.
    locations: Vec<(u64, u8, u64)>,
    /// Id, name, file and line.
    regions: Vec<[u64; 4]>,
    /// Id and name.
    parameters: Vec<(u64, u64)>,
    world: Option<Vec<u64>>,
    groups: FxHashMap<u64, Group>,
    /// Name, description, mode and value type.
    members: FxHashMap<u64, (u64, u64, u8, u8)>,
    classes: BTreeMap<u64, (Vec<u64>, u8)>,
    communicators: BTreeMap<u64, Vec<u64>>,
}

pub(super) fn read(file: &Location, anchor: &Anchor) -> Result<(Global, Definitions)> {
    let (mut raw, mut global) = (Raw::default(), Global::default());
    let checksum = chunks::read(file, Content::Definitions, anchor.definition_chunk_bytes, |code, fields| {
        raw.add(code, fields, &mut global);
        Ok(())
    })?;
    global.checksum = checksum;
    if global.ticks_per_second == 0 {
        return Err(Error::file(file, "the definitions have no clock, so no time can be read"));
    }
    let mut definitions = Definitions::default();
    raw.threads(&mut global, &mut definitions).map_err(|cause| Error::file(file, cause))?;
    raw.communicators(&mut global, &mut definitions);
    raw.counters(&mut global, &mut definitions).map_err(|cause| Error::file(file, cause))?;
    global.regions =
        raw.regions.iter().map(|&[id, name, file, line]| (id, region(raw.text(name), raw.text(file), line))).collect();
    let part = |name: &str| PARTS.iter().position(|part| name.strip_prefix(codes::PARTITIONED_PREFIX) == Some(part));
    global.parameters = raw.parameters.iter().filter_map(|&(id, name)| Some((id, part(raw.text(name))?))).collect();
    Ok((global, definitions))
}

impl Raw {
    fn text(&self, id: u64) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    fn add(&mut self, code: u8, fields: &mut Fields, all: &mut Global) {
        if code == global::CLOCK {
            (all.ticks_per_second, all.offset_ticks, all.length_ticks) =
                (fields.number(), fields.number(), fields.number());
        }
        if !matches!(code, global::STRING | global::LOCATION_GROUP..=global::REGION | global::GROUP..=global::PARAMETER | global::INTER_COMM)
        {
            return;
        }
        let id = fields.number();
        let kind = match code {
            global::METRIC_INSTANCE => global::METRIC_CLASS,
            global::INTER_COMM => global::COMM,
            own => own,
        };
        let next = all.next_ids.entry(kind).or_default();
        all.is_irregular |= code != global::LOCATION && id != *next;
        *next = id.saturating_add(1).max(*next);
        if code == global::STRING {
            self.strings.insert(id, fields.text());
            return;
        }
        if code == global::METRIC_CLASS {
            self.classes.insert(id, ((0..fields.byte()).map(|_| fields.number()).collect(), fields.byte()));
            return;
        }
        let name = fields.number();
        match code {
            global::LOCATION_GROUP if fields.byte() == 1 => self.processes.push(id),
            global::LOCATION => self.locations.push((id, fields.byte(), (fields.number(), fields.number()).1)),
            global::REGION => {
                self.regions.push([id, name, (fields.number(), fields.byte(), fields.number()).2, fields.number()])
            }
            global::PARAMETER => self.parameters.push((id, name)),
            global::GROUP => self.group(id, fields),
            global::METRIC_MEMBER => {
                self.members.insert(id, (name, fields.number(), (fields.byte(), fields.byte()).1, fields.byte()));
            }
            global::COMM => drop(self.communicators.insert(id, vec![fields.number()])),
            global::INTER_COMM => drop(self.communicators.insert(id, vec![fields.number(), fields.number()])),
            _ => {}
        }
    }

    fn group(&mut self, id: u64, fields: &mut Fields) {
        let (old_kind, count) = (fields.byte(), fields.count());
        let members: Vec<u64> = (0..count).map(|_| fields.number()).collect();
        let group = match (fields.bytes.is_empty(), old_kind) {
            (false, _) => Group {
                members,
                kind: fields.byte(),
                is_mpi: fields.byte() == codes::PARADIGM_MPI,
                has_world_ranks: fields.number() & 1 == 1,
            },
            (true, 4) => Group { members, kind: codes::GROUP_OF_RANKS, is_mpi: true, has_world_ranks: false },
            (true, 5) => Group { members, kind: codes::GROUP_OF_SELF, is_mpi: true, has_world_ranks: false },
            (true, old) => Group { members, kind: codes::GROUP_OF_LOCATIONS, is_mpi: old == 6, has_world_ranks: false },
        };
        match group.kind {
            _ if !group.is_mpi => {}
            codes::GROUP_OF_LOCATIONS => self.world = Some(group.members),
            _ => drop(self.groups.insert(id, group)),
        }
    }

    /// A rank is a process. Its threads are its locations on a CPU, the one that MPI knows first.
    fn threads(&self, global: &mut Global, definitions: &mut Definitions) -> Result<(), String> {
        global.locations = self.locations.iter().map(|location| location.0).collect();
        let process_of: FxHashMap<u64, u64> = self.locations.iter().map(|&(id, _, group)| (id, group)).collect();
        let mut by_process = FxHashMap::<u64, Vec<u64>>::default();
        self.locations
            .iter()
            .filter(|location| location.1 == 1)
            .for_each(|&(id, _, group)| by_process.entry(group).or_default().push(id));
        let masters: Vec<u64> = match self.world.as_ref().filter(|world| !world.is_empty()) {
            Some(world) => world.clone(),
            None => {
                self.processes.iter().filter_map(|process| by_process.get(process)?.iter().min().copied()).collect()
            }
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
            global.threads.extend(std::iter::once(master).chain(workers));
        }
        definitions.ranks = masters.len();
        match global.threads.len() {
            0 => Err("the archive defines no thread".to_owned()),
            count if count > MAX_THREADS => {
                Err(format!("the archive has more than the limit of {MAX_THREADS} threads"))
            }
            _ => Ok(()),
        }
    }

    fn communicators(&self, global: &mut Global, definitions: &mut Definitions) {
        let ranks = |group: &Group| -> Vec<i32> {
            group
                .members
                .iter()
                .map(|&member| if member < definitions.ranks as u64 { member as i32 } else { -1 })
                .collect()
        };
        for (&id, groups) in &self.communicators {
            let groups: Vec<&Group> = groups.iter().filter_map(|group| self.groups.get(group)).collect();
            let peers = match groups[..] {
                [group] if group.kind == codes::GROUP_OF_SELF => Peers::OnlySelf,
                [group] if group.has_world_ranks => Peers::World,
                [group] => Peers::Group(ranks(group)),
                [a, b] => Peers::Between([ranks(a), ranks(b)]),
                _ => continue,
            };
            global.peers.insert(id, peers);
            definitions
                .communicators
                .insert(id as i64, groups.into_iter().flat_map(ranks).filter(|&rank| rank >= 0).collect());
        }
    }

    /// Only what is sampled with the thread's own events, and adds up, can be charged to a burst.
    fn counters(&self, global: &mut Global, definitions: &mut Definitions) -> Result<(), String> {
        const ASYNCHRONOUS: u8 = 2;
        let mut skipped = Vec::new();
        for (&class, (members, _)) in self.classes.iter().filter(|(_, (_, occurrence))| *occurrence != ASYNCHRONOUS) {
            let mut places = Vec::new();
            for member in members.iter().map(|member| self.members.get(member)) {
                places.push(None);
                let Some(&(name, description, mode, value_type)) = member else { continue };
                let (name, is_float) = (self.text(name), value_type == codes::DOUBLE);
                definitions.was_exported |= name == codes::ORIGIN_METRIC;
                // The low half says accumulated, and the high half since the start or since the last value.
                if !matches!(mode, 0x00 | 0x20) {
                    skipped.extend(
                        Some(name).filter(|name| ![codes::ORIGIN_METRIC, codes::CONFIDENCE_METRIC].contains(name)),
                    );
                    continue;
                }
                let counters = &mut definitions.counters;
                let counter =
                    counters.iter().position(|known| known.name.eq_ignore_ascii_case(name)).unwrap_or(counters.len());
                if counter == counters.len() {
                    counters.push(Counter {
                        name: name.to_owned(),
                        description: self.text(description).to_owned(),
                        is_float,
                        paraver_type: None,
                    });
                }
                counters[counter].is_float |= is_float;
                places.pop();
                places.push(Some(global.series.len()));
                global.series.push(Series { counter: counter as u16, is_float, is_change: mode == 0x20 });
                if counters.len() > MAX_COUNTERS || global.series.len() > 4 * MAX_COUNTERS {
                    return Err(format!("the archive has more than the limit of {MAX_COUNTERS} counters"));
                }
            }
            global.classes.insert(class, places);
        }
        if !skipped.is_empty() {
            definitions
                .warnings
                .push(format!("these metrics do not accumulate, so they are not counters: {}", skipped.join(", ")));
        }
        Ok(())
    }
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
    match construct {
        _ if Call::is_mpi(name) || Call::is_openmp(name) => Region::Call(Call::named(name)),
        _ if name == codes::BURST_REGION => Region::Burst,
        _ if name.starts_with("omp_") && name.ends_with("set_lock") || name.ends_with("set_nest_lock") => {
            Region::Call(Call::named(openmp::LOCK))
        }
        Some(construct) if construct.ends_with("barrier") => Region::Call(Call::named(openmp::BARRIER)),
        Some(construct) if construct.starts_with("parallel") => Region::Parallel(frame()),
        _ => Region::Function(frame()),
    }
}
