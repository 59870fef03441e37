//! Makes a function of SQL out of one from arrays to an array. Its name is its identity.

use std::hash::{Hash, Hasher};
use std::sync::{Arc, LazyLock};

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, Field, FieldRef};
use datafusion::common::{Result, exec_err};
use datafusion::logical_expr::function::{PartitionEvaluatorArgs, WindowUDFFieldArgs};
use datafusion::logical_expr::{
    ColumnarValue, PartitionEvaluator, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility, WindowUDFImpl,
};

/// One or more arguments of any type.
static ANY: LazyLock<Signature> = LazyLock::new(|| Signature::variadic_any(Volatility::Immutable));

type Evaluate = fn(&[ArrayRef]) -> Result<ArrayRef>;

#[derive(Clone, Debug)]
struct Function {
    name: &'static str,
    result: DataType,
    evaluate: Evaluate,
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct Scalar(Function);

impl Scalar {
    pub fn new(name: &'static str, result: DataType, evaluate: Evaluate) -> Self {
        Self(Function { name, result, evaluate })
    }
}

impl ScalarUDFImpl for Scalar {
    fn name(&self) -> &str {
        self.0.name
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn return_type(&self, _: &[DataType]) -> Result<DataType> {
        Ok(self.0.result.clone())
    }

    fn invoke_with_args(&self, call: ScalarFunctionArgs) -> Result<ColumnarValue> {
        let arrays = call.args.into_iter().map(|argument| argument.into_array(call.number_rows));
        (self.0.evaluate)(&arrays.collect::<Result<Vec<_>>>()?).map(ColumnarValue::Array)
    }
}

/// A window function that sees all its rows at once.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Window {
    function: Function,
    min_arguments: usize,
}

impl Window {
    pub fn new(name: &'static str, min_arguments: usize, result: DataType, evaluate: Evaluate) -> Self {
        Self { function: Function { name, result, evaluate }, min_arguments }
    }
}

impl WindowUDFImpl for Window {
    fn name(&self) -> &str {
        self.function.name
    }

    fn signature(&self) -> &Signature {
        &ANY
    }

    fn partition_evaluator(&self, _: PartitionEvaluatorArgs) -> Result<Box<dyn PartitionEvaluator>> {
        Ok(Box::new(self.clone()))
    }

    fn field(&self, arguments: WindowUDFFieldArgs) -> Result<FieldRef> {
        Ok(Arc::new(Field::new(arguments.name(), self.function.result.clone(), true)))
    }
}

impl PartitionEvaluator for Window {
    fn evaluate_all(&mut self, arguments: &[ArrayRef], _rows: usize) -> Result<ArrayRef> {
        if arguments.len() < self.min_arguments {
            return exec_err!("{} takes at least {} arguments", self.function.name, self.min_arguments);
        }
        (self.function.evaluate)(arguments)
    }
}
