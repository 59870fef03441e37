//! When two values of an anchor count as equal.

use crate::engine::Query;

/// How far two values of an anchor may lie apart: `absolute + relative * value`.
#[derive(Clone, Copy, Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Tolerance {
    pub absolute: f64,
    pub relative: f64,
}

impl Tolerance {
    /// For a counter that repeats exactly. The slack is a tenth of what counts as a wrong value.
    pub const EXACT: Self = Self { absolute: 0.0, relative: Self::EXACT_SHARE };
    pub const EXACT_SHARE: f64 = 0.002;

    pub fn bind(self, query: Query) -> Query {
        query.bind("absolute", self.absolute).bind("relative", self.relative)
    }

    /// At least as wide as this share.
    pub fn at_least(self, relative: f64) -> Self {
        Self { relative: self.relative.max(relative), ..self }
    }

    pub fn admits(self, own: f64, other: f64) -> bool {
        (own - other).abs() <= self.absolute + self.relative * own.abs()
    }
}
