//! Replaces parts of the expressions in a plan whose types are known.

use datafusion::common::tree_node::{Transformed, TransformedResult, TreeNode};
use datafusion::common::{DFSchema, Result};
use datafusion::logical_expr::expr_rewriter::NamePreserver;
use datafusion::logical_expr::utils::merge_schema;
use datafusion::logical_expr::{Expr, LogicalPlan};

/// Gives `change` each part, the innermost first, and the columns that it may use. It must keep the part's type. Each
/// expression keeps its name, so the nodes above stay as they are.
pub(super) fn expressions(
    plan: LogicalPlan,
    change: impl Fn(Expr, &DFSchema) -> Result<Transformed<Expr>>,
) -> Result<LogicalPlan> {
    let of_node = |node: LogicalPlan| {
        let schema = merge_schema(&node.inputs());
        let names = NamePreserver::new(&node);
        let under_its_name = |expression: Expr| {
            let name = names.save(&expression);
            let changed = expression.transform_up(|part| change(part, &schema))?;
            Ok(changed.update_data(|expression| name.restore(expression)))
        };
        node.map_expressions(|expression| match expression {
            // Each member of a `ROLLUP` is a column of its own.
            Expr::GroupingSet(_) => expression.map_children(under_its_name),
            _ => under_its_name(expression),
        })
    };
    plan.transform_up_with_subqueries(of_node).data()
}
