//! The views of a lake. Each is defined only when a query names it, because some cost a pass over the data.

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::{DataFrame, col, lit};

use super::patterns::Loops;
use super::{causality, clusters, critical_path, differences, efficiency, lakes, rates, repeats, validation};
use crate::columnar::{Cell, table_of};
use crate::engine::{Batches, Engine, module};
use crate::lake::{Manifest, Run, Snapshot, Table};
use crate::{Error, Result, Warning, runtime};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum View {
    Lakes,
    Provenance,
    Readings,
    Consensus,
    Verdict,
    Validation,
    WaitStates,
    WaitProfile,
    PartitionOverlap,
    ClockOffsets,
    Efficiency,
    Differences,
    Patterns,
    Iterations,
    CriticalPath,
    Metrics,
    Clusters,
}

impl View {
    pub const ALL: [Self; 17] = [
        Self::Lakes,
        Self::Provenance,
        Self::Readings,
        Self::Consensus,
        Self::Verdict,
        Self::Validation,
        Self::WaitStates,
        Self::WaitProfile,
        Self::PartitionOverlap,
        Self::ClockOffsets,
        Self::Efficiency,
        Self::Differences,
        Self::Patterns,
        Self::Iterations,
        Self::CriticalPath,
        Self::Metrics,
        Self::Clusters,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Lakes => "lakes",
            Self::Provenance => "provenance",
            Self::Readings => "readings",
            Self::Consensus => "consensus",
            Self::Verdict => "verdict",
            Self::Validation => "validation",
            Self::WaitStates => "wait_states",
            Self::WaitProfile => "wait_profile",
            Self::PartitionOverlap => "partition_overlap",
            Self::ClockOffsets => "clock_offsets",
            Self::Efficiency => "efficiency",
            Self::Differences => "differences",
            Self::Patterns => "patterns",
            Self::Iterations => "iterations",
            Self::CriticalPath => "critical_path",
            Self::Metrics => "metrics",
            Self::Clusters => "clusters",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|view| view.name() == name)
    }

    pub fn needs_merge(self) -> bool {
        matches!(self, Self::Provenance | Self::Readings | Self::Consensus | Self::Verdict | Self::Validation)
    }

    /// Whether each run's rows are the same without the other runs.
    pub(super) fn is_of_single_runs(self) -> bool {
        matches!(self, Self::WaitStates | Self::ClockOffsets | Self::CriticalPath | Self::Patterns | Self::Iterations)
    }

    /// Whether a cluster gets its query. The client computes the others and sends their rows: they rest on its memory or
    /// its temporary files, and Ballista 55 never finishes `wait_profile`.
    fn runs_on_cluster(self) -> bool {
        matches!(
            self,
            Self::Provenance
                | Self::Readings
                | Self::Consensus
                | Self::PartitionOverlap
                | Self::Iterations
                | Self::Metrics
                | Self::Clusters
        )
    }

    pub(super) fn is_in(self, manifest: &Manifest) -> bool {
        match self {
            Self::Metrics | Self::Clusters => manifest.base().is_some_and(|base| !base.is_profile()),
            _ => manifest.merge.is_some() || !self.needs_merge(),
        }
    }
}

/// Whether a view is to be queried, or only its columns are of interest.
#[derive(Clone, Copy, PartialEq)]
enum Need {
    Rows,
    Columns,
}

/// The view, with only these of the lake's runs if it is of single ones. Warnings say what it leaves out.
pub(super) fn rows(snapshot: &Snapshot, view: View, runs: &[Run], warnings: &mut Vec<Warning>) -> Result<DataFrame> {
    let rows = frame(snapshot, view, Need::Rows, runs, warnings)?;
    let Some(cluster) = snapshot.lake.cluster.filter(|_| !view.runs_on_cluster()) else { return Ok(rows) };
    let computed = Batches::of(rows)?.concatenated()?;
    if computed.get_array_memory_size() > cluster.most_view_mib << 20 {
        return Err(Error::Cluster(format!(
            "{} is computed on the client, and takes over {} MiB, which is too much to send; leave out --cluster",
            view.name(),
            cluster.most_view_mib
        )));
    }
    Ok(Engine::new(&snapshot.lake)?.context.read_batch(computed)?)
}

