//! Runs the stages that pair bursts, each on what the earlier ones left.

use datafusion::arrow::array::{Int64Array, RecordBatch};
use datafusion::arrow::buffer::BooleanBuffer;

use super::evidence::Evidence;
use crate::Result;
use crate::columnar::{BatchExt, as_integers, flags, longs};
use crate::engine::{Query, Workspace, module};
use crate::matching::bursts::rows::Rows;
use crate::matching::bursts::tolerance::Tolerance;

/// Pairs in their context speak for a run if they are at least this share of its bursts.
const ENOUGH_IN_CONTEXT: f64 = 0.1;

/// The methods of `05_occurrence.sql` in their order, each with the column of `01_keys.sql` that it pairs by.
const OCCURRENCE_KEYS: [(Method, &str); 3] =
    [(Method::Context, "context"), (Method::Signature, "signature_key"), (Method::Previous, "previous")];

/// The values of `matches.method`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Method {
    Position,
    Context,
    Signature,
    Previous,
    Nearest,
    Moved,
    Estimate,
    None,
}

impl Method {
    pub const NAMES: [&str; 8] =
        ["position", "context", "signature", "previous", "nearest", "moved", "estimate", "none"];

    /// Whether the calls made the pair.
    pub fn is_structural(self) -> bool {
        self <= Self::Previous
    }
}

/// For each base burst of a unit, its twin among the other run's bursts.
pub(crate) struct Twins {
    /// The twin's id, where it is among the unit's bursts. One that moved is not.
    ids: Vec<i64>,
    pub methods: Vec<Method>,
    pub confidence: Vec<f64>,
}

impl Twins {
    pub fn ids(&self) -> Int64Array {
        let is_valid = BooleanBuffer::collect_bool(self.ids.len(), |id| self.methods[id] <= Method::Nearest);
        Int64Array::new(self.ids.clone().into(), Some(is_valid.into()))
    }
}

pub(crate) struct Pairing<'a> {
    workspace: &'a Workspace,
    tolerance: Tolerance,
    is_taken: Vec<bool>,
    /// The first twin that a stage offered and the anchor refused. The evidence may still speak for it.
    refused: Vec<Option<(i64, Method)>>,
    pub twins: Twins,
}

impl<'a> Pairing<'a> {
    pub fn new(workspace: &'a Workspace, base: &Rows, other: &Rows, tolerance: Tolerance) -> Self {
        let bursts = base.len();
        let twins = Twins { ids: vec![0; bursts], methods: vec![Method::None; bursts], confidence: vec![0.0; bursts] };
        Self { workspace, tolerance, is_taken: vec![false; other.len()], refused: vec![None; bursts], twins }
    }

    /// Withholds the bursts whose work moved, on both sides, from the stages.
    pub fn set_moved(&mut self, moved: impl Iterator<Item = (usize, f64)>, is_taken: Vec<bool>) {
        for (id, confidence) in moved {
            self.twins.methods[id] = Method::Moved;
            self.twins.confidence[id] = confidence;
        }
        self.is_taken = is_taken;
    }

    pub fn is_complete(&self) -> bool {
        !self.twins.methods.contains(&Method::None)
    }

    fn pair(&mut self, id: usize, twin: i64, method: Method) {
        self.twins.ids[id] = twin;
        self.twins.methods[id] = method;
        self.is_taken[twin as usize] = true;
    }

    fn stage(&mut self, method: Method, query: Query, base: &Rows, other: &RecordBatch) -> Result<()> {
        if self.is_complete() || !self.is_taken.contains(&false) {
            return Ok(());
        }
        let is_paired = flags(&self.twins.methods, |&method| method != Method::None);
        self.workspace.set("base", &base.work.with("is_paired", is_paired)?);
        let is_taken = flags(&self.is_taken, |&is_taken| is_taken);
        self.workspace.set("other", &other.with("is_paired", is_taken)?);
        let pairs = self.workspace.collect(&self.tolerance.bind(query))?;
        let ids = pairs.integers("id")?;
        let twins = pairs.integers("twin")?;
        let differs = pairs.flags("differs")?;
        let confidence = pairs.floats("confidence").ok();
        for (pair, differs) in differs.into_iter().enumerate() {
            let id = ids.value(pair) as usize;
            let twin = twins.value(pair);
            if differs {
                self.refused[id].get_or_insert((twin, method));
            } else {
                self.pair(id, twin, method);
                self.twins.confidence[id] = confidence.as_ref().map_or(0.0, |chances| chances.value(pair));
            }
        }
        Ok(())
    }

    pub fn in_lockstep(&mut self, base: &Rows, other: &Rows) -> Result<()> {
        self.stage(Method::Position, module!("match/03_lockstep"), base, &other.work)
    }

    /// Says whether all bursts but the tasks' are the same in both runs.
    pub fn between_tasks(&mut self, base: &Rows, other: &Rows) -> Result<bool> {
        self.stage(Method::Position, module!("match/03_between_tasks"), base, &other.work)?;
        let mut bursts = self.twins.methods.iter().zip(&self.refused);
        Ok(bursts.all(|(&method, refused)| method != Method::None || refused.is_some()))
    }

