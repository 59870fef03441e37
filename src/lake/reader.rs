//! Reads ranges of rows from stored files, without SQL.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::{Array, ArrayRef, RecordBatch, RecordBatchOptions, new_null_array};
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Schema, SchemaRef};
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use datafusion::parquet::arrow::async_reader::{AsyncFileReader, ParquetRecordBatchStream};
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use futures::TryStreamExt;
use futures::future::BoxFuture;
use rustc_hash::{FxHashMap, FxHashSet};

use super::checked::CheckedFile;
use super::{DataFile, Lake, ROW_GROUP_ROWS, TableFiles, row_group_rows};
use crate::columnar::BatchExt;
use crate::runtime::{self};
use crate::{Error, Result};

/// The footer of most files that have no tail is read in one request of this size.
const FOOTER_BYTES: usize = 64 << 10;
/// The most values in a batch of a stream.
const BATCH_VALUES: usize = 1 << 20;

impl TableFiles {
    /// Its rows, in pieces that fit in memory.
    pub fn pieces(&self) -> Vec<Range<u64>> {
        let length = row_group_rows(self.schema.fields().len());
        let mut pieces = Vec::new();
        let mut first = 0;
        for file in &self.files {
            let end = first + file.rows;
            pieces.extend((first..end).step_by(length).map(|start| start..end.min(start + length as u64)));
            first = end;
        }
        pieces
    }
}

impl Lake {
    /// Those of a table's columns that are among `columns`, in its order. The ranges ascend. Text comes as dictionaries.
    pub(crate) fn read_rows(&self, table: &TableFiles, ranges: &[Range<u64>], columns: &[&str]) -> Result<RecordBatch> {
        let names: FxHashSet<&str> = columns.iter().copied().collect();
        let wanted = table.schema.fields().iter().filter(|field| names.contains(field.name().as_str()));
        let schema = with_dictionaries(wanted);
        let mut batches = Vec::new();
        let mut first_row = 0;
        for file in &table.files {
            let within = |row: u64| row.saturating_sub(first_row).min(file.rows) as usize;
            let mut own: Vec<_> = ranges.iter().map(|rows| within(rows.start)..within(rows.end)).collect();
            own.retain(|rows| !rows.is_empty());
            if !own.is_empty() {
                let rows: usize = own.iter().map(Range::len).sum();
                let selection = RowSelection::from_consecutive_ranges(own.into_iter(), file.rows as usize);
                let builder = runtime::run(self.open_rows(file, columns))?.with_batch_size(rows.min(ROW_GROUP_ROWS));
                let mut stream = builder.with_row_selection(selection).build()?;
                while let Some(batch) = runtime::run(stream.try_next())? {
                    batches.push(conformed(&without_spare_room(batch)?, &schema)?);
                }
            }
            first_row += file.rows;
        }
        Ok(concat_batches(&schema, &batches)?)
    }

