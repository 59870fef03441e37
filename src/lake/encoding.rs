//! Parquet's run-length, bit-packed and delta encodings, a page at a time.

use crate::runtime::vector;

/// Appends the low `width` bits of each value, whose other bits are 0. The last byte is padded.
#[inline(always)]
fn bit_pack(out: &mut Vec<u8>, values: impl ExactSizeIterator<Item = u64>, width: u32) {
    let (start, length) = (out.len(), (values.len() * width as usize).div_ceil(8));
    out.resize(start + length + 16, 0);
    let (bytes, mut at) = (&mut out[start..], 0);
    if width <= 56 {
        // Each step stores a whole word and keeps only what is complete, which needs no branch.
        let (mut word, mut bits) = (0u64, 0);
        for value in values {
            word |= value << bits;
            bits += width;
            bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
            (at, word, bits) = (at + bits as usize / 8, word >> (bits & !7), bits & 7);
        }
    } else {
        let (mut word, mut bits) = (0u128, 0);
        for value in values {
            word |= u128::from(value) << bits;
            bits += width;
            bytes[at..at + 16].copy_from_slice(&word.to_le_bytes());
            (at, word, bits) = (at + bits as usize / 8, word >> (bits & !7), bits & 7);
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

/// The definition levels of `rows` rows, from an Arrow validity bitmap if any is NULL.
pub(super) fn levels(out: &mut Vec<u8>, rows: usize, validity: Option<&[u8]>) {
    let mut run = Vec::new();
    match validity {
        Some(bits) => {
            varint(&mut run, (rows.div_ceil(8) << 1 | 1) as u64);
            run.extend_from_slice(&bits[..rows.div_ceil(8)]);
        }
        None => {
            varint(&mut run, (rows << 1) as u64);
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
        varint(out, (indices.len() << 1) as u64);
        out.extend(&first.to_le_bytes()[..width.div_ceil(8) as usize]);
        return;
    }
    let groups = indices.len().div_ceil(8);
    varint(out, (groups << 1 | 1) as u64);
    let end = out.len() + groups * width as usize;
    let (whole, rest) = if width <= 7 { indices.as_chunks::<8>() } else { (&[][..], indices) };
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
    const BLOCK: usize = 256;
    const MINIBLOCK: usize = 64;
    [BLOCK, BLOCK / MINIBLOCK, values.len()].into_iter().for_each(|number| varint(out, number as u64));
    zigzag(out, values.first().copied().unwrap_or(0));
    let mut deltas = [0i64; BLOCK];
    for (before, block) in values.chunks(BLOCK).zip(values.get(1..).unwrap_or_default().chunks(BLOCK)) {
        deltas
            .iter_mut()
            .zip(block.iter().zip(before))
            .for_each(|(delta, (value, before))| *delta = value.wrapping_sub(*before));
        let least = deltas[..block.len()].iter().copied().fold(i64::MAX, i64::min);
        deltas[block.len()..].fill(least);
        deltas.iter_mut().for_each(|delta| *delta = delta.wrapping_sub(least));
        zigzag(out, least);
        let miniblocks = deltas.as_chunks::<MINIBLOCK>().0;
        let widths: [u8; 4] =
            std::array::from_fn(|i| 64 - miniblocks[i].iter().fold(0, |all, delta| all | delta).leading_zeros() as u8);
        out.extend(widths);
        for (miniblock, width) in miniblocks.iter().zip(widths).filter(|(_, width)| *width > 0) {
            let (width, join) = (u32::from(width), |&[low, high]: &[i64; 2]| (high << width | low) as u64);
            if width <= 28 {
                bit_pack(out, miniblock.as_chunks().0.iter().map(join), 2 * width)
            } else {
                bit_pack(out, miniblock.iter().map(|&delta| delta as u64), width)
            }
        }
    }
}
