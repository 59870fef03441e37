//! The clusters, as the sample from which they were found.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::absence::{Shown, nothing};
use super::{Page, rounded};
use crate::analysis::clusters::{Axes, Clusters, Point};
use crate::analysis::rates::USEFUL_NS;

const NS_PER_MICROSECOND: f64 = 1000.0;

pub(super) fn section(page: &Page) -> Shown<Value> {
    let engine = page.subject.session(page.snapshot)?;
    let Clusters { axes: Axes { work, cost }, sample, .. } =
        Clusters::find(&engine, Axes::of(page.snapshot, &page.subject.counters))?;
    if sample.iter().all(|point| point.cluster.is_none()) {
        return Err(nothing("no bursts are alike enough to form a cluster"));
    }
    let work_name = page.label(&work);
    let (speed_name, scale) = match (&work_name, cost == USEFUL_NS) {
        (Some(_), false) => (Some(page.ipc_label()), 1.0),
        (Some(name), true) => (Some(format!("{name} per µs")), NS_PER_MICROSECOND),
        (None, _) => (None, 1.0),
    };
    let total_ns: f64 = sample.iter().map(|point| point.useful_ns).sum();
    let mut by_cluster = BTreeMap::<Option<i32>, Vec<&Point>>::new();
    for point in &sample {
        by_cluster.entry(point.cluster).or_default().push(point);
    }
    let place =
        |point: &&Point| json!([rounded(Some(point.place[0].exp())), rounded(Some(scale * point.place[1].exp()))]);
    let groups = by_cluster.into_iter().map(|(cluster, points)| {
        let share = points.iter().map(|point| point.useful_ns).sum::<f64>() / total_ns;
        json!({"cluster": cluster, "share": share, "points": points.iter().map(place).collect::<Value>()})
    });
    Ok(json!({"work": work_name, "speed": speed_name, "bursts": sample.len(), "groups": groups.collect::<Value>()}))
}
