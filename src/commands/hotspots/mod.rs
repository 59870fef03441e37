//! `hotspots`: says where the time goes, beside the merged counters.

mod print;
mod print_samples;

use datafusion::arrow::array::RecordBatch;

pub(super) use self::print_samples::add_top_functions;
use crate::analysis::causality::Causality;
use crate::analysis::clusters::{Axes, Clusters};
use crate::analysis::critical_path::{self, Stretch};
use crate::analysis::disputed_columns::DisputedColumns;
use crate::analysis::hotspots::{Basis, Scope, Unit, has_only_samples, other_runs};
use crate::analysis::rates::{IPC, Rate};
use crate::analysis::subject::Subject;
use crate::analysis::window::{Window, WindowOptions};
use crate::engine::if_it_fits;
use crate::lake::{Judgement, Lake, Run, Snapshot};
use crate::runtime::progress;
use crate::{Result, Warning, WarningKind};

/// What to sum by, and over which part of which run.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct HotspotsOptions {
    /// What to group the time by
    #[arg(long, value_enum, default_value_t)]
    pub by: Grouping,
    /// Analyse only this run [default: the merged run, or the first run if there is no merge]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// The part of the run.
    #[command(flatten)]
    pub window: WindowOptions,
}

/// What a row of [`Hotspots`] is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Grouping {
    /// The code between two calls
    #[default]
    Site,
    /// A function: from the regions that the tracer recorded, or else from samples
    Function,
    /// A line of the source, from samples
    Line,
    /// An innermost loop with what its machine code shows, from samples
    Loop,
    /// Bursts that behave alike
    Cluster,
    /// A rank, with all its threads
    Rank,
    /// A node, with all its ranks
    Node,
}

impl Grouping {
    fn unit_of_samples(self, run: &Run) -> Option<Unit> {
        match self {
            Self::Function if has_only_samples(run) => Some(Unit::Function),
            Self::Line => Some(Unit::Line),
            Self::Loop => Some(Unit::Loop),
            _ => None,
        }
    }
}

/// The result of [`Lake::hotspots`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hotspots {
    /// A row for each group, the one with the most time first. The first column names it.
    pub rows: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    by: Grouping,
    window: Option<String>,
    /// The column of each counter's rate, and that of the counter.
    rates: Vec<(String, String)>,
    divisor: String,
    disputes: DisputedColumns,
    /// If the rows are from samples.
    basis: Option<Basis>,
    /// The columns of the counters that those can have.
    counters: Vec<String>,
}

pub(super) fn run(lake: &Lake, options: &HotspotsOptions) -> Result<Hotspots> {
    lake.read(|snapshot| {
        let _bar = progress::bar("finding hot spots", None);
        let mut warnings = Vec::new();
        let subject = Subject::current(snapshot, options.run.as_deref(), &mut warnings)?;
        let window = Window::choose(lake, subject.run, &options.window, &mut warnings)?;
        warnings.extend(Run::replays([subject.run]));
        let unit = options.by.unit_of_samples(subject.run);
        if subject.is_merged && options.by != Grouping::Function && unit.is_none() {
            warnings.extend(WarningKind::Matching.each(lack_of_checks(snapshot)?));
        }
        let path = if_it_fits(path(lake, subject.run, &window, &mut warnings))?.unwrap_or_else(|| {
            warnings.push(
                WarningKind::Memory.says("the critical path is unknown, because it needs a higher --memory-limit"),
            );
            None
        });
        let scope = match unit {
            Some(unit) => Scope::of_samples(snapshot, &subject, &window, path.as_deref(), unit)?,
            None => Scope::new(snapshot, &subject, &window, path.as_deref())?,
        };
        let mut others = || other_runs(snapshot, &subject, &options.window, &mut warnings);
        let (rows, basis) = match (unit, options.by) {
            (Some(unit), _) => {
                let others = if scope.counters.is_empty() { Vec::new() } else { others()? };
                scope.by_samples(unit, &others).map(|(rows, basis)| (rows, Some(basis)))?
            }
            (None, Grouping::Site) => (scope.by_site()?, None),
            (None, Grouping::Cluster) => {
                (scope.by_cluster(&Clusters::find(&scope.engine, Axes::of(snapshot, &subject.counters))?)?, None)
            }
            (None, Grouping::Rank) => (scope.by_rank()?, None),
            (None, Grouping::Node) => (scope.by_node()?, None),
            (None, _) => (scope.by_function(&others()?)?, None),
        };
        warnings.extend(scope.disputes.warning());
        let of_counters = scope.rates.iter().filter(|rate| rate.name != IPC);
        Ok(Hotspots {
            rows,
            warnings,
            by: options.by,
            window: window.description.clone(),
            rates: of_counters.map(|Rate { name, above, .. }| (name.clone(), above.clone())).collect(),
            divisor: scope.roles.divisor().to_owned(),
            disputes: scope.disputes.clone(),
            basis,
            counters: scope.counters.iter().map(|counter| counter.column.clone()).collect(),
        })
    })
}

fn lack_of_checks(snapshot: &Snapshot) -> Result<Option<String>> {
    let verdict = snapshot.manifest.merged()?.verdict();
    let is_unchecked = verdict.judgement == Judgement::Unchecked;
    Ok(is_unchecked.then(|| format!("the merge is unchecked: {}", verdict.reason)))
}

/// `None` if the run's waiting cannot be seen.
fn path(lake: &Lake, run: &Run, window: &Window, warnings: &mut Vec<Warning>) -> Result<Option<Vec<Stretch>>> {
    let causality = Causality::new(lake, run)?;
    if run.cpu_threads() > 1 {
        warnings.extend(causality.warnings());
    }
    if !causality.has_known_path() {
        return Ok(None);
    }
    critical_path::find(&causality, &causality.wait_states()?, window, warnings).map(Some)
}
