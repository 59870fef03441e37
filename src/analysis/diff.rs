//! Differential analysis: what each region gains or loses in variants of a program.

use datafusion::prelude::DataFrame;

use super::united;
use crate::engine::{Batches, Engine, Query, module, quoted};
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
        let sum = |own: &str, other: &str| {
            format!("sum(CASE WHEN {other}.{0} IS NOT NULL THEN {own}.{0}::DOUBLE END)", quoted(column))
        };
        format!(", {} / nullif({}, 0) - 1 AS {}", sum("v", "r"), sum("r", "v"), quoted(&format!("{column}_change")))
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
        let changes = all
            .schema_ref()
            .fields()
            .iter()
            .zip(all.columns())
            .filter(|(f, c)| f.name().ends_with("_change") && c.null_count() < c.len());
        let changes: String = changes
            .map(|(field, _)| {
                format!(
                    ", round(100 * {}, 1) AS {}",
                    quoted(field.name()),
                    quoted(&field.name().replace("_change", "_%"))
                )
            })
            .collect();
        report.table(engine.collect(&Query::new(format!(
            "SELECT run, site, bursts, round(saturation, 2) AS saturation, round(saturation_low, 2) AS low, \
             round(saturation_high, 2) AS high, gain_ns{changes} FROM differences ORDER BY gain_ns DESC, run, site"
        )))?);
        if options.without_arithmetic.is_some() || options.without_memory.is_some() {
            let name = |run: &Option<String>| run.clone().unwrap_or_default();
            let query = module!("analysis/verdicts").bind("without_arithmetic", name(&options.without_arithmetic));
            report.table(engine.collect(&query.bind("without_memory", name(&options.without_memory)))?);
        }
        report.data = Some(all);
        Ok(report)
    })
}
