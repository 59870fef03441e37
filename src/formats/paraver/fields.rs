//! Splits lines into numbers, fast.
//!
//! The text is taken a window at a time. A vector pass finds every byte that is not a digit. A second pass converts
//! four numbers at a time, each from one 8-byte load, with no branch. A line with anything but digits and
//! colons is left to [`parse_slowly`].

const WINDOW_BYTES: usize = 8 << 10;
/// Room around the window, so that no load or store near its ends needs a check.
const MARGIN: usize = 64;

/// One line of a block.
#[derive(Debug, PartialEq)]
pub(super) enum Line<'a> {
    Numbers(&'a [u64]),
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
    /// The window, after a margin, and padded with digits.
    text: [u8; MARGIN + WINDOW_BYTES],
    length: usize,
    /// Where each field ends.
    ends: [u16; WINDOW_BYTES + MARGIN],
    numbers: [u64; WINDOW_BYTES],
    /// The fields that do not end at a colon.
    stops: Vec<u16>,
    /// The fields that are empty, or too long to be converted here.
    misfits: Vec<u16>,
    /// The number of a group of four fields, above a bit for each that is not 1 to 8 digits long.
    irregular: [u16; WINDOW_BYTES],
}

impl Splitter {
    pub fn new() -> Self {
        let (stops, misfits) = Default::default();
        let window =
            Window { text: [0; _], length: 0, ends: [0; _], numbers: [0; _], stops, misfits, irregular: [0; _] };
        Self { split: best_split(), window: Box::new(window) }
    }

