//! Gives a caller the rows of a query as Arrow batches.

use datafusion::arrow::array::RecordBatch;
use datafusion::arrow::datatypes::SchemaRef;

use crate::analysis::statements::{self, Script};
use crate::engine::Batches;
use crate::lake::{Holding, Lake};
use crate::runtime::on_own_thread;
use crate::{Error, Result, Warning};

/// The result of [`Lake::query`], which is computed as it is read. It ends after an error, and dropping it stops it.
pub struct Rows {
    schema: SchemaRef,
    warnings: Vec<Warning>,
    holding: Holding,
    /// It was computed to show that the query can run.
    first: Option<RecordBatch>,
    rest: Option<Batches>,
}

pub(super) fn changed_underway() -> Error {
    Error::Refused("the lake changed while the rows were being read; run the query again".to_owned())
}

pub(super) fn run(lake: &Lake, script: &str) -> Result<Rows> {
    let statements = statements::parse(script)?;
    lake.read_any(|holding| {
        let mut session = Script::new(holding)?;
        let mut results = Vec::new();
        for statement in &statements {
            results.extend(session.execute(statement)?);
        }
        let Ok([mut batches]) = <[Batches; 1]>::try_from(results) else {
            return Err(Error::Usage("exactly one of the statements must give rows".to_owned()));
        };
        let schema = batches.schema();
        let first = batches.next().transpose()?;
        let rest = first.is_some().then_some(batches);
        Ok(Rows { schema, warnings: session.warnings(), holding: holding.clone(), first, rest })
    })
}

impl Rows {
    /// The columns, which a result with no rows has too.
    pub fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    /// What the user should know, such as that `merged` is stale or that a view leaves out a run.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

impl Iterator for Rows {
    type Item = Result<RecordBatch>;

    fn next(&mut self) -> Option<Self::Item> {
        if let Some(first) = self.first.take() {
            return Some(Ok(first));
        }
        let mut batches = self.rest.take()?;
        let next = on_own_thread(|| match batches.next() {
            Some(Ok(batch)) => {
                self.rest = Some(batches);
                Ok(Some(batch))
            }
            Some(Err(failure)) => {
                Err(Holding::cause_of(std::slice::from_ref(&self.holding), failure).unwrap_or_else(changed_underway))
            }
            None => Ok(None),
        });
        next.transpose()
    }
}

impl Drop for Rows {
    fn drop(&mut self) {
        // Taking a deep plan apart recurses as deep. Without a thread, that is done here after all.
        let batches = self.rest.take();
        let _ = on_own_thread(move || Ok(batches.map(drop)));
    }
}

impl std::fmt::Debug for Rows {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Rows").field("schema", &self.schema).field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
