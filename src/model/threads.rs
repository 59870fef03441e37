//! The threads of a run: which they are, of what kind, and where they ran.

use std::sync::Arc;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct ThreadId {
    pub rank: i32,
    pub thread: i32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ThreadKind {
    /// The only kind that has bursts.
    #[default]
    Cpu,
    /// A stream or a queue of an accelerator.
    Gpu,
    /// A reader of metrics.
    Other,
}

impl ThreadKind {
    pub const ALL: [Self; 3] = [Self::Cpu, Self::Gpu, Self::Other];

    /// Its value in `threads.kind`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cpu => "cpu",
            Self::Gpu => "gpu",
            Self::Other => "other",
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Thread {
    pub id: ThreadId,
    pub kind: ThreadKind,
    pub node: Option<Arc<str>>,
}

/// Numbers readers of metrics, each given by its node and its rank, after the other threads of their ranks.
///
/// One that belongs to no rank joins the first on its node. `threads` must be sorted, and not empty.
pub(crate) fn number_readers(threads: &[Thread], readers: Vec<(Option<Arc<str>>, Option<i32>)>) -> Vec<Thread> {
    let mut first_ranks = rustc_hash::FxHashMap::default();
    let mut last_threads = rustc_hash::FxHashMap::default();
    for thread in threads {
        first_ranks.entry(&thread.node).or_insert(thread.id.rank);
        last_threads.insert(thread.id.rank, thread.id.thread);
    }
    let mut numbered = Vec::new();
    for (node, rank) in readers {
        let rank = rank.or(first_ranks.get(&node).copied()).unwrap_or(threads[0].id.rank);
        let last = last_threads.entry(rank).or_insert(-1);
        *last += 1;
        numbered.push(Thread { id: ThreadId { rank, thread: *last }, kind: ThreadKind::Other, node });
    }
    numbered
}
