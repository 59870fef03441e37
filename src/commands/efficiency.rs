//! `efficiency`: gives POP's factors for each run.

use datafusion::arrow::array::RecordBatch;

use super::RunOptions;
use crate::analysis::disputed_columns::DisputedColumns;
use crate::analysis::efficiency::{self, Measured, Scaling};
use crate::analysis::window::{Window, WindowOptions};
use crate::columnar::{BatchExt, Cell};
use crate::lake::Lake;
use crate::output::Report;
use crate::runtime::{progress, readable_time};
use crate::{Result, Warning, WarningKind};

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
const SCALED_AGAINST: &str = "scaled_against";
const OF_HYBRID_RUNS: [&str; 2] = ["mpi_efficiency", "openmp_efficiency"];

/// Whose efficiency to give.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct EfficiencyOptions {
    /// The runs.
    #[command(flatten)]
    pub runs: RunOptions,
    /// The problem grows with the number of threads [default: it stays the same]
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
    /// With the columns of the view `efficiency`, the smallest run first.
    pub rows: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    windows: Vec<String>,
    disputes: DisputedColumns,
}

pub(super) fn run(lake: &Lake, options: &EfficiencyOptions) -> Result<Efficiency> {
    lake.read(|snapshot| {
        let _bar = progress::bar("summing useful time", None);
        let mut warnings = Vec::new();
        let mut runs = Vec::new();
        for run in snapshot.manifest.chosen_runs(&options.runs.runs)? {
            let window = if run.is_profile() {
                Window::whole(run)
            } else {
                Window::choose(lake, run, &options.window, &mut warnings)?
            };
            runs.push(Measured::new(lake, run, window, &mut warnings)?);
        }
        let scaling = scaling(options, &runs, &mut warnings);
        let rows = efficiency::factors(snapshot, &runs, scaling, &mut warnings)?;
        Ok(Efficiency {
            rows,
            warnings,
            disputes: efficiency::disputes(snapshot, &runs),
            windows: runs.into_iter().filter_map(|each| each.window.description).collect(),
        })
    })
}

fn scaling(options: &EfficiencyOptions, runs: &[Measured], warnings: &mut Vec<Warning>) -> Scaling {
    let traced = runs.iter().filter(|each| !each.run.is_profile());
    if options.window.is_by_time() && traced.count() > 1 {
        let reason = "the same span of time holds other work in each run";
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
        Ok(report)
    }
}
