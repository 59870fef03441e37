//! A user's SQL expression over the merged bursts: which columns it names, and its place in a query.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use datafusion::sql::parser::Statement;
use datafusion::sql::sqlparser::ast::{self, Expr, Ident, visit_expressions, visit_expressions_mut, visit_relations};

use crate::Result;
use crate::analysis::statements;
use crate::analysis::views::View;
use crate::engine::Query;

/// The views with a row for each burst. Their columns stand beside those of `merged`.
const BESIDE: [View; 3] = [View::Metrics, View::Clusters, View::Iterations];

#[derive(Clone)]
pub(super) struct Expression(Expr);

impl Expression {
    pub fn parse(text: &str) -> Result<Self> {
        let mut expression = Self(statements::parse_expression(text)?);
        let tables = expression.tables();
        let is_beside = |table: &Ident| {
            let name = normalised(table);
            !tables.contains(&name) && View::named(&name).is_some_and(|view| BESIDE.contains(&view))
        };
        let _: ControlFlow<()> = visit_expressions_mut(&mut expression.0, |part| {
            if let Expr::CompoundIdentifier(names) = part
                && let [table, column] = names.as_slice()
                && is_beside(table)
            {
                *part = Expr::Identifier(column.clone());
            }
            ControlFlow::Continue(())
        });
        Ok(expression)
    }

    /// The names of the columns in it, of whichever table.
    pub fn columns(&self) -> BTreeSet<String> {
        let mut columns = BTreeSet::new();
        let _: ControlFlow<()> = visit_expressions(&self.0, |part| {
            match part {
                Expr::Identifier(name) => columns.extend([normalised(name)]),
                Expr::CompoundIdentifier(names) => columns.extend(names.last().map(normalised)),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        columns
    }

    /// The tables that its subqueries read.
    pub fn tables(&self) -> BTreeSet<String> {
        let mut tables = BTreeSet::new();
        let _: ControlFlow<()> = visit_relations(&self.0, |table| {
            tables.extend(table.0.last().and_then(|name| name.as_ident()).map(normalised));
            ControlFlow::Continue(())
        });
        tables
    }
}

/// The query, with each expression in the place of its `$name`. It goes in parsed, so it cannot reach outside.
pub(super) fn placed_in(query: &Query, expressions: &[(&str, &Expression)]) -> Result<Statement> {
    let mut statement = statements::parse(&query.text())?.remove(0);
    if let Statement::Statement(inner) = &mut statement {
        let _: ControlFlow<()> = visit_expressions_mut(inner, |part| {
            if let Expr::Value(value) = part
                && let ast::Value::Placeholder(wanted) = &value.value
                && let Some((_, expression)) = expressions.iter().find(|(name, _)| name == wanted)
            {
                *part = Expr::Nested(Box::new(expression.0.clone()));
            }
            ControlFlow::Continue(())
        });
    }
    Ok(statement)
}

/// SQL folds a name to lower case, unless it is quoted.
fn normalised(name: &Ident) -> String {
    if name.quote_style.is_some() { name.value.clone() } else { name.value.to_lowercase() }
}
