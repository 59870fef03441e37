//! What `record` asks of the probe: the lines of the file that marks a recording. `probe/core/settings.c` reads them.

use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::records::asked;
use crate::model::Counter;
use crate::model::counters::{always_rises, counts_misses};

const COUNTER: &str = "counter ";
const FOLLOW: &str = "follow ";
const VARY: &str = "vary ";
const SPARE: &str = "spare";
const PER_MILLE: f64 = 1000.0;

/// Where a counter is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Papi,
    /// The `type` and `config` of `perf_event_open`.
    Perf {
        kind: u32,
        config: u64,
        needs_kernel: bool,
    },
    Breakpoint,
}

/// What the probe is to do with a counter as it finds the sets.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(i32)]
pub(crate) enum Role {
    Wanted = asked::WANTED,
    Anchor = asked::ANCHOR,
    /// The first of each of these that can be counted is an anchor.
    DefaultInstructions = asked::DEFAULT_INSTRUCTIONS,
    DefaultCycles = asked::DEFAULT_CYCLES,
    /// It is wanted if it can be counted.
    Optional = asked::OPTIONAL,
    /// The same, but only if no optional one can.
    Fallback = asked::FALLBACK,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Candidate {
    /// One word.
    pub name: String,
    pub source: Source,
    pub role: Role,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Part {
    #[default]
    Free,
    /// It logs its outcomes.
    Lead,
    /// It follows those of the run of this name.
    Follow(String),
    /// It is sampled, and asks before the bursts of a site that has this much whether to vary a loop.
    Vary { min_burst_ns: u64, min_site_share: f64 },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    /// The ranks divide these into sets that fit, and count the first.
    pub counters: Vec<Candidate>,
    /// The most counters in a set.
    pub slots: Option<usize>,
    /// The run is to give the times, so it drops its breakpoints if they are hit too often.
    pub spares_time: bool,
    /// Every thread of a trace is sampled.
    pub samples: bool,
    pub part: Part,
    /// The executable that is expected to be the ranks'.
    pub program: Option<PathBuf>,
    pub subject: Subject,
}

/// What is recorded. An MPI job always is, if the command starts one after all.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Subject {
    #[default]
    Ranks,
    /// The first process that runs this executable.
    Program(PathBuf),
    /// The first process that is no mere tool of the system.
    FirstProgram,
}

/// `None` if no line can hold it.
fn one_line(path: &Path) -> Option<&str> {
    path.to_str().filter(|path| !path.contains('\n'))
}

impl Settings {
    pub fn to_text(&self) -> String {
        let mut lines: Vec<String> = self.counters.iter().map(Candidate::line).collect();
        lines.extend(self.slots.map(|slots| format!("slots {slots}")));
        lines.extend(self.spares_time.then(|| SPARE.to_owned()));
        lines.extend(self.samples.then(|| "sample".to_owned()));
        lines.extend(self.program.as_deref().and_then(one_line).map(|path| format!("program {path}")));
        lines.extend(match &self.subject {
            Subject::Ranks => None,
            Subject::Program(path) => Some(format!("alone {}", one_line(path).unwrap_or_default())),
            Subject::FirstProgram => Some("alone".to_owned()),
        });
        lines.extend(match &self.part {
            Part::Free => None,
            Part::Lead => Some("lead".to_owned()),
            Part::Follow(run) => Some(format!("{FOLLOW}{run}")),
            Part::Vary { min_burst_ns, min_site_share } => {
                Some(format!("{VARY}{min_burst_ns} {:.0}", min_site_share * PER_MILLE))
            }
        });
        lines.into_iter().map(|line| line + "\n").collect()
    }
}

impl Candidate {
    pub fn is_breakpoint(&self) -> bool {
        self.source == Source::Breakpoint
    }

    fn line(&self) -> String {
        let (source, kind, config, needs_kernel) = match self.source {
            Source::Papi => (asked::FROM_PAPI, 0, 0, false),
            Source::Perf { kind, config, needs_kernel } => (asked::FROM_PERF, kind, config, needs_kernel),
            Source::Breakpoint => (asked::FROM_BREAKPOINT, 0, 0, false),
        };
        let mut traits = if needs_kernel { asked::NEEDS_KERNEL } else { 0 };
        if always_rises(&self.name) {
            traits |= asked::ALWAYS_RISES;
        }
        if counts_misses(&self.name) {
            traits |= asked::COUNTS_MISSES;
        }
        format!("{COUNTER}{} {source} {kind} {config} {traits} {}", self.role as i32, self.name)
    }
}

/// Where a function begins in a file.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Entrance {
    Offset(u64),
    /// The loader chooses among several versions of this symbol.
    Symbol(String),
    /// The file has no symbols, so it may have the function anywhere.
    Unknown,
}

/// One copy of a function whose calls are counted.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Target {
    pub file: PathBuf,
    pub entrance: Entrance,
}

impl Target {
    /// As `probe/core/breakpoints.c` reads it, for the counter at this place in the settings.
    pub fn line(&self, counter: usize) -> Vec<u8> {
        let (how, offset, symbol) = match &self.entrance {
            Entrance::Offset(offset) => (asked::BY_OFFSET, *offset, "-"),
            Entrance::Symbol(symbol) => (asked::BY_SYMBOL, 0, symbol.as_str()),
            Entrance::Unknown => (asked::STRIPPED, 0, "-"),
        };
        [format!("{counter} {how} {offset} {symbol} ").as_bytes(), self.file.as_os_str().as_bytes(), b"\n"].concat()
    }
}

/// A counter that the text of some settings names.
pub(super) struct Named {
    pub counter: Counter,
    pub is_breakpoint: bool,
}

pub(super) fn counters(text: &str) -> Vec<Named> {
    let named = |line: &str| {
        let words: Vec<&str> = line.strip_prefix(COUNTER)?.split(' ').collect();
        let [_, source, .., name] = words.as_slice() else { return None };
        let is_time = matches!(*name, "perf:task-clock" | "perf:cpu-clock");
        let counter = Counter { unit: is_time.then(|| "ns".to_owned()), ..Counter::named(*name) };
        Some(Named { counter, is_breakpoint: source.parse() == Ok(asked::FROM_BREAKPOINT) })
    };
    text.lines().filter_map(named).collect()
}

pub(super) fn spares_time(text: &str) -> bool {
    text.lines().any(|line| line == SPARE)
}

/// The run that it says to follow.
pub(super) fn leader(text: &str) -> Option<String> {
    text.lines().find_map(|line| line.strip_prefix(FOLLOW)).map(str::to_owned)
}

pub(super) fn varies_loops(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(VARY))
}
