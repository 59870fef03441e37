//! Sorts bytes into numbered bins, in bounded memory.
//!
//! A trace interleaves its threads, and the tables hold one thread after another. Bins turn the one into the other.
//! What does not fit the budget goes to one unnamed temporary file, which the system deletes even after a crash.

use std::fs::File;
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::FileExt;
use std::sync::Arc;

use crate::{Error, Result};

pub(crate) struct Bins {
    bins: Vec<Bin>,
    budget_bytes: usize,
    held_bytes: usize,
    file: Option<File>,
    file_bytes: u64,
}

#[derive(Default)]
struct Bin {
    /// The offset and length of each piece in the file.
    spilled: Vec<(u64, usize)>,
    held: Vec<u8>,
}

impl Bins {
    pub fn new(count: usize, budget_bytes: usize) -> Self {
        let bins = std::iter::repeat_with(Bin::default).take(count).collect();
        Self { bins, budget_bytes, held_bytes: 0, file: None, file_bytes: 0 }
    }

    pub fn append(&mut self, bin: usize, bytes: &[u8]) -> Result<()> {
        self.bins[bin].held.extend_from_slice(bytes);
        self.held_bytes += bytes.len();
        if self.held_bytes > self.budget_bytes { self.spill().map_err(scratch_error) } else { Ok(()) }
    }

    fn spill(&mut self) -> std::io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        let mut out = BufWriter::with_capacity(256 << 10, file);
        for bin in self.bins.iter_mut().filter(|bin| !bin.held.is_empty()) {
            out.write_all(&bin.held)?;
            bin.spilled.push((self.file_bytes, bin.held.len()));
            self.file_bytes += bin.held.len() as u64;
            bin.held.clear();
        }
        if self.bins.iter().map(|bin| bin.held.capacity()).sum::<usize>() > 3 * self.budget_bytes {
            self.bins.iter_mut().for_each(|bin| bin.held = Vec::new());
        }
        self.held_bytes = 0;
        out.flush()
    }

    pub fn size_bytes(&self, bin: usize) -> usize {
        let bin = &self.bins[bin];
        bin.held.len() + bin.spilled.iter().map(|(_, length)| length).sum::<usize>()
    }

    /// Gives a bin's bytes in order, in pieces that each hold whole appends.
    pub fn read(&self, bin: usize, buffer: &mut Vec<u8>, mut visit: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let bin = &self.bins[bin];
        if let Some(file) = &self.file {
            for &(offset, length) in &bin.spilled {
                if buffer.len() < length {
                    buffer.resize(length, 0);
                }
                file.read_exact_at(&mut buffer[..length], offset).map_err(scratch_error)?;
                visit(&buffer[..length])?;
            }
        }
        visit(&bin.held)
    }
}

/// Lays out the words of a fixed-size entry of a bin.
#[inline]
pub(crate) fn to_bytes<const WORDS: usize, const BYTES: usize>(words: [i64; WORDS]) -> [u8; BYTES] {
    const { assert!(WORDS * 8 == BYTES) };
    let mut bytes = [0; BYTES];
    bytes.copy_from_slice(words.map(i64::to_le_bytes).as_flattened());
    bytes
}

#[inline]
pub(crate) fn from_bytes<const WORDS: usize, const BYTES: usize>(bytes: &[u8; BYTES]) -> [i64; WORDS] {
    const { assert!(WORDS * 8 == BYTES) };
    std::array::from_fn(|word| i64::from_le_bytes(bytes.as_chunks().0[word]))
}

/// Reads a file from its start. It has a position of its own, so several can read one file at once.
pub(crate) struct Cursor {
    file: Arc<File>,
    offset: u64,
}

impl Cursor {
    pub fn new(file: Arc<File>) -> Self {
        Self { file, offset: 0 }
    }
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let length = self.file.read_at(buffer, self.offset)?;
        self.offset += length as u64;
        Ok(length)
    }
}

pub(crate) fn scratch_error(cause: impl std::fmt::Display) -> Error {
    let cause = format!("cannot use a temporary file ({cause}); set TMPDIR to a folder with free space");
    Error::file(std::env::temp_dir().display(), cause)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bins_keep_their_order_through_spills() {
        let mut bins = Bins::new(2, 10);
        (0..100u8).for_each(|byte| bins.append(usize::from(byte % 2), &[byte]).unwrap());
        let mut odd = Vec::new();
        bins.read(1, &mut Vec::new(), |piece| Ok(odd.write_all(piece)?)).unwrap();
        assert!(bins.file.is_some());
        assert_eq!(odd, (1..100).step_by(2).collect::<Vec<u8>>());
    }
}
