//! Keeps DataFusion from dropping a step that repeats the one before it.
//!
//! Its optimiser takes two equal projections for one, so `SELECT t + 1 AS t FROM (SELECT t + 1 AS t FROM ...)` adds
//! only 1. That is wrong only where a projection redefines a column. Each such expression gets a number, so that no two
//! are equal.

use std::mem::take;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TransformedResult};
use datafusion::common::{Column, Result};
use datafusion::logical_expr::{
    ColumnarValue, Expr, LogicalPlan, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| Signature::any(2, Volatility::Immutable));

pub(super) fn keep_apart(context: &SessionContext) {
    context.add_analyzer_rule(Arc::new(KeptApart));
}

/// A server finds the functions of a plan by their names.
pub(super) fn register(context: &SessionContext) {
    context.register_udf(Numbered.into());
}

#[derive(Debug)]
struct KeptApart;

impl AnalyzerRule for KeptApart {
    fn name(&self) -> &str {
        "redefinitions"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        let mut count = 0_u64;
        let with_numbers = |mut node: LogicalPlan| {
            let before = count;
            if let LogicalPlan::Projection(projection) = &mut node {
                for expression in &mut projection.expr {
                    let Expr::Alias(alias) = expression else { continue };
                    let column = Column::new(alias.relation.clone(), &alias.name);
                    let is_in_input = projection
                        .input
                        .schema()
                        .iter()
                        .any(|(table, field)| table == column.relation.as_ref() && *field.name() == column.name);
                    if is_in_input && alias.expr.try_as_col() != Some(&column) {
                        count += 1;
                        *alias.expr = ScalarUDF::from(Numbered).call(vec![take(&mut *alias.expr), lit(count)]);
                    }
                }
            }
            Ok(Transformed::new_transformed(node, count > before))
        };
        plan.transform_up_with_subqueries(with_numbers).data()
    }
}

/// `numbered(value, number)` is the value.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Numbered;

impl ScalarUDFImpl for Numbered {
    fn name(&self) -> &str {
        "numbered"
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        Ok(call.arg_fields[0].clone())
    }

    fn invoke_with_args(&self, mut call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        Ok(call.args.swap_remove(0))
    }
}
