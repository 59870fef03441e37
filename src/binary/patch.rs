//! Encodes a variant for new memory, with the jumps into and out of it.
//!
//! Patching in place would not do: new instructions are longer than the old, and filling up with NOPs costs time.

use std::collections::BTreeMap;
use std::error::Error;
use std::ops::Range;

use iced_x86::{
    BlockEncoder, BlockEncoderOptions, Code, Encoder, IcedError, Instruction, InstructionBlock, MemoryOperand, Register,
};

use super::loops::{Loop, goes_on, target_of};
use super::rewrite::fixed;
use super::tape::{self, Cells};
use super::variants::{Analysis, Body, Control, MAX_CONSTANTS, SLOT_BYTES, SLOTS, Variant, varied_part};
use crate::formats::probe::dialogue::Patch;
use crate::formats::probe::limit::JUMP_BYTES;
use crate::model::hash;

/// Where things are in the image. The probe sets and reads the first three.
const ENTRIES: u64 = 0;
const DIGEST: u64 = 8;
const TAPE_POSITION: u64 = 16;
const SAVED_SCRATCH: u64 = 24;
const OTHER_SCRATCH: u64 = 32;
const CONSTANTS: u64 = SLOT_BYTES;
const SAVED_VECTORS: u64 = CONSTANTS + MAX_CONSTANTS as u64 * SLOT_BYTES;
const ZEROS: u64 = SAVED_VECTORS + MAX_CONSTANTS as u64 * SLOT_BYTES;
const FIRST_SLOT: u64 = 1024;
/// On a page of its own, because a store near running code stalls the processor.
const CODE: u64 = FIRST_SLOT + SLOTS * SLOT_BYTES;
pub(crate) const IMAGE_BYTES: u64 = 128 << 10;
/// A small loop's speed depends on where it lies in a cache line.
const LINE_BYTES: u64 = 64;
const GENERAL_REGISTERS: u32 = 16;

type Encoded<T> = Result<T, Box<dyn Error>>;

/// The variant for a process that has the loop's file `bias` above its own addresses, and room at `image_address`.
pub(crate) fn patch(
    code: &Loop,
    (variant, control): (Variant, Control),
    bias: u64,
    image_address: u64,
) -> Result<Patch, String> {
    let code = varied_part(code, control)?.loaded_at(bias);
    let analysis = Analysis::of(&code)?;
    let mut image = data(CODE as usize);
    let mut add_copy = |variant: Variant, at_crossing: AtCrossing| {
        let body = analysis.body(variant, image_address + FIRST_SLOT);
        let (code, analysis, body) = (&code, &analysis, &body);
        let layout = Layout { code, analysis, body, variant, at_crossing, image_address, listing: Vec::new() };
        layout.encode(&mut image).map_err(|cause| format!("its variant {} cannot be encoded: {cause}", variant.name()))
    };
    let (moved_loop, jump) = add_copy(variant, tape::reading)?;
    let first_jump = if control == Control::Taped { add_copy(Variant::Unchanged, tape::writing)?.1 } else { jump };
    image.resize(IMAGE_BYTES as usize, 0);
    let original = code.head_bytes.unwrap_or_default();
    Ok(Patch { image_address, image, moved_loop, jump_address: code.address(), original, first_jump, jump })
}

/// Gives the steps that follow an instruction whose result is on the tape.
type AtCrossing = fn(&Instruction, Cells) -> Result<Vec<Instruction>, IcedError>;

struct Layout<'a> {
    code: &'a Loop,
    analysis: &'a Analysis<'a>,
    body: &'a Body,
    variant: Variant,
    at_crossing: AtCrossing,
    image_address: u64,
    /// A jump to an address leads to the label of that address, if there is one.
    listing: Vec<Instruction>,
}

