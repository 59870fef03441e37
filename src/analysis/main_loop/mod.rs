//! Finds a run's main loop, whose steps need not repeat exactly.
//!
//! A call or a function that recurs equally often on every rank can mark the steps. `levels` chooses among those on
//! one rank, and `steps` finds on each rank where the step around each mark begins.

mod levels;
mod steps;

use std::collections::BTreeMap;
use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::{is_not_null, nullif};

use self::levels::{Marker, Sample};
use self::steps::{Bursts, Steps};
use super::by_thread::{Pieces, map_threads};
use super::over_run;
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, hash_rows, module};
use crate::lake::{Lake, Run, Table};
use crate::model::timeline::{Frame, frame_text, frames};
use crate::model::{Call, hash};

/// A loop that is to count covers so much of the run that its marker recurs over this share of it.
const MIN_SPAN_SHARE: i64 = 32;
const CALL_COLUMNS: [&str; 5] = ["prev_call", "next_call", "next_site", "begin_ns", "end_ns"];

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
    /// The call or the function that recurs once a step.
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
    pub fn of(lake: &Lake, run: &Run) -> Result<Self> {
        let engine = over_run(lake, Some(run))?;
        let span = engine.collect(&module!("analysis/mpi_span"))?;
        let init_ns = span.integer("from_ns")?;
        let finalize_ns = span.integer("to_ns")?;
        let search = Search {
            lake,
            run,
            engine,
            busy_ns: init_ns.unwrap_or(0)..finalize_ns.unwrap_or(run.duration_ns),
            begins_late: init_ns.is_none(),
            is_cut: init_ns.is_none() || finalize_ns.is_none(),
        };
        let main_loop = search.find()?;
        Ok(Self { init_ns, finalize_ns, main_loop })
    }
}

struct Search<'a> {
    lake: &'a Lake,
    run: &'a Run,
    engine: Engine,
    /// From `MPI_Init` to `MPI_Finalize`.
    busy_ns: Range<i64>,
    /// The ranks need not begin in the same step.
    begins_late: bool,
    /// Or end in the same.
    is_cut: bool,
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
        let query = module!("analysis/step_markers")
            .bind("with_sites", naming == Naming::Sites)
            .bind("slack", i64::from(self.is_cut))
            .bind("min_span_ns", (self.busy_ns.end - self.busy_ns.start) / MIN_SPAN_SHARE);
        let rows = self.engine.collect(&query)?;
        let Some(first_rank) = rows.integer("first_rank")? else { return Ok(None) };
        self.engine.register_batch("markers", &rows)?;
        let events = self.engine.collect(&module!("analysis/step_events").bind("rank", first_rank))?;
        let sample = Sample {
            symbols: symbols_with_regions(&events, naming)?,
            times_ns: events.integers("time_ns")?.values().to_vec(),
            busy_ns: self.busy_ns.clone(),
        };
        let markers = markers(&rows, naming)?;
        let Some(marker) = levels::choose(&markers, &sample) else { return Ok(None) };
        let mut by_rank = self.steps(marker, naming)?;
        if self.begins_late {
            steps::line_up(&mut by_rank);
        }
        let iterations = by_rank.values().map(Steps::count).min().unwrap_or(0);
        let starts = by_rank.into_iter().map(|(rank, steps)| (rank, steps.starts[..=iterations].to_vec()));
        let goes_by_call_before = marker.call.is_some() && marker.functions.is_empty();
        Ok((iterations >= 2).then(|| MainLoop {
            marker: marker.name.clone(),
            iterations,
            starts: starts.collect(),
            goes_by_call_before,
        }))
    }

    fn steps(&self, marker: &Marker, naming: Naming) -> Result<BTreeMap<i32, Steps>> {
        let entries = if marker.call.is_none() { self.entries(&marker.name)? } else { BTreeMap::new() };
        let found = map_threads(self.lake, &self.run.table(Table::Bursts), &CALL_COLUMNS, |id, pieces| {
            if id.thread > 0 {
                return Ok(None);
            }
            let bursts = bursts(pieces, naming)?;
            let marks: Vec<_> = match entries.get(&id.rank) {
                Some(entries) => entries.iter().map(|&entry| bursts.mark_of_function(entry)).collect(),
                None => bursts.marks_of_call(marker.symbol),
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

fn bursts(pieces: Pieces, naming: Naming) -> Result<Bursts> {
    let mut bursts = Bursts::default();
    for piece in pieces {
        let piece = piece?;
        bursts.symbols.extend(symbols(&piece, naming)?);
        bursts.begin_ns.extend(piece.integers("begin_ns")?.values());
        bursts.end_ns.extend(piece.integers("end_ns")?.values());
    }
    Ok(bursts)
}

/// A number for each row's call, which is the same for the calls that `step_markers.sql` counts together.
fn symbols(rows: &RecordBatch, naming: Naming) -> Result<Vec<u64>> {
    let mut parts = vec![rows.get("next_call")?.clone()];
    if naming == Naming::Sites {
        let sites = rows.get("next_site")?;
        parts.push(sites.clone());
        parts.push(nullif(rows.get("prev_call")?, &is_not_null(sites)?)?);
    }
    Ok(hash_rows(&parts)?)
}

/// The same for rows of which some name a `region` instead.
fn symbols_with_regions(rows: &RecordBatch, naming: Naming) -> Result<Vec<u64>> {
    let of_regions = rows.texts("region")?.into_iter().map(|region| region.as_deref().map(hash::text));
    Ok(of_regions.zip(symbols(rows, naming)?).map(|(of_region, of_call)| of_region.unwrap_or(of_call)).collect())
}

fn markers(rows: &RecordBatch, naming: Naming) -> Result<Vec<Marker>> {
    let calls = rows.texts("next_call")?;
    let sites = rows.texts("next_site")?;
    let regions = rows.texts("region")?;
    let times = rows.integers("times")?;
    let span_ns = rows.floats("span_ns")?;
    let inside_ns = rows.floats("inside_ns")?;
    let mut markers = Vec::new();
    for (row, symbol) in symbols_with_regions(rows, naming)?.into_iter().enumerate() {
        let frames: Vec<Frame> = sites[row].as_deref().into_iter().flat_map(frames).collect();
        let name = [regions[row].clone(), calls[row].clone(), frames.first().copied().map(frame_text)];
        markers.push(Marker {
            symbol,
            name: name.into_iter().flatten().collect::<Vec<_>>().join(" in "),
            call: calls[row].as_deref().map(Call::named),
            functions: frames.iter().map(|(function, _)| (*function).to_owned()).collect(),
            times: times.value(row) as usize,
            span_ns: span_ns.value(row),
            inside_ns: inside_ns.value(row),
        });
    }
    Ok(markers)
}
