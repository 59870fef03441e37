//! Slices and patches of small loops, which the system's assembler encodes.

use std::process::Command;

use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use object::{Object, ObjectSection};
use proptest::prelude::*;

use super::Control::{Kept, Taped};
use super::Variant::{InL1, NoArithmetic, NoDivision, NoMemory, NoReduction, Unchanged};
use super::loops::Loop;
use super::reading::Reading;
use super::*;

const ADDRESS: u64 = 0x1000;
const BIAS: u64 = 0x5000_0000;
const IMAGE: u64 = 0x4000_0000;
const COUNTING: &str = "add rax,8; cmp rax,rdi; jne 1b";

fn loops_of(assembly: &str) -> Vec<Loop> {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("a.s"), format!(".intel_syntax noprefix\n{assembly}\n ret\n")).unwrap();
    assert!(Command::new("as").arg("a.s").current_dir(&folder).status().unwrap().success());
    let bytes = std::fs::read(folder.path().join("a.out")).unwrap();
    let file = object::File::parse(bytes.as_slice()).unwrap();
    Loop::innermost(file.section_by_name(".text").unwrap().data().unwrap(), ADDRESS)
}

/// A loop with this body, that counts in `rax`.
fn counted(body: &str) -> Loop {
    loops_of(&format!("1: {body}; {COUNTING}")).remove(0)
}

/// With addresses from the image's start, or else as the file has them.
fn listing(code: &[u8], address: u64) -> Vec<String> {
    let mut formatter = IntelFormatter::new();
    formatter.options_mut().set_memory_size_options(iced_x86::MemorySizeOptions::Never);
    formatter.options_mut().set_branch_leading_zeros(false);
    formatter.options_mut().set_show_branch_size(false);
    let text = |instruction| {
        let mut text = String::new();
        formatter.format(&instruction, &mut text);
        text
    };
    Decoder::with_ip(64, code, address - IMAGE, DecoderOptions::NONE).into_iter().map(text).collect()
}

/// The moved loop, less its counting and its jumps.
fn variant(code: &Loop, variant: Variant) -> String {
    let patch = patch(code, (variant, Kept), BIAS, IMAGE).unwrap();
    let moved = &patch.image[(patch.moved_loop.start - IMAGE) as usize..(patch.moved_loop.end - IMAGE) as usize];
    let mut lines = listing(moved, patch.moved_loop.start);
    lines.retain(|line| !line.starts_with('j') && line != "add rax,8" && line != "cmp rax,rdi");
    lines.join("; ")
}

fn change(code: &Loop, variant: Variant) -> (usize, usize) {
    let Change { changed, kept } = changes(code, Kept).unwrap()[variant as usize];
    (changed, kept)
}

#[test]
fn an_sse_loop_has_all_six_variants() {
    let body = "movsd xmm1,[rsi+rax]; divsd xmm1,xmm2; mulsd xmm1,[rdx+rax]; addsd xmm0,xmm1; movsd [rcx+rax],xmm1";
    let code = counted(body);
    assert_eq!(variant(&code, Unchanged), body);
    assert_eq!(variant(&code, NoArithmetic), "movsd xmm1,[rsi+rax]; movsd xmm1,[rdx+rax]; movsd [rcx+rax],xmm1");
    assert_eq!(variant(&code, NoMemory), "movups xmm1,xmm15; divsd xmm1,xmm2; mulsd xmm1,xmm14; addsd xmm0,xmm1");
    assert_eq!(
        variant(&code, InL1),
        "movsd xmm1,[400h]; divsd xmm1,xmm2; mulsd xmm1,[440h]; addsd xmm0,xmm1; movsd [480h],xmm1"
    );
    assert_eq!(variant(&code, NoDivision), body.replace("divsd xmm1,xmm2", "movups xmm1,xmm1"));
    assert_eq!(variant(&code, NoReduction), format!("xorps xmm0,xmm0; {body}"));
}

