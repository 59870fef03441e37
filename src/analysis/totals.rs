//! Sums each counter of a table over the bursts between calls.
//!
//! In SQL that is a query with two aggregates for each counter, whose planning grows with the square of their number.

use datafusion::arrow::array::{Array, BooleanArray, RecordBatch};
use datafusion::arrow::compute::{filter, sum};
use rustc_hash::FxHashMap;

use crate::Result;
use crate::columnar::{BatchExt, as_floats, between_calls, constant, floats, longs, texts};
use crate::lake::{Lake, TableFiles};
use crate::runtime::parallel_map;

/// What the reading of one piece needs.
const WORKER_BYTES: u64 = 128 << 20;

#[derive(Clone, Copy, Default)]
struct Total {
    bursts: i64,
    readings: i64,
    sum: f64,
}

/// `run`, `counter`, `bursts`, `readings` and `total` for each of `counters`, which the table must have.
pub(super) fn of(lake: &Lake, run: &str, table: &TableFiles, counters: &[&str]) -> Result<RecordBatch> {
    let columns = [&["prev_call", "next_call"], counters].concat();
    let of_piece = |rows: &_| of_rows(&lake.read_rows(table, std::slice::from_ref(rows), &columns)?, counters);
    let mut totals = vec![Total::default(); counters.len()];
    for piece in parallel_map(lake.settings.workers(WORKER_BYTES), &table.pieces(), of_piece)? {
        for (total, part) in totals.iter_mut().zip(piece) {
            total.bursts += part.bursts;
            total.readings += part.readings;
            total.sum += part.sum;
        }
    }
    let columns = [
        ("run", constant(run, counters.len())),
        ("counter", texts(counters, |counter| Some(counter))),
        ("bursts", longs(&totals, |total| Some(total.bursts))),
        ("readings", longs(&totals, |total| Some(total.readings))),
        ("total", floats(&totals, |total| (total.readings > 0).then_some(total.sum))),
    ];
    Ok(RecordBatch::try_from_iter_with_nullable(columns.map(|(name, column)| (name, column, true)))?)
}

fn of_rows(rows: &RecordBatch, counters: &[&str]) -> Result<Vec<Total>> {
    let is_counted = BooleanArray::from(between_calls(rows.get("prev_call")?, rows.get("next_call")?));
    let by_name: FxHashMap<_, _> = rows.named_columns().into_iter().collect();
    let mut totals = Vec::new();
    for counter in counters {
        let values = as_floats(&filter(&by_name[counter], &is_counted)?)?;
        totals.push(Total {
            bursts: values.len() as i64,
            readings: (values.len() - values.null_count()) as i64,
            sum: sum(&values).unwrap_or(0.0),
        });
    }
    Ok(totals)
}
