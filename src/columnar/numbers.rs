//! Gives a column of any numbers as 64-bit ones. Arrow's `cast` checks each value, also where none can be out of range.

use std::borrow::Cow;

use datafusion::arrow::array::{Array, AsArray, Float64Array, Int64Array, PrimitiveArray};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int32Type, Int64Type};
use datafusion::arrow::error::ArrowError;

use crate::runtime::vector;

pub(crate) fn as_integers(column: &dyn Array) -> Result<Int64Array, ArrowError> {
    Ok(match column.data_type() {
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(i64::from),
        _ => cast(column, &DataType::Int64)?.as_primitive::<Int64Type>().clone(),
    })
}

pub(crate) fn as_floats(column: &dyn Array) -> Result<Float64Array, ArrowError> {
    Ok(match column.data_type() {
        DataType::Int32 => column.as_primitive::<Int32Type>().unary(f64::from),
        DataType::Int64 => floats_of_longs(column.as_primitive()),
        _ => cast(column, &DataType::Float64)?.as_primitive::<Float64Type>().clone(),
    })
}

fn floats_of_longs(longs: &Int64Array) -> Float64Array {
    let mut floats = vec![0.0; longs.len()];
    vector::widest_for_longs(
        #[inline(always)]
        || {
            for (float, &long) in floats.iter_mut().zip(longs.values()) {
                *float = long as f64;
            }
        },
    );
    Float64Array::new(floats.into(), longs.nulls().cloned())
}

/// A column's values with a stand-in for each NULL, so that a loop over them needs no branch.
pub(crate) fn with_nulls_as<T: ArrowPrimitiveType>(
    column: &PrimitiveArray<T>,
    stand_in: T::Native,
) -> Cow<'_, [T::Native]> {
    let Some(nulls) = column.nulls().filter(|nulls| nulls.null_count() > 0) else {
        return Cow::Borrowed(column.values());
    };
    let mut values = column.values().to_vec();
    for row in (!nulls.inner()).set_indices() {
        values[row] = stand_in;
    }
    Cow::Owned(values)
}
