//! Merges traces of one MPI program, each with other hardware counters, into one table of computation bursts.
//!
//! Open a [`Lake`], and call the method that has the command's name. Each takes that command's options and returns a
//! typed result. [`Lake::query`] gives Arrow batches. The methods block, and work on threads of their own.
//!
//! ```no_run
//! use burstlake::{Judgement, Lake, MergeOptions, Settings};
//!
//! let lake = Lake::open("lake", &Settings::default())?;
//! let mut options = MergeOptions::default();
//! options.ingest.traces = vec!["run1.prv".into(), "run2.prv".into()];
//! if lake.merge(&options)?.verdict.judgement == Judgement::Trusted {
//!     for batch in lake.query("SELECT rank, sum(useful_ns) FROM merged GROUP BY rank")? {
//!         println!("{:?}", batch?);
//!     }
//! }
//! # Ok::<(), burstlake::Error>(())
//! ```
//!
//! A result's `to_report` gives what the command prints.

#![warn(missing_docs)]

mod analysis;
mod binary;
mod bottlenecks;
#[cfg(feature = "cluster")]
mod cluster;
mod columnar;
mod commands;
mod dataset;
mod engine;
mod export;
mod formats;
mod ingest;
mod lake;
mod matching;
mod model;
mod output;
mod recording;
mod report;
mod runtime;
mod store;

pub use analysis::window::WindowOptions;
#[cfg(feature = "cluster")]
pub use cluster::{ExecutorOptions, SchedulerOptions, executor, scheduler};
pub use commands::{
    Bottlenecks, BottlenecksOptions, Cleaned, CounterInfo, DiffOptions, Differences, Efficiency, EfficiencyOptions,
    Exported, Grouping, Hotspots, HotspotsOptions, Info, InfoOptions, IngestOptions, Ingested, LabelOptions, Labelled,
    MergeOptions, Merged, PackOptions, Packed, Patterns, Pictured, Plan, PlanFormat, PlanOptions, Queried,
    RecordOptions, RecordedRun, Recording, Removed, Rows, RunInfo, RunOptions, SqlOptions, TableInfo, Validation,
    Varied, Waits, WaitsOptions, copy_file,
};
/// The version of Arrow that results come in.
pub use datafusion::arrow;
pub use dataset::{DatasetOptions, Row, Split, TrainingSet};
pub use export::ExportOptions;
pub use ingest::Outcome;
pub use lake::{Judgement, Lake, Verdict};
pub use matching::MergedRun;
pub use output::{Format, Report};
pub use report::ReportOptions;
pub use runtime::{Error, Result, Settings, Warning, WarningKind, interrupt};

/// Compiles the example of the manual.
#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct Manual;

/// The settings of a property test that tries the same cases every time.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
