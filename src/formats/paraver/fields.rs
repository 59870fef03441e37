//! Splits lines into numbers, fast.
//!
//! A vector pass finds every byte that is not a digit. Each number is then converted from one or two 8-byte loads,
//! with no loop over its digits. A line with anything but digits and colons is left to [`parse_slowly`].

const WINDOW_BYTES: usize = 16 << 10;

/// One line of a block.
#[derive(Debug, PartialEq)]
pub(super) enum Line<'a> {
    Numbers(&'a [u64]),
    /// Without its line feed.
    Other(&'a [u8]),
}

pub(super) struct Splitter {
    /// Gives a bit for each byte that is not a digit. Chosen at run time.
    find: fn(&[u8], &mut Positions) -> usize,
    positions: Box<Positions>,
    numbers: Box<[u64; MAX_FAST_FIELDS]>,
}

type Positions = [u16; WINDOW_BYTES + 64];
const MAX_FAST_FIELDS: usize = 256;

impl Splitter {
    pub fn new() -> Self {
        Self { find: best_finder(), positions: Box::new([0; _]), numbers: Box::new([0; _]) }
    }

    /// Visits each line of `block`, which ends with a line feed.
    #[inline]
    pub fn lines<E>(&mut self, block: &[u8], mut visit: impl FnMut(Line) -> Result<(), E>) -> Result<(), E> {
        let mut start = 0;
        while start < block.len() {
            // The loads reach 16 bytes back, so the first lines of a block take the slow way.
            if start >= 16 {
                let window = &block[start - 16..block.len().min(start + WINDOW_BYTES)];
                let consumed = self.window(window, &mut visit)?;
                start += consumed;
                if consumed > 0 {
                    continue;
                }
            }
            let end = memchr::memchr(b'\n', &block[start..]).map_or(block.len(), |length| start + length);
            visit(Line::Other(&block[start..end]))?;
            start = end + 1;
        }
        Ok(())
    }

    /// Visits the lines that end within `padded[16..]`, and returns their total length.
    #[inline]
    fn window<E>(&mut self, padded: &[u8], visit: &mut impl FnMut(Line) -> Result<(), E>) -> Result<usize, E> {
        let text = &padded[16..];
        let found = (self.find)(text, &mut self.positions);
        let (mut line_start, mut field_start, mut fields, mut is_plain) = (0, 0, 0, true);
        for &position in &self.positions[..found] {
            let end = usize::from(position);
            let Some((before, &[separator])) =
                padded.get(end..end + 17).and_then(|bytes| bytes.split_first_chunk::<16>())
            else {
                break;
            };
            let length = end - field_start;
            let both = u128::from_le_bytes(*before);
            let mut number = 0;
            if length.wrapping_sub(1) < 8 {
                number = last_digits((both >> 64) as u64, length);
            } else if length.wrapping_sub(9) < 8 {
                number = last_digits(both as u64, length - 8) * 100_000_000 + last_digits((both >> 64) as u64, 8);
            } else {
                is_plain = false;
            }
            self.numbers[fields % MAX_FAST_FIELDS] = number;
            fields += 1;
            field_start = end + 1;
            if separator == b':' {
                continue;
            }
            if separator != b'\n' {
                is_plain = false;
                continue;
            }
            visit(match self.numbers.get(..fields) {
                Some(numbers) if is_plain => Line::Numbers(numbers),
                _ => Line::Other(&text[line_start..end]),
            })?;
            (line_start, fields, is_plain) = (field_start, 0, true);
        }
        Ok(line_start)
    }
}

/// The number in the last `length` (1 to 8) of eight bytes of text.
#[inline(always)]
fn last_digits(text: u64, length: usize) -> u64 {
    let digits = text & (0x0F0F_0F0F_0F0F_0F0F << (64 - 8 * length));
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Lists where `text` has no digit, given a function that says so for 64 bytes at once.
#[inline(always)]
fn find_with(text: &[u8], positions: &mut Positions, non_digits: impl Fn(&[u8; 64]) -> u64) -> usize {
    let (chunks, tail) = text.as_chunks::<64>();
    let mut last = [b'0'; 64];
    last[..tail.len()].copy_from_slice(tail);
    let mut found = 0;
    for (index, chunk) in chunks.iter().chain([&last]).enumerate() {
        let mut mask = non_digits(chunk);
        let count = mask.count_ones() as usize;
        let Some(slots) = positions[found..].first_chunk_mut::<64>() else { break };
        // Writing sixteen at a time, needed or not, keeps this loop's branch predictable.
        for group in slots.as_chunks_mut::<16>().0 {
            for slot in group {
                *slot = (index * 64) as u16 + mask.trailing_zeros() as u16;
                mask &= mask.wrapping_sub(1);
            }
            if mask == 0 {
                break;
            }
        }
        found += count;
    }
    found
}

/// Eight bytes at a time in ordinary registers, for any processor.
fn find_portably(text: &[u8], positions: &mut Positions) -> usize {
    const HIGH: u64 = 0x8080_8080_8080_8080;
    find_with(text, positions, |chunk| {
        chunk.as_chunks::<8>().0.iter().rev().fold(0, |mask, word| {
            let offsets = u64::from_le_bytes(*word) ^ 0x3030_3030_3030_3030;
            let above_nine = (((offsets & !HIGH) + 0x7676_7676_7676_7676) | offsets) & HIGH;
            mask << 8 | above_nine.wrapping_mul(0x0002_0408_1020_4081) >> 56
        })
    })
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,popcnt")]
fn find_with_avx2(text: &[u8], positions: &mut Positions) -> usize {
    use std::arch::x86_64::*;
    find_with(text, positions, |chunk| {
        chunk.as_chunks::<32>().0.iter().rev().fold(0, |mask, half| {
            // SAFETY: `half` is 32 readable bytes, and the load needs no alignment.
            let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
            // Moves the digits to the ten lowest signed values.
            let moved = _mm256_add_epi8(bytes, _mm256_set1_epi8((128 - b'0') as i8));
            mask << 32 | u64::from(_mm256_movemask_epi8(_mm256_cmpgt_epi8(moved, _mm256_set1_epi8(-119))) as u32)
        })
    })
}

fn best_finder() -> fn(&[u8], &mut Positions) -> usize {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2") && is_x86_feature_detected!("bmi1") && is_x86_feature_detected!("popcnt") {
        // SAFETY: the processor has the features, as was just checked.
        return |text, positions| unsafe { find_with_avx2(text, positions) };
    }
    find_portably
}

/// Reads numbers between colons, with spaces around them, up to 64 bits, and negative ones as two's complement.
pub(super) fn parse_slowly(line: &[u8], numbers: &mut Vec<u64>) -> Result<(), String> {
    numbers.clear();
    for field in line.split(|&byte| byte == b':').map(<[u8]>::trim_ascii) {
        let text = std::str::from_utf8(field).unwrap_or_default();
        let Some(number) = text.parse().ok().or_else(|| text.parse::<i64>().ok().map(|n| n as u64)) else {
            let shown = field[..field.len().min(40)].escape_ascii();
            return Err(format!("field {} is '{shown}', which is not a 64-bit integer", numbers.len() + 1));
        };
        numbers.push(number);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn split(mut splitter: Splitter, text: &[u8]) -> Vec<Option<Vec<u64>>> {
        let mut lines = Vec::new();
        let visited = splitter.lines::<()>(text, |line| {
            lines.push(match line {
                Line::Numbers(numbers) => Some(numbers.to_vec()),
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
                1 => "1(:7){250,260}",
            ], 0..200),
        ) {
            let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
            let expected: Vec<_> = lines.iter().map(|line| slowly(line.as_bytes())).collect();
            prop_assert_eq!(&split(Splitter::new(), text.as_bytes()), &expected);
            prop_assert_eq!(&split(Splitter { find: find_portably, ..Splitter::new() }, text.as_bytes()), &expected);
        }
    }
}
