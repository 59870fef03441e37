//! The `.otf2` file, which says how to read the others.

use bytes::Bytes;

use super::codec::{BIG_ENDIAN, Encoder, Fields, LITTLE_ENDIAN};
use crate::store::Location;
use crate::{Error, Result};

const CHUNK_BYTES: std::ops::RangeInclusive<u64> = 256 << 10..=16 << 20;
const COUNT_OF_DEFINITIONS_AT: usize = 38;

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
        let bytes = file.read(16 << 20)?.ok_or_else(|| Error::file(file, "no such file"))?;
        let fail = |cause: &str| Err(Error::file(file, cause));
        let mut fields = match bytes.as_ref() {
            [] => return fail("the file is empty"),
            [3, order @ (LITTLE_ENDIAN | BIG_ENDIAN), b'O', b'T', b'F', b'2', 0, rest @ ..] => {
                Fields::new(rest, *order == BIG_ENDIAN)
            }
            _ => return fail("not the anchor file of an OTF2 archive"),
        };
        let (version, _) = (fields.byte(), fields.take(4));
        let (event_chunk_bytes, definition_chunk_bytes) = (fields.fixed(8), fields.fixed(8));
        let (substrate, compression, _locations, definitions) =
            (fields.byte(), fields.byte(), fields.fixed(8), fields.fixed(8));
        let _machine_creator_description = [(); 3].map(|()| fields.text());
        if version >= 2 {
            let texts = 2 * fields.fixed(4);
            (0..texts).take_while(|_| (fields.text(), !fields.ran_out).1).for_each(drop);
            fields.fixed(8);
        }
        let extras_at = (version >= 3).then(|| (bytes.len() - fields.bytes.len(), fields.take(8)).0);
        match (substrate, compression) {
            _ if fields.ran_out => fail("the file is truncated, or a count in it is larger than the file"),
            (2, _) => fail(
                "this archive is packed with SIONlib, which is not supported; record with SCOREP_TRACING_USE_SION=false",
            ),
            (_, 2) => fail("this archive is compressed with zlib, which OTF2 itself has dropped; record it without"),
            (1, 1) if CHUNK_BYTES.contains(&event_chunk_bytes) && CHUNK_BYTES.contains(&definition_chunk_bytes) => {
                let is_big_endian = fields.is_big_endian;
                Ok(Self { bytes, is_big_endian, event_chunk_bytes, definition_chunk_bytes, definitions, extras_at })
            }
            _ => fail("the file is damaged: its substrate, compression or chunk size is none that OTF2 has"),
        }
    }

    /// The anchor of a copy that has more definitions, and neither snapshots nor thumbnails.
    pub fn with_definitions(&self, count: u64) -> Vec<u8> {
        let mut bytes = self.bytes.to_vec();
        bytes[COUNT_OF_DEFINITIONS_AT..][..8].copy_from_slice(&Encoder::new(self.is_big_endian).fixed(count, 8).bytes);
        self.extras_at.inspect(|&at| bytes[at..at + 8].fill(0));
        bytes
    }

    /// The anchor of a new archive of OTF2 3.0.2, in plain files.
    pub fn encode(chunk_bytes: [u64; 2], locations: u64, definitions: u64, id: u64) -> Vec<u8> {
        let head = Encoder::default().raw(&[3, LITTLE_ENDIAN]).text("OTF2").raw(&[3, 2, 3, 0, 2]);
        let sizes = head
            .fixed(chunk_bytes[0], 8)
            .fixed(chunk_bytes[1], 8)
            .raw(&[1, 1])
            .fixed(locations, 8)
            .fixed(definitions, 8);
        sizes.text("").text("burstlake").text("").fixed(0, 4).fixed(id, 8).fixed(0, 8).raw(&[2, 1, 0]).bytes
    }
}
