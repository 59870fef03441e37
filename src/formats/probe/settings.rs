//! What `record` asks of the probe: the lines of the file that marks a recording. `probe/core/settings.c` reads them.

use super::limit::MAX_SET;
use crate::model::Counter;

const COUNTER: &str = "counter ";
const FOLLOW: &str = "follow ";
const VARY: &str = "vary ";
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

/// What a trial is to do with a counter.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Wanted,
    Anchor,
    /// The first of each of these that can be counted is an anchor.
    DefaultInstructions,
    DefaultCycles,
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
    /// The job ends in `MPI_Init`, once it has found sets of at most this many counters.
    Trial(usize),
    /// It logs its outcomes.
    Lead,
    /// It follows those of the run of this name.
    Follow(String),
    /// It is sampled, and asks before the bursts of a site that has this much whether to vary a loop.
    Vary { min_burst_ns: u64, min_site_share: f64 },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Settings {
    pub counters: Vec<Candidate>,
    pub part: Part,
}

impl Settings {
    pub fn to_text(&self) -> String {
        let mut text: String = self.counters.iter().map(Candidate::line).collect();
        match &self.part {
            Part::Free => {}
            Part::Trial(slots) => text += &format!("trial {slots}\n"),
            Part::Lead => text += "lead\n",
            Part::Follow(run) => text += &format!("{FOLLOW}{run}\n"),
            Part::Vary { min_burst_ns, min_site_share } => {
                text += &format!("{VARY}{min_burst_ns} {:.0}\n", min_site_share * PER_MILLE);
            }
        }
        text
    }
}

impl Candidate {
    fn line(&self) -> String {
        let (source, kind, config, needs_kernel) = match self.source {
            Source::Papi => (0, 0, 0, false),
            Source::Perf { kind, config, needs_kernel } => (1, kind, config, needs_kernel),
            Source::Breakpoint => (2, 0, 0, false),
        };
        format!("{COUNTER}{} {source} {kind} {config} {} {}\n", self.role as u8, u8::from(needs_kernel), self.name)
    }
}

/// The counters that the text of some settings names.
pub(super) fn counters(text: &str) -> Vec<Counter> {
    let names = text.lines().filter_map(|line| line.strip_prefix(COUNTER)?.rsplit(' ').next());
    let counter = |name: &str| {
        let is_time = matches!(name, "perf:task-clock" | "perf:cpu-clock");
        Counter { unit: is_time.then(|| "ns".to_owned()), ..Counter::named(name) }
    };
    names.take(MAX_SET).map(counter).collect()
}

/// The run that it says to follow.
pub(super) fn leader(text: &str) -> Option<String> {
    text.lines().find_map(|line| line.strip_prefix(FOLLOW)).map(str::to_owned)
}

pub(super) fn varies_loops(text: &str) -> bool {
    text.lines().any(|line| line.starts_with(VARY))
}
