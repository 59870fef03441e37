//! What can stand in for one instruction.

use iced_x86::{
    Code, Encoder, EncodingKind, IcedError, Instruction, MemoryOperand, OpCodeOperandKind, OpKind, Register,
};

use super::effects::{is_named, memory_operand};

/// Registers from here on exist only in AVX-512's encoding.
pub(super) const AVX_REGISTERS: u32 = 16;
pub(super) const XMM_BYTES: usize = 16;
const YMM_BYTES: usize = 32;
const ZMM_BYTES: usize = 64;

/// The same vector register, with this width.
pub(super) fn resized(register: Register, bytes: usize) -> Register {
    let first = match bytes {
        ZMM_BYTES => Register::ZMM0,
        YMM_BYTES => Register::YMM0,
        _ => Register::XMM0,
    };
    first + register.number() as u32
}

/// Mixing SSE's encoding with the later ones is slow, so what is added to a loop follows it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Sse,
    Avx,
    Avx512,
}

impl Style {
    pub fn of(instruction: &Instruction) -> Self {
        match instruction.encoding() {
            EncodingKind::EVEX => Self::Avx512,
            EncodingKind::VEX => Self::Avx,
            _ => Self::Sse,
        }
    }

    /// This, or AVX-512 if no other can name the register.
    fn reaching(self, register: Register) -> Self {
        if register.is_zmm() || register.number() as u32 >= AVX_REGISTERS { Self::Avx512 } else { self }
    }

    /// The move of a whole register, from a register or from memory.
    fn move_code(self, register: Register) -> Code {
        match (self.reaching(register), register.size()) {
            (Self::Sse, _) => Code::Movups_xmm_xmmm128,
            (Self::Avx, XMM_BYTES) => Code::VEX_Vmovups_xmm_xmmm128,
            (Self::Avx, _) => Code::VEX_Vmovups_ymm_ymmm256,
            (Self::Avx512, XMM_BYTES) => Code::EVEX_Vmovups_xmm_k1z_xmmm128,
            (Self::Avx512, YMM_BYTES) => Code::EVEX_Vmovups_ymm_k1z_ymmm256,
            (Self::Avx512, _) => Code::EVEX_Vmovups_zmm_k1z_zmmm512,
        }
    }

    pub fn copy(self, to: Register, from: Register) -> Option<Instruction> {
        Instruction::with2(self.reaching(from).move_code(to), to, resized(from, to.size())).ok()
    }

    pub fn load(self, to: Register, address: u64) -> Option<Instruction> {
        Instruction::with2(self.move_code(to), to, fixed(address)).ok()
    }

    pub fn store(self, address: u64, from: Register) -> Option<Instruction> {
        self.store_to(fixed(address), from).ok()
    }

    pub fn store_to(self, place: MemoryOperand, from: Register) -> Result<Instruction, IcedError> {
        let code = match (self.reaching(from), from.size()) {
            (Self::Sse, _) => Code::Movups_xmmm128_xmm,
            (Self::Avx, XMM_BYTES) => Code::VEX_Vmovups_xmmm128_xmm,
            (Self::Avx, _) => Code::VEX_Vmovups_ymmm256_ymm,
            (Self::Avx512, XMM_BYTES) => Code::EVEX_Vmovups_xmmm128_k1z_xmm,
            (Self::Avx512, YMM_BYTES) => Code::EVEX_Vmovups_ymmm256_k1z_ymm,
            (Self::Avx512, _) => Code::EVEX_Vmovups_zmmm512_k1z_zmm,
        };
        Instruction::with2(code, place, from)
    }

