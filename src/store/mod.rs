//! Files on a disk, on S3 or behind HTTP, all reached through `object_store`.

mod download;
mod exclusive;
mod home;
mod patience;
mod profile;
mod remote;
#[cfg(test)]
mod tests;
mod traces;
mod upload;

use std::io::Read;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
pub(crate) use home::with_home;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ListResult, ObjectMeta, ObjectStore, ObjectStoreExt};
pub(crate) use upload::Upload;

use crate::runtime::{self, Settings};
use crate::{Error, Result};

/// A file or a folder in some store.
#[derive(Clone, Debug)]
pub(crate) struct Location {
    pub store: Arc<dyn ObjectStore>,
    pub path: Path,
    kind: Kind,
    /// As the user wrote it, less any credentials.
    shown: String,
    /// Text that must not reach a message.
    secrets: Arc<[String]>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Disk,
    S3,
    Http,
}

impl Location {
    pub fn parse(text: &str, settings: &Settings) -> Result<Self> {
        let is_scheme = |scheme: &str| scheme.chars().all(|c| c.is_ascii_alphanumeric());
        match text.split_once("://").filter(|(scheme, _)| is_scheme(scheme)) {
            None => Self::on_disk(text, with_home(text.as_ref())),
            Some((scheme, rest)) => match scheme.to_lowercase().as_str() {
                "s3" | "s3a" => remote::s3(rest, settings),
                "http" | "https" => remote::http(text),
                "file" => {
                    let path = url::Url::parse(text).ok().and_then(|url| url.to_file_path().ok());
                    Self::on_disk(text, path.ok_or_else(|| Error::file(text, "not a valid file URL"))?)
                }
                _ => Err(Error::Usage(format!("{scheme}:// is not supported; use a path, s3:// or http(s)://"))),
            },
        }
    }

    fn on_disk(shown: &str, path: PathBuf) -> Result<Self> {
        let absolute = std::path::absolute(path).map_err(|cause| Error::file(format!("'{shown}'"), cause))?;
        let resolved = with_folders_resolved(&absolute).map_err(|cause| Error::file(shown, cause))?;
        Ok(Self {
            store: Arc::new(LocalFileSystem::new()),
            path: Path::from_absolute_path(resolved).map_err(|cause| Error::file(shown, cause))?,
            kind: Kind::Disk,
            shown: shown.to_owned(),
            secrets: Arc::new([]),
        })
    }

    /// The entry at `relative`, a path with `/` between its parts, below this folder.
    pub fn child(&self, relative: &str) -> Self {
        let joined = format!("{}/{relative}", self.path);
        let path = Path::parse(&joined).unwrap_or_else(|_| Path::from(joined));
        let slash = if self.shown.is_empty() || self.shown.ends_with('/') { "" } else { "/" };
        Self { path, shown: format!("{}{slash}{relative}", self.shown), ..self.clone() }
    }

    /// The entry at `path`, from the root of this one's store.
    pub fn in_same_store(&self, path: Path) -> Self {
        let root = if self.kind == Kind::Disk { String::new() } else { self.store_url() };
        Self { shown: format!("{root}/{path}"), path, ..self.clone() }
    }

    pub fn parent(&self) -> Self {
        let shown = self.shown.trim_end_matches('/');
        let shown = shown[..shown.rfind('/').map_or(0, |slash| slash + 1)].to_owned();
        Self { path: self.path.parent().unwrap_or_default(), shown, ..self.clone() }
    }

    pub fn name(&self) -> &str {
        self.path.filename().unwrap_or_default()
    }

    pub fn disk_path(&self) -> Option<PathBuf> {
        (self.kind == Kind::Disk).then(|| format!("/{}", self.path).into())
    }

    /// A form that finds the file again from any working directory.
    pub fn absolute(&self) -> String {
        self.disk_path().map_or_else(|| self.shown.clone(), |path| path.display().to_string())
    }

    /// The store's own address: `file://` or `s3://bucket`.
    pub fn store_url(&self) -> String {
        match self.kind {
            Kind::Disk => "file://".to_owned(),
            _ => self.shown.split('/').take(3).collect::<Vec<_>>().join("/"),
        }
    }

    /// Where on the disk a file of this name would be written.
    pub fn resolved_disk_path(&self) -> Option<PathBuf> {
        with_folders_resolved(&self.disk_path()?).ok()
    }

    /// Whether this is that folder, or lies anywhere below it.
    pub fn is_within(&self, folder: &Self) -> bool {
        match (self.resolved_disk_path(), folder.resolved_disk_path()) {
            (Some(own), Some(folder)) => own.starts_with(folder),
            _ => self.store_url() == folder.store_url() && self.path.prefix_matches(&folder.path),
        }
    }

    pub fn is_same_file(&self, other: &Self) -> bool {
        let target = |location: &Self| location.disk_path()?.canonicalize().ok();
        let have_one_name = self.store_url() == other.store_url() && self.path == other.path;
        have_one_name || target(self).is_some_and(|path| Some(path) == target(other))
    }

    pub fn require_writable(&self) -> Result<()> {
        match self.kind {
            Kind::Http => Err(Error::file(self, "only traces can come from http(s); use a path or s3://")),
            _ => Ok(()),
        }
    }

    /// The file's size and version, or `None` if no file is there.
    pub fn head(&self) -> Result<Option<ObjectMeta>> {
        if self.kind == Kind::S3 && self.name().is_empty() {
            return Ok(None);
        }
        match self.look(self.store.head(&self.path))? {
            Ok(meta) => Ok(Some(meta)),
            Err(object_store::Error::NotFound { .. }) => Ok(None),
            Err(cause) => Err(self.explain(cause)),
        }
    }

