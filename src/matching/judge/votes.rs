//! Lets the runs that recorded the same counter vote on each other, and measures each counter's noise.

use datafusion::arrow::array::{Float64Array, RecordBatch};

use super::tally::{Reading, Tally};
use super::verdict::MAX_TOTAL_DIFFERENCE;
use crate::Result;
use crate::columnar::{BatchExt, floats, longs, numbered};
use crate::engine::{RIGHT_SHARE, Workspace, listed, module};
use crate::lake::{CounterVerdict, Repeats};
use crate::matching::bursts::measure::slack;
use crate::matching::survey::comparison::{Anchor, Showing};
use crate::matching::survey::layout::Layout;
use crate::matching::survey::outvoted::Votes;
use crate::matching::survey::strategy::{Partner, Strategy};
use crate::matching::survey::warnings::factor_of;
use crate::matching::units::combine::rounded;
use crate::model::nature::Nature;

/// A row of `votes.sql`.
struct Standing {
    counter: usize,
    run: usize,
    total: f64,
    middle: f64,
    is_outvoted: bool,
    is_off: bool,
}

impl Standing {
    /// Comparable between runs, although each has readings in other bursts.
    fn level(&self) -> f64 {
        self.total / self.middle.abs().max(1.0)
    }
}

/// A run whose anchor is a multiple of the base's throughout.
struct Scaled<'a> {
    run: &'a str,
    anchor: &'a str,
    factor: f64,
}

fn set_readings(workspace: &Workspace, readings: &[Reading]) -> Result<()> {
    let table = RecordBatch::try_from_iter([
        ("counter", longs(readings, |reading| Some(reading.counter as i64))),
        ("burst", longs(readings, |reading| Some(reading.burst as i64))),
        ("run", longs(readings, |reading| Some(reading.run as i64))),
        ("value", floats(readings, |reading| Some(reading.value))),
    ])?;
    workspace.set("readings", &table);
    Ok(())
}

fn standings(layout: &Layout, readings: &[Reading]) -> Result<Vec<Standing>> {
    if readings.is_empty() {
        return Ok(Vec::new());
    }
    let workspace = Workspace::new();
    set_readings(&workspace, readings)?;
    let slacks: Float64Array = layout.counters().map(|counter| slack(&counter.column)).collect();
    workspace.set("counters", &numbered(slacks.len())?.with("slack", slacks)?);
    let rows = workspace.collect(&module!("verdict/votes"))?;
    let counters = rows.integers("counter")?;
    let runs = rows.integers("run")?;
    let totals = rows.floats("total")?;
    let middles = rows.floats("middle")?;
    let is_outvoted = rows.flags("is_outvoted")?;
    let is_off = rows.flags("is_off")?;
    let standing = |row: usize| Standing {
        counter: counters.value(row) as usize,
        run: runs.value(row) as usize,
        total: totals.value(row),
        middle: middles.value(row),
        is_outvoted: is_outvoted[row],
        is_off: is_off[row],
    };
    Ok((0..rows.num_rows()).map(standing).collect())
}

/// Whether a run may differ in a counter and still give its values, because the evidence of its pairs judges that.
/// So it is with an anchor, and with a counter of the base that only spins, in a run that has others to give.
fn is_excused(strategy: &Strategy, layout: &Layout, tally: &Tally, run: usize, column: &str) -> bool {
    let is_anchor = |partner: &Partner| partner.relation.anchor_column() == Some(column);
    let Some(partner) = run.checked_sub(1) else { return strategy.partners.iter().any(is_anchor) };
    let only_spins = strategy.base.run.counter(column).is_some()
        && Nature::of(column) == Nature::Work
        && !tally.runs[run].factors.contains_key(column);
    is_anchor(&strategy.partners[partner]) || (only_spins && !layout.only_in(run).is_empty())
}

impl Votes {
    pub fn count(strategy: &Strategy, layout: &Layout, tally: &Tally) -> Result<Self> {
        let mut votes = Self::default();
        let columns: Vec<&str> = layout.counters().map(|counter| counter.column.as_str()).collect();
        let mut all = standings(layout, &tally.readings)?;
        for rivals in all.chunk_by(|a, b| a.counter == b.counter) {
            let column = columns[rivals[0].counter];
            let majority = listed(rivals.iter().filter(|s| !s.is_outvoted), |s| layout.names[s.run].clone());
            for standing in rivals {
                if standing.is_outvoted && !is_excused(strategy, layout, tally, standing.run, column) {
                    votes.outvote(layout, standing.run, standing.total / standing.middle, column, &majority);
                }
            }
        }
        votes.outvote_base_by_anchor(strategy, layout);
        if !votes.outvoted.is_empty() {
            all = standings(layout, &votes.remaining(layout, &tally.readings))?;
        }
        for rivals in all.chunk_by(|a, b| a.counter == b.counter) {
            let column = columns[rivals[0].counter];
            let is_odd = |s: &&Standing| s.is_off && !is_excused(strategy, layout, tally, s.run, column);
            let odd = rivals.iter().filter(is_odd).count();
            // Where most runs agree, they decide burst by burst. Counters that read nothing decide nothing.
            let most_read_nothing = rivals.iter().any(|s| s.is_off && s.middle == 0.0);
            if 2 * odd >= rivals.len() || most_read_nothing {
                votes.dispute(strategy, layout, tally, rivals, column);
            }
        }
        Ok(votes)
    }

