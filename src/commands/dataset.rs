//! `dataset`: writes a training set from one or more merged lakes.

use crate::dataset::{self, DatasetOptions, Recipe, TrainingSet};
use crate::lake::{Lake, Snapshot};
use crate::{Error, Result};

pub(super) fn run(lakes: &[Lake], options: &DatasetOptions) -> Result<TrainingSet> {
    let Some(Lake { settings, .. }) = lakes.first() else {
        return Err(Error::Usage("a training set needs a lake".to_owned()));
    };
    let mut tested = Vec::new();
    for lake in &options.test_lakes {
        tested.push(Lake::open(lake, settings)?);
    }
    require_distinct(lakes)?;
    require_distinct(&tested)?;
    // A shell pattern for --lake may well match the test lakes too.
    let mut all: Vec<Lake> = lakes.iter().filter(|lake| !is_among(lake, &tested)).cloned().collect();
    let first_tested = all.len();
    if first_tested == 0 {
        return Err(Error::Usage("every lake is a --test-lake, which leaves none to train on".to_owned()));
    }
    all.extend(tested);
    let recipe = Recipe::new(options, settings)?;
    read_all(&all, Vec::new(), &|snapshots| dataset::write(snapshots, first_tested, &recipe))
}

fn is_among(lake: &Lake, others: &[Lake]) -> bool {
    others.iter().any(|other| other.root.is_same_file(&lake.root))
}

fn require_distinct(lakes: &[Lake]) -> Result<()> {
    for (place, lake) in lakes.iter().enumerate() {
        if is_among(lake, &lakes[..place]) {
            let cause = format!("the lake {} is given twice, which would put its rows in two splits", lake.root);
            return Err(Error::Usage(cause));
        }
    }
    Ok(())
}

/// [`Lake::read`] for several lakes at once.
fn read_all(
    lakes: &[Lake],
    earlier: Vec<Snapshot>,
    work: &dyn Fn(Vec<Snapshot>) -> Result<TrainingSet>,
) -> Result<TrainingSet> {
    let Some((lake, rest)) = lakes.split_first() else { return work(earlier) };
    lake.read(|snapshot| {
        let is_only_lake = rest.is_empty() && earlier.is_empty();
        snapshot.manifest.merged().map_err(|cause| if is_only_lake { cause } else { cause.in_lake(&lake.root) })?;
        let mut snapshots = earlier.clone();
        snapshots.push(snapshot.clone());
        read_all(rest, snapshots, work)
    })
}
