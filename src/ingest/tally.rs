//! Sums a burst's counter readings, and knows when the sum would not be the burst's value.

use std::collections::VecDeque;

use crate::model::{Definitions, SetAside, Value, hash, is_countable};

/// Counting may have begun before a cut trace does, so a first reading has no bound but the absurd. It is taken to
/// cover at least this, about a minute.
const MIN_FIRST_READING_NS: i64 = 1 << 36;
/// Readings stand for a burst if the time that they cover differs from its useful time by at most one part in this
/// many. Score-P reads no counters at a fork or a join, but does a moment before or after.
const PARTS: i64 = 50;
/// A thread goes on for a moment after its last reading, while the tracer ends.
const MAX_UNREAD_END_NS: i64 = 1_000_000;

/// A counter's value with one more reading, or `None` if that reading cannot be true.
#[inline(always)]
pub(super) fn plus(sum: i64, value: i64, is_float: bool, elapsed_ns: i64) -> Option<i64> {
    if is_float {
        let float = f64::from_bits(sum as u64) + f64::from_bits(value as u64);
        float.is_finite().then_some(float.to_bits() as i64)
    } else {
        sum.checked_add(value).filter(|_| is_countable(value, elapsed_ns))
    }
}

#[derive(Clone, Copy, Default)]
struct Sum {
    /// Its place among the trace's counters.
    counter: usize,
    is_float: bool,
    value: i64,
    /// How many of the burst's readings held this counter.
    readings: u64,
    /// The number of the thread's last reading that held it.
    last_reading: u64,
}

/// Which bursts have a value of one counter.
#[derive(Clone, Copy, Default)]
pub(super) struct Presence {
    /// How many got one.
    pub values: u64,
    /// The sum of a hash of each that got none.
    pub gaps: u64,
}

/// Where a thread stands when its counters are read.
pub(super) struct Moment {
    pub time_ns: i64,
    pub began_ns: i64,
    /// Of the burst, so far.
    pub useful_ns: i64,
    /// Of the thread, so far.
    pub untraced_ns: i64,
    /// The burst is open, and the thread is running.
    pub is_computing: bool,
    /// The burst has ended at an OpenMP call, which need not have a reading of its own.
    pub is_in_openmp: bool,
}

pub(super) struct BurstEnd {
    /// With `seq`, it tells this burst from all others.
    pub thread: u64,
    pub seq: i64,
    pub time_ns: i64,
    pub useful_ns: i64,
    pub is_instant: bool,
    pub ends_thread: bool,
    pub is_after_finalize: bool,
}

impl BurstEnd {
    /// How much of a thread's last burst may lack a reading. After `MPI_Finalize` that time is the tracer's own.
    fn slack_ns(&self) -> i64 {
        let of_run_ns = self.time_ns / PARTS;
        match (self.ends_thread, self.is_after_finalize) {
            (false, _) => 0,
            (true, false) => of_run_ns.min(MAX_UNREAD_END_NS),
            (true, true) => of_run_ns,
        }
    }
}

/// Counters that are read together.
#[derive(Default)]
struct Group {
    sums: Vec<Sum>,
    last: LastReading,
    burst: Coverage,
}

#[derive(Default)]
struct LastReading {
    /// In its thread, from 1.
    number: u64,
    time_ns: i64,
    untraced_ns: i64,
    /// Time since then that does not count against the next.
    excused_ns: i64,
}

/// How well the readings so far cover the burst.
#[derive(Default)]
struct Coverage {
    readings: u64,
    /// The burst's useful time at the last reading of any kind.
    read_up_to_ns: i64,
    /// Useful time that went into readings which are not the burst's.
    missed_ns: i64,
    /// Time in the burst's readings that is not its useful time.
    foreign_ns: i64,
    spans_untraced: bool,
    /// The counters were first read after the burst began, as is usual for a thread's first.
    has_baseline: bool,
}

impl Group {
    #[inline(always)]
    fn read(&mut self, at: &Moment, values: &[Value], set_aside: &mut SetAside) {
        let is_first = self.last.number == 0;
        let elapsed_ns = at.time_ns - if is_first { at.began_ns } else { self.last.time_ns };
        let own_ns = at.useful_ns - self.burst.read_up_to_ns;
        let foreign_ns = (elapsed_ns - own_ns - self.last.excused_ns).max(0);
        let spans_untraced = foreign_ns > 0 && at.untraced_ns != self.last.untraced_ns;
        let number = self.last.number + 1;
        self.last = LastReading { number, time_ns: at.time_ns, untraced_ns: at.untraced_ns, excused_ns: 0 };
        self.burst.read_up_to_ns = at.useful_ns;
        let is_work = if own_ns > 0 { at.is_computing || at.is_in_openmp } else { at.is_computing && elapsed_ns == 0 };
        if !is_work || (is_first && own_ns == 0) {
            self.burst.missed_ns += own_ns;
            for &(place, _) in values {
                self.sums[usize::from(place)].last_reading = number;
            }
            return;
        }
        self.burst.readings += 1;
        self.burst.foreign_ns += foreign_ns;
        self.burst.spans_untraced |= spans_untraced;
        let elapsed_ns = if is_first { elapsed_ns.max(MIN_FIRST_READING_NS) } else { elapsed_ns };
        for &(place, value) in values {
            let sum = &mut self.sums[usize::from(place)];
            sum.last_reading = number;
            match plus(sum.value, value, sum.is_float, elapsed_ns) {
                Some(added) => {
                    sum.value = added;
                    sum.readings += 1;
                }
                None => set_aside.count("counter readings that are too large for the time that they cover, or fall"),
            }
        }
    }

