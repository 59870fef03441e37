//! Holds stored files against the sizes and checksums in the manifest.

use std::io::Read;

use xxhash_rust::xxh3::Xxh3;

use super::{DataFile, HOME, Lake, Snapshot};
use crate::model::hash;
use crate::runtime::{self, parallel_map, progress};
use crate::{Error, Result};

const REMEDY: &str = "restore it, or ingest its run again with --replace and merge again";
const BUFFER_BYTES: usize = 256 << 10;
/// What a download from S3 can hold.
const WORKER_BYTES: u64 = 64 << 20;

impl Lake {
    /// Fails unless these files are as they were written. Parquet notices few flipped bits, so whatever is kept must
    /// come from files that passed this.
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
        let damage = |file: &DataFile, what: &str| {
            let cause = format!("this file of the lake is {what}; {REMEDY}");
            Ok(Some(Error::file(self.root.child(&file.path), cause)))
        };
        let workers = self.settings.workers(WORKER_BYTES);
        let sizes = parallel_map(workers, files, |file| Ok(self.root.child(&file.path).head()?.map(|meta| meta.size)))?;
        for (file, size) in files.iter().zip(sizes) {
            match size {
                None => return damage(file, "missing"),
                Some(bytes) if bytes != file.bytes => return damage(file, "damaged (its size has changed)"),
                Some(_) => {}
            }
        }
        let bar = progress::bar("checking the lake", Some(files.iter().map(|file| file.bytes).sum()));
        let checksums = parallel_map(workers, files, |file| self.checksum(file).inspect(|_| bar.inc(file.bytes)))?;
        for (file, checksum) in files.iter().zip(checksums) {
            match checksum {
                None => return damage(file, "missing"),
                Some(checksum) if checksum != file.checksum => {
                    return damage(file, "damaged (its checksum has changed)");
                }
                Some(_) => {}
            }
        }
        Ok(None)
    }

    /// `None` if the file has just been deleted.
    fn checksum(&self, file: &DataFile) -> Result<Option<String>> {
        let location = self.root.child(&file.path);
        let read_all = || {
            let (mut content, _) = location.open()?;
            let mut checksum = Xxh3::new();
            let mut buffer = vec![0; BUFFER_BYTES];
            while let length @ 1.. = content.read(&mut buffer).map_err(|cause| Error::file(&location, cause))? {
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
        let check_rows = |file: &DataFile| match lake.stored_rows(file)? {
            rows if rows as u64 == file.rows => Ok(()),
            rows => {
                let cause = format!("it has {rows} rows, and the manifest says {}; restore the manifest", file.rows);
                Err(Error::file(lake.root.child(&file.path), cause))
            }
        };
        parallel_map(lake.settings.workers(WORKER_BYTES), &of_tables.collect::<Vec<_>>(), check_rows).map(drop)
    }

    /// Says which file a failure to read comes from, which the Parquet reader often leaves out.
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
        let files: Vec<&DataFile> = self.manifest.all_files().collect();
        let Ok(Some(damage)) = self.lake.find_damage(&files) else { return Some(failure) };
        match self.lake.latest_version() {
            Ok(latest) if latest != self.version => None,
            _ => Some(damage),
        }
    }
}
