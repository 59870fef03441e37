//! Writes the global definitions of a new archive.

use super::super::codec::{Encoder, UNDEFINED};
use super::super::codes::{self, global, group, location, paradigm, role};
use super::Chunks;
use super::counters::Counters;
use crate::Result;
use crate::model::numbered::Numbered;
use crate::model::{Call, Definitions, RegionKind, Thread, ThreadKind, partitioned, timeline};

/// A communicator of our own, of all ranks. The run's follow it.
pub(super) const WORLD: u64 = 0;
const TICKS_PER_SECOND: u64 = 1_000_000_000;
const EMPTY_STRING: u64 = 0;
/// Of [`codes::MARK_PARAMETER`]. Those of the parts of a partitioned event follow it.
pub(super) const MARK_PARAMETER: u64 = 0;
/// The root of the system tree.
const MACHINE: u64 = 0;
/// Lists the location of each rank. The communicators' groups follow it.
const LOCATIONS_GROUP: u64 = 0;
const NO_FLAGS: u64 = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Region {
    name: u64,
    file: u64,
    line: u64,
    description: u64,
    role: u8,
    paradigm: u8,
}

/// Gathers what the events refer to, and defines it when they have all been written.
pub(super) struct GlobalWriter {
    strings: Numbered<String>,
    regions: Numbered<Region>,
    pub has_partitioned: bool,
    /// Each with its code. They wait here because the strings that they add must be defined first.
    records: Vec<(u8, Encoder)>,
}

impl GlobalWriter {
    pub fn new() -> Self {
        let mut strings = Numbered::default();
        strings.id(String::new());
        Self { strings, regions: Numbered::default(), has_partitioned: false, records: Vec::new() }
    }

    pub fn call(&mut self, name: &str) -> u64 {
        let paradigm = if Call::is_openmp(name) { paradigm::OPENMP } else { paradigm::MPI };
        self.region(name, "", 0, "", (role::FUNCTION, paradigm))
    }

    /// The region for one frame of a site. Its `place` is `file:line`.
    pub fn site_frame(&mut self, name: &str, place: Option<&str>) -> u64 {
        let (file, line) = place.and_then(|place| place.rsplit_once(':')).unwrap_or_default();
        self.region(name, file, line.parse().unwrap_or(0), codes::SITE_FRAME, (role::FUNCTION, paradigm::SAMPLING))
    }

    pub fn code(&mut self, region: &timeline::Region) -> u64 {
        let description = format!("{}{}", codes::KIND_PREFIX, RegionKind::NAMES[region.kind as usize]);
        let kind = match region.kind {
            RegionKind::Function => (role::FUNCTION, paradigm::USER),
            RegionKind::Parallel => (role::PARALLEL, paradigm::OPENMP),
            RegionKind::Task => (role::TASK, paradigm::OPENMP),
            RegionKind::Runtime => (role::WRAPPER, paradigm::USER),
            RegionKind::Sampled => (role::FUNCTION, paradigm::SAMPLING),
        };
        let file = region.file.as_deref().unwrap_or_default();
        self.region(&region.name, file, region.line.unwrap_or(0) as u64, &description, kind)
    }

    fn region(&mut self, name: &str, file: &str, line: u64, description: &str, (role, paradigm): (u8, u8)) -> u64 {
        let [name, file, description] = [name, file, description].map(|text| self.strings.id(text.to_owned()));
        self.regions.id(Region { name, file, line, description, role, paradigm })
    }

    pub fn write(
        mut self,
        out: &mut Chunks,
        definitions: &Definitions,
        event_counts: &[u64],
        counters: &Counters,
    ) -> Result<()> {
        self.add_machine();
        self.add_processes(&definitions.threads);
        self.add_locations(&definitions.threads, event_counts);
        self.add_parameters();
        self.add_regions();
        self.add_groups(definitions);
        self.add_communicators(definitions);

        out.definition(global::CLOCK, &clock(definitions.duration_ns).bytes)?;
        for (text, id) in self.strings.things.iter().zip(0..) {
            out.string(id, text)?;
        }
        for (code, fields) in self.records {
            out.definition(code, &fields.bytes)?;
        }
        counters.define(out, self.strings.things.len() as u64, 0)
    }

    fn add_machine(&mut self) {
        let name = self.strings.id(codes::MACHINE_CLASS.to_owned());
        let class = name;
        let parent = UNDEFINED;
        self.records.push((global::NODE, Encoder::default().numbers([MACHINE, name, class, parent])));
    }

    /// Each is on the node of its first thread.
    fn add_processes(&mut self, threads: &[Thread]) {
        let mut nodes = Numbered::default();
        let mut processes = Vec::new();
        for first in threads.iter().filter(|thread| thread.id.thread == 0) {
            let rank = first.id.rank as u64;
            let name = self.strings.id(format!("MPI Rank {rank}"));
            let node = first.node.as_ref().map_or(MACHINE, |node| MACHINE + 1 + nodes.id(node));
            let creator = UNDEFINED;
            let fields = Encoder::default().numbers([rank, name]).byte(codes::PROCESS).numbers([node, creator]);
            processes.push((global::LOCATION_GROUP, fields));
        }
        for (node, id) in nodes.things.into_iter().zip(MACHINE + 1..) {
            let name = self.strings.id(node.to_string());
            let class = self.strings.id(codes::NODE_CLASS.to_owned());
            self.records.push((global::NODE, Encoder::default().numbers([id, name, class, MACHINE])));
        }
        self.records.extend(processes);
    }

