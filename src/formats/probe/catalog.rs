//! What a rank defines beside its events, in `RANK.comms`.

use std::collections::HashMap;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use super::faults::Fault;
use super::limit::OFFSET_BITS;
use super::records::{
    Choice, CounterFault, CpuTime, EndMark, Entry, InputFile, Lane, LoadedModule, LogLength, Members, ModuleFile,
    OpenBurst, Sampling, Site, TextPiece, ThreadCode, cause, is_event, kind, owner,
};
use super::sites::Frame;
use crate::model::samples::Module;

const RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// An executable or a library that a rank has loaded.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Loaded {
    /// As it was asked for, which may be a link.
    pub path: PathBuf,
    /// When it had last been written, made or renamed.
    pub changed_ns: i64,
    pub is_executable: bool,
    pub is_probe: bool,
    /// It was loaded before MPI started, and is not MPI's.
    pub is_of_program: bool,
    /// It was loaded after that.
    pub is_late: bool,
}

impl Loaded {
    /// What a runtime loads or reads is for its own use.
    pub fn is_programs_own(&self) -> bool {
        let name = self.path.file_name().unwrap_or_default().to_string_lossy();
        self.is_of_program && !RUNTIMES.iter().any(|runtime| name.starts_with(runtime))
    }
}

/// A file that a rank has read.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Read {
    pub path: PathBuf,
    /// Of what it held.
    pub digest: i64,
    pub changed_ns: i64,
}

/// The events that end a thread's last burst, if its log has no more than this many records.
pub(super) struct Tail {
    pub records: i64,
    pub events: Vec<Entry>,
}

#[derive(Default)]
pub(super) struct Catalog {
    pub members: Vec<Members>,
    pub node: Option<String>,
    /// By their keys, with the innermost frame first.
    pub sites: Vec<(i64, Vec<Frame>)>,
    /// In the order of loading. Only a run with counters lists them, and its inputs.
    pub loaded: Vec<Loaded>,
    pub inputs: Vec<Read>,
    pub cpu_time: Option<CpuTime>,
    pub faults: Vec<Fault>,
    /// The places in the settings of the optional counters for which others have left no room.
    pub left_out: Vec<usize>,
    pub choices: Vec<Choice>,
    /// By the probe's numbers.
    pub modules: HashMap<u64, Module>,
    pub sampling: Option<Sampling>,
    /// Of each log, by its thread and its content.
    pub log_lengths: HashMap<(i32, i32), LogLength>,
    /// These two are by the probe's numbers for the threads too.
    pub lanes: HashMap<i32, Lane>,
    pub tails: HashMap<i32, Tail>,
    /// The files whose code the program's own threads began in.
    pub thread_code: Vec<PathBuf>,
    pub end_marks: Vec<EndMark>,
}

impl Catalog {
    pub fn of(entries: &[Entry]) -> Self {
        let mut catalog = Self::default();
        let mut modules = HashMap::new();
        let mut open_thread = None;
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
                kind::FAULT => match entry.into() {
                    CounterFault { counter, cause: cause::LEFT_OUT } => catalog.left_out.push(counter as usize),
                    CounterFault { counter, cause } => {
                        catalog.faults.push(Fault { counter: counter as usize, code: cause, detail: text });
                    }
                },
                kind::CHOSEN => catalog.choices.push(entry.into()),
                kind::LOADED => catalog.loaded.push(loaded(entry.into(), OsString::from_vec(bytes).into())),
                kind::INPUT => {
                    let InputFile { digest, changed_ns } = entry.into();
                    catalog.inputs.push(Read { path: OsString::from_vec(bytes).into(), digest, changed_ns });
                }
                kind::LOG_LENGTH => {
                    let length = LogLength::from(entry);
                    catalog.log_lengths.insert((length.thread, length.content), length);
                }
                kind::SAMPLING => catalog.sampling = Some(entry.into()),
                kind::LANE => {
                    let lane = Lane::from(entry);
                    catalog.lanes.insert(lane.thread, lane);
                }
                kind::THREAD_CODE => {
                    let module = modules.get(&(ThreadCode::from(entry).module as u64));
                    catalog.thread_code.extend(module.map(|module: &Module| module.path.clone()));
                }
                kind::OPEN_BURST => {
                    let OpenBurst { thread, records } = entry.into();
                    catalog.tails.insert(thread, Tail { records, events: Vec::new() });
                    open_thread = Some(thread);
                }
                other if is_event(other) => {
                    let tail = open_thread.and_then(|thread| catalog.tails.get_mut(&thread));
                    tail.into_iter().for_each(|tail| tail.events.push(*entry));
                }
                _ => {}
            }
        }
        // Other threads go on after the runtime has ended, and may define more.
        catalog.end_marks = entries.iter().filter(|entry| entry.kind() == kind::END_MARK).map(EndMark::from).collect();
        Self { modules, ..catalog }
    }
}

fn loaded(module: LoadedModule, path: PathBuf) -> Loaded {
    Loaded {
        path,
        changed_ns: module.changed_ns,
        is_executable: module.position == 0,
        is_probe: module.owner == owner::OF_PROBE,
        is_of_program: module.owner == owner::OF_PROGRAM,
        is_late: module.owner == owner::CAME_LATE,
    }
}

fn is_text(entry: &Entry) -> bool {
    matches!(entry.kind(), kind::MODULE | kind::NODE | kind::FAULT | kind::LOADED | kind::INPUT)
}

fn frames(site: &Site, modules: &HashMap<u64, Module>) -> Vec<Frame> {
    let frame = |value: i64| {
        let module = modules.get(&(value as u64 >> OFFSET_BITS))?.clone();
        Some(Frame { module, offset: value as u64 & ((1 << OFFSET_BITS) - 1) })
    };
    site.frames.into_iter().take(site.frame_count as usize).map_while(frame).collect()
}
