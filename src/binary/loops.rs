//! Finds the innermost loops of a function, from the paths between its instructions.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, OpKind};

use super::effects::is_call;
use crate::formats::probe::limit::JUMP_BYTES;

#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// In the order of their addresses, between which there can be gaps.
    pub(super) instructions: Vec<Instruction>,
    /// The place of the one at which each iteration begins.
    pub(super) head: usize,
    /// What a jump at the head would overwrite. `None` if other code needs some of that.
    pub(super) head_bytes: Option<[u8; JUMP_BYTES]>,
    /// The addresses of the loop's own instructions that [`Self::without_calls`] has left out.
    pub(super) detours: BTreeSet<u64>,
    /// The places of the instructions whose results a variant takes from a [tape](super::tape).
    pub(super) crossings: Vec<usize>,
}

impl Loop {
    /// All that have no loop inside, in a function that begins at `address`.
    pub fn innermost(code: &[u8], address: u64) -> Vec<Self> {
        let instructions: Vec<Instruction> =
            Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter().collect();
        let graph = Graph::of(&instructions);
        let bodies = graph.loops();
        let is_innermost = |head: usize, body: &BTreeSet<usize>| {
            body.iter().all(|place| *place == head || !bodies.contains_key(place))
        };
        let mut loops = Vec::new();
        for (&head, body) in bodies.iter().filter(|&(&head, body)| is_innermost(head, body)) {
            let offset_of = |place: usize| instructions[place].ip().wrapping_sub(address) as usize;
            let jump_end = offset_of(head) + JUMP_BYTES;
            let mut overwritten = (head + 1..instructions.len()).take_while(|&place| offset_of(place) < jump_end);
            let is_the_loop_s_alone =
                |place: usize| body.contains(&place) && graph.sources[place].iter().all(|source| body.contains(source));
            let has_room = overwritten.all(is_the_loop_s_alone);
            loops.push(Self {
                instructions: body.iter().map(|&place| instructions[place]).collect(),
                head: body.range(..head).count(),
                head_bytes: code[offset_of(head)..].first_chunk().copied().filter(|_| has_room),
                detours: BTreeSet::new(),
                crossings: Vec::new(),
            });
        }
        loops
    }

    /// That of its head.
    pub fn address(&self) -> u64 {
        self.instructions[self.head].ip()
    }

    pub fn contains(&self, address: u64) -> bool {
        place_of(&self.instructions, address).is_some()
    }

    /// Only the paths that lead around it without a call. `None` if there is no such path.
    pub(super) fn without_calls(&self) -> Option<Self> {
        let places = 0..self.instructions.len();
        let steps = places.flat_map(|from| self.successors(from).map(move |to| (from, to)));
        let steps: Vec<(usize, usize)> = steps.filter(|&(from, _)| !is_call(&self.instructions[from])).collect();
        let after_head = reached(self.head, steps.iter().copied());
        let before_head = reached(self.head, steps.iter().map(|&(from, to)| (to, from)));
        let kept = &after_head & &before_head;
        let left_out = self.instructions.iter().enumerate().filter(|(place, _)| !kept.contains(place));
        kept.contains(&self.head).then(|| Self {
            instructions: kept.iter().map(|&place| self.instructions[place]).collect(),
            head: kept.range(..self.head).count(),
            head_bytes: self.head_bytes,
            detours: left_out.map(|(_, instruction)| instruction.ip()).collect(),
            crossings: Vec::new(),
        })
    }

    /// Whether it is a branch that can lead to a call.
    pub(super) fn has_detour_at(&self, place: usize) -> bool {
        following(&self.instructions[place]).any(|address| self.detours.contains(&address))
    }

    /// The places of the loop's instructions that can follow this one.
    pub(super) fn successors(&self, place: usize) -> impl Iterator<Item = usize> {
        following(&self.instructions[place]).filter_map(|address| place_of(&self.instructions, address))
    }

    pub(super) fn can_leave_at(&self, place: usize) -> bool {
        following(&self.instructions[place]).any(|address| !self.contains(address)) && !self.has_detour_at(place)
    }

    /// The places of all instructions, from the head once around.
    pub(super) fn iteration(&self) -> impl Iterator<Item = usize> {
        (self.head..self.instructions.len()).chain(0..self.head)
    }

