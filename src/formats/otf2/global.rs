//! The global definitions, and the communicators that follow from them.

use rustc_hash::FxHashMap;

use super::anchor::Anchor;
use super::chunks::{self, Content};
use super::codes::{self, group};
use super::metrics::Classes;
use super::raw::{Clock, Context, Group, Raw};
use super::regions::{self, Region};
use super::samples::Sampling;
use super::threads;
use crate::model::Definitions;
use crate::model::partitioned::PARTS;
use crate::store::Location;
use crate::{Error, Result};

/// The ranks that a communicator's peers count among.
pub(super) enum Peers {
    Group(Vec<i32>),
    /// The events already hold world ranks.
    World,
    OnlySelf,
    /// The peers are in the group that the caller is not in.
    Between([Vec<i32>; 2]),
}

pub(super) struct Global {
    pub clock: Clock,
    /// For each of [`Definitions::threads`].
    pub threads: Vec<u64>,
    pub locations: Vec<u64>,
    pub regions: FxHashMap<u64, Region>,
    pub contexts: FxHashMap<u64, Context>,
    pub peers: FxHashMap<u64, Peers>,
    /// The part of a partitioned event that each of our parameters carries.
    pub parameters: FxHashMap<u64, usize>,
    /// The id of [`codes::MARK_PARAMETER`], in an archive that we built from tables.
    pub mark: Option<u64>,
    pub classes: Classes,
    pub sampling: Sampling,
    /// For each kind of definition, the id that the next would have.
    pub next_ids: FxHashMap<u8, u64>,
    /// Its ids have gaps or repeat, which OTF2's own tools object to.
    pub is_irregular: bool,
    pub checksum: u128,
}

pub(super) fn read(file: &Location, anchor: &Anchor) -> Result<(Global, Definitions)> {
    let mut raw = Raw::default();
    let checksum = chunks::read(file, Content::Definitions, anchor.definition_chunk_bytes, |code, fields| {
        raw.add(code, fields);
        Ok(())
    })?;
    if raw.clock.ticks_per_second == 0 {
        return Err(Error::file(file, "the definitions have no clock, so no time can be read"));
    }
    let mut definitions = Definitions { has_unmarked_polls: true, ..Definitions::default() };
    let mark = raw.parameters.iter().find(|own| raw.text(own.name) == codes::MARK_PARAMETER).map(|own| own.id);
    definitions.is_from_tables = mark.is_some();
    let mut global = Global {
        clock: raw.clock,
        threads: threads::add(&raw, &mut definitions).map_err(|cause| Error::file(file, cause))?,
        locations: raw.locations.iter().map(|location| location.id).collect(),
        regions: regions::classify(&raw, mark.is_some()),
        peers: FxHashMap::default(),
        parameters: parameters(&raw),
        mark,
        classes: Classes::new(&raw, &mut definitions).map_err(|cause| Error::file(file, cause))?,
        sampling: Sampling::new(&raw, &mut definitions),
        contexts: std::mem::take(&mut raw.contexts),
        next_ids: std::mem::take(&mut raw.next_ids),
        is_irregular: raw.is_irregular,
        checksum,
    };
    global.add_communicators(&raw, &mut definitions);
    Ok((global, definitions))
}

impl Global {
    fn add_communicators(&mut self, raw: &Raw, definitions: &mut Definitions) {
        // A member that is no rank keeps its place, because peers are given by place.
        let rank = |&member: &u64| if member < definitions.ranks as u64 { member as i32 } else { -1 };
        let ranks = |group: &Group| -> Vec<i32> { group.members.iter().map(rank).collect() };
        for (&id, groups) in &raw.communicators {
            let groups: Vec<&Group> = groups.iter().filter_map(|group| raw.groups.get(group)).collect();
            let peers = match groups[..] {
                [only] if only.kind == group::SELF => Peers::OnlySelf,
                [only] if only.has_world_ranks => Peers::World,
                [only] => Peers::Group(ranks(only)),
                [first, second] => Peers::Between([ranks(first), ranks(second)]),
                _ => continue,
            };
            if let Peers::Between([first, _]) = &peers {
                definitions.first_sides.insert(id as i64, first.iter().filter(|&&rank| rank >= 0).count());
            }
            self.peers.insert(id, peers);
            let members = groups.into_iter().flat_map(ranks).filter(|&rank| rank >= 0).collect();
            definitions.communicators.insert(id as i64, members);
        }
    }
}

fn parameters(raw: &Raw) -> FxHashMap<u64, usize> {
    let part = |name: &str| PARTS.iter().position(|part| name.strip_prefix(codes::PARTITIONED_PREFIX) == Some(part));
    raw.parameters.iter().filter_map(|parameter| Some((parameter.id, part(raw.text(parameter.name))?))).collect()
}
