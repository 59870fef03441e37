//! Makes integer overflow an error. DataFusion lets it wrap around, which gives a wrong number that looks right.
//!
//! Once the types of a plan are known, its `+`, `-`, `*` and `sum` on integers are replaced by checked functions.

mod arithmetic;
mod sum;

use std::mem::take;
use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, ScalarValue, exec_datafusion_err};
use datafusion::error::DataFusionError;
use datafusion::logical_expr::{Expr, ExprSchemable, LogicalPlan, WindowFunctionDefinition, lit};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

use self::arithmetic::Checked;
use self::sum::CheckedSum;
use super::rewrite;

pub(super) fn forbid(context: &SessionContext) {
    context.add_analyzer_rule(Arc::new(NoWrapping));
}

/// A server finds the functions of a plan by their names.
pub(super) fn register(context: &SessionContext) {
    context.register_udf(Checked.into());
    for function in CheckedSum::ALL {
        context.register_udaf(function.into());
    }
}

fn overflow(what: &str) -> DataFusionError {
    exec_datafusion_err!("{what} overflows its integer type; cast a value first, as in useful_ns::DOUBLE")
}

#[derive(Debug)]
struct NoWrapping;

impl AnalyzerRule for NoWrapping {
    fn name(&self) -> &str {
        "no_wrapping"
    }

    fn analyze(&self, plan: LogicalPlan, _: &ConfigOptions) -> Result<LogicalPlan> {
        rewrite::expressions(plan, checked)
    }
}

fn checked(mut expression: Expr, schema: &DFSchema) -> Result<Transformed<Expr>> {
    let integer_type = |operand: &Expr| operand.get_type(schema).ok().filter(|data_type| data_type.is_integer());
    let is_integer_pair = |left, right| integer_type(left).is_some_and(|own| Some(own) == integer_type(right));
    let sum_of = |name: &str, arguments: &[Expr]| match arguments {
        [only] if name == "sum" => CheckedSum::of(&integer_type(only)?),
        _ => None,
    };
    match &mut expression {
        Expr::BinaryExpr(binary) => match Checked::sign(binary.op) {
            Some(sign) if is_integer_pair(&binary.left, &binary.right) => {
                expression = Checked::call(take(&mut binary.left), sign, take(&mut binary.right));
            }
            _ => return Ok(Transformed::no(expression)),
        },
        Expr::Negative(operand) if let Some(data_type) = integer_type(operand) => {
            let zero = lit(ScalarValue::new_zero(&data_type)?);
            expression = Checked::call(zero, '-', take(operand));
        }
        Expr::AggregateFunction(call) if let Some(sum) = sum_of(call.func.name(), &call.params.args) => {
            call.func = Arc::new(sum.into());
        }
        // DataFusion has no sum of distinct decimals over a window.
        Expr::WindowFunction(call) if call.params.distinct => return Ok(Transformed::no(expression)),
        Expr::WindowFunction(call) if let Some(sum) = sum_of(call.fun.name(), &call.params.args) => {
            call.fun = WindowFunctionDefinition::AggregateUDF(Arc::new(sum.into()));
        }
        _ => return Ok(Transformed::no(expression)),
    }
    Ok(Transformed::yes(expression))
}