    pub fn by_structure(&mut self, base: &Rows, other: &Rows) -> Result<()> {
        self.stage(Method::Position, module!("match/04_position"), base, &other.work)?;
        for (method, key) in OCCURRENCE_KEYS {
            let query = module!("match/05_occurrence").fill("key", key);
            self.stage(method, query, base, &other.work)?;
        }
        Ok(())
    }

    /// Each burst's twin, or else the one that its anchor refused.
    pub fn proposals(&self) -> Vec<Option<usize>> {
        let proposal = |id: usize| match self.twins.methods[id] {
            Method::None => self.refused[id].map(|(twin, _)| twin as usize),
            Method::Moved => None,
            _ => Some(self.twins.ids[id] as usize),
        };
        (0..self.refused.len()).map(proposal).collect()
    }

    /// Makes the refused pairs that the evidence speaks for.
    pub fn keep_refused(&mut self, evidence: &Evidence) {
        for id in 0..self.refused.len() {
            if self.twins.methods[id] == Method::None
                && let Some((twin, method)) = self.refused[id]
                && evidence.of(id).is_some_and(|finding| finding.is_kept)
                && !self.is_taken[twin as usize]
            {
                self.pair(id, twin, method);
            }
        }
    }

    /// Gives the pairs by position this confidence, unless they are weighed later.
    pub fn trust_positions(&mut self, confidence: f64) {
        for (chance, &method) in self.twins.confidence.iter_mut().zip(&self.twins.methods) {
            if method == Method::Position {
                *chance = confidence;
            }
        }
    }

    /// Gives the pairs so far their confidence, and undoes the implausible. `donors` are bursts of the other run with
    /// their likeness. A pair whose twin is not among them stays as it is.
    pub fn weigh(
        &mut self,
        query: &Query,
        base: &Rows,
        donors: &RecordBatch,
        evidence: &Evidence,
    ) -> Result<RecordBatch> {
        let twins = self.twins.ids();
        let mut donor_rows = vec![None; self.is_taken.len()];
        for (row, &id) in donors.integers("id")?.values().iter().enumerate() {
            donor_rows[id as usize] = Some(row as i64);
        }
        let twin_rows: Vec<Option<i64>> = twins.iter().map(|twin| donor_rows[twin? as usize]).collect();
        let is_weighed: Vec<bool> =
            twin_rows.iter().zip(&twins).map(|(row, twin)| row.is_some() || twin.is_none()).collect();
        let twin_rows = as_integers(&longs(&twin_rows, |row| *row))?;
        let is_in_context = flags(&self.twins.methods, |&method| method <= Method::Context);
        let mut pairs = base.work.with("is_in_context", is_in_context)?;
        for (name, column) in [("twin_useful_ns", "useful_ns"), ("likeness", "likeness"), ("is_typical", "is_typical")]
        {
            pairs = pairs.with(name, donors.pick(column, &twin_rows)?)?;
        }
        let pairs = pairs.with("twin", twins)?.beside(&evidence.columns()?)?;
        self.workspace.set("pairs", &pairs.only(&is_weighed)?);
        let weighed = self.workspace.collect(query)?;
        for (&id, chance) in weighed.integers("id")?.values().iter().zip(&weighed.floats("confidence")?) {
            let id = id as usize;
            if self.twins.methods[id] >= Method::Moved {
                continue;
            }
            self.twins.confidence[id] = chance.unwrap_or(0.0);
            if chance.is_none() {
                self.twins.methods[id] = Method::None;
                self.is_taken[self.twins.ids[id] as usize] = false;
            }
        }
        Ok(weighed)
    }

    pub fn by_nearness(
        &mut self,
        base: &Rows,
        donors: &RecordBatch,
        estimates: &RecordBatch,
        has_anchor: bool,
    ) -> Result<()> {
        self.workspace.set("estimates", estimates);
        let query = module!("match/12_nearest").fill("key", if has_anchor { "site_key" } else { "signature_key" });
        self.stage(Method::Nearest, query, base, donors)
    }

    /// `id` and `twin` of the pairs that are surest by their structure, or of all if those are few.
    pub fn surest_pairs(&self) -> Result<RecordBatch> {
        let bursts = self.twins.methods.len();
        let up_to = |last| (0..bursts).filter(move |&id| self.twins.methods[id] <= last);
        let are_enough = up_to(Method::Context).count() as f64 >= ENOUGH_IN_CONTEXT * bursts as f64;
        let last = if are_enough { Method::Context } else { Method::Previous };
        let ids: Vec<usize> = up_to(last).collect();
        Ok(RecordBatch::try_from_iter([
            ("id", longs(&ids, |&id| Some(id as i64))),
            ("twin", longs(&ids, |&id| Some(self.twins.ids[id]))),
        ])?)
    }
}
