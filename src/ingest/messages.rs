//! Joins the two halves of each message, which are built on different threads, into the rows of `messages`.

use std::ops::Range;
use std::sync::Mutex;

use datafusion::arrow::array::ArrayRef;

use crate::Result;
use crate::columnar::{constant, ints, longs};
use crate::lake::{PAGE_ROWS, TableWriter};
use crate::model::{Envelope, SetAside, ThreadId};
use crate::runtime::lock;
use crate::runtime::spill::{self, Bins};

/// What one thread knows of a message.
#[derive(Clone, Copy)]
pub(super) struct Half {
    pub id: ThreadId,
    pub is_receive: bool,
    pub envelope: Envelope,
    pub posted_ns: i64,
    pub post_seq: Option<i64>,
    pub done_seq: Option<i64>,
}

/// A half as it waits in the bin of the rank that sent the message.
#[derive(Clone, Copy)]
struct Stored {
    /// The receiving rank, then this half's thread, whether the trace paired it, and whether it is the receive.
    address: i64,
    communicator: i64,
    tag: i64,
    bytes: i64,
    time_ns: i64,
    /// The trace's number for the message, or else when this half was posted.
    order: i64,
    post_seq: i64,
    done_seq: i64,
}

const STORED_BYTES: usize = 64;
/// Stands for a number that the trace does not give.
const UNKNOWN: i64 = -1;

// The parts of `Stored::address`.
const IS_RECEIVE: i64 = 1;
const IS_PAIRED_BY_TRACE: i64 = 2;
const THREAD_SHIFT: u32 = 2;
const DST_RANK_SHIFT: u32 = 32;

/// A place beyond every list of halves. An `Option` would double the size of a [`Pair`].
const NO_HALF: u32 = u32::MAX;

/// Halves with the same channel pair in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Channel {
    /// The trace's number for the message, or [`UNKNOWN`].
    message: i64,
    dst_rank: i32,
    communicator: i64,
    tag: i64,
}

impl Stored {
    #[inline]
    fn of(half: Half) -> Self {
        let Envelope { time_ns, peer, communicator, tag, bytes, message } = half.envelope;
        let dst_rank = if half.is_receive { half.id.rank } else { peer };
        let mut address = i64::from(dst_rank) << DST_RANK_SHIFT | i64::from(half.id.thread) << THREAD_SHIFT;
        if message.is_some() {
            address |= IS_PAIRED_BY_TRACE;
        }
        if half.is_receive {
            address |= IS_RECEIVE;
        }
        Self {
            address,
            communicator: communicator.unwrap_or(UNKNOWN),
            tag,
            bytes,
            time_ns,
            order: message.map_or(half.posted_ns, |message| message as i64),
            post_seq: half.post_seq.unwrap_or(UNKNOWN),
            done_seq: half.done_seq.unwrap_or(UNKNOWN),
        }
    }

    #[inline]
    fn to_bytes(self) -> [u8; STORED_BYTES] {
        let Self { address, communicator, tag, bytes, time_ns, order, post_seq, done_seq } = self;
        spill::to_bytes([address, communicator, tag, bytes, time_ns, order, post_seq, done_seq])
    }

    #[inline]
    fn from_bytes(stored: &[u8; STORED_BYTES]) -> Self {
        let [address, communicator, tag, bytes, time_ns, order, post_seq, done_seq] = spill::from_bytes(stored);
        Self { address, communicator, tag, bytes, time_ns, order, post_seq, done_seq }
    }

    fn is_receive(&self) -> bool {
        self.address & IS_RECEIVE != 0
    }

    fn thread(&self) -> i32 {
        (self.address as u32 >> THREAD_SHIFT) as i32
    }

    fn dst_rank(&self) -> i32 {
        (self.address >> DST_RANK_SHIFT) as i32
    }

    /// A message that the trace paired is a channel of its own.
    fn channel(&self) -> Channel {
        if self.address & IS_PAIRED_BY_TRACE != 0 {
            Channel { message: self.order, dst_rank: 0, communicator: 0, tag: 0 }
        } else {
            Channel { message: UNKNOWN, dst_rank: self.dst_rank(), communicator: self.communicator, tag: self.tag }
        }
    }
}

/// Gathers one worker's halves, so that it takes the lock on the bins seldom.
pub(super) struct Outbox<'a> {
    bins: &'a Mutex<Bins>,
    waiting: Vec<(usize, [u8; STORED_BYTES])>,
}

impl<'a> Outbox<'a> {
    pub fn new(bins: &'a Mutex<Bins>) -> Self {
        Self { bins, waiting: Vec::new() }
    }

