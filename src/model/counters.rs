//! The columns of well-known counters, under the names that tracers give them.

pub(crate) const INSTRUCTIONS: [&str; 13] = [
    "papi_tot_ins",
    "instructions",
    "perf_instructions",
    "perf_perf_count_hw_instructions",
    "inst_retired",
    "inst_retired_any",
    "inst_retired_any_p",
    "instruction_retired",
    "instructions_retired",
    "retired_instructions",
    "pm_run_inst_cmpl",
    "pm_inst_cmpl",
    "instructions_completed_instr_completed",
];
pub(crate) const CYCLES: [&str; 16] = [
    "papi_tot_cyc",
    "cycles",
    "cpu_cycles",
    "perf_cycles",
    "perf_cpu_cycles",
    "perf_perf_count_hw_cpu_cycles",
    "cpu_clk_unhalted",
    "cpu_clk_unhalted_thread",
    "cpu_clk_unhalted_thread_p",
    "cpu_clk_thread_unhalted",
    "cpu_clk_thread_unhalted_thread_p",
    "unhalted_core_cycles",
    "cycles_not_in_halt",
    "pm_run_cyc",
    "pm_cyc",
    "total_cycles_total_cycles",
];

/// The presets of PAPI 7.0, less their prefix, in the order of their codes.
const PRESETS: &str = "\
    L1_DCM L1_ICM L2_DCM L2_ICM L3_DCM L3_ICM L1_TCM L2_TCM L3_TCM CA_SNP CA_SHR CA_CLN CA_INV CA_ITV L3_LDM \
    L3_STM BRU_IDL FXU_IDL FPU_IDL LSU_IDL TLB_DM TLB_IM TLB_TL L1_LDM L1_STM L2_LDM L2_STM BTAC_M PRF_DM L3_DCH \
    TLB_SD CSR_FAL CSR_SUC CSR_TOT MEM_SCY MEM_RCY MEM_WCY STL_ICY FUL_ICY STL_CCY FUL_CCY HW_INT BR_UCN BR_CN \
    BR_TKN BR_NTK BR_MSP BR_PRC FMA_INS TOT_IIS TOT_INS INT_INS FP_INS LD_INS SR_INS BR_INS VEC_INS RES_STL \
    FP_STAL TOT_CYC LST_INS SYC_INS L1_DCH L2_DCH L1_DCA L2_DCA L3_DCA L1_DCR L2_DCR L3_DCR L1_DCW L2_DCW L3_DCW \
    L1_ICH L2_ICH L3_ICH L1_ICA L2_ICA L3_ICA L1_ICR L2_ICR L3_ICR L1_ICW L2_ICW L3_ICW L1_TCH L2_TCH L3_TCH \
    L1_TCA L2_TCA L3_TCA L1_TCR L2_TCR L3_TCR L1_TCW L2_TCW L3_TCW FML_INS FAD_INS FDV_INS FSQ_INS FNV_INS FP_OPS \
    SP_OPS DP_OPS VEC_SP VEC_DP REF_CYC";

pub(crate) fn presets() -> impl Iterator<Item = &'static str> {
    PRESETS.split(' ')
}

/// A counter's name in lower case, with `_` for other characters. Its column holds this, in every version.
pub(crate) fn column_stem(counter: &str) -> String {
    let lower = counter.to_lowercase();
    let words: Vec<&str> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_")
}

/// Whether it is one of PAPI's presets or the kernel's generic events for misses. A native name can count cycles of a miss.
pub(crate) fn counts_misses(name: &str) -> bool {
    const ENDINGS: [&str; 7] = ["cm", "_ldm", "_stm", "_tlb_dm", "_tlb_im", "_tlb_tl", "_br_msp"];
    let column = column_stem(name);
    let is_preset = column.starts_with("papi_") && ENDINGS.iter().any(|ending| column.ends_with(ending));
    is_preset || (column.starts_with("perf_") && column.ends_with("_misses"))
}

/// Whether only the kernel's code makes this event, so that it reads 0 unless the kernel is counted too.
pub(crate) fn happens_in_kernel(name: &str) -> bool {
    ["perf_context_switches", "perf_cs", "perf_cpu_migrations", "perf_migrations"].contains(&column_stem(name).as_str())
}

/// Whether it counts the nanoseconds for which a thread runs.
pub(crate) fn is_clock(name: &str) -> bool {
    ["perf_task_clock", "perf_cpu_clock"].contains(&column_stem(name).as_str())
}

/// Whether a counter of this name rises whenever a thread runs.
pub(crate) fn always_rises(name: &str) -> bool {
    let column = column_stem(name);
    INSTRUCTIONS.contains(&column.as_str()) || CYCLES.contains(&column.as_str())
}
