//! A function of text that fails before it makes too much.

use std::sync::Arc;

use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, resources_err};
use datafusion::logical_expr::{
    ColumnarValue, ReturnFieldArgs, ScalarFunctionArgs, ScalarUDF, ScalarUDFImpl, Signature,
};

use super::lengths::Growth;

/// What one call may make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Share {
    pub batch_bytes: u64,
    pub row_bytes: u64,
}

/// It does not pass `simplify` on, since that would give the plain function back.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Limited {
    pub function: Arc<ScalarUDF>,
    pub growth: Growth,
    pub share: Share,
}

impl Limited {
    fn fits(&self, call: &ScalarFunctionArgs) -> Result<bool> {
        // A constant is not held to the limit of a row: it makes the batches shorter instead.
        if call.args.iter().all(|argument| matches!(argument, ColumnarValue::Scalar(_))) {
            let bytes: f64 = self.growth.result_bytes(&call.args, 1)?.iter().sum();
            return Ok(bytes * call.number_rows as f64 <= self.share.batch_bytes as f64);
        }
        let rows = self.growth.result_bytes(&call.args, call.number_rows)?;
        let each_fits = rows.iter().all(|&bytes| bytes <= self.share.row_bytes as f64);
        Ok(each_fits && rows.iter().sum::<f64>() <= self.share.batch_bytes as f64)
    }
}

impl ScalarUDFImpl for Limited {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn coerce_types(&self, arguments: &[DataType]) -> Result<Vec<DataType>> {
        self.function.coerce_types(arguments)
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.function.return_type(arguments)
    }

    fn return_field_from_args(&self, call: ReturnFieldArgs) -> Result<FieldRef> {
        self.function.return_field_from_args(call)
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        if !self.fits(&call)? {
            return resources_err!("{} would make too long a text", self.name());
        }
        self.function.invoke_with_args(call)
    }
}
