//! An executable or a library: its code, and where each function begins and ends.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::Path;

use gimli::{BaseAddresses, CieOrFde, EhFrame, LittleEndian, UnwindSection};
use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol, SymbolKind};

use crate::{Error, Result};

pub(crate) struct Binary {
    bytes: Vec<u8>,
    segments: Vec<Segment>,
    /// By their first address.
    functions: BTreeMap<u64, Function>,
}

struct Segment {
    address: u64,
    in_file: Range<u64>,
}

pub(crate) struct Function {
    pub addresses: Range<u64>,
    pub symbol: Option<String>,
}

impl Binary {
    pub fn open(path: &Path) -> Result<Self> {
        let bytes = std::fs::read(path).map_err(|cause| Error::file(path.display(), cause))?;
        let file = object::File::parse(bytes.as_slice()).map_err(|cause| Error::file(path.display(), cause))?;
        if file.architecture() != Architecture::X86_64 {
            return Err(Error::file(path.display(), "its code is not for x86-64"));
        }
        let segment = |segment: object::Segment| {
            let (offset, size) = segment.file_range();
            Segment { address: segment.address(), in_file: offset..offset.saturating_add(size) }
        };
        let segments = file.segments().map(segment).collect();
        let all = unwound_functions(&file).into_iter().chain(named_functions(&file));
        let functions = all.map(|function| (function.addresses.start, function)).collect();
        Ok(Self { bytes, segments, functions })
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

/// False for what is no binary at all, such as a script.
pub(crate) fn is_for_another_processor(path: &Path) -> bool {
    let Ok(file) = std::fs::File::open(path) else { return false };
    let content = object::ReadCache::new(file);
    object::File::parse(&content).is_ok_and(|file| file.architecture() != Architecture::X86_64)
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
