//! Reads the small result of a query into Rust values.

use datafusion::arrow::array::{AsArray, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, Float64Type, Int64Type};

use crate::{Error, Result};

pub(crate) trait Columns {
    fn integers(&self, name: &str) -> Result<Vec<Option<i64>>>;
    fn floats(&self, name: &str) -> Result<Vec<Option<f64>>>;
    fn texts(&self, name: &str) -> Result<Vec<Option<String>>>;

    /// The first row's value, if there is one.
    fn float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.floats(name)?.first().copied().flatten())
    }
}

fn column_as(batch: &RecordBatch, name: &str, data_type: &DataType) -> Result<datafusion::arrow::array::ArrayRef> {
    let column = batch.column_by_name(name).ok_or_else(|| Error::Query(format!("a result lacks the column {name}")))?;
    Ok(cast(column, data_type)?)
}

impl Columns for RecordBatch {
    fn integers(&self, name: &str) -> Result<Vec<Option<i64>>> {
        Ok(column_as(self, name, &DataType::Int64)?.as_primitive::<Int64Type>().iter().collect())
    }

    fn floats(&self, name: &str) -> Result<Vec<Option<f64>>> {
        Ok(column_as(self, name, &DataType::Float64)?.as_primitive::<Float64Type>().iter().collect())
    }

    fn texts(&self, name: &str) -> Result<Vec<Option<String>>> {
        Ok(column_as(self, name, &DataType::Utf8)?
            .as_string::<i32>()
            .iter()
            .map(|text| text.map(str::to_owned))
            .collect())
    }
}
