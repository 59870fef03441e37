//! Lets queries spill to unnamed files. DataFusion's own have names, and stay behind when a query fails or is killed.

use std::fs::File;
use std::io::{Read, Write};
use std::pin::Pin;
use std::sync::Arc;

use bytes::Bytes;
use datafusion::common::Result;
use datafusion::execution::{SpillFile, SpillWriter, TempFileFactory};
use futures::{Stream, stream};

use crate::runtime::spill::{Cursor, scratch_error};

const READ_BYTES: u64 = 128 << 10;

fn explained(cause: std::io::Error) -> std::io::Error {
    scratch_error(cause).into()
}

pub(super) struct UnnamedFiles;

impl TempFileFactory for UnnamedFiles {
    fn create_temp_file(&self, _: &str) -> Result<Arc<dyn SpillFile>> {
        Ok(Arc::new(Unnamed(Arc::new(tempfile::tempfile().map_err(explained)?))))
    }
}

struct Unnamed(Arc<File>);

impl SpillFile for Unnamed {
    fn size(&self) -> Option<u64> {
        self.0.metadata().ok().map(|metadata| metadata.len())
    }

    fn read_stream(&self) -> Result<Pin<Box<dyn Stream<Item = Result<Bytes>> + Send>>> {
        let mut cursor = Cursor::new(self.0.clone());
        let mut next_piece = move || {
            let mut piece = Vec::with_capacity(READ_BYTES as usize);
            cursor.by_ref().take(READ_BYTES).read_to_end(&mut piece).map_err(explained)?;
            Ok((!piece.is_empty()).then(|| piece.into()))
        };
        Ok(Box::pin(stream::iter(std::iter::from_fn(move || next_piece().transpose()))))
    }

    fn open_writer(&self) -> Result<Box<dyn SpillWriter>> {
        Ok(Box::new(Self(self.0.clone())))
    }
}

impl Write for Unnamed {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.write(bytes).map_err(explained)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl SpillWriter for Unnamed {
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}
