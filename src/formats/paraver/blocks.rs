//! Cuts a `.prv` file, gzipped or not, into blocks of whole lines.

use std::io::{BufReader, Cursor, ErrorKind, Read};

use flate2::bufread::MultiGzDecoder;
use xxhash_rust::xxh3::Xxh3;

use crate::{Error, Result, runtime};

pub(super) const MAX_LINE_BYTES: usize = 32 << 20;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const GZIP_BUFFER_BYTES: usize = 128 << 10;

pub(super) struct Blocks {
    name: String,
    input: Box<dyn Read + Send>,
    block_bytes: usize,
    /// The start of a line whose end has not been read. At the end of the input, a last line without a line end.
    pub rest: Vec<u8>,
    pub is_gzip: bool,
    /// The gzip stream stopped before its end.
    pub gzip_was_cut: bool,
    pub checksum: Xxh3,
}

impl Blocks {
    pub fn new(name: &str, mut input: Box<dyn Read + Send>, block_bytes: usize) -> Result<Self> {
        let mut magic = Vec::new();
        input
            .by_ref()
            .take(GZIP_MAGIC.len() as u64)
            .read_to_end(&mut magic)
            .map_err(|cause| read_error(name, cause))?;
        let is_gzip = magic == GZIP_MAGIC;
        let mut input: Box<dyn Read + Send> = Box::new(Cursor::new(magic).chain(input));
        if is_gzip {
            input = Box::new(MultiGzDecoder::new(BufReader::with_capacity(GZIP_BUFFER_BYTES, input)));
        }
        let name = name.to_owned();
        Ok(Self { name, input, block_bytes, rest: Vec::new(), is_gzip, gzip_was_cut: false, checksum: Xxh3::new() })
    }

    /// Reads the next whole lines into `buffer`. They are empty at the end of the input.
    pub fn next<'a>(&mut self, buffer: &'a mut Vec<u8>) -> Result<&'a [u8]> {
        runtime::check_interrupt()?;
        let mut filled = self.rest.len();
        buffer.resize(buffer.len().max(filled), 0);
        buffer[..filled].copy_from_slice(&self.rest);
        let end = loop {
            let searched = filled;
            filled += self.fill(buffer, filled)?;
            if let Some(newline) = memchr::memrchr(b'\n', &buffer[searched..filled]) {
                break searched + newline + 1;
            }
            if filled == searched {
                break 0;
            }
            if filled > MAX_LINE_BYTES {
                let cause =
                    format!("a line is longer than the limit of {} MiB; is this a trace?", MAX_LINE_BYTES >> 20);
                return Err(Error::file(&self.name, cause));
            }
        };
        self.rest.clear();
        self.rest.extend_from_slice(&buffer[end..filled]);
        Ok(&buffer[..end])
    }

    fn fill(&mut self, buffer: &mut Vec<u8>, start: usize) -> Result<usize> {
        let mut filled = start;
        let end = start + self.block_bytes;
        buffer.resize(buffer.len().max(end), 0);
        while filled < end && !self.gzip_was_cut {
            match self.input.read(&mut buffer[filled..end]) {
                Ok(0) => break,
                Ok(length) => filled += length,
                Err(cause) if cause.kind() == ErrorKind::UnexpectedEof => self.gzip_was_cut = true,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(read_error(&self.name, cause)),
            }
        }
        self.checksum.update(&buffer[start..filled]);
        Ok(filled - start)
    }

    /// Reads to the end, which completes the checksum and finds any damage to a gzip stream.
    pub fn drain(&mut self) -> Result<()> {
        let mut buffer = Vec::new();
        while !self.next(&mut buffer)?.is_empty() {}
        Ok(())
    }
}

fn read_error(name: &str, cause: std::io::Error) -> Error {
    cause.downcast().unwrap_or_else(|cause| match cause.kind() {
        ErrorKind::InvalidInput | ErrorKind::InvalidData => {
            Error::file(name, format!("the gzip stream is corrupt ({cause}); copy or compress the trace again"))
        }
        _ => Error::file(name, cause),
    })
}
