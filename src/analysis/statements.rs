//! Runs a user's statements on a lake's tables and views.

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::prelude::{DataFrame, col, lit};
use datafusion::sql::parser::{DFParser, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::disputed_reads;
use super::views::{self, View};
use crate::engine::{Batches, Engine, check_nesting};
use crate::lake::{Run, Snapshot, Table};
use crate::runtime::{self, unknown_name};
use crate::{Error, Result, Warning};

pub(crate) fn parse(script: &str) -> Result<Vec<Statement>> {
    let statements: Vec<Statement> = parser(script)?.parse_statements()?.into();
    if statements.is_empty() {
        return Err(Error::Refused("the query is empty".to_owned()));
    }
    Ok(statements)
}

/// One expression, and nothing after it but a name.
pub(crate) fn parse_expression(text: &str) -> Result<ast::Expr> {
    Ok(parser(text)?.parse_into_expr()?.expr)
}

fn parser(text: &str) -> Result<DFParser<'static>> {
    let mut tokenizer = Tokenizer::new(&GenericDialect, text.trim_start_matches('\u{feff}'));
    let mut tokens =
        tokenizer.tokenize_with_location().map_err(|cause| DataFusionError::from(ParserError::from(cause)))?;
    check_nesting(tokens.iter().map(|token| &token.token))?;
    for token in &mut tokens {
        // It is a column of `clusters`, and DataFusion has no use for Hive's CLUSTER BY.
        if let Token::Word(word) = &mut token.token
            && word.keyword == Keyword::CLUSTER
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    Ok(DFParserBuilder::new(tokens).build()?)
}

/// The statements of one script, of which later ones see the views and settings of earlier ones.
pub(crate) struct Session<'a> {
    snapshot: &'a Snapshot,
    engine: Engine,
    /// The stored tables that the statements have read.
    tables: Vec<Table>,
    /// Names to suggest for a mistyped column, beside those of the tables in the statement.
    pub other_columns: Vec<String>,
    pub warnings: Vec<Warning>,
}

impl<'a> Session<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Self> {
        let engine = Engine::over(snapshot)?;
        mark_disputed_counters(&engine, snapshot)?;
        Ok(Self { snapshot, engine, tables: Vec::new(), other_columns: Vec::new(), warnings: Vec::new() })
    }

    /// `None` for a statement that gives no rows.
    pub fn execute(&mut self, statement: &Statement) -> Result<Option<Batches>> {
        let frame = self.frame(statement)?;
        let is_query = matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)));
        match frame.schema().fields().is_empty() {
            true if is_query => Err(Error::Query("the query selects no columns; begin it with SELECT *".to_owned())),
            true => Ok(None),
            false => {
                let disputes = disputed_reads::of(&frame, &self.snapshot.manifest)?;
                self.warnings.extend(disputes.warning().filter(|warning| !self.warnings.contains(warning)));
                Batches::of(frame).map(Some)
            }
        }
    }

    /// Lets later statements read these rows by a name.
    pub fn define(&self, name: &str, rows: DataFrame) -> Result<()> {
        self.engine.define(name, rows)
    }

    /// A statement's rows, which have yet to be computed.
    pub fn frame(&mut self, statement: &Statement) -> Result<DataFrame> {
        for table in self.engine.context.state().resolve_table_references(statement)? {
            if table.schema() == Some("information_schema") {
                views::declare_all(&self.engine, self.snapshot)?;
            } else {
                self.provide(table.table())?;
            }
        }
        let state = self.engine.context.state();
        let suggest = |error| with_suggestions(error, &self.other_columns);
        let plan = runtime::run(async { state.statement_to_plan(statement.clone()).await.map_err(suggest) })?;
        let defines_view = matches!(plan, LogicalPlan::Ddl(DdlStatement::CreateView(_) | DdlStatement::DropView(_)));
        let read_only = SQLOptions::new().with_allow_ddl(defines_view).with_allow_dml(false);
        if read_only.verify_plan(&plan).is_err() {
            let cause = "`sql` only reads the lake and defines views; to keep a result, pass -o FILE";
            return Err(Error::Refused(cause.to_owned()));
        }
        runtime::run(self.engine.context.execute_logical_plan(plan))
    }

    /// Readies the table or view of this name, if the lake has one.
    fn provide(&mut self, name: &str) -> Result<()> {
        let (view, table) = (View::named(name), Table::named(name));
        let mut warnings = Vec::new();
        if view.is_some_and(View::needs_merge) || table.is_some_and(Table::comes_from_merge) {
            self.snapshot.manifest.merged()?;
            warnings.extend(self.snapshot.manifest.merge_warnings());
        } else if view.is_some() || table == Some(Table::Bursts) {
            warnings.extend(Run::unseen(&self.snapshot.manifest.runs));
        }
        self.tables.extend(table);
        if let Some(view) = view {
            views::define(&self.engine, self.snapshot, view, &mut warnings)?;
            self.tables.extend(Table::ALL);
        }
        for warning in warnings {
            if !self.warnings.contains(&warning) {
                self.warnings.push(warning);
            }
        }
        Ok(())
    }

    /// Fails unless the files that the statements may have read are as they were written.
    pub fn check_files(&self) -> Result<()> {
        let tables = Table::ALL.into_iter().filter(|table| self.tables.contains(table));
        let files: Vec<_> = tables.flat_map(|table| self.snapshot.manifest.table(table).files).collect();
        self.snapshot.lake.check(&files)
    }
}

/// The file of `counters` may be from a version that did not store `is_disputed`.
fn mark_disputed_counters(engine: &Engine, snapshot: &Snapshot) -> Result<()> {
    let disputes = snapshot.manifest.disputes();
    if disputes.is_empty() {
        return Ok(());
    }
    let name = Table::Counters.name();
    let is_disputed = col("column_name").in_list(disputes.columns().map(lit).collect(), false);
    let stored = runtime::run(engine.context.table(name))?;
    engine.define(name, stored.with_column("is_disputed", is_disputed)?)
}

/// Replaces DataFusion's list of every column, or its silence on tables, by the nearest names.
fn with_suggestions(error: DataFusionError, other_columns: &[String]) -> Error {
    match error.find_root() {
        DataFusionError::SchemaError(cause, _) => {
            if let SchemaError::FieldNotFound { field, valid_fields } = cause.as_ref() {
                let known = valid_fields.iter().map(|column| &column.name).chain(other_columns);
                return unknown_name("column", &field.name, known.map(String::as_str));
            }
        }
        DataFusionError::Plan(text) => {
            if let Some(name) =
                text.strip_prefix("table 'datafusion.public.").and_then(|rest| rest.strip_suffix("' not found"))
            {
                return unknown_name(
                    "table",
                    name,
                    Table::ALL.map(Table::name).into_iter().chain(View::ALL.map(View::name)),
                );
            }
        }
        _ => {}
    }
    error.into()
}
