//! The tables `runs`, `counters` and `labels`, which follow from the manifest.

use datafusion::arrow::array::ArrayRef;

use super::labels::METADATA_KEY;
use super::{DataFile, Manifest, Staging, Table};
use crate::Result;
use crate::columnar::{flags, floats, ints, longs, texts};

impl Manifest {
    /// Writes them anew, and names their files.
    pub(super) fn write_catalog(&mut self, staging: &Staging) -> Result<()> {
        *self.files.of_mut(Table::Runs) = vec![self.write_runs(staging)?];
        *self.files.of_mut(Table::Counters) = vec![self.write_counters(staging)?];
        self.files.0.remove(Table::Labels.name());
        if !self.labels.is_empty() {
            *self.files.of_mut(Table::Labels) = vec![self.write_labels(staging)?];
        }
        Ok(())
    }

    /// Only these files have the labels in their metadata. Any other outlives a change of them.
    fn write(&self, staging: &Staging, table: Table, columns: &[(&str, ArrayRef)]) -> Result<DataFile> {
        let mut writer = staging.writer(table.schema([]))?;
        writer.write(columns)?;
        if let Some(labels) = self.labels_as_json() {
            writer.add_metadata(METADATA_KEY, labels);
        }
        writer.finish()
    }

    fn write_labels(&self, staging: &Staging) -> Result<DataFile> {
        let rows = Vec::from_iter(&self.labels);
        let columns =
            [("label", texts(&rows, |(key, _)| Some(key))), ("value", texts(&rows, |(_, value)| Some(value)))];
        self.write(staging, Table::Labels, &columns)
    }

    fn write_runs(&self, staging: &Staging) -> Result<DataFile> {
        let runs = &self.runs;
        let base = self.base().map(|run| &run.name);
        let columns = [
            ("run", texts(runs, |run| Some(&run.name))),
            ("source", texts(runs, |run| Some(&run.source))),
            ("format", texts(runs, |run| Some(&run.format))),
            ("ranks", ints(runs, |run| Some(run.ranks as i32))),
            ("threads", ints(runs, |run| Some(run.cpu_threads()))),
            ("duration_ns", longs(runs, |run| Some(run.duration_ns))),
            ("is_base", flags(runs, |run| Some(&run.name) == base)),
            ("replay_of", texts(runs, |run| run.replay_of.as_deref())),
            ("unseen_work", texts(runs, |run| run.unseen_work.as_deref())),
        ];
        self.write(staging, Table::Runs, &columns)
    }

    fn write_counters(&self, staging: &Staging) -> Result<DataFile> {
        let disputes = self.disputes();
        let rows: Vec<_> =
            self.runs.iter().flat_map(|run| run.counters.iter().map(move |counter| (run, counter))).collect();
        let columns = [
            ("run", texts(&rows, |(run, _)| Some(&run.name))),
            ("name", texts(&rows, |(_, counter)| Some(&counter.name))),
            ("column_name", texts(&rows, |(_, counter)| Some(&counter.column))),
            ("description", texts(&rows, |(_, counter)| Some(&*counter.description).filter(|text| !text.is_empty()))),
            ("unit", texts(&rows, |(_, counter)| counter.unit.as_deref())),
            ("scale", floats(&rows, |(_, counter)| counter.scale)),
            ("is_per_node", flags(&rows, |(_, counter)| counter.is_per_node)),
            ("is_per_rank", flags(&rows, |(_, counter)| counter.is_per_rank)),
            ("is_disputed", flags(&rows, |(_, counter)| disputes.contains(&counter.column))),
        ];
        self.write(staging, Table::Counters, &columns)
    }
}
