//! Finds the program among the words of a command.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Subject, subject_of};

/// These are programs too, although an interpreter runs them.
const SCRIPT_ENDINGS: [&str; 2] = ["py", "sh"];

pub(super) fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// As a shell would find it.
pub(super) fn find(word: &Path) -> Option<PathBuf> {
    if word.components().count() > 1 {
        return is_executable(word).then(|| word.to_owned());
    }
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders).map(|folder| folder.join(word)).find(|path| is_executable(path))
}

/// The first executable after the launcher, or else the command itself.
pub(crate) fn path(command: &[OsString]) -> PathBuf {
    let words = || command[1..].iter().map(PathBuf::from);
    let program = words().find(|word| is_executable(word)).or_else(|| words().find_map(|word| find(&word)));
    program.or_else(|| find(command[0].as_ref())).unwrap_or_else(|| PathBuf::from(&command[0]))
}

/// An argument of a program without a launcher may happen to be an executable too.
pub(crate) fn name(command: &[OsString]) -> String {
    let first = find(command[0].as_ref());
    let subject = subject_of(command);
    let is_subject = |path: &PathBuf| path.canonicalize().is_ok_and(|file| Subject::Program(file) == subject);
    let program = first.filter(is_subject).unwrap_or_else(|| path(command));
    program.file_name().map_or("run".into(), |name| name.to_string_lossy()).into_owned()
}

/// The executables and scripts that the words name.
pub(crate) fn named(command: &[OsString]) -> Vec<PathBuf> {
    let is_script =
        |path: &Path| path.is_file() && SCRIPT_ENDINGS.iter().any(|own| path.extension() == Some(own.as_ref()));
    let named = command.iter().map(PathBuf::from).filter(|word| is_executable(word) || is_script(word));
    named.chain([path(command)]).filter_map(|path| std::path::absolute(path).ok()).collect()
}
