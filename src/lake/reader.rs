//! Reads stored files without SQL: a range of rows, or every byte to find damage.

use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema};
use datafusion::parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions};
use datafusion::parquet::arrow::async_reader::ParquetObjectReader;
use datafusion::parquet::arrow::{ParquetRecordBatchStreamBuilder, ProjectionMask};
use datafusion::parquet::errors::ParquetError;
use futures::TryStreamExt;
use xxhash_rust::xxh3::Xxh3;

use super::{DataFile, Lake, Snapshot};
use crate::{Error, Result, progress, runtime};

impl Lake {
    /// Some columns, in the file's order, of some rows of `files` taken as one table. Text comes as dictionaries.
    pub(crate) fn read_rows(&self, files: &[DataFile], rows: Range<u64>, columns: &[&str]) -> Result<Vec<RecordBatch>> {
        let (mut batches, mut first) = (Vec::new(), 0);
        for file in files {
            let wanted = rows.start.saturating_sub(first)..rows.end.saturating_sub(first).min(file.rows);
            if !wanted.is_empty() {
                batches.extend(runtime::run(self.read_file(file, wanted, columns))?);
            }
            first += file.rows;
        }
        Ok(batches)
    }

    async fn read_file(
        &self,
        file: &DataFile,
        rows: Range<u64>,
        columns: &[&str],
    ) -> Result<Vec<RecordBatch>, ParquetError> {
        let location = self.root.child(&file.path);
        let mut reader = ParquetObjectReader::new(location.store, location.path).with_file_size(file.bytes);
        let plain = ArrowReaderMetadata::load_async(&mut reader, ArrowReaderOptions::new()).await?;
        let as_dictionary = |field: &Arc<Field>| match field.data_type() {
            DataType::Utf8 => Field::new_dictionary(field.name(), DataType::Int32, DataType::Utf8, field.is_nullable()),
            _ => field.as_ref().clone(),
        };
        let schema = Arc::new(Schema::new(plain.schema().fields().iter().map(as_dictionary).collect::<Vec<_>>()));
        let metadata =
            ArrowReaderMetadata::try_new(plain.metadata().clone(), ArrowReaderOptions::new().with_schema(schema))?;
        let mask = ProjectionMask::columns(metadata.parquet_schema(), columns.iter().copied());
        let stream = ParquetRecordBatchStreamBuilder::new_with_metadata(reader, metadata)
            .with_projection(mask)
            .with_batch_size(super::ROW_GROUP_ROWS)
            .with_offset(rows.start as usize)
            .with_limit((rows.end - rows.start) as usize);
        stream.build()?.try_collect().await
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
            if format!("xxh3:{:016x}", checksum.digest()) != file.checksum {
                return damage(file, "damaged (its checksum has changed)");
            }
        }
        Ok(None)
    }
}
