//! The JSON file that says what a lake holds. `docs/method/format.md` describes it.
//!
//! A later version may add keys to any object, and tables to any `files`. Each struct keeps those in `unknown`.

use std::collections::{BTreeMap, BTreeSet};

use datafusion::arrow::datatypes::DataType;
use serde::{Deserialize, Serialize};

use super::labels::Labels;
use super::{Table, TableFiles};
use crate::formats::probe;
use crate::model::Counter;
use crate::runtime::unknown_name;
use crate::{Error, Result, Warning, WarningKind};

pub(crate) type Unknown = serde_json::Map<String, serde_json::Value>;

/// Where a run's `files` list the log that its replays follow. It is stored like a table, and is not one to query.
pub(crate) const OUTCOMES: &str = "outcomes";
/// The same for what a run of a series was made from: its programs, inputs and environment.
pub(crate) const BASIS: &str = "basis";
/// A float may lose its last bit on the way through JSON.
const SCALE_SLACK: f64 = 1e-9;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub(super) format_version: u64,
    /// What a reader must know so as not to misread the lake, and what a writer must know besides.
    #[serde(default)]
    pub(super) reader_features: Vec<String>,
    #[serde(default)]
    pub(super) writer_features: Vec<String>,
    /// Lets a writer that got no answer find out whether its commit landed.
    pub(super) transaction: String,
    #[serde(default)]
    pub(super) seal: String,
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub labels: Labels,
    /// The values that `record` has given. A label that differs from its value here is the user's.
    #[serde(default, skip_serializing_if = "Labels::is_empty")]
    pub(super) suggested_labels: Labels,
    pub runs: Vec<Run>,
    /// The key must be there, or a damaged one would read as a lake without a merge.
    #[serde(deserialize_with = "Option::deserialize")]
    pub merge: Option<Merge>,
    /// `runs`, `counters` and `labels`, which restate this file for readers of Parquet.
    pub(super) files: Files,
    #[serde(flatten)]
    unknown: Unknown,
}

/// The files of each table, by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Files(pub BTreeMap<String, Vec<DataFile>>);

impl Files {
    pub fn of(&self, table: Table) -> &[DataFile] {
        self.0.get(table.name()).map_or(&[], Vec::as_slice)
    }

    pub fn of_mut(&mut self, table: Table) -> &mut Vec<DataFile> {
        self.0.entry(table.name().to_owned()).or_default()
    }

