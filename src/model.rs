//! What a trace says, whatever its format: some definitions, and a series of records for each thread.

use std::collections::BTreeMap;

use crate::hash;
use crate::partitioned::Partitioned;

pub(crate) const MAX_THREADS: usize = 1 << 21;
pub(crate) const MAX_COUNTERS: usize = 1024;
/// The latest time. It leaves room to add two times without overflow.
pub(crate) const MAX_NS: u64 = (1 << 62) - 1;

/// Whether a counter can change by `value` in `elapsed_ns`. No processor counts 1024 events in a nanosecond (64
/// operations a cycle at 5 GHz are 320), and a millisecond is allowed for coarse clocks.
#[inline]
pub(crate) fn is_countable(value: i64, elapsed_ns: i64) -> bool {
    value >= 0 && (value >> 10) - 1_000_000 <= elapsed_ns
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
pub(crate) struct ThreadId {
    pub rank: i32,
    pub thread: i32,
}

/// What holds for a whole trace.
#[derive(Debug, Default)]
pub(crate) struct Definitions {
    pub ranks: usize,
    /// Sorted.
    pub threads: Vec<ThreadId>,
    pub duration_ns: i64,
    pub counters: Vec<Counter>,
    /// The members of each communicator, as world ranks in the communicator's own order.
    pub communicators: BTreeMap<i64, Vec<i32>>,
    /// Its last line or record was cut off, and is left out.
    pub is_truncated: bool,
    /// `export` wrote it, so some of its counters may be estimates.
    pub was_exported: bool,
    pub warnings: Vec<String>,
    pub set_aside: SetAside,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Counter {
    pub name: String,
    pub description: String,
    /// Its values are the bits of an `f64`.
    pub is_float: bool,
    /// The event type under which a Paraver trace recorded it.
    pub paraver_type: Option<u64>,
}

/// A text with its hash, so that a record can name it at no cost.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Label {
    pub text: String,
    pub hash: u64,
}

impl Label {
    pub fn new(text: impl Into<String>) -> Self {
        let text = text.into();
        Self { hash: hash::text(&text), text }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CallKind {
    PointToPoint,
    Collective,
    Completion,
    OneSided,
    Io,
    Other,
    /// Ends a burst like the others, but has no row in `mpi_events`.
    OpenMp,
}

impl CallKind {
    /// The values of `mpi_events.kind`, in the order of the variants.
    pub const NAMES: [&str; 6] = ["point_to_point", "collective", "completion", "one_sided", "io", "other"];
}

/// A function of the parallel runtime.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Call {
    pub name: Label,
    pub kind: CallKind,
    /// It is a blocking collective.
    pub ends_epoch: bool,
    /// It can hand a message to MPI.
    pub sends: bool,
    /// It can post a receive.
    pub receives: bool,
    /// What it starts is complete when it returns.
    pub blocks: bool,
}

const COLLECTIVES: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "reduce",
    "allreduce",
    "reduce_scatter",
    "reduce_scatter_block",
    "scan",
    "exscan",
];
const SENDS: [&str; 6] = ["send", "bsend", "ssend", "rsend", "sendrecv", "sendrecv_replace"];
const RECEIVES: [&str; 4] = ["recv", "mrecv", "sendrecv", "sendrecv_replace"];
const ONE_SIDED: [&str; 10] = [
    "put",
    "get",
    "accumulate",
    "get_accumulate",
    "fetch_and_op",
    "compare_and_swap",
    "rput",
    "rget",
    "raccumulate",
    "rget_accumulate",
];

impl Call {
    pub fn named(name: &str) -> Self {
        let lower = name.to_lowercase();
        let verb = lower.strip_prefix("mpi_").unwrap_or(&lower);
        let blocking = verb.strip_prefix('i').unwrap_or(verb);
        let starts = matches!(verb, "start" | "startall");
        let (sends, receives) = (starts || SENDS.contains(&blocking), starts || RECEIVES.contains(&blocking));
        let kind = if lower.starts_with("omp_") {
            CallKind::OpenMp
        } else if COLLECTIVES.contains(&blocking.trim_start_matches("neighbor_")) {
            CallKind::Collective
        } else if sends || receives || blocking.ends_with("probe") || verb.starts_with("pready") {
            CallKind::PointToPoint
        } else if verb.starts_with("wait") || matches!(verb, "parrived" | "test" | "testall" | "testany" | "testsome") {
            CallKind::Completion
        } else if verb.starts_with("win_") || ONE_SIDED.contains(&verb) {
            CallKind::OneSided
        } else if verb.starts_with("file_") {
            CallKind::Io
        } else {
            CallKind::Other
        };
        let blocks = verb == blocking && !starts;
        Self { name: Label::new(name), kind, ends_epoch: COLLECTIVES.contains(&verb), sends, receives, blocks }
    }
}

/// What a trace knows about a collective call.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Collective {
    pub communicator: Option<i64>,
    pub root: Option<i32>,
    pub bytes_sent: Option<i64>,
    pub bytes_received: Option<i64>,
}

