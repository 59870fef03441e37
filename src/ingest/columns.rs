//! Arrow builders for the rows of `bursts` and `mpi_events`.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, DictionaryArray, Float64Array, Int32Array, Int32Builder, Int64Builder, StringArray,
};
use datafusion::arrow::datatypes::Int32Type;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::model::{CallKind, Collective, Counter, Label, ThreadId};

/// Rows gather up to this many before they are encoded, which keeps them in the processor's cache.
pub(super) const BATCH_ROWS: usize = 8192;

/// The texts of a dictionary column.
#[derive(Default)]
pub(super) struct Dictionary {
    keys: FxHashMap<u64, i32>,
    texts: Vec<String>,
    array: Option<ArrayRef>,
}

impl Dictionary {
    #[inline]
    pub fn key(&mut self, label: &Label) -> i32 {
        *self.keys.entry(label.hash).or_insert_with(|| {
            self.texts.push(label.text.clone());
            self.array = None;
            self.texts.len() as i32 - 1
        })
    }

    fn column(&mut self, keys: &mut Int32Builder) -> Result<ArrayRef> {
        let values = self.array.get_or_insert_with(|| Arc::new(StringArray::from_iter_values(&self.texts)));
        Ok(Arc::new(DictionaryArray::try_new(take_i32(keys), values.clone())?))
    }
}

/// A column that holds one text in every row.
pub(crate) fn constant(text: &str, rows: usize) -> ArrayRef {
    Arc::new(DictionaryArray::<Int32Type>::new(vec![0; rows].into(), Arc::new(StringArray::from(vec![text]))))
}

fn take_i32(builder: &mut Int32Builder) -> Int32Array {
    std::mem::replace(builder, Int32Builder::with_capacity(BATCH_ROWS)).finish()
}

fn ints(builder: &mut Int32Builder) -> ArrayRef {
    Arc::new(take_i32(builder))
}

fn longs(builder: &mut Int64Builder) -> ArrayRef {
    Arc::new(std::mem::replace(builder, Int64Builder::with_capacity(BATCH_ROWS)).finish())
}

/// The call on one side of a burst. The default is no call.
#[derive(Clone, Copy, Default)]
pub(super) struct Side {
    pub call: Option<i32>,
    pub site: Option<i32>,
    /// A hash of the call's name and site.
    pub place: u64,
    /// The sum of a hash for each peer with its tag, or a hash of the communicator's members.
    pub peers: u64,
    pub bytes: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Burst {
    pub seq: i64,
    pub begin_ns: i64,
    pub end_ns: i64,
    pub useful_ns: i64,
    pub prev: Side,
    pub next: Side,
    pub next_call_seq: Option<i64>,
    pub epoch: i64,
    pub epoch_seq: i64,
    pub failed_polls: i64,
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub seq: i64,
    pub kind: CallKind,
    pub enter_ns: i64,
    pub exit_ns: Option<i64>,
    pub side: Side,
    pub details: Collective,
    pub failed_polls: i64,
}

#[derive(Default)]
pub(super) struct Columns {
    pub calls: Dictionary,
    pub sites: Dictionary,
    pub bursts: BurstColumns,
    pub events: EventColumns,
}

#[derive(Default)]
pub(super) struct BurstColumns {
    pub rows: usize,
    ints: [Int32Builder; 8],
    longs: [Int64Builder; 12],
    /// Filled when a burst ends, ahead of the other columns, which wait for the end of the call.
    pub counters: Vec<Int64Builder>,
}

#[derive(Default)]
pub(super) struct EventColumns {
    pub rows: usize,
    ints: [Int32Builder; 6],
    longs: [Int64Builder; 7],
}

impl Columns {
    #[inline]
    pub fn push_burst(&mut self, id: ThreadId, burst: &Burst, signature: u64) {
        let BurstColumns { rows, ints, longs, .. } = &mut self.bursts;
        let [rank, thread, prev_call, next_call, prev_site, next_site, prev_peers, next_peers] = ints;
        let [seq, begin, end, duration, useful, call_seq, epoch, epoch_seq, hash, prev_bytes, next_bytes, polls] =
            longs;
        rank.append_value(id.rank);
        thread.append_value(id.thread);
        seq.append_value(burst.seq);
        begin.append_value(burst.begin_ns);
        end.append_value(burst.end_ns);
        duration.append_value(burst.end_ns - burst.begin_ns);
        useful.append_value(burst.useful_ns);
        prev_call.append_option(burst.prev.call);
        next_call.append_option(burst.next.call);
        prev_site.append_option(burst.prev.site);
        next_site.append_option(burst.next.site);
        call_seq.append_option(burst.next_call_seq);
        epoch.append_value(burst.epoch);
        epoch_seq.append_value(burst.epoch_seq);
        hash.append_value(signature as i64);
        prev_peers.append_value(burst.prev.peers as i32);
        next_peers.append_value(burst.next.peers as i32);
        prev_bytes.append_option(burst.prev.bytes);
        next_bytes.append_option(burst.next.bytes);
        polls.append_value(burst.failed_polls);
        *rows += 1;
    }

