//! The timeline: every burst if they fit the page, and else boxes of neighbouring bursts.

use std::io::Write;

use base64::prelude::{BASE64_STANDARD, Engine};
use datafusion::arrow::array::RecordBatch;
use serde_json::{Value, json};

use super::absence::{Shown, nothing};
use super::{MAX_RANK_GROUPS, Page, rounded};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Query, module, quoted, ratio};
use crate::model::numbered::Numbered;
use crate::model::timeline::ORIGINS;

/// What the page's 5 MB leave after the plotting library and the other sections.
const MAX_BYTES: usize = 2_500_000;
/// How many values are worth trying for that size.
const MAX_VALUES: usize = 1_300_000;
/// A browser redraws this many boxes without a wait.
const MAX_SUMMED_BOXES: usize = 32_000;
const MAX_EXACT_LANES: usize = 256;
/// What a box is taken to cost beside its counters, in values.
const OTHER_VALUES_PER_BOX: usize = 8;

#[derive(serde::Serialize)]
struct Layout {
    is_exact: bool,
    ranks_per_lane: usize,
    lanes_per_rank: usize,
    lanes: usize,
    /// How many threads each lane holds.
    threads: Vec<i32>,
    #[serde(skip)]
    slices: usize,
}

impl Layout {
    fn new(page: &Page, bursts: usize, max_values: usize) -> Self {
        let run = page.subject.run;
        let threads = run.threads_per_rank().max().unwrap_or(1) as usize;
        let max_boxes = max_values / values_per_box(page);
        let is_exact = run.ranks * threads <= MAX_EXACT_LANES && bursts <= max_boxes;
        let has_lane_per_thread = is_exact || run.ranks * threads <= MAX_RANK_GROUPS;
        let ranks_per_lane = if has_lane_per_thread { 1 } else { page.rank_group() as usize };
        let lanes_per_rank = if has_lane_per_thread { threads } else { 1 };
        let lanes = run.ranks.div_ceil(ranks_per_lane) * lanes_per_rank;
        let slices = (max_boxes.min(MAX_SUMMED_BOXES) / lanes).max(1);
        let mut threads = vec![1; lanes];
        if !has_lane_per_thread {
            let of_ranks: Vec<i32> = run.threads_per_rank().collect();
            threads = of_ranks.chunks(ranks_per_lane).map(|group| group.iter().sum()).collect();
        }
        Self { is_exact, ranks_per_lane, lanes_per_rank, lanes, threads, slices }
    }

    fn is_coarsest(&self) -> bool {
        self.slices == 1 && !self.is_exact
    }
}

fn values_per_box(page: &Page) -> usize {
    page.subject.counters.len() + OTHER_VALUES_PER_BOX
}

pub(super) fn section(page: &Page) -> Shown<Value> {
    let bursts = page.engine.collect(&Query::new("SELECT count(*) AS bursts FROM windowed"))?.integer("bursts")?;
    let span = page.engine.collect(&module!("report/span"))?;
    let from_ns = span.integers("from_ns")?.iter().flatten().next();
    let to_ns = span.integers("to_ns")?.iter().flatten().next();
    let (Some(from_ns), Some(to_ns)) = (from_ns, to_ns) else {
        return Err(nothing("the run holds no bursts"));
    };
    let (from_ns, to_ns) =
        if page.options.is_given() { (page.window.from_ns, page.window.to_ns) } else { (from_ns, to_ns) };
    let mut max_values = MAX_VALUES;
    loop {
        let layout = Layout::new(page, bursts.unwrap_or(0) as usize, max_values);
        let boxes = boxes(page, &layout, from_ns, to_ns)?;
        let compressed = compressed(&columns(page, &layout, &boxes)?)?;
        if compressed.len() <= MAX_BYTES || layout.is_coarsest() {
            let has_ipc = page.ipc().is_some();
            return Ok(
                json!({"layout": layout, "from_ns": from_ns, "to_ns": to_ns, "has_ipc": has_ipc, "boxes": compressed}),
            );
        }
        max_values = max_values.min(boxes.num_rows() * values_per_box(page)) / 2;
    }
}

