//! Numbers things from 0 as they are first seen.

use std::collections::HashMap;
use std::hash::Hash;

pub(crate) struct Numbered<T> {
    ids: HashMap<T, u64>,
    pub things: Vec<T>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Self { ids: HashMap::new(), things: Vec::new() }
    }
}

impl<T: Clone + Eq + Hash> Numbered<T> {
    pub fn id(&mut self, thing: T) -> u64 {
        *self.ids.entry(thing).or_insert_with_key(|thing| {
            self.things.push(thing.clone());
            self.things.len() as u64 - 1
        })
    }
}
