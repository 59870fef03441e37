//! Reads the symbols of an executable or a library.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use object::{Object, ObjectSymbol, SymbolFlags, SymbolKind};

use crate::formats::probe::settings::Entrance;
use crate::formats::without_arguments;

/// The compiler's suffixes for a piece of a function, which is no copy of it: the function itself is called first.
const PIECES: [&str; 5] = ["cold", "part", "_omp_fn", "omp_outlined", "resolver"];
const DELETING: &str = "D0Ev";
const ANONYMOUS: &str = "(anonymous namespace)::";

/// What a file needs and has.
#[derive(Default)]
pub(crate) struct Symbols {
    imported: BTreeSet<String>,
    /// Its functions by their symbols, each with the addresses that have that symbol.
    functions: BTreeMap<String, Definition>,
    /// It has no symbols but those that it exports.
    pub is_stripped: bool,
    /// No loader takes part in it.
    pub is_static: bool,
}

#[derive(Default)]
struct Definition {
    addresses: BTreeSet<u64>,
    exported: BTreeSet<u64>,
    /// The loader picks one of several for this processor.
    is_indirect: bool,
}

/// The copies of a function in one file.
pub(super) enum Copies {
    Found(Vec<Entrance>),
    /// The name is that of several functions, which are these.
    Ambiguous(Vec<String>),
}

/// How a name may differ from a function's symbol.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Spelling {
    /// It is the symbol, or that demangled.
    Whole,
    /// It lacks what a Fortran compiler adds.
    Fortran,
    /// It lacks a C++ scope or return type, as in some debug information.
    Unscoped,
}

fn squeezed(name: &str) -> String {
    name.split_whitespace().collect()
}

/// As `hotspots` prints it.
fn printed(symbol: &str) -> String {
    without_arguments(&addr2line::demangle_auto(symbol.into(), None)).to_owned()
}

fn is_named(wanted: &str, spelling: Spelling, symbol: &str, printed: &str) -> bool {
    match spelling {
        Spelling::Whole => symbol == wanted || squeezed(printed) == wanted,
        Spelling::Fortran => {
            symbol.strip_suffix('_') == Some(wanted) || symbol.split_once("_MOD_").is_some_and(|(_, own)| own == wanted)
        }
        Spelling::Unscoped => {
            let plain = printed.replace(ANONYMOUS, "");
            let starts = plain.match_indices("::").chain(plain.match_indices(' '));
            let mut endings = starts.map(|(at, separator)| &plain[at + separator.len()..]).chain([plain.as_str()]);
            endings.any(|ending| squeezed(ending) == wanted)
        }
    }
}

/// A word that the symbol must have, so that few need to be demangled.
fn key_word(wanted: &str) -> &str {
    let name = wanted.rsplit("namespace)::").next().unwrap_or_default();
    let before_arguments = name.split(['<', '(', '[']).next().unwrap_or_default();
    let before_operator = before_arguments.split("operator").next().unwrap_or_default();
    let last = before_operator.split(|c: char| !c.is_alphanumeric() && c != '_').rfind(|word| !word.is_empty());
    // The type that a template returns has lost its space, so only the word's end is sure.
    let last = last.filter(|word| *word != "std").unwrap_or_default();
    if wanted.contains('<') { &last[last.floor_char_boundary(last.len().saturating_sub(1))..] } else { last }
}

impl Symbols {
    /// `None` for a file that cannot be read, or is no program.
    pub fn of(path: &Path) -> Option<Self> {
        let content = object::ReadCache::new(std::fs::File::open(path).ok()?);
        let file = object::File::parse(&content).ok()?;
        let mut own = Self { is_stripped: file.symbol_table().is_none(), ..Self::default() };
        let local = file.symbols().map(|symbol| (symbol, false));
        for (symbol, is_exported) in local.chain(file.dynamic_symbols().map(|symbol| (symbol, true))) {
            let name = symbol.name().unwrap_or_default().split('@').next().unwrap_or_default();
            if symbol.is_undefined() {
                own.imported.extend(is_exported.then(|| name.to_owned()));
            } else if symbol.kind() == SymbolKind::Text {
                let definition = own.functions.entry(name.to_owned()).or_default();
                definition.addresses.insert(symbol.address());
                definition.exported.extend(is_exported.then_some(symbol.address()));
                if let SymbolFlags::Elf { st_info, .. } = symbol.flags() {
                    definition.is_indirect |= st_info.st_type() == object::elf::STT_GNU_IFUNC;
                }
            }
        }
        own.is_static = own.imported.iter().all(String::is_empty);
        Some(own)
    }

    pub fn imports(&self, is_meant: impl Fn(&str) -> bool) -> bool {
        self.imported.iter().any(|name| is_meant(name))
    }

    pub fn defines(&self, symbol: &str) -> bool {
        self.functions.contains_key(symbol)
    }

    /// A function with its clones and overloads. `wanted` has no spaces.
    pub(super) fn copies(&self, wanted: &str, spelling: Spelling) -> Copies {
        let key_word = key_word(wanted.split('.').next().unwrap_or_default());
        let mut entrances = Vec::new();
        let mut names = BTreeSet::new();
        for (symbol, definition) in self.functions.iter().filter(|(symbol, _)| symbol.contains(key_word)) {
            let (original, suffixes) = symbol.split_once('.').unwrap_or((symbol, ""));
            let name = printed(original);
            let is_piece = suffixes.split('.').any(|suffix| PIECES.contains(&suffix));
            if symbol != wanted && (is_piece || !is_named(wanted, spelling, original, &name)) {
                continue;
            }
            // The destructor that also deletes may call the other, or have it inlined.
            names.insert(if name.contains('~') && original.ends_with(DELETING) { symbol.clone() } else { name });
            if definition.is_indirect && definition.exported.is_empty() {
                // Its versions are clones of it.
                continue;
            } else if definition.is_indirect || definition.exported.len() > 1 {
                return Copies::Found(vec![Entrance::Symbol(symbol.clone())]);
            } else if definition.addresses.len() > 1 {
                return Copies::Ambiguous(vec![symbol.clone(); definition.addresses.len()]);
            }
            let new = definition.addresses.iter().map(|&address| Entrance::Offset(address));
            entrances.extend(new.filter(|entrance| !entrances.contains(entrance)).collect::<Vec<_>>());
        }
        let are_of_one = names.len() <= 1 || entrances.len() == 1;
        if are_of_one { Copies::Found(entrances) } else { Copies::Ambiguous(names.into_iter().collect()) }
    }
}
