//! Builds an archive from a timeline. A tick is a nanosecond, and a call's site becomes the regions around it.

use std::collections::HashMap;

use super::super::Archive;
use super::super::anchor::NewAnchor;
use super::super::codec::{Encoder, UNDEFINED};
use super::super::codes::{self, event};
use super::counters::{Border, Counters};
use super::definitions::{GlobalWriter, WORLD};
use super::{Chunks, Written};
use crate::Result;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, Role, Step, Transfer, frames};
use crate::model::{self, Definitions, Operation, ThreadId, hash};

const EVENT_CHUNK_BYTES: u64 = 256 << 10;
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
    /// Each member's place in it.
    places: HashMap<i32, u64>,
}

/// A rank, as OTF2's events give it.
struct Address {
    communicator: u64,
    place: u64,
}

struct UnfinishedCall {
    exit_ns: i64,
    regions: Vec<u64>,
}

pub(crate) struct Synthesis<'a> {
    definitions: &'a Definitions,
    target: &'a Archive,
    out: Option<Chunks>,
    written: Written,
    counters: Counters<'a>,
    global: GlobalWriter,
    /// By their ids in the tables.
    communicators: HashMap<i64, Communicator>,
    event_counts: Vec<u64>,
    rank: i32,
    ticks: u64,
    /// The regions of the OpenMP call that the thread is in, the outermost first.
    in_openmp: Vec<u64>,
    /// The last call. It is left only after the first samples of the burst that follows.
    unfinished_call: Option<UnfinishedCall>,
}

impl<'a> Synthesis<'a> {
    pub fn new(definitions: &'a Definitions, target: &'a Archive) -> Self {
        let mut communicators = HashMap::new();
        for ((&old_id, members), id) in definitions.communicators.iter().zip(WORLD + 1..) {
            let places = members.iter().copied().zip(0..).collect();
            communicators.insert(old_id, Communicator { id, places });
        }
        Self {
            definitions,
            target,
            out: None,
            written: Written::default(),
            counters: Counters::new(definitions.counters.iter().enumerate().collect(), 0),
            global: GlobalWriter::new(),
            communicators,
            event_counts: Vec::new(),
            rank: 0,
            ticks: 0,
            in_openmp: Vec::new(),
            unfinished_call: None,
        }
    }

    /// No record spans chunks, and that of a group lists every rank.
    fn definition_chunk_bytes(&self) -> u64 {
        (8 * self.definitions.ranks as u64).next_power_of_two().clamp(1 << 20, 16 << 20)
    }

