//! Holds the runs against each other, and judges the whole merge.

pub(super) mod coverage;
pub(super) mod tally;
pub(super) mod verdict;
pub(super) mod votes;
