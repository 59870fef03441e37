//! What one run can say about a group of its counters, for each base burst of a unit.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray, Float64Array, Int64Array, RecordBatch};
use datafusion::arrow::compute::kernels::zip::zip;
use datafusion::arrow::compute::{cast, is_not_null, take};
use datafusion::arrow::datatypes::{DataType, Float64Type};

use super::pairing::Twins;
use super::rows::Rows;
use crate::Result;
use crate::engine::Sheet;
use crate::lake::RunCounter;

/// The values of `origin`, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Origin {
    Measured,
    Matched,
    Estimated,
    Missing,
}

impl Origin {
    pub const NAMES: [&str; 4] = crate::timeline::ORIGINS;
}

pub(super) struct Offer {
    /// Each counter's column, and its values.
    pub values: Vec<(String, ArrayRef)>,
    pub origins: Vec<Origin>,
    pub confidence: Vec<f64>,
}

impl Offer {
    /// The base's own readings.
    pub fn measured(base: &Rows, group: &[&RunCounter]) -> Result<Self> {
        let values = group.iter().map(|counter| Ok((counter.column.clone(), base.counter(&counter.column)?.clone())));
        Ok(Self::new(values.collect::<Result<_>>()?, Origin::Measured, vec![1.0; base.len()]))
    }

    /// The readings of the twins.
    pub fn matched(other: &Rows, twins: &Twins, group: &[&RunCounter]) -> Result<Self> {
        let ids = twins.ids();
        let values =
            group.iter().map(|counter| Ok((counter.column.clone(), other.stored.pick(&counter.column, &ids)?)));
        Ok(Self::new(values.collect::<Result<_>>()?, Origin::Matched, twins.confidence.clone()))
    }

    fn new(values: Vec<(String, ArrayRef)>, origin: Origin, mut confidence: Vec<f64>) -> Self {
        let mut origins = vec![origin; confidence.len()];
        // The counters of a group are NULL in the same bursts.
        if let Some(nulls) = values.first().and_then(|(_, values)| values.nulls()) {
            (!nulls.inner()).set_indices().for_each(|id| (origins[id], confidence[id]) = (Origin::Missing, 0.0));
        }
        Self { values, origins, confidence }
    }

    pub fn get(&self, column: &str) -> Option<&ArrayRef> {
        self.values.iter().find(|(own, _)| own == column).map(|(_, values)| values)
    }

    /// A counter's values as floats, with NULL where the offer is less sure than `min_confidence`.
    pub fn sure(&self, column: &str, min_confidence: f64) -> Result<Option<Float64Array>> {
        let Some(values) = self.get(column) else { return Ok(None) };
        let values = cast(values, &DataType::Float64)?;
        let rows = values.as_primitive::<Float64Type>().iter().zip(&self.confidence);
        Ok(Some(rows.map(|(value, &chance)| value.filter(|_| chance >= min_confidence)).collect()))
    }

    /// Takes the result of `4_estimate.sql` for the bursts that are still `wanted`, which then no longer are.
    pub fn add_estimates(&mut self, found: &RecordBatch, donors: &Rows, wanted: &mut [bool]) -> Result<()> {
        let (mut sources, mut scales) = (vec![None; wanted.len()], vec![1.0; wanted.len()]);
        let (donor, scale, confidence) =
            (found.integers("donor")?, found.floats("scale")?, found.floats("confidence")?);
        for (row, id) in found.integers("id")?.values().iter().map(|&id| id as usize).enumerate() {
            if std::mem::take(&mut wanted[id]) {
                (sources[id], scales[id]) = (Some(donor.value(row)), scale.value(row));
                (self.origins[id], self.confidence[id]) = (Origin::Estimated, confidence.value(row));
            }
        }
        let sources = Int64Array::from(sources);
        for (column, values) in &mut self.values {
            let is_whole = values.data_type() == &DataType::Int64;
            let taken = take(&donors.stored.floats(column)?, &sources, None)?;
            let unscaled = taken.as_primitive::<Float64Type>();
            let scaled = unscaled
                .values()
                .iter()
                .zip(&scales)
                .map(|(x, scale)| if is_whole { (x * scale).round().min(9e18) } else { x * scale });
            let scaled: ArrayRef = Arc::new(Float64Array::new(scaled.collect(), unscaled.nulls().cloned()));
            *values = zip(&is_not_null(&sources)?, &cast(&scaled, values.data_type())?, &*values)?;
        }
        Ok(())
    }
}
