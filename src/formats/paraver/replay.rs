//! The second pass: turns one thread's items into the model's records, an instant at a time.

use super::instant::{Instant, OVERLAPS};
use super::items::{self, Code, Items};
use super::messages::Messages;
use super::names::Names;
use super::scan::{items_bin, messages_bin};
use super::{Trace, types};
use crate::model::partitioned::Partitioned;
use crate::model::{Call, Collective, Operation, Record, SetAside, Value};
use crate::{Result, runtime};

/// The call that a thread is in.
#[derive(Clone, Copy)]
struct Open {
    code: Code,
    call: usize,
    enter_ns: i64,
    /// Calls of other types that were entered inside it, as a bit for each type.
    nested: u32,
}

/// Replays one thread after another, and keeps its caches between them.
pub(crate) struct Replay<'a> {
    trace: &'a Trace,
    names: Names<'a>,
    messages: Messages,
    now: Instant,
    /// For each counter, the number of the last reading that held it.
    last_read: Vec<u64>,
    reading_number: u64,
    /// The set whose counters are exactly those that are active, if one is known to be.
    steady_set: Option<u64>,
    thread: Thread,
    buffer: Vec<u8>,
    pub set_aside: SetAside,
}

#[derive(Default)]
struct Thread {
    rank: i32,
    running_until_ns: Option<i64>,
    open: Option<Open>,
    has_readings: bool,
    outlined_depth: u32,
    partitioned: Partitioned,
    /// Each Running interval is a burst.
    cuts: bool,
}

