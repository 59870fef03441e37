//! Finds the disputed counters whose merged values a query reads, by itself or through any view.

use datafusion::common::tree_node::TreeNodeRecursion;
use datafusion::logical_expr::{LogicalPlan, TableScan};
use datafusion::prelude::DataFrame;

use crate::Result;
use crate::lake::{Disputes, Manifest, Table};

/// The name under which views read the merged run, or the base alone if the merge is stale.
const SUBJECT: &str = "subject";

pub(super) fn of(query: &DataFrame, manifest: &Manifest) -> Result<Disputes> {
    let disputes = manifest.disputes();
    if disputes.is_empty() {
        return Ok(disputes);
    }
    let is_current = manifest.staleness().is_none();
    let is_of_merged = |scan: &TableScan| {
        let table = scan.table_name.table();
        table == Table::Merged.name() || (table == SUBJECT && is_current)
    };
    // Only the optimised plan has dropped the columns that the result does not depend on.
    let plan = query.clone().into_optimized_plan()?;
    let mut columns: Vec<String> = Vec::new();
    plan.apply_with_subqueries(|step| {
        if let LogicalPlan::TableScan(scan) = step
            && is_of_merged(scan)
        {
            columns.extend(scan.projected_schema.fields().iter().map(|field| field.name().clone()));
            columns.extend(scan.filters.iter().flat_map(|filter| filter.column_refs()).map(|used| used.name.clone()));
        }
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(disputes.only(|disputed| columns.iter().any(|column| column == disputed)))
}
