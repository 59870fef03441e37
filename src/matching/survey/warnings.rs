//! Says what is odd about the runs of a merge, and why.

use super::comparison::{Showing, Survey};
use crate::columnar::BatchExt;
use crate::engine::{listed, module, quoted};
use crate::lake::{Lake, Run, RunCounter, Table};
use crate::matching::bursts::epochs::{Epoch, scan};
use crate::{Error, Result};

/// The share of the longer run's epochs that must be linked.
const MIN_LINKED: f64 = 0.9;
/// Bursts that take this many times as long in one run come from a slower or busier machine.
const NOTABLE_TIME_FACTOR: f64 = 1.25;
/// More would not fit a line.
const MAX_NAMED_RANKS: usize = 8;
/// A factor that needs more is as good as 0.
const MAX_DECIMALS: f64 = 9.0;

/// What a survey has shown.
#[derive(Default)]
pub(crate) struct Findings {
    pub warnings: Vec<String>,
    /// Why equal calls are no proof of equal work, if they are not.
    pub other_work: Option<String>,
}

/// Refuses another program, and finds anything else that is odd.
pub(crate) fn of_pair(
    base: &Run,
    other: &Run,
    their_epochs: &[Epoch],
    survey: &Survey,
    force: bool,
) -> Result<Findings> {
    let both = format!("{} and {}", base.name, other.name);
    if let Some((run, input)) = [other, base].iter().find_map(|run| Some((&run.name, run.changed_input.as_ref()?))) {
        let verdict = format!("{both} had different inputs: {run} did not find {input} as the first run did");
        let cure = "; their values get no confidence, so restore or delete it before each run, as a job script can";
        return Ok(Findings { warnings: vec![format!("{verdict}{cure}")], other_work: Some(verdict) });
    }
    if let Some(evidence) = &survey.overlap.mismatch_reason {
        let verdict = format!("{both} seem to be runs of different programs: {evidence}");
        if !force {
            return Err(Error::Mismatch(verdict + "; pass --force to merge them all the same"));
        }
        return Ok(Findings { warnings: vec![verdict.clone()], other_work: Some(verdict) });
    }
    let mut warnings = Vec::new();
    if survey.overlap.sites_differ {
        warnings.push(format!(
            "{both} have different call sites, as different builds do; they are matched without call sites"
        ));
    }
    let other_threads = (base.threads != other.threads).then(|| {
        let [own, theirs] = [base, other].map(|run| run.cpu_threads());
        format!(
            "{both} have different thread counts ({own} and {theirs} in all), so they share out their work differently"
        )
    });
    let other_input = other_input(base, other, survey).map(|evidence| {
        let cause = if other_threads.is_some() { "differ in their work" } else { "seem to have had different inputs" };
        format!("{both} {cause}: {evidence}")
    });
    warnings.extend(other_threads.iter().chain(&other_input).cloned());
    let other_work = other_threads.or(other_input);
    if other_work.is_some() {
        return Ok(Findings { warnings, other_work });
    }
    warnings.extend(few_links(&both, survey, their_epochs));
    warnings.extend(other_speed(base, other, survey));
    Ok(Findings { warnings, other_work })
}

fn few_links(both: &str, survey: &Survey, their_epochs: &[Epoch]) -> Option<String> {
    let own = survey.links.len();
    let theirs = their_epochs.len();
    let linked = survey.links.iter().flatten().count();
    if linked as f64 >= MIN_LINKED * own.max(theirs) as f64 {
        return None;
    }
    Some(format!(
        "{both} have {own} and {theirs} epochs over all threads, and share {linked}: one began late, was cut short, or had another input"
    ))
}

fn other_speed(base: &Run, other: &Run, survey: &Survey) -> Option<String> {
    let factor = survey.time_factor.filter(|factor| factor.max(1.0 / factor) >= NOTABLE_TIME_FACTOR)?;
    let finding =
        format!("the bursts of {} take {} times as long as those of {}", other.name, times(factor), base.name);
    Some(if survey.shares_work() {
        format!("{finding}, as on another machine; its cycles and times will not fit the base's")
    } else {
        format!("{finding}, and no shared counter tells whether the machine or the work differs")
    })
}

fn other_input(base: &Run, other: &Run, survey: &Survey) -> Option<String> {
    let by_anchor = survey.anchor.as_ref().and_then(|anchor| match anchor.shows {
        Showing::Factor(factor) => Some(factor_of(&anchor.column, &other.name, factor, &base.name)),
        Showing::OtherInput => Some(format!("{} repeats within each run but not between them", anchor.column)),
        Showing::SameWork | Showing::Nothing => None,
    });
    let evidence: Vec<String> = survey.overlap.other_input.iter().cloned().chain(by_anchor).collect();
    (!evidence.is_empty()).then(|| evidence.join(", and "))
}

/// A factor with three digits.
fn times(factor: f64) -> String {
    let decimals = (2.0 - factor.abs().log10().floor()).clamp(0.0, MAX_DECIMALS) as usize;
    format!("{factor:.decimals$}")
}

pub(crate) fn factor_of(counter: &str, run: &str, factor: f64, reference: &str) -> String {
    match factor {
        0.0 => format!("{counter} reads 0 in {run} and not in {reference}"),
        f64::INFINITY => format!("{counter} reads 0 in {reference} and not in {run}"),
        _ => format!("{counter} in {run} is {} times that in {reference}", times(factor)),
    }
}

pub(crate) fn same_traces(runs: &[&Run]) -> Vec<String> {
    let mut all = runs.to_vec();
    all.sort_by_key(|run| (&run.checksum, &run.name));
    let same = all.windows(2).filter(|pair| pair[0].checksum == pair[1].checksum);
    same.map(|same| format!("{} and {} are the same trace, so one adds nothing", same[0].name, same[1].name)).collect()
}

/// Names the ranks of a run that have no reading at all.
pub(crate) fn unread_ranks(lake: &Lake, run: &Run) -> Result<Option<String>> {
    let is_whole = |counter: &RunCounter| counter.values == run.rows(Table::Bursts);
    if run.counters.iter().all(|counter| counter.is_per_node) || run.counters.iter().any(is_whole) {
        return Ok(None);
    }
    let counts: Vec<String> =
        run.counters.iter().map(|counter| format!("count({})", quoted(&counter.column))).collect();
    let ranks = scan(lake, run, &module!("survey/unread").fill("readings", counts.join(" + ")))?.integers("rank")?;
    let named = listed(ranks.values().iter().take(MAX_NAMED_RANKS), i64::to_string);
    let ranks = match ranks.len() {
        0 => return Ok(None),
        1 => format!("rank {named}"),
        2..=MAX_NAMED_RANKS => format!("ranks {named}"),
        count => format!("ranks {named} and {} more", count - MAX_NAMED_RANKS),
    };
    Ok(Some(format!(
        "{} has no counter readings on {ranks}; its counters can only be guessed there, from other ranks",
        run.name
    )))
}
