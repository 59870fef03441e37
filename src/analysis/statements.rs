//! Runs a user's statements on a lake's tables and views.

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::{DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::views::{self, View};
use crate::engine::{Batches, Engine};
use crate::lake::{Snapshot, Table};
use crate::runtime::{self, unknown_name};
use crate::{Error, Result};

pub(crate) fn parse(script: &str) -> Result<Vec<Statement>> {
    let mut tokenizer = Tokenizer::new(&GenericDialect, script.trim_start_matches('\u{feff}'));
    let mut tokens =
        tokenizer.tokenize_with_location().map_err(|cause| DataFusionError::from(ParserError::from(cause)))?;
    for token in &mut tokens {
        // It is a column of `clusters`, and DataFusion has no use for Hive's CLUSTER BY.
        if let Token::Word(word) = &mut token.token
            && word.keyword == Keyword::CLUSTER
        {
            word.keyword = Keyword::NoKeyword;
        }
    }
    let statements: Vec<Statement> = DFParserBuilder::new(tokens).build()?.parse_statements()?.into();
    if statements.is_empty() {
        return Err(Error::Refused("the query is empty".to_owned()));
    }
    Ok(statements)
}

/// The statements of one script, of which later ones see the views and settings of earlier ones.
pub(crate) struct Session<'a> {
    snapshot: &'a Snapshot,
    engine: Engine,
    /// The stored tables that the statements have read.
    tables: Vec<Table>,
    pub warnings: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(snapshot: &'a Snapshot) -> Result<Self> {
        Ok(Self { snapshot, engine: Engine::over(snapshot)?, tables: Vec::new(), warnings: Vec::new() })
    }

    /// `None` for a statement that gives no rows.
    pub fn execute(&mut self, statement: &Statement) -> Result<Option<Batches>> {
        for table in self.engine.context.state().resolve_table_references(statement)? {
            if table.schema() == Some("information_schema") {
                views::declare_all(&self.engine, self.snapshot)?;
            } else {
                self.provide(table.table())?;
            }
        }
        let state = self.engine.context.state();
        let plan = runtime::run(async { state.statement_to_plan(statement.clone()).await.map_err(with_suggestions) })?;
        let defines_view = matches!(plan, LogicalPlan::Ddl(DdlStatement::CreateView(_) | DdlStatement::DropView(_)));
        let read_only = SQLOptions::new().with_allow_ddl(defines_view).with_allow_dml(false);
        if read_only.verify_plan(&plan).is_err() {
            let cause = "`sql` only reads the lake and defines views; to keep a result, pass -o FILE";
            return Err(Error::Refused(cause.to_owned()));
        }
        let frame = runtime::run(self.engine.context.execute_logical_plan(plan))?;
        let is_query = matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)));
        match frame.schema().fields().is_empty() {
            true if is_query => Err(Error::Query("the query selects no columns; begin it with SELECT *".to_owned())),
            true => Ok(None),
            false => Batches::of(frame).map(Some),
        }
    }

    /// Readies the table or view of this name, if the lake has one.
    fn provide(&mut self, name: &str) -> Result<()> {
        let (view, table) = (View::named(name), Table::named(name));
        let mut warnings = Vec::new();
        if view.is_some_and(View::needs_merge) || table.is_some_and(Table::comes_from_merge) {
            self.snapshot.manifest.merged()?;
            warnings.extend(self.snapshot.manifest.staleness());
        }
        self.tables.extend(table);
        if let Some(view) = view {
            views::define(&self.engine, self.snapshot, view, &mut warnings)?;
            self.tables.extend(Table::ALL);
        }
        warnings.retain(|warning| !self.warnings.contains(warning));
        self.warnings.extend(warnings);
        Ok(())
    }

    /// Fails unless the files that the statements may have read are as they were written.
    pub fn check_files(&self) -> Result<()> {
        let tables = Table::ALL.into_iter().filter(|table| self.tables.contains(table));
        let files: Vec<_> = tables.flat_map(|table| self.snapshot.manifest.table(table).files).collect();
        self.snapshot.lake.check(&files)
    }
}

/// Replaces DataFusion's list of every column, or its silence on tables, by the nearest names.
pub(crate) fn with_suggestions(error: DataFusionError) -> Error {
    match error.find_root() {
        DataFusionError::SchemaError(cause, _) => {
            if let SchemaError::FieldNotFound { field, valid_fields } = cause.as_ref() {
                return unknown_name("column", &field.name, valid_fields.iter().map(|column| column.name.as_str()));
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
