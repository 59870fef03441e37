//! Works out which runs a series still needs.

use super::RecordOptions;
use crate::formats::probe::limit::MAX_SET;
use crate::formats::probe::settings::{Candidate, Role};
use crate::lake::Run;
use crate::model::counters::column_stem;
use crate::model::nature::{Nature, measures_time};
use crate::recording::counters;
use crate::{Error, Result};

/// Far more than any noise calls for.
const MAX_REPEATS: usize = 1000;

/// What the options ask for.
pub(super) struct Wish {
    /// The clocks come first, so that they are in the run that gives the times.
    wanted: Vec<Candidate>,
    anchors: Vec<Candidate>,
    pub slots: usize,
    repeats: usize,
}

/// How far a series has come.
#[derive(Default)]
pub(super) struct Progress {
    /// The names of the counters that each of its runs has on every rank.
    pub contents: Vec<Vec<String>>,
    /// The names of those that fit together. It is `None` until this command has made a run.
    pub sets: Option<Vec<Vec<String>>>,
    /// Its breakpoints are hit so often that they spoil the times.
    pub is_hot: bool,
    pub is_replaying: bool,
}

/// A run that is still to be made.
pub(super) struct Planned {
    /// What the probe is given.
    pub counters: Vec<Candidate>,
    /// What it is expected to count of them. That is empty while the sets are not known.
    pub names: Vec<String>,
}

fn is_clock(counter: &Candidate) -> bool {
    measures_time(&column_stem(&counter.name))
}

fn times(counter: &Candidate, contents: &[Vec<String>]) -> usize {
    contents.iter().filter(|names| names.contains(&counter.name)).count()
}

/// The optional counters that were tried and are in none of the sets.
pub(super) fn uncountable(tried: &[Candidate], sets: &[Vec<String>]) -> Vec<String> {
    let optional = tried.iter().filter(|counter| matches!(counter.role, Role::Optional | Role::Fallback));
    optional.filter(|counter| times(counter, sets) == 0).map(|counter| counter.name.clone()).collect()
}

