//! Parses the command line, calls one method of the library, and prints what it returns.

mod allocator;
mod args;
mod completion;
mod manual;
mod messages;
mod prompt;
#[cfg(all(test, not(feature = "cluster")))]
mod reference;

use std::io::{BufWriter, ErrorKind, Write};
use std::process::ExitCode;
use std::sync::atomic::{AtomicBool, Ordering};

use burstlake::{Error, Format, Lake, Report, Result};

use self::args::{Cli, Command};

/// Whether a signal has come that the running operation has yet to obey.
static SIGNALLED: AtomicBool = AtomicBool::new(false);

pub fn main() -> ExitCode {
    let cli = match Cli::from_command_line() {
        Ok(cli) => cli,
        Err(error) => return fail(&error),
    };
    // A program that is measured must run as it would alone.
    let runs_a_program = matches!(cli.command, Command::Record(_) | Command::Bottlenecks(_));
    if runs_a_program {
        #[cfg(target_os = "linux")]
        allocator::spare_huge_pages();
    } else {
        allocator::fit(cli.settings.memory_limit);
        allow_many_files();
    }
    watch_signals();
    run(cli).unwrap_or_else(|error| fail(&error))
}

fn run(cli: Cli) -> Result<ExitCode> {
    let lakes = cli.lake.iter().map(|lake| Lake::open(lake, &cli.settings)).collect::<Result<Vec<_>>>()?;
    let lake = || match lakes.as_slice() {
        [lake] => Ok(lake),
        _ => Err(Error::Usage("this command takes one --lake".to_owned())),
    };
    let (report, format) = match cli.command {
        Command::Ingest(args) => (lake()?.ingest(&args.options)?.to_report()?, args.format),
        Command::Sql(options) if options.query.is_none() && options.file.is_none() => {
            return prompt::run(lake()?, options).map(succeed);
        }
        Command::Sql(mut options) => {
            options.width = width();
            (lake()?.sql(&options, &mut stdout())?.to_report()?, Format::Table)
        }
        Command::Merge(args) => (lake()?.merge(&args.options)?.to_report()?, args.format),
        Command::Validate(args) => (lake()?.validate()?.to_report()?, args.format),
        Command::Dataset(args) => (Lake::dataset(&lakes, &args.options.set)?.to_report()?, args.format),
        Command::Export(options) => (lake()?.export(&options)?.to_report()?, Format::Table),
        Command::Plan(options) => (lake()?.plan(&options)?.to_report()?, Format::Table),
        Command::Waits(args) => (lake()?.waits(&args.options)?.to_report()?, args.format),
        Command::Efficiency(args) => (lake()?.efficiency(&args.options)?.to_report()?, args.format),
        Command::Hotspots(args) => (lake()?.hotspots(&args.options)?.to_report()?, args.format),
        Command::Diff(args) => (lake()?.diff(&args.options)?.to_report()?, args.format),
        Command::Patterns(args) => {
            let patterns = match &args.options.step {
                Some(step) => lake()?.patterns_by_step(&args.options.runs, step)?,
                None => lake()?.patterns(&args.options.runs)?,
            };
            (patterns.to_report()?, args.format)
        }
        Command::Pack(options) => (lake()?.pack(&options)?.to_report()?, Format::Table),
        Command::Record(options) => {
            let recording = lake()?.record(&options)?;
            return Ok(pass_on(recording.status, recording.outcome.and_then(|added| added.to_report())));
        }
        Command::Bottlenecks(options) => {
            let varied = lake()?.bottlenecks(&options)?;
            return Ok(pass_on(varied.status, varied.outcome.and_then(|found| found.to_report())));
        }
        Command::Report(options) => (lake()?.report(&options)?.to_report()?, Format::Table),
        Command::Info(args) => (lake()?.info(&args.options)?.to_report()?, args.format),
        Command::Label(args) => (lake()?.label(&args.options)?.to_report()?, args.format),
        Command::Cat { file } => return burstlake::copy_file(&file, &cli.settings, &mut stdout()).map(succeed),
        Command::Remove { runs } => (lake()?.remove(&runs)?.to_report()?, Format::Table),
        #[cfg(feature = "cluster")]
        Command::Scheduler(options) => return burstlake::scheduler(&cli.settings, &options).map(succeed),
        #[cfg(feature = "cluster")]
        Command::Executor(options) => return burstlake::executor(&cli.settings, &options).map(succeed),
        Command::Completions { shell } => return manual::completions(shell, &mut stdout()).map(succeed),
        Command::Man => return manual::man_page(&mut stdout()).map(succeed),
        Command::Clean => (lake()?.clean()?.to_report()?, Format::Table),
    };
    print(report, format).map(succeed)
}

fn succeed((): ()) -> ExitCode {
    ExitCode::SUCCESS
}

/// Standard output is the recorded program's alone, and so is the status, unless it would hide our own failure.
fn pass_on(status: u8, outcome: Result<Report>) -> ExitCode {
    match outcome {
        Ok(report) => {
            report.warnings().for_each(|warning| messages::warn(&warning));
            // With standard error closed, there is nobody left to tell.
            let _ = report.write(Format::Table, &mut std::io::stderr());
            status.into()
        }
        Err(error) => {
            messages::complain(&error);
            status.max(1).into()
        }
    }
}

fn stdout() -> impl Write + Send {
    BufWriter::with_capacity(64 << 10, std::io::stdout())
}

/// The terminal's. A file or a pipe has none, whatever `COLUMNS` says: programs inherit that unasked.
fn width() -> Option<usize> {
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| usize::from(width.0))
}

fn print(report: Report, format: Format) -> Result<()> {
    report.warnings().for_each(|warning| messages::warn(&warning));
    report.within(width()).write(format, &mut stdout())
}

fn fail(error: &Error) -> ExitCode {
    let status = match error {
        Error::Output(cause) if cause.kind() == ErrorKind::BrokenPipe => return ExitCode::SUCCESS,
        Error::Usage(_) => 2,
        Error::Interrupted => 130,
        _ => 1,
    };
    messages::complain(error);
    ExitCode::from(status)
}

/// A query that spills can have thousands of temporary files open, and the usual soft limit is 1,024.
fn allow_many_files() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: both calls use only `limit`. If one fails, the limit stays as it is.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &limit);
        }
    }
}

/// The first Ctrl-C or SIGTERM lets the operation clean up. A second ends the process, which the lake survives too.
fn watch_signals() {
    use tokio::signal::unix::{SignalKind, signal};
    // SAFETY: ignoring a signal installs no handler. A write past a file size limit then fails like any other.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_io().build() else { return };
    let signals = runtime.block_on(async { (signal(SignalKind::interrupt()), signal(SignalKind::terminate())) });
    let (Ok(mut interrupt), Ok(mut terminate)) = signals else { return };
    std::thread::spawn(move || {
        loop {
            let is_termination = runtime.block_on(async {
                tokio::select! { biased; _ = interrupt.recv() => false, _ = terminate.recv() => true }
            });
            // Python passes each Ctrl-C on, and cannot know that the terminal has told us already.
            if is_termination && messages::has_channel() && SIGNALLED.load(Ordering::SeqCst) {
                continue;
            }
            if SIGNALLED.swap(true, Ordering::SeqCst) {
                std::process::exit(130);
            }
            burstlake::interrupt(true);
        }
    });
}
