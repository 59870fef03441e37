//! Says whether the traces show that two runs are of the same program. Without evidence they are not.
//!
//! A run on fewer ranks may skip calls, so it is enough that most of what the smaller run does is in the other too.

use std::collections::{BTreeMap, BTreeSet};

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::Run;
use crate::model::timeline::frames;
use crate::model::{Call, CallKind, openmp};

/// Every program has one of these, or they stand for a function that has no name.
const COMMON_FUNCTIONS: [&str; 4] = ["", "main", "MAIN__", "_start"];
const COMMON_PREFIXES: [&str; 2] = ["__libc_start", "FUNCTION_"];
/// Two programs can have fewer functions of the same names by chance.
const MIN_SHARED_FUNCTIONS: usize = 4;
/// Without sites, fewer calls than this tell nothing.
const MIN_CALLS: i64 = 4;
/// A solver may need this many times as many iterations on other ranks, and so as many collectives.
const MAX_COLLECTIVES_RATIO: f64 = 1.25;

/// What one run shows of its program.
#[derive(Default)]
pub(super) struct Program {
    ranks: usize,
    /// Each call with its site, and each function that was recorded.
    sites: BTreeSet<(Option<String>, String)>,
    functions: BTreeSet<String>,
    /// Or without debug information, its modules.
    files: BTreeSet<String>,
    /// How often a thread makes each call that all ranks or all threads take part in.
    collectives: BTreeMap<String, i64>,
    /// The same for its other communication.
    transfers: BTreeMap<String, i64>,
}

impl Program {
    /// That of each run. `engine` has their tables.
    pub fn of_each(engine: &Engine, runs: &[&Run]) -> Result<Vec<Self>> {
        let mut programs: Vec<Self> = runs.iter().map(|run| Self { ranks: run.ranks, ..Self::default() }).collect();
        let rows = engine.collect(&module!("analysis/program_calls"))?;
        let owners = rows.texts("run")?;
        let times = rows.integers("times")?;
        for (row, (call, site)) in rows.texts("call")?.into_iter().zip(rows.texts("site")?).enumerate() {
            if let Some(place) = runs.iter().position(|run| Some(&run.name) == owners[row].as_ref()) {
                programs[place].add(call, site, times.value(row));
            }
        }
        Ok(programs)
    }

    fn add(&mut self, call: Option<String>, site: Option<String>, times: i64) {
        if let Some(name) = &call {
            let counts = match Call::named(name).kind {
                CallKind::Collective => Some(&mut self.collectives),
                CallKind::OpenMp => (name == openmp::FORK).then_some(&mut self.collectives),
                // Every program starts and ends MPI, and a small one in much the same lines.
                CallKind::Other => return,
                _ => Some(&mut self.transfers),
            };
            if let Some(counts) = counts {
                *counts.entry(name.clone()).or_default() += times;
            }
        }
        let Some(site) = site else { return };
        let functions = frames(&site).map(|frame| frame.function);
        self.functions.extend(functions.filter(|function| !is_common(function)).map(str::to_owned));
        let files = frames(&site).filter_map(|frame| frame.place?.split([':', '+']).next());
        self.files.extend(files.map(str::to_owned));
        if frames(&site).any(|frame| frame.place.is_some() || !is_common(frame.function)) {
            self.sites.insert((call, site));
        }
    }

    /// Whether nothing speaks against a label that gives both one name.
    pub fn may_be_same(&self, other: &Self) -> bool {
        self.sites.is_empty() || other.sites.is_empty() || self.is_same(other)
    }

    pub fn is_same(&self, other: &Self) -> bool {
        if self.sites.is_empty() || other.sites.is_empty() {
            return self.makes_same_calls(other);
        }
        // Another build has other lines or offsets, and the same functions.
        let has_same_names = self.functions == other.functions && self.files == other.files;
        mostly_share(&self.sites, &other.sites, 1)
            || mostly_share(&self.functions, &other.functions, MIN_SHARED_FUNCTIONS)
            || (has_same_names && !self.functions.is_empty() && self.makes_same_calls(other))
    }

    /// The same collectives about as often, and the same kinds of messages unless one run has nobody to send to.
    fn makes_same_calls(&self, other: &Self) -> bool {
        let is_as_often =
            |(&own, &theirs): (&i64, &i64)| own.max(theirs) as f64 <= MAX_COLLECTIVES_RATIO * own.min(theirs) as f64;
        let has_same_collectives = self.collectives.keys().eq(other.collectives.keys())
            && self.collectives.values().zip(other.collectives.values()).all(is_as_often);
        let is_alone = |program: &Self| program.ranks == 1 && program.transfers.is_empty();
        let has_same_transfers = self.transfers.keys().eq(other.transfers.keys()) || is_alone(self) || is_alone(other);
        let has_calls =
            |program: &Self| program.collectives.values().chain(program.transfers.values()).sum::<i64>() >= MIN_CALLS;
        has_same_collectives && has_same_transfers && has_calls(self) && has_calls(other)
    }
}

fn is_common(function: &str) -> bool {
    COMMON_FUNCTIONS.contains(&function) || COMMON_PREFIXES.iter().any(|prefix| function.starts_with(prefix))
}

/// Whether over half of the smaller set is in the other, and at least `least` items.
fn mostly_share<T: Ord>(one: &BTreeSet<T>, other: &BTreeSet<T>, least: usize) -> bool {
    let shared = one.intersection(other).count();
    shared >= least && 2 * shared > one.len().min(other.len())
}
