//! A part of the page may have nothing to show. That is no failure: the page says why.

use serde_json::{Value, json};

use crate::{Error, Result};

pub(super) type Shown<T> = Result<T, Absence>;

pub(super) enum Absence {
    Nothing { why: String },
    Failure(Error),
}

impl<E: Into<Error>> From<E> for Absence {
    fn from(failure: E) -> Self {
        Self::Failure(failure.into())
    }
}

pub(super) fn nothing(why: impl Into<String>) -> Absence {
    Absence::Nothing { why: why.into() }
}

/// The data, or why there is none.
pub(super) fn or_why(data: Shown<Value>) -> Result<Value> {
    match data {
        Ok(data) => Ok(data),
        Err(Absence::Nothing { why }) => Ok(json!({"why": why})),
        Err(Absence::Failure(failure)) => Err(failure),
    }
}
