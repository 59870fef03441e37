//! Compiles the probe with the user's MPI, or for a program without one with the plain C compiler, once.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::cache;
use super::sources::{Build, Source};
use crate::model::hash;
use crate::runtime::{parallel_map, progress, side_by_side};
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

pub(crate) struct Compiler {
    program: PathBuf,
    has_mpi: bool,
    /// What it adds to its commands.
    flags: String,
    /// Its own macros and those of its MPI.
    header: String,
}

impl Compiler {
    /// A program that shows no sign of MPI may still load it, so `mpicc` is taken wherever it works.
    pub(super) fn find(mpicc: &Path, needs_mpi: bool) -> Result<Self> {
        match Self::of_mpi(mpicc) {
            Err(_) if !needs_mpi => Self::plain(),
            found => found,
        }
    }

    fn of_mpi(mpicc: &Path) -> Result<Self> {
        let mut own = Self { program: mpicc.to_owned(), has_mpi: true, flags: String::new(), header: String::new() };
        let (flags, header) = side_by_side(|| own.run(own.command().arg("-show")), || own.preprocess("mpi.h"))?;
        // Not every wrapper knows that flag.
        own.flags = flags.unwrap_or_default();
        own.header = header?;
        Ok(own)
    }

    fn plain() -> Result<Self> {
        let program = std::env::var_os("CC").filter(|name| !name.is_empty()).unwrap_or("cc".into()).into();
        let mut own = Self { program, has_mpi: false, flags: String::new(), header: String::new() };
        own.header = own.preprocess("pthread.h")?;
        Ok(own)
    }

    fn command(&self) -> Command {
        Command::new(&self.program)
    }

    fn preprocess(&self, header: &str) -> Result<String> {
        self.run(self.command().args(["-E", "-dD", "-include", header, "-x", "c", "/dev/null"]))
    }

    /// Gives what it printed.
    fn run(&self, command: &mut Command) -> Result<String> {
        let name = self.program.display();
        let (cure, need) = match self.has_mpi {
            true => ("load your MPI, or name its C compiler with --mpicc", ", which needs MPI 3 or later"),
            false => ("install a C compiler, or name one in CC", ""),
        };
        let output = command.stdin(Stdio::null()).output();
        let output = output.map_err(|cause| {
            Error::Recording(format!("cannot run {name} ({cause}), which compiles the probe; {cure}"))
        })?;
        if !output.status.success() {
            let said = String::from_utf8_lossy(&output.stderr);
            let said: Vec<&str> = said.lines().take(MAX_ERROR_LINES).collect();
            return Err(Error::Recording(format!("{name} cannot compile the probe{need}:\n{}", said.join("\n"))));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Changes with the sources, the compiler and the MPI behind it, which a module system can swap under one name.
    fn identity(&self, build: Build) -> u64 {
        let sources = build.sources(self.has_mpi).map(|source| source.text);
        sources.chain([&self.header, &self.flags, std::env::consts::ARCH]).map(hash::text).fold(0, hash::add)
    }

    fn compile(&self, units: &[PathBuf], library: &Path) -> Result<()> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let objects = parallel_map(cores.min(MAX_COMPILERS), units, |unit| {
            let object = unit.with_extension("o");
            self.run(self.command().args(["-O2", "-fPIC", "-pthread", "-c"]).arg(unit).arg("-o").arg(&object))?;
            Ok(object)
        })?;
        let mut command = self.command();
        command.args(["-shared", "-pthread"]).args(objects);
        // The launcher loads the probe too, and may not know where the MPI library is.
        for folder in self.flags.split_whitespace().filter_map(|flag| flag.strip_prefix("-L")) {
            command.arg(format!("-Wl,-rpath,{folder}"));
        }
        command.arg("-o").arg(library).arg("-ldl");
        self.run(&mut command).map(drop)
    }
}

/// The probe for this compiler: from the user's cache if that can be used, or else made in `fallback`.
pub(super) fn probe(compiler: &Compiler, fallback: &Path, build: Build) -> Result<Probe> {
    let version = compiler.header.lines().find_map(|line| line.strip_prefix("#define OMPI_MAJOR_VERSION "));
    let open_mpi = version.and_then(|version| version.trim().parse().ok());
    let name = format!("libburstlake-probe{}-{:016x}.so", build.suffix(), compiler.identity(build));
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
    let units = write_sources(build.sources(compiler.has_mpi), draft.path()).map_err(failed)?;
    let _bar = progress::bar("compiling the probe", None);
    let compiled = draft.path().join(&name);
    compiler.compile(&units, &compiled)?;
    cache::seal(&compiled).map_err(failed)?;
    let library = draft.path().with_file_name(&name);
    std::fs::rename(&compiled, &library).map_err(failed)?;
    Ok(Probe { library, open_mpi })
}

/// Gives the `.c` files among them.
fn write_sources(sources: impl Iterator<Item = &'static Source>, folder: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut units = Vec::new();
    for source in sources {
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
