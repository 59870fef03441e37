//! Sums a lake's bursts by site. The features and the target then follow from the sums, so a ratio is one of sums.

use datafusion::arrow::array::{ArrayRef, RecordBatch};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{DataType, SchemaRef};

use super::candidates::Candidates;
use super::values::KEY;
use crate::Result;
use crate::columnar::{BatchExt, ScratchWriter};
use crate::engine::{listed, module, quoted};

pub(super) const BURSTS: &str = "bursts";

/// The bursts that stay, until they are summed.
pub(super) struct Sites<'a> {
    /// Of `merged`. Here each has a `#` before it, since a counter can have any name.
    columns: Vec<&'a str>,
    kept: Option<(SchemaRef, ScratchWriter)>,
}

fn marked(column: &str) -> String {
    format!("#{column}")
}

impl<'a> Sites<'a> {
    pub fn new(columns: &[&'a str]) -> Self {
        Self { columns: columns.iter().copied().filter(|column| !KEY.contains(column)).collect(), kept: None }
    }

    pub fn add(&mut self, bursts: &RecordBatch, counters: &RecordBatch, stays: &[bool]) -> Result<()> {
        let mut columns: Vec<(String, ArrayRef)> =
            bursts.named_columns().into_iter().map(|(name, column)| (name.to_owned(), column)).collect();
        for column in &self.columns {
            columns.push((marked(column), cast(counters.get(column)?, &DataType::Float64)?));
        }
        let rows = RecordBatch::try_from_iter_with_nullable(columns.into_iter().map(|(name, own)| (name, own, true)))?;
        let (_, writer) = match &mut self.kept {
            Some(kept) => kept,
            none => none.insert((rows.schema(), ScratchWriter::new(&rows.schema())?)),
        };
        writer.write(&rows.only(stays)?)
    }

    /// The rows of `sites.sql` with their `target`, and the same rows' sums under the names that they have in `merged`.
    pub fn summed(self, candidates: &Candidates) -> Result<Option<(RecordBatch, RecordBatch)>> {
        let Some((schema, writer)) = self.kept else { return Ok(None) };
        let engine = &candidates.engine;
        engine.define("kept", engine.keep_batches(schema, writer.finish()?.read()?)?)?;
        let sum = |column: &&str| {
            format!("CASE WHEN count({0}) = count(*) THEN sum({0}) END AS {0}", quoted(&marked(column)))
        };
        let rows = engine.collect(&module!("dataset/sites").fill("sums", listed(&self.columns, sum)))?;
        let sums = self.columns.iter().map(|&column| Ok((column, rows.get(&marked(column))?.clone(), true)));
        let sums = RecordBatch::try_from_iter_with_nullable(sums.collect::<Result<Vec<_>>>()?)?;
        Ok(Some((rows.with("target", candidates.targets_of(&sums)?)?, sums)))
    }
}
