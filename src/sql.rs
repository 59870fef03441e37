//! Runs a user's SQL on a lake.

use std::io::Write;

use datafusion::common::SchemaError;
use datafusion::error::DataFusionError;
use datafusion::execution::context::SQLOptions;
use datafusion::logical_expr::{DdlStatement, LogicalPlan};
use datafusion::sql::parser::{DFParser, Statement};

use crate::engine::{Batches, Engine};
use crate::error::unknown_name;
use crate::lake::{Lake, Snapshot, Table};
use crate::output::{Format, Report, RowWriter};
use crate::store::Location;
use crate::views::{self, View};
use crate::{Error, Result, progress, runtime};

/// A query, and where its result goes.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct SqlOptions {
    /// One or more statements; without any, a prompt opens
    pub query: Option<String>,
    /// Read the statements from a file
    #[arg(short, long, conflicts_with = "query")]
    pub file: Option<String>,
    /// How to write the rows [default: by the output's extension, or table]
    #[arg(long, value_enum)]
    pub format: Option<Format>,
    /// Write the rows to a file
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<String>,
    /// Overwrite the output if it exists
    #[arg(long)]
    pub force: bool,
}

const MAX_SCRIPT_BYTES: u64 = 64 << 20;

/// Runs the statements, and writes their rows to [`SqlOptions::output`] or else to `out`.
pub fn sql(lake: &Lake, options: &SqlOptions, out: &mut (dyn Write + Send)) -> Result<Report> {
    let script_file = options.file.as_ref().map(|file| Location::parse(file, &lake.settings)).transpose()?;
    let script = match (&options.query, &script_file) {
        (Some(query), _) => query.clone(),
        (None, Some(file)) => {
            let bytes = file.read(MAX_SCRIPT_BYTES)?.ok_or_else(|| Error::file(file, "no such file"))?;
            String::from_utf8(bytes.into()).map_err(|_| Error::file(file, "this is not UTF-8 text"))?
        }
        (None, None) => return Err(Error::Usage("give a query, or a file of them with -f".to_owned())),
    };
    let statements: Vec<Statement> = DFParser::parse_sql(script.trim_start_matches('\u{feff}'))?.into();
    if statements.is_empty() {
        return Err(Error::Refused("the query is empty".to_owned()));
    }
    let output = options.output.as_ref().map(|file| Location::parse(file, &lake.settings)).transpose()?;
    let format = options.format.or_else(|| format_of(output.as_ref()?)).unwrap_or_default();
    let mut out = Watched { out, was_written: false };
    lake.read(|snapshot| match &output {
        Some(file) => {
            snapshot.check_output(file, options.force)?;
            file.check_output(true, script_file.as_slice())?;
            let (mut upload, _bar) = (file.upload(), progress::bar(&format!("writing {}", file.name()), None));
            let report = run(snapshot, &statements, format, &mut upload)?;
            upload.finish().map(|()| report)
        }
        None if out.was_written => {
            Err(Error::Refused("the lake changed while rows were being printed; run the query again".to_owned()))
        }
        None => run(snapshot, &statements, format, &mut out),
    })
}

fn format_of(file: &Location) -> Option<Format> {
    clap::ValueEnum::from_str(file.name().rsplit_once('.')?.1, true).ok()
}

fn run(snapshot: &Snapshot, statements: &[Statement], format: Format, out: &mut (impl Write + Send)) -> Result<Report> {
    let (engine, mut report, mut results) = (Engine::over(snapshot)?, Report::default(), 0);
    for statement in statements {
        let bar = progress::bar("querying", None);
        let Some(mut batches) = execute(&engine, snapshot, statement, &mut report)? else { continue };
        results += 1;
        if results > 1 && format == Format::Parquet {
            return Err(Error::Refused(
                "a Parquet file holds the result of one query, and there are several".to_owned(),
            ));
        }
        // Nothing is printed before the query has shown that it can run.
        let first = batches.next().transpose()?;
        drop(bar);
        let mut writer = RowWriter::new(format, batches.schema(), &mut *out)?;
        first.map(Ok).into_iter().chain(batches).try_for_each(|batch| writer.write(&batch?))?;
        writer.finish()?.flush()?;
    }
    report.warnings.dedup();
    Ok(report)
}

/// `None` for a statement that gives no rows.
fn execute(
    engine: &Engine,
    snapshot: &Snapshot,
    statement: &Statement,
    report: &mut Report,
) -> Result<Option<Batches>> {
    let state = engine.context.state();
    for table in state.resolve_table_references(statement)? {
        let name = table.table();
        let view = View::ALL.into_iter().find(|view| view.name() == name);
        let stored = Table::ALL.into_iter().find(|table| table.name() == name);
        if view.is_some_and(View::needs_merge) || stored.is_some_and(Table::comes_from_merge) {
            snapshot.manifest.merged()?;
            report.warnings.extend(snapshot.manifest.staleness());
        }
        match view {
            Some(view) => views::define(engine, snapshot, view)?,
            None if table.schema() == Some("information_schema") => views::declare_all(engine, snapshot)?,
            None => {}
        }
    }
    let state = engine.context.state();
    let plan = runtime::run(async { state.statement_to_plan(statement.clone()).await.map_err(with_suggestions) })?;
    let defines_view = matches!(plan, LogicalPlan::Ddl(DdlStatement::CreateView(_) | DdlStatement::DropView(_)));
    let read_only = SQLOptions::new().with_allow_ddl(defines_view).with_allow_dml(false);
    if read_only.verify_plan(&plan).is_err() {
        return Err(Error::Refused(
            "`sql` only reads the lake and defines views; to keep a result, pass -o FILE".to_owned(),
        ));
    }
    let frame = runtime::run(engine.context.execute_logical_plan(plan))?;
    if frame.schema().fields().is_empty() { Ok(None) } else { Batches::of(frame).map(Some) }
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

/// Knows whether it is too late to start a query again.
struct Watched<'a> {
    out: &'a mut (dyn Write + Send),
    was_written: bool,
}

impl Write for Watched<'_> {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.was_written = true;
        self.out.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        self.out.flush()
    }
}
