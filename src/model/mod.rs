//! What a trace says, whatever its format: some definitions, and a series of records for each thread.

mod calls;
pub(crate) mod counters;
pub(crate) mod hash;
pub(crate) mod nature;
pub(crate) mod numbered;
pub(crate) mod partitioned;
mod regions;
pub(crate) mod samples;
mod threads;
pub(crate) mod timeline;

use std::collections::BTreeMap;

pub(crate) use self::calls::{Call, CallKind, Flow, Operation, Phase, Requests, is_between_calls, openmp};
use self::partitioned::Partitioned;
pub(crate) use self::regions::{MAX_DEPTH, Region, RegionEntry, RegionKind, too_deep};
use self::samples::{Module, Sample};
pub(crate) use self::threads::{Thread, ThreadId, ThreadKind, number_readers};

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

/// What holds for a whole trace.
#[derive(Debug, Default)]
pub(crate) struct Definitions {
    pub ranks: usize,
    /// Those that have records to replay, sorted.
    pub threads: Vec<Thread>,
    /// The readers of metrics whose records are not read.
    pub readers: Vec<Thread>,
    pub duration_ns: i64,
    pub counters: Vec<Counter>,
    /// The counters that are read together, by their places in `counters`.
    pub counter_groups: Vec<Vec<u16>>,
    /// The members of each communicator, as world ranks in the communicator's own order.
    pub communicators: BTreeMap<i64, Vec<i32>>,
    /// For each inter-communicator, how many of its members, from the first, are on one side.
    pub first_sides: BTreeMap<i64, usize>,
    /// The files that its samples have addresses in.
    pub modules: Vec<Module>,
    /// Some of its counters may leave samples when they overflow.
    pub samples_counters: bool,
    /// It is known to begin in the middle of its run.
    pub is_cut: bool,
    /// Its last line or record was cut off, and is left out.
    pub is_truncated: bool,
    /// Counting has made its times longer than the program's own.
    pub is_slowed: bool,
    /// `export` wrote it, so some of its counters may be estimates.
    pub was_exported: bool,
    /// `export` built it from the tables, so its flushes only stand for time that was not useful.
    pub is_from_tables: bool,
    /// A poll that fails is a call like any other, and nothing marks it.
    pub has_unmarked_polls: bool,
    /// The run whose outcomes it was made to follow.
    pub replay_of: Option<String>,
    /// Why its bursts are not the whole of the program's work, or hold more than that.
    pub unseen_work: Option<String>,
    /// Threads did much work before `MPI_Init`, where only the first has a burst.
    pub has_early_work: bool,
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
    pub unit: Option<String>,
    /// One count is this many units.
    pub scale: f64,
    /// It counts what a whole socket or node does, so only one thread of each node has its values.
    pub is_per_node: bool,
    /// It may count what a whole process does, so of a rank's several threads only the first has its values.
    pub is_per_rank: bool,
}

impl Counter {
    /// One that counts events, and of which only the name is known.
    pub fn named(name: impl Into<String>) -> Self {
        let description = String::new();
        let name = name.into();
        Self {
            name,
            description,
            is_float: false,
            paraver_type: None,
            unit: None,
            scale: 1.0,
            is_per_node: false,
            is_per_rank: false,
        }
    }

    /// Whether the values of both can share a column.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name) && self.scale == other.scale
    }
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
    /// Negative for a receive whose size only its send knows.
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

/// A counter's place, and a value of it.
pub(crate) type Value = (u16, i64);

/// One step of a thread. Times never decrease. Records without a time belong to the call that is open, if any.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Record<'a> {
    /// The thread exists from now on. The trace has no states, so `ingest` infers which of its time is useful.
    Begin {
        time_ns: i64,
    },
    /// The trace says that the thread is Running from now on.
    Resume {
        time_ns: i64,
    },
    /// From now on no time is useful.
    Pause {
        time_ns: i64,
    },
    /// The tracer is off, or flushes, from now until then. This ends any earlier stretch of the same cause.
    Untraced {
        time_ns: i64,
        until_ns: i64,
        is_flush: bool,
    },
    /// How much a group's active counters have changed since its previous reading. Places count within the group.
    Reading {
        time_ns: i64,
        group: usize,
        values: &'a [Value],
    },
    /// The first reading of a group whose values accumulate, which gives no change.
    Baseline {
        time_ns: i64,
        group: usize,
    },
    /// The whole values of a burst that ends now, which replace the sums of its readings. Several bursts go in order.
    Totals {
        time_ns: i64,
        values: &'a [Value],
    },
    Open(RegionEntry<'a>),
    /// The innermost region ends. Its exit may have been earlier, and the trace may lack it.
    Close {
        time_ns: i64,
        exit_ns: Option<i64>,
    },
    /// A call begins, and ends any that is open.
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
    /// The burst that has just begun is this part of this task, by a key that a replay gives it too, on whichever thread.
    PieceOfTask(u64),
    Collective(Collective),
    /// The open call starts a non-blocking collective.
    CollectivePosted {
        request: u64,
    },
    /// The open call completes one.
    CollectiveDone {
        request: u64,
        details: Collective,
    },
    /// The thread leaves a call that it entered before the trace began, so its time until now was no computation.
    BeganInCall {
        time_ns: i64,
    },
    /// That call is a collective, which other ranks may enter within the trace.
    BeganInCollective,
    /// The first of a series of failed polls.
    PollFailed {
        time_ns: i64,
    },
    /// The series is over.
    PollsEnded {
        failures: i64,
        /// The time inside them, if the trace gives it and yet counts it as useful.
        missed_ns: Option<i64>,
    },
    /// This much of the burst so far went by inside polls that failed.
    Polled {
        time_ns: i64,
        polled_ns: i64,
    },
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
    /// It comes within its burst or its call, but its time may lie before that of the last record.
    Sample(&'a Sample<'a>),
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
