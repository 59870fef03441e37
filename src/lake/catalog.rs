//! The `runs` and `counters` tables, which follow from the manifest.

use super::{DataFile, Manifest, Staging, Table};
use crate::Result;
use crate::columnar::{flags, floats, ints, longs, texts};

impl Manifest {
    /// Writes both tables anew, and names their files.
    pub(super) fn write_catalog(&mut self, staging: &Staging) -> Result<()> {
        *self.files.of_mut(Table::Runs) = vec![self.write_runs(staging)?];
        *self.files.of_mut(Table::Counters) = vec![self.write_counters(staging)?];
        Ok(())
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
        staging.write(Table::Runs, &columns)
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
        staging.write(Table::Counters, &columns)
    }
}
