//! Sums the `regions` of CPU threads by function. A sum needs no matching, so each run adds the counters that it has.
//!
//! In SQL this would join the largest table with itself. Here it is one pass, because a row follows those inside it.

use std::sync::Mutex;

use datafusion::arrow::array::{Array, Float64Array, Int64Array, RecordBatch};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Scope;
use crate::Result;
use crate::analysis::by_thread::{Pieces, map_threads};
use crate::analysis::critical_path::{Stretch, fold_stretches, most_bursts};
use crate::analysis::rates::{IPC, USEFUL_NS};
use crate::analysis::window::Window;
use crate::columnar::{BatchExt, floats, longs, texts};
use crate::engine::hash_rows;
use crate::lake::{Run, Table};
use crate::model::{ThreadId, ThreadKind};
use crate::runtime::lock;

const COLUMNS: [&str; 7] = ["name", "file", "kind", "depth", "enter_ns", "exit_ns", "exclusive_ns"];
/// What [`OnPath`] holds for a burst.
const STRETCH_BYTES: u64 = 24;

/// By a hash of their names and files.
type Functions = FxHashMap<u64, Function>;

#[derive(Default)]
struct Function {
    name: Option<String>,
    file: Option<String>,
    calls: i64,
    inclusive_ns: f64,
    exclusive_ns: f64,
    exclusive_ns_by_rank: FxHashMap<i32, f64>,
    path_ns: f64,
    estimated_ns: f64,
    /// One for each rate.
    sums: Vec<Sums>,
}

/// Of the two columns of a rate, each without the regions inside.
#[derive(Clone, Copy, Default)]
struct Sums {
    /// Over the entries that have both.
    paired: Option<[f64; 2]>,
    totals: [Total; 2],
}

#[derive(Clone, Copy, Default)]
struct Total {
    value: f64,
    has_gaps: bool,
}

/// What the regions of one depth have taken from the open region around them.
#[derive(Default)]
struct Inner {
    whole_ns: i64,
    inside_ns: i64,
    path_ns: i64,
    /// Two for each rate. NaN if one of the regions lacks it.
    values: Vec<f64>,
    /// A function that calls itself counts once.
    inclusive_ns: FxHashMap<u64, i64>,
}

/// The time that a thread's bursts spend on the critical path.
#[derive(Default)]
struct OnPath {
    /// Each stretch on the thread's own clock, with the length of all before it.
    stretches: Vec<([i64; 2], i64)>,
}

impl OnPath {
    fn add(&mut self, stretch: Stretch) {
        if stretch.seq.is_some() {
            let own_ns = [stretch.begin_ns - stretch.shift_ns, stretch.end_ns - stretch.shift_ns];
            self.stretches.push((own_ns, self.until(i64::MAX)));
        }
    }

    fn until(&self, time_ns: i64) -> i64 {
        let begun = &self.stretches[..self.stretches.partition_point(|([begin_ns, _], _)| *begin_ns < time_ns)];
        begun.last().map_or(0, |&([begin_ns, end_ns], before_ns)| before_ns + end_ns.min(time_ns) - begin_ns)
    }
}

/// Where a rate's column comes from in one run.
#[derive(Clone)]
enum Source {
    Time,
    Counter(String),
    Absent,
}

/// The work on one run.
struct Pass<'a> {
    run: &'a Run,
    window: &'a Window,
    /// Two for each rate.
    sources: Vec<Source>,
}

/// Some rows of `regions`.
struct Rows {
    batch: RecordBatch,
    keys: Vec<u64>,
    depth: Int64Array,
    enter_ns: Int64Array,
    exit_ns: Int64Array,
    exclusive_ns: Int64Array,
    is_runtime: Vec<bool>,
    is_sampled: Vec<bool>,
    /// For each source that is a counter.
    counters: Vec<Option<Float64Array>>,
}

impl<'a> Pass<'a> {
    fn sum(scope: &Scope, run: &'a Run, window: &'a Window, path: &[Stretch]) -> Result<Functions> {
        let source = |column: &String| match run.counter(column) {
            Some(counter) => Source::Counter(Table::Regions.counter_column(counter)),
            None if column == USEFUL_NS => Source::Time,
            None => Source::Absent,
        };
        let sources = scope.all_rates().into_iter().flat_map(|rate| [&rate.above, &rate.below]).map(source).collect();
        let pass = Self { run, window, sources };
        let table = run.table(Table::Regions);
        let counters = run.counters.iter().map(|counter| Table::Regions.counter_column(counter)).collect::<Vec<_>>();
        let columns: Vec<&str> = COLUMNS.into_iter().chain(counters.iter().map(String::as_str)).collect();
        let path = if table.rows() > 0 { path } else { &[] };
        let path_bursts = if path.is_empty() { 0 } else { most_bursts(run, path) };
        let _memory = scope.engine.reserve(STRETCH_BYTES * path_bursts)?;
        let on_path = FxHashMap::from_iter(fold_stretches(scope.subject.lake, run, path, OnPath::add)?);
        let of_devices = scope.subject.threads()?.into_iter().filter(|thread| thread.kind != ThreadKind::Cpu);
        let of_devices: FxHashSet<ThreadId> = of_devices.map(|thread| thread.id).collect();
        let all = Mutex::new(Functions::default());
        map_threads(scope.subject.lake, &table, &columns, |id, pieces| {
            if of_devices.contains(&id) {
                return Ok(());
            }
            let own = pass.sum_thread(pieces, on_path.get(&id).unwrap_or(&OnPath::default()))?;
            let mut all = lock(&all);
            for (key, function) in own {
                all.entry(key).or_default().absorb(function, id.rank);
            }
            Ok(())
        })?;
        Ok(std::mem::take(&mut *lock(&all)))
    }

