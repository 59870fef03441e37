//! A thread's log, in which each record is packed as its difference from an earlier one. `core/packing.c` writes it.
//!
//! A record is eight words of 64 bits, and its second word is its time. Both sides keep a record in each of 254 slots.
//!
//! | Bytes | Meaning |
//! |---|---|
//! | 1 | The slot. 0 ends the log, and [`FORGET`] empties all slots and is a whole entry. |
//! | 1 | A bit for each word that is as in the slot. The time is compared with that of the log's last record. |
//! | 1 to 10 each | The other words' differences, in zigzag form and LEB128. None has a zero byte. |
//! | 1 | A check of the words, which is never 0. Without it, one wrong byte would silently change many later records. |
//!
//! The record then takes its slot.

use super::layout::{Entry, RECORD_BYTES};
use super::records::limit;

const FORGET: u8 = limit::FORGET as u8;
const WORD_BYTES: usize = size_of::<u64>();
const WORDS: usize = RECORD_BYTES / WORD_BYTES;
const TIME_WORD: usize = 1;
/// Each byte of a number has so many of its bits, and [`MORE`] if other bytes follow.
const BITS_IN_BYTE: usize = 7;
const MORE: u8 = 0x80;
/// 2^64 over the golden ratio, which spreads similar words.
const SPREAD: u64 = 0x9E37_79B9_7F4A_7C15;

/// Why no record could be taken from some bytes.
#[derive(Debug, PartialEq)]
pub(super) enum Halt {
    /// The rest was never written, or has not arrived.
    End,
    /// It goes on in the next block.
    Incomplete,
    Damaged,
}

pub(super) struct Unpacker {
    slots: Vec<[u64; WORDS]>,
    time_ns: u64,
}

impl Unpacker {
    pub fn new() -> Self {
        Self { slots: vec![[0; WORDS]; FORGET.into()], time_ns: 0 }
    }

    /// Gives how many bytes its records took, and what came after them.
    pub fn visit_all(&mut self, bytes: &[u8], visit: &mut impl FnMut(Entry)) -> (usize, Halt) {
        let mut rest = bytes;
        loop {
            let used = bytes.len() - rest.len();
            match self.take_entry(&mut rest) {
                Ok(Some(entry)) => visit(entry),
                Ok(None) => {}
                Err(halt) => return (used, halt),
            }
        }
    }

    /// It changes no slot if it fails.
    fn take_entry(&mut self, bytes: &mut &[u8]) -> Result<Option<Entry>, Halt> {
        let slot = match take_byte(bytes)? {
            0 => return Err(Halt::End),
            FORGET => {
                *self = Self::new();
                return Ok(None);
            }
            slot => usize::from(slot),
        };
        let same_words = take_byte(bytes)?;
        let mut words = self.slots[slot];
        words[TIME_WORD] = self.time_ns;
        for (place, word) in words.iter_mut().enumerate() {
            if same_words & (1 << place) == 0 {
                *word = word.wrapping_add(take_difference(bytes)?);
            }
        }
        match take_byte(bytes)? {
            0 => return Err(Halt::End),
            check if check != check_of(words) => return Err(Halt::Damaged),
            _ => {}
        }
        self.slots[slot] = words;
        self.time_ns = words[TIME_WORD];
        let mut entry = Entry([0; RECORD_BYTES]);
        entry.0.copy_from_slice(words.map(u64::to_ne_bytes).as_flattened());
        Ok(Some(entry))
    }
}

fn check_of(words: [u64; WORDS]) -> u8 {
    let sum = words.into_iter().fold(0, u64::wrapping_add);
    sum.wrapping_mul(SPREAD).to_be_bytes()[0].max(1)
}

fn take_byte(bytes: &mut &[u8]) -> Result<u8, Halt> {
    bytes.split_off_first().copied().ok_or(Halt::Incomplete)
}

fn take_difference(bytes: &mut &[u8]) -> Result<u64, Halt> {
    let mut number = 0;
    for shift in (0..u64::BITS).step_by(BITS_IN_BYTE) {
        let byte = take_byte(bytes)?;
        if byte == 0 {
            return Err(Halt::End);
        }
        number |= u64::from(byte & !MORE) << shift;
        if byte & MORE == 0 {
            let is_negative = number & 1 == 1;
            return Ok(if is_negative { !(number >> 1) } else { number >> 1 });
        }
    }
    Err(Halt::Damaged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(bytes: &[u8]) -> (Vec<[u64; 3]>, Halt) {
        let mut records = Vec::new();
        let mut visit = |entry: Entry| {
            let words = entry.0.as_chunks().0;
            records.push([0, 1, 2].map(|place| u64::from_ne_bytes(words[place])));
        };
        let (_, halt) = Unpacker::new().visit_all(bytes, &mut visit);
        (records, halt)
    }

    fn checked(bytes: &[u8], [kind, time_ns, value]: [u64; 3]) -> Vec<u8> {
        [bytes, &[check_of([kind, time_ns, value, 0, 0, 0, 0, 0])]].concat()
    }

    #[test]
    fn a_record_differs_from_its_slot_and_its_time_from_the_last_record() {
        let records = [[5, 1000, 3], [6, 1001, 0], [5, 1002, 1], [5, 0, 0]];
        let first = checked(&[5, 0b1111_1000, 10, 0xD0, 0x0F, 6], records[0]);
        let in_other_slot = checked(&[6, 0b1111_1100, 12, 2], records[1]);
        let in_first_slot = checked(&[5, 0b1111_1001, 2, 3], records[2]);
        let afresh = checked(&[FORGET, 5, 0b1111_1110, 10], records[3]);
        let bytes = [first, in_other_slot, in_first_slot, afresh, vec![0, 5]].concat();
        assert_eq!(unpack(&bytes), (records.to_vec(), Halt::End));
    }

    #[test]
    fn a_record_that_is_cut_short_or_changed_is_not_read() {
        let mut bytes = checked(&[5, 0b1111_1100, 10, 0xD0, 0x0F], [5, 1000, 0]);
        for length in 1..bytes.len() {
            assert_eq!(unpack(&bytes[..length]), (vec![], Halt::Incomplete));
            assert_eq!(unpack(&[&bytes[..length], &[0; 4]].concat()), (vec![], Halt::End));
        }
        bytes[3] += 2;
        assert_eq!(unpack(&bytes), (vec![], Halt::Damaged));
        assert_eq!(unpack(&[&[5, 0][..], &[MORE; 11]].concat()), (vec![], Halt::Damaged));
    }
}