impl Layout<'_> {
    /// Adds the code to the image. Gives where the loop then lies, and the jump from the original's head.
    fn encode(mut self, image: &mut Vec<u8>) -> Encoded<(Range<u64>, [u8; JUMP_BYTES])> {
        let exits = self.add_loop()?;
        let loop_end = self.add_label(0);
        for (address, label) in exits {
            self.add_exit(label, address)?;
        }
        let entry = self.add_label(0);
        self.add_entry()?;

        let offset = (image.len() as u64).next_multiple_of(LINE_BYTES) + self.code.instructions[0].ip() % LINE_BYTES;
        let begin = self.image_address + offset;
        let block = InstructionBlock::new(&self.listing, begin);
        let encoded = BlockEncoder::encode(64, block, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?;
        let address_of = |label: usize| begin + u64::from(encoded.new_instruction_offsets[label]);
        image.resize(offset as usize, 0);
        image.extend(&encoded.code_buffer);
        if image.len() as u64 > IMAGE_BYTES {
            return Err("it is too long".into());
        }

        let mut encoder = Encoder::new(64);
        encoder.encode(&Instruction::with_branch(Code::Jmp_rel32_64, address_of(entry))?, self.code.address())?;
        Ok((begin..address_of(loop_end), encoder.take_buffer().as_slice().try_into()?))
    }

    /// Gives its place in the listing. No jump leads to the label 0.
    fn add_label(&mut self, label: u64) -> usize {
        let mut mark = Instruction::with(Code::Zero_bytes);
        mark.set_ip(label);
        self.listing.push(mark);
        self.listing.len() - 1
    }

    fn add(&mut self, mut instruction: Instruction) {
        instruction.set_ip(0);
        self.listing.push(instruction);
    }

    fn add_jump(&mut self, label: u64) -> Encoded<()> {
        self.add(Instruction::with_branch(Code::Jmp_rel32_64, label)?);
        Ok(())
    }

    /// Gives the addresses that it leaves to, each with the label that it jumps to instead.
    fn add_loop(&mut self) -> Encoded<BTreeMap<u64, u64>> {
        let (code, body) = (self.code, self.body);
        let mut exits = BTreeMap::new();
        let mut label_of = |address: u64| {
            // No code lies at such low addresses.
            let unused = exits.len() as u64 + 1;
            if code.contains(address) { address } else { *exits.entry(address).or_insert(unused) }
        };
        for (place, original) in code.instructions.iter().enumerate() {
            self.add_label(original.ip());
            if place == code.head {
                body.resets.iter().for_each(|&reset| self.add(reset));
            }
            // A variant's values mean nothing, and must not lead it to a call that the program does not make.
            if code.has_detour_at(place) && self.variant != Variant::Unchanged {
                if let Some(target) = target_of(original).filter(|&target| code.contains(target)) {
                    self.add_jump(target)?;
                }
                continue;
            }
            if let Some(mut step) = body.steps[place] {
                if let Some(target) = target_of(&step) {
                    step.set_near_branch64(label_of(target));
                }
                self.add(step);
            }
            if code.crossings.contains(&place) {
                let saved = [SAVED_SCRATCH, OTHER_SCRATCH].map(|offset| self.image_address + offset);
                let [position, zeros] = [TAPE_POSITION, ZEROS].map(|offset| self.image_address + offset);
                let cells = Cells { position, saved, zeros, entry_bytes: tape::entry_bytes(code) };
                (self.at_crossing)(original, cells)?.into_iter().for_each(|step| self.add(step));
            }
            if goes_on(original) && !code.contains(original.next_ip()) {
                self.add_jump(label_of(original.next_ip()))?;
            }
        }
        Ok(exits)
    }

    fn add_exit(&mut self, label: u64, address: u64) -> Encoded<()> {
        self.add_label(label);
        if self.code.detours.contains(&address) {
            // The child ends with SIGTRAP.
            self.add(Instruction::with(Code::Int3));
            return Ok(());
        }
        for (&register, slot) in self.body.constants.iter().zip(0..) {
            let saved = self.image_address + SAVED_VECTORS + slot * SLOT_BYTES;
            self.listing.extend(self.analysis.style.load(register, saved));
        }
        self.add_jump(address)
    }

    fn add_entry(&mut self) -> Encoded<()> {
        self.add_counting()?;
        for (&register, slot) in self.body.constants.iter().zip(0..) {
            let offset = self.image_address + slot * SLOT_BYTES;
            self.listing.extend(self.analysis.style.store(offset + SAVED_VECTORS, register));
            self.listing.extend(self.analysis.style.load(register, offset + CONSTANTS));
        }
        self.add_jump(self.code.address())
    }

    /// Counts the entry, and sums the bounds and addresses that it begins with. So a variant that makes the program
    /// give the loop other work shows. The flags and the stack stay as they are.
    fn add_counting(&mut self) -> Encoded<()> {
        let image_address = self.image_address;
        let at = |offset: u64| fixed(image_address + offset);
        let all = (0..GENERAL_REGISTERS).map(|number| Register::RAX + number);
        let registers: Vec<Register> = all.filter(|&register| register != Register::RSP).collect();
        let unused = registers.iter().copied().find(|&register| !self.analysis.used.has(register));
        let scratch = unused.unwrap_or(Register::RAX);
        let needed = self.analysis.control.at_head;

        self.add(Instruction::with2(Code::Mov_rm64_r64, at(SAVED_SCRATCH), scratch)?);
        self.add(Instruction::with2(Code::Mov_r64_rm64, scratch, at(ENTRIES))?);
        self.add(Instruction::with2(Code::Lea_r64_m, scratch, MemoryOperand::with_base_displ(scratch, 1))?);
        self.add(Instruction::with2(Code::Mov_rm64_r64, at(ENTRIES), scratch)?);
        self.add(Instruction::with2(Code::Mov_r64_rm64, scratch, at(DIGEST))?);
        for register in registers.into_iter().filter(|&register| register != scratch && needed.has(register)) {
            self.add(Instruction::with2(Code::Lea_r64_m, scratch, MemoryOperand::with_base_index(scratch, register))?);
        }
        self.add(Instruction::with2(Code::Mov_rm64_r64, at(DIGEST), scratch)?);
        self.add(Instruction::with2(Code::Mov_r64_rm64, scratch, at(SAVED_SCRATCH))?);
        Ok(())
    }
}

/// The counts at 0, and then numbers that lie between 1 and 2 both as a double and as two floats. Their digits are
/// irregular, because a divider is quicker with round ones.
fn data(bytes: usize) -> Vec<u8> {
    const EXPONENTS: u64 = 0x3ff0_0000_3f80_0000;
    const DIGITS: u64 = 0x000f_ffff_007f_ffff;
    let numbers = (1..).map(|word| EXPONENTS | hash::add(EXPONENTS, word) & DIGITS);
    let mut data: Vec<u8> = numbers.flat_map(u64::to_le_bytes).take(bytes).collect();
    data[..CONSTANTS as usize].fill(0);
    data[ZEROS as usize..][..SLOT_BYTES as usize].fill(0);
    data
}
