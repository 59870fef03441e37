//! The view `lakes`, which follows from the manifests.

use std::collections::BTreeSet;

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::columnar::{ints, texts};
use crate::lake::labels::OF_EVERY_LAKE;
use crate::lake::{Manifest, Run};

/// A lake that cannot be read has no manifest, and only its name.
pub(crate) fn table(lakes: &[(&str, Option<&Manifest>)]) -> Result<RecordBatch> {
    let manifests: Vec<Option<&Manifest>> = lakes.iter().map(|(_, manifest)| *manifest).collect();
    let bases: Vec<Option<&Run>> =
        manifests.iter().map(|own| own.and_then(|own| own.base().or(own.runs.first()))).collect();
    let of_every_lake = [
        texts(lakes, |(name, _)| Some(name)),
        texts(&manifests, |own| Some(own.as_ref()?.merge.as_ref()?.verdict().judgement.name())),
        ints(&bases, |base| Some(base.as_ref()?.ranks as i32)),
        ints(&bases, |base| Some(base.as_ref()?.cpu_threads())),
    ];
    let keys: BTreeSet<&str> =
        manifests.iter().flatten().flat_map(|own| own.labels.keys()).map(String::as_str).collect();
    let labels = keys.into_iter().map(|key| (key, texts(&manifests, |own| own.as_ref()?.label(key))));
    let columns = OF_EVERY_LAKE.into_iter().zip(of_every_lake).chain(labels);
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?)
}
