//! Sums up the waiting: the wait states of traces, and the estimates of profiles.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;

use super::wait_states;
use crate::columnar::{flags, texts};
use crate::engine::{Engine, module};
use crate::lake::{Run, Snapshot};
use crate::{Error, Result};

/// A session with `wait_states` of these runs, the views on waiting, and `analysed`: the runs whose waiting can be seen.
pub(crate) fn analyse(snapshot: &Snapshot, runs: &[&Run], warnings: &mut Vec<String>) -> Result<Engine> {
    let (mut states, mut analysed, mut hopeless) = (Vec::new(), Vec::new(), Vec::new());
    for &run in runs {
        let found = if run.is_profile() { None } else { wait_states::reviewed(&snapshot.lake, run, warnings)? };
        if found.is_some() || run.is_profile() {
            analysed.push(run);
        } else {
            hopeless.push(wait_states::unseen(&run.name));
        }
        states.extend(found);
    }
    if analysed.is_empty() {
        return Err(Error::Refused([hopeless, std::mem::take(warnings)].concat().join("; ")));
    }
    warnings.extend(hopeless);
    warnings.extend(Run::replays(analysed.iter().copied()));
    let engine = Engine::over(snapshot)?.with_functions();
    match states.first() {
        Some(first) => engine.register_batch("wait_states", &concat_batches(&first.schema(), &states)?)?,
        None => engine.define("wait_states", wait_states::wait_states(&snapshot.lake, &[], warnings)?)?,
    }
    let columns =
        [("run", texts(&analysed, |run| Some(&run.name))), ("is_profile", flags(&analysed, |run| run.is_profile()))];
    engine.register_batch("analysed", &RecordBatch::try_from_iter(columns)?)?;
    engine.define("wait_profile", engine.plan(&module!("analysis/wait_profile"))?)?;
    engine.define("partition_overlap", engine.plan(&module!("analysis/partition_overlap"))?)?;
    Ok(engine)
}
