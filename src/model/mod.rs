//! What a trace says, whatever its format: some definitions, and a series of records for each thread.

mod calls;
pub(crate) mod counters;
pub(crate) mod hash;
pub(crate) mod numbered;
pub(crate) mod partitioned;
pub(crate) mod timeline;

use std::collections::BTreeMap;

pub(crate) use self::calls::{Call, CallKind, Flow, Operation, Phase, is_between_calls, openmp};
use self::partitioned::Partitioned;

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
