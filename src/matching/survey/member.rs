//! A run of a merge, with what has been learnt about it alone.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::repeatability::Repeatability;
use crate::Result;
use crate::engine::Workspace;
use crate::lake::{Lake, Run, RunCounter};
use crate::matching::bursts::detail::Detail;
use crate::matching::bursts::epochs::{self, Epoch};
use crate::matching::bursts::rows::{Rows, STRUCTURE};
use crate::matching::bursts::sizes::Scale;
use crate::runtime::lock;

/// The donors from all over a run. A prime number of stretches falls in step with no number of ranks.
const POOL_STRETCHES: u64 = 61;
const POOL_STRETCH_BURSTS: u64 = 1024;

/// A run, and what is learnt about it alone when that is first needed.
pub(crate) struct Member<'a> {
    pub run: &'a Run,
    /// Its counters, by the bursts in which they were recorded. The best covered come first.
    pub groups: Vec<Vec<&'a RunCounter>>,
    repeatability: Mutex<Option<Arc<Repeatability>>>,
    epochs: Mutex<HashMap<Detail, Arc<Vec<Epoch>>>>,
    pool: Mutex<HashMap<Detail, Rows>>,
}

impl<'a> Member<'a> {
    pub fn new(run: &'a Run) -> Self {
        let mut counters: Vec<&RunCounter> = run.counters.iter().collect();
        // A node's counters are never estimated, so they share no group with those that are.
        let key = |counter: &RunCounter| (std::cmp::Reverse(counter.values), counter.stands_for_others(), counter.gaps);
        counters.sort_by_key(|counter| key(counter));
        let groups = counters.chunk_by(|a, b| key(a) == key(b)).map(<[_]>::to_vec).collect();
        Self { run, groups, repeatability: Mutex::default(), epochs: Mutex::default(), pool: Mutex::default() }
    }

    pub fn repeatability(&self, lake: &Lake) -> Result<Arc<Repeatability>> {
        let mut cache = lock(&self.repeatability);
        if let Some(known) = &*cache {
            return Ok(known.clone());
        }
        let learnt = Arc::new(Repeatability::learn(lake, self.run)?);
        *cache = Some(learnt.clone());
        Ok(learnt)
    }

    pub fn epochs(&self, lake: &Lake, detail: Detail) -> Result<Arc<Vec<Epoch>>> {
        cached(&self.epochs, detail, || epochs::load(lake, self.run, detail).map(Arc::new))
    }

    /// Donors from all over the run, for bursts that find none nearby.
    pub fn pool(&self, lake: &Lake, detail: Detail, scale: Scale) -> Result<Rows> {
        cached(&self.pool, detail, || {
            let sample = Rows::sample(lake, self.run, POOL_STRETCHES, scale.bursts(POOL_STRETCH_BURSTS), STRUCTURE)?;
            sample.with_keys(&Workspace::new(), detail)
        })
    }
}

pub(crate) fn cached<T: Clone>(
    cache: &Mutex<HashMap<Detail, T>>,
    detail: Detail,
    make: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let mut cache = lock(cache);
    if let Some(known) = cache.get(&detail) {
        return Ok(known.clone());
    }
    let made = make()?;
    cache.insert(detail, made.clone());
    Ok(made)
}
