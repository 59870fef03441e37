//! Gives a new trace's calls and callers their event values, and writes the part of the `.pcf` that names them.

use std::collections::{BTreeMap, HashMap};

use super::super::types::{self, MPI_VALUES};
use super::labels::one_line;
use crate::model::timeline::{Region, frames};
use crate::model::{Call, CallKind, RegionKind, ThreadKind, partitioned};

const PREAMBLE: &str = "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\n\n\nSTATES\n0 Idle\n1 Running\n\
                        12 I/O\n13 Group Communication\n15 Others\n16 Send Receive\n";
/// Of each of [`types::MPI`].
const MPI_TITLES: [&str; 5] = ["Point-to-point", "Collective Comm", "Other", "One-sided", "I/O"];
/// Calls that have none of Extrae's values get theirs from here on.
const FIRST_FREE_VALUE: i64 = 1000;

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub event_type: u64,
    pub value: i64,
}

impl Event {
    pub fn new(event_type: u64, value: u64) -> Self {
        Self { event_type, value: value as i64 }
    }
}

/// The event that enters a call, and the thread's state while it lasts.
#[derive(Clone, Copy)]
pub(super) struct CallCodes {
    pub entry: Event,
    pub state: u64,
}

pub(super) struct EventValues {
    calls: BTreeMap<String, CallCodes>,
    functions: LabelValues,
    lines: LabelValues,
    regions: LabelValues,
    region_lines: LabelValues,
    openmp_sides: LabelValues,
    /// The most levels of callers that any site has had.
    depth: u64,
    pub has_partitioned: bool,
}

impl EventValues {
    pub fn new() -> Self {
        Self {
            calls: BTreeMap::new(),
            functions: LabelValues::default(),
            lines: LabelValues::default(),
            regions: LabelValues::default(),
            region_lines: LabelValues::default(),
            openmp_sides: LabelValues::default(),
            depth: 1,
            has_partitioned: false,
        }
    }

    pub fn call(&mut self, name: &str) -> CallCodes {
        let free_value = FIRST_FREE_VALUE + self.calls.len() as i64;
        *self.calls.entry(name.to_owned()).or_insert_with(|| {
            let (event_type, state) = match Call::named(name).kind {
                CallKind::PointToPoint | CallKind::Completion => (types::MPI_POINT_TO_POINT, types::SEND_RECEIVE),
                CallKind::Collective => (types::MPI_COLLECTIVE, types::GROUP_COMMUNICATION),
                CallKind::OneSided => (types::MPI_ONE_SIDED, types::OTHERS),
                CallKind::Io => (types::MPI_IO, types::IO),
                CallKind::Other | CallKind::OpenMp => (types::MPI_OTHER, types::OTHERS),
            };
            let standard = MPI_VALUES.iter().find(|(_, known)| *known == name);
            let value = standard.map_or(free_value, |(value, _)| *value as i64);
            CallCodes { entry: Event { event_type, value }, state }
        })
    }

    /// The events that give a site as a call's callers.
    pub fn callers(&mut self, site: Option<&str>) -> Vec<Event> {
        self.site(site, types::CALLER + 1, types::CALLER_LINE + 1, types::CALLER_LEVELS)
    }

    /// The events that give a site's innermost frame as an outlined function.
    pub fn outlined(&mut self, site: Option<&str>) -> Vec<Event> {
        self.site(site, types::OMP_FUNCTION, types::OMP_FUNCTION_LINE, 1)
    }

    /// The events that enter a region.
    pub fn region(&mut self, region: &Region) -> Vec<Event> {
        let mut events = Vec::new();
        if region.kind != RegionKind::Function {
            events.push(Event::new(types::REGION_KIND, region.kind as u64 + 1));
        }
        let line = region.line.map(|line| line.to_string()).unwrap_or_default();
        let place = format!("{}:{line}", region.file.as_deref().unwrap_or_default());
        events.push(Event { event_type: types::USER_FUNCTION, value: self.regions.value(&region.name) });
        events.push(Event { event_type: types::USER_FUNCTION_LINE, value: self.region_lines.value(&place) });
        events
    }

    /// The event of one of our two types that gives an OpenMP call with its site.
    pub fn openmp(&mut self, event_type: u64, call: &str, site: Option<&str>) -> Event {
        let label = site.map_or_else(|| call.to_owned(), |site| format!("{call} {site}"));
        Event { event_type, value: self.openmp_sides.value(&label) }
    }

