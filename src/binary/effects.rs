//! What an instruction reads and writes, and which kind it is.

use std::ops::{BitOr, BitOrAssign};

use iced_x86::{
    CpuidFeature, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register, UsedMemory,
};

/// How the names of floating-point arithmetic begin, without AVX's `v`.
const ARITHMETIC: [&str; 25] = [
    "add", "sub", "mul", "div", "sqrt", "min", "max", "fmadd", "fmsub", "fnmadd", "fnmsub", "hadd", "hsub", "dp",
    "rcp", "rsqrt", "round", "rndscale", "scalef", "getexp", "getmant", "reduce", "range", "fixupimm", "cvt",
];
/// Those of them that can gather a sum, a product or an extreme.
const ACCUMULATING: [&str; 9] = ["add", "sub", "mul", "min", "max", "fmadd", "fmsub", "fnmadd", "fnmsub"];

/// A set of registers and status flags, a bit for each.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Variables(u64);

impl Variables {
    const FIRST_VECTOR: usize = 16;
    const FIRST_MASK: usize = 48;
    const FIRST_FLAG: usize = 56;
    /// Among iced's `RflagsBits`.
    const STATUS_FLAGS: u32 = 0x3f;

    /// The whole register that this is a part of. Nothing for one that a loop cannot change.
    pub fn of(register: Register) -> Self {
        let first = match register {
            _ if register.is_gpr() => 0,
            _ if register.is_vector_register() => Self::FIRST_VECTOR,
            _ if register.is_k() => Self::FIRST_MASK,
            _ => return Self::default(),
        };
        Self(1 << (first + register.full_register().number()))
    }

    fn of_flags(flags: u32) -> Self {
        Self(u64::from(flags & Self::STATUS_FLAGS) << Self::FIRST_FLAG)
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn has(self, register: Register) -> bool {
        self.meets(Self::of(register))
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Variables {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Variables {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

#[derive(Default)]
pub(super) struct Effects {
    pub reads: Variables,
    pub writes: Variables,
    /// Those of `writes` of whose old value nothing is left.
    pub replaces: Variables,
    /// Those of `reads` that make up its address.
    pub address: Variables,
    pub load: Option<UsedMemory>,
    pub store: Option<UsedMemory>,
}

impl Effects {
    pub fn of(instruction: &Instruction) -> Self {
        let mut factory = InstructionInfoFactory::new();
        let info = factory.info(instruction);
        let written_flags = Variables::of_flags(instruction.rflags_modified());
        let mut effects = Self {
            reads: Variables::of_flags(instruction.rflags_read()),
            writes: written_flags,
            replaces: written_flags,
            ..Self::default()
        };
        for used in info.used_registers() {
            let variable = Variables::of(used.register());
            if is_read(used.access()) {
                effects.reads |= variable;
            }
            if is_write(used.access()) {
                effects.writes |= variable;
            }
            if used.access() == OpAccess::Write && !used.register().is_gpr8() && !used.register().is_gpr16() {
                effects.replaces |= variable;
            }
        }
        if let Some(&memory) = info.used_memory().first() {
            effects.load = is_read(memory.access()).then_some(memory);
            effects.store = is_write(memory.access()).then_some(memory);
        }
        if effects.load.is_some() || effects.store.is_some() || is_prefetch(instruction) {
            effects.address = Variables::of(instruction.memory_base()) | Variables::of(instruction.memory_index());
        }
        effects
    }
}

fn is_read(access: OpAccess) -> bool {
    matches!(access, OpAccess::Read | OpAccess::CondRead | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

fn is_write(access: OpAccess) -> bool {
    matches!(access, OpAccess::Write | OpAccess::CondWrite | OpAccess::ReadWrite | OpAccess::ReadCondWrite)
}

/// Whether they have the same registers, and some bytes in common.
pub(super) fn overlap(a: &UsedMemory, b: &UsedMemory) -> bool {
    let begins_in = |inner: &UsedMemory, outer: &UsedMemory| {
        inner.displacement().wrapping_sub(outer.displacement()) < outer.memory_size().size() as u64
    };
    (a.base(), a.index(), a.scale()) == (b.base(), b.index(), b.scale()) && (begins_in(a, b) || begins_in(b, a))
}

pub(super) fn name_of(instruction: &Instruction) -> String {
    format!("{:?}", instruction.mnemonic()).to_lowercase()
}

/// Whether its name begins in one of these ways, in SSE's form or in AVX's.
pub(super) fn is_named(instruction: &Instruction, beginnings: &[&str]) -> bool {
    let name = name_of(instruction);
    let name = name.strip_prefix('v').unwrap_or(&name);
    beginnings.iter().any(|beginning| name.starts_with(beginning))
}

/// The integer instructions of vectors begin with `p`, and the others write no vector.
pub(super) fn is_arithmetic(instruction: &Instruction) -> bool {
    instruction.op0_register().is_vector_register() && is_named(instruction, &ARITHMETIC)
}

pub(super) fn is_accumulating(instruction: &Instruction) -> bool {
    is_arithmetic(instruction) && is_named(instruction, &ACCUMULATING)
}

/// Of integers too.
pub(super) fn is_division(instruction: &Instruction) -> bool {
    is_named(instruction, &["div", "idiv", "sqrt"])
}

pub(super) fn is_prefetch(instruction: &Instruction) -> bool {
    is_named(instruction, &["prefetch"])
}

pub(super) fn is_call(instruction: &Instruction) -> bool {
    matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
}

/// Whether [`Effects`] says all that it does.
pub(super) fn is_known(instruction: &Instruction) -> bool {
    use CpuidFeature::*;
    const SETS: [CpuidFeature; 34] = [
        INTEL8086,
        INTEL186,
        INTEL286,
        INTEL386,
        INTEL486,
        X64,
        CMOV,
        MULTIBYTENOP,
        CET_IBT,
        BMI1,
        BMI2,
        ADX,
        POPCNT,
        LZCNT,
        MOVBE,
        PREFETCHW,
        SSE,
        SSE2,
        SSE3,
        SSSE3,
        SSE4_1,
        SSE4_2,
        AVX,
        AVX2,
        FMA,
        F16C,
        AVX512F,
        AVX512VL,
        AVX512DQ,
        AVX512BW,
        AVX512CD,
        AVX512ER,
        AVX512_VBMI,
        AVX512_VPOPCNTDQ,
    ];
    const WITH_OTHER_STATE: [Mnemonic; 6] = [
        Mnemonic::Ldmxcsr,
        Mnemonic::Vldmxcsr,
        Mnemonic::Xchg,
        Mnemonic::Xlatb,
        Mnemonic::Maskmovdqu,
        Mnemonic::Vmaskmovdqu,
    ];
    let is_mmx = |operand: u32| instruction.op_register(operand).is_mm();
    let is_short_jump = instruction.is_loop() || instruction.is_loopcc() || instruction.is_jcx_short();
    instruction.cpuid_features().iter().all(|set| SETS.contains(set))
        && !WITH_OTHER_STATE.contains(&instruction.mnemonic())
        && !(0..instruction.op_count()).any(is_mmx)
        && !instruction.has_lock_prefix()
        && !instruction.is_string_instruction()
        && !instruction.is_stack_instruction()
        && !is_short_jump
}

/// Which operand names an address.
pub(super) fn memory_operand(instruction: &Instruction) -> Option<u32> {
    (0..instruction.op_count()).find(|&operand| instruction.op_kind(operand) == OpKind::Memory)
}
