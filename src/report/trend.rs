//! How the time and the counters change from one iteration of the main loop to the next.

use std::sync::Mutex;

use datafusion::arrow::array::{Array, RecordBatch};
use serde_json::{Value, json};

use super::absence::{Shown, nothing};
use super::{Page, rounded};
use crate::Result;
use crate::analysis::BusyThreads;
use crate::analysis::by_thread::map_threads;
use crate::analysis::main_loop::{MainLoop, Start};
use crate::analysis::rates::{IPC, Rate, Roles, USEFUL_NS};
use crate::columnar::BatchExt;
use crate::runtime::lock;

/// Beyond this, a point is the mean of several iterations.
const MAX_POINTS: usize = 400;
const MAX_RATES: usize = 64;

/// Of the bursts of some iterations.
#[derive(Clone)]
struct Sums {
    useful_ns: f64,
    /// For each rate, the sums above and below.
    rates: Vec<[f64; 2]>,
}

pub(super) fn section(page: &Page) -> Shown<Value> {
    let main_loop = page.phases.main_loop.as_ref().ok_or_else(|| nothing("the run has no main loop"))?;
    let edges = edges(page, main_loop)?;
    let roles = Roles::of(page.snapshot, &page.subject.counters);
    let mut rates = roles.rates(&page.subject.counters);
    rates.truncate(MAX_RATES);
    let sums = sums(page, main_loop, &edges, &rates)?;

    let threads = BusyThreads::of(page.snapshot, page.subject.run)?.at_once as f64;
    let mut whole_ns = Vec::new();
    let mut useful_ns = Vec::new();
    for (pair, sums) in edges.windows(2).zip(&sums) {
        let iterations = (pair[1] - pair[0]) as f64;
        let lengths_ns =
            main_loop.starts.values().map(|starts| (starts[pair[1]].time_ns - starts[pair[0]].time_ns) as f64);
        whole_ns.push(rounded(Some(lengths_ns.sum::<f64>() / main_loop.starts.len() as f64 / iterations)));
        useful_ns.push(rounded(Some(sums.useful_ns / threads / iterations)));
    }
    let name_of = |column: &str| page.label(column).unwrap_or("ns".to_owned());
    let series = rates.iter().enumerate().map(|(place, rate)| {
        let name = if rate.name == IPC {
            page.ipc_label()
        } else {
            format!("{} per 1,000 {}", name_of(&rate.above), name_of(&rate.below))
        };
        let ratio = |[above, below]: [f64; 2]| rounded((below > 0.0).then(|| rate.factor * above / below));
        json!({"name": name, "values": sums.iter().map(|sums| ratio(sums.rates[place])).collect::<Value>()})
    });
    let span_ns = |pair: &[usize]| [main_loop.begin_ns(pair[0]), main_loop.end_ns(pair[1] - 1)];
    Ok(json!({
        "marker": main_loop.marker,
        "iterations": main_loop.iterations,
        "edges": edges,
        "spans_ns": edges.windows(2).map(span_ns).collect::<Vec<_>>(),
        "whole_ns": whole_ns,
        "useful_ns": useful_ns,
        "rates": series.collect::<Value>(),
    }))
}

/// The first iteration of each point, and the one after the last.
fn edges(page: &Page, main_loop: &MainLoop) -> Shown<Vec<usize>> {
    let is_inside = |&iteration: &usize| {
        main_loop.begin_ns(iteration) >= page.window.from_ns && main_loop.end_ns(iteration) <= page.window.to_ns
    };
    let first = (0..main_loop.iterations).find(is_inside);
    let last = (0..main_loop.iterations).rfind(is_inside);
    let Some((first, last)) = first.zip(last).filter(|(first, last)| first < last) else {
        return Err(nothing("the window holds fewer than two whole iterations"));
    };
    Ok((first..=last).step_by((last - first + 1).div_ceil(MAX_POINTS)).chain([last + 1]).collect())
}

fn sums(page: &Page, main_loop: &MainLoop, edges: &[usize], rates: &[Rate]) -> Result<Vec<Sums>> {
    let all = Mutex::new(vec![Sums { useful_ns: 0.0, rates: vec![[0.0; 2]; rates.len()] }; edges.len() - 1]);
    let mut columns = vec!["begin_ns", "end_ns", USEFUL_NS];
    columns.extend(rates.iter().flat_map(|rate| [rate.above.as_str(), rate.below.as_str()]));
    map_threads(page.subject.lake, &page.subject.table, &columns, |id, pieces| {
        let Some(starts) = main_loop.starts.get(&id.rank) else { return Ok(()) };
        let starts: Vec<Start> = edges.iter().map(|&edge| starts[edge]).collect();
        for piece in pieces {
            add(&piece?, &starts, rates, &mut lock(&all))?;
        }
        Ok(())
    })?;
    Ok(std::mem::take(&mut *lock(&all)))
}

/// A burst across an edge is shared out by time.
fn add(bursts: &RecordBatch, starts: &[Start], rates: &[Rate], all: &mut [Sums]) -> Result<()> {
    let begin_ns = bursts.integers("begin_ns")?;
    let end_ns = bursts.integers("end_ns")?;
    let useful_ns = bursts.floats(USEFUL_NS)?;
    let pairs = rates.iter().map(|rate| Ok([bursts.floats(&rate.above)?, bursts.floats(&rate.below)?]));
    let pairs = pairs.collect::<Result<Vec<_>>>()?;
    for row in 0..bursts.num_rows() {
        let (begin_ns, end_ns) = (begin_ns.value(row), end_ns.value(row));
        let first = starts.partition_point(|start| start.time_ns <= begin_ns).saturating_sub(1);
        let points = starts[first..].windows(2).zip(&mut all[first..]);
        for (pair, sums) in points.take_while(|(pair, _)| pair[0].time_ns < end_ns) {
            let inside_ns = end_ns.min(pair[1].time_ns) - begin_ns.max(pair[0].time_ns);
            let part = inside_ns.max(0) as f64 / (end_ns - begin_ns).max(1) as f64;
            sums.useful_ns += part * useful_ns.value(row);
            for (sums, [above, below]) in sums.rates.iter_mut().zip(&pairs) {
                if above.is_valid(row) && below.is_valid(row) {
                    sums[0] += part * above.value(row);
                    sums[1] += part * below.value(row);
                }
            }
        }
    }
    Ok(())
}
