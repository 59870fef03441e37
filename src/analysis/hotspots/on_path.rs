//! Says which bursts lie on the critical path, in far fewer rows than there are bursts.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::analysis::critical_path::{Stretch, fold_stretches};
use crate::columnar::{ints, longs};
use crate::lake::{Lake, Run};

/// See `hotspots.sql`.
pub(super) const BLOCK_BURSTS: i64 = 32;

/// Consecutive bursts of one block, of which all but the first and the last lie wholly on the path.
struct Span {
    seqs: Range<i64>,
    /// The time that those two spend on it.
    first_ns: i64,
    last_ns: i64,
}

#[derive(Default)]
struct Thread {
    spans: Vec<Span>,
    /// When the latest stretch ended.
    end_ns: Option<i64>,
    /// The path has been on other threads since the last span.
    has_left: bool,
}

impl Thread {
    fn add(&mut self, stretch: Stretch) {
        self.has_left |= self.end_ns.replace(stretch.end_ns) != Some(stretch.begin_ns);
        let Some(seq) = stretch.seq else { return };
        let path_ns = stretch.end_ns - stretch.begin_ns;
        let has_left = std::mem::take(&mut self.has_left);
        let alone = Span { seqs: seq..seq + 1, first_ns: path_ns, last_ns: path_ns };
        match self.spans.last_mut() {
            // The path has come back to the same burst.
            Some(span) if span.seqs.end == seq + 1 => {
                span.last_ns += path_ns;
                self.has_left = true;
            }
            Some(span) if !has_left && span.seqs.end == seq && seq % BLOCK_BURSTS != 0 => {
                span.seqs.end += 1;
                span.last_ns = path_ns;
            }
            _ => self.spans.push(alone),
        }
    }
}

/// The table `path` of `hotspots.sql`.
pub(super) fn table(lake: &Lake, run: &Run, path: &[Stretch]) -> Result<RecordBatch> {
    let threads = fold_stretches(lake, run, path, Thread::add)?;
    let rows: Vec<_> = threads.iter().flat_map(|(id, own)| own.spans.iter().map(move |span| (id, span))).collect();
    Ok(RecordBatch::try_from_iter([
        ("rank", ints(&rows, |(id, _)| Some(id.rank))),
        ("thread", ints(&rows, |(id, _)| Some(id.thread))),
        ("block", longs(&rows, |(_, span)| Some(span.seqs.start / BLOCK_BURSTS))),
        ("first_seq", longs(&rows, |(_, span)| Some(span.seqs.start))),
        ("last_seq", longs(&rows, |(_, span)| Some(span.seqs.end - 1))),
        ("first_ns", longs(&rows, |(_, span)| Some(span.first_ns))),
        ("last_ns", longs(&rows, |(_, span)| Some(span.last_ns))),
    ])?)
}
