//! Writes the `call_profile` of a run that the probe only counted.

use crate::Result;
use crate::columnar::{constant, flags, ints, longs, texts};
use crate::formats::probe::Cell;
use crate::lake::{DataFile, Staging, Table};

pub(super) fn write(staging: &Staging, run: &str, cells: &[Cell]) -> Result<DataFile> {
    let columns = [
        ("run", constant(run, cells.len())),
        ("rank", ints(cells, |cell| Some(cell.rank))),
        ("call", texts(cells, |cell| Some(&cell.call))),
        ("size_class", ints(cells, |cell| cell.size_class)),
        ("receives", flags(cells, |cell| cell.receives)),
        ("calls", longs(cells, |cell| Some(cell.calls))),
        ("total_ns", longs(cells, |cell| Some(cell.total_ns))),
        ("min_ns", longs(cells, |cell| Some(cell.min_ns))),
    ];
    staging.write(Table::CallProfile, &columns)
}
