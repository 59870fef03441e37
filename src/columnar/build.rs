//! Builds a column from rows of any type. `None` is NULL.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, DictionaryArray, PrimitiveArray, StringArray};
use datafusion::arrow::buffer::{BooleanBuffer, NullBuffer};
use datafusion::arrow::datatypes::{ArrowPrimitiveType, Float64Type, Int32Type, Int64Type};

use crate::Result;

/// The rows that one word of a validity bitmap covers.
const WORD_ROWS: usize = u64::BITS as usize;

/// Collects a word of the bitmap at a time, which is much faster than Arrow's builders.
#[inline]
fn gather<T: ArrowPrimitiveType, R>(rows: &[R], value: impl Fn(&R) -> Option<T::Native>) -> PrimitiveArray<T> {
    let mut values = Vec::with_capacity(rows.len());
    let mut validity = Vec::with_capacity(rows.len().div_ceil(WORD_ROWS));
    for rows in rows.chunks(WORD_ROWS) {
        let mut unknown = 0u64;
        values.extend(rows.iter().map(|row| {
            let value = value(row);
            unknown = unknown >> 1 | u64::from(value.is_none()) << (WORD_ROWS - 1);
            value.unwrap_or_default()
        }));
        let known = !(unknown >> (WORD_ROWS - rows.len()));
        validity.push(known.to_le());
    }
    let has_nulls = validity.iter().any(|&word| word != u64::MAX);
    let nulls = has_nulls.then(|| NullBuffer::new(BooleanBuffer::new(validity.into(), 0, rows.len())));
    PrimitiveArray::new(values.into(), nulls)
}

pub(crate) fn ints<R>(rows: &[R], value: impl Fn(&R) -> Option<i32>) -> ArrayRef {
    Arc::new(gather::<Int32Type, R>(rows, value))
}

pub(crate) fn longs<R>(rows: &[R], value: impl Fn(&R) -> Option<i64>) -> ArrayRef {
    Arc::new(gather::<Int64Type, R>(rows, value))
}

pub(crate) fn floats<R>(rows: &[R], value: impl Fn(&R) -> Option<f64>) -> ArrayRef {
    Arc::new(gather::<Float64Type, R>(rows, value))
}

pub(crate) fn flags<R>(rows: &[R], value: impl Fn(&R) -> bool) -> ArrayRef {
    Arc::new(BooleanArray::from(BooleanBuffer::collect_bool(rows.len(), |row| value(&rows[row]))))
}

pub(crate) fn texts<'a, R>(rows: &'a [R], value: impl Fn(&'a R) -> Option<&'a str>) -> ArrayRef {
    Arc::new(rows.iter().map(value).collect::<StringArray>())
}

/// Text that repeats: each row gives its place among `names`.
pub(crate) fn labels<R>(rows: &[R], names: &ArrayRef, place: impl Fn(&R) -> Option<i32>) -> Result<ArrayRef> {
    Ok(Arc::new(DictionaryArray::try_new(gather::<Int32Type, R>(rows, place), names.clone())?))
}

/// A column that holds one text in every row.
pub(crate) fn constant(text: &str, rows: usize) -> ArrayRef {
    Arc::new(DictionaryArray::<Int32Type>::new(vec![0; rows].into(), Arc::new(StringArray::from(vec![text]))))
}

/// The texts that [`labels`] chooses from.
pub(crate) fn names(names: &[impl AsRef<str>]) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(names))
}
