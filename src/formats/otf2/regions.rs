//! Says what each of an archive's regions is: a call, a piece of the user's code, or a mark of ours.
//!
//! A region's paradigm and role decide. Where a tracer does not set them, as EZTrace and TAU do not, its name does.

use rustc_hash::FxHashMap;

use super::codes::{self, paradigm, role};
use super::raw::{self, Raw};
use super::runtimes::is_of_runtime;
use crate::formats::without_arguments;
use crate::model::{self, Call, CallKind, Label, Phase, RegionKind, openmp};

/// How Score-P's names of OpenMP's constructs begin.
const CONSTRUCT_PREFIX: &str = "!$omp ";
const LOCK_FUNCTIONS: [&str; 4] = ["omp_set_lock", "omp_unset_lock", "omp_set_nest_lock", "omp_unset_nest_lock"];
const LOCK_POLLS: [&str; 2] = ["omp_test_lock", "omp_test_nest_lock"];

pub(super) enum Region {
    Call(Call),
    Code(Code),
    /// See [`codes::SITE_FRAME`].
    SiteFrame(String),
    /// See [`codes::BURST_REGION`].
    Burst,
}

/// What gets a row in `regions`.
pub(super) struct Code {
    pub region: model::Region,
    pub kind: RegionKind,
    pub is_passive: bool,
    /// A critical section whose body is no region of its own, so that only an event tells when the waiting ends.
    pub takes_lock: bool,
    /// Its part of a site.
    pub frame: String,
}

/// What a region of OpenMP is.
#[derive(Clone, Copy, PartialEq)]
enum Construct {
    Parallel,
    Task,
    Barrier,
    Taskwait,
    Lock,
    /// A critical or an ordered section, with the wait to enter it.
    Section,
    SectionBody,
    /// The thread waits for a device, or polls a lock.
    Runtime,
    Other,
}

pub(super) fn classify(raw: &Raw, is_from_tables: bool) -> FxHashMap<u64, Region> {
    let archive = Archive {
        raw,
        is_from_tables,
        marks_mpi: raw.regions.iter().any(|region| region.paradigm == paradigm::MPI),
        has_section_bodies: raw.regions.iter().any(|region| construct(raw, region) == Some(Construct::SectionBody)),
    };
    raw.regions.iter().map(|region| (region.id, archive.classify(region))).collect()
}

struct Archive<'a> {
    raw: &'a Raw,
    is_from_tables: bool,
    /// Its tracer gives MPI's regions their paradigm.
    marks_mpi: bool,
    has_section_bodies: bool,
}

