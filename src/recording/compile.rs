//! Compiles the probe with the user's MPI, once.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::cache;
use super::sources::Build;
use crate::model::hash;
use crate::runtime::{parallel_map, progress};
use crate::{Error, Result};

/// A compiler's first errors name the cause, and the rest follow from them.
const MAX_ERROR_LINES: usize = 12;
/// A login node has many cores, and many users.
const MAX_COMPILERS: usize = 8;

pub(super) struct Probe {
    pub library: PathBuf,
    /// The major version, if it is for Open MPI.
    pub open_mpi: Option<u32>,
}

/// The probe for this compiler: from the user's cache if that can be used, or else made in `fallback`.
pub(super) fn probe(mpicc: &Path, fallback: &Path, build: Build) -> Result<Probe> {
    // Not every wrapper knows this flag.
    let flags = run(Command::new(mpicc).arg("-show")).unwrap_or_default();
    let header = run(Command::new(mpicc).args(["-E", "-dD", "-include", "mpi.h", "-x", "c", "/dev/null"]))?;
    let version = header.lines().find_map(|line| line.strip_prefix("#define OMPI_MAJOR_VERSION "));
    let open_mpi = version.and_then(|version| version.trim().parse().ok());
    let name = format!("libburstlake-probe{}-{:016x}.so", build.suffix(), identity(&header, &flags, build));
    let cache = cache::folder();
    let cached = cache.as_ref().map(|cache| cache.join(&name));
    let from_cache = || cached.clone().filter(|library| cache::is_sound(library));
    if let Some(library) = from_cache() {
        return Ok(Probe { library, open_mpi });
    }
    let _turn = cached.as_deref().and_then(cache::wait_for_turn);
    // Another command may have compiled it meanwhile.
    if let Some(library) = from_cache() {
        return Ok(Probe { library, open_mpi });
    }
    let draft = draft_folder(cache.as_deref(), fallback)?;
    let failed = |cause: std::io::Error| Error::file(draft.path().display(), cause);
    let units = write_sources(build, draft.path()).map_err(failed)?;
    let _bar = progress::bar("compiling the probe", None);
    let compiled = draft.path().join(&name);
    compile(mpicc, &flags, &units, &compiled)?;
    cache::seal(&compiled).map_err(failed)?;
    let library = draft.path().with_file_name(&name);
    std::fs::rename(&compiled, &library).map_err(failed)?;
    Ok(Probe { library, open_mpi })
}

/// Gives the `.c` files among them.
fn write_sources(build: Build, folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut units = Vec::new();
    for source in build.sources() {
        let path = folder.join(source.path);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))?;
        std::fs::write(&path, source.text)?;
        units.extend(source.path.ends_with(".c").then_some(path));
    }
    Ok(units)
}

/// A folder to compile in: within the cache if that can be written, or else within `fallback`.
fn draft_folder(cache: Option<&Path>, fallback: &Path) -> Result<TempDir> {
    let in_cache = cache.and_then(|cache| tempfile::tempdir_in(cache).ok());
    in_cache.map_or_else(|| tempfile::tempdir_in(fallback), Ok).map_err(|cause| Error::file(fallback.display(), cause))
}

fn compile(mpicc: &Path, flags: &str, units: &[PathBuf], library: &Path) -> Result<()> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let objects = parallel_map(cores.min(MAX_COMPILERS), units, |unit| {
        let object = unit.with_extension("o");
        run(Command::new(mpicc).args(["-O2", "-fPIC", "-pthread", "-c"]).arg(unit).arg("-o").arg(&object))?;
        Ok(object)
    })?;
    let mut command = Command::new(mpicc);
    command.args(["-shared", "-pthread"]).args(objects);
    // The launcher loads the probe too, and may not know where the MPI library is.
    for folder in flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-L")) {
        command.arg(format!("-Wl,-rpath,{folder}"));
    }
    command.arg("-o").arg(library).arg("-ldl");
    run(&mut command)?;
    Ok(())
}

/// Changes with the sources, the compiler and the MPI behind it, which a module system can swap under one name.
fn identity(header: &str, flags: &str, build: Build) -> u64 {
    let texts = build.sources().map(|source| source.text).chain([header, flags, std::env::consts::ARCH]);
    texts.map(hash::text).fold(0, hash::add)
}

/// Runs the compiler, and gives what it printed.
fn run(command: &mut Command) -> Result<String> {
    let mpicc = Path::new(command.get_program()).display().to_string();
    let output = command.stdin(Stdio::null()).output().map_err(|cause| {
        Error::Recording(format!(
            "cannot run {mpicc} ({cause}), which compiles the probe; load your MPI, or name its C compiler with --mpicc"
        ))
    })?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        let said: Vec<&str> = said.lines().take(MAX_ERROR_LINES).collect();
        return Err(Error::Recording(format!(
            "{mpicc} cannot compile the probe, which needs MPI 3 or later:\n{}",
            said.join("\n")
        )));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
