//! Names the frames of call sites, from the debug information and the symbols of the files that ran.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use addr2line::{Loader, gimli};

use crate::formats::without_arguments;
use crate::model::Label;
use crate::model::samples::Module;

/// What lies outside these is the C library's.
const OUTERMOST: [&str; 2] = ["main", "MAIN__"];
const FORTRAN: [gimli::DwLang; 6] = [
    gimli::DW_LANG_Fortran77,
    gimli::DW_LANG_Fortran90,
    gimli::DW_LANG_Fortran95,
    gimli::DW_LANG_Fortran03,
    gimli::DW_LANG_Fortran08,
    gimli::DW_LANG_Fortran18,
];

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Frame {
    pub module: Module,
    /// Of the instruction after the call.
    pub offset: u64,
}

#[derive(Default)]
pub(super) struct Namer {
    /// `None` for a file that is gone, has changed or cannot be read.
    files: HashMap<Module, Option<Loader>>,
    sites: HashMap<Vec<Frame>, Arc<Label>>,
}

impl Namer {
    pub fn label(&mut self, frames: Vec<Frame>) -> Arc<Label> {
        if let Some(known) = self.sites.get(&frames) {
            return known.clone();
        }
        let mut steps = Vec::new();
        for frame in &frames {
            let file = self.files.entry(frame.module.clone()).or_insert_with(|| load(&frame.module));
            let symbol = file.as_ref().and_then(|file| file.find_symbol(frame.address()));
            let from_lines = file.as_ref().and_then(|file| with_lines(file, frame));
            steps.extend(from_lines.unwrap_or_else(|| vec![without_lines(symbol, frame)]));
            if symbol.is_some_and(|symbol| OUTERMOST.contains(&symbol)) {
                break;
            }
        }
        let label = Arc::new(Label::new(steps.join(" < ")));
        self.sites.insert(frames, label.clone());
        label
    }
}

impl Frame {
    /// An address within the call itself. The next instruction may belong to another line.
    fn address(&self) -> u64 {
        self.offset.saturating_sub(1)
    }
}

fn load(module: &Module) -> Option<Loader> {
    module.is_unchanged().then(|| Loader::new(&module.path).ok())?
}

fn base_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// `function (file:line)`, and the same for each function that it was inlined into.
fn with_lines(file: &Loader, frame: &Frame) -> Option<Vec<String>> {
    let mut steps = Vec::new();
    let mut inlined = file.find_frames(frame.address()).ok()?;
    while let Some(step) = inlined.next().ok()? {
        let function = step.function?;
        let location = step.location?;
        let mut name = without_arguments(&function.demangle().ok()?).to_owned();
        // gfortran gives some calls the first line of their procedure, so only the offset tells them apart.
        if steps.is_empty() && function.language.is_some_and(|language| FORTRAN.contains(&language)) {
            name += &format!("+{:#x}", frame.offset);
        }
        steps.push(format!("{name} ({}:{})", base_name(location.file?.as_ref()), location.line?));
    }
    (!steps.is_empty()).then_some(steps)
}

/// `function (module+offset)`, or without a symbol `module+offset`.
fn without_lines(symbol: Option<&str>, frame: &Frame) -> String {
    let place = format!("{}+{:#x}", base_name(&frame.module.path), frame.offset);
    let Some(symbol) = symbol else { return place };
    let name = addr2line::demangle_auto(symbol.into(), None);
    format!("{} ({place})", without_arguments(&name))
}
