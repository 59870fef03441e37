//! Finds the lines of a block and the fields of each, fast.
//!
//! The text is taken a window at a time, and a vector pass finds every byte that is not a digit. No number is converted
//! here, because most never need to be. A line with anything but digits and colons is left to a slow parser.

use super::fields::{Digits, MARGIN, MAX_DIGITS, Text, WINDOW_BYTES};

/// One line of a block.
pub(super) enum Line<'a> {
    Plain(Digits<'a>),
    /// Without its line feed.
    Other(&'a [u8]),
}

pub(super) struct Splitter {
    /// Chosen at run time.
    split: fn(&mut Window),
    window: Box<Window>,
}

/// A field is what ends at a byte that is not a digit.
struct Window {
    /// Padded with digits.
    text: Text,
    length: usize,
    /// -1, and then where each field ends.
    ends: [u16; 1 + WINDOW_BYTES + 64],
    /// The fields that do not end at a colon, and how many there are.
    stops: [u16; WINDOW_BYTES + 1],
    stop_count: usize,
    /// Whether any field is empty or too long.
    has_misfits: bool,
}

impl Splitter {
    pub fn new() -> Self {
        let window =
            Window { text: [0; _], length: 0, ends: [u16::MAX; _], stops: [0; _], stop_count: 0, has_misfits: false };
        Self { split: best_split(), window: Box::new(window) }
    }

    /// Visits each line of `block`.
    #[inline(always)]
    pub fn lines<E>(&mut self, mut block: &[u8], mut visit: impl FnMut(Line) -> Result<(), E>) -> Result<(), E> {
        while !block.is_empty() {
            let window = &mut *self.window;
            window.length = block.len().min(WINDOW_BYTES);
            window.text[MARGIN..][..window.length].copy_from_slice(&block[..window.length]);
            window.text[MARGIN + window.length..].fill(b'0');
            (self.split)(window);
            let mut start = 0;
            let mut first_field = 0;
            let mut is_plain = true;
            for &stop in &window.stops[..window.stop_count] {
                let next_field = usize::from(stop) + 1;
                let ends = &window.ends[first_field..=next_field];
                let end = usize::from(window.ends[next_field]);
                if block[end] != b'\n' {
                    is_plain = false;
                    continue;
                }
                if is_plain && !(window.has_misfits && has_misfits(ends)) {
                    visit(Line::Plain(Digits { text: &window.text, ends }))?;
                } else {
                    visit(Line::Other(&block[start..end]))?;
                }
                start = end + 1;
                first_field = next_field;
                is_plain = true;
            }
            // No line ended in the window: it is longer than that, or the last and unterminated.
            if start == 0 {
                let end = memchr::memchr(b'\n', block).unwrap_or(block.len());
                visit(Line::Other(&block[..end]))?;
                start = block.len().min(end + 1);
            }
            block = &block[start..];
        }
        Ok(())
    }
}

#[inline(always)]
fn has_misfits(ends: &[u16]) -> bool {
    let lengths_less_one = ends[1..].iter().zip(ends).map(|(end, before)| end.wrapping_sub(*before).wrapping_sub(2));
    lengths_less_one.fold(0, u16::max) >= MAX_DIGITS
}

impl Window {
    /// `classify` gives a bit for each of 64 bytes that is not a digit, and one for each colon.
    #[inline(always)]
    fn split(&mut self, classify: impl Fn(&[u8; 64]) -> (u64, u64)) {
        let mut fields = 0;
        let mut stop_count = 0;
        let chunks = self.text[MARGIN..].as_chunks::<64>().0;
        for (index, chunk) in chunks.iter().take(self.length.div_ceil(64)).enumerate() {
            let (all, colons) = classify(chunk);
            // Writing a fixed number at a time, needed or not, keeps the branches of these two loops predictable.
            let mut stops = all & !colons;
            loop {
                for _ in 0..2 {
                    let earlier = all & stops.wrapping_sub(1) & !stops;
                    self.stops[stop_count.min(WINDOW_BYTES)] = fields as u16 + earlier.count_ones() as u16;
                    stop_count += usize::from(stops != 0);
                    stops &= stops.wrapping_sub(1);
                }
                if stops == 0 {
                    break;
                }
            }
            let mut rest = all;
            for group in self.ends[1 + fields % WINDOW_BYTES..][..64].as_chunks_mut::<16>().0 {
                for end in group {
                    *end = (index * 64) as u16 + rest.trailing_zeros() as u16;
                    rest &= rest.wrapping_sub(1);
                }
                if rest == 0 {
                    break;
                }
            }
            fields += all.count_ones() as usize;
        }
        self.stop_count = stop_count;
        self.has_misfits = has_misfits(&self.ends[..=fields]);
    }
}

/// Eight bytes at a time in ordinary registers, for any processor.
fn split_portably(window: &mut Window) {
    const HIGH: u64 = 0x8080_8080_8080_8080;
    const ONES: u64 = 0x0101_0101_0101_0101;
    const ZEROS: u64 = ONES * b'0' as u64;
    const COLONS: u64 = ONES * b':' as u64;
    /// Multiplying by it gathers the high bits of all bytes in the top byte.
    const GATHER: u64 = 0x0002_0408_1020_4081;
    // A bit for each byte that is greater than `limit`.
    let above = |bytes: u64, limit: u64| {
        let high_bits = (((bytes & !HIGH) + (0x7F - limit) * ONES) | bytes) & HIGH;
        high_bits.wrapping_mul(GATHER) >> 56
    };
    window.split(|chunk| {
        let words = chunk.as_chunks::<8>().0.iter().rev().map(|word| u64::from_le_bytes(*word));
        words.fold((0, 0), |(all, colons), word| {
            let non_digits = above(word ^ ZEROS, 9);
            let own_colons = above(word ^ COLONS, 0) ^ 0xFF;
            (all << 8 | non_digits, colons << 8 | own_colons)
        })
    });
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn split_with_avx2(window: &mut Window) {
    use std::arch::x86_64::*;
    window.split(|chunk| {
        let mut all = 0;
        let mut colons = 0;
        for at in [0, 32] {
            // SAFETY: 32 bytes are readable from there, and the load needs no alignment.
            let bytes = unsafe { _mm256_loadu_si256(chunk[at..].as_ptr().cast()) };
            // Moves the digits to the ten lowest signed values.
            let moved = _mm256_add_epi8(bytes, _mm256_set1_epi8((128 - b'0') as i8));
            let is_non_digit = _mm256_cmpgt_epi8(moved, _mm256_set1_epi8(i8::MIN + 9));
            all |= u64::from(_mm256_movemask_epi8(is_non_digit) as u32) << at;
            let is_colon = _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b':' as i8));
            colons |= u64::from(_mm256_movemask_epi8(is_colon) as u32) << at;
        }
        (all, colons)
    });
}

