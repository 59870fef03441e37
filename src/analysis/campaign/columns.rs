//! The columns of a campaign's tables and views: `lake`, and then those of all its lakes by name.

use std::collections::HashSet;
use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, Field, Schema, SchemaRef};
use datafusion::logical_expr::binary::type_union_resolution;

use super::LAKE;
use crate::Result;
use crate::analysis::lakes;
use crate::analysis::views::{self, View};
use crate::engine::as_queried;
use crate::lake::{Campaign, Manifest, Member, RunCounter, Snapshot, Table};

/// What a query can name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Source {
    Table(Table),
    View(View),
}

impl Source {
    pub fn all() -> Vec<Self> {
        Table::ALL.map(Self::Table).into_iter().chain(View::ALL.map(Self::View)).collect()
    }

    pub fn named(name: &str) -> Option<Self> {
        Table::named(name).map(Self::Table).or(View::named(name).map(Self::View))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Table(table) => table.name(),
            Self::View(view) => view.name(),
        }
    }
}

/// By those of these lakes that have been opened and can be read.
pub(crate) fn columns(campaign: &Campaign, members: &[&Member], source: Source) -> Result<SchemaRef> {
    let snapshots = members.iter().filter_map(|member| member.snapshot());
    let mut fields = vec![Field::new(LAKE, DataType::Utf8, matches!(source, Source::View(_)))];
    match source {
        Source::View(View::Lakes) => {
            let named: Vec<_> = snapshots.map(|snapshot| ("", Some(&snapshot.manifest))).collect();
            return Ok(as_queried(&campaign.root, &lakes::table(&named)?.schema()));
        }
        Source::View(view) => add_columns_of(view, snapshots, &mut fields)?,
        Source::Table(table) => {
            let holders = snapshots.filter(|snapshot| snapshot.manifest.tables().any(|own| own == table));
            let counters: Vec<RunCounter> = holders.flat_map(|snapshot| snapshot.manifest.counters_in(table)).collect();
            fields.extend(
                table.schema(&RunCounter::united(&counters)).fields().iter().map(|field| field.as_ref().clone()),
            );
        }
    }
    Ok(as_queried(&campaign.root, &Arc::new(Schema::new(fields))))
}

fn add_columns_of<'a>(
    view: View,
    snapshots: impl Iterator<Item = &'a Snapshot>,
    fields: &mut Vec<Field>,
) -> Result<()> {
    let mut shapes = HashSet::new();
    for snapshot in snapshots.filter(|own| view.is_in(&own.manifest) && shapes.insert(shape(view, &own.manifest))) {
        let frame = views::columns(snapshot, view).map_err(|cause| cause.in_lake(&snapshot.lake.root))?;
        // A new column comes after the one that it follows in its own lake.
        let mut place = 0;
        for field in frame.schema().fields() {
            let data_type = plain(field.data_type());
            match fields.iter().position(|known| known.name() == field.name()) {
                Some(known) => {
                    let both = [fields[known].data_type().clone(), data_type];
                    fields[known].set_data_type(type_union_resolution(&both).unwrap_or(DataType::Utf8));
                    place = known;
                }
                None => {
                    place += 1;
                    fields.insert(place, Field::new(field.name(), data_type, true));
                }
            }
        }
    }
    Ok(())
}

fn plain(data_type: &DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => plain(values),
        text if text.is_string() => DataType::Utf8,
        other => other.clone(),
    }
}

/// All that a view's columns can depend on. Planning a view takes long, so that is done once for each of these.
fn shape(view: View, manifest: &Manifest) -> String {
    if !matches!(view, View::Consensus | View::Metrics | View::Differences) {
        return String::new();
    }
    let described = |counters: &[RunCounter]| -> Vec<String> {
        counters.iter().map(|own| format!("{} {} {:?}", own.column, own.is_float, own.scale)).collect()
    };
    let lists = [manifest.counters(), manifest.counters_in(Table::Merged)];
    let of_base = manifest.base().map(|base| described(&base.counters));
    format!("{:?} {of_base:?} {}", lists.map(|counters| described(&counters)), manifest.staleness().is_some())
}
