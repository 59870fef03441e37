//! The events of MPI 4's partitioned communication. The model is ours; `docs/partitioned.md` describes it.
//!
//! In a trace an event is its known fields, each a number of its own, and then its kind.

/// The values of `partition_events.event`. A trace counts them from 1.
pub(crate) const EVENTS: [&str; 9] =
    ["send_init", "recv_init", "start", "ready", "arrived", "not_arrived", "send_complete", "recv_complete", "free"];
const NOT_ARRIVED: usize = 5;

/// The names of an event's fields, which are also their columns, and last that of its kind.
pub(crate) const PARTS: [&str; FIELD_COUNT + 1] =
    ["request", "round", "partition", "peer", "communicator", "tag", "partitions", "bytes", "event"];
pub(crate) const FIELD_COUNT: usize = 8;
pub(crate) const COMMUNICATOR: usize = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Partitioned {
    pub time_ns: i64,
    /// Its place in [`EVENTS`].
    pub event: usize,
    pub fields: [Option<i64>; FIELD_COUNT],
}

impl Partitioned {
    /// A failed poll is no call of its own. It happens in a burst, and belongs to the call that ends it.
    pub fn is_failed_poll(&self) -> bool {
        self.event == NOT_ARRIVED
    }

    /// What a trace holds for it: places in [`PARTS`], each with a value.
    pub fn parts(&self) -> impl Iterator<Item = (usize, i64)> {
        let values = self.fields.into_iter().chain([Some(self.event as i64 + 1)]);
        values.enumerate().filter_map(|(part, value)| Some((part, value?)))
    }

    /// Takes the next of a trace's parts, and gives the event that it completes.
    pub fn add(&mut self, part: usize, value: i64, time_ns: i64) -> Option<Self> {
        if let Some(field) = self.fields.get_mut(part) {
            *field = Some(value);
            return None;
        }
        let fields = std::mem::take(&mut self.fields);
        let event = (value as usize).wrapping_sub(1);
        (event < EVENTS.len()).then_some(Self { time_ns, event, fields })
    }
}
