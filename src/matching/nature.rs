//! What a counter's name says about how it may differ between runs that did the same work.

use crate::engine::RIGHT_SHARE;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Nature {
    /// Instructions, operations, and whatever has no known name. A difference is one of the work until shown otherwise.
    Work,
    /// Misses and stalls, which also depend on the state of the machine.
    Machine,
    /// Cycles and times, which differ between machines.
    Clock,
}

/// Parts of a column's name.
const CLOCK_PARTS: [&str; 6] = ["cyc", "clk", "clock", "time", "tsc", "energy"];
const MACHINE_PARTS: [&str; 10] =
    ["mis", "stall", "tlb", "cache", "llc", "fault", "switch", "migration", "prefetch", "offcore"];
/// Whole words of it.
const CLOCK_WORDS: [&str; 3] = ["ns", "utime", "stime"];
const MACHINE_WORDS: [&str; 12] = ["l1", "l1d", "l1i", "l2", "l3", "msp", "stl", "prf", "ca", "cas", "unc", "scy"];

/// Runs of the same work can differ by this share in their level of misses or stalls.
const MACHINE_SLACK: f64 = 0.5;

impl Nature {
    pub fn of(column: &str) -> Self {
        let has = |parts: &[&str], words: &[&str]| {
            parts.iter().any(|part| column.contains(part)) || column.split('_').any(|word| words.contains(&word))
        };
        if has(&MACHINE_PARTS, &MACHINE_WORDS) {
            Self::Machine
        } else if has(&CLOCK_PARTS, &CLOCK_WORDS) {
            Self::Clock
        } else {
            Self::Work
        }
    }

    /// The share by which two runs' levels may differ without any sign of other work. A clock's say nothing.
    pub fn slack(self) -> Option<f64> {
        match self {
            Self::Work => Some(RIGHT_SHARE),
            Self::Machine => Some(MACHINE_SLACK),
            Self::Clock => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_counters_are_known_by_their_names() {
        let all_are = |nature, columns: &str| columns.split(' ').for_each(|c| assert_eq!(Nature::of(c), nature, "{c}"));
        all_are(Nature::Work, "papi_tot_ins papi_fp_ops papi_br_ins papi_ld_ins instructions inst_retired_any b");
        all_are(Nature::Machine, "papi_l1_dcm papi_br_msp papi_res_stl resource_stalls_sb cache_misses page_faults");
        all_are(Nature::Machine, "cycle_activity_stalls_l3_miss");
        all_are(Nature::Clock, "papi_tot_cyc papi_ref_cyc cpu_clk_unhalted_thread task_clock cpu_time_ns");
    }
}
