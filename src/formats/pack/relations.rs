//! Takes out of each column what other columns and earlier rows already say, and puts it back.

use rustc_hash::FxHashMap;

use super::rounding::{Clock, Grid};
use super::{CORE_TABLES, Kind, NULL, Role, Table, Values};
use crate::Result;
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
const TIMES: [&str; 4] = ["begin_ns", "end_ns", "duration_ns", "useful_ns"];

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

impl Way {
    pub fn apply(self, value: i64, base: i64) -> i64 {
        match self {
            _ if value == NULL || base == NULL => value,
            Self::Subtract => value.wrapping_sub(base),
            Self::Add => value.wrapping_add(base),
        }
    }

    /// Relates a column to a value for each row.
    fn against(self, table: &mut Values, name: &str, bases: &[i64]) -> Result<()> {
        table.change(name, |row, value| self.apply(value, bases[row]))
    }

    /// Relates each value of a column to the last one whose row has the same `keys`.
    fn against_last(self, table: &mut Values, name: &str, keys: &[&str]) -> Result<()> {
        let keys = keys.iter().map(|key| table.get(key)).collect::<Result<Vec<_>>>()?;
        let mut lasts = FxHashMap::<u64, i64>::default();
        table.change(name, |row, value| {
            if value == NULL {
                return value;
            }
            let group = keys.iter().fold(0, |group, key| hash::add(group, key[row] as u64));
            let last = lasts.entry(group).or_insert(0);
            let related = self.apply(value, *last);
            *last = if self == Self::Subtract { value } else { related };
            related
        })
    }

    /// Turns numbers that count up into steps. Each comes with the columns that it counts within, which come later.
    pub fn in_steps(self, table: &mut Values, counts: &[(&str, &[&str])]) -> Result<()> {
        let mut counts = counts.to_vec();
        if self == Self::Add {
            counts.reverse();
        }
        counts.into_iter().try_for_each(|(name, keys)| self.against_last(table, name, keys))
    }
}

