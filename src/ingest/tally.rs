//! Sums a burst's counter readings, and knows when the sum would not be the burst's value.

use crate::model::{Counter, SetAside, Value, hash, is_countable};

/// Counting may have begun before a cut trace does, so a first reading has no bound but the absurd. It is taken to
/// cover at least this, about a minute.
const MIN_FIRST_READING_NS: i64 = 1 << 36;

#[derive(Clone, Copy, Default)]
struct Sum {
    value: i64,
    /// How many of the burst's readings held this counter.
    readings: u64,
    /// The number of the thread's last reading that held it.
    last_reading: u64,
    is_float: bool,
    /// The burst's value, where the trace gives it whole.
    total: Option<i64>,
}

impl Sum {
    /// The value with one more reading, or `None` if that reading is too large.
    #[inline(always)]
    fn plus(&self, value: i64, elapsed_ns: i64) -> Option<i64> {
        if self.is_float {
            let float = f64::from_bits(self.value as u64) + f64::from_bits(value as u64);
            float.is_finite().then_some(float.to_bits() as i64)
        } else {
            self.value.checked_add(value).filter(|_| is_countable(value, elapsed_ns))
        }
    }
}

/// Which bursts have a value of one counter.
#[derive(Clone, Copy, Default)]
pub(super) struct Presence {
    /// How many got one.
    pub values: u64,
    /// The sum of a hash of each that got none.
    pub gaps: u64,
}

#[derive(Default)]
pub(super) struct Tally {
    sums: Vec<Sum>,
    /// In this burst.
    readings: u64,
    thread_readings: u64,
    last_reading_ns: i64,
    /// The burst's useful time at the last reading of any kind.
    read_up_to_ns: i64,
    /// Some of the burst's work went into a reading that is not the burst's.
    lost_work: bool,
    /// The next reading also holds an earlier burst's work.
    is_owed: bool,
    is_spoilt: bool,
    /// For each counter.
    pub presence: Vec<Presence>,
}

impl Tally {
    pub fn new(counters: &[Counter]) -> Self {
        let sums = counters.iter().map(|counter| Sum { is_float: counter.is_float, ..Sum::default() }).collect();
        Self { sums, presence: vec![Presence::default(); counters.len()], ..Self::default() }
    }

    pub fn start_thread(&mut self) {
        let Self { mut sums, presence, .. } = std::mem::take(self);
        for sum in &mut sums {
            *sum = Sum { is_float: sum.is_float, ..Sum::default() };
        }
        *self = Self { sums, presence, ..Self::default() };
    }

    /// Takes a reading. `is_work` says that it ends a stretch of the burst's useful time, now `useful_ns` in all.
    #[inline]
    pub fn read(&mut self, time_ns: i64, values: &[Value], is_work: bool, useful_ns: i64, set_aside: &mut SetAside) {
        let elapsed_ns = time_ns - self.last_reading_ns;
        let was_owed = self.is_owed;
        let has_unread_work = self.read_up_to_ns < useful_ns;
        self.last_reading_ns = time_ns;
        self.is_owed = false;
        self.read_up_to_ns = useful_ns;
        self.thread_readings += 1;
        if !is_work {
            self.lost_work |= has_unread_work;
            for &(counter, _) in values {
                self.sums[usize::from(counter)].last_reading = self.thread_readings;
            }
            return;
        }
        self.is_spoilt |= was_owed | self.lost_work;
        self.readings += 1;
        let elapsed_ns = if self.thread_readings == 1 { elapsed_ns.max(MIN_FIRST_READING_NS) } else { elapsed_ns };
        for &(counter, value) in values {
            let sum = &mut self.sums[usize::from(counter)];
            sum.last_reading = self.thread_readings;
            match sum.plus(value, elapsed_ns) {
                Some(added) => {
                    sum.value = added;
                    sum.readings += 1;
                }
                None => set_aside.count("counter readings that are too large for the time that they cover"),
            }
        }
    }

    pub fn replace_with(&mut self, totals: &[Value]) {
        // Backwards, so that of two totals for one counter the first stays.
        for &(counter, value) in totals.iter().rev() {
            self.sums[usize::from(counter)].total = Some(value);
        }
    }

    /// Appends the burst's values, and starts on the next.
    #[inline]
    pub fn close(&mut self, end: BurstEnd, columns: &mut [Vec<Option<i64>>], set_aside: &mut SetAside) {
        let has_unread_tail = self.read_up_to_ns < end.useful_ns;
        let is_whole = !self.is_spoilt && (end.ends_thread || !(has_unread_tail || self.lost_work));
        if !is_whole && self.readings > 0 {
            set_aside.count("bursts' counters, which were not read where the burst begins or ends");
        }
        // A counter must have been in every reading. Where the sums are of no use, none can have enough.
        let needed = if is_whole && self.readings > 0 { self.readings } else { u64::MAX };
        for ((sum, column), presence) in self.sums.iter_mut().zip(columns).zip(&mut self.presence) {
            // Nothing is counted in no time, so a counter that is active needs no reading.
            let is_known =
                sum.readings == needed || (end.is_instant && sum.last_reading == self.thread_readings.max(1));
            let value = sum.total.or(is_known.then_some(sum.value));
            column.push(value);
            match value {
                Some(_) => presence.values += 1,
                None => presence.gaps = presence.gaps.wrapping_add(hash::add(end.thread, end.seq as u64)),
            }
            sum.value = 0;
            sum.readings = 0;
            sum.total = None;
        }
        self.is_owed |= has_unread_tail;
        self.readings = 0;
        self.read_up_to_ns = 0;
        self.lost_work = false;
        self.is_spoilt = false;
    }
}

pub(super) struct BurstEnd {
    /// With `seq`, it tells this burst from all others.
    pub thread: u64,
    pub seq: i64,
    pub useful_ns: i64,
    pub is_instant: bool,
    pub ends_thread: bool,
}