    pub fn take_bursts(&mut self, run: &str, counters: &[Counter]) -> Result<Vec<ArrayRef>> {
        let [rank, thread, prev_call, next_call, prev_site, next_site, prev_peers, next_peers] = &mut self.bursts.ints;
        let [seq, begin, end, duration, useful, call_seq, epoch, epoch_seq, hash, prev_bytes, next_bytes, polls] =
            self.bursts.longs.each_mut().map(longs);
        let mut columns = vec![constant(run, std::mem::take(&mut self.bursts.rows)), ints(rank), ints(thread)];
        columns.extend([
            seq,
            begin,
            end,
            duration,
            useful,
            self.calls.column(prev_call)?,
            self.calls.column(next_call)?,
        ]);
        columns.extend([
            self.sites.column(prev_site)?,
            self.sites.column(next_site)?,
            call_seq,
            epoch,
            epoch_seq,
            hash,
        ]);
        columns.extend([ints(prev_peers), ints(next_peers), prev_bytes, next_bytes, polls]);
        for (builder, counter) in self.bursts.counters.iter_mut().zip(counters) {
            let bits = longs(builder);
            let as_floats = || Float64Array::new(bits.to_data().buffers()[0].clone().into(), bits.nulls().cloned());
            columns.push(if counter.is_float { Arc::new(as_floats()) } else { bits });
        }
        Ok(columns)
    }

    #[inline]
    pub fn push_event(&mut self, id: ThreadId, event: &Event) {
        let [rank, thread, call, kind, site, root] = &mut self.events.ints;
        let [seq, enter, exit, communicator, sent, received, polls] = &mut self.events.longs;
        rank.append_value(id.rank);
        thread.append_value(id.thread);
        seq.append_value(event.seq);
        call.append_option(event.side.call);
        kind.append_value(event.kind as i32);
        enter.append_value(event.enter_ns);
        exit.append_option(event.exit_ns);
        site.append_option(event.side.site);
        communicator.append_option(event.details.communicator);
        root.append_option(event.details.root);
        sent.append_option(event.details.bytes_sent);
        received.append_option(event.details.bytes_received);
        polls.append_value(event.failed_polls);
        self.events.rows += 1;
    }

    pub fn take_events(&mut self, run: &str) -> Result<Vec<ArrayRef>> {
        let [rank, thread, call, kind, site, root] = &mut self.events.ints;
        let [seq, enter, exit, communicator, sent, received, polls] = self.events.longs.each_mut().map(longs);
        let kind =
            Arc::new(DictionaryArray::try_new(take_i32(kind), Arc::new(StringArray::from(CallKind::NAMES.to_vec())))?);
        let run = constant(run, std::mem::take(&mut self.events.rows));
        let (call, site) = (self.calls.column(call)?, self.sites.column(site)?);
        Ok(vec![
            run,
            ints(rank),
            ints(thread),
            seq,
            call,
            kind,
            enter,
            exit,
            site,
            communicator,
            ints(root),
            sent,
            received,
            polls,
        ])
    }
}
