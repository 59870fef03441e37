//! Plans a query with joins that can spill. A hash join is faster, but must hold one side in memory.

use std::sync::Arc;

use datafusion::arrow::compute::SortOptions;
use datafusion::common::Result;
use datafusion::common::tree_node::{Transformed, TreeNode};
use datafusion::config::ConfigOptions;
use datafusion::execution::SessionStateBuilder;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::physical_optimizer::PhysicalOptimizerRule;
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::joins::{HashJoinExec, SortMergeJoinExec};
use datafusion::physical_plan::statistics::{StatisticsArgs, StatisticsContext};
use datafusion::prelude::DataFrame;

/// A join stays a hash join if the pool has this much for each row of the tables that one side is made from.
const AMPLE_ROW_BYTES: usize = 4096;

pub(super) fn that_spill(frame: DataFrame) -> DataFrame {
    let (state, plan) = frame.into_parts();
    let MemoryLimit::Finite(pool_bytes) = state.runtime_env().memory_pool.memory_limit() else {
        return DataFrame::new(state, plan);
    };
    let mut rules = state.physical_optimizers().to_vec();
    // The later rules add the sorts that these joins need.
    rules.insert(0, Arc::new(SortedJoins { few_rows: pool_bytes / AMPLE_ROW_BYTES }));
    DataFrame::new(SessionStateBuilder::new_from_existing(state).with_physical_optimizer_rules(rules).build(), plan)
}

#[derive(Debug)]
struct SortedJoins {
    few_rows: usize,
}

impl PhysicalOptimizerRule for SortedJoins {
    fn optimize(&self, plan: Arc<dyn ExecutionPlan>, _: &ConfigOptions) -> Result<Arc<dyn ExecutionPlan>> {
        Ok(plan.transform_up(|step| sorted(step, self.few_rows))?.data)
    }

    fn name(&self) -> &str {
        "sorted_joins"
    }

    fn schema_check(&self) -> bool {
        true
    }
}

fn sorted(plan: Arc<dyn ExecutionPlan>, few_rows: usize) -> Result<Transformed<Arc<dyn ExecutionPlan>>> {
    let Some(join) = plan.downcast_ref::<HashJoinExec>() else { return Ok(Transformed::no(plan)) };
    // Only a hash join knows what NULL means to `NOT IN`.
    if join.null_aware || reads_at_most(join.left(), few_rows)? {
        return Ok(Transformed::no(plan));
    }
    if join.join_type.supports_swap() && reads_at_most(join.right(), few_rows)? {
        return join.swap_inputs(join.mode).map(Transformed::yes);
    }
    let sorted = SortMergeJoinExec::try_new(
        join.left.clone(),
        join.right.clone(),
        join.on.clone(),
        join.filter.clone(),
        join.join_type,
        vec![SortOptions::default(); join.on.len()],
        join.null_equality,
    )?;
    Ok(Transformed::yes(Arc::new(sorted)))
}

/// Goes by the tables, because DataFusion's guesses after a filter or a join can be far too low.
fn reads_at_most(plan: &Arc<dyn ExecutionPlan>, few_rows: usize) -> Result<bool> {
    let has_many = plan.exists(|step| {
        if !step.children().is_empty() {
            return Ok(false);
        }
        let statistics = StatisticsContext::new().compute(step.as_ref(), &StatisticsArgs::new())?;
        Ok(statistics.num_rows.get_value().is_none_or(|&rows| rows > few_rows))
    })?;
    Ok(!has_many)
}