    /// As it is in a process that has loaded the file `bias` above the file's own addresses.
    pub(super) fn loaded_at(&self, bias: u64) -> Self {
        let mut loaded = self.clone();
        for instruction in &mut loaded.instructions {
            instruction.set_ip(instruction.ip().wrapping_add(bias));
            if let Some(target) = target_of(instruction) {
                instruction.set_near_branch64(target.wrapping_add(bias));
            }
            if instruction.is_ip_rel_memory_operand() {
                instruction.set_memory_displacement64(instruction.ip_rel_memory_address().wrapping_add(bias));
            }
        }
        loaded.detours = self.detours.iter().map(|address| address.wrapping_add(bias)).collect();
        loaded
    }
}

/// The places to which one or more of these steps lead from the first.
fn reached(first: usize, steps: impl Iterator<Item = (usize, usize)>) -> BTreeSet<usize> {
    let mut next = BTreeMap::<usize, Vec<usize>>::new();
    steps.for_each(|(from, to)| next.entry(from).or_default().push(to));
    let mut found = BTreeSet::new();
    let mut open = vec![first];
    while let Some(place) = open.pop() {
        open.extend(next.get(&place).into_iter().flatten().filter(|&&to| found.insert(to)));
    }
    found
}

fn place_of(instructions: &[Instruction], address: u64) -> Option<usize> {
    instructions.binary_search_by_key(&address, Instruction::ip).ok()
}

/// Where a jump leads. A call has none, since it comes back.
pub(super) fn target_of(instruction: &Instruction) -> Option<u64> {
    let is_jump = instruction.op0_kind() == OpKind::NearBranch64 && instruction.flow_control() != FlowControl::Call;
    is_jump.then(|| instruction.near_branch64())
}

pub(super) fn goes_on(instruction: &Instruction) -> bool {
    use FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
    !matches!(instruction.flow_control(), UnconditionalBranch | IndirectBranch | Return | Exception)
}

/// The addresses that can come next. Those of a jump through a table are not known.
fn following(instruction: &Instruction) -> impl Iterator<Item = u64> + use<> {
    goes_on(instruction).then(|| instruction.next_ip()).into_iter().chain(target_of(instruction))
}

/// A function's instructions, by their places.
struct Graph {
    sources: Vec<Vec<usize>>,
    /// When a depth-first search first came to each, and how many it had found when it was done with it.
    found: Vec<usize>,
    finished: Vec<usize>,
}

impl Graph {
    fn of(instructions: &[Instruction]) -> Self {
        const NOT_YET: usize = usize::MAX;
        let count = instructions.len();
        let mut graph =
            Self { sources: vec![Vec::new(); count], found: vec![NOT_YET; count], finished: vec![0; count] };
        let mut clock = 0;
        // Each is a place, and whether all that follows it has been searched.
        let mut stack: Vec<(usize, bool)> = (0..count).rev().map(|place| (place, false)).collect();
        while let Some((place, is_done)) = stack.pop() {
            if is_done {
                graph.finished[place] = clock;
            } else if graph.found[place] == NOT_YET {
                graph.found[place] = clock;
                clock += 1;
                stack.push((place, true));
                for next in following(&instructions[place]).filter_map(|address| place_of(instructions, address)) {
                    graph.sources[next].push(place);
                    stack.push((next, false));
                }
            }
        }
        graph
    }

    fn descends_from(&self, place: usize, ancestor: usize) -> bool {
        (self.found[ancestor]..self.finished[ancestor]).contains(&self.found[place])
    }

    /// The body of each loop, by its head: all that the search reached through the head, and that leads back to it.
    fn loops(&self) -> BTreeMap<usize, BTreeSet<usize>> {
        let mut bodies = BTreeMap::new();
        for head in 0..self.sources.len() {
            let mut body = BTreeSet::new();
            let mut open = vec![head];
            while let Some(place) = open.pop() {
                let sources = self.sources[place].iter().copied();
                open.extend(sources.filter(|&source| self.descends_from(source, head) && body.insert(source)));
            }
            if !body.is_empty() {
                bodies.insert(head, body);
            }
        }
        bodies
    }
}
