//! Builds a Paraver trace from a timeline.

use std::collections::{BTreeMap, HashMap};
use std::io::Write;

use super::super::types::{self, MPI_VALUES};
use super::labels::one_line;
use super::{Labels, Lines, push_fields};
use crate::Result;
use crate::model::partitioned::{self, Partitioned};
use crate::model::timeline::{Burst, Call, Role, Step, frames};
use crate::model::{self, CallKind, Definitions, ThreadId, openmp};

const IO_STATE: i64 = 12;
const PREAMBLE: &str = "DEFAULT_OPTIONS\n\nLEVEL THREAD\nUNITS NANOSEC\n\n\nSTATES\n0 Idle\n1 Running\n\
                        12 I/O\n13 Group Communication\n15 Others\n16 Send Receive\n";

pub(crate) struct Synthesis<'a> {
    definitions: &'a Definitions,
    labels: Labels,
    lines: Lines,
    count: u64,
    id: ThreadId,
    /// Each call's type, value and state.
    calls: BTreeMap<String, [i64; 3]>,
    /// The values of the callers' functions, and of their lines.
    callers: [HashMap<String, i64>; 2],
    depth: u64,
    has_partitioned: bool,
    /// The thread is in burst mode.
    cuts: bool,
}

impl<'a> Synthesis<'a> {
    pub fn new(definitions: &'a Definitions, lines: Lines) -> Self {
        let (labels, (id, calls, callers)) = (Labels::new(None, &definitions.counters, &[]), Default::default());
        Self { definitions, labels, lines, count: 0, id, calls, callers, depth: 1, has_partitioned: false, cuts: false }
    }

    pub fn step(&mut self, step: &Step) -> Result<()> {
        match step {
            Step::Thread(id) => {
                (self.id, self.cuts) = (*id, false);
                self.events(0, &[[types::TRACING_MODE as i64, types::DETAIL_MODE as i64]])
            }
            Step::Burst(burst) => self.burst(burst),
            Step::Call(call) => self.call(call),
        }
    }

    fn line(&mut self, kind: u8, time_ns: i64, rest: impl FnOnce(&mut Vec<u8>, &Labels)) -> Result<()> {
        let mut text = vec![kind];
        push_fields(&mut text, [0, 1, i64::from(self.id.rank) + 1, i64::from(self.id.thread) + 1, time_ns]);
        rest(&mut text, &self.labels);
        self.count += 1;
        self.lines.add(time_ns, self.count, None, &text)
    }

    fn state(&mut self, begin_ns: i64, end_ns: i64, state: i64) -> Result<()> {
        if begin_ns < end_ns { self.line(b'1', begin_ns, |text, _| push_fields(text, [end_ns, state])) } else { Ok(()) }
    }

    fn events(&mut self, time_ns: i64, pairs: &[[i64; 2]]) -> Result<()> {
        if pairs.is_empty() {
            return Ok(());
        }
        self.line(b'2', time_ns, |text, _| pairs.iter().for_each(|&pair| push_fields(text, pair)))
    }

    /// The events that name a site, under the types that follow `first_types`.
    fn site(&mut self, site: Option<&str>, first_types: [u64; 2], levels: u64) -> Vec<[i64; 2]> {
        let mut pairs = Vec::new();
        for ((function, place), level) in site.into_iter().flat_map(frames).zip(0..levels) {
            let labels = [Some(function).filter(|name| !name.is_empty()), place];
            for ((label, known), first) in labels.into_iter().zip(&mut self.callers).zip(first_types) {
                let next = known.len() as i64 + 1;
                pairs.extend(
                    label.map(|label| [(first + level) as i64, *known.entry(label.to_owned()).or_insert(next)]),
                );
            }
            self.depth = self.depth.max(level + 1);
        }
        pairs
    }

    fn callers(&mut self, site: Option<&str>) -> Vec<[i64; 2]> {
        self.site(site, [types::CALLER + 1, types::CALLER_LINE + 1], types::CALLER_LEVELS)
    }

    fn partitioned(&mut self, events: &[Partitioned]) -> Result<()> {
        self.has_partitioned |= !events.is_empty();
        for mut event in events.iter().copied() {
            let communicator = &mut event.fields[partitioned::COMMUNICATOR];
            *communicator = communicator.map(|id| self.communicator(id));
            let pairs = event.parts().map(|(part, value)| [*types::PARTITIONED.start() as i64 + part as i64, value]);
            self.events(event.time_ns, &pairs.collect::<Vec<_>>())?;
        }
        Ok(())
    }

