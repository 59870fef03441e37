//! Notices any change to a manifest, which could otherwise pass for what a later version adds.

use xxhash_rust::xxh3::xxh3_64;

use super::Manifest;
use super::schema::column_stem;
use crate::model::hash;

/// The only format whose manifests have no seal.
const UNSEALED_VERSION: u64 = 1;

/// The length and the checksum of a manifest's text while its seal is empty.
fn seal_of(text: &str) -> String {
    format!("{} {}", text.len(), hash::checksum(xxh3_64(text.as_bytes())))
}

impl Manifest {
    pub(super) fn to_sealed_json(&self) -> serde_json::Result<Vec<u8>> {
        let mut manifest = self.clone();
        manifest.seal.clear();
        manifest.seal = seal_of(&serde_json::to_string_pretty(&manifest)?);
        serde_json::to_vec_pretty(&manifest)
    }

    /// What is wrong with `text`, from which this manifest was parsed.
    pub(super) fn damage(&self, text: &str) -> Option<String> {
        if let Some(merge) = self.merge.as_ref().filter(|merge| !merge.runs.contains_key(&merge.base)) {
            return Some(format!("the base '{}' is none of the merged runs", merge.base));
        }
        if self.seal.is_empty() {
            let is_required = self.format_version != UNSEALED_VERSION;
            return if is_required { Some("its seal is missing".to_owned()) } else { self.contradiction() };
        }
        let unsealed = text.replacen(&self.seal, "", 1);
        (self.seal != seal_of(&unsealed)).then(|| "it has changed since it was sealed".to_owned())
    }

    /// Version 1 has no seal. A name that changed would read as a table or a column that is simply absent.
    fn contradiction(&self) -> Option<String> {
        for (table, files) in self.file_lists().flat_map(|files| &files.0) {
            if let Some(file) = files.iter().find(|file| !file.path.starts_with(&format!("{table}/"))) {
                return Some(format!("{} is no file of the table {table}", file.path));
            }
        }
        let of_runs = self.runs.iter().flat_map(|run| &run.counters);
        let of_merge = self.merge.iter().flat_map(|merge| merge.counters());
        let misnamed = of_runs.chain(of_merge).find(|counter| !counter.column.contains(&column_stem(&counter.name)));
        misnamed.map(|counter| format!("{} is not the column of {}", counter.column, counter.name))
    }
}
