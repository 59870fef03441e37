//! Finds the call that completes each non-blocking collective, for the rows of `collective_requests`.
//!
//! OTF2 and the probe link the two by a request. Paraver does not. There a completion is taken for a collective's only
//! if the thread has no other request under way. The calls do not say how many they end, so that is trusted only on a thread
//! which never completes a request when it should have none.

use rustc_hash::FxHashMap;

use crate::Result;
use crate::columnar::{constant, ints, longs};
use crate::lake::TableWriter;
use crate::model::{Collective, Requests, ThreadId};

/// Stands for the number of requests that `MPI_Startall` starts, which only a `MPI_Waitall` is sure to end.
const MANY: u64 = 1 << 32;

struct Row {
    id: ThreadId,
    post_seq: i64,
    done_seq: i64,
    details: Collective,
}

pub(super) struct CollectiveRequests {
    pub writer: TableWriter,
    rows: Vec<Row>,
    /// The call that started each request that the trace names.
    named: FxHashMap<u64, i64>,
    /// The latest of those calls.
    named_seq: Option<i64>,
    /// The collectives under way that it does not name, each with the call that started it.
    unnamed: Vec<(i64, Collective)>,
    /// How many other requests may be under way.
    others: u64,
    /// The thread's rows that rest on that number.
    inferred: Vec<Row>,
    /// It has waited for null requests, or for some that a `MPI_Waitall` left or the trace does not begin.
    is_miscounted: bool,
}

impl CollectiveRequests {
    pub fn new(writer: TableWriter) -> Self {
        Self {
            writer,
            rows: Vec::new(),
            named: FxHashMap::default(),
            named_seq: None,
            unnamed: Vec::new(),
            others: 0,
            inferred: Vec::new(),
            is_miscounted: false,
        }
    }

    pub fn end_thread(&mut self) {
        if !self.is_miscounted {
            self.rows.append(&mut self.inferred);
        }
        self.inferred.clear();
        self.is_miscounted = false;
        self.named.clear();
        self.named_seq = None;
        self.unnamed.clear();
        self.others = 0;
    }

    pub fn post(&mut self, request: u64, seq: i64) {
        self.named.insert(request, seq);
        self.named_seq = Some(seq);
    }

    pub fn complete(&mut self, id: ThreadId, request: u64, done_seq: i64, details: Collective) {
        if let Some(post_seq) = self.named.remove(&request) {
            self.rows.push(Row { id, post_seq, done_seq, details });
        }
    }

    /// Follows an MPI call that has ended.
    #[inline(always)]
    pub fn follow(&mut self, id: ThreadId, seq: i64, requests: Requests, details: &Collective) {
        match requests {
            Requests::Unchanged => {}
            Requests::StartsCollective if details.communicator.is_some() && self.named_seq != Some(seq) => {
                self.unnamed.push((seq, *details))
            }
            Requests::StartsCollective | Requests::StartsOne => self.others += 1,
            Requests::StartsSome => self.others = MANY,
            Requests::CompletesOne | Requests::CompletesAll => {
                let completes_all = requests == Requests::CompletesAll;
                if !self.unnamed.is_empty() {
                    self.settle_unnamed(id, seq, completes_all);
                } else if self.others == 0 {
                    self.is_miscounted = true;
                }
                self.others = if completes_all { 0 } else { self.others.saturating_sub(1) };
            }
        }
    }

    #[cold]
    fn settle_unnamed(&mut self, id: ThreadId, done_seq: i64, completes_all: bool) {
        let is_certain = self.others == 0 && (completes_all || self.unnamed.len() == 1);
        for (post_seq, details) in self.unnamed.drain(..) {
            if is_certain {
                self.inferred.push(Row { id, post_seq, done_seq, details });
            } else {
                self.others += 1;
            }
        }
    }

    pub fn flush(&mut self, run: &str) -> Result<()> {
        if self.rows.is_empty() {
            return Ok(());
        }
        let rows = std::mem::take(&mut self.rows);
        self.writer.write(&[
            ("run", constant(run, rows.len())),
            ("rank", ints(&rows, |row| Some(row.id.rank))),
            ("thread", ints(&rows, |row| Some(row.id.thread))),
            ("post_seq", longs(&rows, |row| Some(row.post_seq))),
            ("done_seq", longs(&rows, |row| Some(row.done_seq))),
            ("communicator", longs(&rows, |row| row.details.communicator)),
            ("root", ints(&rows, |row| row.details.root)),
            ("bytes_sent", longs(&rows, |row| row.details.bytes_sent)),
            ("bytes_received", longs(&rows, |row| row.details.bytes_received)),
        ])
    }
}
