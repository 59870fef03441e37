//! Builds an archive from a timeline. A tick is a nanosecond.
//!
//! A call whose site is not that of the regions around it gets regions of its own for that site.

use super::super::anchor::NewAnchor;
use super::super::codec::Encoder;
use super::super::codes::{event, mark};
use super::super::stack::{SITE_FRAMES, joined};
use super::super::{Archive, regions};
use super::communication::{Communicators, collective_request};
use super::counters::{Border, Counters};
use super::definitions::{GlobalWriter, MARK_PARAMETER};
use super::{Chunks, Written};
use crate::Result;
use crate::formats::borders::Borders;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, Region, Role, Step, Transfer, frames};
use crate::model::{self, Definitions, ThreadId, hash};

const EVENT_CHUNK_BYTES: u64 = 256 << 10;

/// The call that the thread is in. It is left only after the first samples of the burst that follows.
struct OpenCall {
    /// Its own and those of its site, the outermost first.
    regions: Vec<u64>,
    /// How many of the user's regions are around it.
    depth: usize,
    /// That of an OpenMP call is known only from the next burst.
    exit_ns: Option<i64>,
}

pub(crate) struct Synthesis<'a> {
    definitions: &'a Definitions,
    target: &'a Archive,
    borders: Borders<'a>,
    out: Option<Chunks>,
    written: Written,
    counters: Counters<'a>,
    global: GlobalWriter,
    communicators: Communicators,
    event_counts: Vec<u64>,
    rank: i32,
    ticks: u64,
    call: Option<OpenCall>,
}

