//! Writes the `call_profile` of a run that the probe only counted.

use std::sync::Arc;

use datafusion::arrow::array::{BooleanArray, StringArray};

use super::columns::{constant, ints, longs};
use crate::Result;
use crate::formats::probe::Cell;
use crate::lake::{DataFile, Staging, Table};

pub(super) fn write(staging: &Staging, run: &str, cells: &[Cell]) -> Result<DataFile> {
    let mut writer = staging.writer(Table::CallProfile.schema([]))?;
    writer.write(&[
        constant(run, cells.len()),
        ints(cells, |cell| Some(cell.rank)),
        Arc::new(StringArray::from_iter_values(cells.iter().map(|cell| &cell.call))),
        ints(cells, |cell| cell.size_class),
        Arc::new(cells.iter().map(|cell| Some(cell.receives)).collect::<BooleanArray>()),
        longs(cells, |cell| Some(cell.calls)),
        longs(cells, |cell| Some(cell.total_ns)),
        longs(cells, |cell| Some(cell.min_ns)),
    ])?;
    writer.finish()
}
