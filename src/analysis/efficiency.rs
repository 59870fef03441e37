//! POP's efficiency factors.

use datafusion::arrow::array::RecordBatch;

use super::causality::Causality;
use super::disputed_columns::DisputedColumns;
use super::programs::Program;
use super::scaling::Contender;
use super::window::{self, Window};
use super::{define_recorded_threads, ideal_network, scaling};
use crate::columnar::{BatchExt, flags, ints, longs, texts};
use crate::engine::{Engine, Query, if_it_fits, module, quoted};
use crate::lake::{Lake, Run, RunCounter, Snapshot, Table};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::{Result, Warning, WarningKind};

/// The factors that are made from instructions, and from cycles.
const OF_INSTRUCTIONS: [&str; 3] = ["ipc", "instruction_scaling", "ipc_scaling"];
const OF_CYCLES: [&str; 4] = ["ipc", "frequency_ghz", "ipc_scaling", "frequency_scaling"];

/// A run whose factors are wanted.
pub(crate) struct Measured<'a> {
    pub run: &'a Run,
    pub window: Window,
    /// How long the window would last on a network that takes no time.
    pub ideal_ns: Option<i64>,
}

/// How the runs' problems relate.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Scaling {
    Strong,
    Weak,
    /// The windows are not known to hold the same work.
    Unknown,
}

impl<'a> Measured<'a> {
    pub fn new(lake: &Lake, run: &'a Run, window: Window, warnings: &mut Vec<Warning>) -> Result<Self> {
        if run.rows(Table::MpiEvents) == 0 {
            if run.rows(Table::Bursts) > 0 && run.ranks > 1 {
                warnings.push(WarningKind::Analysis.says(not_split(run, "it has no MPI calls")));
            }
            return Ok(Self { run, window, ideal_ns: None });
        }
        let mut replay = || {
            let causality = Causality::new(lake, run)?;
            warnings.extend(WarningKind::Analysis.each(causality.notes.iter().cloned()));
            Self::replayed(lake, &causality, window.clone(), warnings)
        };
        if let Some(measured) = if_it_fits(replay())? {
            return Ok(measured);
        }
        warnings.push(lack_of_memory(run));
        Ok(Self { run, window, ideal_ns: None })
    }

    /// Whether the window holds work that came before the recording.
    fn has_early_work(&self) -> bool {
        self.run.has_early_work && self.window.from_ns == 0
    }

    pub fn replayed(
        lake: &Lake,
        causality: &Causality<'a>,
        window: Window,
        warnings: &mut Vec<Warning>,
    ) -> Result<Self> {
        let run = causality.run;
        let ideal_ns = match if_it_fits(ideal_network::runtime_ns(lake, causality, &window))? {
            Some(Some(ideal_ns)) => Some(ideal_ns).filter(|_| run.rows(Table::MpiEvents) > 0),
            Some(None) => {
                let reason = "the trace does not show who depends on whom in most of its communication";
                warnings.push(WarningKind::Analysis.says(not_split(run, reason)));
                None
            }
            None => {
                warnings.push(lack_of_memory(run));
                None
            }
        };
        Ok(Self { run, window, ideal_ns })
    }
}

fn lack_of_memory(run: &Run) -> Warning {
    WarningKind::Memory.says(not_split(run, "simulating an ideal network needs a higher --memory-limit"))
}

fn not_split(run: &Run, reason: &str) -> String {
    format!("serialisation and transfer are unknown for {}, because {reason}", run.name)
}

/// The query of each run's own factors, for a session with the lake's tables.
fn query(snapshot: &Snapshot) -> Query {
    let counters = snapshot.manifest.counters();
    let any_of = |names: &[&str]| {
        let present = names.iter().filter_map(|name| counters.iter().find(|counter| counter.column == *name));
        let in_units = |counter: &RunCounter| {
            format!("{}::DOUBLE * {:e}, ", quoted(&counter.column), counter.scale.unwrap_or(1.0))
        };
        format!("coalesce({}NULL)", present.map(in_units).collect::<String>())
    };
    module!("analysis/factors").fill("instructions", any_of(&INSTRUCTIONS)).fill("cycles", any_of(&CYCLES))
}

/// The rows of the view, as if the lake had only these runs. A warning names each that has no row.
pub(crate) fn factors(
    snapshot: &Snapshot,
    runs: &[Measured],
    scaling: Scaling,
    warnings: &mut Vec<Warning>,
) -> Result<RecordBatch> {
    let rows = unscaled(snapshot, runs, runs.len() > 1, warnings)?.scaled(&snapshot.lake, scaling, warnings)?;
    let disputes = disputes(snapshot, runs);
    warnings.extend(disputes.warning());
    disputes.beside(&rows)
}

/// The factors that need no other run.
pub(super) struct Unscaled {
    pub factors: RecordBatch,
    pub contenders: Vec<Contender>,
}

