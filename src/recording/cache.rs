//! The user's own folder of compiled probes. What is in it gets loaded into their programs, so nobody else may write there.

use std::fs::{DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_128;

pub(super) const PRIVATE: u32 = 0o700;
const WRITABLE_BY_OTHERS: u32 = 0o022;

pub(super) fn is_own(status: &std::fs::Metadata) -> bool {
    // SAFETY: it takes nothing, and cannot fail.
    status.uid() == unsafe { libc::geteuid() }
}

/// `None` if there is none that is ours and can be made private.
pub(super) fn folder() -> Option<PathBuf> {
    let absolute_path =
        |variable: &str| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let caches = match absolute_path("XDG_CACHE_HOME") {
        Some(caches) => caches,
        None => absolute_path("HOME")?.join(".cache"),
    };
    let folder = caches.join("burstlake");
    DirBuilder::new().recursive(true).mode(PRIVATE).create(&folder).ok()?;
    let status = folder.metadata().ok().filter(is_own)?;
    if status.mode() & 0o777 != PRIVATE {
        std::fs::set_permissions(&folder, Permissions::from_mode(PRIVATE)).ok()?;
    }
    Some(folder)
}

/// Ends a library with its checksum, which the loader ignores.
pub(super) fn seal(library: &Path) -> std::io::Result<()> {
    let checksum = xxh3_128(&std::fs::read(library)?);
    let mut file = File::options().append(true).open(library)?;
    file.write_all(&checksum.to_le_bytes())?;
    file.set_permissions(Permissions::from_mode(PRIVATE))?;
    file.sync_all()
}

/// Whether a library is whole, and only we can have written it.
pub(super) fn is_sound(library: &Path) -> bool {
    let is_private = library.symlink_metadata().is_ok_and(|own| is_own(&own) && own.mode() & WRITABLE_BY_OTHERS == 0);
    let bytes = std::fs::read(library).unwrap_or_default();
    is_private && bytes.split_last_chunk().is_some_and(|(code, checksum)| xxh3_128(code).to_le_bytes() == *checksum)
}

/// The tasks of a job array would all compile the same library at once. Where there are no locks, they do.
pub(super) fn wait_for_turn(library: &Path) -> Option<File> {
    let lock = File::create(library.with_extension("lock")).ok()?;
    lock.lock().ok()?;
    Some(lock)
}
