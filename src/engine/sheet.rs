//! Small tables in memory, and the steps on them that need no query: adding columns and picking rows.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions};
use datafusion::arrow::compute::{cast, take};
use datafusion::arrow::datatypes::{DataType, Field, Float64Type, Int64Type, Schema};

use crate::{Error, Result};

pub(crate) trait Sheet: Sized {
    fn get(&self, name: &str) -> Result<&ArrayRef>;

    /// With this column too, in place of any of that name.
    fn with(&self, name: &str, column: impl Array + 'static) -> Result<Self>;

    /// With the columns of another table of the same length.
    fn beside(&self, other: &Self) -> Result<Self>;

    /// The values of a column at these rows, and NULL for a NULL row.
    fn pick(&self, name: &str, rows: &Int64Array) -> Result<ArrayRef> {
        let column = self.get(name)?;
        Ok(take(column, rows, None)?)
    }

    fn integers(&self, name: &str) -> Result<Int64Array> {
        Ok(cast(self.get(name)?, &DataType::Int64)?.as_primitive::<Int64Type>().clone())
    }

    fn floats(&self, name: &str) -> Result<Float64Array> {
        Ok(cast(self.get(name)?, &DataType::Float64)?.as_primitive::<Float64Type>().clone())
    }

    /// NULL counts as false.
    fn flags(&self, name: &str) -> Result<Vec<bool>> {
        let column = cast(self.get(name)?, &DataType::Boolean)?;
        Ok(column.as_boolean().iter().map(|flag| flag == Some(true)).collect())
    }

    fn texts(&self, name: &str) -> Result<Vec<Option<String>>> {
        Ok(cast(self.get(name)?, &DataType::Utf8)?
            .as_string::<i32>()
            .iter()
            .map(|text| text.map(str::to_owned))
            .collect())
    }

    /// The first row's value, if there is one.
    fn float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.floats(name)?.iter().next().flatten())
    }
}

impl Sheet for RecordBatch {
    fn get(&self, name: &str) -> Result<&ArrayRef> {
        self.column_by_name(name)
            .ok_or_else(|| Error::Data(format!("a Parquet file or a result lacks the column {name}")))
    }

    fn with(&self, name: &str, column: impl Array + 'static) -> Result<Self> {
        let column = datafusion::arrow::array::make_array(column.into_data());
        self.beside(&Self::try_from_iter_with_nullable([(name, column, true)])?)
    }

    fn beside(&self, other: &Self) -> Result<Self> {
        let own = self.schema_ref().fields().iter().zip(self.columns());
        let kept = own.filter(|(field, _)| other.column_by_name(field.name()).is_none());
        let all = kept.chain(other.schema_ref().fields().iter().zip(other.columns()));
        let (fields, columns): (Vec<Arc<Field>>, Vec<ArrayRef>) = all.map(|(f, c)| (f.clone(), c.clone())).unzip();
        let options = RecordBatchOptions::new().with_row_count(Some(other.num_rows()));
        Ok(Self::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
    }
}

/// A table of one column, `id`, that counts from 0.
pub(crate) fn numbered(rows: usize) -> Result<RecordBatch> {
    Ok(RecordBatch::try_from_iter([("id", Arc::new(Int64Array::from_iter_values(0..rows as i64)) as ArrayRef)])?)
}
