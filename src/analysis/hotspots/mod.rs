//! Sums a run's time and counters by site, function, line, loop, cluster, rank or node.

mod branches;
mod ends;
mod functions;
mod leading;
mod on_cpu;
mod on_path;
mod sampled;
mod sites;

use std::cmp::Reverse;

use datafusion::arrow::array::{Float64Array, RecordBatch, StringArray, UInt64Array};
use datafusion::arrow::compute::take_record_batch;
use rustc_hash::FxHashMap;

use self::branches::{Branches, Unit as Part};
use self::ends::ENDS;
pub(crate) use self::leading::TOP_FUNCTIONS;
pub(crate) use self::on_cpu::{LITTLE_ON_CPU, ON_CPU_SHARE};
use self::sampled::GOOD_COVERAGE;
pub(crate) use self::sampled::{Basis, MIN_SAMPLES, TOO_FEW, Unit, places, times_by_function, total_of};
use super::clusters::Clusters;
use super::critical_path::Stretch;
use super::disputed_columns::DisputedColumns;
use super::figures::{self, FIGURES};
use super::rates::{IPC, Rate, Roles};
use super::subject::Subject;
use super::window::{self, Window, WindowOptions};
use crate::columnar::BatchExt;
use crate::engine::{Engine, Query, hash_rows, if_it_fits, listed, module, quoted};
use crate::lake::{Run, RunCounter, Snapshot, Table};
use crate::{Error, Result, Warning, WarningKind};

/// The planning of a query grows with the square of its aggregates.
const RATES_PER_QUERY: usize = 100;
/// A join with the bursts takes about so many samples at most.
const JOINED_SAMPLES: u64 = 200_000;
/// The last columns of `hotspots.sql`.
const AFTER_RATES: [&str; 2] = ["estimated_share", "missing_share"];

/// A subject within a window.
pub(crate) struct Scope<'a> {
    snapshot: &'a Snapshot,
    subject: &'a Subject<'a>,
    window: &'a Window,
    /// `None` if the waiting cannot be seen, so that the path would be a guess.
    path: Option<&'a [Stretch]>,
    /// With `subject`, `windowed` and `path`.
    pub engine: Engine,
    /// The latest run of `bottlenecks` on the same command. With another input a loop can have another bound.
    varied: Option<&'a Run>,
    /// The runs that the others have outvoted.
    outvoted: &'a [String],
    /// Those that its rows can have.
    pub counters: Vec<RunCounter>,
    pub roles: Roles,
    pub rates: Vec<Rate>,
    /// Those of [`FIGURES`] that the counters give.
    pub figures: Vec<Rate>,
    /// The measures of [`ON_CPU_SHARE`].
    on_cpu: Vec<Rate>,
    pub disputes: DisputedColumns,
}

/// Over which ranks a group's balance is taken.
#[derive(Clone, Copy, PartialEq)]
enum Ranks {
    All,
    Own,
}

impl<'a> Scope<'a> {
    pub fn new(
        snapshot: &'a Snapshot,
        subject: &'a Subject<'a>,
        window: &'a Window,
        path: Option<&'a [Stretch]>,
    ) -> Result<Self> {
        let roles = Roles::of(snapshot, &subject.counters);
        let mut own = Self::with_counters(snapshot, (subject, window, path), subject.counters.clone(), roles)?;
        own.engine.register_batch("path", &on_path::table(subject.lake, subject.run, path.unwrap_or_default())?)?;
        own.on_cpu = on_cpu::measures(&own.engine, &subject.counters, own.roles.cycles)?;
        own.on_cpu.iter().for_each(|measure| own.disputes.check(ON_CPU_SHARE, &[&measure.above]));
        Ok(own)
    }

