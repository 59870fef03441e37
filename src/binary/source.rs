//! Says where code is in the source, from a file's debug information.

use std::path::Path;

use addr2line::Loader;

use super::loops::Loop;
use super::names::{self, Fortran};

#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    /// The function that it was written in, and then each that this was inlined into. There is at least one.
    pub functions: Vec<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Source {
    /// A name may lack its namespace, its module and its template's arguments. Fortran's may be in any case.
    pub fn is_in(&self, wanted: &str) -> bool {
        let spellings = [wanted.to_owned(), wanted.to_lowercase(), names::of_symbol(wanted, Fortran::OfAnother)];
        let ends_so = |name: &str| {
            let mut rests = spellings.iter().filter_map(|spelling| name.strip_suffix(spelling));
            rests.any(|rest| rest.is_empty() || rest.ends_with([':', ' ']))
        };
        self.functions.iter().any(|function| ends_so(function) || function.split('<').next().is_some_and(ends_so))
    }
}

pub(super) struct DebugInfo {
    loader: Option<Loader>,
    fortran: Fortran,
}

/// A function, and the place in it.
pub(super) struct Frame {
    pub function: String,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl DebugInfo {
    pub fn of(path: &Path, fortran: Fortran) -> Self {
        Self { loader: Loader::new(path).ok(), fortran }
    }

    /// The innermost function that holds all of the loop, and there the line of its last instruction, which is
    /// commonly the loop's test. `outermost` is the function by its symbol.
    pub fn source(&self, code: &Loop, outermost: String) -> Source {
        let stacks = code.instructions.iter().rev().map(|instruction| self.frames(instruction.ip()));
        let mut stacks = stacks.filter(|stack| !stack.is_empty());
        let mut shared = stacks.next().unwrap_or_default();
        for stack in stacks {
            let same = shared.iter().zip(&stack).take_while(|(own, other)| own.function == other.function).count();
            shared.truncate(same);
        }
        let inlined = shared.iter().skip(1).rev().map(|frame| frame.function.clone());
        let functions = inlined.chain([outermost]).collect();
        let (file, line) = shared.pop().map_or((None, None), |frame| (frame.file, frame.line));
        Source { functions, file, line }
    }

    /// The outermost first. There are none without debug information.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        let Some(mut inlined) = self.loader.as_ref().and_then(|loader| loader.find_frames(address).ok()) else {
            return frames;
        };
        while let Ok(Some(frame)) = inlined.next() {
            let path = frame.location.as_ref().and_then(|location| location.file);
            let symbol = frame.function.as_ref().and_then(|function| function.raw_name().ok());
            frames.push(Frame {
                function: names::of_symbol(&symbol.unwrap_or_default(), self.fortran),
                file: path.and_then(|path| path.rsplit('/').next()).map(str::to_owned),
                line: frame.location.and_then(|location| location.line).filter(|&line| line > 0),
            });
        }
        frames.reverse();
        frames
    }
}
