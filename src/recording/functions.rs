//! Finds the functions of `calls:` counters in the files that the ranks have loaded.

use std::collections::HashMap;
use std::path::Path;

use super::counters::BREAKPOINT_PREFIX;
use super::symbols::{Copies, Spelling, Symbols};
use crate::formats::probe::Loaded;
use crate::formats::probe::settings::{Candidate, Entrance, Target};
use crate::{Error, Result};

/// The file in which `probe/core/breakpoints.c` looks for the answer.
const ANSWER: &str = "functions";

/// Where the functions lie that have been found so far, by the names of their counters.
#[derive(Default)]
pub(crate) struct Functions(HashMap<String, Vec<Target>>);

struct File<'a> {
    loaded: &'a Loaded,
    symbols: Symbols,
}

impl File<'_> {
    fn can_load_libraries(&self) -> bool {
        self.loaded.is_programs_own() && self.symbols.imports(|name| name == "dlopen")
    }

    fn target(&self, entrance: Entrance) -> Target {
        Target { file: self.loaded.path.clone(), entrance }
    }

    /// By the first of the spellings that fits any function.
    fn copies(&self, counter: &str, spellings: &[Spelling]) -> Result<Vec<Target>> {
        let name = counter.strip_prefix(BREAKPOINT_PREFIX).unwrap_or(counter);
        for &spelling in spellings {
            match self.symbols.copies(name, spelling) {
                Copies::Found(entrances) if entrances.is_empty() => {}
                Copies::Found(entrances) => return Ok(entrances.into_iter().map(|own| self.target(own)).collect()),
                Copies::Ambiguous(names) => {
                    return Err(Error::Recording(format!(
                        "{counter} names several functions in {}: {}; name one by its symbol, as `nm` prints it",
                        self.loaded.path.display(),
                        names.join(", ")
                    )));
                }
            }
        }
        Ok(Vec::new())
    }
}

/// The copies in the first library that has the function. That hides it in the others, unless they are plugins.
fn in_libraries(counter: &str, libraries: &[&File], spellings: &[Spelling]) -> Result<Vec<Target>> {
    let mut libraries = libraries.iter();
    while let Some(first) = libraries.next() {
        let own = first.copies(counter, spellings)?;
        if own.is_empty() {
            continue;
        }
        let has_it = |other: &&&File| other.copies(counter, spellings).map_or(true, |copies| !copies.is_empty());
        if let Some(other) = libraries.filter(|_| first.loaded.is_late).find(has_it) {
            let [first, other] = [first, other].map(|file| file.loaded.path.display());
            return Err(Error::Recording(format!(
                "{counter} names a function of both {first} and {other}; rename one"
            )));
        }
        return Ok(own);
    }
    Ok(Vec::new())
}

/// The copies in every executable that has the function, and for the other executables those in a library.
fn targets(counter: &str, files: &[File], spellings: &[Spelling]) -> Result<Vec<Target>> {
    let (executables, libraries): (Vec<&File>, Vec<&File>) = files.iter().partition(|file| file.loaded.is_executable);
    let mut found = Vec::new();
    let mut lacking = Vec::new();
    for file in executables {
        let own = file.copies(counter, spellings)?;
        lacking.extend(own.is_empty().then_some(file));
        found.extend(own);
    }
    if lacking.is_empty() && !found.is_empty() {
        return Ok(found);
    }
    let shared = in_libraries(counter, &libraries, spellings)?;
    if !shared.is_empty() || found.is_empty() {
        return Ok([found, shared].concat());
    }
    // The ranks of another program make no calls of it, unless their symbols could hide that.
    let stripped = lacking.into_iter().filter(|file| file.symbols.is_stripped);
    Ok(stripped.map(|file| file.target(Entrance::Unknown)).chain(found).collect())
}

impl Functions {
    fn unknown<'a>(&self, counters: &'a [Candidate]) -> Vec<&'a str> {
        let unknown = counters.iter().filter(|counter| counter.is_breakpoint() && !self.0.contains_key(&counter.name));
        unknown.map(|counter| counter.name.as_str()).collect()
    }

    pub fn knows_all(&self, counters: &[Candidate]) -> bool {
        self.unknown(counters).is_empty()
    }

    /// Refuses a function that none of the files has, unless the program `is_starting` and may yet load it.
    pub fn look_up(&mut self, counters: &[Candidate], loaded: &[Loaded], is_starting: bool) -> Result<()> {
        if self.knows_all(counters) {
            return Ok(());
        }
        let files: Vec<File> =
            loaded.iter().filter_map(|loaded| Some(File { loaded, symbols: Symbols::of(&loaded.path)? })).collect();
        for spellings in [&[Spelling::Whole, Spelling::Fortran][..], &[Spelling::Unscoped]] {
            for counter in self.unknown(counters) {
                let found = targets(counter, &files, spellings)?;
                if !found.is_empty() {
                    self.0.insert(counter.to_owned(), found);
                }
            }
        }
        let unknown = self.unknown(counters);
        if unknown.is_empty() || (is_starting && files.iter().any(File::can_load_libraries)) {
            return Ok(());
        }
        let is_unread = |own: &&Loaded| own.is_executable && files.iter().all(|file| file.loaded != *own);
        let cure = match loaded.iter().find(is_unread) {
            Some(unread) => format!("{} cannot be read on this host, so put it where all can", unread.path.display()),
            None => {
                "name it without arguments, as `hotspots` or `nm` prints it, and keep it from being inlined or stripped"
                    .to_owned()
            }
        };
        let lines =
            unknown.iter().map(|name| format!("{name} names no function of the program or its libraries; {cure}"));
        Err(Error::Recording(lines.collect::<Vec<_>>().join("\n")))
    }

    /// Tells the ranks, which wait for that.
    pub(super) fn answer(&self, counters: &[Candidate], folder: &Path) -> Result<()> {
        let mut lines = Vec::new();
        for (place, counter) in counters.iter().enumerate() {
            lines.extend(self.0.get(&counter.name).into_iter().flatten().flat_map(|target| target.line(place)));
        }
        let draft = folder.join(ANSWER).with_extension("draft");
        let written = std::fs::write(&draft, lines).and_then(|()| std::fs::rename(&draft, folder.join(ANSWER)));
        written.map_err(|cause| Error::file(draft.display(), cause))
    }
}