    /// Those of all tables, known or not.
    pub fn all(&self) -> impl Iterator<Item = &DataFile> {
        self.0.values().flatten()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct DataFile {
    /// From the lake's root.
    pub path: String,
    pub bytes: u64,
    pub rows: u64,
    pub checksum: String,
    /// Without it, a file can only be checked as a whole.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tail: Option<Tail>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// The end of a file: the checksums of its blocks, and Parquet's footer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Tail {
    pub bytes: u64,
    pub checksum: String,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Tail {
    pub(super) fn new(bytes: u64, checksum: String) -> Self {
        Self { bytes, checksum, unknown: Unknown::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Run {
    pub name: String,
    pub source: String,
    pub format: String,
    pub checksum: String,
    pub ranks: usize,
    /// Stretches of ranks with equally many threads: the number of ranks, and the threads of each up to its last on a CPU.
    pub threads: Vec<(usize, i32)>,
    /// How many of those are not on a CPU.
    #[serde(default)]
    pub other_threads: i32,
    pub is_truncated: bool,
    /// It is known to begin in the middle of the run, so its ranks need not begin at the same call.
    #[serde(default)]
    pub is_cut: bool,
    pub was_exported: bool,
    /// It came from a pack, whose values may be off by this share.
    pub pack_tolerance: Option<f64>,
    /// The run whose outcomes it was made to follow.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replay_of: Option<String>,
    /// The same for all runs that one `record --counters` command has made, and `--resume` has added.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub series: Option<String>,
    /// What it read that was not as the first run of its series found it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub changed_input: Option<String>,
    /// The hits of breakpoints have made its times longer than the program's own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_slowed: bool,
    /// Why its bursts are not the whole of the program's work, or hold more than that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unseen_work: Option<String>,
    /// Threads did much work before `MPI_Init`, where only the first has a burst.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_early_work: bool,
    pub duration_ns: i64,
    pub counters: Vec<RunCounter>,
    pub files: Files,
    #[serde(flatten)]
    pub unknown: Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RunCounter {
    pub name: String,
    pub column: String,
    pub description: String,
    pub is_float: bool,
    pub paraver_type: Option<u64>,
    #[serde(default)]
    pub unit: Option<String>,
    /// The first release stored none.
    #[serde(default)]
    pub scale: Option<f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_per_node: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_per_rank: bool,
    /// How many bursts have a value of it.
    pub values: u64,
    /// A hash of which bursts have none. It is the same for counters that were recorded together.
    pub gaps: u64,
    #[serde(flatten)]
    pub unknown: Unknown,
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
    /// As it was stored, by whichever version. [`Self::verdict`] reads it. The first release stored none.
    #[serde(default)]
    pub verdict: serde_json::Value,
    pub files: Files,
    #[serde(flatten)]
    pub unknown: Unknown,
}

/// Counters that come from the same place in every row of `merged`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Family {
    pub counters: Vec<RunCounter>,
    /// The runs that recorded them: the base if it did, then the others by name, those that were outvoted last.
    pub runs: Vec<String>,
    #[serde(flatten)]
    pub unknown: Unknown,
}

impl Run {
    /// It has sums of calls and no events, so a merge passes it over.
    pub fn is_profile(&self) -> bool {
        !self.files.of(Table::CallProfile).is_empty()
    }

    /// `bottlenecks` made it. It is a profile without any call.
    pub fn is_of_loops(&self) -> bool {
        self.format == probe::LOOPS
    }

    pub fn require_calls(&self) -> Result<&Self> {
        let cause = format!("{} has only what `bottlenecks` found, and no calls; `record` times those", self.name);
        if self.is_of_loops() { Err(Error::NoEvents(cause)) } else { Ok(self) }
    }

    pub fn require_events(&self) -> Result<&Self> {
        self.require_calls()?;
        let cause = format!("{} is a profile, which has no bursts or events; record it with --trace", self.name);
        if self.is_profile() { Err(Error::NoEvents(cause)) } else { Ok(self) }
    }

    /// Warns of a run whose values are not the measured ones.
    pub fn rounding(&self) -> Option<Warning> {
        let percent = (self.pack_tolerance.filter(|&share| share > 0.0)? * 1e4).round() / 100.0;
        Some(WarningKind::Input.says(format!(
            "{} came from a pack, and its times and counters are rounded by up to {percent}%",
            self.name
        )))
    }

    /// Warns of those runs that were made to wait as another did, or that counting has slowed.
    pub fn replays<'a>(runs: impl IntoIterator<Item = &'a Self>) -> Option<Warning> {
        let runs: Vec<&Self> = runs.into_iter().collect();
        let replayed = |run: &&Self| Some(format!("{} replays {}", run.name, run.replay_of.as_ref()?));
        let replays: Vec<String> = runs.iter().filter_map(replayed).collect();
        let slowed: Vec<&str> = runs.iter().filter(|run| run.is_slowed).map(|run| run.name.as_str()).collect();
        let mut findings = Vec::new();
        if !replays.is_empty() {
            findings.push(format!(
                "{}. A replay distorts the waiting, so take times from the run that was replayed",
                replays.join(", ")
            ));
        }
        if !slowed.is_empty() {
            findings
                .push(format!("calls: counters have slowed {}, so the times there are too long", slowed.join(", ")));
        }
        (!findings.is_empty()).then(|| WarningKind::Replay.says(findings.join("; ")))
    }

    /// Warns of those runs whose sums are not the program's, once for each cause.
    pub fn unseen<'a>(runs: impl IntoIterator<Item = &'a Self>) -> Vec<Warning> {
        let mut by_cause = BTreeMap::<&str, Vec<&str>>::new();
        for run in runs {
            run.unseen_work.iter().for_each(|cause| by_cause.entry(cause).or_default().push(&run.name));
        }
        let describe = |(cause, names): (&str, Vec<&str>)| {
            format!("the times and counts of {} are not the program's true ones: {cause}", names.join(", "))
        };
        WarningKind::Recording.each(by_cause.into_iter().map(describe)).collect()
    }

    pub fn threads_per_rank(&self) -> impl Iterator<Item = i32> {
        self.threads.iter().flat_map(|&(ranks, threads)| std::iter::repeat_n(threads, ranks))
    }

    pub fn cpu_threads(&self) -> i32 {
        self.threads_per_rank().sum::<i32>().saturating_sub(self.other_threads)
    }

    /// Whether some rank has several threads.
    pub fn has_workers(&self) -> bool {
        self.cpu_threads() as usize > self.traced_ranks()
    }

    pub fn traced_ranks(&self) -> usize {
        self.threads_per_rank().filter(|&threads| threads > 0).count()
    }

    /// The run's part of a table, with its own counters.
    pub fn table(&self, table: Table) -> TableFiles {
        TableFiles { schema: table.schema(&self.counters), files: self.files.of(table).to_vec() }
    }

    pub fn rows(&self, table: Table) -> u64 {
        self.files.of(table).iter().map(|file| file.rows).sum()
    }

    pub fn counter_columns(&self) -> Vec<String> {
        self.counters.iter().map(|counter| counter.column.clone()).collect()
    }

    pub fn counter(&self, column: &str) -> Option<&RunCounter> {
        self.counters.iter().find(|counter| counter.column == column)
    }
}

impl RunCounter {
    /// Each column once. One that any holds as a float is a float.
    pub fn united<'a>(all: impl IntoIterator<Item = &'a Self>) -> Vec<Self> {
        let mut counters: Vec<Self> = Vec::new();
        for counter in all {
            match counters.iter_mut().find(|known| known.column == counter.column) {
                Some(known) => known.is_float |= counter.is_float,
                None => counters.push(counter.clone()),
            }
        }
        counters
    }

    /// The first of these columns that is among the counters, and counts in whole units.
    pub fn first_of(counters: &[Self], columns: &[&'static str]) -> Option<&'static str> {
        let unscaled = counters.iter().filter(|counter| counter.scale.is_none_or(|scale| scale == 1.0));
        columns.iter().copied().find(|column| unscaled.clone().any(|counter| counter.column == *column))
    }

    /// Whether one thread has it for others too, which then lack nothing.
    pub fn stands_for_others(&self) -> bool {
        self.is_per_node || self.is_per_rank
    }

    /// Whether one count is so many units. A scale that is not known is taken to be the same.
    pub fn has_scale(&self, scale: Option<f64>) -> bool {
        !self.scale.zip(scale).is_some_and(|(own, theirs)| (own / theirs - 1.0).abs() > SCALE_SLACK)
    }

    pub fn data_type(&self) -> DataType {
        if self.is_float { DataType::Float64 } else { DataType::Int64 }
    }

    /// As a trace defines it.
    pub fn definition(&self) -> Counter {
        Counter {
            name: self.name.clone(),
            description: self.description.clone(),
            is_float: self.is_float,
            paraver_type: self.paraver_type,
            unit: self.unit.clone(),
            scale: self.scale.unwrap_or(1.0),
            is_per_node: self.is_per_node,
            is_per_rank: self.is_per_rank,
        }
    }

    /// Its column in the table of this name, if that takes counters. One that a later version added may.
    pub fn column_in(&self, table: &str) -> Option<String> {
        let Some(known) = Table::named(table) else { return Some(self.column.clone()) };
        known.declaration().after_counters.map(|_| known.counter_column(self))
    }

    /// Whether the values of both belong in one column.
    pub fn is_same(&self, other: &Self) -> bool {
        self.name.eq_ignore_ascii_case(&other.name) && self.has_scale(other.scale)
    }
}

impl Merge {
    pub fn all_counters(&self) -> Vec<RunCounter> {
        self.counters().cloned().collect()
    }

    pub fn counters(&self) -> impl Iterator<Item = &RunCounter> {
        self.families.iter().flat_map(|family| &family.counters)
    }
}

impl Manifest {
    pub fn run(&self, name: &str) -> Result<&Run> {
        let unknown = || unknown_name("run", name, self.runs.iter().map(|run| run.name.as_str()));
        self.runs.iter().find(|run| run.name == name).ok_or_else(unknown)
    }

    /// The runs that a command is about: those named, or else all that have calls.
    pub fn chosen_runs(&self, names: &[String]) -> Result<Vec<&Run>> {
        for name in names {
            self.run(name)?.require_calls()?;
        }
        let is_chosen = |run: &&Run| !run.is_of_loops() && (names.is_empty() || names.contains(&run.name));
        let chosen: Vec<&Run> = self.runs.iter().filter(is_chosen).collect();
        if chosen.is_empty() {
            self.runs.first().ok_or_else(|| Error::Refused("the lake has no runs".to_owned()))?.require_calls()?;
        }
        Ok(chosen)
    }

    pub fn merged(&self) -> Result<&Merge> {
        self.merge.as_ref().ok_or(Error::NotMerged)
    }

    /// Those of all runs.
    pub fn counters(&self) -> Vec<RunCounter> {
        RunCounter::united(self.runs.iter().flat_map(|run| &run.counters))
    }

    /// The runs that have events.
    pub fn traced_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(|run| !run.is_profile())
    }

    /// The runs that have events, less those that the merge left out.
    pub fn merged_runs(&self) -> Vec<&Run> {
        let is_excluded = |run: &Run| self.merge.as_ref().is_some_and(|merge| merge.excluded.contains(&run.name));
        self.traced_runs().filter(|run| !is_excluded(run)).collect()
    }

    /// The base of the merge, or else the run that a merge would take for it.
    pub fn base(&self) -> Option<&Run> {
        let of_merge = self.merge.as_ref().and_then(|merge| self.run(&merge.base).ok());
        of_merge.or(self.traced_runs().next())
    }

    /// The base of a merge that leaves these runs out, and names no base of its own.
    pub fn base_without(&self, excluded: &[String]) -> Option<&Run> {
        self.base().into_iter().chain(self.traced_runs()).find(|run| !excluded.contains(&run.name))
    }

    /// What a user of `merged` must know: that it is stale or unreliable, or lacks some of the work.
    pub fn merge_warnings(&self) -> Vec<Warning> {
        let unreliability = self.merge.as_ref().and_then(Merge::unreliability);
        self.staleness().into_iter().chain(unreliability).chain(self.unseen_in_merge()).collect()
    }

    pub fn unseen_in_merge(&self) -> Vec<Warning> {
        Run::unseen(self.runs.iter().filter(|run| self.is_merged(run)))
    }

    pub fn is_merged(&self, run: &Run) -> bool {
        self.merge.as_ref().is_some_and(|merge| merge.runs.contains_key(&run.name))
    }

    /// Says how the runs have changed since the merge, if they have.
    pub fn staleness(&self) -> Option<Warning> {
        let merge = self.merge.as_ref()?;
        let added_or_replaced = self.runs.iter().filter_map(|run| match merge.runs.get(&run.name) {
            None if merge.excluded.contains(&run.name) => None,
            None => (!run.is_profile()).then(|| format!("{} was added", run.name)),
            Some(checksum) => (*checksum != run.checksum).then(|| format!("{} was replaced", run.name)),
        });
        let removed =
            merge.runs.keys().filter(|name| self.run(name).is_err()).map(|name| format!("{name} was removed"));
        let changes: Vec<String> = added_or_replaced.chain(removed).collect();
        let text = format!("`merged` is stale: {}; run `burstlake merge`", changes.join(", "));
        (!changes.is_empty()).then(|| WarningKind::StaleMerge.says(text))
    }

    pub(super) fn file_lists(&self) -> impl Iterator<Item = &Files> {
        let of_runs = self.runs.iter().map(|run| &run.files);
        let of_merge = self.merge.iter().map(|merge| &merge.files);
        of_runs.chain(of_merge).chain([&self.files])
    }

    pub(super) fn file_lists_mut(&mut self) -> impl Iterator<Item = &mut Files> {
        let of_runs = self.runs.iter_mut().map(|run| &mut run.files);
        let of_merge = self.merge.iter_mut().map(|merge| &mut merge.files);
        of_runs.chain(of_merge).chain([&mut self.files])
    }

    pub fn all_files(&self) -> impl Iterator<Item = &DataFile> {
        self.file_lists().flat_map(Files::all)
    }

    /// The folders of the tables that this version knows, and of any other in the lake.
    pub(super) fn table_names(&self) -> BTreeSet<&str> {
        let stored = self.file_lists().flat_map(|files| files.0.keys().map(String::as_str));
        stored.chain(Table::ALL.map(Table::name)).collect()
    }

    /// The tables that can be queried. Those of a merge are there only after one.
    pub fn tables(&self) -> impl Iterator<Item = Table> {
        Table::ALL.into_iter().filter(|table| self.merge.is_some() || !table.comes_from_merge())
    }

    /// Those that the table has, if it takes any.
    pub fn counters_in(&self, table: Table) -> Vec<RunCounter> {
        match &self.merge {
            Some(merge) if table.comes_from_merge() => merge.all_counters(),
            _ => self.counters(),
        }
    }

    /// The whole of a table.
    pub fn table(&self, table: Table) -> TableFiles {
        let schema = table.schema(&self.counters_in(table));
        TableFiles { schema, files: self.file_lists().flat_map(|files| files.of(table)).cloned().collect() }
    }
}
