//! The numbered manifests of a lake: finding the newest, and shrinking the others.

use serde::{Deserialize, Serialize};

use super::{HOME, Lake, Manifest, Snapshot};
use crate::store::Location;
use crate::{Error, Result};

pub(super) const FORMAT_VERSION: u64 = 2;
/// The named features that this version knows.
const FEATURES: [&str; 0] = [];
const MAX_MANIFEST_BYTES: u64 = 1 << 30;
/// A stub is smaller than this, and a manifest is larger.
const MAX_STUB_BYTES: u64 = 200;

/// What can be read of any manifest. It is all that stays of one that a later commit has replaced.
#[derive(Serialize, Deserialize)]
struct Stub {
    format_version: u64,
    #[serde(default)]
    transaction: String,
    #[serde(default)]
    superseded: bool,
    #[serde(default, skip_serializing)]
    reader_features: Vec<String>,
}

fn damaged(file: &Location, cause: impl std::fmt::Display) -> Error {
    Error::file(file, format!("the manifest is damaged ({cause}); restore it, or ingest the traces into a new lake"))
}

fn parse<T: serde::de::DeserializeOwned>(file: &Location, bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|cause| damaged(file, cause))
}

/// `purpose` is what the features are needed for.
fn require_features(file: &Location, features: &[String], purpose: &str) -> Result<()> {
    let unknown: Vec<&str> = features.iter().map(String::as_str).filter(|name| !FEATURES.contains(name)).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    let unknown = unknown.join(", ");
    Err(Error::file(file, format!("to {purpose} this lake, burstlake needs the feature {unknown}; upgrade burstlake")))
}

fn version_of(file_name: &str) -> Option<u64> {
    file_name.strip_suffix(".json")?.parse().ok()
}

impl Lake {
    pub(super) fn manifests(&self) -> Location {
        self.root.child(HOME).child("manifests")
    }

    pub(super) fn manifest_file(&self, version: u64) -> Location {
        self.manifests().child(&format!("{version:08}.json"))
    }

    /// 0 before the first commit.
    pub(super) fn latest_version(&self) -> Result<u64> {
        let files = self.manifests().files()?;
        Ok(files.iter().filter_map(|file| version_of(file.name())).max().unwrap_or(0))
    }

    /// The newest state, which is empty where there is no lake yet.
    pub(crate) fn snapshot(&self) -> Result<Snapshot> {
        let mut version = self.latest_version()?;
        loop {
            let manifest = if version == 0 { Some(Manifest::default()) } else { self.manifest(version)? };
            if let Some(manifest) = manifest {
                return Ok(Snapshot { lake: self.clone(), version, manifest });
            }
            let superseded = version;
            version = self.latest_version()?;
            if version <= superseded {
                return Err(self.lost_manifest());
            }
        }
    }

    /// `None` if a later one has replaced it.
    fn manifest(&self, version: u64) -> Result<Option<Manifest>> {
        let file = self.manifest_file(version);
        let bytes = file.read(MAX_MANIFEST_BYTES)?.ok_or_else(|| Error::file(&file, "no such file"))?;
        let Stub { format_version, superseded, reader_features, .. } = parse(&file, &bytes)?;
        if format_version > FORMAT_VERSION {
            let cause = format!(
                "the lake has format version {format_version}, and this burstlake reads up to {FORMAT_VERSION}; \
                 upgrade burstlake"
            );
            return Err(Error::file(file, cause));
        }
        require_features(&file, &reader_features, "read")?;
        if superseded {
            return Ok(None);
        }
        let manifest: Manifest = parse(&file, &bytes)?;
        match manifest.damage(&String::from_utf8_lossy(&bytes)) {
            Some(cause) => Err(damaged(&file, cause)),
            None => Ok(Some(manifest)),
        }
    }

    /// The id of the transaction that committed a version, if one has.
    pub(super) fn transaction_of(&self, version: u64) -> Result<Option<String>> {
        let file = self.manifest_file(version);
        let Some(bytes) = file.read(MAX_MANIFEST_BYTES)? else { return Ok(None) };
        Ok(Some(parse::<Stub>(&file, &bytes)?.transaction))
    }

    /// Leaves only a stub of each manifest before `version`. It stays so that no slow writer can take its number.
    pub(super) fn retire_manifests(&self, version: u64) -> Result<()> {
        let whole = self.manifests().list()?.objects.into_iter().filter(|meta| meta.size > MAX_STUB_BYTES);
        for older in whole.filter_map(|meta| version_of(meta.location.filename()?)).filter(|&other| other < version) {
            let file = self.manifest_file(older);
            let Some(bytes) = file.read(MAX_MANIFEST_BYTES)? else { continue };
            // One that is damaged is of no use to anyone, and its stub names no transaction.
            let transaction = parse::<Stub>(&file, &bytes).map(|stub| stub.transaction).unwrap_or_default();
            let stub = Stub { format_version: FORMAT_VERSION, transaction, superseded: true, reader_features: vec![] };
            file.write(serde_json::to_vec(&stub).map_err(|cause| Error::file(&file, cause))?)?;
        }
        Ok(())
    }
}

impl Snapshot {
    /// Refuses a lake that a commit by this version could harm.
    pub(super) fn require_writable(&self) -> Result<()> {
        require_features(&self.lake.manifest_file(self.version), &self.manifest.writer_features, "change")?;
        self.require_newest_manifest()
    }
}
