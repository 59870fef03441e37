//! Writes the tables of one run, a range of threads to each worker and each file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;
use rustc_hash::FxHashMap;

use super::builder::{Builder, Findings};
use super::messages::{self, Outbox};
use super::places::Places;
use super::tally::Presence;
use crate::Result;
use crate::columnar::{constant, ints, longs, texts};
use crate::formats::Trace;
use crate::lake::{DataFile, Files, RunCounter, Staging, Table};
use crate::model::{Definitions, SetAside, Thread, hash};
use crate::runtime::spill::Bins;
use crate::runtime::{parallel_map, progress};

/// A table is cut into about this many files, as far as the two bounds below allow.
const TARGET_RANGES: usize = 32;
/// Of the input that goes into one file.
const MIN_RANGE_BYTES: usize = 8 << 20;
const MAX_RANGE_BYTES: usize = 512 << 20;

/// What was built from one range of threads.
struct Built {
    files: [(Table, Option<DataFile>); 6],
    /// For each counter.
    presence: Vec<Presence>,
    is_in_regions: Vec<bool>,
    findings: Findings,
}

/// Adds the number of values to each of `counters`, and drops those that an OTF2 archive defines but never samples.
pub(super) fn write(
    staging: &Staging,
    run: &str,
    (trace, places): (&Trace, &Places),
    counters: &mut Vec<RunCounter>,
    workers: usize,
    findings: &mut Findings,
) -> Result<Files> {
    let definitions = trace.definitions();
    let halves = Mutex::new(Bins::new(definitions.ranks, super::BIN_BUDGET_BYTES));
    let total_bytes: usize = (0..definitions.threads.len()).map(|thread| trace.size_bytes(thread)).sum();
    let bar = progress::bar(&format!("writing {run}"), Some(total_bytes as u64));
    let mut files = Files::default();
    let mut is_in_regions = vec![false; counters.len()];
    for built in build(staging, run, (trace, places), counters, &halves, workers, &bar)? {
        for (table, file) in built.files {
            if let Some(file) = file {
                files.of_mut(table).push(file);
            }
        }
        for (place, (counter, presence)) in counters.iter_mut().zip(built.presence).enumerate() {
            counter.values += presence.values;
            counter.gaps = counter.gaps.wrapping_add(presence.gaps);
            is_in_regions[place] |= built.is_in_regions[place];
        }
        findings.absorb(built.findings);
    }
    let mut is_in_regions = is_in_regions.into_iter();
    counters
        .retain(|counter| is_in_regions.next() == Some(true) || counter.values > 0 || counter.paraver_type.is_some());
    let halves = halves.into_inner().unwrap_or_else(PoisonError::into_inner);
    for (file, unpaired) in write_messages(staging, run, &halves, definitions.ranks, workers)? {
        files.of_mut(Table::Messages).push(file);
        findings.set_aside.absorb(unpaired);
    }
    files.of_mut(Table::Communicators).push(communicators(staging, run, definitions)?);
    files.of_mut(Table::Threads).push(threads(staging, run, definitions)?);
    if !places.loops.is_empty() {
        let columns = super::loops::columns(run, &Vec::from_iter(&places.loops));
        files.of_mut(Table::Loops).push(staging.write(Table::Loops, &columns)?);
    }
    if let Trace::Probe(recording) = trace
        && recording.is_profile
    {
        files.of_mut(Table::CallProfile).push(super::profile::write(staging, run, &recording.cells)?);
    }
    Ok(files)
}

