//! The commands, as methods of [`Lake`]. Each has a module with its options, its work and its result.

mod bottlenecks;
mod dataset;
mod diff;
mod efficiency;
mod export;
#[cfg(test)]
mod faults;
mod hotspots;
mod info;
mod ingest;
mod label;
mod maintenance;
mod merge;
mod pack;
mod patterns;
mod plan;
mod query;
mod record;
mod report;
mod runs;
mod sql;
mod validate;
mod waits;

use std::io::Write;

pub use self::bottlenecks::{Bottlenecks, BottlenecksOptions, Varied};
pub use self::diff::{DiffOptions, Differences};
pub use self::efficiency::{Efficiency, EfficiencyOptions};
pub use self::export::Exported;
pub use self::hotspots::{Grouping, Hotspots, HotspotsOptions};
pub use self::info::{CounterInfo, Info, InfoOptions, TableInfo};
pub use self::ingest::{IngestOptions, Ingested};
pub use self::label::{LabelOptions, Labelled};
pub use self::maintenance::{Cleaned, Removed};
pub use self::merge::{MergeOptions, Merged};
pub use self::pack::{PackOptions, Packed};
pub use self::patterns::Patterns;
pub use self::plan::{Plan, PlanFormat, PlanOptions};
pub use self::query::Rows;
pub use self::record::{RecordOptions, RecordedRun, Recording};
pub use self::report::Pictured;
pub use self::runs::{RunInfo, RunOptions};
pub use self::sql::{Queried, SqlOptions};
pub use self::validate::Validation;
pub use self::waits::{Waits, WaitsOptions};
use crate::dataset::{DatasetOptions, TrainingSet};
use crate::export::ExportOptions;
use crate::lake::{Cluster, Lake};
use crate::report::ReportOptions;
use crate::runtime::{Settings, on_own_thread};
use crate::store::Location;
use crate::{Error, Result};

#[cfg(feature = "cluster")]
const CLUSTER: Option<Cluster> = Some(crate::cluster::BALLISTA);
#[cfg(not(feature = "cluster"))]
const CLUSTER: Option<Cluster> = None;

/// Copies the file at a path or a URL to `out`, with the credentials that a lake would be read with.
pub fn copy_file(location: &str, settings: &Settings, out: &mut (dyn Write + Send)) -> Result<()> {
    on_own_thread(|| {
        let file = Location::parse(location, settings)?;
        let (mut content, _) = file.open()?;
        std::io::copy(&mut content, out).map_err(|cause| Error::reading(&file, cause))?;
        out.flush().map_err(Error::Output)
    })
}

impl Lake {
    /// Names the lake or the campaign at a path or an `s3://` URL. Nothing is read or created until an operation needs it.
    pub fn open(location: &str, settings: &Settings) -> Result<Self> {
        if settings.cluster.is_some() && CLUSTER.is_none() {
            let cause = "--cluster needs a burstlake that was built with `--features cluster`";
            return Err(Error::Usage(cause.to_owned()));
        }
        Self::at(location, settings, CLUSTER.filter(|_| settings.cluster.is_some()))
    }

    /// The runs, in the order in which they were added.
    pub fn runs(&self) -> Result<Vec<RunInfo>> {
        on_own_thread(|| self.read(|snapshot| Ok(RunInfo::all(&snapshot.manifest))))
    }

    /// The rows of a query, as Arrow batches. Statements before it may define views and settings.
    pub fn query(&self, sql: &str) -> Result<Rows> {
        on_own_thread(|| query::run(self, sql))
    }

    /// Writes a Parquet file for each split, and `card.json`, from merged lakes or campaigns of them.
    pub fn dataset(lakes: &[Self], options: &DatasetOptions) -> Result<TrainingSet> {
        on_own_thread(|| dataset::run(lakes, options))
    }

    /// Adds the traces to the lake: all of them, or on a failure none.
    pub fn ingest(&self, options: &IngestOptions) -> Result<Ingested> {
        on_own_thread(|| ingest::run(self, options))
    }