impl Archive<'_> {
    fn classify(&self, region: &raw::Region) -> Region {
        let name = self.raw.text(region.name);
        if let Some(ours) = self.of_ours(region) {
            return ours;
        }
        if let Some(call) = self.mpi_call(region) {
            return Region::Call(call);
        }
        let call = |name| Region::Call(Call::named(name));
        let code = |kind| Region::Code(self.code(region, kind));
        match construct(self.raw, region) {
            None if Call::is_openmp(name) && region.paradigm != paradigm::COMPILER => call(name),
            None if name == codes::BURST_REGION => Region::Burst,
            None if is_of_runtime(without_arguments(name), region) => code(RegionKind::Runtime),
            Some(Construct::Runtime) => code(RegionKind::Runtime),
            Some(Construct::Barrier) => call(openmp::BARRIER),
            Some(Construct::Taskwait) => call(openmp::TASKWAIT),
            Some(Construct::Lock) => call(openmp::LOCK),
            Some(Construct::Section) if self.has_section_bodies => call(openmp::LOCK),
            Some(Construct::Section) => {
                Region::Code(Code { takes_lock: true, ..self.code(region, RegionKind::Function) })
            }
            Some(Construct::Parallel) => code(RegionKind::Parallel),
            Some(Construct::Task) => code(RegionKind::Task),
            None | Some(Construct::SectionBody | Construct::Other) => code(RegionKind::Function),
        }
    }

    fn of_ours(&self, region: &raw::Region) -> Option<Region> {
        let description = Some(self.raw.text(region.description)).filter(|_| self.is_from_tables)?;
        if description == codes::SITE_FRAME {
            return Some(Region::SiteFrame(self.code(region, RegionKind::Function).frame));
        }
        let Some(kind) = description.strip_prefix(codes::KIND_PREFIX) else {
            return Some(Region::Call(Call::named(self.raw.text(region.name))));
        };
        let kind = RegionKind::ALL[RegionKind::NAMES.iter().position(|name| *name == kind)?];
        Some(Region::Code(Code { is_passive: true, ..self.code(region, kind) }))
    }

    fn mpi_call(&self, region: &raw::Region) -> Option<Call> {
        let name = Some(self.raw.text(region.name)).filter(|name| Call::is_mpi(name))?;
        let call = Call::named(without_arguments(name));
        let is_call = match region.paradigm {
            paradigm::MPI => true,
            paradigm::COMPILER | paradigm::SAMPLING => false,
            _ => !self.marks_mpi || call.kind != CallKind::Other || call.phase != Phase::Work,
        };
        is_call.then_some(call)
    }

    fn code(&self, region: &raw::Region, kind: RegionKind) -> Code {
        let name = self.raw.text(region.name);
        let file = self.raw.text(region.file);
        let is_tracers = region.role == role::ARTIFICIAL || region.paradigm == paradigm::MEASUREMENT;
        Code {
            region: model::Region {
                name: Label::new(name),
                file: (!file.is_empty()).then(|| Label::new(file)),
                line: i32::try_from(region.line).ok().filter(|&line| line > 0),
            },
            kind,
            is_passive: is_tracers && kind == RegionKind::Function,
            takes_lock: false,
            frame: frame(name, file, region.line),
        }
    }
}

/// A region's part of a site: `function (file:line)`, as far as those are known.
pub(super) fn frame(name: &str, file: &str, line: u64) -> String {
    let place = file.rsplit('/').next().filter(|file| !file.is_empty()).map(|file| format!("{file}:{}", line as u32));
    match (without_arguments(name), place) {
        ("", place) => place.unwrap_or_default(),
        (function, Some(place)) if !name.starts_with(CONSTRUCT_PREFIX) => format!("{function} ({place})"),
        (function, _) => function.to_owned(),
    }
}

fn construct(raw: &Raw, region: &raw::Region) -> Option<Construct> {
    let name = raw.text(region.name);
    if LOCK_FUNCTIONS.contains(&without_arguments(name)) {
        return Some(Construct::Lock);
    }
    if LOCK_POLLS.contains(&without_arguments(name)) {
        return Some(Construct::Runtime);
    }
    let words = name.strip_prefix(CONSTRUCT_PREFIX).map(|rest| rest.split(['@', '(']).next().unwrap_or(rest).trim());
    if words.is_none() && !matches!(region.paradigm, paradigm::OPENMP | paradigm::OMPSS) {
        return None;
    }
    // The name goes first, because Score-P gives a `taskwait` the role of a barrier.
    Some(match (words.unwrap_or_default(), region.role) {
        ("taskwait" | "taskyield", _) | (_, role::TASK_WAIT) => Construct::Taskwait,
        // The body of `target data` runs on the host.
        (words, _) if words.starts_with("target") && words != "target data" => Construct::Runtime,
        ("implicit_task" | "implicit task", _) | (_, role::PARALLEL) => Construct::Parallel,
        (words, _) if words.ends_with("barrier") => Construct::Barrier,
        (words, _) if words.starts_with("parallel") => Construct::Parallel,
        ("critical sblock" | "ordered sblock", _) | (_, role::CRITICAL_BODY | role::ORDERED_BODY) => {
            Construct::SectionBody
        }
        ("critical" | "ordered", _) | (_, role::CRITICAL | role::ORDERED) => Construct::Section,
        ("task" | "untied task", _) | (_, role::TASK | role::UNTIED_TASK) => Construct::Task,
        (_, role::BARRIER | role::IMPLICIT_BARRIER) => Construct::Barrier,
        _ => Construct::Other,
    })
}
