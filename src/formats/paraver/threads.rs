//! Says of what kind each thread is, and where it ran.

use std::sync::Arc;

use super::header::{Header, Task};
use super::items::{self, Items};
use super::scan::{Scan, items_bin};
use super::types;
use crate::Result;
use crate::model::{Definitions, Thread, ThreadKind, number_readers};

/// How Extrae and nsys2prv begin the names of streams.
const STREAM_PREFIXES: [&str; 4] = ["GPU-", "CUDA-", "HIP-", "OpenCL-"];

/// The names in a `.row` file.
#[derive(Default)]
struct Row<'a> {
    nodes: Vec<&'a str>,
    threads: Vec<&'a str>,
}

impl<'a> Row<'a> {
    fn parse(text: &'a str) -> Self {
        let mut row = Self::default();
        let mut level = "";
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim);
        for line in lines.filter(|line| !line.is_empty()) {
            let mut words = line.split_whitespace();
            match (words.next(), words.next(), words.next(), level) {
                (Some("LEVEL"), Some(next_level), Some("SIZE"), _) => level = next_level,
                (.., "NODE") => row.nodes.push(line),
                (.., "THREAD") => row.threads.push(line),
                _ => {}
            }
        }
        row
    }
}

/// Adds the threads of the first application, and those of any others that only read metrics.
pub(super) fn add(header: &Header, scan: &Scan, row: Option<&[u8]>, definitions: &mut Definitions) -> Result<()> {
    let text = String::from_utf8_lossy(row.unwrap_or_default());
    let mut row = Row::parse(&text);
    // A `.row` can contradict the header.
    if row.threads.len() != header.tasks.iter().chain(&header.other_tasks).map(|task| task.threads).sum::<usize>() {
        row.threads.clear();
    }
    let knows_nodes = header.has_resources || !row.nodes.is_empty() || header.tasks.iter().any(|task| task.node > 1);
    let node_of = |task: &Task| -> Option<Arc<str>> {
        let place = task.node.checked_sub(1).filter(|_| knows_nodes)?;
        Some(row.nodes.get(place).map_or_else(|| task.node.to_string().into(), |&name| name.into()))
    };
    let nodes: Vec<Option<Arc<str>>> = header.tasks.iter().map(node_of).collect();
    let has_uncore = scan.catalogue.counter_types.things.iter().any(|&counter| types::is_uncore(counter));
    for (index, id) in header.threads().into_iter().enumerate() {
        let name = row.threads.get(index).copied().unwrap_or_default();
        let may_be_no_cpu = scan.facts.is_from_tables || (id.thread > 0 && (scan.facts.has_gpu_marks || has_uncore));
        let kind = if STREAM_PREFIXES.iter().any(|prefix| name.starts_with(prefix)) {
            ThreadKind::Gpu
        } else if may_be_no_cpu {
            Traits::of(scan, index)?.kind()
        } else {
            ThreadKind::Cpu
        };
        definitions.threads.push(Thread { id, kind, node: nodes[id.rank as usize].clone() });
    }
    if !scan.facts.others_run {
        let readers = header.other_tasks.iter().flat_map(|task| vec![(node_of(task), None); task.threads]);
        definitions.readers = number_readers(&definitions.threads, readers.collect());
    }
    Ok(())
}

/// What a thread's records hold.
#[derive(Default)]
struct Traits {
    stated_kind: Option<ThreadKind>,
    calls: bool,
    user_functions: bool,
    runs: bool,
    copies: bool,
    stream_events: bool,
    uncore_counters: bool,
    core_counters: bool,
}

impl Traits {
    fn of(scan: &Scan, thread: usize) -> Result<Self> {
        let mut traits = Self::default();
        scan.bins.read(items_bin(thread), &mut Vec::new(), |piece| {
            let mut items = Items(piece);
            while let Some((code, value)) = items.next() {
                if code >= items::COUNTER {
                    items.readings(code, |_, _| {});
                }
                traits.note(scan, code, value);
            }
            Ok(())
        })?;
        Ok(traits)
    }

    fn note(&mut self, scan: &Scan, code: items::Code, value: u64) {
        match code {
            items::FROM_TABLES => self.stated_kind = ThreadKind::ALL.get((value as usize).wrapping_sub(1)).copied(),
            items::RUNNING => self.runs = true,
            items::MEMORY_TRANSFER => self.copies = true,
            items::OF_STREAM => self.stream_events = true,
            items::MPI..items::CALLER if value != 0 => {
                self.calls |= items::is_call(code);
                if let Some(region) = items::region_type(code) {
                    self.stream_events |= region.is_kernel;
                    self.user_functions |= !region.is_kernel;
                }
            }
            items::COUNTER.. => {
                for counter in &scan.catalogue.counter_sets.things[value as usize] {
                    let is_uncore =
                        types::is_uncore(scan.catalogue.counter_types.things[usize::from(counter - items::COUNTER)]);
                    self.uncore_counters |= is_uncore;
                    self.core_counters |= !is_uncore;
                }
            }
            _ => {}
        }
    }

    fn kind(&self) -> ThreadKind {
        match self.stated_kind {
            Some(kind) => kind,
            None if self.calls || self.user_functions || (self.runs && self.core_counters) => ThreadKind::Cpu,
            None if self.stream_events || (self.copies && !self.runs) => ThreadKind::Gpu,
            None if self.uncore_counters && !self.core_counters => ThreadKind::Other,
            None => ThreadKind::Cpu,
        }
    }
}
