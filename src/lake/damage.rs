//! Holds whole files against the sizes and checksums in the manifest.

use std::io::Read;

use xxhash_rust::xxh3::Xxh3;

use super::{DataFile, HOME, Lake, Snapshot};
use crate::model::hash;
use crate::runtime::{self, parallel_map, progress};
use crate::store::Location;
use crate::{Error, Result};

pub(super) const CHANGED_CONTENT: &str = "damaged (its checksum has changed)";
pub(super) const CHANGED_SIZE: &str = "damaged (its size has changed)";
const REMEDY: &str = "restore it, or ingest its run again with --replace and merge again";
const BUFFER_BYTES: usize = 256 << 10;
/// What a download from S3 can hold.
const WORKER_BYTES: u64 = 64 << 20;

pub(super) fn damaged(file: &Location, what: &str) -> Error {
    Error::file(file, format!("this file of the lake is {what}; {REMEDY}"))
}

impl Lake {
    /// Fails unless these files are as they were written, from end to end. A reader checks what it reads anyway, so
    /// this is for work that should not fail halfway.
    pub(crate) fn check<'a>(&self, files: impl IntoIterator<Item = &'a DataFile>) -> Result<()> {
        // A staged file has only just been written.
        let committed: Vec<&DataFile> = files.into_iter().filter(|file| !file.path.starts_with(HOME)).collect();
        match self.find_damage(&committed)? {
            // A failure of this kind makes a reader start again if the file is gone because a writer replaced it.
            Some(damage) => Err(Error::Data(damage.to_string())),
            None => Ok(()),
        }
    }

    /// The error that names the first file that is missing or is not as it was written.
    fn find_damage(&self, files: &[&DataFile]) -> Result<Option<Error>> {
        let damage = |file: &DataFile, what: &str| Ok(Some(damaged(&self.root.child(&file.path), what)));
        let workers = self.settings.workers(WORKER_BYTES);
        let sizes = parallel_map(workers, files, |file| Ok(self.root.child(&file.path).head()?.map(|meta| meta.size)))?;
        for (file, size) in files.iter().zip(sizes) {
            match size {
                None => return damage(file, "missing"),
                Some(bytes) if bytes != file.bytes => return damage(file, CHANGED_SIZE),
                Some(_) => {}
            }
        }
        let bar = progress::bar("checking the lake", Some(files.iter().map(|file| file.bytes).sum()));
        let checksums = parallel_map(workers, files, |file| self.checksum(file).inspect(|_| bar.inc(file.bytes)))?;
        for (file, checksum) in files.iter().zip(checksums) {
            match checksum {
                None => return damage(file, "missing"),
                Some(checksum) if checksum != file.checksum => return damage(file, CHANGED_CONTENT),
                Some(_) => {}
            }
        }
        Ok(None)
    }

    /// `None` if the file has just been deleted.
    fn checksum(&self, file: &DataFile) -> Result<Option<String>> {
        let location = self.root.child(&file.path);
        let unreadable = |cause| Error::reading(&location, cause);
        let read_all = || {
            let (mut content, _) = location.open()?;
            let mut checksum = Xxh3::new();
            let mut buffer = vec![0; BUFFER_BYTES];
            while let length @ 1.. = content.read(&mut buffer).map_err(unreadable)? {
                runtime::check_interrupt()?;
                checksum.update(&buffer[..length]);
            }
            Ok(hash::checksum(checksum.digest()))
        };
        match read_all() {
            Err(Error::File { .. }) if location.head()?.is_none() => Ok(None),
            outcome => outcome.map(Some),
        }
    }
}

impl Snapshot {
    /// Fails unless every file is as it was written, and has the rows that the manifest says.
    pub fn verify(&self) -> Result<()> {
        let lake = &self.lake;
        lake.check(self.manifest.all_files())?;
        let of_tables = self.manifest.tables().flat_map(|table| self.manifest.table(table).files);
        let check_rows = |file: &DataFile| runtime::run(lake.footer(file)).map(drop);
        parallel_map(lake.settings.workers(WORKER_BYTES), &of_tables.collect::<Vec<_>>(), check_rows).map(drop)
    }

    /// Says what is wrong with the file that a failure to read comes from, without the words that DataFusion adds.
    /// `None` if a writer has replaced files since this snapshot, so that a newer one would do.
    pub fn cause_of(&self, failure: Error) -> Option<Error> {
        let may_be_damage = match &failure {
            Error::Data(_) => true,
            // A cluster hands back the failures of its executors as text.
            Error::Query(text) => self.lake.cluster.is_some() && text.to_lowercase().contains("parquet"),
            _ => false,
        };
        if !may_be_damage {
            return Some(failure);
        }
        let text = failure.to_string();
        let mut suspects: Vec<&DataFile> = self.manifest.all_files().filter(|file| text.contains(&file.path)).collect();
        if suspects.is_empty() {
            suspects.extend(self.manifest.all_files());
        }
        let damage = match self.lake.find_damage(&suspects) {
            Ok(Some(damage)) => damage,
            Err(silence @ Error::Unreachable { .. }) => return Some(silence),
            Ok(None) | Err(_) => return Some(failure),
        };
        match self.lake.latest_version() {
            Ok(latest) if latest != self.version => None,
            _ => Some(damage),
        }
    }
}
