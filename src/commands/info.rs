//! `info`: says what a lake or a campaign holds.

use std::collections::HashMap;
use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};

use super::RunInfo;
use crate::analysis::campaign::{self, LAKE, Source};
use crate::analysis::lakes;
use crate::analysis::views::{self, View};
use crate::engine::Engine;
use crate::lake::{Campaign, Holding, Lake, Manifest, Run, Snapshot, by_lake};
use crate::output::Report;
use crate::runtime::unknown_name;
use crate::{Result, Warning, WarningKind, runtime};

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
    /// For a campaign, the rows of `lakes`. It then has no `runs`.
    pub lakes: Option<RecordBatch>,
    /// In the order in which they were added.
    pub runs: Vec<RunInfo>,
    /// Those of all runs, each once.
    pub counters: Vec<CounterInfo>,
    /// All that a query can name.
    pub tables: Vec<TableInfo>,
    /// What the user should know.
    pub warnings: Vec<Warning>,
    labels: Vec<String>,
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
    /// The runs that recorded it, or in a campaign the lakes.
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
    /// Its columns. What each row and column means is in the metadata, as `description`.
    pub schema: SchemaRef,
}

pub(super) fn run(lake: &Lake, options: &InfoOptions) -> Result<Info> {
    lake.read_any(|holding| {
        let mut info = match holding {
            Holding::Lake(snapshot) => of_lake(snapshot, options)?,
            Holding::Campaign(campaign) => of_campaign(campaign, options)?,
        };
        if options.verify {
            holding.snapshots().into_iter().try_for_each(Snapshot::verify)?;
        }
        if let Some(name) = &options.table {
            let unknown = unknown_name("table", name, info.tables.iter().map(|table| table.name.as_str()));
            info.tables = vec![info.tables.into_iter().find(|table| table.name == *name).ok_or(unknown)?];
        }
        Ok(info)
    })
}

fn of_lake(snapshot: &Snapshot, options: &InfoOptions) -> Result<Info> {
    let manifest = &snapshot.manifest;
    Ok(Info {
        lakes: None,
        runs: RunInfo::all(manifest),
        counters: counters(manifest),
        tables: tables(snapshot)?,
        warnings: warnings(manifest),
        labels: manifest.labels.iter().map(|(key, value)| format!("{key}={value}")).collect(),
        is_verified: options.verify,
        is_of_one_table: options.table.is_some(),
    })
}

