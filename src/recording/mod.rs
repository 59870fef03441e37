//! Runs an MPI program under the probe in `probe/`. See `docs/recording.md`.

mod capture;
mod compile;
pub(crate) mod counters;
mod input;
mod launch;
mod outcomes;
pub(crate) mod program;
mod sources;
mod watch;

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

pub(crate) use self::capture::Capture;
pub(crate) use self::input::Input;
pub(crate) use self::sources::Build;
use crate::store::with_home;
use crate::{Error, Result};

/// What is the same in every run of a command.
pub(crate) struct Job<'a> {
    pub words: &'a [OsString],
    pub mpicc: &'a Path,
    /// Otherwise calls are only counted.
    pub traces: bool,
    pub build: Build,
    pub input: Input,
}

impl Job<'_> {
    fn command(&self, folder: &Path) -> Result<Command> {
        let library = compile::library(&with_home(self.mpicc), folder, self.build)?;
        launch::command(self.words, &library, if self.traces { "trace" } else { "profile" }, folder)
    }

    /// Gives the exit status.
    fn run(&mut self, mut command: Command, is_trial: bool, is_given_up: impl FnMut() -> bool) -> Result<u8> {
        let of_input = |cause| Error::file("standard input", cause);
        self.input.connect(&mut command, is_trial).map_err(of_input)?;
        let mut child = launch::spawn(&mut command)?;
        let fed = self.input.feed(&mut child);
        let status = launch::wait(&mut child, is_given_up);
        fed.map_err(of_input)?;
        status.map_err(|cause| Error::file(Path::new(&self.words[0]).display(), cause))
    }
}
