//! The columns of well-known counters, under the names that tracers give them.

pub(crate) const INSTRUCTIONS: [&str; 5] =
    ["papi_tot_ins", "instructions", "perf_instructions", "inst_retired_any", "instructions_completed_instr_completed"];
pub(crate) const CYCLES: [&str; 7] = [
    "papi_tot_cyc",
    "cycles",
    "cpu_cycles",
    "perf_cycles",
    "perf_cpu_cycles",
    "cpu_clk_unhalted_thread",
    "total_cycles_total_cycles",
];

/// Whether a counter of this name rises whenever a thread runs.
pub(crate) fn always_rises(name: &str) -> bool {
    INSTRUCTIONS.iter().chain(&CYCLES).any(|known| known.eq_ignore_ascii_case(name))
}
