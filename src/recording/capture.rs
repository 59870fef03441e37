//! One run of the command, and the folder that the probe writes to.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::functions::Functions;
use super::leftovers::{MARKER, PREFIX};
use super::watch::{Stop, Watch};
use super::{Job, Subject, absence, basis, cache, outcomes, processor, program};
use crate::formats::probe::ALONE;
use crate::formats::probe::settings::Settings;
use crate::lake::{DataFile, Lake, OUTCOMES, Run, Staging};
use crate::store::Location;
use crate::{Error, Result, Warning, WarningKind};

/// The folder is deleted when this is dropped.
pub(crate) struct Capture {
    /// The marker, while it is locked. NFS cannot delete a file that is open, so it comes before the folder.
    _lock: File,
    folder: TempDir,
    pub marker: Location,
    settings: Settings,
    program: PathBuf,
    /// When it was made, by the clock of its file system.
    pub began_ns: i64,
}

impl Capture {
    pub fn new(lake: &Lake, job: &Job, settings: Settings) -> Result<Self> {
        let mut builder = tempfile::Builder::new();
        builder.prefix(PREFIX).permissions(Permissions::from_mode(cache::PRIVATE));
        // The ranks on other hosts must see this folder, which the working directory is likeliest to allow.
        let in_place = std::env::current_dir().and_then(|parent| builder.tempdir_in(parent));
        let folder = in_place.or_else(|_| builder.tempdir());
        let folder = folder.map_err(|cause| Error::file("the working directory", cause))?;
        let program = match &job.subject {
            Subject::Program(path) => path.clone(),
            Subject::Ranks | Subject::FirstProgram => program::path(job.words),
        };
        let settings = Settings { program: program.canonicalize().ok(), subject: job.subject.clone(), ..settings };
        let marker = folder.path().join(MARKER);
        let (lock, began_ns) =
            write_marker(&marker, &settings).map_err(|cause| Error::file(marker.display(), cause))?;
        let marker = Location::parse(&marker.to_string_lossy(), &lake.settings)?;
        Ok(Self { _lock: lock, folder, marker, settings, program, began_ns })
    }

    /// Runs the command, calls `meanwhile` every few milliseconds, and gives the exit status.
    pub fn run_beside(&self, job: &mut Job, mut meanwhile: impl FnMut()) -> Result<u8> {
        job.run(self.folder(), || {
            meanwhile();
            false
        })
    }

    /// Runs the command with counters, as a replay if there is a leader. Gives its exit status, and why it was ended if it was.
    pub fn count(
        &self,
        job: &mut Job,
        functions: &mut Functions,
        lake: &Lake,
        leader: Option<&Run>,
    ) -> Result<(u8, Option<Stop>)> {
        let folder = self.folder();
        if let Some(logs) = leader.and_then(|leader| leader.files.0.get(OUTCOMES)) {
            outcomes::restore(folder, lake, logs)?;
        }
        let replayed_ranks = leader.map(|leader| leader.ranks);
        let watch =
            Watch { folder, marker: &self.marker, counters: &self.settings.counters, functions, replayed_ranks };
        let mut watching = watch.start()?;
        let status = job.run(folder, || watching.must_end())?;
        Ok((status, watching.finish()))
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// That of the first rank, or of a program without MPI.
    pub fn processor(&self) -> Option<String> {
        let facts_of = |stem: &&str| std::fs::read_to_string(self.folder().join(format!("{stem}.processor"))).ok();
        processor::name_in(&["0", ALONE].iter().find_map(facts_of)?)
    }

    pub fn save_outcomes(&self, staging: &Staging) -> Result<DataFile> {
        outcomes::save(self.folder(), staging)
    }

    /// Whether any rank left a record. Warnings say what the probe missed. `status` is the command's.
    pub fn review(&self, status: u8, warnings: &mut Vec<Warning>) -> Result<bool> {
        let folder = self.folder();
        let entries = folder.read_dir().map_err(|cause| Error::file(folder.display(), cause))?;
        let is_record = |entry: &std::fs::DirEntry| {
            entry.path().extension() == Some("rank".as_ref()) && entry.metadata().is_ok_and(|file| file.len() > 0)
        };
        let records: Vec<PathBuf> = entries.flatten().filter(is_record).map(|entry| entry.path()).collect();
        let has_ranks = records.iter().any(|file| file.file_stem() != Some(ALONE.as_ref()));
        let has_mark = |name: &str| folder.join(name).exists();
        // A process that was alone has started again without the probe.
        let has_record = has_ranks || (!records.is_empty() && !has_mark("other-mpi"));
        let mut warn = |text: &str| warnings.push(WarningKind::Recording.says(text));
        if has_mark("other-mpi") {
            warn(
                "a program ran without the probe, because it uses another MPI; name that one's C compiler with --mpicc",
            );
        } else if !has_record {
            let cause = absence::explain(&self.program, &self.settings.subject, status, has_mark);
            warn(&format!("nothing was recorded: {cause}"));
        }
        if has_mark("another-job") {
            warn("the command started several MPI jobs, and only the first was recorded");
        }
        if has_mark("another-program") && !has_ranks {
            let first = std::fs::read_to_string(folder.join(format!("{ALONE}.program"))).unwrap_or_default();
            warn(&format!(
                "the command started several programs, and only the first was recorded, {first}; to record another, name it \
                 as the command"
            ));
        }
        Ok(has_record)
    }

    /// Leaves the folder on the disk.
    pub fn keep(self) -> PathBuf {
        self.folder.keep()
    }
}

/// Gives the file, which is locked, and its date.
fn write_marker(path: &Path, settings: &Settings) -> std::io::Result<(File, i64)> {
    let mut file = File::create(path)?;
    // Where the file system has no locks, no later `record` takes the folder for abandoned either.
    let _ = file.try_lock();
    writeln!(file, "{}", settings.to_text())?;
    file.sync_all()?;
    let status = file.metadata()?;
    Ok((file, basis::nanoseconds(status.mtime(), status.mtime_nsec())))
}
