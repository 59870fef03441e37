//! Copies an archive record by record, and adds counters at the borders of its bursts.

use rustc_hash::FxHashMap;

use super::super::chunks::{self, Content};
use super::super::codes::{event, global};
use super::super::{Archive, Trace};
use super::counters::{Border, Counters};
use super::{Chunks, Written};
use crate::model::timeline::Burst;
use crate::model::{Counter, ThreadId, ThreadKind};
use crate::store::Location;
use crate::{Error, Result};

impl Trace {
    /// Whether a copy would be a valid archive. The original need not be one.
    pub fn can_be_copied(&self) -> bool {
        !self.global.is_irregular
    }
}

/// `next_burst` gives a thread's bursts in order. `counters` are those to add, with their places in a burst's values.
/// [`Error::FormatLimit`] says why this archive cannot take them, and nothing is left of the copy then.
pub(crate) fn copy(
    trace: &Trace,
    target: &Archive,
    counters: Option<Vec<(usize, &Counter)>>,
    mut next_burst: impl FnMut(ThreadId) -> Result<Option<Burst>>,
) -> Result<()> {
    let anchor = &trace.anchor;
    let next_id = |kind: u8| trace.global.next_ids.get(&kind).copied().unwrap_or(0);
    let mut counters = counters.map(|counters| Counters::new(counters, next_id(global::METRIC_CLASS)));
    let mut written = Written::default();
    // Of the locations whose events get counters. All other files are copied byte for byte.
    let mut event_counts = FxHashMap::default();
    if let Some(counters) = &mut counters {
        for (thread, &location) in trace.global.threads.iter().enumerate() {
            let own = &trace.definitions.threads[thread];
            if own.kind != ThreadKind::Cpu {
                continue;
            }
            let upload = written.start(target.file(location, "evt"));
            let mut out = Chunks::new(upload, anchor.event_chunk_bytes, anchor.is_big_endian);
            copy_events(trace, thread, counters, &mut out, || next_burst(own.id))?;
            event_counts.insert(location, out.events);
            out.finish()?;
        }
    }
    for &location in &trace.global.locations {
        copy_file(&trace.archive.file(location, "def"), target.file(location, "def"), &mut written)?;
        if !event_counts.contains_key(&location) {
            copy_file(&trace.archive.file(location, "evt"), target.file(location, "evt"), &mut written)?;
        }
    }
    let mut out = Chunks::new(written.start(target.definitions()), anchor.definition_chunk_bytes, anchor.is_big_endian);
    copy_definitions(trace, &event_counts, &mut out)?;
    let copied = out.records;
    if let Some(counters) = counters {
        counters.define(&mut out, next_id(global::STRING), next_id(global::METRIC_MEMBER))?;
    }
    let added = out.records - copied;
    out.finish()?;
    written.keep(&target.0, anchor.with_definitions(anchor.definitions.saturating_add(added)))
}

/// Copies the global definitions, with new counts of events for some locations.
fn copy_definitions(trace: &Trace, event_counts: &FxHashMap<u64, u64>, out: &mut Chunks) -> Result<()> {
    let file = trace.archive.definitions();
    chunks::read(&file, Content::Definitions, trace.anchor.definition_chunk_bytes, |code, fields| {
        if code != global::LOCATION {
            return out.definition(code, fields.bytes);
        }
        let id = fields.number();
        let name = fields.number();
        let kind = fields.byte();
        let old_count = fields.number();
        let count = event_counts.get(&id).copied().unwrap_or(old_count);
        let location = out.encoder().numbers([id, name]).byte(kind).number(count).raw(fields.bytes);
        out.definition(code, &location.bytes)
    })?;
    Ok(())
}

fn copy_file(from: &Location, to: Location, written: &mut Written) -> Result<()> {
    if from.head()?.is_none() {
        return to.delete();
    }
    let mut upload = written.start(to);
    let (mut input, _size) = from.open()?;
    std::io::copy(&mut input, &mut upload)?;
    upload.finish()
}

fn copy_events(
    trace: &Trace,
    thread: usize,
    counters: &mut Counters,
    out: &mut Chunks,
    mut next_burst: impl FnMut() -> Result<Option<Burst>>,
) -> Result<()> {
    let file = trace.events(thread);
    let local = trace.local(thread)?;
    if counters.classes().any(|class| local.metrics.global(class) != class) {
        return Err(Error::FormatLimit(format!("{file} maps the ids that the added metrics would have")));
    }
    counters.start_thread();
    let mut burst = next_burst()?;
    let mut expected = Border::Begin;
    let mut attributes = Vec::new();
    let mut ticks = 0;
    // Writes the samples of the borders up to a time, before the first event that is not earlier.
    let mut sample_up_to = |time_ns: i64, ticks: u64, out: &mut Chunks| -> Result<()> {
        while let Some(own) = &burst {
            let (border_ns, following) = match expected {
                Border::Begin => (own.begin_ns, Border::End),
                Border::End => (own.end_ns, Border::Begin),
            };
            if border_ns > time_ns {
                break;
            }
            counters.sample(out, ticks, &own.values, expected)?;
            if expected == Border::End {
                burst = next_burst()?;
            }
            expected = following;
        }
        Ok(())
    };
    chunks::read(&file, Content::Events, trace.anchor.event_chunk_bytes, |code, fields| match code {
        event::TIME => {
            ticks = fields.fixed(8);
            sample_up_to(trace.nanoseconds(local.corrected(ticks)), ticks, out)
        }
        event::ATTRIBUTES => {
            attributes = fields.bytes.to_vec();
            Ok(())
        }
        _ => out.event(ticks, code, fields.bytes, &std::mem::take(&mut attributes)),
    })?;
    sample_up_to(i64::MAX, ticks, out)
}
