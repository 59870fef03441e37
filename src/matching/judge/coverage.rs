//! How much of the base each run of a merge has values for.

use super::tally::Tally;
use crate::matching::estimate::candidate::Origin;
use crate::matching::survey::strategy::Strategy;

/// One run's part in a merge. A share is of the base's bursts or useful time, and `None` if there is none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MergedRun {
    /// The run's name.
    pub name: String,
    /// The columns of its counters.
    pub counters: Vec<String>,
    /// The shared counter by which it was matched, if it had one.
    pub anchor: Option<String>,
    /// The share of the bursts that have a twin in it.
    pub bursts_matched: Option<f64>,
    /// The share of the time that they hold.
    pub time_matched: Option<f64>,
    /// The share of the time for which its counters are estimates.
    pub time_estimated: Option<f64>,
}

/// The base, and then the others by name.
pub(crate) fn of_runs(strategy: &Strategy, tally: &Tally) -> Vec<MergedRun> {
    let share = |amounts: &[f64], origin: Origin| {
        let all: f64 = amounts.iter().sum();
        (all > 0.0).then(|| amounts[origin as usize] / all)
    };
    let mut runs = Vec::new();
    for (number, (member, counted)) in strategy.members().zip(&tally.runs).enumerate() {
        let partner = number.checked_sub(1).map(|place| &strategy.partners[place]);
        let matched = |amounts| if partner.is_some() { share(amounts, Origin::Matched) } else { Some(1.0) };
        runs.push(MergedRun {
            name: member.run.name.clone(),
            counters: member.run.counter_columns(),
            anchor: partner.and_then(|partner| partner.relation.anchor_column()).map(str::to_owned),
            bursts_matched: matched(&counted.bursts),
            time_matched: matched(&counted.useful_ns),
            time_estimated: share(&counted.useful_ns, Origin::Estimated),
        });
    }
    runs[1..].sort_by(|a, b| a.name.cmp(&b.name));
    runs
}