#[test]
fn an_avx_loop_keeps_its_widths_and_its_chains() {
    let code = counted(
        "vbroadcastsd ymm3,[r8]; vmovhpd xmm4,xmm5,[r9+rax]; vdivpd ymm1,ymm3,ymm2; vsqrtsd xmm6,xmm7,xmm4; \
         vfmadd231pd ymm0,ymm1,[rsi+rax]",
    );
    assert_eq!(
        variant(&code, NoArithmetic),
        "vbroadcastsd ymm3,[r8]; vmovhpd xmm4,xmm5,[r9+rax]; vmovups ymm0,[rsi+rax]"
    );
    assert_eq!(
        variant(&code, NoMemory),
        "vmovups ymm3,ymm15; vmovlhps xmm4,xmm5,xmm14; vdivpd ymm1,ymm3,ymm2; vsqrtsd xmm6,xmm7,xmm4; \
         vfmadd231pd ymm0,ymm1,ymm13"
    );
    assert!(variant(&code, NoDivision).contains("vmovups ymm1,ymm3; vmovups xmm6,xmm4;"));
    assert!(variant(&code, NoReduction).starts_with("vxorps xmm0,xmm0,xmm0; vbroadcastsd"));
}

#[test]
fn an_avx_512_loop_keeps_its_masks_and_its_offsets() {
    let code = counted(
        "vmovupd zmm17{k1}{z},[rsi+rax+128]; vmulpd zmm18{k1}{z},zmm17,[rdx+rax+64]; \
         vaddpd zmm20,zmm20,QWORD PTR [rcx+rax+8]{1to8}; vdivpd zmm19,zmm18,zmm1; vmovupd [r8+rax]{k1},zmm19",
    );
    assert_eq!(
        variant(&code, NoArithmetic),
        "vmovupd zmm17{k1}{z},[rsi+rax+80h]; vmovupd zmm18{k1}{z},[rdx+rax+40h]; vmovsd xmm20,[rcx+rax+8]; \
         vmovupd [r8+rax]{k1},zmm19"
    );
    assert_eq!(
        variant(&code, NoMemory),
        "vmovups zmm17,zmm15; vmulpd zmm18{k1}{z},zmm17,zmm14; vaddpd zmm20,zmm20,zmm13; vdivpd zmm19,zmm18,zmm1"
    );
    assert!(variant(&code, InL1).contains("vaddpd zmm20,zmm20,[480h]{1to8}"));
    assert!(variant(&code, NoDivision).contains("vmovups zmm19,zmm18"));
    assert!(variant(&code, NoReduction).starts_with("vpxord xmm20,xmm20,xmm20; "));
}

#[test]
fn what_addresses_and_branches_depend_on_stays() {
    let indirect = counted("movsxd rcx,DWORD PTR [rdx+rax]; addsd xmm0,[rsi+rcx*8]");
    assert_eq!(variant(&indirect, NoMemory), "movsxd rcx,[rdx+rax]; addsd xmm0,xmm15");
    assert_eq!(change(&indirect, NoMemory), (1, 1));

    let gather =
        counted("vmovdqu xmm1,[rdx+rax]; vmovapd ymm2,ymm4; vgatherdpd ymm3,[rsi+xmm1*8],ymm2; vaddpd ymm0,ymm0,ymm3");
    assert!(variant(&gather, NoMemory).starts_with("vmovdqu xmm1,[rdx+rax]; vmovapd ymm2,ymm4; vmovups ymm3,ymm15;"));
    assert!(changes(&gather, Kept).unwrap()[InL1 as usize].is_impossible());

    // The same register holds first what decides the branch, and then what does not.
    let branching = counted(
        "movsd xmm1,[rsi+rax]; mulsd xmm1,xmm1; comisd xmm1,xmm2; jb 2f; movsd xmm1,[rdx+rax]; addsd xmm0,xmm1; 2: nop",
    );
    assert_eq!((change(&branching, NoArithmetic), change(&branching, NoMemory)), ((1, 1), (1, 1)));
}

#[test]
fn a_counter_on_the_stack_stays_and_a_sum_there_is_split() {
    let code = &loops_of(
        "1: mov rcx,[rsp+8]; movsd xmm0,[rsp+16]; addsd xmm0,[rsi+rcx*8]; movsd [rsp+16],xmm0; \
         inc rcx; mov [rsp+8],rcx; mov rdx,[rsp+8]; cmp rdx,rdi; jl 1b",
    )[0];
    let control = "inc rcx; mov [rsp+8],rcx; mov rdx,[rsp+8]; cmp rdx,rdi";
    assert_eq!(variant(code, NoMemory), format!("mov rcx,[rsp+8]; movups xmm0,xmm15; addsd xmm0,xmm14; {control}"));
    assert!(variant(code, NoReduction).contains("addsd xmm0,[rsi+rcx*8]; movsd [400h],xmm0"));
}

#[test]
fn a_recurrence_is_no_reduction() {
    assert_eq!(change(&counted("mulsd xmm0,[rsi+rax]; addsd xmm0,xmm1; movsd [rdx+rax],xmm0"), NoReduction), (0, 0));
}

