//! Says what a recording lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::counted::Counted;
use super::job::Rank;
use super::records::{Sampling, flag, group};

/// A warning names no more ranks than this.
const MAX_LISTED_RANKS: usize = 8;

fn listed(ranks: &[i32]) -> String {
    let first: Vec<String> = ranks.iter().take(MAX_LISTED_RANKS).map(i32::to_string).collect();
    match ranks.len() {
        1 => format!("rank {}", first[0]),
        ..=MAX_LISTED_RANKS => format!("ranks {}", first.join(", ")),
        count => format!("ranks {} and {} more", first.join(", "), count - MAX_LISTED_RANKS),
    }
}

/// Says which ranks' records are not whole.
pub(super) fn gaps(ranks: &BTreeMap<i32, Rank>, count: i32) -> Vec<String> {
    let mut by_cause = BTreeMap::<&str, Vec<i32>>::new();
    for rank in 0..count {
        let cause = match ranks.get(&rank) {
            None => {
                "left no record; check that every host gets LD_PRELOAD and BURSTLAKE_PROBE, and can see this folder"
            }
            Some(own) if own.header.has(flag::LOST) => {
                "could not go on recording: memory ran out, or the disk lacks room for twice the size of the logs"
            }
            Some(own) if own.header.has(flag::ESCAPED) => {
                "left a call through an error handler that never returned, and no later call was seen"
            }
            Some(own) if own.header.has(flag::ALONE) && !own.header.has(flag::FINALIZED) => {
                "died, or ended by _exit or exec, so its last bursts are missing"
            }
            Some(own) if !own.header.has(flag::FINALIZED) => "died or ended before the end of MPI_Finalize",
            Some(own) if own.is_cut_short => "ended well, but the file system has not delivered the end of the record",
            Some(_) => continue,
        };
        by_cause.entry(cause).or_default().push(rank);
    }
    by_cause.into_iter().map(|(cause, ranks)| format!("{} {cause}", listed(&ranks))).collect()
}

pub(super) fn of_counters(ranks: &BTreeMap<i32, Rank>, counted: &Counted) -> Vec<String> {
    let mut by_fault = BTreeMap::<String, BTreeSet<i32>>::new();
    for (&number, rank) in ranks {
        for fault in &rank.catalog.faults {
            by_fault.entry(fault.explain(counted.name(fault.counter))).or_default().insert(number);
        }
    }
    let describe = |(fault, ranks): (String, BTreeSet<i32>)| {
        format!("a thread of {} lacks counters: {fault}", listed(&Vec::from_iter(ranks)))
    };
    let mut warnings: Vec<String> = by_fault.into_iter().map(describe).collect();
    if warnings.is_empty() {
        warnings.extend(always_zero(ranks, counted));
    }
    warnings.extend(left_out(ranks, counted));
    warnings
}

fn left_out(ranks: &BTreeMap<i32, Rank>, counted: &Counted) -> Option<String> {
    let places: BTreeSet<usize> = ranks.values().flat_map(|rank| &rank.catalog.left_out).copied().collect();
    let names: Vec<&str> = places.into_iter().map(|place| counted.name(place)).collect();
    (!names.is_empty()).then(|| {
        format!(
            "`all` lacks {}: other users or the NMI watchdog hold some of the counters that each needs at once",
            names.join(", ")
        )
    })
}

/// Why a counter of this name might read 0 although its events happen.
fn cause_of_zero(name: &str) -> &'static str {
    if name.starts_with("calls:") {
        ". A function that is inlined has no calls to count"
    } else if name.starts_with("sde:::") {
        ". PAPI accepts a misspelt name of this kind, and reads 0"
    } else if name.starts_with("perf::") {
        ". What happens in the kernel is counted only with :k=1"
    } else {
        ""
    }
}

fn always_zero(ranks: &BTreeMap<i32, Rank>, counted: &Counted) -> Vec<String> {
    let risen_in = |rank: &Rank| rank.counted_with(counted.listed.len(), rank.header.risen_counters);
    let risen: BTreeSet<usize> = ranks.values().flat_map(risen_in).collect();
    let mut by_cause = BTreeMap::<&str, Vec<&str>>::new();
    for name in counted.places.iter().filter(|place| !risen.contains(place)).map(|&place| counted.name(place)) {
        by_cause.entry(cause_of_zero(name)).or_default().push(name);
    }
    by_cause
        .into_iter()
        .map(|(cause, names)| {
            let verb = if names.len() == 1 { "was" } else { "were" };
            format!("{} {verb} 0 throughout{cause}", names.join(", "))
        })
        .collect()
}

pub(super) fn of_strangers(ranks: &BTreeMap<i32, Rank>) -> Option<String> {
    let strangers = |rank: &Rank| rank.catalog.lanes.values().filter(|lane| lane.group == group::STRANGERS).count();
    let crowded: Vec<i32> = ranks.iter().filter(|(_, rank)| strangers(rank) > 1).map(|(&number, _)| number).collect();
    (!crowded.is_empty()).then(|| {
        format!(
            "the last threads of {} were started by a library in a way that does not tell them apart, so their numbers may \
             differ between runs",
            listed(&crowded)
        )
    })
}

/// Why a thread could not be sampled, and the cure.
fn why_not_sampled(error: i32) -> String {
    let cause = std::io::Error::from_raw_os_error(error);
    let cure = match error {
        libc::EMFILE => "raise the hard limit of `ulimit -n`",
        libc::ENOMEM => "raise kernel.perf_event_mlock_kb or `ulimit -l`",
        _ => "it needs kernel.perf_event_paranoid of 2 or less, and a container must allow perf_event_open",
    };
    format!("{cause}; {cure}")
}

pub(super) fn of_sampling(ranks: &BTreeMap<i32, Rank>) -> Vec<String> {
    let all: Vec<(i32, Sampling)> =
        ranks.iter().filter_map(|(&number, rank)| Some((number, rank.catalog.sampling?))).collect();
    let total = |part: fn(&Sampling) -> i64| all.iter().map(|(_, own)| part(own)).fold(0, i64::saturating_add);
    let mut by_error = BTreeMap::<i32, Vec<i32>>::new();
    for (number, own) in all.iter().filter(|(_, own)| own.error != 0) {
        by_error.entry(own.error).or_default().push(*number);
    }
    let refusal = |(error, ranks): (i32, Vec<i32>)| {
        format!("threads of {} lack samples (everything else was recorded): {}", listed(&ranks), why_not_sampled(error))
    };
    let mut warnings: Vec<String> = by_error.into_iter().map(refusal).collect();
    if let lost @ 1.. = total(|own| own.lost) {
        warnings.push(format!("{lost} samples were lost, because the node was too busy to collect them"));
    }
    if let throttled @ 1.. = total(|own| own.throttled) {
        warnings.push(format!(
            "the kernel throttled sampling {throttled} times, and a burst whose counters it stopped has no values; raise \
             kernel.perf_event_max_sample_rate, or pass --no-sampling"
        ));
    }
    if all.iter().any(|(_, own)| own.has_spared_processor != 0) {
        warnings.push(
            "hardware counters were not sampled, because the kernel would stop them; sampling them needs \
             kernel.perf_event_max_sample_rate of 2000 or more, and no cores with nohz_full"
                .to_owned(),
        );
    }
    warnings
}
