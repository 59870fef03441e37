//! Turns the events of a line into items. Counters and callers come in runs that repeat, so each run gets a number.

use std::sync::Mutex;

use rustc_hash::FxHashMap;

use super::fields::Fields;
use super::items::{self, Code, MAX_SET_COUNTERS};
use super::lines::Facts;
use super::pcf::Pcf;
use super::types;
use crate::model::numbered::Numbered;
use crate::model::{MAX_COUNTERS, hash};
use crate::runtime::lock;

/// Raw addresses make every run of callers a new one, so a worker's memory of them starts afresh at this size.
const MAX_KNOWN_RUNS: usize = 1 << 14;
/// Threads that rotate their counter sets need not be in step.
const RECENT_SETS: usize = 4;
const SLOT_BITS: u32 = 10;
/// 2^64 over the golden ratio, which spreads similar keys over the slots.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

/// What the numbers in items stand for. All workers share it.
#[derive(Default)]
pub(super) struct Catalogue {
    /// The event type of each counter code.
    pub counter_types: Numbered<u64>,
    pub counter_sets: Numbered<Vec<Code>>,
    /// Only the callers that have a label, which bounds their number.
    pub callers: Numbered<Vec<(Code, u64)>>,
}

#[derive(Clone, Copy)]
struct Slot {
    key: u64,
    code: Code,
}

/// A run of counters: its number in the catalogue, and the keys of its types.
struct RecentSet {
    set: u64,
    keys: Vec<u64>,
}

pub(super) struct Events<'a> {
    pcf: &'a Pcf,
    catalogue: &'a Mutex<Catalogue>,
    /// A direct-mapped cache from the key of an event's type to its code.
    codes: Box<[Slot; 1 << SLOT_BITS]>,
    /// The latest first.
    recent_sets: Vec<RecentSet>,
    values: [u64; MAX_SET_COUNTERS],
    /// The numbers of runs, by their hashes.
    counter_sets: FxHashMap<u64, u64>,
    callers: FxHashMap<u64, u64>,
}

impl<'a> Events<'a> {
    pub fn new(pcf: &'a Pcf, catalogue: &'a Mutex<Catalogue>) -> Self {
        Self {
            pcf,
            catalogue,
            codes: Box::new([Slot { key: 0, code: items::IGNORED }; _]),
            recent_sets: Vec::new(),
            values: [0; _],
            counter_sets: FxHashMap::default(),
            callers: FxHashMap::default(),
        }
    }

    /// Writes the events from `field` on at `at`, and returns where the next item goes.
    #[inline(always)]
    pub fn put(
        &mut self,
        fields: &impl Fields,
        mut field: usize,
        buffer: &mut [u8],
        mut at: usize,
        facts: &mut Facts,
    ) -> Result<usize, String> {
        while let Some(key) = fields.key(field) {
            let mut count = 1;
            match self.code(key, fields, field)? {
                items::IGNORED => {}
                items::COUNTER.. => (count, at) = self.readings(fields, field, buffer, at)?,
                items::CALLER.. => (count, at) = self.callers(fields, field, buffer, at)?,
                code => {
                    let value = fields.number(field + 1);
                    facts.note(code, value);
                    at = items::put(buffer, at, code, value);
                }
            }
            field += 2 * count;
        }
        Ok(at)
    }

    #[inline(always)]
    fn code(&mut self, key: u64, fields: &impl Fields, field: usize) -> Result<Code, String> {
        let slot = &mut self.codes[slot(key)];
        if slot.key != key {
            *slot = Slot { key, code: look_up(self.catalogue, self.pcf, fields.number(field))? };
        }
        Ok(slot.code)
    }

