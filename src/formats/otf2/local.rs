//! A location's own definitions, which turn its ids and its clock into the global ones.

use rustc_hash::FxHashMap;

use super::chunks::{self, Content};
use super::codes::local;
use crate::Result;
use crate::store::Location;

#[derive(Default)]
pub(super) struct Mapping(FxHashMap<u64, u64>);

impl Mapping {
    #[inline]
    pub fn global(&self, id: u64) -> u64 {
        self.0.get(&id).copied().unwrap_or(id)
    }
}

#[derive(Default)]
pub(super) struct Local {
    pub regions: Mapping,
    pub metrics: Mapping,
    pub communicators: Mapping,
    pub parameters: Mapping,
    /// Times with their offsets, ascending.
    offsets: Vec<(u64, i64)>,
    pub checksum: u128,
}

impl Local {
    /// The file is optional.
    pub fn read(file: &Location, chunk_bytes: u64) -> Result<Self> {
        let mut all = Self::default();
        if file.head()?.is_none() {
            return Ok(all);
        }
        let checksum = chunks::read(file, Content::Definitions, chunk_bytes, |code, fields| {
            if code == local::CLOCK_OFFSET {
                all.offsets.push((fields.fixed(8), fields.number() as i64));
            } else if code == local::MAPPING {
                let mapping = match fields.byte() {
                    3 => &mut all.regions,
                    5 => &mut all.metrics,
                    6 => &mut all.communicators,
                    7 => &mut all.parameters,
                    _ => return Ok(()),
                };
                let (count, is_sparse) = (fields.count(), fields.byte() != 0);
                mapping.0.extend(
                    (0..count as u64).map(|index| (if is_sparse { fields.number() } else { index }, fields.number())),
                );
            }
            Ok(())
        })?;
        all.offsets.sort_by_key(|offset| offset.0);
        all.offsets.dedup_by_key(|offset| offset.0);
        Ok(Self { checksum, ..all })
    }

    /// Interpolates between the two nearest offsets, as the official reader does. Ticks can pass 2^53.
    #[inline]
    pub fn corrected(&self, ticks: u64) -> u64 {
        if self.offsets.len() < 2 {
            return ticks;
        }
        let next = self.offsets.partition_point(|offset| offset.0 < ticks).clamp(1, self.offsets.len() - 1);
        let ((from, first), (to, second)) = (self.offsets[next - 1], self.offsets[next]);
        let drift = second.wrapping_sub(first) as f64 / (to - from) as f64 * ticks.wrapping_sub(from) as i64 as f64;
        ticks.wrapping_add_signed(first).wrapping_add_signed(drift.round_ties_even() as i64)
    }
}
