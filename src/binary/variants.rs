//! The variants of a loop: which instructions each takes out, and whether the loop allows that.

use iced_x86::{Instruction, Register};

use super::effects::{self, Effects, Variables, is_arithmetic, is_division, is_prefetch, overlap};
use super::loops::Loop;
use super::rewrite::{self, AVX_REGISTERS, Style, XMM_BYTES};
use super::slice::Slice;
use super::tape;

/// A divider is quicker with equal operands, so the loads share several constants.
pub(super) const MAX_CONSTANTS: usize = 4;
/// The fixed addresses are cache lines that follow each other. Addresses 4 kB apart would be taken for each other.
pub(super) const SLOT_BYTES: u64 = 64;
pub(super) const SLOTS: u64 = 240;
const VECTOR_REGISTERS: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Variant {
    Unchanged,
    NoArithmetic,
    NoMemory,
    InL1,
    NoDivision,
    NoReduction,
}

impl Variant {
    pub const ALL: [Self; 6] =
        [Self::Unchanged, Self::NoArithmetic, Self::NoMemory, Self::InL1, Self::NoDivision, Self::NoReduction];

    pub fn name(self) -> &'static str {
        match self {
            Self::Unchanged => "unchanged",
            Self::NoArithmetic => "no_arithmetic",
            Self::NoMemory => "no_memory",
            Self::InL1 => "in_l1",
            Self::NoDivision => "no_division",
            Self::NoReduction => "no_reduction",
        }
    }
}

/// What a variant does to the instructions that it is about.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Change {
    pub changed: usize,
    /// Branches or addresses depend on these, or nothing can stand in for them.
    pub kept: usize,
}

impl Change {
    /// There is something to take out, and none of it can go.
    pub fn is_impossible(self) -> bool {
        self.changed == 0 && self.kept > 0
    }
}

/// For each of [`Variant::ALL`].
pub(crate) type Changes = [Change; Variant::ALL.len()];

/// How a variant's branches and addresses stay the program's.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Control {
    /// It keeps all that they depend on.
    #[default]
    Kept,
    /// Where they depend on arithmetic, it takes them from a [tape](super::tape).
    Taped,
}

/// Or why the loop cannot be varied soundly.
pub(crate) fn changes(code: &Loop, control: Control) -> Result<Changes, String> {
    let code = &varied_part(code, control)?;
    let analysis = Analysis::of(code)?;
    let changes = Variant::ALL.map(|variant| analysis.body(variant, code.address()).change);
    let arithmetic = changes[Variant::NoArithmetic as usize];
    let memory = changes[Variant::NoMemory as usize];
    if arithmetic.is_impossible() {
        return Err("its branches or addresses depend on all of its arithmetic".to_owned());
    }
    if memory.is_impossible() {
        return Err("its branches or addresses depend on all that it loads".to_owned());
    }
    if arithmetic.changed + memory.changed == 0 {
        return Err("it has no floating-point arithmetic, and does not touch memory".to_owned());
    }
    Ok(changes)
}

/// A call on a path that is never taken can stay as it is. The unchanged child finds out whether that is so.
pub(super) fn varied_part(code: &Loop, control: Control) -> Result<Loop, String> {
    let code = code.without_calls().ok_or("it makes a call in every pass")?;
    match control {
        Control::Kept => Ok(code),
        Control::Taped => tape::with_crossings(&code).ok_or_else(|| "a tape is of no use for it".to_owned()),
    }
}

/// Whether a pass waits for a sum, a product or an extreme of the one before.
pub(super) fn has_chain_through_sum(code: &Loop) -> bool {
    let code = code.without_calls().unwrap_or_else(|| code.clone());
    Analysis::unchecked(&code).body(Variant::NoReduction, code.address()).change != Change::default()
}

/// One variant's instructions.
pub(super) struct Body {
    /// They come before the head, in every iteration.
    pub resets: Vec<Instruction>,
    /// For each of the loop's own, what stands there.
    pub steps: Vec<Option<Instruction>>,
    /// Registers that it reads, and that must be filled before the loop.
    pub constants: Vec<Register>,
    pub change: Change,
    next_slot: u64,
    first_slot: u64,
}

