//! The commands and their flags.

use burstlake::{
    BottlenecksOptions, DatasetOptions, DiffOptions, EfficiencyOptions, Error, ExportOptions, Format, HotspotsOptions,
    InfoOptions, IngestOptions, LabelOptions, MergeOptions, PackOptions, PlanOptions, RecordOptions, ReportOptions,
    Result, RunOptions, Settings, SqlOptions, WaitsOptions,
};
use clap::error::ContextKind;
use clap::{Arg, Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::messages;

const TERMS_AND_EXAMPLE: &str = "\
Terms:
  lake    The folder that holds your runs as tables
  burst   What one thread computes between two calls of MPI or OpenMP
  base    The run whose bursts become the rows of the table `merged`
  twin    The burst of another run that did the same work as a burst of the base
  anchor  A counter that two runs both recorded, by which twins are checked

Example:
  burstlake merge run1.prv run2.prv run3.prv";

/// Merges runs of one program, each with different hardware counters, into one table of computation bursts.
#[derive(Parser)]
#[command(name = "burstlake", version, after_help = TERMS_AND_EXAMPLE)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// The lake: a folder or an s3:// URL. sql, info, dataset and efficiency also take a campaign (a folder of lakes)
    #[arg(long, global = true, value_name = "PATH|URL", env = "BURSTLAKE_LAKE", default_value = "lake")]
    #[arg(hide_env_values = true, help_heading = "Common options")]
    pub lake: Vec<String>,
    #[command(flatten, next_help_heading = "Common options")]
    pub settings: Settings,
}

impl Cli {
    /// Ends the process after `--help`, and on wrong usage unless a program is to be told of that.
    pub fn from_command_line() -> Result<Self> {
        let mut arguments = std::env::args_os().collect();
        messages::open_channel(&mut arguments)?;
        let matches = with_choices_in_any_case(Self::command()).try_get_matches_from(arguments);
        matches.and_then(|matches| Self::from_arg_matches(&matches)).map_err(|mut refusal| {
            if !refusal.use_stderr() || !messages::has_channel() {
                refusal.exit();
            }
            // A program has no use for the line on usage, nor for the hint at --help that ends the text.
            refusal.remove(ContextKind::Usage);
            let text = refusal.with_cmd(&clap::Command::default().disable_help_flag(true)).to_string();
            Error::Usage(text.trim_start_matches("error: ").trim_end().to_owned())
        })
    }
}

fn with_choices_in_any_case(command: clap::Command) -> clap::Command {
    let in_any_case = |arg: Arg| {
        let is_choice = arg.get_action().takes_values() && !arg.get_possible_values().is_empty();
        arg.ignore_case(is_choice)
    };
    command.mut_args(in_any_case).mut_subcommands(with_choices_in_any_case)
}

/// A command's options, and the format of what it prints.
#[derive(Args)]
pub struct Printing<T: Args> {
    #[command(flatten)]
    pub options: T,
    /// The output format; every format but table prints only the main table
    #[arg(long, value_enum, default_value_t, help_heading = None::<&str>)]
    pub format: Format,
}

#[derive(Args)]
pub struct NoOptions {}

#[derive(Args)]
pub struct PatternsArgs {
    #[command(flatten)]
    pub runs: RunOptions,
    /// The function, call or place, such as app.c:12, that marks one iteration of the main loop [default: detected from the trace]
    #[arg(long, value_name = "TEXT")]
    pub step: Option<String>,
}

/// Only here can several lakes follow one flag. Elsewhere they could not be told from traces or a query.
#[derive(Args)]
pub struct DatasetArgs {
    /// The lakes, or campaigns of them: folders or s3:// URLs
    #[arg(long, value_name = "PATH|URL", num_args = 1.., env = "BURSTLAKE_LAKE", default_value = "lake")]
    #[arg(hide_env_values = true)]
    lake: Vec<String>,
    #[command(flatten)]
    pub set: DatasetOptions,
}

