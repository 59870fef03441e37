//! Puts a table of a campaign together from the lakes that a query needs.

use std::sync::Arc;

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::Schema;
use datafusion::catalog::{MemTable, TableProvider};
use datafusion::common::ScalarValue;
use datafusion::logical_expr::{Expr, cast, ident, lit};
use datafusion::prelude::DataFrame;

use super::needs::Need;
use super::{LAKE, Source};
use crate::analysis::statements::{caveats, needs_merge};
use crate::analysis::views::{self, View};
use crate::analysis::{disputed_reads, lakes, united};
use crate::engine::{Batches, Engine, Files};
use crate::lake::{Campaign, Member, RunCounter, Snapshot, Table};
use crate::runtime::{self, progress};
use crate::{Error, Result, Warning, WarningKind};

type Lakes<'a> = [(&'a str, &'a Snapshot)];
type Warnings<'a> = Vec<(&'a str, Warning)>;

/// It has the placeholder's columns. It fails if a lake that is needed cannot give its rows.
pub(super) fn table<'a>(
    campaign: &'a Campaign,
    engine: &Engine,
    need: &Need<'a>,
    warnings: &mut Warnings<'a>,
) -> Result<Arc<dyn TableProvider>> {
    let (source, schema) = (need.placeholder.source, &need.placeholder.schema);
    let members: Vec<&Member> = need.lakes.iter().map(|(member, _)| *member).collect();
    let lakes = campaign.snapshots(&members, needs_merge(source.name()))?;
    for (name, snapshot) in &lakes {
        warnings.extend(caveats(&snapshot.manifest, source.name())?.into_iter().map(|warning| (*name, warning)));
    }
    warnings.extend(of_other_units(&lakes, need));
    let has_disputes = lakes.iter().any(|(_, snapshot)| !snapshot.manifest.disputes().is_empty());
    match source {
        _ if lakes.is_empty() => Ok(Arc::new(MemTable::try_new(schema.clone(), vec![Vec::new()])?)),
        Source::View(View::Lakes) => {
            let manifests: Vec<_> = lakes.iter().map(|(name, snapshot)| (*name, Some(&snapshot.manifest))).collect();
            Ok(conformed(engine.context.read_batch(lakes::table(&manifests)?)?, None, need)?.into_view())
        }
        Source::Table(table) if table != Table::Counters || !has_disputes => {
            for (name, snapshot) in lakes.iter().filter(|_| table == Table::Merged) {
                let disputes = snapshot.manifest.disputes().only(|column| need.columns.contains(column));
                warnings.extend(disputes.warning().map(|warning| (*name, warning)));
            }
            Ok(stored(campaign, &lakes, table, schema))
        }
        _ => computed(campaign, engine, &lakes, need, warnings).map(DataFrame::into_view),
    }
}

fn stored(campaign: &Campaign, lakes: &Lakes, table: Table, schema: &Schema) -> Arc<dyn TableProvider> {
    let of_lakes: Vec<_> = lakes.iter().map(|(_, snapshot)| snapshot.manifest.table(table).files).collect();
    let mut files = Vec::new();
    for ((name, snapshot), own) in lakes.iter().zip(&of_lakes) {
        files.extend(own.iter().map(|file| (Some(*name), &snapshot.lake, file)));
    }
    Arc::new(Files::of_campaign(&campaign.root, schema, files))
}

