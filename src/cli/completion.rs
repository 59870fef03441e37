//! Completes names at the prompt.

use burstlake::Info;
use rustyline::completion::Completer;
use rustyline::highlight::Highlighter;
use rustyline::hint::Hinter;
use rustyline::validate::Validator;
use rustyline::{Context, Helper};

const KEYWORDS: &str = "SELECT DISTINCT FROM WHERE GROUP ORDER BY HAVING QUALIFY LIMIT JOIN USING WITH UNION DESC OVER \
                        PARTITION CASE WHEN THEN ELSE BETWEEN LIKE NULL EXCLUDE CREATE VIEW DESCRIBE EXPLAIN";
/// After these only a table can come.
const BEFORE_TABLES: [&str; 4] = ["from", "join", "describe", "\\d"];

pub struct Names {
    tables: Vec<String>,
    columns: Vec<String>,
}

impl Names {
    pub fn of(info: &Info) -> Self {
        let fields = info.tables.iter().flat_map(|table| table.schema.fields());
        Self {
            tables: info.tables.iter().map(|table| table.name.clone()).collect(),
            columns: fields.map(|field| field.name().clone()).collect(),
        }
    }

    /// What `word` can become after `before`. A keyword keeps the case in which it was begun.
    fn candidates(&self, before: &str, word: &str) -> Vec<String> {
        let mut names = self.tables.clone();
        let previous = before.split_whitespace().next_back().unwrap_or_default().to_lowercase();
        if !BEFORE_TABLES.contains(&previous.as_str()) {
            names.extend(self.columns.iter().cloned());
            names.extend(KEYWORDS.split(' ').map(str::to_owned));
            names.extend(KEYWORDS.split(' ').filter(|_| !word.is_empty()).map(str::to_lowercase));
        }
        names.retain(|name| name.starts_with(word));
        names.sort();
        names.dedup();
        names
    }
}

impl Completer for Names {
    type Candidate = String;

    fn complete(&self, line: &str, cursor: usize, _: &Context) -> rustyline::Result<(usize, Vec<String>)> {
        let typed = &line[..cursor];
        let before = typed.trim_end_matches(|letter: char| letter.is_alphanumeric() || letter == '_');
        Ok((before.len(), self.candidates(before, &typed[before.len()..])))
    }
}

impl Hinter for Names {
    type Hint = String;
}

impl Highlighter for Names {}
impl Validator for Names {}
impl Helper for Names {}
