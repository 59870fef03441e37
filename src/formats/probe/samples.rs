//! A thread's samples: `RANK.THREAD.sampled`.

use std::collections::BTreeMap;

use super::files;
use super::job::Rank;
use super::records::{self, kind};
use crate::model::samples::{Address, Code, Sample};
use crate::model::{MAX_NS, Record};
use crate::store::Location;
use crate::{Error, Result};

/// The samples that wait for their place among the thread's events. The probe thins them out, so they fit in memory.
#[derive(Default)]
pub(super) struct Waiting {
    /// The next is last.
    samples: Vec<records::Sample>,
    pub checksum: u128,
}

impl Waiting {
    pub fn read(file: &Location, rank: &Rank) -> Result<Self> {
        let mut samples = Vec::new();
        let mut is_damaged = false;
        let checksum = files::read_log(file, rank.header.version, |entry| {
            is_damaged |= entry.kind() != kind::SAMPLE;
            samples.push(records::Sample::from(&entry));
        })?;
        if is_damaged {
            return Err(Error::file(file, "it is damaged: one of its records is no sample"));
        }
        samples.reverse();
        Ok(Self { samples, checksum })
    }

    /// Emits those before this time of the rank's clock. `columns` has the counter of each place in the rank's set.
    pub fn emit_until(&mut self, time_ns: i64, rank: &Rank, columns: &[Option<u16>], emit: &mut impl FnMut(Record)) {
        while let Some(own) = self.samples.pop_if(|own| own.time_ns < time_ns) {
            let counter = match usize::try_from(own.counter).map(|place| columns.get(place)) {
                Err(_) => None,
                Ok(Some(Some(column))) => Some(*column),
                Ok(_) => continue,
            };
            emit(Record::Sample(&Sample {
                time_ns: own.time_ns.saturating_add(rank.shift_ns).clamp(0, MAX_NS as i64),
                counter,
                weight: Some(own.weight.max(0)),
                is_in_call: own.is_in_call != 0,
                code: address(&own, rank).map_or(Code::Generated, Code::At),
            }));
        }
    }

    /// Adds each address, with whether any of its samples is outside calls.
    pub fn add_addresses(&self, rank: &Rank, all: &mut BTreeMap<Address, bool>) {
        for own in &self.samples {
            if let Some(address) = address(own, rank) {
                *all.entry(address).or_default() |= own.is_in_call == 0;
            }
        }
    }
}

fn address(sample: &records::Sample, rank: &Rank) -> Option<Address> {
    let module = *rank.modules.get(&u64::try_from(sample.module).ok()?)?;
    Some(Address { module, offset: sample.address as u64 })
}
