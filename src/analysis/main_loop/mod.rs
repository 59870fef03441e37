//! Finds a run's main loop, whose steps need not repeat exactly.
//!
//! A call or a function that recurs equally often on every rank can mark the steps. On one rank, `levels` sorts those
//! into loops, `nesting` chooses among them, and `phases` adds the same step in other parts of the run. `steps` then
//! finds on each rank where the step around each mark begins.

mod levels;
mod markers;
mod nesting;
mod phases;
mod sample;
mod steps;

use std::collections::BTreeMap;
use std::ops::Range;

use datafusion::arrow::array::{RecordBatch, new_null_array};
use datafusion::arrow::compute::{is_not_null, nullif};
use datafusion::arrow::datatypes::DataType;

use self::markers::{Marker, Named};
use self::sample::Sample;
use self::steps::{Bursts, Steps};
use super::by_thread::map_threads;
use super::over_run;
use crate::columnar::BatchExt;
use crate::engine::{Engine, hash_rows, module};
use crate::lake::{Lake, Run, Table};
use crate::{Error, Result};

/// A loop that is to count covers so much of the run that its marker recurs over this share of it.
const MIN_SPAN_SHARE: i64 = 32;
const CALL_COLUMNS: [&str; 5] = ["prev_call", "next_call", "next_site", "begin_ns", "end_ns"];
/// What is held of a thread for each burst and for each step while it is read, and for each step from then on.
const BURST_BYTES: usize = 24;
const STEP_BYTES: usize = 48;
const START_BYTES: usize = 24;

/// What tells two calls apart.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    /// Their sites, or where they have none the calls before them.
    Sites,
    /// Only their names.
    Calls,
}

/// Where an iteration begins on a rank's first thread.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Start {
    /// Its first burst.
    pub seq: usize,
    pub time_ns: i64,
}

pub(crate) struct MainLoop {
    /// The call or the function that marks each step.
    pub marker: String,
    pub iterations: usize,
    /// For each rank, where each iteration begins, and last where the loop ends.
    pub starts: BTreeMap<i32, Vec<Start>>,
    /// The marker is a call without a site.
    goes_by_call_before: bool,
}

/// When a run does its work.
#[derive(Default)]
pub(crate) struct Phases {
    /// When the first rank leaves `MPI_Init`, and the last enters `MPI_Finalize`.
    pub init_ns: Option<i64>,
    pub finalize_ns: Option<i64>,
    pub main_loop: Option<MainLoop>,
}

impl MainLoop {
    /// When the first rank begins an iteration.
    pub fn begin_ns(&self, iteration: usize) -> i64 {
        self.starts.values().map(|starts| starts[iteration].time_ns).min().unwrap_or(0)
    }

    /// When the last rank ends it.
    pub fn end_ns(&self, iteration: usize) -> i64 {
        self.starts.values().map(|starts| starts[iteration + 1].time_ns).max().unwrap_or(0)
    }
}

impl Phases {
    /// `step` is the text of `--step`.
    pub fn of(lake: &Lake, run: &Run, step: Option<&str>) -> Result<Self> {
        let step = step.map(str::trim).filter(|_| !run.is_profile());
        if step == Some("") {
            return Err(Error::Usage(
                "--step needs the name of a function, a call or a place such as app.c:12".to_owned(),
            ));
        }
        let engine = over_run(lake, Some(run))?;
        let span = engine.collect(&module!("analysis/mpi_span"))?;
        let init_ns = span.integer("from_ns")?;
        let finalize_ns = span.integer("to_ns")?;
        let search = Search {
            lake,
            run,
            engine,
            step,
            busy_ns: init_ns.unwrap_or(0)..finalize_ns.unwrap_or(run.duration_ns),
            begins_late: init_ns.is_none(),
            is_cut: init_ns.is_none() || finalize_ns.is_none(),
        };
        let main_loop = search.find()?;
        if let (Some(step), None) = (step, &main_loop) {
            return Err(Error::NoWindow(format!(
                "--step {step} names no function, call or site of {} that recurs equally often on every rank",
                run.name
            )));
        }
        Ok(Self { init_ns, finalize_ns, main_loop })
    }
}