    fn burst(&mut self, burst: &Burst) -> Result<()> {
        let pair = |event_type: u64, value: u64| vec![[event_type as i64, value as i64]];
        let cuts = burst.prev_call.is_none() && burst.next_call.is_none();
        if std::mem::replace(&mut self.cuts, cuts) != cuts && cuts {
            self.events(burst.begin_ns, &pair(types::TRACING_MODE, types::BURST_MODE))?;
        }
        let opening = match burst.prev_call.as_deref() {
            Some(openmp::FORK) => {
                let mut site =
                    self.site(burst.prev_site.as_deref(), [types::OMP_FUNCTION, types::OMP_FUNCTION_LINE], 1);
                if site.first().is_none_or(|pair| pair[0] != types::OMP_FUNCTION as i64) {
                    site.extend(pair(types::OMP_FUNCTION, u64::from(u32::MAX)));
                }
                site
            }
            Some(openmp::JOIN) => pair(types::OMP_PARALLEL, 0),
            Some(openmp::BARRIER) => pair(types::OMP_BARRIER, 0),
            Some(openmp::LOCK) => pair(types::OMP_LOCK, 0),
            _ => Vec::new(),
        };
        self.events(burst.begin_ns, &opening)?;
        let (pause_ns, resume_ns) = burst.pause().unwrap_or((burst.end_ns, burst.end_ns));
        self.state(burst.begin_ns, pause_ns, types::RUNNING as i64)?;
        if pause_ns < resume_ns && burst.useful_ns > 0 {
            self.events(pause_ns, &pair(types::FLUSH, 1))?;
            self.state(pause_ns, resume_ns, IO_STATE)?;
            self.events(resume_ns, &pair(types::FLUSH, 0))?;
        }
        self.state(resume_ns, burst.end_ns, types::RUNNING as i64)?;
        self.partitioned(&burst.polls)?;
        self.line(b'2', burst.end_ns, |text, labels| labels.totals(&burst.values, text))?;
        let closing = match burst.next_call.as_deref() {
            Some(openmp::FORK) => [pair(types::OMP_PARALLEL, 3), self.callers(burst.next_site.as_deref())].concat(),
            Some(openmp::JOIN) => pair(types::OMP_FUNCTION, 0),
            Some(openmp::BARRIER) => pair(types::OMP_BARRIER, 1),
            Some(openmp::LOCK) => pair(types::OMP_LOCK, types::OMP_LOCKING),
            Some(_) => Vec::new(),
            None => self.callers(burst.next_site.as_deref()),
        };
        self.events(burst.end_ns, &closing)
    }

    fn call(&mut self, call: &Call) -> Result<()> {
        let unknown = 1000 + self.calls.len() as i64;
        let [event_type, value, state] = *self.calls.entry(call.name.clone()).or_insert_with(|| {
            let (offset, state) = match model::Call::named(&call.name).kind {
                CallKind::PointToPoint | CallKind::Completion => (0, 16),
                CallKind::Collective => (1, 13),
                CallKind::OneSided => (3, 15),
                CallKind::Io => (4, IO_STATE),
                CallKind::Other | CallKind::OpenMp => (2, 15),
            };
            let standard = MPI_VALUES.iter().find(|(_, name)| *name == call.name);
            [*types::MPI.start() as i64 + offset, standard.map_or(unknown, |(value, _)| *value as i64), state]
        });
        let details = call.details;
        let collective = [
            (types::BYTES_SENT, details.bytes_sent),
            (types::BYTES_RECEIVED, details.bytes_received),
            (types::IS_ROOT, details.root.filter(|&root| root == self.id.rank).map(|_| 1)),
            (types::COMMUNICATOR, details.communicator.map(|id| self.communicator(id))),
        ];
        let polls = (types::TEST_MISSES, Some(call.failed_polls).filter(|&count| count > 0));
        let extras = collective.into_iter().filter(|_| call.transfers.is_empty()).chain([polls]);
        let mut entry = vec![[event_type, value]];
        entry.extend(extras.filter_map(|(event_type, value)| Some([event_type as i64, value?])));
        entry.extend(self.callers(call.site.as_deref()));
        self.events(call.enter_ns, &entry)?;
        let exit_ns = call.exit_ns.unwrap_or(self.definitions.duration_ns);
        self.state(call.enter_ns, exit_ns, state)?;
        for send in call.transfers.iter().filter(|transfer| matches!(transfer.role, Role::Send | Role::PostSend)) {
            let Some((thread, posted_ns, received_ns)) = send.receiver else { continue };
            let receiver = [0, 1, i64::from(send.peer) + 1, i64::from(thread) + 1, posted_ns, received_ns];
            self.line(b'3', send.time_ns, |text, _| {
                push_fields(text, [exit_ns]);
                push_fields(text, receiver);
                push_fields(text, [send.bytes, send.tag]);
            })?;
        }
        self.partitioned(&call.partitioned)?;
        call.exit_ns.map_or(Ok(()), |exit_ns| self.events(exit_ns, &[[event_type, 0]]))
    }

