//! Which runs can give which counters.

use super::strategy::Strategy;
use crate::lake::{Family, RunCounter, Unknown};

/// A group of one run's counters.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Giver {
    /// Its number in [`Strategy::members`], where the base is 0.
    pub run: usize,
    pub group: usize,
}

pub(crate) struct Layout {
    pub families: Vec<Family>,
    /// For each family, in the order of its runs.
    pub givers: Vec<Vec<Giver>>,
    /// Of each run, by its number.
    pub names: Vec<String>,
}

impl Layout {
    pub fn new(strategy: &Strategy) -> Self {
        let names: Vec<String> = strategy.members().map(|member| member.run.name.clone()).collect();
        let mut members: Vec<_> = strategy.members().enumerate().collect();
        members[1..].sort_by_key(|&(run, _)| &names[run]);
        let mut counters: Vec<(RunCounter, Vec<Giver>)> = Vec::new();
        for (run, member) in members {
            for (group, own) in member.groups.iter().enumerate() {
                for &counter in own {
                    match counters.iter_mut().find(|(known, _)| known.column == counter.column) {
                        Some((known, givers)) => {
                            known.is_float |= counter.is_float;
                            known.paraver_type = known.paraver_type.or(counter.paraver_type);
                            givers.push(Giver { run, group });
                        }
                        None => counters.push((counter.clone(), vec![Giver { run, group }])),
                    }
                }
            }
        }
        let mut layout = Self { families: Vec::new(), givers: Vec::new(), names };
        for (counter, mut givers) in counters {
            givers.sort_by_key(|giver| giver.run > 0 && strategy.votes.is_outvoted(&layout.names[giver.run]));
            match layout.givers.iter().position(|known| *known == givers) {
                Some(family) => layout.families[family].counters.push(counter),
                None => {
                    let runs = givers.iter().map(|giver| layout.names[giver.run].clone()).collect();
                    layout.families.push(Family { counters: vec![counter], runs, unknown: Unknown::new() });
                    layout.givers.push(givers);
                }
            }
        }
        layout
    }

    /// In the order of the columns of `merged`. A counter's place in this list is its number.
    pub fn counters(&self) -> impl Iterator<Item = &RunCounter> {
        self.families.iter().flat_map(|family| &family.counters)
    }

    /// The counters that no other run has.
    pub fn only_in(&self, run: usize) -> Vec<&str> {
        let own = self.counters_with_givers().filter(|(_, givers)| givers.iter().all(|giver| giver.run == run));
        own.map(|(counter, _)| counter.column.as_str()).collect()
    }

    /// In the order of [`Self::counters`], each with those that can give it.
    pub fn counters_with_givers(&self) -> impl Iterator<Item = (&RunCounter, &[Giver])> {
        let families = self.families.iter().zip(&self.givers);
        families.flat_map(|(family, givers)| family.counters.iter().map(|counter| (counter, givers.as_slice())))
    }
}
