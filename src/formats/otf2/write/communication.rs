//! Encodes the events of messages and collectives for a new archive.

use std::collections::HashMap;

use super::super::codec::{Encoder, UNDEFINED};
use super::super::codes::{ROOT_SELF, event};
use super::definitions::WORLD;
use crate::model::timeline::{Role, Transfer};
use crate::model::{Collective, Definitions, Operation};

/// Sends, receives and collectives take turns with the ids of requests.
const REQUEST_KINDS: u64 = 3;
/// The operations of a collective's end, by their number.
#[rustfmt::skip]
const OPERATIONS: [Operation; 17] = {
    use Operation::*;
    [
        Barrier, Bcast, Gather, Gatherv, Scatter, Scatterv, Allgather, Allgatherv, Alltoall, Alltoallv, Alltoallw,
        Allreduce, Reduce, ReduceScatter, Scan, Exscan, ReduceScatterBlock,
    ]
};

struct Communicator {
    /// In the new archive.
    id: u64,
    /// Each member's place in it, or on its side of it.
    places: HashMap<i32, u64>,
    is_inter: bool,
}

/// A rank, as OTF2's events give it.
struct Address {
    communicator: u64,
    place: u64,
}

/// By their ids in the tables.
pub(super) struct Communicators(HashMap<i64, Communicator>);

impl Communicators {
    pub fn new(definitions: &Definitions) -> Self {
        let mut communicators = HashMap::new();
        for ((old_id, members), id) in definitions.communicators.iter().zip(WORLD + 1..) {
            let first_side = definitions.first_sides.get(old_id);
            let (first, second) = members.split_at(first_side.copied().unwrap_or(members.len()));
            let places = [first, second].into_iter().flat_map(|side| side.iter().copied().zip(0..)).collect();
            communicators.insert(*old_id, Communicator { id, places, is_inter: first_side.is_some() });
        }
        Self(communicators)
    }

    /// Falls back on the world if the communicator is unknown, or the rank is not in it.
    fn address(&self, communicator: Option<i64>, rank: i32) -> Address {
        let in_world = Address { communicator: WORLD, place: rank as u64 };
        let Some(known) = communicator.and_then(|id| self.0.get(&id)) else { return in_world };
        // One without members stands for the caller alone.
        if known.places.is_empty() {
            return Address { communicator: known.id, place: 0 };
        }
        known.places.get(&rank).map_or(in_world, |&place| Address { communicator: known.id, place })
    }

    /// The id in the new archive of a communicator that `rank` uses.
    pub fn id(&self, communicator: Option<i64>, rank: i32) -> u64 {
        self.address(communicator, rank).communicator
    }

    /// The code and the fields of a transfer's event.
    pub fn transfer(&self, transfer: &Transfer) -> (u8, Encoder) {
        let peer = self.address(transfer.communicator, transfer.peer);
        let tag = u64::from(transfer.tag as u32);
        let envelope = Encoder::default().numbers([peer.place, peer.communicator, tag, transfer.bytes as u64]);
        let send_request = REQUEST_KINDS * transfer.message;
        let receive_request = send_request + 1;
        match transfer.role {
            Role::Send => (event::SEND, envelope),
            Role::PostSend => (event::ISEND, envelope.number(send_request)),
            Role::CompleteSend => (event::ISEND_COMPLETE, Encoder::default().number(send_request)),
            Role::Receive => (event::RECV, envelope),
            Role::PostReceive => (event::IRECV_REQUEST, Encoder::default().number(receive_request)),
            Role::CompleteReceive => (event::IRECV, envelope.number(receive_request)),
        }
    }

    /// The fields of a collective's end, unless its operation or its communicator is unknown.
    pub fn collective(&self, operation: Option<Operation>, details: &Collective, rank: i32) -> Option<Encoder> {
        let operation = OPERATIONS.iter().position(|&known| operation == Some(known))?;
        let is_inter = self.0.get(&details.communicator?).is_some_and(|known| known.is_inter);
        let root = match details.root {
            None => UNDEFINED,
            Some(root) if is_inter && root == rank => ROOT_SELF,
            Some(root) => self.address(details.communicator, root).place,
        };
        let [sent, received] = [details.bytes_sent, details.bytes_received].map(|n| n.map_or(UNDEFINED, |n| n as u64));
        let communicator = self.id(details.communicator, rank);
        Some(Encoder::default().byte(operation as u8).numbers([communicator, root, sent, received]))
    }
}

/// The id of a non-blocking collective's request.
pub(super) fn collective_request(number: u64) -> u64 {
    number.wrapping_mul(REQUEST_KINDS).wrapping_add(2)
}
