//! The records of the global definitions as they are, before their references are followed.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::codec::Fields;
use super::codes::{self, global, group, metric};

#[derive(Clone, Copy, Default)]
pub(super) struct Clock {
    pub ticks_per_second: u64,
    pub offset_ticks: u64,
    pub length_ticks: u64,
}

pub(super) struct Location {
    pub id: u64,
    pub kind: u8,
    pub group: u64,
}

/// A process, or the context of an accelerator.
pub(super) struct LocationGroup {
    pub node: u64,
    /// The process that a context belongs to.
    pub creator: Option<u64>,
}

pub(super) struct Node {
    pub name: u64,
    pub class: u64,
    pub parent: u64,
}

/// A frame of a call path.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub region: u64,
    pub source_line: u64,
    pub parent: u64,
}

pub(super) struct SourceLine {
    pub file: u64,
    pub line: u64,
}

/// What takes samples.
pub(super) struct Generator {
    pub name: u64,
    pub mode: u8,
    /// In seconds or in counts.
    pub period: f64,
}

pub(super) struct Region {
    pub id: u64,
    pub name: u64,
    pub description: u64,
    pub file: u64,
    pub line: u64,
    /// Both are 0 in old archives.
    pub role: u8,
    pub paradigm: u8,
}

pub(super) struct Parameter {
    pub id: u64,
    pub name: u64,
}

pub(super) struct Group {
    pub members: Vec<u64>,
    pub kind: u8,
    is_mpi: bool,
    pub has_world_ranks: bool,
}

pub(super) struct MetricMember {
    pub name: u64,
    pub description: u64,
    pub mode: u8,
    pub value_type: u8,
    /// One count is this many units.
    pub scale: f64,
    pub unit: u64,
}

pub(super) struct MetricClass {
    pub members: Vec<u64>,
    pub occurrence: u8,
}

/// Names, files and descriptions are ids for [`Raw::text`].
#[derive(Default)]
pub(super) struct Raw {
    pub clock: Clock,
    strings: FxHashMap<u64, String>,
    pub processes: Vec<u64>,
    pub nodes: FxHashMap<u64, Node>,
    pub location_groups: FxHashMap<u64, LocationGroup>,
    pub locations: Vec<Location>,
    pub contexts: FxHashMap<u64, Context>,
    pub source_lines: FxHashMap<u64, SourceLine>,
    pub generators: FxHashMap<u64, Generator>,
    pub regions: Vec<Region>,
    pub parameters: Vec<Parameter>,
    /// The location of each MPI rank.
    pub world: Option<Vec<u64>>,
    pub groups: FxHashMap<u64, Group>,
    pub members: FxHashMap<u64, MetricMember>,
    pub classes: BTreeMap<u64, MetricClass>,
    pub instances: Vec<u64>,
    /// The group of each, or the two groups of an inter-communicator.
    pub communicators: BTreeMap<u64, Vec<u64>>,
    pub next_ids: FxHashMap<u8, u64>,
    pub is_irregular: bool,
}

impl Raw {
    pub fn text(&self, id: u64) -> &str {
        self.strings.get(&id).map_or("", String::as_str)
    }

    pub fn add(&mut self, code: u8, fields: &mut Fields) {
        match code {
            global::CLOCK => {
                self.clock.ticks_per_second = fields.number();
                self.clock.offset_ticks = fields.number();
                self.clock.length_ticks = fields.number();
            }
            global::STRING => {
                let id = self.read_id(code, fields);
                self.strings.insert(id, fields.text());
            }
            global::METRIC_CLASS => {
                let id = self.read_id(code, fields);
                let count = fields.byte();
                let members = (0..count).map(|_| fields.number()).collect();
                let occurrence = fields.byte();
                self.classes.insert(id, MetricClass { members, occurrence });
            }
            global::METRIC_INSTANCE => {
                let id = self.read_id(code, fields);
                self.instances.push(id);
            }
            global::CALLING_CONTEXT => {
                let id = fields.number();
                let region = fields.number();
                let source_line = fields.number();
                let parent = fields.number();
                self.contexts.insert(id, Context { region, source_line, parent });
            }
            global::SOURCE_LINE => {
                let id = fields.number();
                let file = fields.number();
                let line = fields.number();
                self.source_lines.insert(id, SourceLine { file, line });
            }
            global::INTERRUPT_GENERATOR => {
                let id = fields.number();
                let name = fields.number();
                let mode = fields.byte();
                let base = fields.byte();
                let exponent = fields.number() as i64;
                let period = scale(base, exponent) * fields.number() as f64;
                self.generators.insert(id, Generator { name, mode, period });
            }
            global::NODE => {
                let id = fields.number();
                let name = fields.number();
                let class = fields.number();
                let parent = fields.number();
                self.nodes.insert(id, Node { name, class, parent });
            }
            global::LOCATION_GROUP
            | global::LOCATION
            | global::REGION
            | global::GROUP
            | global::METRIC_MEMBER
            | global::COMM
            | global::PARAMETER
            | global::INTER_COMM => self.add_named(code, fields),
            _ => {}
        }
    }

