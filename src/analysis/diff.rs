//! Differential analysis: what each region gains or loses in variants of a program.

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;

use super::united;
use crate::engine::{Batches, Engine, Query, module, quoted, ratio};
use crate::lake::{Run, Snapshot, Table};
use crate::merge::twins::{self, no_twins};
use crate::{Error, Lake, Report, Result, progress};

/// The runs to compare.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// The run of the program as it is
    pub reference: String,
    /// The runs of its variants
    #[arg(value_name = "VARIANT")]
    pub variants: Vec<String>,
    /// The variant whose arithmetic was removed; adds a verdict
    #[arg(long, value_name = "RUN")]
    pub without_arithmetic: Option<String>,
    /// The variant whose memory accesses were removed; adds a verdict
    #[arg(long, value_name = "RUN")]
    pub without_memory: Option<String>,
}

/// One variant's rows, or with `None` only the columns.
fn compare(snapshot: &Snapshot, runs: Option<[&Run; 2]>, warnings: &mut Vec<String>) -> Result<DataFrame> {
    let (lake, counters) = (&snapshot.lake, snapshot.manifest.counters());
    let engine = Engine::new(&lake.settings)?;
    engine.hold("twins", &runs.map_or_else(no_twins, |runs| twins::by_structure(lake, runs, warnings))?)?;
    let mut query = module!("analysis/differences");
    for (side, (table, parameter)) in [("reference", "reference"), ("variant", "run")].into_iter().enumerate() {
        engine.attach(
            table,
            lake,
            &Table::Bursts.schema(&counters),
            runs.map_or(&[], |runs| runs[side].files(Table::Bursts)),
        )?;
        query = query.bind(parameter, runs.map_or("", |runs| &runs[side].name));
    }
    let change = |column: &str| {
        let [variant, reference] = ["v", "r"].map(|side| format!("{side}.{}", quoted(column)));
        format!(", {} - 1 AS {}", ratio(&variant, &reference), quoted(&format!("{column}_change")))
    };
    engine.plan(&query.fill("changes", counters.iter().map(|counter| change(&counter.column)).collect::<String>()))
}

/// Every run that can be matched to the base, against the base.
pub(crate) fn differences(snapshot: &Snapshot, with_rows: bool) -> Result<DataFrame> {
    let base = snapshot.manifest.base().filter(|_| with_rows);
    let pairs = base.into_iter().flat_map(|base| {
        snapshot
            .manifest
            .runs
            .iter()
            .filter(move |run| run.name != base.name && !run.is_profile())
            .map(move |run| [base, run])
    });
    let frames = pairs
        .map(|runs| compare(snapshot, Some(runs), &mut Vec::new()))
        .filter(|frame| !matches!(frame, Err(Error::Refused(_))));
    united(compare(snapshot, None, &mut Vec::new())?, frames)
}

/// Compares the variants with the reference, the largest gain first. It leaves `merged` alone.
pub fn diff(lake: &Lake, options: &DiffOptions) -> Result<Report> {
    let mut variants: Vec<&String> =
        options.variants.iter().chain(&options.without_arithmetic).chain(&options.without_memory).collect();
    variants.sort();
    variants.dedup();
    if variants.is_empty() || variants.contains(&&options.reference) {
        return Err(Error::Usage("name the reference, and then at least one other run".to_owned()));
    }
    lake.read(|snapshot| {
        let (_bar, mut report, manifest) = (progress::bar("comparing", None), Report::default(), &snapshot.manifest);
        let columns = compare(snapshot, None, &mut Vec::new())?;
        let frames = variants.iter().map(|name| {
            compare(
                snapshot,
                Some([manifest.run(&options.reference)?.require_events()?, manifest.run(name)?.require_events()?]),
                &mut report.warnings,
            )
        });
        let engine = Engine::new(&lake.settings)?;
        engine.hold("differences", &Batches::of(united(columns, frames)?)?.concatenated()?)?;
        let all = engine.collect(&Query::new("SELECT * FROM differences ORDER BY gain_ns DESC, run, site"))?;
        report.table(engine.collect(&module!("analysis/differences_shown").fill("changes", percentages(&all)))?);
        if options.without_arithmetic.is_some() || options.without_memory.is_some() {
            let name = |run: &Option<String>| run.clone().unwrap_or_default();
            let query = module!("analysis/verdicts").bind("without_arithmetic", name(&options.without_arithmetic));
            report.table(engine.collect(&query.bind("without_memory", name(&options.without_memory)))?);
        }
        report.data = Some(all);
        Ok(report)
    })
}

/// A column of percentages for each counter that has a change.
fn percentages(differences: &RecordBatch) -> String {
    let columns = differences.schema_ref().fields().iter().zip(differences.columns());
    let filled = columns.filter(|(_, column)| column.null_count() < column.len()).map(|(field, _)| field.name());
    let percentage = |name: &String| {
        let shown = quoted(&format!("{}_%", name.strip_suffix("_change")?));
        Some(format!(", round(100 * {}, 1) AS {shown}", quoted(name)))
    };
    filled.filter_map(percentage).collect()
}
