//! Adds traces to a lake as runs.

mod activity;
mod bodies;
mod builder;
mod collective_requests;
mod columns;
pub(crate) mod loops;
mod messages;
mod pack;
mod partition_events;
mod places;
mod polls;
mod profile;
mod region_counters;
mod regions;
mod samples;
pub(crate) mod source;
mod tables;
mod tally;
mod transfers;
mod weights;

use std::path::Path;

use self::builder::Findings;
use self::pack::Unpacked;
use self::places::Places;
use self::source::{Content, Source};
use crate::lake::{Lake, Manifest, PAGE_ROWS, Run, RunCounter, Table, Transaction, Unknown, column_name};
use crate::model::{Counter, Definitions, ThreadKind};
use crate::runtime::progress;
use crate::{Error, Result, Warning};

/// What a set of bins may hold before it spills to a temporary file.
const BIN_BUDGET_BYTES: usize = 8 << 20;
/// What a worker needs for its buffers and one row group of each table.
const WORKER_BYTES: u64 = 64 << 20;
/// What it needs beside that for each counter: a page of values as they are gathered, as an array and encoded.
const COUNTER_BYTES: u64 = 40 * PAGE_ROWS as u64;
/// A warning says so if the tracer was off on some thread for more than this share of the run.
const MAX_UNTRACED_SHARE: f64 = 0.05;

/// What may be ingested that otherwise is refused.
#[derive(Clone, Copy, Default)]
pub(crate) struct Allowed {
    pub replacing: bool,
    pub truncated: bool,
}

/// What became of a trace that was to be ingested.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// It is a new run.
    Added,
    /// It took the place of the run of its name.
    Replaced,
    /// The lake already had it.
    Unchanged,
}

/// Runs whose files are written but not yet committed.
pub(crate) struct Staged {
    /// In the order given, each with what became of it.
    pub runs: Vec<(Run, Outcome)>,
    pub warnings: Vec<Warning>,
    replace: bool,
}

/// Stages the traces that `[NAME=]PATH` arguments name.
pub(crate) fn stage(lake: &Lake, arguments: &[String], allowed: Allowed) -> Result<(Transaction, Staged)> {
    let mut warnings = Vec::new();
    let sources = source::resolve(arguments, &lake.settings, &mut warnings)?;
    stage_sources(lake, &sources, allowed, warnings)
}

pub(crate) fn stage_sources(
    lake: &Lake,
    sources: &[Source],
    allowed: Allowed,
    warnings: Vec<Warning>,
) -> Result<(Transaction, Staged)> {
    let mut staged = Staged { runs: Vec::new(), warnings, replace: allowed.replacing };
    let mut manifest = lake.snapshot()?.manifest;
    let transaction = lake.begin()?;
    for source in sources {
        let _bar = progress::bar(&format!("ingesting {}", source.name), None);
        let existing = manifest.run(&source.name).ok();
        let entry = match existing {
            // With `--replace` the run is written anew, which also mends damaged files.
            Some(run) if !allowed.replacing => {
                if run.checksum != source.checksum(&lake.settings)? {
                    return Err(name_is_taken(&source.name));
                }
                let has_moved = Path::new(&run.source).is_absolute() && !Path::new(&run.source).exists();
                let source = if has_moved { source.file.absolute() } else { run.source.clone() };
                (Run { source, ..run.clone() }, Outcome::Unchanged)
            }
            _ => {
                let run = read_run(lake, &transaction, source, &manifest, allowed, &mut staged.warnings)?;
                (run, if existing.is_some() { Outcome::Replaced } else { Outcome::Added })
            }
        };
        staged.runs.push(entry);
        staged.apply(&mut manifest)?;
    }
    Ok((transaction, staged))
}

fn read_run(
    lake: &Lake,
    transaction: &Transaction,
    source: &Source,
    manifest: &Manifest,
    allowed: Allowed,
    warnings: &mut Vec<Warning>,
) -> Result<Run> {
    let trace = match source.open(&lake.settings, allowed.truncated)? {
        Content::Trace(trace) => trace,
        Content::Pack(pack) => {
            return unpack(transaction, source, &pack, manifest).inspect(|run| warnings.extend(run.rounding()));
        }
    };
    let definitions = trace.definitions();
    let mut counters: Vec<RunCounter> = definitions.counters.iter().map(run_counter).collect();
    assign_columns(&mut counters, manifest);
    let mut findings = Findings { set_aside: definitions.set_aside.clone(), is_cut: definitions.is_cut, off_ns: 0 };
    let workers = lake.settings.workers(WORKER_BYTES + COUNTER_BYTES * counters.len() as u64);
    let places = Places::of(&definitions.modules, trace.sampled_addresses()?, workers)?;
    let files =
        tables::write(&transaction.staging, &source.name, (&trace, &places), &mut counters, workers, &mut findings)?;
    let (checksum, duration_ns) = trace.checksum_and_duration_ns();
    let threads = threads_per_rank(definitions);
    let cpu_threads = definitions.threads.iter().filter(|thread| thread.kind == ThreadKind::Cpu).count();
    let run = Run {
        name: source.name.clone(),
        source: source.file.absolute(),
        format: trace.format().to_owned(),
        checksum,
        ranks: definitions.ranks,
        threads: threads.chunk_by(|a, b| a == b).map(|alike| (alike.len(), alike[0])).collect(),
        other_threads: threads.iter().sum::<i32>() - cpu_threads as i32,
        is_truncated: definitions.is_truncated,
        is_cut: findings.is_cut,
        was_exported: definitions.was_exported,
        duration_ns,
        pack_tolerance: None,
        replay_of: definitions.replay_of.clone(),
        series: None,
        changed_input: None,
        is_slowed: definitions.is_slowed,
        unseen_work: definitions.unseen_work.clone(),
        has_early_work: definitions.has_early_work,
        counters,
        files,
        unknown: Unknown::new(),
    };
    let is_empty =
        (run.rows(Table::Bursts) == 0 && !run.is_profile()).then(|| "it holds no bursts to match".to_owned());
    let exported = run
        .was_exported
        .then(|| "`export` wrote it, so counters that were estimated will now pass for measured".to_owned());
    let found = [
        findings.set_aside.warning(),
        untraced_warning(findings.off_ns, duration_ns),
        is_empty,
        exported,
        places.warning(),
    ];
    let own = definitions.warnings.iter().cloned().chain(found.into_iter().flatten());
    warnings.extend(own.map(|finding| source.warning(finding)));
    warnings.extend(Run::unseen([&run]));
    Ok(run)
}

