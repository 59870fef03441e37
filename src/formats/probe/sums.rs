//! Where a rank has spent its bursts so far: `RANK.samples`, as `src/recording/probe/vary/samples.c` writes it.

use std::collections::HashMap;
use std::ops::Range;
use std::path::PathBuf;

/// A line of `/proc/PID/maps` has this many fields, of which the last can have spaces.
const MAPPING_FIELDS: usize = 6;

#[derive(Default)]
pub(crate) struct Samples {
    /// In the order of their addresses.
    pub mappings: Vec<Mapping>,
    /// By the site at which the bursts begin.
    pub sites: HashMap<u64, Bursts>,
    pub sums: Vec<Sum>,
    /// From `MPI_Init` on, and the times in which the rank stood still for its children, by a clock that the nodes share.
    pub span_ns: Range<u64>,
    pub pauses_ns: Vec<Range<u64>>,
    /// The processor time of the threads that are not sampled.
    pub other_threads_ns: u64,
    /// How long the sampled thread has run, and how long it has waited for a core.
    running_ns: u64,
    queued_ns: u64,
    /// How long its bursts have taken by the clock.
    in_bursts_ns: u64,
}

pub(crate) struct Mapping {
    pub addresses: Range<u64>,
    pub offset: u64,
    /// A path, a word in brackets such as `[heap]`, or nothing.
    pub name: PathBuf,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Bursts {
    pub count: u64,
    /// Processor time.
    pub ns: u64,
}

/// The time that the samples at one address stand for.
pub(crate) struct Sum {
    pub site: u64,
    pub address: u64,
    /// The length of their bursts, rounded down to a power of two.
    pub burst_ns: u64,
    pub ns: u64,
}

impl Samples {
    pub fn parse(text: &str) -> Self {
        let mut samples = Self::default();
        for line in text.lines() {
            if let Some([site, address, burst_ns, ns]) = numbers(line, "sample") {
                samples.sums.push(Sum { site, address, burst_ns, ns });
            } else if let Some([site, count, ns]) = numbers(line, "site") {
                samples.sites.insert(site, Bursts { count, ns });
            } else if let Some([start, end, other_threads_ns]) = numbers(line, "run") {
                samples.span_ns = start..end;
                samples.other_threads_ns = other_threads_ns;
            } else if let Some([running_ns, queued_ns, in_bursts_ns]) = numbers(line, "schedule") {
                samples.running_ns = running_ns;
                samples.queued_ns = queued_ns;
                samples.in_bursts_ns = in_bursts_ns;
            } else if let Some([start, end]) = numbers(line, "pause") {
                samples.pauses_ns.push(start..end);
            } else {
                samples.mappings.extend(Mapping::parse(line));
            }
        }
        samples
    }

    /// The processor time between calls.
    pub fn compute_ns(&self) -> u64 {
        self.sites.values().map(|bursts| bursts.ns).sum()
    }

    /// How much longer its computation has taken because it waited for a core. It is 1 on an idle machine.
    pub fn slowdown(&self) -> f64 {
        // The first has the waits in calls too, and the second has sleep too.
        let by_scheduler = 1.0 + self.queued_ns as f64 / self.running_ns.max(1) as f64;
        let by_bursts = self.in_bursts_ns as f64 / self.compute_ns().max(1) as f64;
        by_scheduler.min(by_bursts).max(1.0)
    }

    pub fn mapping_at(&self, address: u64) -> Option<&Mapping> {
        let first_after = self.mappings.partition_point(|mapping| mapping.addresses.end <= address);
        self.mappings.get(first_after).filter(|mapping| mapping.addresses.contains(&address))
    }

    /// The start of so many free bytes, as near to an address as can be. The heap and the stack keep room to grow.
    pub fn room_near(&self, address: u64, bytes: u64) -> Option<u64> {
        let mut starts = Vec::new();
        starts.extend(self.mappings.first()?.addresses.start.checked_sub(bytes));
        for [below, above] in self.mappings.array_windows() {
            if above.addresses.start.saturating_sub(below.addresses.end) < bytes {
                continue;
            }
            starts.extend((below.name != *"[heap]").then_some(below.addresses.end));
            starts.extend((above.name != *"[stack]").then_some(above.addresses.start - bytes));
        }
        starts.into_iter().min_by_key(|start| start.abs_diff(address))
    }
}

impl Mapping {
    fn parse(line: &str) -> Option<Self> {
        let fields: Vec<&str> = line.strip_prefix("mapping ")?.splitn(MAPPING_FIELDS, ' ').collect();
        let [addresses, _access, offset, _device, _inode, name] = fields.try_into().ok()?;
        let (start, end) = addresses.split_once('-')?;
        let number = |hexadecimal: &str| u64::from_str_radix(hexadecimal, 16).ok();
        Some(Self { addresses: number(start)?..number(end)?, offset: number(offset)?, name: name.trim_start().into() })
    }
}

/// The numbers of a line that begins with this word.
pub(super) fn numbers<const COUNT: usize>(line: &str, word: &str) -> Option<[u64; COUNT]> {
    let fields = line.strip_prefix(word)?.strip_prefix(' ')?.split(' ');
    let numbers: Option<Vec<u64>> = fields.map(|field| field.parse().ok()).collect();
    numbers?.try_into().ok()
}
