//! `bottlenecks`: runs a program, and finds what bounds its hottest loops.

mod summary;

use std::ffi::OsString;
use std::path::PathBuf;

use datafusion::arrow::array::RecordBatch;

use super::record::single::{check_room, store_one};
use super::{RecordOptions, RunInfo};
use crate::analysis::loop_gains;
use crate::bottlenecks::{Study, tables};
use crate::formats::probe::settings::Settings;
use crate::lake::Lake;
use crate::recording::{Build, Capture, Input, Job, program, subject_of};
use crate::{Error, Result, Warning, binary, runtime};

/// What to run, and which of its loops to vary.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct BottlenecksOptions {
    /// The command, such as mpirun -n 4 ./app, or ./app for a program without MPI
    #[arg(value_name = "COMMAND", required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
    /// Analyse only the loops of this function [default: all functions of the program and its libraries]
    #[arg(long = "function", value_name = "NAME")]
    pub functions: Vec<String>,
    /// Analyse the N hottest loops [default: 10, among those with at least 0.1% of the time]
    #[arg(long, value_name = "N")]
    pub top: Option<usize>,
    /// The name of the run [default: the program's name and a number]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// Replace the run of that name
    #[arg(long)]
    pub replace: bool,
    /// The C compiler of the program's MPI [default: mpicc]
    #[arg(long, value_name = "PATH", env = "MPICC")]
    pub mpicc: Option<PathBuf>,
}

/// The result of [`Lake::bottlenecks`].
#[derive(Debug)]
#[non_exhaustive]
pub struct Varied {
    /// The command's exit status, or 128 and the number of the signal that ended it.
    pub status: u8,
    /// What was found and added to the lake, or why that failed.
    pub outcome: Result<Bottlenecks>,
}

/// What bounds the hottest loops of a run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bottlenecks {
    /// The run that holds them in the lake.
    pub run: RunInfo,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// The result of `sql/analysis/loop_gains.sql`.
    loops: RecordBatch,
}

pub(super) fn run(lake: &Lake, options: &BottlenecksOptions) -> Result<Varied> {
    options.check()?;
    let naming = RecordOptions {
        command: options.command.clone(),
        run: options.run.clone(),
        replace: options.replace,
        mpicc: options.mpicc.clone(),
        ..RecordOptions::default()
    };
    check_room(lake, &naming)?;
    let mut study = Study::new(&options.functions, options.top);
    let mut warnings = Vec::new();
    let mut job =
        Job { build: Build::VaryingLoops, subject: subject_of(&options.command), ..naming.job(Input::Shared) };
    let capture = Capture::new(lake, &job, Settings { part: study.part(), ..Settings::default() })?;
    let status = study.run(&capture, &mut job, &mut warnings)?;
    // Any signal was for the program. What it showed is still to be stored.
    runtime::interrupt(false);
    Ok(Varied { status, outcome: add(lake, &naming, &capture, &mut study, status, warnings) })
}

impl BottlenecksOptions {
    fn check(&self) -> Result<()> {
        if self.command.is_empty() {
            return Err(Error::Usage("name the command to run, as in `bottlenecks -- mpirun -n 4 ./app`".to_owned()));
        }
        if self.top == Some(0) {
            return Err(Error::Usage("--top must be 1 or more".to_owned()));
        }
        let program = program::path(&self.command);
        let other = if binary::is_for_another_processor(&program) {
            format!("{} is for another architecture", program.display())
        } else if cfg!(not(all(target_arch = "x86_64", target_os = "linux"))) {
            format!("this is {} on {}", std::env::consts::OS, std::env::consts::ARCH)
        } else {
            return Ok(());
        };
        Err(Error::Refused(format!(
            "bottlenecks can only vary x86-64 code on Linux, and {other}; `diff` compares variants that you build"
        )))
    }
}

fn add(
    lake: &Lake,
    naming: &RecordOptions,
    capture: &Capture,
    study: &mut Study,
    status: u8,
    mut warnings: Vec<Warning>,
) -> Result<Bottlenecks> {
    if !capture.review(status, &mut warnings)? {
        return Err(Error::Recording(warnings.join("\n")));
    }
    let hottest = study.hottest(capture.folder(), &mut warnings)?;
    let stored = store_one(lake, naming, capture, |name| tables::of(name, &hottest), &mut warnings);
    let (run, info) = stored.map_err(|failure| failure.with_advice(tables::as_text(&hottest)))?;
    Ok(Bottlenecks { run: info, warnings, loops: loop_gains::of(lake, &run)? })
}
