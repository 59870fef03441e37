//! `pack`: writes a run as one compact file, with every table and column that its files have.

use std::io::Write;

use datafusion::arrow::array::{ArrayRef, AsArray, Int64Array};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type};

use crate::columnar::BatchExt;
use crate::formats::pack::{self, CORE_TABLES, Column, Kind, MILLION, NULL, Pack, ROUNDABLE_TABLES, Role};
use crate::lake::{BASIS, Files, Lake, OUTCOMES, Run, Table, TableFiles};
use crate::model::numbered::Numbered;
use crate::output::Report;
use crate::runtime::progress;
use crate::store::Location;
use crate::{Error, Result};

const TOLERANCES: std::ops::RangeInclusive<f64> = 0.0001..=0.5;

/// What to pack, and how closely.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct PackOptions {
    /// The run to pack [default: the only one]
    #[arg(long, value_name = "RUN")]
    pub run: Option<String>,
    /// The file to write
    #[arg(short, long, value_name = "FILE")]
    pub output: String,
    /// How far durations and counters may be rounded, such as 5% [default: not at all]
    #[arg(long, value_name = "PERCENT", value_parser = parse_tolerance)]
    pub tolerance: Option<f64>,
    /// Overwrite the output if it exists
    #[arg(long)]
    pub force: bool,
}

fn parse_tolerance(text: &str) -> Result<f64, &'static str> {
    let number = if text == "0" { Some(text) } else { text.trim().strip_suffix('%') };
    let percent = number.and_then(|number| number.trim().parse::<f64>().ok());
    percent.map(|percent| percent / 100.0).ok_or("expected a percentage with its sign, such as 5%")
}

/// The result of [`Lake::pack`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Packed {
    /// The run's name.
    pub run: String,
    /// The file that was written.
    pub output: String,
    /// Its size.
    pub bytes: u64,
}

impl Packed {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let Self { run, output, bytes } = self;
        Ok(Report::saying(format!("Packed {run} into {bytes} bytes in {output}."), &[]))
    }
}

pub(super) fn run(lake: &Lake, options: &PackOptions) -> Result<Packed> {
    let tolerance = options.tolerance.unwrap_or(0.0);
    if tolerance != 0.0 && !TOLERANCES.contains(&tolerance) {
        return Err(Error::Usage("--tolerance must be 0, or from 0.01% to 50%".to_owned()));
    }
    let output = Location::parse(&options.output, &lake.settings)?;
    lake.read(|snapshot| {
        let run = match (&options.run, snapshot.manifest.runs.as_slice()) {
            (Some(name), _) => snapshot.manifest.run(name)?,
            (None, [only]) => only,
            (None, _) => return Err(Error::Usage("say with --run which run to pack".to_owned())),
        };
        snapshot.check_output(&output, options.force)?;
        let _bar = progress::bar("packing", None);
        let bytes = read_run(lake, run, (tolerance * MILLION) as u32)?.encode()?;
        let mut upload = output.upload();
        upload.write_all(&bytes)?;
        upload.finish()?;
        Ok(Packed { run: run.name.clone(), output: output.to_string(), bytes: bytes.len() as u64 })
    })
}

/// What only `record` needs of a run, to go on with its series.
const OF_SERIES: [&str; 2] = [OUTCOMES, BASIS];

fn read_run(lake: &Lake, run: &Run, tolerance: u32) -> Result<Pack> {
    let mut others: Vec<&str> = run.files.0.keys().map(String::as_str).collect();
    others.retain(|name| !CORE_TABLES.contains(name) && !OF_SERIES.contains(name) && !run.files.0[*name].is_empty());
    if let Some(table) = others.iter().find(|name| tolerance > 0 && !ROUNDABLE_TABLES.contains(name)) {
        return Err(Error::FormatLimit(format!("the times in {table} cannot be rounded; leave out --tolerance")));
    }
    let packed = run.files.0.iter().filter(|(name, _)| !OF_SERIES.contains(&name.as_str()));
    let rows = packed.map(|(_, files)| files.iter().map(|file| file.rows).sum::<u64>());
    pack::check_length(rows.max().unwrap_or(0), &lake.settings)?;
    let mut reader = Reader { lake, run, texts: Numbered::default() };
    let tables = CORE_TABLES.into_iter().chain(others).map(|name| reader.table(name)).collect::<Result<_>>()?;
    // The source's path is private to the machine, and its files mean nothing elsewhere.
    let changed_input = run.changed_input.as_ref().map(|_| "an input".to_owned());
    let described = Run { source: String::new(), series: None, changed_input, files: Files::default(), ..run.clone() };
    Ok(Pack { features: Vec::new(), run: serde_json::json!(described), tolerance, texts: reader.texts.things, tables })
}

