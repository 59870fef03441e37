//! Writes one Parquet file of a table.

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_writer::ArrowWriterOptions;
use datafusion::parquet::basic::Encoding;
use datafusion::parquet::file::properties::{EnabledStatistics, WriterProperties};
use xxhash_rust::xxh3::Xxh3;

use super::DataFile;
use crate::Result;
use crate::store::{Location, Upload};

pub(crate) const ROW_GROUP_ROWS: usize = 1 << 16;

pub(crate) struct TableWriter {
    path: String,
    schema: SchemaRef,
    sink: Option<Checked>,
    writer: Option<ArrowWriter<Checked>>,
    rows: u64,
}

struct Checked {
    upload: Upload,
    checksum: Xxh3,
    bytes: u64,
}

impl Write for Checked {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        let length = self.upload.write(bytes)?;
        self.checksum.update(&bytes[..length]);
        self.bytes += length as u64;
        Ok(length)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl TableWriter {
    pub(super) fn new(root: &Location, path: String, schema: SchemaRef) -> Result<Self> {
        let sink = Checked { upload: root.child(&path).upload(), checksum: Xxh3::new(), bytes: 0 };
        Ok(Self { path, schema, sink: Some(sink), writer: None, rows: 0 })
    }

    fn start(&mut self) -> Result<&mut ArrowWriter<Checked>> {
        if let Some(sink) = self.sink.take() {
            let mut properties = WriterProperties::builder()
                .set_max_row_group_row_count(Some(ROW_GROUP_ROWS))
                .set_write_batch_size(8192)
                .set_statistics_enabled(EnabledStatistics::Chunk);
            for field in self.schema.fields() {
                if matches!(field.data_type(), DataType::Int32 | DataType::Int64) && field.name() != "signature" {
                    let path = || field.name().as_str().into();
                    properties = properties
                        .set_column_dictionary_enabled(path(), false)
                        .set_column_encoding(path(), Encoding::DELTA_BINARY_PACKED);
                }
            }
            let options = ArrowWriterOptions::new().with_properties(properties.build()).with_skip_arrow_metadata(true);
            self.writer = Some(ArrowWriter::try_new_with_options(sink, self.schema.clone(), options)?);
        }
        Ok(self.writer.as_mut().unwrap())
    }

    pub fn write(&mut self, columns: &[ArrayRef]) -> Result<()> {
        let fields = self.schema.fields().iter().zip(columns);
        let fields: Vec<Field> =
            fields.map(|(f, c)| f.as_ref().clone().with_data_type(c.data_type().clone())).collect();
        self.schema = Arc::new(Schema::new(fields));
        let batch = RecordBatch::try_new(self.schema.clone(), columns.to_vec())?;
        self.rows += batch.num_rows() as u64;
        Ok(self.start()?.write(&batch)?)
    }

    pub fn finish(mut self) -> Result<DataFile> {
        self.start()?;
        let Checked { upload, checksum, bytes } = self.writer.unwrap().into_inner()?;
        upload.finish()?;
        Ok(DataFile { path: self.path, bytes, rows: self.rows, checksum: format!("xxh3:{:016x}", checksum.digest()) })
    }
}