    /// Whether the readings describe the burst.
    #[inline(always)]
    fn is_whole(&self, end: &BurstEnd, set_aside: &mut SetAside) -> bool {
        let burst = &self.burst;
        if burst.readings == 0 {
            return false;
        }
        if burst.spans_untraced {
            set_aside.count("bursts' counters, which also count a flush or a pause of the tracer");
            return false;
        }
        let unread_ns = burst.missed_ns + end.useful_ns - burst.read_up_to_ns;
        let slack_ns = end.useful_ns / PARTS;
        let is_whole = burst.foreign_ns <= slack_ns && burst.foreign_ns + unread_ns <= slack_ns.max(end.slack_ns());
        if !is_whole && !burst.has_baseline {
            set_aside.count("bursts' counters, which were not read where the burst begins or ends");
        }
        is_whole
    }

    /// Fills in the values that it knows, and starts on the next burst.
    #[inline(always)]
    fn close(&mut self, end: &BurstEnd, values: &mut [Option<i64>], set_aside: &mut SetAside) {
        // A counter must have been in every reading. Where the sums are of no use, none can have enough.
        let needed = if self.is_whole(end, set_aside) { self.burst.readings } else { u64::MAX };
        for sum in &mut self.sums {
            // Nothing is counted in no time, so a counter that is active needs no reading.
            if sum.readings == needed || (end.is_instant && sum.last_reading == self.last.number) {
                values[sum.counter] = Some(sum.value);
            }
            sum.value = 0;
            sum.readings = 0;
        }
        self.burst = Coverage::default();
    }

    fn forget_burst(&mut self) {
        for sum in &mut self.sums {
            sum.value = 0;
            sum.readings = 0;
        }
        self.burst = Coverage::default();
    }
}

pub(super) struct Tally {
    groups: Vec<Group>,
    /// The whole values that the trace gives, each with the end of its burst.
    totals: VecDeque<(i64, Vec<Value>)>,
    /// For each counter.
    values: Vec<Option<i64>>,
    pub presence: Vec<Presence>,
}

impl Tally {
    pub fn new(definitions: &Definitions) -> Self {
        let sum = |&counter: &u16| {
            let counter = usize::from(counter);
            Sum { counter, is_float: definitions.counters[counter].is_float, ..Sum::default() }
        };
        let group = |counters: &Vec<u16>| Group { sums: counters.iter().map(sum).collect(), ..Group::default() };
        Self {
            groups: definitions.counter_groups.iter().map(group).collect(),
            totals: VecDeque::new(),
            values: vec![None; definitions.counters.len()],
            presence: vec![Presence::default(); definitions.counters.len()],
        }
    }

    pub fn start_thread(&mut self) {
        self.totals.clear();
        for group in &mut self.groups {
            group.forget_burst();
            group.last = LastReading::default();
            for sum in &mut group.sums {
                sum.last_reading = 0;
            }
        }
    }

    #[inline(always)]
    pub fn read(&mut self, group: usize, at: &Moment, values: &[Value], set_aside: &mut SetAside) {
        self.groups[group].read(at, values, set_aside);
    }

    /// Takes a group's first reading, before which nothing is known.
    pub fn set_baseline(&mut self, group: usize, at: &Moment) {
        let group = &mut self.groups[group];
        group.last = LastReading { number: 1, time_ns: at.time_ns, untraced_ns: at.untraced_ns, excused_ns: 0 };
        group.burst.read_up_to_ns = at.useful_ns;
        group.burst.missed_ns = at.useful_ns;
        group.burst.has_baseline = true;
        for sum in &mut group.sums {
            sum.last_reading = 1;
        }
    }

    pub fn was_read_at(&self, time_ns: i64) -> bool {
        self.groups.iter().any(|group| group.last.number > 0 && group.last.time_ns == time_ns)
    }

    /// Lets the next reading count for its burst although it also covers this much other time.
    pub fn excuse(&mut self, time_ns: i64) {
        for group in &mut self.groups {
            group.last.excused_ns += time_ns;
        }
    }

    pub fn add_totals(&mut self, time_ns: i64, totals: &[Value]) {
        self.totals.push_back((time_ns, totals.to_vec()));
    }

    pub fn forget_burst(&mut self) {
        self.groups.iter_mut().for_each(Group::forget_burst);
    }

    /// Appends the burst's values, and starts on the next.
    #[inline]
    pub fn close(&mut self, end: BurstEnd, columns: &mut [Vec<Option<i64>>], set_aside: &mut SetAside) {
        for group in self.groups.iter_mut().filter(|group| group.last.number > 0) {
            group.close(&end, &mut self.values, set_aside);
        }
        if !self.totals.is_empty() {
            self.apply_totals(end.time_ns);
        }
        for ((value, column), presence) in self.values.iter_mut().zip(columns).zip(&mut self.presence) {
            match value {
                Some(_) => presence.values += 1,
                None => presence.gaps = presence.gaps.wrapping_add(hash::add(end.thread, end.seq as u64)),
            }
            column.push(value.take());
        }
    }

    #[inline(never)]
    fn apply_totals(&mut self, end_ns: i64) {
        while self.totals.front().is_some_and(|(time_ns, _)| *time_ns <= end_ns) {
            let Some((_, totals)) = self.totals.pop_front().filter(|(time_ns, _)| *time_ns == end_ns) else { continue };
            // Backwards, so that of two totals for one counter the first stays.
            for &(counter, value) in totals.iter().rev() {
                self.values[usize::from(counter)] = Some(value);
            }
            return;
        }
    }
}
