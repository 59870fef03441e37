//! What a run could gain in each of the loops that `bottlenecks` varied.

use datafusion::arrow::array::RecordBatch;

use crate::Result;
use crate::engine::{Engine, module};
use crate::lake::{Lake, Run, Table};

pub(crate) fn of(lake: &Lake, run: &Run) -> Result<RecordBatch> {
    let engine = Engine::new(lake)?;
    for table in [Table::Bottlenecks, Table::LoopVariants] {
        engine.attach(table.name(), lake, &run.table(table))?;
    }
    engine.collect(&module!("analysis/loop_gains"))
}
