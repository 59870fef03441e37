//! The columns of `bottlenecks` and `loop_variants`.

use datafusion::arrow::array::ArrayRef;

use crate::binary::{Change, Variant};
use crate::columnar::{constant, floats, ints, longs, texts};
use crate::commands::record::store::Columns;
use crate::lake::Table;
use crate::recording::HotLoop;

pub(super) fn of(run: &str, hottest: &[HotLoop]) -> Vec<(Table, Columns)> {
    vec![(Table::Bottlenecks, verdicts(run, hottest)), (Table::LoopVariants, variants(run, hottest))]
}

fn verdicts(run: &str, hottest: &[HotLoop]) -> Columns {
    let mut columns = identities(run, &hottest.iter().collect::<Vec<_>>());
    columns.extend([
        ("time_share", floats(hottest, |hot| Some(hot.time_share))),
        ("run_share", floats(hottest, |hot| Some(hot.run_share))),
        ("verdict", texts(hottest, |hot| Some(hot.judgement.bound.map_or("unknown", |bound| bound.name())))),
        ("reason", texts(hottest, |hot| Some(&hot.judgement.reason))),
    ]);
    columns
}

fn variants(run: &str, hottest: &[HotLoop]) -> Columns {
    let rows: Vec<(&HotLoop, Variant)> = hottest.iter().flat_map(|hot| Variant::ALL.map(|own| (hot, own))).collect();
    let saturations: Vec<_> = rows.iter().map(|&(hot, variant)| hot.judgement.saturations[variant as usize]).collect();
    let change = |&(hot, variant): &(&HotLoop, Variant)| Some(hot.known.changes.as_ref().ok()?[variant as usize]);
    let changes: Vec<Option<Change>> = rows.iter().map(change).collect();
    let mut columns = identities(run, &rows.iter().map(|&(hot, _)| hot).collect::<Vec<_>>());
    columns.extend([
        ("variant", texts(&rows, |(_, variant)| Some(variant.name()))),
        ("saturation", floats(&saturations, |own| own.map(|own| own.value))),
        ("saturation_low", floats(&saturations, |own| own.map(|own| own.low))),
        ("saturation_high", floats(&saturations, |own| own.map(|own| own.high))),
        ("changed", ints(&changes, |own| own.map(|own| own.changed as i32))),
        ("kept", ints(&changes, |own| own.map(|own| own.kept as i32))),
    ]);
    columns
}

/// The columns that say which loop a row is of.
fn identities(run: &str, loops: &[&HotLoop]) -> Vec<(&'static str, ArrayRef)> {
    vec![
        ("run", constant(run, loops.len())),
        ("function", texts(loops, |hot| hot.known.source.functions.first().map(String::as_str))),
        ("file", texts(loops, |hot| hot.known.source.file.as_deref())),
        ("line", ints(loops, |hot| hot.known.source.line?.try_into().ok())),
        ("module", texts(loops, |hot| hot.known.module.file_name()?.to_str())),
        ("address", longs(loops, |hot| Some(hot.known.code.address() as i64))),
    ]
}
