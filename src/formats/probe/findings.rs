//! What `record` needs to know of a run with counters, beside its events.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::catalog::{Loaded, Read};
use super::counted::Counted;
use super::folder::Folder;
use super::job::{Job, Rank};
use super::{faults, read_settings, warnings};
use crate::Result;
use crate::store::Location;

#[derive(Default)]
pub(crate) struct Findings {
    /// How many the job has. It is 0 if none has written anything.
    pub ranks: usize,
    /// Each counter that some rank cannot count, with its cure.
    pub refusals: Vec<String>,
    /// What else the run lacks: some ranks' records or their ends, or every value of a counter.
    pub losses: Vec<String>,
    /// The names of the counters that fit together, on the rank that has the least room.
    pub sets: Vec<Vec<String>>,
    /// The counters that every rank has counted.
    pub complete: Vec<String>,
    /// Its breakpoints were hit so often that they slowed it, or that it dropped them.
    pub is_hot: bool,
    /// Some rank has several threads.
    pub has_threads: bool,
    /// Each once: the executables, and then the libraries in the order of loading.
    pub loaded: Vec<Loaded>,
    pub inputs: Vec<Read>,
}

impl Findings {
    pub fn read(marker: &Location) -> Result<Self> {
        let job = Job::read(&mut Folder::list(marker.parent())?)?;
        let counted = Counted::of(&job, &read_settings(marker)?);
        let ranks = || job.ranks.values();
        let is_everywhere = |place: &usize| ranks().all(|rank| rank.counted(counted.listed.len()).contains(place));
        let complete = counted.places.iter().copied().filter(is_everywhere);
        let mut losses = warnings::gaps(&job.ranks, job.size());
        if losses.is_empty() {
            losses.extend(never_known(&job, &counted));
        }
        let mut seen = HashSet::new();
        let mut loaded: Vec<Loaded> =
            ranks().flat_map(|rank| &rank.catalog.loaded).filter(|file| seen.insert(&file.path)).cloned().collect();
        loaded.sort_by_key(|file| !file.is_executable);
        let mut seen = HashSet::new();
        let inputs =
            ranks().flat_map(|rank| &rank.catalog.inputs).filter(|file| seen.insert((&file.path, file.digest)));
        Ok(Self {
            ranks: job.size() as usize,
            refusals: refusals(&job, &counted),
            losses,
            sets: common_sets(&job, &counted),
            complete: complete.map(|place| counted.name(place).to_owned()).collect(),
            is_hot: job.is_slowed(),
            has_threads: ranks().any(|rank| rank.catalog.log_lengths.len() > 1),
            loaded,
            inputs: inputs.cloned().collect(),
        })
    }
}

fn refusals(job: &Job, counted: &Counted) -> Vec<String> {
    // Counters that share a cause are named together, since `all` has a hundred.
    let mut by_cause = BTreeMap::<(Option<i32>, String), Vec<&str>>::new();
    let mut named = BTreeSet::new();
    for (&number, rank) in &job.ranks {
        for fault in rank.catalog.faults.iter().filter(|fault| named.insert(fault.counter)) {
            let lacks_fault = |other: &Rank| other.catalog.faults.iter().all(|own| own.counter != fault.counter);
            let has_chosen = |other: &&Rank| !other.catalog.choices.is_empty();
            let only_rank = job.ranks.values().filter(has_chosen).any(lacks_fault).then_some(number);
            let name = counted.name(fault.counter);
            let cause = fault.explain(name).split_off(name.len());
            by_cause.entry((only_rank, cause)).or_default().push(name);
        }
    }
    let describe = |((only_rank, cause), names): ((Option<i32>, String), Vec<&str>)| {
        let place = only_rank.map(|rank| format!("on rank {rank}, ")).unwrap_or_default();
        let others =
            if names.len() > 1 { format!(". The same holds for {}", names[1..].join(", ")) } else { String::new() };
        format!("{place}{}{cause}{others}", names[0])
    };
    by_cause.into_iter().map(describe).collect()
}

fn never_known(job: &Job, counted: &Counted) -> Option<String> {
    let mut known = BTreeSet::new();
    for (&number, rank) in &job.ranks {
        let own = rank.counted_with(counted.listed.len(), rank.header.known_counters);
        known.extend(own.into_iter().filter(|&place| counted.is_kept_on(number, place)));
    }
    let unknown = counted.places.iter().filter(|place| !known.contains(place));
    let names: Vec<&str> = unknown.map(|&place| counted.name(place)).collect();
    (!names.is_empty()).then(|| format!("no burst has a value of {}: {}", names.join(", "), faults::TAKEN))
}

fn sets_of(rank: &Rank) -> Vec<Vec<usize>> {
    let sets = rank.catalog.choices.chunk_by(|a, b| a.set == b.set);
    sets.map(|set| set.iter().map(|choice| choice.counter as usize).collect()).collect()
}

/// Where the nodes differ, the sets of the one with the least room are likeliest to fit all.
fn common_sets(job: &Job, counted: &Counted) -> Vec<Vec<String>> {
    let of_ranks: Vec<Vec<Vec<usize>>> = job.ranks.values().map(sets_of).collect();
    let is_everywhere = |place: &&usize| of_ranks.iter().all(|sets| sets.iter().any(|set| set.contains(place)));
    let names =
        |set: &Vec<usize>| set.iter().filter(is_everywhere).map(|&place| counted.name(place).to_owned()).collect();
    of_ranks.iter().max_by_key(|sets| sets.len()).into_iter().flatten().map(names).collect()
}
