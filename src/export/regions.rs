//! Reads a run's `regions` in the order in which they were entered.

use datafusion::arrow::array::{Int64Array, RecordBatch};

use super::walk::{at, flattened};
use crate::Result;
use crate::analysis::subject::Subject;
use crate::columnar::BatchExt;
use crate::engine::Query;
use crate::formats::borders::RegionRows;
use crate::lake::{RunCounter, Table};
use crate::model::timeline::Region;
use crate::model::{RegionKind, ThreadId};

impl Subject<'_> {
    pub(super) fn regions(&self) -> Result<RegionRows<'_>> {
        let engine = self.engine(&[Table::Regions])?;
        let batches = engine.stream(&Query::new("SELECT * FROM regions ORDER BY rank, thread, seq"))?;
        let regions = flattened(batches.map(|batch| rows(&batch?, &self.run.counters)));
        let mut limits_ns = Vec::new();
        Ok(Box::new(regions.map(move |region| Ok(nested(region?, &mut limits_ns)))))
    }
}

/// No format lets a region outlast one around it. `limits_ns` has the latest exit that each open region allows.
fn nested(mut region: Region, limits_ns: &mut Vec<i64>) -> Region {
    limits_ns.truncate(region.depth);
    let limit_ns = limits_ns.last().copied().unwrap_or(i64::MAX);
    region.exit_ns = region.exit_ns.map(|exit_ns| exit_ns.min(limit_ns));
    limits_ns.push(region.exit_ns.unwrap_or(limit_ns));
    region
}

fn rows(batch: &RecordBatch, counters: &[RunCounter]) -> Result<Vec<Region>> {
    let rank = batch.integers("rank")?;
    let thread = batch.integers("thread")?;
    let line = batch.integers("line")?;
    let depth = batch.integers("depth")?;
    let enter_ns = batch.integers("enter_ns")?;
    let exit_ns = batch.integers("exit_ns")?;
    let kind = batch.texts("kind")?;
    let mut name = batch.texts("name")?;
    let mut file = batch.texts("file")?;
    let values = counters.iter().map(|counter| values(batch, counter)).collect::<Result<Vec<_>>>()?;
    let region = |row: usize| {
        let kind = RegionKind::NAMES.iter().position(|name| Some(*name) == kind[row].as_deref());
        Region {
            thread: ThreadId { rank: rank.value(row) as i32, thread: thread.value(row) as i32 },
            name: name[row].take().unwrap_or_default(),
            file: file[row].take(),
            line: at(&line, row),
            kind: kind.map_or(RegionKind::Function, |place| RegionKind::ALL[place]),
            depth: depth.value(row) as usize,
            enter_ns: enter_ns.value(row),
            exit_ns: at(&exit_ns, row),
            counters: values.iter().map(|column| at(column, row)).collect(),
        }
    };
    Ok((0..batch.num_rows()).map(region).collect())
}

/// A float is given by its bits.
fn values(batch: &RecordBatch, counter: &RunCounter) -> Result<Int64Array> {
    let column = Table::Regions.counter_column(counter);
    if counter.is_float {
        Ok(batch.floats(&column)?.unary(|float| float.to_bits() as i64))
    } else {
        batch.integers(&column)
    }
}
