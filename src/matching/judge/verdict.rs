//! Judges a merge by what its units counted. `docs/confidence.md` has the rules.

use super::tally::{RunTally, Tally, Total};
use crate::Result;
use crate::engine::RIGHT_SHARE;
use crate::lake::{Judgement, Run, Shares, Verdict, percent};
use crate::matching::survey::layout::Layout;
use crate::matching::survey::strategy::{Partner, Strategy};
use crate::matching::survey::warnings::factor_of;
use crate::matching::units::combine::{CHANCE_STEPS, rounded};
use crate::model::nature::Nature;

// Shares of the base's useful time between calls.
/// This much must be expected to be right for single bursts to be trusted.
const NEARLY_ALL: f64 = 0.95;
/// Where this much is, a shared counter's total differs because it spins.
const MOSTLY: f64 = 0.8;
/// This much must be confirmed by a shared counter.
const CONFIRMED: f64 = 0.9;
/// So much may lack a value, or lie at sites with other work, and sums are still of use.
const MAX_LOST: f64 = 0.1;
/// So much may be refuted where no shared counter checks the totals, and so much where one does.
const MAX_REFUTED_UNCHECKED: f64 = 0.2;
const MAX_REFUTED: f64 = 0.5;
/// So much may lie in epochs that a run lacks, where its totals check nothing.
const MAX_UNLINKED: f64 = 0.2;
/// A common factor in less is worth no warning.
const NOTABLE: f64 = 0.02;

/// How far a total may differ between `merged` and a run.
pub(crate) const MAX_TOTAL_DIFFERENCE: f64 = 0.1;
/// A total counts if this share of the bursts have a value.
const COMPLETE: f64 = 0.9;

const ADVICE: &str = "record PAPI_TOT_INS in every run, or another counter of work";

/// A run that did more or less than the base at some sites.
pub(crate) struct OtherWork {
    run: usize,
    share: f64,
    pub warning: String,
}

/// What the survey, which looks at the runs as a whole, has not already found.
pub(crate) fn other_work(strategy: &Strategy, layout: &Layout, tally: &Tally) -> Vec<OtherWork> {
    let mut found = Vec::new();
    for (run, partner) in (1..).zip(&strategy.partners) {
        let base = &layout.names[0];
        let name = &layout.names[run];
        let heaviest = tally.runs[run].factors.iter().max_by(|a, b| a.1.useful_ns.total_cmp(&b.1.useful_ns));
        let Some((column, factor)) = heaviest.filter(|_| partner.relation.other_work.is_none()) else { continue };
        let share = factor.useful_ns / tally.time.all;
        if share >= NOTABLE && !strategy.votes.is_outvoted(name) {
            let evidence = factor_of(column, name, (factor.weighted_log / factor.useful_ns).exp(), base);
            let warning =
                format!("{base} and {name} disagree at sites that hold {} of the time: {evidence}", percent(share));
            found.push(OtherWork { run, share, warning });
        }
    }
    found
}

pub(crate) fn judge(strategy: &Strategy, layout: &Layout, tally: &Tally) -> Result<Verdict> {
    let time = &tally.time;
    let step = 1.0 / CHANCE_STEPS;
    // Rounding must not turn some into none, or nearly all into all.
    let share = |part: f64| match part / time.all {
        share if share > 0.0 && share < 1.0 => rounded(share).clamp(step, 1.0 - step),
        share => rounded(share),
    };
    let shares = Shares { right: share(time.right), estimated: share(time.estimated), missing: share(time.missing) };
    let (judgement, reason) = judgement(strategy, layout, tally);
    Ok(Verdict {
        judgement,
        reason,
        shares: (time.all > 0.0).then_some(shares),
        counters: strategy.votes.counter_verdicts(layout, &tally.readings)?,
    })
}

