//! OTF2's values, in either byte order.

pub(super) const LITTLE_ENDIAN: u8 = 0x42;
pub(super) const BIG_ENDIAN: u8 = 0x23;
/// What a compressed integer of all ones reads as, whatever its width.
pub(super) const UNDEFINED: u64 = u64::MAX;
/// In place of a compressed integer's length, it stands for [`UNDEFINED`].
pub(super) const ALL_ONES: u8 = 0xFF;

/// Reads fields in turn. Past the end it gives zeros and remembers, so a record is checked once and not at every field.
#[derive(Clone, Copy)]
pub(super) struct Fields<'a> {
    pub bytes: &'a [u8],
    pub is_big_endian: bool,
    pub ran_out: bool,
}

impl<'a> Fields<'a> {
    pub fn new(bytes: &'a [u8], is_big_endian: bool) -> Self {
        Self { bytes, is_big_endian, ran_out: false }
    }

    #[inline]
    pub fn take(&mut self, length: usize) -> &'a [u8] {
        let (taken, rest) = self.bytes.split_at_checked(length).unwrap_or_else(|| {
            self.ran_out = true;
            (&[], &[])
        });
        self.bytes = rest;
        taken
    }

    #[inline]
    pub fn byte(&mut self) -> u8 {
        self.take(1).first().copied().unwrap_or(0)
    }

    /// An integer of up to eight bytes.
    #[inline]
    pub fn fixed(&mut self, length: usize) -> u64 {
        if let (Some(word), false, 1..=8) = (self.bytes.first_chunk::<8>(), self.is_big_endian, length) {
            self.bytes = &self.bytes[length..];
            return u64::from_le_bytes(*word) & (u64::MAX >> (64 - 8 * length));
        }
        self.ran_out |= length > 8;
        let bytes = self.take(length).iter();
        let push = |value: u64, byte: &u8| value << 8 | u64::from(*byte);
        if self.is_big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) }
    }

    /// A compressed integer.
    #[inline]
    pub fn number(&mut self) -> u64 {
        match self.byte() {
            ALL_ONES => UNDEFINED,
            length => self.fixed(usize::from(length)),
        }
    }

    /// A count of things that each take at least a byte, which therefore cannot exceed what is left.
    pub fn count(&mut self) -> usize {
        let count = self.number();
        self.ran_out |= count > self.bytes.len() as u64;
        if self.ran_out { 0 } else { count as usize }
    }

    pub fn text(&mut self) -> String {
        let length = memchr::memchr(0, self.bytes).unwrap_or(self.bytes.len());
        let text = self.take(length + 1);
        String::from_utf8_lossy(&text[..text.len().saturating_sub(1)]).into_owned()
    }
}

/// Writes fields in turn.
#[derive(Clone, Default)]
pub(super) struct Encoder {
    pub bytes: Vec<u8>,
    pub is_big_endian: bool,
}

impl Encoder {
    pub fn new(is_big_endian: bool) -> Self {
        Self { bytes: Vec::new(), is_big_endian }
    }

    pub fn raw(mut self, bytes: &[u8]) -> Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn byte(self, byte: u8) -> Self {
        self.raw(&[byte])
    }

    pub fn fixed(self, value: u64, length: usize) -> Self {
        if self.is_big_endian {
            self.raw(&value.to_be_bytes()[8 - length..])
        } else {
            self.raw(&value.to_le_bytes()[..length])
        }
    }

    /// A compressed integer.
    pub fn number(self, value: u64) -> Self {
        if value == UNDEFINED {
            return self.byte(ALL_ONES);
        }
        let length = 8 - value.leading_zeros() as usize / 8;
        self.byte(length as u8).fixed(value, length)
    }

    pub fn numbers(self, values: impl IntoIterator<Item = u64>) -> Self {
        values.into_iter().fold(self, Self::number)
    }

    pub fn text(self, text: &str) -> Self {
        self.raw(text.replace('\0', " ").as_bytes()).byte(0)
    }
}
