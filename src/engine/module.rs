//! The SQL files in `sql/`, and how names and values get into them.
//!
//! `$name` is a parameter and carries a value. `{{name}}` is replaced by SQL that is made of quoted identifiers.
//! A file names its own constants in comments of the form `-- $name = 0.5  why`.

use std::collections::{BTreeMap, HashMap};

use datafusion::common::ScalarValue;

/// Embeds `sql/PATH.sql` as a [`Query`].
macro_rules! module {
    ($path:literal) => {
        $crate::engine::Query::with_constants(include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/sql/", $path, ".sql")))
    };
}
pub(crate) use module;

#[derive(Clone, Debug)]
pub(crate) struct Query {
    template: String,
    fragments: HashMap<&'static str, String>,
    pub(super) parameters: HashMap<String, ScalarValue>,
}

impl Query {
    pub fn new(template: impl Into<String>) -> Self {
        Self { template: template.into(), fragments: HashMap::new(), parameters: HashMap::new() }
    }

    /// A query with the constants that its comments name.
    pub fn with_constants(template: &str) -> Self {
        let constants = template.lines().filter_map(constant);
        constants.fold(Self::new(template), |query, (name, value)| query.bind(name, value))
    }

    /// Sets `$name`.
    pub fn bind(mut self, name: &str, value: impl Into<ScalarValue>) -> Self {
        self.parameters.insert(name.to_owned(), value.into());
        self
    }

    /// Sets `{{name}}`.
    pub fn fill(mut self, name: &'static str, sql: impl Into<String>) -> Self {
        self.fragments.insert(name, sql.into());
        self
    }

    /// A text that is the same for two queries only if their SQL and their parameters are.
    pub(super) fn identity(&self) -> String {
        let parameters: BTreeMap<_, _> = self.parameters.iter().collect();
        format!("{parameters:?} {}", self.text())
    }

    /// The SQL to run. It is filled in one pass, so braces in a fragment stay as they are.
    pub fn text(&self) -> String {
        let mut pieces = self.template.split("{{");
        let mut text = pieces.next().unwrap_or_default().to_owned();
        for piece in pieces {
            let filled =
                piece.split_once("}}").and_then(|(name, rest)| Some((self.fragments.get(name)?.as_str(), rest)));
            let (fragment, rest) = filled.unwrap_or(("{{", piece));
            text.extend([fragment, rest]);
        }
        text
    }
}

/// The name and value in a line such as `-- $name = 0.5  why`.
fn constant(line: &str) -> Option<(&str, f64)> {
    let (name, rest) = line.strip_prefix("-- $")?.split_once(" = ")?;
    let value = rest.split_whitespace().next()?.parse().ok()?;
    Some((name.trim_end(), value))
}

pub(crate) fn quoted(identifier: &str) -> String {
    format!("\"{}\"", identifier.replace('"', "\"\""))
}

/// The aggregate for the ratio of two columns' sums, over the rows that have both.
pub(crate) fn ratio(above: &str, below: &str) -> String {
    let sum = |own: &str, other: &str| format!("sum(CASE WHEN {other} IS NOT NULL THEN {own}::DOUBLE END)");
    format!("{} / nullif({}, 0)", sum(above, below), sum(below, above))
}

/// Joins a piece of SQL for each item with commas.
pub(crate) fn listed<T>(items: impl IntoIterator<Item = T>, piece: impl FnMut(T) -> String) -> String {
    items.into_iter().map(piece).collect::<Vec<_>>().join(", ")
}
