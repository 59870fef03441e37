//! The numbers of a line, converted when they are asked for.

use std::ops::Range;

use crate::model::hash;

pub(super) const WINDOW_BYTES: usize = 8 << 10;
/// Room before the window, so that no load near its start needs a check.
pub(super) const MARGIN: usize = 64;
pub(super) const MAX_DIGITS: u16 = 16;
/// From the colon before a field to its end, for one digit and for the eight of Extrae's event types.
const DIGIT_SPAN: u16 = 2;
const TYPE_SPAN: u16 = 9;

pub(super) type Text = [u8; MARGIN + WINDOW_BYTES];

pub(super) trait Fields {
    fn count(&self) -> usize;

    fn number(&self, field: usize) -> u64;

    /// The same, but faster where the field is nearly always one digit.
    fn digit(&self, field: usize) -> u64 {
        self.number(field)
    }

    /// The key of the event type in this field, if the line has such a field. Equal keys stand for equal types.
    fn key(&self, field: usize) -> Option<u64>;

    /// Reads the values of the events from `field` on, if their types have these keys. It may also decline.
    fn values(&self, _field: usize, _keys: &[u64], _values: &mut [u64]) -> bool {
        false
    }

    /// A hash of these fields.
    fn digest(&self, fields: Range<usize>) -> u64;
}

/// A line of fields that each have 1 to [`MAX_DIGITS`] digits.
pub(super) struct Digits<'a> {
    pub text: &'a Text,
    /// Where the field before the first ends, and then each field.
    pub ends: &'a [u16],
}

impl Digits<'_> {
    /// The eight bytes that end `back` bytes before `end`.
    #[inline(always)]
    fn word(&self, end: u16, back: usize) -> u64 {
        let bytes = self.text[MARGIN + usize::from(end) % WINDOW_BYTES - back - 8..].first_chunk();
        bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes))
    }

    #[inline(always)]
    fn between(&self, before: u16, end: u16) -> u64 {
        match end.wrapping_sub(before).wrapping_sub(1) {
            length @ ..=8 => last_digits(self.word(end, 0), length),
            length => last_digits(self.word(end, 8), length - 8) * 100_000_000 + last_digits(self.word(end, 0), 8),
        }
    }
}

/// The number in the last `length` of eight bytes of text.
#[inline(always)]
fn last_digits(text: u64, length: u16) -> u64 {
    let digits = text & 0x0F0F_0F0F_0F0F_0F0F_u64.wrapping_shl(u32::from(length).wrapping_neg().wrapping_mul(8));
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00FF_00FF_00FF_00FF;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_FFFF_0000_FFFF;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

impl Fields for Digits<'_> {
    #[inline(always)]
    fn count(&self) -> usize {
        self.ends.len() - 1
    }

    #[inline(always)]
    fn number(&self, field: usize) -> u64 {
        self.between(self.ends[field], self.ends[field + 1])
    }

    #[inline(always)]
    fn digit(&self, field: usize) -> u64 {
        let before = self.ends[field];
        let end = self.ends[field + 1];
        if end.wrapping_sub(before) == DIGIT_SPAN { self.word(end, 0) >> 56 & 15 } else { self.between(before, end) }
    }

    /// Extrae's types have eight digits, whose text is their key. As a word it is above any number of 16 digits.
    #[inline(always)]
    fn key(&self, field: usize) -> Option<u64> {
        let &[before, end] = self.ends.get(field..)?.first_chunk()?;
        Some(if end.wrapping_sub(before) == TYPE_SPAN { self.word(end, 0) } else { self.between(before, end) })
    }

    #[inline(always)]
    fn values(&self, field: usize, keys: &[u64], values: &mut [u64]) -> bool {
        let Some(([first], ends)) = self.ends.get(field..=field + 2 * keys.len()).and_then(<[u16]>::split_first_chunk)
        else {
            return false;
        };
        let mut before = *first;
        let mut differences = 0;
        for ((&[middle, end], key), value) in ends.as_chunks().0.iter().zip(keys).zip(values) {
            let other_text = self.word(middle, 0) ^ key;
            let other_length = middle.wrapping_sub(before) ^ TYPE_SPAN;
            differences |= other_text | u64::from(other_length);
            *value = self.between(middle, end);
            before = end;
        }
        differences == 0
    }

    #[inline(always)]
    fn digest(&self, fields: Range<usize>) -> u64 {
        let start = self.ends[fields.start].wrapping_add(1);
        let end = self.ends[fields.end];
        xxhash_rust::xxh3::xxh3_64(&self.text[MARGIN..][usize::from(start)..usize::from(end)])
    }
}

/// What [`parse_slowly`] gave.
impl Fields for Vec<u64> {
    fn count(&self) -> usize {
        self.len()
    }

    fn number(&self, field: usize) -> u64 {
        self[field]
    }

    /// No type that is read has more than [`MAX_DIGITS`], so those share the key of the type 0, which is not read either.
    fn key(&self, field: usize) -> Option<u64> {
        self.get(field).map(|&event_type| if event_type < 10u64.pow(MAX_DIGITS.into()) { event_type } else { 0 })
    }

    fn digest(&self, fields: Range<usize>) -> u64 {
        self[fields].iter().copied().fold(0, hash::add)
    }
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