/// A burst has its counts. A box of several has rates, which stay right where some of them lack a value.
fn boxes(page: &Page, layout: &Layout, from_ns: i64, to_ns: i64) -> Result<RecordBatch> {
    let value = |column: &str| match layout.is_exact {
        true => format!("max({column})"),
        false => format!("1000 * {}", ratio(column, "useful_ns")),
    };
    let mut counters = String::new();
    for (place, counter) in page.subject.counters.iter().enumerate() {
        counters += &format!(", {} AS \"#{place}\"", value(&quoted(&counter.column)));
    }
    let query = module!("report/timeline")
        .fill("ipc", page.ipc_or_null())
        .fill("counters", counters)
        .bind("is_exact", layout.is_exact)
        .bind("ranks_per_lane", layout.ranks_per_lane as i64)
        .bind("lanes_per_rank", layout.lanes_per_rank as i64)
        .bind("from_ns", from_ns)
        .bind("slices", layout.slices as i64)
        .bind("slice_ns", (to_ns - from_ns) / layout.slices as i64 + 1);
    page.engine.collect(&query)
}

/// A list for each column.
fn columns(page: &Page, layout: &Layout, boxes: &RecordBatch) -> Result<Value> {
    let mut columns = json!({"lane": integers(boxes, "lane")?, "bursts": integers(boxes, "bursts")?});
    for name in ORIGINS.into_iter().chain(["confidence", "ipc"]) {
        columns[name] = rounded_floats(boxes, name)?;
    }
    add_times(&mut columns, boxes)?;
    add_places(&mut columns, boxes)?;
    let mut counters = Vec::new();
    for (place, counter) in page.subject.counters.iter().enumerate() {
        let name = format!("#{place}");
        let is_count = layout.is_exact && !counter.is_float;
        counters.push(if is_count { integers(boxes, &name)? } else { rounded_floats(boxes, &name)? });
    }
    columns["counters"] = Value::Array(counters);
    Ok(columns)
}

fn integers(boxes: &RecordBatch, name: &str) -> Result<Value> {
    Ok(boxes.integers(name)?.iter().collect())
}

fn rounded_floats(boxes: &RecordBatch, name: &str) -> Result<Value> {
    Ok(boxes.floats(name)?.iter().map(rounded).collect())
}

/// Times are differences, which compress well.
fn add_times(columns: &mut Value, boxes: &RecordBatch) -> Result<()> {
    let begin = boxes.integers("begin_ns")?;
    let end = boxes.integers("end_ns")?;
    let useful = boxes.integers("useful_ns")?;
    let rows = || 0..boxes.num_rows();
    let previous_end = |row: usize| if row == 0 { 0 } else { end.value(row - 1) };
    columns["gap_ns"] = rows().map(|row| begin.value(row) - previous_end(row)).collect();
    columns["duration_ns"] = rows().map(|row| end.value(row) - begin.value(row)).collect();
    columns["other_ns"] = rows().map(|row| end.value(row) - begin.value(row) - useful.value(row)).collect();
    Ok(())
}

/// Each pair of a call and a site is listed once, and a box has its number.
fn add_places(columns: &mut Value, boxes: &RecordBatch) -> Result<()> {
    let calls = boxes.texts("call")?;
    let sites = boxes.texts("site")?;
    let mut places = Numbered::default();
    columns["place"] = calls.into_iter().zip(sites).map(|place| places.id(place)).collect();
    columns["places"] = json!(places.things);
    Ok(())
}

fn compressed(columns: &Value) -> Result<String> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(columns.to_string().as_bytes())?;
    Ok(BASE64_STANDARD.encode(encoder.finish()?))
}
