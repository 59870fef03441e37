//! Sorts lines by time in bounded memory. They come one thread after another, and Paraver wants them interleaved.

use crate::Result;
use crate::model::ThreadId;
use crate::runtime::spill::{self, Bins};

const BUDGET_BYTES: usize = 32 << 20;
const NO_THREAD: i64 = -1;

/// What stands before a line's text in a bin.
struct Head {
    time_ns: i64,
    order: i64,
    thread: Option<ThreadId>,
    length: usize,
}

impl Head {
    const BYTES: usize = 32;

    fn to_bytes(&self) -> [u8; Self::BYTES] {
        let thread = self.thread.map_or(NO_THREAD, |id| i64::from(id.rank) << 32 | i64::from(id.thread));
        spill::to_bytes([self.time_ns, self.order, thread, self.length as i64])
    }

    fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [time_ns, order, thread, length] = spill::from_bytes(bytes);
        let thread = (thread > NO_THREAD).then_some(ThreadId { rank: (thread >> 32) as i32, thread: thread as i32 });
        Self { time_ns, order, thread, length: length as usize }
    }
}

pub(crate) struct Lines {
    /// The times at which each bin but the first begins.
    edges: Vec<i64>,
    bins: Bins,
    last_bin: usize,
}

impl Lines {
    pub fn new(edges: Vec<i64>) -> Self {
        Self { bins: Bins::new(edges.len() + 1, BUDGET_BYTES), edges, last_bin: 0 }
    }

    /// `order` decides among lines of one time.
    pub fn add(&mut self, time_ns: i64, order: u64, thread: Option<ThreadId>, text: &[u8]) -> Result<()> {
        let is_past = |edge: &i64| *edge <= time_ns;
        let is_after_bin = self.edges.get(self.last_bin).is_some_and(is_past);
        let is_before_bin = self.edges[..self.last_bin].last().is_some_and(|edge| !is_past(edge));
        if is_after_bin || is_before_bin {
            self.last_bin = self.edges.partition_point(is_past);
        }
        let head = Head { time_ns, order: order as i64, thread, length: text.len() };
        self.bins.append(self.last_bin, &head.to_bytes())?;
        self.bins.append(self.last_bin, text)
    }

    pub(super) fn in_order(&self) -> InOrder<'_> {
        InOrder { lines: self, next_bin: 0, bytes: Vec::new(), entries: Vec::new() }
    }
}

pub(super) struct Line<'a> {
    pub time_ns: i64,
    pub thread: Option<ThreadId>,
    pub text: &'a [u8],
}

pub(super) struct InOrder<'a> {
    lines: &'a Lines,
    next_bin: usize,
    bytes: Vec<u8>,
    /// The current bin's lines, the last first, each with the offset of its text.
    entries: Vec<(Head, usize)>,
}

impl InOrder<'_> {
    #[inline]
    pub fn next_before(&mut self, before_ns: i64) -> Result<Option<Line<'_>>> {
        while self.entries.is_empty() && self.next_bin <= self.lines.edges.len() {
            self.load()?;
        }
        let Some((head, at)) = self.entries.pop_if(|(head, _)| head.time_ns < before_ns) else { return Ok(None) };
        Ok(Some(Line { time_ns: head.time_ns, thread: head.thread, text: &self.bytes[at..at + head.length] }))
    }

    #[cold]
    fn load(&mut self) -> Result<()> {
        self.bytes.clear();
        self.lines.bins.read(self.next_bin, &mut Vec::new(), |piece| {
            self.bytes.extend_from_slice(piece);
            Ok(())
        })?;
        self.next_bin += 1;
        let mut at = 0;
        while let Some(head) = self.bytes[at..].first_chunk().map(Head::from_bytes) {
            let text_at = at + Head::BYTES;
            at = text_at + head.length;
            self.entries.push((head, text_at));
        }
        self.entries.sort_by_key(|(head, _)| (head.time_ns, head.order));
        self.entries.reverse();
        Ok(())
    }
}
