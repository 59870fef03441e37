//! The rows of `bursts` and `mpi_events`, and their way into Arrow arrays.

use datafusion::arrow::array::ArrayRef;
use rustc_hash::FxHashMap;

use crate::Result;
use crate::columnar::{constant, floats, ints, labels, longs, names};
use crate::lake::RunCounter;
use crate::model::{CallKind, Collective, Label, ThreadId, hash};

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

    pub fn column<R>(&mut self, rows: &[R], key: impl Fn(&R) -> Option<i32>) -> Result<ArrayRef> {
        labels(rows, self.array.get_or_insert_with(|| names(&self.texts)), key)
    }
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
    pub polling_ns: Option<i64>,
    pub missed_ns: Option<i64>,
}

/// Empties a counter's values into an array.
pub(super) fn counter_column(values: &mut Vec<Option<i64>>, counter: &RunCounter) -> ArrayRef {
    let as_float = |bits: &Option<i64>| bits.map(|bits| f64::from_bits(bits as u64));
    let column = if counter.is_float { floats(values, as_float) } else { longs(values, |value| *value) };
    values.clear();
    column
}

/// A page of rows for each table.
#[derive(Default)]
pub(super) struct Columns {
    pub calls: Dictionary,
    pub sites: Dictionary,
    pub bursts: Vec<Burst>,
    /// A list for each counter.
    pub counters: Vec<Vec<Option<i64>>>,
    pub events: Vec<Event>,
}

impl Columns {
    pub fn take_bursts<'a>(&mut self, run: &str, counters: &'a [RunCounter]) -> Result<Vec<(&'a str, ArrayRef)>> {
        let rows = self.bursts.as_slice();
        let mut columns = vec![
            ("run", constant(run, rows.len())),
            ("rank", ints(rows, |burst| Some(burst.id.rank))),
            ("thread", ints(rows, |burst| Some(burst.id.thread))),
            ("seq", longs(rows, |burst| Some(burst.seq))),
            ("begin_ns", longs(rows, |burst| Some(burst.begin_ns))),
            ("end_ns", longs(rows, |burst| Some(burst.end_ns))),
            ("duration_ns", longs(rows, |burst| Some(burst.end_ns - burst.begin_ns))),
            ("useful_ns", longs(rows, |burst| Some(burst.useful_ns))),
            ("prev_call", self.calls.column(rows, |burst| burst.prev.call)?),
            ("next_call", self.calls.column(rows, |burst| burst.next.call)?),
            ("prev_site", self.sites.column(rows, |burst| burst.prev.site)?),
            ("next_site", self.sites.column(rows, |burst| burst.next.site)?),
            ("next_call_seq", longs(rows, |burst| burst.next_call_seq)),
            ("epoch", longs(rows, |burst| Some(burst.epoch))),
            ("epoch_seq", longs(rows, |burst| Some(burst.epoch_seq))),
            ("signature", longs(rows, |burst| Some(burst.signature()))),
            ("prev_peers", ints(rows, |burst| Some(burst.prev.peers as i32))),
            ("next_peers", ints(rows, |burst| Some(burst.next.peers as i32))),
            ("prev_bytes", longs(rows, |burst| burst.prev.bytes)),
            ("next_bytes", longs(rows, |burst| burst.next.bytes)),
            ("failed_polls", longs(rows, |burst| Some(burst.failed_polls))),
        ];
        for (values, counter) in self.counters.iter_mut().zip(counters) {
            columns.push((&counter.column, counter_column(values, counter)));
        }
        self.bursts.clear();
        Ok(columns)
    }

    pub fn take_events(&mut self, run: &str) -> Result<Vec<(&'static str, ArrayRef)>> {
        let rows = self.events.as_slice();
        let columns = vec![
            ("run", constant(run, rows.len())),
            ("rank", ints(rows, |event| Some(event.id.rank))),
            ("thread", ints(rows, |event| Some(event.id.thread))),
            ("seq", longs(rows, |event| Some(event.seq))),
            ("call", self.calls.column(rows, |event| event.side.call)?),
            ("kind", labels(rows, &names(&CallKind::NAMES), |event| Some(event.kind as i32))?),
            ("enter_ns", longs(rows, |event| Some(event.enter_ns))),
            ("exit_ns", longs(rows, |event| event.exit_ns)),
            ("site", self.sites.column(rows, |event| event.side.site)?),
            ("communicator", longs(rows, |event| event.details.communicator)),
            ("root", ints(rows, |event| event.details.root)),
            ("bytes_sent", longs(rows, |event| event.details.bytes_sent)),
            ("bytes_received", longs(rows, |event| event.details.bytes_received)),
            ("failed_polls", longs(rows, |event| Some(event.failed_polls))),
            ("polling_ns", longs(rows, |event| event.polling_ns)),
            ("missed_ns", longs(rows, |event| event.missed_ns)),
        ];
        self.events.clear();
        Ok(columns)
    }
}
