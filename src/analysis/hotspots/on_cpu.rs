//! How much of a row's useful time the processor time and the cycles cover.
//!
//! In the rest the thread slept, was put aside, or ran the kernel or the tracer, and no counter describes that.

use datafusion::arrow::array::{Float64Array, RecordBatch};

use crate::Result;
use crate::analysis::rates::{Rate, USEFUL_NS};
use crate::columnar::BatchExt;
use crate::engine::{Engine, module, quoted};
use crate::lake::RunCounter;

pub(crate) const ON_CPU_SHARE: &str = "on_cpu_share";
/// A row is marked if its share is less than this.
pub(crate) const LITTLE_ON_CPU: f64 = 0.5;
/// The columns of a thread's processor time in nanoseconds, under the names that tracers give them.
const PROCESSOR_TIMES: [&str; 9] = [
    "cpu_time_ns",
    "task_clock",
    "cpu_clock",
    "perf_task_clock",
    "perf_cpu_clock",
    "perf_count_sw_task_clock",
    "perf_count_sw_cpu_clock",
    "perf_perf_count_sw_task_clock",
    "perf_perf_count_sw_cpu_clock",
];
/// Processors are no slower. If even the fastest bursts are, none of them ran throughout.
const MIN_CLOCK_GHZ: f64 = 1.0;

/// Each measure of the share that the counters of `subject` allow.
pub(super) fn measures(engine: &Engine, counters: &[RunCounter], cycles: Option<&str>) -> Result<Vec<Rate>> {
    let measure = |counter: &str, factor: f64| Rate {
        name: format!("#{ON_CPU_SHARE} by {counter}"),
        above: counter.to_owned(),
        below: USEFUL_NS.to_owned(),
        factor,
    };
    let mut measures = Vec::new();
    measures.extend(RunCounter::first_of(counters, &PROCESSOR_TIMES).map(|time| measure(time, 1.0)));
    if let Some(cycles) = cycles {
        let clock = engine.collect(&module!("analysis/clock_rate").fill("cycles", quoted(cycles)))?;
        measures.extend(clock.float("ghz")?.map(|ghz| measure(cycles, 1.0 / ghz.max(MIN_CLOCK_GHZ))));
    }
    Ok(measures)
}

/// The rows with the least of the measures as [`ON_CPU_SHARE`], in place of their own columns.
pub(super) fn combined(rows: &RecordBatch, measures: &[Rate]) -> Result<RecordBatch> {
    let mut rest = rows.clone();
    let mut least: Vec<Option<f64>> = vec![None; rows.num_rows()];
    for Rate { name, .. } in measures {
        for (least, share) in least.iter_mut().zip(&rows.floats(name)?) {
            if let Some(share) = share {
                *least = Some(share.min(least.unwrap_or(1.0)));
            }
        }
        rest.remove_column(rest.schema_ref().index_of(name)?);
    }
    rest.with(ON_CPU_SHARE, Float64Array::from(least))
}
