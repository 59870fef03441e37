//! Matches every run to the base, and writes `matches` and `merged`. `docs/matching.md` explains the method.
//!
//! A merge has four steps, and their SQL is in `sql/survey/`, `sql/match/` and `sql/verdict/`:
//!
//! 1. [`plan`] surveys each run against the base.
//! 2. [`unit`] takes a range of the base's epochs through the [`stages`], and [`combine`] writes its rows.
//! 3. [`votes`] holds the runs against each other. If one is outvoted, step 2 is done again without its values.
//! 4. [`verdict`] judges the whole.

mod agreement;
mod align;
mod candidate;
mod choice;
mod cohorts;
mod combine;
mod epochs;
mod estimate;
mod evidence;
pub(crate) mod held_out;
mod layout;
mod matches;
mod moved;
mod nature;
mod overlap;
mod pairing;
mod plan;
mod repeatability;
mod rows;
#[cfg(feature = "cluster")]
pub(crate) mod shares;
mod shift;
mod stages;
mod summary;
mod survey;
mod tally;
pub(crate) mod twins;
mod unit;
mod verdict;
mod votes;
mod warnings;

use std::ops::Range;

use self::layout::Layout;
use self::plan::Plan;
use self::tally::Tally;
use self::votes::Votes;
use crate::ingest::{self, IngestOptions};
use crate::lake::{DataFile, Files, Lake, Manifest, Merge, Run, Staging, Table};
use crate::output::Report;
use crate::runtime::parallel_map;
use crate::{Error, Result, progress};

/// A reading with this confidence is sure: it counts in `consensus` and in votes, and can be lent as an anchor.
pub(crate) const SURE: f64 = 0.9;
/// The bursts in a unit of work. It is fixed, so that neither threads nor memory can change a result.
const UNIT_BURSTS: u64 = 1 << 16;
/// What a worker needs for one unit.
pub(crate) const WORKER_BYTES: u64 = 320 << 20;
/// What it needs for each burst of a longer one.
const BURST_BYTES: u64 = 2000;

/// What to merge, and how.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct MergeOptions {
    /// The traces to ingest first.
    #[command(flatten)]
    pub ingest: IngestOptions,
    /// The run whose bursts become the rows [default: the last merge's base, or the first run]
    #[arg(long, value_name = "RUN")]
    pub base: Option<String>,
    /// Match by this shared counter [default: the one that repeats best]
    #[arg(long, value_name = "COUNTER", value_delimiter = ',')]
    pub anchor: Vec<String>,
    /// Leave this run in the lake and out of the merge
    #[arg(long, value_name = "RUN")]
    pub exclude: Vec<String>,
    /// Leave NULL where a burst has no twin
    #[arg(long)]
    pub no_estimate: bool,
    /// Merge runs that seem to be of different programs
    #[arg(long)]
    pub force: bool,
}

/// Ingests the traces and merges all runs of the lake, in one commit: a failure leaves the lake as it was.
pub fn merge(lake: &Lake, options: &MergeOptions) -> Result<Report> {
    if let Some(base) = options.base.as_ref().filter(|base| options.exclude.contains(base)) {
        return Err(Error::Usage(format!("{base} cannot be both the base and left out")));
    }
    if options.ingest.traces.is_empty() {
        lake.snapshot()?.require_lake()?;
    }
    let (transaction, staged) = ingest::stage(lake, &options.ingest)?;
    let (merge, mut report) = lake.with_snapshot(|snapshot| {
        let mut manifest = snapshot.manifest.clone();
        staged.apply(&mut manifest)?;
        merge_runs(lake, &transaction.staging, &manifest, options)
    })?;
    let committed = transaction.commit(|manifest| {
        manifest.merge = Some(merge.clone());
        staged.apply(manifest)
    })?;
    report.warnings = [staged.warnings, merge.warnings, committed.warnings].concat();
    report.warnings.extend(committed.snapshot.manifest.staleness());
    report.warnings.dedup();
    Ok(report)
}

/// The runs to merge, and the place of the base among them.
fn choose_runs(manifest: &Manifest, options: &MergeOptions) -> Result<(Vec<Run>, usize)> {
    for name in &options.exclude {
        manifest.run(name)?;
    }
    let mut runs = manifest.traced_runs();
    if runs.is_empty() {
        return Err(Error::Refused("the lake has no traced runs; name the traces to merge".to_owned()));
    }
    runs.retain(|run| !options.exclude.contains(&run.name));
    if runs.is_empty() {
        return Err(Error::Refused("--exclude leaves no run to merge".to_owned()));
    }
    if let Some(empty) = runs.iter().find(|run| run.rows(Table::Bursts) == 0) {
        let name = &empty.name;
        return Err(Error::Refused(format!("the run {name} holds no bursts to match; leave it out with --exclude")));
    }
    let named = options.base.as_ref().map(|name| manifest.run(name)?.require_events()).transpose()?;
    let base = named.or(manifest.base()).and_then(|base| runs.iter().position(|run| run.name == base.name));
    Ok((runs, base.unwrap_or(0)))
}

