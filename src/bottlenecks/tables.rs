//! The columns of `bottlenecks` and `loop_variants`.

use super::HotLoop;
use super::saturation::Estimate;
use crate::binary::{Change, Variant};
use crate::columnar::{Columns, constant, floats, ints, longs, texts};
use crate::lake::{Table, percent};

pub(crate) fn of(run: &str, hottest: &[HotLoop]) -> Vec<(Table, Columns)> {
    vec![(Table::Bottlenecks, verdicts(run, hottest)), (Table::LoopVariants, variants(run, hottest))]
}

/// What the tables would hold, for when they cannot be stored.
pub(crate) fn as_text(hottest: &[HotLoop]) -> String {
    let mut lines = vec!["Nothing was stored. This is what was measured:".to_owned()];
    for HotLoop { known, judgement, time_share, .. } in hottest {
        let function = known.source.functions.first().map_or("a loop", String::as_str);
        let place = format!("{}+{:#x}", known.module.display(), known.code.address());
        let verdict = judgement.bound.map_or("unknown", |bound| bound.name());
        lines.push(format!(
            "{function} ({place}), {} of the time: {verdict} ({})",
            percent(*time_share),
            judgement.reason
        ));
        for (variant, saturation) in Variant::ALL.iter().zip(judgement.saturations) {
            let Some(Estimate { value, low, high }) = saturation else { continue };
            lines.push(format!("  {}: {value:.2}, between {low:.2} and {high:.2}", variant.name()));
        }
    }
    lines.join("\n")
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
fn identities(run: &str, loops: &[&HotLoop]) -> Columns {
    vec![
        ("run", constant(run, loops.len())),
        ("function", texts(loops, |hot| hot.known.source.functions.first().map(String::as_str))),
        ("file", texts(loops, |hot| hot.known.source.file.as_deref())),
        ("line", ints(loops, |hot| hot.known.source.line?.try_into().ok())),
        ("module", texts(loops, |hot| hot.known.module.file_name()?.to_str())),
        ("address", longs(loops, |hot| Some(hot.known.code.address() as i64))),
    ]
}
