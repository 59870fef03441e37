//! What a run could gain in each of the loops that `bottlenecks` varied.

use datafusion::arrow::array::{RecordBatch, StringArray};

use crate::Result;
use crate::columnar::BatchExt;
use crate::engine::{Engine, module};
use crate::lake::{Lake, Run, Table};
use crate::runtime::short_name;

/// The rows of `loop_gains.sql`, and the `place` by which people know each.
pub(crate) fn of(lake: &Lake, run: &Run) -> Result<RecordBatch> {
    let engine = Engine::new(lake)?;
    for table in [Table::Bottlenecks, Table::LoopVariants] {
        engine.attach(table.name(), lake, &run.table(table))?;
    }
    let rows = engine.collect(&module!("analysis/loop_gains"))?;
    let place = |(function, location): (Option<String>, Option<String>)| match function {
        Some(function) => Some(format!("{} ({})", short_name(&function), location?)),
        None => location,
    };
    rows.with(
        "place",
        rows.texts("function")?.into_iter().zip(rows.texts("location")?).map(place).collect::<StringArray>(),
    )
}