    /// Writes a run of counters as one item. Returns its length, and where the next item goes.
    #[inline(always)]
    fn readings(
        &mut self,
        fields: &impl Fields,
        first: usize,
        buffer: &mut [u8],
        at: usize,
    ) -> Result<(usize, usize), String> {
        // A run that goes on after a known one is another, unless it is cut there anyway.
        let ends_after = |count: usize| {
            let next = fields.key(first + 2 * count).filter(|_| count < MAX_SET_COUNTERS);
            next.is_none_or(
                |key| matches!(self.codes[slot(key)], Slot { key: known, code: ..items::COUNTER | items::IGNORED } if known == key),
            )
        };
        for RecentSet { set, keys } in &self.recent_sets {
            if ends_after(keys.len()) && fields.values(first, keys, &mut self.values) {
                let next = items::put_readings(buffer, at, *set, &self.values[..keys.len()]);
                return Ok((keys.len(), next));
            }
        }
        let (set, count) = self.other_readings(fields, first)?;
        let next = items::put_readings(buffer, at, set, &self.values[..count]);
        Ok((count, next))
    }

    /// Reads a run into `values`, and gives its number and its length.
    #[inline(never)]
    fn other_readings(&mut self, fields: &impl Fields, first: usize) -> Result<(u64, usize), String> {
        let mut codes = Vec::with_capacity(MAX_SET_COUNTERS);
        let mut keys = Vec::with_capacity(MAX_SET_COUNTERS);
        while let field = first + 2 * codes.len()
            && let Some(key) = fields.key(field).filter(|_| codes.len() < MAX_SET_COUNTERS)
            && let code = self.code(key, fields, field)?
            && (items::COUNTER..items::IGNORED).contains(&code)
        {
            self.values[codes.len()] = fields.number(field + 1);
            codes.push(code);
            keys.push(key);
        }
        let count = codes.len();
        let digest = codes.iter().fold(0, |digest, &code| hash::add(digest, code.into()));
        let set = known(&mut self.counter_sets, digest, || lock(self.catalogue).counter_sets.id(codes));
        self.recent_sets.insert(0, RecentSet { set, keys });
        self.recent_sets.truncate(RECENT_SETS);
        Ok((set, count))
    }

    /// Writes a run of callers as one item. Returns its length, and where the next item goes.
    #[inline(always)]
    fn callers(
        &mut self,
        fields: &impl Fields,
        first: usize,
        buffer: &mut [u8],
        at: usize,
    ) -> Result<(usize, usize), String> {
        let mut end = first;
        while let Some(key) = fields.key(end) {
            if !(items::CALLER..items::COUNTER).contains(&self.code(key, fields, end)?) {
                break;
            }
            end += 2;
        }
        let id = known(&mut self.callers, fields.digest(first..end), || {
            let events = (first..end).step_by(2).map(|field| (fields.number(field), fields.number(field + 1)));
            let labelled =
                events.filter(|&(event_type, value)| value != 0 && self.pcf.value(event_type, value).is_some());
            let callers = labelled.map(|(event_type, value)| (items::code_of(event_type), value)).collect();
            lock(self.catalogue).callers.id(callers)
        });
        let next = items::put(buffer, at, items::CALLER, id);
        Ok(((end - first) / 2, next))
    }
}

#[inline(always)]
fn slot(key: u64) -> usize {
    (key.wrapping_mul(SPREAD) >> (u64::BITS - SLOT_BITS)) as usize
}

#[inline(always)]
fn known(ids: &mut FxHashMap<u64, u64>, digest: u64, find: impl FnOnce() -> u64) -> u64 {
    #[cold]
    fn learn(ids: &mut FxHashMap<u64, u64>, digest: u64, find: impl FnOnce() -> u64) -> u64 {
        if ids.len() == MAX_KNOWN_RUNS {
            ids.clear();
        }
        *ids.entry(digest).or_insert_with(find)
    }
    ids.get(&digest).copied().unwrap_or_else(|| learn(ids, digest, find))
}

#[cold]
fn look_up(catalogue: &Mutex<Catalogue>, pcf: &Pcf, event_type: u64) -> Result<Code, String> {
    if pcf.gives_other_meaning(event_type) {
        return Ok(items::IGNORED);
    }
    if !types::is_counter(event_type) {
        return Ok(items::code_of(event_type));
    }
    match lock(catalogue).counter_types.id(event_type) {
        place if place < MAX_COUNTERS as u64 => Ok(items::COUNTER + place as Code),
        _ => Err(format!("the trace has more than the limit of {MAX_COUNTERS} counters")),
    }
}
