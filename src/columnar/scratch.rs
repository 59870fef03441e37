//! Keeps rows in an unnamed temporary file, to be read again any number of times.

use std::fs::File;
use std::io::BufWriter;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;

use crate::Result;
use crate::runtime::spill::{Cursor, scratch_error};

pub(crate) struct ScratchWriter(StreamWriter<BufWriter<File>>);

#[derive(Debug)]
pub(crate) struct Scratch(Arc<File>);

impl ScratchWriter {
    pub fn new(schema: &Schema) -> Result<Self> {
        let file = tempfile::tempfile().map_err(scratch_error)?;
        StreamWriter::try_new_buffered(file, schema).map(Self).map_err(scratch_error)
    }

    pub fn write(&mut self, rows: &RecordBatch) -> Result<()> {
        self.0.write(rows).map_err(scratch_error)
    }

    pub fn finish(self) -> Result<Scratch> {
        let buffered = self.0.into_inner().map_err(scratch_error)?;
        let file = buffered.into_inner().map_err(scratch_error)?;
        Ok(Scratch(Arc::new(file)))
    }
}

impl Scratch {
    /// The batches as they were written.
    pub fn read(&self) -> Result<impl Iterator<Item = Result<RecordBatch>> + use<>> {
        let cursor = Cursor::new(self.0.clone());
        let reader = StreamReader::try_new_buffered(cursor, None).map_err(scratch_error)?;
        Ok(reader.map(|batch| batch.map_err(scratch_error)))
    }
}