fn of_campaign(campaign: &Campaign, options: &InfoOptions) -> Result<Info> {
    let members = campaign.all();
    campaign.open(&members)?;
    if options.verify {
        campaign.snapshots(&members, false)?;
    }
    let manifests: Vec<_> =
        members.iter().map(|own| (own.name.as_str(), own.snapshot().map(|own| &own.manifest))).collect();
    let readable: Vec<(&str, &Manifest)> = manifests.iter().filter_map(|&(name, own)| Some((name, own?))).collect();
    let mut all_counters: Vec<CounterInfo> = Vec::new();
    let mut of_lakes = Vec::new();
    for &(name, manifest) in &readable {
        let unmerged = manifest.merged().err().map(|cause| WarningKind::Lake.says(cause.to_string()));
        of_lakes.extend(warnings(manifest).into_iter().chain(unmerged).map(|warning| (name, warning)));
        for counter in counters(manifest) {
            match all_counters.iter_mut().find(|known| known.column == counter.column) {
                Some(known) => {
                    known.runs.push(name.to_owned());
                    known.is_disputed |= counter.is_disputed;
                }
                None => all_counters.push(CounterInfo { runs: vec![name.to_owned()], ..counter }),
            }
        }
    }
    let faults = members.iter().filter_map(|own| Some(format!("{} is not counted here: {}", own.name, own.fault()?)));
    let mut tables = Vec::new();
    for source in Source::all() {
        let of_table = |table| readable.iter().map(|(_, manifest)| manifest.table(table).rows()).sum();
        let rows = if let Source::Table(table) = source { Some(of_table(table)) } else { None };
        let is_disputed = |column: &str| all_counters.iter().any(|own| own.is_disputed && own.column == column);
        tables.push(described(source, rows, &*campaign::columns(campaign, &members, source)?, is_disputed));
    }
    Ok(Info {
        lakes: Some(lakes::table(&manifests)?),
        runs: Vec::new(),
        counters: all_counters,
        tables,
        warnings: WarningKind::Lake.each(faults).chain(by_lake(of_lakes)).collect(),
        labels: Vec::new(),
        is_verified: options.verify,
        is_of_one_table: options.table.is_some(),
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
    let is_disputed = |column: &str| disputes.contains(column);
    let mut tables = Vec::new();
    for table in manifest.tables() {
        let stored = manifest.table(table);
        tables.push(described(Source::Table(table), Some(stored.rows()), &stored.schema, is_disputed));
    }
    let engine = Engine::over(snapshot)?;
    views::declare_all(&engine, snapshot)?;
    for view in View::ALL {
        if engine.context.table_exist(view.name())? {
            let schema = runtime::run(engine.context.table_provider(view.name()))?.schema();
            tables.push(described(Source::View(view), None, &schema, is_disputed));
        }
    }
    Ok(tables)
}

fn described(source: Source, rows: Option<u64>, schema: &Schema, is_disputed: impl Fn(&str) -> bool) -> TableInfo {
    let metadata = |text: &str| HashMap::from([(DESCRIPTION.to_owned(), text.to_owned())]);
    let meaning = |name: &str| match source {
        _ if name == LAKE => View::Lakes.meaning(name),
        Source::View(view) => view.meaning(name),
        Source::Table(table) => match table.declaration().fixed_columns().find(|column| column.name == name) {
            Some(column) => Some(column.meaning),
            None if is_disputed(name) => {
                Some("What the burst counted. It is disputed: the runs disagree even in sums.")
            }
            None => Some("What the burst counted."),
        },
    };
    let with_meaning =
        |field: &Arc<Field>| field.as_ref().clone().with_metadata(metadata(meaning(field.name()).unwrap_or_default()));
    let fields: Vec<Field> = schema.fields().iter().map(with_meaning).collect();
    let row = match source {
        Source::Table(table) => table.declaration().row,
        Source::View(view) => view.row(),
    };
    let schema = Arc::new(Schema::new_with_metadata(fields, metadata(&format!("One row for each {row}."))));
    TableInfo { name: source.name().to_owned(), rows, schema }
}

impl Info {
    /// What the command prints.
    pub fn to_report(&self) -> Result<Report> {
        let mut report = Report::with_warnings(&self.warnings);
        if let (true, [table]) = (self.is_of_one_table, self.tables.as_slice()) {
            table.describe(&mut report)?;
            return Ok(report);
        }
        match &self.lakes {
            Some(lakes) => report.table(lakes.clone()),
            None => self.add_runs(&mut report)?,
        }
        let counters = self.counters.iter().map(|CounterInfo { column, name, description, runs, is_disputed }| {
            let name = if *is_disputed { format!("{name} (disputed)") } else { name.clone() };
            let holders = if self.lakes.is_some() { runs.len().to_string() } else { runs.join(" ") };
            [column, &name, &holders, description].map(|text| text.as_str().into()).into()
        });
        let holders = if self.lakes.is_some() { "lakes" } else { "runs" };
        report.rows(&["column", "counter", holders, "description"], counters)?;
        report.text(self.tables.iter().map(TableInfo::text).collect::<Vec<_>>().join("\n"));
        if self.is_verified {
            report.text("Every file matches its checksum.");
        }
        Ok(report)
    }

    fn add_runs(&self, report: &mut Report) -> Result<()> {
        if !self.labels.is_empty() {
            report.text(format!("Labels: {}", self.labels.join(", ")));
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
        report.rows(&["run", "role", "format", "ranks", "threads", "duration_ns", "bursts", "source"], runs)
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
        report.rows(&["column", "type", "meaning"], self.schema.fields().iter().map(row))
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
