//! Learns which of a run's counters are stable: they repeat within that run when the work does.

use datafusion::arrow::array::Float64Array;

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Workspace, module};
use crate::lake::{Lake, Run};
use crate::matching::bursts::agreement::{Agreement, compare};
use crate::matching::bursts::rows::Rows;
use crate::matching::bursts::sizes::Scale;
use crate::model::nature::Nature;

const SAMPLED_STRETCHES: u64 = 2;
const STRETCH_BURSTS: u64 = 8192;
/// The share of bursts in which a counter must equal the last one with that signature, to show which work repeats.
const PROOF_STEADINESS: f64 = 0.2;
/// The share of those bursts in which a stable counter repeats too.
const STABLE_STEADINESS: f64 = 0.7;
/// A counter that is sizable this much less often than another is nearly always tiny.
const MIN_SIZABLE: f64 = 0.05;
/// The counters that bursts are compared by. More would cost time and say the same.
const MAX_COMPARED: usize = 3;

pub(crate) struct Repeatability {
    /// Between bursts that are equal in the counter that repeats best. The most telling come first.
    counters: Vec<Agreement>,
    /// Whether that counter itself repeats. If not, none is known to be stable.
    has_proof: bool,
}

/// The counters that tell whether two bursts have the same values.
#[derive(Default)]
pub(crate) struct Compared {
    pub columns: Vec<String>,
    /// They vary even where the work does not.
    pub are_noisy: bool,
    /// They share their noise with the time of their own run.
    pub are_clocks: bool,
}

impl Repeatability {
    pub fn learn(lake: &Lake, run: &Run) -> Result<Self> {
        let structure = ["rank", "thread", "signature", "failed_polls"];
        let length = Scale::of([run]).bursts(STRETCH_BURSTS);
        let sample = Rows::sample(lake, run, SAMPLED_STRETCHES, length, &structure)?;
        let workspace = Workspace::new();
        let signed = sample.work.with("signature", sample.stored.integers("signature")?)?;
        let columns: Vec<&str> = run.counters.iter().map(|counter| counter.column.as_str()).collect();
        let repeats = |proof: Float64Array| -> Result<Vec<Agreement>> {
            workspace.set("sample", &signed.with("proof", proof)?);
            let pairs = workspace.collect(&module!("survey/repeats"))?;
            let mut found = compare(&workspace, [&sample, &sample], &pairs, &columns)?;
            found.sort_by(|a, b| (b.steadiness * b.sizable).total_cmp(&(a.steadiness * a.sizable)));
            Ok(found)
        };
        let counters = repeats(Float64Array::new_null(sample.len()))?;
        match counters.first().filter(|best| best.steadiness >= PROOF_STEADINESS) {
            Some(best) => Ok(Self { counters: repeats(sample.stored.floats(&best.column)?)?, has_proof: true }),
            None => Ok(Self { counters, has_proof: false }),
        }
    }

    /// Of `columns`, the stable ones that have the most to do with the work. If none is stable, one such counter.
    pub fn compared(&self, columns: &[&str]) -> Compared {
        let mut own: Vec<&String> = self.counters.iter().map(|counter| &counter.column).collect();
        own.retain(|column| columns.contains(&column.as_str()));
        let has_stable = own.iter().any(|column| self.is_stable(column));
        own.retain(|column| !has_stable || self.is_stable(column));
        let best = own.iter().map(|column| Nature::of(column)).min();
        own.retain(|column| Some(Nature::of(column)) == best);
        own.truncate(if has_stable { MAX_COMPARED } else { 1 });
        Compared {
            columns: own.into_iter().cloned().collect(),
            are_noisy: !has_stable && best > Some(Nature::Work),
            are_clocks: best == Some(Nature::Clock),
        }
    }

    /// Whether the counter measures work: it repeats where the work does, and it is not nearly always tiny.
    pub fn is_stable(&self, column: &str) -> bool {
        let most = self.counters.iter().map(|counter| counter.sizable).fold(0.0, f64::max);
        let is_stable = |c: &Agreement| c.steadiness >= STABLE_STEADINESS && c.sizable >= MIN_SIZABLE * most;
        self.has_proof && self.counters.iter().any(|counter| counter.column == column && is_stable(counter))
    }
}