/// For each row of `table`, the row of the call that three of its columns name.
fn calls_of(events: &Values, table: &Values, columns: [&str; 3]) -> Result<Vec<Option<u32>>> {
    let (first_rows, call_count) = {
        let [ranks, threads, seqs] = events.get_all(["rank", "thread", "seq"])?;
        let starts = (0..seqs.len()).filter(|&row| seqs[row] == 0);
        let first_rows: FxHashMap<_, usize> = starts.map(|row| ((ranks[row], threads[row]), row)).collect();
        (first_rows, seqs.len())
    };
    let [ranks, threads, seqs] = table.get_all(columns)?;
    let call = |own: usize| {
        let row = first_rows.get(&(ranks[own], threads[own]))?.checked_add(usize::try_from(seqs[own]).ok()?)?;
        (row < call_count).then_some(row as u32)
    };
    Ok((0..seqs.len()).map(call).collect())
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
            if table.name != name || !needed.split(' ').all(|column| table.values.has(column)) {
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

    pub fn subtract(mut self, tolerance: u32) -> Result<()> {
        let grid = Grid::new(tolerance);
        self.relate_messages(Way::Subtract, false)?;
        self.relate_calls(Way::Subtract)?;
        self.encode_times(&grid)?;
        self.encode_counters(&grid)?;
        self.relate_completions(Way::Subtract)?;
        self.relate_numbers(Way::Subtract)
    }

    pub fn add(mut self, tolerance: u32) -> Result<()> {
        let grid = Grid::new(tolerance);
        self.relate_numbers(Way::Add)?;
        self.relate_completions(Way::Add)?;
        self.decode_counters(&grid)?;
        self.decode_times(&grid)?;
        self.relate_calls(Way::Add)?;
        self.relate_messages(Way::Add, tolerance > 0)
    }

    /// A call begins where a burst ends, and ends where the next begins.
    fn relate_calls(&mut self, way: Way) -> Result<()> {
        let calls = calls_of(self.events, self.bursts, ["rank", "thread", "next_call_seq"])?;
        let mut enters = vec![0; self.events.get("seq")?.len()];
        let mut exits = enters.clone();
        let [seqs, begins, ends] = self.bursts.get_all(["seq", "begin_ns", "end_ns"])?;
        for (burst, call) in calls.into_iter().enumerate() {
            let Some(call) = call else { continue };
            let thread_goes_on = seqs.get(burst + 1).is_some_and(|&seq| seq > 0);
            enters[call as usize] = ends[burst];
            exits[call as usize] = if thread_goes_on { begins[burst + 1] } else { ends[burst] };
        }
        way.against(self.events, "enter_ns", &enters)?;
        way.against(self.events, "exit_ns", &exits)
    }

    /// A message leaves when its call is entered, and arrives when the other is left. Rounded calls keep theirs inside.
    fn relate_messages(&mut self, way: Way, keep_inside: bool) -> Result<()> {
        let [enters, exits] = self.events.get_all(["enter_ns", "exit_ns"])?;
        let sides = [
            ("send_ns", &enters, ["src_rank", "src_thread", "send_post_seq"]),
            ("recv_ns", &exits, ["dst_rank", "dst_thread", "recv_done_seq"]),
        ];
        for (name, times, call_columns) in sides {
            let calls = calls_of(self.events, self.messages, call_columns)?;
            self.messages.change(name, |row, time| {
                let Some(call) = calls[row].map(|call| call as usize) else { return time };
                let related = way.apply(time, times[call]);
                if keep_inside && exits[call] != NULL { related.min(exits[call]).max(enters[call]) } else { related }
            })?;
        }
        Ok(())
    }

    /// The call that completes a send or a receive is seldom far from the one that posts it.
    fn relate_completions(&mut self, way: Way) -> Result<()> {
        for (done, post) in [("send_done_seq", "send_post_seq"), ("recv_done_seq", "recv_post_seq")] {
            let posts = self.messages.get(post)?;
            way.against(self.messages, done, &posts)?;
        }
        Ok(())
    }

    fn relate_numbers(&mut self, way: Way) -> Result<()> {
        const THREAD: &[&str] = &["rank", "thread"];
        let of_bursts = [
            ("epoch_seq", ["rank", "thread", "epoch"].as_slice()),
            ("seq", THREAD),
            ("next_call_seq", THREAD),
            ("epoch", THREAD),
            ("rank", &[]),
            ("thread", &[]),
        ];
        way.in_steps(self.bursts, &of_bursts)?;
        way.in_steps(self.events, &[("seq", THREAD), ("rank", &[]), ("thread", &[])])?;
        way.in_steps(self.messages, &[("send_post_seq", &["src_rank"]), ("recv_post_seq", &["src_rank", "dst_rank"])])?;
        way.in_steps(self.members, &[("rank", &[]), ("position", &[])])
    }

    fn set_times(&mut self, times: [Vec<i64>; TIMES.len()]) -> Result<()> {
        TIMES.iter().zip(times).try_for_each(|(name, values)| self.bursts.set(name, &values))
    }

    fn encode_times(&mut self, grid: &Grid) -> Result<()> {
        let [mut begins, mut ends, mut durations, mut useful] = self.bursts.get_all(TIMES)?;
        let [seqs, signatures] = self.bursts.get_all(["seq", "signature"])?;
        let mut lasts = FxHashMap::<i64, [i64; 3]>::default();
        let mut clock = Clock::default();
        for (row, (seq, signature)) in seqs.into_iter().zip(signatures).enumerate() {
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
        self.set_times([begins, ends, durations, useful])
    }

    fn decode_times(&mut self, grid: &Grid) -> Result<()> {
        let [mut begins, mut ends, mut durations, mut useful] = self.bursts.get_all(TIMES)?;
        for (row, seq) in self.bursts.get("seq")?.into_iter().enumerate() {
            if seq != 0 && row > 0 {
                begins[row] = ends[row - 1].wrapping_add(grid.value(begins[row]));
            }
            let duration = grid.value(durations[row]);
            durations[row] = duration;
            ends[row] = begins[row].wrapping_add(duration);
            useful[row] = if useful[row] == ALL_USEFUL { duration } else { grid.value(useful[row]).min(duration) };
        }
        self.set_times([begins, ends, durations, useful])
    }

    fn encode_counters(&mut self, grid: &Grid) -> Result<()> {
        let signatures = self.bursts.get("signature")?;
        for counter in &self.counters {
            let mut lasts = FxHashMap::<i64, i64>::default();
            let code = |row: usize, value| small_null(grid.code(value, lasts.entry(signatures[row]).or_default()));
            self.bursts.change(counter, code)?;
        }
        Ok(())
    }

    fn decode_counters(&mut self, grid: &Grid) -> Result<()> {
        self.counters.iter().try_for_each(|counter| self.bursts.change(counter, |_, code| grid.value(small_null(code))))
    }
}
