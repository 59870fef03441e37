//! Adds traces to a lake as runs.

mod builder;
mod columns;
mod messages;
mod pack;
mod partition_events;
mod profile;
pub(crate) mod source;
mod tables;
mod tally;

use std::path::Path;

use self::pack::Unpacked;
use self::source::{Content, Source};
use crate::lake::{Lake, Manifest, Run, RunCounter, Table, Transaction, Unknown, column_name};
use crate::model::Counter;
use crate::runtime::progress;
use crate::{Error, Result};

/// What a set of bins may hold before it spills to a temporary file.
const BIN_BUDGET_BYTES: usize = 8 << 20;
/// What a worker needs for its buffers and one row group of each table.
const WORKER_BYTES: u64 = 64 << 20;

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
    pub warnings: Vec<String>,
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
    warnings: Vec<String>,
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
                if run.checksum != source.checksum(lake.settings.thread_count())? {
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
    warnings: &mut Vec<String>,
) -> Result<Run> {
    let workers = lake.settings.workers(WORKER_BYTES);
    let trace = match source.open(workers, allowed.truncated)? {
        Content::Trace(trace) => trace,
        Content::Pack(pack) => {
            return unpack(transaction, source, &pack, manifest).inspect(|run| warnings.extend(run.rounding()));
        }
    };
    let definitions = trace.definitions();
    let mut counters = assign_columns(&definitions.counters, manifest);
    let mut set_aside = definitions.set_aside.clone();
    let files = tables::write(&transaction.staging, &source.name, &trace, &mut counters, workers, &mut set_aside)?;
    // An OTF2 archive defines metrics that it never samples.
    counters.retain(|counter| counter.values > 0 || counter.paraver_type.is_some());
    let (checksum, duration_ns) = trace.checksum_and_duration_ns();
    let threads: Vec<i32> = definitions.threads.chunk_by(|a, b| a.rank == b.rank).map(|own| own.len() as i32).collect();
    let run = Run {
        name: source.name.clone(),
        source: source.file.absolute(),
        format: trace.format().to_owned(),
        checksum,
        ranks: definitions.ranks,
        threads: threads.chunk_by(|a, b| a == b).map(|alike| (alike.len(), alike[0])).collect(),
        is_truncated: definitions.is_truncated,
        was_exported: definitions.was_exported,
        duration_ns,
        pack_tolerance: None,
        counters,
        files,
        unknown: Unknown::new(),
    };
    let is_empty =
        (run.rows(Table::Bursts) == 0 && !run.is_profile()).then(|| "it holds no bursts to match".to_owned());
    let exported = run
        .was_exported
        .then(|| "`export` wrote it, so counters that were estimated will now pass for measured".to_owned());
    let own = definitions.warnings.iter().cloned().chain(set_aside.warning()).chain(is_empty).chain(exported);
    warnings.extend(own.map(|warning| format!("{}: {warning}", source.file)));
    Ok(run)
}

fn unpack(transaction: &Transaction, source: &Source, pack: &Unpacked, manifest: &Manifest) -> Result<Run> {
    let mut run = Run { name: source.name.clone(), source: source.file.absolute(), ..pack.run.clone() };
    let definitions: Vec<Counter> = run.counters.iter().map(RunCounter::definition).collect();
    let assigned = assign_columns(&definitions, manifest);
    run.counters.iter_mut().zip(assigned).for_each(|(counter, assigned)| counter.column = assigned.column);
    run.files = pack.write(&transaction.staging, &run)?;
    Ok(run)
}

/// Gives each counter the column that its name has in the lake, or else a free one.
fn assign_columns(counters: &[Counter], manifest: &Manifest) -> Vec<RunCounter> {
    let mut known = manifest.counters();
    let assign = |counter: &Counter| {
        let Counter { name, description, is_float, paraver_type } = counter.clone();
        let same = known.iter().find(|other| other.name.eq_ignore_ascii_case(&name));
        let mut column = same.map_or_else(|| column_name(&name), |same| same.column.clone());
        for number in 2.. {
            if same.is_some() || known.iter().all(|other| other.column != column) {
                break;
            }
            column = format!("{}_{number}", column_name(&name));
        }
        let counter = RunCounter {
            name,
            column,
            description,
            is_float,
            paraver_type,
            values: 0,
            gaps: 0,
            unknown: Unknown::new(),
        };
        known.push(counter.clone());
        counter
    };
    counters.iter().map(assign).collect()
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
            let clashes = |other: &RunCounter| {
                run.counters
                    .iter()
                    .any(|own| (own.column == other.column) != own.name.eq_ignore_ascii_case(&other.name))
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