    /// The files and folders directly inside this folder. A missing folder is empty.
    pub fn list(&self) -> Result<ListResult> {
        if self.kind == Kind::Http {
            return Ok(ListResult { common_prefixes: Vec::new(), objects: Vec::new() });
        }
        self.look(self.store.list_with_delimiter(Some(&self.path)))?.map_err(|cause| self.explain(cause))
    }

    /// The files directly inside this folder, by name.
    pub fn files(&self) -> Result<Vec<Self>> {
        let mut objects = self.list()?.objects;
        objects.sort_by(|a, b| a.location.cmp(&b.location));
        Ok(objects.iter().filter_map(|meta| Some(self.child(meta.location.filename()?))).collect())
    }

    /// The whole of a small file, or `None` if it is absent.
    pub fn read(&self, max_bytes: u64) -> Result<Option<Bytes>> {
        let Some(meta) = self.head()? else { return Ok(None) };
        let too_large = || Error::file(self, format!("larger than the limit of {} MiB", max_bytes >> 20));
        if meta.size > max_bytes {
            return Err(too_large());
        }
        if self.kind != Kind::Http {
            return self.call(async { self.store.get(&self.path).await?.bytes().await }).map(Some);
        }
        let (mut download, size) = self.open()?;
        if size > max_bytes {
            return Err(too_large());
        }
        let mut content = Vec::new();
        download.read_to_end(&mut content)?;
        Ok(Some(content.into()))
    }

    pub fn read_range(&self, bytes: std::ops::Range<u64>) -> Result<Bytes> {
        self.call(self.store.get_range(&self.path, bytes))
    }

    pub fn write(&self, content: impl Into<Bytes>) -> Result<()> {
        self.call(self.store.put(&self.path, content.into().into()))?;
        self.sync()
    }

    /// Makes this a copy of a file of so many bytes in the same store. On a disk it is a hard link, where a plain copy
    /// would pass through a temporary name, and fails if the file exists.
    pub async fn link_to(&self, from: &Self, bytes: u64) -> object_store::Result<()> {
        match self.kind {
            Kind::Disk => self.store.copy_if_not_exists(&from.path, &self.path).await,
            _ => patience::while_copying(bytes, self.store.copy(&from.path, &self.path)).await,
        }
    }

    /// Deletes the file. One that is already gone is no error.
    pub fn delete(&self) -> Result<()> {
        match runtime::block_on(self.store.delete(&self.path)) {
            Ok(()) | Err(object_store::Error::NotFound { .. }) => Ok(()),
            Err(cause) => Err(self.explain(cause)),
        }
    }

    /// Forces a file or a folder onto the disk, which `object_store` does not. Remote stores have no need.
    pub fn sync(&self) -> Result<()> {
        let Some(path) = self.disk_path() else { return Ok(()) };
        match std::fs::File::open(&path).and_then(|file| file.sync_all()) {
            // Some network file systems cannot sync a folder.
            Err(cause) if !(path.is_dir() && cause.kind() == std::io::ErrorKind::InvalidInput) => {
                Err(Error::file(self, cause))
            }
            _ => Ok(()),
        }
    }

    /// Lets the disk get on with a file while other work is done, so that a later [`Self::sync`] has little to wait for.
    pub fn start_sync(&self) {
        #[cfg(target_os = "linux")]
        if let Some(file) = self.disk_path().and_then(|path| std::fs::File::open(path).ok()) {
            // SAFETY: the descriptor is open. A failure shows again in the real sync.
            unsafe { libc::sync_file_range(std::os::fd::AsRawFd::as_raw_fd(&file), 0, 0, libc::SYNC_FILE_RANGE_WRITE) };
        }
    }

    /// Runs one store call about this location.
    pub fn call<T>(&self, call: impl Future<Output = object_store::Result<T>>) -> Result<T> {
        runtime::run(async { call.await.map_err(|cause| self.explain(cause)) })
    }

    /// Runs a call that only looks. On a disk it also runs after an interruption, for the sake of the clean-up.
    fn look<T>(&self, call: impl Future<Output = T>) -> Result<T> {
        if self.kind == Kind::Disk {
            return Ok(runtime::block_on(call));
        }
        runtime::run(async { Ok::<_, Error>(call.await) })
    }

    fn unreachable(&self, cause: impl ToString) -> Error {
        Error::Unreachable { location: self.to_string(), cause: cause.to_string() }
    }

    pub fn explain(&self, error: object_store::Error) -> Error {
        let mut root: &dyn std::error::Error = &error;
        while let Some(source) = root.source() {
            root = source;
        }
        let hide = |cause| self.secrets.iter().fold(cause, |text: String, secret| text.replace(secret, "[hidden]"));
        match (&error, self.kind) {
            (object_store::Error::NotFound { .. }, Kind::Disk) => Error::file(self, "no such file"),
            (_, Kind::Disk) => Error::file(self, root),
            _ if root.is::<patience::Silence>() => self.unreachable(root),
            _ => match remote::explain(&error, &root.to_string()) {
                Some(cause) => Error::file(self, hide(cause)),
                None => self.unreachable(hide(format!("cannot reach the endpoint ({root})"))),
            },
        }
    }
}

/// Follows the links to folders. A link to a file is left as it is, because its side files lie beside the link.
fn with_folders_resolved(absolute: &std::path::Path) -> std::io::Result<PathBuf> {
    let folder = absolute.ancestors().find(|ancestor| ancestor.is_dir()).unwrap_or(absolute);
    let mut resolved = folder.canonicalize()?;
    resolved.extend(absolute.components().skip(folder.components().count()));
    Ok(resolved)
}

impl std::fmt::Display for Location {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.shown)
    }
}
