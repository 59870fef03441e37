//! Writes the tables of one run, a range of threads to each worker and each file.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::messages::{self, Outbox};
use crate::Result;
use crate::columnar::{constant, ints, longs};
use crate::formats::Trace;
use crate::lake::{DataFile, Files, RunCounter, Staging, Table};
use crate::model::{Definitions, SetAside, hash};
use crate::runtime::spill::Bins;
use crate::runtime::{parallel_map, progress};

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
    let hash_members =
        |ranks: &Vec<i32>| ranks.iter().fold(0u64, |sum, &rank| sum.wrapping_add(hash::add(0, rank as u64)));
    let members: FxHashMap<i64, u64> =
        definitions.communicators.iter().map(|(&id, ranks)| (id, hash_members(ranks))).collect();
    let halves = Mutex::new(Bins::new(definitions.ranks, super::BIN_BUDGET_BYTES));
    let sizes: Vec<usize> = (0..definitions.threads.len()).map(|thread| trace.size_bytes(thread)).collect();
    let bar = progress::bar(&format!("writing {run}"), Some(sizes.iter().sum::<usize>() as u64));
    let built = parallel_map(workers, &even_ranges(&sizes), |threads| {
        let writers = [
            staging.writer(Table::Bursts.schema(&*counters))?,
            staging.writer(Table::MpiEvents.schema([]))?,
            staging.writer(Table::PartitionEvents.schema([]))?,
        ];
        let mut builder = Builder::new(run, definitions, counters, &members, Outbox::new(&halves), writers);
        let mut replay = trace.replay();
        for thread in threads.clone() {
            builder.start_thread(definitions.threads[thread]);
            let unusable = replay.thread(thread, &mut |record| builder.record(record))?;
            builder.set_aside.absorb(unusable);
            builder.end_thread()?;
            bar.inc(sizes[thread] as u64);
        }
        builder.flush()?;
        let files = [
            (Table::Bursts, Some(builder.bursts.finish()?)),
            (Table::MpiEvents, Some(builder.events.finish()?)),
            (Table::PartitionEvents, builder.partitions.finish()?),
        ];
        Ok((files, builder.tally.values, builder.set_aside))
    })?;
    let mut files = Files::default();
    for (written, values, dropped) in built {
        for (table, file) in written.into_iter().filter_map(|(table, file)| Some((table, file?))) {
            files.of_mut(table).push(file);
        }
        for (counter, (values, gaps)) in counters.iter_mut().zip(values) {
            (counter.values, counter.gaps) = (counter.values + values, counter.gaps.wrapping_add(gaps));
        }
        set_aside.absorb(dropped);
    }
    let halves = halves.into_inner().unwrap_or_else(PoisonError::into_inner);
    let sizes: Vec<usize> = (0..definitions.ranks).map(|rank| halves.size_bytes(rank)).collect();
    let paired = parallel_map(workers, &even_ranges(&sizes), |ranks| {
        let mut writer = staging.writer(Table::Messages.schema([]))?;
        Ok((messages::write(run, &halves, ranks.clone(), &mut writer)?, writer.finish()?))
    })?;
    for (dropped, file) in paired {
        files.of_mut(Table::Messages).push(file);
        set_aside.absorb(dropped);
    }
    files.of_mut(Table::Communicators).push(communicators(staging, run, definitions)?);
    if let Trace::Probe(recording) = trace
        && recording.is_profile
    {
        files.of_mut(Table::CallProfile).push(super::profile::write(staging, run, &recording.cells)?);
    }
    Ok(files)
}

/// Cuts a list into ranges of about equal size. They depend on the sizes alone, so any thread count gives the same files.
fn even_ranges(sizes: &[usize]) -> Vec<Range<usize>> {
    let target = (sizes.iter().sum::<usize>() / 32).clamp(8 << 20, 512 << 20);
    let (mut even_ranges, mut start, mut sum) = (Vec::new(), 0, 0);
    for (index, size) in sizes.iter().enumerate() {
        sum += size;
        if sum >= target || index + 1 == sizes.len() {
            even_ranges.push(start..index + 1);
            (start, sum) = (index + 1, 0);
        }
    }
    even_ranges
}

fn communicators(staging: &Staging, run: &str, definitions: &Definitions) -> Result<DataFile> {
    let mut members = Vec::new();
    for (&id, ranks) in &definitions.communicators {
        members.extend(ranks.iter().zip(0..).map(|(&rank, position)| (id, rank, position)));
    }
    let columns = [
        ("run", constant(run, members.len())),
        ("communicator", longs(&members, |&(id, ..)| Some(id))),
        ("rank", ints(&members, |&(_, rank, _)| Some(rank))),
        ("position", ints(&members, |&(.., position)| Some(position))),
    ];
    staging.write(Table::Communicators, &columns)
}
