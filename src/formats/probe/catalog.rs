//! What a rank defines beside its events, in `RANK.comms`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::faults::Fault;
use super::limit::OFFSET_BITS;
use super::records::{Choice, CounterFault, CpuTime, Entry, Members, ModuleFile, Site, TextPiece, kind};
use super::sites::{Frame, Module};

#[derive(Default)]
pub(super) struct Catalog {
    pub members: Vec<Members>,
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
        let goes_on = |_: &Entry, next: &Entry| is_text(next) && TextPiece::from(next).piece > 0;
        for pieces in entries.chunk_by(goes_on) {
            let entry = &pieces[0];
            let bytes: Vec<u8> = pieces.iter().flat_map(|piece| TextPiece::from(piece).text.bytes().to_vec()).collect();
            let text = String::from_utf8_lossy(&bytes).into_owned();
            match entry.kind() {
                kind::MEMBERS => catalog.members.push(entry.into()),
                kind::NODE => catalog.node = Some(text).filter(|name| !name.is_empty()),
                kind::MODULE => {
                    let ModuleFile { number, file_bytes, modified_s } = entry.into();
                    let path = OsString::from_vec(bytes).into();
                    modules.insert(number as u64, Module { path, bytes: file_bytes, modified_s });
                }
                kind::SITE => {
                    let site = Site::from(entry);
                    catalog.sites.push((site.key, frames(&site, &modules)));
                }
                kind::CPU_TIME => catalog.cpu_time = Some(entry.into()),
                kind::FAULT => {
                    let CounterFault { counter, cause } = entry.into();
                    catalog.faults.push(Fault { counter: counter as usize, code: cause, detail: text });
                }
                kind::CHOSEN => {
                    let Choice { counter, set } = entry.into();
                    catalog.choices.push((counter as usize, usize::try_from(set).ok()));
                }
                _ => {}
            }
        }
        catalog.programs = modules.into_values().map(|module| module.path).collect();
        catalog
    }
}

fn is_text(entry: &Entry) -> bool {
    matches!(entry.kind(), kind::MODULE | kind::NODE | kind::FAULT)
}

fn frames(site: &Site, modules: &HashMap<u64, Module>) -> Vec<Frame> {
    let frame = |value: i64| {
        let module = modules.get(&(value as u64 >> OFFSET_BITS))?.clone();
        Some(Frame { module, offset: value as u64 & ((1 << OFFSET_BITS) - 1) })
    };
    site.frames.into_iter().take(site.frame_count as usize).map_while(frame).collect()
}