    /// Visits each line of `block`.
    #[inline]
    pub fn lines<E>(&mut self, mut block: &[u8], mut visit: impl FnMut(Line) -> Result<(), E>) -> Result<(), E> {
        while !block.is_empty() {
            let window = &mut *self.window;
            window.length = block.len().min(WINDOW_BYTES);
            window.text[MARGIN..][..window.length].copy_from_slice(&block[..window.length]);
            window.text[MARGIN + window.length..].fill(b'0');
            (self.split)(window);
            let (mut start, mut first_field, mut is_plain, mut misfits) = (0, 0, true, window.misfits.as_slice());
            for &stop in &window.stops {
                let end = usize::from(window.ends[usize::from(stop)]);
                while misfits.first().is_some_and(|&misfit| misfit <= stop) {
                    (misfits, is_plain) = (&misfits[1..], false);
                }
                if block[end] != b'\n' {
                    is_plain = false;
                    continue;
                }
                let fields = &window.numbers[first_field..=usize::from(stop)];
                visit(if is_plain { Line::Numbers(fields) } else { Line::Other(&block[start..end]) })?;
                (start, first_field, is_plain) = (end + 1, usize::from(stop) + 1, true);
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

impl Window {
    /// `classify` gives a bit for each of 64 bytes that is not a digit, and one for each colon. `convert` gives the
    /// [`last_digits`] of four words, and a bit for each length that is not 1 to 8.
    #[inline(always)]
    fn split(
        &mut self,
        classify: impl Fn(&[u8; 64]) -> (u64, u64),
        convert: impl Fn([u64; 4], [u16; 4]) -> ([u64; 4], u16),
    ) {
        self.stops.clear();
        let mut fields = 0;
        for (index, chunk) in self.text[MARGIN..].as_chunks::<64>().0.iter().take(self.length.div_ceil(64)).enumerate()
        {
            let (all, colons) = classify(chunk);
            let mut stops = all & !colons;
            while stops != 0 {
                self.stops.push((fields + (all & (stops - 1) & !stops).count_ones() as usize) as u16);
                stops &= stops - 1;
            }
            // Writing sixteen at a time, needed or not, keeps this loop's branch predictable.
            let mut rest = all;
            for group in self.ends[fields % WINDOW_BYTES..][..64].as_chunks_mut::<16>().0 {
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
        let (mut long, mut before) = (0, u16::MAX);
        let groups = self.ends.as_chunks::<4>().0.iter().zip(self.numbers.as_chunks_mut::<4>().0);
        for (index, (ends, numbers)) in groups.take(fields.div_ceil(4)).enumerate() {
            let starts = [std::mem::replace(&mut before, ends[3]), ends[0], ends[1], ends[2]];
            let words = ends.map(|end| word_before(&self.text, MARGIN + usize::from(end) % WINDOW_BYTES));
            let irregular;
            (*numbers, irregular) =
                convert(words, std::array::from_fn(|lane| ends[lane].wrapping_sub(starts[lane]).wrapping_sub(1)));
            self.irregular[long % WINDOW_BYTES] = (index as u16) << 4 | irregular;
            long += usize::from(irregular != 0);
        }
        self.misfits.clear();
        for &group in &self.irregular[..long] {
            let mut lanes = group & 15;
            while lanes != 0 {
                let field = usize::from(group >> 4) * 4 + lanes.trailing_zeros() as usize;
                lanes &= lanes - 1;
                let start = field.checked_sub(1).map_or(0, |before| usize::from(self.ends[before]) + 1);
                let end = usize::from(self.ends[field]);
                if let length @ 9..=16 = end.wrapping_sub(start) {
                    let high = last_digits(word_before(&self.text, MARGIN + end - 8), length as u16 - 8);
                    self.numbers[field] += high * 100_000_000;
                } else {
                    self.misfits.push(field as u16);
                }
            }
        }
    }
}

#[inline(always)]
fn word_before(text: &[u8], end: usize) -> u64 {
    text[end - 8..].first_chunk().map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

const LOW_NIBBLES: u64 = 0x0F0F_0F0F_0F0F_0F0F;

/// The number in the last `length` of eight bytes of text, or in all eight if `length` is more.
#[inline(always)]
fn last_digits(text: u64, length: u16) -> u64 {
    let digits = text & LOW_NIBBLES.wrapping_shl(64 - 8 * u32::from(length.min(8)));
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// Eight bytes at a time in ordinary registers, for any processor.
fn split_portably(window: &mut Window) {
    const HIGH: u64 = 0x8080_8080_8080_8080;
    const ONES: u64 = 0x0101_0101_0101_0101;
    // A bit for each byte that is greater than `limit`.
    let above = |bytes: u64, limit: u64| {
        ((((bytes & !HIGH) + (0x7F - limit) * ONES) | bytes) & HIGH).wrapping_mul(0x0002_0408_1020_4081) >> 56
    };
    let convert = |words: [u64; 4], lengths: [u16; 4]| {
        let irregular = lengths.iter().rev().fold(0, |bits, length| bits << 1 | u16::from(length.wrapping_sub(1) >= 8));
        (std::array::from_fn(|lane| last_digits(words[lane], lengths[lane])), irregular)
    };
    let classify = |chunk: &[u8; 64]| {
        chunk.as_chunks::<8>().0.iter().rev().map(|word| u64::from_le_bytes(*word)).fold(
            (0, 0),
            |(all, colons), word| {
                (all << 8 | above(word ^ (ONES * 0x30), 9), colons << 8 | above(word ^ (ONES * 0x3A), 0) ^ 0xFF)
            },
        )
    };
    window.split(classify, convert);
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
fn split_with_avx2(window: &mut Window) {
    use std::arch::x86_64::*;
    use std::mem::transmute;
    let convert = |words: [u64; 4], lengths: [u16; 4]| {
        // SAFETY: these types have the same sizes, and any bits are a value of each.
        let (words, lengths) = unsafe { (transmute::<[u64; 4], __m256i>(words), transmute::<[u16; 4], i64>(lengths)) };
        let lengths = _mm256_cvtepu16_epi64(_mm_cvtsi64_si128(lengths));
        let unused_bits = _mm256_subs_epu16(
            _mm256_set1_epi64x(64),
            _mm256_slli_epi64::<3>(_mm256_min_epu16(lengths, _mm256_set1_epi64x(8))),
        );
        let digits = _mm256_and_si256(words, _mm256_sllv_epi64(_mm256_set1_epi64x(LOW_NIBBLES as i64), unused_bits));
        let pairs = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
        let fours = _mm256_madd_epi16(pairs, _mm256_set1_epi32(1 << 16 | 100));
        let numbers =
            _mm256_add_epi64(_mm256_mul_epu32(fours, _mm256_set1_epi64x(10_000)), _mm256_srli_epi64::<32>(fours));
        let is_long = _mm256_cmpgt_epi64(lengths, _mm256_set1_epi64x(8));
        let irregular = _mm256_or_si256(is_long, _mm256_cmpeq_epi64(lengths, _mm256_setzero_si256()));
        // SAFETY: as above.
        (unsafe { transmute::<__m256i, [u64; 4]>(numbers) }, _mm256_movemask_pd(_mm256_castsi256_pd(irregular)) as u16)
    };
    let classify = |chunk: &[u8; 64]| {
        chunk.as_chunks::<32>().0.iter().rev().fold((0, 0), |(all, colons), half| {
            // SAFETY: `half` is 32 readable bytes, and the load needs no alignment.
            let bytes = unsafe { _mm256_loadu_si256(half.as_ptr().cast()) };
            // Moves the digits to the ten lowest signed values.
            let moved = _mm256_add_epi8(bytes, _mm256_set1_epi8((128 - b'0') as i8));
            let is_other = _mm256_movemask_epi8(_mm256_cmpgt_epi8(moved, _mm256_set1_epi8(-119)));
            let is_colon = _mm256_movemask_epi8(_mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(b':' as i8)));
            (all << 32 | u64::from(is_other as u32), colons << 32 | u64::from(is_colon as u32))
        })
    };
    window.split(classify, convert);
}

fn best_split() -> fn(&mut Window) {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
        && is_x86_feature_detected!("popcnt")
    {
        // SAFETY: the processor has the features, as was just checked.
        return |window| unsafe { split_with_avx2(window) };
    }
    split_portably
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
