//! Turns the errors of DataFusion, Arrow and Parquet into ours.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;
use datafusion::parquet::errors::ParquetError;

use crate::Error;

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        use DataFusionError as Root;
        Self::Query(match error.find_root() {
            root @ (Root::ArrowError(..)
            | Root::ParquetError(_)
            | Root::ObjectStore(_)
            | Root::IoError(_)
            | Root::External(_)) => return Self::Data(root.strip_backtrace()),
            DataFusionError::ResourcesExhausted(_) => {
                "the query needs more memory than it may use; raise --memory-limit or ask for less".to_owned()
            }
            DataFusionError::SQL(cause, _) => cause.to_string(),
            root => root.strip_backtrace(),
        })
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        match error {
            ArrowError::IoError(_, cause) => cause.into(),
            other => Self::Data(other.to_string()),
        }
    }
}

impl From<ParquetError> for Error {
    fn from(error: ParquetError) -> Self {
        match error {
            ParquetError::External(cause) => match cause.downcast::<std::io::Error>() {
                Ok(cause) => (*cause).into(),
                Err(other) => Self::Data(other.to_string()),
            },
            other => Self::Data(other.to_string()),
        }
    }
}