    fn sum_thread(&self, pieces: Pieces, on_path: &OnPath) -> Result<Functions> {
        let mut functions = Functions::default();
        let mut levels: Vec<Inner> = Vec::new();
        for piece in pieces {
            let rows = self.rows(piece?)?;
            for row in 0..rows.keys.len() {
                let depth = usize::from(rows.depth.value(row) as u16);
                while levels.len() < depth + 2 {
                    levels.push(Inner { values: vec![0.0; self.sources.len()], ..Inner::default() });
                }
                if let [siblings, inner, ..] = &mut levels[depth..] {
                    self.add(&rows, row, on_path, [siblings, inner], &mut functions)?;
                }
            }
        }
        for (key, inclusive_ns) in levels.first().iter().flat_map(|outermost| &outermost.inclusive_ns) {
            functions.entry(*key).and_modify(|function| function.inclusive_ns = *inclusive_ns as f64);
        }
        Ok(functions)
    }

    fn rows(&self, batch: RecordBatch) -> Result<Rows> {
        let values = |source: &Source| {
            if let Source::Counter(column) = source { batch.floats(column).map(Some) } else { Ok(None) }
        };
        Ok(Rows {
            keys: hash_rows(batch.select(&["name", "file"])?.columns())?,
            depth: batch.integers("depth")?,
            enter_ns: batch.integers("enter_ns")?,
            exit_ns: batch.integers("exit_ns")?,
            exclusive_ns: batch.integers("exclusive_ns")?,
            is_runtime: batch.equal_to("kind", "runtime")?,
            is_sampled: batch.equal_to("kind", "sampled")?,
            counters: self.sources.iter().map(values).collect::<Result<_>>()?,
            batch,
        })
    }

    /// Adds a region to its function and to its `siblings`, and empties `inner` for the next.
    fn add(
        &self,
        rows: &Rows,
        row: usize,
        on_path: &OnPath,
        [siblings, inner]: [&mut Inner; 2],
        functions: &mut Functions,
    ) -> Result<()> {
        let key = rows.keys[row];
        let enter_ns = rows.enter_ns.value(row);
        let exit_ns = if rows.exit_ns.is_valid(row) { rows.exit_ns.value(row) } else { self.run.duration_ns };
        let whole_ns = exit_ns.saturating_sub(enter_ns);
        let inside_ns = self.window.overlap_ns(enter_ns, exit_ns);
        let path_ns = on_path.until(exit_ns) - on_path.until(enter_ns);
        let value = |place: usize| {
            rows.counters[place]
                .as_ref()
                .filter(|values| values.is_valid(row))
                .map_or(f64::NAN, |values| values.value(row))
        };

        let is_whole = enter_ns >= self.window.from_ns && exit_ns <= self.window.to_ns;
        if (is_whole || inside_ns > 0) && !rows.is_runtime[row] {
            let own_ns = (whole_ns - inner.whole_ns).max(0) as f64;
            let part =
                if is_whole { 1.0 } else { ((inside_ns - inner.inside_ns) as f64 / own_ns.max(1.0)).clamp(0.0, 1.0) };
            let is_known = rows.exclusive_ns.is_valid(row);
            let exclusive_ns = part * if is_known { rows.exclusive_ns.value(row) as f64 } else { own_ns };
            let function = functions.entry(key).or_default();
            if function.calls == 0 {
                let first = rows.batch.slice(row, 1);
                function.name = first.texts("name")?.pop().flatten();
                function.file = first.texts("file")?.pop().flatten();
                function.sums = vec![Sums::default(); self.sources.len() / 2];
            }
            function.calls += 1;
            function.exclusive_ns += exclusive_ns;
            function.path_ns += (path_ns - inner.path_ns).max(0) as f64;
            if rows.is_sampled[row] || !is_known {
                function.estimated_ns += exclusive_ns;
            }
            let own = |place: usize| match self.sources[place] {
                Source::Time => exclusive_ns,
                _ => part * (value(place) - inner.values[place]),
            };
            for (rate, sums) in function.sums.iter_mut().enumerate() {
                sums.add([own(2 * rate), own(2 * rate + 1)]);
            }
        }

        siblings.whole_ns = siblings.whole_ns.saturating_add(whole_ns);
        siblings.inside_ns = siblings.inside_ns.saturating_add(inside_ns);
        siblings.path_ns = siblings.path_ns.saturating_add(path_ns);
        for (place, sum) in siblings.values.iter_mut().enumerate() {
            *sum += value(place);
        }
        let of_others = inner.inclusive_ns.drain().filter(|&(other, _)| other != key);
        for (key, inclusive_ns) in of_others.chain([(key, inside_ns)]) {
            let sum = siblings.inclusive_ns.entry(key).or_default();
            *sum = sum.saturating_add(inclusive_ns);
        }
        (inner.whole_ns, inner.inside_ns, inner.path_ns) = (0, 0, 0);
        inner.values.fill(0.0);
        Ok(())
    }
}

