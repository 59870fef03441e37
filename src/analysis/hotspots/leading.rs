//! Says which functions hold the time of each site.

use datafusion::arrow::array::RecordBatch;
use rustc_hash::FxHashMap;

use super::ends::ENDS;
use super::{MIN_SAMPLES, Scope};
use crate::Result;
use crate::columnar::{BatchExt, texts};
use crate::engine::{hash_rows, module};
use crate::runtime::short_name;

pub(crate) const TOP_FUNCTIONS: &str = "top_functions";

/// The rows, with what [`find`] has for each. That is NULL for a row without samples.
pub(super) fn with_functions(rows: &RecordBatch, found: &RecordBatch) -> Result<RecordBatch> {
    let mut by_site = FxHashMap::<u64, Vec<String>>::default();
    let (shares, samples) = (found.floats("share")?, found.integers("samples")?);
    for (row, (site, function)) in sites_of(found)?.into_iter().zip(found.texts("function")?).enumerate() {
        let name = short_name(&function.unwrap_or_default());
        let own = by_site.entry(site).or_default();
        if samples.value(row) as u64 >= MIN_SAMPLES {
            own.push(format!("{name} {:.0}%", 100.0 * shares.value(row)));
        } else if own.is_empty() {
            own.push(format!("{name} (few samples)"));
        }
    }
    let lists: Vec<Option<String>> = sites_of(rows)?.iter().map(|site| Some(by_site.get(site)?.join(", "))).collect();
    let added =
        RecordBatch::try_from_iter_with_nullable([(TOP_FUNCTIONS, texts(&lists, |list| list.as_deref()), true)])?;
    rows.beside(&added)
}

/// Of the view `keyed`, as it is now.
pub(super) fn find(scope: &Scope) -> Result<RecordBatch> {
    scope.define_thinned()?;
    scope.engine.collect(&module!("analysis/site_functions"))
}

fn sites_of(rows: &RecordBatch) -> Result<Vec<u64>> {
    Ok(hash_rows(rows.select(&ENDS)?.columns())?)
}
