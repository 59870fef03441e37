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
    pub missed_ns: Option<i64>,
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

/// One step of a site's call path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Frame<'a> {
    /// As the site spells it.
    pub text: &'a str,
    /// Empty if it is unknown.
    pub function: &'a str,
    /// `file:line`, or without debug information `module+0x1f`.
    pub place: Option<&'a str>,
    /// The call's offset in its module, or else its line. It orders the calls of one function.
    pub position: Option<u64>,
}

impl<'a> Frame<'a> {
    /// Reads `f (a.c:7)`, `f+0x1f (a.f90:7)` and `f (app+0x1f)`, and a function or a place alone.
    fn parse(text: &'a str) -> Self {
        let (name, place) = match text.strip_suffix(')').and_then(|text| text.rsplit_once(" (")) {
            Some((name, place)) if position_in(place).is_some() => (name, Some(place)),
            _ if position_in(text).is_some() => ("", Some(text)),
            _ => (text, None),
        };
        match split_offset(name) {
            Some((function, offset)) => Self { text, function, place, position: Some(offset) },
            None => Self { text, function: name, place, position: place.and_then(position_in) },
        }
    }

    /// For a trace, which has no room for an offset: its `file:line`, and all the rest as the name.
    pub fn name_and_line(self) -> (&'a str, Option<&'a str>) {
        match self.place.filter(|place| split_offset(place).is_none()) {
            Some(line) => (self.text.rsplit_once(" (").filter(|_| line != self.text).unwrap_or_default().0, Some(line)),
            None => (self.text, None),
        }
    }
}

fn split_offset(text: &str) -> Option<(&str, u64)> {
    let (name, digits) = text.rsplit_once("+0x")?;
    Some((name, u64::from_str_radix(digits, 16).ok()?))
}

/// `None` if the text is no place.
fn position_in(place: &str) -> Option<u64> {
    let line = place.rsplit_once(':').and_then(|(_, line)| line.parse().ok());
    line.or_else(|| Some(split_offset(place)?.1))
}

/// Those of a site, innermost first.
pub(crate) fn frames(site: &str) -> impl Iterator<Item = Frame<'_>> {
    site.split(" < ").map(Frame::parse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_is_no_part_of_a_function_s_name() {
        let site = "f (a.c:7) < g+0x1f (b.f90:2) < A::operator+ (lib.so+0x20) < app+0x21 < c.c:9 < h (anonymous)";
        let found: Vec<_> = frames(site).map(|frame| (frame.function, frame.place, frame.position)).collect();
        let expected = [
            ("f", Some("a.c:7"), Some(7)),
            ("g", Some("b.f90:2"), Some(31)),
            ("A::operator+", Some("lib.so+0x20"), Some(32)),
            ("", Some("app+0x21"), Some(33)),
            ("", Some("c.c:9"), Some(9)),
            ("h (anonymous)", None, None),
        ];
        assert_eq!(found, expected);
        let names: Vec<_> = frames(site).map(|frame| frame.name_and_line().0).collect();
        assert_eq!(names, ["f", "g+0x1f", "A::operator+ (lib.so+0x20)", "app+0x21", "", "h (anonymous)"]);
    }
}
