//! Arithmetic on integers of one type, through Arrow's checked kernels.
//!
//! `a + b - c` becomes the one call `checked('+-', a, b, c)`. Nested calls would take cubic time to plan.

use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::compute::kernels::numeric;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::arrow::error::ArrowError;
use datafusion::common::{Result, ScalarValue, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
    Volatility, lit,
};

const NAME: &str = "checked";
static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

/// Its first argument holds the signs, which are applied from left to right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Checked;

impl Checked {
    /// `None` for an operator that cannot wrap around.
    pub fn sign(operator: Operator) -> Option<char> {
        match operator {
            Operator::Plus => Some('+'),
            Operator::Minus => Some('-'),
            Operator::Multiply => Some('*'),
            _ => None,
        }
    }

    pub fn call(mut left: Expr, sign: char, right: Expr) -> Expr {
        if let Expr::ScalarFunction(chain) = &mut left
            && chain.name() == NAME
            && let Some(Expr::Literal(ScalarValue::Utf8(Some(signs)), _)) = chain.args.first_mut()
        {
            signs.push(sign);
            chain.args.push(right);
            return left;
        }
        ScalarUDF::from(Self).call(vec![lit(sign.to_string()), left, right])
    }
}

fn apply(left: &ArrayRef, sign: char, right: &ArrayRef) -> Result<ArrayRef> {
    let result = match sign {
        '+' => numeric::add(left, right),
        '-' => numeric::sub(left, right),
        _ => numeric::mul(left, right),
    };
    result.map_err(|cause| match cause {
        ArrowError::ArithmeticOverflow(text) => super::overflow(text.trim_start_matches("Overflow happened on: ")),
        other => other.into(),
    })
}

impl ScalarUDFImpl for Checked {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[arguments.len() - 1].clone())
    }

    /// As with the operators, the result can be NULL only if an operand can.
    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let is_nullable = call.arg_fields.iter().any(|operand| operand.is_nullable());
        let last_operand = &call.arg_fields[call.arg_fields.len() - 1];
        Ok(Arc::new(Field::new(NAME, last_operand.data_type().clone(), is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [ColumnarValue::Scalar(ScalarValue::Utf8(Some(signs))), first, others @ ..] = call.args.as_slice() else {
            return internal_err!("{NAME} takes its signs first");
        };
        let mut result = first.to_array(call.number_rows)?;
        for (sign, operand) in signs.chars().zip(others) {
            result = apply(&result, sign, &operand.to_array(call.number_rows)?)?;
        }
        Ok(ColumnarValue::Array(result))
    }
}
