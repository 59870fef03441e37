//! `merge`: ingests traces, and matches every run to the base.

use super::{IngestOptions, record};
use crate::columnar::Cell;
use crate::ingest;
use crate::lake::labels::Relabelling;
use crate::lake::{Lake, Manifest, Run, Table, Verdict};
use crate::matching::{self, MergedRun, Request};
use crate::output::Report;
use crate::runtime::{counted, shell_word};
use crate::{Error, Result, Warning, WarningKind};

/// What to merge, and how.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// The traces to ingest first.
    #[command(flatten)]
    pub ingest: IngestOptions,
    /// The run whose bursts become the rows of `merged` [default: the last merge's base, or the first run]
    #[arg(long, value_name = "RUN")]
    pub base: Option<String>,
    /// Match bursts by this counter, which the runs must share [default: the most reproducible one]
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    pub anchor: Vec<String>,
    /// Do not merge this run; it stays in the lake
    #[arg(long, value_name = "RUN")]
    pub exclude: Vec<String>,
    /// Write NULL instead of an estimate where a burst has no match in another run
    #[arg(long)]
    pub no_estimate: bool,
    /// Merge even if the runs seem to come from different programs, builds or inputs
    #[arg(long)]
    pub force: bool,
}

/// The result of [`Lake::merge`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Merged {
    /// The run whose bursts are the rows of `merged`.
    pub base: String,
    /// How many rows that is.
    pub bursts: u64,
    /// The columns of the counters in `merged`.
    pub counters: Vec<String>,
    /// The base, and then the others by name.
    pub runs: Vec<MergedRun>,
    /// The runs that were left out.
    pub excluded: Vec<String>,
    /// How far the merge can be trusted.
    pub verdict: Verdict,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    /// As the user named it.
    lake: String,
}

pub(super) fn run(lake: &Lake, options: &MergeOptions) -> Result<Merged> {
    if options.force {
        return run_without(lake, options, |_| false);
    }
    let strangers = lake.with_snapshot(|snapshot| {
        let manifest = &snapshot.manifest;
        let named = options.base.as_ref().and_then(|name| manifest.run(name).ok());
        let base = named.or(manifest.base_without(&options.exclude));
        base.map_or(Ok(Vec::new()), |base| record::of_other_experiments(lake, manifest, base))
    })?;
    let unnamed = strangers.into_iter().filter(|stranger| !options.exclude.contains(&stranger.run));
    let (names, warnings): (Vec<String>, Vec<Warning>) = unnamed.map(|own| (own.run.clone(), own.warning())).unzip();
    let mut merged = run_without(lake, options, |run| names.contains(&run.name))?;
    merged.warnings.extend(warnings);
    Ok(merged)
}

/// Also leaves out the runs that `is_stranger` marks, which other writers may be adding meanwhile.
pub(super) fn run_without(lake: &Lake, options: &MergeOptions, is_stranger: impl Fn(&Run) -> bool) -> Result<Merged> {
    if let Some(base) = options.base.as_ref().filter(|base| options.exclude.contains(base)) {
        return Err(Error::Usage(format!("{base} cannot be both the base and left out")));
    }
    let labels = Relabelling::parse(&options.ingest.labels)?;
    if options.ingest.traces.is_empty() {
        lake.snapshot()?.require_lake()?;
    }
    let excluded = |manifest: &Manifest| -> Vec<String> {
        let strangers = manifest.traced_runs().filter(|run| is_stranger(run)).map(|run| &run.name);
        options.exclude.iter().chain(strangers).cloned().collect()
    };
    let (mut transaction, staged) = ingest::stage(lake, &options.ingest.traces, options.ingest.allowed())?;
    let (merge, runs) = lake.with_snapshot(|snapshot| {
        let mut manifest = snapshot.manifest.clone();
        staged.apply(&mut manifest)?;
        let request = Request {
            base: options.base.clone(),
            anchors: options.anchor.clone(),
            exclude: excluded(&manifest),
            estimate: !options.no_estimate,
            force: options.force,
        };
        matching::merge_runs(&transaction.staging, &manifest, &request)
    })?;
    let committed = transaction.commit(|manifest| {
        let mut merge = merge.clone();
        let added: Vec<String> = excluded(manifest).into_iter().filter(|name| !merge.excluded.contains(name)).collect();
        merge.excluded.extend(added);
        manifest.merge = Some(merge);
        labels.apply(manifest);
        staged.apply(manifest)
    })?;
    let of_merge = WarningKind::Matching.each(&merge.warnings).chain(merge.unreliability());
    // A trace that this command has ingested has had that warning already.
    let unseen = committed.snapshot.manifest.unseen_in_merge().into_iter();
    let of_merge: Vec<Warning> = of_merge.chain(unseen.filter(|warning| !staged.warnings.contains(warning))).collect();
    let warnings = committed.warnings_after(staged.warnings.into_iter().chain(of_merge).collect());
    Ok(Merged {
        bursts: committed.snapshot.manifest.table(Table::Merged).rows(),
        counters: merge.counters().map(|counter| counter.column.clone()).collect(),
        runs,
        verdict: merge.verdict(),
        base: merge.base,
        excluded: merge.excluded,
        warnings,
        lake: lake.root.to_string(),
    })
}

impl Merged {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::saying(self.headline(), &self.warnings);
        let rows = self.runs.iter().map(|run| {
            vec![
                run.name.as_str().into(),
                run.counters.join(" ").into(),
                run.anchor.clone().unwrap_or_default().into(),
                Cell::percent(run.bursts_matched),
                Cell::percent(run.time_matched),
                Cell::percent(run.time_estimated),
            ]
        });
        report.rows(&["run", "counters", "anchor", "bursts_matched_%", "time_matched_%", "time_estimated_%"], rows)?;
        report.text(self.verdict.lines().join("\n"));
        report.text(self.next_steps());
        Ok(report)
    }

    fn headline(&self) -> String {
        let Self { base, bursts, .. } = self;
        let runs = counted(self.runs.len(), "run");
        let counters = counted(self.counters.len(), "counter");
        let mut text = format!("Merged {runs} into {bursts} bursts with {counters}. The base is {base}.");
        if !self.excluded.is_empty() {
            text += &format!(" Left out: {}.", self.excluded.join(", "));
        }
        text
    }

    fn next_steps(&self) -> String {
        let lake = shell_word(&self.lake);
        let mut lines = vec!["Next:".to_owned()];
        if self.runs.len() > 1 && !self.counters.is_empty() {
            lines.push(format!("  burstlake validate --lake {lake}"));
        }
        lines.push(format!("  burstlake report --lake {lake} -o report.html"));
        lines.push(format!("  burstlake sql --lake {lake} 'SELECT * FROM merged LIMIT 10'"));
        lines.join("\n")
    }
}
