//! Runs the stages that judge a unit's pairs, site by site.

use datafusion::arrow::array::{Array, RecordBatch};

use super::cohorts::{Cohorts, Pairs, State};
use crate::Result;
use crate::columnar::{BatchExt, flags, floats};
use crate::engine::{Workspace, module};

/// What speaks for a value, the worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Support {
    Refuted,
    Unchecked,
    /// By a counter that both runs have.
    Confirmed,
}

/// A row of `08_evidence.sql`, which says what the fields mean.
pub(crate) struct Finding {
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
        self.state.is_anchored()
    }
}

pub(crate) struct Evidence {
    findings: Vec<Finding>,
    /// For each base burst.
    places: Vec<Option<u32>>,
}

impl Evidence {
    pub fn gather(workspace: &Workspace, pairs: &Pairs, cohorts: Cohorts, in_lockstep: bool) -> Result<Self> {
        workspace.set("comparisons", &pairs.comparisons(&cohorts)?);
        let differences = workspace.collect(&module!("match/06_differences"))?;
        workspace.set("differences", &differences);
        workspace.set("clock_readings", &pairs.clock_readings(&cohorts)?);
        workspace.set("levels", &workspace.collect(&module!("match/06_levels"))?);
        workspace.set("steps", &pairs.steps(&cohorts)?);
        workspace.set("resemblance", &workspace.collect(&module!("match/07_resemblance"))?);
        workspace.set("cohorts", &pairs.summary(&cohorts)?);
        let query = module!("match/08_evidence")
            .bind("in_lockstep", in_lockstep)
            .bind("is_replay", pairs.is_replay)
            .bind("are_clocks", pairs.are_clocks);
        let rows = workspace.collect(&query)?;
        let paired = rows.floats("paired")?;
        let ceiling = rows.floats("ceiling")?;
        let is_kept = rows.flags("is_kept")?;
        let has_factor = rows.flags("has_factor")?;
        let is_confirmed = rows.flags("is_confirmed")?;
        let is_refuted = rows.flags("is_refuted")?;
        let factors = factors(pairs, &differences, cohorts.all.len())?;
        let mut findings = Vec::with_capacity(cohorts.all.len());
        for (row, (cohort, factor)) in cohorts.all.iter().zip(factors).enumerate() {
            let support = if is_refuted[row] {
                Support::Refuted
            } else if is_confirmed[row] {
                Support::Confirmed
            } else {
                Support::Unchecked
            };
            findings.push(Finding {
                state: cohort.state,
                paired: paired.value(row),
                ceiling: ceiling.value(row),
                is_kept: is_kept[row],
                factor: factor.filter(|_| has_factor[row]),
                support,
            });
        }
        Ok(Self { findings, places: cohorts.places })
    }

    /// What is known of the twin that the structure gave a burst, whether or not the pair stands.
    pub fn of(&self, id: usize) -> Option<&Finding> {
        self.at(self.places[id])
    }

    fn at(&self, place: Option<u32>) -> Option<&Finding> {
        place.map(|place| &self.findings[place as usize])
    }

    /// For each base burst, what `10_confidence.sql` needs of its cohort.
    pub fn columns(&self) -> Result<RecordBatch> {
        let places = &self.places;
        Ok(RecordBatch::try_from_iter([
            ("paired", floats(places, |&place| Some(self.at(place).map_or(0.0, |finding| finding.paired)))),
            ("ceiling", floats(places, |&place| Some(self.at(place).map_or(0.0, |finding| finding.ceiling)))),
            ("is_anchored", flags(places, |&place| self.at(place).is_some_and(Finding::is_anchored))),
        ])?)
    }
}

/// For each cohort, the first of its measures that has a common factor.
fn factors(pairs: &Pairs, differences: &RecordBatch, cohorts: usize) -> Result<Vec<Option<(String, f64)>>> {
    let columns: Vec<_> = pairs.measures().map(|measure| &measure.column).collect();
    let places = differences.integers("cohort")?;
    let measures = differences.integers("measure")?;
    let logs = differences.floats("log_factor")?;
    let mut factors = vec![None; cohorts];
    for row in (0..differences.num_rows()).filter(|&row| logs.is_valid(row)) {
        let known = &mut factors[places.value(row) as usize];
        if known.is_none()
            && let Some(column) = columns[measures.value(row) as usize]
        {
            *known = Some((column.clone(), logs.value(row).exp()));
        }
    }
    Ok(factors)
}
