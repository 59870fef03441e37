//! Finds the program among the words of a command.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::model::hash;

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

/// Changes with the command's words, the working directory, the programs that the words name, and `extra`.
pub(crate) fn fingerprint(command: &[OsString], extra: &str) -> String {
    let mut sum = Xxh3::new();
    let directory = std::env::current_dir().unwrap_or_default().into_os_string();
    for word in command.iter().chain([&directory, &extra.into()]) {
        sum.update(word.as_encoded_bytes());
        sum.update(&[0]);
    }
    let is_script =
        |path: &Path| path.is_file() && SCRIPT_ENDINGS.iter().any(|own| path.extension() == Some(own.as_ref()));
    let named = command.iter().map(PathBuf::from).filter(|word| is_executable(word) || is_script(word));
    for program in named.chain([path(command)]) {
        // One that cannot be read counts by its name alone.
        sum.update(&std::fs::read(program).unwrap_or_default());
    }
    hash::checksum(sum.digest128())
}

/// Changes with what is in these files, and not with their names or dates.
pub(crate) fn contents<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> String {
    // One that only the ranks' hosts have is left out.
    let readable = files.into_iter().filter_map(|file| std::fs::read(file).ok());
    let sums: BTreeSet<u128> = readable.map(|bytes| xxh3_128(&bytes)).collect();
    hash::of_checksums(sums.iter())
}