    /// For [`Self::by_samples`].
    pub fn of_samples(
        snapshot: &'a Snapshot,
        subject: &'a Subject<'a>,
        window: &'a Window,
        path: Option<&'a [Stretch]>,
        unit: Unit,
    ) -> Result<Self> {
        let mut counters = subject.counters.clone();
        // A counter's interrupt comes some instructions late, which is often on another line.
        counters.retain(|counter| unit != Unit::Line && sampled::can_be_attributed(counter));
        let roles = Roles::of(snapshot, &counters);
        let roles = Roles { work: roles.instructions.map(str::to_owned), ..roles };
        let mut own = Self::with_counters(snapshot, (subject, window, path), counters, roles)?;
        own.counters.iter().for_each(|RunCounter { column, .. }| own.disputes.check(&total_of(column), &[column]));
        Ok(own)
    }

    fn with_counters(
        snapshot: &'a Snapshot,
        (subject, window, path): (&'a Subject<'a>, &'a Window, Option<&'a [Stretch]>),
        counters: Vec<RunCounter>,
        roles: Roles,
    ) -> Result<Self> {
        let engine = subject.session(snapshot)?;
        window::apply(&engine, "subject", &[(subject.run, window)])?;
        let rates = roles.rates(&counters);
        let figures = figures::rates(&counters);
        let mut disputes = DisputedColumns::among(&snapshot.manifest, [subject.run]);
        rates.iter().chain(&figures).for_each(|rate| disputes.check(&rate.name, &[&rate.above, &rate.below]));
        let varied = snapshot.manifest.runs.iter().rfind(|run| run.is_of_loops() && run.source == subject.run.source);
        let outvoted = snapshot.manifest.merge.as_ref().map_or(&[][..], |merge| &merge.outvoted);
        Ok(Self {
            snapshot,
            subject,
            window,
            path,
            engine,
            varied,
            outvoted,
            counters,
            roles,
            rates,
            figures,
            on_cpu: Vec::new(),
            disputes,
        })
    }

    pub fn by_site(&self) -> Result<RecordBatch> {
        let ranks = self.subject.run.traced_ranks();
        // They are found in the whole run, so that a window changes the sums and not the rows.
        self.define_sited("subject")?;
        let branches = if ranks > 1 { Branches::find(&self.engine, ranks)? } else { Branches::default() };
        self.define_sited("windowed")?;
        self.key_by_alias(&branches, Part::Row)?;
        let mut rows = self.summed(&ENDS, Ranks::All)?;
        let has_samples = self.subject.run.rows(Table::Samples) > 0;
        let functions = if has_samples { if_it_fits(leading::find(self))? } else { None };
        if branches.has_split_stretch() {
            rows = rows.with("balance", self.balance_of_stretches(&rows, &branches)?)?;
        }
        let rows = sites::named(&rows, &branches)?;
        functions.map_or(Ok(rows.clone()), |found| leading::with_functions(&rows, &found))
    }

    /// Makes a table of bursts the view `sited`.
    fn define_sited(&self, bursts: &'static str) -> Result<()> {
        let query = if self.subject.run.has_workers() {
            module!("analysis/keyed_by_site")
        } else {
            Query::new("SELECT * FROM {{bursts}}")
        };
        self.engine.define("sited", self.engine.plan(&query.fill("bursts", bursts))?)
    }

    fn key_by_alias(&self, branches: &Branches, unit: Part) -> Result<()> {
        let aliases = branches.aliases(unit)?;
        if aliases.num_rows() == 0 {
            return self.key(&Query::new("SELECT * FROM sited"));
        }
        self.engine.register_batch("aliases", &aliases)?;
        self.key(&module!("analysis/keyed_by_alias"))
    }

