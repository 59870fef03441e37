//! Builds an archive from a timeline. A tick is a nanosecond, and a call's site becomes the regions around it.

use std::collections::HashMap;

use super::super::Archive;
use super::super::anchor::Anchor;
use super::super::codec::{Encoder, UNDEFINED};
use super::super::codes::{self, event, global};
use super::counters::Counters;
use super::{Chunks, Written};
use crate::Result;
use crate::model::numbered::Numbered;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, Role, Step, Transfer, frames};
use crate::model::{self, Definitions, Operation};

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

pub(crate) struct Synthesis<'a> {
    definitions: &'a Definitions,
    target: &'a Archive,
    out: Option<Chunks>,
    written: Written,
    counters: Counters<'a>,
    strings: Numbered<String>,
    /// Name, file and line.
    regions: Numbered<[u64; 3]>,
    /// For each communicator, its new id and each member's place in it. 0 is a world of our own.
    communicators: HashMap<i64, (u64, HashMap<i32, u64>)>,
    event_counts: Vec<u64>,
    has_partitioned: bool,
    rank: i32,
    ticks: u64,
    /// The regions of the OpenMP call that the thread is in, the outermost first.
    in_openmp: Vec<u64>,
    /// The exit and the regions of the last call. It is left only after the first samples of the burst that follows.
    unfinished_call: Option<(u64, Vec<u64>)>,
}

impl<'a> Synthesis<'a> {
    pub fn new(definitions: &'a Definitions, target: &'a Archive) -> Self {
        let places = |members: &Vec<i32>| members.iter().copied().zip(0..).collect();
        let mut strings = Numbered::default();
        strings.id(String::new());
        Self {
            communicators: definitions
                .communicators
                .iter()
                .zip(1..)
                .map(|((&id, members), new)| (id, (new, places(members))))
                .collect(),
            counters: Counters::new(definitions.counters.iter().enumerate().collect(), 0),
            regions: Numbered::default(),
            written: Written::default(),
            definitions,
            target,
            out: None,
            strings,
            event_counts: Vec::new(),
            has_partitioned: false,
            rank: 0,
            ticks: 0,
            in_openmp: Vec::new(),
            unfinished_call: None,
        }
    }

    fn definition_chunk_bytes(&self) -> u64 {
        (8 * self.definitions.ranks as u64).next_power_of_two().clamp(1 << 20, 16 << 20)
    }

