//! Finds the instructions that a loop's branches and addresses depend on. No variant may change those.

use super::effects::{Effects, Variables, overlap};
use super::loops::{Loop, target_of};

pub(super) struct Slice {
    /// For each instruction.
    pub is_needed: Vec<bool>,
    /// What they need of the values that an iteration begins with.
    pub at_head: Variables,
}

impl Slice {
    /// What decides when the loop ends.
    pub fn of_exits(code: &Loop, effects: &[Effects]) -> Self {
        let exits = (0..effects.len()).map(|place| code.can_leave_at(place)).collect();
        Self::grow(code, effects, exits, &[], false)
    }

    /// What one instruction's result depends on.
    pub fn of_instruction(code: &Loop, effects: &[Effects], place: usize) -> Self {
        Self::grow(code, effects, (0..effects.len()).map(|own| own == place).collect(), &code.crossings, false)
    }

    /// What decides any branch or address. A variant leaves out the branches to calls, and a tape stands in for crossings.
    pub fn of_control(code: &Loop, effects: &[Effects]) -> Self {
        let is_branch = |place: usize| target_of(&code.instructions[place]).is_some() && !code.has_detour_at(place);
        let branches = (0..effects.len()).map(is_branch).collect();
        Self::grow(code, effects, branches, &code.crossings, true)
    }

    /// Goes backwards around the loop until nothing more is needed. The results of those at `taped` come from a tape.
    fn grow(code: &Loop, effects: &[Effects], mut is_needed: Vec<bool>, taped: &[usize], with_addresses: bool) -> Self {
        let mut needed_before = vec![Variables::default(); effects.len()];
        let mut has_grown = true;
        while has_grown {
            has_grown = false;
            for (place, own) in effects.iter().enumerate().rev() {
                let after = code.successors(place).fold(Variables::default(), |all, next| all | needed_before[next]);
                let feeds_one = own.writes.meets(after) || is_read_back(own, effects, &is_needed);
                let needs_it = is_needed[place] || (feeds_one && !taped.contains(&place));
                let mut before = after.without(own.replaces);
                if needs_it {
                    before |= own.reads;
                }
                if with_addresses {
                    before |= own.address;
                }
                has_grown |= needs_it != is_needed[place] || before != needed_before[place];
                is_needed[place] = needs_it;
                needed_before[place] = before;
            }
        }
        Self { is_needed, at_head: needed_before[code.head] }
    }
}

/// Whether it stores what a needed instruction loads, as when a counter lives on the stack.
fn is_read_back(own: &Effects, effects: &[Effects], is_needed: &[bool]) -> bool {
    let Some(store) = &own.store else { return false };
    let needed = effects.iter().zip(is_needed).filter(|&(_, &is_needed)| is_needed);
    needed.filter_map(|(other, _)| other.load.as_ref()).any(|load| overlap(load, store))
}
