//! Analyses of single runs. Each is a file in `sql/analysis/`, a view, and a command. See `docs/analyses.md`.

pub(crate) mod diff;
pub(crate) mod efficiency;
mod loops;
pub(crate) mod patterns;
pub(crate) mod repeats;
pub(crate) mod wait_states;
pub(crate) mod waits;

use datafusion::prelude::DataFrame;

use crate::engine::Engine;
use crate::lake::{Lake, Run, Snapshot, Table};
use crate::{Error, Result};

/// The runs that a command is about: those named, or else all.
fn chosen<'a>(snapshot: &'a Snapshot, names: &[String]) -> Result<Vec<&'a Run>> {
    let manifest = &snapshot.manifest;
    names.iter().try_for_each(|name| manifest.run(name).map(drop))?;
    if manifest.runs.is_empty() {
        return Err(Error::Refused("the lake has no runs".to_owned()));
    }
    Ok(manifest.runs.iter().filter(|run| names.is_empty() || names.contains(&run.name)).collect())
}

/// Which runs to analyse.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct RunOptions {
    /// Analyse only this run; may be repeated [default: all]
    #[arg(long = "run", value_name = "RUN")]
    pub runs: Vec<String>,
}

/// A session whose tables hold one run, or with `None` no rows.
fn over_run(lake: &Lake, run: Option<&Run>) -> Result<Engine> {
    let engine = Engine::new(&lake.settings)?.with_functions();
    for table in [Table::Bursts, Table::MpiEvents, Table::Messages, Table::Communicators, Table::PartitionEvents] {
        engine.attach(table.name(), lake, &table.schema([]), run.map_or(&[], |run| run.files(table)))?;
    }
    Ok(engine)
}

/// The rows of all frames. The first gives the columns.
fn united(first: DataFrame, rest: impl IntoIterator<Item = Result<DataFrame>>) -> Result<DataFrame> {
    rest.into_iter().try_fold(first, |all, frame| Ok(all.union(frame?)?))
}
