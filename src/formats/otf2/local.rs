//! A location's own definitions, which turn its ids and its clock into the global ones.

use rustc_hash::FxHashMap;

use super::chunks::{self, Content};
use super::codec::Fields;
use super::codes::{local, mapping};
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

/// How far the location's clock was from the global one at some time.
#[derive(Clone, Copy)]
struct ClockOffset {
    at_ticks: u64,
    offset: i64,
}

#[derive(Default)]
pub(super) struct Local {
    pub regions: Mapping,
    pub metrics: Mapping,
    pub communicators: Mapping,
    pub parameters: Mapping,
    pub contexts: Mapping,
    pub generators: Mapping,
    /// In the order of time.
    offsets: Vec<ClockOffset>,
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
            match code {
                local::CLOCK_OFFSET => {
                    let at_ticks = fields.fixed(8);
                    let offset = fields.number() as i64;
                    all.offsets.push(ClockOffset { at_ticks, offset });
                }
                local::MAPPING => all.add_mapping(fields),
                _ => {}
            }
            Ok(())
        })?;
        all.offsets.sort_by_key(|offset| offset.at_ticks);
        all.offsets.dedup_by_key(|offset| offset.at_ticks);
        Ok(Self { checksum, ..all })
    }

    fn add_mapping(&mut self, fields: &mut Fields) {
        let Mapping(ids) = match fields.byte() {
            mapping::REGIONS => &mut self.regions,
            mapping::METRICS => &mut self.metrics,
            mapping::COMMUNICATORS => &mut self.communicators,
            mapping::PARAMETERS => &mut self.parameters,
            mapping::CALLING_CONTEXTS => &mut self.contexts,
            mapping::INTERRUPT_GENERATORS => &mut self.generators,
            _ => return,
        };
        let count = fields.count();
        let is_sparse = fields.byte() != 0;
        ids.reserve(count);
        for index in 0..count as u64 {
            let local_id = if is_sparse { fields.number() } else { index };
            let global_id = fields.number();
            ids.insert(local_id, global_id);
        }
    }

    /// Interpolates between the two nearest offsets, as the official reader does. Ticks can pass 2^53.
    #[inline]
    pub fn corrected(&self, ticks: u64) -> u64 {
        if self.offsets.len() < 2 {
            return ticks;
        }
        let next = self.offsets.partition_point(|offset| offset.at_ticks < ticks).clamp(1, self.offsets.len() - 1);
        let (from, to) = (self.offsets[next - 1], self.offsets[next]);
        let slope = to.offset.wrapping_sub(from.offset) as f64 / (to.at_ticks - from.at_ticks) as f64;
        let elapsed = ticks.wrapping_sub(from.at_ticks) as i64;
        let drift = (slope * elapsed as f64).round_ties_even() as i64;
        ticks.wrapping_add_signed(from.offset).wrapping_add_signed(drift)
    }
}
