//! Keeps rows that several queries read: in memory if they are few, and else in a temporary file.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::MemTable;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::error::DataFusionError;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::prelude::DataFrame;
use futures::{TryStreamExt, stream};

use super::{Batches, Engine};
use crate::Result;
use crate::columnar::{Scratch, ScratchWriter};

impl Engine {
    /// Runs a query once.
    pub fn keep(&self, frame: DataFrame) -> Result<DataFrame> {
        Batches::of(frame)?.attempt(|batches| self.keep_batches(batches.schema(), batches))
    }

    pub fn keep_batches(
        &self,
        schema: SchemaRef,
        mut batches: impl Iterator<Item = Result<RecordBatch>>,
    ) -> Result<DataFrame> {
        let mut held = Vec::new();
        let mut held_bytes = 0;
        while held_bytes <= self.table_bytes {
            let Some(batch) = batches.next().transpose()? else {
                return Ok(self.context.read_table(Arc::new(MemTable::try_new(schema, vec![held])?))?);
            };
            held_bytes += batch.get_array_memory_size();
            held.push(batch);
        }
        let batch_rows = self.context.copied_config().batch_size();
        let mut writer = ScratchWriter::new(&schema)?;
        for batch in held.into_iter().map(Ok).chain(batches) {
            let batch = batch?;
            for start in (0..batch.num_rows()).step_by(batch_rows) {
                writer.write(&batch.slice(start, batch_rows.min(batch.num_rows() - start)))?;
            }
        }
        let file = Arc::new(Spilled { schema: schema.clone(), rows: writer.finish()? });
        Ok(self.context.read_table(Arc::new(StreamingTable::try_new(schema, vec![file])?))?)
    }
}

#[derive(Debug)]
struct Spilled {
    schema: SchemaRef,
    rows: Scratch,
}

impl PartitionStream for Spilled {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let opened = self.rows.read().map(stream::iter);
        let batches = stream::iter([opened]).try_flatten().map_err(|cause| DataFusionError::External(cause.into()));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), batches))
    }
}
