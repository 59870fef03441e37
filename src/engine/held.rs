//! Keeps what windows and joins hold within the memory limit, where DataFusion does not.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, RecordBatch, RecordBatchOptions};
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::config::ConfigOptions;
use datafusion::execution::memory_pool::{MemoryConsumer, MemoryReservation};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::joins::HashJoinExec;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::windows::WindowAggExec;
use datafusion::physical_plan::{
    ChildrenPropertiesMode, DisplayAs, DisplayFormatType, ExecutionPlan, PhysicalExpr, PlanProperties,
    ReplaceChildrenOptions,
};
use futures::StreamExt;

/// The texts of a batch may lie in so many buffers before a join gets a copy of them instead.
const MOST_TEXT_BUFFERS: usize = 8;

#[derive(Debug)]
pub(super) struct HeldInputs;

impl PhysicalOptimizerRule for HeldInputs {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(plan.transform_up(with_held_input)?.data)
    }

    fn name(&self) -> &str {
        "held_inputs"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn with_held_input(plan: Arc<dyn ExecutionPlan>) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let prepare: Prepare = if plan.is::<WindowAggExec>() {
        counted
    } else if plan.is::<HashJoinExec>() {
        with_few_buffers
    } else {
        return Ok(Transformed::no(plan));
    };
    let mut inputs: Vec<_> = plan.children().into_iter().cloned().collect();
    inputs[0] = Arc::new(Held { input: inputs[0].clone(), prepare });
    Ok(Transformed::yes(plan.replace_children(inputs, ReplaceChildrenOptions::new(ChildrenPropertiesMode::Keep))?))
}

/// A window function that needs whole partitions holds all its input, and DataFusion neither counts nor spills that.
fn counted(batch: RecordBatch, reservation: &MemoryReservation) -> Result<RecordBatch> {
    for column in batch.columns() {
        reservation.try_grow(column.to_data().get_slice_memory_size()?)?;
    }
    Ok(batch)
}

/// Each batch that a join gives lists all the text buffers of the side that it holds. So in a chain of joins, each
/// would multiply the length of that list by the number of batches, and no pool counts these lists.
fn with_few_buffers(batch: RecordBatch, _: &MemoryReservation) -> Result<RecordBatch> {
    let compact = |column: &ArrayRef| match column.as_string_view_opt() {
        Some(texts) if texts.data_buffers().len() > MOST_TEXT_BUFFERS => Arc::new(texts.gc()),
        _ => column.clone(),
    };
    let columns = batch.columns().iter().map(compact).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    Ok(RecordBatch::try_new_with_options(batch.schema(), columns, &options)?)
}

/// The reservation lasts for as long as the rows are read from.
type Prepare = fn(RecordBatch, &MemoryReservation) -> Result<RecordBatch>;

/// Passes rows on to a step that holds them all.
#[derive(Debug)]
struct Held {
    input: Arc<dyn ExecutionPlan>,
    prepare: Prepare,
}

impl DisplayAs for Held {
    fn fmt_as(&self, _: DisplayFormatType, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

impl ExecutionPlan for Held {
    fn name(&self) -> &str {
        "HeldExec"
    }

    fn properties(&self) -> &Arc<PlanProperties> {
        self.input.properties()
    }

    fn children(&self) -> Vec<&Arc<dyn ExecutionPlan>> {
        vec![&self.input]
    }

    fn apply_expressions(
        &self,
        _: &mut dyn FnMut(&Arc<dyn PhysicalExpr>) -> Result<TreeNodeRecursion>,
    ) -> Result<TreeNodeRecursion> {
        Ok(TreeNodeRecursion::Continue)
    }

    fn with_new_children(self: Arc<Self>, mut inputs: Vec<Arc<dyn ExecutionPlan>>) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(Arc::new(Self { input: inputs.remove(0), prepare: self.prepare }))
    }

    fn execute(&self, partition: usize, context: Arc<TaskContext>) -> Result<SendableRecordBatchStream> {
        let reservation = MemoryConsumer::new("a held input").register(context.memory_pool());
        let prepare = self.prepare;
        let batches = self.input.execute(partition, context)?.map(move |batch| prepare(batch?, &reservation));
        Ok(Box::pin(RecordBatchStreamAdapter::new(self.schema(), batches)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::{Query, local_session};
    use crate::runtime::Settings;

    #[test]
    fn a_chain_of_joins_does_not_multiply_the_text_buffers() {
        const BATCHES: usize = 20;
        let engine = local_session(&Settings::default()).unwrap().with_small_sides_left();
        let rows = BATCHES * engine.context.copied_config().batch_size();
        let query = format!(
            "SELECT text FROM (SELECT value % 2 AS key, ('too long to be inline ' || value)::VARCHAR AS text FROM range({rows}))
             JOIN range(2) AS a ON a.value = key JOIN range(2) AS b ON b.value = key JOIN range(2) AS c ON c.value = key"
        );
        let batches: Vec<RecordBatch> = engine.stream(&Query::new(query)).unwrap().map(Result::unwrap).collect();
        assert_eq!(batches.iter().map(RecordBatch::num_rows).sum::<usize>(), rows);
        let most_buffers = batches.iter().map(|batch| batch.column(0).as_string_view().data_buffers().len()).max();
        assert!(most_buffers.unwrap() <= BATCHES * MOST_TEXT_BUFFERS, "{most_buffers:?}");
    }
}
