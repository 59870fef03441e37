//! Finds the loop that each sample lies in. Each file is read once, and each function decoded once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use crate::binary::{self, Binary, Change, DebugInfo, Loop, Source, Variant};
use crate::formats::probe::samples::Samples;

/// A loop's place in [`Catalog::loops`].
pub(super) type LoopId = usize;

pub(crate) struct KnownLoop {
    pub module: PathBuf,
    pub code: Loop,
    pub source: Source,
    /// For each variant, or why there can be none.
    pub changes: Result<[Change; Variant::ALL.len()], String>,
}

#[derive(Default)]
pub(super) struct Catalog {
    pub loops: Vec<KnownLoop>,
    /// Or why the file cannot be used.
    modules: HashMap<PathBuf, Result<Module, String>>,
}

struct Module {
    binary: Binary,
    debug_info: DebugInfo,
    /// By the function's first address. A loop gets an id when it is first sampled.
    functions: HashMap<u64, Vec<(Loop, Option<LoopId>)>>,
}

/// One rank's time.
#[derive(Default)]
pub(super) struct Tally {
    pub loops: BTreeMap<LoopId, Heat>,
    /// What cannot be searched for loops, by the reason.
    pub opaque_ns: BTreeMap<String, u64>,
}

#[derive(Default)]
pub(super) struct Heat {
    pub ns: u64,
    pub ns_by_site: HashMap<u64, u64>,
    /// How far above the file's own addresses the rank has the loop.
    pub bias: u64,
}

impl Heat {
    /// The site whose bursts hold most of the time, and that time.
    pub fn main_site(&self) -> (u64, u64) {
        self.ns_by_site.iter().map(|(&site, &ns)| (site, ns)).max_by_key(|&(site, ns)| (ns, site)).unwrap_or_default()
    }
}

impl Catalog {
    pub fn tally(&mut self, samples: &Samples) -> Tally {
        let mut tally = Tally::default();
        for sum in &samples.sums {
            let Some(mapping) = samples.mapping_at(sum.address).filter(|mapping| mapping.name.is_absolute()) else {
                continue;
            };
            match self.loop_at(&mapping.name, sum.address - mapping.addresses.start + mapping.offset) {
                Ok(Some((id, address))) => {
                    let heat = tally.loops.entry(id).or_default();
                    heat.ns += sum.ns;
                    *heat.ns_by_site.entry(sum.site).or_default() += sum.ns;
                    heat.bias = sum.address.wrapping_sub(address);
                }
                Ok(None) => {}
                Err(reason) => *tally.opaque_ns.entry(reason).or_default() += sum.ns,
            }
        }
        tally
    }

    /// The innermost loop at this byte of a file, and the byte's address there.
    fn loop_at(&mut self, path: &Path, offset: u64) -> Result<Option<(LoopId, u64)>, String> {
        let module = self.modules.entry(path.to_owned()).or_insert_with(|| Module::open(path));
        let Module { binary, debug_info, functions } = module.as_mut().map_err(|reason| reason.clone())?;
        let Some(address) = binary.address_of(offset) else { return Ok(None) };
        let function = binary.function_at(address).ok_or_else(|| {
            let remedy = "keep its symbols, or compile it with -fasynchronous-unwind-tables";
            format!("{}: neither a symbol nor .eh_frame gives the bounds of its functions; {remedy}", path.display())
        })?;
        let loops = functions.entry(function.addresses.start).or_insert_with(|| {
            let loops = Loop::innermost(binary.code(&function.addresses), function.addresses.start);
            loops.into_iter().map(|code| (code, None)).collect()
        });
        let Some((code, id)) = loops.iter_mut().find(|(code, _)| code.contains(address)) else { return Ok(None) };
        let id = id.get_or_insert_with(|| {
            self.loops.push(KnownLoop::new(path, code, debug_info.source(code, function.symbol.as_deref())));
            self.loops.len() - 1
        });
        Ok(Some((*id, address)))
    }
}

impl Module {
    fn open(path: &Path) -> Result<Self, String> {
        let binary = Binary::open(path).map_err(|cause| cause.to_string())?;
        Ok(Self { binary, debug_info: DebugInfo::of(path), functions: HashMap::new() })
    }
}

impl KnownLoop {
    fn new(module: &Path, code: &Loop, source: Source) -> Self {
        let changes = if source.is_in_parallel_region() {
            Err("it is in an OpenMP region, and a child has only one thread".to_owned())
        } else {
            binary::changes(code)
        };
        Self { module: module.to_owned(), code: code.clone(), source, changes }
    }
}
