//! Compiles the probe with the user's MPI, once.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::model::hash;
use crate::runtime::progress;
use crate::{Error, Result};

macro_rules! sources {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("probe/", $name)))),*] };
}

const SOURCES: [(&str, &str); 8] = sources!(
    "probe.c",
    "log.h",
    "calls.h",
    "communicators.h",
    "requests.h",
    "messages.h",
    "partitions.h",
    "collectives.h"
);

/// The probe for this compiler: from the user's cache if that can be used, or else made in `fallback`.
pub(super) fn library(mpicc: &Path, fallback: &Path) -> Result<PathBuf> {
    // Not every wrapper knows this flag.
    let flags = run(Command::new(mpicc).arg("-show")).unwrap_or_default();
    let name = format!("libburstlake-probe-{:016x}.so", identity(mpicc, &flags)?);
    let variable = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
    let cache = cache.map(|cache| cache.join("burstlake"));
    if let Some(library) = cache.as_ref().map(|cache| cache.join(&name)).filter(|library| library.is_file()) {
        return Ok(library);
    }
    let in_cache =
        cache.and_then(|cache| std::fs::create_dir_all(&cache).and_then(|()| tempfile::tempdir_in(cache)).ok());
    let draft = in_cache
        .map_or_else(|| tempfile::tempdir_in(fallback), Ok)
        .map_err(|cause| Error::file(fallback.display(), cause))?;
    let (library, failed) = (draft.path().with_file_name(&name), |cause| Error::file(draft.path().display(), cause));
    SOURCES.iter().try_for_each(|(name, text)| std::fs::write(draft.path().join(name), text)).map_err(failed)?;
    let _bar = progress::bar("compiling the probe", None);
    let mut command = Command::new(mpicc);
    command.args(["-O2", "-shared", "-fPIC", "-pthread"]).arg(draft.path().join("probe.c"));
    // The launcher loads the probe too, and may not know where the MPI library is.
    command.args(flags.split_whitespace().filter_map(|flag| Some(format!("-Wl,-rpath,{}", flag.strip_prefix("-L")?))));
    run(command.arg("-o").arg(draft.path().join(&name)).arg("-ldl"))?;
    std::fs::rename(draft.path().join(&name), &library).map_err(failed)?;
    Ok(library)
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
        let said: Vec<&str> = said.lines().take(12).collect();
        return Err(Error::Refused(format!(
            "{mpicc} cannot compile the probe, which needs MPI 3 or later:\n{}",
            said.join("\n")
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