    /// Reads a definition's id, and notes whether it is the next of its kind.
    fn read_id(&mut self, code: u8, fields: &mut Fields) -> u64 {
        let id = fields.number();
        let kind = match code {
            global::METRIC_INSTANCE => global::METRIC_CLASS,
            global::INTER_COMM => global::COMM,
            own => own,
        };
        let next = self.next_ids.entry(kind).or_default();
        self.is_irregular |= code != global::LOCATION && id != *next;
        *next = id.saturating_add(1).max(*next);
        id
    }

    /// Adds a definition that begins with an id and a name.
    fn add_named(&mut self, code: u8, fields: &mut Fields) {
        let id = self.read_id(code, fields);
        let name = fields.number();
        match code {
            global::LOCATION_GROUP => {
                let kind = fields.byte();
                if kind == codes::PROCESS {
                    self.processes.push(id);
                }
                let node = fields.number();
                let creator = (!fields.bytes.is_empty()).then(|| fields.number());
                self.location_groups.insert(id, LocationGroup { node, creator });
            }
            global::LOCATION => {
                let kind = fields.byte();
                let _events = fields.number();
                let group = fields.number();
                self.locations.push(Location { id, kind, group });
            }
            global::REGION => self.regions.push(Region::read(id, name, fields)),
            global::PARAMETER => self.parameters.push(Parameter { id, name }),
            global::GROUP => self.add_group(id, Group::read(fields)),
            global::METRIC_MEMBER => {
                let description = fields.number();
                let _source = fields.byte();
                let mode = fields.byte();
                let value_type = fields.byte();
                let base = fields.byte();
                let exponent = fields.number() as i64;
                let unit = fields.number();
                let scale = scale(base, exponent);
                self.members.insert(id, MetricMember { name, description, mode, value_type, scale, unit });
            }
            global::COMM => {
                let group = fields.number();
                self.communicators.insert(id, vec![group]);
            }
            global::INTER_COMM => {
                let first_group = fields.number();
                let second_group = fields.number();
                self.communicators.insert(id, vec![first_group, second_group]);
            }
            _ => {}
        }
    }

    fn add_group(&mut self, id: u64, group: Group) {
        if !group.is_mpi {
            return;
        }
        if group.kind == group::LOCATIONS {
            self.world = Some(group.members);
        } else {
            self.groups.insert(id, group);
        }
    }
}

fn scale(base: u8, exponent: i64) -> f64 {
    /// A float holds ten to this power, and to its negative.
    const MAX_EXPONENT: i64 = 300;
    let exponent = exponent.clamp(-MAX_EXPONENT, MAX_EXPONENT) as i32;
    // Parsing gives the float that is nearest to a power of ten, which `powi` does not.
    if base == metric::BASE_BINARY { 2f64.powi(exponent) } else { format!("1e{exponent}").parse().unwrap_or(1.0) }
}

impl Region {
    fn read(id: u64, name: u64, fields: &mut Fields) -> Self {
        let description = fields.number();
        let _old_kind = fields.byte();
        let file = fields.number();
        let line = fields.number();
        let _last_line = fields.number();
        let mut region = Self { id, name, description, file, line, role: 0, paradigm: 0 };
        if !fields.bytes.is_empty() {
            let _canonical_name = fields.number();
            region.role = fields.byte();
            region.paradigm = fields.byte();
        }
        region
    }
}

impl Group {
    fn read(fields: &mut Fields) -> Self {
        let old_kind = fields.byte();
        let count = fields.count();
        let members = (0..count).map(|_| fields.number()).collect();
        // An old archive ends the record here.
        if fields.bytes.is_empty() {
            let kind = match old_kind {
                group::OLD_RANKS => group::RANKS,
                group::OLD_SELF => group::SELF,
                _ => group::LOCATIONS,
            };
            let is_mpi = matches!(old_kind, group::OLD_RANKS | group::OLD_SELF | group::OLD_LOCATIONS);
            return Self { members, kind, is_mpi, has_world_ranks: false };
        }
        let kind = fields.byte();
        let paradigm = fields.byte();
        let flags = fields.number();
        Self {
            members,
            kind,
            is_mpi: paradigm == codes::paradigm::MPI,
            has_world_ranks: flags & group::WORLD_RANKS_FLAG != 0,
        }
    }
}
