//! Loads bursts into the shape that the files in `sql/match/` work on.

use std::ops::Range;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::nullif;

use super::detail::Detail;
use super::epochs::{Epoch, Link};
use crate::Result;
use crate::columnar::{BatchExt, between_calls, numbered};
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Run, Table};

/// The columns that keys are made of.
pub(crate) const STRUCTURE: &[&str] = &[
    "rank",
    "thread",
    "seq",
    "useful_ns",
    "prev_call",
    "next_call",
    "prev_site",
    "next_site",
    "epoch_seq",
    "prev_peers",
    "next_peers",
    "prev_bytes",
    "next_bytes",
    "failed_polls",
];

/// Bursts of one run. Counters are kept apart, so that no name of theirs can hide a key.
#[derive(Clone)]
pub(crate) struct Rows {
    /// `id`, then `STRUCTURE` and whatever has been worked out.
    pub work: RecordBatch,
    pub stored: RecordBatch,
    /// Their places among all of the run's.
    pub ranges: Vec<Range<u64>>,
}

impl Rows {
    pub fn read(lake: &Lake, run: &Run, ranges: &[Range<u64>], columns: &[&str]) -> Result<Self> {
        let stored = lake.read_rows(&run.table(Table::Bursts), ranges, columns)?;
        let structure: Vec<usize> =
            STRUCTURE.iter().filter_map(|name| stored.schema_ref().index_of(name).ok()).collect();
        let work = numbered(stored.num_rows())?.beside(&stored.project(&structure)?)?;
        Ok(Self { work, stored, ranges: ranges.to_vec() })
    }

    /// Evenly spaced stretches of a run, or all of a short one, with every counter.
    pub fn sample(lake: &Lake, run: &Run, stretches: u64, length: u64, columns: &[&str]) -> Result<Self> {
        let total = run.rows(Table::Bursts);
        let step = total.div_ceil(stretches).max(length);
        let ranges: Vec<_> = (0..total).step_by(step as usize).map(|start| start..total.min(start + length)).collect();
        let counters = run.counters.iter().map(|counter| counter.column.as_str());
        Self::read(lake, run, &ranges, &columns.iter().copied().chain(counters).collect::<Vec<_>>())
    }

    /// The bursts of the epochs that `links` lead to.
    pub fn linked(lake: &Lake, run: &Run, links: &[Option<Link>], columns: &[&str]) -> Result<Self> {
        Self::read(lake, run, &joined(links.iter().flatten().map(|link| link.other.rows())), columns)
    }

    pub fn len(&self) -> usize {
        self.stored.num_rows()
    }

    /// Each burst's place among all of the run's.
    pub fn places(&self) -> impl Iterator<Item = u64> {
        self.ranges.iter().cloned().flatten()
    }

    pub fn are_between_calls(&self) -> Result<Vec<bool>> {
        Ok(between_calls(self.work.get("prev_call")?, self.work.get("next_call")?))
    }

    /// Takes the calls and keys of a run that made the same calls, which spares reading them.
    pub fn with_keys_of(mut self, twin: &Self) -> Result<Self> {
        self.work = twin.work.beside(&self.work)?;
        Ok(self)
    }

    /// Makes `anchor` NULL in the bursts in which it says nothing.
    pub fn blind_anchor(&mut self, is_blind: Vec<bool>) -> Result<()> {
        self.set("anchor", nullif(self.work.get("anchor")?, &BooleanArray::from(is_blind))?)
    }

    pub fn set(&mut self, name: &str, column: impl Array + 'static) -> Result<()> {
        self.work = self.work.with(name, column)?;
        Ok(())
    }

    /// Adds the columns of `01_keys.sql`, and `position`, which is the burst's `seq` unless it is set again.
    pub fn with_keys(mut self, workspace: &Workspace, detail: Detail) -> Result<Self> {
        workspace.set("loaded", &self.work);
        self.work = self.work.beside(&workspace.collect(&detail.bind(module!("match/01_keys")))?)?;
        self.set("position", self.work.floats("seq")?)?;
        Ok(self)
    }

    /// Sets `anchor` to a counter, or to NULL.
    pub fn set_anchor(&mut self, counter: Option<&str>) -> Result<()> {
        let values = match counter {
            Some(counter) => self.stored.floats(counter)?,
            None => Float64Array::new_null(self.len()),
        };
        self.set("anchor", values)
    }

    /// Sets `epoch_id`, the `id` of the first burst of each epoch, and what is known of the epoch's link.
    pub fn set_base_epochs(&mut self, epochs: &[Epoch], links: &[Option<Link>]) -> Result<()> {
        let mut ids = Vec::with_capacity(self.len());
        let mut ambiguous = Vec::with_capacity(self.len());
        let mut linked = Vec::with_capacity(self.len());
        for (epoch, link) in epochs.iter().zip(links) {
            let start = ids.len();
            let end = start + epoch.bursts as usize;
            ids.resize(end, start as i64);
            ambiguous.resize(end, link.is_some_and(|link| link.is_ambiguous));
            linked.resize(end, link.is_some());
        }
        self.set("epoch_id", Int64Array::from(ids))?;
        self.set("is_linked", BooleanArray::from(linked))?;
        self.set("is_ambiguous", BooleanArray::from(ambiguous))
    }

    /// Gives the other run's bursts the `epoch_id` of the base's epoch, and their position on the base's scale.
    pub fn set_linked_epochs(&mut self, epochs: &[Epoch], links: &[Option<Link>]) -> Result<()> {
        let mut ids = Vec::with_capacity(self.len());
        let mut positions = Vec::with_capacity(self.len());
        for (epoch, link) in epochs.iter().zip(links) {
            let Some(Link { other, .. }) = link else { continue };
            let epoch_id = epoch.first_row - epochs[0].first_row;
            ids.resize(ids.len() + other.bursts as usize, epoch_id as i64);
            let stretch = epoch.bursts as f64 / other.bursts as f64;
            positions.extend((0..other.bursts).map(|index| epoch.first_seq as f64 + index as f64 * stretch));
        }
        // The place in a piece of an epoch counts from that piece's start.
        let places = links.iter().flatten().flat_map(|link| 0..link.other.bursts as i64);
        self.set("epoch_seq", Int64Array::from_iter_values(places))?;
        self.set("epoch_id", Int64Array::from(ids))?;
        self.set("position", Float64Array::from(positions))
    }

    pub fn counter(&self, column: &str) -> Result<&ArrayRef> {
        self.stored.get(column)
    }
}

/// Ascending ranges, with those that touch made one.
pub(crate) fn joined(ranges: impl Iterator<Item = Range<u64>>) -> Vec<Range<u64>> {
    let mut joined: Vec<Range<u64>> = Vec::new();
    for rows in ranges {
        match joined.last_mut() {
            Some(last) if last.end == rows.start => last.end = rows.end,
            _ => joined.push(rows),
        }
    }
    joined
}
