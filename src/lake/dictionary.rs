//! The dictionary of one column of one row group. It gives each value a place, in the order of first use.

use std::sync::Arc;

use datafusion::arrow::array::{Array, ArrayRef, AsArray};
use rustc_hash::FxHashMap;

/// The place of a value that has none yet.
const UNSEEN: u32 = u32::MAX;
/// So few recent values stay in the processor's nearest cache.
const RECENT_BITS: u32 = 10;
/// 2^64 over the golden ratio, which spreads neighbouring values over the high bits.
const HASH_MULTIPLIER: u64 = 0x9E37_79B9_7F4A_7C15;
/// So many values are compared without a branch, before the search for a differing one may stop.
const COMPARED_AT_ONCE: usize = 64;

/// A dictionary of numbers, by their bits.
#[derive(Default)]
pub(super) struct Numbers {
    pub entries: Vec<i64>,
    places: FxHashMap<i64, u32>,
    /// The last value with each hash, which spares most look-ups.
    recent: Vec<Recent>,
}

#[derive(Clone, Copy)]
struct Recent {
    value: i64,
    place: u32,
}

#[inline(never)]
fn look_up(value: i64, places: &mut FxHashMap<i64, u32>, entries: &mut Vec<i64>) -> u32 {
    *places.entry(value).or_insert_with(|| {
        entries.push(value);
        entries.len() as u32 - 1
    })
}

/// The one value that all have, if there is one.
fn only_value(values: &[i64]) -> Option<i64> {
    let first = *values.first()?;
    let all_equal = |chunk: &[i64]| chunk.iter().fold(0, |differs, value| differs | (value ^ first)) == 0;
    values.chunks(COMPARED_AT_ONCE).all(all_equal).then_some(first)
}

impl Numbers {
    pub fn places(&mut self, values: &[i64]) -> Vec<u32> {
        self.recent.resize(1 << RECENT_BITS, Recent { value: 0, place: UNSEEN });
        let Self { entries, places, recent } = self;
        let mut place_of = |value: i64| {
            let hash = (value as u64).wrapping_mul(HASH_MULTIPLIER) >> (u64::BITS - RECENT_BITS);
            let slot = &mut recent[hash as usize];
            if slot.value != value || slot.place == UNSEEN {
                *slot = Recent { value, place: look_up(value, places, entries) };
            }
            slot.place
        };
        if let Some(value) = only_value(values) {
            return vec![place_of(value); values.len()];
        }
        values.iter().map(|&value| place_of(value)).collect()
    }
}

#[derive(Default)]
pub(super) struct Texts {
    pub entries: Vec<String>,
    places: FxHashMap<String, u32>,
    last_seen: Option<ArrowDictionary>,
}

struct ArrowDictionary {
    texts: ArrayRef,
    /// The place of each of its texts that has been used.
    places: Vec<u32>,
}

impl Texts {
    pub fn places(&mut self, texts: &ArrayRef, keys: &[i32]) -> Vec<u32> {
        if self.last_seen.as_ref().is_some_and(|seen| !Arc::ptr_eq(&seen.texts, texts)) {
            self.last_seen = None;
        }
        let unseen = || ArrowDictionary { texts: texts.clone(), places: vec![UNSEEN; texts.len()] };
        let known = &mut self.last_seen.get_or_insert_with(unseen).places;
        let place_of = |&key: &i32| {
            let key = key as usize;
            if known[key] == UNSEEN {
                let text = texts.as_string::<i32>().value(key);
                known[key] = *self.places.entry(text.to_owned()).or_insert_with(|| {
                    self.entries.push(text.to_owned());
                    self.entries.len() as u32 - 1
                });
            }
            known[key]
        };
        keys.iter().map(place_of).collect()
    }
}
