//! `waits`: sums up the time that calls spent waiting for other ranks.

use datafusion::arrow::array::RecordBatch;

use super::RunOptions;
use crate::analysis::causality::Causality;
use crate::analysis::waits::{self, Waiting};
use crate::analysis::window::{Window, WindowOptions};
use crate::columnar::BatchExt;
use crate::engine::module;
use crate::lake::{Lake, Run};
use crate::output::Report;
use crate::runtime::progress;
use crate::{Result, Warning};

/// Whose waiting to report.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct WaitsOptions {
    /// The runs.
    #[command(flatten)]
    pub runs: RunOptions,
    /// Also estimate the waiting as for a profile: the time of each call beyond the shortest of its kind and size
    #[arg(long)]
    pub estimate: bool,
    /// The part of each run.
    #[command(flatten)]
    pub window: WindowOptions,
}

/// The result of [`Lake::waits`]. Each table has the longest waits of each run; the view `wait_states` has all.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Waits {
    /// The sums for each run and kind of wait state.
    pub by_kind: RecordBatch,
    /// Who waits, and for whom.
    pub by_rank: RecordBatch,
    /// Where they wait.
    pub by_site: RecordBatch,
    /// For which partitions.
    pub by_partition: RecordBatch,
    /// The possible overlap in each channel of partitioned sends.
    pub overlap: RecordBatch,
    /// The largest estimates of each profile, by rank and call.
    pub estimates: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// The calls in which waiting would not show, with their time. `None` if all runs are profiles.
    pub unanalysed: Option<RecordBatch>,
    /// The longest of those.
    longest_unanalysed: Option<RecordBatch>,
    windows: Vec<String>,
    is_seen: bool,
}

pub(super) fn run(lake: &Lake, options: &WaitsOptions) -> Result<Waits> {
    lake.read(|snapshot| {
        let _bar = progress::bar("finding wait states", None);
        let runs = snapshot.manifest.chosen_runs(&options.runs.runs)?;
        let mut warnings = Vec::new();
        let mut waiting = Vec::new();
        for &run in &runs {
            waiting.push(of_run(lake, run, &options.window, &mut warnings)?);
        }
        warnings.extend(Run::replays(runs.iter().copied()));
        warnings.extend(Run::unseen(runs.iter().copied()));
        let engine = waits::session(snapshot, &waiting)?;
        let has_profile = runs.iter().any(|run| run.is_profile());
        let estimate = options.estimate || has_profile;
        let mut by_kind = engine.collect(&module!("analysis/waits_by_kind").bind("estimate", estimate))?;
        if !estimate {
            by_kind.remove_column(by_kind.schema_ref().index_of("estimate_ns")?);
        }
        let unanalysed = waits::joined(waiting.iter().filter_map(|each| each.unanalysed.as_ref()))?;
        let mut longest_unanalysed = None;
        if let Some(unanalysed) = &unanalysed {
            engine.register_batch("unanalysed", unanalysed)?;
            longest_unanalysed = Some(engine.collect(&module!("analysis/longest_unanalysed"))?);
        }
        // A window would cut transfers in two.
        let overlap = engine.collect(&module!("analysis/overlap_by_channel"))?;
        let overlap = if options.window.is_given() { overlap.slice(0, 0) } else { overlap };
        Ok(Waits {
            by_kind,
            by_rank: engine.collect(&module!("analysis/waits_by_rank"))?,
            by_site: engine.collect(&module!("analysis/waits_by_site"))?,
            by_partition: engine.collect(&module!("analysis/waits_by_partition"))?,
            overlap,
            estimates: engine.collect(&module!("analysis/estimates_by_call").bind("has_profile", has_profile))?,
            warnings,
            unanalysed,
            longest_unanalysed,
            windows: waiting.iter().filter_map(|each| each.window.description.clone()).collect(),
            is_seen: waiting.iter().any(|each| each.is_seen),
        })
    })
}

fn of_run<'a>(lake: &Lake, run: &'a Run, options: &WindowOptions, warnings: &mut Vec<Warning>) -> Result<Waiting<'a>> {
    let window = Window::choose(lake, run, options, warnings)?;
    if run.is_profile() {
        return Ok(Waiting::of_profile(run));
    }
    let causality = Causality::new(lake, run)?;
    warnings.extend(causality.warnings());
    Waiting::of_trace(&causality, window)
}

impl Waits {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        report.lines(&self.windows);
        report.data = Some(self.by_kind.clone());
        let has_polling = self.by_kind.integers("polled_ns")?.iter().flatten().any(|polled_ns| polled_ns > 0);
        let shown = self.by_kind.named_columns().into_iter().filter(|(name, _)| match *name {
            "of_rank_time_%" => false,
            "polled_ns" => has_polling,
            _ => true,
        });
        match (self.by_kind.num_rows(), self.is_seen) {
            (0, true) => report.text("No call waited."),
            (0, false) => report.text("Nothing in the trace shows whether a call waited."),
            _ => report.table(RecordBatch::try_from_iter(shown)?),
        }
        let kinds = self.by_kind.texts("kind")?;
        report.legend(&waits::KINDS, |kind| kinds.iter().flatten().any(|own| own == kind));
        if has_polling {
            report
                .text("polled_ns: the part of wait_ns spent inside failed polls. Time between polls counts as useful.");
        }
        let details = [
            ("Who waits longest, and for whom:", &self.by_rank),
            ("Where:", &self.by_site),
            ("For which partitions:", &self.by_partition),
            ("Possible overlap (the time from the first partition being ready to the last):", &self.overlap),
            ("A profile has only estimates. The largest:", &self.estimates),
        ];
        for (title, rows) in details.into_iter().filter(|(_, rows)| rows.num_rows() > 0) {
            report.text(title);
            report.table(rows.clone());
        }
        if let Some(rows) = self.longest_unanalysed.as_ref().filter(|rows| rows.num_rows() > 0) {
            report.text("Not analysed, so any waiting in these is not counted:");
            report.table(rows.clone());
        }
        Ok(report)
    }
}
