//! `info`: says what a lake holds.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::RunInfo;
use crate::analysis::views::{self, View};
use crate::engine::Engine;
use crate::lake::{Disputes, Lake, Manifest, Run, Snapshot, Table};
use crate::output::Report;
use crate::runtime::unknown_name;
use crate::{Result, Warning, runtime};

/// How many of a table's columns are listed on one line.
const COLUMNS_PER_LINE: usize = 8;
/// The key in the metadata of a table or a column.
const DESCRIPTION: &str = "description";

/// What `info` should do beyond describing the lake.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct InfoOptions {
    /// Describe only this table or view, with the type and the meaning of each column
    pub table: Option<String>,
    /// Read every file, and fail if one differs from its checksum or its count of rows
    #[arg(long)]
    pub verify: bool,
}

/// The result of [`Lake::info`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Info {
    /// In the order in which they were added.
    pub runs: Vec<RunInfo>,
    /// Those of all runs, each once.
    pub counters: Vec<CounterInfo>,
    /// All that a query can name.
    pub tables: Vec<TableInfo>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    is_verified: bool,
    /// The user asked for one table, which is all that `tables` holds.
    is_of_one_table: bool,
}

/// A counter in a lake.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CounterInfo {
    /// Its column in `bursts` and `merged`.
    pub column: String,
    /// As the tracer calls it.
    pub name: String,
    /// As the tracer gives it, or empty.
    pub description: String,
    /// The runs that recorded it.
    pub runs: Vec<String>,
    /// The merged runs disagree on it even in sums.
    pub is_disputed: bool,
}

/// A table or a view.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TableInfo {
    /// Its name in SQL.
    pub name: String,
    /// `None` for a view, which is computed when it is queried.
    pub rows: Option<u64>,
    /// Its columns. A stored table has what each row and column means in the metadata, as `description`.
    pub schema: SchemaRef,
}

pub(super) fn run(lake: &Lake, options: &InfoOptions) -> Result<Info> {
    lake.read(|snapshot| {
        let manifest = &snapshot.manifest;
        if options.verify {
            snapshot.verify()?;
        }
        let mut tables = tables(snapshot)?;
        if let Some(name) = &options.table {
            let unknown = unknown_name("table", name, tables.iter().map(|table| table.name.as_str()));
            tables = vec![tables.into_iter().find(|table| table.name == *name).ok_or(unknown)?];
        }
        Ok(Info {
            runs: RunInfo::all(manifest),
            counters: counters(manifest),
            tables,
            warnings: warnings(manifest),
            is_verified: options.verify,
            is_of_one_table: options.table.is_some(),
        })
    })
}

fn warnings(manifest: &Manifest) -> Vec<Warning> {
    let unmerged = manifest.runs.iter().filter(|run| !manifest.is_merged(run));
    let of_merge = manifest.merge_warnings().into_iter().chain(manifest.disputes().warning());
    of_merge.chain(Run::unseen(unmerged)).collect()
}

fn counters(manifest: &Manifest) -> Vec<CounterInfo> {
    let disputes = manifest.disputes();
    let mut counters = Vec::new();
    for counter in manifest.counters() {
        let holders = manifest.runs.iter().filter(|run| run.counter(&counter.column).is_some());
        let runs = holders.map(|run| run.name.clone()).collect();
        counters.push(CounterInfo {
            is_disputed: disputes.contains(&counter.column),
            column: counter.column,
            name: counter.name,
            description: counter.description,
            runs,
        });
    }
    counters
}

fn tables(snapshot: &Snapshot) -> Result<Vec<TableInfo>> {
    let manifest = &snapshot.manifest;
    let disputes = manifest.disputes();
    let mut tables = Vec::new();
    for table in manifest.tables() {
        let stored = manifest.table(table);
        let schema = described(table, &stored.schema, &disputes);
        tables.push(TableInfo { name: table.name().to_owned(), rows: Some(stored.rows()), schema });
    }
    let engine = Engine::over(snapshot)?;
    views::declare_all(&engine, snapshot)?;
    for name in View::ALL.map(View::name) {
        if engine.context.table_exist(name)? {
            let schema = runtime::run(engine.context.table_provider(name))?.schema();
            tables.push(TableInfo { name: name.to_owned(), rows: None, schema });
        }
    }
    Ok(tables)
}