    /// Ingests the traces and merges all runs of the lake, in one commit: a failure leaves the lake as it was.
    pub fn merge(&self, options: &MergeOptions) -> Result<Merged> {
        on_own_thread(|| merge::run(self, options))
    }

    /// Runs the statements, and writes their rows to [`SqlOptions::output`] or else to `out`.
    pub fn sql(&self, options: &SqlOptions, out: &mut (dyn Write + Send)) -> Result<Queried> {
        on_own_thread(|| sql::run(self, options, out))
    }

    /// Lists the runs, the counters, and the tables with their columns.
    pub fn info(&self, options: &InfoOptions) -> Result<Info> {
        on_own_thread(|| info::run(self, options))
    }

    /// Gives the verdict on the merge, with each run's coverage and each counter's errors.
    pub fn validate(&self) -> Result<Validation> {
        on_own_thread(|| validate::run(self))
    }

    /// Writes one page of pictures, which opens offline.
    pub fn report(&self, options: &ReportOptions) -> Result<Pictured> {
        on_own_thread(|| report::run(self, options))
    }

    /// Writes the merged run, or one run, as a trace or a table.
    pub fn export(&self, options: &ExportOptions) -> Result<Exported> {
        on_own_thread(|| export::run(self, options))
    }

    /// Finds the fewest runs that cover some counters. Those that the lake has, if it exists, are not planned again.
    pub fn plan(&self, options: &PlanOptions) -> Result<Plan> {
        on_own_thread(|| plan::run(self, options))
    }

    /// Sums the waiting by kind, by rank and by site.
    pub fn waits(&self, options: &WaitsOptions) -> Result<Waits> {
        on_own_thread(|| waits::run(self, options))
    }

    /// Gives POP's efficiency factors, and their scaling across runs.
    pub fn efficiency(&self, options: &EfficiencyOptions) -> Result<Efficiency> {
        on_own_thread(|| efficiency::run(self, options))
    }

    /// Says where the time goes, beside the merged counters.
    pub fn hotspots(&self, options: &HotspotsOptions) -> Result<Hotspots> {
        on_own_thread(|| hotspots::run(self, options))
    }

    /// Compares the variants with the reference. It leaves `merged` alone.
    pub fn diff(&self, options: &DiffOptions) -> Result<Differences> {
        on_own_thread(|| diff::run(self, options))
    }

    /// Finds the nested loops of each thread.
    pub fn patterns(&self, options: &RunOptions) -> Result<Patterns> {
        on_own_thread(|| patterns::run(self, options, None))
    }

    /// The same, with the main loop whose steps are marked by the function, call or place that `step` names.
    pub fn patterns_by_step(&self, options: &RunOptions, step: &str) -> Result<Patterns> {
        on_own_thread(|| patterns::run(self, options, Some(step)))
    }

    /// Writes a run as one file, which [`Self::ingest`] reads.
    pub fn pack(&self, options: &PackOptions) -> Result<Packed> {
        on_own_thread(|| pack::run(self, options))
    }

    /// Runs the command with this process's standard streams: with counters several times, each of which it announces
    /// on standard error. An error means that no whole run was started.
    pub fn record(&self, options: &RecordOptions) -> Result<Recording> {
        on_own_thread(|| record::run(self, options))
    }

    /// Runs the command once, with this process's standard streams, and finds what bounds its hottest loops. An error
    /// means that it was not started.
    pub fn bottlenecks(&self, options: &BottlenecksOptions) -> Result<Varied> {
        on_own_thread(|| bottlenecks::run(self, options))
    }

    /// Sets the labels that are given, and gives all that the lake has.
    pub fn label(&self, options: &LabelOptions) -> Result<Labelled> {
        on_own_thread(|| label::run(self, options))
    }

    /// Takes runs out of the lake: all of them, or on a failure none.
    pub fn remove(&self, runs: &[String]) -> Result<Removed> {
        on_own_thread(|| maintenance::remove(self, runs))
    }

    /// Deletes the files that crashed writers left behind. Every change to a lake does so too.
    pub fn clean(&self) -> Result<Cleaned> {
        on_own_thread(|| maintenance::clean(self))
    }
}
