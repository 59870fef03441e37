//! `record`: runs an MPI program under the probe, and adds what it wrote to the lake.

use std::ffi::OsString;
use std::path::PathBuf;

use super::RunInfo;
use crate::formats::probe::PROFILE;
use crate::ingest::source::{self, Source};
use crate::ingest::{self, Allowed};
use crate::lake::{Lake, Manifest, Table};
use crate::output::Report;
use crate::recording::{Capture, program};
use crate::runtime::shell_word;
use crate::store::Location;
use crate::{Error, Result};

/// What to run, and what to keep of it.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordOptions {
    /// The command, such as mpirun -n 4 ./app
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// Log every call [default: keep a count, a sum and a minimum for each call and size]
    #[arg(long)]
    pub trace: bool,
    /// The name of the run [default: the program's, with a number if that is taken]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Replace the run of that name
    #[arg(long)]
    pub replace: bool,
    /// The C compiler of the program's MPI [default: mpicc]
    #[arg(long, value_name = "PATH", env = "MPICC")]
    pub mpicc: Option<PathBuf>,
}

/// The result of [`Lake::record`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Recording {
    /// The command's exit status, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// What was added to the lake, or why that failed.
    pub outcome: Result<RecordedRun>,
}

/// What a recording added to the lake.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RecordedRun {
    /// `None` if no rank left a record.
    pub run: Option<RunInfo>,
    /// What the user should know.
    pub warnings: Vec<String>,
    partition_events: u64,
    /// As the user named it.
    lake: String,
}

pub(super) fn run(lake: &Lake, options: &RecordOptions) -> Result<Recording> {
    if options.command.is_empty() {
        return Err(Error::Usage("name the command to run, as in `record -- mpirun -n 4 ./app`".to_owned()));
    }
    // What would keep the result out of the lake must show before a long run, not after it.
    name_of_run(options, &lake.snapshot()?.manifest)?;
    drop(lake.begin()?);
    let capture = Capture::new()?;
    let status = capture.run(&options.command, options.mpicc.as_deref().unwrap_or("mpicc".as_ref()), options.trace)?;
    let outcome = store(lake, options, &capture).map_err(|failure| {
        let folder = shell_word(&capture.keep().to_string_lossy());
        Error::Refused(format!("{failure}\nThe recording is kept. To add it later: burstlake ingest {folder}"))
    });
    Ok(Recording { status, outcome })
}

fn name_of_run(options: &RecordOptions, manifest: &Manifest) -> Result<String> {
    let is_free = |name: &String| options.replace || manifest.run(name).is_err();
    let name = options.run.clone().unwrap_or_else(|| {
        let program = program(&options.command);
        let numbered = (2..).map(|number| format!("{program}-{number}"));
        std::iter::once(program.clone()).chain(numbered).find(is_free).unwrap_or_default()
    });
    source::check_name(&name)?;
    if !is_free(&name) {
        return Err(Error::Refused(format!("the lake has a run '{name}'; pass --replace, or choose another name")));
    }
    Ok(name)
}

fn store(lake: &Lake, options: &RecordOptions, capture: &Capture) -> Result<RecordedRun> {
    let mut warnings = Vec::new();
    if !capture.review(&mut warnings)? {
        return Ok(RecordedRun { run: None, warnings, partition_events: 0, lake: lake.root.to_string() });
    }
    let marker = Location::parse(&capture.marker().to_string_lossy(), &lake.settings)?;
    // The folder is about to be deleted, so warnings do not name it.
    let prefix = format!("{marker}: ");
    let source = Source::new(name_of_run(options, &lake.snapshot()?.manifest)?, marker)?;
    let allowed = Allowed { replacing: options.replace, truncated: false };
    let (mut transaction, mut staged) = ingest::stage_sources(lake, &[source], allowed, Vec::new())?;
    let words: Vec<String> = options.command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
    let (run, _) = &mut staged.runs[0];
    run.source = words.join(" ");
    let committed = transaction.commit(|manifest| staged.apply(manifest))?;
    warnings.extend(staged.warnings.iter().map(|warning| warning.strip_prefix(&prefix).unwrap_or(warning).to_owned()));
    let (run, _) = &staged.runs[0];
    Ok(RecordedRun {
        run: Some(RunInfo::of(run, &committed.snapshot.manifest)),
        warnings: committed.warnings_after(warnings),
        partition_events: run.rows(Table::PartitionEvents),
        lake: lake.root.to_string(),
    })
}

impl RecordedRun {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let Some(run) = &self.run else { return Ok(Report::with_warnings(&self.warnings)) };
        let what = match self.partition_events {
            _ if run.format == PROFILE => "a profile".to_owned(),
            0 => format!("{} calls", run.mpi_events),
            events => format!("{} calls and {events} partitioned events", run.mpi_events),
        };
        let ranks = if run.ranks == 1 { "1 rank".to_owned() } else { format!("{} ranks", run.ranks) };
        let (name, lake) = (shell_word(&run.name), shell_word(&self.lake));
        let text = format!("Recorded {what} of {ranks} as {name}. Next:\n  burstlake waits --lake {lake} --run {name}");
        Ok(Report::saying(text, &self.warnings))
    }
}
