//! Runs queries on one worker's tables in memory, on the calling thread.
//!
//! A merge runs the same few queries on every unit, and planning them takes as long as running them. So a plan knows only
//! the names and columns of its tables, gets their rows when it runs, and is kept for any later workspace of the thread.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;
use datafusion::catalog::streaming::StreamingTable;
use datafusion::common::internal_datafusion_err;
use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::LogicalPlan;
use datafusion::physical_plan::execution_plan::reset_plan_states;
use datafusion::physical_plan::stream::RecordBatchStreamAdapter;
use datafusion::physical_plan::streaming::PartitionStream;
use datafusion::physical_plan::{ExecutionPlan, execute_stream};
use datafusion::prelude::{SessionConfig, SessionContext, col};

use super::{Batches, Engine, Query};
use crate::Result;
use crate::runtime::{self, lock};

/// As many as a unit of a merge has. An operator takes the memory for a whole batch, however few its rows.
const BATCH_ROWS: usize = 1 << 16;
/// A thread that has kept the plans of more forgets them all.
const MAX_QUERIES: usize = 256;

thread_local! {
    /// By [`Query::identity`], one for each set of columns that its tables had.
    static PLANS: RefCell<HashMap<String, Vec<Plan>>> = RefCell::default();
}

pub(crate) struct Workspace {
    engine: Engine,
    tables: Arc<Tables>,
}

#[derive(Default)]
struct Tables(Mutex<HashMap<String, RecordBatch>>);

struct Plan {
    /// Never run itself, so it holds no rows.
    steps: Arc<dyn ExecutionPlan>,
    tables: Vec<Arc<Slot>>,
}

impl Workspace {
    pub fn new() -> Self {
        let tables = Arc::new(Tables::default());
        let mut config =
            SessionConfig::new().with_target_partitions(1).with_batch_size(BATCH_ROWS).with_extension(tables.clone());
        let optimizer = &mut config.options_mut().optimizer;
        optimizer.max_passes = 1;
        // A plan with such filters cannot be run again.
        optimizer.enable_dynamic_filter_pushdown = false;
        optimizer.enable_join_dynamic_filter_pushdown = false;
        optimizer.enable_topk_dynamic_filter_pushdown = false;
        optimizer.enable_aggregate_dynamic_filter_pushdown = false;
        Self { engine: Engine::of(SessionContext::new_with_config(config)).with_functions(), tables }
    }

    /// Makes rows the table `name`. If its first column is `id`, they must be in that order.
    pub fn set(&self, name: &str, rows: &RecordBatch) {
        lock(&self.tables.0).insert(name.to_owned(), rows.clone());
    }

    /// Lets go of every table, and so of the rows that it holds.
    pub fn release(&self) {
        lock(&self.tables.0).clear();
    }

    /// A join holds its left side and streams its right.
    pub fn collect(&self, query: &Query) -> Result<RecordBatch> {
        let identity = query.identity();
        let steps = match self.recall(&identity) {
            Some(steps) => steps,
            None => remember(identity, self.plan(query)?),
        };
        let stream = runtime::run(async { execute_stream(reset_plan_states(steps)?, self.engine.context.task_ctx()) })?;
        Batches::of_stream(stream).concatenated()
    }

    fn recall(&self, identity: &str) -> Option<Arc<dyn ExecutionPlan>> {
        let tables = lock(&self.tables.0);
        let is_filled = |slot: &Arc<Slot>| tables.get(&slot.name).is_some_and(|rows| *rows.schema_ref() == slot.schema);
        let fits = |plan: &&Plan| plan.tables.iter().all(is_filled);
        PLANS.with_borrow(|plans| Some(plans.get(identity)?.iter().find(fits)?.steps.clone()))
    }

    fn plan(&self, query: &Query) -> Result<Plan> {
        let slot = |(name, rows): (&String, &RecordBatch)| Arc::new(Slot { name: name.clone(), schema: rows.schema() });
        let slots: Vec<Arc<Slot>> = lock(&self.tables.0).iter().map(slot).collect();
        for slot in &slots {
            let mut table = StreamingTable::try_new(slot.schema.clone(), vec![slot.clone()])?;
            if slot.schema.fields().first().is_some_and(|field| field.name() == "id") {
                table = table.with_sort_order(vec![col("id").sort(true, false)]);
            }
            self.engine.replace(&slot.name, Arc::new(table))?;
        }
        let frame = self.engine.plan(query)?;
        let names = table_names(frame.logical_plan())?;
        let tables = slots.into_iter().filter(|slot| names.contains(&slot.name)).collect();
        Ok(Plan { steps: runtime::run(frame.create_physical_plan())?, tables })
    }
}

fn remember(identity: String, plan: Plan) -> Arc<dyn ExecutionPlan> {
    let steps = plan.steps.clone();
    PLANS.with_borrow_mut(|plans| {
        if plans.len() >= MAX_QUERIES {
            plans.clear();
        }
        plans.entry(identity).or_default().push(plan);
    });
    steps
}

fn table_names(plan: &LogicalPlan) -> Result<Vec<String>> {
    let mut names = Vec::new();
    plan.apply_with_subqueries(|step| {
        if let LogicalPlan::TableScan(scan) = step {
            names.push(scan.table_name.table().to_owned());
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(names)
}

/// Stands in a plan for a table of whichever workspace runs it.
#[derive(Debug)]
struct Slot {
    name: String,
    schema: SchemaRef,
}

impl PartitionStream for Slot {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, context: Arc<TaskContext>) -> SendableRecordBatchStream {
        let tables = context.session_config().get_extension::<Tables>();
        let rows = tables.and_then(|tables| lock(&tables.0).get(&self.name).cloned());
        let rows = rows.ok_or_else(|| internal_datafusion_err!("the workspace has no table {}", self.name));
        Box::pin(RecordBatchStreamAdapter::new(self.schema.clone(), futures::stream::iter([rows])))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::columnar::{BatchExt, numbered};

    #[test]
    fn a_kept_plan_reads_the_rows_and_the_columns_of_the_workspace_that_runs_it() {
        let query = Query::new("SELECT sum(b.id) AS total FROM t AS a JOIN t AS b ON a.id = b.id");
        let total = |rows: RecordBatch| {
            let workspace = Workspace::new();
            workspace.set("t", &rows);
            workspace.collect(&query).unwrap().float("total").unwrap()
        };
        let halves = numbered(2).unwrap().with("id", datafusion::arrow::array::Float64Array::from(vec![0.5, 2.0]));
        let tables = [numbered(4), numbered(5), halves, numbered(0)];
        assert_eq!(tables.map(|rows| total(rows.unwrap())), [Some(6.0), Some(10.0), Some(2.5), None]);
    }
}
