//! The `runs` and `counters` tables, which follow from the manifest.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int32Array, Int64Array, RecordBatch, StringArray};

use super::{Manifest, Table};
use crate::Result;

impl Manifest {
    pub fn runs_table(&self) -> Result<RecordBatch> {
        let runs = || self.runs.iter();
        let base = self.base().map(|run| &run.name);
        let columns: Vec<ArrayRef> = vec![
            Arc::new(StringArray::from_iter_values(runs().map(|run| &run.name))),
            Arc::new(StringArray::from_iter_values(runs().map(|run| &run.source))),
            Arc::new(StringArray::from_iter_values(runs().map(|run| &run.format))),
            Arc::new(Int32Array::from_iter_values(runs().map(|run| run.ranks as i32))),
            Arc::new(Int32Array::from_iter_values(runs().map(|run| run.threads_per_rank().sum()))),
            Arc::new(Int64Array::from_iter_values(runs().map(|run| run.duration_ns))),
            Arc::new(BooleanArray::from_iter(runs().map(|run| Some(Some(&run.name) == base)))),
        ];
        Ok(RecordBatch::try_new(Table::Runs.schema([]), columns)?)
    }

    pub fn counters_table(&self) -> Result<RecordBatch> {
        let rows: Vec<_> =
            self.runs.iter().flat_map(|run| run.counters.iter().map(move |counter| (run, counter))).collect();
        let descriptions = rows.iter().map(|(_, counter)| Some(&counter.description).filter(|text| !text.is_empty()));
        let columns: Vec<ArrayRef> = vec![
            Arc::new(StringArray::from_iter_values(rows.iter().map(|(run, _)| &run.name))),
            Arc::new(StringArray::from_iter_values(rows.iter().map(|(_, counter)| &counter.name))),
            Arc::new(StringArray::from_iter_values(rows.iter().map(|(_, counter)| &counter.column))),
            Arc::new(StringArray::from_iter(descriptions)),
        ];
        Ok(RecordBatch::try_new(Table::Counters.schema([]), columns)?)
    }
}
