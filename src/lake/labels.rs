//! A lake's labels, by which a campaign tells its experiments apart.

use std::collections::BTreeMap;

use super::Manifest;
use crate::{Error, Result};

pub(crate) type Labels = BTreeMap<String, String>;

/// `record` sets these two by itself.
pub(crate) const PROGRAM: &str = "program";
pub(crate) const PROCESSOR: &str = "processor";
/// The key in a Parquet file's metadata. Its value is a JSON object.
pub(crate) const METADATA_KEY: &str = "burstlake.labels";
/// The columns of `lakes` that come before the labels.
pub(crate) const OF_EVERY_LAKE: [&str; 4] = ["lake", "verdict", "ranks", "threads"];
const MAX_BYTES: usize = 4096;

/// SQL folds a column's name to lower case, so a key is in lower case too.
pub(crate) fn key_of(given: &str) -> String {
    given.trim().to_lowercase()
}

/// Labels to set. An empty value removes one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Relabelling(Labels);

impl Relabelling {
    /// From words of the form `KEY=VALUE`.
    pub fn parse(words: &[String]) -> Result<Self> {
        let mut changes = Labels::new();
        for word in words {
            let refusal = |cause: &str| Err(Error::Usage(format!("the label '{}' {cause}", word.escape_debug())));
            let Some((key, value)) = word.split_once('=').filter(|(key, _)| !key.trim().is_empty()) else {
                return refusal("is not of the form KEY=VALUE");
            };
            let (key, value) = (key_of(key), value.trim());
            if word.len() > MAX_BYTES || key.contains(char::is_control) || value.contains(char::is_control) {
                return refusal(&format!("must be printable text of at most {MAX_BYTES} bytes"));
            }
            if OF_EVERY_LAKE.contains(&key.as_str()) {
                return refusal("has the name of a column that `lakes` has anyway; choose another key");
            }
            if changes.insert(key, value.to_owned()).is_some_and(|earlier| earlier != value) {
                return refusal("is given twice, with different values");
            }
        }
        Ok(Self(changes))
    }

    pub fn apply(&self, manifest: &mut Manifest) {
        manifest.labels.extend(self.0.clone());
        manifest.labels.retain(|_, value| !value.is_empty());
    }
}

impl Manifest {
    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// Sets what `record` has found out, unless the user has changed that label. A run that is no base only fills a gap.
    pub fn suggest_label(&mut self, key: &str, value: &str, is_of_base: bool) {
        let is_users = self.labels.get(key) != self.suggested_labels.get(key);
        if !is_users && (is_of_base || !self.labels.contains_key(key)) {
            let value: String = value.chars().filter(|letter| !letter.is_control()).collect();
            self.labels.insert(key.to_owned(), value.clone());
            self.suggested_labels.insert(key.to_owned(), value);
        }
    }

    /// For [`METADATA_KEY`].
    pub fn labels_as_json(&self) -> Option<String> {
        (!self.labels.is_empty()).then(|| serde_json::json!(self.labels).to_string())
    }
}
