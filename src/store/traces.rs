//! How the files of a trace are named.

use super::Location;

/// Longer endings first.
const ENDINGS: [&str; 4] = [".prv.gz", ".prv", ".otf2", ".probe"];

impl Location {
    /// The file's name less its ending as a trace, if it has one.
    pub fn trace_stem(&self) -> Option<&str> {
        let name = self.name();
        ENDINGS.iter().find_map(|ending| {
            let (stem, end) = name.split_at_checked(name.len().checked_sub(ending.len())?)?;
            end.eq_ignore_ascii_case(ending).then_some(stem)
        })
    }

    /// What the names of a trace's other files begin with.
    pub fn stem(&self) -> &str {
        self.trace_stem().unwrap_or_else(|| self.name().trim_end_matches(".gz").trim_end_matches(".pack"))
    }

    pub fn beside(&self, extension: &str) -> Self {
        self.parent().child(&format!("{}.{extension}", self.stem()))
    }

    /// A Paraver trace with its `.pcf` and `.row`.
    pub fn with_side_files(&self) -> [Self; 3] {
        [self.clone(), self.beside("pcf"), self.beside("row")]
    }
}
