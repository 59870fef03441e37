//! The JSON file that says what a lake holds. `docs/lake.md` describes it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Table, Verdict};
use crate::error::unknown_name;
use crate::model::Counter;
use crate::{Error, Result};

pub(super) const FORMAT_VERSION: u64 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(super) format_version: u64,
    /// Lets a writer that got no answer find out whether its commit landed.
    pub(super) transaction: String,
    pub runs: Vec<Run>,
    pub merge: Option<Merge>,
    /// `runs` and `counters`, which restate this file for readers of Parquet.
    pub(super) files: Files,
}

pub(crate) type Files = BTreeMap<Table, Vec<DataFile>>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DataFile {
    /// From the lake's root.
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
    pub checksum: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub name: String,
    pub source: String,
    pub format: String,
    pub checksum: String,
    pub ranks: usize,
    /// Stretches of ranks with equally many threads: the number of ranks, and the threads of each.
    pub threads: Vec<(usize, i32)>,
    pub is_truncated: bool,
    pub was_exported: bool,
    /// It came from a pack, whose values may be off by this share.
    pub pack_tolerance: Option<f64>,
    pub duration_ns: i64,
    pub counters: Vec<RunCounter>,
    pub files: Files,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunCounter {
    pub name: String,
    pub column: String,
    pub description: String,
    pub is_float: bool,
    pub paraver_type: Option<u64>,
    /// How many bursts have a value of it.
    pub values: u64,
    /// A hash of which bursts have none. It is the same for counters that were recorded together.
    pub gaps: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Merge {
    pub base: String,
    /// The checksum of each run that was merged.
    pub runs: BTreeMap<String, String>,
    pub estimate: bool,
    pub force: bool,
    /// The anchors that the user named.
    pub chosen_anchors: Vec<String>,
    /// The anchor by which each run was matched, if it had one.
    pub anchors: BTreeMap<String, String>,
    pub families: Vec<Family>,
    pub warnings: Vec<String>,
    /// The runs that the user left out.
    #[serde(default)]
    pub excluded: Vec<String>,
    /// The runs that the others outvoted.
    #[serde(default)]
    pub outvoted: Vec<String>,
    /// The first release stored none.
    #[serde(default)]
    pub verdict: Option<Verdict>,
    pub files: Files,
}

/// Counters that come from the same place in every row of `merged`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Family {
    pub counters: Vec<RunCounter>,
    /// The runs that recorded them: the base if it did, then the others by name, those that were outvoted last.
    pub runs: Vec<String>,
}

impl Run {
    /// It has sums of calls and no events, so a merge passes it over.
    pub fn is_profile(&self) -> bool {
        self.files.contains_key(&Table::CallProfile)
    }

    pub fn require_events(&self) -> Result<&Self> {
        let cause = format!("{} is a profile, which has no bursts or events; record it with --trace", self.name);
        if self.is_profile() { Err(Error::Refused(cause)) } else { Ok(self) }
    }

    /// Warns of a run whose values are not the measured ones.
    pub fn rounding(&self) -> Option<String> {
        let percent = (self.pack_tolerance.filter(|&share| share > 0.0)? * 1e4).round() / 100.0;
        Some(format!("{} came from a pack, and its times and counters are rounded by up to {percent}%", self.name))
    }

    pub fn model_counters(counters: &[RunCounter]) -> Vec<Counter> {
        let counter = |c: &RunCounter| Counter {
            name: c.name.clone(),
            description: c.description.clone(),
            is_float: c.is_float,
            paraver_type: c.paraver_type,
        };
        counters.iter().map(counter).collect()
    }

    pub fn threads_per_rank(&self) -> impl Iterator<Item = i32> {
        self.threads.iter().flat_map(|&(ranks, threads)| std::iter::repeat_n(threads, ranks))
    }

    pub fn files(&self, table: Table) -> &[DataFile] {
        self.files.get(&table).map_or(&[], Vec::as_slice)
    }

    pub fn rows(&self, table: Table) -> u64 {
        self.files(table).iter().map(|file| file.rows).sum()
    }

    pub fn counter(&self, column: &str) -> Option<&RunCounter> {
        self.counters.iter().find(|counter| counter.column == column)
    }
}

impl Merge {
    pub fn counters(&self) -> impl Iterator<Item = &RunCounter> {
        self.families.iter().flat_map(|family| &family.counters)
    }
}

impl Manifest {
    pub(super) fn parse(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |cause| format!("the manifest is damaged ({cause})");
        let json: serde_json::Value = serde_json::from_slice(bytes).map_err(damaged)?;
        if let Some(version) = json["format_version"].as_u64().filter(|&version| version > FORMAT_VERSION) {
            return Err(format!(
                "the lake has format version {version}, and this burstlake reads up to {FORMAT_VERSION}; upgrade burstlake"
            ));
        }
        serde_json::from_value(json).map_err(damaged)
    }

    pub fn run(&self, name: &str) -> Result<&Run> {
        let unknown = || unknown_name("run", name, self.runs.iter().map(|run| run.name.as_str()));
        self.runs.iter().find(|run| run.name == name).ok_or_else(unknown)
    }

    pub fn merged(&self) -> Result<&Merge> {
        self.merge
            .as_ref()
            .ok_or_else(|| Error::Refused("the lake has not been merged; run `burstlake merge`".to_owned()))
    }

    /// The counters of all runs, each once. One that any run holds as a float is a float.
    pub fn counters(&self) -> Vec<RunCounter> {
        let mut counters: Vec<RunCounter> = Vec::new();
        for counter in self.runs.iter().flat_map(|run| &run.counters) {
            match counters.iter_mut().find(|known| known.column == counter.column) {
                Some(known) => known.is_float |= counter.is_float,
                None => counters.push(counter.clone()),
            }
        }
        counters
    }

    /// The runs that have events.
    pub fn traced_runs(&self) -> Vec<Run> {
        self.runs.iter().filter(|run| !run.is_profile()).cloned().collect()
    }

    /// The runs that have events, less those that the merge left out.
    pub fn merged_runs(&self) -> Vec<Run> {
        let mut runs = self.traced_runs();
        runs.retain(|run| self.merge.as_ref().is_none_or(|merge| !merge.excluded.contains(&run.name)));
        runs
    }

    /// The base of the merge, or else the run that a merge would take for it.
    pub fn base(&self) -> Option<&Run> {
        self.merge
            .as_ref()
            .and_then(|merge| self.run(&merge.base).ok())
            .or(self.runs.iter().find(|run| !run.is_profile()))
    }

    /// Says how the runs have changed since the merge, if they have.
    pub fn staleness(&self) -> Option<String> {
        let merge = self.merge.as_ref()?;
        let added_or_replaced = self.runs.iter().filter_map(|run| match merge.runs.get(&run.name) {
            None if merge.excluded.contains(&run.name) => None,
            None => (!run.is_profile()).then(|| format!("{} was added", run.name)),
            Some(checksum) => (*checksum != run.checksum).then(|| format!("{} was replaced", run.name)),
        });
        let removed =
            merge.runs.keys().filter(|name| self.run(name).is_err()).map(|name| format!("{name} was removed"));
        let changes: Vec<String> = added_or_replaced.chain(removed).collect();
        (!changes.is_empty()).then(|| format!("`merged` is stale: {}; run `burstlake merge`", changes.join(", ")))
    }

    pub fn all_files(&self) -> impl Iterator<Item = (Table, &DataFile)> {
        let groups =
            self.runs.iter().map(|run| &run.files).chain(self.merge.iter().map(|m| &m.files)).chain([&self.files]);
        groups.flatten().flat_map(|(&table, files)| files.iter().map(move |file| (table, file)))
    }

    pub(super) fn all_files_mut(&mut self) -> impl Iterator<Item = (Table, &mut DataFile)> {
        let merge = self.merge.iter_mut().map(|merge| &mut merge.files);
        let groups = self.runs.iter_mut().map(|run| &mut run.files).chain(merge).chain([&mut self.files]);
        groups.flatten().flat_map(|(&table, files)| files.iter_mut().map(move |file| (table, file)))
    }

    pub fn files(&self, table: Table) -> Vec<DataFile> {
        self.all_files().filter(|(of, _)| *of == table).map(|(_, file)| file.clone()).collect()
    }
}