impl Body {
    /// An address that no other instruction has, unless the loop is huge.
    fn slot(&mut self) -> u64 {
        self.next_slot += 1;
        self.first_slot + (self.next_slot - 1) % SLOTS * SLOT_BYTES
    }

    fn remove(&mut self, place: usize) {
        self.steps[place] = None;
        self.change.changed += 1;
    }

    /// Without a replacement, the instruction stays.
    fn replace(&mut self, place: usize, replacement: Option<Instruction>) {
        if replacement.is_some() {
            self.steps[place] = replacement;
            self.change.changed += 1;
        } else {
            self.change.kept += 1;
        }
    }
}

pub(super) struct Analysis<'a> {
    code: &'a Loop,
    effects: Vec<Effects>,
    pub control: Slice,
    written: Variables,
    /// Read or written.
    pub used: Variables,
    pub style: Style,
}

impl<'a> Analysis<'a> {
    /// Or why the loop cannot be varied soundly.
    pub fn of(code: &'a Loop) -> Result<Self, String> {
        if let Some(strange) = code.instructions.iter().find(|instruction| !effects::is_known(instruction)) {
            return Err(format!("it has an instruction that burstlake does not know: {strange}"));
        }
        let own = Self::unchecked(code);
        let exits = Slice::of_exits(code, &own.effects);
        if code.instructions.iter().zip(exits.is_needed).any(|(own, is_needed)| is_needed && is_arithmetic(own)) {
            return Err("its exit depends on its arithmetic".to_owned());
        }
        if own.written.has(Register::RSP) {
            return Err("it moves the stack".to_owned());
        }
        if code.head_bytes.is_none() {
            return Err("its first bytes leave no room for a jump".to_owned());
        }
        Ok(own)
    }

    fn unchecked(code: &'a Loop) -> Self {
        let effects: Vec<Effects> = code.instructions.iter().map(Effects::of).collect();
        let written = effects.iter().fold(Variables::default(), |all, own| all | own.writes);
        let used = effects.iter().fold(written, |all, own| all | own.reads);
        let is_avx = |own: &Instruction| Style::of(own) != Style::Sse && vector_bytes(own).is_some();
        let style = if code.instructions.iter().any(is_avx) { Style::Avx } else { Style::Sse };
        Self { code, control: Slice::of_control(code, &effects), effects, written, used, style }
    }

    /// Its fixed addresses begin at `first_slot`.
    pub fn body(&self, variant: Variant, first_slot: u64) -> Body {
        let mut body = Body {
            resets: Vec::new(),
            steps: self.code.instructions.iter().copied().map(Some).collect(),
            constants: if variant == Variant::NoMemory { self.spare_registers() } else { Vec::new() },
            change: Change::default(),
            next_slot: 0,
            first_slot,
        };
        for place in self.code.iteration().filter(|&place| self.is_about(variant, place)) {
            if self.control.is_needed[place] {
                body.change.kept += 1;
            } else {
                self.take_out(variant, place, &mut body);
            }
        }
        if variant == Variant::NoReduction {
            self.reset_sums(&mut body);
        }
        body
    }

    fn is_about(&self, variant: Variant, place: usize) -> bool {
        let instruction = &self.code.instructions[place];
        let own = &self.effects[place];
        let touches_memory = own.load.is_some() || own.store.is_some() || is_prefetch(instruction);
        match variant {
            Variant::Unchanged => false,
            Variant::NoArithmetic => is_arithmetic(instruction),
            Variant::NoMemory => touches_memory,
            // An address that never changes is in the cache already.
            Variant::InL1 => touches_memory && own.address.meets(self.written),
            Variant::NoDivision => is_division(instruction),
            Variant::NoReduction => self.stores_a_sum(place),
        }
    }