    /// For each row, the balance of the stretch that it is a branch of.
    fn balance_of_stretches(&self, rows: &RecordBatch, branches: &Branches) -> Result<Float64Array> {
        self.key_by_alias(branches, Part::Stretch)?;
        let stretches = self.summed_with(&ENDS, Ranks::All, &[])?;
        let ways_of = |rows: &RecordBatch| -> Result<Vec<u64>> { Ok(hash_rows(rows.select(&ENDS)?.columns())?) };
        let balances = stretches.floats("balance")?;
        let by_way: FxHashMap<u64, Option<f64>> = ways_of(&stretches)?.into_iter().zip(&balances).collect();
        Ok(ways_of(rows)?.into_iter().map(|way| *by_way.get(&branches.stretch_of(way))?).collect())
    }

    pub fn by_rank(&self) -> Result<RecordBatch> {
        self.key(&Query::new("SELECT *, rank AS \"#rank\" FROM windowed"))?;
        self.summed(&["#rank"], Ranks::Own)
    }

    pub fn by_node(&self) -> Result<RecordBatch> {
        self.key(&module!("analysis/keyed_by_node").bind("run", self.subject.run.name.as_str()))?;
        self.summed(&["#node"], Ranks::Own)
    }

    pub fn by_cluster(&self, clusters: &Clusters) -> Result<RecordBatch> {
        self.engine.define("keyed", clusters.label(&self.engine, "windowed")?)?;
        self.summed(&["#cluster"], Ranks::All)
    }

    /// `others` are the runs that add their counters, each with its own window.
    pub fn by_function(&self, others: &[(&Run, Window)]) -> Result<RecordBatch> {
        self.finished(&functions::table(self, others, useful_ns(&self.engine)?)?)
    }

    /// Likewise.
    pub fn by_samples(&self, unit: Unit, others: &[(&Run, Window)]) -> Result<(RecordBatch, Basis)> {
        let (rows, basis) = sampled::table(self, unit, others)?;
        Ok((self.finished(&rows)?, basis))
    }

    /// Adds the view `thinned`, of the samples.
    pub fn define_thinned(&self) -> Result<()> {
        let samples = self.subject.run.table(Table::Samples);
        self.engine.attach("own_samples", self.subject.lake, &samples)?;
        let Window { from_ns, to_ns, .. } = *self.window;
        let in_window = samples.rows() as f64 * (to_ns - from_ns) as f64 / self.subject.run.duration_ns.max(1) as f64;
        let every = (in_window as u64).div_ceil(JOINED_SAMPLES).max(1) as i64;
        let query =
            module!("analysis/thinned_samples").bind("every", every).bind("from_ns", from_ns).bind("to_ns", to_ns);
        self.engine.define("thinned", self.engine.plan(&query)?)
    }

    fn key(&self, query: &Query) -> Result<()> {
        self.engine.define("keyed", self.engine.plan(query)?)
    }

    /// The costliest group first.
    fn summed(&self, keys: &[&str], ranks: Ranks) -> Result<RecordBatch> {
        let all_rates = self.all_rates();
        let mut all_rates = all_rates.chunks(RATES_PER_QUERY);
        let mut rows = self.summed_with(keys, ranks, all_rates.next().unwrap_or_default())?;
        for rates in all_rates {
            let names: Vec<&str> = rates.iter().map(|rate| rate.name.as_str()).chain(AFTER_RATES).collect();
            rows = rows.beside(&self.summed_with(keys, ranks, rates)?.select(&names)?)?;
        }
        let useful_ns = rows.integers("useful_ns")?;
        let mut order: Vec<u64> = (0..rows.num_rows() as u64).collect();
        order.sort_by_key(|&row| Reverse(useful_ns.value(row as usize)));
        self.finished(&take_record_batch(&rows, &UInt64Array::from(order))?)
    }

