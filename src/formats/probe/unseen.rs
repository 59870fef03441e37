//! Finds work that has escaped a recording, or waiting that passes for work in it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use memchr::memmem;
use object::{Object, ObjectSection, ObjectSymbol, SectionKind};

use super::job::Rank;
use super::records::{CpuTime, flag};

const MAX_UNSEEN_SHARE: f64 = 0.05;
/// A library may take this long to set its threads up, which is much of a program that does next to no work.
const MIN_UNSEEN_NS: f64 = 20e6;
/// Every runtime of OpenMP reads these variables, also one without symbols. A program that sets some does not name them all.
const OF_OPENMP: [&str; 4] = ["OMP_SCHEDULE", "OMP_STACKSIZE", "OMP_WAIT_POLICY", "OMP_MAX_ACTIVE_LEVELS"];
/// A runtime defines these, and a program only uses them.
const ENTRY_POINTS: [&str; 3] = ["omp_get_thread_num", "GOMP_parallel", "__kmpc_fork_call"];

/// Says why the run's sums are not the program's, if they are not.
pub(super) fn work(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    unknown_runtime(ranks).or_else(|| flagged(ranks)).or_else(|| unseen_time(ranks))
}

fn holds_openmp(path: &Path) -> bool {
    let Ok(file) = std::fs::File::open(path) else { return false };
    let content = object::ReadCache::new(file);
    let Ok(file) = object::File::parse(&content) else { return false };
    let defined = file.symbols().chain(file.dynamic_symbols()).filter(|symbol| symbol.is_definition());
    if defined.filter_map(|symbol| symbol.name().ok()).any(|name| ENTRY_POINTS.contains(&name)) {
        return true;
    }
    let constants = file.sections().filter(|section| section.kind() == SectionKind::ReadOnlyData);
    let mut texts = constants.filter_map(|section| section.data().ok());
    texts.any(|bytes| OF_OPENMP.iter().all(|name| memmem::find(bytes, name.as_bytes()).is_some()))
}

/// The threads of a runtime that the probe knows are started within its calls, and so are not among these.
fn unknown_runtime(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    let files: BTreeSet<&Path> = ranks.values().flat_map(|rank| &rank.catalog.thread_code).map(AsRef::as_ref).collect();
    let name = files.into_iter().find(|path| holds_openmp(path))?.file_name()?.to_string_lossy();
    Some(format!(
        "the OpenMP runtime in {name} is linked statically or starts its threads in a way that the probe does not know, so \
         their spinning counts as work; link the program with a shared libgomp, libomp or libiomp5"
    ))
}

fn flagged(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    let causes = [
        (
            flag::UNSEEN_MPI,
            "it has loaded MPI, whose calls count as work because no mpicc was found; name one with --mpicc",
        ),
        (
            flag::TOO_MANY_THREADS,
            "it has left over 4,096 threads unjoined, and the work of the later ones is in no burst",
        ),
        (flag::UNSEEN_TARGET, "it runs `target nowait` regions on the host, whose work is in no burst"),
    ];
    let (_, cause) = causes.into_iter().find(|&(own, _)| ranks.values().any(|rank| rank.header.has(own)))?;
    Some(cause.to_owned())
}

fn total(ranks: &BTreeMap<i32, Rank>, part: fn(CpuTime) -> i64) -> f64 {
    ranks.values().filter_map(|rank| rank.catalog.cpu_time).map(|time| part(time) as f64).sum()
}

/// The percentage of the work that this time is, if that is worth telling. It is in tens, so that the runs of a series agree.
fn percent_of_work(ranks: &BTreeMap<i32, Rank>, unseen_ns: f64) -> Option<f64> {
    let share = unseen_ns / (unseen_ns + total(ranks, |time| time.counted_ns));
    (share > MAX_UNSEEN_SHARE && unseen_ns > MIN_UNSEEN_NS * ranks.len() as f64).then(|| 10.0 * (10.0 * share).round())
}

fn unseen_time(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    let of_threads_ns = total(ranks, |time| time.process_ns.saturating_sub(time.counted_ns));
    let of_children_ns = total(ranks, |time| time.children_ns);
    let percent = percent_of_work(ranks, of_threads_ns + of_children_ns)?;
    let who = match of_children_ns > of_threads_ns {
        true => "processes that it started",
        false => "threads that the probe could not follow",
    };
    Some(format!("{who} did about {percent}% of the work, which is in no burst"))
}

/// That work lies outside the recording, like the first thread's counts there, so the rest is whole.
pub(super) fn early_work(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    let percent = percent_of_work(ranks, total(ranks, |time| time.early_ns))?;
    Some(format!(
        "other threads did about {percent}% of the work before MPI_Init, which is in no burst; --steady leaves that time out"
    ))
}
