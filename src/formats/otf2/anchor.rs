//! The `.otf2` file, which says how to read the others.

use bytes::Bytes;

use super::codec::{BIG_ENDIAN, Encoder, Fields, LITTLE_ENDIAN};
use super::codes::{CHUNK_HEADER, END_MARKS};
use crate::store::Location;
use crate::{Error, Result};

const MAX_BYTES: u64 = 16 << 20;
const CHUNK_BYTES: std::ops::RangeInclusive<u64> = 256 << 10..=16 << 20;
const COUNT_OF_DEFINITIONS_AT: usize = 38;
/// The counts of snapshots and of thumbnails.
const EXTRAS_BYTES: usize = 8;

const PLAIN_FILES: u8 = 1;
const SION_FILES: u8 = 2;
const UNCOMPRESSED: u8 = 1;
const ZLIB: u8 = 2;

// The versions that a new archive claims.
const ANCHOR_VERSION: u8 = 3;
const TRACE_FORMAT: u8 = 2;
const LIBRARY_VERSION: [u8; 3] = [3, 0, 2];

pub(super) struct Anchor {
    pub bytes: Bytes,
    pub is_big_endian: bool,
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
    pub definitions: u64,
    /// Where the counts of snapshots and thumbnails are, if it has them.
    extras_at: Option<usize>,
}

impl Anchor {
    pub fn read(file: &Location) -> Result<Self> {
        let bytes = file.read(MAX_BYTES)?.ok_or_else(|| Error::file(file, "no such file"))?;
        let fail = |cause: &str| Err(Error::file(file, cause));
        let mut fields = match bytes.as_ref() {
            [] => return fail("the file is empty"),
            [CHUNK_HEADER, order @ (LITTLE_ENDIAN | BIG_ENDIAN), b'O', b'T', b'F', b'2', 0, rest @ ..] => {
                Fields::new(rest, *order == BIG_ENDIAN)
            }
            _ => return fail("not the anchor file of an OTF2 archive"),
        };
        let version = fields.byte();
        let _trace_format = fields.byte();
        let _library_version = fields.take(3);
        let event_chunk_bytes = fields.fixed(8);
        let definition_chunk_bytes = fields.fixed(8);
        let substrate = fields.byte();
        let compression = fields.byte();
        let _locations = fields.fixed(8);
        let definitions = fields.fixed(8);
        let _machine = fields.text();
        let _creator = fields.text();
        let _description = fields.text();
        if version >= 2 {
            skip_properties(&mut fields);
            let _trace_id = fields.fixed(8);
        }
        let mut extras_at = None;
        if version >= 3 {
            extras_at = Some(bytes.len() - fields.bytes.len());
            let _extras = fields.take(EXTRAS_BYTES);
        }
        let has_valid_chunks =
            CHUNK_BYTES.contains(&event_chunk_bytes) && CHUNK_BYTES.contains(&definition_chunk_bytes);
        match (substrate, compression) {
            _ if fields.ran_out => fail("the file is truncated, or a count in it is larger than the file"),
            (SION_FILES, _) => fail(
                "this archive is packed with SIONlib, which is not supported; record with SCOREP_TRACING_USE_SION=false",
            ),
            (_, ZLIB) => fail("this archive is compressed with zlib, which OTF2 itself has dropped; record it without"),
            (PLAIN_FILES, UNCOMPRESSED) if has_valid_chunks => {
                let is_big_endian = fields.is_big_endian;
                Ok(Self { bytes, is_big_endian, event_chunk_bytes, definition_chunk_bytes, definitions, extras_at })
            }
            _ => fail("the file is damaged: its substrate, compression or chunk size is none that OTF2 has"),
        }
    }

    /// The anchor of a copy that has more definitions, and neither snapshots nor thumbnails.
    pub fn with_definitions(&self, count: u64) -> Vec<u8> {
        let mut bytes = self.bytes.to_vec();
        let count = Encoder::new(self.is_big_endian).fixed(count, 8);
        bytes[COUNT_OF_DEFINITIONS_AT..][..8].copy_from_slice(&count.bytes);
        if let Some(at) = self.extras_at {
            bytes[at..at + EXTRAS_BYTES].fill(0);
        }
        bytes
    }
}

fn skip_properties(fields: &mut Fields) {
    let count = fields.fixed(4);
    for _ in 0..count {
        let _name = fields.text();
        let _value = fields.text();
        if fields.ran_out {
            break;
        }
    }
}

/// The anchor of a new archive, in plain files.
pub(super) struct NewAnchor {
    pub event_chunk_bytes: u64,
    pub definition_chunk_bytes: u64,
    pub locations: u64,
    pub definitions: u64,
    pub trace_id: u64,
}

impl NewAnchor {
    pub fn encode(&self) -> Vec<u8> {
        Encoder::default()
            .raw(&[CHUNK_HEADER, LITTLE_ENDIAN])
            .text("OTF2")
            .raw(&[ANCHOR_VERSION, TRACE_FORMAT])
            .raw(&LIBRARY_VERSION)
            .fixed(self.event_chunk_bytes, 8)
            .fixed(self.definition_chunk_bytes, 8)
            .raw(&[PLAIN_FILES, UNCOMPRESSED])
            .fixed(self.locations, 8)
            .fixed(self.definitions, 8)
            .text("") // machine
            .text("burstlake") // creator
            .text("") // description
            .fixed(0, 4) // count of properties
            .fixed(self.trace_id, 8)
            .fixed(0, EXTRAS_BYTES)
            .raw(&END_MARKS)
            .byte(0)
            .bytes
    }
}
