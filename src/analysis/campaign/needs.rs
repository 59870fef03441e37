//! Finds the lakes, runs and columns that a query needs. DataFusion's optimiser decides which filters reach a table.

use std::collections::BTreeSet;

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::common::tree_node::{Transformed, TreeNodeRecursion};
use datafusion::common::{DFSchema, NullEquality, ScalarValue};
use datafusion::error::DataFusionError;
use datafusion::execution::SessionState;
use datafusion::logical_expr::expr_rewriter::unnormalize_col;
use datafusion::logical_expr::{Expr, Join, JoinType, LogicalPlan, LogicalPlanBuilder, TableScan, lit};

use super::placeholder::Placeholder;
use super::{LAKE, Source};
use crate::Result;
use crate::analysis::views::View;
use crate::columnar::names;
use crate::lake::{Campaign, Member};

const RUN: &str = "run";

/// What a query needs of one table.
pub(super) struct Need<'a> {
    pub placeholder: Placeholder,
    pub columns: BTreeSet<String>,
    /// Each with the filters of the scans that need it.
    pub lakes: Vec<(&'a Member, Vec<Vec<Expr>>)>,
}

pub(super) type Needs<'a> = Vec<Need<'a>>;

/// `run` gives the rows of an optimised plan that reads only `lakes`.
pub(super) fn of<'a>(
    plan: &LogicalPlan,
    state: &SessionState,
    campaign: &'a Campaign,
    run: &mut dyn FnMut(LogicalPlan) -> Result<RecordBatch>,
) -> Result<Needs<'a>> {
    let plan = match plan {
        LogicalPlan::Explain(explain) => &explain.plan,
        LogicalPlan::Analyze(analyze) => &analyze.input,
        LogicalPlan::Ddl(_) | LogicalPlan::Statement(_) => match plan.inputs().first() {
            Some(query) => *query,
            None => return Ok(Needs::new()),
        },
        other => other,
    };
    let narrow = |step| match step {
        LogicalPlan::Join(join) => with_known_lakes(join, run).map_err(|cause| DataFusionError::External(cause.into())),
        other => Ok(Transformed::no(other)),
    };
    let narrowed = state.optimize(plan)?.transform_up_with_subqueries(narrow)?;
    if !narrowed.transformed {
        return in_scans(&narrowed.data, state, campaign);
    }
    in_scans(&state.optimizer().optimize(narrowed.data, state, |_, _| {})?, state, campaign)
}

/// A join with a part of `lakes`, as by a label, gets a filter on its other side that names those lakes.
fn with_known_lakes(
    mut join: Join,
    run: &mut dyn FnMut(LogicalPlan) -> Result<RecordBatch>,
) -> Result<Transformed<LogicalPlan>> {
    let keeps_only_pairs = matches!(join.join_type, JoinType::Inner | JoinType::LeftSemi | JoinType::RightSemi);
    let filters_right = (keeps_only_pairs || join.join_type == JoinType::Left) && reads_only_lakes(&join.left)?;
    let filters_left = (keeps_only_pairs || join.join_type == JoinType::Right) && reads_only_lakes(&join.right)?;
    let (known, other) = if filters_right { (&join.left, &mut join.right) } else { (&join.right, &mut join.left) };
    let keys = join.on.iter().map(|(left, right)| if filters_right { (left, right) } else { (right, left) });
    let mut keys = keys.filter(|(_, own)| own.column_refs().iter().any(|column| column.name == LAKE));
    let can_filter = filters_left != filters_right && join.null_equality == NullEquality::NullEqualsNothing;
    let Some((known_key, own_key)) = keys.next().filter(|_| can_filter) else {
        return Ok(Transformed::no(LogicalPlan::Join(join)));
    };
    let found = run(LogicalPlanBuilder::from(known.clone()).project([known_key.clone()])?.build()?)?;
    let values = (0..found.num_rows()).map(|row| ScalarValue::try_from_array(found.column(0), row).map(lit));
    let filter = own_key.clone().in_list(values.collect::<Result<_, _>>()?, false);
    *other = LogicalPlanBuilder::from(other.clone()).filter(filter)?.build()?.into();
    Ok(Transformed::yes(LogicalPlan::Join(join)))
}

