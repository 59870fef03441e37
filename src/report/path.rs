//! The critical path, in few enough legs for the page.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::analysis::critical_path::Stretch;
use crate::analysis::window::Window;
use crate::model::ThreadId;

const MAX_LEGS: usize = 8000;

/// `[rank, thread, begin_ns, end_ns]` for each stay on a thread. Where those are too many, each slice of time goes to
/// the thread that holds most of it.
pub(super) fn legs(path: &[Stretch], window: &Window) -> Value {
    let mut legs = joined(path.iter().map(|stretch| (stretch.id, [stretch.begin_ns, stretch.end_ns])));
    if legs.len() > MAX_LEGS {
        legs = joined(sliced(&legs, window).into_iter());
    }
    let rows = legs.into_iter().map(|(id, [begin_ns, end_ns])| json!([id.rank, id.thread, begin_ns, end_ns]));
    json!({"legs": rows.collect::<Value>()})
}

type Leg = (ThreadId, [i64; 2]);

fn joined(parts: impl Iterator<Item = Leg>) -> Vec<Leg> {
    let mut legs: Vec<Leg> = Vec::new();
    for (id, [begin_ns, end_ns]) in parts {
        match legs.last_mut() {
            Some((last, [_, last_end_ns])) if *last == id => *last_end_ns = end_ns,
            _ => legs.push((id, [begin_ns, end_ns])),
        }
    }
    legs
}

fn sliced(legs: &[Leg], window: &Window) -> Vec<Leg> {
    let slice_ns = window.length_ns() / MAX_LEGS as i64 + 1;
    let mut slices = Vec::new();
    for from_ns in (window.from_ns..window.to_ns).step_by(slice_ns as usize) {
        let to_ns = window.to_ns.min(from_ns + slice_ns);
        let first = legs.partition_point(|(_, [_, end_ns])| *end_ns <= from_ns);
        let mut held_ns = BTreeMap::<ThreadId, i64>::new();
        for &(id, [begin_ns, end_ns]) in legs[first..].iter().take_while(|(_, [begin_ns, _])| *begin_ns < to_ns) {
            *held_ns.entry(id).or_default() += end_ns.min(to_ns) - begin_ns.max(from_ns);
        }
        slices.extend(held_ns.into_iter().max_by_key(|&(_, held_ns)| held_ns).map(|(id, _)| (id, [from_ns, to_ns])));
    }
    slices
}