impl Wish {
    pub fn new(options: &RecordOptions) -> Result<Self> {
        let mut wanted = counters::wanted(&options.counters)?;
        wanted.sort_by_key(|counter| !is_clock(counter));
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

    pub fn counters(&self) -> Vec<Candidate> {
        [self.anchors.as_slice(), &self.wanted].concat()
    }

    /// Why these runs cannot be part of what is wished.
    pub fn objection(&self, recorded: &[Run], is_hot: bool) -> Option<String> {
        let counters = || recorded.iter().flat_map(|run| run.counters.iter().map(move |counter| (run, &counter.name)));
        for Candidate { name, .. } in self.anchors.iter().chain(&self.wanted) {
            if let Some((run, other)) = counters().find(|(_, other)| *other != name && other.eq_ignore_ascii_case(name))
            {
                return Some(format!("{name} would share a column with {other} of {}", run.name));
            }
        }
        for (place, run) in recorded.iter().enumerate() {
            // A run that gives times leaves out the breakpoints that would slow it.
            let gives_times = place == 0 || run.counters.iter().any(|counter| measures_time(&counter.column));
            let is_excused = |anchor: &Candidate| is_hot && gives_times && anchor.is_breakpoint();
            let is_counted = |anchor: &Candidate| run.counters.iter().any(|counter| counter.name == anchor.name);
            let mut named = self.anchors.iter().filter(|anchor| anchor.role == Role::Anchor);
            if let Some(missing) = named.find(|anchor| !is_counted(anchor) && !is_excused(anchor)) {
                return Some(format!("{} was recorded without the anchor {}", run.name, missing.name));
            }
        }
        None
    }

    pub fn give_up(&mut self, uncountable: &[String]) {
        self.wanted.retain(|counter| counter.role == Role::Wanted || !uncountable.contains(&counter.name));
    }

    /// The runs that are still needed. Until the sets are known, that is only the one which finds them.
    pub fn runs(&self, progress: &Progress) -> Vec<Planned> {
        let Some(sets) = &progress.sets else {
            let mut missing = self.missing(&progress.contents, self.repeats);
            missing.sort_by_key(|counter| times(counter, &progress.contents));
            let counters = [self.anchors.as_slice(), &missing].concat();
            return Vec::from_iter((!missing.is_empty()).then_some(Planned { counters, names: Vec::new() }));
        };
        let mut contents = progress.contents.clone();
        let mut runs = Vec::new();
        // Every set comes once before any is repeated.
        for round in 1..=self.repeats {
            for set in sets.iter().map(Some).chain([None]) {
                let mut own = self.missing(&contents, round);
                own.retain(|counter| set.is_none_or(|set| set.contains(&counter.name)));
                let (clocks, others) = own.into_iter().partition(|counter| progress.is_hot && is_clock(counter));
                for part in [clocks, others].into_iter().filter(|part: &Vec<Candidate>| !part.is_empty()) {
                    let run = self.run_of(part, set.or(sets.first()), progress.is_hot);
                    contents.push(run.names.clone());
                    runs.push(run);
                }
            }
        }
        runs.extend(self.witness(progress, &contents));
        runs
    }

    fn missing(&self, contents: &[Vec<String>], round: usize) -> Vec<Candidate> {
        self.wanted.iter().filter(|counter| times(counter, contents) < round).cloned().collect()
    }

    /// `set` says which default anchors can be counted. No clock shares a run with breakpoints that would slow it.
    fn run_of(&self, part: Vec<Candidate>, set: Option<&Vec<String>>, is_hot: bool) -> Planned {
        let has_clock = part.iter().any(is_clock);
        let mut anchors = self.anchors.clone();
        anchors.retain(|anchor| !(is_hot && has_clock && anchor.is_breakpoint()));
        let is_slowed = is_hot && anchors.iter().chain(&part).any(Candidate::is_breakpoint);
        anchors.retain(|anchor| !(is_slowed && anchor.role == Role::DefaultCycles));
        let is_counted =
            |anchor: &&Candidate| anchor.role == Role::Anchor || set.is_some_and(|set| set.contains(&anchor.name));
        let mut names: Vec<String> = anchors.iter().filter(is_counted).map(|anchor| anchor.name.clone()).collect();
        let others: Vec<String> =
            part.iter().map(|own| own.name.clone()).filter(|name| !names.contains(name)).collect();
        names.extend(others);
        // The kernel's own events take no slot, and can show that the first run did other work.
        let is_check = |own: &&Candidate| {
            is_slowed && counters::needs_no_slot(own) && !is_clock(own) && !names.contains(&own.name)
        };
        let checks = self.wanted.iter().filter(is_check).map(|own| Candidate { role: Role::Optional, ..own.clone() });
        let wanted = part.into_iter().map(|counter| Candidate { role: Role::Wanted, ..counter });
        Planned { counters: anchors.into_iter().chain(wanted).chain(checks).collect(), names }
    }

    /// A slowed run's times say nothing of its work. If it is the only one, and shares no counter of work with the first, it
    /// is made twice.
    fn witness(&self, progress: &Progress, contents: &[Vec<String>]) -> Option<Planned> {
        let all = self.counters();
        let breakpoints = |names: &Vec<String>| -> Vec<Candidate> {
            all.iter().filter(|counter| counter.is_breakpoint() && names.contains(&counter.name)).cloned().collect()
        };
        let slowed: Vec<&Vec<String>> =
            contents.iter().skip(1).filter(|names| !breakpoints(names).is_empty()).collect();
        let [only] = slowed.as_slice() else { return None };
        let is_shared_work =
            |name: &String| contents[0].contains(name) && Nature::of(&column_stem(name)) == Nature::Work;
        let is_needed = progress.is_hot && progress.is_replaying && !only.iter().any(is_shared_work);
        is_needed.then(|| self.run_of(breakpoints(only), Some(only), true))
    }
}
