//! Says where a loop is in the source, from a file's debug information and symbols.

use std::path::Path;

use addr2line::Loader;

use super::loops::Loop;
use crate::formats::without_arguments;

/// What compilers put in the name of the function that they make of a parallel region.
const OF_OPENMP: [&str; 2] = ["_omp_fn", "omp_outlined"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Source {
    /// The function that it was written in, and then each that this was inlined into.
    pub functions: Vec<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
}

impl Source {
    /// A name may lack its namespace, its module and what the compiler has added.
    pub fn is_in(&self, wanted: &str) -> bool {
        let is_wanted = |function: &String| {
            let written = function.split(['.', '<']).next().unwrap_or(function);
            let in_fortran = written.rsplit_once("_MOD_").map(|(_, name)| name).or(written.strip_suffix('_'));
            let ends_so = |name: &str| {
                name.strip_suffix(wanted).is_some_and(|rest| rest.is_empty() || rest.ends_with([':', ' ']))
            };
            ends_so(function) || ends_so(written) || in_fortran.is_some_and(|name| name.eq_ignore_ascii_case(wanted))
        };
        self.functions.iter().any(is_wanted)
    }

    pub fn is_in_parallel_region(&self) -> bool {
        self.functions.iter().any(|function| OF_OPENMP.iter().any(|mark| function.contains(mark)))
    }
}

pub(crate) struct DebugInfo(Option<Loader>);

/// A function, and the place in it.
struct Frame {
    function: String,
    file: Option<String>,
    line: Option<u32>,
}

impl DebugInfo {
    pub fn of(path: &Path) -> Self {
        Self(Loader::new(path).ok())
    }

    /// The innermost function that holds all of the loop, and there the line of its last instruction, which is
    /// commonly the loop's test.
    pub fn source(&self, code: &Loop, symbol: Option<&str>) -> Source {
        let mut stacks = code.instructions.iter().rev().filter_map(|instruction| self.frames(instruction.ip()));
        let mut shared = stacks.next().unwrap_or_default();
        for stack in stacks {
            let same = shared.iter().zip(&stack).take_while(|(own, other)| own.function == other.function).count();
            shared.truncate(same);
        }
        let mut functions: Vec<String> = shared.iter().rev().map(|frame| frame.function.clone()).collect();
        functions
            .extend(symbol.map(|symbol| without_arguments(&addr2line::demangle_auto(symbol.into(), None)).to_owned()));
        let (file, line) = shared.pop().map_or((None, None), |frame| (frame.file, frame.line));
        Source { functions, file, line }
    }

    /// The outermost first. `None` without debug information.
    fn frames(&self, address: u64) -> Option<Vec<Frame>> {
        let mut inlined = self.0.as_ref()?.find_frames(address).ok()?;
        let mut frames = Vec::new();
        while let Some(frame) = inlined.next().ok()? {
            let path = frame.location.as_ref().and_then(|location| location.file);
            frames.push(Frame {
                function: without_arguments(&frame.function?.demangle().ok()?).to_owned(),
                file: path.and_then(|path| path.rsplit('/').next()).map(str::to_owned),
                line: frame.location.and_then(|location| location.line),
            });
        }
        frames.reverse();
        (!frames.is_empty()).then_some(frames)
    }
}
