//! Takes out of each column what other columns and earlier rows already say, and puts it back.

use rustc_hash::FxHashMap;

use super::rounding::{Clock, Grid};
use super::{CORE_TABLES, Kind, NULL, Role, Table, Values};
use crate::model::hash;

/// The columns of each core table that the relations use, in the order of [`CORE_TABLES`].
const NEEDED: [&str; 4] = [
    "rank thread seq begin_ns end_ns duration_ns useful_ns next_call_seq epoch epoch_seq signature",
    "rank thread seq enter_ns exit_ns",
    "src_rank src_thread dst_rank dst_thread send_ns recv_ns send_post_seq send_done_seq recv_post_seq recv_done_seq",
    "rank position",
];
/// The stored `useful_ns` of a burst that is useful throughout.
const ALL_USEFUL: i64 = -1;

/// The core tables of a pack, which have every column in [`NEEDED`].
pub(super) struct Related<'a> {
    bursts: &'a mut Values,
    events: &'a mut Values,
    messages: &'a mut Values,
    members: &'a mut Values,
    /// Those that are integers.
    counters: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Way {
    Subtract,
    Add,
}

pub(super) fn column_mut<'a>(table: &'a mut Values, name: &str) -> &'a mut [i64] {
    table.get_mut(name).map_or(&mut [], Vec::as_mut_slice)
}

impl Way {
    pub fn apply(self, value: i64, base: i64) -> i64 {
        match self {
            _ if value == NULL || base == NULL => value,
            Self::Subtract => value.wrapping_sub(base),
            Self::Add => value.wrapping_add(base),
        }
    }

    /// Relates a column to a value for each row.
    fn against(self, table: &mut Values, name: &str, bases: &[i64]) {
        for (value, &base) in column_mut(table, name).iter_mut().zip(bases) {
            *value = self.apply(*value, base);
        }
    }

    /// Relates each value of a column to the last one whose row has the same `keys`.
    fn against_last(self, table: &mut Values, name: &str, keys: &[&str]) {
        let keys: Vec<Vec<i64>> = keys.iter().map(|key| table[*key].clone()).collect();
        let mut lasts = FxHashMap::<u64, i64>::default();
        for (row, value) in column_mut(table, name).iter_mut().enumerate().filter(|(_, value)| **value != NULL) {
            let group = keys.iter().fold(0, |group, key| hash::add(group, key[row] as u64));
            let last = lasts.entry(group).or_insert(0);
            let related = self.apply(*value, *last);
            *last = if self == Self::Subtract { *value } else { related };
            *value = related;
        }
    }

    /// Turns numbers that count up into steps. Each comes with the columns that it counts within, which come later.
    pub fn in_steps(self, table: &mut Values, counts: &[(&str, &[&str])]) {
        let mut counts = counts.to_vec();
        if self == Self::Add {
            counts.reverse();
        }
        for (name, keys) in counts {
            self.against_last(table, name, keys);
        }
    }
}

/// For each row of `table`, the row of the call that three of its columns name.
fn calls_of(events: &Values, table: &Values, [rank, thread, seq]: [&str; 3]) -> Vec<Option<usize>> {
    let (ranks, threads, seqs) = (&events["rank"], &events["thread"], &events["seq"]);
    let starts = (0..seqs.len()).filter(|&row| seqs[row] == 0);
    let first_rows: FxHashMap<_, usize> = starts.map(|row| ((ranks[row], threads[row]), row)).collect();
    let call = |((&rank, &thread), &seq): ((&i64, &i64), &i64)| {
        let row = first_rows.get(&(rank, thread))?.checked_add(usize::try_from(seq).ok()?)?;
        (row < seqs.len()).then_some(row)
    };
    table[rank].iter().zip(&table[thread]).zip(&table[seq]).map(call).collect()
}

/// The times of the bursts, taken out of their table so that all can be changed at once.
struct Times {
    begins: Vec<i64>,
    ends: Vec<i64>,
    durations: Vec<i64>,
    useful: Vec<i64>,
}

