//! Frees a loop's arithmetic from the branches and addresses that depend on it, as with a cut-off or a table.
//!
//! A child first runs the loop as it is, and writes to a tape each value that crosses from floating point to the flags or to
//! whole numbers. A variant then takes those from the tape, whatever it has computed. It still waits for its own value
//! first, so that a branch is decided no sooner than its arithmetic allows.

use iced_x86::{Code, IcedError, Instruction, MemoryOperand, Register};

use super::effects::{Effects, is_arithmetic, name_of};
use super::loops::Loop;
use super::rewrite::{Style, fixed};
use super::slice::Slice;

/// Taking a value from the tape adds about so many instructions.
const INSTRUCTIONS_OF_CROSSING: usize = 8;

/// The loop with its crossings marked. `None` if it has none, or so many that they would be most of it.
pub(super) fn with_crossings(code: &Loop) -> Option<Loop> {
    let effects: Vec<Effects> = code.instructions.iter().map(Effects::of).collect();
    let mut marked = code.clone();
    // A whole vector crosses for the price of one of its elements.
    for can_cross in [makes_vector_of_integers, leaves_vectors] {
        let control = Slice::of_control(&marked, &effects);
        let rests_on_arithmetic = |&place: &usize| {
            let inputs = Slice::of_instruction(&marked, &effects, place);
            code.instructions.iter().zip(inputs.is_needed).any(|(own, is_needed)| is_needed && is_arithmetic(own))
        };
        let places =
            (0..effects.len()).filter(|&place| control.is_needed[place] && can_cross(&code.instructions[place]));
        let found: Vec<usize> = places.filter(rests_on_arithmetic).collect();
        marked.crossings.extend(found);
    }
    (1..=code.instructions.len() / INSTRUCTIONS_OF_CROSSING).contains(&marked.crossings.len()).then_some(marked)
}

/// All entries of a loop's tape have this length, so that each is aligned.
pub(super) fn entry_bytes(code: &Loop) -> i64 {
    let vectors =
        code.crossings.iter().map(|&place| &code.instructions[place]).filter(|own| makes_vector_of_integers(own));
    vectors.map(|own| own.op0_register().size()).max().unwrap_or(size_of::<u64>()) as i64
}

fn makes_vector_of_integers(instruction: &Instruction) -> bool {
    is_arithmetic(instruction) && name_of(instruction).ends_with("2dq")
}

/// The whole general register that it writes, if any.
fn result_of(instruction: &Instruction) -> Option<Register> {
    Some(instruction.op0_register()).filter(|own| own.is_gpr32() || own.is_gpr64()).map(Register::full_register)
}

fn leaves_vectors(instruction: &Instruction) -> bool {
    let has_vector = (0..instruction.op_count()).any(|operand| instruction.op_register(operand).is_vector_register());
    has_vector && (result_of(instruction).is_some() != (instruction.rflags_modified() != 0))
}

/// Where the image keeps the tape's position, two registers for a moment, and a vector of zeros.
#[derive(Clone, Copy)]
pub(super) struct Cells {
    pub position: u64,
    pub saved: [u64; 2],
    pub zeros: u64,
    pub entry_bytes: i64,
}

type Steps = Result<Vec<Instruction>, IcedError>;

/// A register that is not the crossing's result, with the steps that borrow it and point it just behind the next entry, and the
/// step that gives it back. None changes the flags.
fn borrow_pointer(taken: Register, cells: Cells) -> Result<(Register, Vec<Instruction>, Instruction), IcedError> {
    let pointer = if taken == Register::RAX { Register::RCX } else { Register::RAX };
    let steps = vec![
        Instruction::with2(Code::Mov_rm64_r64, fixed(cells.saved[0]), pointer)?,
        Instruction::with2(Code::Mov_r64_rm64, pointer, fixed(cells.position))?,
        Instruction::with2(Code::Lea_r64_m, pointer, MemoryOperand::with_base_displ(pointer, cells.entry_bytes))?,
        Instruction::with2(Code::Mov_rm64_r64, fixed(cells.position), pointer)?,
    ];
    Ok((pointer, steps, Instruction::with2(Code::Mov_r64_rm64, pointer, fixed(cells.saved[0]))?))
}

fn entry_before(pointer: Register, cells: Cells) -> MemoryOperand {
    MemoryOperand::with_base_displ(pointer, -cells.entry_bytes)
}

/// What follows a crossing to write its result to the tape.
pub(super) fn writing(crossing: &Instruction, cells: Cells) -> Steps {
    let result = result_of(crossing);
    let (pointer, mut steps, giving_back) = borrow_pointer(result.unwrap_or(Register::RAX), cells)?;
    match result {
        Some(result) => steps.push(Instruction::with2(Code::Mov_rm64_r64, entry_before(pointer, cells), result)?),
        None if makes_vector_of_integers(crossing) => {
            steps.push(Style::of(crossing).store_to(entry_before(pointer, cells), crossing.op0_register())?);
        }
        None => steps.extend([
            Instruction::with2(Code::Mov_rm64_r64, fixed(cells.saved[1]), Register::RAX)?,
            Instruction::with(Code::Lahf),
            Instruction::with2(Code::Mov_rm64_r64, entry_before(pointer, cells), Register::RAX)?,
            Instruction::with2(Code::Mov_r64_rm64, Register::RAX, fixed(cells.saved[1]))?,
        ]),
    }
    steps.push(giving_back);
    Ok(steps)
}

/// What follows a crossing to replace its result by the tape's.
pub(super) fn reading(crossing: &Instruction, cells: Cells) -> Steps {
    let result = result_of(crossing);
    let (value, mut steps, giving_back) = borrow_pointer(result.unwrap_or(Register::None), cells)?;
    if !makes_vector_of_integers(crossing) {
        steps.push(Instruction::with2(Code::Mov_r64_rm64, value, entry_before(value, cells))?);
    }
    steps.extend(match result {
        None if makes_vector_of_integers(crossing) => {
            Style::of(crossing).overwrite(crossing.op0_register(), fixed(cells.zeros), entry_before(value, cells))?
        }
        // One of the two moves is made, and both wait for the old value.
        Some(result) => [
            Instruction::with2(Code::Cmovb_r64_rm64, result, value)?,
            Instruction::with2(Code::Cmovae_r64_rm64, result, value)?,
        ],
        // The flags are in AH, which waits for AL and so for the old flags.
        None => [Instruction::with1(Code::Setb_rm8, Register::AL)?, Instruction::with(Code::Sahf)],
    });
    steps.push(giving_back);
    Ok(steps)
}