#[derive(Subcommand)]
pub enum Command {
    /// Add traces to the lake as runs
    #[command(after_help = "Example:\n  burstlake ingest cache=traces/l2.prv.gz branches=traces/br.prv")]
    Ingest(Printing<IngestOptions>),
    /// Add any traces given, and combine the counters of all runs in the table `merged`
    #[command(after_help = "Example:\n  burstlake merge run1.prv run2.prv run3.prv")]
    Merge(Printing<MergeOptions>),
    /// Query the lake with SQL
    #[command(after_help = "Example:\n  burstlake sql 'SELECT rank, sum(useful_ns) FROM merged GROUP BY rank'")]
    Sql(SqlOptions),
    /// List the runs, counters, tables and columns
    #[command(after_help = "Example:\n  burstlake info --lake s3://bucket/lake")]
    Info(Printing<InfoOptions>),
    /// Say how far the merged counters can be trusted
    #[command(after_help = "Example:\n  burstlake validate")]
    Validate(Printing<NoOptions>),
    /// Write an HTML report of a run or a merge, which opens offline
    #[command(after_help = "Example:\n  burstlake report -o report.html")]
    Report(ReportOptions),
    /// Write a training set from one or more merged lakes
    #[command(
        after_help = "Example:\n  burstlake dataset --lake lakes/* --test-lake lakes/new --target ipc -o training"
    )]
    Dataset(Printing<DatasetArgs>),
    /// Write the merged run, or one run, as a trace or a table
    #[command(after_help = "Example:\n  burstlake export -o merged.prv.gz")]
    Export(ExportOptions),
    /// Find the fewest runs that cover some counters, and configure the tracer for each
    #[command(after_help = "Example:\n  burstlake plan PAPI_L1_DCM PAPI_L2_DCM PAPI_BR_MSP --slots 4")]
    Plan(PlanOptions),
    /// Find the time that calls spent waiting for other ranks, and who caused it
    #[command(after_help = "Example:\n  burstlake waits --run run1 --estimate")]
    Waits(Printing<WaitsOptions>),
    /// Compute the POP efficiency metrics, such as load balance, and the scaling across runs
    #[command(after_help = "Example:\n  burstlake efficiency --steady")]
    Efficiency(Printing<EfficiencyOptions>),
    /// Show where the time goes, with the counters of each hot spot
    #[command(after_help = "Example:\n  burstlake hotspots --steady --by site")]
    Hotspots(Printing<HotspotsOptions>),
    /// Compare variants of a program with a reference run, call site by call site
    #[command(after_help = "Example:\n  burstlake diff before after")]
    Diff(Printing<DiffOptions>),
    /// Find the nested loops of each thread
    #[command(after_help = "Example:\n  burstlake patterns --run run1")]
    Patterns(Printing<PatternsArgs>),
    /// Write a run as one compact file, which ingest reads
    #[command(after_help = "Example:\n  burstlake pack --run run1 -o run1.pack")]
    Pack(PackOptions),
    /// Profile or trace an MPI, OpenMP or serial program. With --counters, run it several times and merge the runs
    #[command(after_help = "Example:\n  burstlake record --counters PAPI_L1_DCM,PAPI_BR_MSP -- mpirun -n 4 ./app")]
    Record(RecordOptions),
    /// Run a program, and measure whether its hottest loops are memory-bound or compute-bound
    #[command(after_help = "Example:\n  burstlake bottlenecks -- mpirun -n 4 ./app")]
    Bottlenecks(BottlenecksOptions),
    /// Start a Ballista scheduler
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  burstlake scheduler --listen 10.0.0.1:50050")]
    Scheduler(burstlake::SchedulerOptions),
    /// Start a Ballista executor for the scheduler that --cluster names
    #[cfg(feature = "cluster")]
    #[command(after_help = "Example:\n  burstlake executor --cluster df://10.0.0.1:50050 --listen 10.0.0.2:50051")]
    Executor(burstlake::ExecutorOptions),
    /// Show or set the lake's labels, which identify it in a campaign (a folder of lakes)
    #[command(after_help = "Example:\n  burstlake label program=lulesh input=s30")]
    Label(Printing<LabelOptions>),
    /// Take runs out of the lake
    #[command(after_help = "Example:\n  burstlake remove run3")]
    Remove {
        /// The names of the runs
        #[arg(required = true, value_name = "RUN")]
        runs: Vec<String>,
    },
    /// Delete the files that a crash left behind
    #[command(after_help = "Example:\n  burstlake clean")]
    Clean,
    /// Print a script that completes commands and flags in a shell
    #[command(
        after_help = "Example:\n  burstlake completions bash > ~/.local/share/bash-completion/completions/burstlake"
    )]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Print the manual page
    #[command(after_help = "Example:\n  burstlake man | man -l -")]
    Man,
    /// Copy a file to standard output. The Python package reads training sets on S3 this way
    #[command(hide = true)]
    Cat {
        /// A path or a URL
        file: String,
    },
}
