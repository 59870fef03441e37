//! Finds the innermost loops of a function, from the paths between its instructions.

use std::collections::{BTreeMap, BTreeSet};

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, OpKind};

use crate::formats::probe::limit::JUMP_BYTES;

#[derive(Clone, Debug)]
pub(crate) struct Loop {
    /// In the order of their addresses, between which there can be gaps.
    pub(super) instructions: Vec<Instruction>,
    /// The place of the one at which each iteration begins.
    pub(super) head: usize,
    /// What a jump at the head would overwrite. `None` if other code needs some of that.
    pub(super) head_bytes: Option<[u8; JUMP_BYTES]>,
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

    /// The places of the loop's instructions that can follow this one.
    pub(super) fn successors(&self, place: usize) -> impl Iterator<Item = usize> {
        following(&self.instructions[place]).filter_map(|address| place_of(&self.instructions, address))
    }

    pub(super) fn can_leave_at(&self, place: usize) -> bool {
        following(&self.instructions[place]).any(|address| !self.contains(address))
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
        loaded
    }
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