    /// A load that waits for the register's old value: an `and` with zeros, and an `or` with the new one.
    pub fn overwrite(
        self,
        to: Register,
        zeros: MemoryOperand,
        from: MemoryOperand,
    ) -> Result<[Instruction; 2], IcedError> {
        let [and, or] = match (self.reaching(to), to.size()) {
            (Self::Sse, _) => {
                let and = Instruction::with2(Code::Andps_xmm_xmmm128, to, zeros)?;
                return Ok([and, Instruction::with2(Code::Orps_xmm_xmmm128, to, from)?]);
            }
            (Self::Avx, XMM_BYTES) => [Code::VEX_Vandps_xmm_xmm_xmmm128, Code::VEX_Vorps_xmm_xmm_xmmm128],
            (Self::Avx, _) => [Code::VEX_Vandps_ymm_ymm_ymmm256, Code::VEX_Vorps_ymm_ymm_ymmm256],
            (Self::Avx512, XMM_BYTES) => {
                [Code::EVEX_Vpandd_xmm_k1z_xmm_xmmm128b32, Code::EVEX_Vpord_xmm_k1z_xmm_xmmm128b32]
            }
            (Self::Avx512, YMM_BYTES) => {
                [Code::EVEX_Vpandd_ymm_k1z_ymm_ymmm256b32, Code::EVEX_Vpord_ymm_k1z_ymm_ymmm256b32]
            }
            (Self::Avx512, _) => [Code::EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32, Code::EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        };
        Ok([Instruction::with3(and, to, to, zeros)?, Instruction::with3(or, to, to, from)?])
    }

    /// Processors know that this does not depend on the old value.
    pub fn clear(self, register: Register) -> Option<Instruction> {
        let low = resized(register, XMM_BYTES);
        match self.reaching(low) {
            Self::Sse => Instruction::with2(Code::Xorps_xmm_xmmm128, low, low).ok(),
            Self::Avx => Instruction::with3(Code::VEX_Vxorps_xmm_xmm_xmmm128, low, low, low).ok(),
            Self::Avx512 => Instruction::with3(Code::EVEX_Vpxord_xmm_k1z_xmm_xmmm128b32, low, low, low).ok(),
        }
    }
}

pub(super) fn fixed(address: u64) -> MemoryOperand {
    MemoryOperand::with_base_displ(Register::RIP, address as i64)
}

/// Arithmetic with a memory operand, as a load of the same bytes into its result.
pub(super) fn only_the_load(arithmetic: &Instruction) -> Option<Instruction> {
    const SINGLE_BYTES: usize = 4;
    const DOUBLE_BYTES: usize = 8;
    let style = Style::of(arithmetic);
    let memory = arithmetic.memory_size();
    let to = resized(arithmetic.op0_register(), memory.size());
    let code = match (style, memory.size(), memory.element_size()) {
        (Style::Sse, SINGLE_BYTES, _) => Code::Movss_xmm_xmmm32,
        (Style::Sse, DOUBLE_BYTES, _) => Code::Movsd_xmm_xmmm64,
        (Style::Avx, SINGLE_BYTES, _) => Code::VEX_Vmovss_xmm_m32,
        (Style::Avx, DOUBLE_BYTES, _) => Code::VEX_Vmovsd_xmm_m64,
        (Style::Avx512, SINGLE_BYTES, _) => Code::EVEX_Vmovss_xmm_k1z_m32,
        (Style::Avx512, DOUBLE_BYTES, _) => Code::EVEX_Vmovsd_xmm_k1z_m64,
        // The mask stays, and has a bit for each element.
        (Style::Avx512, XMM_BYTES, DOUBLE_BYTES) => Code::EVEX_Vmovupd_xmm_k1z_xmmm128,
        (Style::Avx512, YMM_BYTES, DOUBLE_BYTES) => Code::EVEX_Vmovupd_ymm_k1z_ymmm256,
        (Style::Avx512, ZMM_BYTES, DOUBLE_BYTES) => Code::EVEX_Vmovupd_zmm_k1z_zmmm512,
        _ => style.move_code(to),
    };
    let mut load = *arithmetic;
    load.set_code(code);
    load.set_op0_register(to);
    load.set_op1_kind(OpKind::Memory);
    load.set_is_broadcast(false);
    if_valid(load)
}

/// A division or a root of registers, as a move of its first input. So later steps still wait for the earlier ones.
pub(super) fn only_the_move(division: &Instruction) -> Option<Instruction> {
    let last = division.op_count() - 1;
    let input = if is_named(division, &["sqrt"]) { last } else { last - 1 };
    Style::of(division).copy(division.op0_register(), division.op_register(input))
}

/// With a register that never changes in place of what it loads. Dropping the load would make each iteration wait for
/// the one before.
pub(super) fn without_load(load: &Instruction, constant: Option<Register>) -> Option<Instruction> {
    let style = Style::of(load);
    let to = load.op0_register();
    if to.is_vector_register() && is_named(load, &["movh", "movl"]) {
        return into_half(load, resized(constant?, XMM_BYTES));
    }
    let only_loads = ["mov", "lddqu", "broadcast", "pbroadcast", "gather", "pgather", "maskmov", "pmaskmov", "expand"];
    if to.is_vector_register() && is_named(load, &only_loads) {
        return style.copy(to, constant?);
    }
    let operand = memory_operand(load)?;
    let source = match load.op_code().op_kind(operand) {
        OpCodeOperandKind::xmm_or_mem => resized(constant?, XMM_BYTES),
        OpCodeOperandKind::ymm_or_mem => resized(constant?, YMM_BYTES),
        OpCodeOperandKind::zmm_or_mem => resized(constant?, ZMM_BYTES),
        // No loop that is varied moves the stack.
        OpCodeOperandKind::r8_or_mem => Register::SPL,
        OpCodeOperandKind::r16_or_mem => Register::SP,
        OpCodeOperandKind::r32_or_mem => Register::ESP,
        OpCodeOperandKind::r64_or_mem => Register::RSP,
        _ => return None,
    };
    let mut changed = *load;
    changed.set_op_kind(operand, OpKind::Register);
    changed.set_op_register(operand, source);
    changed.set_is_broadcast(false);
    changed.set_memory_base(Register::None);
    if_valid(changed)
}

/// For the load of half a register, which keeps the other half.
fn into_half(load: &Instruction, constant: Register) -> Option<Instruction> {
    let (to, other_half) = (load.op0_register(), load.op1_register());
    match Style::of(load) {
        Style::Sse => Instruction::with2(Code::Movlhps_xmm_xmm, to, constant).ok(),
        Style::Avx => Instruction::with3(Code::VEX_Vmovlhps_xmm_xmm_xmm, to, other_half, constant).ok(),
        Style::Avx512 => Instruction::with3(Code::EVEX_Vmovlhps_xmm_xmm_xmm, to, other_half, constant).ok(),
    }
}

/// With this address in place of its own. A gather cannot have one, and a store that bypasses the cache must not.
pub(super) fn at_address(access: &Instruction, address: u64) -> Option<Instruction> {
    if access.is_vsib() || is_named(access, &["movnt"]) {
        return None;
    }
    let mut moved = *access;
    moved.set_segment_prefix(Register::None);
    moved.set_memory_base(Register::RIP);
    moved.set_memory_index(Register::None);
    moved.set_memory_index_scale(1);
    moved.set_memory_displ_size(size_of::<u64>() as u32);
    moved.set_memory_displacement64(address);
    if_valid(moved)
}

fn if_valid(instruction: Instruction) -> Option<Instruction> {
    Encoder::new(64).encode(&instruction, instruction.ip()).is_ok().then_some(instruction)
}