impl Times {
    const COLUMNS: [&str; 4] = ["begin_ns", "end_ns", "duration_ns", "useful_ns"];

    fn take(bursts: &mut Values) -> Self {
        let [begins, ends, durations, useful] = Self::COLUMNS.map(|name| bursts.remove(name).unwrap_or_default());
        Self { begins, ends, durations, useful }
    }

    fn put_back(self, bursts: &mut Values) {
        let columns = [self.begins, self.ends, self.durations, self.useful];
        bursts.extend(Self::COLUMNS.map(str::to_owned).into_iter().zip(columns));
    }
}

/// Swaps NULL with -1, which needs one byte and not eight. It undoes itself.
pub(super) fn small_null(value: i64) -> i64 {
    match value {
        NULL => -1,
        -1 => NULL,
        other => other,
    }
}

impl<'a> Related<'a> {
    /// `None` unless the core tables come first, with the columns that are needed.
    pub fn of(tables: &'a mut [Table]) -> Option<Self> {
        let core = tables.first_chunk_mut()?;
        for ((table, name), needed) in core.iter().zip(CORE_TABLES).zip(NEEDED) {
            if table.name != name || !needed.split(' ').all(|column| table.values.contains_key(column)) {
                return None;
            }
        }
        let [bursts, events, messages, members] = core;
        let counters =
            bursts.columns.iter().filter(|column| (column.role, column.kind) == (Role::Counter, Kind::Int64));
        Some(Self {
            counters: counters.map(|column| column.name.clone()).collect(),
            bursts: &mut bursts.values,
            events: &mut events.values,
            messages: &mut messages.values,
            members: &mut members.values,
        })
    }

    pub fn subtract(mut self, tolerance: u32) {
        let grid = Grid::new(tolerance);
        self.relate_messages(Way::Subtract, false);
        self.relate_calls(Way::Subtract);
        self.encode_times(&grid);
        self.encode_counters(&grid);
        self.relate_completions(Way::Subtract);
        self.relate_numbers(Way::Subtract);
    }

    pub fn add(mut self, tolerance: u32) {
        let grid = Grid::new(tolerance);
        self.relate_numbers(Way::Add);
        self.relate_completions(Way::Add);
        self.decode_counters(&grid);
        self.decode_times(&grid);
        self.relate_calls(Way::Add);
        self.relate_messages(Way::Add, tolerance > 0);
    }

    /// A call begins where a burst ends, and ends where the next begins.
    fn relate_calls(&mut self, way: Way) {
        let (seqs, begins, ends) = (&self.bursts["seq"], &self.bursts["begin_ns"], &self.bursts["end_ns"]);
        let mut enters = vec![0; self.events["seq"].len()];
        let mut exits = enters.clone();
        let calls = calls_of(self.events, self.bursts, ["rank", "thread", "next_call_seq"]);
        for (burst, call) in calls.into_iter().enumerate() {
            let Some(call) = call else { continue };
            let thread_goes_on = seqs.get(burst + 1).is_some_and(|&seq| seq > 0);
            enters[call] = ends[burst];
            exits[call] = if thread_goes_on { begins[burst + 1] } else { ends[burst] };
        }
        way.against(self.events, "enter_ns", &enters);
        way.against(self.events, "exit_ns", &exits);
    }

    /// A message leaves when its call is entered, and arrives when the other is left. Rounded calls keep theirs inside.
    fn relate_messages(&mut self, way: Way, keep_inside: bool) {
        let (enters, exits) = (&self.events["enter_ns"], &self.events["exit_ns"]);
        let sides = [
            ("send_ns", enters, ["src_rank", "src_thread", "send_post_seq"]),
            ("recv_ns", exits, ["dst_rank", "dst_thread", "recv_done_seq"]),
        ];
        for (name, times, call_columns) in sides {
            let calls = calls_of(self.events, self.messages, call_columns);
            let bases: Vec<i64> = calls.iter().map(|call| call.map_or(0, |call| times[call])).collect();
            way.against(self.messages, name, &bases);
            for (time, call) in column_mut(self.messages, name).iter_mut().zip(calls) {
                if let Some(call) = call.filter(|&call| keep_inside && exits[call] != NULL) {
                    *time = (*time).min(exits[call]).max(enters[call]);
                }
            }
        }
    }

