//! `diff`: compares variants of a program with a reference run, call site by call site.

use datafusion::arrow::array::RecordBatch;

use crate::analysis::differences;
use crate::analysis::disputed_columns::DisputedColumns;
use crate::analysis::window::{Window, WindowOptions};
use crate::engine::{Batches, Engine, Query, module, quoted};
use crate::lake::Lake;
use crate::output::Report;
use crate::runtime::progress;
use crate::{Error, Result, Warning};

const LEGEND: &str = "saturation: the variant's time / the reference's time. low and high are its 95% interval.\n\
                      gain_ns: the reference's time − the variant's time, summed over all ranks.";

/// The runs to compare.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct DiffOptions {
    /// The run of the unchanged program
    pub reference: String,
    /// The runs of its variants
    #[arg(value_name = "VARIANT")]
    pub variants: Vec<String>,
    /// The run of a variant without arithmetic; adds a table of what bounds each site
    #[arg(long, value_name = "RUN")]
    pub without_arithmetic: Option<String>,
    /// The run of a variant without memory accesses; adds a table of what bounds each site
    #[arg(long, value_name = "RUN")]
    pub without_memory: Option<String>,
    /// The window refers to the reference run. Each variant contributes the twins of the bursts in it.
    #[command(flatten)]
    pub window: WindowOptions,
}

/// The result of [`Lake::diff`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Differences {
    /// With the columns of the view `differences`, the largest gain first.
    pub rows: RecordBatch,
    /// What bounds each site, if a variant without arithmetic or without memory accesses was named.
    pub verdicts: Option<RecordBatch>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// The rows as they are printed.
    shown: RecordBatch,
    window: Option<String>,
}

pub(super) fn run(lake: &Lake, options: &DiffOptions) -> Result<Differences> {
    let DiffOptions { reference, variants, without_arithmetic, without_memory, window } = options;
    let mut names: Vec<&String> = variants.iter().chain(without_arithmetic).chain(without_memory).collect();
    names.sort();
    names.dedup();
    if names.is_empty() || names.contains(&reference) {
        return Err(Error::Usage("name the reference, and then at least one other run".to_owned()));
    }
    lake.read(|snapshot| {
        let _bar = progress::bar("comparing", None);
        let reference = snapshot.manifest.run(reference)?;
        let variants = names.iter().map(|name| snapshot.manifest.run(name)).collect::<Result<Vec<_>>>()?;
        let mut warnings = Vec::new();
        let window = Window::choose(lake, reference, window, &mut warnings)?;
        let all = differences::between(snapshot, reference, &window, &variants, &mut warnings)?;
        let engine = Engine::new(lake)?;
        engine.register_batch("differences", &Batches::of(all)?.concatenated()?)?;
        let rows = engine.collect(&Query::new("SELECT * FROM differences ORDER BY gain_ns DESC, run, site"))?;
        let disputes = differences::disputes(snapshot, variants.iter().copied().chain([reference]));
        warnings.extend(disputes.warning());
        let changes = percentages(&rows, &disputes);
        let shown = engine.collect(&module!("analysis/differences_shown").fill("changes", changes))?;
        let mut verdicts = None;
        if without_arithmetic.is_some() || without_memory.is_some() {
            let query = module!("analysis/verdicts")
                .bind("without_arithmetic", without_arithmetic.clone().unwrap_or_default())
                .bind("without_memory", without_memory.clone().unwrap_or_default());
            verdicts = Some(engine.collect(&query)?);
        }
        Ok(Differences { rows, verdicts, warnings, shown, window: window.description })
    })
}

/// A column of percentages for each counter that has a change.
fn percentages(differences: &RecordBatch, disputes: &DisputedColumns) -> String {
    let mut sql = String::new();
    for (field, column) in differences.schema_ref().fields().iter().zip(differences.columns()) {
        let Some(counter) = field.name().strip_suffix("_change") else { continue };
        if column.null_count() < column.len() {
            let heading = disputes.heading(field.name(), &format!("{counter}_%"));
            sql += &format!(", round(100 * {}, 1) AS {}", quoted(field.name()), quoted(&heading));
        }
    }
    sql
}

impl Differences {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        report.lines(self.window.as_slice());
        if self.rows.num_rows() == 0 {
            report.text("No burst in the window has a twin, so there is nothing to compare.");
        } else {
            report.table(self.shown.clone());
            report.text(LEGEND);
        }
        if let Some(verdicts) = &self.verdicts {
            report.table(verdicts.clone());
        }
        report.data = Some(self.rows.clone());
        Ok(report)
    }
}
