//! Gives each communicator one id on all its members, though they never exchanged a word about it.
//!
//! Members create their communicators together, so a rank's k-th with some list of members is the others' k-th too.

use std::collections::{BTreeMap, HashMap};

use super::records::{Entry, kind};
use crate::model::numbered::Numbered;

/// The first rank, the stride and the count.
type Stretch = (i32, i32, i32);
/// The members, and whether the probe missed the call that made it and so met it only at its first use.
type Shape = (Vec<Stretch>, bool);

#[derive(Default)]
pub(super) struct Communicators {
    known: Numbered<(Shape, usize)>,
    pub members: BTreeMap<i64, Vec<i32>>,
}

impl Communicators {
    /// Adds one rank's definitions, and gives the id of each of its own numbers.
    pub fn add(&mut self, entries: &[Entry], ranks: usize) -> HashMap<i32, i64> {
        let (mut ids, mut counts) = (HashMap::new(), HashMap::<Shape, usize>::new());
        let definitions = entries.chunk_by(|a, b| a.communicator == b.communicator);
        for definition in definitions.filter(|definition| definition.iter().all(|entry| entry.kind == kind::MEMBERS)) {
            let stretches = definition.iter().map(|entry| (entry.peer, entry.tag, entry.partition)).collect();
            let shape: Shape = (stretches, definition[0].request != 0);
            let count = counts.entry(shape.clone()).and_modify(|count| *count += 1).or_default();
            // Paraver has no communicator 0.
            let id = self.known.id((shape.clone(), *count)) as i64 + 1;
            if !self.members.contains_key(&id) {
                self.members.extend(expand(&shape.0, ranks).map(|members| (id, members)));
            }
            ids.extend(self.members.contains_key(&id).then_some((definition[0].communicator, id)));
        }
        ids
    }
}

/// `None` if a member is not of this job, as after `MPI_Comm_spawn`.
fn expand(stretches: &[Stretch], ranks: usize) -> Option<Vec<i32>> {
    let members = stretches
        .iter()
        .flat_map(|&(first, stride, count)| (0..count).map(move |place| first.checked_add(stride.checked_mul(place)?)));
    let members = members.take(ranks + 1).map(|rank| rank.filter(|&rank| (rank as usize) < ranks));
    members.collect::<Option<Vec<_>>>().filter(|members| members.len() <= ranks)
}