impl Unscaled {
    pub fn scaled(self, lake: &Lake, scaling: Scaling, warnings: &mut Vec<Warning>) -> Result<RecordBatch> {
        let engine = Engine::new(lake)?;
        engine.register_batch("factors", &self.factors)?;
        engine.register_batch("pairs", &scaling::pairs(self.contenders, scaling, warnings)?)?;
        engine.collect(&module!("analysis/efficiency").bind("is_weak", scaling == Scaling::Weak))
    }
}

/// With `has_rivals` it also finds out what program each run is of.
pub(super) fn unscaled(
    snapshot: &Snapshot,
    runs: &[Measured],
    has_rivals: bool,
    warnings: &mut Vec<Warning>,
) -> Result<Unscaled> {
    let mut only = snapshot.clone();
    only.manifest.runs = runs.iter().map(|each| each.run.clone()).collect();
    let engine = Engine::over(&only)?.with_small_sides_left();
    window::apply(&engine, "bursts", &runs.iter().map(|each| (each.run, &each.window)).collect::<Vec<_>>())?;
    let replays = [
        ("run", texts(runs, |each| Some(&each.run.name))),
        ("ideal_ns", longs(runs, |each| each.ideal_ns)),
        ("is_whole", flags(runs, |each| each.run.unseen_work.is_none() && !each.has_early_work())),
        ("has_workers", flags(runs, |each| each.run.has_workers())),
    ];
    engine.register_batch(
        "replays",
        &RecordBatch::try_from_iter_with_nullable(replays.map(|(name, column)| (name, column, true)))?,
    )?;
    engine.register_batch("own_spans", &own_spans(runs)?)?;
    let has_workers = runs.iter().any(|each| each.run.has_workers());
    define_recorded_threads(&engine, runs.iter().map(|each| each.run))?;
    let factors = engine.collect(&query(&only).bind("has_workers", has_workers))?;
    let present: Vec<String> = factors.texts("run")?.into_iter().flatten().collect();
    let (busy, idle): (Vec<&Measured>, _) = runs.iter().partition(|each| present.contains(&each.run.name));
    for Measured { run, .. } in idle {
        warnings.push(WarningKind::Analysis.says(format!("{} has no useful time, so it has no efficiency", run.name)));
    }
    warnings.extend(Run::replays(runs.iter().map(|each| each.run)));
    warnings.extend(Run::unseen(runs.iter().map(|each| each.run)));
    for Measured { run, .. } in runs.iter().filter(|each| each.has_early_work()) {
        let cause = "its threads worked before MPI_Init, where they are not recorded; --steady leaves that time out";
        warnings
            .push(WarningKind::Analysis.says(format!("{} has no efficiency as a whole, because {cause}", run.name)));
    }
    let timed: Vec<&Measured> = busy.into_iter().filter(|each| each.run.replay_of.is_none()).collect();
    let timed_runs: Vec<&Run> = timed.iter().map(|each| each.run).collect();
    let programs = if has_rivals { Program::of_each(&engine, &timed_runs)? } else { vec![Program::default()] };
    let contender = |(Measured { run, window, .. }, program): (&Measured, Program)| Contender {
        name: run.name.clone(),
        threads: run.cpu_threads(),
        iterations: window.iterations,
        is_truncated: run.is_truncated,
        program,
        labelled_lake: None,
    };
    Ok(Unscaled { factors, contenders: timed.into_iter().zip(programs).map(contender).collect() })
}

/// Which factors of these runs rest on disputed counters.
pub(crate) fn disputes(snapshot: &Snapshot, runs: &[Measured]) -> DisputedColumns {
    let mut disputes = DisputedColumns::among(&snapshot.manifest, runs.iter().map(|each| each.run));
    for (factors, counters) in [(&OF_INSTRUCTIONS[..], &INSTRUCTIONS[..]), (&OF_CYCLES, &CYCLES)] {
        let is_read = |counter: &&str| runs.iter().any(|each| each.run.counter(counter).is_some());
        let read: Vec<&str> = counters.iter().copied().filter(is_read).collect();
        factors.iter().for_each(|factor| disputes.check(factor, &read));
    }
    disputes
}

fn own_spans(runs: &[Measured]) -> Result<RecordBatch> {
    let rows: Vec<_> =
        runs.iter().flat_map(|each| each.window.own_spans_ns.iter().map(|span| (each.run, span))).collect();
    Ok(RecordBatch::try_from_iter([
        ("run", texts(&rows, |(run, _)| Some(&run.name))),
        ("rank", ints(&rows, |(_, (rank, _))| Some(*rank))),
        ("from_ns", longs(&rows, |(_, (_, span))| Some(span.start))),
        ("to_ns", longs(&rows, |(_, (_, span))| Some(span.end))),
    ])?)
}

/// The view.
pub(super) fn view(snapshot: &Snapshot, runs: &[Run], warnings: &mut Vec<Warning>) -> Result<RecordBatch> {
    let measure = |run| Measured::new(&snapshot.lake, run, Window::whole(run), warnings);
    let measured = runs.iter().map(measure).collect::<Result<Vec<_>>>()?;
    factors(snapshot, &measured, Scaling::Strong, warnings)
}
