//! Runs an MPI program under the probe in `probe/`. See `docs/recording.md`.

mod compile;
mod launch;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use crate::{Error, Result};

/// The folder that the probe writes to. It is deleted when this is dropped.
pub(crate) struct Capture {
    folder: TempDir,
}

impl Capture {
    pub fn new() -> Result<Self> {
        // The ranks on other hosts must see this folder, which the working directory is likeliest to allow.
        let make_in = |parent: PathBuf| tempfile::Builder::new().prefix("burstlake-record-").tempdir_in(parent);
        let folder = std::env::current_dir().and_then(make_in).or_else(|_| make_in(std::env::temp_dir()));
        let capture = Self { folder: folder.map_err(|cause| Error::file("the working directory", cause))? };
        std::fs::write(capture.marker(), "").map_err(|cause| Error::file(capture.marker().display(), cause))?;
        Ok(capture)
    }

    /// The file by which `ingest` knows the folder.
    pub fn marker(&self) -> PathBuf {
        self.folder.path().join("recording.probe")
    }

    /// Runs the command, and gives its exit status. Without `trace`, calls are only counted.
    pub fn run(&self, command: &[OsString], mpicc: &Path, trace: bool) -> Result<u8> {
        let library = compile::library(mpicc, self.folder.path())?;
        let mut setting = OsString::from(if trace { "trace:" } else { "profile:" });
        setting.push(self.folder.path());
        launch::launch(command, &library, setting)
    }

    /// Whether any rank left a record. Warnings say what the probe missed.
    pub fn review(&self, warnings: &mut Vec<String>) -> Result<bool> {
        let folder = self.folder.path();
        let entries = folder.read_dir().map_err(|cause| Error::file(folder.display(), cause))?;
        let names: Vec<OsString> = entries.flatten().map(|entry| entry.file_name()).collect();
        let has = |ending: &str| names.iter().any(|name| name.as_encoded_bytes().ends_with(ending.as_bytes()));
        let mut warn = |text: &str| warnings.push(text.to_owned());
        if has("other-mpi") {
            warn(
                "a program ran without the probe, because it uses another MPI; name that one's C compiler with --mpicc",
            );
        } else if !has(".rank") {
            warn(
                "nothing was recorded: the command never called MPI_Init (in a shared library's C interface), \
                 or failed in it",
            );
        }
        if has("another-job") {
            warn("the command started several MPI jobs, and only the first was recorded");
        }
        Ok(has(".rank"))
    }

    /// Leaves the folder on the disk.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}

/// The name of the first executable after the launcher, or else of the command itself.
pub(crate) fn program(command: &[OsString]) -> String {
    let is_executable =
        |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let words = || command[1..].iter().map(Path::new);
    let on_path = || words().find(|word| folders.iter().any(|folder| is_executable(&folder.join(word))));
    let program = words().find(|word| is_executable(word)).or_else(on_path).unwrap_or(command[0].as_ref());
    program.file_name().map_or("run".into(), |name| name.to_string_lossy()).into_owned()
}
