//! What `bottlenecks` prints.

use super::Bottlenecks;
use crate::Result;
use crate::columnar::{BatchExt, Cell, percent};
use crate::output::Report;
use crate::runtime::shell_word;

const COLUMNS: [&str; 7] = ["#", "loop", "time_%", "verdict", "blocking_%", "divisions_%", "reduction_%"];
const GAINS: [&str; 3] = ["blocking_gain", "division_gain", "reduction_gain"];
const LEGEND: &str = "\
    verdict: what bounds the loop: memory, compute, both, or neither alone.\n\
    blocking_%, divisions_%, reduction_%: the most that cache blocking, removing divisions or splitting the reduction \
    could save, as a share of the whole run.\n\
    The tables `bottlenecks` and `loop_variants` have the figures.";
const TERMS: [(&str, &str); 2] = [
    ("variant", "the loop with some instructions removed or changed"),
    ("child", "a forked copy of a rank, which times a variant"),
];

impl Bottlenecks {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let name = shell_word(&self.run.name);
        if self.loops.num_rows() == 0 {
            return Ok(Report::saying(format!("No hot loop was found, so the run {name} has none."), &self.warnings));
        }
        let judged_share: f64 = self.loops.floats("judged_share")?.iter().flatten().fold(0.0, |sum, share| sum + share);
        let heading = format!(
            "Stored the hottest loops as the run {name}. Those whose bound is known take {}% of the CPU time between calls.",
            percent(judged_share),
        );
        let mut report = Report::saying(heading, &self.warnings);
        let findings = self.findings()?;
        report.rows(&COLUMNS, self.rows()?)?;
        report.lines(&findings);
        report.text(LEGEND);
        report.legend(&TERMS, |term| findings.iter().any(|line| line.contains(term)));
        Ok(report)
    }

    fn rows(&self) -> Result<Vec<Vec<Cell>>> {
        let mut rows = Vec::new();
        let shares = self.loops.floats("time_share")?;
        let verdicts = self.loops.texts("verdict")?;
        for (row, (place, verdict)) in self.loops.texts("place")?.into_iter().zip(verdicts).enumerate() {
            let number = row as u64 + 1;
            rows.push(vec![number.into(), place.into(), Cell::percent(Some(shares.value(row))), verdict.into()]);
        }
        for gain in GAINS {
            for (cells, share) in rows.iter_mut().zip(&self.loops.floats(gain)?) {
                cells.push(Cell::percent(share));
            }
        }
        Ok(rows)
    }

    fn findings(&self) -> Result<Vec<String>> {
        let [reasons, figures, descriptions] = ["reason", "figures", "description"].map(|name| self.loops.texts(name));
        let mut lines = Vec::new();
        for (number, ((reason, figures), description)) in
            (1..).zip(reasons?.into_iter().zip(figures?).zip(descriptions?))
        {
            lines.push(format!("{number}: {}.", reason.unwrap_or_default()));
            lines.extend(figures.map(|figures| format!("   Measured: {figures}.")));
            lines.extend(description.map(|description| format!("   Read from the code: {description}.")));
        }
        Ok(lines)
    }
}
