//! Runs the stages that pair bursts, each on what the earlier ones left.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int64Array, RecordBatch};

use super::anchors::Tolerance;
use super::rows::Rows;
use crate::Result;
use crate::engine::{Engine, Query, Sheet, module};

/// The values of `matches.method`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Method {
    Position,
    Context,
    Signature,
    Previous,
    Nearest,
    Estimate,
    None,
}

impl Method {
    pub const NAMES: [&str; 7] = ["position", "context", "signature", "previous", "nearest", "estimate", "none"];
}

/// For each base burst of a unit, its twin among the other run's bursts.
pub(super) struct Twins {
    /// The twin's id, where the method is one that pairs.
    ids: Vec<i64>,
    pub methods: Vec<Method>,
    pub confidence: Vec<f64>,
}

impl Twins {
    pub fn none(bursts: usize) -> Self {
        Self { ids: vec![0; bursts], methods: vec![Method::None; bursts], confidence: vec![0.0; bursts] }
    }

    pub fn ids(&self) -> Int64Array {
        Int64Array::new(
            self.ids.clone().into(),
            Some(self.methods.iter().map(|&method| method < Method::Estimate).collect()),
        )
    }
}

pub(super) struct Pairing<'a> {
    engine: &'a Engine,
    base: &'a Rows,
    other: &'a Rows,
    tolerance: Tolerance,
    is_taken: Vec<bool>,
    pub twins: Twins,
}

impl<'a> Pairing<'a> {
    pub fn new(engine: &'a Engine, base: &'a Rows, other: &'a Rows, tolerance: Tolerance) -> Self {
        Self { engine, base, other, tolerance, is_taken: vec![false; other.len()], twins: Twins::none(base.len()) }
    }

    fn stage(&mut self, method: Method, query: Query, other: &RecordBatch) -> Result<()> {
        if !self.twins.methods.contains(&Method::None) || !self.is_taken.contains(&false) {
            return Ok(());
        }
        self.engine.hold("base", &self.base.work.with("twin", self.twins.ids())?)?;
        self.engine.hold("other", &other.with("is_taken", BooleanArray::from(self.is_taken.clone()))?)?;
        let pairs = self.engine.collect(&self.tolerance.bind(query))?;
        let ids = pairs.integers("id")?;
        for (&id, &twin) in ids.values().iter().zip(pairs.integers("twin")?.values()) {
            (self.twins.ids[id as usize], self.twins.methods[id as usize], self.is_taken[twin as usize]) =
                (twin, method, true);
        }
        if let Ok(confidence) = pairs.floats("confidence") {
            ids.values()
                .iter()
                .zip(confidence.values())
                .for_each(|(&id, &chance)| self.twins.confidence[id as usize] = chance);
        }
        Ok(())
    }

    pub fn in_lockstep(&mut self) -> Result<()> {
        self.stage(Method::Position, module!("match/1_lockstep"), &self.other.work)
    }

    /// Stages 1 and 2.
    pub fn by_structure(&mut self) -> Result<()> {
        self.stage(Method::Position, module!("match/1_position"), &self.other.work)?;
        for method in [Method::Context, Method::Signature, Method::Previous] {
            self.stage(
                method,
                module!("match/2_occurrence").fill("key", Method::NAMES[method as usize]),
                &self.other.work,
            )?;
        }
        Ok(())
    }

    /// Gives the pairs so far their confidence, and undoes the implausible. `donors` is the other run with its likeness.
    pub fn weigh(&mut self, donors: &RecordBatch) -> Result<()> {
        let twins = self.twins.ids();
        let is_in_context: BooleanArray =
            self.twins.methods.iter().map(|&method| method <= Method::Context).collect::<Vec<_>>().into();
        let mut pairs = self.base.work.with("is_in_context", is_in_context)?;
        let picked = [
            ("twin_anchor", "anchor"),
            ("twin_useful_ns", "useful_ns"),
            ("likeness", "likeness"),
            ("is_typical", "is_typical"),
        ];
        for (name, column) in picked {
            pairs = pairs.with(name, donors.pick(column, &twins)?)?;
        }
        self.engine.hold("pairs", &pairs.with("twin", twins)?)?;
        for (id, chance) in self.engine.collect(&module!("match/confidence"))?.floats("confidence")?.iter().enumerate()
        {
            self.twins.confidence[id] = chance.unwrap_or(0.0);
            if chance.is_none() && std::mem::replace(&mut self.twins.methods[id], Method::None) != Method::None {
                self.is_taken[self.twins.ids[id] as usize] = false;
            }
        }
        Ok(())
    }

    /// Stage 3.
    pub fn by_nearness(&mut self, donors: &RecordBatch, estimates: &RecordBatch, has_anchor: bool) -> Result<()> {
        self.engine.hold("estimates", estimates)?;
        self.stage(
            Method::Nearest,
            module!("match/3_nearest").fill("key", if has_anchor { "site" } else { "signature" }),
            donors,
        )
    }

    /// `id` and `twin` of the pairs that are surest by their structure, or of all if those are few.
    pub fn pairs(&self) -> Result<RecordBatch> {
        let up_to = |last| (0..self.base.len()).filter(move |&id| self.twins.methods[id] <= last);
        let last =
            if 10 * up_to(Method::Context).count() >= self.base.len() { Method::Context } else { Method::Previous };
        let column =
            |value: &dyn Fn(usize) -> i64| Arc::new(Int64Array::from_iter_values(up_to(last).map(value))) as ArrayRef;
        Ok(RecordBatch::try_from_iter([("id", column(&|id| id as i64)), ("twin", column(&|id| self.twins.ids[id]))])?)
    }
}
