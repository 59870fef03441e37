//! `patterns`: finds the nested loops of each thread.

use datafusion::arrow::array::RecordBatch;

use super::RunOptions;
use crate::analysis::main_loop::MainLoop;
use crate::analysis::patterns::Loops;
use crate::columnar::percent;
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Run};
use crate::output::Report;
use crate::runtime::readable_time;
use crate::{Result, Warning};

/// The result of [`Lake::patterns`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Patterns {
    /// Every loop, with the columns of the view `patterns`.
    pub rows: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// Each thread's main loop, or else its longest.
    longest: RecordBatch,
    /// A sentence on each run's main loop.
    summaries: Vec<String>,
}

pub(super) fn run(lake: &Lake, options: &RunOptions, step: Option<&str>) -> Result<Patterns> {
    lake.read(|snapshot| {
        let runs = snapshot.manifest.chosen_runs(&options.runs)?;
        let loops = Loops::of(lake, &runs, step)?;
        let rows = loops.patterns()?;
        let workspace = Workspace::new();
        workspace.set("patterns", &rows);
        let summaries = loops.main_loops.iter().map(|(run, main_loop)| summary(run, main_loop.as_ref())).collect();
        let longest = workspace.collect(&module!("analysis/longest_loops"))?;
        Ok(Patterns { rows, warnings: Run::unseen(runs), longest, summaries })
    })
}

fn summary(run: &Run, main_loop: Option<&MainLoop>) -> String {
    let Some(main_loop) = main_loop else {
        return format!(
            "{} has no main loop: nothing recurs equally often on every rank for much of the run.",
            run.name
        );
    };
    let MainLoop { marker, iterations, .. } = main_loop;
    let length_ns = (main_loop.end_ns(iterations - 1) - main_loop.begin_ns(0)) as f64;
    format!(
        "{} has a main loop of {iterations} iterations. They take {} on average, and {}% of the run in total. Each is marked by {marker}; --step names another marker.",
        run.name,
        readable_time(length_ns / *iterations as f64),
        percent(length_ns / run.duration_ns.max(1) as f64),
    )
}

impl Patterns {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        report.text(self.summaries.join("\n"));
        if self.rows.num_rows() == 0 {
            report.text("No thread repeats a series of calls, so there is no loop to show.");
        } else {
            report.text(
                "Each thread's main loop, or else its longest loop. Threads with equal loops share a row. `length` is the mean number of bursts per iteration.",
            );
            report.table(self.longest.clone());
        }
        report.data = Some(self.rows.clone());
        Ok(report)
    }
}
