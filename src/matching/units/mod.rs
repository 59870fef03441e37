//! Takes a range of the base's epochs through all stages, and writes its rows.

pub(super) mod combine;
pub(super) mod draws;
pub(super) mod fit;
pub(super) mod matcher;
pub(super) mod matches;
pub(super) mod parts;
pub(super) mod stages;
pub(super) mod unit;
pub(super) mod write;
