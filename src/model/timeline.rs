//! A run as the tables hold it, one thread at a time: what the writers of traces take.

use crate::model::partitioned::Partitioned;
use crate::model::{Collective, Operation, RegionKind, ThreadId};

/// What the threads do, in order.
pub(crate) enum Step {
    /// The steps that follow are this thread's.
    Thread(ThreadId),
    Burst(Burst),
    Call(Call),
}

pub(crate) struct Burst {
    pub begin_ns: i64,
    pub end_ns: i64,
    pub useful_ns: i64,
    pub prev_call: Option<String>,
    pub next_call: Option<String>,
    pub prev_site: Option<String>,
    pub next_site: Option<String>,
    pub values: Values,
    /// Failed polls for partitions.
    pub polls: Vec<Partitioned>,
}

/// What a burst counted.
pub(crate) struct Values {
    /// In the order of the writer's counters. A float is given by its bits.
    pub counters: Vec<Option<i64>>,
    /// Its place in [`ORIGINS`].
    pub origin: usize,
    pub confidence: f64,
}

/// The values of `origin`, the strongest first.
pub(crate) const ORIGINS: [&str; 4] = ["measured", "matched", "estimated", "missing"];

pub(crate) struct Call {
    pub name: String,
    pub site: Option<String>,
    pub enter_ns: i64,
    pub exit_ns: Option<i64>,
    pub details: Collective,
    pub failed_polls: i64,
    pub polling_ns: Option<i64>,
    pub transfers: Vec<Transfer>,
    pub partitioned: Vec<Partitioned>,
    pub requests: Vec<CollectiveRequest>,
}

/// A call's part in a non-blocking collective.
pub(crate) struct CollectiveRequest {
    /// The call completes it, and does not start it.
    pub is_done: bool,
    /// The same in both parts.
    pub request: u64,
    pub operation: Option<Operation>,
    pub details: Collective,
}

/// A row of `regions`.
pub(crate) struct Region {
    pub thread: ThreadId,
    pub name: String,
    pub file: Option<String>,
    pub line: Option<i64>,
    pub kind: RegionKind,
    pub depth: usize,
    pub enter_ns: i64,
    pub exit_ns: Option<i64>,
    /// In the order of the run's counters. A float is given by its bits.
    pub counters: Vec<Option<i64>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    /// The call posts a send and completes it.
    Send,
    PostSend,
    CompleteSend,
    Receive,
    PostReceive,
    CompleteReceive,
}

/// A call's part in a message.
pub(crate) struct Transfer {
    pub role: Role,
    /// The same in every part of one message.
    pub message: u64,
    pub peer: i32,
    pub communicator: Option<i64>,
    pub tag: i64,
    pub bytes: i64,
    /// When this side sent or received it.
    pub time_ns: i64,
    /// For a send that has a partner: the receiving thread, when it posted the receive, and when it completed it.
    pub receiver: Option<(i32, i64, i64)>,
}

impl Burst {
    /// The stretch that is not useful, if there is one. The tables do not say where it lies, so it is put in the middle.
    pub fn pause(&self) -> Option<(i64, i64)> {
        let from_ns = self.begin_ns + (self.useful_ns + 1) / 2;
        let to_ns = self.end_ns - self.useful_ns / 2;
        (from_ns < to_ns).then_some((from_ns, to_ns))
    }
}

/// A function, which is empty if it is unknown, and its `file:line`.
pub(crate) type Frame<'a> = (&'a str, Option<&'a str>);

/// As a site spells it.
pub(crate) fn frame_text(frame: Frame) -> String {
    match frame {
        (function, None) => function.to_owned(),
        ("", Some(place)) => place.to_owned(),
        (function, Some(place)) => format!("{function} ({place})"),
    }
}

/// Those of a site, innermost first.
pub(crate) fn frames(site: &str) -> impl Iterator<Item = Frame<'_>> {
    let is_place = |text: &str| text.rsplit_once(':').is_some_and(|(_, line)| line.parse::<u32>().is_ok());
    site.split(" < ").map(move |frame| match frame.strip_suffix(')').and_then(|frame| frame.rsplit_once(" (")) {
        Some((function, place)) if is_place(place) => (function, Some(place)),
        _ if is_place(frame) => ("", Some(frame)),
        _ => (frame, None),
    })
}
