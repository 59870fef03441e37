//! Reads ranges of a stored file, and gives no byte that has not been held against a checksum.
//!
//! A file that lists no [`Blocks`] has only the checksum of its whole. It gets them when it is read through, once.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::{StreamExt, TryStreamExt};
use tokio::sync::OnceCell;
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::blocks::Blocks;
use super::damage::{CHANGED_CONTENT, CHANGED_SIZE, damaged};
use super::manifest::Tail;
use super::{DataFile, Lake};
use crate::model::hash;
use crate::runtime::{self, lock};
use crate::store::Location;
use crate::{Error, Result};

/// The blocks of a file that lists none. A read then takes at most two of them more than it needs.
const BLOCK_BYTES: usize = 32 << 10;
const PIECE_BYTES: u64 = 2 << 20;
const PIECES_IN_FLIGHT: usize = 4;
/// The blocks of a file that nobody has read for so long are forgotten.
const KEPT_FOR: Duration = Duration::from_secs(600);

/// By the checksum of a whole file. What is known of that content stays true, whatever happens to a file.
static KNOWN: Mutex<BTreeMap<String, Known>> = Mutex::new(BTreeMap::new());

struct Known {
    blocks: Arc<OnceCell<Arc<Blocks>>>,
    last_used: Instant,
}

/// A file, and what the manifest says of its content.
#[derive(Clone)]
pub(super) struct CheckedFile {
    pub location: Location,
    pub bytes: u64,
    pub checksum: String,
    pub tail: Option<Tail>,
}

impl Lake {
    pub(super) fn checked(&self, file: &DataFile) -> CheckedFile {
        let location = self.root.child(&file.path);
        CheckedFile { location, bytes: file.bytes, checksum: file.checksum.clone(), tail: file.tail.clone() }
    }
}

impl CheckedFile {
    pub async fn read(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.read_ranges(&[range]).await?.remove(0))
    }

    pub async fn read_ranges(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        if ranges.iter().any(|range| range.start > range.end || range.end > self.bytes) {
            return Err(damaged(&self.location, CHANGED_SIZE));
        }
        // A reader begins with the footer, and so one request also brings the blocks.
        if let Some(tail) = &self.tail
            && ranges.iter().all(|range| range.start >= self.start_of(tail))
        {
            let (content, blocks) = self.read_tail(tail).await?;
            // Another reader may have been first.
            let _ = self.known_blocks().set(Arc::new(blocks));
            return Ok(ranges.iter().map(|range| part(&content, self.start_of(tail), range)).collect());
        }
        let blocks = self.blocks().await?;
        let widened: Vec<Range<u64>> = ranges.iter().map(|range| blocks.around(range)).collect();
        let contents = self.fetch(&widened).await?;
        let mut parts = Vec::new();
        for ((range, wide), content) in ranges.iter().zip(&widened).zip(&contents) {
            if !blocks.vouch_for(wide, content) {
                return Err(damaged(&self.location, CHANGED_CONTENT));
            }
            parts.push(part(content, wide.start, range));
        }
        Ok(parts)
    }

    /// Unchecked, but for their lengths.
    async fn fetch(&self, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        let Location { store, path, .. } = &self.location;
        let contents = store.get_ranges(path, ranges).await.map_err(|cause| self.location.explain(cause))?;
        let wanted_lengths = ranges.iter().map(|range| range.end - range.start);
        if !contents.iter().map(|content| content.len() as u64).eq(wanted_lengths) {
            return Err(damaged(&self.location, CHANGED_SIZE));
        }
        Ok(contents)
    }

    async fn fetch_one(&self, range: Range<u64>) -> Result<Bytes> {
        Ok(self.fetch(&[range]).await?.remove(0))
    }

    fn known_blocks(&self) -> Arc<OnceCell<Arc<Blocks>>> {
        let now = Instant::now();
        let mut known = lock(&KNOWN);
        if let Some(file) = known.get_mut(&self.checksum) {
            file.last_used = now;
            return file.blocks.clone();
        }
        known.retain(|_, file| now.duration_since(file.last_used) < KEPT_FOR);
        let blocks = Arc::new(OnceCell::new());
        known.insert(self.checksum.clone(), Known { blocks: blocks.clone(), last_used: now });
        blocks
    }

    async fn blocks(&self) -> Result<Arc<Blocks>> {
        let known = self.known_blocks();
        let blocks = match known.get() {
            Some(blocks) => blocks.clone(),
            None => {
                // A query may stop polling the reader that came first, and others would then wait for ever.
                let file = self.clone();
                let task = runtime::spawn(async move { known.get_or_try_init(|| file.find_blocks()).await.cloned() });
                task.await.map_err(|cause| Error::file(&self.location, cause))??
            }
        };
        if blocks.end() == self.bytes { Ok(blocks) } else { Err(damaged(&self.location, CHANGED_SIZE)) }
    }

    async fn find_blocks(&self) -> Result<Arc<Blocks>> {
        Ok(Arc::new(match &self.tail {
            Some(tail) => self.read_tail(tail).await?.1,
            None => self.read_through().await?,
        }))
    }

    fn start_of(&self, tail: &Tail) -> u64 {
        self.bytes.saturating_sub(tail.bytes)
    }

    async fn read_tail(&self, tail: &Tail) -> Result<(Bytes, Blocks)> {
        let content = self.fetch_one(self.start_of(tail)..self.bytes).await?;
        let changed = || damaged(&self.location, CHANGED_CONTENT);
        if hash::checksum(xxh3_64(&content)) != tail.checksum {
            return Err(changed());
        }
        let blocks = Blocks::of_tail(&content).ok_or_else(changed)?;
        Ok((content, blocks))
    }

    async fn read_through(&self) -> Result<Blocks> {
        let starts = futures::stream::iter((0..self.bytes).step_by(PIECE_BYTES as usize));
        let requests = starts.map(|start| self.fetch_one(start..self.bytes.min(start + PIECE_BYTES)));
        let mut pieces = requests.buffered(PIECES_IN_FLIGHT);
        let mut whole = Box::new(Xxh3::new());
        let mut blocks = Blocks::default();
        while let Some(piece) = pieces.try_next().await? {
            for block in piece.chunks(BLOCK_BYTES) {
                whole.update(block);
                blocks.push(block);
            }
        }
        if hash::checksum(whole.digest()) != self.checksum {
            return Err(damaged(&self.location, CHANGED_CONTENT));
        }
        Ok(blocks)
    }
}

