//! Keeps the plans of queries on tables in memory. A merge runs the same few on every unit, and planning them takes
//! as long as running them.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use datafusion::common::Result;
use datafusion::common::tree_node::Transformed;
use datafusion::datasource::empty::EmptyTable;
use datafusion::datasource::provider_as_source;
use datafusion::execution::session_state::SessionState;
use datafusion::logical_expr::{LogicalPlan, TableScan, TableSource};

use super::Query;

/// A thread that has kept the plans of more forgets them all.
const MAX_QUERIES: usize = 256;

thread_local! {
    /// By [`Query::identity`], one for each set of columns that its tables had. The plans read empty tables, so they keep
    /// no rows alive.
    static PLANS: RefCell<HashMap<String, Vec<LogicalPlan>>> = RefCell::default();
}

/// The optimised plan of a query, if it was kept and `table` gives tables with the columns that it was made for.
pub(super) fn recall(
    query: &Query,
    table: impl Fn(&str) -> Option<Arc<dyn TableSource>>,
) -> Result<Option<LogicalPlan>> {
    for plan in PLANS.with_borrow(|plans| plans.get(&query.identity()).cloned()).unwrap_or_default() {
        let mut fits = true;
        let plan = with_sources(plan, |scan| {
            let source = table(scan.table_name.table()).filter(|source| source.schema() == scan.source.schema());
            fits &= source.is_some();
            source.unwrap_or_else(|| scan.source.clone())
        })?;
        if fits {
            return Ok(Some(plan));
        }
    }
    Ok(None)
}

/// Optimises the plan of a query, and keeps it.
pub(super) fn keep(query: &Query, plan: &LogicalPlan, state: &SessionState) -> Result<LogicalPlan> {
    let plan = state.optimize(plan)?;
    let emptied =
        with_sources(plan.clone(), |scan| provider_as_source(Arc::new(EmptyTable::new(scan.source.schema()))))?;
    PLANS.with_borrow_mut(|plans| {
        if plans.len() >= MAX_QUERIES {
            plans.clear();
        }
        plans.entry(query.identity()).or_default().push(emptied);
    });
    Ok(plan)
}

fn with_sources(plan: LogicalPlan, mut source: impl FnMut(&TableScan) -> Arc<dyn TableSource>) -> Result<LogicalPlan> {
    let replaced = plan.transform_up_with_subqueries(|node| match node {
        LogicalPlan::TableScan(mut scan) => {
            scan.source = source(&scan);
            Ok(Transformed::yes(LogicalPlan::TableScan(scan)))
        }
        other => Ok(Transformed::no(other)),
    });
    Ok(replaced?.data)
}
