//! The compact form in which a thread's lines wait between the two passes over a trace.
//!
//! A thread's bin is a series of items, each a code and a value. An item is two bytes, for the code and the value's
//! length, and then the value in up to 8 bytes. Two kinds of item stand for a run of events, by its number in the
//! catalogue: callers, and counters. The latter is followed by a bit for each value that is not 0, and then those values,
//! all of the width that is added to its code.

use super::types;
use crate::model::RegionKind;

pub(super) type Code = u16;

/// The time of the items that follow.
pub(super) const TIME: Code = 0;
/// A Running state begins, with this length.
pub(super) const RUNNING: Code = 1;
pub(super) const FLUSH: Code = 2;
pub(super) const TRACING_MODE: Code = 3;
pub(super) const COUNTER_SET: Code = 4;
pub(super) const MISSES: Code = 5;
pub(super) const BYTES_SENT: Code = 6;
pub(super) const BYTES_RECEIVED: Code = 7;
pub(super) const IS_ROOT: Code = 8;
pub(super) const COMMUNICATOR: Code = 9;
pub(super) const ROOT: Code = 10;
pub(super) const ORIGIN: Code = 11;
pub(super) const CONFIDENCE: Code = 12;
pub(super) const FILLER: Code = 13;
pub(super) const FROM_TABLES: Code = 14;
pub(super) const TRACING: Code = 15;
/// These two states begin, with this length.
pub(super) const NOT_TRACING: Code = 16;
pub(super) const MEMORY_TRANSFER: Code = 17;
/// An event that only a GPU's stream has.
pub(super) const OF_STREAM: Code = 18;
/// Any of [`types::RUNTIMES`].
pub(super) const RUNTIME: Code = 19;
pub(super) const MISSED_TIME: Code = 20;
pub(super) const SAMPLED_FUNCTION: Code = 21;
pub(super) const SAMPLED_LINE: Code = 22;
/// One for each of [`types::REGIONS`].
pub(super) const REGION_LINE: Code = 24;
/// The codes from here to `CALLER` enter and leave calls and regions, so their order counts.
pub(super) const MPI: Code = 32;
pub(super) const MPI_COLLECTIVE: Code = MPI + 1;
pub(super) const OMP_PARALLEL: Code = 37;
pub(super) const OMP_BARRIER: Code = 38;
pub(super) const OMP_LOCK: Code = 39;
pub(super) const OMP_TASKWAIT: Code = 40;
pub(super) const OMP_TASKGROUP: Code = 41;
pub(super) const OMP_RUNTIME: Code = 42;
pub(super) const OMP_ENTRY: Code = 43;
pub(super) const OMP_EXIT: Code = 44;
pub(super) const REGION_KIND: Code = 47;
/// One for each of [`types::REGIONS`].
pub(super) const REGION: Code = 48;
/// The parts of a partitioned event.
pub(super) const PARTITIONED: Code = 64;
pub(super) const CALLER: Code = 80;
pub(super) const CALLER_LINE: Code = CALLER + types::CALLER_LEVELS as Code;
/// Counters are numbered from here, as they are first seen.
pub(super) const COUNTER: Code = 512;
pub(super) const IGNORED: Code = Code::MAX;

/// The low bits of an item's head hold the length of its value less one, and the others its code.
const LENGTH_BITS: u32 = 3;
const LENGTH_MASK: u16 = (1 << LENGTH_BITS) - 1;

/// The room that writing one event needs at most.
pub(super) const MAX_EVENT_BYTES: usize = 20;
/// A longer run of counters is cut into several.
pub(super) const MAX_SET_COUNTERS: usize = 16;

/// The code of any event type but a counter.
pub(super) fn code_of(event_type: u64) -> Code {
    let level = |first: u64| Some(event_type.wrapping_sub(first + 1)).filter(|&level| level < types::CALLER_LEVELS);
    match event_type {
        types::FLUSH => FLUSH,
        types::TRACING_MODE => TRACING_MODE,
        types::COUNTER_SET => COUNTER_SET,
        types::IPROBE_MISSES | types::IMPROBE_MISSES | types::TEST_MISSES | types::GET_STATUS_MISSES => MISSES,
        types::IPROBE_MISSED_TIME
        | types::IMPROBE_MISSED_TIME
        | types::TEST_MISSED_TIME
        | types::GET_STATUS_MISSED_TIME => MISSED_TIME,
        types::BYTES_SENT => BYTES_SENT,
        types::BYTES_RECEIVED => BYTES_RECEIVED,
        types::IS_ROOT => IS_ROOT,
        types::COMMUNICATOR => COMMUNICATOR,
        types::OMP_PARALLEL => OMP_PARALLEL,
        types::OMP_BARRIER => OMP_BARRIER,
        types::OMP_LOCK | types::OMP_NAMED_LOCK => OMP_LOCK,
        types::OMP_TASKWAIT | types::OMP_TASKYIELD => OMP_TASKWAIT,
        types::OMP_TASKGROUP => OMP_TASKGROUP,
        types::OMP_RUNTIME => OMP_RUNTIME,
        types::SAMPLED_FUNCTION => SAMPLED_FUNCTION,
        types::SAMPLED_LINE => SAMPLED_LINE,
        types::TRACING => TRACING,
        types::ORIGIN => ORIGIN,
        types::CONFIDENCE => CONFIDENCE,
        types::FILLER => FILLER,
        types::FROM_TABLES => FROM_TABLES,
        types::ROOT => ROOT,
        types::REGION_KIND => REGION_KIND,
        types::OMP_ENTRY => OMP_ENTRY,
        types::OMP_EXIT => OMP_EXIT,
        _ if types::is_of_stream(event_type) => OF_STREAM,
        _ if types::RUNTIMES.contains(&event_type) => RUNTIME,
        _ if types::PARTITIONED.contains(&event_type) => {
            PARTITIONED + (event_type - types::PARTITIONED.start()) as Code
        }
        _ if types::MPI.contains(&event_type) => MPI + (event_type - types::MPI.start()) as Code,
        _ => match (level(types::CALLER), level(types::CALLER_LINE)) {
            (Some(level), _) => CALLER + level as Code,
            (_, Some(level)) => CALLER_LINE + level as Code,
            _ => region_code(event_type).unwrap_or(IGNORED),
        },
    }
}

