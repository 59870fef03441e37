//! Says which functions hold the time of each site.

use datafusion::arrow::array::RecordBatch;
use rustc_hash::FxHashMap;

use super::ends::ENDS;
use super::{GOOD_COVERAGE, MIN_SAMPLES, Scope};
use crate::Result;
use crate::columnar::{BatchExt, texts};
use crate::engine::{hash_rows, module};
use crate::runtime::short_name;

pub(crate) const TOP_FUNCTIONS: &str = "top_functions";

/// What the samples show of a site.
#[derive(Default)]
struct Found {
    functions: Vec<String>,
    /// `None` if they are few.
    sampled_ns: Option<f64>,
}

impl Found {
    fn in_words(&self, useful_ns: f64) -> String {
        let functions = self.functions.join(", ");
        match self.sampled_ns.map(|ns| ns / useful_ns) {
            None => format!("{functions} (few samples)"),
            Some(coverage) if coverage < GOOD_COVERAGE => format!("{functions} (of {:.0}% sampled)", 100.0 * coverage),
            Some(_) => functions,
        }
    }
}

/// The rows, with what [`find`] has for each. That is NULL for a row without samples.
pub(super) fn with_functions(rows: &RecordBatch, found: &RecordBatch) -> Result<RecordBatch> {
    let mut by_site = FxHashMap::<u64, Found>::default();
    let (shares, samples, sampled_ns) =
        (found.floats("share")?, found.integers("samples")?, found.floats("sampled_ns")?);
    for (row, (site, function)) in sites_of(found)?.into_iter().zip(found.texts("function")?).enumerate() {
        let name = short_name(&function.unwrap_or_default());
        let own = by_site.entry(site).or_default();
        if samples.value(row) as u64 >= MIN_SAMPLES {
            own.functions.push(format!("{name} {:.0}%", 100.0 * shares.value(row)));
            own.sampled_ns = Some(sampled_ns.value(row));
        } else if own.functions.is_empty() {
            own.functions.push(name);
        }
    }
    let useful_ns = rows.floats("useful_ns")?;
    let in_words = |(site, &useful_ns): (u64, &f64)| Some(by_site.get(&site)?.in_words(useful_ns));
    let lists: Vec<Option<String>> = sites_of(rows)?.into_iter().zip(useful_ns.values()).map(in_words).collect();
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