fn judgement(strategy: &Strategy, layout: &Layout, tally: &Tally) -> (Judgement, String) {
    let time = &tally.time;
    let base = &layout.names[0];
    let because = |judgement, reason: &str| (judgement, reason.to_owned());
    if strategy.votes.is_outvoted(base) {
        return because(Judgement::Unreliable, &format!("the other runs outvote the base, {base}"));
    }
    let exported = strategy.members().map(|member| member.run).find(|run| run.was_exported);
    let is_borrowed = layout.givers.iter().any(|givers| givers[0].run > 0);
    if !is_borrowed && tally.runs.iter().all(|run| !run.has_lent) {
        if let Some(run) = exported {
            return (Judgement::Unchecked, from_export(run));
        }
        let reason = if layout.families.is_empty() {
            "no counter was recorded"
        } else {
            "no value is from another run or estimated"
        };
        return because(Judgement::Measured, reason);
    }
    if time.all <= 0.0 {
        return because(Judgement::Unchecked, "no compute time lies between two calls");
    }
    let is_nearly_all_right = time.right >= NEARLY_ALL * time.all;
    let uncounted = lenders(strategy, tally).find(|(partner, _)| !partner.relation.shares_work());
    let is_confirmed = time.confirmed >= CONFIRMED * time.all && uncounted.is_none() && exported.is_none();
    if is_nearly_all_right && is_confirmed {
        let reason = match strategy.partners.is_empty() {
            true => "a counter that was read throughout confirms the estimates",
            false if lenders(strategy, tally).any(|(partner, _)| partner.relation.is_witnessed()) => {
                "the replays agree on a counter of work, and made the same calls as the base, which lacks it"
            }
            false => "a shared counter confirms the pairs that hold nearly all the time",
        };
        return because(Judgement::Trusted, reason);
    }
    let has_stranger = lenders(strategy, tally).any(|(partner, _)| partner.relation.shares_nothing());
    let difference = total_difference(layout, tally);
    let max_refuted = if has_stranger { MAX_REFUTED_UNCHECKED } else { MAX_REFUTED };
    if !is_nearly_all_right && let Some(reason) = objection(strategy, layout, tally, max_refuted, difference) {
        return (Judgement::Unreliable, reason);
    }
    if let Some((partner, _)) = lenders(strategy, tally).find(|(_, run)| run.unplaced_ns > MAX_LOST * time.all) {
        let name = &partner.member.run.name;
        let reason = format!("{base} and {name} do not hold the same steps, and nothing says which step is which");
        return (Judgement::Unchecked, reason);
    }
    if let Some(run) = exported {
        return (Judgement::Unchecked, from_export(run));
    }
    if let Some((partner, run)) = uncounted {
        return (Judgement::Unchecked, uncounted_work(base, partner, run));
    }
    let unchecked = if strategy.partners.is_empty() {
        "no second reading checks the estimates, and those from other ranks are only guesses"
    } else if is_nearly_all_right {
        "nothing speaks against the pairs, and no shared counter confirms enough of them"
    } else if difference.is_none() {
        "the runs have no whole totals to compare; trust a burst only where its confidence is high"
    } else {
        return because(Judgement::SumsOnly, "the totals agree, and single bursts only where their confidence is high");
    };
    because(Judgement::Unchecked, unchecked)
}

fn from_export(run: &Run) -> String {
    format!("{} is an exported merge, and its values may be matched or estimated; use the lake it came from", run.name)
}

/// The partners that gave values, each with what was counted for it.
fn lenders<'a>(strategy: &'a Strategy, tally: &'a Tally) -> impl Iterator<Item = (&'a Partner<'a>, &'a RunTally)> {
    strategy.partners.iter().zip(&tally.runs[1..]).filter(|(_, run)| run.has_lent)
}

