//! Reads the records of a file of events or definitions, a chunk at a time.

use std::io::Read;

use xxhash_rust::xxh3::Xxh3;

use super::codec::{ALL_ONES, BIG_ENDIAN, Fields, LITTLE_ENDIAN};
use super::codes::{CHUNK_HEADER, END_OF_CHUNK, END_OF_FILE, LONG_LENGTH, event};
use crate::store::Location;
use crate::{Error, Result, runtime};

pub(super) const HEADER_BYTES: usize = 18;
const TRUNCATED: &str = "the file is truncated, or a length in it is larger than the file; copy it again";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Content {
    Events,
    Definitions,
}

/// Visits each record with its code, and returns the file's checksum. A record whose fields run out is an error.
#[inline]
pub(super) fn read(
    file: &Location,
    content: Content,
    chunk_bytes: u64,
    mut visit: impl FnMut(u8, &mut Fields) -> Result<()>,
) -> Result<u128> {
    let (mut input, _size) = file.open()?;
    let mut bytes = Vec::new();
    let mut checksum = Xxh3::new();
    let mut events = 0;
    for start in (0..).step_by(chunk_bytes as usize) {
        runtime::check_interrupt()?;
        bytes.clear();
        input.by_ref().take(chunk_bytes).read_to_end(&mut bytes).map_err(|cause| Error::reading(file, cause))?;
        checksum.update(&bytes);
        let chunk = Chunk { file, content, start, bytes: &bytes };
        let end_code = chunk.visit_records(&mut events, &mut visit)?;
        if end_code == END_OF_FILE {
            break;
        }
    }
    Ok(checksum.digest128())
}

struct Chunk<'a> {
    file: &'a Location,
    content: Content,
    /// Its offset in the file.
    start: u64,
    bytes: &'a [u8],
}

impl Chunk<'_> {
    /// Returns the code that ends the chunk. `events` counts those of the whole file.
    #[inline]
    fn visit_records(&self, events: &mut u64, visit: &mut impl FnMut(u8, &mut Fields) -> Result<()>) -> Result<u8> {
        let mut rest = match self.bytes {
            short if short.len() <= HEADER_BYTES => return self.fail(0, TRUNCATED),
            [CHUNK_HEADER, order @ (LITTLE_ENDIAN | BIG_ENDIAN), rest @ ..] => Fields::new(rest, *order == BIG_ENDIAN),
            _ => return self.fail(self.bytes.len(), "no chunk of OTF2 begins here; the file is damaged"),
        };
        let first_event = rest.fixed(8);
        let last_event = rest.fixed(8);
        if self.content == Content::Events && first_event != *events + 1 {
            return self.fail(self.bytes.len(), "the numbers of the events jump here, so a chunk is missing");
        }
        let end_code = loop {
            let left = rest.bytes.len();
            let code = rest.byte();
            if rest.ran_out {
                return self.fail(0, TRUNCATED);
            }
            if matches!(code, END_OF_CHUNK | END_OF_FILE) {
                break code;
            }
            let length = record_length(self.content, code, &mut rest);
            let mut fields = Fields::new(rest.take(length as usize), rest.is_big_endian);
            if rest.ran_out {
                return self.fail(left, TRUNCATED);
            }
            // Times and lists of attributes do not count as events.
            *events += u64::from(code > event::ATTRIBUTES);
            visit(code, &mut fields)?;
            if fields.ran_out {
                let cause =
                    format!("a record of kind {code} is malformed: a count or a field is larger than the record");
                return self.fail(left, &cause);
            }
        };
        if self.content == Content::Events && last_event != *events {
            let cause = "the chunk holds another number of events than it declares, so it is truncated or damaged";
            return self.fail(rest.bytes.len(), cause);
        }
        Ok(end_code)
    }

    /// The fault lies `left` bytes before the chunk's end.
    fn fail<T>(&self, left: usize, cause: &str) -> Result<T> {
        let offset = self.start + (self.bytes.len() - left) as u64;
        Err(Error::file(self.file, format!("offset {offset}: {cause}")))
    }
}

/// The length of the fields that follow `code`. It is taken from `rest` if the record states it.
#[inline]
fn record_length(content: Content, code: u8, rest: &mut Fields) -> u64 {
    match content {
        Content::Events if code == event::TIME => 8,
        Content::Events if event::is_bare(code) => match rest.bytes.first() {
            None | Some(&ALL_ONES) => 1,
            Some(&length) => 1 + u64::from(length),
        },
        _ => match rest.byte() {
            LONG_LENGTH => rest.fixed(8),
            length => u64::from(length),
        },
    }
}
