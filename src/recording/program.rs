//! Finds the program among the words of a command.

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// These are programs too, although an interpreter runs them.
const SCRIPT_ENDINGS: [&str; 2] = ["py", "sh"];

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
}

/// The first executable after the launcher, or else the command itself.
pub(crate) fn path(command: &[OsString]) -> PathBuf {
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let words = || command[1..].iter().map(PathBuf::from);
    let on_path = |word: PathBuf| folders.iter().map(|folder| folder.join(&word)).find(|path| is_executable(path));
    let program = words().find(|word| is_executable(word)).or_else(|| words().find_map(on_path));
    program.unwrap_or_else(|| PathBuf::from(&command[0]))
}

pub(crate) fn name(command: &[OsString]) -> String {
    path(command).file_name().map_or("run".into(), |name| name.to_string_lossy()).into_owned()
}

/// The executables and scripts that the words name.
pub(crate) fn named(command: &[OsString]) -> Vec<PathBuf> {
    let is_script =
        |path: &Path| path.is_file() && SCRIPT_ENDINGS.iter().any(|own| path.extension() == Some(own.as_ref()));
    let named = command.iter().map(PathBuf::from).filter(|word| is_executable(word) || is_script(word));
    named.chain([path(command)]).filter_map(|path| std::path::absolute(path).ok()).collect()
}