struct Search<'a> {
    lake: &'a Lake,
    run: &'a Run,
    engine: Engine,
    step: Option<&'a str>,
    /// From `MPI_Init` to `MPI_Finalize`.
    busy_ns: Range<i64>,
    /// The ranks need not begin in the same step.
    begins_late: bool,
    /// Or end in the same.
    is_cut: bool,
}

/// What marks the steps.
struct Marking<'a> {
    /// One for each phase, that of the main one first.
    markers: Vec<&'a Marker>,
    /// When the first rank meets each first and last.
    spans_ns: Vec<[i64; 2]>,
    /// How many times in a row it occurs in a step.
    stride: usize,
}

impl Marking<'_> {
    /// The symbols that mark one rank's steps, each with how many of its calls count as one.
    fn symbols_in(&self, bursts: &Bursts) -> Vec<(u64, usize)> {
        let own = |(marker, &span_ns): (&&Marker, &[i64; 2])| {
            let symbol = if marker.is_shared { marker.symbol } else { bursts.counterpart(marker.times, span_ns)? };
            Some((symbol, marker.calls_a_mark(bursts.count(symbol))))
        };
        self.markers.iter().zip(&self.spans_ns).filter_map(own).collect()
    }
}

impl Search<'_> {
    fn find(&self) -> Result<Option<MainLoop>> {
        let Some(found) = self.find_by(Naming::Sites)? else {
            // Ranks may make the same calls from different sites.
            return self.find_by(Naming::Calls);
        };
        if !found.goes_by_call_before {
            return Ok(Some(found));
        }
        // In the first step, another call may come before it.
        let with_first_step = self.find_by(Naming::Calls)?.filter(|other| other.iterations == found.iterations + 1);
        Ok(with_first_step.or(Some(found)))
    }

    fn find_by(&self, naming: Naming) -> Result<Option<MainLoop>> {
        let min_span_ns =
            if self.step.is_some() { 0 } else { (self.busy_ns.end - self.busy_ns.start) / MIN_SPAN_SHARE };
        let query = module!("analysis/step_markers")
            .bind("with_sites", naming == Naming::Sites)
            .bind("slack", i64::from(self.is_cut))
            .bind("min_span_ns", min_span_ns);
        let rows = self.engine.collect(&query)?;
        let markers = markers::from_rows(&rows)?;
        let Some(marking) = self.choose(&rows, &markers, naming)? else { return Ok(None) };
        let mut by_rank = self.steps(&marking, naming)?;
        if self.begins_late {
            steps::line_up(&mut by_rank);
        }
        let iterations = by_rank.values().map(Steps::count).min().unwrap_or(0);
        by_rank.values_mut().for_each(|steps| steps.starts.truncate(iterations + 1));
        let marker = marking.markers[0];
        Ok((iterations >= 2).then(|| MainLoop {
            marker: marker.name.clone(),
            iterations,
            starts: by_rank.into_iter().map(|(rank, steps)| (rank, steps.starts)).collect(),
            goes_by_call_before: marker.call.is_some() && marker.frames().next().is_none(),
        }))
    }

    /// `markers` are those of `rows`.
    fn choose<'m>(&self, rows: &RecordBatch, markers: &'m [Marker], naming: Naming) -> Result<Option<Marking<'m>>> {
        let named = match self.step {
            Some(text) => markers::named(markers, text),
            None => Some(Named { markers: markers.iter().collect(), is_literal: false }),
        };
        let Some((named, first_rank)) = named.zip(rows.integer("first_rank")?) else { return Ok(None) };
        self.engine.register_batch("markers", rows)?;
        let events =
            module!("analysis/step_events").bind("rank", first_rank).bind("with_sites", naming == Naming::Sites);
        let sample = Sample::read(&self.engine, &events, markers, self.busy_ns.clone())?;
        let levels = levels::find(&named.markers, &sample, named.is_literal);
        let nest = levels::main_nest(levels, &sample, self.step.is_some());
        let Some(level) = nesting::step_level(nest, &sample) else { return Ok(None) };
        let markers = phases::markers(&level, &named.markers, &sample);
        let spans_ns = markers.iter().map(|marker| sample.span_ns(marker)).collect();
        Ok(Some(Marking { markers, spans_ns, stride: level.stride }))
    }

    fn steps(&self, marking: &Marking, naming: Naming) -> Result<BTreeMap<i32, Steps>> {
        let marker = marking.markers[0];
        let entries = if marker.call.is_none() { self.entries(&marker.name)? } else { BTreeMap::new() };
        let results_memory = self.engine.reserve(0)?;
        let found = map_threads(self.lake, &self.run.table(Table::Bursts), &CALL_COLUMNS, |id, pieces| {
            if id.thread > 0 {
                return Ok(None);
            }
            let memory = self.engine.reserve(0)?;
            let mut bursts = Bursts::default();
            for piece in pieces {
                let piece = piece?;
                memory.try_grow(BURST_BYTES * piece.num_rows())?;
                bursts.symbols.extend(symbols_of(&piece, naming)?);
                bursts.begin_ns.extend(piece.integers("begin_ns")?.values());
                bursts.end_ns.extend(piece.integers("end_ns")?.values());
            }
            let steps = marking.markers.iter().map(|marker| marker.times).sum::<usize>() / marking.stride;
            memory.try_grow(STEP_BYTES * steps)?;
            results_memory.try_grow(START_BYTES * steps)?;
            let marks: Vec<_> = match entries.get(&id.rank) {
                Some(entries) => entries.chunks(marking.stride).map(|series| bursts.mark_of_function(series)).collect(),
                None => bursts.marks_of_calls(&marking.symbols_in(&bursts)).step_by(marking.stride).collect(),
            };
            Ok(Steps::around(&bursts, &marks))
        })?;
        Ok(found.into_iter().filter_map(|(id, steps)| Some((id.rank, steps?))).collect())
    }

    /// When each rank enters a function, and leaves it.
    fn entries(&self, function: &str) -> Result<BTreeMap<i32, Vec<[i64; 2]>>> {
        let columns = ["name", "kind", "enter_ns", "exit_ns"];
        let found = map_threads(self.lake, &self.run.table(Table::Regions), &columns, |id, pieces| {
            let mut entries = Vec::new();
            for piece in pieces.take_while(|_| id.thread == 0) {
                let piece = piece?;
                let is_named = piece.equal_to("name", function)?;
                let is_function = piece.equal_to("kind", "function")?;
                let exit_ns = piece.integers("exit_ns")?;
                for (row, (&enter_ns, exit_ns)) in piece.integers("enter_ns")?.values().iter().zip(&exit_ns).enumerate()
                {
                    if is_named[row] && is_function[row] {
                        entries.push([enter_ns, exit_ns.unwrap_or(enter_ns)]);
                    }
                }
            }
            entries.sort_unstable();
            Ok(entries)
        })?;
        Ok(found.into_iter().filter(|(id, _)| id.thread == 0).map(|(id, entries)| (id.rank, entries)).collect())
    }
}

/// The `symbol` of `step_events.sql` for each row's call.
fn symbols_of(rows: &RecordBatch, naming: Naming) -> Result<Vec<u64>> {
    let nulls = new_null_array(&DataType::Int64, rows.num_rows());
    let sites = rows.get("next_site")?;
    let [sites, calls_before] = match naming {
        Naming::Sites => [sites.clone(), nullif(rows.get("prev_call")?, &is_not_null(sites)?)?],
        Naming::Calls => [nulls.clone(), nulls],
    };
    Ok(hash_rows(&[rows.get("next_call")?.clone(), sites, calls_before])?)
}
