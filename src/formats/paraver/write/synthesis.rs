//! Builds a Paraver trace from a timeline.

use std::io::Write;

use super::super::types::{self, APPLICATION, record};
use super::values::{Event, EventValues};
use super::{Labels, Lines, SideFiles, header, push_fields, push_kind, row_file};
use crate::Result;
use crate::formats::borders::Borders;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, Role, Step, Transfer};
use crate::model::{self, Definitions, ThreadId, openmp};

/// The value of an outlined function whose name is not known. It has no label.
const UNKNOWN_FUNCTION: u64 = u32::MAX as u64;

pub(crate) struct Synthesis<'a> {
    definitions: &'a Definitions,
    borders: Borders<'a>,
    labels: Labels,
    values: EventValues,
    lines: Lines,
    line_count: u64,
    id: ThreadId,
    in_burst_mode: bool,
}

impl<'a> Synthesis<'a> {
    pub fn new(definitions: &'a Definitions, lines: Lines, borders: Borders<'a>) -> Self {
        Self {
            definitions,
            borders,
            labels: Labels::new(None, &definitions.counters, &[]),
            values: EventValues::new(),
            lines,
            line_count: 0,
            id: ThreadId::default(),
            in_burst_mode: false,
        }
    }

    pub fn step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Thread(id) => self.start_thread(*id),
            Step::Burst(burst) => self.burst(burst),
            Step::Call(call) => self.call(call),
        }
    }

    fn start_thread(&mut self, id: ThreadId) -> Result<()> {
        self.id = id;
        self.in_burst_mode = false;
        let threads = &self.definitions.threads;
        let place = threads.partition_point(|thread| thread.id < id);
        let kind = threads.get(place).map(|thread| thread.kind).unwrap_or_default();
        let mode = Event::new(types::TRACING_MODE, types::DETAIL_MODE);
        self.events(0, &[mode, Event::new(types::FROM_TABLES, kind as u64 + 1)])?;
        // An exit with no entry is how a trace shows that it is cut.
        if self.definitions.is_cut && place == 0 {
            self.event(0, types::MPI_COLLECTIVE, types::END)?;
        }
        self.regions()
    }

    /// Writes all of the thread's regions. At any one time they come before its calls.
    fn regions(&mut self) -> Result<()> {
        self.borders.start_thread(self.id);
        let exit = Event::new(types::USER_FUNCTION, types::END);
        while let Some(border) = self.borders.peek()? {
            let events = self.borders.take(border, |region| match border.exit_ns {
                _ if border.is_entry => self.values.region(region),
                Some(_) => vec![exit],
                None => vec![Event::new(types::REGION_KIND, types::UNSEEN_EXIT), exit],
            });
            self.events(border.time_ns, &events.unwrap_or_default())?;
        }
        Ok(())
    }

    /// `rest` appends the fields after the time.
    fn line(&mut self, kind: u64, time_ns: i64, rest: impl FnOnce(&mut Vec<u8>, &Labels)) -> Result<()> {
        let mut text = Vec::new();
        push_kind(&mut text, kind);
        push_thread(&mut text, self.id);
        push_fields(&mut text, [time_ns]);
        rest(&mut text, &self.labels);
        self.line_count += 1;
        self.lines.add(time_ns, self.line_count, None, &text)
    }

    fn state(&mut self, begin_ns: i64, end_ns: i64, state: u64) -> Result<()> {
        if begin_ns >= end_ns {
            return Ok(());
        }
        self.line(record::STATE, begin_ns, |text, _| push_fields(text, [end_ns, state as i64]))
    }

    fn event(&mut self, time_ns: i64, event_type: u64, value: u64) -> Result<()> {
        self.events(time_ns, &[Event::new(event_type, value)])
    }

    fn events(&mut self, time_ns: i64, events: &[Event]) -> Result<()> {
        if events.is_empty() {
            return Ok(());
        }
        self.line(record::EVENT, time_ns, |text, _| {
            for event in events {
                push_fields(text, [event.event_type as i64, event.value]);
            }
        })
    }

    fn partitioned(&mut self, events: &[Partitioned]) -> Result<()> {
        self.values.has_partitioned |= !events.is_empty();
        for mut event in events.iter().copied() {
            if let Some(id) = &mut event.fields[partitioned::COMMUNICATOR] {
                *id = self.communicator(*id);
            }
            let first_type = *types::PARTITIONED.start();
            let parts = event.parts().map(|(part, value)| Event { event_type: first_type + part as u64, value });
            self.events(event.time_ns, &parts.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn burst(&mut self, burst: &Burst) -> Result<()> {
        let stands_alone = burst.prev_call.is_none() && burst.next_call.is_none();
        if stands_alone && !self.in_burst_mode {
            self.event(burst.begin_ns, types::TRACING_MODE, types::BURST_MODE)?;
        }
        self.in_burst_mode = stands_alone;
        self.begin_burst(burst)?;
        self.burst_states(burst)?;
        self.partitioned(&burst.polls)?;
        self.line(record::EVENT, burst.end_ns, |text, labels| labels.totals(&burst.values, text))?;
        self.end_burst(burst)
    }

    /// Leaves the OpenMP call before the burst. An MPI call is a step of its own.
    fn begin_burst(&mut self, burst: &Burst) -> Result<()> {
        let mut events = match burst.prev_call.as_deref() {
            Some(openmp::FORK) => {
                let mut site = self.values.outlined(burst.prev_site.as_deref());
                if site.first().is_none_or(|event| event.event_type != types::OMP_FUNCTION) {
                    site.push(Event::new(types::OMP_FUNCTION, UNKNOWN_FUNCTION));
                }
                site
            }
            Some(openmp::JOIN) => vec![Event::new(types::OMP_PARALLEL, types::END)],
            Some(openmp::BARRIER) => vec![Event::new(types::OMP_BARRIER, types::END)],
            Some(openmp::LOCK) => vec![Event::new(types::OMP_LOCK, types::END)],
            Some(openmp::TASKWAIT) => vec![Event::new(types::OMP_TASKWAIT, types::END)],
            _ => Vec::new(),
        };
        if let Some(call) = burst.prev_call.as_deref().filter(|call| model::Call::is_openmp(call)) {
            events.push(self.values.openmp(types::OMP_EXIT, call, burst.prev_site.as_deref()));
        }
        self.events(burst.begin_ns, &events)
    }

    /// The burst is Running but for its pause, which is written as a flush.
    fn burst_states(&mut self, burst: &Burst) -> Result<()> {
        let (pause_ns, resume_ns) = burst.pause().unwrap_or((burst.end_ns, burst.end_ns));
        self.state(burst.begin_ns, pause_ns, types::RUNNING)?;
        if pause_ns < resume_ns && burst.useful_ns > 0 {
            self.event(pause_ns, types::FLUSH, types::BEGIN)?;
            self.state(pause_ns, resume_ns, types::IO)?;
            self.line(record::EVENT, resume_ns, |text, labels| {
                push_fields(text, [types::FLUSH as i64, types::END as i64]);
                // With no Running state after the flush, the totals are next anyway.
                if resume_ns < burst.end_ns {
                    text.extend(labels.zeros());
                }
            })?;
        }
        self.state(resume_ns, burst.end_ns, types::RUNNING)
    }

    /// Enters the OpenMP call after the burst, or gives the site if no call follows.
    fn end_burst(&mut self, burst: &Burst) -> Result<()> {
        let site = burst.next_site.as_deref();
        let mut events = match burst.next_call.as_deref() {
            Some(openmp::FORK) => vec![Event::new(types::OMP_PARALLEL, types::OMP_REGION)],
            Some(openmp::JOIN) => vec![Event::new(types::OMP_FUNCTION, types::END)],
            Some(openmp::BARRIER) => vec![Event::new(types::OMP_BARRIER, types::BEGIN)],
            Some(openmp::LOCK) => vec![Event::new(types::OMP_LOCK, types::OMP_LOCKING)],
            Some(openmp::TASKWAIT) => vec![Event::new(types::OMP_TASKWAIT, types::BEGIN)],
            Some(_) => Vec::new(),
            None => self.values.callers(site),
        };
        if let Some(call) = burst.next_call.as_deref().filter(|call| model::Call::is_openmp(call)) {
            events.push(self.values.openmp(types::OMP_ENTRY, call, site));
        }
        self.events(burst.end_ns, &events)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        let codes = self.values.call(&call.name);
        let mut entry = vec![codes.entry];
        if call.transfers.is_empty() {
            entry.extend(self.collective(call));
        }
        if call.failed_polls > 0 {
            if let Some(polling_ns) = call.polling_ns.filter(|&polling_ns| polling_ns > 0) {
                self.event(call.enter_ns.saturating_sub(polling_ns).max(0), types::TEST_MISSES, 0)?;
            }
            entry.extend(call.missed_ns.map(|value| Event { event_type: types::TEST_MISSED_TIME, value }));
            entry.push(Event { event_type: types::TEST_MISSES, value: call.failed_polls });
        }
        entry.extend(self.values.callers(call.site.as_deref()));
        self.events(call.enter_ns, &entry)?;
        let exit_ns = call.exit_ns.unwrap_or(self.definitions.duration_ns);
        self.state(call.enter_ns, exit_ns, codes.state)?;
        for send in call.transfers.iter().filter(|transfer| matches!(transfer.role, Role::Send | Role::PostSend)) {
            self.message(send, exit_ns)?;
        }
        self.partitioned(&call.partitioned)?;
        if call.exit_ns.is_some() {
            self.event(exit_ns, codes.entry.event_type, types::END)?;
        }
        Ok(())
    }

    /// The events for what is known of a collective call.
    fn collective(&self, call: &Call) -> impl Iterator<Item = Event> {
        // OTF2 describes a non-blocking collective where it completes, and Extrae where it starts.
        let started = call.requests.iter().find(|part| !part.is_done);
        let details = started.map_or(call.details, |part| part.details);
        let is_root = details.root == Some(self.id.rank);
        let values = [
            (types::BYTES_SENT, details.bytes_sent),
            (types::BYTES_RECEIVED, details.bytes_received),
            (types::IS_ROOT, is_root.then_some(1)),
            (types::ROOT, details.root.map(|root| i64::from(root) + 1)),
            (types::COMMUNICATOR, details.communicator.map(|id| self.communicator(id))),
        ];
        values.into_iter().filter_map(|(event_type, value)| Some(Event { event_type, value: value? }))
    }

    /// A record holds both ends of a message, so a send with no partner is left out.
    fn message(&mut self, send: &Transfer, exit_ns: i64) -> Result<()> {
        let Some((thread, posted_ns, received_ns)) = send.receiver else { return Ok(()) };
        self.line(record::MESSAGE, send.time_ns, |text, _| {
            push_fields(text, [exit_ns]);
            push_thread(text, ThreadId { rank: send.peer, thread });
            push_fields(text, [posted_ns, received_ns, send.bytes, send.tag]);
        })
    }

    fn communicator(&self, id: i64) -> i64 {
        header::communicator_id(self.definitions, id)
    }

    /// Writes the `.prv`.
    pub fn finish(self, out: &mut impl Write) -> Result<SideFiles> {
        let (header, nodes) = header::text(self.definitions);
        out.write_all(header.as_bytes())?;
        let mut lines = self.lines.in_order();
        while let Some(line) = lines.next_before(i64::MAX)? {
            out.write_all(&[line.text, b"\n"].concat())?;
        }
        let pcf = [self.values.pcf().into_bytes(), self.labels.pcf(true)].concat();
        Ok(SideFiles { pcf, row: row_file(self.definitions.threads.iter(), &nodes) })
    }
}

fn push_thread(text: &mut Vec<u8>, id: ThreadId) {
    let cpu = 0;
    let task = i64::from(id.rank) + 1;
    let thread = i64::from(id.thread) + 1;
    push_fields(text, [cpu, APPLICATION as i64, task, thread]);
}
