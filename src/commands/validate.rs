//! `validate`: says how far the merged counters can be trusted.

use datafusion::arrow::array::RecordBatch;

use crate::analysis::validation;
use crate::engine::{Query, module};
use crate::lake::{Lake, Verdict};
use crate::output::Report;
use crate::runtime::progress;
use crate::{Result, Warning, WarningKind};

const LEGEND: &str = "held_out_error: how far two runs' readings differ when the counter is left out of the matching.\n\
                      floor: the same in pairs with high confidence.\n\
                      drift: the total in `merged` against the total in that run.";

/// The result of [`Lake::validate`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Validation {
    /// That of the merge.
    pub verdict: Verdict,
    /// The rows of the view `validation`.
    pub rows: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// The same rows, as they are printed.
    coverage: RecordBatch,
    counters: RecordBatch,
}

pub(super) fn run(lake: &Lake) -> Result<Validation> {
    lake.read(|snapshot| {
        let _bar = progress::bar("validating", None);
        let merge = snapshot.manifest.merged()?;
        let engine = validation::with_validation(snapshot)?;
        let mut warnings: Vec<Warning> = WarningKind::Matching.each(&merge.warnings).collect();
        warnings.extend(merge.unreliability());
        warnings.extend(snapshot.manifest.unseen_in_merge());
        warnings.extend(merge.disputes().warning());
        Ok(Validation {
            verdict: merge.verdict(),
            rows: engine.collect(&Query::new("SELECT * FROM validation ORDER BY kind DESC, run, method, counter"))?,
            warnings,
            coverage: engine.collect(&module!("validate/coverage"))?,
            counters: engine.collect(&module!("validate/counters").bind("base", merge.base.as_str()))?,
        })
    })
}

impl Validation {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::saying(self.verdict.lines().join("\n"), &self.warnings);
        report.table(self.coverage.clone());
        if self.counters.num_rows() > 0 {
            report.table(self.counters.clone());
            report.text(LEGEND);
        }
        report.data = Some(self.rows.clone());
        Ok(report)
    }
}
