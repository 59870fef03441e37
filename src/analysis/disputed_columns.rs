//! Marks the columns of a result that are made from a counter whose sums the merged runs disagree on.

use datafusion::arrow::array::{RecordBatch, StringArray};

use crate::columnar::BatchExt;
use crate::lake::{Disputes, Manifest, Run};
use crate::{Result, Warning};

/// The column that lists the others.
pub(super) const DISPUTED: &str = "disputed";

#[derive(Clone, Debug, Default)]
pub(crate) struct DisputedColumns {
    disputes: Disputes,
    /// Each marked column, with its disputed counters.
    marked: Vec<(String, Vec<String>)>,
}

impl DisputedColumns {
    /// Nothing is disputed unless one of `runs` took part in the merge.
    pub fn among<'a>(manifest: &Manifest, runs: impl IntoIterator<Item = &'a Run>) -> Self {
        let is_merged = |run: &Run| manifest.has_merged(run);
        let disputes = if runs.into_iter().any(is_merged) { manifest.disputes() } else { Disputes::default() };
        Self { disputes, marked: Vec::new() }
    }

    /// Marks a column if one of the counters that it is made from is disputed.
    pub fn check(&mut self, column: &str, inputs: &[&str]) {
        for &counter in inputs.iter().filter(|counter| self.disputes.contains(counter)) {
            match self.marked.iter_mut().find(|(marked, _)| marked == column) {
                Some((_, counters)) => counters.push(counter.to_owned()),
                None => self.marked.push((column.to_owned(), vec![counter.to_owned()])),
            }
        }
    }

    /// The heading under which people see a column.
    pub fn heading(&self, column: &str, plain: &str) -> String {
        let own = self.marked.iter().filter(|(marked, _)| marked == column);
        let counters: Vec<&str> = own.flat_map(|(_, counters)| counters).map(String::as_str).collect();
        self.disputes.label(plain, &counters)
    }

    /// The value of [`DISPUTED`].
    pub fn listed(&self) -> Option<String> {
        let columns: Vec<&str> = self.marked.iter().map(|(column, _)| column.as_str()).collect();
        (!columns.is_empty()).then(|| columns.join(", "))
    }

    /// The rows with the column [`DISPUTED`].
    pub fn beside(&self, rows: &RecordBatch) -> Result<RecordBatch> {
        rows.with(DISPUTED, StringArray::from(vec![self.listed(); rows.num_rows()]))
    }

    pub fn warning(&self) -> Option<Warning> {
        let is_used = |counter: &str| self.marked.iter().flat_map(|(_, counters)| counters).any(|used| used == counter);
        self.disputes.only(is_used).warning()
    }
}