impl<'a> Replay<'a> {
    pub(super) fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            names: Names::new(&trace.pcf, &trace.scan.catalogue.callers.things),
            messages: Messages::default(),
            now: Instant::default(),
            last_read: vec![0; trace.definitions.counters.len()],
            reading_number: 0,
            steady_set: None,
            thread: Thread::default(),
            buffer: Vec::new(),
            set_aside: SetAside::default(),
        }
    }

    pub fn thread(&mut self, index: usize, emit: &mut impl FnMut(Record)) -> Result<()> {
        let trace = self.trace;
        let mut buffer = std::mem::take(&mut self.buffer);
        self.messages.load(&trace.scan.bins, messages_bin(index), &mut buffer)?;
        self.thread =
            Thread { rank: trace.definitions.threads[index].rank, cuts: trace.lacks_calls(), ..Thread::default() };
        self.names.start_thread();
        self.steady_set = None;
        let mut started = false;
        let mut visit = |piece: &[u8]| {
            let mut items = Items(piece);
            while let Some((code, value)) = items.next() {
                if code >= items::COUNTER {
                    self.now.add_readings(code, value, &trace.counter_sets[value as usize], &mut items);
                    continue;
                }
                if code != items::TIME {
                    self.now.add(code, value, &mut self.set_aside);
                    continue;
                }
                if !started && !trace.scan.facts.has_states {
                    self.now.running_until_ns = Some(trace.definitions.duration_ns);
                }
                if started && value as i64 != self.now.time_ns {
                    self.settle(false, emit);
                }
                self.now.time_ns = value as i64;
                started = true;
            }
            runtime::check_interrupt()
        };
        if trace.scan.unsorted[index] {
            let mut whole = Vec::new();
            trace.scan.bins.read(items_bin(index), &mut buffer, |piece| {
                whole.extend_from_slice(piece);
                Ok(())
            })?;
            sorted_by_time(&whole).into_iter().try_for_each(visit)?;
        } else {
            trace.scan.bins.read(items_bin(index), &mut buffer, &mut visit)?;
        }
        self.buffer = buffer;
        if started {
            self.settle(true, emit);
        }
        if let Some(end_ns) = self.thread.running_until_ns {
            self.pause(end_ns, emit);
        }
        if let Some(open) = self.thread.open {
            self.messages.within(self.names.call_at(open.call), open.enter_ns, i64::MAX, emit);
        }
        self.messages.finish(emit);
        Ok(())
    }

    /// Emits the instant: states end, then events happen, then states begin.
    fn settle(&mut self, is_last: bool, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        if let Some(end_ns) = self.thread.running_until_ns.filter(|&end_ns| end_ns < time_ns) {
            self.pause(end_ns, emit);
        }
        let only_set = self.now.only_set();
        if only_set.is_some() && only_set == self.steady_set && !is_last {
            emit(Record::Reading { time_ns, values: &self.now.readings });
        } else if !self.now.readings.is_empty() || self.now.changes_set {
            let count = self.now.readings.len();
            self.reading(is_last, emit);
            self.steady_set = only_set.filter(|_| self.now.readings.len() == count);
        }
        let mut totals = if self.now.others.is_empty() { Vec::new() } else { self.rare_events(emit) };
        if self.thread.running_until_ns == Some(time_ns) {
            emit(Record::Pause { time_ns });
            self.thread.running_until_ns = None;
            if self.thread.cuts && self.now.calls.is_empty() && !self.now.others.contains(&(items::FLUSH, types::BEGIN))
            {
                emit_next_totals(&mut totals, emit);
                emit(Record::Cut { time_ns, site: self.names.callers(&self.now.callers) });
            }
        }
        for index in 0..self.now.calls.len() {
            let (code, value) = self.now.calls[index];
            if let Some(part) = code.checked_sub(items::PARTITIONED) {
                if let Some(event) = self.thread.partitioned.add(part.into(), value as i64, time_ns) {
                    emit(Record::Partitioned(&event));
                }
                continue;
            }
            if self.thread.open.is_none() {
                emit_next_totals(&mut totals, emit);
            }
            self.call_event(code, value, emit);
        }
        emit_next_totals(&mut totals, emit);
        if let Some(end_ns) = self.now.running_until_ns {
            self.resume(end_ns, emit);
        }
        self.now.clear();
    }

    fn pause(&mut self, time_ns: i64, emit: &mut impl FnMut(Record)) {
        self.thread.running_until_ns = None;
        emit(Record::Pause { time_ns });
        if self.thread.cuts {
            emit(Record::Cut { time_ns, site: None });
        }
    }

    fn resume(&mut self, end_ns: i64, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        if self.thread.running_until_ns.is_some() {
            self.set_aside.count(OVERLAPS);
        } else {
            // Some OpenMP runtimes run a region's body without marking the outlined function.
            if self.thread.open.is_some_and(|open| open.code >= items::OMP_PARALLEL) {
                self.leave(emit);
            }
            emit(Record::Resume { time_ns });
        }
        self.thread.running_until_ns = self.thread.running_until_ns.max(Some(end_ns));
    }

    /// Emits a reading that may not hold the same counters as the last.
    #[inline(never)]
    fn reading(&mut self, is_last: bool, emit: &mut impl FnMut(Record)) {
        let Self { now, last_read, thread, .. } = self;
        // Some changes of set come without the old set's values. The counters that stay on go on counting, which a
        // reading of zeros says, and the added ones are not in it.
        if now.readings.is_empty() && thread.has_readings {
            if thread.running_until_ns.is_none_or(|end_ns| end_ns <= now.time_ns) {
                for &counter in &now.added {
                    last_read[usize::from(counter)] = self.reading_number;
                }
                return;
            }
            let active = last_read.iter().zip(0..).filter(|(last, _)| **last == self.reading_number);
            now.readings.extend(active.map(|(_, counter)| (counter, 0)));
        }
        // The cutter closes every thread with zeros.
        let enters = || now.calls.iter().any(|&(_, value)| value != 0);
        if is_last && self.trace.scan.facts.was_cut && now.readings.iter().all(|&(_, value)| value == 0) && !enters() {
            return;
        }
        self.reading_number += 1;
        let number = self.reading_number;
        // Only a counter's first reading at an instant belongs to what came before. And the cutter may drop
        // a change of set, which leaves only the zeros of the added counters to show it.
        let mut kept = 0;
        while let Some(&(counter, _)) = now.readings.get(kept)
            && last_read[usize::from(counter)] + 1 == number
        {
            last_read[usize::from(counter)] = number;
            kept += 1;
        }
        let unusual = kept..now.readings.len();
        for index in unusual {
            let (counter, value) = now.readings[index];
            let previous = std::mem::replace(&mut last_read[usize::from(counter)], number);
            now.readings[kept] = (counter, value);
            let is_first = previous != number;
            let is_placeholder = thread.has_readings && value == 0 && previous + 1 != number;
            kept += usize::from(is_first && !is_placeholder);
        }
        now.readings.truncate(kept);
        for &counter in &now.added {
            last_read[usize::from(counter)] = number;
        }
        if now.readings.is_empty() && !thread.has_readings {
            return;
        }
        thread.has_readings = true;
        emit(Record::Reading { time_ns: now.time_ns, values: &now.readings });
    }

    /// Emits polls and follows the tracing mode. Returns the totals of the bursts that end now, the last first.
    fn rare_events(&mut self, emit: &mut impl FnMut(Record)) -> Vec<Vec<Value>> {
        let mut totals: Vec<Vec<Value>> = Vec::new();
        for &(code, value) in &self.now.others {
            match (code, totals.first_mut()) {
                (items::MISSES, _) if value == 0 => emit(Record::PollFailed),
                (items::MISSES, _) => emit(Record::PollsEnded(value as i64)),
                (items::TRACING_MODE, _) => self.thread.cuts = value == types::BURST_MODE || self.trace.lacks_calls(),
                (items::ORIGIN, _) => totals.insert(0, Vec::new()),
                (items::COUNTER.., Some(values)) => values.push((code - items::COUNTER, value as i64)),
                _ => {}
            }
        }
        totals
    }

    fn call_event(&mut self, code: Code, value: u64, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        let enters = match code {
            items::OMP_FUNCTION => value == 0,
            items::OMP_LOCK => matches!(value, types::OMP_LOCKING | types::OMP_UNLOCKING),
            _ => value != 0,
        };
        let bit = 1 << (code - items::MPI);
        match (&mut self.thread.open, enters) {
            (open, false)
                if code == items::OMP_FUNCTION && open.is_none_or(|open| open.code >= items::OMP_PARALLEL) =>
            {
                *open = None;
                self.thread.outlined_depth += 1;
                let line = self.now.other(items::OMP_FUNCTION_LINE);
                emit(Record::Leave { time_ns, as_call: Some(self.names.outlined(value, line)) });
            }
            // The cutter also writes a 0 for every type, which closes an outlined function that was never open.
            (None, true) if code == items::OMP_FUNCTION && self.thread.outlined_depth == 0 => {}
            (None, true) => self.enter(code, value, emit),
            (Some(open), true) if open.code == code || open.code >= items::OMP_PARALLEL => {
                // An OpenMP worker stays in its join until it has more to do, so only MPI has lost an exit here.
                if open.code < items::OMP_PARALLEL {
                    self.set_aside.count("calls with no exit, which were ended at the next entry");
                }
                self.leave(emit);
                self.enter(code, value, emit);
            }
            (Some(open), true) => {
                open.nested |= bit;
                self.set_aside.count("calls nested in other calls");
            }
            (Some(open), false) if open.nested & bit != 0 => open.nested &= !bit,
            (Some(open), false)
                if open.code == code || (open.code, code) == (items::OMP_FUNCTION, items::OMP_PARALLEL) =>
            {
                self.leave(emit);
            }
            (_, false) => {}
        }
    }

    fn enter(&mut self, code: Code, value: u64, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        let index = self.names.call(code, value);
        self.thread.outlined_depth = self.thread.outlined_depth.saturating_sub(u32::from(code == items::OMP_FUNCTION));
        let (call, site) = self.names.entry(index, code, &self.now.callers);
        emit(Record::Enter { time_ns, call, site });
        self.thread.open = Some(Open { code, call: index, enter_ns: time_ns, nested: 0 });
        if !self.now.others.is_empty()
            && code < items::OMP_PARALLEL
            && let Some(collective) = self.collective(self.names.call_at(index))
        {
            emit(Record::Collective(collective));
        }
    }

    fn collective(&self, call: &Call) -> Option<Collective> {
        let number = |code| self.now.other(code).map(|value| value as i64);
        let communicator = number(items::COMMUNICATOR);
        let definitions = &self.trace.definitions;
        // On a part of the world, Extrae flags the wrong rank as the root of these.
        let is_doubtful = || {
            let members = communicator.and_then(|id| definitions.communicators.get(&id));
            call.operation.is_some_and(Operation::gathers_or_scatters)
                && members.is_none_or(|members| members.len() != definitions.ranks)
        };
        let root = self.now.other(items::IS_ROOT).filter(|&flag| flag != 0 && !is_doubtful()).map(|_| self.thread.rank);
        let found = Collective {
            communicator,
            root,
            bytes_sent: number(items::BYTES_SENT),
            bytes_received: number(items::BYTES_RECEIVED),
        };
        (found != Collective::default()).then_some(found)
    }

    fn leave(&mut self, emit: &mut impl FnMut(Record)) {
        let Some(open) = self.thread.open.take() else { return };
        self.messages.within(self.names.call_at(open.call), open.enter_ns, self.now.time_ns, emit);
        emit(Record::Leave { time_ns: self.now.time_ns, as_call: None });
        if self.thread.cuts && self.thread.running_until_ns.or(self.now.running_until_ns).is_none() {
            emit(Record::Cut { time_ns: self.now.time_ns, site: None });
        }
    }
}

#[inline(always)]
fn emit_next_totals(totals: &mut Vec<Vec<Value>>, emit: &mut impl FnMut(Record)) {
    if let Some(values) = totals.pop() {
        emit(Record::Totals(&values));
    }
}

/// The stretches of a bin that each start with a time, in the order of those times.
fn sorted_by_time(bin: &[u8]) -> Vec<&[u8]> {
    let mut items = Items(bin);
    let mut starts = Vec::new();
    loop {
        let offset = bin.len() - items.0.len();
        match items.next() {
            Some((items::TIME, time_ns)) => starts.push((time_ns, offset)),
            Some((code @ items::COUNTER.., _)) => items.readings(code, |_, _| {}),
            Some(_) => {}
            None => break,
        }
    }
    let ends = starts.iter().skip(1).map(|&(_, offset)| offset).chain([bin.len()]);
    let mut stretches: Vec<_> =
        starts.iter().zip(ends).map(|(&(time_ns, start), end)| (time_ns, &bin[start..end])).collect();
    stretches.sort_by_key(|&(time_ns, _)| time_ns);
    stretches.into_iter().map(|(_, stretch)| stretch).collect()
}
