//! `waits`: sums up the time that calls spent waiting for other ranks.

use datafusion::arrow::array::RecordBatch;

use super::RunOptions;
use crate::Result;
use crate::analysis::waits;
use crate::columnar::BatchExt;
use crate::engine::module;
use crate::lake::Lake;
use crate::output::Report;
use crate::runtime::progress;

/// Whose waiting to report.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct WaitsOptions {
    /// The runs.
    #[command(flatten)]
    pub runs: RunOptions,
    /// Add the estimate that needs only each call's count, sum and minimum
    #[arg(long)]
    pub estimate: bool,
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
    /// The overlap on offer in each channel of partitioned sends.
    pub overlap: RecordBatch,
    /// The largest estimates of each profile, by rank and call.
    pub estimates: RecordBatch,
    /// What the user should know.
    pub warnings: Vec<String>,
}

pub(super) fn run(lake: &Lake, options: &WaitsOptions) -> Result<Waits> {
    lake.read(|snapshot| {
        let _bar = progress::bar("finding wait states", None);
        let runs = snapshot.manifest.chosen_runs(&options.runs.runs)?;
        let mut warnings = Vec::new();
        let engine = waits::analyse(snapshot, &runs, &mut warnings)?;
        let has_profile = runs.iter().any(|run| run.is_profile());
        let estimate = options.estimate || has_profile;
        let mut by_kind = engine.collect(&module!("analysis/waits_by_kind").bind("estimate", estimate))?;
        if !estimate {
            by_kind.remove_column(by_kind.schema_ref().index_of("estimate_ns")?);
        }
        Ok(Waits {
            by_kind,
            by_rank: engine.collect(&module!("analysis/waits_by_rank"))?,
            by_site: engine.collect(&module!("analysis/waits_by_site"))?,
            by_partition: engine.collect(&module!("analysis/waits_by_partition"))?,
            overlap: engine.collect(&module!("analysis/overlap_by_channel"))?,
            estimates: engine.collect(&module!("analysis/estimates_by_call").bind("has_profile", has_profile))?,
            warnings,
        })
    })
}

impl Waits {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        // Programs read the released name, and people a plainer one.
        let plainer = |(name, column)| (if name == "of_rank_time_%" { "share_of_time_%" } else { name }, column);
        report.table(RecordBatch::try_from_iter(self.by_kind.named_columns().into_iter().map(plainer))?);
        report.data = Some(self.by_kind.clone());
        if self.by_kind.num_rows() == 0 {
            report.text("No call waited.");
        }
        let details = [
            ("Who waits longest, and for whom:", &self.by_rank),
            ("Where:", &self.by_site),
            ("For which partitions:", &self.by_partition),
            ("Overlap on offer, from the first partition ready to the last:", &self.overlap),
            ("A profile has only estimates. The largest:", &self.estimates),
        ];
        for (title, rows) in details.into_iter().filter(|(_, rows)| rows.num_rows() > 0) {
            report.text(title);
            report.table(rows.clone());
        }
        Ok(report)
    }
}
