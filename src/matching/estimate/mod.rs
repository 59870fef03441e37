//! The values that each run offers for a burst, read or estimated, and the choice among them.

pub(super) mod candidate;
pub(super) mod choice;
pub(super) mod estimator;
