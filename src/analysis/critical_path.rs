//! The critical path: from the thread that ends last backwards, and at each wait over to the thread that caused it.
//!
//! SQL cannot follow a chain, so this walks the rows of `wait_states`. Times are on the clock of the thread that ends last.

use std::cmp::Reverse;
use std::ops::Range;

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;
use rustc_hash::FxHashMap;

use super::by_thread::{Pieces, map_threads, thread_ids};
use super::causality::Causality;
use super::waits::joined;
use super::window::Window;
use crate::columnar::{BatchExt, ints, longs, texts};
use crate::engine::{Query, module};
use crate::lake::{Lake, Run, Table};
use crate::model::ThreadId;
use crate::runtime::readable_time;
use crate::{Result, Warning, WarningKind};

/// A warning says so if the path passes over useful time in polling that is this share of its length.
const MUCH_POLLING: f64 = 0.01;
/// What the walk holds for a wait, and the view for a row. It has one for each burst and one for each call.
const WAIT_BYTES: u64 = 48;
const VIEW_ROW_BYTES: u64 = 64;
/// A failed poll holds nobody up, so polling counts only where `spins.sql` finds it.
const WAITS_IN_CALLS: &str = "SELECT rank, thread, begin_ns + polled_ns AS begin_ns, wait_ns - polled_ns AS wait_ns,
                                cause_rank, cause_thread FROM states WHERE wait_ns > polled_ns";

/// A part of the path on one thread.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub id: ThreadId,
    /// The burst, once the path has been cut at those and if it lies in one.
    pub seq: Option<i64>,
    pub begin_ns: i64,
    pub end_ns: i64,
    /// What was added to the thread's own times.
    pub shift_ns: i64,
}

struct Wait {
    time_ns: Range<i64>,
    cause: ThreadId,
    /// Of polling that the trace counts as useful.
    useful_ns: i64,
}

#[derive(Default)]
struct Walk {
    /// The time on each thread, the latest first.
    stays: Vec<(ThreadId, Range<i64>)>,
    /// Of the waits at which it changed threads.
    useful_ns: i64,
}

