//! Turns the events of messages and collectives into the model's records.

use rustc_hash::FxHashMap;

use super::Trace;
use super::codec::{Fields, UNDEFINED};
use super::codes::{ROOT_SELF, event};
use super::global::Peers;
use super::local::Mapping;
use crate::model::{Collective, Done, Envelope, Record, SetAside};

pub(super) struct Communication<'a> {
    trace: &'a Trace,
    rank: i32,
    communicators: Mapping,
    /// The messages that a matching probe found, by their ids.
    probed: FxHashMap<u64, Envelope>,
    /// The receives that were posted for them, by their requests.
    posted: FxHashMap<u64, Option<Envelope>>,
}

impl<'a> Communication<'a> {
    pub fn new(trace: &'a Trace, rank: i32, communicators: Mapping) -> Self {
        Self { trace, rank, communicators, probed: FxHashMap::default(), posted: FxHashMap::default() }
    }

    #[inline]
    pub fn record(
        &mut self,
        code: u8,
        fields: &mut Fields,
        time_ns: i64,
        set_aside: &mut SetAside,
    ) -> Option<Record<'static>> {
        match code {
            event::SEND => {
                let envelope = self.envelope(fields, time_ns, set_aside)?;
                Some(Record::Send { envelope, done: Done::InCall })
            }
            event::ISEND => {
                let envelope = self.envelope(fields, time_ns, set_aside)?;
                let request = fields.number();
                Some(Record::Send { envelope, done: Done::With(request) })
            }
            event::RECV => {
                let envelope = self.envelope(fields, time_ns, set_aside)?;
                Some(Record::Received { envelope, request: None })
            }
            event::IRECV => {
                let envelope = self.envelope(fields, time_ns, set_aside)?;
                Some(Record::Received { envelope, request: Some(fields.number()) })
            }
            event::ISEND_COMPLETE => Some(Record::SendDone { request: fields.number() }),
            event::IRECV_REQUEST => Some(Record::ReceivePosted { request: fields.number() }),
            event::CANCELLED => Some(Record::Cancelled { request: fields.number() }),
            event::COLLECTIVE_END => Some(Record::Collective(self.collective(fields))),
            event::COLLECTIVE_REQUEST => Some(Record::CollectivePosted { request: fields.number() }),
            event::COLLECTIVE_COMPLETE => {
                let details = self.collective(fields);
                Some(Record::CollectiveDone { request: fields.number(), details })
            }
            event::PROBE => {
                let envelope = self.envelope(fields, time_ns, set_aside)?;
                let message = envelope.bytes as u64;
                self.probed.insert(message, envelope);
                None
            }
            event::MRECV => {
                let message = fields.number();
                let bytes = fields.number() as i64;
                let probed = self.probed.remove(&message)?;
                Some(Record::Received { envelope: Envelope { time_ns, bytes, ..probed }, request: None })
            }
            event::IMRECV_REQUEST => {
                let message = fields.number();
                let request = fields.number();
                let probed = self.probed.remove(&message);
                self.posted.insert(request, probed);
                Some(Record::ReceivePosted { request })
            }
            event::IMRECV => {
                let request = fields.number();
                let bytes = fields.number() as i64;
                let probed = self.posted.remove(&request).flatten()?;
                Some(Record::Received { envelope: Envelope { time_ns, bytes, ..probed }, request: Some(request) })
            }
            _ => None,
        }
    }

    /// A probe has the message's id in place of its size.
    fn envelope(&self, fields: &mut Fields, time_ns: i64, set_aside: &mut SetAside) -> Option<Envelope> {
        let peer = fields.number();
        let communicator = self.communicators.global(fields.number());
        let tag = i64::from(fields.number() as i32);
        let bytes = fields.number() as i64;
        let Some(peer) = self.world_rank(communicator, peer) else {
            set_aside.count("messages whose peer is no rank");
            return None;
        };
        Some(Envelope { time_ns, peer, communicator: Some(communicator as i64), tag, bytes, message: None })
    }

    fn collective(&self, fields: &mut Fields) -> Collective {
        let _operation = fields.byte();
        let communicator = self.communicators.global(fields.number());
        let root = fields.number();
        let bytes_sent = fields.number();
        let bytes_received = fields.number();
        let defined = |number: u64| (number != UNDEFINED).then_some(number as i64);
        Collective {
            communicator: defined(communicator),
            root: if root == ROOT_SELF { Some(self.rank) } else { self.world_rank(communicator, root) },
            bytes_sent: defined(bytes_sent),
            bytes_received: defined(bytes_received),
        }
    }

    fn world_rank(&self, communicator: u64, peer: u64) -> Option<i32> {
        let rank = match self.trace.global.peers.get(&communicator)? {
            Peers::Group(ranks) => *ranks.get(peer as usize)?,
            Peers::World => i32::try_from(peer).ok()?,
            Peers::OnlySelf => (peer == 0).then_some(self.rank)?,
            Peers::Between([first, second]) => {
                let remote = if first.contains(&self.rank) { second } else { first };
                *remote.get(peer as usize)?
            }
        };
        (0..self.trace.definitions.ranks as i32).contains(&rank).then_some(rank)
    }
}
