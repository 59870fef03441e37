//! Knows the rates that no processor reaches. Tracers do log such readings, as when a counter wraps or is misread.

use crate::model::counters::{CYCLES, INSTRUCTIONS};

/// The widest cores retire about ten instructions in a cycle, and have fewer misses or stalls than that.
const MOST_PER_CYCLE: f64 = 16.0;
/// Stands in for the cycles where they were not counted.
const FASTEST_GHZ: f64 = 8.0;
/// A branch is an instruction. Twice as many allows for two readings that were not taken at once.
const MOST_BRANCHES: f64 = 2.0;
/// Names of counters that are a socket's, or that add up what is under way in each cycle.
const UNBOUNDED: [&str; 8] = ["unc", "imc", "occupancy", "outstanding", "pend", "latency", "wait", "bytes"];
/// Counters that a program keeps itself, under any name.
const OF_THE_PROGRAM: [&str; 2] = ["calls_", "sde_"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Limit {
    /// By the cycles: instructions, misses and stalls.
    Cycles,
    /// By the instructions: branches.
    Instructions,
}

/// What a burst's counters are held against.
pub(super) struct Extent {
    pub duration_ns: f64,
    pub cycles: Option<f64>,
    pub instructions: Option<f64>,
}

impl Limit {
    /// `None` for a counter whose name does not say what it counts.
    pub fn of(column: &str) -> Option<Self> {
        let has_word =
            |starts: &[&str]| column.split('_').any(|word| starts.iter().any(|start| word.starts_with(start)));
        let is_preset = |starts: &[&str]| starts.iter().any(|start| column.starts_with(start));
        if has_word(&UNBOUNDED) || is_preset(&OF_THE_PROGRAM) || CYCLES.contains(&column) {
            return None;
        }
        if is_preset(&["papi_br_"]) || ["branches", "branch_instructions", "branch_misses"].contains(&column) {
            return Some(Self::Instructions);
        }
        let is_of_a_core = INSTRUCTIONS.contains(&column)
            || has_word(&["miss", "stall", "stl"])
            || is_preset(&["papi_l1_", "papi_l2_", "papi_l3_", "papi_tlb_"]);
        is_of_a_core.then_some(Self::Cycles)
    }

    pub fn is_passed(self, count: f64, burst: &Extent) -> bool {
        let cycles = burst.cycles.filter(|&cycles| cycles > 0.0).unwrap_or(FASTEST_GHZ * burst.duration_ns);
        match (self, burst.instructions) {
            (Self::Instructions, Some(instructions)) => count > MOST_BRANCHES * instructions,
            _ => count > MOST_PER_CYCLE * cycles,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counters_of_a_known_kind_have_a_limit() {
        let all_have = |limit, columns: &str| columns.split(' ').for_each(|c| assert_eq!(Limit::of(c), limit, "{c}"));
        all_have(Some(Limit::Cycles), "papi_l3_tcm papi_tot_ins papi_res_stl resource_stalls cache_misses");
        all_have(Some(Limit::Instructions), "papi_br_ins papi_br_msp branch_misses");
        all_have(
            None,
            "papi_fp_ops papi_tot_cyc l1d_pend_miss_pending unc_cha_tor_inserts_ia_miss energy transmissions",
        );
        all_have(None, "l2_miss_wait sde_sim_l1_misses");
    }
}
