//! Sums one run's samples in a window. SQL's grouping by several texts would take longer than their ingest.

use std::ops::Range;
use std::sync::Mutex;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::Int32Type;
use rustc_hash::FxHashMap;

use super::Unit;
use crate::Result;
use crate::analysis::by_thread::map_threads;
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
#[derive(Default)]
pub(super) struct Tally {
    /// Of those in the window.
    pub rows: FxHashMap<Key, Row>,
    /// What each counter's samples stand for in the whole run, by its column.
    pub counted: FxHashMap<String, f64>,
    /// The threads that have any sample at all.
    pub threads: Vec<ThreadId>,
}

impl Tally {
    fn absorb(&mut self, other: Self, id: ThreadId) {
        other.rows.into_iter().for_each(|(key, row)| self.rows.entry(key).or_default().absorb(row, id.rank));
        other.counted.into_iter().for_each(|(column, count)| *self.counted.entry(column).or_default() += count);
        self.threads.push(id);
    }
}

pub(super) fn of_run(lake: &Lake, run: &Run, window: &Window, path: &[Stretch], unit: Unit) -> Result<Tally> {
    let mut stays = FxHashMap::<ThreadId, Vec<Range<i64>>>::default();
    for Stretch { id, begin_ns, end_ns, shift_ns, .. } in path {
        stays.entry(*id).or_default().push(begin_ns - shift_ns..end_ns - shift_ns);
    }
    let all = Mutex::new(Tally::default());
    map_threads(lake, &run.table(Table::Samples), &COLUMNS, |id, pieces| {
        let mut sums = Sums::default();
        for piece in pieces {
            sums.add(&piece?, window, stays.get(&id).map_or(&[], Vec::as_slice))?;
        }
        let own = sums.by(unit);
        lock(&all).absorb(own, id);
        Ok(())
    })?;
    Ok(std::mem::take(&mut *lock(&all)))
}

/// Stands for NULL among numbers.
const NONE: i64 = -1;

/// Numbers the texts of a thread, since each piece has a dictionary of its own.
#[derive(Default)]
struct Texts {
    numbers: FxHashMap<String, i32>,
    texts: Vec<String>,
}

impl Texts {
    fn number(&mut self, text: &str) -> i32 {
        self.numbers.get(text).copied().unwrap_or_else(|| {
            let number = self.texts.len() as i32;
            self.numbers.insert(text.to_owned(), number);
            self.texts.push(text.to_owned());
            number
        })
    }

    fn numbers(&mut self, column: &ArrayRef) -> Vec<i32> {
        let column = column.as_dictionary::<Int32Type>();
        let texts = column.values().as_string::<i32>();
        let numbers: Vec<i32> = texts.iter().map(|text| text.map_or(NONE as i32, |text| self.number(text))).collect();
        let mut by_row = vec![NONE as i32; column.len()];
        let all_rows = vec![(0, column.len())];
        for (start, end) in column.nulls().map_or(all_rows, |nulls| nulls.valid_slices().collect()) {
            let keys = &column.keys().values()[start..end];
            by_row[start..end].iter_mut().zip(keys).for_each(|(number, &key)| *number = numbers[key as usize]);
        }
        by_row
    }

    fn text(&self, number: i32) -> Option<String> {
        self.texts.get(usize::try_from(number).ok()?).cloned()
    }
}

/// What samples must share to be summed. Plain numbers hash much faster than texts or options.
#[derive(PartialEq, Eq, Hash)]
struct Kind {
    event: i32,
    function: i32,
    module: i32,
    file: i32,
    inlined: i32,
    line: i64,
    loop_address: i64,
    is_in_window: bool,
}

/// One thread's samples so far.
#[derive(Default)]
struct Sums {
    texts: Texts,
    by_kind: FxHashMap<Kind, Sum>,
}

impl Sums {
    /// `stays` are the thread's times on the critical path, in order.
    fn add(&mut self, piece: &RecordBatch, window: &Window, stays: &[Range<i64>]) -> Result<()> {
        let [event, function, module, file, inlined] = ["event", "function", "module", "file", "inlined"]
            .map(|name| piece.get(name).map(|column| self.texts.numbers(column)));
        let (event, function, module, file, inlined) = (event?, function?, module?, file?, inlined?);
        let [time_ns, weight, line, loop_address] =
            ["time_ns", "weight", "line", "loop_address"].map(|name| piece.integers(name));
        let (seq, time_ns, weight, line, loop_address) = (piece.get("seq")?, time_ns?, weight?, line?, loop_address?);
        let outside_bursts = seq.nulls();
        let number = |column: &Int64Array, row| if column.is_valid(row) { column.value(row) } else { NONE };

        for (row, &time_ns) in time_ns.values().iter().enumerate() {
            let is_in_call = outside_bursts.is_some_and(|nulls| nulls.is_null(row));
            if is_in_call || weight.is_null(row) {
                continue;
            }
            let kind = Kind {
                event: event[row],
                function: function[row],
                module: module[row],
                file: file[row],
                inlined: inlined[row],
                line: number(&line, row),
                loop_address: number(&loop_address, row),
                is_in_window: (window.from_ns..=window.to_ns).contains(&time_ns),
            };
            let weight = weight.value(row) as f64;
            let stay = stays.get(stays.partition_point(|stay| stay.end <= time_ns));
            let on_path = if stay.is_some_and(|stay| stay.contains(&time_ns)) { weight } else { 0.0 };
            let sum = Sum { samples: 1, weight, squares: weight * weight, on_path };
            // This is faster than `entry`, where nearly every key is there.
            match self.by_kind.get_mut(&kind) {
                Some(known) => known.absorb(sum),
                None => _ = self.by_kind.insert(kind, sum),
            }
        }
        Ok(())
    }

    fn by(self, unit: Unit) -> Tally {
        let Self { texts, by_kind } = self;
        let known = |number: i64| Some(number).filter(|&number| number != NONE);
        let mut tally = Tally::default();
        for (kind, sum) in by_kind {
            let counter = texts.text(kind.event).filter(|event| event != TIME_EVENT);
            if let Some(counter) = &counter {
                *tally.counted.entry(counter.clone()).or_default() += sum.weight;
            }
            if !kind.is_in_window {
                continue;
            }
            let line = Line { file: texts.text(kind.file), line: known(kind.line), inlined: texts.text(kind.inlined) };
            let function = texts.text(kind.function).unwrap_or_default();
            let key = Key { function, module: texts.text(kind.module), ..Key::default() };
            let key = match unit {
                Unit::Function => key,
                Unit::Line => Key { file: line.file.clone(), line: line.line, ..key },
                Unit::Loop => Key { loop_address: known(kind.loop_address), ..key },
            };
            let own = tally.rows.entry(key).or_default();
            match counter {
                Some(counter) => own.counters.entry(counter).or_default().absorb(sum),
                None => {
                    own.time.absorb(sum);
                    *own.ns_by_line.entry(line).or_default() += sum.weight;
                }
            }
        }
        tally
    }
}
