//! `dataset`: writes a training set from merged lakes, or campaigns of them.

use crate::dataset::{self, DatasetOptions, Recipe, TrainingSet};
use crate::lake::{Holding, Lake, Snapshot};
use crate::{Error, Result};

pub(super) fn run(lakes: &[Lake], options: &DatasetOptions) -> Result<TrainingSet> {
    let Some(Lake { settings, .. }) = lakes.first() else {
        return Err(Error::Usage("a training set needs a lake".to_owned()));
    };
    let mut places = lakes.to_vec();
    for lake in &options.test_lakes {
        places.push(Lake::open(lake, settings)?);
    }
    let recipe = Recipe::new(options, settings)?;
    Lake::read_each(&places, |holdings| {
        let (given, tested) = holdings.split_at(lakes.len());
        let is_only_place = holdings.len() == 1;
        let (mut learnt, tested) = (merged(given, is_only_place)?, merged(tested, is_only_place)?);
        // A campaign or a shell's pattern may well hold the test lakes too.
        learnt.retain(|lake| !is_among(lake, &tested));
        if learnt.is_empty() {
            return Err(Error::Usage("every lake is a --test-lake, which leaves none to train on".to_owned()));
        }
        dataset::write(learnt, tested, &recipe)
    })
}

/// All lakes in these places. Each must be merged, and there only once.
fn merged(holdings: &[Holding], is_only_place: bool) -> Result<Vec<Snapshot>> {
    let mut all: Vec<Snapshot> = Vec::new();
    for holding in holdings {
        match holding {
            Holding::Campaign(campaign) => _ = campaign.snapshots(&campaign.all(), true)?,
            Holding::Lake(lake) if is_only_place => _ = lake.manifest.merged()?,
            Holding::Lake(lake) => _ = lake.manifest.merged().map_err(|cause| cause.in_lake(&lake.lake.root))?,
        }
        let own = holding.snapshots();
        if let Some(twice) = own.iter().find(|lake| is_among(lake, &all)) {
            let cause = format!("the lake {} is given twice, which would put its rows in two splits", twice.lake.root);
            return Err(Error::Usage(cause));
        }
        all.extend(own.into_iter().cloned());
    }
    Ok(all)
}

fn is_among(lake: &Snapshot, others: &[Snapshot]) -> bool {
    others.iter().any(|other| other.lake.root.is_same_file(&lake.lake.root))
}