#[test]
fn without_a_spare_register_a_load_comes_from_the_cache_and_counts_as_kept() {
    let all: Vec<String> = (1..16).map(|number| format!("addsd xmm{number},xmm0")).collect();
    let code = counted(&format!("movsd xmm0,[rsi+rax]; {}", all.join(";")));
    assert!(variant(&code, NoMemory).starts_with("movsd xmm0,[400h]; addsd xmm1,xmm0"));
    assert_eq!(change(&code, NoMemory), (1, 1));
}

#[test]
fn a_loop_that_cannot_be_varied_soundly_says_why() {
    let cases = [
        ("call rbx", "a call in every pass"),
        ("mulsd xmm0,xmm0; comisd xmm0,xmm1; ja 9f; addsd xmm3,[rsi+rax]", "its exit depends on its arithmetic"),
        ("fadd QWORD PTR [rsi+rax]", "does not know: fadd"),
        ("lock inc QWORD PTR [rsi]", "does not know: lock inc"),
        ("vaddph zmm0,zmm0,[rsi+rax]", "does not know: vaddph"),
        ("mov rsi,[rsi]; addsd xmm0,xmm1", "on all that it loads"),
        ("mulsd xmm0,xmm1; cvttsd2si rcx,xmm0; inc DWORD PTR [rsi+rcx*4]", "on all of its arithmetic"),
        ("imul rcx,rcx", "no floating-point arithmetic"),
    ];
    for (body, reason) in cases {
        let said = changes(&loops_of(&format!("1: {body}; {COUNTING}; 9: nop"))[0], Kept).unwrap_err();
        assert!(said.contains(reason), "{body}: {said}");
    }
    let entered_within = loops_of(&format!("1: inc ecx; 2: addsd xmm0,[rsi+rax]; {COUNTING}; ret; jmp 2b"));
    assert!(changes(&entered_within[0], Kept).unwrap_err().contains("no room for a jump"));
}

#[test]
fn a_variant_leaves_out_the_branch_to_a_call_and_the_unchanged_loop_traps_there() {
    let root =
        "movsd xmm0,[rsi+rax]; mulsd xmm0,xmm2; ucomisd xmm1,xmm0; ja 8f; sqrtsd xmm0,xmm0; 7: movsd [rdx+rax],xmm0";
    let code = loops_of(&format!("1: {root}; {COUNTING}; ret; 8: push rax; call rbx; pop rax; jmp 7b")).remove(0);
    assert_eq!(change(&code, NoArithmetic), (2, 0));
    let has_branch = |variant| {
        let patch = patch(&code, (variant, Kept), BIAS, IMAGE).unwrap();
        let lines = listing(&patch.image[(patch.moved_loop.start - IMAGE) as usize..][..64], patch.moved_loop.start);
        lines.iter().any(|line| line.starts_with("ja "))
    };
    assert_eq!([Unchanged, NoArithmetic].map(has_branch), [true, false]);
}

#[test]
fn a_tape_frees_the_arithmetic_that_branches_and_addresses_depend_on_but_not_an_exit() {
    let filler = "addsd xmm5,[rdx+rax]; ".repeat(6);
    let bodies = [
        "movsd xmm0,[rsi+rax]; mulsd xmm0,xmm1; comisd xmm0,xmm2; jb 2f; addsd xmm3,xmm0; 2: nop",
        "movsd xmm0,[rsi+rax]; mulsd xmm0,xmm1; cvttsd2si ecx,xmm0; addsd xmm3,[rdx+rcx*8]",
        "vmulps ymm0,ymm1,[rsi+rax]; vcvttps2dq ymm0,ymm0; vmovd ecx,xmm0; vpextrd r8d,xmm0,1; add rcx,r8; vaddss xmm3,xmm3,[rdx+rcx*4]",
    ];
    for body in bodies {
        let code = counted(&format!("{filler}{body}"));
        let kept = |control| changes(&code, control).unwrap()[NoArithmetic as usize].kept;
        assert!(kept(Kept) > 0 && kept(Taped) == 0, "{body}");
        let patch = patch(&code, (NoArithmetic, Taped), BIAS, IMAGE).unwrap();
        assert_ne!(patch.first_jump, patch.jump);
    }
    let escaping = loops_of(&format!("1: {filler} mulsd xmm0,xmm0; comisd xmm0,xmm1; ja 9f; {COUNTING}; 9: nop"));
    assert!(changes(&escaping[0], Taped).unwrap_err().contains("its exit depends on its arithmetic"));
}

