//! What pairs are judged by: the time, and the counters that both runs have.

use datafusion::arrow::array::{Array, Float64Array};

use crate::engine::RIGHT_SHARE;
use crate::model::counters::CYCLES;
use crate::model::nature::Nature;

/// Smaller counts may be the tracer's own, or come before the first thing that the anchor counts.
pub(crate) const SIZABLE: f64 = 64.0;

// The shares by which the levels of two runs of the same work commonly differ.
const MACHINE_SLACK: f64 = 0.5;
const CYCLES_SLACK: f64 = 0.03;
/// Time also follows the processor's frequency, and what else the machine does.
const TIME_SLACK: f64 = 0.25;

/// The share by which two runs' levels of a counter may differ without any sign of other work. A clock's prove nothing.
pub(crate) fn slack(column: &str) -> Option<f64> {
    match Nature::of(column) {
        Nature::Work => Some(RIGHT_SHARE),
        Nature::Machine => Some(MACHINE_SLACK),
        Nature::Clock => None,
    }
}

pub(crate) struct Measure {
    /// `None` for the time.
    pub column: Option<String>,
    pub own: Float64Array,
    pub theirs: Float64Array,
    /// Twins are expected to be equal in it.
    pub is_exact: bool,
    /// It tells how much work was done.
    pub counts_work: bool,
    /// The share by which it differs harmlessly. A clock has no such bound.
    pub slack: Option<f64>,
}

impl Measure {
    /// Both readings of a pair, if both exist.
    pub fn of(&self, id: usize, twin: usize) -> Option<(f64, f64)> {
        let are_known = self.own.is_valid(id) && self.theirs.is_valid(twin);
        are_known.then(|| (self.own.value(id), self.theirs.value(twin))).filter(|(a, b)| a.is_finite() && b.is_finite())
    }

    pub fn contradicts(&self, id: usize, twin: usize) -> bool {
        let differs = |(own, theirs): (f64, f64)| (own - theirs).abs() > RIGHT_SHARE * own.abs() + SIZABLE;
        self.is_exact && self.of(id, twin).is_some_and(differs)
    }

    /// With or without qualifiers, as in `PAPI_TOT_CYC:u=1`.
    pub fn is_cycles(&self) -> bool {
        let column = self.column.as_deref().unwrap_or_default();
        let mut qualifiers = CYCLES.iter().filter_map(|known| column.strip_prefix(known));
        Nature::of(column) == Nature::Clock && qualifiers.any(|rest| rest.is_empty() || rest.starts_with('_'))
    }

    /// As a clock: the share by which its level may differ before other work is as likely a cause as the machine.
    pub fn clock_slack(&self) -> f64 {
        if self.is_cycles() { CYCLES_SLACK } else { TIME_SLACK }
    }
}
