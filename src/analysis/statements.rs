//! Runs a user's statements on a lake's tables and views.

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::prelude::DataFrame;
use datafusion::sql::parser::{DFParser, DFParserBuilder, Statement};
use datafusion::sql::sqlparser::ast;
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::ParserError;
use datafusion::sql::sqlparser::tokenizer::{Token, Tokenizer};

use super::views::{self, View};
use super::{campaign, disputed_reads};
use crate::engine::{Batches, Engine, check_nesting};
use crate::lake::{Holding, Manifest, Run, Snapshot, Table, by_lake};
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
pub(crate) enum Script<'a> {
    OnLake(Session<'a>),
    OnCampaign(campaign::Session<'a>),
}

impl<'a> Script<'a> {
    pub fn new(holding: &'a Holding) -> Result<Self> {
        match holding {
            Holding::Lake(snapshot) => Session::new(snapshot).map(Self::OnLake),
            Holding::Campaign(campaign) => campaign::Session::new(campaign).map(Self::OnCampaign),
        }
    }

    /// `None` for a statement that gives no rows.
    pub fn execute(&mut self, statement: &Statement) -> Result<Option<Batches>> {
        match self {
            Self::OnLake(session) => session.execute(statement),
            Self::OnCampaign(session) => session.execute(statement),
        }
    }

    pub fn warnings(self) -> Vec<Warning> {
        match self {
            Self::OnLake(session) => session.warnings,
            Self::OnCampaign(session) => by_lake(session.warnings),
        }
    }
}

/// For one lake.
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
        let engine = Engine::scaled_out_over(snapshot)?;
        if let Some(counters) = views::with_disputes(&engine, snapshot)? {
            engine.define(Table::Counters.name(), counters)?;
        }
        Ok(Self { snapshot, engine, tables: Vec::new(), other_columns: Vec::new(), warnings: Vec::new() })
    }

    fn execute(&mut self, statement: &Statement) -> Result<Option<Batches>> {
        let Some(frame) = with_rows(self.frame(statement)?, statement)? else { return Ok(None) };
        let disputes = disputed_reads::of(&frame, &self.snapshot.manifest)?;
        self.warnings.extend(disputes.warning().filter(|warning| !self.warnings.contains(warning)));
        Batches::of(frame).map(Some)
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
        let plan = plan(&self.engine, statement, &self.other_columns)?;
        runtime::run(self.engine.context.execute_logical_plan(plan))
    }

    /// Readies the table or view of this name, if the lake has one.
    fn provide(&mut self, name: &str) -> Result<()> {
        let (view, table) = (View::named(name), Table::named(name));
        let mut warnings = caveats(&self.snapshot.manifest, name)?;
        self.tables.extend(table);
        if let Some(view) = view {
            self.engine.define(name, views::rows(self.snapshot, view, &self.snapshot.manifest.runs, &mut warnings)?)?;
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

/// Whether the table or view of this name exists only after a merge.
pub(super) fn needs_merge(name: &str) -> bool {
    View::named(name).is_some_and(View::needs_merge) || Table::named(name).is_some_and(Table::comes_from_merge)
}

/// What a reader of the table or view of this name must know.
pub(super) fn caveats(manifest: &Manifest, name: &str) -> Result<Vec<Warning>> {
    if needs_merge(name) {
        manifest.merged()?;
        return Ok(manifest.merge_warnings());
    }
    let has_sums = View::named(name).is_some_and(|view| view != View::Lakes) || name == Table::Bursts.name();
    Ok(if has_sums { Run::unseen(&manifest.runs) } else { Vec::new() })
}

/// It refuses a statement that would write. `other_columns` are names to suggest for a mistyped one.
pub(super) fn plan(engine: &Engine, statement: &Statement, other_columns: &[String]) -> Result<LogicalPlan> {
    let state = engine.context.state();
    let suggest = |error| with_suggestions(error, other_columns);
    let plan = runtime::run(async { state.statement_to_plan(statement.clone()).await.map_err(suggest) })?;
    let defines_view = matches!(plan, LogicalPlan::Ddl(DdlStatement::CreateView(_) | DdlStatement::DropView(_)));
    let read_only = SQLOptions::new().with_allow_ddl(defines_view).with_allow_dml(false);
    if read_only.verify_plan(&plan).is_err() {
        let cause = "`sql` only reads the lake and defines views; to keep a result, pass -o FILE";
        return Err(Error::Refused(cause.to_owned()));
    }
    Ok(plan)
}

pub(super) fn is_query(statement: &Statement) -> bool {
    matches!(statement, Statement::Statement(inner) if matches!(**inner, ast::Statement::Query(_)))
}

/// `None` for a statement that gives no rows.
pub(super) fn with_rows(frame: DataFrame, statement: &Statement) -> Result<Option<DataFrame>> {
    match frame.schema().fields().is_empty() {
        true if is_query(statement) => {
            Err(Error::Query("the query selects no columns; begin it with SELECT *".to_owned()))
        }
        true => Ok(None),
        false => Ok(Some(frame)),
    }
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
