//! Reads a file of any size from its start to its end. All that it gives is of one version of the file.

use std::io::Read;
use std::time::Duration;

use bytes::{Buf, Bytes};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetRange, GetResultPayload, ObjectMeta, ObjectStoreExt};
use xxhash_rust::xxh3::Xxh3;

use super::patience::{Silence, waits};
use super::remote::CHANGED;
use super::{Kind, Location};
use crate::{Error, Result, runtime};

const RANGE_BYTES: u64 = 8 << 20;
const RANGES_IN_FLIGHT: usize = 4;
/// A download that has gained so much since it broke off has all its attempts again.
const PROGRESS_BYTES: u64 = 1 << 20;

type Pieces = BoxStream<'static, object_store::Result<Bytes>>;

impl Location {
    /// Opens the file for reading, and gives its size.
    pub fn open(&self) -> Result<(Box<dyn Read + Send>, u64)> {
        let meta = self.head()?.ok_or_else(|| Error::file(self, "no such file"))?;
        if self.kind == Kind::S3 {
            let size = meta.size;
            let (location, mut ranges) = (self.clone(), self.ranges(meta));
            return Ok((reader(move || location.call(ranges.try_next())), size));
        }
        // Many web servers ignore ranges, so HTTP gets one request.
        let answer = self.call(self.store.get(&self.path))?;
        let size = answer.meta.size;
        match answer.payload {
            GetResultPayload::File(file, _) => Ok((Box::new(file), size)),
            GetResultPayload::Stream(pieces) => {
                let mut download = Download::new(self.clone(), answer.meta, pieces);
                Ok((reader(move || download.next_piece()), size))
            }
        }
    }

    fn ranges(&self, meta: ObjectMeta) -> Pieces {
        let store = self.store.clone();
        let starts = futures::stream::iter((0..meta.size).step_by(RANGE_BYTES as usize));
        let requests = starts.map(move |start| {
            let range = Some((start..meta.size.min(start + RANGE_BYTES)).into());
            let options = GetOptions { range, if_match: meta.e_tag.clone(), ..GetOptions::default() };
            let (store, meta) = (store.clone(), meta.clone());
            runtime::spawn(async move {
                let answer = store.get_opts(&meta.location, options).await?;
                // Not every store heeds the condition.
                if !is_same_version(&answer.meta, &meta) {
                    let path = meta.location.into();
                    return Err(object_store::Error::Precondition { path, source: CHANGED.into() });
                }
                answer.bytes().await
            })
        });
        requests.buffered(RANGES_IN_FLIGHT).map(|joined| joined?).boxed()
    }
}

fn is_same_version(one: &ObjectMeta, other: &ObjectMeta) -> bool {
    one.size == other.size && one.e_tag == other.e_tag
}

fn reader(next_piece: impl FnMut() -> Result<Option<Bytes>> + Send + 'static) -> Box<dyn Read + Send> {
    Box::new(Reader { next_piece, piece: Bytes::new() })
}

struct Reader<F> {
    next_piece: F,
    piece: Bytes,
}

impl<F: FnMut() -> Result<Option<Bytes>>> Read for Reader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        while self.piece.is_empty() {
            match (self.next_piece)()? {
                Some(piece) => self.piece = piece,
                None => return Ok(0),
            }
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}

/// One long answer of a web server, which is asked for again if it stalls or breaks off.
struct Download {
    location: Location,
    /// Of the first answer.
    meta: ObjectMeta,
    pieces: Pieces,
    /// What the reader has been given.
    given: Seen,
    /// While an answer that began at the start again has yet to reach the end of `given`: what it has sent.
    repeated: Option<Seen>,
    failures: usize,
    /// How much had been given at the first of them.
    failed_at: u64,
}

#[derive(Default)]
struct Seen {
    bytes: u64,
    checksum: Xxh3,
}

impl Seen {
    fn add(&mut self, piece: &[u8]) {
        self.bytes += piece.len() as u64;
        self.checksum.update(piece);
    }
}

impl Download {
    fn new(location: Location, meta: ObjectMeta, pieces: Pieces) -> Self {
        Self { location, meta, pieces, given: Seen::default(), repeated: None, failures: 0, failed_at: 0 }
    }

    /// It may be empty.
    fn next_piece(&mut self) -> Result<Option<Bytes>> {
        if self.given.bytes >= self.failed_at + PROGRESS_BYTES {
            self.failures = 0;
        }
        match self.receive(waits()[self.failures]) {
            Ok(Some(piece)) => return self.take(piece).map(Some),
            Ok(None) if self.given.bytes == self.meta.size => return Ok(None),
            Ok(None) => return Err(Error::file(&self.location, CHANGED)),
            Err(failure) if matches!(failure, Error::Interrupted) || self.failures + 1 == waits().len() => {
                return Err(failure);
            }
            Err(_) => {}
        }
        if self.failures == 0 {
            self.failed_at = self.given.bytes;
        }
        self.failures += 1;
        self.ask_again()?;
        Ok(Some(Bytes::new()))
    }

    fn receive(&mut self, wait: Duration) -> Result<Option<Bytes>> {
        let Self { location, pieces, .. } = self;
        runtime::run(async {
            match tokio::time::timeout(wait, pieces.try_next()).await {
                Ok(piece) => piece.map_err(|cause| location.explain(cause)),
                Err(_) => Err(location.unreachable(Silence)),
            }
        })
    }

    /// The part of a piece that the reader has not had yet.
    fn take(&mut self, mut piece: Bytes) -> Result<Bytes> {
        if let Some(repeated) = &mut self.repeated {
            let old_bytes = (self.given.bytes - repeated.bytes).min(piece.len() as u64);
            repeated.add(&piece.split_to(old_bytes as usize));
            if repeated.bytes == self.given.bytes {
                if repeated.checksum.digest128() != self.given.checksum.digest128() {
                    return Err(Error::file(&self.location, CHANGED));
                }
                self.repeated = None;
            }
        }
        self.given.add(&piece);
        Ok(piece)
    }

    /// Only a tag can show that the rest is of the same version. Without one, or without ranges, the whole file comes
    /// again, and must begin with what was given.
    fn ask_again(&mut self) -> Result<()> {
        // A server that takes one connection at a time is still held by the last.
        self.pieces = futures::stream::empty().boxed();
        let Location { store, path, .. } = &self.location;
        let answer = self.location.call(async {
            if self.meta.e_tag.is_some() {
                let range = Some(GetRange::Offset(self.given.bytes));
                match store.get_opts(path, GetOptions { range, ..GetOptions::default() }).await {
                    Err(object_store::Error::NotSupported { .. }) => {}
                    answer => return answer,
                }
            }
            store.get(path).await
        })?;
        if !is_same_version(&answer.meta, &self.meta) {
            return Err(Error::file(&self.location, CHANGED));
        }
        self.repeated = (answer.range.start == 0).then(Seen::default);
        self.pieces = answer.into_stream();
        Ok(())
    }
}
