//! Writes rows for people, or as CSV, JSON, Parquet or an Arrow stream.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::arrow::json::writer::JsonArray;
use datafusion::arrow::{compute, csv, json};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::metadata::KeyValue;
use datafusion::parquet::file::properties::WriterProperties;

use super::cells;
use super::table::{write_table, write_vertical};
use crate::Result;
use crate::columnar::as_integers;

/// A table is aligned this many rows at a time, so that a long one needs no more memory than a short one.
const PAGE_ROWS: usize = 10_000;
/// Or fewer rows, if they hold this much text.
const PAGE_TEXT_BYTES: i64 = 8 << 20;
/// A row group of a Parquet file is held in memory until it reaches one of these.
const GROUP_ROWS: usize = 1 << 17;
const GROUP_BYTES: usize = 32 << 20;

/// How rows are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Format {
    /// Aligned columns, for people
    #[default]
    Table,
    /// With a header; NULL is an empty field
    Csv,
    /// An array with an object for each row
    Json,
    /// One Parquet file
    Parquet,
    /// A line for each value, for people
    Vertical,
    /// An Arrow IPC stream
    Arrow,
}

impl Format {
    /// What its output is called, if that has room for only one table.
    pub(crate) fn single_table(self) -> Option<&'static str> {
        match self {
            Self::Parquet => Some("a Parquet file"),
            Self::Arrow => Some("an Arrow stream"),
            Self::Table | Self::Csv | Self::Json | Self::Vertical => None,
        }
    }
}

/// Rows for people, a page at a time.
pub(crate) struct Pages<W> {
    out: W,
    is_vertical: bool,
    width: Option<usize>,
    page: Vec<RecordBatch>,
    text_bytes: i64,
    rows_before: usize,
}

impl<W: Write> Pages<W> {
    fn rows(&self) -> usize {
        self.page.iter().map(RecordBatch::num_rows).sum()
    }

    fn write_page(&mut self) -> Result<()> {
        let columns = cells::columns(&self.page)?;
        if self.is_vertical {
            write_vertical(&mut self.out, &columns, self.rows_before, self.width)?;
        } else {
            write_table(&mut self.out, &columns, self.width)?;
        }
        self.rows_before += self.rows();
        self.page.clear();
        self.text_bytes = 0;
        Ok(())
    }
}

pub(crate) enum RowWriter<W: Write + Send> {
    Pages(Pages<W>),
    Csv(Box<csv::Writer<Remembering<W>>>, Failure),
    Json(json::Writer<W, JsonArray>),
    Parquet(Box<ArrowWriter<W>>),
    Arrow(Box<StreamWriter<W>>, SchemaRef),
}

impl<W: Write + Send> RowWriter<W> {
    pub fn new(format: Format, schema: SchemaRef, out: W) -> Result<Self> {
        Self::within(None, format, schema, out)
    }

    /// Only Parquet has room for that.
    pub fn add_metadata(&mut self, key: &str, value: String) {
        if let Self::Parquet(writer) = self {
            writer.append_key_value_metadata(KeyValue::new(key.to_owned(), value));
        }
    }

    /// What is written for people then has no more than `width` characters in a line.
    pub fn within(width: Option<usize>, format: Format, schema: SchemaRef, out: W) -> Result<Self> {
        let mut writer = match format {
            Format::Table | Format::Vertical => {
                let is_vertical = format == Format::Vertical;
                Self::Pages(Pages { out, is_vertical, width, page: Vec::new(), text_bytes: 0, rows_before: 0 })
            }
            Format::Csv => {
                let failure = Failure::default();
                Self::Csv(Box::new(csv::Writer::new(Remembering { out, failure: failure.clone() })), failure)
            }
            Format::Json => Self::Json(json::WriterBuilder::new().with_explicit_nulls(true).build(out)),
            Format::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_max_row_group_row_count(Some(GROUP_ROWS))
                    .set_max_row_group_bytes(Some(GROUP_BYTES));
                let options =
                    ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
                Self::Parquet(Box::new(ArrowWriter::try_new_with_options(out, schema.clone(), options)?))
            }
            Format::Arrow => {
                let plain = with_plain_texts(&schema);
                Self::Arrow(Box::new(StreamWriter::try_new(out, &plain)?), plain)
            }
        };
        // A result with no rows still has its header.
        writer.write(&RecordBatch::new_empty(schema))?;
        Ok(writer)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Pages(pages) => {
                let is_full = pages.rows() >= PAGE_ROWS || pages.text_bytes >= PAGE_TEXT_BYTES;
                if batch.num_rows() > 0 && is_full {
                    pages.write_page()?;
                }
                pages.page.push(batch.clone());
                pages.text_bytes += text_bytes(batch)?;
            }
            Self::Csv(writer, failure) => {
                let written = writer.write(&defused(batch)?);
                crate::runtime::lock(failure).take().map_or(Ok(()), Err)?;
                written?;
            }
            Self::Json(writer) => writer.write(batch)?,
            Self::Parquet(writer) => writer.write(batch)?,
            Self::Arrow(writer, schema) => writer.write(&cast_to(batch, schema)?)?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        match self {
            Self::Pages(mut pages) => pages.write_page().map(|()| pages.out),
            Self::Csv(writer, _) => Ok(writer.into_inner().out),
            Self::Json(mut writer) => {
                writer.finish()?;
                let mut out = writer.into_inner();
                writeln!(out)?;
                Ok(out)
            }
            Self::Parquet(writer) => Ok(writer.into_inner()?),
            Self::Arrow(writer, _) => Ok(writer.into_inner()?),
        }
    }
}

fn text_bytes(batch: &RecordBatch) -> Result<i64> {
    let mut bytes = 0;
    for column in batch.columns().iter().filter(|column| column.data_type().is_string()) {
        bytes += as_integers(&length(column)?)?.iter().flatten().sum::<i64>();
    }
    Ok(bytes)
}

fn is_text(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => values.is_string(),
        other => other.is_string(),
    }
}

/// With every text as `Utf8`, which all readers of Arrow can compute with.
fn with_plain_texts(schema: &Schema) -> SchemaRef {
    let plain = |field: &Arc<Field>| {
        let data_type = if is_text(field.data_type()) { &DataType::Utf8 } else { field.data_type() };
        Field::new(field.name(), data_type.clone(), true)
    };
    Arc::new(Schema::new(schema.fields().iter().map(plain).collect::<Vec<_>>()))
}

fn cast_to(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let mut columns = Vec::new();
    for (column, field) in batch.columns().iter().zip(schema.fields()) {
        columns.push(compute::cast(column, field.data_type())?);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), columns, &options)?)
}

type Failure = Arc<std::sync::Mutex<Option<std::io::Error>>>;

/// Arrow's CSV writer turns an I/O error into text, and a closed pipe must be told from a full disk.
pub(crate) struct Remembering<W> {
    out: W,
    failure: Failure,
}

impl<W: Write> Write for Remembering<W> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let mut failure = crate::runtime::lock(&self.failure);
        if failure.is_none() {
            *failure = self.out.write_all(bytes).err();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Keeps a spreadsheet from running a text as a formula.
fn defuse(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

/// With every text defused, the names of its columns too.
fn defused(batch: &RecordBatch) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (Vec::new(), Vec::<ArrayRef>::new());
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        let column = if is_text(column.data_type()) {
            let text = compute::cast(column, &DataType::Utf8)?;
            Arc::new(text.as_string::<i32>().iter().map(|text| text.map(defuse)).collect::<StringArray>())
        } else {
            column.clone()
        };
        fields.push(Field::new(defuse(field.name()), column.data_type().clone(), true));
        columns.push(column);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}