    /// All rows of these columns in order, in batches that are short where the columns are many.
    pub(crate) fn stream_rows<'a>(
        &'a self,
        table: &'a TableFiles,
        columns: &'a [&'a str],
    ) -> impl Iterator<Item = Result<RecordBatch>> + 'a {
        let batch_rows = (BATCH_VALUES / columns.len().max(1)).min(ROW_GROUP_ROWS);
        let mut files = table.files.iter();
        let mut open: Option<ParquetRecordBatchStream<CheckedFile>> = None;
        let mut next = move || loop {
            if let Some(stream) = &mut open
                && let Some(batch) = runtime::run(stream.try_next())?
            {
                return Ok(Some(batch));
            }
            let Some(file) = files.next() else { return Ok(None) };
            open = Some(runtime::run(self.open_rows(file, columns))?.with_batch_size(batch_rows).build()?);
        };
        std::iter::from_fn(move || next().transpose())
    }

    pub(crate) fn read_all_rows(&self, table: &TableFiles, columns: &[&str]) -> Result<RecordBatch> {
        self.read_rows(table, std::slice::from_ref(&(0..table.rows())), columns)
    }

    /// The declared columns, and then any others that these files have, as those of a later version may.
    pub(crate) fn stored_schema(&self, declared: Option<&Schema>, files: &[DataFile]) -> Result<SchemaRef> {
        let mut fields: Vec<FieldRef> = declared.iter().flat_map(|schema| schema.fields().to_vec()).collect();
        for file in files {
            for field in runtime::run(self.footer(file))?.schema().fields() {
                if fields.iter().all(|known| known.name() != field.name()) {
                    fields.push(field.clone());
                }
            }
        }
        Ok(Arc::new(Schema::new(fields)))
    }

    /// Fails unless the file has the rows that the manifest says.
    pub(super) async fn footer(&self, file: &DataFile) -> Result<ArrowReaderMetadata> {
        let footer = ArrowReaderMetadata::load_async(&mut self.checked(file), reader_options()).await?;
        let rows = footer.metadata().file_metadata().num_rows();
        if rows as u64 != file.rows {
            let cause = format!("it has {rows} rows, and the manifest says {}; restore the manifest", file.rows);
            return Err(Error::file(self.root.child(&file.path), cause));
        }
        Ok(footer)
    }

    async fn open_rows(
        &self,
        file: &DataFile,
        columns: &[&str],
    ) -> Result<ParquetRecordBatchStreamBuilder<CheckedFile>> {
        let plain = self.footer(file).await?;
        let options = reader_options().with_schema(with_dictionaries(plain.schema().fields()));
        let metadata = ArrowReaderMetadata::try_new(plain.metadata().clone(), options)?;
        let names: FxHashSet<&str> = columns.iter().copied().collect();
        let fields = metadata.schema().fields();
        let places = (0..fields.len()).filter(|&place| names.contains(fields[place].name().as_str()));
        let mask = ProjectionMask::roots(metadata.parquet_schema(), places);
        Ok(ParquetRecordBatchStreamBuilder::new_with_metadata(self.checked(file), metadata).with_projection(mask))
    }
}

/// Parquet's own types count, and not those that another writer's Arrow had in mind.
fn reader_options() -> ArrowReaderOptions {
    ArrowReaderOptions::new().with_skip_arrow_metadata(true)
}

fn with_dictionaries<'a>(fields: impl IntoIterator<Item = &'a FieldRef>) -> SchemaRef {
    let as_dictionary = |field: &FieldRef| match field.data_type() {
        DataType::Utf8 => Field::new_dictionary(field.name(), DataType::Int32, DataType::Utf8, field.is_nullable()),
        _ => field.as_ref().clone(),
    };
    Arc::new(Schema::new(fields.into_iter().map(as_dictionary).collect::<Vec<_>>()))
}

/// Each batch comes with room for a full one, although it ends with its row group.
fn without_spare_room(batch: RecordBatch) -> Result<RecordBatch> {
    let (schema, mut columns, rows) = batch.into_parts();
    columns.iter_mut().for_each(Array::shrink_to_fit);
    Ok(RecordBatch::try_new_with_options(schema, columns, &RecordBatchOptions::new().with_row_count(Some(rows)))?)
}

/// With the columns of `schema`, and NULL for those that were added after the file was written.
fn conformed(batch: &RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let by_name: FxHashMap<&str, ArrayRef> = batch.named_columns().into_iter().collect();
    let column = |field: &FieldRef| match by_name.get(field.name().as_str()) {
        Some(column) => column.clone(),
        None => new_null_array(field.data_type(), batch.num_rows()),
    };
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(schema.clone(), schema.fields().iter().map(column).collect(), &options)?)
}

/// It comes out as [`Error::Data`], which makes a reader start again if a writer has replaced the file.
fn unreadable(cause: Error) -> ParquetError {
    ParquetError::External(Box::new(cause))
}

impl AsyncFileReader for CheckedFile {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        Box::pin(async { self.read(range).await.map_err(unreadable) })
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        Box::pin(async move { self.read_ranges(&ranges).await.map_err(unreadable) })
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        let footer_bytes = self.tail.as_ref().map_or(FOOTER_BYTES, |tail| tail.bytes as usize);
        let reader = ParquetMetaDataReader::new().with_prefetch_hint(Some(footer_bytes));
        let file_bytes = self.bytes;
        Box::pin(async move { reader.load_and_finish(self, file_bytes).await.map(Arc::new) })
    }
}
