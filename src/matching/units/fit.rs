//! With the feature `fit`, leaves the results of the stages where `benches/fit.py` looks for them.

use std::fs::File;
use std::path::Path;

use datafusion::arrow::array::{BooleanArray, RecordBatch};

use super::matches::IDENTITY;
use crate::Result;
use crate::columnar::BatchExt;
use crate::lake::Run;
use crate::matching::bursts::rows::Rows;
use crate::output::{Format, RowWriter};

/// `rows` are what a stage found for some of the bursts of `base`, in matching them to `run`.
pub(crate) fn record(stage: &str, rows: &RecordBatch, base: &Rows, run: &Run, in_lockstep: bool) -> Result<()> {
    if !cfg!(feature = "fit") {
        return Ok(());
    }
    let Some(folder) = std::env::var_os("BURSTLAKE_FIT") else { return Ok(()) };
    let ids = rows.integers("id")?;
    let mut rows = rows.with("in_lockstep", BooleanArray::from(vec![in_lockstep; rows.num_rows()]))?;
    for column in IDENTITY {
        rows = rows.with(column, base.stored.pick(column, &ids)?)?;
    }
    let name = format!("{stage}-{}-{}.parquet", run.name, base.ranges[0].start);
    let file = File::create(Path::new(&folder).join(name))?;
    let mut writer = RowWriter::new(Format::Parquet, rows.schema(), file)?;
    writer.write(&rows)?;
    writer.finish()?;
    Ok(())
}