    /// In the order of the keys.
    fn summed_with(&self, keys: &[&str], ranks: Ranks, wanted: &[&Rate]) -> Result<RecordBatch> {
        let mut sums = String::new();
        let mut rates = String::new();
        for (place, Rate { name, above, below, factor }) in wanted.iter().enumerate() {
            let sum = |own: &str, other: &str| {
                format!("sum(CASE WHEN {} IS NOT NULL THEN {} * \"#part\" END)", quoted(other), quoted(own))
            };
            sums +=
                &format!(", {} AS \"#above{place}\", {} AS \"#below{place}\"", sum(above, below), sum(below, above));
            rates += &format!(
                ", {factor:e} * sum(\"#above{place}\") / nullif(sum(\"#below{place}\"), 0) AS {}",
                quoted(name)
            );
        }
        if !self.has_ipc() {
            rates.insert_str(0, &format!(", NULL::DOUBLE AS {IPC}"));
        }
        let query = module!("analysis/hotspots")
            .fill("keys", listed(keys, |key| quoted(key)))
            .fill("sums", sums)
            .fill("rates", rates)
            .bind("ranks", if ranks == Ranks::All { self.subject.run.traced_ranks() as i64 } else { 0 })
            .bind("block_bursts", on_path::BLOCK_BURSTS)
            .bind("path_ns", self.path_ns());
        self.engine.collect(&query)
    }

    fn all_rates(&self) -> Vec<&Rate> {
        self.rates.iter().chain(&self.figures).chain(&self.on_cpu).collect()
    }

    /// With plain names for the keys, and with `per`, which names what the counters are divided by. All figures follow.
    fn finished(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        let rows = self.disputes.beside(&on_cpu::combined(rows, &self.on_cpu)?)?;
        let plain = rows.named_columns().into_iter().map(|(name, column)| (name.trim_start_matches('#'), column, true));
        let divisor = StringArray::from(vec![self.roles.divisor(); rows.num_rows()]);
        let mut rows = RecordBatch::try_from_iter_with_nullable(plain)?.with("per", divisor)?;
        for figure in &FIGURES {
            let known = rows.column_by_name(figure.name).map(|_| rows.floats(figure.name)).transpose()?;
            rows = rows.with(figure.name, known.unwrap_or(Float64Array::new_null(rows.num_rows())))?;
        }
        Ok(rows)
    }

    pub fn has_ipc(&self) -> bool {
        self.rates.iter().any(|rate| rate.name == IPC)
    }

    /// 0 if the path is not known.
    fn path_ns(&self) -> f64 {
        self.path.map_or(0.0, |_| self.window.length_ns() as f64)
    }
}

/// Of a session's `windowed`.
fn useful_ns(engine: &Engine) -> Result<f64> {
    let useful = engine.collect(&Query::new("SELECT sum(useful_ns * \"#part\") AS useful_ns FROM windowed"))?;
    Ok(useful.float("useful_ns")?.unwrap_or(0.0))
}

/// Whether a run's functions are known from its samples. The times in `regions` are exact, so those come first.
pub(crate) fn has_only_samples(run: &Run) -> bool {
    run.rows(Table::Regions) == 0 && run.rows(Table::Samples) > 0
}

/// The other runs of the merge, each with the window that holds the same work.
pub(crate) fn other_runs<'a>(
    snapshot: &'a Snapshot,
    subject: &Subject,
    options: &WindowOptions,
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(&'a Run, Window)>> {
    let mut others = snapshot.manifest.merged_runs();
    others.retain(|run| subject.is_merged && run.name != subject.run.name);
    if options.is_by_time() && !others.is_empty() {
        warnings.push(WarningKind::Window.says("a time window covers different work in each run, so only the base run's counters are used; --iterations uses those of all runs"));
        others.clear();
    }
    if !options.is_given() {
        return Ok(others.into_iter().map(|run| (run, Window::whole(run))).collect());
    }
    let mut with_windows = Vec::new();
    for run in others {
        match Window::choose(&snapshot.lake, run, options, &mut Vec::new()) {
            Err(Error::NoWindow(why)) => warnings.push(WarningKind::Analysis.says(format!("{why}, so it is left out"))),
            window => with_windows.push((run, window?)),
        }
    }
    Ok(with_windows)
}
