//! What `bottlenecks` prints.

use super::Bottlenecks;
use crate::Result;
use crate::columnar::{BatchExt, Cell, percent};
use crate::engine::listed;
use crate::output::Report;
use crate::runtime::shell_word;

const COLUMNS: [&str; 7] = ["#", "loop", "time_%", "verdict", "blocking_%", "divisions_%", "reduction_%"];
const GAINS: [&str; 3] = ["blocking_gain", "division_gain", "reduction_gain"];
const LEGEND: &str = "\
    The last three columns are the most of the whole run that blocking, fewer divisions or a split reduction could save.\n\
    The tables `bottlenecks` and `loop_variants` have the figures.";

impl Bottlenecks {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let judged_share: f64 = self.loops.floats("judged_share")?.iter().flatten().fold(0.0, |sum, share| sum + share);
        let heading = format!(
            "Stored the hottest loops as {}. Those with a verdict hold {}% of the processor time between MPI calls.",
            shell_word(&self.run.name),
            percent(judged_share),
        );
        let mut report = Report::saying(heading, &self.warnings);
        if self.loops.num_rows() > 0 {
            report.rows(&COLUMNS, self.rows()?)?;
            report.lines(&self.reasons()?);
            report.text(LEGEND);
        }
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

    /// Each once, after the numbers of its loops.
    fn reasons(&self) -> Result<Vec<String>> {
        let mut groups: Vec<(String, Vec<usize>)> = Vec::new();
        for (reason, number) in self.loops.texts("reason")?.into_iter().flatten().zip(1..) {
            match groups.iter_mut().find(|(known, _)| *known == reason) {
                Some((_, numbers)) => numbers.push(number),
                None => groups.push((reason, vec![number])),
            }
        }
        Ok(groups.iter().map(|(reason, numbers)| format!("{}: {reason}.", listed(numbers, usize::to_string))).collect())
    }
}
