//! The functions that `sql/` needs and SQL lacks, or has only at the price of a sort.

mod key;
mod likeliest;
mod neighbours;
mod partitions;

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, Float64Type, Int64Type};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{PartitionEvaluator, Signature, Volatility, WindowUDFImpl};
use datafusion::prelude::SessionContext;

pub(super) fn register(context: &SessionContext) {
    context.register_udf(key::Key::new().into());
    for window in partitions::all().into_iter().chain([likeliest::window()]) {
        context.register_udwf(window.into());
    }
}

/// A window function that sees all its rows at once.
#[derive(Clone, Debug)]
struct Window {
    name: &'static str,
    min_arguments: usize,
    result: DataType,
    evaluate: fn(&[ArrayRef]) -> Result<ArrayRef>,
    signature: Signature,
}

impl Window {
    fn new(
        name: &'static str,
        min_arguments: usize,
        result: DataType,
        evaluate: fn(&[ArrayRef]) -> Result<ArrayRef>,
    ) -> Self {
        Self { name, min_arguments, result, evaluate, signature: Signature::variadic_any(Volatility::Immutable) }
    }
}

impl PartialEq for Window {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Window {}

impl Hash for Window {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

impl WindowUDFImpl for Window {
    fn name(&self) -> &str {
        self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(arguments.name(), self.result.clone(), true)))
    }
}

impl PartitionEvaluator for Window {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], _rows: usize) -> Result<ArrayRef> {
        if arguments.len() < self.min_arguments {
            return exec_err!("{} takes at least {} arguments", self.name, self.min_arguments);
        }
        (self.evaluate)(arguments)
    }
}

fn integers(array: &ArrayRef) -> Result<Int64Array> {
    Ok(cast(array, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
}

fn floats(array: &ArrayRef) -> Result<Float64Array> {
    Ok(cast(array, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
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
            slots.zip(&floats(column)?).for_each(|(slot, value)| *slot = value.unwrap_or(f64::NAN));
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
