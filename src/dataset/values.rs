//! Reads the counters of one lake's bursts, and computes and judges the features. Its work is linear in their number.

use std::collections::BTreeSet;
use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::kernels::numeric::div;
use datafusion::arrow::compute::take_record_batch;
use datafusion::arrow::datatypes::Float64Type;

use super::contribution::Filter;
use super::features::{DURATION, Feature, Selection};
use super::limits::{Extent, Limit};
use super::sites::BURSTS;
use crate::columnar::BatchExt;
use crate::lake::{Disputes, RunCounter};
use crate::model::counters::{CYCLES, INSTRUCTIONS};
use crate::{Error, Result};

/// A value above this counts as infinite, because sums of such would be.
pub(super) const LARGEST: f64 = 1e300;
pub(super) const KEY: [&str; 3] = ["rank", "thread", "seq"];

/// Finds bursts among rows of counters. Both come in the order of rank, thread and seq.
pub(super) struct Cursor<'a> {
    batches: Box<dyn Iterator<Item = Result<RecordBatch>> + 'a>,
    /// The batch that was read last, and its rows' keys.
    current: Option<(RecordBatch, Vec<[i64; 3]>)>,
}

impl<'a> Cursor<'a> {
    pub fn new(batches: impl Iterator<Item = Result<RecordBatch>> + 'a) -> Self {
        Self { batches: Box::new(batches), current: None }
    }

    /// Gives `visit` the bursts in pieces, each with its rows of counters.
    pub fn pair(
        &mut self,
        bursts: &RecordBatch,
        mut visit: impl FnMut(&RecordBatch, &RecordBatch) -> Result<()>,
    ) -> Result<()> {
        let wanted = keys(bursts)?;
        let mut done = 0;
        while done < wanted.len() {
            if let Some((batch, keys)) = &self.current {
                let found = wanted[done..].iter().map_while(|key| keys.binary_search(key).ok());
                let rows = Int64Array::from_iter_values(found.map(|row| row as i64));
                if !rows.is_empty() {
                    visit(&bursts.slice(done, rows.len()), &take_record_batch(batch, &rows)?)?;
                    done += rows.len();
                    continue;
                }
            }
            let out_of_order = || Error::Data("the rows of `merged` are not in order; merge again".to_owned());
            let batch = self.batches.next().ok_or_else(out_of_order)??;
            let keys = keys(&batch)?;
            self.current = Some((batch, keys));
        }
        Ok(())
    }
}

fn keys(rows: &RecordBatch) -> Result<Vec<[i64; 3]>> {
    let ranks = rows.integers("rank")?;
    let threads = rows.integers("thread")?;
    let seqs = rows.integers("seq")?;
    Ok((0..rows.num_rows()).map(|row| [ranks.value(row), threads.value(row), seqs.value(row)]).collect())
}

/// How one lake's features are computed.
pub(super) struct Formulas<'a> {
    selection: &'a Selection,
    /// The counters of features that the lake lacks.
    pub lacking: Vec<&'a str>,
    keeps_missing: bool,
    instructions: Option<&'static str>,
    undisputed_instructions: Option<&'static str>,
    cycles: Option<&'static str>,
    /// The counters behind the features and the target that cannot pass a limit.
    limits: Vec<(&'a str, Limit)>,
}

/// Of some bursts.
pub(super) struct Values {
    pub features: Vec<ArrayRef>,
    /// The counter that the others are divided by.
    pub work: Float64Array,
    /// NULL where they were not counted, or are disputed.
    pub instructions: Float64Array,
    /// For each burst, the first filter that drops it.
    pub dropped_by: Vec<Option<Filter>>,
}

