//! Gives each communicator one id on all its members, though they never exchanged a word about it.
//!
//! Members make the children of a communicator in the same order. So a rank's k-th with some parent and list of members is the
//! others' k-th too.

use std::collections::{BTreeMap, HashMap, btree_map};

use super::records::Members;
use crate::model::numbered::Numbered;

/// Evenly spaced ranks.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Stretch {
    first: i32,
    stride: i32,
    count: i32,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Shape {
    members: Vec<Stretch>,
    /// The id of the one that it was made from, and what tells it from others that are made from that at once.
    parent: Option<i64>,
    tag: i64,
    /// The probe missed the call that made it, and so met it only at its first use.
    is_late: bool,
}

#[derive(Default)]
pub(super) struct Communicators {
    /// By their shape, and by how many of that shape came before.
    known: Numbered<(Shape, usize)>,
    pub members: BTreeMap<i64, Vec<i32>>,
}

impl Communicators {
    /// Adds one rank's definitions, and gives the id of each of its own numbers.
    pub fn add(&mut self, entries: &[Members], ranks: usize) -> HashMap<i32, i64> {
        let mut ids = HashMap::new();
        let mut counts = HashMap::<Shape, usize>::new();
        for definition in entries.chunk_by(|a, b| a.communicator == b.communicator) {
            let shape = Shape::of(definition, &ids);
            let earlier = counts.entry(shape.clone()).or_default();
            // Paraver has no communicator 0.
            let id = self.known.id((shape.clone(), *earlier)) as i64 + 1;
            *earlier += 1;
            if let btree_map::Entry::Vacant(unknown) = self.members.entry(id) {
                let Some(members) = shape.expand(ranks) else { continue };
                unknown.insert(members);
            }
            ids.insert(definition[0].communicator, id);
        }
        ids
    }
}

impl Shape {
    fn of(definition: &[Members], ids: &HashMap<i32, i64>) -> Self {
        let stretch = |&Members { first, stride, count, .. }| Stretch { first, stride, count };
        let Members { parent_number, tag, is_late, .. } = definition[0];
        let parent = ids.get(&parent_number.wrapping_sub(1)).copied();
        Self { members: definition.iter().map(stretch).collect(), parent, tag, is_late: is_late != 0 }
    }

    /// `None` if a member is not of this job, as after `MPI_Comm_spawn`.
    fn expand(&self, ranks: usize) -> Option<Vec<i32>> {
        let mut members = Vec::new();
        for stretch in &self.members {
            for place in 0..stretch.count {
                let rank = stretch.first.checked_add(stretch.stride.checked_mul(place)?)?;
                if rank as usize >= ranks || members.len() == ranks {
                    return None;
                }
                members.push(rank);
            }
        }
        Some(members)
    }
}