/// The view for its columns alone. This reads no file.
pub(super) fn columns(snapshot: &Snapshot, view: View) -> Result<DataFrame> {
    frame(snapshot, view, Need::Columns, &[], &mut Vec::new())
}

/// Adds the views that are not there yet, for their columns alone.
pub(crate) fn declare_all(engine: &Engine, snapshot: &Snapshot) -> Result<()> {
    for view in View::ALL.into_iter().filter(|view| view.is_in(&snapshot.manifest)) {
        if !engine.context.table_exist(view.name())? {
            engine.define(view.name(), columns(snapshot, view)?)?;
        }
    }
    Ok(())
}

/// The table `counters` of `engine` as it should be, if the lake has disputes. Its file may be from a version that did not
/// store those.
pub(super) fn with_disputes(engine: &Engine, snapshot: &Snapshot) -> Result<Option<DataFrame>> {
    let disputes = snapshot.manifest.disputes();
    if disputes.is_empty() {
        return Ok(None);
    }
    let is_disputed = col("column_name").in_list(disputes.columns().map(lit).collect(), false);
    let stored = runtime::run(engine.context.table(Table::Counters.name()))?;
    Ok(Some(stored.with_column("is_disputed", is_disputed)?))
}

fn frame(snapshot: &Snapshot, view: View, need: Need, runs: &[Run], warnings: &mut Vec<Warning>) -> Result<DataFrame> {
    // A view keeps the tables that it is made of, so its helpers can live in a session that users never see.
    let (inner, lake) = (Engine::over(snapshot)?.with_functions(), &snapshot.lake);
    let each_run: Vec<&Run> = runs.iter().collect();
    match view {
        View::Lakes => Ok(inner.context.read_batch(lakes::table(&[(lake.root.name(), Some(&snapshot.manifest))])?)?),
        View::Provenance => {
            inner.register_batch("families", &families(snapshot)?)?;
            inner.plan(&module!("views/provenance"))
        }
        View::Readings => repeats::readings(&inner, snapshot),
        View::Consensus => repeats::consensus(&inner, snapshot, &snapshot.manifest.merged()?.all_counters()),
        View::Verdict => Ok(inner.context.read_batch(snapshot.manifest.merged()?.verdict().row()?)?),
        View::Validation => validation::view(&inner, snapshot, need == Need::Rows),
        View::WaitStates => causality::wait_states(lake, runs, warnings),
        View::WaitProfile => inner.plan(&module!("analysis/wait_profile")),
        View::PartitionOverlap => inner.plan(&module!("analysis/partition_overlap")),
        View::ClockOffsets => causality::clock_offsets(lake, runs),
        View::Efficiency => Ok(inner.context.read_batch(efficiency::view(snapshot, runs, warnings)?)?),
        View::CriticalPath => Ok(inner.context.read_batch(critical_path::view(lake, runs, warnings)?)?),
        View::Metrics => rates::metrics(snapshot, warnings),
        View::Clusters => clusters::view(snapshot, need == Need::Rows, warnings),
        View::Differences => differences::view(snapshot, runs, warnings),
        View::Patterns => Ok(inner.context.read_batch(Loops::of(lake, &each_run, None)?.patterns()?)?),
        View::Iterations => Loops::of(lake, &each_run, None)?.iterations(&inner),
    }
}

fn families(snapshot: &Snapshot) -> Result<RecordBatch> {
    let rows = snapshot.manifest.merged()?.families.iter().zip(0u64..).flat_map(|(family, index)| {
        family.counters.iter().map(move |counter| {
            vec![index.into(), Cell::from(family.runs.first().cloned()), counter.column.as_str().into()]
        })
    });
    table_of(&["family", "first_run", "counter"], rows)
}
