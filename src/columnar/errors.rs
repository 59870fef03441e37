//! Turns the errors of Arrow and Parquet into ours.

use datafusion::arrow::error::ArrowError;
use datafusion::parquet::errors::ParquetError;

use crate::Error;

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