/// One end of a point-to-point message.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Envelope {
    pub time_ns: i64,
    pub peer: i32,
    pub communicator: Option<i64>,
    pub tag: i64,
    pub bytes: i64,
    /// The same on both ends, where the trace pairs them itself. Otherwise MPI's ordering rule pairs them.
    pub message: Option<u64>,
}

/// When a send completes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Done {
    InCall,
    /// At the [`Record::SendDone`] of this request.
    With(u64),
    Unknown,
}

/// A counter's place in [`Definitions::counters`], and a value of it.
pub(crate) type Value = (u16, i64);

/// One step of a thread. Times never decrease. Records without a time belong to the call that is open, if any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Record<'a> {
    /// From now on, time outside calls is useful.
    Resume {
        time_ns: i64,
    },
    /// From now on it is not.
    Pause {
        time_ns: i64,
    },
    /// How much the counters that are active have changed since the thread's previous reading.
    Reading {
        time_ns: i64,
        values: &'a [Value],
    },
    /// The values of the whole burst that ends next, which replace the sums of its readings.
    Totals(&'a [Value]),
    Enter {
        time_ns: i64,
        call: &'a Call,
        site: Option<&'a Label>,
    },
    /// The open call returns. `as_call` describes the way back where it is not the way in, as with an OpenMP worker.
    Leave {
        time_ns: i64,
        as_call: Option<(&'a Call, Option<&'a Label>)>,
    },
    /// The burst ends here, though no call was traced. The next begins when the thread resumes.
    Cut {
        time_ns: i64,
        site: Option<&'a Label>,
    },
    Collective(Collective),
    /// The first of a series of failed polls.
    PollFailed,
    /// The series is over, after this many failures.
    PollsEnded(i64),
    /// A send is posted. Like `Received`, it belongs to no call if its time lies before the open one.
    Send {
        envelope: Envelope,
        done: Done,
    },
    SendDone {
        request: u64,
    },
    ReceivePosted {
        request: u64,
    },
    /// A send or a receive that was posted will not take place.
    Cancelled {
        request: u64,
    },
    /// A receive completes. Without a request it was posted by the same call.
    Received {
        envelope: Envelope,
        request: Option<u64>,
    },
    Partitioned(&'a Partitioned),
}

/// Counts what a trace holds that cannot be used, by reason.
#[derive(Clone, Debug, Default)]
pub(crate) struct SetAside(BTreeMap<&'static str, u64>);

impl SetAside {
    #[cold]
    pub fn count(&mut self, what: &'static str) {
        *self.0.entry(what).or_default() += 1;
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(what, count)| *self.0.entry(what).or_default() += count);
    }

    pub fn warning(&self) -> Option<String> {
        let counts: Vec<String> = self.0.iter().map(|(what, count)| format!("{count} {what}")).collect();
        (!counts.is_empty()).then(|| format!("set aside {}", counts.join("; ")))
    }
}
