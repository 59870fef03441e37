//! The compact form in which a thread's lines wait between the two passes over a trace.
//!
//! A thread's bin is a series of items, each a code and a value. An item is two bytes, for the code and the value's
//! length, and then the value in 1, 2, 4 or 8 bytes.

use super::types;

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
pub(super) const OMP_FUNCTION_LINE: Code = 10;
pub(super) const ORIGIN: Code = 11;
pub(super) const CONFIDENCE: Code = 12;
/// The codes from here to `CALLER` enter and leave calls.
pub(super) const MPI: Code = 16;
pub(super) const OMP_PARALLEL: Code = 21;
pub(super) const OMP_FUNCTION: Code = 22;
pub(super) const OMP_BARRIER: Code = 23;
pub(super) const OMP_LOCK: Code = 24;
pub(super) const CALLER: Code = 32;
pub(super) const CALLER_LINE: Code = CALLER + types::CALLER_LEVELS as Code;
/// Counters are numbered from here, as they are first seen.
pub(super) const COUNTER: Code = 256;
pub(super) const IGNORED: Code = Code::MAX;

/// The room that [`put`] needs.
pub(super) const MAX_ITEM_BYTES: usize = 10;

/// The code of any event type but a counter.
pub(super) fn code_of(event_type: u64) -> Code {
    let level = |first: u64| Some(event_type.wrapping_sub(first + 1)).filter(|&level| level < types::CALLER_LEVELS);
    match event_type {
        types::FLUSH => FLUSH,
        types::TRACING_MODE => TRACING_MODE,
        types::COUNTER_SET => COUNTER_SET,
        types::IPROBE_MISSES | types::TEST_MISSES => MISSES,
        types::BYTES_SENT => BYTES_SENT,
        types::BYTES_RECEIVED => BYTES_RECEIVED,
        types::IS_ROOT => IS_ROOT,
        types::COMMUNICATOR => COMMUNICATOR,
        types::OMP_PARALLEL => OMP_PARALLEL,
        types::OMP_FUNCTION => OMP_FUNCTION,
        types::OMP_FUNCTION_LINE => OMP_FUNCTION_LINE,
        types::OMP_BARRIER => OMP_BARRIER,
        types::OMP_LOCK | types::OMP_NAMED_LOCK => OMP_LOCK,
        types::ORIGIN => ORIGIN,
        types::CONFIDENCE => CONFIDENCE,
        _ if types::MPI.contains(&event_type) => MPI + (event_type - types::MPI.start()) as Code,
        _ => match (level(types::CALLER), level(types::CALLER_LINE)) {
            (Some(level), _) => CALLER + level as Code,
            (_, Some(level)) => CALLER_LINE + level as Code,
            _ => IGNORED,
        },
    }
}

/// Writes an item at `at`, and returns where the next one goes.
#[inline(always)]
pub(super) fn put(buffer: &mut [u8], at: usize, code: Code, value: u64) -> usize {
    // Counting leading zeros is slow on some processors that this must run on.
    let length = 1 + usize::from(value > 0xFF) + 2 * usize::from(value > 0xFFFF) + 4 * usize::from(value > 0xFFFF_FFFF);
    let item = &mut buffer[at..at + MAX_ITEM_BYTES];
    item[..2].copy_from_slice(&(code << 3 | (length - 1) as u16).to_le_bytes());
    item[2..].copy_from_slice(&value.to_le_bytes());
    at + 2 + length
}

/// The items of a piece of a bin.
pub(super) struct Items<'a>(pub &'a [u8]);

impl Iterator for Items<'_> {
    type Item = (Code, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let (head, rest) = self.0.split_first_chunk::<2>()?;
        let head = u16::from_le_bytes(*head);
        let length = usize::from(head & 7) + 1;
        let value = match rest.first_chunk::<8>() {
            Some(bytes) => u64::from_le_bytes(*bytes) & (u64::MAX >> (64 - 8 * length)),
            None => rest.get(..length)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
        };
        self.0 = rest.get(length..)?;
        Some((head >> 3, value))
    }
}

/// One end of a message record, as it waits in its thread's other bin.
#[derive(Clone, Copy, Debug)]
pub(super) struct MessageEnd {
    pub is_receive: bool,
    pub peer: i32,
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
        crate::spill::pack([side, self.line as i64, self.logical_ns, self.physical_ns, self.bytes, self.tag])
    }

    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let [side, line, logical_ns, physical_ns, bytes, tag] = crate::spill::unpack(bytes);
        Self {
            is_receive: side & 1 == 1,
            peer: (side >> 1) as i32,
            line: line as u64,
            logical_ns,
            physical_ns,
            bytes,
            tag,
        }
    }
}
