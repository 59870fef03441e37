//! Follows work that moves between ranks or threads. A unit sees only its own threads, so this comes before the units.

use std::ops::Range;

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::compute::concat_batches;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Table};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::{Side, Sides};
use crate::matching::bursts::rows::joined;
use crate::matching::bursts::tolerance::Tolerance;

/// The bursts of each run that are searched at once. A twin in another slice is not found.
pub(super) const SLICE_BURSTS: u64 = 1 << 18;
/// The bursts of each run that are searched first, to see whether work moves at all.
const SURVEYED_BURSTS: u64 = 1 << 14;
/// The share of the surveyed bursts that must have moved for the search to be worth its time.
pub(crate) const MIN_MOVED: f64 = 0.01;
/// What twins must share. A worker thread has no epochs, so the rest is tried again without them.
const CLASSES: [&str; 2] = ["hash(site_key, epoch)", "site_key"];
const PLACES: [&str; 9] =
    ["rank", "thread", "seq", "epoch", "epoch_seq", "prev_call", "next_call", "prev_site", "next_site"];

/// A base burst and its twin, by their places in their runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Move {
    pub row: u64,
    pub twin_row: u64,
    pub confidence: f32,
    /// By the anchor.
    pub is_confirmed: bool,
    /// The two are known to be of one task.
    pub is_keyed: bool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Moves {
    /// In the order of the base.
    moves: Vec<Move>,
    /// The rows of all twins, in order.
    taken: Vec<u64>,
    /// Some are keyed, in this part of the runs or in another.
    pub has_keys: bool,
}

impl Moves {
    pub fn new(mut moves: Vec<Move>) -> Self {
        moves.sort_unstable_by_key(|found| found.row);
        let mut taken: Vec<u64> = moves.iter().map(|found| found.twin_row).collect();
        taken.sort_unstable();
        Self { has_keys: moves.iter().any(|found| found.is_keyed), moves, taken }
    }

    /// Adds those of the others whose two bursts are still free.
    pub fn and(self, others: Self) -> Self {
        let is_free = |found: &Move| self.of(found.row).is_none() && !self.has_taken(found.twin_row);
        let added: Vec<Move> = others.moves.into_iter().filter(is_free).collect();
        Self::new([self.moves, added].concat())
    }

    pub fn within(&self, rows: &Range<u64>) -> &[Move] {
        let place = |row: u64| self.moves.partition_point(|other| other.row < row);
        &self.moves[place(rows.start)..place(rows.end)]
    }

    pub fn of(&self, row: u64) -> Option<&Move> {
        self.within(&(row..row + 1)).first()
    }

    pub fn has_taken(&self, twin_row: u64) -> bool {
        self.taken.binary_search(&twin_row).is_ok()
    }

    /// What concerns some rows of the base, and the other run's rows that they are linked to.
    pub fn part(&self, rows: &Range<u64>, linked: impl Iterator<Item = u64>) -> Self {
        let taken =
            if self.taken.is_empty() { Vec::new() } else { linked.filter(|&row| self.has_taken(row)).collect() };
        Self { moves: self.within(rows).to_vec(), taken, has_keys: self.has_keys }
    }
}

pub(crate) struct Search<'a> {
    pub lake: &'a Lake,
    pub sides: Sides<'a>,
    pub detail: Detail,
    pub anchor: &'a str,
    pub tolerance: Tolerance,
    /// Whether another place on the same thread counts as moved. Where the calls differ, the stages look there.
    pub within_threads: bool,
}

