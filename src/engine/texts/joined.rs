//! `a || b || c` as the one call `joined(a, b, c)`, because an operator cannot be limited.

use std::mem::take;
use std::sync::{Arc, LazyLock};

use datafusion::arrow::compute::kernels::concat_elements::concat_elements_dyn;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::tree_node::Transformed;
use datafusion::common::{DFSchema, Result, internal_err};
use datafusion::logical_expr::{
    ColumnarValue, Expr, ExprSchemable, Operator, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl,
    Signature, Volatility,
};

pub(super) const NAME: &str = "joined";
static SIGNATURE: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

/// Its arguments have one type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Joined;

impl Joined {
    /// Those of `||`, if the expression is that.
    pub fn operands(expression: &Expr) -> Option<(&Expr, &Expr)> {
        match expression {
            Expr::BinaryExpr(binary) if binary.op == Operator::StringConcat => Some((&binary.left, &binary.right)),
            _ => None,
        }
    }

    pub fn in_place_of_operator(mut expression: Expr, schema: &DFSchema) -> Transformed<Expr> {
        let text_type = |operand: &Expr| operand.get_type(schema).ok().filter(has_any_length);
        let is_pair = |(left, right)| text_type(left).is_some_and(|own| Some(own) == text_type(right));
        if !Self::operands(&expression).is_some_and(is_pair) {
            return Transformed::no(expression);
        }
        let Expr::BinaryExpr(binary) = &mut expression else { return Transformed::no(expression) };
        let mut operands = match take(&mut *binary.left) {
            Expr::ScalarFunction(chain) if chain.name() == NAME => chain.args,
            left => vec![left],
        };
        operands.push(take(&mut *binary.right));
        Transformed::yes(ScalarUDF::from(Self).call(operands))
    }
}

fn has_any_length(data_type: &DataType) -> bool {
    data_type.is_string() || matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

impl ScalarUDFImpl for Joined {
    fn name(&self) -> &str {
        NAME
    }

    fn signature(&self) -> &Signature {
        &SIGNATURE
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        Ok(arguments[0].clone())
    }

    /// As with the operator, the result can be NULL only if an operand can.
    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        let is_nullable = call.arg_fields.iter().any(|operand| operand.is_nullable());
        Ok(Arc::new(Field::new(NAME, call.arg_fields[0].data_type().clone(), is_nullable)))
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let [first, others @ ..] = call.args.as_slice() else { return internal_err!("{NAME} takes arguments") };
        let mut result = first.to_array(call.number_rows)?;
        for operand in others {
            result = concat_elements_dyn(&result, &operand.to_array(call.number_rows)?)?;
        }
        Ok(ColumnarValue::Array(result))
    }
}
