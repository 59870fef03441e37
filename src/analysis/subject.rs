//! What is exported or pictured, which is the merged run or a plain one, and its rows.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::{Array, AsArray, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::{cast, is_not_null, nullif};
use datafusion::arrow::datatypes::{DataType, Int32Type, Int64Type};

use crate::columnar::BatchExt;
use crate::engine::{Engine, Query};
use crate::lake::{Lake, Run, RunCounter, Snapshot, Table, TableFiles};
use crate::model::timeline::{ORIGINS, Values};
use crate::model::{Definitions, Thread, ThreadId, ThreadKind};
use crate::{Error, Result, Warning, WarningKind};

/// Places in [`ORIGINS`].
const MEASURED: usize = 0;
const MISSING: usize = ORIGINS.len() - 1;

pub(crate) struct Subject<'a> {
    pub lake: &'a Lake,
    /// The base, for a merge.
    pub run: &'a Run,
    pub is_merged: bool,
    pub counters: Vec<RunCounter>,
    /// `merged`, or the run's `bursts`.
    pub table: TableFiles,
}

impl<'a> Subject<'a> {
    pub fn new(snapshot: &'a Snapshot, run: Option<&str>) -> Result<Self> {
        let manifest = &snapshot.manifest;
        match (run, &manifest.merge, manifest.runs.as_slice()) {
            (Some(name), ..) => Self::plain(&snapshot.lake, manifest.run(name)?),
            (None, None, [only]) => Self::plain(&snapshot.lake, only),
            _ => Self::merged(snapshot),
        }
    }

    /// The run of this name, or else the merged run, or without a current merge the base. Warnings say if the merge
    /// is stale or unreliable, or if work has escaped the recording.
    pub fn current(snapshot: &'a Snapshot, run: Option<&str>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let subject = Self::chosen(snapshot, run, warnings)?;
        let unseen = Run::unseen([subject.run]);
        warnings.extend(unseen.into_iter().filter(|_| !subject.is_merged));
        Ok(subject)
    }

    fn chosen(snapshot: &'a Snapshot, run: Option<&str>, warnings: &mut Vec<Warning>) -> Result<Self> {
        let manifest = &snapshot.manifest;
        let staleness = manifest.staleness();
        if run.is_some() {
            return Self::new(snapshot, run);
        }
        if manifest.merge.is_some() && staleness.is_none() {
            warnings.extend(manifest.merge_warnings());
            return Self::merged(snapshot);
        }
        let base = manifest.base().ok_or_else(|| Error::Refused("the lake has no traced run".to_owned()))?;
        if manifest.merge.is_none() && manifest.traced_runs().count() > 1 {
            warnings.push(
                WarningKind::NotMerged.says(format!("the lake has not been merged, so this shows only {}", base.name)),
            );
        }
        warnings.extend(staleness);
        Self::plain(&snapshot.lake, base)
    }

    /// A session with the lake's tables, and these bursts as `subject`, with `origin` and `confidence`.
    pub fn session(&self, snapshot: &Snapshot) -> Result<Engine> {
        let engine = Engine::over(snapshot)?.with_functions().with_small_sides_left();
        engine.attach("subject", self.lake, &self.table)?;
        if !self.is_merged {
            let as_merged = Query::new("SELECT *, 'measured' AS origin, 1.0 AS confidence FROM subject");
            engine.define("subject", engine.plan(&as_merged)?)?;
        }
        Ok(engine)
    }

    fn plain(lake: &'a Lake, run: &'a Run) -> Result<Self> {
        run.require_events()?;
        Ok(Self { lake, run, is_merged: false, counters: run.counters.clone(), table: run.table(Table::Bursts) })
    }

    pub fn merged(snapshot: &'a Snapshot) -> Result<Self> {
        let manifest = &snapshot.manifest;
        let merge = manifest.merged()?;
        let base = manifest.run(&merge.base).ok();
        let unchanged = base.filter(|base| merge.runs.get(&base.name) == Some(&base.checksum));
        let run =
            unchanged.ok_or_else(|| Error::StaleMerge(manifest.staleness().map(String::from).unwrap_or_default()))?;
        Ok(Self {
            lake: &snapshot.lake,
            run,
            is_merged: true,
            counters: merge.all_counters(),
            table: manifest.table(Table::Merged),
        })
    }

    /// Fails unless the files of the run, and of `merged` if that is the subject, are as they were written.
    pub fn check_files(&self) -> Result<()> {
        let merged = self.table.files.iter().filter(|_| self.is_merged);
        self.lake.check(self.run.files.all().chain(merged))
    }

    /// The rows in pieces that fit in memory.
    pub fn pieces(&self) -> Vec<Range<u64>> {
        self.table.pieces()
    }

    /// These columns, the counters, and `origin` and `confidence` if it has them.
    pub fn read(&self, rows: &Range<u64>, columns: &[&str]) -> Result<RecordBatch> {
        let counters = self.counters.iter().map(|counter| counter.column.as_str());
        let columns: Vec<&str> = columns.iter().copied().chain(counters).chain(["origin", "confidence"]).collect();
        self.lake.read_rows(&self.table, std::slice::from_ref(rows), &columns)
    }