fn computed<'a>(
    campaign: &Campaign,
    engine: &Engine,
    lakes: &Lakes<'a>,
    need: &Need,
    warnings: &mut Warnings<'a>,
) -> Result<DataFrame> {
    let bar = progress::bar(&format!("computing {}", need.placeholder.source.name()), None);
    let mut frames = lakes.iter().zip(&need.lakes).map(|((name, snapshot), (_, scans))| {
        let mut own = Vec::new();
        let frame = of_lake(engine, (name, snapshot), scans, need, &mut own);
        warnings.extend(own.into_iter().map(|warning| (*name, warning)));
        bar.tick();
        frame.map_err(|cause| cause.in_lake(&snapshot.lake.root))
    });
    let first = frames.next().ok_or_else(|| Error::Data("a view has no lakes".to_owned()))??;
    if lakes.len() == 1 || campaign.root.cluster.is_some() {
        return united(first, frames);
    }
    // A union would work on all lakes at once, and need the memory of all.
    let schema = &need.placeholder.schema;
    let batches = [Ok(first)].into_iter().chain(frames).flat_map(|frame| -> Box<dyn Iterator<Item = _>> {
        match frame.and_then(Batches::of) {
            Ok(batches) => Box::new(batches),
            Err(failure) => Box::new([Err(failure)].into_iter()),
        }
    });
    let as_declared = |batch: Result<RecordBatch>| Ok(RecordBatch::try_new(schema.clone(), batch?.columns().to_vec())?);
    engine.keep_batches(schema.clone(), batches.map(as_declared))
}

/// `scans` are the filters of each scan that needs the lake.
fn of_lake(
    engine: &Engine,
    (name, snapshot): (&str, &Snapshot),
    scans: &[Vec<Expr>],
    need: &Need,
    warnings: &mut Vec<Warning>,
) -> Result<DataFrame> {
    let frame = match need.placeholder.source {
        Source::Table(table) => {
            let own = Engine::over(snapshot)?;
            views::with_disputes(&own, snapshot)?.map_or_else(|| runtime::run(own.context.table(table.name())), Ok)?
        }
        Source::View(view) => {
            let mut runs = snapshot.manifest.runs.clone();
            if view.is_of_single_runs() {
                let names: Vec<&str> = runs.iter().map(|run| run.name.as_str()).collect();
                let mut is_needed = need.of_runs(name, &names, scans, &engine.context.state())?.into_iter();
                runs.retain(|_| is_needed.next() == Some(true));
            }
            views::rows(snapshot, view, &runs, warnings)?
        }
    };
    // The user's session has the settings and the limits that a query of one lake would have.
    let frame = conformed(DataFrame::new(engine.context.state(), frame.into_unoptimized_plan()), Some(name), need)?;
    warnings.extend(disputed_reads::of(&frame, &snapshot.manifest)?.warning());
    Ok(frame)
}

/// With the placeholder's columns. Those that it lacks are NULL, and so are those that nobody reads.
fn conformed(frame: DataFrame, lake: Option<&str>, need: &Need) -> Result<DataFrame> {
    let mut columns = Vec::new();
    for field in need.placeholder.schema.fields() {
        let name = field.name();
        let is_wanted = need.columns.contains(name) || !field.is_nullable();
        let value = match lake {
            Some(lake) if name == LAKE => lit(lake),
            _ if is_wanted && frame.schema().has_column_with_unqualified_name(name) => ident(name),
            _ => lit(ScalarValue::try_from(field.data_type())?),
        };
        columns.push(cast(value, field.data_type().clone()).alias(name));
    }
    Ok(frame.select(columns)?)
}

/// Warns of each lake whose counter shares a column with another's, and counts in another unit.
fn of_other_units<'a>(lakes: &Lakes<'a>, need: &Need) -> Warnings<'a> {
    let mut firsts: Vec<(&str, RunCounter)> = Vec::new();
    let mut warnings = Vec::new();
    for (name, snapshot) in lakes {
        let counters = snapshot.manifest.counters().into_iter();
        for counter in counters.filter(|counter| need.columns.contains(&counter.column)) {
            match firsts.iter().find(|(_, first)| first.column == counter.column) {
                Some((_, first)) if first.is_same(&counter) => {}
                Some((other, _)) => {
                    let text = format!("{} is another counter, or in another unit, than in {other}", counter.column);
                    warnings.push((*name, WarningKind::Analysis.says(text)));
                }
                None => firsts.push((name, counter)),
            }
        }
    }
    warnings
}