fn merge_runs(lake: &Lake, staging: &Staging, manifest: &Manifest, options: &MergeOptions) -> Result<(Merge, Report)> {
    let (runs, base) = choose_runs(manifest, options)?;
    let bar = progress::bar("comparing the runs", None);
    let mut plan = Plan::new(lake, &runs[base], &runs, options, &[])?;
    let mut warnings = plan.warnings.clone();
    if let Some(former) = manifest.base().filter(|run| options.base.is_none() && options.exclude.contains(&run.name)) {
        let (former, base) = (&former.name, &runs[base].name);
        warnings
            .push(format!("the base {former} is left out, so {base} is the base from now on; --base chooses another"));
    }
    for member in plan.members() {
        warnings.extend(warnings::unread_ranks(lake, member.run)?);
        warnings.extend(member.run.rounding());
    }
    drop(bar);

    let mut layout = Layout::new(&plan);
    let (mut files, mut tally) = do_units(&plan, &layout, staging, !options.no_estimate)?;
    plan.votes = Votes::count(&plan, &layout, &tally)?;
    if plan.votes.change_rows() {
        layout = Layout::new(&plan);
        (files, tally) = do_units(&plan, &layout, staging, !options.no_estimate)?;
    }
    warnings.extend(plan.votes.warnings.iter().cloned());
    warnings.extend(verdict::other_work(&plan, &layout, &tally).into_iter().map(|found| found.warning));

    let anchors = plan
        .partners
        .iter()
        .filter_map(|partner| Some((partner.member.run.name.clone(), partner.relation.anchor_column()?.to_owned())));
    let excluded = manifest.runs.iter().map(|run| &run.name).filter(|name| options.exclude.contains(name));
    let merge = Merge {
        base: runs[base].name.clone(),
        runs: runs.iter().map(|run| (run.name.clone(), run.checksum.clone())).collect(),
        estimate: !options.no_estimate,
        force: options.force,
        chosen_anchors: options.anchor.clone(),
        anchors: anchors.collect(),
        verdict: Some(verdict::judge(&plan, &layout, &tally)?),
        families: layout.families,
        warnings,
        excluded: excluded.cloned().collect(),
        outvoted: plan.votes.outvoted.clone(),
        files,
    };
    let report = summary::summary(lake, &merge, plan.members().map(|member| member.run).zip(&tally.runs).collect())?;
    Ok((merge, report))
}

/// The files that a unit wrote, and what it counted.
type Done = ([(Table, DataFile); 3], Tally);

fn do_units(plan: &Plan, layout: &Layout, staging: &Staging, estimate: bool) -> Result<(Files, Tally)> {
    let (mut files, mut tally) = (Files::new(), Tally::default());
    for (written, counted) in do_each(plan, layout, staging, &epochs::units(&plan.epochs, UNIT_BURSTS), estimate)? {
        for (table, file) in written {
            // A table needs one file for its schema, and no other empty one.
            let kept = files.entry(table).or_default();
            if file.rows > 0 || kept.is_empty() {
                kept.push(file);
            }
        }
        tally.add(counted);
    }
    Ok((files, tally))
}

fn do_each(
    plan: &Plan,
    layout: &Layout,
    staging: &Staging,
    units: &[Range<usize>],
    estimate: bool,
) -> Result<Vec<Done>> {
    #[cfg(feature = "cluster")]
    if plan.lake.settings.cluster.is_some() {
        let _bar = progress::bar("matching on the cluster", None);
        return shares::hand_out(plan, staging, units, estimate);
    }
    let bar = progress::bar("matching", Some(units.len() as u64));
    parallel_map(plan.workers(), units, |epochs| {
        do_unit(plan, layout, staging, epochs, estimate).inspect(|_| bar.inc(1))
    })
}

fn do_unit(plan: &Plan, layout: &Layout, staging: &Staging, epochs: &Range<usize>, estimate: bool) -> Result<Done> {
    let unit = unit::match_unit(plan, epochs.clone(), estimate)?;
    let combined = combine::combine(layout, &unit, &plan.votes)?;
    Ok((combine::write(layout, staging, &unit, &combined)?, Tally::of(plan, layout, &unit, &combined)?))
}
