//! What a rank defines beside its events, in `RANK.comms`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::faults::Fault;
use super::records::{Entry, kind};
use super::sites::{Frame, Module};

/// A frame has its module's number above this many bits of offset.
const OFFSET_BITS: u32 = 48;

#[derive(Clone, Copy)]
pub(super) struct CpuTime {
    pub process_ns: i64,
    /// Of the threads that have counters.
    pub counted_ns: i64,
}

#[derive(Default)]
pub(super) struct Catalog {
    pub members: Vec<Entry>,
    pub node: Option<String>,
    /// By their keys, with the innermost frame first.
    pub sites: Vec<(i64, Vec<Frame>)>,
    /// The executable and the libraries that have sites. A trial has all that were loaded before `MPI_Init`.
    pub programs: Vec<PathBuf>,
    pub cpu_time: Option<CpuTime>,
    pub faults: Vec<Fault>,
    /// A trial's counters, each with its set. An anchor has none.
    pub choices: Vec<(usize, Option<usize>)>,
}

impl Catalog {
    pub fn of(entries: &[Entry]) -> Self {
        let mut catalog = Self::default();
        let mut modules = HashMap::new();
        let goes_on = |_: &Entry, next: &Entry| is_text(next) && next.partition > 0;
        for pieces in entries.chunk_by(goes_on) {
            let entry = &pieces[0];
            let key = entry.time_ns;
            let bytes: Vec<u8> = pieces.iter().flat_map(Entry::text).copied().collect();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            match entry.kind {
                kind::MEMBERS => catalog.members.push(*entry),
                kind::NODE => catalog.node = Some(text).filter(|name| !name.is_empty()),
                kind::MODULE => {
                    let path = OsString::from_vec(bytes).into();
                    modules.insert(key as u64, Module { path, bytes: entry.request, modified_s: entry.bytes });
                }
                kind::SITE => catalog.sites.push((key, frames(entry, &modules))),
                kind::CPU_TIME => {
                    catalog.cpu_time = Some(CpuTime { process_ns: entry.bytes, counted_ns: entry.request });
                }
                kind::FAULT => catalog.faults.push(Fault { counter: key as usize, code: entry.request, detail: text }),
                kind::CHOSEN => catalog.choices.push((key as usize, usize::try_from(entry.request).ok())),
                _ => {}
            }
        }
        catalog.programs = modules.into_values().map(|module| module.path).collect();
        catalog
    }
}

fn is_text(entry: &Entry) -> bool {
    matches!(entry.kind, kind::MODULE | kind::NODE | kind::FAULT)
}

fn frames(site: &Entry, modules: &HashMap<u64, Module>) -> Vec<Frame> {
    let frame = |value: i64| {
        let module = modules.get(&(value as u64 >> OFFSET_BITS))?.clone();
        Some(Frame { module, offset: value as u64 & ((1 << OFFSET_BITS) - 1) })
    };
    site.values().into_iter().take(site.partition as usize).map_while(frame).collect()
}
