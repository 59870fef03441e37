//! Runs a user's statements on all lakes of a campaign.
//!
//! A statement is planned on placeholders, which have only columns. Its optimised plan shows which lakes, runs and columns it
//! needs of each. Only those are opened or computed, and take the placeholders' places.

mod columns;
pub(crate) mod efficiency;
mod needs;
mod placeholder;
mod rows;

use std::any::Any;
use std::collections::BTreeSet;
use std::ops::ControlFlow;

use datafusion::common::tree_node::Transformed;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, visit_expressions};

pub(crate) use self::columns::{Source, columns};
use self::needs::Needs;
use self::placeholder::Placeholder;
use super::statements;
use crate::engine::{Batches, Engine};
use crate::lake::{Campaign, Member};
use crate::{Result, Warning, runtime};

/// The first column of every table.
pub(crate) const LAKE: &str = "lake";
/// Stands for the columns that only the unopened lakes have. A query reads it only through `*`.
const OTHER_COLUMNS: &str = "#others";

pub(crate) struct Session<'a> {
    campaign: &'a Campaign,
    engine: Engine,
    /// Each with its lake.
    pub warnings: Vec<(&'a str, Warning)>,
}

impl<'a> Session<'a> {
    pub fn new(campaign: &'a Campaign) -> Result<Self> {
        Ok(Self { campaign, engine: Engine::scaled_out(&campaign.root)?, warnings: Vec::new() })
    }

    /// `None` for a statement that gives no rows.
    pub fn execute(&mut self, statement: &Statement) -> Result<Option<Batches>> {
        let plan = match self.of_named_lakes(statement)? {
            Some(plan) => plan,
            None => self.of_all_lakes(statement)?,
        };
        let frame = runtime::run(self.engine.context.execute_logical_plan(plan))?;
        statements::with_rows(frame, statement)?.map(Batches::of).transpose()
    }

    fn of_all_lakes(&mut self, statement: &Statement) -> Result<LogicalPlan> {
        self.declare(statement, &self.campaign.all(), None)?;
        let plan = statements::plan(&self.engine, statement, &[])?;
        // A view keeps its placeholders, so that each query of it is judged anew.
        if matches!(plan, LogicalPlan::Ddl(DdlStatement::CreateView(_))) {
            return Ok(plan);
        }
        let needs = self.needs(&plan)?;
        self.filled(plan, &needs)
    }

    /// The plan of a query that needs no more than the lakes that it names. It reads no other's manifest.
    fn of_named_lakes(&mut self, statement: &Statement) -> Result<Option<LogicalPlan>> {
        let texts = texts_in(statement);
        let named: Vec<&Member> = self.campaign.members.iter().filter(|member| texts.contains(&member.name)).collect();
        if named.is_empty() || !statements::is_query(statement) {
            return Ok(None);
        }
        self.declare(statement, &named, Some(OTHER_COLUMNS))?;
        // It may name a column that only other lakes have.
        let Ok(plan) = statements::plan(&self.engine, statement, &[]) else { return Ok(None) };
        let needs = self.needs(&plan)?;
        let needs_others = needs.iter().any(|need| {
            need.columns.contains(OTHER_COLUMNS) || need.lakes.iter().any(|(member, _)| !texts.contains(&member.name))
        });
        let shows_others = plan.schema().fields().iter().any(|field| field.name() == OTHER_COLUMNS);
        let lists_columns = self.tables_in(statement)?.is_none();
        if needs_others || shows_others || lists_columns { Ok(None) } else { self.filled(plan, &needs).map(Some) }
    }

    /// `None` if it asks what tables there are.
    fn tables_in(&self, statement: &Statement) -> Result<Option<Vec<Source>>> {
        let tables = self.engine.context.state().resolve_table_references(statement)?;
        let is_about_tables = tables.iter().any(|table| table.schema() == Some("information_schema"));
        Ok((!is_about_tables).then(|| tables.iter().filter_map(|table| Source::named(table.table())).collect()))
    }

    /// Adds a placeholder for each table of the statement, with the columns of these lakes and perhaps one more.
    fn declare(&self, statement: &Statement, members: &[&Member], extra: Option<&str>) -> Result<()> {
        for source in self.tables_in(statement)?.unwrap_or_else(Source::all) {
            let known = runtime::run(self.engine.context.table_provider(source.name())).ok();
            let is_users = known.is_some_and(|table| !(table.as_ref() as &dyn Any).is::<Placeholder>());
            if is_users {
                continue;
            }
            self.campaign.open(members)?;
            let placeholder = Placeholder::new(source, &*columns(self.campaign, members, source)?, extra);
            self.engine.prepare_for(&self.campaign.root, placeholder.schema.fields().len())?;
            self.engine.replace(source.name(), std::sync::Arc::new(placeholder))?;
        }
        Ok(())
    }

    fn needs(&mut self, plan: &LogicalPlan) -> Result<Needs<'a>> {
        let state = self.engine.context.state();
        let campaign = self.campaign;
        needs::of(plan, &state, campaign, &mut |of_lakes| {
            let needs = needs::in_scans(&of_lakes, &state, campaign)?;
            let plan = self.filled(of_lakes, &needs)?;
            Batches::of(runtime::run(self.engine.context.execute_logical_plan(plan))?)?.concatenated()
        })
    }

    /// The plan with real tables in place of its placeholders.
    fn filled(&mut self, plan: LogicalPlan, needs: &Needs<'a>) -> Result<LogicalPlan> {
        let mut tables = Vec::new();
        for need in needs {
            tables.push((&need.placeholder, rows::table(self.campaign, &self.engine, need, &mut self.warnings)?));
        }
        let fill = |step: LogicalPlan| {
            let Some((scan, placeholder)) = Placeholder::scanned_by(&step) else { return Ok(Transformed::no(step)) };
            let table = tables.iter().find(|(own, _)| *own == placeholder).map(|(_, table)| table.clone());
            placeholder.replaced(scan, table).map(Transformed::yes)
        };
        Ok(plan.transform_up_with_subqueries(fill)?.data)
    }
}

/// Those between single quotes.
fn texts_in(statement: &Statement) -> BTreeSet<String> {
    let mut texts = BTreeSet::new();
    if let Statement::Statement(inner) = statement {
        let _: ControlFlow<()> = visit_expressions(inner, |part| {
            if let ast::Expr::Value(value) = part {
                texts.extend(value.value.clone().into_string());
            }
            ControlFlow::Continue(())
        });
    }
    texts
}
