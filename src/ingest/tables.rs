//! Writes the tables of one run, a range of threads to each worker and each file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use indicatif::ProgressBar;
use rustc_hash::FxHashMap;

use super::builder::{Builder, Writers};
use super::messages::{self, Outbox};
use super::tally::Presence;
use crate::Result;
use crate::columnar::{constant, ints, longs};
use crate::formats::Trace;
use crate::lake::{DataFile, Files, RunCounter, Staging, Table};
use crate::model::{Definitions, SetAside, hash};
use crate::runtime::spill::Bins;
use crate::runtime::{parallel_map, progress};

/// A table is cut into about this many files, as far as the two bounds below allow.
const TARGET_RANGES: usize = 32;
/// Of the input that goes into one file.
const MIN_RANGE_BYTES: usize = 8 << 20;
const MAX_RANGE_BYTES: usize = 512 << 20;

/// What was built from one range of threads.
struct Built {
    bursts: DataFile,
    events: DataFile,
    partitions: Option<DataFile>,
    /// For each counter.
    presence: Vec<Presence>,
    set_aside: SetAside,
}

/// Adds the number of values to each of `counters`, and to `set_aside` what could not be used.
pub(super) fn write(
    staging: &Staging,
    run: &str,
    trace: &Trace,
    counters: &mut [RunCounter],
    workers: usize,
    set_aside: &mut SetAside,
) -> Result<Files> {
    let definitions = trace.definitions();
    let halves = Mutex::new(Bins::new(definitions.ranks, super::BIN_BUDGET_BYTES));
    let total_bytes: usize = (0..definitions.threads.len()).map(|thread| trace.size_bytes(thread)).sum();
    let bar = progress::bar(&format!("writing {run}"), Some(total_bytes as u64));
    let mut files = Files::default();
    for built in build(staging, run, trace, counters, &halves, workers, &bar)? {
        files.of_mut(Table::Bursts).push(built.bursts);
        files.of_mut(Table::MpiEvents).push(built.events);
        if let Some(file) = built.partitions {
            files.of_mut(Table::PartitionEvents).push(file);
        }
        for (counter, presence) in counters.iter_mut().zip(built.presence) {
            counter.values += presence.values;
            counter.gaps = counter.gaps.wrapping_add(presence.gaps);
        }
        set_aside.absorb(built.set_aside);
    }
    let halves = halves.into_inner().unwrap_or_else(PoisonError::into_inner);
    for (file, unpaired) in write_messages(staging, run, &halves, definitions.ranks, workers)? {
        files.of_mut(Table::Messages).push(file);
        set_aside.absorb(unpaired);
    }
    files.of_mut(Table::Communicators).push(communicators(staging, run, definitions)?);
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
    trace: &Trace,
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
        let writers = Writers {
            bursts: staging.writer(Table::Bursts.schema(counters))?,
            events: staging.writer(Table::MpiEvents.schema([]))?,
            partitions: staging.writer(Table::PartitionEvents.schema([]))?,
        };
        let mut builder = Builder::new(run, definitions, counters, &members, Outbox::new(halves), writers);
        let mut replay = trace.replay();
        for thread in threads.clone() {
            builder.start_thread(definitions.threads[thread]);
            let unusable = replay.thread(thread, &mut |record| builder.record(record))?;
            builder.set_aside.absorb(unusable);
            builder.end_thread()?;
            bar.inc(sizes[thread] as u64);
        }
        builder.flush()?;
        Ok(Built {
            bursts: builder.bursts.finish()?,
            events: builder.events.finish()?,
            partitions: builder.partitions.finish()?,
            presence: builder.tally.presence,
            set_aside: builder.set_aside,
        })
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
    let columns = [
        ("run", constant(run, members.len())),
        ("communicator", longs(&members, |member| Some(member.communicator))),
        ("rank", ints(&members, |member| Some(member.rank))),
        ("position", ints(&members, |member| Some(member.position))),
    ];
    staging.write(Table::Communicators, &columns)
}
