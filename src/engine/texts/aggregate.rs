//! `string_agg` for a plan that may copy its result into many rows. The pool counts it only while it is being built.

use std::sync::Arc;

use datafusion::arrow::array::ArrayRef;
use datafusion::arrow::datatypes::{DataType, FieldRef};
use datafusion::common::{Result, ScalarValue, resources_err};
use datafusion::logical_expr::function::{AccumulatorArgs, StateFieldsArgs};
use datafusion::logical_expr::{Accumulator, AggregateUDF, AggregateUDFImpl, Signature};

pub(super) const NAME: &str = "string_agg";

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct LimitedAggregate {
    pub function: Arc<AggregateUDF>,
    pub row_bytes: u64,
}

impl AggregateUDFImpl for LimitedAggregate {
    fn name(&self) -> &str {
        self.function.name()
    }

    fn signature(&self) -> &Signature {
        self.function.signature()
    }

    fn return_type(&self, arguments: &[DataType]) -> Result<DataType> {
        self.function.return_type(arguments)
    }

    fn state_fields(&self, arguments: StateFieldsArgs) -> Result<Vec<FieldRef>> {
        self.function.state_fields(arguments)
    }

    fn accumulator(&self, arguments: AccumulatorArgs) -> Result<Box<dyn Accumulator>> {
        Ok(Box::new(LimitedText { text: self.function.accumulator(arguments)?, row_bytes: self.row_bytes }))
    }
}

#[derive(Debug)]
struct LimitedText {
    text: Box<dyn Accumulator>,
    row_bytes: u64,
}

impl Accumulator for LimitedText {
    fn update_batch(&mut self, values: &[ArrayRef]) -> Result<()> {
        self.text.update_batch(values)
    }

    fn merge_batch(&mut self, states: &[ArrayRef]) -> Result<()> {
        self.text.merge_batch(states)
    }

    fn state(&mut self) -> Result<Vec<ScalarValue>> {
        self.text.state()
    }

    fn size(&self) -> usize {
        self.text.size()
    }

    fn evaluate(&mut self) -> Result<ScalarValue> {
        let text = self.text.evaluate()?;
        if text.try_as_str().flatten().is_some_and(|text| text.len() as u64 > self.row_bytes) {
            return resources_err!("{NAME} would make too long a text");
        }
        Ok(text)
    }
}
