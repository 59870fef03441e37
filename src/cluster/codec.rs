//! Carries our tables to the scheduler: a lake's as lists of files, and small ones in memory as their rows.

use std::any::Any;
use std::sync::Arc;

use ballista_core::serde::BallistaLogicalExtensionCodec;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::arrow::ipc::reader::StreamReader;
use datafusion::arrow::ipc::writer::StreamWriter;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::TableReference;
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::TaskContext;
use datafusion::logical_expr::{Extension, LogicalPlan};
use datafusion_proto::logical_plan::LogicalExtensionCodec;

use crate::engine::Files;

const FILES: u8 = b'F';
const ROWS: u8 = b'R';

#[derive(Debug, Default)]
pub(super) struct Codec(BallistaLogicalExtensionCodec);

fn unreadable(cause: impl ToString) -> DataFusionError {
    DataFusionError::Execution(format!("a table cannot travel to the cluster: {}", cause.to_string()))
}

impl LogicalExtensionCodec for Codec {
    fn try_decode(&self, bytes: &[u8], inputs: &[LogicalPlan], context: &TaskContext) -> Result<Extension> {
        self.0.try_decode(bytes, inputs, context)
    }

    fn try_encode(&self, node: &Extension, bytes: &mut Vec<u8>) -> Result<()> {
        self.0.try_encode(node, bytes)
    }

    fn try_encode_table_provider(
        &self,
        name: &TableReference,
        table: Arc<dyn TableProvider>,
        bytes: &mut Vec<u8>,
    ) -> Result<()> {
        let any: &dyn Any = table.as_ref();
        if let Some(files) = any.downcast_ref::<Files>() {
            bytes.push(FILES);
            return serde_json::to_writer(bytes, &files.listing).map_err(unreadable);
        }
        let rows =
            any.downcast_ref::<MemTable>().ok_or_else(|| unreadable(format!("{name} is not one of the lake's")))?;
        bytes.push(ROWS);
        let mut writer = StreamWriter::try_new(bytes, &rows.schema())?;
        for partition in &rows.batches {
            partition.try_read().map_err(unreadable)?.iter().try_for_each(|batch| writer.write(batch))?;
        }
        Ok(writer.finish()?)
    }

    fn try_decode_table_provider(
        &self,
        bytes: &[u8],
        _: &TableReference,
        schema: SchemaRef,
        _: &TaskContext,
    ) -> Result<Arc<dyn TableProvider>> {
        match bytes {
            [FILES, json @ ..] => {
                Ok(Arc::new(Files { listing: serde_json::from_slice(json).map_err(unreadable)?, schema }))
            }
            // Each batch becomes a partition, which is what Ballista makes a task of.
            [ROWS, rows @ ..] => {
                let mut partitions =
                    StreamReader::try_new(rows, None)?.map(|batch| Ok(vec![batch?])).collect::<Result<Vec<_>>>()?;
                partitions.resize(partitions.len().max(1), Vec::new());
                Ok(Arc::new(MemTable::try_new(schema, partitions)?))
            }
            _ => Err(unreadable("the client is another version of burstlake")),
        }
    }
}