    pub fn step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Thread(id) => {
                self.end_thread()?;
                self.start_thread(*id)
            }
            Step::Burst(burst) => self.burst(burst),
            Step::Call(call) => self.call(call),
        }
    }

    fn start_thread(&mut self, id: ThreadId) -> Result<()> {
        let location = self.event_counts.len() as u64;
        let events = self.written.start(self.target.file(location, "evt"));
        self.out = Some(Chunks::new(events, EVENT_CHUNK_BYTES, false));
        self.rank = id.rank;
        self.ticks = 0;
        self.counters.start_thread();
        // Ids and times are global already, so the location's own definitions are empty.
        let local = self.written.start(self.target.file(location, "def"));
        Chunks::new(local, self.definition_chunk_bytes(), false).finish()
    }

    fn end_thread(&mut self) -> Result<()> {
        self.leave_calls(0)?;
        let Some(out) = self.out.take() else { return Ok(()) };
        self.event_counts.push(out.events);
        out.finish()
    }

    fn event(&mut self, time_ns: i64, code: u8, fields: Encoder) -> Result<()> {
        self.ticks = self.ticks.max(time_ns as u64);
        let Some(out) = &mut self.out else { return Ok(()) };
        out.event(self.ticks, code, &fields.bytes, &[])
    }

    fn sample(&mut self, time_ns: i64, burst: &Burst, border: Border) -> Result<()> {
        self.ticks = self.ticks.max(time_ns as u64);
        let Some(out) = &mut self.out else { return Ok(()) };
        self.counters.sample(out, self.ticks, &burst.values, border)
    }

    /// Enters a site's regions and then `name`, and returns them all.
    fn enter(&mut self, time_ns: i64, site: Option<&str>, name: &str) -> Result<Vec<u64>> {
        let mut path: Vec<_> = std::iter::once((name, None)).chain(site.into_iter().flat_map(frames)).collect();
        path.reverse();
        let mut ids = Vec::new();
        for (name, place) in path {
            let id = self.global.region(name, place);
            self.event(time_ns, event::ENTER, Encoder::default().number(id))?;
            ids.push(id);
        }
        Ok(ids)
    }

    fn leave(&mut self, time_ns: i64, regions: &[u64]) -> Result<()> {
        regions.iter().rev().try_for_each(|&id| self.event(time_ns, event::LEAVE, Encoder::default().number(id)))
    }

    fn finish_call(&mut self) -> Result<()> {
        let Some(call) = self.unfinished_call.take() else { return Ok(()) };
        self.leave(call.exit_ns, &call.regions)
    }

    /// Leaves the unfinished call at its own exit, and then the OpenMP call at `time_ns`.
    fn leave_calls(&mut self, time_ns: i64) -> Result<()> {
        self.finish_call()?;
        let regions = std::mem::take(&mut self.in_openmp);
        self.leave(time_ns, &regions)
    }

    fn flush(&mut self, from_ns: i64, to_ns: i64) -> Result<()> {
        self.event(from_ns, event::FLUSH, Encoder::default().fixed(to_ns as u64, 8))
    }

    fn partitioned(&mut self, events: &[Partitioned]) -> Result<()> {
        self.global.has_partitioned |= !events.is_empty();
        for mut event in events.iter().copied() {
            if let Some(id) = &mut event.fields[partitioned::COMMUNICATOR] {
                *id = self.address(Some(*id), self.rank).communicator as i64;
            }
            for (part, value) in event.parts() {
                let fields = Encoder::default().numbers([part as u64, value as u64]);
                self.event(event.time_ns, event::INTEGER_PARAMETER, fields)?;
            }
        }
        Ok(())
    }

    fn burst(&mut self, burst: &Burst) -> Result<()> {
        let Burst { begin_ns, end_ns, .. } = *burst;
        let is_openmp = |call: &&str| model::Call::is_openmp(call);
        let stands_alone = burst.prev_call.is_none() && burst.next_call.is_none();
        if burst.prev_call.is_none() {
            self.finish_call()?;
        }
        if let Some(call) = burst.prev_call.as_deref().filter(is_openmp) {
            // The way back from an OpenMP call need not be the way in, so it is written as a call inside that one.
            let inner = self.enter(begin_ns, burst.prev_site.as_deref(), call)?;
            self.in_openmp.extend(inner);
        }
        self.sample(begin_ns, burst, Border::Begin)?;
        self.leave_calls(begin_ns)?;
        let own = if stands_alone {
            self.enter(begin_ns, burst.next_site.as_deref(), codes::BURST_REGION)?
        } else {
            Vec::new()
        };
        // A thread's first burst begins at its first event, so there must be one.
        if burst.prev_call.is_none() {
            self.flush(begin_ns, begin_ns)?;
        }
        if let Some((from_ns, to_ns)) = burst.pause() {
            self.flush(from_ns, to_ns)?;
        }
        self.partitioned(&burst.polls)?;
        self.sample(end_ns, burst, Border::End)?;
        self.leave(end_ns, &own)?;
        if let Some(call) = burst.next_call.as_deref().filter(is_openmp) {
            self.in_openmp = self.enter(end_ns, burst.next_site.as_deref(), call)?;
        }
        Ok(())
    }

    /// Falls back on the world if the communicator is unknown, or the rank is not in it.
    fn address(&self, communicator: Option<i64>, rank: i32) -> Address {
        let in_world = Address { communicator: WORLD, place: rank as u64 };
        let Some(known) = communicator.and_then(|id| self.communicators.get(&id)) else { return in_world };
        // One without members stands for the caller alone.
        if known.places.is_empty() {
            return Address { communicator: known.id, place: 0 };
        }
        known.places.get(&rank).map_or(in_world, |&place| Address { communicator: known.id, place })
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        self.finish_call()?;
        let regions = self.enter(call.enter_ns, call.site.as_deref(), &call.name)?;
        let exit_ns = call.exit_ns.unwrap_or(call.enter_ns);
        let time_of = |transfer: &Transfer| match transfer.role {
            Role::PostReceive => call.enter_ns,
            Role::CompleteSend => exit_ns,
            _ => transfer.time_ns.clamp(call.enter_ns, exit_ns.max(call.enter_ns)),
        };
        let mut transfers: Vec<&Transfer> = call.transfers.iter().collect();
        transfers.sort_by_key(|transfer| time_of(transfer));
        let early_count = call.partitioned.partition_point(|event| event.time_ns <= call.enter_ns);
        let (early, late) = call.partitioned.split_at(early_count);
        self.partitioned(early)?;
        for transfer in transfers {
            self.transfer(time_of(transfer), transfer)?;
        }
        self.partitioned(late)?;
        self.collective(call, exit_ns)?;
        self.unfinished_call = Some(UnfinishedCall { exit_ns, regions });
        Ok(())
    }

    fn transfer(&mut self, time_ns: i64, transfer: &Transfer) -> Result<()> {
        let peer = self.address(transfer.communicator, transfer.peer);
        let tag = u64::from(transfer.tag as u32);
        let envelope = Encoder::default().numbers([peer.place, peer.communicator, tag, transfer.bytes as u64]);
        let send_request = 2 * transfer.message;
        let receive_request = send_request + 1;
        let (code, fields) = match transfer.role {
            Role::Send => (event::SEND, envelope),
            Role::PostSend => (event::ISEND, envelope.number(send_request)),
            Role::CompleteSend => (event::ISEND_COMPLETE, Encoder::default().number(send_request)),
            Role::Receive => (event::RECV, envelope),
            Role::PostReceive => (event::IRECV_REQUEST, Encoder::default().number(receive_request)),
            Role::CompleteReceive => (event::IRECV, envelope.number(receive_request)),
        };
        self.event(time_ns, code, fields)
    }

    /// Writes nothing unless the call is a blocking collective whose communicator is known.
    fn collective(&mut self, call: &Call, exit_ns: i64) -> Result<()> {
        let named = model::Call::named(&call.name);
        let details = call.details;
        if !named.blocks || details.communicator.is_none() {
            return Ok(());
        }
        let Some(operation) = OPERATIONS.iter().position(|&known| named.operation == Some(known)) else {
            return Ok(());
        };
        let communicator = self.address(details.communicator, self.rank).communicator;
        let root = details.root.map_or(UNDEFINED, |root| self.address(details.communicator, root).place);
        let sent = details.bytes_sent.unwrap_or(0) as u64;
        let received = details.bytes_received.unwrap_or(0) as u64;
        let fields = Encoder::default().byte(operation as u8).numbers([communicator, root, sent, received]);
        self.event(call.enter_ns, event::COLLECTIVE_BEGIN, Encoder::default())?;
        self.event(exit_ns, event::COLLECTIVE_END, fields)
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_thread()?;
        let definition_chunk_bytes = self.definition_chunk_bytes();
        let mut out = Chunks::new(self.written.start(self.target.definitions()), definition_chunk_bytes, false);
        self.global.write(&mut out, self.definitions, &self.event_counts, &self.counters)?;
        let anchor = NewAnchor {
            event_chunk_bytes: EVENT_CHUNK_BYTES,
            definition_chunk_bytes,
            locations: self.event_counts.len() as u64,
            definitions: out.records,
            trace_id: self.event_counts.iter().copied().fold(self.definitions.duration_ns as u64, hash::add),
        };
        out.finish()?;
        self.written.keep(&self.target.0, anchor.encode())
    }
}
