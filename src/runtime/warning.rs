//! What a user should know although an operation has succeeded.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;

/// What a warning is about. Its text may change from one version to the next, and this does not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum WarningKind {
    /// Something in a trace or a pack is missing, was set aside or is rounded.
    Input,
    /// The probe missed something, or a run could not be recorded as it was asked for.
    Recording,
    /// The lake's files need attention.
    Lake,
    /// The result is of one run, because the lake has no merge.
    NotMerged,
    /// The runs have changed since the merge.
    StaleMerge,
    /// The runs differ in a way that bears on their matching.
    Matching,
    /// The verdict on the merge is `unreliable`.
    Unreliable,
    /// The runs disagree on a counter even in sums.
    Disputed,
    /// A run's waiting is not the program's own, because it is a replay.
    Replay,
    /// The window is not the one that might be expected.
    Window,
    /// A part of an analysis is unknown or left out, because the runs do not show it.
    Analysis,
    /// A part of an analysis is left out, because it does not fit in the memory limit.
    Memory,
    /// Some loops were not studied.
    Loops,
    /// An exported trace lacks something.
    Export,
    /// A plan of runs is not quite what was asked for.
    Plan,
    /// A training set lacks rows or features, or has doubtful ones.
    TrainingSet,
}

/// A warning. It can be used as its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Warning {
    /// What it is about.
    pub kind: WarningKind,
    text: String,
}

impl WarningKind {
    pub(crate) fn says(self, text: impl Into<String>) -> Warning {
        Warning { kind: self, text: text.into() }
    }

    /// A warning for each text.
    pub(crate) fn each(self, texts: impl IntoIterator<Item = impl Into<String>>) -> impl Iterator<Item = Warning> {
        texts.into_iter().map(move |text| self.says(text))
    }
}

impl Deref for Warning {
    type Target = str;

    fn deref(&self) -> &str {
        &self.text
    }
}

/// So that a list of them can be joined.
impl Borrow<str> for Warning {
    fn borrow(&self) -> &str {
        &self.text
    }
}

impl From<Warning> for String {
    fn from(warning: Warning) -> Self {
        warning.text
    }
}

impl fmt::Display for Warning {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.text)
    }
}

/// As its text.
impl serde::Serialize for Warning {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
