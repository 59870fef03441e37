//! An executable or a library: its code, and where each function begins and ends.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::path::{Path, PathBuf};

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use memmap2::Mmap;
use object::{
    Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, ObjectSymbolTable, RelocationTarget, SymbolKind,
};

use super::names::Fortran;
use crate::{Error, Result};

/// Where distributions put what they strip from their files.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

pub(crate) struct Binary {
    bytes: Mmap,
    segments: Vec<Segment>,
    /// By their first address.
    functions: BTreeMap<u64, Function>,
    /// The symbol whose address the loader puts at each address.
    imports: HashMap<u64, String>,
    pub is_x86_64: bool,
    pub(super) fortran: Fortran,
    /// The file with its debug information, which may be itself.
    pub debug_file: PathBuf,
}

struct Segment {
    address: u64,
    in_file: Range<u64>,
}

#[derive(Clone)]
pub(crate) struct Function {
    pub addresses: Range<u64>,
    pub symbol: Option<String>,
}

impl Binary {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = map(path).map_err(|cause| Error::file(path.display(), cause))?;
        let file = object::File::parse(&*bytes).map_err(|cause| Error::file(path.display(), cause))?;
        let segment = |segment: object::Segment| {
            let (offset, size) = segment.file_range();
            Segment { address: segment.address(), in_file: offset..offset.saturating_add(size) }
        };
        let stripped_part = stripped_part(&file, path);
        let stripped_bytes = stripped_part.as_ref().and_then(|path| map(path).ok());
        let stripped = stripped_bytes.as_deref().and_then(|bytes| object::File::parse(bytes).ok());
        let named = stripped.iter().chain([&file]).flat_map(named_functions);
        let all = unwound_functions(&file).into_iter().chain(named);
        let symbols = file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| symbol.name().ok());
        Ok(Self {
            segments: file.segments().map(segment).collect(),
            functions: all.map(|function| (function.addresses.start, function)).collect(),
            imports: imports(&file),
            is_x86_64: file.architecture() == Architecture::X86_64,
            fortran: Fortran::among(&Vec::from_iter(symbols)),
            debug_file: stripped_part.unwrap_or(path.to_owned()),
            bytes,
        })
    }

    /// The address that the file gives to this byte of it, as `objdump` shows it.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        let segment = self.segments.iter().find(|segment| segment.in_file.contains(&offset))?;
        segment.address.checked_add(offset - segment.in_file.start)
    }

    pub fn function_at(&self, address: u64) -> Option<&Function> {
        let (_, function) = self.functions.range(..=address).next_back()?;
        function.addresses.contains(&address).then_some(function)
    }

    /// Whether other functions have this symbol too, as static ones of different source files can.
    pub fn is_ambiguous(&self, symbol: &str) -> bool {
        self.functions.values().filter(|function| function.symbol.as_deref() == Some(symbol)).count() > 1
    }

    pub fn import_at(&self, address: u64) -> Option<&str> {
        self.imports.get(&address).map(String::as_str)
    }

    /// Nothing if the addresses are not all in the file.
    pub fn code(&self, addresses: &Range<u64>) -> &[u8] {
        let within = |segment: &Segment| {
            let content = self.bytes.get(segment.in_file.start as usize..segment.in_file.end as usize)?;
            let start = addresses.start.checked_sub(segment.address)?;
            let end = addresses.end.checked_sub(segment.address)?;
            content.get(start as usize..end as usize)
        };
        self.segments.iter().find_map(within).unwrap_or_default()
    }
}

/// Little is needed of a library that can have hundreds of megabytes.
fn map(path: &Path) -> std::io::Result<Mmap> {
    // SAFETY: linkers and installers replace a program, and do not change it in place. Its own loader counts on that too.
    unsafe { Mmap::map(&std::fs::File::open(path)?) }
}

/// False for what is no binary at all, such as a script.
pub(crate) fn is_for_another_processor(path: &Path) -> bool {
    let Ok(file) = std::fs::File::open(path) else { return false };
    let content = object::ReadCache::new(file);
    object::File::parse(&content).is_ok_and(|file| file.architecture() != Architecture::X86_64)
}

/// The file to which its symbols and debug information were moved, if it is installed or lies beside it.
fn stripped_part(file: &object::File, path: &Path) -> Option<PathBuf> {
    let by_id = || {
        let digits: String = file.build_id().ok()??.iter().map(|byte| format!("{byte:02x}")).collect();
        let (folder, name) = digits.split_at_checked(2)?;
        Some(Path::new(DEBUG_FILES).join(folder).join(format!("{name}.debug"))).filter(|path| path.is_file())
    };
    let by_link = || {
        let (name, checksum) = file.gnu_debuglink().ok()??;
        let linked = path.with_file_name(Path::new(std::str::from_utf8(name).ok()?).file_name()?);
        let mut own = flate2::Crc::new();
        own.update(&linked.is_file().then(|| std::fs::read(&linked).ok())??);
        (own.sum() == checksum).then_some(linked)
    };
    if file.has_debug_symbols() { None } else { by_id().or_else(by_link) }
}

fn imports(file: &object::File) -> HashMap<u64, String> {
    let symbols = file.dynamic_symbol_table();
    let named = |(address, relocation): (u64, object::Relocation)| {
        let RelocationTarget::Symbol(index) = relocation.target() else { return None };
        let symbol = symbols.as_ref()?.symbol_by_index(index).ok().filter(|own| own.kind() != SymbolKind::Data)?;
        Some((address, symbol.name().ok()?.to_owned()))
    };
    file.dynamic_relocations().into_iter().flatten().filter_map(named).collect()
}

/// Of several names for one function, the shortest comes last.
fn named_functions(file: &object::File) -> Vec<Function> {
    let symbols = file.symbols().chain(file.dynamic_symbols());
    let of_code = symbols.filter(|symbol| symbol.kind() == SymbolKind::Text && symbol.size() > 0);
    let function = |symbol: object::Symbol| Function {
        addresses: symbol.address()..symbol.address().saturating_add(symbol.size()),
        symbol: symbol.name().ok().map(str::to_owned),
    };
    let mut functions: Vec<Function> = of_code.map(function).collect();
    functions.sort_by_key(|function| std::cmp::Reverse(function.symbol.as_ref().map(String::len)));
    functions
}

/// A stripped file still has these, for exceptions and backtraces.
fn unwound_functions(file: &object::File) -> Vec<Function> {
    let Some(section) = file.section_by_name(".eh_frame") else { return Vec::new() };
    let frames = EhFrame::new(section.data().unwrap_or_default(), LittleEndian);
    let bases = BaseAddresses::default().set_eh_frame(section.address());
    let mut entries = frames.entries(&bases);
    let mut functions = Vec::new();
    while let Ok(Some(entry)) = entries.next() {
        if let CieOrFde::Fde(partial) = entry
            && let Ok(frame) = partial.parse(EhFrame::cie_from_offset)
        {
            functions.push(Function { addresses: frame.initial_address()..frame.end_address(), symbol: None });
        }
    }
    functions
}
