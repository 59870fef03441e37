//! What every step works on: a run's bursts and epochs, and how their counters compare.

pub(super) mod agreement;
pub(super) mod align;
pub(super) mod detail;
pub(super) mod epochs;
pub(super) mod measure;
pub(super) mod rows;
pub(super) mod shift;
pub(super) mod sizes;
pub(super) mod tolerance;
