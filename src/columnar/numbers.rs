//! Gives a column of any numbers as 64-bit ones. Arrow's `cast` checks each value, also where none can be out of range.

use datafusion::arrow::array::{Array, AsArray, Float64Array, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int32Type, Int64Type};
use datafusion::arrow::error::ArrowError;

pub(crate) fn as_integers(column: &dyn Array) -> Result<Int64Array, ArrowError> {
    Ok(match column.data_type() {
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(i64::from),
        _ => cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}

pub(crate) fn as_floats(column: &dyn Array) -> Result<Float64Array, ArrowError> {
    Ok(match column.data_type() {
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(f64::from),
        DataType::Int64 => column.as_primitive::<Int64Type>().unary(|value| value as f64),
        _ => cast(column, &DataType::Float64)?.as_primitive::<Float64Type>().clone(),
    })
}
