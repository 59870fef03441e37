//! Copies an archive record by record, and adds counters at the borders of its bursts.

use rustc_hash::FxHashMap;

use super::super::chunks::{self, Content};
use super::super::codes::{event, global};
use super::super::{Archive, Trace};
use super::counters::Counters;
use super::{Chunks, Written};
use crate::model::timeline::Burst;
use crate::model::{Counter, Record, ThreadId};
use crate::store::Location;
use crate::{Error, Result};

impl Trace {
    /// Whether a copy would be a valid archive. The original need not be one.
    pub fn can_be_copied(&self) -> bool {
        !self.global.is_irregular
    }
}

/// `next_burst` gives a thread's bursts in order. `counters` are those to add, with their places in a burst's values.
pub(crate) fn copy(
    trace: &Trace,
    target: &Archive,
    counters: Option<Vec<(usize, &Counter)>>,
    mut next_burst: impl FnMut(ThreadId) -> Result<Option<Burst>>,
) -> Result<()> {
    let (anchor, mut written, mut event_counts) = (&trace.anchor, Written::default(), FxHashMap::default());
    let next_id = |kind: u8| trace.global.next_ids.get(&kind).copied().unwrap_or(0);
    let mut counters = counters.map(|counters| Counters::new(counters, next_id(global::METRIC_CLASS)));
    if let Some(counters) = &mut counters {
        for (thread, &location) in trace.global.threads.iter().enumerate() {
            let mut out = Chunks::new(
                written.start(target.file(location, "evt")),
                anchor.event_chunk_bytes,
                anchor.is_big_endian,
            );
            copy_events(trace, thread, counters, &mut out, || next_burst(trace.definitions.threads[thread]))?;
            event_counts.insert(location, out.events);
            out.finish()?;
        }
    }
    for &location in &trace.global.locations {
        for extension in
            ["def", "evt"].into_iter().filter(|&extension| extension == "def" || !event_counts.contains_key(&location))
        {
            copy_file(&trace.archive.file(location, extension), target.file(location, extension), &mut written)?;
        }
    }
    let mut out = Chunks::new(written.start(target.definitions()), anchor.definition_chunk_bytes, anchor.is_big_endian);
    chunks::read(&trace.archive.definitions(), Content::Definitions, anchor.definition_chunk_bytes, |code, fields| {
        if code != global::LOCATION {
            return out.definition(code, fields.bytes);
        }
        let (id, name, kind, count) = (fields.number(), fields.number(), fields.byte(), fields.number());
        let count = event_counts.get(&id).copied().unwrap_or(count);
        out.definition(code, &out.encoder().numbers([id, name]).raw(&[kind]).numbers([count]).raw(fields.bytes).bytes)
    })?;
    let copied = out.records;
    counters.map_or(Ok(()), |counters| {
        counters.define(&mut out, next_id(global::STRING), next_id(global::METRIC_MEMBER))
    })?;
    let content = anchor.with_definitions(anchor.definitions.saturating_add(out.records - copied));
    out.finish()?;
    written.keep(&target.0, content)
}

fn copy_file(from: &Location, to: Location, written: &mut Written) -> Result<()> {
    if from.head()?.is_none() {
        return to.delete();
    }
    let mut upload = written.start(to);
    std::io::copy(&mut from.open()?.0, &mut upload)?;
    upload.finish()
}

fn copy_events(
    trace: &Trace,
    thread: usize,
    counters: &mut Counters,
    out: &mut Chunks,
    mut next_burst: impl FnMut() -> Result<Option<Burst>>,
) -> Result<()> {
    let (file, mut interpreter) = (trace.events(thread), trace.interpreter(thread)?);
    if counters.classes().any(|class| interpreter.local.metrics.global(class) != class) {
        return Err(Error::file(file, "this location maps the ids of metrics that do not exist, so none can be added"));
    }
    counters.start_thread();
    let (mut burst, mut attributes, mut borders) = (next_burst()?, Vec::new(), Vec::new());
    let mut has_begun = false;
    chunks::read(&file, Content::Events, trace.anchor.event_chunk_bytes, |code, fields| {
        let raw = fields.bytes;
        if code == event::ATTRIBUTES {
            attributes = raw.to_vec();
            return Ok(());
        }
        // The reader says where the bursts begin and end, so the samples land exactly where it will look for them.
        interpreter.event(code, fields, &mut |record| match record {
            Record::Enter { .. } => borders.push(true),
            Record::Leave { .. } => borders.push(false),
            _ => {}
        });
        if code == event::TIME {
            return Ok(());
        }
        let starts_thread = out.events == 0 && burst.as_ref().is_some_and(|first| first.prev_call.is_none());
        for is_end in starts_thread.then_some(false).into_iter().chain(borders.drain(..)) {
            if let Some(Burst { values, .. }) = burst.as_ref().filter(|_| is_end == has_begun) {
                counters.sample(out, interpreter.ticks, values, is_end)?;
                has_begun = !is_end;
                if is_end {
                    burst = next_burst()?;
                }
            }
        }
        out.event(interpreter.ticks, code, raw, &std::mem::take(&mut attributes))
    })?;
    burst.filter(|_| has_begun).map_or(Ok(()), |last| counters.sample(out, interpreter.ticks, &last.values, true))
}
