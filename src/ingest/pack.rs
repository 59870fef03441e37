//! Turns a pack back into the tables of a run, with the columns that the pack has.

use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, Schema};

use crate::columnar::{constant, floats, ints, labels, longs, names};
use crate::formats::pack::{self, Column, Kind, NULL, Pack};
use crate::lake::{Files, Owner, PAGE_ROWS, Run, RunCounter, Staging, Table};
use crate::model::{MAX_THREADS, hash};
use crate::runtime::Settings;
use crate::store::Location;
use crate::{Error, Result};

/// A pack that has been read and checked.
pub(super) struct Unpacked {
    /// With the columns that its counters had where it was packed.
    pub run: Run,
    pack: Pack,
}

fn data_type(kind: Kind) -> DataType {
    match kind {
        Kind::Run | Kind::Text => DataType::Utf8,
        Kind::Int32 => DataType::Int32,
        Kind::Int64 => DataType::Int64,
        Kind::Float64 => DataType::Float64,
        Kind::Boolean => DataType::Boolean,
    }
}

/// Whether a table can belong to this run: one that we know has its columns, and any other has a plain name.
fn fits(table: &pack::Table, run: &Run) -> bool {
    let Some(known) = Table::named(&table.name) else {
        let is_plain = table.name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_'));
        return is_plain && table.name.starts_with(char::is_alphabetic) && !table.columns.is_empty();
    };
    let is_readable = |field: &Arc<Field>| match table.columns.iter().find(|column| column.name == *field.name()) {
        Some(column) => data_type(column.kind) == *field.data_type() && (field.is_nullable() || !column.is_nullable),
        None => field.is_nullable(),
    };
    known.declaration().owner == Owner::Run && known.schema(&run.counters).fields().iter().all(is_readable)
}

fn has_threads_for_its_ranks(run: &Run) -> bool {
    let threads: Vec<i32> = run.threads_per_rank().take(MAX_THREADS + 1).collect();
    let total: i64 = threads.iter().map(|&count| i64::from(count)).sum();
    threads.len() == run.ranks && threads.iter().all(|&count| count >= 0) && total <= MAX_THREADS as i64
}

impl Unpacked {
    pub fn read(file: &Location, settings: &Settings) -> Result<Self> {
        let (mut pack, checksum) = Pack::read(file, settings)?;
        let damaged = |cause: String| Error::file(file, format!("this pack is damaged: {cause}"));
        let mut run: Run = serde_json::from_value(pack.run.take()).map_err(|cause| damaged(cause.to_string()))?;
        if let Some(misfit) = pack.tables.iter().find(|table| !fits(table, &run)) {
            return Err(damaged(format!("its table {} cannot be one of a run", misfit.name)));
        }
        if !has_threads_for_its_ranks(&run) {
            return Err(damaged("its ranks and threads do not add up".to_owned()));
        }
        if !pack.has_all_texts()? {
            return Err(damaged("it lacks a text".to_owned()));
        }
        let earlier = 1.0 + run.pack_tolerance.unwrap_or(0.0);
        run.pack_tolerance = Some(earlier * (1.0 + f64::from(pack.tolerance) / pack::MILLION) - 1.0);
        if pack.tolerance > 0 {
            run.checksum = hash::checksum(checksum);
            run.duration_ns = run.duration_ns.max(pack.last_ns()?);
        }
        Ok(Self { run, pack })
    }

    /// Writes the tables of `run`, which is the pack's run under its name and columns in a lake.
    pub fn write(&self, staging: &Staging, run: &Run) -> Result<Files> {
        let texts = names(&self.pack.texts);
        let mut files = Files::default();
        for table in &self.pack.tables {
            let field = |column: &Column| {
                Field::new(self.name_in_lake(table, column, run), data_type(column.kind), column.is_nullable)
            };
            let schema = Arc::new(Schema::new(table.columns.iter().map(field).collect::<Vec<_>>()));
            let mut writer = staging.writer(schema.clone())?;
            for start in (0..table.rows).step_by(PAGE_ROWS) {
                let rows = start..table.rows.min(start + PAGE_ROWS);
                let mut columns = Vec::new();
                for (column, field) in table.columns.iter().zip(schema.fields()) {
                    columns.push((field.name().as_str(), array(table, column, rows.clone(), &run.name, &texts)?));
                }
                writer.write(&columns)?;
            }
            files.0.insert(table.name.clone(), vec![writer.finish()?]);
        }
        Ok(files)
    }

    /// A counter may have another column in the lake than where it was packed.
    fn name_in_lake(&self, table: &pack::Table, column: &Column, run: &Run) -> String {
        let is_it = |counter: &RunCounter| counter.column_in(&table.name).as_ref() == Some(&column.name);
        let place = self.run.counters.iter().position(is_it).filter(|_| column.role == pack::Role::Counter);
        place.and_then(|place| run.counters[place].column_in(&table.name)).unwrap_or_else(|| column.name.clone())
    }
}

fn array(table: &pack::Table, column: &Column, rows: Range<usize>, run: &str, texts: &ArrayRef) -> Result<ArrayRef> {
    let values = &if column.kind == Kind::Run { Vec::new() } else { table.values.part(&column.name, rows.clone())? };
    let known = |&value: &i64| (value != NULL || !column.is_nullable).then_some(value);
    Ok(match column.kind {
        Kind::Run => constant(run, rows.len()),
        Kind::Text => labels(values, texts, |value| Some(known(value)? as i32))?,
        Kind::Int32 => ints(values, |value| Some(known(value)? as i32)),
        Kind::Int64 => longs(values, known),
        Kind::Float64 => floats(values, |value| Some(f64::from_bits(known(value)? as u64))),
        Kind::Boolean => cast(&longs(values, known), &DataType::Boolean)?,
    })
}
