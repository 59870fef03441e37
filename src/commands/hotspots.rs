//! `hotspots`: says where the time goes, beside the merged counters.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, Float64Array, Int64Array, RecordBatch};

use crate::analysis::causality::Causality;
use crate::analysis::clusters::{Axes, Clusters};
use crate::analysis::critical_path::{self, Stretch};
use crate::analysis::disputed_columns::DisputedColumns;
use crate::analysis::hotspots::{LITTLE_ON_CPU, ON_CPU_SHARE, Scope, other_runs};
use crate::analysis::rates::{IPC, Rate, USEFUL_NS};
use crate::analysis::subject::Subject;
use crate::analysis::window::{Window, WindowOptions};
use crate::columnar::{BatchExt, percent};
use crate::engine::if_it_fits;
use crate::lake::{Judgement, Lake, Run, Snapshot};
use crate::output::Report;
use crate::runtime::progress;
use crate::{Result, Warning, WarningKind};

const MAX_SHOWN: usize = 15;
/// The footer accounts for what a column of shares lacks, from this much on.
const NOTABLE_REST: f64 = 0.01;
/// A rate is printed with so many.
const DIGITS: usize = 3;

/// What to sum by, and over which part of which run.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct HotspotsOptions {
    /// What a row is
    #[arg(long, value_enum, default_value_t)]
    pub by: Grouping,
    /// Take this run alone [default: the merged run, or without a merge the first]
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
    /// A function or a region that the tracer recorded
    Function,
    /// Bursts that behave alike
    Cluster,
    /// A rank, with all its threads
    Rank,
    /// A node, with all its ranks
    Node,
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
}

