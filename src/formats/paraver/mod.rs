//! Paraver traces, as Extrae writes them: records in `NAME.prv[.gz]`, labels in `NAME.pcf`, and names in `NAME.row`.
//!
//! Reading takes two passes. [`scan`] parses the text on all cores and sorts it by thread. [`Replay`] then walks one
//! thread at a time. So neither the order of the lines nor the lateness of a message record can change the result.

mod blocks;
mod calls;
mod events;
mod fields;
mod header;
mod instant;
mod items;
mod lines;
mod messages;
mod names;
mod pcf;
mod replay;
mod scan;
mod splitter;
#[cfg(test)]
mod tests;
mod threads;
mod types;
pub(crate) mod write;

use std::io::Read;

pub(crate) use replay::Replay;
pub(crate) use scan::ScanOptions;

use self::blocks::Blocks;
use self::header::Header;
use self::pcf::Pcf;
use self::scan::{items_bin, messages_bin};
use crate::model::{Counter, Definitions, MAX_NS, Value};
use crate::{Error, Result};

pub(crate) const MAX_PCF_BYTES: u64 = pcf::MAX_BYTES;
pub(crate) const BLOCK_BYTES: usize = 256 << 10;
/// Of all inter-communicators. A short line can stand for many.
const MAX_INTER_MEMBERS: usize = 1 << 24;
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The files of a trace, with the names by which messages call them.
pub(crate) struct Input {
    pub prv_name: String,
    pub prv: Box<dyn Read + Send>,
    pub pcf: Option<(String, bytes::Bytes)>,
    pub row: Option<bytes::Bytes>,
}

impl Input {
    /// What [`Trace::checksum`] would be, at the cost of reading alone.
    pub fn checksum(self) -> Result<String> {
        let mut blocks = Blocks::new(&self.prv_name, self.prv, BLOCK_BYTES)?;
        blocks.drain()?;
        Ok(checksum(&blocks, self.pcf.as_ref()))
    }
}

fn checksum(blocks: &Blocks, pcf: Option<&(String, bytes::Bytes)>) -> String {
    let mut checksum = blocks.checksum.clone();
    if let Some((_name, labels)) = pcf {
        checksum.update(labels);
    }
    crate::model::hash::checksum(checksum.digest128())
}

/// A trace after the first pass.
pub(crate) struct Trace {
    pub definitions: Definitions,
    /// Of the content, whatever its compression.
    pub checksum: String,
    name: String,
    pcf: Pcf,
    scan: scan::Scan,
    /// Each set of the catalogue as a reading of zeros.
    counter_sets: Vec<Vec<Value>>,
}

impl Trace {
    pub fn read(input: Input, options: ScanOptions) -> Result<Self> {
        let pcf = match &input.pcf {
            Some((name, labels)) => Pcf::parse(labels).map_err(|cause| Error::file(name, cause))?,
            None => Pcf::default(),
        };
        let mut blocks = Blocks::new(&input.prv_name, input.prv, options.block_bytes)?;
        let (header, mut scan) = scan::scan(&input.prv_name, &mut blocks, &pcf, options)?;
        if scan.facts.records == 0 {
            return Err(Error::file(input.prv_name, "the trace has a header but no records"));
        }
        let was_truncated = !scan.warnings.is_empty();
        let mut warnings = std::mem::take(&mut scan.warnings);
        let counters = Counters::name(&pcf, &scan.catalogue.counter_types.things);
        let counter_sets = scan.catalogue.counter_sets.things.iter().map(|set| counters.zeros(set)).collect();
        if header.applications > 1 {
            warnings.push(format!("only the first of its {} applications was read", header.applications));
        }
        let absent_count = header.tasks.iter().filter(|task| task.threads == 0).count();
        if absent_count > 0 {
            warnings.push(format!(
                "{absent_count} of its {} ranks were not merged into it, and have no rows",
                header.ranks()
            ));
        }
        if !was_truncated {
            warnings.extend(early_end_warning(&header, scan.facts.last_ns));
        }
        if input.pcf.is_none() {
            warnings
                .push("no .pcf lies beside it, so it has no call sites and its counters go by their ids".to_owned());
        } else if counters.unnamed > 0 {
            warnings
                .push(format!("its .pcf does not name {} of its counters, which go by their ids", counters.unnamed));
        }
        let mut definitions = Definitions {
            ranks: header.ranks(),
            duration_ns: scan.facts.last_ns.max(if was_truncated { 0 } else { header.end_ns }) as i64,
            counter_groups: vec![(0..counters.all.len() as u16).collect()],
            counters: counters.all,
            communicators: std::mem::take(&mut scan.communicators),
            warnings,
            is_cut: scan.facts.was_cut,
            is_truncated: was_truncated,
            was_exported: scan.facts.has_totals,
            is_from_tables: scan.facts.is_from_tables,
            set_aside: std::mem::take(&mut scan.facts.set_aside),
            ..Definitions::default()
        };
        add_inter_communicators(&scan.inter_communicators, &mut definitions);
        threads::add(&header, &scan, input.row.as_deref(), &mut definitions)?;
        let checksum = checksum(&blocks, input.pcf.as_ref());
        Ok(Self { definitions, checksum, name: input.prv_name, pcf, scan, counter_sets })
    }

