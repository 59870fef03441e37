//! The result of a query, as it is computed. A query that runs out of memory starts again with joins that spill.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::compute::concat_batches;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::execution::SendableRecordBatchStream;
use datafusion::physical_plan::{EmptyRecordBatchStream, execute_stream};
use datafusion::prelude::DataFrame;
use futures::TryStreamExt;

use super::{joins, texts};
use crate::{Result, runtime};

pub(crate) struct Batches {
    stream: SendableRecordBatchStream,
    /// The query, for as long as it can be started again.
    frame: Option<DataFrame>,
}

fn start(frame: DataFrame) -> Result<SendableRecordBatchStream> {
    let (mut state, plan) = frame.into_parts();
    runtime::run(async {
        let plan = state.optimize(&plan)?;
        texts::fit_batches(&mut state, &plan)?;
        let steps = state.query_planner().create_physical_plan(&plan, &state).await?;
        execute_stream(steps, state.task_ctx())
    })
}

impl Batches {
    pub fn of(frame: DataFrame) -> Result<Self> {
        let stream = start(frame.clone())?;
        Ok(Self { stream, frame: Some(frame) })
    }

    /// Of kept rows, in their order. Several partitions would each take some of the batches, and mix them.
    pub fn in_order(kept: DataFrame) -> Result<Self> {
        let (mut state, plan) = kept.into_parts();
        state.config_mut().options_mut().execution.target_partitions = 1;
        Self::of(DataFrame::new(state, plan))
    }

    /// Of a query that has only one attempt.
    pub(super) fn of_stream(stream: SendableRecordBatchStream) -> Self {
        Self { stream, frame: None }
    }

    pub fn schema(&self) -> SchemaRef {
        self.stream.schema()
    }

    pub fn concatenated(mut self) -> Result<RecordBatch> {
        let batches: Vec<RecordBatch> = self.attempt(|batches| batches.collect())?;
        Ok(concat_batches(&self.schema(), &batches)?)
    }

    /// Lets `read` take batches. If it is called a second time, it gets them from the start.
    pub(super) fn attempt<T>(&mut self, read: impl Fn(&mut Self) -> Result<T>) -> Result<T> {
        let Some(frame) = self.frame.take() else { return read(self) };
        let outcome = read(self);
        if !matches!(outcome, Err(crate::Error::OutOfMemory { .. })) {
            return outcome;
        }
        // The first attempt gives its memory back before the second starts.
        self.stream = Box::pin(EmptyRecordBatchStream::new(self.schema()));
        self.stream = start(joins::that_spill(frame))?;
        read(self)
    }
}

impl Iterator for Batches {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        self.attempt(|batches| runtime::run(batches.stream.try_next())).transpose()
    }
}
