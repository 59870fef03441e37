//! `record`: runs a program under the probe, and adds what it wrote to the lake.

mod replays;
mod schedule;
mod series;
pub(super) mod single;
pub(super) mod store;

use std::ffi::OsString;
use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;

pub(super) use self::series::of_other_experiments;
use super::hotspots::add_top_functions;
use super::{Merged, RunInfo};
use crate::analysis::hotspots::{Basis, times_by_function};
use crate::analysis::window::Window;
use crate::formats::probe::PROFILE;
use crate::lake::labels::Relabelling;
use crate::lake::{Lake, Run, Table};
use crate::output::Report;
use crate::recording::{Build, Input, Job, Subject, subject_of};
use crate::runtime::{counted, shell_word};
use crate::{Error, Result, Warning, WarningKind};

/// What to run, and what to keep of it.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct RecordOptions {
    /// The command, such as mpirun -n 4 ./app, or ./app for a program without MPI
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// Record these counters (or `all`) and merge the runs. The program runs SEVERAL TIMES: once for each set of counters that can be counted together
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    pub counters: Vec<String>,
    /// The counters to record in every run, so that the merge can check its matches; or `none` [default: instructions and cycles, where they can be counted]
    #[arg(long, value_name = "COUNTER", value_delimiter = ',', requires = "counters")]
    pub anchor: Vec<String>,
    /// Put at most this many counters in a run, its anchors included [default: as many as fit]
    #[arg(long, value_name = "N", requires = "counters")]
    pub slots: Option<usize>,
    /// Record each set of counters this many times [default: 1]
    #[arg(long, value_name = "N", requires = "counters")]
    pub repeats: Option<usize>,
    /// Do not replay the first run [default: later runs repeat its message order, poll results and OpenMP chunks]
    #[arg(long, requires = "counters")]
    pub no_replay: bool,
    /// Replay clocks too: later runs read the same times as the first run did
    #[arg(long, requires = "counters", conflicts_with = "no_replay")]
    pub replay_clocks: bool,
    /// Keep this command's earlier runs and record only the missing ones. Its programs and inputs must be unchanged [default: start again]
    #[arg(long, requires = "counters", conflicts_with = "replace")]
    pub resume: bool,
    /// Trace every MPI and OpenMP call [default: a profile, with the count, total time and minimum time per MPI function and message size]
    #[arg(long)]
    pub trace: bool,
    /// Take no samples [default: with --trace or --counters, sample every thread to name its functions]
    #[arg(long)]
    pub no_sampling: bool,
    /// Label the lake, as in program=lulesh; may be repeated [default: its program and its processor]
    #[arg(long = "label", value_name = "KEY=VALUE")]
    pub labels: Vec<String>,
    /// The name of the run; with --counters, the prefix of the runs' names [default: the program's name and a number]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Replace the run of that name; with --counters, all earlier runs of this command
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
    /// With counters, the base of the merge. `None` if no rank left a record.
    pub run: Option<RunInfo>,
    /// With counters, the merge of all runs of the command.
    pub merged: Option<Merged>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    partition_events: u64,
    functions: Option<TopFunctions>,
    /// As the user named it.
    lake: String,
}

/// A run's functions with their times, and what those rest on.
type TopFunctions = (RecordBatch, Basis);

fn top_functions(lake: &Lake, run: &Run) -> Result<Option<TopFunctions>> {
    (run.rows(Table::Samples) > 0).then(|| times_by_function(lake, run, &Window::whole(run))).transpose()
}

pub(super) fn run(lake: &Lake, options: &RecordOptions) -> Result<Recording> {
    if options.command.is_empty() {
        return Err(Error::Usage("name the command to run, as in `record -- mpirun -n 4 ./app`".to_owned()));
    }
    Relabelling::parse(&options.labels)?;
    if options.counters.is_empty() { single::run(lake, options) } else { series::run(lake, options) }
}

impl RecordOptions {
    pub(super) fn job(&self, input: Input) -> Job<'_> {
        let has_counters = !self.counters.is_empty();
        let build = match has_counters {
            false if self.trace => Build::Tracing,
            false => Build::Summing,
            true if self.replay_clocks && !self.no_replay => Build::ReplayingClocks,
            true => Build::Counting,
        };
        let traces = self.trace || has_counters;
        Job {
            words: &self.command,
            subject: if traces { subject_of(&self.command) } else { Subject::Ranks },
            mpicc: self.mpicc.as_deref().unwrap_or("mpicc".as_ref()),
            traces,
            build,
            input,
            compiler: None,
        }
    }
}

impl RecordedRun {
    /// The run is stored by now, so a failure to find them is only a warning.
    fn set_functions(&mut self, found: Result<Option<TopFunctions>>) {
        match found {
            Ok(functions) => self.functions = functions,
            Err(failure) => {
                self.warnings.push(WarningKind::Analysis.says(format!("the top functions are unknown: {failure}")))
            }
        }
    }

    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = self.what_was_stored()?;
        self.functions.iter().try_for_each(|functions| add_top_functions(functions, &mut report))?;
        Ok(report)
    }

    fn what_was_stored(&self) -> Result<Report> {
        if let Some(merged) = &self.merged {
            let mut merged = merged.clone();
            merged.warnings.clone_from(&self.warnings);
            return merged.to_report();
        }
        let Some(run) = &self.run else { return Ok(Report::with_warnings(&self.warnings)) };
        let what = match self.partition_events {
            _ if run.format == PROFILE => "a profile".to_owned(),
            _ if run.mpi_events == 0 => counted(run.bursts as usize, "burst"),
            0 => format!("{} calls", run.mpi_events),
            events => format!("{} calls and {events} partitioned events", run.mpi_events),
        };
        let ranks = match counted(run.ranks as usize, "rank") {
            ranks if run.threads <= run.ranks => ranks,
            ranks => format!("{} in {ranks}", counted(run.threads as usize, "thread")),
        };
        let (name, lake) = (shell_word(&run.name), shell_word(&self.lake));
        let text = format!("Recorded {what} of {ranks} as {name}. Next:\n  burstlake waits --lake {lake} --run {name}");
        Ok(Report::saying(text, &self.warnings))
    }
}
