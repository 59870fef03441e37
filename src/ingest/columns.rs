//! The rows of `bursts` and `mpi_events`, and their way into Arrow arrays.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, DictionaryArray, Float64Array, PrimitiveArray, StringArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, Int32Type, Int64Type};
use rustc_hash::FxHashMap;

use crate::model::{CallKind, Collective, Counter, Label, ThreadId};
use crate::{Result, hash};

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
        self.keys.get(&label.hash).copied().unwrap_or_else(|| self.add(label))
    }

    #[cold]
    fn add(&mut self, label: &Label) -> i32 {
        let key = self.texts.len() as i32;
        self.keys.insert(label.hash, key);
        self.texts.push(label.text.clone());
        self.array = None;
        key
    }

    fn column<R>(&mut self, rows: &[R], key: impl Fn(&R) -> Option<i32>) -> Result<ArrayRef> {
        let values = self.array.get_or_insert_with(|| Arc::new(StringArray::from_iter_values(&self.texts)));
        Ok(Arc::new(DictionaryArray::try_new(gather::<Int32Type, R>(rows, key), values.clone())?))
    }
}

/// A column that holds one text in every row.
pub(crate) fn constant(text: &str, rows: usize) -> ArrayRef {
    Arc::new(DictionaryArray::<Int32Type>::new(vec![0; rows].into(), Arc::new(StringArray::from(vec![text]))))
}

#[inline]
fn gather<T: ArrowPrimitiveType, R>(rows: &[R], value: impl Fn(&R) -> Option<T::Native>) -> PrimitiveArray<T> {
    let (mut values, mut validity) = (Vec::with_capacity(rows.len()), Vec::with_capacity(rows.len().div_ceil(64)));
    for rows in rows.chunks(64) {
        let mut unknown = 0u64;
        values.extend(rows.iter().map(|row| {
            let value = value(row);
            unknown = unknown >> 1 | u64::from(value.is_none()) << 63;
            value.unwrap_or_default()
        }));
        validity.push((!(unknown >> (64 - rows.len()))).to_le());
    }
    let has_nulls = validity.iter().any(|&word| word != u64::MAX);
    PrimitiveArray::new(
        values.into(),
        has_nulls.then(|| NullBuffer::new(BooleanBuffer::new(validity.into(), 0, rows.len()))),
    )
}

pub(super) fn ints<R>(rows: &[R], value: impl Fn(&R) -> Option<i32>) -> ArrayRef {
    Arc::new(gather::<Int32Type, R>(rows, value))
}

pub(super) fn longs<R>(rows: &[R], value: impl Fn(&R) -> Option<i64>) -> ArrayRef {
    Arc::new(gather::<Int64Type, R>(rows, value))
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
    pub id: ThreadId,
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

impl Burst {
    fn signature(&self) -> i64 {
        let whole = |side: &Side| hash::add(side.place.wrapping_add(side.peers), side.bytes.unwrap_or(-1) as u64);
        hash::add(whole(&self.prev), whole(&self.next)) as i64
    }
}

#[derive(Clone, Copy)]
pub(super) struct Event {
    pub id: ThreadId,
    pub seq: i64,
    pub kind: CallKind,
    pub enter_ns: i64,
    pub exit_ns: Option<i64>,
    pub side: Side,
    pub details: Collective,
    pub failed_polls: i64,
}

/// A page of rows for each table.
#[derive(Default)]
pub(super) struct Columns {
    pub calls: Dictionary,
    pub sites: Dictionary,
    pub bursts: Vec<Burst>,
    /// A list for each counter. It grows when a burst ends, while `bursts` waits for the end of the call.
    pub counters: Vec<Vec<Option<i64>>>,
    pub events: Vec<Event>,
}

impl Columns {
    pub fn take_bursts(&mut self, run: &str, counters: &[Counter]) -> Result<Vec<ArrayRef>> {
        let rows = self.bursts.as_slice();
        let mut columns = vec![
            constant(run, rows.len()),
            ints(rows, |burst| Some(burst.id.rank)),
            ints(rows, |burst| Some(burst.id.thread)),
            longs(rows, |burst| Some(burst.seq)),
            longs(rows, |burst| Some(burst.begin_ns)),
            longs(rows, |burst| Some(burst.end_ns)),
            longs(rows, |burst| Some(burst.end_ns - burst.begin_ns)),
            longs(rows, |burst| Some(burst.useful_ns)),
            self.calls.column(rows, |burst| burst.prev.call)?,
            self.calls.column(rows, |burst| burst.next.call)?,
            self.sites.column(rows, |burst| burst.prev.site)?,
            self.sites.column(rows, |burst| burst.next.site)?,
            longs(rows, |burst| burst.next_call_seq),
            longs(rows, |burst| Some(burst.epoch)),
            longs(rows, |burst| Some(burst.epoch_seq)),
            longs(rows, |burst| Some(burst.signature())),
            ints(rows, |burst| Some(burst.prev.peers as i32)),
            ints(rows, |burst| Some(burst.next.peers as i32)),
            longs(rows, |burst| burst.prev.bytes),
            longs(rows, |burst| burst.next.bytes),
            longs(rows, |burst| Some(burst.failed_polls)),
        ];
        for (values, counter) in self.counters.iter_mut().zip(counters) {
            let floats = || values.iter().map(|bits| Some(f64::from_bits((*bits)? as u64))).collect::<Float64Array>();
            columns.push(if counter.is_float { Arc::new(floats()) } else { longs(values, |value| *value) });
            values.clear();
        }
        self.bursts.clear();
        Ok(columns)
    }

    pub fn take_events(&mut self, run: &str) -> Result<Vec<ArrayRef>> {
        let (rows, kinds) = (self.events.as_slice(), Arc::new(StringArray::from(CallKind::NAMES.to_vec())));
        let columns = vec![
            constant(run, rows.len()),
            ints(rows, |event| Some(event.id.rank)),
            ints(rows, |event| Some(event.id.thread)),
            longs(rows, |event| Some(event.seq)),
            self.calls.column(rows, |event| event.side.call)?,
            Arc::new(DictionaryArray::try_new(gather::<Int32Type, _>(rows, |event| Some(event.kind as i32)), kinds)?),
            longs(rows, |event| Some(event.enter_ns)),
            longs(rows, |event| event.exit_ns),
            self.sites.column(rows, |event| event.side.site)?,
            longs(rows, |event| event.details.communicator),
            ints(rows, |event| event.details.root),
            longs(rows, |event| event.details.bytes_sent),
            longs(rows, |event| event.details.bytes_received),
            longs(rows, |event| Some(event.failed_polls)),
        ];
        self.events.clear();
        Ok(columns)
    }
}