/// Reads a run's tables as integers.
struct Reader<'a> {
    lake: &'a Lake,
    run: &'a Run,
    texts: Numbered<String>,
}

impl Reader<'_> {
    fn table(&mut self, name: &str) -> Result<pack::Table> {
        let files = self.run.files.0.get(name).cloned().unwrap_or_default();
        let declared = Table::named(name).map(|table| table.schema(&self.run.counters));
        let stored = TableFiles { schema: self.lake.stored_schema(declared.as_deref(), &files)?, files };
        let mut table = pack::Table {
            name: name.to_owned(),
            rows: stored.rows() as usize,
            columns: Vec::new(),
            values: pack::Values::default(),
        };
        for field in stored.schema.fields() {
            let column = self.column(name, field)?;
            if column.kind != Kind::Run {
                let values = self.values(&stored, &column)?;
                // A run has a column for each counter that its trace defines, though it may never have been read.
                let is_undeclared = declared.as_ref().is_some_and(|schema| schema.index_of(field.name()).is_err());
                if is_undeclared && column.is_nullable && values.iter().all(|&value| value == NULL) {
                    continue;
                }
                table.values.set(&column.name, &values)?;
            }
            table.columns.push(column);
        }
        Ok(table)
    }

    fn column(&self, table: &str, field: &Field) -> Result<Column> {
        let name = field.name();
        let kind = match field.data_type() {
            DataType::Utf8 if name == "run" => Kind::Run,
            DataType::Utf8 => Kind::Text,
            DataType::Int32 => Kind::Int32,
            DataType::Int64 => Kind::Int64,
            DataType::Float64 => Kind::Float64,
            DataType::Boolean => Kind::Boolean,
            other => {
                let cause =
                    format!("this burstlake cannot pack {table}.{name}, of the type {other}; upgrade burstlake");
                return Err(Error::Refused(cause));
            }
        };
        let is_counter = self.run.counters.iter().any(|counter| counter.column_in(table).as_ref() == Some(name));
        let role = if is_counter { Role::Counter } else { Role::of(table, name) };
        Ok(Column { name: name.clone(), kind, is_nullable: field.is_nullable(), role })
    }

    fn values(&mut self, table: &TableFiles, column: &Column) -> Result<Vec<i64>> {
        let name = column.name.as_str();
        let rows = self.lake.read_all_rows(table, &[name])?;
        let values = match column.kind {
            Kind::Text => self.number_texts(rows.get(name)?),
            Kind::Float64 => rows.floats(name)?.unary(|float| float.to_bits() as i64),
            _ => rows.integers(name)?,
        };
        if column.is_nullable && values.iter().any(|value| value == Some(NULL)) {
            return Err(Error::FormatLimit(format!("{name} holds the value {NULL}, which a pack cannot")));
        }
        Ok(values.iter().map(|value| value.unwrap_or(NULL)).collect())
    }

    fn number_texts(&mut self, column: &ArrayRef) -> Int64Array {
        let column = column.as_dictionary::<Int32Type>();
        let texts = column.values().as_string::<i32>();
        let numbers: Vec<u64> = texts.iter().map(|text| self.texts.id(text.unwrap_or_default().to_owned())).collect();
        column.keys().iter().map(|key| Some(numbers[key? as usize] as i64)).collect()
    }
}