/// Whether it can be run ahead of its query, and gives the same rows then.
fn reads_only_lakes(plan: &LogicalPlan) -> Result<bool> {
    let (mut has_lakes, mut has_more) = (false, false);
    plan.apply_with_subqueries(|step| {
        let is_lakes = Placeholder::scanned_by(step).is_some_and(|(_, own)| own.source == Source::View(View::Lakes));
        has_lakes |= is_lakes;
        has_more |= matches!(step, LogicalPlan::TableScan(_)) && !is_lakes;
        has_more |= step.contains_outer_reference() || step.expressions().iter().any(Expr::is_volatile);
        Ok(TreeNodeRecursion::Continue)
    })?;
    Ok(has_lakes && !has_more)
}

/// Of an optimised plan.
pub(super) fn in_scans<'a>(plan: &LogicalPlan, state: &SessionState, campaign: &'a Campaign) -> Result<Needs<'a>> {
    let mut scans: Vec<(TableScan, Placeholder)> = Vec::new();
    plan.apply_with_subqueries(|step| {
        scans.extend(Placeholder::scanned_by(step).map(|(scan, own)| (scan.clone(), own.clone())));
        Ok(TreeNodeRecursion::Continue)
    })?;
    let all_names: Vec<&str> = campaign.members.iter().map(|member| member.name.as_str()).collect();
    let mut needs = Needs::new();
    for (scan, placeholder) in scans {
        let passes = passing(&scan.filters, &placeholder, &[(LAKE, &all_names)], state)?;
        let place = needs.iter().position(|need| need.placeholder == placeholder).unwrap_or_else(|| {
            let lakes = campaign.members.iter().map(|member| (member, Vec::new())).collect();
            needs.push(Need { placeholder, columns: BTreeSet::new(), lakes });
            needs.len() - 1
        });
        let Need { columns, lakes, .. } = &mut needs[place];
        columns.extend(scan.projected_schema.fields().iter().map(|field| field.name().clone()));
        for ((_, filters), _) in lakes.iter_mut().zip(passes).filter(|(_, passes)| *passes) {
            filters.push(scan.filters.clone());
        }
    }
    needs.iter_mut().for_each(|need| need.lakes.retain(|(_, filters)| !filters.is_empty()));
    Ok(needs)
}

impl Need<'_> {
    /// Whether each of a lake's runs passes the filters of any of its scans.
    pub fn of_runs(&self, lake: &str, runs: &[&str], scans: &[Vec<Expr>], state: &SessionState) -> Result<Vec<bool>> {
        let mut is_needed = vec![false; runs.len()];
        for filters in scans {
            let passes = passing(filters, &self.placeholder, &[(LAKE, &vec![lake; runs.len()]), (RUN, runs)], state)?;
            is_needed.iter_mut().zip(passes).for_each(|(is_needed, passes)| *is_needed |= passes);
        }
        Ok(is_needed)
    }
}

/// Whether each row of these columns passes those of the filters that need no other column.
fn passing(
    filters: &[Expr],
    table: &Placeholder,
    known: &[(&str, &[&str])],
    state: &SessionState,
) -> Result<Vec<bool>> {
    let mut columns = Vec::new();
    for (name, values) in known {
        columns.push((name, cast(&names(values), table.schema.field_with_name(name)?.data_type())?));
    }
    let rows = RecordBatch::try_from_iter(columns)?;
    let schema = DFSchema::try_from(rows.schema())?;
    let mut passes = vec![true; rows.num_rows()];
    for filter in filters.iter().filter(|filter| !filter.is_volatile()) {
        // One with another column or a subquery cannot be planned. One that fails may hold for no row that the query meets.
        let test = state.create_physical_expr(unnormalize_col(filter.clone()), &schema);
        let Ok(results) = test.and_then(|test| test.evaluate(&rows)?.into_array(rows.num_rows())) else { continue };
        let results = results.as_boolean_opt().into_iter().flatten();
        passes.iter_mut().zip(results).for_each(|(passes, result)| *passes &= result == Some(true));
    }
    Ok(passes)
}
