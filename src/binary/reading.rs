//! What a loop's machine code shows without being run. Every count is over all paths through one pass.

use iced_x86::{FlowControl, Instruction};

use super::effects::{Effects, is_division, is_named, name_of};
use super::loops::Loop;
use super::variants::has_chain_through_sum;
use crate::runtime::counted;

const BITS_PER_BYTE: usize = 8;
/// How the names of the instructions begin that do one operation on each element, and of those that do two.
const SINGLE: [&str; 11] = ["add", "sub", "mul", "div", "sqrt", "hadd", "hsub", "min", "max", "rcp", "rsqrt"];
const FUSED: [&str; 4] = ["fmadd", "fmsub", "fnmadd", "fnmsub"];
const OF_X87: [&str; 5] = ["fadd", "fsub", "fmul", "fdiv", "fsqrt"];
/// The bits of an element, by the last letter of an instruction's name.
const PRECISIONS: [(char, usize); 3] = [('d', 64), ('s', 32), ('h', 16)];

#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    pub instructions: usize,
    pub loads: usize,
    pub stores: usize,
    /// Floating-point operations: each element of a vector counts, and a fused multiply-add twice.
    pub flops: usize,
    /// The instructions that do those, and how many of them have a single element.
    pub arithmetic: usize,
    pub scalar: usize,
    /// Of the widest of the others.
    pub vector_bits: Option<usize>,
    /// With square roots, and with those of integers.
    pub divisions: usize,
    /// With scatters.
    pub gathers: usize,
    /// Those that depend on a condition, but for the one that closes the loop.
    pub branches: usize,
    pub has_reduction: bool,
    pub callees: Vec<String>,
}

/// One instruction of floating-point arithmetic.
struct Arithmetic {
    flops: usize,
    vector_bits: Option<usize>,
}

impl Arithmetic {
    fn of(instruction: &Instruction) -> Option<Self> {
        if is_named(instruction, &OF_X87) {
            return Some(Self { flops: 1, vector_bits: None });
        }
        let result = Some(instruction.op0_register()).filter(|register| register.is_vector_register())?;
        let operations = usize::from(is_named(instruction, &SINGLE)) + 2 * usize::from(is_named(instruction, &FUSED));
        let name = name_of(instruction);
        let (precision, element_bits) = PRECISIONS.into_iter().find(|(letter, _)| name.ends_with(*letter))?;
        let is_packed = name.strip_suffix(precision)?.ends_with('p');
        let vector_bits = is_packed.then_some(result.size() * BITS_PER_BYTE);
        let elements = vector_bits.map_or(1, |bits| bits / element_bits);
        (operations > 0).then_some(Self { flops: operations * elements, vector_bits })
    }
}

impl Reading {
    pub(super) fn of(code: &Loop, callees: Vec<String>) -> Self {
        let count = |is_meant: fn(&Instruction) -> bool| code.instructions.iter().filter(|own| is_meant(own)).count();
        let arithmetic: Vec<Arithmetic> = code.instructions.iter().filter_map(Arithmetic::of).collect();
        Self {
            instructions: code.instructions.len(),
            loads: count(|own| !own.is_stack_instruction() && Effects::of(own).load.is_some()),
            stores: count(|own| !own.is_stack_instruction() && Effects::of(own).store.is_some()),
            flops: arithmetic.iter().map(|own| own.flops).sum(),
            arithmetic: arithmetic.len(),
            scalar: arithmetic.iter().filter(|own| own.vector_bits.is_none()).count(),
            vector_bits: arithmetic.iter().filter_map(|own| own.vector_bits).max(),
            divisions: count(|own| is_division(own) || is_named(own, &["fdiv", "fsqrt"])),
            gathers: count(Instruction::is_vsib),
            branches: count(|own| own.flow_control() == FlowControl::ConditionalBranch).saturating_sub(1),
            has_reduction: has_chain_through_sum(code),
            callees,
        }
    }

    /// Of its floating-point instructions, if it has any.
    pub fn scalar_share(&self) -> Option<f64> {
        (self.arithmetic > 0).then(|| self.scalar as f64 / self.arithmetic as f64)
    }

    /// All of it in words.
    pub fn description(&self) -> String {
        let width = match (self.vector_bits, self.scalar) {
            (None, 0) => "no floating-point arithmetic".to_owned(),
            (None, _) => "scalar arithmetic".to_owned(),
            (Some(bits), 0) => format!("{bits}-bit vectors"),
            (Some(bits), scalar) => {
                let percent = 100.0 * scalar as f64 / self.arithmetic as f64;
                format!("{percent:.0}% scalar arithmetic, and {bits}-bit vectors")
            }
        };
        let mut counts = vec![counted(self.loads, "load"), counted(self.stores, "store")];
        let rarer = [(self.flops, "flop"), (self.gathers, "gather")];
        counts.extend(rarer.into_iter().filter(|(count, _)| *count > 0).map(|(count, what)| counted(count, what)));
        let plurals =
            [(self.divisions, "division or root", "divisions or roots"), (self.branches, "branch", "branches")];
        for (count, one, several) in plurals.into_iter().filter(|(count, ..)| *count > 0) {
            counts.push(format!("{count} {}", if count == 1 { one } else { several }));
        }
        let mut parts = vec![width, format!("{} in {}", counts.join(", "), counted(self.instructions, "instruction"))];
        parts.extend(
            self.has_reduction.then(|| "each pass waits for the sum or the extreme of the one before".to_owned()),
        );
        parts.extend((!self.callees.is_empty()).then(|| format!("it can call {}", self.callees.join(", "))));
        parts.join("; ")
    }
}
