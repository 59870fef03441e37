//! Joins the two halves of each message, which are built on different threads, into the rows of `messages`.

use std::ops::Range;
use std::sync::Mutex;

use datafusion::arrow::array::ArrayRef;

use super::columns::{self, constant, ints};
use crate::Result;
use crate::lake::{PAGE_ROWS, TableWriter};
use crate::model::{Envelope, SetAside, ThreadId};
use crate::runtime::lock;
use crate::spill::{self, Bins};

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

/// A half as it waits in the bin of the rank that sent the message. -1 stands for an unknown number.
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
        let [communicator, post_seq, done_seq] = [communicator, half.post_seq, half.done_seq].map(|n| n.unwrap_or(-1));
        self.waiting
            .push((src as usize, spill::pack([address, communicator, tag, bytes, time_ns, order, post_seq, done_seq])));
    }

    pub fn flush(&mut self) -> Result<()> {
        let mut bins = lock(self.bins);
        self.waiting.drain(..).try_for_each(|(bin, bytes)| bins.append(bin, &bytes))
    }
}

/// A row: the sending rank and the halves, of which at least one exists.
type Pair = (i32, Option<Stored>, Option<Stored>);

/// Writes the messages that `ranks` sent, in the order of their sending.
pub(super) fn write(run: &str, bins: &Bins, ranks: Range<usize>, writer: &mut TableWriter) -> Result<SetAside> {
    let (mut buffer, mut halves, mut rows, mut oddities) = (Vec::new(), Vec::new(), Vec::new(), SetAside::default());
    for rank in ranks {
        halves.clear();
        bins.read(rank, &mut buffer, |piece| {
            halves.extend(piece.as_chunks::<STORED_BYTES>().0.iter().map(|bytes| {
                let [address, communicator, tag, bytes, time_ns, order, post_seq, done_seq] = spill::unpack(bytes);
                Stored { address, communicator, tag, bytes, time_ns, order, post_seq, done_seq }
            }));
            Ok(())
        })?;
        for (send, receive) in pairs(&halves) {
            let (send, receive) = (halves.get(send as usize).copied(), halves.get(receive as usize).copied());
            if send.is_none() || receive.is_none() {
                oddities.count("sends or receives with no partner, whose rows have NULLs on the other side");
            }
            rows.push((rank as i32, send, receive));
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

fn columns(run: &str, rows: &[Pair]) -> Vec<ArrayRef> {
    fn longs(rows: &[Pair], value: impl Fn(&Option<Stored>, &Option<Stored>) -> Option<i64>) -> ArrayRef {
        columns::longs(rows, |(_, send, receive)| value(send, receive))
    }
    let known = |number: i64| (number != -1).then_some(number);
    vec![
        constant(run, rows.len()),
        ints(rows, |(rank, ..)| Some(*rank)),
        ints(rows, |(_, send, _)| send.as_ref().map(Stored::thread)),
        ints(rows, |(_, send, receive)| send.as_ref().or(receive.as_ref()).map(Stored::dst_rank)),
        ints(rows, |(.., receive)| receive.as_ref().map(Stored::thread)),
        longs(rows, |send, receive| known(send.as_ref().or(receive.as_ref())?.communicator)),
        longs(rows, |send, receive| Some(send.as_ref().or(receive.as_ref())?.tag)),
        longs(rows, |send, receive| Some(send.as_ref().or(receive.as_ref())?.bytes)),
        longs(rows, |send, _| Some(send.as_ref()?.time_ns)),
        longs(rows, |_, receive| Some(receive.as_ref()?.time_ns)),
        longs(rows, |send, _| known(send.as_ref()?.post_seq)),
        longs(rows, |send, _| known(send.as_ref()?.done_seq)),
        longs(rows, |_, receive| known(receive.as_ref()?.post_seq)),
        longs(rows, |_, receive| known(receive.as_ref()?.done_seq)),
    ]
}
