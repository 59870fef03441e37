//! Merges traces of one MPI program, each with other hardware counters, into one table of computation bursts.
//!
//! Open a [`Lake`], and call the function that has the command's name. Each takes that command's options and returns
//! a [`Report`]. The functions block, so async code must call them on a blocking thread.
//!
//! ```no_run
//! use burstlake::{Format, Lake, MergeOptions, Settings};
//!
//! let lake = Lake::open("lake", &Settings::default())?;
//! let mut options = MergeOptions::default();
//! options.ingest.traces = vec!["run1.prv".into(), "run2.prv".into()];
//! burstlake::merge(&lake, &options)?.write(Format::Table, &mut std::io::stdout())?;
//! # Ok::<(), burstlake::Error>(())
//! ```

#![warn(missing_docs)]

mod analysis;
#[cfg(feature = "cluster")]
mod cluster;
mod dataset;
mod engine;
mod error;
mod export;
mod formats;
mod hash;
mod info;
mod ingest;
mod lake;
mod merge;
mod model;
mod numbered;
mod output;
mod pack;
mod partitioned;
mod plan;
mod progress;
mod record;
mod report;
mod runtime;
mod settings;
mod spill;
mod sql;
mod store;
mod timeline;
mod upkeep;
mod validate;
mod vector;
mod views;

pub use analysis::RunOptions;
pub use analysis::diff::{DiffOptions, diff};
pub use analysis::efficiency::efficiency;
pub use analysis::patterns::patterns;
pub use analysis::waits::{WaitsOptions, waits};
#[cfg(feature = "cluster")]
pub use cluster::{ExecutorOptions, SchedulerOptions, executor, scheduler};
pub use dataset::{DatasetOptions, Split, dataset};
pub use error::{Error, Result};
pub use export::{ExportOptions, export};
pub use info::{InfoOptions, info};
pub use ingest::{IngestOptions, ingest};
pub use lake::Lake;
pub use merge::{MergeOptions, merge};
pub use output::{Format, Report};
pub use pack::{PackOptions, pack};
pub use plan::{PlanFormat, PlanOptions, plan};
pub use record::{RecordOptions, Recorded, record};
pub use report::{ReportOptions, report};
pub use runtime::interrupt;
pub use settings::Settings;
pub use sql::{SqlOptions, sql};
pub use upkeep::{clean, remove};
pub use validate::validate;

/// The settings of a property test that tries the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
