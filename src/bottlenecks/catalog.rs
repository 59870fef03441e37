//! Finds the loop that each sample lies in. Each file is read once, and each function decoded once.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use super::lengths::Lengths;
use super::phase::Progress;
use crate::binary::{self, Changes, Control, DescribedLoop, Module};
use crate::formats::probe::sums::Samples;

/// A loop's place in [`Catalog::loops`].
pub(super) type LoopId = usize;

pub(crate) struct KnownLoop {
    pub described: DescribedLoop,
    kept: Result<Changes, String>,
    taped: Result<Changes, String>,
}

impl KnownLoop {
    fn new(described: DescribedLoop) -> Self {
        let [kept, taped] = [Control::Kept, Control::Taped].map(|control| binary::changes(&described.code, control));
        Self { described, kept, taped }
    }

    /// Or why there can be no variants.
    pub fn changes(&self, control: Control) -> &Result<Changes, String> {
        if control == Control::Taped { &self.taped } else { &self.kept }
    }

    /// A tape lets a variant take out more.
    pub fn best_control(&self) -> Control {
        if self.taped.is_ok() { Control::Taped } else { Control::Kept }
    }
}

#[derive(Default)]
pub(super) struct Catalog {
    pub loops: Vec<KnownLoop>,
    /// Or why the file cannot be used.
    modules: HashMap<PathBuf, Result<Module, String>>,
    /// By the file and the loop's address. A loop gets an id when it is first sampled.
    ids: HashMap<(PathBuf, u64), LoopId>,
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
    pub by_site: HashMap<u64, Lengths>,
    /// How far above the file's own addresses the rank has the loop.
    pub bias: u64,
}

impl Heat {
    pub fn progress(&self, site: u64, samples: &Samples) -> Progress {
        Progress {
            loop_ns: self.by_site.get(&site).map_or(0, Lengths::loop_ns),
            bursts: samples.sites.get(&site).map_or(0, |bursts| bursts.count),
        }
    }

    /// The site whose bursts hold most of the time, and that time.
    pub fn main_site(&self) -> (u64, u64) {
        self.by_site
            .iter()
            .map(|(&site, lengths)| (site, lengths.loop_ns()))
            .max_by_key(|&(site, ns)| (ns, site))
            .unwrap_or_default()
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
                    heat.by_site.entry(sum.site).or_default().add(sum.burst_ns, sum.ns);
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
        let module = self.modules.entry(path.to_owned()).or_insert_with(|| open(path));
        let module = module.as_mut().map_err(|reason| reason.clone())?;
        let Some(address) = module.binary.address_of(offset) else { return Ok(None) };
        if module.binary.function_at(address).is_none() {
            let remedy = "keep its symbols, or compile it with -fasynchronous-unwind-tables";
            let path = path.display();
            return Err(format!("{path}: neither a symbol nor .eh_frame gives the bounds of its functions; {remedy}"));
        }
        let Some(code) = module.loop_at(address) else { return Ok(None) };
        let key = (path.to_owned(), code.address());
        if !self.ids.contains_key(&key) {
            let Some(described) = module.describe_loop_at(address) else { return Ok(None) };
            self.ids.insert(key.clone(), self.loops.len());
            self.loops.push(KnownLoop::new(described));
        }
        Ok(Some((self.ids[&key], address)))
    }
}

fn open(path: &Path) -> Result<Module, String> {
    let module = Module::open(path).map_err(|cause| cause.to_string())?;
    if module.binary.is_x86_64 { Ok(module) } else { Err(format!("{}: its code is not for x86-64", path.display())) }
}
