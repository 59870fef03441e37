//! `validate`: says how far the merged counters can be trusted.

use datafusion::arrow::array::RecordBatch;

use crate::analysis::validation;
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, module};
use crate::lake::{Lake, Verdict};
use crate::output::Report;
use crate::runtime::progress;
use crate::{Result, Warning, WarningKind};

const LEGEND: &str = "held_out_error: how far two runs' readings differ when the bursts are matched without this counter.\n\
                      floor: the same error in matches of high confidence, which is the counter's own noise.\n\
                      drift: (the total in `merged` / the total in that run) − 1.";
/// The origins of a merged row, and then the methods of matching.
const METHODS: [(&str, &str); 12] = [
    ("measured", "all values were read in the base run"),
    ("matched", "some values come from the same burst in another run, and none is estimated or missing"),
    ("estimated", "some values are estimated from similar bursts"),
    ("missing", "some values are NULL"),
    ("moved", "matched across threads and positions, because the work moves between them"),
    ("position", "matched by its position after a collective"),
    ("context", "matched by its calls and messages, and those of its two neighbours"),
    ("signature", "matched by its calls and messages"),
    ("previous", "matched by its calls and the messages of the call before it"),
    ("nearest", "matched to the most similar unmatched burst of the same call site"),
    ("estimate", "no match in this run, so the values are estimated"),
    ("none", "no match in this run, and no estimate"),
];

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
        let engine = validation::with_validation(Engine::scaled_out_over(snapshot)?, snapshot)?;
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
        let methods = self.coverage.texts("method")?;
        report.legend(&METHODS, |method| methods.iter().flatten().any(|own| own == method));
        if self.counters.num_rows() > 0 {
            report.table(self.counters.clone());
            report.text(LEGEND);
        }
        report.data = Some(self.rows.clone());
        Ok(report)
    }
}
