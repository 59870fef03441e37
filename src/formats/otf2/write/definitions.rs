//! Writes the global definitions of a new archive.

use super::super::codec::{Encoder, UNDEFINED};
use super::super::codes::{self, global, group};
use super::Chunks;
use super::counters::Counters;
use crate::Result;
use crate::model::numbered::Numbered;
use crate::model::{Call, Definitions, ThreadId, partitioned};

/// A communicator of our own, of all ranks. The run's follow it.
pub(super) const WORLD: u64 = 0;
const TICKS_PER_SECOND: u64 = 1_000_000_000;
const EMPTY_STRING: u64 = 0;
/// The only node of the system tree.
const MACHINE: u64 = 0;
/// Lists the location of each rank. The communicators' groups follow it.
const LOCATIONS_GROUP: u64 = 0;
const NO_FLAGS: u64 = 0;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Region {
    name: u64,
    file: u64,
    line: u64,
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

    /// The id of a region. Its `place` is `file:line`.
    pub fn region(&mut self, name: &str, place: Option<&str>) -> u64 {
        let (file, line) = place.and_then(|place| place.rsplit_once(':')).unwrap_or_default();
        let name = self.strings.id(name.to_owned());
        let file = self.strings.id(file.to_owned());
        self.regions.id(Region { name, file, line: line.parse().unwrap_or(0) })
    }

    pub fn write(
        mut self,
        out: &mut Chunks,
        definitions: &Definitions,
        event_counts: &[u64],
        counters: &Counters,
    ) -> Result<()> {
        self.add_machine();
        self.add_processes(definitions.ranks);
        self.add_locations(&definitions.threads, event_counts);
        if self.has_partitioned {
            self.add_parameters();
        }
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
        let name = self.strings.id("machine".to_owned());
        let class = name;
        let parent = UNDEFINED;
        self.records.push((global::NODE, Encoder::default().numbers([MACHINE, name, class, parent])));
    }

    fn add_processes(&mut self, ranks: usize) {
        for rank in 0..ranks as u64 {
            let name = self.strings.id(format!("MPI Rank {rank}"));
            let creator = UNDEFINED;
            let fields = Encoder::default().numbers([rank, name]).byte(codes::PROCESS).numbers([MACHINE, creator]);
            self.records.push((global::LOCATION_GROUP, fields));
        }
    }

    fn add_locations(&mut self, threads: &[ThreadId], event_counts: &[u64]) {
        for ((thread, &events), id) in threads.iter().zip(event_counts).zip(0..) {
            let name = self.strings.id(format!("Thread {}", thread.thread));
            let process = thread.rank as u64;
            let fields = Encoder::default().numbers([id, name]).byte(codes::CPU_THREAD).numbers([events, process]);
            self.records.push((global::LOCATION, fields));
        }
    }

    fn add_parameters(&mut self) {
        for (part, id) in partitioned::PARTS.iter().zip(0..) {
            let name = self.strings.id(format!("{}{part}", codes::PARTITIONED_PREFIX));
            let fields = Encoder::default().numbers([id, name]).byte(codes::INTEGER_PARAMETER);
            self.records.push((global::PARAMETER, fields));
        }
    }

    fn add_regions(&mut self) {
        for (&Region { name, file, line }, id) in self.regions.things.iter().zip(0..) {
            let is_mpi = Call::is_mpi(&self.strings.things[name as usize]);
            let fields = Encoder::default()
                .number(id)
                .number(name)
                .number(EMPTY_STRING) // description
                .byte(codes::FUNCTION) // old kind
                .number(file)
                .numbers([line, line]) // first and last
                .number(name) // canonical name
                .byte(codes::FUNCTION) // role
                .byte(if is_mpi { codes::PARADIGM_MPI } else { codes::PARADIGM_USER })
                .number(NO_FLAGS);
            self.records.push((global::REGION, fields));
        }
    }

    fn add_groups(&mut self, definitions: &Definitions) {
        let locations = definitions.threads.iter().zip(0..);
        let masters = locations.filter(|(id, _)| id.thread == 0).map(|(_, location)| location);
        self.add_group(LOCATIONS_GROUP, masters.collect());
        self.add_group(group_of(WORLD), (0..definitions.ranks as u64).collect());
        for (ranks, communicator) in definitions.communicators.values().zip(WORLD + 1..) {
            self.add_group(group_of(communicator), ranks.iter().map(|&rank| rank as u64).collect());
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
            .byte(codes::PARADIGM_MPI)
            .number(NO_FLAGS);
        self.records.push((global::GROUP, fields));
    }

    fn add_communicators(&mut self, definitions: &Definitions) {
        let world_name = self.strings.id("MPI_COMM_WORLD".to_owned());
        for id in WORLD..=definitions.communicators.len() as u64 {
            let name = if id == WORLD { world_name } else { EMPTY_STRING };
            let parent = UNDEFINED;
            self.records.push((global::COMM, Encoder::default().numbers([id, name, group_of(id), parent, NO_FLAGS])));
        }
    }
}

fn group_of(communicator: u64) -> u64 {
    communicator + 1
}

fn clock(duration_ns: i64) -> Encoder {
    let offset = 0;
    let date = UNDEFINED;
    Encoder::default().numbers([TICKS_PER_SECOND, offset, duration_ns as u64, date])
}
