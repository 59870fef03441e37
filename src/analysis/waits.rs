//! Sums up the waiting: the wait states of traces, and the estimates of profiles.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch, StringArray};
use datafusion::arrow::compute::concat_batches;

use super::{RunOptions, chosen, wait_states};
use crate::engine::{Engine, module};
use crate::lake::{Run, Snapshot};
use crate::{Error, Lake, Report, Result, progress};

/// Whose waiting to report.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct WaitsOptions {
    /// The runs.
    #[command(flatten)]
    pub runs: RunOptions,
    /// Add the estimate that needs only each call's count, sum and minimum
    #[arg(long)]
    pub estimate: bool,
}

/// Sums the waiting by kind, by rank and by site.
pub fn waits(lake: &Lake, options: &WaitsOptions) -> Result<Report> {
    lake.read(|snapshot| {
        let (_bar, mut report) = (progress::bar("finding wait states", None), Report::default());
        let runs = chosen(snapshot, &options.runs.runs)?;
        let engine = analyse(snapshot, &runs, &mut report.warnings)?;
        let has_profile = runs.iter().any(|run| run.is_profile());
        let estimate = options.estimate || has_profile;
        let by_kind = engine.collect(&module!("analysis/waits_by_kind").bind("estimate", estimate))?;
        report.table(by_kind.project(&(0..by_kind.num_columns() - usize::from(!estimate)).collect::<Vec<_>>())?);
        if by_kind.num_rows() == 0 {
            report.text("No call waited.");
        }
        let estimates = ("A profile has only estimates. The largest:", module!("analysis/estimates_by_call"));
        let details = [
            ("Who waits longest, and for whom:", module!("analysis/waits_by_rank")),
            ("Where:", module!("analysis/waits_by_site")),
            ("For which partitions:", module!("analysis/waits_by_partition")),
            ("Overlap on offer, from the first partition ready to the last:", module!("analysis/overlap_by_channel")),
        ];
        for (title, query) in details.into_iter().chain(has_profile.then_some(estimates)) {
            let rows = engine.collect(&query)?;
            if rows.num_rows() > 0 {
                report.text(title);
                report.table(rows);
            }
        }
        Ok(report)
    })
}

/// A session with `wait_states` of these runs, the views on waiting, and `analysed`: the runs whose waiting can be seen.
pub(crate) fn analyse(snapshot: &Snapshot, runs: &[&Run], warnings: &mut Vec<String>) -> Result<Engine> {
    let (mut states, mut analysed, mut hopeless) = (Vec::new(), Vec::new(), Vec::new());
    for &run in runs {
        let found = if run.is_profile() { None } else { wait_states::reviewed(&snapshot.lake, run, warnings)? };
        if found.is_some() || run.is_profile() {
            analysed.push(run);
        } else {
            let name = &run.name;
            hopeless.push(format!(
                "{name} has no paired messages and no collectives with known members, so its waiting cannot be seen"
            ));
        }
        states.extend(found);
    }
    if analysed.is_empty() {
        return Err(Error::Refused([hopeless, std::mem::take(warnings)].concat().join("; ")));
    }
    warnings.extend(hopeless);
    let engine = Engine::over(snapshot)?;
    match states.first() {
        Some(first) => engine.hold("wait_states", &concat_batches(&first.schema(), &states)?)?,
        None => engine.define("wait_states", wait_states::wait_states(&snapshot.lake, &[])?)?,
    }
    let columns: [(_, ArrayRef); 2] = [
        ("run", Arc::new(StringArray::from_iter_values(analysed.iter().map(|run| &run.name)))),
        ("is_profile", Arc::new(analysed.iter().map(|run| Some(run.is_profile())).collect::<BooleanArray>())),
    ];
    engine.hold("analysed", &RecordBatch::try_from_iter(columns)?)?;
    engine.define("wait_profile", engine.plan(&wait_states::wait_profile())?)?;
    engine.define("partition_overlap", engine.plan(&module!("analysis/partition_overlap"))?)?;
    Ok(engine)
}
