//! The store through which DataFusion reads a lake, here and on a cluster. It only reads, and checks all that it reads.
//!
//! Of a file, a plan carries little more than its path to an executor. So the checksums are the last part of that path.

use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use object_store::path::Path;
use object_store::{
    CopyOptions, Error, GetOptions, GetResult, GetResultPayload, ListResult, MultipartUpload, ObjectMeta, ObjectStore,
    PutMultipartOptions, PutOptions, PutPayload, PutResult, Result,
};

use super::checked::CheckedFile;
use super::manifest::Tail;
use super::{DataFile, Lake};
use crate::store::Location;

const NAME: &str = "lake";

/// Serves the store in which this location lies.
#[derive(Debug)]
pub(crate) struct CheckedStore(Location);

impl Lake {
    /// How to ask a [`CheckedStore`] for this file: `PATH/BYTES,CHECKSUM`, and then the same two of any tail.
    pub(crate) fn checked_path(&self, file: &DataFile) -> String {
        let path = self.root.child(&file.path).path;
        let tail = file.tail.as_ref().map(|tail| format!(",{},{}", tail.bytes, tail.checksum));
        format!("{path}/{},{}{}", file.bytes, file.checksum, tail.unwrap_or_default())
    }
}

impl CheckedStore {
    pub fn around(location: &Location) -> Arc<dyn ObjectStore> {
        Arc::new(Self(location.clone()))
    }

    fn parse(&self, path: &Path) -> Option<CheckedFile> {
        let words: Vec<&str> = path.filename()?.split(',').collect();
        let (bytes, checksum, tail) = match words[..] {
            [bytes, checksum] => (bytes, checksum, None),
            [bytes, checksum, tail_bytes, tail_checksum] => {
                (bytes, checksum, Some(Tail::new(tail_bytes.parse().ok()?, tail_checksum.to_owned())))
            }
            _ => return None,
        };
        let location = self.0.in_same_store(path.parent()?);
        Some(CheckedFile { location, bytes: bytes.parse().ok()?, checksum: checksum.to_owned(), tail })
    }

    fn file(&self, path: &Path) -> Result<CheckedFile> {
        self.parse(path).ok_or_else(|| failure(crate::Error::file(path, "this is no file of a lake")))
    }
}

fn failure(cause: crate::Error) -> Error {
    Error::Generic { store: NAME, source: Box::new(cause) }
}

fn only_reads<T>() -> Result<T> {
    Err(Error::NotSupported { source: "a query only reads the files that the manifest names".into() })
}

impl std::fmt::Display for CheckedStore {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(NAME)
    }
}

#[async_trait::async_trait]
impl ObjectStore for CheckedStore {
    async fn get_opts(&self, path: &Path, options: GetOptions) -> Result<GetResult> {
        let file = self.file(path)?;
        let range = match &options.range {
            Some(range) => range.as_range(file.bytes).map_err(|cause| failure(crate::Error::file(path, cause)))?,
            None => 0..file.bytes,
        };
        let last_modified = Default::default();
        let meta = ObjectMeta { location: path.clone(), last_modified, size: file.bytes, e_tag: None, version: None };
        let wanted = range.clone();
        let content = stream::once(async move { file.read(wanted).await.map_err(failure) });
        let payload = GetResultPayload::Stream(content.boxed());
        Ok(GetResult { payload, meta, range, attributes: Default::default() })
    }

    async fn get_ranges(&self, path: &Path, ranges: &[Range<u64>]) -> Result<Vec<Bytes>> {
        self.file(path)?.read_ranges(ranges).await.map_err(failure)
    }

    async fn put_opts(&self, _: &Path, _: PutPayload, _: PutOptions) -> Result<PutResult> {
        only_reads()
    }

    async fn put_multipart_opts(&self, _: &Path, _: PutMultipartOptions) -> Result<Box<dyn MultipartUpload>> {
        only_reads()
    }

    fn delete_stream(&self, _: BoxStream<'static, Result<Path>>) -> BoxStream<'static, Result<Path>> {
        stream::iter([only_reads()]).boxed()
    }

    fn list(&self, _: Option<&Path>) -> BoxStream<'static, Result<ObjectMeta>> {
        stream::iter([only_reads()]).boxed()
    }

    async fn list_with_delimiter(&self, _: Option<&Path>) -> Result<ListResult> {
        only_reads()
    }

    async fn copy_opts(&self, _: &Path, _: &Path, _: CopyOptions) -> Result<()> {
        only_reads()
    }
}
