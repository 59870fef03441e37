//! Pairs the bursts of two runs, and weighs the evidence for each pair.

pub(super) mod cohorts;
pub(super) mod evidence;
pub(super) mod pairing;
