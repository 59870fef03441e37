//! What the runs say of each other. `judge` counts the votes, and a second pass over the units heeds them.

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Votes {
    /// The runs whose readings the others outvote.
    pub outvoted: Vec<String>,
    /// The counters in which they do.
    pub settled: Vec<String>,
    /// The counters whose level differs between runs, with no majority.
    pub disputed: Vec<String>,
    /// Whether a run that may give its values has one of those.
    pub is_lent_value_disputed: bool,
    pub warnings: Vec<String>,
}

impl Votes {
    /// Whether the units must be matched again, with this knowledge.
    pub fn change_rows(&self) -> bool {
        !self.outvoted.is_empty() || self.is_lent_value_disputed
    }

    pub fn is_outvoted(&self, run: &str) -> bool {
        self.outvoted.iter().any(|name| name == run)
    }

    /// A majority has said which runs read this counter wrongly, so a difference in it says nothing against a pair.
    pub fn is_settled(&self, column: &str) -> bool {
        self.settled.iter().any(|name| name == column)
    }

    pub fn is_disputed(&self, column: &str) -> bool {
        self.disputed.iter().any(|name| name == column)
    }
}
