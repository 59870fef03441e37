//! Where a thread was found at some moments.

use std::path::PathBuf;

use super::Region;

/// The value of `samples.event` for a sample by time.
pub(crate) const TIME_EVENT: &str = "time";
/// The function of a sample for which the trace has no name.
pub(crate) const UNRESOLVED: &str = "[unresolved]";

/// An executable or a library, as it was when it ran.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Module {
    pub path: PathBuf,
    pub bytes: i64,
    pub modified_s: i64,
}

impl Module {
    /// Whether its file is still there, and is the one that ran.
    pub fn is_unchanged(&self) -> bool {
        use std::os::unix::fs::MetadataExt;
        let is_same = |status: std::fs::Metadata| {
            status.is_file() && status.size() == self.bytes as u64 && status.mtime() == self.modified_s
        };
        self.path.metadata().is_ok_and(is_same)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Address {
    /// Its place in [`super::Definitions::modules`].
    pub module: u32,
    /// As the module's file counts.
    pub offset: u64,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Code<'a> {
    At(Address),
    /// The tracer has named it. The line is the sample's own.
    Named(&'a Region),
    /// It was made while the program ran.
    Generated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Sample<'a> {
    pub time_ns: i64,
    /// The place of the counter that overflowed, or `None` for time.
    pub counter: Option<u16>,
    /// `None` for time whose period the trace does not give.
    pub weight: Option<i64>,
    /// It is in no burst, whatever the other records say: as in a poll that fails.
    pub is_in_call: bool,
    pub code: Code<'a>,
}