/// A range of a file, from the content that begins at `start`.
fn part(content: &Bytes, start: u64, range: &Range<u64>) -> Bytes {
    content.slice((range.start - start) as usize..(range.end - start) as usize)
}

#[cfg(test)]
mod tests {
    use datafusion::arrow::array::RecordBatch;

    use super::*;
    use crate::columnar::longs;
    use crate::lake::{TableFiles, TableWriter};

    /// Two columns. Each test takes its own `factor`, so that no other has made its content known.
    fn table_in(folder: &tempfile::TempDir, rows: u64, factor: u64) -> (Lake, TableFiles) {
        let lake = Lake::at(folder.path().to_str().unwrap(), &Default::default(), None).unwrap();
        let numbers: Vec<u64> = (0..rows).collect();
        let column = |salt| longs(&numbers, |row| Some(hash::of([salt, factor, *row]) as i64));
        let columns = [("a", column(1)), ("b", column(2))];
        let schema = RecordBatch::try_from_iter(columns.clone()).unwrap().schema();
        let mut writer = TableWriter::new(&lake.root, "t.parquet".to_owned(), schema.clone()).unwrap();
        writer.write(&columns).unwrap();
        (lake, TableFiles { schema, files: vec![writer.finish().unwrap()] })
    }

    fn flip(folder: &tempfile::TempDir, place: u64) {
        let path = folder.path().join("t.parquet");
        let mut content = std::fs::read(&path).unwrap();
        content[place as usize] ^= 1 << (place % 8);
        std::fs::write(path, content).unwrap();
    }

    #[test]
    fn a_flip_in_any_byte_is_noticed_before_and_after_the_blocks_are_known() {
        for has_tail in [true, false] {
            let folder = tempfile::tempdir().unwrap();
            let (lake, table) = table_in(&folder, 5, u64::from(has_tail));
            let mut file = lake.checked(&table.files[0]);
            file.tail.take_if(|_| !has_tail);
            for _ in 0..2 {
                for place in 0..file.bytes {
                    flip(&folder, place);
                    let failure = runtime::run(file.read(place..place + 1)).unwrap_err().to_string();
                    assert!(failure.contains("t.parquet: this file of the lake is damaged"), "{place}: {failure}");
                    flip(&folder, place);
                }
                let content = std::fs::read(folder.path().join("t.parquet")).unwrap();
                assert_eq!(runtime::run(file.read(3..file.bytes - 1)).unwrap(), content[3..content.len() - 1]);
            }
        }
    }

    #[test]
    fn only_the_columns_that_are_read_are_checked() {
        let folder = tempfile::tempdir().unwrap();
        let (lake, table) = table_in(&folder, 100, 2);
        let intact = lake.read_all_rows(&table, &["b"]).unwrap();
        // The first column begins the file.
        flip(&folder, 50);
        assert_eq!(lake.read_all_rows(&table, &["b"]).unwrap(), intact);
        assert!(lake.read_all_rows(&table, &["a"]).is_err());
        assert!(lake.stream_rows(&table, &["a"]).next().unwrap().is_err());
    }

    #[test]
    fn a_file_without_a_tail_is_read_through_only_once() {
        let folder = tempfile::tempdir().unwrap();
        let (lake, mut table) = table_in(&folder, 30_000, 3);
        table.files[0].tail = None;
        flip(&folder, 50);
        assert!(lake.read_all_rows(&table, &["b"]).is_err());
        flip(&folder, 50);
        let intact = lake.read_all_rows(&table, &["b"]).unwrap();
        flip(&folder, 50);
        assert_eq!(lake.read_all_rows(&table, &["b"]).unwrap(), intact);
        assert!(lake.read_all_rows(&table, &["a"]).is_err());
    }
}
