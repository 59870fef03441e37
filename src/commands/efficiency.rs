//! `efficiency`: gives POP's factors for each run.

use datafusion::arrow::array::RecordBatch;

use super::RunOptions;
use crate::analysis::efficiency;
use crate::columnar::{BatchExt, Cell};
use crate::lake::Lake;
use crate::output::Report;
use crate::runtime::progress;
use crate::{Error, Result};

const DECIMALS: usize = 4;

/// The result of [`Lake::efficiency`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Efficiency {
    /// With the columns of the view `efficiency`, the smallest run first.
    pub rows: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<String>,
}

pub(super) fn run(lake: &Lake, options: &RunOptions) -> Result<Efficiency> {
    lake.read(|snapshot| {
        let runs = snapshot.manifest.chosen_runs(&options.runs)?;
        let _bar = progress::bar("summing useful time", None);
        let mut warnings = Vec::new();
        let rows = efficiency::factors(snapshot, &runs, &mut warnings)?;
        if rows.num_rows() == 0 {
            return Err(Error::Refused(warnings.join("; ")));
        }
        Ok(Efficiency { rows, warnings })
    })
}

impl Efficiency {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let runs: Vec<String> = self.rows.texts("run")?.into_iter().flatten().collect();
        let mut lines = Vec::new();
        for (factor, _) in self.rows.named_columns() {
            let compares_runs = factor.ends_with("_scaling") || factor == "global_efficiency";
            if factor == "run" || (compares_runs && runs.len() == 1) {
                continue;
            }
            let decimals = if matches!(factor, "ranks" | "threads") { 0 } else { DECIMALS };
            let shown = |value: Option<f64>| Cell::from(value.map(|value| format!("{value:.decimals$}")));
            let mut line = vec![Cell::from(factor)];
            line.extend(self.rows.floats(factor)?.iter().map(shown));
            lines.push(line);
        }
        let mut headings = vec![""];
        headings.extend(runs.iter().map(String::as_str));
        let mut report = Report::with_warnings(&self.warnings);
        report.rows(&headings, lines)?;
        report.data = Some(self.rows.clone());
        Ok(report)
    }
}
