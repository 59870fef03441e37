//! Reads stored files without SQL: a range of rows, or every byte to find damage.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, RowSelection};
use datafusion::parquet::arrow::async_reader::{AsyncFileReader, ParquetRecordBatchStream};
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::parquet::errors::ParquetError;
use datafusion::parquet::file::metadata::{ParquetMetaData, ParquetMetaDataReader};
use futures::TryStreamExt;
use futures::future::BoxFuture;
use object_store::ObjectStoreExt;
use xxhash_rust::xxh3::Xxh3;

use super::{DataFile, Lake, Snapshot};
use crate::store::Location;
use crate::{Error, Result, progress, runtime};

impl Lake {
    /// Some columns of some rows of `files`, taken as one table. The ranges ascend. Text comes as dictionaries.
    pub(crate) fn read_rows(&self, files: &[DataFile], ranges: &[Range<u64>], columns: &[&str]) -> Result<RecordBatch> {
        let (mut schema, mut batches, mut first) = (None, Vec::new(), 0);
        for (index, file) in files.iter().enumerate() {
            let within = |row: u64| row.saturating_sub(first).min(file.rows) as usize;
            let wanted: Vec<_> =
                ranges.iter().map(|rows| within(rows.start)..within(rows.end)).filter(|r| !r.is_empty()).collect();
            if !wanted.is_empty() || (index + 1 == files.len() && schema.is_none()) {
                let selection = RowSelection::from_consecutive_ranges(wanted.into_iter(), file.rows as usize);
                let stream = runtime::run(self.open_rows(file, selection, columns))?;
                schema = Some(stream.schema().clone());
                batches.extend(runtime::run(stream.try_collect::<Vec<_>>())?);
            }
            first += file.rows;
        }
        let schema =
            schema.ok_or_else(|| Error::file(&self.root, "the manifest names no file for a table of a run"))?;
        Ok(concat_batches(&schema, &batches)?)
    }

    async fn open_rows(
        &self,
        file: &DataFile,
        selection: RowSelection,
        columns: &[&str],
    ) -> Result<ParquetRecordBatchStream<Stored>, ParquetError> {
        let mut reader = Stored { location: self.root.child(&file.path), bytes: file.bytes };
        let plain = ArrowReaderMetadata::load_async(&mut reader, ArrowReaderOptions::new()).await?;
        let as_dictionary = |field: &Arc<Field>| match field.data_type() {
            DataType::Utf8 => Field::new_dictionary(field.name(), DataType::Int32, DataType::Utf8, field.is_nullable()),
            _ => field.as_ref().clone(),
        };
        let schema = Arc::new(Schema::new(plain.schema().fields().iter().map(as_dictionary).collect::<Vec<_>>()));
        let metadata =
            ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))?;
        let mask = ProjectionMask::columns(metadata.parquet_schema(), columns.iter().copied());
        ParquetRecordBatchStreamBuilder::new_with_metadata(reader, metadata)
            .with_projection(mask)
            .with_batch_size(super::ROW_GROUP_ROWS)
            .with_row_selection(selection)
            .build()
    }
}

struct Stored {
    location: Location,
    bytes: u64,
}

impl Stored {
    fn failure(&self, cause: object_store::Error) -> ParquetError {
        ParquetError::General(self.location.explain(cause).to_string())
    }
}

impl AsyncFileReader for Stored {
    fn get_bytes(&mut self, range: Range<u64>) -> BoxFuture<'_, Result<Bytes, ParquetError>> {
        Box::pin(async { self.location.store.get_range(&self.location.path, range).await.map_err(|e| self.failure(e)) })
    }

    fn get_byte_ranges(&mut self, ranges: Vec<Range<u64>>) -> BoxFuture<'_, Result<Vec<Bytes>, ParquetError>> {
        Box::pin(async move {
            self.location.store.get_ranges(&self.location.path, &ranges).await.map_err(|e| self.failure(e))
        })
    }

    fn get_metadata<'a>(
        &'a mut self,
        _: Option<&'a ArrowReaderOptions>,
    ) -> BoxFuture<'a, Result<Arc<ParquetMetaData>, ParquetError>> {
        let (reader, bytes) = (ParquetMetaDataReader::new().with_prefetch_hint(Some(64 << 10)), self.bytes);
        Box::pin(async move { reader.load_and_finish(self, bytes).await.map(Arc::new) })
    }
}

impl Snapshot {
    /// The error that names the first file that is missing or is not as it was written.
    pub fn find_damage(&self) -> Result<Option<Error>> {
        let damage = |file: &DataFile, what: &str| {
            let cause = format!("this file of the lake is {what}; restore it, or ingest or merge its run again");
            Ok(Some(Error::file(self.lake.root.child(&file.path), cause)))
        };
        for (_, file) in self.manifest.all_files() {
            match self.lake.root.child(&file.path).head()? {
                None => return damage(file, "missing"),
                Some(meta) if meta.size != file.bytes => return damage(file, "damaged (its size has changed)"),
                Some(_) => {}
            }
        }
        let bar = progress::bar("checking the lake", Some(self.manifest.all_files().map(|(_, file)| file.bytes).sum()));
        let mut buffer = vec![0; 1 << 20];
        for (_, file) in self.manifest.all_files() {
            let location = self.lake.root.child(&file.path);
            let (mut content, mut checksum) = (bar.wrap_read(location.open()?.0), Xxh3::new());
            while let length @ 1.. = content.read(&mut buffer).map_err(|cause| Error::file(&location, cause))? {
                runtime::check_interrupt()?;
                checksum.update(&buffer[..length]);
            }
            if crate::hash::checksum(checksum.digest()) != file.checksum {
                return damage(file, "damaged (its checksum has changed)");
            }
        }
        Ok(None)
    }
}
