//! Each thread's nested loops: its part of the main loop, and the exact repeats around that and within its first step.

use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;

use super::by_thread::{Pieces, map_threads};
use super::loops::{self, Loop};
use super::main_loop::{MainLoop, Phases, Start};
use crate::Result;
use crate::columnar::{BatchExt, flags, ints, longs, texts};
use crate::engine::{Engine, hash_rows, module};
use crate::lake::{Lake, Run, Table};
use crate::model::ThreadId;
use crate::runtime::progress;

/// See `in_loops.sql`.
const BLOCK_BURSTS: u64 = 16;
/// What is held for each burst of a thread, for each that is searched for exact loops, and for a row of `stretches`.
const BURST_BYTES: usize = 16;
const SEARCH_BYTES: u64 = 64;
const STRETCH_BYTES: u64 = 160;

/// The loops of some runs.
#[derive(Default)]
pub(crate) struct Loops<'a> {
    pub main_loops: Vec<(&'a Run, Option<MainLoop>)>,
    threads: Vec<(&'a str, ThreadId, Thread)>,
}

struct Thread {
    /// By their first bursts, each before those within it.
    loops: Vec<Row>,
    /// The first burst of each iteration of the main loop, and the one after its last. Empty if it has no part in that.
    steps: Vec<usize>,
}

struct Row {
    found: Loop,
    is_main: bool,
}

/// An outermost loop, or one iteration of the main loop.
#[derive(Clone, Copy)]
struct Stretch {
    seq: u64,
    of_loop: Loop,
    end_seq: u64,
    step: Option<i64>,
}

impl<'a> Loops<'a> {
    /// `step` is the text of `--step`.
    pub fn of(lake: &Lake, runs: &[&'a Run], step: Option<&str>) -> Result<Self> {
        let engine = Engine::new(lake)?;
        let _bar = progress::bar("finding loops", None);
        let mut all = Self::default();
        for &run in runs {
            let main_loop = Phases::of(lake, run, step)?.main_loop;
            let columns = ["next_call", "next_site", "end_ns"];
            let threads = map_threads(lake, &run.table(Table::Bursts), &columns, |id, pieces| {
                let starts = main_loop.as_ref().and_then(|main_loop| main_loop.starts.get(&id.rank));
                Thread::new(&engine, id, pieces, starts.map_or(&[], Vec::as_slice))
            })?;
            all.threads.extend(threads.into_iter().map(|(id, thread)| (run.name.as_str(), id, thread)));
            all.main_loops.push((run, main_loop));
        }
        Ok(all)
    }

    /// The rows of the `patterns` view.
    pub fn patterns(&self) -> Result<RecordBatch> {
        let (threads, rows) = self.listed(|thread| thread.loops.iter().collect())?;
        threads.beside(&RecordBatch::try_from_iter([
            ("depth", longs(&rows, |row| Some(row.found.depth as i64))),
            ("first_seq", longs(&rows, |row| Some(row.found.first as i64))),
            ("length", longs(&rows, |row| Some(row.found.length as i64))),
            ("iterations", longs(&rows, |row| Some(row.found.iterations as i64))),
            ("is_main", flags(&rows, |row| row.is_main)),
        ])?)
    }

    /// The view `iterations`, in a session with the lake's tables.
    pub fn iterations(&self, engine: &Engine) -> Result<DataFrame> {
        engine.define("in_loops", self.label(engine, "bursts")?)?;
        engine.plan(&module!("analysis/iterations"))
    }

    /// The rows of a table of bursts, each with its loop and iteration.
    pub fn label(&self, engine: &Engine, bursts: &'static str) -> Result<DataFrame> {
        let in_blocks = |stretch: Stretch| {
            (stretch.seq / BLOCK_BURSTS..stretch.end_seq.div_ceil(BLOCK_BURSTS)).map(move |block| (block, stretch))
        };
        let most_rows = self.threads.iter().map(|(_, _, thread)| thread.most_stretch_rows()).sum::<u64>();
        let _memory = engine.reserve(STRETCH_BYTES * most_rows)?;
        let (threads, rows) = self.listed(|thread| thread.stretches().into_iter().flat_map(in_blocks).collect())?;
        let stretches = RecordBatch::try_from_iter([
            ("block", longs(&rows, |(block, _)| Some(*block as i64))),
            ("seq", longs(&rows, |(_, row)| Some(row.seq as i64))),
            ("end_seq", longs(&rows, |(_, row)| Some(row.end_seq as i64))),
            ("first_seq", longs(&rows, |(_, row)| Some(row.of_loop.first as i64))),
            ("length", longs(&rows, |(_, row)| Some(row.of_loop.length as i64))),
            ("step", longs(&rows, |(_, row)| row.step)),
        ])?;
        engine.register_batch("stretches", &threads.beside(&stretches)?)?;
        engine.plan(&module!("analysis/in_loops").fill("bursts", bursts).bind("block_bursts", BLOCK_BURSTS as i64))
    }

    /// The items of all threads, and the columns `run`, `rank` and `thread` for them.
    fn listed<'s, T>(&'s self, items_of: impl Fn(&'s Thread) -> Vec<T>) -> Result<(RecordBatch, Vec<T>)> {
        let mut owners = Vec::new();
        let mut items = Vec::new();
        for (run, id, thread) in &self.threads {
            items.extend(items_of(thread));
            owners.resize(items.len(), (*run, *id));
        }
        let columns = [
            ("run", texts(&owners, |(run, _)| Some(*run))),
            ("rank", ints(&owners, |(_, id)| Some(id.rank))),
            ("thread", ints(&owners, |(_, id)| Some(id.thread))),
        ];
        Ok((RecordBatch::try_from_iter(columns)?, items))
    }
}

impl Thread {
    /// `starts` are those of the rank's first thread, and the others follow it by time.
    fn new(engine: &Engine, id: ThreadId, pieces: Pieces, starts: &[Start]) -> Result<Self> {
        let memory = engine.reserve(0)?;
        let mut symbols = Vec::new();
        let mut end_ns: Vec<i64> = Vec::new();
        for piece in pieces {
            let piece = piece?;
            memory.try_grow(BURST_BYTES * piece.num_rows())?;
            // Peers and sizes are left out: they change within a loop.
            symbols.extend(hash_rows(piece.select(&["next_call", "next_site"])?.columns())?);
            end_ns.extend(piece.integers("end_ns")?.values());
        }
        let first_after = |start: &Start| end_ns.partition_point(|&end_ns| end_ns <= start.time_ns);
        let steps: Vec<usize> =
            starts.iter().map(|start| if id.thread == 0 { start.seq } else { first_after(start) }).collect();
        let exact = |seqs: Range<usize>, depth: u64| -> Result<Vec<Row>> {
            let _memory = engine.reserve(SEARCH_BYTES * seqs.len() as u64)?;
            let first = seqs.start as u64;
            let placed = move |found: Loop| Loop { depth: found.depth + depth, first: found.first + first, ..found };
            Ok(loops::find(&symbols[seqs])
                .into_iter()
                .map(|found| Row { found: placed(found), is_main: false })
                .collect())
        };
        let (first, second, end) = match steps[..] {
            [first, second, .., end] if id.thread == 0 || first < end => (first, second, end),
            _ => return Ok(Self { loops: exact(0..symbols.len(), 0)?, steps: Vec::new() }),
        };
        let iterations = steps.len() as u64 - 1;
        let length = ((end - first) as u64 + iterations / 2) / iterations;
        let mut loops = exact(0..first, 0)?;
        loops.push(Row { found: Loop { depth: 0, first: first as u64, length, iterations }, is_main: true });
        loops.extend(exact(first..second, 1)?);
        loops.extend(exact(end..symbols.len(), 0)?);
        Ok(Self { loops, steps })
    }

    fn most_stretch_rows(&self) -> u64 {
        let outermost = self.loops.iter().filter(|row| row.found.depth == 0);
        let blocks: u64 = outermost.map(|row| row.found.length * row.found.iterations / BLOCK_BURSTS + 1).sum();
        blocks + self.steps.len() as u64
    }

    fn stretches(&self) -> Vec<Stretch> {
        let mut stretches = Vec::new();
        for &Row { found, is_main } in self.loops.iter().filter(|row| row.found.depth == 0) {
            if !is_main {
                stretches.push(Stretch { seq: found.first, of_loop: found, end_seq: found.end(), step: None });
                continue;
            }
            for (pair, step) in self.steps.windows(2).zip(0..).filter(|(pair, _)| pair[0] < pair[1]) {
                stretches.push(Stretch {
                    seq: pair[0] as u64,
                    of_loop: found,
                    end_seq: pair[1] as u64,
                    step: Some(step),
                });
            }
        }
        stretches
    }
}
