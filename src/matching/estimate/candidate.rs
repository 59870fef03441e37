//! What one run can say about a group of its counters, for each base burst of a unit.

use std::sync::Arc;

use datafusion::arrow::array::{
    Array, ArrayRef, AsArray, BooleanBufferBuilder, Float64Array, Int64Array, PrimitiveArray, RecordBatch,
    new_null_array,
};
use datafusion::arrow::compute::cast;
use datafusion::arrow::datatypes::{ArrowPrimitiveType, DataType, Float64Type, Int64Type};

use crate::Result;
use crate::columnar::{BatchExt, as_floats};
use crate::lake::RunCounter;
use crate::matching::bursts::rows::Rows;
use crate::matching::pair::evidence::Support;

/// A reading with this confidence is sure: it counts in `consensus` and in votes, and can be lent as an anchor.
pub(crate) const SURE: f64 = 0.9;

/// An estimate of a whole counter stays below what 64 bits hold.
const MAX_COUNT: f64 = 9e18;

/// The values of `origin`, the strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Measured,
    Matched,
    Estimated,
    Missing,
}

impl Origin {
    pub const NAMES: [&str; 4] = crate::model::timeline::ORIGINS;
}

pub(crate) struct Candidate {
    /// Each counter's column, and its values.
    pub values: Vec<(String, ArrayRef)>,
    pub origins: Vec<Origin>,
    pub confidence: Vec<f64>,
    pub support: Vec<Support>,
}

impl Candidate {
    /// The base's own readings.
    pub fn measured(base: &Rows, group: &[&RunCounter]) -> Result<Self> {
        let values = group.iter().map(|counter| Ok((counter.column.clone(), base.counter(&counter.column)?.clone())));
        let (confidence, support) = (vec![1.0; base.len()], vec![Support::Confirmed; base.len()]);
        Ok(Self::new(values.collect::<Result<_>>()?, Origin::Measured, confidence, support))
    }

    pub fn new(
        values: Vec<(String, ArrayRef)>,
        origin: Origin,
        mut confidence: Vec<f64>,
        support: Vec<Support>,
    ) -> Self {
        let mut origins = vec![origin; confidence.len()];
        // The counters of a group are NULL in the same bursts.
        if let Some(nulls) = values.first().and_then(|(_, values)| values.nulls()) {
            for id in (!nulls.inner()).set_indices() {
                origins[id] = Origin::Missing;
                confidence[id] = 0.0;
            }
        }
        Self { values, origins, confidence, support }
    }

    /// Takes back every value.
    pub fn withdraw(&mut self) {
        for (_, values) in &mut self.values {
            *values = new_null_array(values.data_type(), values.len());
        }
        self.origins.fill(Origin::Missing);
        self.confidence.fill(0.0);
    }

    pub fn get(&self, column: &str) -> Option<&ArrayRef> {
        self.values.iter().find(|(own, _)| own == column).map(|(_, values)| values)
    }

    pub fn floats(&self, column: &str) -> Result<Option<Float64Array>> {
        let Some(values) = self.get(column) else { return Ok(None) };
        Ok(Some(as_floats(values)?))
    }

    /// A counter's values as floats, with NULL where the candidate is less sure than `min_confidence`.
    pub fn sure(&self, column: &str, min_confidence: f64) -> Result<Option<Float64Array>> {
        let Some(values) = self.floats(column)? else { return Ok(None) };
        let rows = values.iter().zip(&self.confidence);
        Ok(Some(rows.map(|(value, &chance)| value.filter(|_| chance >= min_confidence)).collect()))
    }

    /// Whether a burst's values were read, and in a burst that is known to be the right one.
    pub fn is_trusted_reading(&self, id: usize) -> bool {
        self.origins[id] <= Origin::Matched && self.confidence[id] >= SURE
    }

    /// Takes the result of `11_estimate.sql` for the bursts that are still `wanted`, which then no longer are.
    pub fn add_estimates(&mut self, found: &RecordBatch, donors: &Rows, wanted: &mut [bool]) -> Result<()> {
        let mut loans = Vec::new();
        let donor = found.integers("donor")?;
        let scale = found.floats("scale")?;
        let confidence = found.floats("confidence")?;
        let anchors_agree = found.flags("anchors_agree")?;
        for (row, id) in found.integers("id")?.values().iter().map(|&id| id as usize).enumerate() {
            if !wanted[id] {
                continue;
            }
            wanted[id] = false;
            loans.push(Loan { id, donor: donor.value(row), scale: scale.value(row) });
            self.origins[id] = Origin::Estimated;
            self.confidence[id] = confidence.value(row);
            self.support[id] = match self.support[id] {
                _ if anchors_agree[row] && confidence.value(row) >= SURE => Support::Confirmed,
                Support::Refuted => Support::Refuted,
                _ => Support::Unchecked,
            };
        }
        self.take_scaled(donors, &loans)
    }

    fn take_scaled(&mut self, donors: &Rows, loans: &[Loan]) -> Result<()> {
        let sources = Int64Array::from_iter_values(loans.iter().map(|loan| loan.donor));
        for (column, values) in &mut self.values {
            let is_whole = values.data_type() == &DataType::Int64;
            let unscaled = as_floats(&donors.stored.pick(column, &sources)?)?;
            let scaled = unscaled.values().iter().zip(loans).map(|(value, loan)| value * loan.scale);
            let scaled = scaled.map(|value| if is_whole { value.round().min(MAX_COUNT) } else { value });
            let scaled = cast(&Float64Array::new(scaled.collect(), unscaled.nulls().cloned()), values.data_type())?;
            *values = match is_whole {
                true => with_loans::<Int64Type>(values, &scaled, loans),
                false => with_loans::<Float64Type>(values, &scaled, loans),
            };
        }
        Ok(())
    }
}

/// A burst gets a donor's values, times `scale`.
struct Loan {
    id: usize,
    donor: i64,
    scale: f64,
}

/// The values, with those of `lent` in the bursts of the loans.
fn with_loans<T: ArrowPrimitiveType>(values: &ArrayRef, lent: &ArrayRef, loans: &[Loan]) -> ArrayRef {
    let mut all = values.as_primitive::<T>().values().to_vec();
    let mut is_valid = BooleanBufferBuilder::new(all.len());
    match values.nulls() {
        Some(nulls) => is_valid.append_buffer(nulls.inner()),
        None => is_valid.append_n(all.len(), true),
    }
    for (loan, value) in loans.iter().zip(lent.as_primitive::<T>()) {
        all[loan.id] = value.unwrap_or_default();
        is_valid.set_bit(loan.id, value.is_some());
    }
    Arc::new(PrimitiveArray::<T>::new(all.into(), Some(is_valid.finish().into())))
}