    fn add_locations(&mut self, threads: &[Thread], event_counts: &[u64]) {
        for ((thread, &events), id) in threads.iter().zip(event_counts).zip(0..) {
            let name = self.strings.id(format!("Thread {}", thread.id.thread));
            let kind = match thread.kind {
                ThreadKind::Cpu => location::CPU_THREAD,
                ThreadKind::Gpu => location::STREAM,
                ThreadKind::Other => location::METRIC,
            };
            let process = thread.id.rank as u64;
            let fields = Encoder::default().numbers([id, name]).byte(kind).numbers([events, process]);
            self.records.push((global::LOCATION, fields));
        }
    }

    fn add_parameters(&mut self) {
        let parts = partitioned::PARTS.iter().filter(|_| self.has_partitioned);
        let parts: Vec<String> = parts.map(|part| format!("{}{part}", codes::PARTITIONED_PREFIX)).collect();
        for (name, id) in std::iter::once(codes::MARK_PARAMETER.to_owned()).chain(parts).zip(MARK_PARAMETER..) {
            let fields = Encoder::default().numbers([id, self.strings.id(name)]).byte(codes::INTEGER_PARAMETER);
            self.records.push((global::PARAMETER, fields));
        }
    }

    fn add_regions(&mut self) {
        for (region, id) in self.regions.things.iter().zip(0..) {
            let fields = Encoder::default()
                .numbers([id, region.name, region.description])
                .byte(role::FUNCTION) // old kind
                .number(region.file)
                .numbers([region.line, region.line]) // first and last
                .number(region.name) // canonical name
                .raw(&[region.role, region.paradigm])
                .number(NO_FLAGS);
            self.records.push((global::REGION, fields));
        }
    }

    /// The second sides of the inter-communicators come last.
    fn add_groups(&mut self, definitions: &Definitions) {
        let locations = definitions.threads.iter().zip(0..);
        let masters = locations.filter(|(thread, _)| thread.id.thread == 0).map(|(_, location)| location);
        self.add_group(LOCATIONS_GROUP, masters.collect());
        self.add_group(group_of(WORLD), (0..definitions.ranks as u64).collect());
        let members = |ranks: &[i32]| ranks.iter().map(|&rank| rank as u64).collect();
        let mut second_sides = Vec::new();
        for ((old_id, ranks), communicator) in definitions.communicators.iter().zip(WORLD + 1..) {
            let first_side = definitions.first_sides.get(old_id);
            let (first, second) = ranks.split_at(first_side.copied().unwrap_or(ranks.len()));
            self.add_group(group_of(communicator), members(first));
            second_sides.extend(first_side.map(|_| second));
        }
        for (ranks, id) in second_sides.into_iter().zip(first_second_side(definitions)..) {
            self.add_group(id, members(ranks));
        }
    }

    fn add_group(&mut self, id: u64, members: Vec<u64>) {
        let (old_kind, kind) = if id == LOCATIONS_GROUP {
            (group::OLD_LOCATIONS, group::LOCATIONS)
        } else if members.is_empty() {
            (group::OLD_SELF, group::SELF)
        } else {
            (group::OLD_RANKS, group::RANKS)
        };
        let fields = Encoder::default()
            .number(id)
            .number(EMPTY_STRING) // name
            .byte(old_kind)
            .number(members.len() as u64)
            .numbers(members)
            .byte(kind)
            .byte(paradigm::MPI)
            .number(NO_FLAGS);
        self.records.push((global::GROUP, fields));
    }

    fn add_communicators(&mut self, definitions: &Definitions) {
        let world_name = self.strings.id("MPI_COMM_WORLD".to_owned());
        let parent = UNDEFINED;
        let plain = |id, name| (global::COMM, Encoder::default().numbers([id, name, group_of(id), parent, NO_FLAGS]));
        self.records.push(plain(WORLD, world_name));
        let mut second_side = first_second_side(definitions);
        for (old_id, id) in definitions.communicators.keys().zip(WORLD + 1..) {
            if definitions.first_sides.contains_key(old_id) {
                let fields = Encoder::default().numbers([id, EMPTY_STRING, group_of(id), second_side, WORLD, NO_FLAGS]);
                self.records.push((global::INTER_COMM, fields));
                second_side += 1;
            } else {
                self.records.push(plain(id, EMPTY_STRING));
            }
        }
    }
}

fn first_second_side(definitions: &Definitions) -> u64 {
    group_of(WORLD + 1 + definitions.communicators.len() as u64)
}

fn group_of(communicator: u64) -> u64 {
    communicator + 1
}

fn clock(duration_ns: i64) -> Encoder {
    let offset = 0;
    let date = UNDEFINED;
    Encoder::default().numbers([TICKS_PER_SECOND, offset, duration_ns as u64, date])
}
