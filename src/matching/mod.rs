//! Matches every run to the base, and writes `matches` and `merged`. `docs/method/matching.md` explains the method.
//!
//! A merge has four steps, and their SQL is in `sql/survey/`, `sql/match/` and `sql/verdict/`:
//!
//! 1. [`survey`] compares each run with the base.
//! 2. [`units`] takes a range of the base's epochs through [`pair`] and [`estimate`], and chooses its values.
//! 3. [`judge`] holds the runs against each other. If one is outvoted, step 2 is done again without its values.
//! 4. [`judge`] gives the verdict on the whole.

mod bursts;
mod estimate;
mod judge;
pub(crate) mod orders;
mod pair;
mod survey;
mod units;
mod work;

use std::ops::Range;

use self::bursts::epochs;
pub(crate) use self::bursts::sizes::UNIT_BURSTS;
#[cfg(feature = "cluster")]
pub(crate) use self::bursts::sizes::WORKER_BYTES;
pub(crate) use self::estimate::candidate::SURE;
pub use self::judge::coverage::MergedRun;
use self::judge::tally::Tally;
use self::judge::{coverage, verdict};
use self::survey::layout::Layout;
use self::survey::outvoted::Votes;
pub(crate) use self::survey::strategy::{Request, Strategy};
use self::survey::warnings;
pub(crate) use self::units::parts::{Part, Wanted, common_units};
use self::work::{Done, do_unit};
use crate::lake::{Files, Manifest, Merge, Run, Staging, Table, Unknown};
use crate::runtime::{parallel_map, progress};
use crate::{Error, Result};

/// The runs to merge, and the place of the base among them.
fn choose_runs<'a>(manifest: &'a Manifest, request: &Request) -> Result<(Vec<&'a Run>, usize)> {
    for name in &request.exclude {
        manifest.run(name)?;
    }
    let mut runs: Vec<&Run> = manifest.traced_runs().collect();
    if runs.is_empty() {
        return Err(Error::Refused("the lake has no traced runs; name the traces to merge".to_owned()));
    }
    runs.retain(|run| !request.exclude.contains(&run.name));
    if runs.is_empty() {
        return Err(Error::Refused("--exclude leaves no run to merge".to_owned()));
    }
    if let Some(empty) = runs.iter().find(|run| run.rows(Table::Bursts) == 0) {
        let name = &empty.name;
        return Err(Error::Refused(format!("the run {name} holds no bursts to match; leave it out with --exclude")));
    }
    let named = request.base.as_ref().map(|name| manifest.run(name)?.require_events()).transpose()?;
    let base = named
        .or(manifest.base_without(&request.exclude))
        .and_then(|base| runs.iter().position(|run| run.name == base.name));
    Ok((runs, base.unwrap_or(0)))
}

/// Stages the tables of a merge of the manifest's runs.
pub(crate) fn merge_runs(staging: &Staging, manifest: &Manifest, request: &Request) -> Result<(Merge, Vec<MergedRun>)> {
    let lake = &staging.lake;
    let (runs, base) = choose_runs(manifest, request)?;
    lake.check(runs.iter().flat_map(|run| run.files.of(Table::Bursts)))?;
    let bar = progress::bar("comparing the runs", None);
    let mut strategy = Strategy::new(lake, runs[base], &runs, request, &[])?;
    let mut warnings = strategy.warnings.clone();
    if request.base.is_none()
        && let Some(former) = manifest.base().filter(|run| request.exclude.contains(&run.name))
    {
        warnings.push(format!(
            "the base {} is left out, so {} is the base from now on; --base chooses another",
            former.name, runs[base].name
        ));
    }
    for member in strategy.members() {
        warnings.extend(warnings::unread_ranks(lake, member.run)?);
        warnings.extend(member.run.rounding().map(String::from));
    }
    warnings.extend(Run::replays([runs[base]]).map(String::from));
    drop(bar);

    let mut layout = Layout::new(&strategy);
    let (mut files, mut tally) = do_units(&strategy, &layout, staging, request.estimate)?;
    strategy.votes = Votes::count(&strategy, &layout, &tally)?;
    if strategy.votes.change_rows() {
        layout = Layout::new(&strategy);
        (files, tally) = do_units(&strategy, &layout, staging, request.estimate)?;
    }
    warnings.extend(strategy.votes.warnings.iter().cloned());
    warnings.extend(verdict::other_work(&strategy, &layout, &tally).into_iter().map(|found| found.warning));

    let anchors = strategy
        .partners
        .iter()
        .filter_map(|partner| Some((partner.member.run.name.clone(), partner.relation.anchor_column()?.to_owned())));
    let excluded = manifest.runs.iter().map(|run| &run.name).filter(|name| request.exclude.contains(name));
    let merge = Merge {
        base: runs[base].name.clone(),
        runs: runs.iter().map(|run| (run.name.clone(), run.checksum.clone())).collect(),
        estimate: request.estimate,
        force: request.force,
        chosen_anchors: request.anchors.clone(),
        anchors: anchors.collect(),
        verdict: serde_json::json!(verdict::judge(&strategy, &layout, &tally)?),
        families: layout.families,
        warnings,
        excluded: excluded.cloned().collect(),
        outvoted: strategy.votes.outvoted.clone(),
        files,
        unknown: Unknown::new(),
    };
    Ok((merge, coverage::of_runs(&strategy, &tally)))
}

fn do_units(strategy: &Strategy, layout: &Layout, staging: &Staging, estimate: bool) -> Result<(Files, Tally)> {
    let mut files = Files::default();
    let mut tally = Tally::default();
    let units = epochs::units(&strategy.lengths(), strategy.scale().bursts(UNIT_BURSTS));
    for (written, counted) in do_each(strategy, layout, staging, &units, estimate)? {
        for (table, file) in written {
            // A table needs one file for its schema, and no other empty one.
            let kept = files.of_mut(table);
            if file.rows > 0 || kept.is_empty() {
                kept.push(file);
            }
        }
        tally.add(counted);
    }
    Ok((files, tally))
}

fn do_each(
    strategy: &Strategy,
    layout: &Layout,
    staging: &Staging,
    units: &[Range<usize>],
    estimate: bool,
) -> Result<Vec<Done>> {
    if let Some(cluster) = strategy.lake.cluster {
        let _bar = progress::bar("matching on the cluster", None);
        return orders::hand_out(cluster, strategy, staging, units, estimate);
    }
    let bar = progress::bar("matching", Some(units.len() as u64));
    parallel_map(strategy.workers(), units, |epochs| {
        let done = do_unit(strategy, layout, staging, epochs, estimate)?;
        bar.inc(1);
        Ok(done)
    })
}