    /// A run with another level of its anchor has no sure twins, and so no readings. Most runs may still agree on it.
    fn outvote_base_by_anchor(&mut self, strategy: &Strategy, layout: &Layout) {
        let mut scaled = Vec::new();
        for Partner { member, relation } in &strategy.partners {
            if let Some(Anchor { column, shows: Showing::Factor(factor), .. }) = &relation.anchor {
                scaled.push(Scaled { run: &member.run.name, anchor: column, factor: *factor });
            }
        }
        for &Scaled { anchor, factor, .. } in &scaled {
            let agrees = |other: &&Scaled| (other.factor / factor - 1.0).abs() <= RIGHT_SHARE;
            let majority: Vec<&str> = scaled.iter().filter(agrees).map(|other| other.run).collect();
            if 2 * majority.len() > layout.names.len() {
                self.outvote(layout, 0, 1.0 / factor, anchor, &majority.join(", "));
                return;
            }
        }
    }

    fn outvote(&mut self, layout: &Layout, run: usize, factor: f64, column: &str, majority: &str) {
        self.settled.push(column.to_owned());
        let name = &layout.names[run];
        if self.is_outvoted(name) {
            return;
        }
        self.outvoted.push(name.clone());
        let total = factor_of(column, name, factor, "the others");
        let finding = format!("{name} is outvoted: {majority} are far closer to each other, and {total}");
        let lost = layout.only_in(run);
        self.warnings.push(match (run, lost.is_empty()) {
            (0, _) => format!("the base {finding}; `merged` keeps what it measured, so choose another with --base"),
            (_, true) => format!("{finding}; it gives no values"),
            (_, false) => format!(
                "{finding}; it gives no values, which leaves {} NULL; record it again, or leave it out with --exclude",
                lost.join(", ")
            ),
        });
    }

    fn dispute(&mut self, strategy: &Strategy, layout: &Layout, tally: &Tally, rivals: &[Standing], column: &str) {
        self.disputed.push(column.to_owned());
        // A counter that the base has is its own in `merged`. The evidence of the pairs warns of a factor in it.
        let is_lent = strategy.base.run.counter(column).is_none();
        if !is_lent && tally.runs.iter().any(|run| run.factors.contains_key(column)) {
            return;
        }
        let mut rivals: Vec<&Standing> = rivals.iter().collect();
        rivals.sort_by(|a, b| a.level().total_cmp(&b.level()));
        let [low, .., high] = rivals.as_slice() else { return };
        let low_name = &layout.names[low.run];
        let high_name = &layout.names[high.run];
        let evidence = factor_of(column, high_name, high.level() / low.level(), low_name);
        self.is_lent_value_disputed |= is_lent;
        self.warnings.push(format!(
            "{low_name} and {high_name} disagree: {evidence}; record that counter in one more run to decide, or leave one out with --exclude"
        ));
    }

    /// The readings of the runs that were not outvoted.
    fn remaining(&self, layout: &Layout, readings: &[Reading]) -> Vec<Reading> {
        let is_outvoted: Vec<bool> = layout.names.iter().map(|name| self.is_outvoted(name)).collect();
        readings.iter().filter(|reading| !is_outvoted[reading.run]).copied().collect()
    }

    /// How each counter repeats between the runs that were not outvoted.
    pub fn counter_verdicts(&self, layout: &Layout, readings: &[Reading]) -> Result<Vec<CounterVerdict>> {
        let unchecked = |column: &String| CounterVerdict { column: column.clone(), repeats: Repeats::Unchecked };
        let mut verdicts: Vec<_> = layout.counters().map(|counter| unchecked(&counter.column)).collect();
        let readings = self.remaining(layout, readings);
        if readings.is_empty() {
            return Ok(verdicts);
        }
        let workspace = Workspace::new();
        set_readings(&workspace, &readings)?;
        let rows = workspace.collect(&module!("verdict/noise"))?;
        let noise = rows.floats("noise")?;
        let sums = rows.floats("sums")?;
        for (row, &counter) in rows.integers("counter")?.values().iter().enumerate() {
            let verdict = &mut verdicts[counter as usize];
            let noise = noise.value(row);
            let sums = sums.value(row);
            verdict.repeats = if self.is_disputed(&verdict.column) || sums > MAX_TOTAL_DIFFERENCE {
                Repeats::Disputed { sums: rounded(sums) }
            } else if noise <= RIGHT_SHARE {
                Repeats::ByBurst
            } else {
                Repeats::InSums { noise: rounded(noise), sums: rounded(sums) }
            };
        }
        Ok(verdicts)
    }
}