    /// The call that completes a send or a receive is seldom far from the one that posts it.
    fn relate_completions(&mut self, way: Way) {
        for (done, post) in [("send_done_seq", "send_post_seq"), ("recv_done_seq", "recv_post_seq")] {
            let posts = self.messages[post].clone();
            way.against(self.messages, done, &posts);
        }
    }

    fn relate_numbers(&mut self, way: Way) {
        const THREAD: &[&str] = &["rank", "thread"];
        let of_bursts = [
            ("epoch_seq", ["rank", "thread", "epoch"].as_slice()),
            ("seq", THREAD),
            ("next_call_seq", THREAD),
            ("epoch", THREAD),
            ("rank", &[]),
            ("thread", &[]),
        ];
        way.in_steps(self.bursts, &of_bursts);
        way.in_steps(self.events, &[("seq", THREAD), ("rank", &[]), ("thread", &[])]);
        way.in_steps(self.messages, &[("send_post_seq", &["src_rank"]), ("recv_post_seq", &["src_rank", "dst_rank"])]);
        way.in_steps(self.members, &[("rank", &[]), ("position", &[])]);
    }

    fn encode_times(&mut self, grid: &Grid) {
        let mut times = Times::take(self.bursts);
        let Times { begins, ends, durations, useful } = &mut times;
        let mut lasts = FxHashMap::<i64, [i64; 3]>::default();
        let mut clock = Clock::default();
        for (row, (&seq, &signature)) in self.bursts["seq"].iter().zip(&self.bursts["signature"]).enumerate() {
            let [last_gap, last_duration, last_useful] = lasts.entry(signature).or_default();
            // A thread's first time stays exact, and every other is the gap since the burst before.
            if seq == 0 || row == 0 {
                clock = Clock::default();
            } else {
                begins[row] = clock.code(grid, begins[row].wrapping_sub(ends[row - 1]), last_gap);
            }
            useful[row] = if useful[row] == durations[row] { ALL_USEFUL } else { grid.code(useful[row], last_useful) };
            durations[row] = clock.code(grid, durations[row], last_duration);
        }
        ends.fill(0);
        times.put_back(self.bursts);
    }

    fn decode_times(&mut self, grid: &Grid) {
        let mut times = Times::take(self.bursts);
        let Times { begins, ends, durations, useful } = &mut times;
        for (row, &seq) in self.bursts["seq"].iter().enumerate() {
            if seq != 0 && row > 0 {
                begins[row] = ends[row - 1].wrapping_add(grid.value(begins[row]));
            }
            let duration = grid.value(durations[row]);
            durations[row] = duration;
            ends[row] = begins[row].wrapping_add(duration);
            useful[row] = if useful[row] == ALL_USEFUL { duration } else { grid.value(useful[row]).min(duration) };
        }
        times.put_back(self.bursts);
    }

    fn encode_counters(&mut self, grid: &Grid) {
        let signatures = self.bursts["signature"].clone();
        for counter in &self.counters {
            let mut lasts = FxHashMap::<i64, i64>::default();
            for (value, &signature) in column_mut(self.bursts, counter).iter_mut().zip(&signatures) {
                *value = small_null(grid.code(*value, lasts.entry(signature).or_default()));
            }
        }
    }

    fn decode_counters(&mut self, grid: &Grid) {
        for counter in &self.counters {
            for value in column_mut(self.bursts, counter) {
                *value = grid.value(small_null(*value));
            }
        }
    }
}
