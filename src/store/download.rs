//! Reads a file of any size from its start to its end.

use std::io::Read;

use bytes::{Buf, Bytes};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::{GetOptions, GetResultPayload, ObjectMeta, ObjectStoreExt};

use super::{Kind, Location};
use crate::{Error, Result, runtime};

const RANGE_BYTES: u64 = 8 << 20;
const RANGES_IN_FLIGHT: usize = 4;
const STALL: std::time::Duration = std::time::Duration::from_secs(600);

impl Location {
    /// Opens the file for reading, and gives its size.
    pub fn open(&self) -> Result<(Box<dyn Read + Send>, u64)> {
        let meta = self.head()?.ok_or_else(|| Error::file(self, "no such file"))?;
        let size = meta.size;
        // Many web servers ignore ranges, so HTTP gets one request.
        let pieces = match self.kind {
            Kind::S3 => self.ranges(meta),
            _ => match self.call(self.store.get(&self.path))?.payload {
                GetResultPayload::File(file, _) => return Ok((Box::new(file), size)),
                GetResultPayload::Stream(pieces) => pieces,
            },
        };
        Ok((Box::new(Download { location: self.clone(), pieces, piece: Bytes::new() }), size))
    }

    fn ranges(&self, meta: ObjectMeta) -> BoxStream<'static, object_store::Result<Bytes>> {
        let store = self.store.clone();
        let starts = futures::stream::iter((0..meta.size).step_by(RANGE_BYTES as usize));
        let requests = starts.map(move |start| {
            let range = Some((start..meta.size.min(start + RANGE_BYTES)).into());
            let options = GetOptions { range, if_match: meta.e_tag.clone(), ..GetOptions::default() };
            let (store, path) = (store.clone(), meta.location.clone());
            runtime::spawn(async move { store.get_opts(&path, options).await?.bytes().await })
        });
        requests.buffered(RANGES_IN_FLIGHT).map(|joined| joined?).boxed()
    }
}

struct Download {
    location: Location,
    pieces: BoxStream<'static, object_store::Result<Bytes>>,
    piece: Bytes,
}

impl Read for Download {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        while self.piece.is_empty() {
            let next = self
                .location
                .call(async { tokio::time::timeout(STALL, self.pieces.try_next()).await.ok().transpose() })?;
            match next.ok_or_else(|| Error::file(&self.location, "the download stalled"))? {
                Some(piece) => self.piece = piece,
                None => return Ok(0),
            }
        }
        let length = buffer.len().min(self.piece.len());
        self.piece.copy_to_slice(&mut buffer[..length]);
        Ok(length)
    }
}
