//! One run of the command, and the folder that the probe writes to.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::watch::Watch;
use super::{Input, Job, outcomes};
use crate::formats::probe::settings::{Candidate, Part, Settings};
use crate::formats::probe::trial::{self, Trial};
use crate::lake::{DataFile, Lake, OUTCOMES, Run, Staging};
use crate::store::Location;
use crate::{Error, Result, Warning, WarningKind, runtime};

/// A trial's output is shown only if it fails, and then its end says why.
const MAX_TRIAL_LINES: usize = 20;

/// The folder is deleted when this is dropped.
pub(crate) struct Capture {
    folder: TempDir,
    pub marker: Location,
}

impl Capture {
    pub fn new(lake: &Lake, settings: &Settings) -> Result<Self> {
        // The ranks on other hosts must see this folder, which the working directory is likeliest to allow.
        let make_in = |parent: PathBuf| tempfile::Builder::new().prefix("burstlake-record-").tempdir_in(parent);
        let folder = std::env::current_dir().and_then(make_in).or_else(|_| make_in(std::env::temp_dir()));
        let folder = folder.map_err(|cause| Error::file("the working directory", cause))?;
        let marker = folder.path().join("recording.probe");
        std::fs::write(&marker, settings.to_text()).map_err(|cause| Error::file(marker.display(), cause))?;
        Ok(Self { marker: Location::parse(&marker.to_string_lossy(), &lake.settings)?, folder })
    }

    /// Runs the command, and gives its exit status.
    pub fn run(&self, job: &mut Job) -> Result<u8> {
        self.run_beside(job, || {})
    }

    /// Runs the command as a replay. Gives its exit status, and what made it fail if it was given up.
    pub fn follow(&self, job: &mut Job, lake: &Lake, leader: &Run) -> Result<(u8, Option<String>)> {
        outcomes::restore(self.folder.path(), lake, leader.files.0.get(OUTCOMES).map_or(&[], Vec::as_slice))?;
        let mut watch = Watch::new(self.folder.path(), leader.ranks)?;
        let command = job.command(self.folder.path())?;
        let status = job.run(command, false, || watch.is_given_up())?;
        Ok((status, watch.verdict()))
    }

    /// Runs the command, calls `meanwhile` every few milliseconds, and gives the exit status.
    pub fn run_beside(&self, job: &mut Job, mut meanwhile: impl FnMut()) -> Result<u8> {
        let command = job.command(self.folder.path())?;
        job.run(command, false, || {
            meanwhile();
            false
        })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Runs the command as far as `MPI_Init`, to find which counters fit together.
    pub fn try_counters(job: &mut Job, lake: &Lake, counters: Vec<Candidate>, slots: usize) -> Result<Trial> {
        let settings = Settings { counters, part: Part::Trial(slots) };
        let capture = Self::new(lake, &settings)?;
        let mut command = job.command(capture.folder.path())?;
        let output = capture.divert_output(&mut command)?;
        let status = job.run(command, true, || false)?;
        runtime::check_interrupt()?;
        if let Some(trial) = trial::read(&capture.marker, &settings.counters)? {
            return Ok(trial);
        }
        let mut lines = vec![format!("the counters could not be tried, and the command ended with status {status}")];
        let mut warnings = Vec::new();
        capture.review(&mut warnings)?;
        lines.extend(warnings.into_iter().map(String::from));
        if !matches!(job.input, Input::File(..)) {
            lines.push(
                "A trial gets no piped or typed input. If that is read before MPI_Init, give it as <FILE.".into(),
            );
        }
        let said = std::fs::read(&output).map_err(|cause| Error::file(output.display(), cause))?;
        let said: Vec<String> = String::from_utf8_lossy(&said).lines().map(str::to_owned).collect();
        lines.extend_from_slice(&said[said.len().saturating_sub(MAX_TRIAL_LINES)..]);
        Err(Error::Recording(lines.join("\n")))
    }

    /// Sends both streams to one file, and gives its path.
    fn divert_output(&self, command: &mut Command) -> Result<PathBuf> {
        let path = self.folder.path().join("output");
        let failed = |cause| Error::file(path.display(), cause);
        let file = File::create(&path).map_err(failed)?;
        command.stdout(file.try_clone().map_err(failed)?).stderr(file);
        Ok(path)
    }

    pub fn save_outcomes(&self, staging: &Staging) -> Result<DataFile> {
        outcomes::save(self.folder.path(), staging)
    }

    /// Whether any rank left a record. Warnings say what the probe missed.
    pub fn review(&self, warnings: &mut Vec<Warning>) -> Result<bool> {
        let folder = self.folder.path();
        let entries = folder.read_dir().map_err(|cause| Error::file(folder.display(), cause))?;
        let names: Vec<OsString> = entries.flatten().map(|entry| entry.file_name()).collect();
        let has = |ending: &str| names.iter().any(|name| name.as_encoded_bytes().ends_with(ending.as_bytes()));
        let mut warn = |text: &str| warnings.push(WarningKind::Recording.says(text));
        if has("other-mpi") {
            warn(
                "a program ran without the probe, because it uses another MPI; name that one's C compiler with --mpicc",
            );
        } else if !has(".rank") {
            warn(
                "nothing was recorded: the command never called MPI_Init in a shared library, \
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
