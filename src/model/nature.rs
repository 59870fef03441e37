//! How a counter may differ between runs that did the same work. Its source says so where it can, and else its name.
//!
//! A doubt is settled for work. A clock that is taken for work lowers the confidence, and the opposite would hide a fault.

use super::counters::presets;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nature {
    /// Instructions, operations, and whatever has no known name. A difference is one of the work until shown otherwise.
    Work,
    /// Misses, stalls and speculation, which also depend on the state of the machine.
    Machine,
    /// Cycles, times and energy, which differ between machines.
    Clock,
}

/// Extrae's type for the first of PAPI's presets. Without a `.pcf`, a counter is known only by its type.
const FIRST_PRESET_TYPE: usize = 42_000_000;
/// The presets that count work, by their beginning or their end.
const WORK_PRESETS: [&str; 7] = ["_INS", "_OPS", "VEC_", "BR_UCN", "BR_CN", "BR_TKN", "BR_NTK"];

// Patterns for the words of a column. `*` stands for the rest of a word.
const TIME_UNITS: &str = "ns us ms nsec usec msec sec seconds";
const TIME: &str = "cyc cycles *clk *clock clockticks tsc time utime stime cputime walltime runtime ns";
/// They measure time even where the event's other words speak of the machine.
const ONLY_TIME: &str = "clockticks";
const ENERGY: &str = "energy rapl powercap";
const CACHES: &str =
    "l1 l1d l1i l2 l2d l3 l3d ll llc *cache *tlb prefetch* prf offcore ocr unc uncore cas bus hit hits";
const MISSES: &str = "mis miss misses missed misp* msp baclears clears";
const STALLS: &str = "stall* stl idle activity active topdown idq";
const SPECULATION: &str = "spec issued executed dispatched";
const KERNEL: &str = "fault faults minflt majflt switch switches nvcsw nivcsw migrations interrupts";

/// Whether any word of a column fits any of the patterns.
fn has_word(column: &str, patterns: &str) -> bool {
    let fits = |word: &str, pattern: &str| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => word.ends_with(end),
        (_, Some(start)) => word.starts_with(start),
        _ => word == pattern,
    };
    column.split('_').any(|word| patterns.split(' ').any(|pattern| fits(word, pattern)))
}

/// The preset of PAPI that a column holds, with or without qualifiers.
fn preset_of(column: &str) -> Option<&'static str> {
    if let Some(event_type) = column.strip_prefix("counter_") {
        return presets().nth(event_type.parse::<usize>().ok()?.checked_sub(FIRST_PRESET_TYPE)?);
    }
    let name = format!("{}_", column.strip_prefix("papi_")?.to_ascii_uppercase());
    presets().find(|preset| name.starts_with(&format!("{preset}_")))
}

impl Nature {
    pub fn of(column: &str) -> Self {
        if let Some(preset) = preset_of(column) {
            return Self::of_preset(preset);
        }
        let (source, event) = column.split_once('_').unwrap_or_default();
        let last_word = event.rsplit('_').next().unwrap_or_default();
        match source {
            // The rest is a symbol, or a name that a program chose.
            "calls" => Self::Work,
            "sde" if has_word(last_word, TIME_UNITS) => Self::Clock,
            "sde" => Self::Work,
            "perf" => Self::of_kernel_event(event),
            _ => Self::by_words(column),
        }
    }

    fn of_preset(preset: &str) -> Self {
        if preset.ends_with("_CYC") {
            Self::Clock
        } else if WORK_PRESETS.iter().any(|part| preset.starts_with(part) || preset.ends_with(part)) {
            Self::Work
        } else {
            Self::Machine
        }
    }

    /// Of the kernel's generic events, only instructions and branches count work.
    fn of_kernel_event(event: &str) -> Self {
        match Self::by_words(event) {
            Self::Work if !has_word(event, "instructions branches") => Self::Machine,
            nature => nature,
        }
    }

