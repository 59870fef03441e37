//! Describes a run to a caller.

use crate::lake::{Manifest, Run, Table};

/// A run in a lake.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct RunInfo {
    /// Its name in the lake.
    pub name: String,
    /// `paraver`, `otf2`, `probe` or `profile`.
    pub format: String,
    /// Where the trace was, or the command that was recorded.
    pub source: String,
    /// Its bursts are the rows of `merged`, or would be.
    pub is_base: bool,
    /// How many MPI processes it had.
    pub ranks: u64,
    /// Over all ranks.
    pub threads: u64,
    /// The length of the trace.
    pub duration_ns: u64,
    /// Its rows in `bursts`.
    pub bursts: u64,
    /// Its rows in `mpi_events`.
    pub mpi_events: u64,
    /// Its rows in `messages`.
    pub messages: u64,
    /// The columns of its counters.
    pub counters: Vec<String>,
}

/// Which runs to analyse.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Analyse only this run; may be repeated [default: all]
    #[arg(long = "run", value_name = "RUN")]
    pub runs: Vec<String>,
}

impl RunInfo {
    pub(super) fn of(run: &Run, manifest: &Manifest) -> Self {
        Self {
            name: run.name.clone(),
            format: run.format.clone(),
            source: run.source.clone(),
            is_base: manifest.base().is_some_and(|base| base.name == run.name),
            ranks: run.ranks as u64,
            threads: run.cpu_threads() as u64,
            duration_ns: run.duration_ns as u64,
            bursts: run.rows(Table::Bursts),
            mpi_events: run.rows(Table::MpiEvents),
            messages: run.rows(Table::Messages),
            counters: run.counter_columns(),
        }
    }

    pub(super) fn all(manifest: &Manifest) -> Vec<Self> {
        manifest.runs.iter().map(|run| Self::of(run, manifest)).collect()
    }
}
