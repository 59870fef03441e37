//! The second pass: turns one thread's items into the model's records, an instant at a time.

use super::calls::Nesting;
use super::instant::{Instant, OVERLAPS};
use super::items::{self, Items};
use super::messages::Messages;
use super::names::Names;
use super::scan::items_bin;
use super::{Trace, types};
use crate::model::counters::always_rises;
use crate::model::samples::{Code, Sample};
use crate::model::{Record, SetAside, Value, too_deep};
use crate::{Error, Result, runtime};

/// A Paraver trace reads all its active counters together.
const GROUP: usize = 0;

/// Replays one thread after another, and keeps its caches between them.
pub(crate) struct Replay<'a> {
    pub(super) trace: &'a Trace,
    pub(super) names: Names<'a>,
    pub(super) messages: Messages,
    pub(super) now: Instant,
    /// For each counter, the number of the last reading that held it.
    last_read: Vec<u64>,
    reading_number: u64,
    /// The set whose counters are exactly those that are active, if one is known to be.
    steady_set: Option<u64>,
    pub(super) thread: Thread,
    buffer: Vec<u8>,
    pub set_aside: SetAside,
}

#[derive(Default)]
pub(super) struct Thread {
    pub rank: i32,
    /// The end of the Running state that it is in. Without states it runs for ever.
    pub running_until_ns: Option<i64>,
    has_run: bool,
    has_readings: bool,
    pub nesting: Nesting,
    /// Each Running interval is a burst.
    pub cuts: bool,
    /// How many functions of other runtimes it is in. Only a trace without states needs to know.
    runtime_depth: u64,
}

impl Thread {
    /// Without states, only these events show that the thread has stopped computing.
    fn runtime_event(&mut self, value: u64, time_ns: i64, emit: &mut impl FnMut(Record)) {
        if value != types::END {
            self.runtime_depth += 1;
            emit(Record::Pause { time_ns });
        } else if self.runtime_depth > 0 {
            self.runtime_depth -= 1;
            if self.runtime_depth == 0 {
                emit(Record::Begin { time_ns });
            }
        }
    }
}

impl<'a> Replay<'a> {
    pub(super) fn new(trace: &'a Trace) -> Self {
        Self {
            trace,
            names: Names::new(&trace.pcf, &trace.scan.catalogue.callers.things, trace.scan.facts.is_from_tables),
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
        self.messages.load(&trace.scan.bins, &trace.definitions.threads, index, &mut buffer)?;
        self.thread =
            Thread { rank: trace.definitions.threads[index].id.rank, cuts: trace.lacks_calls(), ..Thread::default() };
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
                if !started && trace.needs_inference() {
                    emit(Record::Begin { time_ns: value as i64 });
                    self.thread.running_until_ns = Some(i64::MAX);
                }
                if started && value as i64 != self.now.time_ns {
                    self.settle(false, emit);
                }
                self.now.time_ns = value as i64;
                started = true;
            }
            self.check_depth()?;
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
        match self.thread.running_until_ns {
            // Only a thread that calls the runtime is known to last as long as the trace.
            Some(i64::MAX) if self.thread.nesting.has_called_mpi => self.pause(trace.definitions.duration_ns, emit),
            Some(i64::MAX) => self.pause(self.now.time_ns, emit),
            Some(end_ns) => self.pause(end_ns, emit),
            None => {}
        }
        self.finish_messages(emit);
        self.check_depth()
    }

    fn check_depth(&self) -> Result<()> {
        if self.thread.nesting.is_too_deep { Err(Error::file(&self.trace.name, too_deep())) } else { Ok(()) }
    }

