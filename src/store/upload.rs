//! Writes a file of any size, in parts. It appears under its name only when it is finished.

use std::collections::VecDeque;
use std::io::Write;
use std::time::Duration;

use object_store::{MultipartUpload, ObjectStoreExt};
use tokio::task::JoinHandle;

use super::{Kind, Location};
use crate::{Error, Result, runtime};

const PARTS_IN_FLIGHT: usize = 2;
/// A command that has failed or was interrupted waits no longer to take its parts back.
const ABORT_WAIT: Duration = Duration::from_secs(12);

/// A file being written. Dropping it unfinished leaves nothing behind.
pub(crate) struct Upload {
    location: Location,
    buffer: Vec<u8>,
    multipart: Option<Box<dyn MultipartUpload>>,
    in_flight: VecDeque<JoinHandle<object_store::Result<()>>>,
    parts: usize,
}

impl Location {
    /// Starts to write here, over whatever is there.
    pub fn upload(&self) -> Upload {
        Upload { location: self.clone(), buffer: Vec::new(), multipart: None, in_flight: VecDeque::new(), parts: 0 }
    }

    pub fn is_an_input(&self) -> Error {
        Error::file(self, "this is an input, which is never overwritten; choose another name")
    }

    /// Refuses a place for a user's output if that would change one of these traces or, without `force`, any file.
    pub fn check_output(&self, force: bool, traces: &[Self]) -> Result<()> {
        self.require_writable()?;
        if traces.iter().any(|trace| self.is_part_of(trace)) {
            return Err(self.is_an_input());
        }
        if self.disk_path().is_some_and(|path| path.exists() && !path.is_file()) {
            return Err(Error::file(self, "this is a folder or a device; name a file"));
        }
        if !force && self.head()?.is_some() {
            return Err(Error::file(self, "the file exists; pass --force to overwrite it"));
        }
        Ok(())
    }
}

impl Upload {
    /// S3 wants at least 5 MiB a part and at most 10,000 parts, so parts grow with the file.
    fn part_bytes(&self) -> usize {
        if self.location.kind == Kind::Disk { 1 << 20 } else { (8 << 20) << (self.parts / 2000) }
    }

    fn send_part(&mut self) -> Result<()> {
        self.wait_for_parts(PARTS_IN_FLIGHT - 1)?;
        let Self { location, buffer, multipart, .. } = self;
        let multipart = match multipart {
            Some(multipart) => multipart,
            None => multipart.insert(location.call(location.store.put_multipart(&location.path))?),
        };
        self.in_flight.push_back(runtime::spawn(multipart.put_part(std::mem::take(buffer).into())));
        self.parts += 1;
        Ok(())
    }

    fn wait_for_parts(&mut self, leave: usize) -> Result<()> {
        while self.in_flight.len() > leave
            && let Some(part) = self.in_flight.pop_front()
        {
            self.location.call(async { part.await? })?;
        }
        Ok(())
    }

    /// Makes the file appear. It is not yet synced.
    pub fn finish(mut self) -> Result<()> {
        if self.multipart.is_none() {
            let content = std::mem::take(&mut self.buffer).into();
            return self.location.call(self.location.store.put(&self.location.path, content)).map(drop);
        }
        if !self.buffer.is_empty() {
            self.send_part()?;
        }
        self.wait_for_parts(0)?;
        if let Some(multipart) = &mut self.multipart {
            self.location.call(multipart.complete())?;
        }
        self.multipart = None;
        #[cfg(target_os = "linux")]
        self.location.disk_path().inspect(|path| start_writing_back(path));
        Ok(())
    }
}

/// The disk can then work beside the processor, and the sync that follows later finds little to do. That one reports any failure.
#[cfg(target_os = "linux")]
fn start_writing_back(path: &std::path::Path) {
    use std::os::fd::AsRawFd;
    if let Ok(file) = std::fs::File::open(path) {
        // SAFETY: the descriptor is open, and a length of 0 means the whole file.
        unsafe { libc::sync_file_range(file.as_raw_fd(), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
    }
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        if self.buffer.len() >= self.part_bytes() {
            self.send_part()?;
            self.buffer.reserve_exact(self.part_bytes());
        }
        let length = bytes.len().min(self.part_bytes() - self.buffer.len());
        self.buffer.extend_from_slice(&bytes[..length]);
        Ok(length)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.in_flight.iter().for_each(JoinHandle::abort);
        if let Some(mut multipart) = self.multipart.take() {
            // The failure that led here is the one to report.
            let _ = runtime::block_on(async { tokio::time::timeout(ABORT_WAIT, multipart.abort()).await });
        }
    }
}
