//! Runs the stages that judge a unit's pairs, site by site.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, BooleanArray, Float64Array, RecordBatch};

use super::cohorts::{Cohorts, Pairs, State};
use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};

/// What speaks for a value, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Support {
    Refuted,
    Unchecked,
    /// By a counter that both runs have.
    Confirmed,
}

/// A row of `08_evidence.sql`, which says what the fields mean.
pub(super) struct Finding {
    pub state: State,
    pub paired: f64,
    ceiling: f64,
    pub is_kept: bool,
    /// The counter in which the other run did more or less at this site throughout, and by which factor.
    pub factor: Option<(String, f64)>,
    pub support: Support,
}

impl Finding {
    /// Whether the anchor vouches for the pair. Where it does not and the pair stands, it says nothing.
    pub fn is_anchored(&self) -> bool {
        matches!(self.state, State::Agree | State::Contradict)
    }
}

pub(super) struct Evidence {
    findings: Vec<Finding>,
    /// For each base burst.
    places: Vec<Option<u32>>,
}

impl Evidence {
    pub fn gather(engine: &Engine, pairs: &Pairs, cohorts: Cohorts, in_lockstep: bool) -> Result<Self> {
        engine.register_batch("comparisons", &pairs.comparisons(&cohorts)?)?;
        let differences = engine.collect(&module!("match/06_differences"))?;
        engine.register_batch("differences", &differences)?;
        engine.register_batch("steps", &pairs.steps(&cohorts)?)?;
        engine.register_batch("resemblance", &engine.collect(&module!("match/07_resemblance"))?)?;
        engine.register_batch("cohorts", &pairs.summary(&cohorts)?)?;
        let rows = engine.collect(&module!("match/08_evidence").bind("in_lockstep", in_lockstep))?;
        let (paired, ceiling) = (rows.floats("paired")?, rows.floats("ceiling")?);
        let (is_kept, has_factor) = (rows.flags("is_kept")?, rows.flags("has_factor")?);
        let (is_confirmed, is_refuted) = (rows.flags("is_confirmed")?, rows.flags("is_refuted")?);
        let mut factors = factors(pairs, &differences, cohorts.all.len())?;
        let findings = cohorts.all.iter().enumerate().map(|(row, cohort)| Finding {
            state: cohort.state,
            paired: paired.value(row),
            ceiling: ceiling.value(row),
            is_kept: is_kept[row],
            factor: factors[row].take().filter(|_| has_factor[row]),
            support: match (is_refuted[row], is_confirmed[row]) {
                (true, _) => Support::Refuted,
                (false, true) => Support::Confirmed,
                (false, false) => Support::Unchecked,
            },
        });
        Ok(Self { findings: findings.collect(), places: cohorts.places })
    }

    /// What is known of the twin that the structure gave a burst, whether or not the pair stands.
    pub fn of(&self, id: usize) -> Option<&Finding> {
        self.places[id].map(|place| &self.findings[place as usize])
    }

    /// For each base burst, what `10_confidence.sql` needs of its cohort.
    pub fn columns(&self) -> Result<RecordBatch> {
        let all = || (0..self.places.len()).map(|id| self.of(id));
        let chances = |chance: fn(&Finding) -> f64| -> ArrayRef {
            Arc::new(Float64Array::from_iter_values(all().map(|finding| finding.map_or(0.0, chance))))
        };
        let is_anchored: Vec<bool> = all().map(|finding| finding.is_some_and(Finding::is_anchored)).collect();
        Ok(RecordBatch::try_from_iter([
            ("paired", chances(|finding| finding.paired)),
            ("ceiling", chances(|finding| finding.ceiling)),
            ("is_anchored", Arc::new(BooleanArray::from(is_anchored))),
        ])?)
    }
}

/// For each cohort, the first of its measures that has a common factor.
fn factors(pairs: &Pairs, differences: &RecordBatch, cohorts: usize) -> Result<Vec<Option<(String, f64)>>> {
    let columns: Vec<_> = pairs.measures().map(|measure| &measure.column).collect();
    let (places, measures) = (differences.integers("cohort")?, differences.integers("measure")?);
    let logs = differences.floats("log_factor")?;
    let mut factors = vec![None; cohorts];
    for row in (0..differences.num_rows()).filter(|&row| logs.is_valid(row)) {
        let factor = columns[measures.value(row) as usize].clone().map(|column| (column, logs.value(row).exp()));
        let known = &mut factors[places.value(row) as usize];
        *known = known.take().or(factor);
    }
    Ok(factors)
}