/// Replays every thread, and leaves the halves of its messages in `halves`.
fn build(
    staging: &Staging,
    run: &str,
    (trace, places): (&Trace, &Places),
    counters: &[RunCounter],
    halves: &Mutex<Bins>,
    workers: usize,
    bar: &ProgressBar,
) -> Result<Vec<Built>> {
    let definitions = trace.definitions();
    let members: FxHashMap<i64, u64> =
        definitions.communicators.iter().map(|(&id, ranks)| (id, hash_members(ranks))).collect();
    let sizes: Vec<usize> = (0..definitions.threads.len()).map(|thread| trace.size_bytes(thread)).collect();
    parallel_map(workers, &even_ranges(&sizes), |threads| {
        let mut builder = Builder::new(staging, run, definitions, counters, &members, places, Outbox::new(halves))?;
        let mut replay = trace.replay();
        for thread in threads.clone() {
            builder.start_thread(&definitions.threads[thread]);
            let unusable = replay.thread(thread, &mut |record| builder.record(record))?;
            builder.findings.set_aside.absorb(unusable);
            builder.end_thread()?;
            bar.inc(sizes[thread] as u64);
        }
        builder.flush()?;
        let files = [
            (Table::Bursts, Some(builder.bursts.finish()?)),
            (Table::MpiEvents, Some(builder.events.finish()?)),
            (Table::Regions, builder.regions.writer.finish_unless_empty()?),
            (Table::Samples, builder.samples.writer.finish_unless_empty()?),
            (Table::CollectiveRequests, builder.requests.writer.finish_unless_empty()?),
            (Table::PartitionEvents, builder.partitions.writer.finish_unless_empty()?),
        ];
        let is_in_regions = builder.regions.counters.has_values;
        Ok(Built { files, presence: builder.tally.presence, is_in_regions, findings: builder.findings })
    })
}

/// The same in any order of the ranks.
fn hash_members(ranks: &[i32]) -> u64 {
    ranks.iter().map(|&rank| hash::add(0, rank as u64)).fold(0, u64::wrapping_add)
}

/// A file for each range of senders, with a count of its halves that have no partner.
fn write_messages(
    staging: &Staging,
    run: &str,
    halves: &Bins,
    ranks: usize,
    workers: usize,
) -> Result<Vec<(DataFile, SetAside)>> {
    let sizes: Vec<usize> = (0..ranks).map(|rank| halves.size_bytes(rank)).collect();
    parallel_map(workers, &even_ranges(&sizes), |senders| {
        let mut writer = staging.writer(Table::Messages.schema([]))?;
        let unpaired = messages::write(run, halves, senders.clone(), &mut writer)?;
        let file = writer.finish()?;
        Ok((file, unpaired))
    })
}

/// Cuts a list into ranges of about equal size. They depend on the sizes alone, so any thread count gives the same files.
fn even_ranges(sizes: &[usize]) -> Vec<Range<usize>> {
    let target = (sizes.iter().sum::<usize>() / TARGET_RANGES).clamp(MIN_RANGE_BYTES, MAX_RANGE_BYTES);
    let mut ranges = Vec::new();
    let mut start = 0;
    let mut sum = 0;
    for (index, size) in sizes.iter().enumerate() {
        sum += size;
        if sum >= target || index + 1 == sizes.len() {
            ranges.push(start..index + 1);
            start = index + 1;
            sum = 0;
        }
    }
    ranges
}

/// A row of `communicators`.
struct Member {
    communicator: i64,
    rank: i32,
    position: i32,
}

fn communicators(staging: &Staging, run: &str, definitions: &Definitions) -> Result<DataFile> {
    let mut members = Vec::new();
    for (&communicator, ranks) in &definitions.communicators {
        members.extend(ranks.iter().zip(0..).map(|(&rank, position)| Member { communicator, rank, position }));
    }
    let side = |member: &Member| {
        let first_side = *definitions.first_sides.get(&member.communicator)?;
        Some(i32::from(member.position as usize >= first_side))
    };
    let columns = [
        ("run", constant(run, members.len())),
        ("communicator", longs(&members, |member| Some(member.communicator))),
        ("rank", ints(&members, |member| Some(member.rank))),
        ("position", ints(&members, |member| Some(member.position))),
        ("side", ints(&members, side)),
    ];
    staging.write(Table::Communicators, &columns)
}

fn threads(staging: &Staging, run: &str, definitions: &Definitions) -> Result<DataFile> {
    let mut threads: Vec<&Thread> = definitions.threads.iter().chain(&definitions.readers).collect();
    threads.sort_by_key(|thread| thread.id);
    let columns = [
        ("run", constant(run, threads.len())),
        ("rank", ints(&threads, |thread| Some(thread.id.rank))),
        ("thread", ints(&threads, |thread| Some(thread.id.thread))),
        ("node", texts(&threads, |thread| thread.node.as_deref())),
        ("kind", texts(&threads, |thread| Some(thread.kind.name()))),
    ];
    staging.write(Table::Threads, &columns)
}