/// Why nothing says how much work a run did. Cycles confirm which bursts are twins, but more work looks like a slower
/// machine to them.
fn uncounted_work(base: &str, partner: &Partner, run: &RunTally) -> String {
    let name = &partner.member.run.name;
    let relation = &partner.relation;
    if relation.shares_nothing() {
        return format!("{base} and {name} share no counter that could confirm the pairs; {ADVICE}");
    }
    let shared =
        relation.anchor_column().into_iter().chain(relation.shared.iter().map(|shared| shared.column.as_str()));
    for (column, total) in shared.filter_map(|column| Some((column, run.totals.get(column)?))) {
        let factor = total.in_run / total.in_merged;
        if factor.is_finite() && (factor - 1.0).abs() > RIGHT_SHARE {
            let evidence = factor_of(column, name, factor, base);
            return format!("{evidence}, and no shared counter tells whether the machine or the work differs");
        }
    }
    format!("no counter that {base} and {name} share tells how much work they did; {ADVICE}")
}

/// What speaks against the merge, if anything does.
fn objection(
    strategy: &Strategy,
    layout: &Layout,
    tally: &Tally,
    max_refuted: f64,
    difference: Option<TotalDifference>,
) -> Option<String> {
    let time = &tally.time;
    if let Some(reason) = lenders(strategy, tally).find_map(|(partner, _)| partner.relation.other_work.clone()) {
        return Some(reason);
    }
    let at_sites = other_work(strategy, layout, tally).into_iter();
    if let Some(found) = at_sites.filter(|found| tally.runs[found.run].has_lent).find(|found| found.share > MAX_LOST) {
        return Some(found.warning);
    }
    if strategy.votes.is_lent_value_disputed {
        return Some("runs disagree on a counter, and no majority says which is right".to_owned());
    }
    if time.missing > MAX_LOST * time.all {
        let mut outvoted = layout.names.iter().enumerate().filter(|(_, name)| strategy.votes.is_outvoted(name));
        return Some(match outvoted.find(|&(run, _)| !layout.only_in(run).is_empty()) {
            Some((run, name)) => format!("{name} is outvoted, and no other run has {}", layout.only_in(run).join(", ")),
            None => format!("{} of the compute time lacks a value", percent(time.missing / time.all)),
        });
    }
    let is_short = |(_, run): &(&String, &RunTally)| run.has_lent && run.unlinked_ns > MAX_UNLINKED * time.all;
    if let Some((name, run)) = layout.names.iter().zip(&tally.runs).find(is_short) {
        return Some(format!(
            "{name} lacks the epochs that hold {} of the compute time",
            percent(run.unlinked_ns / time.all)
        ));
    }
    if time.refuted > max_refuted * time.all {
        let share = percent(time.refuted / time.all);
        return Some(format!("in {share} of the compute time, the bursts that the calls pair did other work"));
    }
    let TotalDifference { share, column, run } = difference.filter(|found| found.share.abs() > MAX_TOTAL_DIFFERENCE)?;
    let side = if share > 0.0 { "above" } else { "below" };
    Some(format!("the total of {column} is {} {side} that in {run}", percent(share.abs())))
}

#[derive(Clone, Copy)]
struct TotalDifference<'a> {
    share: f64,
    column: &'a str,
    run: &'a str,
}

/// The counter whose total in `merged` differs most from that in a run that gave values. `None` if one has gaps.
fn total_difference<'a>(layout: &'a Layout, tally: &Tally) -> Option<TotalDifference<'a>> {
    let is_complete = |total: &Total| total.values as f64 >= COMPLETE * total.bursts as f64;
    let mut largest: Option<TotalDifference> = None;
    for (counter, givers) in layout.counters_with_givers() {
        let column = counter.column.as_str();
        if givers[0].run == 0 && tally.time.right >= MOSTLY * tally.time.all {
            continue;
        }
        // Misses and cycles differ between runs anyway, so they are held only against the run that gave them.
        if Nature::of(column) != Nature::Work && givers.len() > 1 {
            continue;
        }
        for giver in givers.iter().filter(|giver| giver.run > 0 && tally.runs[giver.run].has_lent) {
            let total = tally.runs[giver.run].totals.get(column).filter(|total| is_complete(total))?;
            let share = (total.in_merged - total.in_run) / total.in_run.abs().max(1.0);
            if largest.is_none_or(|known| share.abs() > known.share.abs()) {
                largest = Some(TotalDifference { share, column, run: &layout.names[giver.run] });
            }
        }
    }
    largest
}
