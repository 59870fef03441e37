//! The figures by which analysts judge code, as in LIKWID's groups. `docs/analyses.md` has the formulas.

use super::rates::{Rate, USEFUL_NS};
use crate::lake::RunCounter;
use crate::model::counters::CYCLES;

/// A miss in the last cache moves one line, and this is its length on most processors.
const LINE_BYTES: f64 = 64.0;
const L3_MISSES: &[&str] = &["papi_l3_tcm", "perf_cache_misses"];
const TIME: &[&str] = &[USEFUL_NS];

/// The names of the columns above and below the line. Any of each will do.
type Formula = [&'static [&'static str]; 2];

pub(crate) struct Figure {
    pub name: &'static str,
    /// As a sentence names it.
    pub words: &'static str,
    factor: f64,
    /// The first whose counters are there counts.
    formulas: &'static [Formula],
}

const fn figure(name: &'static str, words: &'static str, factor: f64, formulas: &'static [Formula]) -> Figure {
    Figure { name, words, factor, formulas }
}

pub(crate) const FIGURES: [Figure; 12] = [
    figure(
        "l1_miss_ratio",
        "L1 miss ratio",
        1.0,
        &[
            [&["papi_l1_dcm"], &["papi_l1_dca", "papi_lst_ins"]],
            [&["perf_l1_dcache_load_misses"], &["perf_l1_dcache_loads"]],
        ],
    ),
    figure(
        "l2_miss_ratio",
        "L2 miss ratio",
        1.0,
        &[[&["papi_l2_dcm"], &["papi_l2_dca"]], [&["papi_l2_tcm"], &["papi_l2_tca"]]],
    ),
    figure(
        "l3_miss_ratio",
        "L3 miss ratio",
        1.0,
        &[
            [&["papi_l3_tcm"], &["papi_l3_tca"]],
            [&["perf_llc_load_misses"], &["perf_llc_loads"]],
            [&["perf_cache_misses"], &["perf_cache_references"]],
        ],
    ),
    figure(
        "branch_miss_ratio",
        "branch miss ratio",
        1.0,
        &[[&["papi_br_msp", "perf_branch_misses"], &["papi_br_ins", "perf_branches", "perf_branch_instructions"]]],
    ),
    figure(
        "stalled_share",
        "stalled share of cycles",
        1.0,
        &[[&["papi_res_stl", "perf_stalled_cycles_backend", "perf_idle_cycles_backend"], &CYCLES]],
    ),
    figure("gflops", "GFLOP/s a thread", 1.0, &[[&["papi_fp_ops"], TIME]]),
    figure("dp_gflops", "double-precision GFLOP/s a thread", 1.0, &[[&["papi_dp_ops"], TIME]]),
    figure("sp_gflops", "single-precision GFLOP/s a thread", 1.0, &[[&["papi_sp_ops"], TIME]]),
    figure("missed_gb_per_s", "GB/s a thread that miss the last cache", LINE_BYTES, &[[L3_MISSES, TIME]]),
    figure("flops_per_byte", "flops a missed byte", 1.0 / LINE_BYTES, &[[&["papi_fp_ops"], L3_MISSES]]),
    figure(
        "dp_flops_per_byte",
        "double-precision flops a missed byte",
        1.0 / LINE_BYTES,
        &[[&["papi_dp_ops"], L3_MISSES]],
    ),
    figure(
        "sp_flops_per_byte",
        "single-precision flops a missed byte",
        1.0 / LINE_BYTES,
        &[[&["papi_sp_ops"], L3_MISSES]],
    ),
];

/// Those of the figures that these counters give.
pub(crate) fn rates(counters: &[RunCounter]) -> Vec<Rate> {
    let is_there = |name: &&&str| **name == USEFUL_NS || counters.iter().any(|counter| counter.column == **name);
    let rate = |figure: &Figure| {
        let found = |[above, below]: &Formula| above.iter().find(is_there).zip(below.iter().find(is_there));
        let (above, below) = figure.formulas.iter().find_map(found)?;
        let [name, above, below] = [figure.name, above, below].map(str::to_owned);
        Some(Rate { name, above, below, factor: figure.factor })
    };
    FIGURES.iter().filter_map(rate).collect()
}
