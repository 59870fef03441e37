//! The functions that `sql/` needs and SQL lacks, or has only at the price of a sort.

mod calls;
mod grouped;
mod hash;
mod likeliest;
mod neighbours;
mod wrappers;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array};
use datafusion::common::Result;
use datafusion::prelude::SessionContext;

pub(crate) use self::hash::hash_rows;
use self::wrappers::{Scalar, Window};
use crate::columnar::{as_floats, as_integers, with_nulls_as};

pub(super) fn register(context: &SessionContext) {
    for scalar in calls::all().into_iter().chain([hash::scalar()]) {
        context.register_udf(scalar.into());
    }
    for window in grouped::all().into_iter().chain([likeliest::window()]) {
        context.register_udwf(window.into());
    }
}

fn integers(array: &ArrayRef) -> Result<Int64Array> {
    Ok(as_integers(array)?)
}

fn floats(array: &ArrayRef) -> Result<Float64Array> {
    Ok(as_floats(array)?)
}

/// A value is right if it lies within this share of the truth, or within [`RIGHT_COUNTS`].
pub(crate) const RIGHT_SHARE: f64 = 0.02;
const RIGHT_COUNTS: f64 = 2.0;

/// Whether a value is near enough to the truth. `confidence` is the chance of this.
#[inline]
pub(crate) fn is_right(value: f64, truth: f64) -> bool {
    (value - truth).abs() <= (RIGHT_SHARE * truth.abs()).max(RIGHT_COUNTS)
}

/// The values of the counters that bursts are compared by, row by row. NULL is NaN, which is like nothing.
struct Values {
    values: Vec<f64>,
    count: usize,
}

impl Values {
    fn new(columns: &[ArrayRef]) -> Result<Self> {
        let (rows, count) = (columns.first().map_or(0, |column| column.len()), columns.len());
        let mut values = vec![0.0; rows * count];
        for (index, column) in columns.iter().enumerate() {
            let slots = values.iter_mut().skip(index).step_by(count);
            let column = floats(column)?;
            slots.zip(with_nulls_as(&column, f64::NAN).iter()).for_each(|(slot, value)| *slot = *value);
        }
        Ok(Self { values, count })
    }

    #[inline]
    fn row(&self, row: usize) -> &[f64] {
        &self.values[row * self.count..][..self.count]
    }

    /// Whether one row's scaled values would count as right for another's.
    #[inline]
    fn are_alike(&self, (a, a_scale): (usize, f64), (b, b_scale): (usize, f64)) -> bool {
        let pairs = self.row(a).iter().zip(self.row(b));
        pairs.fold(true, |all, (a, b)| all & is_right(a * a_scale, b * b_scale))
    }
}
