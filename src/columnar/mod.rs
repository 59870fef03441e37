//! Tables in memory, and the steps on them that need no query: building columns, adding them and picking rows.

mod build;
mod cells;
mod errors;
mod numbers;
mod scratch;

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, RecordBatchOptions, StringArray,
};
use datafusion::arrow::buffer::NullBuffer;
use datafusion::arrow::compute::kernels::cmp;
use datafusion::arrow::compute::{cast, filter_record_batch, take};
use datafusion::arrow::datatypes::{DataType, Field, Schema};

pub(crate) use self::build::{constant, flags, floats, ints, labels, longs, names, texts};
pub(crate) use self::cells::{Cell, percent, table_of};
pub(crate) use self::numbers::{as_floats, as_integers, with_nulls_as};
pub(crate) use self::scratch::{Scratch, ScratchWriter};
use crate::model::is_between_calls;
use crate::{Error, Result};

/// Some rows of a table, as its columns with their names.
pub(crate) type Columns = Vec<(&'static str, ArrayRef)>;

pub(crate) trait BatchExt: Sized {
    fn get(&self, name: &str) -> Result<&ArrayRef>;

    /// Each column with its name.
    fn named_columns(&self) -> Vec<(&str, ArrayRef)>;

    /// With only these columns, in this order.
    fn select(&self, names: &[&str]) -> Result<Self>;

    /// With this column too, in place of any of that name.
    fn with(&self, name: &str, column: impl Array + 'static) -> Result<Self>;

    /// With the columns of another table of the same length.
    fn beside(&self, other: &Self) -> Result<Self>;

    /// With the rows that are marked.
    fn only(&self, is_kept: &[bool]) -> Result<Self>;

    /// The values of a column at these rows, and NULL for a NULL row.
    fn pick(&self, name: &str, rows: &Int64Array) -> Result<ArrayRef> {
        let column = self.get(name)?;
        Ok(take(column, rows, None)?)
    }

    fn integers(&self, name: &str) -> Result<Int64Array> {
        Ok(as_integers(self.get(name)?)?)
    }

    fn floats(&self, name: &str) -> Result<Float64Array> {
        Ok(as_floats(self.get(name)?)?)
    }

    /// NULL counts as false.
    fn flags(&self, name: &str) -> Result<Vec<bool>> {
        let column = cast(self.get(name)?, &DataType::Boolean)?;
        Ok(column.as_boolean().iter().map(|flag| flag == Some(true)).collect())
    }

    /// Whether each row has this text.
    fn equal_to(&self, name: &str, text: &str) -> Result<Vec<bool>> {
        let is_equal = cmp::eq(self.get(name)?, &StringArray::new_scalar(text))?;
        Ok(is_equal.iter().map(|is_equal| is_equal == Some(true)).collect())
    }

    fn texts(&self, name: &str) -> Result<Vec<Option<String>>> {
        Ok(cast(self.get(name)?, &DataType::Utf8)?
            .as_string::<i32>()
            .iter()
            .map(|text| text.map(str::to_owned))
            .collect())
    }

    /// The first row's value, if there is one.
    fn integer(&self, name: &str) -> Result<Option<i64>> {
        Ok(self.integers(name)?.iter().next().flatten())
    }

    /// Likewise.
    fn float(&self, name: &str) -> Result<Option<f64>> {
        Ok(self.floats(name)?.iter().next().flatten())
    }
}

impl BatchExt for RecordBatch {
    fn get(&self, name: &str) -> Result<&ArrayRef> {
        self.column_by_name(name)
            .ok_or_else(|| Error::Data(format!("a Parquet file or a result lacks the column {name}")))
    }

    fn named_columns(&self) -> Vec<(&str, ArrayRef)> {
        let names = self.schema_ref().fields().iter().map(|field| field.name().as_str());
        names.zip(self.columns().iter().cloned()).collect()
    }

    fn select(&self, names: &[&str]) -> Result<Self> {
        let places = names.iter().map(|name| self.schema_ref().index_of(name)).collect::<Result<Vec<_>, _>>()?;
        Ok(self.project(&places)?)
    }

    fn with(&self, name: &str, column: impl Array + 'static) -> Result<Self> {
        let column = datafusion::arrow::array::make_array(column.into_data());
        self.beside(&Self::try_from_iter_with_nullable([(name, column, true)])?)
    }

    fn only(&self, is_kept: &[bool]) -> Result<Self> {
        Ok(filter_record_batch(self, flags(is_kept, |&is_kept| is_kept).as_boolean())?)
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

/// For each burst with these calls before and after it: [`is_between_calls`].
pub(crate) fn between_calls(prev_calls: &dyn Array, next_calls: &dyn Array) -> Vec<bool> {
    let (prev, next) = (prev_calls.logical_nulls(), next_calls.logical_nulls());
    let has = |nulls: &Option<NullBuffer>, row| nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row));
    (0..prev_calls.len()).map(|row| is_between_calls(has(&prev, row), has(&next, row))).collect()
}
