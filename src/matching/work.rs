//! Takes one unit from the runs' bursts to its files, on this process or on an executor.

use std::ops::Range;

use super::judge::tally::Tally;
use super::survey::layout::Layout;
use super::survey::strategy::Strategy;
use super::units::combine;
use super::units::unit;
use super::units::write;
use crate::Result;
use crate::lake::{DataFile, Staging, Table};

/// The files that a unit wrote, and what it counted.
pub(super) type Done = ([(Table, DataFile); 3], Tally);

pub(super) fn do_unit(
    strategy: &Strategy,
    layout: &Layout,
    staging: &Staging,
    epochs: &Range<usize>,
    estimate: bool,
) -> Result<Done> {
    let unit = unit::match_unit(strategy, epochs.clone(), estimate)?;
    let combined = combine::combine(layout, &unit, &strategy.votes)?;
    let files = write::write(layout, staging, &unit, &combined)?;
    let tally = Tally::of(strategy, layout, &unit, &combined)?;
    Ok((files, tally))
}
