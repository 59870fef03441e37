//! What every operation may use: threads, memory and credentials.

use std::num::NonZeroUsize;

use clap::Args;

use super::{Error, Result};

/// The resources and the access rules of a [`Lake`](crate::lake::Lake).
#[derive(Args, Clone, Debug, Default)]
#[non_exhaustive]
pub struct Settings {
    /// Threads to work on [default: the CPUs that this job was given]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
    /// Memory to stay within, such as 512M or 4G [default: most of what this job was given]
    #[arg(long, global = true, value_name = "SIZE", value_parser = parse_size)]
    pub memory_limit: Option<u64>,
    /// Run `sql`, `dataset`, `validate` and `merge` on the Ballista scheduler at this address, such as df://host:50050
    #[arg(long, global = true, value_name = "URL")]
    pub cluster: Option<String>,
    /// Use S3 without credentials, as public buckets need
    #[arg(long, global = true)]
    pub anonymous: bool,
    /// Ask the cloud machine's metadata service for S3 credentials
    #[arg(long, global = true, conflicts_with = "anonymous")]
    pub instance_credentials: bool,
}

const MAX_THREADS: usize = 1024;
const MIB: u64 = 1 << 20;
/// What the process needs beside its work: its code, its threads' stacks and the lake's manifest.
const RESERVED_BYTES: u64 = 96 * MIB;

impl Settings {
    pub(crate) fn thread_count(&self) -> usize {
        // `available_parallelism` honours affinity and cgroup quotas. Slurm can be set up to enforce neither.
        let given = || {
            let visible = std::thread::available_parallelism().map_or(1, NonZeroUsize::get);
            number_in("SLURM_CPUS_PER_TASK").map_or(visible, |cpus| visible.min(cpus as usize))
        };
        self.threads.map_or_else(given, NonZeroUsize::get).min(MAX_THREADS)
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_limit.unwrap_or_else(|| {
            let slurm = number_in("SLURM_MEM_PER_NODE")
                .or_else(|| number_in("SLURM_MEM_PER_CPU")?.checked_mul(number_in("SLURM_CPUS_ON_NODE")?))
                .map(|mib| mib.saturating_mul(MIB));
            let given = [physical_memory(), cgroup_memory(), slurm].into_iter().flatten().min();
            given.unwrap_or(4096 * MIB) / 5 * 4
        })
    }

    /// The part of the memory that the work itself may take.
    pub(crate) fn working_bytes(&self) -> u64 {
        let all = self.memory_bytes();
        all.saturating_sub(RESERVED_BYTES).max(all / 4)
    }

    /// Refuses `work` that needs more than that.
    pub(crate) fn require_bytes(&self, bytes: u64, work: &str) -> Result<()> {
        if bytes <= self.working_bytes() {
            return Ok(());
        }
        let needed_mib = bytes.saturating_add(RESERVED_BYTES).div_ceil(MIB);
        Err(Error::OutOfMemory { work: work.to_owned(), needed_mib: Some(needed_mib) })
    }

    /// How many workers fit, if each needs `bytes_each`. Never fewer than one.
    pub(crate) fn workers(&self, bytes_each: u64) -> usize {
        let fitting = self.working_bytes() / bytes_each.max(1);
        self.thread_count().min(fitting.max(1) as usize)
    }
}

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok()?.parse().ok().filter(|&number| number > 0)
}

fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` only reads system constants.
    let (pages, size) = unsafe { (libc::sysconf(libc::_SC_PHYS_PAGES), libc::sysconf(libc::_SC_PAGESIZE)) };
    u64::try_from(pages).ok()?.checked_mul(u64::try_from(size).ok()?)
}

/// The tightest limit on this process's control group or on any above it.
fn cgroup_memory() -> Option<u64> {
    let groups = std::fs::read_to_string("/proc/self/cgroup").ok()?;
    let files = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", group) => Some((format!("/sys/fs/cgroup{group}"), "memory.max")),
        ("memory", group) => Some((format!("/sys/fs/cgroup/memory{group}"), "memory.limit_in_bytes")),
        _ => None,
    });
    files
        .filter_map(|(folder, file)| {
            let limit = |folder: &std::path::Path| std::fs::read_to_string(folder.join(file)).ok()?.trim().parse().ok();
            std::path::Path::new(&folder).ancestors().filter_map(limit).min()
        })
        .min()
}

fn parse_size(text: &str) -> Result<u64, &'static str> {
    // The parser wants a digit before the point.
    let bytes = parse_size::Config::new().with_binary().parse_size(format!("0{}", text.trim())).ok();
    bytes.filter(|&bytes| bytes > 0).ok_or("expected a size with the unit K, M, G or T, such as 512M")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_take_binary_units_in_any_spelling() {
        assert_eq!(parse_size("512M"), Ok(512 << 20));
        assert_eq!(parse_size("1.5 GiB"), Ok(3 << 29));
        assert_eq!(parse_size(".5G"), Ok(512 << 20));
        assert_eq!(parse_size("2Gi"), Ok(2 << 30));
        assert_eq!(parse_size("4gb"), Ok(4 << 30));
        assert!(["", "-1G", "0", "5X", "G"].iter().all(|text| parse_size(text).is_err()));
    }
}
