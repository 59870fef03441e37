//! Which counters a run has. Each rank has chosen its own set, and logs its values in the order of that.

use std::collections::{BTreeSet, HashMap};

use super::job::Job;
use super::records::scope;
use super::settings::{self, Named};
use crate::model::{Counter, MAX_COUNTERS, ThreadId};

pub(super) struct Counted {
    /// All that the settings name.
    pub listed: Vec<Named>,
    /// The places among those of the run's counters, ascending.
    pub places: Vec<usize>,
    /// The run has dropped its breakpoints, to keep its times.
    pub has_given_way: bool,
    /// The lowest rank of each host.
    first_ranks: BTreeSet<i32>,
}

impl Counted {
    pub fn of(job: &Job, settings: &str) -> Self {
        let mut listed = settings::counters(settings);
        let has_given_way = job.is_slowed() && settings::spares_time(settings);
        let mut by_host = HashMap::new();
        for (&number, rank) in &job.ranks {
            by_host.entry(&rank.node).or_insert(number);
            for choice in &rank.catalog.choices {
                if let Some(Named { counter, .. }) = listed.get_mut(choice.counter as usize) {
                    counter.is_per_node |= choice.scope == scope::OF_NODE;
                    counter.is_per_rank |= choice.scope == scope::OF_PROCESS && rank.catalog.lanes.len() > 1;
                }
            }
        }
        let mut counted =
            Self { listed, places: Vec::new(), has_given_way, first_ranks: by_host.into_values().collect() };
        let mut places = BTreeSet::new();
        for (&number, rank) in &job.ranks {
            let own = rank.counted(counted.listed.len());
            places.extend(own.into_iter().filter(|&place| counted.is_kept_on(number, place)));
        }
        for fault in job.ranks.values().flat_map(|rank| &rank.catalog.faults).filter(|fault| fault.is_of_gauge()) {
            places.remove(&fault.counter);
        }
        places.retain(|&place| !(has_given_way && counted.listed[place].is_breakpoint));
        counted.places = places.into_iter().take(MAX_COUNTERS).collect();
        counted
    }

    /// Every thread of a node would read the same counters of a socket, and every thread of a process its counters, so only the first keeps them.
    fn is_kept_by(&self, thread: ThreadId, place: usize) -> bool {
        let stands_for_node = thread.thread == 0 && self.first_ranks.contains(&thread.rank);
        self.listed.get(place).is_some_and(|Named { counter, .. }| {
            (stands_for_node || !counter.is_per_node) && (thread.thread == 0 || !counter.is_per_rank)
        })
    }

    /// Whether some thread of a rank keeps it.
    pub fn is_kept_on(&self, rank: i32, place: usize) -> bool {
        self.is_kept_by(ThreadId { rank, thread: 0 }, place)
    }

    pub fn name(&self, place: usize) -> &str {
        self.listed.get(place).map_or("a counter", |named| &named.counter.name)
    }

    pub fn counters(&self) -> Vec<Counter> {
        self.places.iter().map(|&place| self.listed[place].counter.clone()).collect()
    }

    /// For each value that a thread logs, its place among [`Self::counters`].
    pub fn columns_of(&self, thread: ThreadId, counted: &[usize]) -> Vec<Option<u16>> {
        let column = |place: &usize| {
            let column = self.places.binary_search(place).ok()?;
            self.is_kept_by(thread, *place).then_some(column as u16)
        };
        counted.iter().map(column).collect()
    }
}
