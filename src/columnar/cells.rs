//! Small tables that are put together row by row.

use datafusion::arrow::array::{ArrayRef, RecordBatch};

use super::{floats, longs, texts};
use crate::Result;

/// A value of a small table that is put together by hand.
pub(crate) enum Cell {
    Text(String),
    Integer(i64),
    Float(f64),
    Null,
}

/// Each column takes the type of its first cell that is not NULL.
pub(crate) fn table_of(names: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<RecordBatch> {
    let rows: Vec<Vec<Cell>> = rows.into_iter().collect();
    let column = |place: usize| -> ArrayRef {
        match rows.iter().map(|row| &row[place]).find(|cell| !matches!(cell, Cell::Null)) {
            Some(Cell::Integer(_)) => longs(&rows, |row| row[place].integer()),
            Some(Cell::Float(_)) => floats(&rows, |row| row[place].float()),
            _ => texts(&rows, |row| row[place].text()),
        }
    };
    Ok(RecordBatch::try_from_iter(names.iter().enumerate().map(|(place, name)| (name, column(place))))?)
}

/// A share as a percentage with one decimal. Only all gives 100, and only none gives 0.
pub(crate) fn percent(share: f64) -> f64 {
    let tenths = (share * 1000.0).round();
    let is_part = share > 0.0 && share < 1.0;
    let tenths = if is_part { tenths.clamp(1.0, 999.0) } else { tenths };
    tenths / 10.0
}

impl Cell {
    /// NULL where the share is unknown, as that of nothing is.
    pub fn percent(share: Option<f64>) -> Self {
        share.filter(|share| share.is_finite()).map_or(Self::Null, |share| Self::Float(percent(share)))
    }

    fn integer(&self) -> Option<i64> {
        if let Self::Integer(number) = self { Some(*number) } else { None }
    }

    fn float(&self) -> Option<f64> {
        if let Self::Float(number) = self { Some(*number) } else { None }
    }

    fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Self {
        Self::Integer(number as i64)
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}
