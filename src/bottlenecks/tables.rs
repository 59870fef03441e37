//! The columns of `bottlenecks`, `loop_variants` and `loops`.

use super::HotLoop;
use super::saturation::Estimate;
use crate::binary::{Change, DescribedLoop, Variant};
use crate::columnar::{Columns, floats, ints, texts};
use crate::ingest::loops;
use crate::lake::{Table, percent};

pub(crate) fn of(run: &str, hottest: &[HotLoop]) -> Vec<(Table, Columns)> {
    let described = loops::columns(run, &described(hottest.iter()));
    vec![
        (Table::Bottlenecks, verdicts(run, hottest)),
        (Table::LoopVariants, variants(run, hottest)),
        (Table::Loops, described),
    ]
}

/// What the tables would hold, for when they cannot be stored.
pub(crate) fn as_text(hottest: &[HotLoop]) -> String {
    let mut lines = vec!["Nothing was stored. This is what was measured:".to_owned()];
    for HotLoop { known, judgement, time_share, .. } in hottest {
        let function = known.described.source.functions.first().map_or("a loop", String::as_str);
        let place = format!("{}+{:#x}", known.described.module, known.described.code.address());
        let verdict = judgement.bound.map_or("unknown", |bound| bound.name());
        lines.push(format!(
            "{function} ({place}), {} of the time: {verdict} ({})",
            percent(*time_share),
            judgement.reason
        ));
        lines.push(format!("  {}", known.described.reading.description()));
        for (variant, saturation) in Variant::ALL.iter().zip(judgement.saturations) {
            let Some(Estimate { value, low, high }) = saturation else { continue };
            lines.push(format!("  {}: {value:.2}, between {low:.2} and {high:.2}", variant.name()));
        }
    }
    lines.join("\n")
}

fn verdicts(run: &str, hottest: &[HotLoop]) -> Columns {
    let descriptions: Vec<String> = hottest.iter().map(|hot| hot.known.described.reading.description()).collect();
    let mut columns = loops::identities(run, &described(hottest.iter()));
    columns.extend([
        ("time_share", floats(hottest, |hot| Some(hot.time_share))),
        ("run_share", floats(hottest, |hot| Some(hot.run_share))),
        ("verdict", texts(hottest, |hot| Some(hot.judgement.bound.map_or("unknown", |bound| bound.name())))),
        ("reason", texts(hottest, |hot| Some(&hot.judgement.reason))),
        ("description", texts(&descriptions, |own| Some(own))),
    ]);
    columns
}

fn variants(run: &str, hottest: &[HotLoop]) -> Columns {
    let rows: Vec<(&HotLoop, Variant)> = hottest.iter().flat_map(|hot| Variant::ALL.map(|own| (hot, own))).collect();
    let saturations: Vec<_> = rows.iter().map(|&(hot, variant)| hot.judgement.saturations[variant as usize]).collect();
    let change = |&(hot, variant): &(&HotLoop, Variant)| Some(hot.judgement.changes?[variant as usize]);
    let changes: Vec<Option<Change>> = rows.iter().map(change).collect();
    let mut columns = loops::identities(run, &described(rows.iter().map(|&(hot, _)| hot)));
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

fn described<'a>(loops: impl Iterator<Item = &'a HotLoop<'a>>) -> Vec<&'a DescribedLoop> {
    loops.map(|hot| &hot.known.described).collect()
}