pub(super) fn run(lake: &Lake, options: &HotspotsOptions) -> Result<Hotspots> {
    lake.read(|snapshot| {
        let _bar = progress::bar("finding hot spots", None);
        let mut warnings = Vec::new();
        let subject = Subject::current(snapshot, options.run.as_deref(), &mut warnings)?;
        let window = Window::choose(lake, subject.run, &options.window, &mut warnings)?;
        warnings.extend(Run::replays([subject.run]));
        if subject.is_merged && options.by != Grouping::Function {
            warnings.extend(WarningKind::Matching.each(lack_of_checks(snapshot)?));
        }
        let path = if_it_fits(path(lake, subject.run, &window, &mut warnings))?.unwrap_or_else(|| {
            warnings.push(
                WarningKind::Memory.says("the critical path is unknown, because it needs a higher --memory-limit"),
            );
            None
        });
        let scope = Scope::new(snapshot, &subject, &window, path.as_deref())?;
        let rows = match options.by {
            Grouping::Site => scope.by_site()?,
            Grouping::Function => {
                scope.by_function(&other_runs(snapshot, &subject, &options.window, &mut warnings)?)?
            }
            Grouping::Cluster => {
                scope.by_cluster(&Clusters::find(&scope.engine, Axes::of(snapshot, &subject.counters))?)?
            }
            Grouping::Rank => scope.by_rank()?,
            Grouping::Node => scope.by_node()?,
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

impl Hotspots {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        report.data = Some(self.rows.clone());
        report.lines(self.window.as_slice());
        if let Some(nothing) = self.nothing() {
            report.text(nothing);
            return Ok(report);
        }
        let shown = self.rows.slice(0, self.rows.num_rows().min(MAX_SHOWN));
        let places: ArrayRef = Arc::new(Int64Array::from_iter_values(1..=shown.num_rows() as i64));
        let (key, names) = shown.named_columns().swap_remove(0);
        // A long name is printed once, and then goes by its number.
        let has_long_names = matches!(self.by, Grouping::Site | Grouping::Function);
        let named = (key.to_owned(), names);
        let mut times = vec![if has_long_names { ("#".to_owned(), places) } else { named.clone() }];
        let mut counters = times.clone();
        times.extend(has_long_names.then_some(named));
        times.extend(self.figures(&shown)?);
        report.table(RecordBatch::try_from_iter(times)?);
        report.lines(&self.footer()?);

        counters.extend(known(&shown, IPC)?.map(|values| (self.disputes.heading(IPC, IPC), significant(&values))));
        for (rate, counter) in &self.rates {
            // Under the counter's name, a rate of nanoseconds would be printed as a time.
            let heading = if counter.ends_with("_ns") { rate } else { counter };
            counters.push((self.disputes.heading(rate, heading), significant(&shown.floats(rate)?)));
        }
        if counters.len() > 1 {
            let divisor = if self.divisor == USEFUL_NS { "ns of useful time" } else { &self.divisor };
            report.text(format!("The counters, for every 1,000 {divisor}:"));
            report.table(RecordBatch::try_from_iter(counters)?);
        }
        Ok(report)
    }

    fn nothing(&self) -> Option<&'static str> {
        let has_named_row = self.rows.column(0).null_count() < self.rows.num_rows();
        (!has_named_row).then_some(match self.by {
            Grouping::Function => "The trace records no function here. `--by site` names code by the calls around it.",
            _ if self.rows.num_rows() == 0 => "No burst lies here, so there is no hot spot.",
            Grouping::Cluster => "No bursts are alike enough to form a cluster.",
            _ => "The trace does not say on which nodes its threads ran.",
        })
    }

    fn figures(&self, shown: &RecordBatch) -> Result<Vec<(String, ArrayRef)>> {
        let percentages = |shares: Float64Array| -> ArrayRef {
            let shown = |share: f64| (share * 1000.0).round() / 10.0;
            Arc::new(shares.iter().map(|share| share.map(shown)).collect::<Float64Array>())
        };
        let times: &[&str] =
            if self.by == Grouping::Function { &["exclusive_ns", "inclusive_ns"] } else { &[USEFUL_NS] };
        let mut columns = vec![("time_%", percentages(shown.floats("time_share")?))];
        for &name in times {
            columns.push((name, shown.get(name)?.clone()));
        }
        if self.by != Grouping::Rank {
            columns.push(("balance", significant(&shown.floats("balance")?)));
        }
        columns.push(("critical_path_%", percentages(shown.floats("critical_path_share")?)));
        for (name, share) in [("estimated_%", "estimated_share"), ("missing_%", "missing_share")] {
            let shares = known(shown, share)?.filter(|shares| shares.iter().flatten().any(|share| share > 0.0));
            columns.extend(shares.map(|shares| (name, percentages(shares))));
        }
        let mut columns: Vec<_> = columns.into_iter().map(|(name, column)| (name.to_owned(), column)).collect();
        if let Some(shares) = known(shown, ON_CPU_SHARE)? {
            columns.push((self.disputes.heading(ON_CPU_SHARE, "on_cpu_%"), percentages(shares)));
        }
        Ok(columns)
    }

    /// Says which of the rows that matter spend little of their time on a processor.
    fn off_cpu(&self) -> Result<Option<String>> {
        let time_shares = self.rows.floats("time_share")?;
        let keys = self.rows.texts(self.rows.schema_ref().field(0).name())?;
        let mut rows = Vec::new();
        for (row, share) in self.rows.floats(ON_CPU_SHARE)?.iter().enumerate().take(MAX_SHOWN) {
            let matters = time_shares.value(row) >= NOTABLE_REST;
            let Some(share) = share.filter(|&share| matters && share < LITTLE_ON_CPU) else { continue };
            let name = match self.by {
                Grouping::Site | Grouping::Function => format!("row {}", row + 1),
                _ => format!("{} {}", self.rows.schema_ref().field(0).name(), keys[row].as_deref().unwrap_or("NULL")),
            };
            rows.push(format!("{:.0}% of {name}", 100.0 * share));
        }
        Ok((!rows.is_empty()).then(|| {
            format!(
                "The counters and the processor time cover little of the time: {}. \
                 In the rest a thread slept, waited for a core, or ran the kernel or the tracer.",
                rows.join(", ")
            )
        }))
    }

    fn footer(&self) -> Result<Vec<String>> {
        let mut lines = Vec::from_iter(self.off_cpu()?);
        if self.by == Grouping::Cluster && self.rows.column(0).null_count() > 0 {
            lines.push("The cluster NULL holds the bursts that are like no others, or too short to matter.".to_owned());
        }
        let rest_of = |share: &str| -> Result<Option<f64>> {
            let shares = known(&self.rows, share)?;
            Ok(shares.map(|shares| 1.0 - shares.iter().flatten().sum::<f64>()).filter(|&rest| rest >= NOTABLE_REST))
        };
        let elsewhere = if self.by == Grouping::Function {
            "in calls or in no function"
        } else {
            "in calls, or before a thread begins"
        };
        lines.extend(
            rest_of("time_share")?.map(|rest| format!("{}% of the useful time lies in no function.", percent(rest))),
        );
        lines.extend(
            rest_of("critical_path_share")?
                .map(|rest| format!("{}% of the critical path lies {elsewhere}.", percent(rest))),
        );
        let left_out = self.rows.num_rows().saturating_sub(MAX_SHOWN);
        if left_out > 0 {
            let share: f64 = self.rows.floats("time_share")?.iter().skip(MAX_SHOWN).flatten().sum();
            lines.push(format!("{left_out} more hold {}% of the time. `--format csv` has all.", percent(share)));
        }
        Ok(lines)
    }
}

/// A column, if the rows have it and it has a value.
fn known(rows: &RecordBatch, name: &str) -> Result<Option<Float64Array>> {
    let values = rows.column_by_name(name).map(|_| rows.floats(name)).transpose()?;
    Ok(values.filter(|values| values.null_count() < values.len()))
}

fn significant(values: &Float64Array) -> ArrayRef {
    let rounded = |value: f64| format!("{value:.*e}", DIGITS - 1).parse().ok();
    Arc::new(values.iter().map(|value| value.and_then(rounded)).collect::<Float64Array>())
}
