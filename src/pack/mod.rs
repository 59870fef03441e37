//! A run as one compact file, which stores each repeated structure once. `docs/analyses.md` has the format.

mod relations;
mod rounding;
mod streams;

use std::collections::HashMap;
use std::io::{Read, Write};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, DictionaryArray, Float64Array, Int32Array, Int64Array, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Int32Type};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use self::relations::{Columns, NULL};
use crate::engine::Sheet;
use crate::lake::{Files, Run, Staging, Table};
use crate::store::Location;
use crate::{Error, Lake, Report, Result, progress};

const MAGIC: &[u8; 8] = b"BURSTPAK";
const VERSION: u32 = 1;
const TABLES: [Table; 4] = [Table::Bursts, Table::MpiEvents, Table::Messages, Table::Communicators];
/// Only runs of the probe have these. They follow the others, as they are.
const RARE_TABLES: [Table; 2] = [Table::PartitionEvents, Table::CallProfile];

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

fn parse_tolerance(text: &str) -> Result<f64, String> {
    let percent = text
        .trim()
        .strip_suffix('%')
        .or((text == "0").then_some(text))
        .and_then(|number| number.trim().parse::<f64>().ok());
    percent.map(|percent| percent / 100.0).ok_or_else(|| "expected a percentage with its sign, such as 5%".to_owned())
}

#[derive(Serialize, Deserialize)]
struct Header {
    run: Run,
    /// In parts per million. 0 is lossless.
    tolerance: u32,
    texts: Vec<String>,
    rows: [usize; 4],
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rare_rows: Vec<(Table, usize)>,
}

/// Writes a run as one file, which `ingest` reads.
pub fn pack(lake: &Lake, options: &PackOptions) -> Result<Report> {
    let tolerance = options.tolerance.unwrap_or(0.0);
    if tolerance != 0.0 && !(0.0001..=0.5).contains(&tolerance) {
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
        let bytes = encode(lake, run, (tolerance * 1e6) as u32)?;
        let (mut upload, mut report) = (output.upload(), Report::default());
        upload.write_all(&bytes)?;
        upload.finish()?;
        report.text(format!("Packed {} into {} bytes in {output}.", run.name, bytes.len()));
        Ok(report)
    })
}

fn encode(lake: &Lake, run: &Run, tolerance: u32) -> Result<Vec<u8>> {
    let mut texts = HashMap::new();
    let mut tables: [Columns; 4] = Default::default();
    let rare_rows: Vec<(Table, usize)> = RARE_TABLES
        .into_iter()
        .filter(|table| run.files.contains_key(table))
        .map(|table| (table, run.rows(table) as usize))
        .collect();
    if let Some((table, _)) = rare_rows.first().filter(|_| tolerance > 0) {
        return Err(Error::Refused(format!("the times in {} cannot be rounded; leave out --tolerance", table.name())));
    }
    let mut rare: Vec<(Table, Columns)> = rare_rows.iter().map(|(table, _)| (*table, Columns::new())).collect();
    for (table, columns) in
        TABLES.into_iter().zip(&mut tables).chain(rare.iter_mut().map(|(table, columns)| (*table, columns)))
    {
        for field in &table.schema(&run.counters).fields()[1..] {
            let rows = lake.read_rows(run.files(table), std::slice::from_ref(&(0..u64::MAX)), &[field.name()])?;
            let values = match field.data_type() {
                DataType::Utf8 => number_texts(rows.get(field.name())?, &mut texts),
                DataType::Float64 => rows.floats(field.name())?.unary(|float| float.to_bits() as i64),
                _ => rows.integers(field.name())?,
            };
            if field.is_nullable() && values.iter().any(|value| value == Some(NULL)) {
                return Err(Error::Refused(format!("{} holds the value {NULL}, which a pack cannot", field.name())));
            }
            columns.insert(field.name().clone(), values.iter().map(|value| value.unwrap_or(NULL)).collect());
        }
    }
    relations::subtract(&mut tables, &run.counters, tolerance);
    let mut texts: Vec<(String, i64)> = texts.into_iter().collect();
    texts.sort_by_key(|(_, number)| *number);
    // The source's path is private to the machine, and its files mean nothing elsewhere.
    let described = Run { source: String::new(), files: Files::new(), ..run.clone() };
    let rows = TABLES.map(|table| run.rows(table) as usize);
    let header =
        Header { run: described, tolerance, texts: texts.into_iter().map(|(text, _)| text).collect(), rows, rare_rows };
    let mut bytes = [MAGIC.as_slice(), &VERSION.to_le_bytes()].concat();
    streams::put(&mut bytes, &serde_json::to_vec(&header).map_err(std::io::Error::from)?)?;
    for (table, columns) in TABLES.into_iter().zip(tables).chain(rare) {
        streams::put_table(&mut bytes, &columns, &relations::measures(table, &run.counters))?;
    }
    bytes.extend(xxh3_128(&bytes).to_le_bytes());
    Ok(bytes)
}

