//! The memory that all queries of the process share.
//!
//! DataFusion's own pools let a sort fill all there is, and it then fails for want of the memory to spill with. Here the
//! operators that can spill get only half.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use datafusion::common::{Result, resources_err};
use datafusion::execution::memory_pool::{MemoryLimit, MemoryPool, MemoryReservation};

use crate::runtime::{Settings, lock};

/// DataFusion counts only what an operator keeps. With its copies and what flows through, it takes this many times that.
const UNCOUNTED_FACTOR: u64 = 2;
/// An operator that holds less than this part of the pool is not asked to spill, so that each can go on.
const SMALL_PARTS: usize = 64;
/// This part of the pool is spared for those.
const SPARED_PARTS: usize = 8;

/// By their sizes. A program that opens several lakes with one limit has one pool.
static POOLS: Mutex<BTreeMap<usize, Arc<Pool>>> = Mutex::new(BTreeMap::new());

#[derive(Debug)]
pub(super) struct Pool {
    pub size_bytes: usize,
    reserved_bytes: Mutex<usize>,
}

impl Pool {
    pub fn shared(settings: &Settings) -> Arc<Self> {
        let size_bytes = (settings.working_bytes() / UNCOUNTED_FACTOR) as usize;
        let new_pool = || Arc::new(Self { size_bytes, reserved_bytes: Mutex::new(0) });
        lock(&POOLS).entry(size_bytes).or_insert_with(new_pool).clone()
    }
}

impl MemoryPool for Pool {
    fn name(&self) -> &str {
        "burstlake"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        *lock(&self.reserved_bytes) += bytes;
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        *lock(&self.reserved_bytes) -= bytes;
    }

    fn try_grow(&self, reservation: &MemoryReservation, bytes: usize) -> Result<()> {
        let is_small = reservation.size().saturating_add(bytes) <= self.size_bytes / SMALL_PARTS;
        let can_spill = reservation.consumer().can_spill() && reservation.size() > 0;
        let most_bytes = match (is_small, can_spill) {
            (true, _) => self.size_bytes,
            (false, false) => self.size_bytes - self.size_bytes / SPARED_PARTS,
            (false, true) => self.size_bytes / 2,
        };
        let mut reserved_bytes = lock(&self.reserved_bytes);
        if reserved_bytes.saturating_add(bytes) > most_bytes {
            return resources_err!("{} cannot have {bytes} more bytes", reservation.consumer().name());
        }
        *reserved_bytes += bytes;
        Ok(())
    }

    fn reserved(&self) -> usize {
        *lock(&self.reserved_bytes)
    }

    fn memory_limit(&self) -> MemoryLimit {
        MemoryLimit::Finite(self.size_bytes)
    }
}

impl std::fmt::Display for Pool {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a pool of {} bytes", self.size_bytes)
    }
}
