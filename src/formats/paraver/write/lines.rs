//! Sorts lines by time in bounded memory. They come one thread after another, and Paraver wants them interleaved.

use crate::Result;
use crate::model::ThreadId;
use crate::runtime::spill::{self, Bins};

const BUDGET_BYTES: usize = 32 << 20;
const HEAD_BYTES: usize = 32;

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
        if self.edges.get(self.last_bin).is_some_and(is_past) || !self.edges[..self.last_bin].last().is_none_or(is_past)
        {
            self.last_bin = self.edges.partition_point(is_past);
        }
        let thread = thread.map_or(-1, |id| i64::from(id.rank) << 32 | i64::from(id.thread));
        self.bins.append(
            self.last_bin,
            &spill::to_bytes::<4, HEAD_BYTES>([time_ns, order as i64, thread, text.len() as i64]),
        )?;
        self.bins.append(self.last_bin, text)
    }

    pub(super) fn in_order(&self) -> InOrder<'_> {
        InOrder { lines: self, next_bin: 0, bytes: Vec::new(), entries: Vec::new() }
    }
}

/// A line's time, the thread that it was given with, and its text.
type Line<'a> = (i64, Option<ThreadId>, &'a [u8]);

pub(super) struct InOrder<'a> {
    lines: &'a Lines,
    next_bin: usize,
    bytes: Vec<u8>,
    /// The current bin's lines, the last first: time, order, thread, length and offset.
    entries: Vec<([i64; 4], usize)>,
}

impl InOrder<'_> {
    #[inline]
    pub fn next_before(&mut self, before_ns: i64) -> Result<Option<Line<'_>>> {
        while self.entries.is_empty() && self.next_bin <= self.lines.edges.len() {
            self.load()?;
        }
        Ok(self.entries.pop_if(|([time_ns, ..], _)| *time_ns < before_ns).map(|([time_ns, _, thread, length], at)| {
            let thread = (thread >= 0).then_some(ThreadId { rank: (thread >> 32) as i32, thread: thread as i32 });
            (time_ns, thread, &self.bytes[at..at + length as usize])
        }))
    }

    #[cold]
    fn load(&mut self) -> Result<()> {
        self.bytes.clear();
        self.lines
            .bins
            .read(self.next_bin, &mut Vec::new(), |piece| Ok(std::io::Write::write_all(&mut self.bytes, piece)?))?;
        self.next_bin += 1;
        let mut at = 0;
        while let Some(head) = self.bytes[at..].first_chunk::<HEAD_BYTES>() {
            let head: [i64; 4] = spill::from_bytes(head);
            self.entries.push((head, at + HEAD_BYTES));
            at += HEAD_BYTES + head[3] as usize;
        }
        self.entries.sort_by_key(|&([time_ns, order, ..], _)| (time_ns, order));
        self.entries.reverse();
        Ok(())
    }
}