    /// A measure of the work in replaying a thread.
    pub fn size_bytes(&self, thread: usize) -> usize {
        self.scan.bins.size_bytes(items_bin(thread)) + self.scan.bins.size_bytes(messages_bin(thread))
    }

    pub fn replay(&self) -> Replay<'_> {
        Replay::new(self)
    }

    /// Whether the runtime's calls were left untraced, as in burst mode and with task runtimes.
    fn lacks_calls(&self) -> bool {
        let facts = &self.scan.facts;
        !(facts.has_other_calls || (facts.has_init_or_finalize && facts.has_detail_mode))
    }

    /// Whether it has no states, but calls or functions that show when a thread computes.
    fn needs_inference(&self) -> bool {
        let facts = &self.scan.facts;
        let shows_work = facts.has_other_calls || facts.has_init_or_finalize || facts.has_functions;
        shows_work && !facts.has_states && !facts.is_from_tables
    }
}

fn add_inter_communicators(declared: &[(i64, [i64; 2])], definitions: &mut Definitions) {
    let mut member_count = 0;
    for (id, sides) in declared {
        let plain =
            |side: i64| definitions.communicators.get(&side).filter(|_| !definitions.first_sides.contains_key(&side));
        match sides.map(plain) {
            [Some(first), Some(second)] if sides[0] != sides[1] && member_count < MAX_INTER_MEMBERS => {
                let members = [first.as_slice(), second].concat();
                member_count += members.len();
                let first_count = first.len();
                definitions.first_sides.insert(*id, first_count);
                definitions.communicators.insert(*id, members);
            }
            _ => definitions.set_aside.count(lines::UNCLEAR_INTER_COMMUNICATORS),
        }
    }
}

/// Warns if the records end before nine tenths of the time that the header gives.
fn early_end_warning(header: &Header, last_ns: u64) -> Option<String> {
    let end_ns = header.end_ns;
    (last_ns < end_ns / 10 * 9)
        .then(|| format!("the records end at {last_ns} ns but the header says {end_ns} ns; the file may be incomplete"))
}

struct Counters {
    /// By ascending type. Types of one name share a counter.
    all: Vec<Counter>,
    /// The place in `all` of each type of the catalogue.
    places: Vec<u16>,
    /// How many types have no label.
    unnamed: usize,
}

impl Counters {
    fn name(pcf: &Pcf, types: &[u64]) -> Self {
        let mut order: Vec<usize> = (0..types.len()).collect();
        order.sort_by_key(|&code| types[code]);
        let mut counters = Self { all: Vec::new(), places: vec![0; types.len()], unnamed: 0 };
        for code in order {
            let labelled = pcf.counter(types[code]);
            counters.unnamed += usize::from(labelled.is_none());
            let counter = labelled.unwrap_or_else(|| Counter {
                paraver_type: Some(types[code]),
                ..Counter::named(format!("COUNTER_{}", types[code]))
            });
            let place = counters.all.iter().position(|other| other.name.eq_ignore_ascii_case(&counter.name));
            counters.places[code] = place.unwrap_or(counters.all.len()) as u16;
            if place.is_none() {
                counters.all.push(counter);
            }
        }
        counters
    }

    /// A set of the catalogue as a reading of zeros.
    fn zeros(&self, set: &[items::Code]) -> Vec<Value> {
        set.iter().map(|code| (self.places[usize::from(code - items::COUNTER)], 0)).collect()
    }
}
