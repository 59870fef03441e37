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
    /// The request is well formed, but the data cannot support it.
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
}

impl Error {
    pub(crate) fn file(location: impl ToString, cause: impl ToString) -> Self {
        Self::File { location: location.to_string(), cause: cause.to_string() }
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
    Error::Refused(match known.as_slice() {
        [] => format!("there is no {what} '{name}', nor any other"),
        nearest => format!("there is no {what} '{name}'; the nearest: {}", nearest.join(", ")),
    })
}
