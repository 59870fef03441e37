//! `patterns`: finds the nested loops of each thread.

use datafusion::arrow::array::RecordBatch;

use super::RunOptions;
use crate::analysis::patterns;
use crate::engine::{Engine, module};
use crate::lake::Lake;
use crate::output::Report;
use crate::{Error, Result};

/// The result of [`Lake::patterns`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Patterns {
    /// Every loop, with the columns of the view `patterns`.
    pub rows: RecordBatch,
    /// The loop that covers the most bursts in each thread.
    main_loops: RecordBatch,
}

pub(super) fn run(lake: &Lake, options: &RunOptions) -> Result<Patterns> {
    lake.read(|snapshot| {
        let rows = patterns::table(lake, &snapshot.manifest.chosen_runs(&options.runs)?)?;
        if rows.num_rows() == 0 {
            return Err(Error::Refused("no thread repeats a series of calls, so there is no loop to show".to_owned()));
        }
        let engine = Engine::workspace();
        engine.register_batch("patterns", &rows)?;
        Ok(Patterns { rows, main_loops: engine.collect(&module!("analysis/main_loops"))? })
    })
}

impl Patterns {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::default();
        report.text("The loop that covers the most bursts in each thread. `length` is the bursts in one iteration.");
        report.table(self.main_loops.clone());
        report.data = Some(self.rows.clone());
        Ok(report)
    }
}
