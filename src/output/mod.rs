//! What an operation has to say: text and tables for standard output, and warnings for standard error.

mod cells;
mod format;
mod table;

use std::io::Write;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, RecordBatch, StringArray};
pub use format::Format;
pub(crate) use format::RowWriter;

use crate::columnar::{Cell, table_of};
use crate::runtime::printable;
use crate::{Result, Warning};

/// The column that lists names with spaces between them, and the width at which an aligned table folds it.
const LIST: &str = "counters";
const LIST_WIDTH: usize = 28;

/// The result of a command, laid out for printing.
#[derive(Debug, Default)]
pub struct Report {
    blocks: Vec<Block>,
    /// The main table, where that is not the first.
    pub(crate) data: Option<RecordBatch>,
    warnings: Vec<Warning>,
    width: Option<usize>,
}

#[derive(Debug)]
enum Block {
    Text(String),
    Table(RecordBatch),
}

impl Report {
    /// What the user should know although the operation succeeded.
    pub fn warnings(&self) -> impl Iterator<Item = Warning> {
        self.warnings.iter().map(|warning| warning.kind.says(printable(warning)))
    }

    /// Makes what is written for people fit so many characters, or with `None` lets it be as wide as it is.
    pub fn within(self, width: Option<usize>) -> Self {
        Self { width, ..self }
    }

    /// Writes everything as [`Format::Table`], or the main table alone in any other format.
    pub fn write(&self, format: Format, out: &mut (dyn Write + Send)) -> Result<()> {
        let write_table = |batch: &RecordBatch, out: &mut (dyn Write + Send)| {
            let mut writer = RowWriter::within(self.width, format, batch.schema(), out)?;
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
                Block::Text(text) => table::write_text(out, &printable(text), self.width)?,
                Block::Table(batch) => write_table(&with_lists_folded(batch)?, out)?,
            }
        }
        Ok(out.flush()?)
    }

    pub(crate) fn with_warnings(warnings: &[Warning]) -> Self {
        Self { warnings: warnings.to_vec(), ..Self::default() }
    }

    /// One sentence, and the warnings.
    pub(crate) fn saying(text: String, warnings: &[Warning]) -> Self {
        Self { blocks: vec![Block::Text(text)], ..Self::with_warnings(warnings) }
    }

    pub(crate) fn text(&mut self, text: impl Into<String>) {
        self.blocks.push(Block::Text(text.into()));
    }

    /// One block of text, unless there are no lines.
    pub(crate) fn lines(&mut self, lines: &[String]) {
        if !lines.is_empty() {
            self.text(lines.join("\n"));
        }
    }

    /// Explains the codes or the columns that were printed, each on a line.
    pub(crate) fn legend(&mut self, meanings: &[(&str, &str)], is_shown: impl Fn(&str) -> bool) {
        let shown = meanings.iter().filter(|(name, _)| is_shown(name));
        let lines: Vec<String> = shown.map(|(name, meaning)| format!("{name}: {meaning}.")).collect();
        self.lines(&lines);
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
    let layout = textwrap::Options::new(LIST_WIDTH).break_words(false);
    let fold = |list: &str| textwrap::fill(list, &layout);
    let mut columns = batch.columns().to_vec();
    if let Ok(place) = batch.schema_ref().index_of(LIST)
        && let Some(lists) = columns[place].as_string_opt::<i32>()
    {
        columns[place] = Arc::new(lists.iter().map(|list| list.map(fold)).collect::<StringArray>());
    }
    Ok(RecordBatch::try_new(batch.schema(), columns)?)
}
