//! The checksums of the parts of a file, so that checking costs only as much as reading.
//!
//! Each column chunk is a block. The list of blocks lies between the last chunk and Parquet's footer, where other
//! readers do not look. The manifest has the checksum of both, which are the file's tail. Parquet's own CRCs would not
//! do: they cover neither the headers of pages nor the footer.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

/// Stored as the number of blocks, and then the end and the XXH3-64 of each. All are little-endian words of 64 bits.
#[derive(Debug, Default)]
pub(super) struct Blocks(Vec<Block>);

/// It begins where the one before it ends.
#[derive(Debug)]
struct Block {
    end: u64,
    checksum: u64,
}

impl Blocks {
    /// Adds the next bytes of the file as one block.
    pub fn push(&mut self, content: &[u8]) {
        self.0.push(Block { end: self.end() + content.len() as u64, checksum: xxh3_64(content) });
    }

    /// How much of the file the blocks cover.
    pub fn end(&self) -> u64 {
        self.start_of(self.0.len())
    }

    fn start_of(&self, place: usize) -> u64 {
        place.checked_sub(1).map_or(0, |before| self.0[before].end)
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let words = self.0.iter().flat_map(|block| [block.end, block.checksum]);
        std::iter::once(self.0.len() as u64).chain(words).flat_map(u64::to_le_bytes).collect()
    }

    /// The blocks that a tail lists, and then the tail itself.
    pub fn of_tail(tail: &[u8]) -> Option<Self> {
        let mut words = tail.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let count = words.next()?;
        let mut blocks = Self::default();
        for _ in 0..count {
            let end = words.next().filter(|&end| end >= blocks.end() && end <= i64::MAX as u64)?;
            blocks.0.push(Block { end, checksum: words.next()? });
        }
        blocks.push(tail);
        Some(blocks)
    }

    /// The places of the blocks that a range touches.
    fn places(&self, range: &Range<u64>) -> Range<usize> {
        let first = self.0.partition_point(|block| block.end <= range.start);
        let last = self.0.partition_point(|block| block.end < range.end);
        first..self.0.len().min(last + 1)
    }

    /// Widens a range to whole blocks.
    pub fn around(&self, range: &Range<u64>) -> Range<u64> {
        let places = self.places(range);
        self.start_of(places.start)..self.start_of(places.end)
    }

    /// Whether `content` is what was written in a range of whole blocks.
    pub fn vouch_for(&self, range: &Range<u64>, content: &[u8]) -> bool {
        let is_intact = |place: usize| {
            let Block { end, checksum } = self.0[place];
            let start = self.start_of(place);
            xxh3_64(&content[(start - range.start) as usize..(end - range.start) as usize]) == checksum
        };
        content.len() as u64 == range.end - range.start && self.places(range).all(is_intact)
    }
}
