//! Names the addresses of a run's samples, from the files that ran. A lake then needs those no more.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::Result;
use crate::binary::{self, DescribedLoop, Place, by_offset};
use crate::model::samples::{Address, Module};
use crate::runtime::parallel_map;

/// The debug information of one can take much memory.
const MAX_OPEN_FILES: usize = 4;

pub(super) struct NamedAddress {
    pub place: Place,
    pub module: String,
    pub loop_address: Option<u64>,
}

#[derive(Default)]
pub(super) struct Places {
    pub by_address: FxHashMap<Address, NamedAddress>,
    /// Those that have samples outside calls.
    pub loops: Vec<DescribedLoop>,
    /// The files with such samples that are gone, or are not as they ran.
    pub unreadable: Vec<String>,
}

impl Places {
    /// Each address comes with whether it has samples outside calls. Only those get a line and a loop.
    pub fn of(modules: &[Module], addresses: BTreeMap<Address, bool>, workers: usize) -> Result<Self> {
        let addresses = Vec::from_iter(addresses);
        let by_module = Vec::from_iter(addresses.chunk_by(|(one, _), (other, _)| one.module == other.module));
        let of_module = |own: &&[(Address, bool)]| Ok(Self::in_module(&modules[own[0].0.module as usize], own));
        let mut places = Self::default();
        for own in parallel_map(workers.min(MAX_OPEN_FILES), &by_module, of_module)? {
            places.by_address.extend(own.by_address);
            places.loops.extend(own.loops);
            places.unreadable.extend(own.unreadable);
        }
        Ok(places)
    }

    fn in_module(module: &Module, addresses: &[(Address, bool)]) -> Self {
        let mut places = Self::default();
        match module.is_unchanged().then(|| binary::Module::open(&module.path).ok()).flatten() {
            Some(file) => places.add_from_file(file, addresses),
            None => places.add_by_offset(module, addresses),
        }
        places
    }

    fn add_from_file(&mut self, mut file: binary::Module, addresses: &[(Address, bool)]) {
        let mut loops = BTreeMap::new();
        for &(address, is_in_program) in addresses {
            let offset = address.offset;
            let (place, loop_address) = match is_in_program {
                true => (file.place_at(offset), file.loop_at(offset).map(|code| code.address())),
                false => (Place { function: file.function_at(offset), ..Place::default() }, None),
            };
            if let Some(head) = loop_address {
                loops.entry(head).or_insert_with(|| file.describe_loop_at(offset));
            }
            self.by_address.insert(address, NamedAddress { place, module: file.name.clone(), loop_address });
        }
        self.loops.extend(loops.into_values().flatten());
    }

    fn add_by_offset(&mut self, module: &Module, addresses: &[(Address, bool)]) {
        let name = module.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        // The kernel's own library, with the clocks, has no file.
        let is_file = module.path.is_absolute();
        if is_file && addresses.iter().any(|&(_, is_in_program)| is_in_program) {
            self.unreadable.push(module.path.display().to_string());
        }
        for &(address, _) in addresses {
            let function = if is_file { by_offset(&name, address.offset) } else { name.clone() };
            let place = Place { function, ..Place::default() };
            self.by_address.insert(address, NamedAddress { place, module: name.clone(), loop_address: None });
        }
    }

    pub fn warning(&self) -> Option<String> {
        let files = self.unreadable.join(", ");
        (!files.is_empty()).then(|| {
            format!("the samples in {files} have only addresses, because that is gone or has changed since it ran")
        })
    }
}
