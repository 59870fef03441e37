//! Arithmetic on integers of one type, through Arrow's checked kernels.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature, Volatility,
};

static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Checked {
    Add,
    Subtract,
    Multiply,
    Negate,
}

impl Checked {
    pub const ALL: [Self; 4] = [Self::Add, Self::Subtract, Self::Multiply, Self::Negate];

    pub fn of(operator: Operator) -> Option<Self> {
        match operator {
            Operator::Plus => Some(Self::Add),
            Operator::Minus => Some(Self::Subtract),
            Operator::Multiply => Some(Self::Multiply),
            _ => None,
        }
    }

    pub fn call(self, operands: Vec<Expr>) -> Expr {
        ScalarUDF::from(self).call(operands)
    }

    fn apply(self, operands: &[ArrayRef]) -> Result<ArrayRef> {
        let result = match (self, operands) {
            (Self::Add, [left, right]) => numeric::add(left, right),
            (Self::Subtract, [left, right]) => numeric::sub(left, right),
            (Self::Multiply, [left, right]) => numeric::mul(left, right),
            (Self::Negate, [only]) => numeric::neg(only),
            _ => return internal_err!("{} has {} operands", self.name(), operands.len()),
        };
        result.map_err(|cause| match cause {
            ArrowError::ArithmeticOverflow(text) => super::overflow(text.trim_start_matches("Overflow happened on: ")),
            other => other.into(),
        })
    }
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        match self {
            Self::Add => "checked_add",
            Self::Subtract => "checked_subtract",
            Self::Multiply => "checked_multiply",
            Self::Negate => "checked_negate",
        }
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, operands: &[DataType]) -> Result<DataType> {
        Ok(operands[0].clone())
    }

    /// As with the operator, the result can be NULL only if an operand can.
    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let is_nullable = call.arg_fields.iter().any(|operand| operand.is_nullable());
        Ok(Arc::new(Field::new(self.name(), call.arg_fields[0].data_type().clone(), is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        self.apply(&ColumnarValue::values_to_arrays(&call.args)?).map(ColumnarValue::Array)
    }
}
