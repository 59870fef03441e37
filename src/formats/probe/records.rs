//! The probe's records, as `src/recording/probe/records.h` lays them out: 64 bytes each, in the machine's byte order.

use std::io::Read;

use crate::store::Location;
use crate::{Error, Result, runtime};

/// The first has no counters, sites or names of nodes.
pub(super) const VERSIONS: std::ops::RangeInclusive<i32> = 1..=2;
pub(super) const VALUES_IN_RECORD: usize = 6;
/// Among the values of a record.
pub(super) const UNKNOWN: i64 = i64::MIN;
const RECORD_BYTES: usize = 64;
const BLOCK_BYTES: usize = 64 << 10;

pub(super) mod flag {
    pub const FINALIZED: i32 = 1;
    pub const LOST: i32 = 2;
    pub const TRACING: i32 = 4;
}

pub(super) mod kind {
    pub const END: i32 = 0;
    pub const HEADER: i32 = 1;
    pub const CELL: i32 = 2;
    pub const MEMBERS: i32 = 3;
    pub const ENTER: i32 = 4;
    pub const LEAVE: i32 = 5;
    pub const COLLECTIVE: i32 = 6;
    pub const SEND: i32 = 7;
    pub const RECEIVE: i32 = 8;
    pub const POST_SEND: i32 = 9;
    pub const POST_RECEIVE: i32 = 10;
    pub const SEND_DONE: i32 = 11;
    pub const CANCELLED: i32 = 12;
    /// The partitioned events follow from here, in the model's order.
    pub const PARTITIONED: i32 = 13;
    pub const POST_COLLECTIVE: i32 = 22;
    pub const COLLECTIVE_DONE: i32 = 23;
    pub const COUNTS: i32 = 24;
    pub const POLL_TIME: i32 = 25;
    pub const SITE: i32 = 26;
    pub const MODULE: i32 = 27;
    pub const NODE: i32 = 28;
    pub const CPU_TIME: i32 = 29;
    pub const FAULT: i32 = 30;
    pub const CHOSEN: i32 = 31;
}

/// The fields have the names that they have in a message. Other kinds of record put other things in them.
#[derive(Clone, Copy, Default)]
pub(super) struct Entry {
    pub kind: i32,
    pub partition: i32,
    pub time_ns: i64,
    pub request: i64,
    pub bytes: i64,
    pub peer: i32,
    pub tag: i32,
    pub communicator: i32,
    pub partitions: i32,
    pub round: i64,
    /// The last five fields, as text.
    name: [u8; 32],
}

impl Entry {
    fn parse(bytes: &[u8; RECORD_BYTES]) -> Self {
        let int = |index: usize| i32::from_ne_bytes(bytes.as_chunks().0[index]);
        let long = |index: usize| i64::from_ne_bytes(bytes.as_chunks().0[index]);
        Self {
            kind: int(0),
            partition: int(1),
            time_ns: long(1),
            request: long(2),
            bytes: long(3),
            peer: int(8),
            tag: int(9),
            communicator: int(10),
            partitions: int(11),
            round: long(6),
            name: bytes.as_chunks().0[1],
        }
    }

    /// Its name, or its piece of a longer text.
    pub fn text(&self) -> &[u8] {
        self.name.split(|&byte| byte == 0).next().unwrap_or_default()
    }

    pub fn name(&self) -> &str {
        std::str::from_utf8(self.text()).unwrap_or_default()
    }

    /// All after the time, as numbers.
    pub fn values(&self) -> [i64; VALUES_IN_RECORD] {
        let long = |index: usize| i64::from_ne_bytes(self.name.as_chunks().0[index]);
        [self.request, self.bytes, long(0), long(1), long(2), long(3)]
    }
}

/// The first record of a rank's file.
#[derive(Clone, Copy)]
pub(super) struct Header {
    pub version: i32,
    pub start_ns: i64,
    pub end_ns: i64,
    pub host: i64,
    /// From the host's clock to the calendar.
    pub epoch_ns: i64,
    /// How many the job has.
    pub ranks: i32,
    pub flags: i32,
    /// A bit for each counter that was ever above 0.
    pub risen_counters: u32,
}

impl Header {
    pub fn of(entry: &Entry) -> Option<Self> {
        (entry.kind == kind::HEADER).then_some(Self {
            version: entry.partition,
            start_ns: entry.time_ns,
            end_ns: entry.bytes,
            host: entry.request,
            epoch_ns: entry.round,
            ranks: entry.peer,
            flags: entry.tag,
            risen_counters: entry.partitions as u32,
        })
    }

    pub fn has(&self, flag: i32) -> bool {
        self.flags & flag != 0
    }
}

/// Visits a file's records, and returns their checksum. The rest of the file was claimed and never written.
pub(super) fn read(file: &Location, mut visit: impl FnMut(Entry)) -> Result<u128> {
    let (mut input, _size) = file.open()?;
    let mut block = Vec::new();
    let mut checksum = xxhash_rust::xxh3::Xxh3::new();
    loop {
        runtime::check_interrupt()?;
        block.clear();
        input.by_ref().take(BLOCK_BYTES as u64).read_to_end(&mut block).map_err(|cause| Error::file(file, cause))?;
        checksum.update(&block);
        for entry in block.as_chunks().0.iter().map(Entry::parse) {
            if entry.kind == kind::END {
                return Ok(checksum.digest128());
            }
            visit(entry);
        }
        if block.len() < BLOCK_BYTES {
            return Ok(checksum.digest128());
        }
    }
}