/// Its stays on each thread, in the order of time. `states` are the run's wait states.
pub(crate) fn find(
    causality: &Causality,
    states: &DataFrame,
    window: &Window,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<Stretch>> {
    let offsets_ns = causality.offsets_ns()?;
    let offset_ns = |id: ThreadId| offsets_ns.get(id.rank as usize).copied().unwrap_or(0);
    let lives = causality.lives()?;
    let has_begun = lives.iter().filter(|(_, life)| life.start <= window.to_ns);
    let last = has_begun
        .max_by_key(|(id, life)| ((life.end + offset_ns(*id)).min(window.to_ns + offset_ns(*id)), Reverse(*id)));
    let Some(&(last, _)) = last.or(lives.first()) else { return Ok(Vec::new()) };
    let shift_ns = |id: ThreadId| offset_ns(id) - offset_ns(last);

    let held = causality.engine.collect(&module!("analysis/held_calls"))?;
    let spins = causality.engine.collect(&module!("analysis/spins"))?;
    causality.engine.define("states", states.clone())?;
    let in_calls = causality.engine.stream(&Query::new(WAITS_IN_CALLS))?;
    let memory = causality.engine.reserve(0)?;
    let counted = in_calls.chain([Ok(held), Ok(spins)]).map(|rows| -> Result<RecordBatch> {
        let rows = rows?;
        memory.try_grow(WAIT_BYTES as usize * rows.num_rows())?;
        Ok(rows)
    });
    let Walk { stays, useful_ns } = walk(last, waits(counted, shift_ns)?, window);
    if useful_ns as f64 > MUCH_POLLING * window.length_ns() as f64 {
        let polled = readable_time(useful_ns as f64);
        warnings.push(WarningKind::Analysis.says(format!(
            "{}: the critical path treats {polled} of tight polling as waiting, although the trace counts it as useful time",
            causality.run.name
        )));
    }
    let leg = |(id, time_ns): (ThreadId, Range<i64>)| Stretch {
        id,
        seq: None,
        begin_ns: time_ns.start,
        end_ns: time_ns.end,
        shift_ns: shift_ns(id),
    };
    Ok(stays.into_iter().rev().map(leg).collect())
}

/// Cuts the path into its bursts and the time between them, and folds each thread's stretches into a `T`.
pub(super) fn fold_stretches<T: Default + Send>(
    lake: &Lake,
    run: &Run,
    path: &[Stretch],
    add: impl Fn(&mut T, Stretch) + Sync,
) -> Result<Vec<(ThreadId, T)>> {
    let mut legs = FxHashMap::<ThreadId, Vec<Stretch>>::default();
    for leg in path {
        legs.entry(leg.id).or_default().push(*leg);
    }
    if legs.is_empty() {
        return Ok(Vec::new());
    }
    let of_thread = |id, pieces: Pieces| -> Result<T> {
        let mut folded = T::default();
        if let Some(legs) = legs.get(&id) {
            cut_at_bursts(legs, pieces, |stretch| add(&mut folded, stretch))?;
        }
        Ok(folded)
    };
    map_threads(lake, &run.table(Table::Bursts), &["seq", "begin_ns", "end_ns"], of_thread)
}

/// Each thread's waits, by when they begin.
fn waits(
    batches: impl Iterator<Item = Result<RecordBatch>>,
    shift_ns: impl Fn(ThreadId) -> i64,
) -> Result<FxHashMap<ThreadId, Vec<Wait>>> {
    let mut waits = FxHashMap::<ThreadId, Vec<Wait>>::default();
    for rows in batches {
        let rows = &rows?;
        let causes = thread_ids(rows, ["cause_rank", "cause_thread"])?;
        let begin_ns = rows.integers("begin_ns")?;
        let wait_ns = rows.integers("wait_ns")?;
        let useful_ns = rows.column_by_name("useful_ns").map(|_| rows.integers("useful_ns")).transpose()?;
        for (row, id) in thread_ids(rows, ["rank", "thread"])?.into_iter().enumerate() {
            let begin_ns = begin_ns.value(row) + shift_ns(id);
            let time_ns = begin_ns..begin_ns + wait_ns.value(row);
            let useful_ns = useful_ns.as_ref().map_or(0, |useful_ns| useful_ns.value(row));
            waits.entry(id).or_default().push(Wait { time_ns, cause: causes[row], useful_ns });
        }
    }
    for own in waits.values_mut() {
        own.sort_by_key(|wait| (wait.time_ns.start, wait.time_ns.end));
    }
    Ok(waits)
}

/// Each wait is taken once, so the walk ends even where waits form a circle.
fn walk(last: ThreadId, mut waits: FxHashMap<ThreadId, Vec<Wait>>, window: &Window) -> Walk {
    let mut walk = Walk::default();
    let mut thread = last;
    let mut now_ns = window.to_ns;
    while now_ns > window.from_ns {
        let own = waits.entry(thread).or_default();
        own.truncate(own.partition_point(|wait| wait.time_ns.start < now_ns));
        let wait = own.pop();
        let resumed_ns = wait.as_ref().map_or(window.from_ns, |wait| wait.time_ns.end.clamp(window.from_ns, now_ns));
        if resumed_ns < now_ns {
            walk.stays.push((thread, resumed_ns..now_ns));
        }
        now_ns = resumed_ns;
        if let Some(Wait { time_ns, cause, useful_ns }) = wait {
            walk.useful_ns += window.overlap_ns(time_ns.start, time_ns.start + useful_ns);
            thread = cause;
        }
    }
    walk
}

/// Splits one thread's legs into its bursts and the time between them.
fn cut_at_bursts(legs: &[Stretch], pieces: Pieces, mut add: impl FnMut(Stretch)) -> Result<()> {
    let mut legs = legs.iter().copied();
    let mut rest = legs.next();
    for piece in pieces {
        let piece = piece?;
        let seqs = piece.integers("seq")?;
        let begin_ns = piece.integers("begin_ns")?;
        let end_ns = piece.integers("end_ns")?;
        for row in 0..piece.num_rows() {
            // First the time before the burst, and then the burst.
            for (seq, until_ns) in [(None, begin_ns.value(row)), (Some(seqs.value(row)), end_ns.value(row))] {
                while let Some(leg) = rest.filter(|leg| leg.begin_ns < until_ns + leg.shift_ns) {
                    let end_ns = leg.end_ns.min(until_ns + leg.shift_ns);
                    add(Stretch { seq, end_ns, ..leg });
                    rest = if end_ns < leg.end_ns { Some(Stretch { begin_ns: end_ns, ..leg }) } else { legs.next() };
                }
            }
        }
    }
    rest.into_iter().chain(legs).for_each(add);
    Ok(())
}

/// About how many bursts lie on a path: those of one thread, and a part of one for each stay.
pub(super) fn most_bursts(run: &Run, path: &[Stretch]) -> u64 {
    run.rows(Table::Bursts) / run.cpu_threads().max(1) as u64 + path.len() as u64
}

/// With the columns of the view.
fn table(run: &str, path: &[Stretch]) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter_with_nullable([
        ("run", texts(path, |_| Some(run)), false),
        ("rank", ints(path, |stretch| Some(stretch.id.rank)), false),
        ("thread", ints(path, |stretch| Some(stretch.id.thread)), false),
        ("seq", longs(path, |stretch| stretch.seq), true),
        ("begin_ns", longs(path, |stretch| Some(stretch.begin_ns)), false),
        ("end_ns", longs(path, |stretch| Some(stretch.end_ns)), false),
    ])?)
}

/// The view. Warnings say which waiting the path cannot avoid, because it was not seen.
pub(super) fn view(lake: &Lake, runs: &[Run], warnings: &mut Vec<Warning>) -> Result<RecordBatch> {
    let mut tables = Vec::new();
    for run in runs.iter().filter(|run| !run.is_profile()) {
        let causality = Causality::new(lake, run)?;
        if run.cpu_threads() > 1 {
            warnings.extend(causality.warnings());
        }
        let path = find(&causality, &causality.wait_states()?, &Window::whole(run), warnings)?;
        let _memory = causality.engine.reserve(2 * VIEW_ROW_BYTES * most_bursts(run, &path))?;
        let by_thread = fold_stretches(lake, run, &path, |own: &mut Vec<Stretch>, stretch| own.push(stretch))?;
        let mut stretches: Vec<Stretch> = by_thread.into_iter().flat_map(|(_, own)| own).collect();
        stretches.sort_by_key(|stretch| stretch.begin_ns);
        tables.push(table(&run.name, &stretches)?);
    }
    joined(tables.iter())?.map_or_else(|| table("", &[]), Ok)
}