    fn take_out(&self, variant: Variant, place: usize, body: &mut Body) {
        let instruction = &self.code.instructions[place];
        let own = &self.effects[place];
        match variant {
            Variant::Unchanged => {}
            Variant::NoDivision if !is_arithmetic(instruction) => body.replace(place, None),
            Variant::NoArithmetic | Variant::NoDivision if own.load.is_some() => {
                body.replace(place, rewrite::only_the_load(instruction));
            }
            Variant::NoArithmetic => body.remove(place),
            Variant::NoDivision => body.replace(place, rewrite::only_the_move(instruction)),
            Variant::NoMemory if own.store.is_some() || is_prefetch(instruction) => body.remove(place),
            Variant::NoMemory => take_out_load(instruction, place, body),
            Variant::InL1 | Variant::NoReduction => {
                let moved = rewrite::at_address(instruction, body.slot());
                body.replace(place, moved);
            }
        }
    }

    /// A few vector registers that the loop does not use, as wide as its widest.
    fn spare_registers(&self) -> Vec<Register> {
        let Some(bytes) = self.code.instructions.iter().filter_map(vector_bytes).max() else { return Vec::new() };
        let all = (0..AVX_REGISTERS).rev().map(|number| rewrite::resized(Register::XMM0 + number, bytes));
        all.filter(|&register| !self.used.has(register)).take(MAX_CONSTANTS).collect()
    }

    /// Whether it puts a result at a fixed address that the iteration has loaded before, as `*sum += x` can.
    fn stores_a_sum(&self, place: usize) -> bool {
        let own = &self.effects[place];
        let Some(store) = own.store.filter(|_| !own.address.meets(self.written)) else { return false };
        let mut carried = Carried::default();
        for earlier in self.code.iteration().take_while(|&earlier| earlier != place) {
            let is_source = self.effects[earlier].load.is_some_and(|load| overlap(&load, &store));
            carried.follow(&self.code.instructions[earlier], &self.effects[earlier], is_source);
        }
        carried.sums.meets(own.reads)
    }

    /// Clears each register whose value goes through a sum and comes back to it. A recurrence, whose every step is
    /// stored, cannot be split.
    fn reset_sums(&self, body: &mut Body) {
        for register in (0..VECTOR_REGISTERS).map(|number| Register::XMM0 + number) {
            let mut carried = Carried { values: Variables::of(register), ..Carried::default() };
            let mut fills_an_array = false;
            for place in self.code.iteration() {
                let own = &self.effects[place];
                fills_an_array |=
                    own.store.is_some() && own.address.meets(self.written) && own.reads.meets(carried.values);
                carried.follow(&self.code.instructions[place], own, false);
            }
            if fills_an_array || !carried.sums.has(register) {
                continue;
            }
            match self.style.clear(register).filter(|_| !self.control.at_head.has(register)) {
                Some(reset) => {
                    body.resets.push(reset);
                    body.change.changed += 1;
                }
                None => body.change.kept += 1,
            }
        }
    }
}

/// Without a register to spare it still loads, but from the cache.
fn take_out_load(load: &Instruction, place: usize, body: &mut Body) {
    let constant = body.constants.iter().copied().cycle().nth(body.change.changed);
    let mut replacement = rewrite::without_load(load, constant);
    if replacement.is_none() {
        replacement = rewrite::at_address(load, body.slot());
        body.change.kept += usize::from(replacement.is_some());
    }
    body.replace(place, replacement);
}

/// The width of its widest vector register, if it has one.
fn vector_bytes(instruction: &Instruction) -> Option<usize> {
    let registers = (0..instruction.op_count()).map(|operand| instruction.op_register(operand));
    let widest = registers.filter(|register| register.is_vector_register()).map(Register::size).max()?;
    Some(widest.max(instruction.memory_size().size()).max(XMM_BYTES))
}

/// Follows one value through an iteration.
#[derive(Default)]
struct Carried {
    /// The registers that depend on it.
    values: Variables,
    /// Those of them that do so through a sum or a product.
    sums: Variables,
}

impl Carried {
    fn follow(&mut self, instruction: &Instruction, own: &Effects, is_source: bool) {
        let depends = is_source || own.reads.meets(self.values);
        let is_sum = own.reads.meets(self.sums) || (depends && effects::is_accumulating(instruction));
        self.values = self.values.without(own.replaces);
        self.sums = self.sums.without(own.replaces);
        if depends {
            self.values |= own.writes;
        }
        if is_sum {
            self.sums |= own.writes;
        }
    }
}