    fn by_words(column: &str) -> Self {
        let is_of_machine = [CACHES, MISSES, STALLS, SPECULATION, KERNEL].iter().any(|kind| has_word(column, kind));
        if is_of_machine && !has_word(column, ONLY_TIME) {
            Self::Machine
        } else if has_word(column, TIME) || has_word(column, ENERGY) {
            Self::Clock
        } else {
            Self::Work
        }
    }
}

/// Whether a column measures elapsed time, in whatever unit. Stall cycles are only a part of it.
pub(crate) fn measures_time(column: &str) -> bool {
    let nature = Nature::of(column);
    let counts_some_cycles = nature == Nature::Machine && has_word(column, TIME) && !has_word(column, STALLS);
    let counts_all_slots = has_word(column, "topdown") && column.trim_end_matches("_p").ends_with("topdown_slots");
    (nature == Nature::Clock && !has_word(column, ENERGY)) || counts_some_cycles || counts_all_slots
}

#[cfg(test)]
mod tests {
    use super::super::counters::{CYCLES, INSTRUCTIONS, column_stem};
    use super::*;

    #[track_caller]
    fn all_are(nature: Nature, names: &str) {
        for name in names.split_whitespace() {
            assert_eq!(Nature::of(&column_stem(name)), nature, "{name}");
        }
    }

    #[test]
    fn the_source_decides_before_the_name() {
        all_are(Nature::Work, "calls:timestep calls:v_cycles calls:get_time calls:cache_miss sde:::app::time_steps");
        all_are(Nature::Clock, "sde:::app::solve_ns perf:task-clock perf:ref-cycles counter_42000059 PAPI_REF_CYC");
        all_are(Nature::Work, "perf:branches perf::PERF_COUNT_HW_INSTRUCTIONS counter_42000050 PAPI_BR_TKN:u=1");
        all_are(Nature::Machine, "perf:cs perf:node-loads perf:idle-cycles-backend perf:LLC-loads counter_42000000");
        all_are(Nature::Machine, "PAPI_FPU_IDL PAPI_FP_STAL PAPI_MEM_RCY PAPI_MEM_WCY PAPI_FUL_ICY PAPI_FUL_CCY");
        all_are(Nature::Machine, "PAPI_BTAC_M PAPI_HW_INT PAPI_TOT_IIS PAPI_L1_DCM PAPI_BR_MSP PAPI_RES_STL");
        all_are(Nature::Work, "PAPI_FP_OPS PAPI_BR_INS PAPI_LD_INS PAPI_VEC_DP PAPI_SYC_INS");
    }

    #[test]
    fn other_counters_are_known_by_whole_words() {
        all_are(Nature::Work, "b timesteps emission v_cycle default installs FP_ARITH_INST_RETIRED:SCALAR_DOUBLE");
        all_are(Nature::Machine, "RESOURCE_STALLS:SB CYCLE_ACTIVITY:STALLS_L3_MISS TOPDOWN:SLOTS OCR:DEMAND_DATA_RD");
        all_are(Nature::Machine, "MACHINE_CLEARS:COUNT BUS_ACCESS L2_MISS_WAIT BR_MISP_RETIRED INST_SPEC ru_minflt");
        all_are(Nature::Clock, "CPU_TIME_NS ru_utime rapl:::PACKAGE_ENERGY:PACKAGE0 UNC_M_CLOCKTICKS");
        all_are(Nature::Work, &INSTRUCTIONS.join(" "));
        all_are(Nature::Clock, &CYCLES.join(" "));
    }

    #[test]
    fn neither_a_function_nor_stalls_nor_energy_measure_time() {
        let times = "useful_ns papi_ref_cyc bus_cycles topdown_slots_p perf_task_clock ru_stime";
        assert!(times.split(' ').all(measures_time));
        let others = "calls_get_time perf_stalled_cycles_backend papi_res_stl topdown_backend_bound_slots rapl_energy";
        assert!(!others.split(' ').any(measures_time));
    }
}
