//! Turns a column into text for people.

use datafusion::arrow::array::{Array, AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};
use datafusion::arrow::util::display::{ArrayFormatter, FormatOptions};

use crate::Result;
use crate::runtime::{exact_time, printable, readable_time};

const NULL: &str = "NULL";
/// The endings of the columns that hold points in time, and not lengths of it.
const INSTANTS: [&str; 8] = ["begin_ns", "end_ns", "enter_ns", "exit_ns", "send_ns", "recv_ns", "from_ns", "to_ns"];
/// `partition_events` has one more, and a counter's name may end like it.
const EVENT_TIME: &str = "time_ns";
/// The aggregates whose result has the unit of their argument.
const KEEP_UNIT: [&str; 5] = ["sum(", "avg(", "min(", "max(", "median("];

pub(super) struct Column {
    pub heading: String,
    pub cells: Vec<String>,
    /// A number that is folded or cut would read as another number.
    pub is_number: bool,
}

/// The batches must have one schema.
pub(super) fn columns(batches: &[RecordBatch]) -> Result<Vec<Column>> {
    let Some(first) = batches.first() else { return Ok(Vec::new()) };
    let mut columns = Vec::new();
    for (place, field) in first.schema_ref().fields().iter().enumerate() {
        let mut cells = Vec::new();
        for batch in batches {
            cells.extend(texts(field.name(), batch.column(place))?);
        }
        columns.push(Column { heading: printable(field.name()), cells, is_number: field.data_type().is_numeric() });
    }
    Ok(columns)
}

fn texts(name: &str, values: &dyn Array) -> Result<Vec<String>> {
    let or_null = |text: Option<String>| text.unwrap_or(NULL.to_owned());
    let time_column = time_column(name).filter(|_| values.data_type().is_numeric());
    let Some(time_column) = time_column else {
        let formatter = ArrayFormatter::try_new(values, &FormatOptions::new().with_null(NULL))?;
        return (0..values.len()).map(|row| Ok(printable(&formatter.value(row).try_to_string()?))).collect();
    };
    let ends_like =
        |instant: &&str| time_column.strip_suffix(*instant).is_some_and(|rest| rest.is_empty() || rest.ends_with('_'));
    let is_instant = time_column == EVENT_TIME || INSTANTS.iter().any(ends_like);
    if is_instant && values.data_type().is_signed_integer() {
        let instants = cast(values, &DataType::Int64)?;
        return Ok(instants.as_primitive::<Int64Type>().iter().map(|ns| or_null(ns.map(exact_time))).collect());
    }
    let lengths = cast(values, &DataType::Float64)?;
    Ok(lengths.as_primitive::<Float64Type>().iter().map(|ns| or_null(ns.map(readable_time))).collect())
}

/// The column in nanoseconds that a result of this name is, or is a plain aggregate of. Other sums may have any unit.
fn time_column(name: &str) -> Option<&str> {
    let argument = KEEP_UNIT.iter().find_map(|aggregate| name.strip_prefix(aggregate)?.strip_suffix(')'));
    let column = argument.unwrap_or(name);
    let is_plain = column.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '_' | '.'));
    let is_time = column.ends_with("_ns") && !column.ends_with("per_ns");
    column.rsplit('.').next().filter(|_| is_plain && is_time)
}
