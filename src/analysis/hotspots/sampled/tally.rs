//! Sums one run's samples in a window. SQL's grouping by several texts would take longer than their ingest.

use std::ops::Range;
use std::sync::Mutex;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int32Array, Int64Array, RecordBatch, StringArray};
use datafusion::arrow::datatypes::Int32Type;
use rustc_hash::FxHashMap;

use super::Unit;
use crate::Result;
use crate::analysis::by_thread::{Pieces, map_threads};
use crate::analysis::critical_path::Stretch;
use crate::analysis::window::Window;
use crate::columnar::BatchExt;
use crate::lake::{Lake, Run, Table};
use crate::model::ThreadId;
use crate::model::samples::TIME_EVENT;
use crate::runtime::lock;

const COLUMNS: [&str; 10] =
    ["seq", "time_ns", "event", "weight", "function", "module", "file", "line", "inlined", "loop_address"];

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Line {
    pub file: Option<String>,
    pub line: Option<i64>,
    pub inlined: Option<String>,
}

/// What a row is of. What its unit does not tell apart is left empty.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key {
    pub function: String,
    pub module: Option<String>,
    pub file: Option<String>,
    pub line: Option<i64>,
    pub loop_address: Option<i64>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub samples: u64,
    pub weight: f64,
    /// Of the weights, for the error.
    pub squares: f64,
    pub on_path: f64,
}

impl Sum {
    pub fn absorb(&mut self, other: Self) {
        self.samples += other.samples;
        self.weight += other.weight;
        self.squares += other.squares;
        self.on_path += other.on_path;
    }
}

#[derive(Default)]
pub(super) struct Row {
    pub time: Sum,
    pub by_rank: FxHashMap<i32, Sum>,
    pub longest_thread: Sum,
    pub ns_by_line: FxHashMap<Line, f64>,
    /// By their columns.
    pub counters: FxHashMap<String, Sum>,
}

impl Row {
    pub fn hottest_line(&self) -> Option<&Line> {
        let known = self.ns_by_line.iter().filter(|(line, _)| line.line.is_some());
        known.max_by(|(one, ns), (other, other_ns)| ns.total_cmp(other_ns).then(other.cmp(one))).map(|(line, _)| line)
    }

    /// Adds what one thread of `rank` did.
    fn absorb(&mut self, other: Self, rank: i32) {
        self.time.absorb(other.time);
        self.by_rank.entry(rank).or_default().absorb(other.time);
        if other.time.weight > self.longest_thread.weight {
            self.longest_thread = other.time;
        }
        other.ns_by_line.into_iter().for_each(|(line, ns)| *self.ns_by_line.entry(line).or_default() += ns);
        other.counters.into_iter().for_each(|(event, sum)| self.counters.entry(event).or_default().absorb(sum));
    }
}

/// Of the samples that lie in bursts.
pub(super) type Tally = FxHashMap<Key, Row>;

pub(super) fn of_run(lake: &Lake, run: &Run, window: &Window, path: &[Stretch], unit: Unit) -> Result<Tally> {
    let mut stays = FxHashMap::<ThreadId, Vec<Range<i64>>>::default();
    for Stretch { id, begin_ns, end_ns, shift_ns, .. } in path {
        stays.entry(*id).or_default().push(begin_ns - shift_ns..end_ns - shift_ns);
    }
    let all = Mutex::new(Tally::default());
    map_threads(lake, &run.table(Table::Samples), &COLUMNS, |id, pieces| {
        let own = of_thread(pieces, window, stays.get(&id).map_or(&[], Vec::as_slice), unit)?;
        let mut all = lock(&all);
        own.into_iter().for_each(|(key, row)| all.entry(key).or_default().absorb(row, id.rank));
        Ok(())
    })?;
    Ok(std::mem::take(&mut *lock(&all)))
}

/// A column of text, as it is read.
struct Texts<'a> {
    keys: &'a Int32Array,
    texts: &'a StringArray,
}

impl<'a> Texts<'a> {
    fn of(column: &'a ArrayRef) -> Self {
        let column = column.as_dictionary::<Int32Type>();
        Self { keys: column.keys(), texts: column.values().as_string() }
    }

    /// The same for rows with the same text, unless they come from different row groups.
    #[inline]
    fn key(&self, row: usize) -> i32 {
        if self.keys.is_valid(row) { self.keys.value(row) } else { -1 }
    }

    fn text(&self, row: usize) -> Option<String> {
        self.keys.is_valid(row).then(|| self.texts.value(self.keys.value(row) as usize).to_owned())
    }
}

/// `stays` are the thread's times on the critical path, in order.
fn of_thread(pieces: Pieces, window: &Window, stays: &[Range<i64>], unit: Unit) -> Result<Tally> {
    let mut tally = Tally::default();
    for piece in pieces {
        add_piece(&piece?, window, stays, unit, &mut tally)?;
    }
    Ok(tally)
}

fn add_piece(piece: &RecordBatch, window: &Window, stays: &[Range<i64>], unit: Unit, tally: &mut Tally) -> Result<()> {
    let [event, function, module, file, inlined] =
        ["event", "function", "module", "file", "inlined"].map(|name| piece.get(name));
    let texts = [event?, function?, module?, file?, inlined?].map(Texts::of);
    let [seq, time_ns, weight, line, loop_address] =
        ["seq", "time_ns", "weight", "line", "loop_address"].map(|name| piece.integers(name));
    let (seq, time_ns, weight, line, loop_address) = (seq?, time_ns?, weight?, line?, loop_address?);
    let number = |column: &Int64Array, row| column.is_valid(row).then(|| column.value(row));

    // The rows that are alike are summed by their keys, and the first of them stands for all.
    // A tuple of plain numbers hashes much faster than an array or an option.
    let mut alike = FxHashMap::<_, (usize, Sum)>::default();
    for (row, &time_ns) in time_ns.values().iter().enumerate() {
        if seq.is_null(row) || weight.is_null(row) || time_ns < window.from_ns || time_ns > window.to_ns {
            continue;
        }
        let [event, function, module, file, inlined] = texts.each_ref().map(|column| column.key(row));
        let [line, loop_address] = [&line, &loop_address].map(|column| number(column, row).unwrap_or(-1));
        let key = (event, function, module, file, inlined, line, loop_address);
        let weight = weight.value(row) as f64;
        let stay = stays.get(stays.partition_point(|stay| stay.end <= time_ns));
        let on_path = if stay.is_some_and(|stay| stay.contains(&time_ns)) { weight } else { 0.0 };
        let (_, sum) = alike.entry(key).or_insert((row, Sum::default()));
        sum.absorb(Sum { samples: 1, weight, squares: weight * weight, on_path });
    }
    for (row, sum) in alike.into_values() {
        let [event, function, module, file, inlined] = texts.each_ref().map(|column| column.text(row));
        let line = Line { file, line: number(&line, row), inlined };
        let key = Key { function: function.unwrap_or_default(), module, ..Key::default() };
        let key = match unit {
            Unit::Function => key,
            Unit::Line => Key { file: line.file.clone(), line: line.line, ..key },
            Unit::Loop => Key { loop_address: number(&loop_address, row), ..key },
        };
        let own = tally.entry(key).or_default();
        match event.filter(|event| event != TIME_EVENT) {
            Some(counter) => own.counters.entry(counter).or_default().absorb(sum),
            None => {
                own.time.absorb(sum);
                *own.ns_by_line.entry(line).or_default() += sum.weight;
            }
        }
    }
    Ok(())
}
