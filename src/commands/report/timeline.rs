//! The timeline: every burst if they fit the page, and else boxes of neighbouring bursts.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use super::{MAX_RANK_GROUPS, Page, rounded};
use crate::columnar::BatchExt;
use crate::engine::{module, quoted, ratio};
use crate::lake::Table;
use crate::model::numbered::Numbered;
use crate::model::timeline::ORIGINS;
use crate::{Error, Result};

/// What the page's 5 MB leave after the plotting library and the other sections.
const MAX_BYTES: usize = 2_900_000;
/// How many values are worth trying for that size.
const MAX_VALUES: usize = 1_300_000;
/// A browser redraws this many boxes without a wait.
const MAX_SUMMED_BOXES: usize = 32_000;
const MAX_EXACT_LANES: usize = 256;

#[derive(serde::Serialize)]
struct Layout {
    is_exact: bool,
    ranks_per_lane: usize,
    lanes_per_rank: usize,
    lanes: usize,
    #[serde(skip)]
    slices: usize,
}

impl Layout {
    fn new(page: &Page, max_values: usize) -> Self {
        let run = page.subject.run;
        let (threads, max_boxes) =
            (run.threads_per_rank().max().unwrap_or(1) as usize, max_values / (page.subject.counters.len() + 8));
        let is_exact = run.ranks * threads <= MAX_EXACT_LANES && run.rows(Table::Bursts) as usize <= max_boxes;
        let (ranks_per_lane, lanes_per_rank) = match is_exact || run.ranks * threads <= MAX_RANK_GROUPS {
            true => (1, threads),
            false => (page.rank_group() as usize, 1),
        };
        let lanes = run.ranks.div_ceil(ranks_per_lane) * lanes_per_rank;
        Self {
            is_exact,
            ranks_per_lane,
            lanes_per_rank,
            lanes,
            slices: (max_boxes.min(MAX_SUMMED_BOXES) / lanes).max(1),
        }
    }
}

pub(super) fn section(page: &Page) -> Result<Value> {
    let span = page.engine.collect(&module!("report/span"))?;
    let [Some(from_ns), Some(to_ns)] =
        [span.integers("from_ns")?, span.integers("to_ns")?].map(|ns| ns.iter().flatten().next())
    else {
        return Err(Error::Refused("the run holds no bursts".to_owned()));
    };
    let mut max_values = MAX_VALUES;
    loop {
        let layout = Layout::new(page, max_values);
        let boxes = boxes(page, &layout, from_ns, to_ns)?;
        let compressed = compressed(&columns(page, &layout, &boxes)?)?;
        if compressed.len() <= MAX_BYTES || (layout.slices == 1 && !layout.is_exact) {
            let has_ipc = page.ipc().is_some();
            return Ok(
                json!({"layout": layout, "from_ns": from_ns, "to_ns": to_ns, "has_ipc": has_ipc, "boxes": compressed}),
            );
        }
        max_values = max_values.min(boxes.num_rows() * (page.subject.counters.len() + 8)) / 2;
    }
}

/// A burst has its counts. A box of several has rates, which stay right where some of them lack a value.
fn boxes(page: &Page, layout: &Layout, from_ns: i64, to_ns: i64) -> Result<RecordBatch> {
    let value = |column: &str| match layout.is_exact {
        true => format!("max({column})"),
        false => format!("1000 * {}", ratio(column, "useful_ns")),
    };
    let counters = page.subject.counters.iter().zip(0..);
    let counters = counters.map(|(counter, place)| format!(", {} AS \"#{place}\"", value(&quoted(&counter.column))));
    let query = module!("report/timeline")
        .fill("ipc", page.ipc().unwrap_or("NULL::DOUBLE".to_owned()))
        .fill("counters", counters.collect::<String>())
        .bind("is_exact", layout.is_exact)
        .bind("ranks_per_lane", layout.ranks_per_lane as i64)
        .bind("lanes_per_rank", layout.lanes_per_rank as i64)
        .bind("from_ns", from_ns)
        .bind("slices", layout.slices as i64)
        .bind("slice_ns", (to_ns - from_ns) / layout.slices as i64 + 1);
    page.engine.collect(&query)
}

/// A list for each column. Times are differences, which compress well.
fn columns(page: &Page, layout: &Layout, boxes: &RecordBatch) -> Result<Value> {
    let whole = |name: &str| Ok::<Value, Error>(boxes.integers(name)?.iter().collect());
    let short = |name: &str| Ok::<Value, Error>(boxes.floats(name)?.iter().map(rounded).collect());
    let mut columns = json!({"lane": whole("lane")?, "bursts": whole("bursts")?});
    for name in ORIGINS.into_iter().chain(["confidence", "ipc"]) {
        columns[name] = short(name)?;
    }
    let [begin, end, useful] = [boxes.integers("begin_ns")?, boxes.integers("end_ns")?, boxes.integers("useful_ns")?];
    let rows = || 0..boxes.num_rows();
    let (mut places, calls, sites) = (Numbered::default(), boxes.texts("call")?, boxes.texts("site")?);
    let counter = |place: usize| {
        let is_count = layout.is_exact && !page.subject.counters[place].is_float;
        if is_count { whole(&format!("#{place}")) } else { short(&format!("#{place}")) }
    };
    columns["gap_ns"] =
        rows().map(|row| begin.value(row) - row.checked_sub(1).map_or(0, |row| end.value(row))).collect();
    columns["duration_ns"] = rows().map(|row| end.value(row) - begin.value(row)).collect();
    columns["other_ns"] = rows().map(|row| end.value(row) - begin.value(row) - useful.value(row)).collect();
    columns["place"] = calls.into_iter().zip(sites).map(|place| places.id(place)).collect();
    columns["places"] = json!(places.things);
    columns["counters"] = (0..page.subject.counters.len()).map(counter).collect::<Result<_>>()?;
    Ok(columns)
}

fn compressed(columns: &Value) -> Result<String> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(columns.to_string().as_bytes())?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
