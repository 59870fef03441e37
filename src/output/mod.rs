//! What an operation has to say: text and tables for standard output, and warnings for standard error.

mod format;

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch, StringArray};
pub use format::Format;
pub(crate) use format::{RowWriter, printable};

use crate::Result;

/// The column that lists names with spaces between them, and the width at which an aligned table folds it.
const LIST: &str = "counters";
const LIST_WIDTH: usize = 28;

/// The outcome of an operation.
#[derive(Debug, Default)]
pub struct Report {
    blocks: Vec<Block>,
    /// The main table, where that is not the first.
    pub(crate) data: Option<RecordBatch>,
    pub(crate) warnings: Vec<String>,
}

#[derive(Debug)]
enum Block {
    Text(String),
    Table(RecordBatch),
}

/// A value of a small table that is put together by hand.
pub(crate) enum Cell {
    Text(String),
    Integer(i64),
    Float(f64),
    Null,
}

impl Report {
    /// What the user should know although the operation succeeded.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.warnings.iter().map(|warning| printable(warning))
    }

    /// Writes everything as [`Format::Table`], or the main table alone in any other format.
    pub fn write(&self, format: Format, out: &mut (dyn Write + Send)) -> Result<()> {
        let write_table = |batch: &RecordBatch, out: &mut (dyn Write + Send)| {
            let mut writer = RowWriter::new(format, batch.schema(), out)?;
            writer.write(batch)?;
            writer.finish().map(drop)
        };
        if format != Format::Table {
            let first =
                self.blocks.iter().find_map(|block| if let Block::Table(batch) = block { Some(batch) } else { None });
            self.data.as_ref().or(first).map_or(Ok(()), |batch| write_table(batch, out))?;
            return Ok(out.flush()?);
        }
        for (index, block) in self.blocks.iter().enumerate() {
            if index > 0 {
                writeln!(out)?;
            }
            match block {
                Block::Text(text) => writeln!(out, "{}", printable(text))?,
                Block::Table(batch) => write_table(&with_lists_folded(batch)?, out)?,
            }
        }
        Ok(out.flush()?)
    }

    pub(crate) fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    pub(crate) fn table(&mut self, batch: RecordBatch) {
        self.blocks.push(Block::Table(batch));
    }

    pub(crate) fn rows(&mut self, names: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<()> {
        self.table(table_of(names, rows)?);
        Ok(())
    }
}

fn with_lists_folded(batch: &RecordBatch) -> Result<RecordBatch> {
    let fold = |list: &str| {
        let mut lines: Vec<String> = Vec::new();
        for name in list.split(' ') {
            match lines.last_mut() {
                Some(line) if line.len() + 1 + name.len() <= LIST_WIDTH => line.extend([" ", name]),
                _ => lines.push(name.to_owned()),
            }
        }
        lines.join("\n")
    };
    let mut columns = batch.columns().to_vec();
    if let Ok(place) = batch.schema_ref().index_of(LIST)
        && let Some(lists) = columns[place].as_string_opt::<i32>()
    {
        columns[place] = Arc::new(lists.iter().map(|list| list.map(fold)).collect::<StringArray>());
    }
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}

pub(crate) fn table_of(names: &[&str], rows: impl IntoIterator<Item = Vec<Cell>>) -> Result<RecordBatch> {
    let rows: Vec<Vec<Cell>> = rows.into_iter().collect();
    let column = |index: usize| -> ArrayRef {
        let cells = || rows.iter().map(|row| &row[index]);
        match cells().find(|cell| !matches!(cell, Cell::Null)) {
            Some(Cell::Integer(_)) => Arc::new(
                cells().map(|c| if let Cell::Integer(n) = c { Some(*n) } else { None }).collect::<Int64Array>(),
            ),
            Some(Cell::Float(_)) => Arc::new(
                cells().map(|c| if let Cell::Float(x) = c { Some(*x) } else { None }).collect::<Float64Array>(),
            ),
            _ => Arc::new(cells().map(|c| if let Cell::Text(t) = c { Some(t) } else { None }).collect::<StringArray>()),
        }
    };
    Ok(RecordBatch::try_from_iter(names.iter().enumerate().map(|(index, name)| (name, column(index))))?)
}

/// Text as one word of a shell command.
pub(crate) fn shell_word(text: &str) -> String {
    let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-:,=".contains(c));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

impl Cell {
    /// A share as a percentage with one decimal. Only all gives 100, and only none gives 0.
    pub fn percent(part: f64, whole: f64) -> Self {
        match part / whole {
            share if !share.is_finite() => Self::Null,
            share if share > 0.0 && share < 1.0 => Self::Float((share * 1000.0).round().clamp(1.0, 999.0) / 10.0),
            share => Self::Float((share * 1000.0).round() / 10.0),
        }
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
