//! Holds the functions that make a text of any length to the memory limit, which DataFusion applies only to operators.

use std::sync::Arc;

use datafusion::arrow::array::AsArray;
use datafusion::arrow::compute::cast;
use datafusion::arrow::compute::kernels::length::length;
use datafusion::arrow::datatypes::{DataType, Float64Type};
use datafusion::common::{Result, resources_err};
use datafusion::execution::FunctionRegistry;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature};
use datafusion::prelude::SessionContext;

/// The second argument of each is a number: of characters, or for `repeat` of copies.
const FUNCTIONS: [&str; 3] = ["lpad", "rpad", "repeat"];
/// A result is copied several times on its way out, and each thread has one.
const MEMORY_OVER_RESULT: u64 = 16;
const MAX_RESULT_BYTES: u64 = 1 << 30;
const MAX_CHARACTER_BYTES: f64 = 4.0;

pub(super) fn limit(context: &SessionContext, memory_bytes: u64) {
    let max_bytes = (memory_bytes / MEMORY_OVER_RESULT).min(MAX_RESULT_BYTES);
    for function in FUNCTIONS.into_iter().filter_map(|name| context.udf(name).ok()) {
        context.register_udf(Limited { function, max_bytes }.into());
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
struct Limited {
    function: Arc<ScalarUDF>,
    max_bytes: u64,
}

impl Limited {
    fn result_bytes(&self, call: &ScalarFunctionArgs) -> Result<f64> {
        let [text, number, padding @ ..] = call.args.as_slice() else { return Ok(0.0) };
        let numbers = cast(&number.to_array(call.number_rows)?, &DataType::Float64)?;
        let numbers = numbers.as_primitive::<Float64Type>().iter().map(|number| number.unwrap_or(0.0).max(0.0));
        if self.name() != "repeat" {
            let mut character_bytes = 1.0;
            for padding in padding {
                if !cast(&padding.to_array(1)?, &DataType::Utf8)?.as_string::<i32>().is_ascii() {
                    character_bytes = MAX_CHARACTER_BYTES;
                }
            }
            return Ok(character_bytes * numbers.sum::<f64>());
        }
        let lengths = cast(&length(&text.to_array(1)?)?, &DataType::Float64)?;
        let lengths = lengths.as_primitive::<Float64Type>().iter().cycle();
        Ok(numbers.zip(lengths).map(|(copies, bytes)| copies * bytes.unwrap_or(0.0)).sum())
    }
}

impl ScalarUDFImpl for Limited {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.function.return_type(arguments)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if self.result_bytes(&call)? > self.max_bytes as f64 {
            return resources_err!("{} would make too long a text", self.name());
        }
        self.function.invoke_with_args(call)
    }
}
