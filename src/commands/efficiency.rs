//! `efficiency`: gives POP's factors for each run.

use datafusion::arrow::array::{RecordBatch, StringArray};

use super::RunOptions;
use crate::analysis::campaign::efficiency::OfLake;
use crate::analysis::campaign::{self, LAKE};
use crate::analysis::disputed_columns::DisputedColumns;
use crate::analysis::efficiency::{self, Measured, Scaling};
use crate::analysis::window::{Window, WindowOptions};
use crate::columnar::{BatchExt, Cell};
use crate::lake::labels::PROGRAM;
use crate::lake::{Campaign, Holding, Lake, Merge, Snapshot, by_lake};
use crate::output::Report;
use crate::runtime::{progress, readable_time, unknown_name};
use crate::{Error, Result, Warning, WarningKind};

const DECIMALS: usize = 4;
/// In the order in which they are printed.
const OF_EACH_RUN: [&str; 12] = [
    "ranks",
    "threads",
    "runtime_ns",
    "parallel_efficiency",
    "load_balance",
    "communication_efficiency",
    "serialisation_efficiency",
    "transfer_efficiency",
    "mpi_efficiency",
    "openmp_efficiency",
    "ipc",
    "frequency_ghz",
];
const AGAINST_SMALLEST: [&str; 6] =
    ["speedup", "global_efficiency", "computation_scaling", "instruction_scaling", "ipc_scaling", "frequency_scaling"];
const OF_CAMPAIGNS: [&str; 3] = ["parallel_efficiency", "speedup", "global_efficiency"];
const SCALED_AGAINST: &str = "scaled_against";
const OF_HYBRID_RUNS: [&str; 2] = ["mpi_efficiency", "openmp_efficiency"];
const FORMULAS: [(&str, &str); 5] = [
    ("parallel_efficiency", "load_balance × communication_efficiency"),
    ("load_balance", "the mean useful time of a thread / the maximum"),
    ("communication_efficiency", "the maximum useful time of a thread / the runtime"),
    ("serialisation_efficiency", "the maximum useful time of a thread / the runtime on an ideal network"),
    ("transfer_efficiency", "the runtime on an ideal network / the real runtime"),
];

/// Whose efficiency to give.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct EfficiencyOptions {
    /// The runs.
    #[command(flatten)]
    pub runs: RunOptions,
    /// Weak scaling: the problem grows with the number of threads [default: strong scaling]
    #[arg(long)]
    pub weak: bool,
    /// The part of each run.
    #[command(flatten)]
    pub window: WindowOptions,
}

/// The result of [`Lake::efficiency`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Efficiency {
    /// With the columns of the view `efficiency`, the smallest run first. A campaign's have `lake` and `program` too.
    pub rows: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    windows: Vec<String>,
    disputes: DisputedColumns,
}

pub(super) fn run(lake: &Lake, options: &EfficiencyOptions) -> Result<Efficiency> {
    lake.read_any(|holding| {
        let _bar = progress::bar("summing useful time", None);
        match holding {
            Holding::Lake(snapshot) => of_lake(snapshot, options),
            Holding::Campaign(campaign) => of_campaign(campaign, options),
        }
    })
}

fn of_lake(snapshot: &Snapshot, options: &EfficiencyOptions) -> Result<Efficiency> {
    let mut warnings = Vec::new();
    let runs = measured(snapshot, &options.runs.runs, options, &mut warnings)?;
    let scaling = scaling(options, traces_among(&runs), &mut warnings);
    let rows = efficiency::factors(snapshot, &runs, scaling, &mut warnings)?;
    Ok(Efficiency {
        rows,
        warnings,
        disputes: efficiency::disputes(snapshot, &runs),
        windows: runs.into_iter().filter_map(|each| each.window.description).collect(),
    })
}

