//! Matches a part of the runs in memory and writes nothing. Analyses that need twins of their own come in here.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::compute::nullif;

use super::unit::{Unit, match_unit};
use crate::columnar::BatchExt;
use crate::matching::bursts::epochs::{self, Epoch};
use crate::matching::bursts::sizes::WHOLE_EPOCH_BURSTS;
use crate::matching::survey::strategy::Strategy;
use crate::{Error, Result};

/// Cuts the base's rows into ranges of about `bursts` that both strategies can match. Each may have cut a long epoch
/// at other places, and rows that they have no borders in common for are left out.
pub(crate) fn common_units(strategy: &Strategy, other: Option<&Strategy>, bursts: u64) -> Vec<Range<u64>> {
    let is_border = |epoch: &Epoch| {
        other.is_none_or(|other| other.epochs.binary_search_by_key(&epoch.first_row, |own| own.first_row).is_ok())
    };
    let mut common: Vec<Epoch> = Vec::new();
    let mut lengths: Vec<u64> = Vec::new();
    for (epoch, length) in strategy.epochs.iter().zip(strategy.lengths()) {
        match common.last_mut().zip(lengths.last_mut()) {
            Some((last, last_length)) if !is_border(epoch) => {
                last.bursts += epoch.bursts;
                *last_length += length;
            }
            _ => {
                common.push(*epoch);
                lengths.push(length);
            }
        }
    }
    let scale = strategy.scale();
    let mut units = epochs::units(&lengths, scale.bursts(bursts));
    units.retain(|unit| lengths[unit.start] <= scale.bursts(WHOLE_EPOCH_BURSTS));
    units.into_iter().map(|unit| epochs::rows_of(&common[unit])).collect()
}

/// Some bursts of the base, matched to every other run.
pub(crate) struct Part<'a> {
    strategy: &'a Strategy<'a>,
    unit: Unit,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Wanted {
    All,
    SureReadings,
}

impl<'a> Part<'a> {
    /// `rows` is one of [`common_units`].
    pub fn matched(strategy: &'a Strategy<'a>, rows: &Range<u64>, estimate: bool) -> Result<Self> {
        let place = |row: u64| strategy.epochs.partition_point(|epoch| epoch.first_row < row);
        Ok(Self { strategy, unit: match_unit(strategy, place(rows.start)..place(rows.end), estimate)? })
    }

    /// The base's rows of `bursts`.
    pub fn bursts(&self) -> &RecordBatch {
        &self.unit.base.stored
    }

    /// The run's number, where the base is 0.
    fn number_of(&self, run: &str) -> usize {
        self.strategy.members().position(|member| member.run.name == run).unwrap_or(0)
    }

    /// The column `run_seq` of `matches`.
    pub fn run_seq(&self, run: &str) -> Result<ArrayRef> {
        match self.unit.matches_of(self.number_of(run)) {
            Some(matches) => matches.run_seq(&self.unit.base),
            None => self.bursts().get("seq").cloned(),
        }
    }

    /// What a run gives for a counter as floats, and NULL where that is not wanted.
    pub fn values(&self, run: &str, counter: &str, wanted: Wanted) -> Result<ArrayRef> {
        for candidate in self.unit.candidates(self.number_of(run)) {
            if let Some(values) = candidate.floats(counter)? {
                let is_unwanted = |id| wanted == Wanted::SureReadings && !candidate.is_trusted_reading(id);
                let unwanted: Vec<bool> = (0..values.len()).map(is_unwanted).collect();
                return Ok(nullif(&values, &BooleanArray::from(unwanted))?);
            }
        }
        Err(Error::StaleMerge(format!("the run {run} lacks {counter}; merge again")))
    }
}
