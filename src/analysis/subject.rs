//! What is exported or pictured, which is the merged run or a plain one, and its rows.

use std::collections::BTreeMap;
use std::ops::Range;

use datafusion::arrow::array::{Array, AsArray, Int64Array, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Int32Type};

use crate::columnar::BatchExt;
use crate::lake::{DataFile, Lake, ROW_GROUP_ROWS, Run, RunCounter, Snapshot, Table, TableFiles};
use crate::model::timeline::{ORIGINS, Values};
use crate::model::{Definitions, ThreadId};
use crate::{Error, Result};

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
        let (lake, manifest) = (&snapshot.lake, &snapshot.manifest);
        let plain = |run: &'a Run| Self {
            lake,
            run,
            is_merged: false,
            counters: run.counters.clone(),
            table: run.table(Table::Bursts),
        };
        match (run, &manifest.merge, manifest.runs.as_slice()) {
            (Some(name), ..) => manifest.run(name)?.require_events().map(plain),
            (None, None, [only]) => only.require_events().map(plain),
            _ => {
                let merge = manifest.merged()?;
                let base =
                    manifest.run(&merge.base).ok().filter(|base| merge.runs.get(&base.name) == Some(&base.checksum));
                let run = base.ok_or_else(|| Error::Refused(manifest.staleness().unwrap_or_default()))?;
                Ok(Self {
                    lake,
                    run,
                    is_merged: true,
                    counters: merge.counters().cloned().collect(),
                    table: manifest.table(Table::Merged),
                })
            }
        }
    }

    /// Fails unless the files of the run, and of `merged` if that is the subject, are as they were written.
    pub fn check_files(&self) -> Result<()> {
        let merged = self.table.files.iter().filter(|_| self.is_merged);
        self.lake.check(self.run.files.all().chain(merged))
    }

    /// The rows in pieces that fit in memory.
    pub fn pieces(&self) -> Vec<Range<u64>> {
        pieces(&self.table.files)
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
        let own: Vec<&str> =
            self.run.counters.iter().map(|counter| counter.column.as_str()).filter(|_| only_added).collect();
        let measured = self.lake.read_rows(
            &self.run.table(Table::Bursts),
            std::slice::from_ref(rows),
            &[&["thread"], own.as_slice()].concat(),
        )?;
        let column = |counter: &RunCounter| -> Result<Int64Array> {
            let values = match counter.is_float {
                true => batch.floats(&counter.column)?.unary(|float| float.to_bits() as i64),
                false => batch.integers(&counter.column)?,
            };
            let Some(measured) = measured.column_by_name(&counter.column) else { return Ok(values) };
            Ok(datafusion::arrow::compute::nullif(&values, &datafusion::arrow::compute::is_not_null(measured)?)?
                .as_primitive()
                .clone())
        };
        let columns = self.counters.iter().map(column).collect::<Result<Vec<_>>>()?;
        let trust =
            self.is_merged.then(|| Ok::<_, Error>((origins(batch)?, batch.floats("confidence")?))).transpose()?;
        Ok(move |row, values: &mut Values| {
            values.counters.clear();
            values.counters.extend(columns.iter().map(|column| column.is_valid(row).then(|| column.value(row))));
            (values.origin, values.confidence) =
                trust.as_ref().map_or((0, 1.0), |(origins, chances)| (origins[row], chances.value(row)));
        })
    }

    /// The run's definitions, with the subject's counters.
    pub fn definitions(&self) -> Result<Definitions> {
        let members = self.lake.read_all_rows(&self.run.table(Table::Communicators), &["communicator", "rank"])?;
        let mut communicators = BTreeMap::<i64, Vec<i32>>::new();
        for (&id, &rank) in members.integers("communicator")?.values().iter().zip(members.integers("rank")?.values()) {
            communicators.entry(id).or_default().push(rank as i32);
        }
        let ranks = self.run.threads_per_rank().zip(0..);
        Ok(Definitions {
            ranks: self.run.ranks,
            threads: ranks.flat_map(|(count, rank)| (0..count).map(move |thread| ThreadId { rank, thread })).collect(),
            duration_ns: self.run.duration_ns,
            counters: self.counters.iter().map(RunCounter::definition).collect(),
            communicators,
            ..Definitions::default()
        })
    }
}

pub(crate) fn pieces(files: &[DataFile]) -> Vec<Range<u64>> {
    let (mut pieces, mut first) = (Vec::new(), 0);
    for file in files {
        let end = first + file.rows;
        pieces.extend((first..end).step_by(ROW_GROUP_ROWS).map(|start| start..end.min(start + ROW_GROUP_ROWS as u64)));
        first = end;
    }
    pieces
}

fn origins(batch: &RecordBatch) -> Result<Vec<usize>> {
    let column = datafusion::arrow::compute::cast(
        batch.get("origin")?,
        &DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into()),
    )?;
    let column = column.as_dictionary::<Int32Type>();
    let place =
        |name: Option<&str>| ORIGINS.iter().position(|origin| Some(*origin) == name).unwrap_or(ORIGINS.len() - 1);
    let places: Vec<usize> = column.values().as_string::<i32>().iter().map(place).collect();
    Ok(column.keys().values().iter().map(|&key| places[key as usize]).collect())
}
