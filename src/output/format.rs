//! Writes rows as an aligned table, CSV, JSON or Parquet.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, RecordBatch, RecordBatchOptions, StringArray};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::arrow::json::writer::JsonArray;
use datafusion::arrow::util::display::FormatOptions;
use datafusion::arrow::util::pretty::pretty_format_batches_with_options;
use datafusion::arrow::{compute, csv, json};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::basic::Compression;
use datafusion::parquet::file::properties::WriterProperties;

use crate::Result;
use crate::runtime::printable;

/// A table is aligned this many rows at a time, so that a long one needs no more memory than a short one.
const PAGE_ROWS: usize = 10_000;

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
}

pub(crate) enum RowWriter<W: Write + Send> {
    Table { out: W, page: Vec<RecordBatch> },
    Csv(Box<csv::Writer<Remembering<W>>>, Failure),
    Json(json::Writer<W, JsonArray>),
    Parquet(Box<ArrowWriter<W>>),
}

impl<W: Write + Send> RowWriter<W> {
    pub fn new(format: Format, schema: SchemaRef, out: W) -> Result<Self> {
        let mut writer = match format {
            Format::Table => Self::Table { out, page: Vec::new() },
            Format::Csv => {
                let failure = Failure::default();
                Self::Csv(Box::new(csv::Writer::new(Remembering { out, failure: failure.clone() })), failure)
            }
            Format::Json => Self::Json(json::WriterBuilder::new().with_explicit_nulls(true).build(out)),
            Format::Parquet => {
                let properties = WriterProperties::builder()
                    .set_compression(Compression::SNAPPY)
                    .set_max_row_group_row_count(Some(1 << 17));
                let options =
                    ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
                Self::Parquet(Box::new(ArrowWriter::try_new_with_options(out, schema.clone(), options)?))
            }
        };
        // A result with no rows still has its header.
        writer.write(&RecordBatch::new_empty(schema))?;
        Ok(writer)
    }

    pub fn write(&mut self, batch: &RecordBatch) -> Result<()> {
        match self {
            Self::Table { out, page } => {
                if batch.num_rows() > 0 && page.iter().map(RecordBatch::num_rows).sum::<usize>() >= PAGE_ROWS {
                    write_page(out, &std::mem::take(page))?;
                }
                page.push(map_text(batch, printable)?);
            }
            Self::Csv(writer, failure) => {
                let written = writer.write(&map_text(batch, defuse)?);
                crate::runtime::lock(failure).take().map_or(Ok(()), Err)?;
                written?;
            }
            Self::Json(writer) => writer.write(batch)?,
            Self::Parquet(writer) => writer.write(batch)?,
        }
        Ok(())
    }

    pub fn finish(self) -> Result<W> {
        match self {
            Self::Table { mut out, page } => write_page(&mut out, &page).map(|()| out),
            Self::Csv(writer, _) => Ok(writer.into_inner().out),
            Self::Json(mut writer) => {
                writer.finish()?;
                let mut out = writer.into_inner();
                writeln!(out)?;
                Ok(out)
            }
            Self::Parquet(writer) => Ok(writer.into_inner()?),
        }
    }
}

fn write_page(out: &mut impl Write, page: &[RecordBatch]) -> Result<()> {
    Ok(writeln!(out, "{}", pretty_format_batches_with_options(page, &FormatOptions::new().with_null("NULL"))?)?)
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

/// Applies `change` to every text of a batch, the names of its columns too.
fn map_text(batch: &RecordBatch, change: fn(&str) -> String) -> Result<RecordBatch> {
    let (mut fields, mut columns) = (Vec::new(), Vec::<ArrayRef>::new());
    for (field, column) in batch.schema().fields().iter().zip(batch.columns()) {
        let values = if let DataType::Dictionary(_, values) = column.data_type() { values } else { column.data_type() };
        let column = if values.is_string() {
            let text = compute::cast(column, &DataType::Utf8)?;
            Arc::new(text.as_string::<i32>().iter().map(|text| text.map(change)).collect::<StringArray>())
        } else {
            column.clone()
        };
        fields.push(Field::new(change(field.name()), column.data_type().clone(), true));
        columns.push(column);
    }
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
}
