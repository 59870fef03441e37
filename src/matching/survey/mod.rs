//! Compares the runs before they are matched, and decides how to match each.

pub(super) mod borders;
pub(super) mod comparison;
pub(super) mod layout;
pub(super) mod member;
pub(super) mod moved;
pub(super) mod outvoted;
pub(super) mod overlap;
pub(super) mod pieces;
pub(super) mod placement;
pub(super) mod repeatability;
pub(super) mod strategy;
mod tasks;
pub(super) mod warnings;