    /// Paraver counts communicators from 1, and OTF2 from 0.
    fn communicator(&self, id: i64) -> i64 {
        id.saturating_add(i64::from(self.definitions.communicators.contains_key(&0)))
    }

    /// Writes the `.prv`, and returns the `.pcf`.
    pub fn finish(self, out: &mut impl Write) -> Result<Vec<u8>> {
        let Definitions { ranks, threads, duration_ns, communicators, .. } = self.definitions;
        let tasks: Vec<String> =
            threads.chunk_by(|a, b| a.rank == b.rank).map(|own| format!("{}:1", own.len())).collect();
        let communicators: Vec<_> = communicators.iter().filter(|(_, members)| !members.is_empty()).collect();
        writeln!(
            out,
            "#Paraver (01/01/1970 at 00:00):{duration_ns}_ns:1(1):1:{ranks}({}),{}",
            tasks.join(","),
            communicators.len()
        )?;
        for (&id, members) in communicators {
            let tasks: String = members.iter().map(|rank| format!(":{}", rank + 1)).collect();
            writeln!(out, "c:1:{}:{}{tasks}", self.communicator(id), members.len())?;
        }
        let mut lines = self.lines.in_order();
        while let Some((_, _, text)) = lines.next_before(i64::MAX)? {
            out.write_all(&[text, b"\n"].concat())?;
        }
        let mut pcf = PREAMBLE.to_owned();
        for (event_type, title) in types::MPI.zip(["Point-to-point", "Collective Comm", "Other", "One-sided", "I/O"]) {
            let own = self.calls.iter().filter(|(_, call)| call[0] == event_type as i64);
            let values: String = own.map(|(name, call)| format!("{} {}\n", call[1], one_line(name))).collect();
            pcf += &format!("\n\nEVENT_TYPE\n9 {event_type} MPI {title}\nVALUES\n0 Outside MPI\n{values}");
        }
        let kinds = [(types::CALLER, types::OMP_FUNCTION, ""), (types::CALLER_LINE, types::OMP_FUNCTION_LINE, " line")];
        for (known, (first, outlined, what)) in self.callers.iter().zip(kinds) {
            let levels: String =
                (1..=self.depth).map(|level| format!("0 {} Caller{what} at level {level}\n", first + level)).collect();
            let sorted: BTreeMap<i64, &String> = known.iter().map(|(label, &value)| (value, label)).collect();
            let values: String = sorted.iter().map(|(value, label)| format!("{value} {}\n", one_line(label))).collect();
            pcf += &format!(
                "\n\nEVENT_TYPE\n{levels}0 {outlined} Executed OpenMP parallel function{what}\nVALUES\n0 End\n{values}"
            );
        }
        for (event_type, part) in types::PARTITIONED.zip(partitioned::PARTS).filter(|_| self.has_partitioned) {
            pcf += &format!("\n\nEVENT_TYPE\n0 {event_type} Partitioned communication: {part}\n");
        }
        if self.has_partitioned {
            pcf += "VALUES\n";
            pcf.extend(partitioned::EVENTS.iter().zip(1..).map(|(event, value)| format!("{value} {event}\n")));
        }
        Ok([pcf.into_bytes(), self.labels.pcf(true)].concat())
    }
}
