//! Matches a part of the runs in memory and writes nothing. Analyses that need twins of their own come in here.

use std::ops::Range;

use datafusion::arrow::array::{ArrayRef, BooleanArray, RecordBatch};
use datafusion::arrow::compute::nullif;

use super::epochs::{self, Epoch};
use super::strategy::Strategy;
use super::unit::{Unit, match_unit};
use crate::columnar::BatchExt;
use crate::{Error, Result};

/// Cuts the base's rows into ranges of about `bursts` that both strategies can match. Each may have cut other epochs.
pub(crate) fn common_units(strategy: &Strategy, other: Option<&Strategy>, bursts: u64) -> Vec<Range<u64>> {
    let is_border = |epoch: &Epoch| {
        other.is_none_or(|other| other.epochs.binary_search_by_key(&epoch.first_row, |own| own.first_row).is_ok())
    };
    let mut common: Vec<Epoch> = Vec::new();
    for epoch in strategy.epochs.iter() {
        match common.last_mut() {
            Some(last) if !is_border(epoch) => last.bursts += epoch.bursts,
            _ => common.push(*epoch),
        }
    }
    let rows = |unit: Range<usize>| epochs::rows_of(&common[unit]);
    epochs::units(&common, bursts).into_iter().map(rows).collect()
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
        Err(Error::Refused(format!("the run {run} lacks {counter}; merge again")))
    }
}