fn best_split() -> fn(&mut Window) {
    #[cfg(target_arch = "x86_64")]
    if crate::runtime::vector::has_avx2() {
        // SAFETY: the processor has the features, as was just checked.
        return |window| unsafe { split_with_avx2(window) };
    }
    split_portably
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::fields::{Fields, parse_slowly};
    use super::*;

    fn split(mut splitter: Splitter, text: &[u8]) -> Vec<Option<Vec<u64>>> {
        let mut lines = Vec::new();
        let visited = splitter.lines::<()>(text, |line| {
            lines.push(match line {
                Line::Plain(digits) => Some((0..digits.count()).map(|field| digits.number(field)).collect()),
                Line::Other(text) => slowly(text),
            });
            Ok(())
        });
        visited.map(|()| lines).unwrap()
    }

    fn slowly(line: &[u8]) -> Option<Vec<u64>> {
        let mut numbers = Vec::new();
        parse_slowly(line, &mut numbers).ok().map(|()| numbers)
    }

    proptest! {
        #![proptest_config(crate::seeded(64))]
        #[test]
        fn vector_and_portable_paths_equal_the_scalar_one(
            lines in prop::collection::vec(prop_oneof![
                20 => "[0-9]{1,17}(:[0-9]{1,10}){0,30}",
                2 => "[0-9:/; \r°-]{0,40}",
                1 => "1(:7){4090,4100}",
            ], 0..120),
        ) {
            let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
            let expected: Vec<_> = lines.iter().map(|line| slowly(line.as_bytes())).collect();
            prop_assert_eq!(&split(Splitter::new(), text.as_bytes()), &expected);
            prop_assert_eq!(&split(Splitter { split: split_portably, ..Splitter::new() }, text.as_bytes()), &expected);
        }
    }
}
