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

impl Stored {
    fn is_receive(&self) -> bool {
        self.address & 1 == 1
    }

    fn thread(&self) -> i32 {
        (self.address as u32 >> 2) as i32
    }

    fn dst_rank(&self) -> i32 {
        (self.address >> 32) as i32
    }

    /// Halves with the same channel pair in order. A message that the trace paired is a channel of its own.
    fn channel(&self) -> (i64, i32, i64, i64) {
        if self.address & 2 == 2 { (self.order, 0, 0, 0) } else { (-1, self.dst_rank(), self.communicator, self.tag) }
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
        let Envelope { time_ns, peer, communicator, tag, bytes, message } = half.envelope;
        let (src, dst) = if half.is_receive { (peer, half.id.rank) } else { (half.id.rank, peer) };
        let flags = i64::from(message.is_some()) << 1 | i64::from(half.is_receive);
        let address = i64::from(dst) << 32 | i64::from(half.id.thread) << 2 | flags;
        let order = message.map_or(half.posted_ns, |message| message as i64);
        let [communicator, post_seq, done_seq] =
            [communicator, half.post_seq, half.done_seq].map(|n| n.unwrap_or(UNKNOWN));
        self.waiting.push((
            src as usize,
            spill::to_bytes([address, communicator, tag, bytes, time_ns, order, post_seq, done_seq]),
        ));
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
    let (mut buffer, mut halves, mut rows, mut oddities) = (Vec::new(), Vec::new(), Vec::new(), SetAside::default());
    for rank in ranks {
        halves.clear();
        bins.read(rank, &mut buffer, |piece| {
            halves.extend(piece.as_chunks::<STORED_BYTES>().0.iter().map(|bytes| {
                let [address, communicator, tag, bytes, time_ns, order, post_seq, done_seq] = spill::from_bytes(bytes);
                Stored { address, communicator, tag, bytes, time_ns, order, post_seq, done_seq }
            }));
            Ok(())
        })?;
        for (send, receive) in pairs(&halves) {
            let (send, receive) = (halves.get(send as usize).copied(), halves.get(receive as usize).copied());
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

/// The places of each message's send and receive. `u32::MAX` is none.
fn pairs(halves: &[Stored]) -> Vec<(u32, u32)> {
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
        let (sends, receives) = channel.split_at(channel.partition_point(|&index| !at(index).is_receive()));
        let nth = |side: &[u32], n: usize| side.get(n).copied().unwrap_or(u32::MAX);
        pairs.extend((0..sends.len().max(receives.len())).map(|n| (nth(sends, n), nth(receives, n))));
    }
    pairs.sort_by_key(|&(send, receive)| at(if send == u32::MAX { receive } else { send }).time_ns);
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
        ("bytes", longs(rows, |row| Some(row.either()?.bytes))),
        ("send_ns", longs(rows, |row| Some(row.send.as_ref()?.time_ns))),
        ("recv_ns", longs(rows, |row| Some(row.receive.as_ref()?.time_ns))),
        ("send_post_seq", longs(rows, |row| known(row.send.as_ref()?.post_seq))),
        ("send_done_seq", longs(rows, |row| known(row.send.as_ref()?.done_seq))),
        ("recv_post_seq", longs(rows, |row| known(row.receive.as_ref()?.post_seq))),
        ("recv_done_seq", longs(rows, |row| known(row.receive.as_ref()?.done_seq))),
    ]
}
