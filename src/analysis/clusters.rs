//! Finds the kinds of burst that behave alike, by DBSCAN over a sample. Every other burst joins the kind next to it.

use std::collections::BTreeMap;

use datafusion::arrow::array::RecordBatch;
use datafusion::prelude::DataFrame;
use ndarray::Array2;
use petal_clustering::{Dbscan, Fit};

use super::rates::{Roles, USEFUL_NS};
use super::subject::Subject;
use crate::columnar::{BatchExt, ints, longs};
use crate::engine::{Engine, Query, module, quoted};
use crate::lake::{RunCounter, Snapshot};
use crate::{Result, Warning};

/// Two bursts are neighbours within this share of each axis.
const RADIUS_SHARE: f64 = 0.04;
/// And always within 5% of each other, or the noise of one kind would be split into several.
const MIN_RADIUS: f64 = 0.05;
/// An axis spans the sample without this share at each end.
const OUTLIERS: f64 = 0.01;
const MIN_NEIGHBOURS: usize = 4;
/// A cluster with less of both the time and the sample is noise.
const MIN_SHARE: f64 = 0.01;
const CELLS_PER_RADIUS: i64 = 2;

/// A burst of the sample.
pub(crate) struct Point {
    /// The logarithms of its work, and of its work over its cost.
    pub place: [f64; 2],
    /// Of all the bursts that it stands for.
    pub useful_ns: f64,
    /// From 1, the one with the most time first.
    pub cluster: Option<i32>,
}

/// The columns by which bursts are placed.
pub(crate) struct Axes {
    pub work: String,
    pub cost: String,
}

pub(crate) struct Clusters {
    pub axes: Axes,
    pub sample: Vec<Point>,
    radii: [f64; 2],
}

impl Axes {
    /// Instructions and cycles. Without them, the anchor or the first counter, and time.
    pub fn of(snapshot: &Snapshot, counters: &[RunCounter]) -> Self {
        let roles = Roles::of(snapshot, counters);
        let first_counter = counters.iter().find(|counter| counter.values > 0).map(|counter| counter.column.clone());
        Self {
            work: roles.work.or(first_counter).unwrap_or(USEFUL_NS.to_owned()),
            cost: roles.instructions.and(roles.cycles).unwrap_or(USEFUL_NS).to_owned(),
        }
    }

    fn define_points(&self, engine: &Engine, bursts: &'static str) -> Result<()> {
        let query =
            module!("analysis/cluster_points").fill("work", quoted(&self.work)).fill("cost", quoted(&self.cost));
        engine.define("points", engine.plan(&query.fill("bursts", bursts))?)
    }
}

impl Clusters {
    /// Those of `subject` in the session.
    pub fn find(engine: &Engine, axes: Axes) -> Result<Self> {
        axes.define_points(engine, "subject")?;
        let rows = engine.collect(&module!("analysis/cluster_sample"))?;
        let x = rows.floats("x")?;
        let y = rows.floats("y")?;
        let useful_ns = rows.floats("useful_ns")?;
        let point = |row| Point { place: [x.value(row), y.value(row)], useful_ns: useful_ns.value(row), cluster: None };
        let mut sample: Vec<Point> = (0..rows.num_rows()).map(point).collect();
        let radii = [radius(x.values()), radius(y.values())];
        for (members, cluster) in groups(&sample, radii).into_iter().zip(1..) {
            for member in members {
                sample[member].cluster = Some(cluster);
            }
        }
        Ok(Self { axes, sample, radii })
    }

    /// The rows of a table of bursts, each with its `#cluster`.
    pub fn label(&self, engine: &Engine, bursts: &'static str) -> Result<DataFrame> {
        self.axes.define_points(engine, bursts)?;
        let [x_side, y_side] = self.radii.map(|radius| radius / CELLS_PER_RADIUS as f64);
        engine.register_batch("cells", &self.cells()?)?;
        engine.plan(&module!("analysis/clustered").bind("x_side", x_side).bind("y_side", y_side))
    }

    /// The cells within the radius of a clustered point, each with the cluster of the nearest.
    fn cells(&self) -> Result<RecordBatch> {
        let mut nearest = BTreeMap::<[i64; 2], (f64, i32)>::new();
        for point in &self.sample {
            let Some(cluster) = point.cluster else { continue };
            let [x, y] = [0, 1].map(|axis| point.place[axis] / self.radii[axis] * CELLS_PER_RADIUS as f64);
            let around = |place: f64| place.floor() as i64 - CELLS_PER_RADIUS..=place.floor() as i64 + CELLS_PER_RADIUS;
            for cell in around(x).flat_map(|column| around(y).map(move |row| [column, row])) {
                let distance = f64::hypot(cell[0] as f64 + 0.5 - x, cell[1] as f64 + 0.5 - y);
                let is_nearest = nearest.get(&cell).is_none_or(|&(known, _)| distance < known);
                if is_nearest && distance <= CELLS_PER_RADIUS as f64 {
                    nearest.insert(cell, (distance, cluster));
                }
            }
        }
        let cells: Vec<_> = nearest.into_iter().collect();
        Ok(RecordBatch::try_from_iter([
            ("x", longs(&cells, |([x, _], _)| Some(*x))),
            ("y", longs(&cells, |([_, y], _)| Some(*y))),
            ("cluster", ints(&cells, |(_, (_, cluster))| Some(*cluster))),
        ])?)
    }
}

fn radius(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let outliers = (OUTLIERS * sorted.len() as f64) as usize;
    match sorted[outliers..sorted.len() - outliers] {
        [lowest, .., highest] => (RADIUS_SHARE * (highest - lowest)).max(MIN_RADIUS),
        _ => MIN_RADIUS,
    }
}

/// The places in the sample of each cluster's members, the cluster with the most time first.
fn groups(sample: &[Point], radii: [f64; 2]) -> Vec<Vec<usize>> {
    if sample.is_empty() {
        return Vec::new();
    }
    let places = Array2::from_shape_fn((sample.len(), 2), |(point, axis)| sample[point].place[axis] / radii[axis]);
    let mut dbscan = Dbscan { eps: 1.0, min_samples: MIN_NEIGHBOURS, ..Dbscan::default() };
    let (found, _noise) = dbscan.fit(&places, None);
    let time_of = |members: &[usize]| members.iter().map(|&member| sample[member].useful_ns).sum::<f64>();
    let total_ns: f64 = sample.iter().map(|point| point.useful_ns).sum();
    let mut groups: Vec<Vec<usize>> = found.into_values().collect();
    groups.retain(|members| {
        time_of(members) >= MIN_SHARE * total_ns || members.len() as f64 >= MIN_SHARE * sample.len() as f64
    });
    groups.sort_by(|one, other| time_of(other).total_cmp(&time_of(one)).then(one.cmp(other)));
    groups
}

/// The view. Without `needs_rows`, only its columns are right.
pub(super) fn view(snapshot: &Snapshot, needs_rows: bool, warnings: &mut Vec<Warning>) -> Result<DataFrame> {
    let subject = Subject::current(snapshot, None, warnings)?;
    let engine = subject.session(snapshot)?;
    let axes = Axes::of(snapshot, &subject.counters);
    let clusters = if needs_rows {
        Clusters::find(&engine, axes)?
    } else {
        Clusters { axes, sample: Vec::new(), radii: [MIN_RADIUS; 2] }
    };
    engine.define("clustered", clusters.label(&engine, "subject")?)?;
    engine.plan(&Query::new("SELECT rank, thread, seq, \"#cluster\" AS cluster FROM clustered"))
}