    pub fn push(&mut self, half: Half) {
        let src_rank = if half.is_receive { half.envelope.peer } else { half.id.rank };
        self.waiting.push((src_rank as usize, Stored::of(half).to_bytes()));
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut bins = lock(self.bins);
        self.waiting.drain(..).try_for_each(|(bin, bytes)| bins.append(bin, &bytes))
    }
}

/// A row of `messages`. At least one half exists.
struct Message {
    src_rank: i32,
    send: Option<Stored>,
    receive: Option<Stored>,
}

impl Message {
    /// For what both halves know.
    fn either(&self) -> Option<&Stored> {
        self.send.as_ref().or(self.receive.as_ref())
    }
}

/// Writes the messages that `ranks` sent, in the order of their sending.
pub(super) fn write(run: &str, bins: &Bins, ranks: Range<usize>, writer: &mut TableWriter) -> Result<SetAside> {
    let mut buffer = Vec::new();
    let mut halves: Vec<Stored> = Vec::new();
    let mut rows = Vec::new();
    let mut oddities = SetAside::default();
    for rank in ranks {
        halves.clear();
        bins.read(rank, &mut buffer, |piece| {
            let (stored, _) = piece.as_chunks::<STORED_BYTES>();
            halves.extend(stored.iter().map(Stored::from_bytes));
            Ok(())
        })?;
        for pair in pairs(&halves) {
            let send = halves.get(pair.send as usize).copied();
            let receive = halves.get(pair.receive as usize).copied();
            if send.is_none() || receive.is_none() {
                oddities.count("sends or receives with no partner, whose rows have NULLs on the other side");
            }
            rows.push(Message { src_rank: rank as i32, send, receive });
            if rows.len() == PAGE_ROWS {
                writer.write(&columns(run, &rows))?;
                rows.clear();
            }
        }
    }
    writer.write(&columns(run, &rows))?;
    Ok(oddities)
}

/// The places of a message's halves. One may be [`NO_HALF`].
struct Pair {
    send: u32,
    receive: u32,
}

fn pairs(halves: &[Stored]) -> Vec<Pair> {
    let at = |index: u32| &halves[index as usize];
    let mut order: Vec<u32> = (0..halves.len() as u32).collect();
    // The bin is made of long sorted stretches, which the stable sort merges.
    order.sort_by(|&a, &b| {
        let rest =
            |half: &Stored| (half.is_receive(), half.order, half.thread(), half.post_seq, half.time_ns, half.bytes);
        at(a).channel().cmp(&at(b).channel()).then_with(|| rest(at(a)).cmp(&rest(at(b))))
    });
    let mut pairs = Vec::with_capacity(halves.len() / 2);
    for channel in order.chunk_by(|&a, &b| at(a).channel() == at(b).channel()) {
        let send_count = channel.partition_point(|&index| !at(index).is_receive());
        let (sends, receives) = channel.split_at(send_count);
        let nth = |side: &[u32], n: usize| side.get(n).copied().unwrap_or(NO_HALF);
        let messages = 0..sends.len().max(receives.len());
        pairs.extend(messages.map(|n| Pair { send: nth(sends, n), receive: nth(receives, n) }));
    }
    pairs.sort_by_key(|pair| {
        let first = if pair.send == NO_HALF { pair.receive } else { pair.send };
        at(first).time_ns
    });
    pairs
}

fn columns(run: &str, rows: &[Message]) -> [(&'static str, ArrayRef); 14] {
    let known = |number: i64| (number != UNKNOWN).then_some(number);
    [
        ("run", constant(run, rows.len())),
        ("src_rank", ints(rows, |row| Some(row.src_rank))),
        ("src_thread", ints(rows, |row| Some(row.send.as_ref()?.thread()))),
        ("dst_rank", ints(rows, |row| Some(row.either()?.dst_rank()))),
        ("dst_thread", ints(rows, |row| Some(row.receive.as_ref()?.thread()))),
        ("communicator", longs(rows, |row| known(row.either()?.communicator))),
        ("tag", longs(rows, |row| Some(row.either()?.tag))),
        ("bytes", longs(rows, |row| Some(row.either()?.bytes).filter(|&bytes| bytes >= 0))),
        ("send_ns", longs(rows, |row| Some(row.send.as_ref()?.time_ns))),
        ("recv_ns", longs(rows, |row| Some(row.receive.as_ref()?.time_ns))),
        ("send_post_seq", longs(rows, |row| known(row.send.as_ref()?.post_seq))),
        ("send_done_seq", longs(rows, |row| known(row.send.as_ref()?.done_seq))),
        ("recv_post_seq", longs(rows, |row| known(row.receive.as_ref()?.post_seq))),
        ("recv_done_seq", longs(rows, |row| known(row.receive.as_ref()?.done_seq))),
    ]
}
