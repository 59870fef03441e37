//! A sum of integers that DataFusion takes in 128 bits, and that must fit in 64 at the end.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::{ArrayRef, AsArray, BooleanArray, Decimal128Array};
use datafusion::arrow::compute::{CastOptions, cast_with_options};
use datafusion::arrow::datatypes::{DataType, Field, FieldRef, UInt64Type};
use datafusion::common::cast::as_int64_array;
use datafusion::common::{Result, ScalarValue};
use datafusion::functions_aggregate::sum::sum_udaf;
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::utils::AggregateOrderSensitivity;
use datafusion::logical_expr::{
    Accumulator, AggregateUDFImpl, EmitTo, GroupsAccumulator, ReversedUDAF, Signature, Volatility,
};

const WIDE: DataType = DataType::Decimal128(38, 0);
static SIGNATURE: LazyLock<Signature> =
    LazyLock::new(|| Signature::uniform(1, vec![DataType::Int64, DataType::UInt64], Volatility::Immutable));

/// Arrow's own cast checks every value's digits, which takes longer than the sum.
fn in_128_bits(values: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
    let widen = |column: &ArrayRef| {
        let wide: Decimal128Array = match column.as_primitive_opt::<UInt64Type>() {
            Some(unsigned) => unsigned.unary(i128::from),
            None => as_int64_array(column)?.unary(i128::from),
        };
        Ok(Arc::new(wide.with_data_type(WIDE)) as ArrayRef)
    };
    values.iter().map(widen).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CheckedSum {
    Signed,
    Unsigned,
}

impl CheckedSum {
    pub const ALL: [Self; 2] = [Self::Signed, Self::Unsigned];

    pub fn of(data_type: &DataType) -> Option<Self> {
        Self::ALL.into_iter().find(|sum| sum.result() == *data_type)
    }

    fn result(self) -> DataType {
        if self == Self::Signed { DataType::Int64 } else { DataType::UInt64 }
    }

    fn narrowed(self, sums: &ArrayRef) -> Result<ArrayRef> {
        let strictly = CastOptions { safe: false, ..CastOptions::default() };
        cast_with_options(sums, &self.result(), &strictly).map_err(|_| super::overflow("a sum"))
    }
}

fn wide_field() -> FieldRef {
    Arc::new(Field::new("sum", WIDE, true))
}

fn widened(arguments: AccumulatorArgs) -> AccumulatorArgs {
    AccumulatorArgs { return_field: wide_field(), ..arguments }
}

impl AggregateUDFImpl for CheckedSum {
    fn name(&self) -> &str {
        if *self == Self::Signed { "checked_sum" } else { "checked_unsigned_sum" }
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.result())
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        sum_udaf().state_fields(StateFieldsArgs { return_field: wide_field(), ..arguments })
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Narrowing { sum: *self, wide: sum_udaf().accumulator(widened(arguments))? }))
    }

    fn create_sliding_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(Narrowing { sum: *self, wide: sum_udaf().create_sliding_accumulator(widened(arguments))? }))
    }

    fn groups_accumulator_supported(&self, arguments: AccumulatorArgs) -> bool {
        sum_udaf().groups_accumulator_supported(widened(arguments))
    }

    fn create_groups_accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn GroupsAccumulator>> {
        Ok(Box::new(Narrowing { sum: *self, wide: sum_udaf().create_groups_accumulator(widened(arguments))? }))
    }

    fn reverse_expr(&self) -> ReversedUDAF {
        ReversedUDAF::Identical
    }

    fn order_sensitivity(&self) -> AggregateOrderSensitivity {
        AggregateOrderSensitivity::Insensitive
    }
}

/// Widens the values for the accumulator of a wide sum, and narrows its result.
#[derive(Debug)]
struct Narrowing<T> {
    sum: CheckedSum,
    wide: T,
}

impl Accumulator for Narrowing<Box<dyn Accumulator>> {
    fn evaluate(&mut self) -> Result<ScalarValue> {
        let ScalarValue::Decimal128(Some(sum), ..) = self.wide.evaluate()? else {
            return ScalarValue::try_new_null(&self.sum.result());
        };
        let narrow = match self.sum {
            CheckedSum::Signed => i64::try_from(sum).map(ScalarValue::from),
            CheckedSum::Unsigned => u64::try_from(sum).map(ScalarValue::from),
        };
        narrow.map_err(|_| super::overflow("a sum"))
    }

    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.wide.update_batch(&in_128_bits(values)?)
    }

    fn retract_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.wide.retract_batch(&in_128_bits(values)?)
    }

    fn supports_retract_batch(&self) -> bool {
        self.wide.supports_retract_batch()
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.wide.state()
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.wide.merge_batch(states)
    }

    fn size(&self) -> usize {
        self.wide.size()
    }
}

impl GroupsAccumulator for Narrowing<Box<dyn GroupsAccumulator>> {
    fn evaluate(&mut self, emit_to: EmitTo) -> Result<ArrayRef> {
        self.sum.narrowed(&self.wide.evaluate(emit_to)?)
    }

    fn update_batch(
        &mut self,
        values: &[ArrayRef],
        groups: &[usize],
        filter: Option<&BooleanArray>,
        group_count: usize,
    ) -> Result<()> {
        self.wide.update_batch(&in_128_bits(values)?, groups, filter, group_count)
    }

    fn state(&mut self, emit_to: EmitTo) -> Result<Vec<ArrayRef>> {
        self.wide.state(emit_to)
    }

    fn merge_batch(&mut self, states: &[ArrayRef], groups: &[usize], group_count: usize) -> Result<()> {
        self.wide.merge_batch(states, groups, group_count)
    }

    fn convert_to_state(&self, values: &[ArrayRef], filter: Option<&BooleanArray>) -> Result<Vec<ArrayRef>> {
        self.wide.convert_to_state(&in_128_bits(values)?, filter)
    }

    fn size(&self) -> usize {
        self.wide.size()
    }
}