#[test]
fn the_code_shows_its_width_its_traffic_and_its_chains() {
    let described = |body: &str| Reading::of(&counted(body), Vec::new()).description();
    assert_eq!(
        described("vmovupd ymm0,[rsi+rax]; vfmadd231pd ymm1,ymm0,[rdx+rax]"),
        "256-bit vectors; 2 loads, 0 stores, 8 flops in 5 instructions; each pass waits for the sum or the extreme of the one before"
    );
    assert_eq!(
        described(
            "vgatherdps zmm0{k1},[rsi+zmm2*4]; vdivps zmm0,zmm3,zmm0; vmulss xmm4,xmm0,xmm0; vmovups [rdx+rax],zmm0"
        ),
        "50% scalar arithmetic, and 512-bit vectors; 1 load, 1 store, 17 flops, 1 gather, 1 division or root in 7 instructions"
    );
    assert!(
        described("fld QWORD PTR [rsi+rax]; fmul st,st(1); fstp QWORD PTR [rdx+rax]").starts_with("scalar arithmetic")
    );
    assert!(described("vmaxpd ymm0,ymm0,[rsi+rax]").starts_with("256-bit vectors; 1 load, 0 stores, 4 flops"));
    assert!(described("paddd xmm0,[rsi+rax]").starts_with("no floating-point arithmetic; 1 load"));
}

#[test]
fn only_innermost_loops_are_found_with_the_parts_that_lie_elsewhere() {
    let loops = loops_of(&format!(
        "3: xor eax,eax; jmp 2f; 1: addsd xmm0,[rsi+rax]; 2: test al,64; jnz 4f; 5: {COUNTING}; dec r8; jnz 3b; ret; \
         4: mulsd xmm0,xmm1; jmp 5b"
    ));
    assert_eq!(loops.len(), 1);
    assert_eq!(variant(&loops[0], Unchanged), "addsd xmm0,[rsi+rax]; test al,40h; mulsd xmm0,xmm1");
    assert_eq!(loops[0].address(), ADDRESS + 9);
}

#[test]
fn a_patch_counts_its_entries_and_gives_back_the_registers_that_it_borrows() {
    let code = counted("addsd xmm0,[rsi+rax]; mulsd xmm0,[rip+0x100]");
    let patch = patch(&code, (NoMemory, Kept), BIAS, IMAGE).unwrap();
    let after_loop = listing(&patch.image[(patch.moved_loop.end - IMAGE) as usize..][..256], patch.moved_loop.end);
    assert_eq!(after_loop[..2], ["movups xmm15,[140h]", "movups xmm14,[180h]"]);
    assert_eq!(after_loop[4], format!("jmp {:X}h", BIAS + ADDRESS + 22 - IMAGE));
    assert_eq!(
        after_loop[5..17].join("; "),
        "mov [18h],rcx; mov rcx,[0]; lea rcx,[rcx+1]; mov [0],rcx; mov rcx,[8]; lea rcx,[rcx+rax]; lea rcx,[rcx+rsi]; \
         lea rcx,[rcx+rdi]; mov [8],rcx; mov rcx,[18h]; movups [140h],xmm15; movups xmm15,[40h]"
    );
    assert_eq!((patch.jump_address, patch.original), (BIAS + ADDRESS, [0xf2, 0x0f, 0x58, 0x04, 0x06]));
    let constant = BIAS + ADDRESS + 13 + 0x100 - IMAGE;
    assert_eq!(variant(&code, Unchanged), format!("addsd xmm0,[rsi+rax]; mulsd xmm0,[{constant:X}h]"));
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_bytes_in_a_loop_give_a_patch_or_a_reason(body in prop::collection::vec(any::<u8>(), 0..24)) {
        let back = [0x75, 0u8.wrapping_sub(body.len() as u8 + 2)];
        for code in Loop::innermost(&[&body[..], &back].concat(), ADDRESS) {
            for (own, control) in Variant::ALL.into_iter().flat_map(|own| [(own, Kept), (own, Taped)]) {
                match patch(&code, (own, control), BIAS, IMAGE) {
                    Ok(patch) => prop_assert!(patch.moved_loop.end < IMAGE + IMAGE_BYTES && code.head_bytes.is_some()),
                    Err(reason) => prop_assert!(!reason.is_empty()),
                }
            }
        }
    }
}