impl Search<'_> {
    /// Whether work moves in the middle of the run.
    pub fn is_worthwhile(&self) -> Result<bool> {
        let slices = count_slices(self.sides, SURVEYED_BURSTS);
        let surveyed = self.sides.base.run.rows(Table::Bursts) / slices;
        let moved = self.in_slice(slices / 2, slices)?.len();
        Ok(moved > 0 && moved as f64 >= MIN_MOVED * surveyed as f64)
    }

    pub fn in_all(&self) -> Result<Moves> {
        let slices = count_slices(self.sides, SLICE_BURSTS);
        let mut moves = Vec::new();
        for slice in 0..slices {
            moves.extend(self.in_slice(slice, slices)?);
        }
        Ok(Moves::new(moves))
    }

    /// The input of `02_moved.sql`: the same part of each thread of both runs.
    fn load(&self, workspace: &Workspace, slice: u64, slices: u64) -> Result<RecordBatch> {
        let columns = [&PLACES[..], &[self.anchor]].concat();
        let places = |side: Side, is_base: bool| {
            let ranges = rows_of_slice(side, slice, slices);
            let stored = self.lake.read_rows(&side.run.table(Table::Bursts), &ranges, &columns)?;
            let rows = Int64Array::from_iter_values(ranges.into_iter().flatten().map(|row| row as i64));
            let anchors = stored.floats(self.anchor)?;
            workspace.set("loaded", &stored.with("anchor", anchors)?.with("row", rows)?);
            workspace.collect(&self.detail.bind(module!("survey/places")).bind("is_base", is_base))
        };
        let own = places(self.sides.base, true)?;
        let theirs = places(self.sides.other, false)?;
        Ok(concat_batches(&own.schema(), [&own, &theirs])?)
    }

    fn in_slice(&self, slice: u64, slices: u64) -> Result<Vec<Move>> {
        let workspace = Workspace::new();
        let mut rest = self.load(&workspace, slice, slices)?;
        let mut moves = Vec::new();
        for class in CLASSES {
            workspace.set("slice", &rest);
            let query = module!("match/02_moved").fill("class", class).bind("within_threads", self.within_threads);
            let pairs = workspace.collect(&self.tolerance.bind(query))?;
            moves.extend(moves_among(&pairs)?);
            rest = unpaired(&rest, &pairs)?;
        }
        Ok(moves)
    }
}

/// How many it takes for neither run to have more than so many bursts in one.
pub(super) fn count_slices(Sides { base, other }: Sides, bursts: u64) -> u64 {
    let longer = base.run.rows(Table::Bursts).max(other.run.rows(Table::Bursts));
    longer.div_ceil(bursts).max(1)
}

/// The same part of each thread.
pub(super) fn rows_of_slice(side: Side, slice: u64, slices: u64) -> Vec<Range<u64>> {
    let border = |rows: &Range<u64>, slice: u64| rows.start + (rows.end - rows.start) * slice / slices;
    joined(side.threads().iter().map(|(_, rows)| border(rows, slice)..border(rows, slice + 1)))
}

/// Those of the pairs of `02_moved.sql` that have moved.
fn moves_among(pairs: &RecordBatch) -> Result<impl Iterator<Item = Move>> {
    let rows = pairs.integers("row")?;
    let twin_rows = pairs.integers("twin_row")?;
    let has_moved = pairs.flags("has_moved")?;
    let confidence = pairs.floats("confidence")?;
    Ok((0..pairs.num_rows()).filter(move |&pair| has_moved[pair]).map(move |pair| Move {
        row: rows.value(pair) as u64,
        twin_row: twin_rows.value(pair) as u64,
        confidence: confidence.value(pair) as f32,
        is_confirmed: true,
        is_keyed: false,
    }))
}

/// The bursts of a slice that are in none of the pairs.
pub(super) fn unpaired(slice: &RecordBatch, pairs: &RecordBatch) -> Result<RecordBatch> {
    let own: FxHashSet<i64> = pairs.integers("row")?.values().iter().copied().collect();
    let theirs: FxHashSet<i64> = pairs.integers("twin_row")?.values().iter().copied().collect();
    let is_base = slice.flags("is_base")?;
    let rows = slice.integers("row")?;
    let is_left = |burst: usize| {
        let paired = if is_base[burst] { &own } else { &theirs };
        !paired.contains(&rows.value(burst))
    };
    let is_left: Vec<bool> = (0..slice.num_rows()).map(is_left).collect();
    slice.only(&is_left)
}
