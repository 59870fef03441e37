//! Says what lies at an address of a file: which function, which line and which loop. Each function is decoded once.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::path::Path;

use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind};

use super::effects::is_call;
use super::file::{Binary, Function};
use super::loops::Loop;
use super::names;
use super::reading::Reading;
use super::source::{DebugInfo, Frame, Source};
use crate::Result;

/// An entry of the table through which a file calls another is no longer than this.
const STUB_BYTES: u64 = 16;

pub(crate) struct Module {
    /// Its file's, without the folder.
    pub name: String,
    pub binary: Binary,
    debug_info: OnceCell<DebugInfo>,
    /// These two are by the function's first address.
    names: HashMap<u64, String>,
    loops: HashMap<u64, Vec<Loop>>,
}

/// Where an instruction is.
#[derive(Clone, Debug, Default)]
pub(crate) struct Place {
    /// By its symbol, as `perf` has it.
    pub function: String,
    /// Of the innermost frame.
    pub file: Option<String>,
    pub line: Option<u32>,
    /// All frames from that one out, if code was inlined here.
    pub inlined: Option<String>,
}

/// A loop, with all that its file says of it.
#[derive(Clone)]
pub(crate) struct DescribedLoop {
    pub module: String,
    pub code: Loop,
    pub source: Source,
    pub reading: Reading,
}

/// The name of a function that has no symbol.
pub(crate) fn by_offset(module: &str, address: u64) -> String {
    format!("{module}+{address:#x}")
}

impl Module {
    pub fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            binary: Binary::open(path)?,
            debug_info: OnceCell::new(),
            names: HashMap::new(),
            loops: HashMap::new(),
        })
    }

    fn debug_info(&self) -> &DebugInfo {
        self.debug_info.get_or_init(|| DebugInfo::of(&self.binary.debug_file, self.binary.fortran))
    }

    /// It is never empty.
    pub fn function_at(&mut self, address: u64) -> String {
        let Some(Function { addresses, symbol }) = self.binary.function_at(address) else {
            return by_offset(&self.name, address);
        };
        let name = || {
            let place = by_offset(&self.name, addresses.start);
            let Some(symbol) = symbol.as_deref().filter(|symbol| !symbol.is_empty()) else { return place };
            let name = names::of_symbol(symbol, self.binary.fortran);
            if self.binary.is_ambiguous(symbol) { format!("{name} ({place})") } else { name }
        };
        self.names.entry(addresses.start).or_insert_with(name).clone()
    }

    pub fn place_at(&mut self, address: u64) -> Place {
        let function = self.function_at(address);
        let mut frames = self.debug_info().frames(address);
        let text = |Frame { function, file, line }: &Frame| match file.as_ref().zip(*line) {
            Some((file, line)) => format!("{function} ({file}:{line})"),
            None => function.clone(),
        };
        let inlined = (frames.len() > 1).then(|| frames.iter().rev().map(text).collect::<Vec<_>>().join(" < "));
        let (file, line) = frames.pop().map_or((None, None), |frame| (frame.file, frame.line));
        Place { function, file, line, inlined }
    }

    /// The loop that has no loop inside. Only x86-64's are found.
    pub fn loop_at(&mut self, address: u64) -> Option<&Loop> {
        let function = self.binary.function_at(address).filter(|_| self.binary.is_x86_64)?;
        let decode = || Loop::innermost(self.binary.code(&function.addresses), function.addresses.start);
        self.loops.entry(function.addresses.start).or_insert_with(decode).iter().find(|code| code.contains(address))
    }

    pub fn describe_loop_at(&mut self, address: u64) -> Option<DescribedLoop> {
        let code = self.loop_at(address)?.clone();
        let outermost = self.function_at(address);
        let source = self.debug_info().source(&code, outermost);
        let mut callees = Vec::new();
        for call in code.instructions.iter().filter(|instruction| is_call(instruction)) {
            let callee = self.callee(call);
            if !callees.contains(&callee) {
                callees.push(callee);
            }
        }
        Some(DescribedLoop { module: self.name.clone(), reading: Reading::of(&code, callees), code, source })
    }

    fn callee(&mut self, call: &Instruction) -> String {
        let target = (call.op0_kind() == OpKind::NearBranch64).then(|| call.near_branch64());
        let through = target.and_then(|target| self.jump_of_stub(target)).unwrap_or(*call);
        let slot = through.is_ip_rel_memory_operand().then(|| through.ip_rel_memory_address());
        match (slot.and_then(|slot| self.binary.import_at(slot)), target) {
            (Some(symbol), _) => names::of_symbol(symbol, self.binary.fortran),
            (None, Some(target)) => self.function_at(target),
            (None, None) => "a function by its pointer".to_owned(),
        }
    }

    /// The first thing that the code at this address does, if that is to jump through a pointer.
    fn jump_of_stub(&self, address: u64) -> Option<Instruction> {
        let code = self.binary.code(&(address..address.checked_add(STUB_BYTES)?));
        let mut instructions = Decoder::with_ip(64, code, address, DecoderOptions::NONE).into_iter();
        let first = instructions.find(|own| own.mnemonic() != Mnemonic::Endbr64)?;
        (first.flow_control() == FlowControl::IndirectBranch).then_some(first)
    }
}
