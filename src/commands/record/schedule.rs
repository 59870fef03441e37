//! Works out which runs a series still needs.

use super::RecordOptions;
use crate::formats::probe::limit::MAX_SET;
use crate::formats::probe::settings::{Candidate, Role};
use crate::formats::probe::trial::Sets;
use crate::lake::Run;
use crate::recording::counters;
use crate::{Error, Result};

/// Far more than any noise calls for.
const MAX_REPEATS: usize = 1000;

/// What the options ask for.
pub(super) struct Wish {
    wanted: Vec<Candidate>,
    anchors: Vec<Candidate>,
    pub slots: usize,
    repeats: usize,
}

/// The names of the counters that each run of a series has values of.
type Contents = Vec<Vec<String>>;

impl Wish {
    pub fn new(options: &RecordOptions) -> Result<Self> {
        let wanted = counters::named(&options.counters, Role::Wanted)?;
        let anchors = match options.anchor.as_slice() {
            [] => counters::default_anchors(&wanted)?,
            [none] if none.eq_ignore_ascii_case("none") => Vec::new(),
            names => counters::named(names, Role::Anchor)?,
        };
        let slots = options.slots.unwrap_or(MAX_SET).min(MAX_SET);
        let repeats = options.repeats.unwrap_or(1);
        if slots == 0 || !(1..=MAX_REPEATS).contains(&repeats) {
            return Err(Error::Usage(format!("--slots must be 1 or more, and --repeats from 1 to {MAX_REPEATS}")));
        }
        Ok(Self { wanted, anchors, slots, repeats })
    }

    /// Why these runs cannot be part of what is wished.
    pub fn objection(&self, recorded: &[Run]) -> Option<String> {
        recorded.iter().find_map(|run| self.objection_to(run))
    }

    fn objection_to(&self, run: &Run) -> Option<String> {
        let names = || run.counters.iter().map(|counter| &counter.name);
        for Candidate { name, .. } in self.anchors.iter().chain(&self.wanted) {
            if let Some(other) = names().find(|other| *other != name && other.eq_ignore_ascii_case(name)) {
                return Some(format!("{name} would share a column with {other} of {}", run.name));
            }
        }
        let mut named = self.anchors.iter().filter(|anchor| anchor.role == Role::Anchor);
        let missing = named.find(|anchor| names().all(|name| *name != anchor.name))?;
        Some(format!("{} was recorded without the anchor {}", run.name, missing.name))
    }

    /// What a trial must try: the anchors, and the counters that too few of these runs have. `None` if there are none.
    pub fn to_try(&self, recorded: &[Run]) -> Option<Vec<Candidate>> {
        let contents = contents(recorded);
        let is_missing = |counter: &&Candidate| times(counter, &contents) < self.repeats;
        let missing: Vec<Candidate> = self.wanted.iter().filter(is_missing).cloned().collect();
        (!missing.is_empty()).then(|| [self.anchors.clone(), missing].concat())
    }

    /// The counters of each run that is still needed. Every set comes once before any is repeated.
    pub fn runs(&self, sets: &Sets, recorded: &[Run]) -> Vec<Vec<Candidate>> {
        let mut contents = contents(recorded);
        let mut runs = Vec::new();
        let no_others = Vec::new();
        for round in 1..=self.repeats {
            for others in sets.others.iter().chain([&no_others]) {
                // The anchors get a run of their own only if they are wanted, and no other run has brought them.
                let reasons = if others.is_empty() { &self.wanted } else { others };
                if reasons.iter().any(|counter| times(counter, &contents) < round) {
                    let run = [sets.anchors.as_slice(), others].concat();
                    contents.push(run.iter().map(|counter| counter.name.clone()).collect());
                    runs.push(run);
                }
            }
        }
        runs
    }
}

fn contents(runs: &[Run]) -> Contents {
    let names = |run: &Run| {
        let read = run.counters.iter().filter(|counter| counter.values > 0);
        read.map(|counter| counter.name.clone()).collect()
    };
    runs.iter().map(names).collect()
}

fn times(counter: &Candidate, contents: &Contents) -> usize {
    contents.iter().filter(|names| names.contains(&counter.name)).count()
}
