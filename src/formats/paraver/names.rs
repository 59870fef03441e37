//! Finds the calls and sites that event values stand for, and remembers them.

use rustc_hash::FxHashMap;

use super::items::{self, Code};
use super::pcf::Pcf;
use super::types;
use crate::model::{Call, Label, hash, openmp};

/// Raw addresses make every outlined function a new one, so the cache of sites starts afresh at this size.
const MAX_CACHED_SITES: usize = 1 << 18;

pub(super) struct Names<'a> {
    pcf: &'a Pcf,
    /// The runs of callers, by their numbers.
    runs: &'a [Vec<(Code, u64)>],
    calls: Vec<Call>,
    call_places: FxHashMap<(Code, u64), usize>,
    sites: FxHashMap<u64, Option<Label>>,
    /// The outlined function that was entered last.
    outlined: Option<Label>,
}

impl<'a> Names<'a> {
    pub fn new(pcf: &'a Pcf, runs: &'a [Vec<(Code, u64)>]) -> Self {
        Self {
            pcf,
            runs,
            calls: Vec::new(),
            call_places: FxHashMap::default(),
            sites: FxHashMap::default(),
            outlined: None,
        }
    }

    /// The number of the call that this event enters.
    #[inline]
    pub fn call(&mut self, code: Code, value: u64) -> usize {
        *self.call_places.entry((code, value)).or_insert_with(|| {
            self.calls.push(match code {
                items::OMP_PARALLEL => Call::named(openmp::FORK),
                items::OMP_FUNCTION => Call::named(openmp::JOIN),
                items::OMP_BARRIER => Call::named(openmp::BARRIER),
                items::OMP_LOCK => Call::named(openmp::LOCK),
                _ => Call::named(&self.pcf.call_name(types::MPI.start() + u64::from(code - items::MPI), value)),
            });
            self.calls.len() - 1
        })
    }

    pub fn call_at(&self, index: usize) -> &Call {
        &self.calls[index]
    }

    /// A call with its site. Inside a parallel region, OpenMP calls have the region's.
    #[inline]
    pub fn entry(&mut self, index: usize, code: Code, callers: &[u64]) -> (&Call, Option<&Label>) {
        let site = match callers {
            [] if code > items::OMP_PARALLEL => self.outlined.as_ref(),
            _ => cached(&mut self.sites, key(callers), || call_path(self.pcf, self.runs, callers)),
        };
        (&self.calls[index], site)
    }

    pub fn callers(&mut self, callers: &[u64]) -> Option<&Label> {
        cached(&mut self.sites, key(callers), || call_path(self.pcf, self.runs, callers))
    }

    /// The fork that starts an outlined function, with that function as its site.
    pub fn outlined(&mut self, function: u64, line: Option<u64>) -> (&Call, Option<&Label>) {
        let fork = self.call(items::OMP_PARALLEL, types::BEGIN);
        let key = hash::of([types::OMP_FUNCTION, function, line.unwrap_or(0)]);
        let frame =
            || self.pcf.frame(Some((types::OMP_FUNCTION, function)), line.map(|line| (types::OMP_FUNCTION_LINE, line)));
        let site = cached(&mut self.sites, key, frame);
        if site != self.outlined.as_ref() {
            self.outlined = site.cloned();
        }
        (&self.calls[fork], self.outlined.as_ref())
    }

    pub fn start_thread(&mut self) {
        self.outlined = None;
    }
}

#[inline]
fn key(callers: &[u64]) -> u64 {
    callers.iter().fold(0, |key, &run| hash::add(key, run))
}

#[inline]
fn cached(
    sites: &mut FxHashMap<u64, Option<Label>>,
    key: u64,
    spell: impl FnOnce() -> Option<String>,
) -> Option<&Label> {
    if sites.len() > MAX_CACHED_SITES {
        sites.clear();
    }
    sites.entry(key).or_insert_with(|| spell().map(Label::new)).as_ref()
}

/// The callers from the innermost to `main`, or `None` if none has a label.
#[cold]
fn call_path(pcf: &Pcf, runs: &[Vec<(Code, u64)>], callers: &[u64]) -> Option<String> {
    let mut frames = Vec::new();
    for level in 0..types::CALLER_LEVELS {
        let event = |first_code: Code, first_type: u64| {
            let found = callers
                .iter()
                .flat_map(|&run| &runs[run as usize])
                .find(|(code, _)| *code == first_code + level as Code);
            found.map(|&(_, value)| (first_type + level + 1, value))
        };
        let frame = pcf.frame(event(items::CALLER, types::CALLER), event(items::CALLER_LINE, types::CALLER_LINE));
        // What calls `main` belongs to the C library, and differs between machines.
        let is_main = frame.as_deref().is_some_and(|frame| frame == "main" || frame.starts_with("main ("));
        frames.extend(frame.filter(|frame| !frame.starts_with("__libc_start")));
        if is_main {
            break;
        }
    }
    (!frames.is_empty()).then(|| frames.join(" < "))
}