fn number_texts(column: &ArrayRef, texts: &mut HashMap<String, i64>) -> Int64Array {
    let (column, mut number) = (column.as_dictionary::<Int32Type>(), |text: Option<&str>| {
        let next = texts.len() as i64;
        *texts.entry(text.unwrap_or_default().to_owned()).or_insert(next)
    });
    let numbers: Vec<i64> = column.values().as_string::<i32>().iter().map(&mut number).collect();
    column.keys().iter().map(|key| Some(numbers[key? as usize])).collect()
}

/// A pack that has been read and checked.
pub(crate) struct Pack {
    pub run: Run,
    texts: ArrayRef,
    tables: Vec<(Table, Columns)>,
}

impl Pack {
    pub fn is_one(file: &Location) -> Result<bool> {
        if file.trace_stem().is_some() {
            return Ok(false);
        }
        let mut start = Vec::new();
        file.open()?.0.take(MAGIC.len() as u64).read_to_end(&mut start).map_err(|cause| Error::file(file, cause))?;
        Ok(start == MAGIC)
    }

    pub fn read(file: &Location) -> Result<Self> {
        let bytes = file.read(u64::MAX)?.unwrap_or_default();
        let damaged = || Error::file(file, "this pack is damaged or cut short; copy it again");
        let (content, checksum) = bytes
            .split_last_chunk::<16>()
            .filter(|(content, sum)| xxh3_128(content).to_le_bytes() == **sum)
            .ok_or_else(damaged)?;
        let (version, mut rest) =
            content.get(MAGIC.len()..).and_then(<[u8]>::split_first_chunk::<4>).ok_or_else(damaged)?;
        if u32::from_le_bytes(*version) > VERSION {
            let version = u32::from_le_bytes(*version);
            return Err(Error::file(
                file,
                format!("this pack has version {version}, and this burstlake reads up to {VERSION}; upgrade burstlake"),
            ));
        }
        let header: Header =
            streams::take(&mut rest).and_then(|json| serde_json::from_slice(&json).ok()).ok_or_else(damaged)?;
        let Header { mut run, tolerance, texts, rows, rare_rows } = header;
        let mut take = |table: Table, rows| {
            let names = table.schema(&run.counters).fields()[1..].iter().map(|field| field.name().clone()).collect();
            streams::take_table(&mut rest, names, &relations::measures(table, &run.counters), rows).ok_or_else(damaged)
        };
        let mut tables: [Columns; 4] = Default::default();
        for ((table, columns), rows) in TABLES.into_iter().zip(&mut tables).zip(rows) {
            *columns = take(table, rows)?;
        }
        let rare =
            rare_rows.into_iter().map(|(table, rows)| Ok((table, take(table, rows)?))).collect::<Result<Vec<_>>>()?;
        relations::add(&mut tables, &run.counters, tolerance);
        let earlier = 1.0 + run.pack_tolerance.unwrap_or(0.0);
        run.pack_tolerance = Some(earlier * (1.0 + f64::from(tolerance) / 1e6) - 1.0);
        if tolerance > 0 {
            run.checksum = crate::hash::checksum(u128::from_le_bytes(*checksum));
            run.duration_ns = tables[0]["end_ns"]
                .iter()
                .chain(&tables[1]["exit_ns"])
                .fold(run.duration_ns, |last, &time| last.max(time));
        }
        Ok(Self {
            run,
            texts: Arc::new(StringArray::from(texts)),
            tables: TABLES.into_iter().zip(tables).chain(rare).collect(),
        })
    }

    /// Writes the tables of `run`, which is the pack's run under its name and columns in a lake.
    pub fn write(&self, staging: &Staging, run: &Run) -> Result<Files> {
        let mut files = Files::new();
        for &(table, ref columns) in &self.tables {
            let (schema, rows) = (table.schema(&self.run.counters), columns.values().next().map_or(0, Vec::len));
            let arrays = schema.fields()[1..].iter().map(|field| self.array(field, &columns[field.name()]));
            let arrays = std::iter::once(Ok(crate::ingest::constant(&run.name, rows)))
                .chain(arrays)
                .collect::<Result<Vec<_>>>()?;
            let mut writer = staging.writer(table.schema(&run.counters))?;
            writer.write(&arrays)?;
            files.insert(table, vec![writer.finish()?]);
        }
        Ok(files)
    }

    fn array(&self, field: &Field, values: &[i64]) -> Result<ArrayRef> {
        let values = values.iter().map(|&value| (value != NULL || !field.is_nullable()).then_some(value));
        Ok(match field.data_type() {
            DataType::Utf8 => Arc::new(DictionaryArray::try_new(
                values.map(|key| Some(key? as i32)).collect::<Int32Array>(),
                self.texts.clone(),
            )?),
            DataType::Float64 => {
                Arc::new(values.map(|bits| Some(f64::from_bits(bits? as u64))).collect::<Float64Array>())
            }
            _ => Arc::new(values.collect::<Int64Array>()),
        })
    }
}
