//! The one error type of the crate.

/// The result of every fallible call in this crate.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why an operation failed. The text names the cause and, where there is one, the remedy.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The options contradict each other or are out of range.
    #[error("{0}")]
    Usage(String),
    /// A file, a folder or an object cannot be read, written or understood.
    #[error("{location}: {cause}")]
    File {
        /// Its path or URL, without credentials.
        location: String,
        /// What is wrong with it.
        cause: String,
    },
    /// A server cannot be reached, or stays silent.
    #[error("{location}: {cause}; check its address and the network")]
    Unreachable {
        /// The URL that was asked for, without credentials.
        location: String,
        /// What came of asking.
        cause: String,
    },
    /// Arrow or Parquet data cannot be read, written or computed with.
    #[error("{0}")]
    Data(String),
    /// A run, a counter or a column has been asked for by a name that none has.
    #[error("there is no {what} '{name}'{}", suggestion(nearest))]
    UnknownName {
        /// Such as `run`.
        what: String,
        /// As it was given.
        name: String,
        /// The names that there are, the most alike first.
        nearest: Vec<String>,
    },
    /// The operation needs a merge.
    #[error("the lake has not been merged; run `burstlake merge`")]
    NotMerged,
    /// The operation needs a merge of the runs as they are now.
    #[error("{0}")]
    StaleMerge(String),
    /// The operation needs bursts or calls, and the run is a profile or has only its hot loops.
    #[error("{0}")]
    NoEvents(String),
    /// The run has no such span of time, iterations or marker of steps.
    #[error("{0}")]
    NoWindow(String),
    /// Runs cannot be matched with each other.
    #[error("{0}")]
    Mismatch(String),
    /// The format that is to be written cannot hold the data.
    #[error("{0}")]
    FormatLimit(String),
    /// The probe cannot be built or loaded, a counter cannot be counted, or the program has left no whole record.
    #[error("{0}")]
    Recording(String),
    /// A scheduler or an executor has failed.
    #[error("{0}")]
    Cluster(String),
    /// The work does not fit in the memory limit.
    #[error("{work} needs more memory than it may use; raise --memory-limit {}", higher_limit(*needed_mib))]
    OutOfMemory {
        /// Such as `the query`.
        work: String,
        /// The limit that would do, where that is known.
        needed_mib: Option<u64>,
    },
    /// The request is well formed, but the data cannot support it for another reason.
    #[error("{0}")]
    Refused(String),
    /// A query could not be planned or run.
    #[error("{0}")]
    Query(String),
    /// Writing to the caller's output failed.
    #[error("cannot write the output: {0}")]
    Output(#[source] std::io::Error),
    /// [`interrupt`](crate::interrupt) was called.
    #[error("interrupted")]
    Interrupted,
    /// One of several lakes is the cause.
    #[error("{lake}: {cause}")]
    InLake {
        /// Its path or URL.
        lake: String,
        /// What is wrong with it.
        cause: Box<Error>,
    },
    /// The operation failed after a part of its work, which is kept.
    #[error("{cause}\n{advice}")]
    Unfinished {
        /// Why it failed. This is never an interruption.
        cause: Box<Error>,
        /// What is kept, and how to go on.
        advice: String,
    },
}

fn suggestion(nearest: &[String]) -> String {
    if nearest.is_empty() { ", nor any other".to_owned() } else { format!("; the nearest: {}", nearest.join(", ")) }
}

fn higher_limit(needed_mib: Option<u64>) -> String {
    needed_mib.map_or("or ask for less".to_owned(), |needed_mib| format!("to {needed_mib}M"))
}

impl Error {
    pub(crate) fn file(location: impl ToString, cause: impl ToString) -> Self {
        Self::File { location: location.to_string(), cause: cause.to_string() }
    }

    /// A failed read. An error that travelled through the reader, such as an interruption, comes out whole.
    pub(crate) fn reading(location: impl ToString, cause: std::io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self::file(location, cause))
    }

    /// Whether it names its place already, or can have none.
    fn needs_no_place(&self) -> bool {
        let has_place = matches!(self, Self::File { .. } | Self::Unreachable { .. } | Self::Data(_) | Self::Output(_));
        has_place || matches!(self, Self::Usage(_) | Self::OutOfMemory { .. } | Self::Interrupted)
    }

    /// The same failure, as a fault of this file.
    pub(crate) fn in_file(self, location: impl ToString) -> Self {
        if self.needs_no_place() { self } else { Self::file(location, self) }
    }

    /// The same failure, in one of several lakes.
    pub(crate) fn in_lake(self, lake: impl ToString) -> Self {
        if self.needs_no_place() { self } else { Self::InLake { lake: lake.to_string(), cause: Box::new(self) } }
    }

    /// Adds what is kept of the work. An interruption stays one, and its advice goes to standard error.
    pub(crate) fn with_advice(self, advice: String) -> Self {
        match self {
            other if advice.is_empty() => other,
            Self::Interrupted => {
                super::progress::say(&advice);
                self
            }
            Self::Unfinished { cause, advice: earlier } => Self::Unfinished { cause, advice: earlier + "\n" + &advice },
            other => Self::Unfinished { cause: Box::new(other), advice },
        }
    }

    /// The variant's name, as in `out_of_memory`. One that has a cause gives that of the cause.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Usage(_) => "usage",
            Self::File { .. } => "file",
            Self::Unreachable { .. } => "unreachable",
            Self::Data(_) => "data",
            Self::UnknownName { .. } => "unknown_name",
            Self::NotMerged => "not_merged",
            Self::StaleMerge(_) => "stale_merge",
            Self::NoEvents(_) => "no_events",
            Self::NoWindow(_) => "no_window",
            Self::Mismatch(_) => "mismatch",
            Self::FormatLimit(_) => "format_limit",
            Self::Recording(_) => "recording",
            Self::Cluster(_) => "cluster",
            Self::OutOfMemory { .. } => "out_of_memory",
            Self::Refused(_) => "refused",
            Self::Query(_) => "query",
            Self::Output(_) => "output",
            Self::Interrupted => "interrupted",
            Self::InLake { cause, .. } | Self::Unfinished { cause, .. } => cause.kind(),
        }
    }
}

/// Lets an error travel through `Read` and `Write` and come out whole.
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        error.downcast().unwrap_or_else(Self::Output)
    }
}

/// The error for a name that is not among `known`, with the nearest names that are.
pub(crate) fn unknown_name<'a>(what: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> Error {
    let wanted = name.to_lowercase();
    let mut known: Vec<&str> = known.into_iter().collect();
    known.sort_by_cached_key(|other| (strsim::damerau_levenshtein(&wanted, &other.to_lowercase()), *other));
    known.dedup();
    known.truncate(3);
    let nearest = known.into_iter().map(str::to_owned).collect();
    Error::UnknownName { what: what.to_owned(), name: name.to_owned(), nearest }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interrupted_read_is_no_fault_of_the_file() {
        assert!(matches!(Error::reading("run.prv", Error::Interrupted.into()), Error::Interrupted));
        assert!(matches!(Error::reading("run.prv", std::io::Error::other("bad sector")), Error::File { .. }));
    }
}