fn region_code(event_type: u64) -> Option<Code> {
    let place = types::REGIONS.iter().position(|known| [known.function, known.line].contains(&event_type))?;
    let first = if types::REGIONS[place].function == event_type { REGION } else { REGION_LINE };
    Some(first + place as Code)
}

/// The type of a code that enters and leaves regions.
#[inline(always)]
pub(super) fn region_type(code: Code) -> Option<&'static types::RegionType> {
    types::REGIONS.get(usize::from(code.wrapping_sub(REGION)))
}

/// Whether a code from [`MPI`] on can end a burst. The user's functions end none.
#[inline(always)]
pub(super) fn is_call(code: Code) -> bool {
    code != REGION_KIND && region_type(code).is_none_or(|region| region.kind != RegionKind::Function)
}

/// How many bytes hold `value`: 1, 2, 3, 4, 5, 6 or 8. Counting leading zeros is slow on some processors.
#[inline(always)]
fn width(value: u64) -> usize {
    let above = |bits: u32| usize::from(value >> bits != 0);
    if value >> 24 == 0 { 1 + above(8) + above(16) } else { 4 + above(32) + above(40) + 2 * above(48) }
}

/// Writes an item at `at`, and returns where the next one goes.
#[inline(always)]
pub(super) fn put(buffer: &mut [u8], at: usize, code: Code, value: u64) -> usize {
    let length = width(value);
    let item = &mut buffer[at..at + 10];
    let head = code << LENGTH_BITS | (length - 1) as u16;
    item[..2].copy_from_slice(&head.to_le_bytes());
    item[2..].copy_from_slice(&value.to_le_bytes());
    at + 2 + length
}

/// Writes the values of a set of counters.
#[inline(always)]
pub(super) fn put_readings(buffer: &mut [u8], at: usize, set: u64, values: &[u64]) -> usize {
    let width = width(values.iter().fold(0, |all, value| all | value));
    let start = put(buffer, at, COUNTER + width as Code - 1, set);
    let Some((mask, room)) = buffer[start..].split_first_chunk_mut::<2>() else { return start };
    let mut length = 0;
    let mut present = 0u32;
    for &value in values {
        room[length..][..8].copy_from_slice(&value.to_le_bytes());
        // The next value overwrites a 0, which saves a branch.
        length += width & usize::from(value != 0).wrapping_neg();
        present = present >> 1 | u32::from(value != 0) << MAX_SET_COUNTERS;
    }
    *mask = ((present >> (MAX_SET_COUNTERS + 1 - values.len())) as u16).to_le_bytes();
    start + 2 + length
}

/// The items of a piece of a bin.
pub(super) struct Items<'a>(pub &'a [u8]);

impl Items<'_> {
    /// The number in the next `length` bytes, which are left in place.
    #[inline(always)]
    fn peek(&self, length: usize) -> u64 {
        match self.0.first_chunk::<8>() {
            Some(bytes) => u64::from_le_bytes(*bytes) & (u64::MAX >> (64 - 8 * length)),
            None => self.0.iter().take(length).rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
        }
    }

    #[inline(always)]
    fn skip_bytes(&mut self, length: usize) {
        self.0 = self.0.get(length..).unwrap_or_default();
    }

    /// Visits the values that follow an item with a code from [`COUNTER`] on and are not 0, with their places in the set.
    #[inline(always)]
    pub fn readings(&mut self, code: Code, mut visit: impl FnMut(usize, u64)) {
        let width = usize::from(code - COUNTER) % 8 + 1;
        let mut present = self.peek(2);
        self.skip_bytes(2);
        while present != 0 {
            visit(present.trailing_zeros() as usize, self.peek(width));
            self.skip_bytes(width);
            present &= present - 1;
        }
    }
}

impl Iterator for Items<'_> {
    type Item = (Code, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (head, rest) = self.0.split_first_chunk::<2>()?;
        let head = u16::from_le_bytes(*head);
        let length = usize::from(head & LENGTH_MASK) + 1;
        self.0 = rest;
        let value = self.peek(length);
        self.skip_bytes(length);
        Some((head >> LENGTH_BITS, value))
    }
}

/// One end of a message record, as it waits in its thread's other bin.
#[derive(Clone, Copy, Debug)]
pub(super) struct MessageEnd {
    pub is_receive: bool,
    /// The other end's place among the threads.
    pub peer: u32,
    /// The record's line in the file, which both ends share.
    pub line: u64,
    pub logical_ns: i64,
    pub physical_ns: i64,
    pub bytes: i64,
    pub tag: i64,
}

impl MessageEnd {
    pub const BYTES: usize = 48;

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let side = i64::from(self.peer) << 1 | i64::from(self.is_receive);
        crate::runtime::spill::to_bytes([
            side,
            self.line as i64,
            self.logical_ns,
            self.physical_ns,
            self.bytes,
            self.tag,
        ])
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [side, line, logical_ns, physical_ns, bytes, tag] = crate::runtime::spill::from_bytes(bytes);
        Self {
            is_receive: side & 1 == 1,
            peer: (side >> 1) as u32,
            line: line as u64,
            logical_ns,
            physical_ns,
            bytes,
            tag,
        }
    }
}
