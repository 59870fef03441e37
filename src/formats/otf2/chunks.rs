//! Reads the records of a file of events or definitions, a chunk at a time.

use std::io::Read;

use xxhash_rust::xxh3::Xxh3;

use super::codec::{BIG_ENDIAN, Fields, LITTLE_ENDIAN};
use super::codes::{CHUNK_HEADER, END_OF_CHUNK, END_OF_FILE, event};
use crate::store::Location;
use crate::{Error, Result, runtime};

pub(super) const HEADER_BYTES: usize = 18;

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
    let ((mut input, _), mut chunk, mut checksum, mut events) = (file.open()?, Vec::new(), Xxh3::new(), 0);
    for start in (0..).step_by(chunk_bytes as usize) {
        runtime::check_interrupt()?;
        chunk.clear();
        input
            .by_ref()
            .take(chunk_bytes)
            .read_to_end(&mut chunk)
            .map_err(|cause| cause.downcast().unwrap_or_else(|cause| Error::file(file, cause)))?;
        checksum.update(&chunk);
        let fail = |left: usize, cause: &str| {
            Err(Error::file(file, format!("offset {}: {cause}", start + (chunk.len() - left) as u64)))
        };
        let truncated =
            |left| fail(left, "the file is truncated, or a length in it is larger than the file; copy it again");
        let mut rest = match chunk.as_slice() {
            short if short.len() <= HEADER_BYTES => return truncated(0),
            [CHUNK_HEADER, order @ (LITTLE_ENDIAN | BIG_ENDIAN), rest @ ..] => Fields::new(rest, *order == BIG_ENDIAN),
            _ => return fail(chunk.len(), "no chunk of OTF2 begins here; the file is damaged"),
        };
        let (first, last) = (rest.fixed(8), rest.fixed(8));
        if content == Content::Events && first != events + 1 {
            return fail(chunk.len(), "the numbers of the events jump here, so a chunk is missing");
        }
        let code = loop {
            let (left, code) = (rest.bytes.len(), rest.byte());
            let length = match (content, code) {
                _ if rest.ran_out => return truncated(0),
                (_, END_OF_CHUNK | END_OF_FILE) => break code,
                (Content::Events, event::TIME) => 8,
                (Content::Events, _) if event::is_bare(code) => {
                    rest.bytes.first().map_or(1, |&n| if n == 0xFF { 1 } else { 1 + u64::from(n) })
                }
                _ => match rest.byte() {
                    0xFF => rest.fixed(8),
                    length => u64::from(length),
                },
            };
            let mut fields = Fields::new(rest.take(length as usize), rest.is_big_endian);
            if rest.ran_out {
                return truncated(left);
            }
            events += u64::from(code > event::ATTRIBUTES);
            visit(code, &mut fields)?;
            if fields.ran_out {
                return fail(
                    left,
                    &format!("a record of kind {code} is malformed: a count or a field is larger than the record"),
                );
            }
        };
        if content == Content::Events && last != events {
            return fail(
                rest.bytes.len(),
                "the chunk holds another number of events than it declares, so it is truncated or damaged",
            );
        }
        if code == END_OF_FILE {
            break;
        }
    }
    Ok(checksum.digest128())
}
