//! Holds the texts that a query makes to the memory limit, which DataFusion applies only to operators.
//!
//! A call that can make a text grow first works out the length of its result, and fails if that is beyond its share.

mod aggregate;
mod joined;
mod lengths;
mod limited;

use std::sync::Arc;

use datafusion::common::config::ConfigOptions;
use datafusion::common::tree_node::{Transformed, TreeNode, TreeNodeRecursion};
use datafusion::common::{DFSchema, Result};
use datafusion::execution::SessionState;
use datafusion::execution::memory_pool::MemoryLimit;
use datafusion::logical_expr::{Expr, LogicalPlan, WindowFunctionDefinition};
use datafusion::optimizer::AnalyzerRule;
use datafusion::prelude::SessionContext;

use self::aggregate::LimitedAggregate;
use self::joined::Joined;
use self::lengths::Growth;
use self::limited::{Limited, Share};
use super::rewrite;
use crate::runtime::Settings;

/// The calls that run at one time share one of so many parts of the memory, since a result is copied on its way out.
const MEMORY_PARTS: u64 = 4;
/// Under any limit, there is room for the texts of our own analyses.
const MIN_BYTES: u64 = 8 << 20;
/// Even a lone call gets no more than if there were so many.
const MIN_CALLS: u64 = 4;
const MAX_BATCH_BYTES: u64 = 1 << 30;
/// A constant of more bytes than this is long.
const SHORT_BYTES: usize = 256;
/// The copies of long constants, one for each row of a batch, may take one of so many parts of the pool.
const POOL_PARTS: usize = 8;

pub(super) fn limit(context: &SessionContext, memory_bytes: u64) {
    context.add_analyzer_rule(Arc::new(Budget::of(memory_bytes)));
}

/// A server finds the functions of a plan by their names.
pub(super) fn register(context: &SessionContext) {
    context.register_udf(Joined.into());
}

/// Limits the functions themselves, where the plans that will call them are not known.
pub(super) fn limit_by_name(context: &SessionContext, settings: &Settings) {
    let share = Budget::of(settings.memory_bytes()).share(settings.thread_count(), None);
    for function in context.state().scalar_functions().values() {
        if let Some(growth) = Growth::of(function.name()) {
            context.register_udf(Limited { function: function.clone(), growth, share }.into());
        }
    }
}

/// Shortens the batches of an optimised plan so that each of their rows can have a copy of its long constants.
pub(super) fn fit_batches(state: &mut SessionState, plan: &LogicalPlan) -> Result<()> {
    let MemoryLimit::Finite(pool_bytes) = state.runtime_env().memory_pool.memory_limit() else { return Ok(()) };
    let long_bytes = |part: &Expr| match part {
        Expr::Literal(value, _) if value.size() > SHORT_BYTES => value.size(),
        _ => 0,
    };
    let row_bytes: usize = sum_by_node(plan, long_bytes)?.iter().sum();
    let config = state.config_mut();
    let batch_bytes = pool_bytes / POOL_PARTS / config.target_partitions();
    if let Some(rows) = batch_bytes.checked_div(row_bytes) {
        *config = config.clone().with_batch_size(rows.clamp(1, config.batch_size()));
    }
    Ok(())
}

