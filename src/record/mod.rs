//! Runs an MPI program under the probe in `probe/`, and adds what it wrote to the lake. See `docs/recording.md`.

mod compile;
mod launch;

use std::ffi::OsString;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::ingest::source::{self, Source};
use crate::ingest::{self, IngestOptions};
use crate::lake::{Manifest, Run, Table};
use crate::output::shell_word;
use crate::store::Location;
use crate::{Error, Lake, Report, Result};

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

/// How a recorded command ended.
#[derive(Debug)]
#[non_exhaustive]
pub struct Recorded {
    /// The command's exit status, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// What was added to the lake, or why that failed.
    pub outcome: Result<Report>,
}

/// Runs the command with this process's standard streams. An error means that it was never started.
pub fn record(lake: &Lake, options: &RecordOptions) -> Result<Recorded> {
    if options.command.is_empty() {
        return Err(Error::Usage("name the command to run, as in `record -- mpirun -n 4 ./app`".to_owned()));
    }
    // What would keep the result out of the lake must show before a long run, not after it.
    name_of_run(options, &lake.snapshot()?.manifest)?;
    drop(lake.begin()?);
    // The ranks on other hosts must see this folder, which the working directory is likeliest to allow.
    let make_in = |parent: PathBuf| tempfile::Builder::new().prefix("burstlake-record-").tempdir_in(parent);
    let folder = std::env::current_dir().and_then(make_in).or_else(|_| make_in(std::env::temp_dir()));
    let mut folder = folder.map_err(|cause| Error::file("the working directory", cause))?;
    let marker = folder.path().join("recording.probe");
    std::fs::write(&marker, "").map_err(|cause| Error::file(marker.display(), cause))?;
    let library = compile::library(options.mpicc.as_deref().unwrap_or("mpicc".as_ref()), folder.path())?;
    let setting =
        [if options.trace { "trace:" } else { "profile:" }.as_ref(), folder.path().as_os_str()].join("".as_ref());
    let status = launch::launch(&options.command, &library, setting)?;
    let outcome = store(lake, options, &marker).map_err(|failure| {
        folder.disable_cleanup(true);
        let folder = shell_word(&folder.path().to_string_lossy());
        Error::Refused(format!("{failure}\nThe recording is kept. To add it later: burstlake ingest {folder}"))
    });
    Ok(Recorded { status, outcome })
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

/// The name of the first executable after the launcher, or else of the command itself.
fn program(command: &[OsString]) -> String {
    let is_executable =
        |path: &Path| path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0);
    let folders: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect();
    let words = || command[1..].iter().map(Path::new);
    let on_path = || words().find(|word| folders.iter().any(|folder| is_executable(&folder.join(word))));
    let program = words().find(|word| is_executable(word)).or_else(on_path).unwrap_or(command[0].as_ref());
    program.file_name().map_or("run".into(), |name| name.to_string_lossy()).into_owned()
}

fn store(lake: &Lake, options: &RecordOptions, marker: &Path) -> Result<Report> {
    let (marker, mut report) = (Location::parse(&marker.to_string_lossy(), &lake.settings)?, Report::default());
    let files = marker.parent().files()?;
    let has = |ending: &str| files.iter().any(|file| file.name().ends_with(ending));
    if has("other-mpi") {
        report.warnings.push(
            "a program ran without the probe, because it uses another MPI; name that one's C compiler with --mpicc"
                .to_owned(),
        );
    } else if !has(".rank") {
        report.warnings.push(
            "nothing was recorded: the command never called MPI_Init (in a shared library's C interface), or failed in it"
                .to_owned(),
        );
    }
    if has("another-job") {
        report.warnings.push("the command started several MPI jobs, and only the first was recorded".to_owned());
    }
    if !has(".rank") {
        return Ok(report);
    }
    let (prefix, name) = (format!("{marker}: "), name_of_run(options, &lake.snapshot()?.manifest)?);
    let ingest = IngestOptions { replace: options.replace, ..IngestOptions::default() };
    let (transaction, mut staged) = ingest::stage_sources(lake, &[Source::new(name, marker)?], &ingest, Vec::new())?;
    let words: Vec<String> = options.command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
    staged.runs[0].0.source = words.join(" ");
    let committed = transaction.commit(|manifest| staged.apply(manifest))?;
    let own = staged.warnings.iter().map(|warning| warning.strip_prefix(&prefix).unwrap_or(warning).to_owned());
    report.warnings.extend(own.chain(committed.warnings).chain(committed.snapshot.manifest.staleness()));
    report.text(summary(lake, &staged.runs[0].0));
    Ok(report)
}

fn summary(lake: &Lake, run: &Run) -> String {
    let what = match run.rows(Table::PartitionEvents) {
        _ if run.is_profile() => "a profile".to_owned(),
        0 => format!("{} calls", run.rows(Table::MpiEvents)),
        events => format!("{} calls and {events} partitioned events", run.rows(Table::MpiEvents)),
    };
    let (name, place) = (shell_word(&run.name), shell_word(&lake.root.to_string()));
    let plural = if run.ranks == 1 { "" } else { "s" };
    format!(
        "Recorded {what} of {} rank{plural} as {name}. Next:\n  burstlake waits --lake {place} --run {name}",
        run.ranks
    )
}
