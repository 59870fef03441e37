//! The columns of well-known counters, under the names that tracers give them.

pub(crate) const INSTRUCTIONS: [&str; 5] =
    ["papi_tot_ins", "instructions", "perf_instructions", "inst_retired_any", "instructions_completed_instr_completed"];
pub(crate) const CYCLES: [&str; 6] =
    ["papi_tot_cyc", "cycles", "cpu_cycles", "perf_cycles", "cpu_clk_unhalted_thread", "total_cycles_total_cycles"];
