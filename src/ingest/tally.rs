//! Sums a burst's counter readings, and knows when the sum would not be the burst's value.

use crate::model::{Counter, SetAside, Value, hash, is_countable};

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

#[derive(Default)]
pub(super) struct Tally {
    sums: Vec<Sum>,
    /// In this burst, and in this thread.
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
    /// For each counter, how many bursts got a value, and the sum of a hash of each burst that got none.
    pub values: Vec<(u64, u64)>,
}

impl Tally {
    pub fn new(counters: &[Counter]) -> Self {
        let sums = counters.iter().map(|counter| Sum { is_float: counter.is_float, ..Sum::default() }).collect();
        Self { sums, values: vec![(0, 0); counters.len()], ..Self::default() }
    }

    pub fn start_thread(&mut self) {
        self.sums.iter_mut().for_each(|sum| *sum = Sum { is_float: sum.is_float, ..Sum::default() });
        *self =
            Self { sums: std::mem::take(&mut self.sums), values: std::mem::take(&mut self.values), ..Self::default() };
    }

    /// Takes a reading. `is_work` says that it ends a stretch of the burst's useful time, now `useful_ns` in all.
    #[inline]
    pub fn read(&mut self, time_ns: i64, values: &[Value], is_work: bool, useful_ns: i64, set_aside: &mut SetAside) {
        let elapsed_ns = time_ns - std::mem::replace(&mut self.last_reading_ns, time_ns);
        let was_owed = std::mem::take(&mut self.is_owed);
        let has_unread_work = std::mem::replace(&mut self.read_up_to_ns, useful_ns) < useful_ns;
        self.thread_readings += 1;
        if !is_work {
            self.lost_work |= has_unread_work;
            values.iter().for_each(|&(counter, _)| self.sums[usize::from(counter)].last_reading = self.thread_readings);
            return;
        }
        self.is_spoilt |= was_owed | self.lost_work;
        self.readings += 1;
        // Counting may have begun before a cut trace does, so a first reading has no bound but the absurd.
        let elapsed_ns = if self.thread_readings == 1 { elapsed_ns.max(1 << 36) } else { elapsed_ns };
        for &(counter, value) in values {
            let sum = &mut self.sums[usize::from(counter)];
            sum.last_reading = self.thread_readings;
            let added = if sum.is_float {
                let float = f64::from_bits(sum.value as u64) + f64::from_bits(value as u64);
                float.is_finite().then_some(float.to_bits() as i64)
            } else {
                sum.value.checked_add(value).filter(|_| is_countable(value, elapsed_ns))
            };
            match added {
                Some(value) => (sum.value, sum.readings) = (value, sum.readings + 1),
                None => set_aside.count("counter readings that are too large for the time that they cover"),
            }
        }
    }

    pub fn replace_with(&mut self, totals: &[Value]) {
        totals.iter().rev().for_each(|&(counter, value)| self.sums[usize::from(counter)].total = Some(value));
    }

    /// Appends the burst's values, and starts on the next.
    #[inline]
    pub fn close(&mut self, end: BurstEnd, columns: &mut [Vec<Option<i64>>], set_aside: &mut SetAside) {
        let has_unread_tail = self.read_up_to_ns < end.useful_ns;
        let is_whole = !self.is_spoilt && (end.ends_thread || !(has_unread_tail || self.lost_work));
        if !is_whole && self.readings > 0 {
            set_aside.count("bursts' counters, which were not read where the burst begins or ends");
        }
        let needed = if is_whole && self.readings > 0 { self.readings } else { u64::MAX };
        for ((sum, column), values) in self.sums.iter_mut().zip(columns).zip(&mut self.values) {
            // Nothing is counted in no time, so a counter that is active needs no reading.
            let is_known =
                sum.readings == needed || (end.is_instant && sum.last_reading == self.thread_readings.max(1));
            let value = sum.total.take().or(is_known.then_some(sum.value));
            column.push(value);
            match value {
                Some(_) => values.0 += 1,
                None => values.1 = values.1.wrapping_add(hash::add(end.thread, end.seq as u64)),
            }
            (sum.value, sum.readings) = (0, 0);
        }
        self.is_owed |= has_unread_tail;
        (self.readings, self.read_up_to_ns, self.lost_work, self.is_spoilt) = (0, 0, false, false);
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
