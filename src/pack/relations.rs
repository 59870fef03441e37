//! Takes out of each column what other columns and earlier rows already say, and puts it back.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::rounding::{Clock, Grid};
use crate::lake::{RunCounter, Table};

/// A table with every value as an integer.
pub(super) type Columns = BTreeMap<String, Vec<i64>>;
pub(super) const NULL: i64 = i64::MIN;

/// The columns that are measured, and so hardly ever repeat exactly.
pub(super) fn measures(table: Table, counters: &[RunCounter]) -> Vec<String> {
    match table {
        Table::Bursts => ["begin_ns", "duration_ns", "useful_ns"]
            .map(String::from)
            .into_iter()
            .chain(counters.iter().map(|c| c.column.clone()))
            .collect(),
        Table::Messages => ["send_ns", "recv_ns"].map(String::from).into(),
        Table::PartitionEvents => ["seq", "time_ns", "round"].map(String::from).into(),
        _ => Vec::new(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Subtract,
    Add,
}

impl Way {
    fn apply(self, value: i64, base: i64) -> i64 {
        match self {
            _ if value == NULL || base == NULL => value,
            Self::Subtract => value.wrapping_sub(base),
            Self::Add => value.wrapping_add(base),
        }
    }

    /// Relates a column to a value for each row.
    fn against(self, table: &mut Columns, name: &str, bases: &[i64]) {
        table
            .get_mut(name)
            .into_iter()
            .flatten()
            .zip(bases)
            .for_each(|(value, &base)| *value = self.apply(*value, base));
    }

    /// Relates each value of a column to the last one whose row has the same `keys`.
    fn against_last(self, table: &mut Columns, name: &str, keys: &[&str]) {
        let keys: Vec<Vec<i64>> = keys.iter().map(|key| table[*key].clone()).collect();
        let mut lasts = FxHashMap::<u64, i64>::default();
        for (row, value) in table.get_mut(name).into_iter().flatten().enumerate().filter(|(_, value)| **value != NULL) {
            let last =
                lasts.entry(keys.iter().fold(0, |hash, key| crate::hash::add(hash, key[row] as u64))).or_insert(0);
            let before = std::mem::replace(value, self.apply(*value, *last));
            *last = if self == Self::Subtract { before } else { *value };
        }
    }
}

/// For each row of `table`, the row of the call that three of its columns name.
fn calls_of(events: &Columns, table: &Columns, [rank, thread, seq]: [&str; 3]) -> Vec<Option<usize>> {
    let threads = events["rank"].iter().zip(&events["thread"]).zip(&events["seq"]).enumerate();
    let firsts: FxHashMap<_, usize> =
        threads.filter(|(_, (_, seq))| **seq == 0).map(|(row, (id, _))| (id, row)).collect();
    let row = |(id, seq): (_, &i64)| {
        firsts.get(&id)?.checked_add(usize::try_from(*seq).ok()?).filter(|&row| row < events["seq"].len())
    };
    table[rank].iter().zip(&table[thread]).zip(&table[seq]).map(row).collect()
}

/// A call begins where a burst ends, and ends where the next begins.
fn relate_calls(way: Way, bursts: &Columns, events: &mut Columns) {
    let (seqs, begins, ends) = (&bursts["seq"], &bursts["begin_ns"], &bursts["end_ns"]);
    let mut bases = [(); 2].map(|()| vec![0; events["seq"].len()]);
    for (burst, call) in calls_of(events, bursts, ["rank", "thread", "next_call_seq"]).into_iter().enumerate() {
        let Some(call) = call else { continue };
        (bases[0][call], bases[1][call]) =
            (ends[burst], if seqs.get(burst + 1) > Some(&0) { begins[burst + 1] } else { ends[burst] });
    }
    ["enter_ns", "exit_ns"].iter().zip(bases).for_each(|(name, bases)| way.against(events, name, &bases));
}

/// A message leaves when its call is entered, and arrives when the other is left. Rounded calls keep theirs inside.
fn relate_messages(way: Way, events: &Columns, messages: &mut Columns, is_rounded: bool) {
    let sides = [
        ("send_ns", "enter_ns", ["src_rank", "src_thread", "send_post_seq"]),
        ("recv_ns", "exit_ns", ["dst_rank", "dst_thread", "recv_done_seq"]),
    ];
    for (name, base, call) in sides {
        let (calls, bases, enters, exits) =
            (calls_of(events, messages, call), &events[base], &events["enter_ns"], &events["exit_ns"]);
        way.against(messages, name, &calls.iter().map(|call| call.map_or(0, |call| bases[call])).collect::<Vec<_>>());
        for (time, call) in
            messages.get_mut(name).into_iter().flatten().zip(calls).filter(|_| way == Way::Add && is_rounded)
        {
            *time = call
                .filter(|&call| exits[call] != NULL)
                .map_or(*time, |call| (*time).min(exits[call]).max(enters[call]));
        }
    }
}

/// Numbers that count up become steps. Undoing goes in the other order.
fn relate_numbers(way: Way, [bursts, events, messages, members]: &mut [Columns; 4]) {
    let mut steps: Vec<(usize, &str, &[&str])> = Vec::new();
    steps.extend(["seq", "next_call_seq", "epoch"].map(|name| (0, name, ["rank", "thread"].as_slice())));
    steps.insert(0, (0, "epoch_seq", &["rank", "thread", "epoch"]));
    steps.extend([
        (1, "seq", ["rank", "thread"].as_slice()),
        (2, "send_post_seq", &["src_rank"]),
        (2, "recv_post_seq", &["src_rank", "dst_rank"]),
    ]);
    steps.extend(
        [(0, "rank"), (0, "thread"), (1, "rank"), (1, "thread"), (3, "rank"), (3, "position")]
            .map(|(table, name)| (table, name, [].as_slice())),
    );
    let completions = |messages: &mut Columns| {
        for [done, post] in [["send_done_seq", "send_post_seq"], ["recv_done_seq", "recv_post_seq"]] {
            let posts = messages[post].clone();
            way.against(messages, done, &posts);
        }
    };
    if way == Way::Subtract {
        completions(messages)
    } else {
        steps.reverse()
    }
    let tables = [bursts, events, &mut *messages, members];
    steps.into_iter().for_each(|(table, name, keys)| way.against_last(tables[table], name, keys));
    if way == Way::Add {
        completions(messages);
    }
}

pub(super) fn subtract(tables: &mut [Columns; 4], counters: &[RunCounter], tolerance: u32) {
    let ([bursts, events, messages, _], grid) = (&mut *tables, Grid::new(tolerance));
    relate_messages(Way::Subtract, events, messages, false);
    relate_calls(Way::Subtract, bursts, events);
    let (seqs, signatures) = (bursts["seq"].clone(), bursts["signature"].clone());
    let [mut begins, mut ends, mut durations, mut useful] =
        ["begin_ns", "end_ns", "duration_ns", "useful_ns"].map(|name| bursts.remove(name).unwrap_or_default());
    let (mut lasts, mut clock) = (FxHashMap::<i64, [i64; 3]>::default(), Clock::default());
    for row in 0..seqs.len() {
        let [last_gap, last_duration, last_useful] = lasts.entry(signatures[row]).or_default();
        // A thread's first time stays exact, and every other is the gap since the burst before.
        if seqs[row] == 0 {
            clock = Clock::default();
        } else {
            begins[row] = clock.code(&grid, begins[row] - ends[row - 1], last_gap);
        }
        useful[row] = if useful[row] == durations[row] { -1 } else { grid.code(useful[row], last_useful) };
        durations[row] = clock.code(&grid, durations[row], last_duration);
    }
    ends.fill(0);
    bursts.extend(
        ["begin_ns", "end_ns", "duration_ns", "useful_ns"]
            .map(String::from)
            .into_iter()
            .zip([begins, ends, durations, useful]),
    );
    for counter in counters.iter().filter(|counter| !counter.is_float) {
        let mut lasts = FxHashMap::<i64, i64>::default();
        let values = bursts.get_mut(&counter.column).into_iter().flatten().zip(&signatures);
        values.for_each(|(value, signature)| {
            *value = small_null(grid.code(*value, lasts.entry(*signature).or_default()))
        });
    }
    relate_numbers(Way::Subtract, tables);
}

/// Swaps NULL with -1, which needs one byte and not eight. It undoes itself.
fn small_null(value: i64) -> i64 {
    match value {
        NULL => -1,
        -1 => NULL,
        other => other,
    }
}

pub(super) fn add(tables: &mut [Columns; 4], counters: &[RunCounter], tolerance: u32) {
    relate_numbers(Way::Add, tables);
    let ([bursts, events, messages, _], grid) = (tables, Grid::new(tolerance));
    for counter in counters.iter().filter(|counter| !counter.is_float) {
        bursts.get_mut(&counter.column).into_iter().flatten().for_each(|value| *value = grid.value(small_null(*value)));
    }
    let [mut begins, mut ends, mut durations, mut useful] =
        ["begin_ns", "end_ns", "duration_ns", "useful_ns"].map(|name| bursts.remove(name).unwrap_or_default());
    for (row, &seq) in bursts["seq"].iter().enumerate() {
        if seq != 0 && row > 0 {
            begins[row] = ends[row - 1].wrapping_add(grid.value(begins[row]));
        }
        durations[row] = grid.value(durations[row]);
        ends[row] = begins[row].wrapping_add(durations[row]);
        useful[row] = if useful[row] == -1 { durations[row] } else { grid.value(useful[row]).min(durations[row]) };
    }
    bursts.extend(
        ["begin_ns", "end_ns", "duration_ns", "useful_ns"]
            .map(String::from)
            .into_iter()
            .zip([begins, ends, durations, useful]),
    );
    relate_calls(Way::Add, bursts, events);
    relate_messages(Way::Add, events, messages, tolerance > 0);
}