impl<'a> Synthesis<'a> {
    pub fn new(definitions: &'a Definitions, target: &'a Archive, borders: Borders<'a>) -> Self {
        Self {
            definitions,
            target,
            borders,
            out: None,
            written: Written::default(),
            counters: Counters::new(definitions.counters.iter().enumerate().collect(), 0),
            global: GlobalWriter::new(),
            communicators: Communicators::new(definitions),
            event_counts: Vec::new(),
            rank: 0,
            ticks: 0,
            call: None,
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
        self.borders.start_thread(id);
        if self.definitions.is_cut && location == 0 {
            self.mark(0, mark::CUT)?;
        }
        // Ids and times are global already, so the location's own definitions are empty.
        let local = self.written.start(self.target.file(location, "def"));
        Chunks::new(local, self.definition_chunk_bytes(), false).finish()
    }

    fn end_thread(&mut self) -> Result<()> {
        if self.out.is_none() {
            return Ok(());
        }
        self.leave_call_for_no_burst()?;
        self.write_regions(i64::MAX)?;
        let Some(out) = self.out.take() else { return Ok(()) };
        self.event_counts.push(out.events);
        out.finish()
    }

    /// Writes the user's entries and exits up to a time. Inside a call only those of regions that lie within it.
    fn write_regions(&mut self, until_ns: i64) -> Result<()> {
        while let Some(border) = self.borders.peek()?.filter(|border| border.time_ns <= until_ns) {
            if let Some(call) = &self.call {
                let ends_inside = border.exit_ns.is_some_and(|exit_ns| Some(exit_ns) <= call.exit_ns);
                let is_inside = self.borders.open().len() > call.depth;
                if !(is_inside || (border.is_entry && ends_inside && Some(border.time_ns) < call.exit_ns)) {
                    break;
                }
            }
            let Some(id) = self.borders.take(border, |region| self.global.code(region)) else { break };
            if border.is_entry {
                self.write(border.time_ns, event::ENTER, Encoder::default().number(id))?;
            } else if border.exit_ns.is_some() {
                self.write(border.time_ns, event::LEAVE, Encoder::default().number(id))?;
            }
        }
        Ok(())
    }

    fn write(&mut self, time_ns: i64, code: u8, fields: Encoder) -> Result<()> {
        self.ticks = self.ticks.max(time_ns as u64);
        let Some(out) = &mut self.out else { return Ok(()) };
        out.event(self.ticks, code, &fields.bytes, &[])
    }

    /// Writes an event after the user's regions that come before it.
    fn event(&mut self, time_ns: i64, code: u8, fields: Encoder) -> Result<()> {
        self.write_regions(time_ns.saturating_sub(1))?;
        self.write(time_ns, code, fields)
    }

    fn mark(&mut self, time_ns: i64, mark: u64) -> Result<()> {
        self.event(time_ns, event::INTEGER_PARAMETER, Encoder::default().numbers([MARK_PARAMETER, mark]))
    }

    fn sample(&mut self, time_ns: i64, burst: &Burst, border: Border) -> Result<()> {
        self.write_regions(time_ns.saturating_sub(1))?;
        self.ticks = self.ticks.max(time_ns as u64);
        let Some(out) = &mut self.out else { return Ok(()) };
        self.counters.sample(out, self.ticks, &burst.values, border)
    }

    /// Enters the regions of a site, and then that of a call. Returns them all.
    fn enter(&mut self, time_ns: i64, site: Option<&str>, call: Option<&str>) -> Result<Vec<u64>> {
        let frames = site.into_iter().flat_map(frames).map(|frame| frame.name_and_line());
        let mut ids: Vec<u64> = frames.map(|(name, place)| self.global.site_frame(name, place)).collect();
        ids.reverse();
        ids.extend(call.map(|name| self.global.call(name)));
        for &id in &ids {
            self.write(time_ns, event::ENTER, Encoder::default().number(id))?;
        }
        Ok(ids)
    }

    fn leave(&mut self, time_ns: i64, regions: &[u64]) -> Result<()> {
        regions.iter().rev().try_for_each(|&id| self.write(time_ns, event::LEAVE, Encoder::default().number(id)))
    }

    fn enter_call(&mut self, time_ns: i64, site: Option<&str>, name: &str, exit_ns: Option<i64>) -> Result<()> {
        self.write_regions(time_ns)?;
        let open = self.borders.open();
        let depth = open.len();
        let around: Vec<String> = open[depth.saturating_sub(SITE_FRAMES)..].iter().map(frame_of).collect();
        let own_site = site.filter(|&site| joined(around.iter().map(String::as_str)).as_deref() != Some(site));
        let regions = self.enter(time_ns, own_site, Some(name))?;
        self.call = Some(OpenCall { regions, depth, exit_ns });
        Ok(())
    }

    /// Leaves the open call, and gives the time of that. `way_back` is a call and a site that describe it instead.
    fn leave_call(&mut self, way_back: Option<(&str, Option<&str>)>) -> Result<Option<i64>> {
        let Some(exit_ns) = self.call.as_ref().map(|call| call.exit_ns.unwrap_or(0)) else { return Ok(None) };
        self.write_regions(exit_ns)?;
        if let Some((name, site)) = way_back {
            let inner = self.enter(exit_ns, site, Some(name))?;
            self.leave(exit_ns, &inner)?;
        }
        let regions = self.call.take().map(|call| call.regions).unwrap_or_default();
        self.leave(exit_ns, &regions)?;
        Ok(Some(exit_ns))
    }

    fn leave_call_for_no_burst(&mut self) -> Result<()> {
        match self.leave_call(None)? {
            Some(exit_ns) => self.mark(exit_ns, mark::BURST_ENDS),
            None => Ok(()),
        }
    }

    fn partitioned(&mut self, events: &[Partitioned]) -> Result<()> {
        self.global.has_partitioned |= !events.is_empty();
        for mut event in events.iter().copied() {
            if let Some(id) = &mut event.fields[partitioned::COMMUNICATOR] {
                *id = self.communicators.id(Some(*id), self.rank) as i64;
            }
            for (part, value) in event.parts() {
                let fields = Encoder::default().numbers([MARK_PARAMETER + 1 + part as u64, value as u64]);
                self.event(event.time_ns, event::INTEGER_PARAMETER, fields)?;
            }
        }
        Ok(())
    }

    fn burst(&mut self, burst: &Burst) -> Result<()> {
        self.begin_burst(burst)?;
        let mut polls = burst.polls.as_slice();
        if let Some((from_ns, to_ns)) = burst.pause() {
            let (early, late) = polls.split_at(polls.partition_point(|poll| poll.time_ns < from_ns));
            self.partitioned(early)?;
            self.event(from_ns, event::FLUSH, Encoder::default().fixed(to_ns as u64, 8))?;
            polls = late;
        }
        self.partitioned(polls)?;
        self.sample(burst.end_ns, burst, Border::End)?;
        let site = burst.next_site.as_deref();
        match burst.next_call.as_deref() {
            Some(call) if model::Call::is_openmp(call) => self.enter_call(burst.end_ns, site, call, None),
            Some(_) => Ok(()),
            None => {
                let regions = self.enter(burst.end_ns, site, None)?;
                self.mark(burst.end_ns, mark::BURST_ENDS)?;
                self.leave(burst.end_ns, &regions)
            }
        }
    }

    fn begin_burst(&mut self, burst: &Burst) -> Result<()> {
        let Some(prev_call) = burst.prev_call.as_deref() else {
            self.leave_call_for_no_burst()?;
            self.sample(burst.begin_ns, burst, Border::Begin)?;
            return self.mark(burst.begin_ns, mark::BURST_BEGINS);
        };
        // The way back from an OpenMP call need not be the way in, so it is written as a call inside that one.
        let way_back = model::Call::is_openmp(prev_call).then_some((prev_call, burst.prev_site.as_deref()));
        if way_back.is_some() {
            if self.call.as_ref().is_none_or(|call| call.exit_ns.is_some()) {
                self.leave_call_for_no_burst()?;
                self.enter_call(burst.begin_ns, None, prev_call, None)?;
            }
            if let Some(call) = &mut self.call {
                call.exit_ns = Some(burst.begin_ns);
            }
        }
        self.sample(burst.begin_ns, burst, Border::Begin)?;
        self.leave_call(way_back).map(drop)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        self.leave_call_for_no_burst()?;
        let exit_ns = call.exit_ns.unwrap_or(call.enter_ns).max(call.enter_ns);
        self.enter_call(call.enter_ns, call.site.as_deref(), &call.name, Some(exit_ns))?;
        let time_of = |transfer: &Transfer| match transfer.role {
            Role::PostReceive => call.enter_ns,
            Role::CompleteSend => exit_ns,
            _ => transfer.time_ns.clamp(call.enter_ns, exit_ns),
        };
        let mut transfers: Vec<&Transfer> = call.transfers.iter().collect();
        transfers.sort_by_key(|transfer| time_of(transfer));
        let early_count = call.partitioned.partition_point(|event| event.time_ns <= call.enter_ns);
        let (early, late) = call.partitioned.split_at(early_count);
        self.partitioned(early)?;
        for transfer in transfers {
            let (code, fields) = self.communicators.transfer(transfer);
            self.event(time_of(transfer), code, fields)?;
        }
        self.partitioned(late)?;
        self.collectives(call, exit_ns)
    }

    fn collectives(&mut self, call: &Call, exit_ns: i64) -> Result<()> {
        let named = model::Call::named(&call.name);
        if named.blocks
            && let Some(fields) = self.communicators.collective(named.operation, &call.details, self.rank)
        {
            self.event(call.enter_ns, event::COLLECTIVE_BEGIN, Encoder::default())?;
            self.event(exit_ns, event::COLLECTIVE_END, fields)?;
        }
        for part in &call.requests {
            let Some(fields) = self.communicators.collective(part.operation, &part.details, self.rank) else {
                continue;
            };
            let request = collective_request(part.request);
            if part.is_done {
                self.event(exit_ns, event::COLLECTIVE_COMPLETE, fields.number(request))?;
            } else {
                self.event(call.enter_ns, event::COLLECTIVE_REQUEST, Encoder::default().number(request))?;
            }
        }
        Ok(())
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

/// The part of a site that a reader will make of the region.
fn frame_of(region: &Region) -> String {
    regions::frame(&region.name, region.file.as_deref().unwrap_or_default(), region.line.unwrap_or(0) as u64)
}