/// For each node of a plan, the sum over all parts of its expressions.
fn sum_by_node(plan: &LogicalPlan, measure: impl Fn(&Expr) -> usize) -> Result<Vec<usize>> {
    let mut sums = Vec::new();
    plan.apply_with_subqueries(|node| {
        let mut sum = 0;
        node.apply_expressions(|expression| {
            expression.apply(|part| {
                sum += measure(part);
                Ok(TreeNodeRecursion::Continue)
            })
        })?;
        sums.push(sum);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(sums)
}

/// The memory for the texts of one query.
#[derive(Debug)]
struct Budget {
    bytes: u64,
}

impl Budget {
    fn of(memory_bytes: u64) -> Self {
        Self { bytes: (memory_bytes / MEMORY_PARTS).max(MIN_BYTES) }
    }

    /// For one of so many calls at a time, if one of its texts may later be copied into so many rows.
    fn share(&self, calls: usize, copies: Option<usize>) -> Share {
        let batch_bytes = (self.bytes / (calls as u64).max(MIN_CALLS)).min(MAX_BATCH_BYTES);
        let row_bytes = copies.map_or(batch_bytes, |rows| self.bytes.min(MAX_BATCH_BYTES) / rows as u64);
        Share { batch_bytes, row_bytes }
    }
}

impl AnalyzerRule for Budget {
    fn name(&self) -> &str {
        "limited_texts"
    }

    fn analyze(&self, plan: LogicalPlan, config: &ConfigOptions) -> Result<LogicalPlan> {
        let calls @ 1.. = most_calls(&plan)? else { return Ok(plan) };
        let copies = copies_texts(&plan)?.then(|| config.execution.batch_size.get());
        let share = self.share(calls * config.execution.target_partitions, copies);
        rewrite::expressions(plan, |part, schema| match part {
            Expr::AggregateFunction(_) | Expr::WindowFunction(_) if copies.is_some() => {
                Ok(limited_aggregate(part, share))
            }
            _ => Ok(limited(part, schema, share)),
        })
    }
}

/// The most calls that make a text grow in any one node.
fn most_calls(plan: &LogicalPlan) -> Result<usize> {
    let calls_by_node = sum_by_node(plan, |part| usize::from(is_growing_call(part)))?;
    Ok(calls_by_node.into_iter().max().unwrap_or(0))
}

/// A chain of `||` is one call.
fn is_growing_call(part: &Expr) -> bool {
    match part {
        Expr::ScalarFunction(call) => Growth::of(call.name()).is_some(),
        Expr::AggregateFunction(call) => call.func.name() == aggregate::NAME,
        Expr::WindowFunction(call) => call.fun.name() == aggregate::NAME,
        _ => Joined::operands(part).is_some_and(|(left, _)| Joined::operands(left).is_none()),
    }
}

/// Whether a text that was made for one row can end up in every row of a batch.
fn copies_texts(plan: &LogicalPlan) -> Result<bool> {
    let outcome = plan.apply_with_subqueries(|node| {
        if !matches!(node, LogicalPlan::Join(_) | LogicalPlan::Window(_) | LogicalPlan::Subquery(_)) {
            return Ok(TreeNodeRecursion::Continue);
        }
        Ok(if most_calls(node)? > 0 { TreeNodeRecursion::Stop } else { TreeNodeRecursion::Jump })
    })?;
    Ok(outcome == TreeNodeRecursion::Stop)
}

fn limited(part: Expr, schema: &DFSchema, share: Share) -> Transformed<Expr> {
    let mut part = Joined::in_place_of_operator(part, schema);
    if let Expr::ScalarFunction(call) = &mut part.data
        && let Some(growth) = Growth::of(call.name())
        && call.func.inner().downcast_ref::<Limited>().is_none()
    {
        call.func = Arc::new(Limited { function: call.func.clone(), growth, share }.into());
        part.transformed = true;
    }
    part
}

fn limited_aggregate(mut part: Expr, share: Share) -> Transformed<Expr> {
    let function = match &mut part {
        Expr::AggregateFunction(call) => Some(&mut call.func),
        Expr::WindowFunction(call) => match &mut call.fun {
            WindowFunctionDefinition::AggregateUDF(function) => Some(function),
            WindowFunctionDefinition::WindowUDF(_) => None,
        },
        _ => None,
    };
    let Some(function) = function.filter(|function| function.name() == aggregate::NAME) else {
        return Transformed::no(part);
    };
    *function = Arc::new(LimitedAggregate { function: function.clone(), row_bytes: share.row_bytes }.into());
    Transformed::yes(part)
}