fn of_campaign(campaign: &Campaign, options: &EfficiencyOptions) -> Result<Efficiency> {
    let snapshots = campaign.snapshots(&campaign.all(), false)?;
    let all_runs = || snapshots.iter().flat_map(|(_, snapshot)| &snapshot.manifest.runs).map(|run| run.name.as_str());
    if let Some(unknown) = options.runs.runs.iter().find(|name| all_runs().all(|run| run != *name)) {
        return Err(unknown_name("run", unknown, all_runs()));
    }
    let (mut lakes, mut of_lakes, mut traces) = (Vec::new(), Vec::new(), 0);
    for &(name, snapshot) in &snapshots {
        let mut names = options.runs.runs.clone();
        names.retain(|run| snapshot.manifest.run(run).is_ok());
        if names.is_empty() && !options.runs.runs.is_empty() {
            continue;
        }
        let mut own = Vec::new();
        let in_lake = |cause: Error| cause.in_lake(&snapshot.lake.root);
        let runs = measured(snapshot, &names, options, &mut own).map_err(in_lake)?;
        traces += traces_among(&runs);
        lakes.push(OfLake::new(name, snapshot, &runs, &mut own).map_err(in_lake)?);
        own.extend(snapshot.manifest.merge.as_ref().and_then(Merge::unreliability));
        of_lakes.extend(own.into_iter().map(|warning| (name, warning)));
    }
    let mut warnings = by_lake(of_lakes);
    let scaling = scaling(options, traces, &mut warnings);
    let rows = campaign::efficiency::rows(&campaign.root, lakes, scaling, &mut warnings)?;
    Ok(Efficiency { rows, warnings, disputes: DisputedColumns::default(), windows: Vec::new() })
}

fn measured<'a>(
    snapshot: &'a Snapshot,
    names: &[String],
    options: &EfficiencyOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Measured<'a>>> {
    let mut runs = Vec::new();
    for run in snapshot.manifest.chosen_runs(names)? {
        let window = if run.is_profile() {
            Window::whole(run)
        } else {
            Window::choose(&snapshot.lake, run, &options.window, warnings)?
        };
        runs.push(Measured::new(&snapshot.lake, run, window, warnings)?);
    }
    Ok(runs)
}

fn traces_among(runs: &[Measured]) -> usize {
    runs.iter().filter(|each| !each.run.is_profile()).count()
}

fn scaling(options: &EfficiencyOptions, traces: usize, warnings: &mut Vec<Warning>) -> Scaling {
    if options.window.is_by_time() && traces > 1 {
        let reason = "a time window covers different work in each run";
        warnings.push(
            WarningKind::Window
                .says(format!("{reason}, so their totals are not compared; --iterations can choose the same work")),
        );
        return Scaling::Unknown;
    }
    if options.weak { Scaling::Weak } else { Scaling::Strong }
}

impl Efficiency {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        report.lines(&self.windows);
        report.data = Some(self.rows.clone());
        let runs: Vec<String> = self.rows.texts("run")?.into_iter().flatten().collect();
        if runs.is_empty() {
            report.text("No run has useful time, so there is no efficiency to show.");
            return Ok(report);
        }
        if self.rows.column_by_name(LAKE).is_some() {
            report.table(self.by_run()?);
            report.text("`--format csv` has all factors.");
            return Ok(report);
        }
        let mut lines = Vec::new();
        for factor in OF_EACH_RUN.into_iter().chain(AGAINST_SMALLEST.into_iter().filter(|_| runs.len() > 1)) {
            let values = self.rows.floats(factor)?;
            if OF_HYBRID_RUNS.contains(&factor) && values.iter().all(|value| value.is_none()) {
                continue;
            }
            let shown = |value: f64| match factor {
                "ranks" | "threads" => value.to_string(),
                "runtime_ns" => readable_time(value),
                _ => format!("{value:.DECIMALS$}"),
            };
            let mut line = vec![Cell::from(self.disputes.heading(factor, factor))];
            line.extend(values.iter().map(|value| Cell::from(value.map(shown))));
            lines.push(line);
        }
        let references = self.rows.texts(SCALED_AGAINST)?;
        if references.iter().flatten().any(|reference| *reference != runs[0]) {
            lines
                .push([Cell::from(SCALED_AGAINST)].into_iter().chain(references.into_iter().map(Cell::from)).collect());
        }
        let mut headings = vec![""];
        headings.extend(runs.iter().map(String::as_str));
        report.rows(&headings, lines)?;
        report.legend(&FORMULAS, |_| true);
        Ok(report)
    }

    /// A campaign has too many runs for a column each.
    fn by_run(&self) -> Result<RecordBatch> {
        let mut rows = self.rows.select(&[PROGRAM, LAKE, "run", "threads", "runtime_ns"])?;
        for factor in OF_CAMPAIGNS {
            let rounded = |value: f64| format!("{value:.DECIMALS$}");
            let values: StringArray = self.rows.floats(factor)?.iter().map(|value| value.map(rounded)).collect();
            rows = rows.with(factor, values)?;
        }
        rows.beside(&self.rows.select(&[SCALED_AGAINST])?)
    }
}
