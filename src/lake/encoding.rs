//! Parquet's run-length, bit-packed and delta encodings, a page at a time.

use crate::runtime::vector;

/// A value of this many bits fits a 64-bit word, beside the 7 bits at most that wait from the value before it.
const MAX_NARROW_BITS: u32 = 56;
/// The deltas that share a least delta.
const BLOCK: usize = 256;
/// The deltas that share a width.
const MINIBLOCK: usize = 64;
const MINIBLOCKS_PER_BLOCK: usize = BLOCK / MINIBLOCK;

/// Appends the low `width` bits of each value, whose other bits are 0. The last byte is padded.
#[inline(always)]
fn bit_pack(out: &mut Vec<u8>, values: impl ExactSizeIterator<Item = u64>, width: u32) {
    let start = out.len();
    let length = (values.len() * width as usize).div_ceil(8);
    // The last step stores a whole word too.
    out.resize(start + length + size_of::<u128>(), 0);
    let bytes = &mut out[start..];
    let mut at = 0;
    let mut bits = 0u32;
    if width <= MAX_NARROW_BITS {
        // Each step stores a whole word and keeps only what is complete, which needs no branch.
        let mut word = 0u64;
        for value in values {
            word |= value << bits;
            bits += width;
            bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
            at += bits as usize / 8;
            word >>= bits & !7;
            bits &= 7;
        }
    } else {
        let mut word = 0u128;
        for value in values {
            word |= u128::from(value) << bits;
            bits += width;
            bytes[at..at + 16].copy_from_slice(&word.to_le_bytes());
            at += bits as usize / 8;
            word >>= bits & !7;
            bits &= 7;
        }
    }
    out.truncate(start + length);
}

fn varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

fn zigzag(out: &mut Vec<u8>, value: i64) {
    varint(out, (value << 1 ^ value >> 63) as u64);
}

/// The header of one value that stands for `count` equal ones.
fn start_repeated_run(out: &mut Vec<u8>, count: usize) {
    varint(out, (count << 1) as u64);
}

/// The header of bit-packed values, in `groups` of eight.
fn start_packed_run(out: &mut Vec<u8>, groups: usize) {
    varint(out, (groups << 1 | 1) as u64);
}

/// The definition levels of `rows` rows, from an Arrow validity bitmap if any is NULL.
pub(super) fn levels(out: &mut Vec<u8>, rows: usize, validity: Option<&[u8]>) {
    let mut run = Vec::new();
    match validity {
        Some(bits) => {
            start_packed_run(&mut run, rows.div_ceil(8));
            run.extend_from_slice(&bits[..rows.div_ceil(8)]);
        }
        None => {
            start_repeated_run(&mut run, rows);
            run.push(1);
        }
    }
    out.extend((run.len() as u32).to_le_bytes());
    out.extend(run);
}

/// Indices into a dictionary of `entries` values, as `RLE_DICTIONARY` has them.
pub(super) fn indices(out: &mut Vec<u8>, indices: &[u32], entries: usize) {
    let width = (entries.max(2) - 1).ilog2() + 1;
    out.push(width as u8);
    let Some(&first) = indices.first() else { return };
    if indices.iter().fold(0, |differs, &index| differs | (index ^ first)) == 0 {
        start_repeated_run(out, indices.len());
        out.extend(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
        return;
    }
    let groups = indices.len().div_ceil(8);
    start_packed_run(out, groups);
    let end = out.len() + groups * width as usize;
    let (whole, rest) = if 8 * width <= MAX_NARROW_BITS { indices.as_chunks::<8>() } else { (&[][..], indices) };
    // Eight narrow indices are a whole number of bytes, and go as one value.
    let join = |group: &[u32; 8]| group.iter().rev().fold(0, |word, &index| word << width | u64::from(index));
    vector::widest(
        #[inline(always)]
        || {
            bit_pack(out, whole.iter().map(join), 8 * width);
            bit_pack(out, rest.iter().map(|&index| u64::from(index)), width);
        },
    );
    out.resize(end, 0);
}

/// `DELTA_BINARY_PACKED`, in blocks of 256 values and four miniblocks.
#[inline(always)]
pub(super) fn deltas(out: &mut Vec<u8>, values: &[i64]) {
    varint(out, BLOCK as u64);
    varint(out, MINIBLOCKS_PER_BLOCK as u64);
    varint(out, values.len() as u64);
    zigzag(out, values.first().copied().unwrap_or(0));
    let after_first = values.get(1..).unwrap_or_default();
    let mut deltas = [0i64; BLOCK];
    for (before, block) in values.chunks(BLOCK).zip(after_first.chunks(BLOCK)) {
        for (delta, (value, before)) in deltas.iter_mut().zip(block.iter().zip(before)) {
            *delta = value.wrapping_sub(*before);
        }
        let least = deltas[..block.len()].iter().copied().fold(i64::MAX, i64::min);
        deltas[block.len()..].fill(least);
        for delta in &mut deltas {
            *delta = delta.wrapping_sub(least);
        }
        zigzag(out, least);
        let (miniblocks, _) = deltas.as_chunks::<MINIBLOCK>();
        let widths: [u8; MINIBLOCKS_PER_BLOCK] = std::array::from_fn(|index| bit_width(&miniblocks[index]));
        out.extend(widths);
        for (miniblock, width) in miniblocks.iter().zip(widths).filter(|(_, width)| *width > 0) {
            pack_miniblock(out, miniblock, u32::from(width));
        }
    }
}

/// The bits that the widest delta needs.
#[inline(always)]
fn bit_width(miniblock: &[i64; MINIBLOCK]) -> u8 {
    let all_bits = miniblock.iter().fold(0i64, |all, delta| all | delta);
    (i64::BITS - all_bits.leading_zeros()) as u8
}

#[inline(always)]
fn pack_miniblock(out: &mut Vec<u8>, miniblock: &[i64; MINIBLOCK], width: u32) {
    if 2 * width <= MAX_NARROW_BITS {
        // Two narrow deltas go as one value, which halves the steps.
        let (pairs, _) = miniblock.as_chunks::<2>();
        let join = |&[low, high]: &[i64; 2]| (high << width | low) as u64;
        bit_pack(out, pairs.iter().map(join), 2 * width);
    } else {
        bit_pack(out, miniblock.iter().map(|&delta| delta as u64), width);
    }
}
