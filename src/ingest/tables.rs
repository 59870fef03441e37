//! Writes the tables of one run, a range of threads to each worker and each file.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use datafusion::arrow::array::{Int32Array, Int64Array};
use rustc_hash::FxHashMap;

use super::builder::Builder;
use super::columns::constant;
use super::messages::{self, Outbox};
use crate::formats::Trace;
use crate::lake::{DataFile, Files, RunCounter, Staging, Table};
use crate::model::{Definitions, SetAside};
use crate::runtime::parallel_map;
use crate::spill::Bins;
use crate::{Result, hash, progress};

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
    let built = parallel_map(workers, &shares(&sizes), |threads| {
        let writers = [
            staging.writer(Table::Bursts.schema(&*counters))?,
            staging.writer(Table::MpiEvents.schema([]))?,
            staging.writer(Table::PartitionEvents.schema([]))?,
        ];
        let mut builder = Builder::new(run, definitions, &members, Outbox::new(&halves), writers);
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
    let mut files = Files::new();
    for (written, values, dropped) in built {
        for (table, file) in written.into_iter().filter_map(|(table, file)| Some((table, file?))) {
            files.entry(table).or_default().push(file);
        }
        for (counter, (values, gaps)) in counters.iter_mut().zip(values) {
            (counter.values, counter.gaps) = (counter.values + values, counter.gaps.wrapping_add(gaps));
        }
        set_aside.absorb(dropped);
    }
    let halves = halves.into_inner().unwrap_or_else(PoisonError::into_inner);
    let sizes: Vec<usize> = (0..definitions.ranks).map(|rank| halves.size_bytes(rank)).collect();
    let paired = parallel_map(workers, &shares(&sizes), |ranks| {
        let mut writer = staging.writer(Table::Messages.schema([]))?;
        Ok((messages::write(run, &halves, ranks.clone(), &mut writer)?, writer.finish()?))
    })?;
    for (dropped, file) in paired {
        files.entry(Table::Messages).or_default().push(file);
        set_aside.absorb(dropped);
    }
    files.insert(Table::Communicators, vec![communicators(staging, run, definitions)?]);
    if let Trace::Probe(recording) = trace
        && recording.is_profile
    {
        files.insert(Table::CallProfile, vec![super::profile::write(staging, run, &recording.cells)?]);
    }
    Ok(files)
}

/// Cuts a list into ranges of about equal size. They depend on the sizes alone, so any thread count gives the same files.
fn shares(sizes: &[usize]) -> Vec<Range<usize>> {
    let target = (sizes.iter().sum::<usize>() / 32).clamp(8 << 20, 512 << 20);
    let (mut shares, mut start, mut sum) = (Vec::new(), 0, 0);
    for (index, size) in sizes.iter().enumerate() {
        sum += size;
        if sum >= target || index + 1 == sizes.len() {
            shares.push(start..index + 1);
            (start, sum) = (index + 1, 0);
        }
    }
    shares
}

fn communicators(staging: &Staging, run: &str, definitions: &Definitions) -> Result<DataFile> {
    let all = || definitions.communicators.iter();
    let ids: Int64Array = all().flat_map(|(&id, ranks)| std::iter::repeat_n(id, ranks.len())).collect();
    let ranks: Int32Array = all().flat_map(|(_, ranks)| ranks.iter().copied()).collect();
    let positions: Int32Array = all().flat_map(|(_, ranks)| 0..ranks.len() as i32).collect();
    let mut writer = staging.writer(Table::Communicators.schema([]))?;
    writer.write(&[constant(run, ids.len()), Arc::new(ids), Arc::new(ranks), Arc::new(positions)])?;
    writer.finish()
}