    /// The types are those of the innermost frame, and rise by one with each level.
    fn site(&mut self, site: Option<&str>, function_type: u64, line_type: u64, levels: u64) -> Vec<Event> {
        let mut events = Vec::new();
        for (frame, level) in site.into_iter().flat_map(frames).zip(0..levels) {
            let (function, place) = frame.name_and_line();
            if !function.is_empty() {
                events.push(Event { event_type: function_type + level, value: self.functions.value(function) });
            }
            if let Some(place) = place {
                events.push(Event { event_type: line_type + level, value: self.lines.value(place) });
            }
            self.depth = self.depth.max(level + 1);
        }
        events
    }

    pub fn pcf(&self) -> String {
        let mut pcf = PREAMBLE.to_owned();
        for (event_type, title) in types::MPI.zip(MPI_TITLES) {
            pcf += &self.calls_block(event_type, title);
        }
        pcf += &self.callers_block(&self.functions, types::CALLER, types::OMP_FUNCTION, "");
        pcf += &self.callers_block(&self.lines, types::CALLER_LINE, types::OMP_FUNCTION_LINE, " line");
        pcf += &self.regions.block(&[(types::USER_FUNCTION, "User function")]);
        pcf += &self.region_lines.block(&[(types::USER_FUNCTION_LINE, "User function line")]);
        pcf += &self
            .openmp_sides
            .block(&[(types::OMP_ENTRY, "OpenMP call entered"), (types::OMP_EXIT, "OpenMP call left")]);
        pcf += &own_blocks();
        if self.has_partitioned {
            pcf += &partitioned_blocks();
        }
        pcf
    }

    fn calls_block(&self, event_type: u64, title: &str) -> String {
        let mut block = format!("\n\nEVENT_TYPE\n9 {event_type} MPI {title}\nVALUES\n0 Outside MPI\n");
        for (name, call) in self.calls.iter().filter(|(_, call)| call.entry.event_type == event_type) {
            block += &format!("{} {}\n", call.entry.value, one_line(name));
        }
        block
    }

    /// The callers of every level and the outlined function share one list of values.
    fn callers_block(&self, labels: &LabelValues, caller_type: u64, outlined_type: u64, suffix: &str) -> String {
        let mut block = "\n\nEVENT_TYPE\n".to_owned();
        for level in 1..=self.depth {
            block += &format!("0 {} Caller{suffix} at level {level}\n", caller_type + level);
        }
        block += &format!("0 {outlined_type} Executed OpenMP parallel function{suffix}\nVALUES\n0 End\n");
        for (value, label) in labels.by_value() {
            block += &format!("{value} {}\n", one_line(label));
        }
        block
    }
}

fn own_blocks() -> String {
    let numbered =
        |names: &[&str]| -> String { names.iter().zip(1..).map(|(name, value)| format!("{value} {name}\n")).collect() };
    let thread_kinds = numbered(&ThreadKind::ALL.map(ThreadKind::name));
    let region_kinds = numbered(&RegionKind::NAMES) + &format!("{} exit not traced\n", types::UNSEEN_EXIT);
    let mut blocks = format!("\n\nEVENT_TYPE\n0 {} Kind of thread\nVALUES\n{thread_kinds}", types::FROM_TABLES);
    blocks += &format!("\n\nEVENT_TYPE\n0 {} Root task of a collective\n", types::ROOT);
    blocks + &format!("\n\nEVENT_TYPE\n0 {} Kind of region\nVALUES\n{region_kinds}", types::REGION_KIND)
}

/// The values belong to the last type, which is the event's kind.
fn partitioned_blocks() -> String {
    let mut blocks = String::new();
    for (event_type, part) in types::PARTITIONED.zip(partitioned::PARTS) {
        blocks += &format!("\n\nEVENT_TYPE\n0 {event_type} Partitioned communication: {part}\n");
    }
    blocks += "VALUES\n";
    for (event, value) in partitioned::EVENTS.iter().zip(1..) {
        blocks += &format!("{value} {event}\n");
    }
    blocks
}

/// Numbers labels from 1, because the value 0 means an end.
#[derive(Default)]
struct LabelValues(HashMap<String, i64>);

impl LabelValues {
    fn value(&mut self, label: &str) -> i64 {
        if let Some(&known) = self.0.get(label) {
            return known;
        }
        let next = self.0.len() as i64 + 1;
        self.0.insert(label.to_owned(), next);
        next
    }

    /// The block of types, each with its label, that share these values. It is empty if there are none.
    fn block(&self, types: &[(u64, &str)]) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        let types: String = types.iter().map(|(event_type, label)| format!("0 {event_type} {label}\n")).collect();
        let values: String =
            self.by_value().iter().map(|(value, label)| format!("{value} {}\n", one_line(label))).collect();
        format!("\n\nEVENT_TYPE\n{types}VALUES\n0 End\n{values}")
    }

    fn by_value(&self) -> BTreeMap<i64, &str> {
        self.0.iter().map(|(label, &value)| (value, label.as_str())).collect()
    }
}
