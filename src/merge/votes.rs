//! Lets the runs that recorded the same counter vote on each other, and measures each counter's noise.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, Float64Array, Int64Array, RecordBatch};
use serde::{Deserialize, Serialize};

use super::combine::rounded;
use super::layout::Layout;
use super::nature::Nature;
use super::tally::Reading;
use super::warnings::{factor_of, times};
use crate::Result;
use crate::engine::{Engine, RIGHT_SHARE, Sheet, module, numbered};
use crate::lake::{CounterVerdict, Repeats};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Votes {
    /// The runs whose readings the others outvote.
    pub outvoted: Vec<String>,
    /// The counters in which they do.
    settled: Vec<String>,
    /// The counters whose level differs between runs, with no majority.
    disputed: Vec<String>,
    /// Whether a run that may give its values has one of those.
    pub is_lent_value_disputed: bool,
    pub warnings: Vec<String>,
}

/// A row of `votes.sql`.
struct Standing {
    counter: usize,
    run: usize,
    factor: f64,
    is_outvoted: bool,
    is_off: bool,
}

fn hold_readings(engine: &Engine, readings: &[Reading]) -> Result<()> {
    let integers =
        |value: fn(&Reading) -> i64| Arc::new(Int64Array::from_iter_values(readings.iter().map(value))) as ArrayRef;
    let table = RecordBatch::try_from_iter([
        ("counter", integers(|reading| reading.counter as i64)),
        ("burst", integers(|reading| reading.burst as i64)),
        ("run", integers(|reading| reading.run as i64)),
        ("value", Arc::new(Float64Array::from_iter_values(readings.iter().map(|reading| reading.value)))),
    ])?;
    engine.hold("readings", &table)
}

fn standings(layout: &Layout, readings: &[Reading]) -> Result<Vec<Standing>> {
    let engine = Engine::workspace();
    hold_readings(&engine, readings)?;
    let slack: Float64Array = layout.counters().map(|counter| Nature::of(&counter.column).slack()).collect();
    engine.hold("counters", &numbered(slack.len())?.with("slack", slack)?)?;
    let rows = engine.collect(&module!("verdict/votes"))?;
    let (counters, runs, factors) = (rows.integers("counter")?, rows.integers("run")?, rows.floats("factor")?);
    let (is_outvoted, is_off) = (rows.flags("is_outvoted")?, rows.flags("is_off")?);
    let standing = |row: usize| Standing {
        counter: counters.value(row) as usize,
        run: runs.value(row) as usize,
        factor: factors.value(row),
        is_outvoted: is_outvoted[row],
        is_off: is_off[row],
    };
    Ok((0..rows.num_rows()).map(standing).collect())
}

impl Votes {
    pub fn count(layout: &Layout, readings: &[Reading]) -> Result<Self> {
        let mut votes = Self::default();
        if readings.is_empty() {
            return Ok(votes);
        }
        let counters: Vec<_> = layout.counters_with_givers().collect();
        let standings = standings(layout, readings)?;
        for all in standings.chunk_by(|a, b| a.counter == b.counter) {
            let column = &counters[all[0].counter].0.column;
            let majority: Vec<&str> =
                all.iter().filter(|s| !s.is_outvoted).map(|s| layout.names[s.run].as_str()).collect();
            for loser in all.iter().filter(|standing| standing.is_outvoted) {
                votes.outvote(layout, loser, column, &majority);
            }
        }
        for all in standings.chunk_by(|a, b| a.counter == b.counter) {
            let (counter, givers) = counters[all[0].counter];
            let mut rest: Vec<&Standing> = all.iter().filter(|s| !votes.is_outvoted(&layout.names[s.run])).collect();
            rest.sort_by(|a, b| a.factor.total_cmp(&b.factor));
            let [low, .., high] = rest.as_slice() else { continue };
            if votes.is_settled(&counter.column) || !low.is_off || !high.is_off {
                continue;
            }
            votes.disputed.push(counter.column.clone());
            // A counter that the base has is its own in `merged`, and the pairs' evidence has warned of it.
            if givers[0].run > 0 {
                let (low_name, high_name) = (&layout.names[low.run], &layout.names[high.run]);
                let evidence = factor_of(&counter.column, high_name, high.factor / low.factor, low_name);
                votes.is_lent_value_disputed = true;
                votes.warnings.push(format!(
                    "{low_name} and {high_name} disagree: {evidence}; record it once more to settle that, or leave one out with --exclude"
                ));
            }
        }
        Ok(votes)
    }

