//! Runs a program under the probe in `probe/`. See `docs/recording.md`.

mod absence;
pub(crate) mod basis;
mod cache;
mod capture;
mod compile;
pub(crate) mod counters;
mod ending;
mod forward;
pub(crate) mod functions;
mod input;
mod launch;
pub(crate) mod leftovers;
mod outcomes;
mod processor;
pub(crate) mod program;
pub(crate) mod secrets;
mod sources;
mod subject;
pub(crate) mod symbols;
mod watch;

use std::ffi::OsString;
use std::path::Path;

pub(crate) use self::capture::Capture;
use self::compile::Compiler;
pub(crate) use self::input::Input;
pub(crate) use self::sources::Build;
pub(crate) use self::subject::subject_of;
pub(crate) use self::watch::Stop;
pub(crate) use crate::formats::probe::settings::Subject;
use crate::store::with_home;
use crate::{Error, Result};

/// What is the same in every run of a command.
pub(crate) struct Job<'a> {
    pub words: &'a [OsString],
    pub subject: Subject,
    pub mpicc: &'a Path,
    /// Otherwise calls are only counted.
    pub traces: bool,
    pub build: Build,
    pub input: Input,
    /// Found at the first run.
    pub compiler: Option<Compiler>,
}

impl Job<'_> {
    /// Runs the command with the probe writing to `folder`, and gives the exit status. It is ended once `must_end` says so.
    fn run(&mut self, folder: &Path, must_end: impl FnMut() -> bool) -> Result<u8> {
        let compiler = match &mut self.compiler {
            Some(compiler) => compiler,
            none => none.insert(Compiler::find(&with_home(self.mpicc), self.subject == Subject::Ranks)?),
        };
        let probe = compile::probe(compiler, folder, self.build)?;
        let mut command = launch::command(self.words, &probe, if self.traces { "trace" } else { "profile" }, folder)?;
        let of_input = |cause| Error::file("standard input", cause);
        self.input.connect(&mut command).map_err(of_input)?;
        let mut child = launch::spawn(&mut command)?;
        let fed = self.input.feed(&mut child);
        let status = launch::wait(&mut child, must_end);
        fed.map_err(of_input)?;
        status.map_err(|cause| Error::file(Path::new(&self.words[0]).display(), cause))
    }
}