impl<'a> Formulas<'a> {
    pub fn new(
        selection: &'a Selection,
        counters: &'a [RunCounter],
        target_inputs: &[String],
        disputes: &Disputes,
        keeps_missing: bool,
    ) -> Self {
        let mut used = BTreeSet::from_iter(selection.feature_inputs());
        used.extend(target_inputs.iter().map(String::as_str));
        let checked = counters.iter().filter(|counter| counter.has_scale(Some(1.0)) && used.contains(&*counter.column));
        let instructions = RunCounter::first_of(counters, &INSTRUCTIONS);
        let mut lacking = selection.feature_inputs();
        lacking.retain(|&column| column != DURATION && counters.iter().all(|counter| counter.column != column));
        Self {
            selection,
            lacking,
            keeps_missing,
            instructions,
            undisputed_instructions: instructions.filter(|column| !disputes.contains(column)),
            cycles: RunCounter::first_of(counters, &CYCLES),
            limits: checked.filter_map(|counter| Some((&*counter.column, Limit::of(&counter.column)?))).collect(),
        }
    }

    /// The columns of `merged` that [`Self::compute`] reads.
    pub fn columns(&self) -> Vec<&'a str> {
        let mut columns = BTreeSet::from_iter(self.selection.feature_inputs());
        columns.extend(KEY.into_iter().chain([DURATION]).chain(self.instructions).chain(self.cycles));
        columns.extend(self.limits.iter().map(|(column, _)| column));
        columns.into_iter().filter(|column| !self.lacking.contains(column)).collect()
    }

    /// `dropped_by` holds what the filters have found so far.
    pub fn compute(&self, rows: &RecordBatch, dropped_by: Vec<Option<Filter>>) -> Result<Values> {
        let or_null = |column: Option<&str>| match column {
            Some(column) => rows.floats(column),
            None => Ok(Float64Array::new_null(rows.num_rows())),
        };
        let mut values = Values {
            features: Vec::new(),
            work: or_null(self.selection.per.as_deref())?,
            instructions: or_null(self.undisputed_instructions)?,
            dropped_by,
        };
        for feature in &self.selection.features {
            let counts = or_null(Some(feature.column.as_str()).filter(|column| !self.lacking.contains(column)))?;
            let column = if feature.is_rate() { div(&counts, &values.work)? } else { Arc::new(counts) };
            for (row, value) in column.as_primitive::<Float64Type>().iter().enumerate() {
                match value {
                    None if self.keeps_missing && (self.selection.per.is_none() || values.work.is_valid(row)) => {}
                    None => values.drop_by(row, Filter::Missing),
                    Some(value) if value.is_nan() || value.abs() > LARGEST => values.drop_by(row, Filter::NotFinite),
                    Some(_) => {}
                }
            }
            values.features.push(column);
        }

        let durations_ns = rows.floats(DURATION)?;
        let cycles = or_null(self.cycles)?;
        let instructions = or_null(self.instructions)?;
        let extent = |((&duration_ns, cycles), instructions)| Extent { duration_ns, cycles, instructions };
        let extents: Vec<Extent> = durations_ns.values().iter().zip(&cycles).zip(&instructions).map(extent).collect();
        for (column, limit) in &self.limits {
            for (row, count) in rows.floats(column)?.iter().enumerate() {
                if count.is_some_and(|count| limit.is_passed(count, &extents[row])) {
                    values.drop_by(row, Filter::Impossible);
                }
            }
        }
        Ok(values)
    }
}

impl Values {
    pub fn stays(&self) -> Vec<bool> {
        self.dropped_by.iter().map(Option::is_none).collect()
    }

    /// For the sums of these sites: the size is still that of one burst.
    pub fn of_mean_burst(mut self, selection: &Selection, sites: &RecordBatch) -> Result<Self> {
        if let Some(place) = selection.features.iter().position(Feature::is_size) {
            self.features[place] = div(&self.work, &sites.floats(BURSTS)?)?;
        }
        Ok(self)
    }

    fn drop_by(&mut self, row: usize, filter: Filter) {
        self.dropped_by[row] = Some(self.dropped_by[row].map_or(filter, |known| known.min(filter)));
    }
}
