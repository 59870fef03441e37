//! Tells from a command what is to be recorded: the ranks of an MPI job, or one process.

use std::ffi::OsString;
use std::io::Read;
use std::path::{Path, PathBuf};

use super::program;
use super::symbols::Symbols;
use crate::formats::probe::settings::Subject;

/// The names of MPI's launchers begin with these.
const LAUNCHERS: [&str; 8] = ["mpirun", "mpiexec", "orterun", "prterun", "aprun", "jsrun", "ibrun", "oshrun"];
const PYTHON_MPI: &str = "mpi4py";
/// These only set things up for the program that one of their arguments names.
const WRAPPERS: &str = "env time timeout nice ionice chrt nohup stdbuf setarch setsid taskset numactl hwloc-bind likwid-pin \
                        srun unshare prlimit";
/// These run any number of programs.
const SHELLS: &str = "sh bash dash zsh ksh ksh93 csh tcsh fish busybox make gmake xargs";
const MAX_SCRIPT_BYTES: u64 = 1 << 20;
const ELF: &[u8] = b"\x7fELF";

/// `None` for a file that is no script.
fn text_of(path: &Path) -> Option<String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(Some(path).filter(|path| path.is_file())?).ok()?;
    file.take(MAX_SCRIPT_BYTES).read_to_end(&mut bytes).ok()?;
    (!bytes.starts_with(ELF)).then(|| String::from_utf8_lossy(&bytes).into_owned())
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn is_among(names: &str, path: &Path) -> bool {
    names.split_whitespace().any(|name| name == name_of(path))
}

fn calls_mpi(program: &Path) -> bool {
    let is_of_mpi = |symbol: &str| symbol.to_lowercase().starts_with("mpi_");
    Symbols::of(program).is_some_and(|symbols| symbols.imports(is_of_mpi) || symbols.defines("PMPI_Comm_rank"))
}

/// Whether a script, or a word of the command, names a launcher or a program that calls MPI.
fn mentions_mpi(text: &str) -> bool {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let mut words = code.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"'`;|&()={},".contains(c)));
    words.any(|word| {
        let path = Path::new(word);
        let is_launcher = LAUNCHERS.iter().any(|launcher| name_of(path).starts_with(launcher));
        is_launcher
            || word.starts_with(PYTHON_MPI)
            || (word.contains('/') && program::is_executable(path) && calls_mpi(path))
    })
}

fn shows_mpi(command: &[OsString]) -> bool {
    let in_file = |path: &PathBuf| text_of(path).map_or_else(|| calls_mpi(path), |text| mentions_mpi(&text));
    let files = [program::named(command), Vec::from_iter(program::find(command[0].as_ref()))].concat();
    command.iter().any(|word| mentions_mpi(&word.to_string_lossy())) || files.iter().any(in_file)
}

/// The words of a script's first line, such as `/usr/bin/env python3`.
fn interpreter_of(script: &str) -> Vec<OsString> {
    let line = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or_default();
    line.split_whitespace().map(OsString::from).collect()
}

fn is_path(word: &OsString) -> bool {
    word.as_encoded_bytes().contains(&b'/')
}

/// Whether a word may be the value of a short option, as in `srun -J test`, and only happens to name a tool.
fn could_be_value(words: &[OsString], place: usize) -> bool {
    let is_short_option =
        |word: &OsString| matches!(word.as_encoded_bytes(), [b'-', letter] if letter.is_ascii_alphabetic());
    place > 0 && is_short_option(&words[place - 1]) && !is_path(&words[place])
}

/// The first executable among these words that does more than start another.
fn first_in(words: &[OsString], is_of_script: bool) -> Subject {
    let found = words.iter().enumerate().filter_map(|(place, word)| Some((place, program::find(word.as_ref())?)));
    let programs: Vec<(usize, PathBuf)> = found.filter(|(_, path)| !is_among(WRAPPERS, path)).collect();
    let is_binary_by_path = |(place, path): &&(usize, PathBuf)| is_path(&words[*place]) && text_of(path).is_none();
    let is_doubtful = programs.first().is_some_and(|(place, _)| could_be_value(words, *place));
    let surer = if is_doubtful { programs.iter().find(is_binary_by_path) } else { None };
    let Some((_, first)) = surer.or(programs.first()) else { return Subject::FirstProgram };
    match text_of(first) {
        Some(script) if !is_of_script => first_in(&interpreter_of(&script), true),
        None if !is_among(SHELLS, first) => first.canonicalize().map_or(Subject::FirstProgram, Subject::Program),
        _ => Subject::FirstProgram,
    }
}

pub(crate) fn subject_of(command: &[OsString]) -> Subject {
    if shows_mpi(command) { Subject::Ranks } else { first_in(command, false) }
}