    /// Gives the values of each row of [`Self::read`]. With `only_added`, what the base measured is left out.
    pub fn values(
        &self,
        rows: &Range<u64>,
        batch: &RecordBatch,
        only_added: bool,
    ) -> Result<impl Fn(usize, &mut Values) + use<>> {
        let mut names = vec!["thread"];
        if only_added {
            names.extend(self.run.counters.iter().map(|counter| counter.column.as_str()));
        }
        let measured = self.lake.read_rows(&self.run.table(Table::Bursts), std::slice::from_ref(rows), &names)?;
        let mut columns = Vec::new();
        for counter in &self.counters {
            columns.push(values_except(batch, counter, &measured)?);
        }
        let trust = if self.is_merged { Some(Trust::of(batch)?) } else { None };
        Ok(move |row: usize, values: &mut Values| {
            values.counters.clear();
            values.counters.extend(columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))));
            values.origin = trust.as_ref().map_or(MEASURED, |trust| trust.origins[row]);
            values.confidence = trust.as_ref().map_or(1.0, |trust| trust.confidences.value(row));
        })
    }

    /// The run's definitions, with the subject's counters.
    pub fn definitions(&self) -> Result<Definitions> {
        let mut definitions = Definitions {
            ranks: self.run.ranks,
            threads: self.threads()?,
            duration_ns: self.run.duration_ns,
            counters: self.counters.iter().map(RunCounter::definition).collect(),
            is_cut: self.run.is_cut,
            ..Definitions::default()
        };
        let members =
            self.lake.read_all_rows(&self.run.table(Table::Communicators), &["communicator", "rank", "side"])?;
        let ids = members.integers("communicator")?;
        let ranks = members.integers("rank")?;
        for (row, side) in members.integers("side")?.iter().enumerate() {
            definitions.communicators.entry(ids.value(row)).or_default().push(ranks.value(row) as i32);
            if side == Some(0) {
                *definitions.first_sides.entry(ids.value(row)).or_default() += 1;
            }
        }
        Ok(definitions)
    }

    /// In order, and with no number left out, because a trace cannot leave one out.
    pub fn threads(&self) -> Result<Vec<Thread>> {
        let table = self.run.table(Table::Threads);
        let rows = self.lake.read_all_rows(&table, &["rank", "thread", "node", "kind"])?;
        let ranks = rows.integers("rank")?;
        let numbers = rows.integers("thread")?;
        let mut stored = BTreeMap::new();
        for (row, (node, kind)) in rows.texts("node")?.into_iter().zip(rows.texts("kind")?).enumerate() {
            let id = ThreadId { rank: ranks.value(row) as i32, thread: numbers.value(row) as i32 };
            let kind = ThreadKind::ALL.into_iter().find(|known| Some(known.name()) == kind.as_deref());
            stored.insert(id, Thread { id, kind: kind.unwrap_or(ThreadKind::Other), node: node.map(Arc::from) });
        }
        let mut threads = Vec::new();
        for (cpu_count, rank) in self.run.threads_per_rank().zip(0..) {
            for id in (0..).map(|thread| ThreadId { rank, thread }) {
                // The first release stored no `threads`, and a rank that was not traced has none.
                threads.push(match stored.remove(&id) {
                    Some(thread) => thread,
                    None if id.thread < cpu_count => Thread { id, kind: ThreadKind::Cpu, node: None },
                    None if id.thread == 0 => Thread { id, kind: ThreadKind::Other, node: None },
                    None => break,
                });
            }
        }
        Ok(threads)
    }
}

/// A counter's values, with NULL where `measured` has one too. A float is given by its bits.
fn values_except(batch: &RecordBatch, counter: &RunCounter, measured: &RecordBatch) -> Result<Int64Array> {
    let values: Int64Array = match counter.is_float {
        true => batch.floats(&counter.column)?.unary(|float| float.to_bits() as i64),
        false => batch.integers(&counter.column)?,
    };
    let Some(measured) = measured.column_by_name(&counter.column) else { return Ok(values) };
    let added = nullif(&values, &is_not_null(measured)?)?;
    Ok(added.as_primitive::<Int64Type>().clone())
}

/// The `origin` and `confidence` of merged rows.
struct Trust {
    /// Places in [`ORIGINS`].
    origins: Vec<usize>,
    confidences: Float64Array,
}

impl Trust {
    fn of(batch: &RecordBatch) -> Result<Self> {
        Ok(Self { origins: origins(batch)?, confidences: batch.floats("confidence")? })
    }
}

fn origins(batch: &RecordBatch) -> Result<Vec<usize>> {
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let column = cast(batch.get("origin")?, &dictionary)?;
    let column = column.as_dictionary::<Int32Type>();
    let place = |name: Option<&str>| ORIGINS.iter().position(|origin| Some(*origin) == name).unwrap_or(MISSING);
    let places: Vec<usize> = column.values().as_string::<i32>().iter().map(place).collect();
    Ok(column.keys().values().iter().map(|&key| places[key as usize]).collect())
}