    pub fn step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Thread(id) => {
                self.end_thread()?;
                let location = self.event_counts.len() as u64;
                let events =
                    Chunks::new(self.written.start(self.target.file(location, "evt")), EVENT_CHUNK_BYTES, false);
                (self.out, self.rank, self.ticks) = (Some(events), id.rank, 0);
                self.counters.start_thread();
                Chunks::new(self.written.start(self.target.file(location, "def")), self.definition_chunk_bytes(), false)
                    .finish()
            }
            Step::Burst(burst) => self.burst(burst),
            Step::Call(call) => self.call(call),
        }
    }

    fn end_thread(&mut self) -> Result<()> {
        self.finish_call()?;
        let open = std::mem::take(&mut self.in_openmp);
        self.leave(0, &open)?;
        let Some(out) = self.out.take() else { return Ok(()) };
        self.event_counts.push(out.events);
        out.finish()
    }

    fn event(&mut self, time_ns: i64, code: u8, fields: Encoder) -> Result<()> {
        self.ticks = self.ticks.max(time_ns as u64);
        self.out.as_mut().map_or(Ok(()), |out| out.event(self.ticks, code, &fields.bytes, &[]))
    }

    fn sample(&mut self, time_ns: i64, burst: &Burst, has_ended: bool) -> Result<()> {
        self.ticks = self.ticks.max(time_ns as u64);
        self.out.as_mut().map_or(Ok(()), |out| self.counters.sample(out, self.ticks, &burst.values, has_ended))
    }

    /// Enters a site's regions and then `name`, and returns them all.
    fn enter(&mut self, time_ns: i64, site: Option<&str>, name: &str) -> Result<Vec<u64>> {
        let mut path: Vec<_> = std::iter::once((name, None)).chain(site.into_iter().flat_map(frames)).collect();
        path.reverse();
        let mut ids = Vec::new();
        for (name, place) in path {
            let (file, line) = place.and_then(|place| place.rsplit_once(':')).unwrap_or_default();
            let id = self.regions.id([
                self.strings.id(name.to_owned()),
                self.strings.id(file.to_owned()),
                line.parse().unwrap_or(0),
            ]);
            self.event(time_ns, event::ENTER, Encoder::default().numbers([id]))?;
            ids.push(id);
        }
        Ok(ids)
    }

    fn leave(&mut self, time_ns: i64, regions: &[u64]) -> Result<()> {
        regions.iter().rev().try_for_each(|&id| self.event(time_ns, event::LEAVE, Encoder::default().numbers([id])))
    }

    fn finish_call(&mut self) -> Result<()> {
        self.unfinished_call.take().map_or(Ok(()), |(exit_ns, regions)| self.leave(exit_ns as i64, &regions))
    }

    fn partitioned(&mut self, events: &[Partitioned]) -> Result<()> {
        self.has_partitioned |= !events.is_empty();
        for mut event in events.iter().copied() {
            let communicator = &mut event.fields[partitioned::COMMUNICATOR];
            *communicator = communicator.map(|id| self.address(Some(id), self.rank)[0] as i64);
            for (part, value) in event.parts() {
                self.event(
                    event.time_ns,
                    event::INTEGER_PARAMETER,
                    Encoder::default().numbers([part as u64, value as u64]),
                )?;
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
        self.sample(begin_ns, burst, false)?;
        self.finish_call()?;
        let open = std::mem::take(&mut self.in_openmp);
        self.leave(begin_ns, &open)?;
        let own = if stands_alone {
            self.enter(begin_ns, burst.next_site.as_deref(), codes::BURST_REGION)?
        } else {
            Vec::new()
        };
        // A thread's first burst begins at its first event, so there must be one.
        for (from_ns, to_ns) in
            burst.prev_call.is_none().then_some((begin_ns, begin_ns)).into_iter().chain(burst.pause())
        {
            self.event(from_ns, event::FLUSH, Encoder::default().fixed(to_ns as u64, 8))?;
        }
        self.partitioned(&burst.polls)?;
        self.sample(end_ns, burst, true)?;
        self.leave(end_ns, &own)?;
        if let Some(call) = burst.next_call.as_deref().filter(is_openmp) {
            self.in_openmp = self.enter(end_ns, burst.next_site.as_deref(), call)?;
        }
        Ok(())
    }

    /// A communicator's new id, and a rank's place in it.
    fn address(&self, communicator: Option<i64>, rank: i32) -> [u64; 2] {
        let known = communicator.and_then(|id| self.communicators.get(&id));
        known
            .and_then(|(id, places)| Some([*id, if places.is_empty() { 0 } else { *places.get(&rank)? }]))
            .unwrap_or([0, rank as u64])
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
        let (early, late) =
            call.partitioned.split_at(call.partitioned.partition_point(|event| event.time_ns <= call.enter_ns));
        self.partitioned(early)?;
        for transfer in transfers {
            let [communicator, peer] = self.address(transfer.communicator, transfer.peer);
            let envelope =
                Encoder::default().numbers([peer, communicator, u64::from(transfer.tag as u32), transfer.bytes as u64]);
            let [send, receive] = [2 * transfer.message, 2 * transfer.message + 1];
            let (code, fields) = match transfer.role {
                Role::Send => (event::SEND, envelope),
                Role::PostSend => (event::ISEND, envelope.numbers([send])),
                Role::CompleteSend => (event::ISEND_COMPLETE, Encoder::default().numbers([send])),
                Role::Receive => (event::RECV, envelope),
                Role::PostReceive => (event::IRECV_REQUEST, Encoder::default().numbers([receive])),
                Role::CompleteReceive => (event::IRECV, envelope.numbers([receive])),
            };
            self.event(time_of(transfer), code, fields)?;
        }
        self.partitioned(late)?;
        let named = model::Call::named(&call.name);
        let operation = OPERATIONS.iter().position(|known| named.blocks && named.operation == Some(*known));
        if let (Some(operation), Some(_)) = (operation, call.details.communicator) {
            let details = call.details;
            let root = details.root.map_or(UNDEFINED, |root| self.address(details.communicator, root)[1]);
            let [sent, received] = [details.bytes_sent, details.bytes_received].map(|bytes| bytes.unwrap_or(0) as u64);
            let fields = Encoder::default().raw(&[operation as u8]).numbers([
                self.address(details.communicator, self.rank)[0],
                root,
                sent,
                received,
            ]);
            self.event(call.enter_ns, event::COLLECTIVE_BEGIN, Encoder::default())?;
            self.event(exit_ns, event::COLLECTIVE_END, fields)?;
        }
        self.unfinished_call = Some((exit_ns as u64, regions));
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.end_thread()?;
        let (definitions, fields) = (self.definitions, Encoder::default);
        let mut records = Vec::new();
        let mut name = |text: String| self.strings.id(text);
        records.push((
            global::NODE,
            fields().numbers([0, name("machine".to_owned()), name("machine".to_owned()), UNDEFINED]),
        ));
        for rank in 0..definitions.ranks as u64 {
            records.push((
                global::LOCATION_GROUP,
                fields().numbers([rank, name(format!("MPI Rank {rank}"))]).raw(&[1]).numbers([0, UNDEFINED]),
            ));
        }
        for ((id, &events), location) in definitions.threads.iter().zip(&self.event_counts).zip(0..) {
            let head = fields().numbers([location, name(format!("Thread {}", id.thread))]);
            records.push((global::LOCATION, head.raw(&[1]).numbers([events, id.rank as u64])));
        }
        for (part, id) in partitioned::PARTS.iter().zip(0..).filter(|_| self.has_partitioned) {
            let head = fields().numbers([id, name(format!("{}{part}", codes::PARTITIONED_PREFIX))]);
            records.push((global::PARAMETER, head.raw(&[codes::INTEGER_PARAMETER])));
        }
        let world = name("MPI_COMM_WORLD".to_owned());
        for (&[region, file, line], id) in self.regions.things.iter().zip(0..) {
            let paradigm =
                if model::Call::is_mpi(&self.strings.things[region as usize]) { codes::PARADIGM_MPI } else { 1 };
            let old = fields().numbers([id, region, 0]).raw(&[1]).numbers([file, line, line]);
            records.push((global::REGION, old.numbers([region]).raw(&[1, paradigm]).numbers([0])));
        }
        let masters: Vec<u64> = definitions
            .threads
            .iter()
            .zip(0..)
            .filter(|(id, _)| id.thread == 0)
            .map(|(_, location)| location)
            .collect();
        let members = definitions.communicators.values().map(|ranks| ranks.iter().map(|&rank| rank as u64).collect());
        for (members, id) in
            [masters, (0..definitions.ranks as u64).collect::<Vec<_>>()].into_iter().chain(members).zip(0..)
        {
            let (old_kind, kind) = match (id, members.len()) {
                (0, _) => (6, codes::GROUP_OF_LOCATIONS),
                (_, 0) => (5, codes::GROUP_OF_SELF),
                _ => (4, codes::GROUP_OF_RANKS),
            };
            let old = fields().numbers([id, 0]).raw(&[old_kind]).numbers([members.len() as u64]).numbers(members);
            records.push((global::GROUP, old.raw(&[kind, codes::PARADIGM_MPI]).numbers([0])));
        }
        for id in 0..=definitions.communicators.len() as u64 {
            records.push((global::COMM, fields().numbers([id, if id == 0 { world } else { 0 }, id + 1, UNDEFINED, 0])));
        }
        let chunk_bytes = [EVENT_CHUNK_BYTES, self.definition_chunk_bytes()];
        let mut out = Chunks::new(self.written.start(self.target.definitions()), chunk_bytes[1], false);
        out.definition(
            global::CLOCK,
            &fields().numbers([1_000_000_000, 0, definitions.duration_ns as u64, UNDEFINED]).bytes,
        )?;
        self.strings
            .things
            .iter()
            .zip(0..)
            .try_for_each(|(text, id)| out.definition(global::STRING, &fields().numbers([id]).text(text).bytes))?;
        records.into_iter().try_for_each(|(code, fields)| out.definition(code, &fields.bytes))?;
        self.counters.define(&mut out, self.strings.things.len() as u64, 0)?;
        let id = self
            .event_counts
            .iter()
            .fold(definitions.duration_ns as u64, |id, &count| crate::model::hash::add(id, count));
        let anchor = Anchor::encode(chunk_bytes, self.event_counts.len() as u64, out.records, id);
        out.finish()?;
        self.written.keep(&self.target.0, anchor)
    }
}
