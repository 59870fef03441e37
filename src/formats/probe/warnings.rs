//! Says what a recording lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::job::Rank;
use super::records::flag;
use crate::model::Counter;

/// A warning names no more ranks than this.
const MAX_LISTED_RANKS: usize = 8;
const MAX_UNCOUNTED_SHARE: f64 = 0.1;
/// MPI's own threads use less than this on a rank, and still much of a program that does next to no work.
const MIN_UNCOUNTED_NS: f64 = 20e6;

fn listed(ranks: &[i32]) -> String {
    let first: Vec<String> = ranks.iter().take(MAX_LISTED_RANKS).map(i32::to_string).collect();
    match ranks.len() {
        1 => format!("rank {}", first[0]),
        ..=MAX_LISTED_RANKS => format!("ranks {}", first.join(", ")),
        count => format!("ranks {} and {} more", first.join(", "), count - MAX_LISTED_RANKS),
    }
}

/// Says which ranks' records are not whole. With `only_ours`, it passes over those for which the program is to blame.
pub(super) fn gaps(ranks: &BTreeMap<i32, Rank>, count: i32, only_ours: bool) -> Vec<String> {
    let mut by_cause = BTreeMap::<&str, Vec<i32>>::new();
    for rank in 0..count {
        let cause = match ranks.get(&rank).map(|rank| rank.header) {
            None => {
                "left no record, as on a host that does not get LD_PRELOAD and BURSTLAKE_PROBE or lacks this folder"
            }
            Some(header) if header.has(flag::LOST) => "could not go on recording, for lack of disk space or memory",
            Some(header) if !header.has(flag::FINALIZED) && !only_ours => {
                "died or ended before the end of MPI_Finalize"
            }
            Some(_) => continue,
        };
        by_cause.entry(cause).or_default().push(rank);
    }
    by_cause.into_iter().map(|(cause, ranks)| format!("{} {cause}", listed(&ranks))).collect()
}

pub(super) fn of_counters(ranks: &BTreeMap<i32, Rank>, counters: &[Counter]) -> Vec<String> {
    let mut by_fault = BTreeMap::<String, BTreeSet<i32>>::new();
    for (&number, rank) in ranks {
        for fault in &rank.faults {
            let name = counters.get(fault.counter).map_or("a counter", |counter| &counter.name);
            by_fault.entry(fault.explain(name)).or_default().insert(number);
        }
    }
    let describe = |(fault, ranks): (String, BTreeSet<i32>)| {
        format!("a thread of {} has no counters: {fault}", listed(&Vec::from_iter(ranks)))
    };
    let mut warnings: Vec<String> = by_fault.into_iter().map(describe).collect();
    if warnings.is_empty() {
        warnings.extend(always_zero(ranks, counters));
    }
    warnings.extend(other_threads(ranks));
    warnings
}

fn always_zero(ranks: &BTreeMap<i32, Rank>, counters: &[Counter]) -> Option<String> {
    let risen = ranks.values().fold(0, |risen, rank| risen | rank.header.risen_counters);
    let flat = counters.iter().enumerate().filter(|(place, _)| risen & (1 << place) == 0);
    let names: Vec<&str> = flat.map(|(_, counter)| counter.name.as_str()).collect();
    let names = (!names.is_empty()).then(|| names.join(", "))?;
    Some(format!(
        "{names} never rose above 0. So does a misspelt sde::: name, a function that was inlined, and an event of the \
         kernel without :k=1"
    ))
}

fn other_threads(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    let times = || ranks.values().filter_map(|rank| rank.cpu_time);
    let process_ns: f64 = times().map(|time| time.process_ns as f64).sum();
    let counted_ns: f64 = times().map(|time| time.counted_ns as f64).sum();
    let uncounted_ns = process_ns - counted_ns;
    let share = uncounted_ns / process_ns;
    // In tens, so that the runs of a series give one warning.
    let percent = 10.0 * (10.0 * share).round();
    (share > MAX_UNCOUNTED_SHARE && uncounted_ns > MIN_UNCOUNTED_NS * ranks.len() as f64).then(|| {
        format!(
            "threads that never call MPI used about {percent}% of the processor time outside MPI, and their work is in \
             no counter"
        )
    })
}