fn described(table: Table, schema: &Schema, disputes: &Disputes) -> SchemaRef {
    let declaration = table.declaration();
    let metadata = |text: &str| HashMap::from([(DESCRIPTION.to_owned(), text.to_owned())]);
    let with_meaning = |field: &Arc<Field>| {
        let column = declaration.fixed_columns().find(|column| column.name == field.name());
        let meaning = match column {
            Some(column) => column.meaning,
            None if disputes.contains(field.name()) => {
                "What the burst counted. It is disputed: the runs disagree even in sums."
            }
            None => "What the burst counted.",
        };
        field.as_ref().clone().with_metadata(metadata(meaning))
    };
    let fields: Vec<Field> = schema.fields().iter().map(with_meaning).collect();
    Arc::new(Schema::new_with_metadata(fields, metadata(&format!("One row for each {}.", declaration.row))))
}

impl Info {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        if let (true, [table]) = (self.is_of_one_table, self.tables.as_slice()) {
            table.describe(&mut report)?;
            return Ok(report);
        }
        let runs = self.runs.iter().map(|run| {
            vec![
                run.name.as_str().into(),
                if run.is_base { "base" } else { "" }.into(),
                run.format.as_str().into(),
                run.ranks.into(),
                run.threads.into(),
                run.duration_ns.into(),
                run.bursts.into(),
                run.source.as_str().into(),
            ]
        });
        report.rows(&["run", "role", "format", "ranks", "threads", "duration_ns", "bursts", "source"], runs)?;
        let counters = self.counters.iter().map(|CounterInfo { column, name, description, runs, is_disputed }| {
            let name = if *is_disputed { format!("{name} (disputed)") } else { name.clone() };
            [column, &name, &runs.join(" "), description].map(|text| text.as_str().into()).into()
        });
        report.rows(&["column", "counter", "runs", "description"], counters)?;
        report.text(self.tables.iter().map(TableInfo::text).collect::<Vec<_>>().join("\n"));
        if self.is_verified {
            report.text("Every file matches its checksum.");
        }
        Ok(report)
    }
}

impl TableInfo {
    fn describe(&self, report: &mut Report) -> Result<()> {
        if let Some(description) = self.schema.metadata().get(DESCRIPTION) {
            report.text(description);
        }
        let row = |field: &Arc<Field>| {
            let meaning = field.metadata().get(DESCRIPTION).cloned().unwrap_or_default();
            vec![field.name().as_str().into(), sql_type(field.data_type()).into(), meaning.into()]
        };
        let shown = if self.rows.is_some() { &["column", "type", "meaning"][..] } else { &["column", "type"] };
        report.rows(shown, self.schema.fields().iter().map(row))
    }

    fn text(&self) -> String {
        let size = self.rows.map_or("view".to_owned(), |rows| format!("{rows} rows"));
        let columns: Vec<&str> = self.schema.fields().iter().map(|field| field.name().as_str()).collect();
        let mut text = format!("{} ({size})", self.name);
        for line in columns.chunks(COLUMNS_PER_LINE) {
            text += &format!("\n    {}", line.join(", "));
        }
        text
    }
}

/// As `docs/tables.md` names the types.
fn sql_type(data_type: &DataType) -> String {
    match data_type {
        DataType::Int32 => "int".to_owned(),
        DataType::Int64 => "bigint".to_owned(),
        DataType::Float64 => "double".to_owned(),
        DataType::Dictionary(_, values) => sql_type(values),
        text if text.is_string() => "text".to_owned(),
        other => other.to_string().to_lowercase(),
    }
}
