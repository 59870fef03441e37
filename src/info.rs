//! Says what a lake holds.

use crate::engine::Engine;
use crate::lake::{Snapshot, Table};
use crate::output::{Cell, Report};
use crate::views::{self, View};
use crate::{Lake, Result, runtime};

/// What `info` should do beyond describing the lake.
#[derive(clap::Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct InfoOptions {
    /// Read every file, and fail if one differs from its checksum
    #[arg(long)]
    pub verify: bool,
}

/// Lists the runs, the counters, and the tables with their columns.
pub fn info(lake: &Lake, options: &InfoOptions) -> Result<Report> {
    lake.read(|snapshot| {
        let manifest = &snapshot.manifest;
        let mut report = Report::default();
        let runs = manifest.runs.iter().map(|run| {
            let role = if manifest.base() == Some(run) { "base" } else { "" };
            let sizes = [
                run.ranks as u64,
                run.threads_per_rank().sum::<i32>() as u64,
                run.duration_ns as u64,
                run.rows(Table::Bursts),
            ]
            .map(Cell::from);
            let names = [run.name.as_str(), role, &run.format].map(Cell::from);
            names.into_iter().chain(sizes).chain([run.source.as_str().into()]).collect()
        });
        report.rows(&["run", "role", "format", "ranks", "threads", "duration_ns", "bursts", "source"], runs)?;
        let counters = manifest.counters().into_iter().map(|counter| {
            let holders = manifest.runs.iter().filter(|run| run.counter(&counter.column).is_some());
            let runs = holders.map(|run| run.name.as_str()).collect::<Vec<_>>().join(" ");
            [counter.column, counter.name, runs, counter.description].map(Cell::from).into()
        });
        report.rows(&["column", "counter", "runs", "description"], counters)?;
        report.text(tables(snapshot)?);
        if options.verify {
            snapshot.find_damage()?.map_or(Ok(()), Err)?;
            report.text("Every file matches its checksum.");
        }
        report.warnings.extend(manifest.staleness());
        Ok(report)
    })
}

fn tables(snapshot: &Snapshot) -> Result<String> {
    let engine = Engine::over(snapshot)?;
    views::declare_all(&engine, snapshot)?;
    let rows = |table| snapshot.manifest.files(table).iter().map(|file| file.rows).sum::<u64>();
    let stored = Table::ALL.map(|table| (table.name(), format!("{} rows", rows(table))));
    let mut lines = Vec::new();
    for (name, size) in stored.into_iter().chain(View::ALL.map(|view| (view.name(), "view".to_owned()))) {
        if engine.context.table_exist(name)? {
            let schema = runtime::run(engine.context.table_provider(name))?.schema();
            let columns: Vec<&str> = schema.fields().iter().map(|field| field.name().as_str()).collect();
            lines.push(format!("{name} ({size})"));
            lines.extend(columns.chunks(8).map(|columns| format!("    {}", columns.join(", "))));
        }
    }
    Ok(lines.join("\n"))
}
