//! Compiles the probe with the user's MPI, once.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::model::hash;
use crate::runtime::progress;
use crate::{Error, Result};

/// A compiler's first errors name the cause, and the rest follow from them.
const MAX_ERROR_LINES: usize = 12;

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("probe/", $name)))),*] };
}

const SOURCES: [(&str, &str); 34] = sources!(
    "probe.c",
    "calls.h",
    "child.h",
    "clocks.h",
    "collectives.h",
    "communicators.h",
    "completions.h",
    "constructors.h",
    "counters.h",
    "job.h",
    "lifetimes.h",
    "log.h",
    "mappings.h",
    "messages.h",
    "modules.h",
    "other_waits.h",
    "outcomes.h",
    "pages.h",
    "papi_sets.h",
    "partitions.h",
    "perf_group.h",
    "probes.h",
    "records.h",
    "requests.h",
    "sampler.h",
    "samples.h",
    "settings.h",
    "sites.h",
    "state.h",
    "symbols.h",
    "threads.h",
    "trial.h",
    "visits.h",
    "watchdog.h"
);

/// Parts of the probe that most runs do without.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Build {
    Plain,
    ReplayingClocks,
    VaryingLoops,
}

impl Build {
    /// What the library's name ends in, and the compiler's flag.
    fn suffix_and_flag(self) -> (&'static str, Option<&'static str>) {
        match self {
            Self::Plain => ("", None),
            Self::ReplayingClocks => ("-clocks", Some("-DREPLAY_CLOCKS")),
            Self::VaryingLoops => ("-loops", Some("-DVARY_LOOPS")),
        }
    }
}

/// The probe for this compiler: from the user's cache if that can be used, or else made in `fallback`.
pub(super) fn library(mpicc: &Path, fallback: &Path, build: Build) -> Result<PathBuf> {
    // Not every wrapper knows this flag.
    let flags = run(Command::new(mpicc).arg("-show")).unwrap_or_default();
    let (suffix, definition) = build.suffix_and_flag();
    let name = format!("libburstlake-probe{suffix}-{:016x}.so", identity(mpicc, &flags)?);
    let cache = cache_folder();
    let cached = cache.as_ref().map(|cache| cache.join(&name));
    if let Some(library) = cached.filter(|library| library.is_file()) {
        return Ok(library);
    }
    let draft = draft_folder(cache.as_deref(), fallback)?;
    let failed = |cause: std::io::Error| Error::file(draft.path().display(), cause);
    for (file, text) in SOURCES {
        std::fs::write(draft.path().join(file), text).map_err(failed)?;
    }
    let _bar = progress::bar("compiling the probe", None);
    let compiled = draft.path().join(&name);
    compile(mpicc, &flags, &draft.path().join("probe.c"), &compiled, definition)?;
    let library = draft.path().with_file_name(&name);
    std::fs::rename(&compiled, &library).map_err(failed)?;
    Ok(library)
}

fn cache_folder() -> Option<PathBuf> {
    let absolute_path =
        |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = match absolute_path("XDG_CACHE_HOME") {
        Some(caches) => caches,
        None => absolute_path("HOME")?.join(".cache"),
    };
    Some(caches.join("burstlake"))
}

/// A folder to compile in: within the cache if that can be written, or else within `fallback`.
fn draft_folder(cache: Option<&Path>, fallback: &Path) -> Result<TempDir> {
    if let Some(cache) = cache {
        let draft = std::fs::create_dir_all(cache).and_then(|()| tempfile::tempdir_in(cache));
        if let Ok(draft) = draft {
            return Ok(draft);
        }
    }
    tempfile::tempdir_in(fallback).map_err(|cause| Error::file(fallback.display(), cause))
}

fn compile(mpicc: &Path, flags: &str, source: &Path, library: &Path, definition: Option<&str>) -> Result<()> {
    let mut command = Command::new(mpicc);
    command.args(["-O2", "-shared", "-fPIC", "-pthread"]).arg(source).args(definition);
    // The launcher loads the probe too, and may not know where the MPI library is.
    for folder in flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-L")) {
        command.arg(format!("-Wl,-rpath,{folder}"));
    }
    command.arg("-o").arg(library).arg("-ldl");
    run(&mut command)?;
    Ok(())
}

/// Changes with the sources, the compiler and the MPI behind it, which a module system can swap under one name.
fn identity(mpicc: &Path, flags: &str) -> Result<u64> {
    let mut preprocess = Command::new(mpicc);
    let header = run(preprocess.args(["-E", "-dD", "-include", "mpi.h", "-x", "c", "/dev/null"]))?;
    let texts = SOURCES.iter().map(|(_, text)| *text).chain([header.as_str(), flags, std::env::consts::ARCH]);
    Ok(texts.map(hash::text).fold(0, hash::add))
}

/// Runs the compiler, and gives what it printed.
fn run(command: &mut Command) -> Result<String> {
    let mpicc = Path::new(command.get_program()).display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|cause| {
        Error::Refused(format!(
            "cannot run {mpicc} ({cause}), which compiles the probe; load your MPI, or name its C compiler with --mpicc"
        ))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let said: Vec<&str> = said.lines().take(MAX_ERROR_LINES).collect();
        return Err(Error::Refused(format!(
            "{mpicc} cannot compile the probe, which needs MPI 3 or later:\n{}",
            said.join("\n")
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