    fn outvote(&mut self, layout: &Layout, loser: &Standing, column: &str, majority: &[&str]) {
        self.settled.push(column.to_owned());
        let name = &layout.names[loser.run];
        if self.is_outvoted(name) {
            return;
        }
        self.outvoted.push(name.clone());
        let finding = format!(
            "{name} is outvoted: {} agree on {column} burst by burst and it does not (its total is {} times theirs)",
            majority.join(", "),
            times(loser.factor)
        );
        let is_its_own = |family: &&crate::lake::Family| family.runs == std::slice::from_ref(name);
        let lost = layout.families.iter().filter(is_its_own).flat_map(|family| &family.counters);
        let lost: Vec<&str> = lost.map(|counter| counter.column.as_str()).collect();
        self.warnings.push(match (loser.run, lost.is_empty()) {
            (0, _) => format!("the base {finding}; `merged` keeps what it measured, so choose another with --base"),
            (_, true) => format!("{finding}; it gives no values"),
            (_, false) => format!(
                "{finding}; it gives no values, which leaves {} NULL; record it again, or leave it out with --exclude",
                lost.join(", ")
            ),
        });
    }

    /// Whether the units must be matched again, with this knowledge.
    pub fn change_rows(&self) -> bool {
        !self.outvoted.is_empty() || self.is_lent_value_disputed
    }

    pub fn is_outvoted(&self, run: &str) -> bool {
        self.outvoted.iter().any(|name| name == run)
    }

    /// A majority has said which runs read this counter wrongly, so a difference in it says nothing against a pair.
    pub fn is_settled(&self, column: &str) -> bool {
        self.settled.iter().any(|name| name == column)
    }

    pub fn is_disputed(&self, column: &str) -> bool {
        self.disputed.iter().any(|name| name == column)
    }

    /// How each counter repeats between the runs that were not outvoted.
    pub fn counter_verdicts(&self, layout: &Layout, readings: &[Reading]) -> Result<Vec<CounterVerdict>> {
        let unchecked = |column: &String| CounterVerdict { column: column.clone(), repeats: Repeats::Unchecked };
        let mut verdicts: Vec<_> = layout.counters().map(|counter| unchecked(&counter.column)).collect();
        let is_outvoted: Vec<bool> = layout.names.iter().map(|name| self.is_outvoted(name)).collect();
        let readings: Vec<Reading> = readings.iter().filter(|reading| !is_outvoted[reading.run]).copied().collect();
        if readings.is_empty() {
            return Ok(verdicts);
        }
        let engine = Engine::workspace();
        hold_readings(&engine, &readings)?;
        let rows = engine.collect(&module!("verdict/noise"))?;
        let (noise, sums) = (rows.floats("noise")?, rows.floats("sums")?);
        for (row, &counter) in rows.integers("counter")?.values().iter().enumerate() {
            let verdict = &mut verdicts[counter as usize];
            verdict.repeats = match noise.value(row) {
                _ if self.is_disputed(&verdict.column) => Repeats::Disputed,
                noise if noise <= RIGHT_SHARE => Repeats::ByBurst,
                noise => Repeats::InSums { noise: rounded(noise), sums: rounded(sums.value(row)) },
            };
        }
        Ok(verdicts)
    }
}