    /// Emits the instant: states end, then events happen, then states begin.
    fn settle(&mut self, is_last: bool, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        if let Some(end_ns) = self.thread.running_until_ns.filter(|&end_ns| end_ns < time_ns) {
            self.pause(end_ns, emit);
        }
        let only_set = self.now.only_set();
        if only_set.is_some() && only_set == self.steady_set && !is_last {
            emit(Record::Reading { time_ns, group: GROUP, values: &self.now.readings });
        } else if !self.now.readings.is_empty() || self.now.changes_set {
            let count = self.now.readings.len();
            self.reading(is_last, emit);
            self.steady_set = only_set.filter(|_| self.now.readings.len() == count);
        }
        if !self.now.others.is_empty() {
            self.rare_events(emit);
        }
        if self.thread.running_until_ns == Some(time_ns) {
            emit(Record::Pause { time_ns });
            self.thread.running_until_ns = None;
            if self.thread.cuts && !self.now.has_calls() && !self.now.others.contains(&(items::FLUSH, types::BEGIN)) {
                emit(Record::Cut { time_ns, site: self.names.callers(&self.now.callers) });
            }
        }
        // The cutter closes every thread with a 0 of each type.
        let is_cutters = is_last && self.trace.scan.facts.was_cut && self.now.enters_nothing();
        for index in 0..self.now.calls.len() {
            self.nesting_event(index, is_cutters, emit);
        }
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
            self.thread.nesting.is_in_openmp = false;
            self.thread.has_run = true;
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
        let was_cut = self.trace.scan.facts.was_cut;
        let is_all_zeros = now.readings.iter().all(|&(_, value)| value == 0);
        if is_last && was_cut && is_all_zeros && now.enters_nothing() {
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
        // It also zeroes a thread's first reading, and so does Extrae when it starts the counters.
        let must_rise =
            |&(counter, _): &Value| always_rises(&self.trace.definitions.counters[usize::from(counter)].name);
        let is_first = !std::mem::replace(&mut thread.has_readings, true);
        let is_zeroed = is_first && thread.has_run && is_all_zeros && (was_cut || now.readings.iter().any(must_rise));
        let values = if is_zeroed { &[] } else { now.readings.as_slice() };
        emit(Record::Reading { time_ns: now.time_ns, group: GROUP, values });
    }

    /// Emits polls, samples, time that is untraced or in a runtime, and the totals of the bursts that end now, and follows the tracing mode.
    fn rare_events(&mut self, emit: &mut impl FnMut(Record)) {
        let time_ns = self.now.time_ns;
        let untraced = |begins: bool, is_flush: bool| Record::Untraced {
            time_ns,
            until_ns: if begins { i64::MAX } else { time_ns },
            is_flush,
        };
        let mut totals: Option<Vec<Value>> = None;
        let missed = self.now.others.iter().filter(|(code, _)| *code == items::MISSED_TIME);
        let mut missed_ns = missed.map(|&(_, time_ns)| time_ns as i64).reduce(i64::saturating_add);
        for &(code, value) in &self.now.others {
            match (code, &mut totals) {
                (items::MISSES, _) if value == 0 => emit(Record::PollFailed { time_ns }),
                (items::MISSES, _) => emit(Record::PollsEnded { failures: value as i64, missed_ns: missed_ns.take() }),
                (items::TRACING_MODE, _) => self.thread.cuts = value == types::BURST_MODE || self.trace.lacks_calls(),
                (items::FLUSH, _) => emit(untraced(value != types::END, true)),
                (items::TRACING, _) => emit(untraced(value == types::END, false)),
                (items::RUNTIME, _) if self.trace.needs_inference() => self.thread.runtime_event(value, time_ns, emit),
                (items::SAMPLED_FUNCTION, _) if value != types::END => {
                    let code = Code::Named(self.names.sampled(value, self.now.other(items::SAMPLED_LINE)));
                    emit(Record::Sample(&Sample { time_ns, counter: None, weight: None, is_in_call: false, code }));
                }
                (items::ORIGIN, _) => totals = Some(Vec::new()),
                (items::COUNTER.., Some(values)) => values.push((code - items::COUNTER, value as i64)),
                (items::CONFIDENCE, Some(values)) => {
                    emit(Record::Totals { time_ns, values });
                    totals = None;
                }
                _ => {}
            }
        }
        // The state goes last, because it also says until when.
        if let Some(length_ns) = self.now.other(items::NOT_TRACING) {
            emit(Record::Untraced { time_ns, until_ns: time_ns + length_ns as i64, is_flush: false });
        }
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
