//! Reads which sets of counters a trial has found to fit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use super::folder::Folder;
use super::job::{Job, Rank};
use super::records::flag;
use super::settings::Candidate;
use super::warnings;
use crate::store::Location;
use crate::{Error, Result};

#[derive(Default)]
pub(crate) struct Sets {
    pub anchors: Vec<Candidate>,
    /// What each run has beside the anchors.
    pub others: Vec<Vec<Candidate>>,
}

pub(crate) struct Trial {
    pub sets: Sets,
    /// The executables and libraries that the ranks had loaded.
    pub programs: BTreeSet<PathBuf>,
}

/// `None` if the trial did not come to its end. An error names every counter that some rank cannot count.
pub(crate) fn read(marker: &Location, candidates: &[Candidate]) -> Result<Option<Trial>> {
    let job = Job::read(&mut Folder::list(marker.parent())?)?;
    let mut faults = BTreeMap::new();
    for (number, rank) in &job.ranks {
        for fault in &rank.faults {
            let Some(candidate) = candidates.get(fault.counter) else { continue };
            let is_common = |other: &Rank| other.faults.iter().any(|theirs| theirs.counter == fault.counter);
            faults.entry(fault.counter).or_insert_with(|| match job.ranks.values().all(is_common) {
                true => fault.explain(&candidate.name),
                false => format!("on rank {number}, {}", fault.explain(&candidate.name)),
            });
        }
    }
    let mut problems: Vec<String> = faults.into_values().collect();
    problems.extend(warnings::gaps(&job.ranks, job.size(), true));
    if !problems.is_empty() {
        return Err(Error::Recording(problems.join("\n")));
    }
    if !job.ranks.values().all(|rank| rank.header.has(flag::FINALIZED)) {
        return Ok(None);
    }
    // Where the nodes differ, the sets of the one with the least room are likeliest to fit all.
    let of_ranks = job.ranks.values().map(|rank| sets_of(rank, candidates));
    let sets = of_ranks.min_by_key(|sets| (sets.anchors.len(), std::cmp::Reverse(sets.others.len())));
    Ok(sets.map(|sets| Trial { sets, programs: job.programs }))
}

fn sets_of(rank: &Rank, candidates: &[Candidate]) -> Sets {
    let mut by_set = BTreeMap::<Option<usize>, Vec<Candidate>>::new();
    for &(counter, set) in &rank.choices {
        by_set.entry(set).or_default().extend(candidates.get(counter).cloned());
    }
    Sets { anchors: by_set.remove(&None).unwrap_or_default(), others: by_set.into_values().collect() }
}