/// How many threads each rank has, up to its last on a CPU.
fn threads_per_rank(definitions: &Definitions) -> Vec<i32> {
    let mut counts = vec![0; definitions.ranks];
    for thread in definitions.threads.iter().filter(|thread| thread.kind == ThreadKind::Cpu) {
        counts[thread.id.rank as usize] = thread.id.thread + 1;
    }
    counts
}

fn untraced_warning(off_ns: i64, duration_ns: i64) -> Option<String> {
    let share = off_ns as f64 / duration_ns as f64;
    let percent = 100.0 * share;
    (share > MAX_UNTRACED_SHARE).then(|| {
        format!("tracing was off for up to {percent:.0}% of the run; untraced time is not useful, and lowers every efficiency")
    })
}

fn unpack(transaction: &Transaction, source: &Source, pack: &Unpacked, manifest: &Manifest) -> Result<Run> {
    let mut run = Run { name: source.name.clone(), source: source.file.absolute(), ..pack.run.clone() };
    assign_columns(&mut run.counters, manifest);
    run.files = pack.write(&transaction.staging, &run)?;
    Ok(run)
}

/// A counter that has no column and no values yet.
fn run_counter(counter: &Counter) -> RunCounter {
    let Counter { name, description, is_float, paraver_type, unit, scale, is_per_node, is_per_rank } = counter.clone();
    RunCounter {
        name,
        column: String::new(),
        description,
        is_float,
        paraver_type,
        unit,
        scale: Some(scale),
        is_per_node,
        is_per_rank,
        values: 0,
        gaps: 0,
        unknown: Unknown::new(),
    }
}

/// Gives each counter the column that it has in the lake, or else a free one.
fn assign_columns(counters: &mut [RunCounter], manifest: &Manifest) {
    let mut known = manifest.counters();
    let mut own_columns = Vec::new();
    for counter in counters {
        let same = known.iter().find(|other| other.is_same(counter) && !own_columns.contains(&other.column));
        counter.column = same.map_or_else(|| free_column(&counter.name, &known), |same| same.column.clone());
        own_columns.push(counter.column.clone());
        known.push(counter.clone());
    }
}

fn free_column(name: &str, known: &[RunCounter]) -> String {
    let plain = column_name(name);
    let numbered = (2..).map(|number| format!("{plain}_{number}"));
    let is_free = |column: &String| known.iter().all(|other| other.column != *column);
    std::iter::once(plain.clone()).chain(numbered).find(is_free).unwrap_or_default()
}

impl Staged {
    /// Adds the runs to a manifest, which other writers may have changed since they were staged.
    pub fn apply(&self, manifest: &mut Manifest) -> Result<()> {
        for (run, outcome) in &self.runs {
            if *outcome == Outcome::Unchanged {
                let is_same = |other: &&mut Run| other.name == run.name && other.checksum == run.checksum;
                if let Some(same) = manifest.runs.iter_mut().find(is_same) {
                    same.source.clone_from(&run.source);
                }
                continue;
            }
            let clashes = |other: &RunCounter| match run.counter(&other.column) {
                Some(own) => !own.is_same(other),
                None => {
                    other.scale.is_some() && run.counters.iter().any(|own| own.scale.is_some() && own.is_same(other))
                }
            };
            if let Some(other) = manifest.counters().into_iter().find(clashes) {
                let cause =
                    format!("another writer gave the column {} to a different counter; ingest again", other.column);
                return Err(Error::Refused(cause));
            }
            match manifest.runs.iter_mut().find(|other| other.name == run.name) {
                None => manifest.runs.push(run.clone()),
                Some(other) if self.replace => *other = run.clone(),
                Some(other) if other.checksum == run.checksum => {}
                Some(_) => return Err(name_is_taken(&run.name)),
            }
        }
        Ok(())
    }
}

fn name_is_taken(name: &str) -> Error {
    Error::Refused(format!(
        "the lake has a run '{name}' with other content; pass --replace, or choose another name with NAME=PATH"
    ))
}
