//! The counters on which the merged runs disagree even in sums, and the words that mark them wherever they are shown.

use super::{Manifest, Merge, Repeats, Run, percent};
use crate::{Warning, WarningKind};

/// Some disputed counters. Each has its column, and the share by which the runs' sums differ.
#[derive(Clone, Debug, Default)]
pub(crate) struct Disputes(Vec<(String, f64)>);

impl Merge {
    pub fn disputes(&self) -> Disputes {
        let mut disputes = Vec::new();
        for counter in self.verdict().counters {
            if let Repeats::Disputed { sums } = counter.repeats {
                disputes.push((counter.column, sums));
            }
        }
        Disputes(disputes)
    }
}

impl Manifest {
    /// Whether a run took part in the merge, as it is now.
    pub fn has_merged(&self, run: &Run) -> bool {
        self.merge.iter().any(|merge| merge.runs.get(&run.name) == Some(&run.checksum))
    }

    /// There are none without a merge.
    pub fn disputes(&self) -> Disputes {
        self.merge.as_ref().map(Merge::disputes).unwrap_or_default()
    }
}

impl Disputes {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn columns(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(|(column, _)| column.as_str())
    }

    pub fn contains(&self, column: &str) -> bool {
        self.columns().any(|own| own == column)
    }

    /// Those whose columns `is_wanted` accepts.
    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.iter().filter(|(column, _)| is_wanted(column)).cloned().collect())
    }

    /// The name of something that is computed from these columns, with a mark if any of them is disputed.
    pub fn label(&self, name: &str, columns: &[&str]) -> String {
        let is_disputed = columns.iter().any(|column| self.contains(column));
        if is_disputed { format!("{name} (disputed)") } else { name.to_owned() }
    }

    /// For whoever is given their merged values.
    pub fn warning(&self) -> Option<Warning> {
        let names: Vec<&str> = self.columns().collect();
        let shares: Vec<String> = self.0.iter().map(|(_, sums)| percent(*sums)).collect();
        let (verb, their) = if names.len() == 1 { ("is", "its") } else { ("are", "their") };
        let (names, shares) = (names.join(", "), shares.join(", "));
        let text = format!("{names} {verb} disputed: the runs disagree even in {their} sums, by {shares}");
        (!self.is_empty()).then(|| WarningKind::Disputed.says(text))
    }
}
