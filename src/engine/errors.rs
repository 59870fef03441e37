//! Turns the errors of DataFusion into ours.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;

use crate::Error;

/// `None` where the work failed for want of memory.
pub(crate) fn if_it_fits<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(Error::OutOfMemory { .. }) => Ok(None),
        other => other.map(Some),
    }
}

/// Whether the fault can lie with a stored file. Only then is it worth reading the whole lake to find out which.
fn is_of_storage(root: &DataFusionError) -> bool {
    let is_io = |cause: &(dyn std::error::Error + 'static)| {
        cause.is::<std::io::Error>() || cause.is::<object_store::Error>() || cause.is::<ParquetError>()
    };
    match root {
        DataFusionError::ParquetError(_) | DataFusionError::ObjectStore(_) | DataFusionError::IoError(_) => true,
        DataFusionError::ArrowError(cause, _) if matches!(**cause, ArrowError::ParquetError(_)) => true,
        _ => std::iter::successors(std::error::Error::source(root), |cause| cause.source()).any(is_io),
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        match error.find_root() {
            root if is_of_storage(root) => Self::Data(root.strip_backtrace()),
            DataFusionError::ResourcesExhausted(_) => {
                Self::OutOfMemory { work: "the query".to_owned(), needed_mib: None }
            }
            DataFusionError::SQL(cause, _) => Self::Query(cause.to_string()),
            root => Self::Query(root.strip_backtrace()),
        }
    }
}
