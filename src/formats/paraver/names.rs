//! Finds the calls, regions and sites that event values stand for, and remembers them.

use rustc_hash::FxHashMap;

use super::items::{self, Code};
use super::pcf::Pcf;
use super::types::{self, RegionType};
use crate::model::{Call, Label, Region, RegionKind, hash, openmp};

/// Raw addresses make every function a new one, so a cache starts afresh at this size.
const MAX_CACHED: usize = 1 << 18;

/// A region, with the site of the calls that begin and end it.
pub(super) struct NamedRegion {
    pub region: Region,
    pub site: Option<Label>,
}

pub(super) struct Names<'a> {
    pcf: &'a Pcf,
    /// The runs of callers, by their numbers.
    runs: &'a [Vec<(Code, u64)>],
    /// `export` wrote the labels, from the tables.
    is_from_tables: bool,
    calls: Vec<Call>,
    call_places: FxHashMap<(Code, u64), usize>,
    openmp_calls: [Call; openmp::ALL.len()],
    sites: FxHashMap<u64, Option<Label>>,
    regions: FxHashMap<(Code, u64, Option<u64>), NamedRegion>,
    sampled: FxHashMap<(u64, Option<u64>), Region>,
    /// The site of the parallel region that was entered last.
    outlined: Option<Label>,
}

impl<'a> Names<'a> {
    pub fn new(pcf: &'a Pcf, runs: &'a [Vec<(Code, u64)>], is_from_tables: bool) -> Self {
        Self {
            pcf,
            runs,
            is_from_tables,
            calls: Vec::new(),
            call_places: FxHashMap::default(),
            openmp_calls: openmp::ALL.map(Call::named),
            sites: FxHashMap::default(),
            regions: FxHashMap::default(),
            sampled: FxHashMap::default(),
            outlined: None,
        }
    }

    /// The number of the MPI call that this event enters.
    #[inline]
    pub fn call(&mut self, code: Code, value: u64) -> usize {
        *self.call_places.entry((code, value)).or_insert_with(|| {
            let event_type = types::MPI.start() + u64::from(code - items::MPI);
            self.calls.push(Call::named(&self.pcf.call_name(event_type, value)));
            self.calls.len() - 1
        })
    }

    pub fn call_at(&self, index: usize) -> &Call {
        &self.calls[index]
    }

    /// An MPI call with its site.
    #[inline]
    pub fn entry(&mut self, index: usize, callers: &[u64]) -> (&Call, Option<&Label>) {
        (&self.calls[index], cached(&mut self.sites, key(callers), || call_path(self.pcf, self.runs, callers)))
    }

    pub fn callers(&mut self, callers: &[u64]) -> Option<&Label> {
        cached(&mut self.sites, key(callers), || call_path(self.pcf, self.runs, callers))
    }

    /// An OpenMP call with its site. Inside a parallel region that is the region's, unless the call has callers.
    pub fn openmp(&mut self, name: &str, callers: &[u64]) -> Option<(&Call, Option<&Label>)> {
        let site = match callers {
            [] if name != openmp::FORK => self.outlined.as_ref(),
            _ => cached(&mut self.sites, key(callers), || call_path(self.pcf, self.runs, callers)),
        };
        Some((self.openmp_calls.iter().find(|call| call.name.text == name)?, site))
    }

    /// The OpenMP call and the site that one of our own events stands for.
    pub fn exported_openmp(&mut self, value: u64) -> Option<(&Call, Option<&Label>)> {
        let label = self.pcf.value(types::OMP_ENTRY, value)?;
        let (name, site) = label.split_once(' ').map_or((label, None), |(name, site)| (name, Some(site)));
        let site = cached(&mut self.sites, hash::of([types::OMP_ENTRY, value]), || site.map(str::to_owned));
        Some((self.openmp_calls.iter().find(|call| call.name.text == name)?, site))
    }

    /// The region that an event enters.
    #[inline]
    pub fn region(&mut self, code: Code, of_type: &RegionType, value: u64, line: Option<u64>) -> &NamedRegion {
        if self.regions.len() > MAX_CACHED {
            self.regions.clear();
        }
        let named = self.regions.entry((code, value, line)).or_insert_with(|| {
            let site = self.pcf.frame(Some((of_type.function, value)), line.map(|line| (of_type.line, line)));
            NamedRegion {
                region: self.pcf.region(of_type, value, line, self.is_from_tables),
                site: site.map(Label::new),
            }
        });
        if of_type.kind == RegionKind::Parallel && self.outlined != named.site {
            self.outlined = named.site.clone();
        }
        named
    }

    /// Where a sample was taken.
    pub fn sampled(&mut self, function: u64, line: Option<u64>) -> &Region {
        if self.sampled.len() > MAX_CACHED {
            self.sampled.clear();
        }
        self.sampled.entry((function, line)).or_insert_with(|| self.pcf.sampled(function, line))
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
    if sites.len() > MAX_CACHED {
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
