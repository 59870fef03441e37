//! Reads the records of the probe's files, whole or packed.

use std::io::Read;

use super::layout::{Entry, RECORD_BYTES};
use super::packing::{Halt, Unpacker};
use super::records::{LogLength, kind};
use crate::store::Location;
use crate::{Error, Result, runtime};

const BLOCK_BYTES: usize = 64 << 10;
/// Threads' logs are packed from this version of the probe on.
const PACKED_VERSION: i32 = 6;

/// Visits the records of a log that this version of the probe wrote, and returns its checksum.
pub(super) fn read_log(file: &Location, version: i32, mut visit: impl FnMut(Entry)) -> Result<u128> {
    if version < PACKED_VERSION {
        return read_whole(file, visit);
    }
    let mut unpacker = Unpacker::new();
    let mut pending = Vec::new();
    read_blocks(file, |block| {
        pending.extend_from_slice(block);
        let (used, halt) = unpacker.visit_all(&pending, &mut visit);
        pending.drain(..used);
        match halt {
            Halt::Incomplete => Ok(true),
            Halt::End => Ok(false),
            Halt::Damaged => Err(Error::file(file, "it is damaged: one of its records fails its check")),
        }
    })
}

/// The bytes at a log's end that are all zeros until its last record has arrived.
pub(super) fn last_bytes(length: &LogLength, version: i32) -> std::ops::Range<u64> {
    let (count, size) = match version < PACKED_VERSION {
        true => (length.records, RECORD_BYTES as u64),
        false => (length.bytes, 1),
    };
    let end = (count.max(1) as u64).saturating_mul(size);
    end - size..end
}

/// Visits a file's whole records, and returns their checksum. The rest of the file was claimed and never written.
pub(super) fn read_whole(file: &Location, mut visit: impl FnMut(Entry)) -> Result<u128> {
    read_blocks(file, |block| {
        for entry in block.as_chunks().0.iter().copied().map(Entry) {
            if entry.kind() == kind::END {
                return Ok(false);
            }
            visit(entry);
        }
        Ok(true)
    })
}

/// Gives `visit` a file block by block, for as long as it says that more may follow. Returns the blocks' checksum.
fn read_blocks(file: &Location, mut visit: impl FnMut(&[u8]) -> Result<bool>) -> Result<u128> {
    let (mut input, _size) = file.open()?;
    let mut block = Vec::new();
    let mut checksum = xxhash_rust::xxh3::Xxh3::new();
    loop {
        runtime::check_interrupt()?;
        block.clear();
        input.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block).map_err(|cause| Error::reading(file, cause))?;
        checksum.update(&block);
        if !visit(&block)? || block.len() < BLOCK_BYTES {
            return Ok(checksum.digest128());
        }
    }
}
