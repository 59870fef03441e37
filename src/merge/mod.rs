//! Matches every run to the base, and writes `matches` and `merged`. `docs/matching.md` explains the method.
//!
//! The matching itself is in `sql/survey/` and `sql/match/`. This module loads the rows, and orders the stages.

mod align;
mod anchors;
mod combine;
mod epochs;
mod estimate;
pub(crate) mod held_out;
mod offer;
mod overlap;
mod pairing;
mod plan;
mod rows;
#[cfg(feature = "cluster")]
pub(crate) mod shares;
mod survey;
pub(crate) mod twins;
mod unit;

use std::ops::Range;

use self::combine::{Layout, origin_of};
use self::offer::Origin;
use self::plan::Plan;
use self::unit::Unit;
use crate::engine::Sheet;
use crate::ingest::{self, IngestOptions};
use crate::lake::{DataFile, Files, Lake, Manifest, Merge, Run, Staging, Table, Transaction};
use crate::output::{Cell, Report};
use crate::runtime::parallel_map;
use crate::{Error, Result, progress};

/// The bursts in a unit of work. It is fixed, so that neither threads nor memory can change a result.
const UNIT_BURSTS: u64 = 1 << 16;
/// What a worker needs for one unit.
pub(crate) const WORKER_BYTES: u64 = 320 << 20;
/// What it needs for each burst of a longer one.
const BURST_BYTES: u64 = 1800;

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
    /// Leave NULL where a burst has no twin
    #[arg(long)]
    pub no_estimate: bool,
    /// Merge runs that seem to be of different programs
    #[arg(long)]
    pub force: bool,
}

/// Ingests the traces and merges all runs of the lake, in one commit: a failure leaves the lake as it was.
pub fn merge(lake: &Lake, options: &MergeOptions) -> Result<Report> {
    if options.ingest.traces.is_empty() {
        lake.snapshot()?.require_lake()?;
    }
    let (transaction, staged) = ingest::stage(lake, &options.ingest)?;
    let (merge, mut report) = lake.with_snapshot(|snapshot| {
        let mut manifest = snapshot.manifest.clone();
        staged.apply(&mut manifest)?;
        merge_runs(lake, &transaction, &manifest, options)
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

fn merge_runs(
    lake: &Lake,
    transaction: &Transaction,
    manifest: &Manifest,
    options: &MergeOptions,
) -> Result<(Merge, Report)> {
    let base = options.base.as_ref().map(|name| manifest.run(name)?.require_events()).transpose()?.or(manifest.base());
    let base =
        base.ok_or_else(|| Error::Refused("the lake has no traced runs; name the traces to merge".to_owned()))?;
    let runs = manifest.traced_runs();
    if let Some(empty) = runs.iter().find(|run| run.rows(Table::Bursts) == 0) {
        return Err(Error::Refused(format!(
            "the run {} holds no bursts to match; leave it out, or remove it",
            empty.name
        )));
    }
    let bar = progress::bar("comparing the runs", None);
    let plan = Plan::new(lake, base, &runs, options, &[])?;
    drop(bar);
    let (layout, units) = (Layout::new(&plan), epochs::units(&plan.epochs, UNIT_BURSTS));
    let done = do_units(&plan, &layout, &transaction.staging, &units, !options.no_estimate)?;
    let (mut files, mut totals) = (Files::new(), vec![Coverage::default(); 1 + plan.partners.len()]);
    for (written, coverage) in done {
        for (table, file) in written {
            // A table needs one file for its schema, and no other empty one.
            let kept = files.entry(table).or_default();
            if file.rows > 0 || kept.is_empty() {
                kept.push(file);
            }
        }
        totals
            .iter_mut()
            .flatten()
            .flatten()
            .zip(coverage.iter().flatten().flatten())
            .for_each(|(total, part)| *total += part);
    }
    let anchors =
        plan.partners.iter().filter_map(|p| Some((p.member.run.name.clone(), p.anchor.as_ref()?.column.clone())));
    let merge = Merge {
        base: base.name.clone(),
        runs: runs.iter().map(|run| (run.name.clone(), run.checksum.clone())).collect(),
        estimate: !options.no_estimate,
        force: options.force,
        chosen_anchors: options.anchor.clone(),
        anchors: anchors.collect(),
        families: layout.families,
        warnings: plan.warnings.iter().cloned().chain(runs.iter().filter_map(Run::rounding)).collect(),
        files,
    };
    let runs = std::iter::once(base).chain(plan.partners.iter().map(|partner| partner.member.run));
    let report = summary(lake, &merge, runs.zip(totals).collect())?;
    Ok((merge, report))
}

/// The files that a unit wrote, and its coverage.
type Done = ([(Table, DataFile); 3], Vec<Coverage>);

fn do_units(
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
    Ok((layout.write(staging, &unit)?, coverage(&unit)?))
}

/// For each [`Origin`], the base's bursts and their useful time.
type Coverage = [[f64; 2]; 4];

/// The base's coverage of its own counters, then each partner's of the base.
fn coverage(unit: &Unit) -> Result<Vec<Coverage>> {
    let useful = unit.base.stored.integers("useful_ns")?;
    let tally = |origin: &dyn Fn(usize) -> Origin| {
        let mut coverage = Coverage::default();
        for (id, &useful_ns) in useful.values().iter().enumerate() {
            let [bursts, time] = &mut coverage[origin(id) as usize];
            (*bursts, *time) = (*bursts + 1.0, *time + useful_ns as f64);
        }
        coverage
    };
    let own = tally(&|id| unit.own.iter().map(|offer| offer.origins[id]).max().unwrap_or(Origin::Measured));
    Ok(std::iter::once(own)
        .chain(unit.matches.iter().map(|matches| tally(&|id| origin_of(matches.methods[id]))))
        .collect())
}

fn summary(lake: &Lake, merge: &Merge, mut runs: Vec<(&Run, Coverage)>) -> Result<Report> {
    let (mut report, base) = (Report::default(), runs[0].0);
    runs[1..].sort_by_key(|(run, _)| &run.name);
    let (bursts, counters) = (base.rows(Table::Bursts), merge.counters().count());
    let plural = if runs.len() == 1 { "" } else { "s" };
    report.text(format!(
        "Merged {} run{plural} into {bursts} bursts with {counters} counters. The base is {}.",
        runs.len(),
        base.name
    ));
    let rows = runs.iter().map(|(run, coverage)| {
        let share = |origin: Origin, by: usize| {
            Cell::percent(coverage[origin as usize][by], coverage.iter().map(|c| c[by]).sum())
        };
        let matched = |by| if run.name == base.name { Cell::Float(100.0) } else { share(Origin::Matched, by) };
        let counters: Vec<&str> = run.counters.iter().map(|counter| counter.column.as_str()).collect();
        let anchor = merge.anchors.get(&run.name).map_or("", String::as_str);
        vec![
            run.name.as_str().into(),
            counters.join(" ").into(),
            anchor.into(),
            matched(0),
            matched(1),
            share(Origin::Estimated, 1),
        ]
    });
    report.rows(&["run", "counters", "anchor", "bursts_matched_%", "time_matched_%", "time_estimated_%"], rows)?;
    let place = crate::output::shell_word(&lake.root.to_string());
    report.text(format!(
        "Next:\n  burstlake validate --lake {place}\n  burstlake report --lake {place} -o report.html\n  \
         burstlake sql --lake {place} 'SELECT * FROM merged LIMIT 10'"
    ));
    Ok(report)
}
