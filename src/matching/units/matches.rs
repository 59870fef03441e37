//! The outcome of matching one run in one unit.

use std::collections::BTreeMap;
use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, Int64Array, RecordBatch};
use datafusion::arrow::compute::kernels::cmp::distinct;
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{is_not_null, nullif, or};

use crate::Result;
use crate::columnar::BatchExt;
use crate::lake::{Lake, Run};
use crate::matching::bursts::rows::{Rows, joined};
use crate::matching::estimate::candidate::{Candidate, Origin};
use crate::matching::pair::pairing::Method;
use crate::matching::survey::moved::Move;

/// The time at the sites where a counter has a common factor, and the logs of those factors weighted by it.
#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub(crate) struct Factor {
    pub useful_ns: f64,
    pub weighted_log: f64,
}

impl Factor {
    pub fn add(&mut self, other: &Self) {
        self.useful_ns += other.useful_ns;
        self.weighted_log += other.weighted_log;
    }
}

/// The columns that say which burst a row is.
pub(crate) const IDENTITY: [&str; 3] = ["rank", "thread", "seq"];

/// The [`IDENTITY`] of some bursts.
pub(crate) struct Identity {
    rank: ArrayRef,
    thread: ArrayRef,
    seq: ArrayRef,
}

impl Identity {
    /// In the order of [`IDENTITY`].
    pub fn columns(&self) -> [&ArrayRef; 3] {
        [&self.rank, &self.thread, &self.seq]
    }
}

/// The rows of `matches` for one run, and its candidate for each group of its counters.
pub(crate) struct Matches {
    pub methods: Vec<Method>,
    pub twins: Identity,
    pub confidence: Vec<f64>,
    pub candidates: Vec<Candidate>,
    /// Whether the anchor or the confidence says that a twin is the right one, whatever its other counters read.
    pub is_pair_sure: Vec<bool>,
    /// The counters in which the run did more or less than the base at some sites.
    pub factors: BTreeMap<String, Factor>,
    /// The counters of the run's own bursts in the unit's epochs, and which of those lie between calls.
    pub own_counters: RecordBatch,
    pub are_between_calls: Vec<bool>,
    /// For each base burst: whether the run has its epoch.
    pub is_linked: Vec<bool>,
    /// For each base burst: the share of the steps that it could be that have the values that it was given.
    pub placed: Vec<f64>,
}

impl Matches {
    /// A twin's `seq` where it is on the same thread, so that a join on that alone never finds a wrong burst.
    pub fn run_seq(&self, base: &Rows) -> Result<ArrayRef> {
        let Identity { rank, thread, seq } = &self.twins;
        if !self.methods.contains(&Method::Moved) {
            return Ok(seq.clone());
        }
        let other_rank = distinct(rank, base.stored.get("rank")?)?;
        let other_thread = distinct(thread, base.stored.get("thread")?)?;
        Ok(nullif(seq, &or(&other_rank, &other_thread)?)?)
    }

    /// A burst without a twin is `estimate` if the run's main counters were estimated for it.
    pub fn note_estimates(&mut self, main: usize) {
        let Some(main) = self.candidates.get(main) else { return };
        for (id, method) in self.methods.iter_mut().enumerate() {
            if *method == Method::None && main.origins[id] == Origin::Estimated {
                *method = Method::Estimate;
                self.confidence[id] = main.confidence[id];
            }
        }
    }

    pub fn cap_confidence(&mut self, id: usize, cap: f64) {
        self.confidence[id] = self.confidence[id].min(cap);
        for candidate in &mut self.candidates {
            candidate.confidence[id] = candidate.confidence[id].min(cap);
        }
    }

    /// The twins stay, and nothing is taken from them.
    pub fn withdraw(&mut self) {
        for candidate in &mut self.candidates {
            candidate.withdraw();
        }
        self.confidence.fill(0.0);
        for method in self.methods.iter_mut().filter(|method| **method == Method::Estimate) {
            *method = Method::None;
        }
    }
}

/// Where the twins of a unit's bursts are: among the other run's bursts in its epochs, or wherever they moved.
pub(crate) struct TwinRows<'a> {
    other: &'a Rows,
    ids: Int64Array,
    moved: Option<(Rows, Int64Array)>,
}

impl<'a> TwinRows<'a> {
    /// `moves` are those of the base's `rows`.
    pub fn new(
        lake: &Lake,
        run: &Run,
        other: &'a Rows,
        ids: Int64Array,
        rows: &Range<u64>,
        moves: &[Move],
    ) -> Result<Self> {
        if moves.is_empty() {
            return Ok(Self { other, ids, moved: None });
        }
        let mut moves = moves.to_vec();
        moves.sort_unstable_by_key(|found| found.twin_row);
        let mut places = vec![None; ids.len()];
        for (place, found) in moves.iter().enumerate() {
            places[(found.row - rows.start) as usize] = Some(place as i64);
        }
        let ranges = joined(moves.iter().map(|found| found.twin_row..found.twin_row + 1));
        let counters = run.counters.iter().map(|counter| counter.column.as_str());
        let columns: Vec<&str> = IDENTITY.into_iter().chain(counters).collect();
        let moved = Rows::read(lake, run, &ranges, &columns)?;
        Ok(Self { other, ids, moved: Some((moved, Int64Array::from(places))) })
    }

    pub fn identity(&self) -> Result<Identity> {
        Ok(Identity { rank: self.pick("rank")?, thread: self.pick("thread")?, seq: self.pick("seq")? })
    }

    /// For each base burst, its twin's value in a column.
    pub fn pick(&self, column: &str) -> Result<ArrayRef> {
        let table = if IDENTITY.contains(&column) { &self.other.work } else { &self.other.stored };
        let stayed = table.pick(column, &self.ids)?;
        let Some((moved, places)) = &self.moved else { return Ok(stayed) };
        Ok(zip(&is_not_null(places)?, &moved.stored.pick(column, places)?, &stayed)?)
    }
}