impl Sums {
    /// NaN is unknown.
    fn add(&mut self, values: [f64; 2]) {
        let totals =
            values.map(|value| Total { value: if value.is_nan() { 0.0 } else { value }, has_gaps: value.is_nan() });
        self.absorb(Self { paired: values.iter().all(|value| !value.is_nan()).then_some(values), totals });
    }

    fn absorb(&mut self, other: Self) {
        if let Some([above, below]) = other.paired {
            let own = self.paired.get_or_insert_default();
            own[0] += above;
            own[1] += below;
        }
        for (own, other) in self.totals.iter_mut().zip(other.totals) {
            own.value += other.value;
            own.has_gaps |= other.has_gaps;
        }
    }
}

impl Function {
    /// Adds what one thread of `rank` did.
    fn absorb(&mut self, other: Self, rank: i32) {
        self.name = other.name;
        self.file = other.file;
        self.calls += other.calls;
        self.inclusive_ns += other.inclusive_ns;
        self.exclusive_ns += other.exclusive_ns;
        *self.exclusive_ns_by_rank.entry(rank).or_default() += other.exclusive_ns;
        self.path_ns += other.path_ns;
        self.estimated_ns += other.estimated_ns;
        self.sums.resize_with(other.sums.len(), Sums::default);
        for (own, other) in self.sums.iter_mut().zip(other.sums) {
            own.absorb(other);
        }
    }
}

/// From the first run that read both counters together, or else from the totals of two runs.
fn rate(runs: &[Functions], key: u64, place: usize) -> Option<f64> {
    let sums = || runs.iter().filter_map(|functions| Some(functions.get(&key)?.sums[place]));
    let total =
        |side: usize| sums().map(|sums| sums.totals[side]).find(|total| !total.has_gaps).map(|total| total.value);
    let [above, below] = sums().find_map(|sums| sums.paired).or_else(|| Some([total(0)?, total(1)?]))?;
    ratio(above, below)
}

fn ratio(above: f64, below: f64) -> Option<f64> {
    (below > 0.0).then(|| above / below)
}

/// The subject's functions, the one with the most time of its own first.
pub(super) fn table(scope: &Scope, others: &[(&Run, Window)], useful_ns: f64) -> Result<RecordBatch> {
    let base = scope.subject.run;
    let mut runs = vec![Pass::sum(scope, base, scope.window, scope.path.unwrap_or_default())?];
    for (run, window) in others {
        runs.push(Pass::sum(scope, run, window, &[])?);
    }
    let mut rows: Vec<(u64, &Function)> = runs[0].iter().map(|(key, function)| (*key, function)).collect();
    rows.sort_by(|(_, one), (_, other)| {
        other
            .exclusive_ns
            .total_cmp(&one.exclusive_ns)
            .then_with(|| (&one.name, &one.file).cmp(&(&other.name, &other.file)))
    });
    let balance = |function: &Function| {
        let longest_ns = function.exclusive_ns_by_rank.values().copied().fold(0.0, f64::max);
        ratio(function.exclusive_ns / base.traced_ranks() as f64, longest_ns)
    };
    let mut columns = vec![
        ("function", texts(&rows, |(_, function)| function.name.as_deref())),
        ("calls", longs(&rows, |(_, function)| Some(function.calls))),
        ("inclusive_ns", longs(&rows, |(_, function)| Some(function.inclusive_ns.round() as i64))),
        ("exclusive_ns", longs(&rows, |(_, function)| Some(function.exclusive_ns.round() as i64))),
        ("time_share", floats(&rows, |(_, function)| ratio(function.exclusive_ns, useful_ns))),
        ("balance", floats(&rows, |(_, function)| balance(function))),
        ("critical_path_share", floats(&rows, |(_, function)| ratio(function.path_ns, scope.path_ns()))),
    ];
    if !scope.has_ipc() {
        columns.push((IPC, floats(&rows, |_| None)));
    }
    for (place, each) in scope.all_rates().into_iter().enumerate() {
        columns.push((&each.name, floats(&rows, |(key, _)| Some(each.factor * rate(&runs, *key, place)?))));
    }
    columns
        .push(("estimated_share", floats(&rows, |(_, function)| ratio(function.estimated_ns, function.exclusive_ns))));
    columns.push(("file", texts(&rows, |(_, function)| function.file.as_deref())));
    Ok(RecordBatch::try_from_iter(columns)?)
}
