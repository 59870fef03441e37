//! What `record` counts: functions by their names, PAPI's presets on processors that a stand-in plays, and counters of a node.

use crate::mpi::{Mpi, Rig};

/// The bursts of `pages.c` that touch pages.
const TOUCHING: &str = "FROM merged WHERE seq BETWEEN 2 AND 5";

fn with_pages() -> Rig {
    let rig = Mpi::Mpich.rig();
    rig.compile("mpicc", "pages.c", &["-Wl,-z,now"]);
    rig
}

/// PAPI takes the machine for this processor, by libpfm's name.
#[cfg(target_arch = "x86_64")]
fn playing(processor: &str, slots: usize) -> Rig {
    let mut rig = with_pages();
    rig.set_variable("LD_PRELOAD", &rig.library("fake_pmu.c", "libpmu.so", &[]));
    rig.set_variable("LIBPFM_FORCE_PMU", processor);
    rig.set_variable("SLOTS", &slots.to_string());
    rig
}

#[test]
#[ignore = "needs MPI and PAPI"]
#[cfg(target_arch = "x86_64")]
fn a_derived_preset_is_its_formula_and_the_cycles_give_way_to_it() {
    let rig = playing("skx", 5);
    rig.record("--counters PAPI_DP_OPS,PAPI_BR_MSP -- MPIEXEC -n 1 ./pages").says(0, &["take 2 runs"]);
    let counters = "SELECT name FROM counters ORDER BY run, name";
    assert_eq!(rig.rows(counters), "PAPI_DP_OPS PAPI_TOT_INS PAPI_BR_MSP PAPI_TOT_CYC PAPI_TOT_INS");
    // Scalars, and vectors of 2, 4 and 8.
    let values =
        "SELECT sum(papi_dp_ops), sum(papi_br_msp) FROM bursts WHERE seq BETWEEN 2 AND 5 GROUP BY seq ORDER BY seq";
    assert_eq!(rig.rows(values), "150,10 300,20 450,30 600,40");
}

#[test]
#[ignore = "needs MPI and PAPI"]
#[cfg(target_arch = "x86_64")]
fn all_takes_what_the_processor_has_and_says_how_many_runs_before_the_second() {
    let mut rig = playing("amd64_fam19h_zen3", 6);
    let said = rig.record("--counters all -- MPIEXEC -n 1 ./pages").says(0, &[]).err;
    let runs = rig.rows("SELECT count(*) FROM runs");
    assert!(said.contains(&format!("The counters take {runs} runs.\nRun 2 of {runs}")), "{said}");
    let has =
        |rig: &Rig, name: &str| rig.rows(&format!("SELECT count(*) > 0 FROM counters WHERE name = '{name}'")) == "true";
    assert!(
        has(&rig, "PAPI_BR_MSP")
            && has(&rig, "perf:task-clock")
            && !has(&rig, "PAPI_L3_TCM")
            && !has(&rig, "perf:branches")
    );
    assert!(!rig.record("--resume --counters all -- MPIEXEC -n 1 ./pages").says(0, &["Merged"]).err.contains("Run 1"));
    rig.record("--counters PAPI_L3_TCM -- MPIEXEC -n 1 ./pages").says(1, &["on this processor", "--counters all"]);
    // PAPI has no presets for this one.
    rig.set_variable("LIBPFM_FORCE_PMU", "perf");
    rig.set_variable("SLOTS", "30");
    rig.record("--replace --counters all -- MPIEXEC -n 1 ./pages").says(0, &[]);
    assert!(has(&rig, "perf:branches") && !has(&rig, "PAPI_BR_MSP"));
}

#[test]
#[ignore = "needs MPI and PAPI"]
#[cfg(target_arch = "x86_64")]
fn a_processor_that_counts_no_instructions_gives_no_zeros() {
    let mut rig = playing("skx", 8);
    rig.set_variable("STOPPED", "1");
    rig.record("--counters PAPI_BR_MSP -- MPIEXEC -n 1 ./pages").says(1, &["gets no slot"]);
    assert!(!rig.path("lake").exists());
}

#[test]
#[ignore = "needs MPI and PAPI"]
#[cfg(target_arch = "x86_64")]
fn a_qualifier_that_papi_would_not_honour_is_refused() {
    let rig = playing("skx", 8);
    rig.record("--counters INST_RETIRED:ANY_P:cpu=0 -- MPIEXEC -n 1 ./pages").says(1, &["leave out :cpu="]);
    rig.record("--counters INST_RETIRED:ANY_P:k -- MPIEXEC -n 1 ./pages").says(1, &["write :u=0:k=1"]);
}

#[test]
#[ignore = "needs MPI and PAPI"]
#[cfg(target_arch = "x86_64")]
fn a_program_that_uses_papi_runs_as_it_does_alone_and_is_still_counted() {
    // PAPI counts nothing at all on a processor that is newer than itself.
    let rig = playing("skx", 8);
    rig.compile("mpicc", "pages.c", &["-DOWN_PAPI", "-lpapi", "-Wl,-z,now"]);
    let alone = rig.shell("MPIEXEC -n 1 ./pages").says(0, &[]).out;
    assert_eq!(alone, "0 No error\nNo error\n");
    assert_eq!(rig.record("--counters PAPI_BR_MSP --anchor none -- MPIEXEC -n 1 ./pages").says(0, &[]).out, alone);
    assert_eq!(rig.rows("SELECT papi_br_msp FROM merged WHERE seq IN (2, 4, 6, 8) ORDER BY seq"), "10 20 30 40");
}

#[test]
#[ignore = "needs MPI"]
fn a_program_that_turns_its_counters_off_is_still_counted() {
    let rig = Mpi::Mpich.rig();
    rig.compile("mpicc", "pages.c", &["-DMUTES", "-Wl,-z,now"]);
    rig.record("--counters perf:faults -- MPIEXEC -n 1 ./pages").says(0, &[]);
    assert_eq!(rig.rows("SELECT perf_faults FROM merged WHERE seq = 5"), "40");
}

#[test]
#[ignore = "needs MPI"]
fn calls_are_not_lost_in_a_burst_that_unloads_a_library() {
    let rig = Mpi::Mpich.with("reloads");
    rig.shell("echo 'void late(void) {}' >late.c; cc -shared -fPIC late.c -o late.so").says(0, &[]);
    rig.shell("echo 'int other;' >other.c; cc -shared -fPIC other.c -o other.so").says(0, &[]);
    rig.record("--counters calls:hot,calls:late -- MPIEXEC -n 1 ./reloads").says(0, &[]);
    assert_eq!(rig.rows("SELECT max(calls_hot) FROM merged"), "1000");
}

#[test]
#[ignore = "needs MPI and PAPI"]
fn a_counter_of_the_node_is_counted_once_and_a_gauge_is_refused() {
    let mut rig = with_pages();
    rig.library("fake_papi.c", "libpapi.so", &[]);
    rig.set_variable("LD_LIBRARY_PATH", &rig.path("").display().to_string());
    let record = |counters: &str| rig.record(&format!("--anchor none --counters {counters} -- MPIEXEC -n 3 ./pages"));
    record("rapl:::PACKAGE_ENERGY,perf:faults").says(0, &[]);
    assert_eq!(rig.rows("SELECT name FROM counters WHERE is_per_node"), "rapl:::PACKAGE_ENERGY");
    let by_rank = format!(
        "SELECT rank, sum(rapl_package_energy), sum(perf_faults), origin, confidence {TOUCHING} GROUP BY 1, 4, 5 ORDER BY 1"
    );
    assert_eq!(rig.rows(&by_rank), "0,100000,100,measured,1.0 1,,100,measured,1.0 2,,100,measured,1.0");
    assert_eq!(rig.read("opened"), "rapl\n");
    record("rapl:::A_ENERGY,rapl:::B_ENERGY,perf:faults --slots 2").says(0, &["take 2 runs"]);
    let sums = format!("SELECT sum(rapl_a_energy), sum(rapl_b_energy), sum(perf_faults) {TOUCHING}");
    assert_eq!(rig.rows(&sums), "100000,100000,300");
    for gauge in
        ["rapl:::THERMAL_SPEC", "rapl:::MAX_ENERGY_RANGE", "coretemp:::temp1", "pcp:::mem.free", "sde:::app::level"]
    {
        record(gauge).says(1, &[&format!("{gauge} is a gauge")]);
    }
    record("skx_unc_imc0::CAS_COUNT").says(1, &["PAPI says why: Set perf_event_paranoid to 0"]);
}

#[test]
#[ignore = "needs MPI"]
fn calls_are_counted_by_the_names_that_hotspots_prints_with_all_clones() {
    let rig = Mpi::Open.rig();
    rig.compile("mpicxx", "functions.cpp", &["-O1", "-DOMPI_SKIP_MPICXX"]);
    let names = "calls:cloned,calls:grid::update,calls:grid::Tile<double, 3>::sweep,calls:sin";
    rig.shell(&format!(r#""$0" record --counters '{names}' -- MPIEXEC -n 1 ./functions"#)).says(0, &[]);
    let sums = "SELECT sum(calls_cloned), sum(calls_grid_update), sum(calls_grid_tile_double_3_sweep), sum(calls_sin) FROM merged";
    assert_eq!(rig.rows(sums), "12,12,12,12");
    rig.record("--counters calls:sweep,calls:advance -- MPIEXEC -n 1 ./functions").says(0, &[]);
    assert_eq!(rig.rows("SELECT sum(calls_sweep), sum(calls_advance) FROM merged"), "12,12");
    rig.record("--counters calls:Shape::~Shape -- MPIEXEC -n 1 ./functions").says(1, &["_ZN5ShapeD0Ev"]);
    rig.record("--counters calls:twice -- MPIEXEC -n 1 ./functions").says(1, &["grid::twice, mesh::twice"]);
}

#[test]
#[ignore = "needs MPI"]
fn calls_are_counted_in_a_library_that_loads_late_and_in_each_of_two_programs() {
    let rig = Mpi::Open.rig();
    rig.compile("mpicxx", "functions.cpp", &["-DOMPI_SKIP_MPICXX", "-DOTHER"]);
    rig.shell("mv functions other; echo 'void late(void) {}' >late.c; cc -shared -fPIC late.c -o late.so").says(0, &[]);
    rig.compile("mpicxx", "functions.cpp", &["-DOMPI_SKIP_MPICXX", "-DLOADS"]);
    let both = "-- MPIEXEC -n 1 ./functions ./late.so : -n 1 ./other";
    rig.record(&format!("--counters calls:cloned,calls:elsewhere,calls:late {both}")).says(0, &["take 2 runs"]);
    let sums =
        "SELECT rank, sum(calls_cloned), sum(calls_elsewhere), sum(calls_late) FROM bursts GROUP BY 1 ORDER BY 1";
    assert_eq!(rig.rows(sums), "0,12,0,12 1,0,12,0");
    rig.record(&format!("--counters calls:absent {both}")).says(1, &["names no function", "keeps 1 finished run"]);
    rig.shell("cp late.so twin.so").says(0, &[]);
    rig.record("--counters calls:late -- MPIEXEC -n 1 ./functions ./late.so ./twin.so")
        .says(1, &["of both", "twin.so"]);
}

#[test]
#[ignore = "needs MPI"]
fn the_times_of_the_merge_are_from_a_run_without_hot_breakpoints() {
    let mut rig = Mpi::Mpich.with("inputs");
    rig.set_variable("SIZE", "2000");
    let said = rig.record("--counters calls:one,perf:task-clock -- MPIEXEC -n 1 ./inputs same");
    assert!(!said.says(0, &["has only measured its times", "Verdict: trusted"]).err.contains("times as long"));
    let of_base = "SELECT name FROM counters JOIN runs USING (run) WHERE is_base AND name NOT IN ('perf:instructions', 'perf:cycles')";
    assert_eq!(rig.rows(of_base), "perf:task-clock");
    assert_eq!(
        rig.rows("SELECT DISTINCT calls_one, confidence > 0.99 FROM merged WHERE next_call = 'MPI_Barrier'"),
        "2000,true"
    );
    rig.run(&["waits", "--run", "inputs-2"]).says(0, &["calls: counters have slowed inputs-2"]);
}

#[test]
#[ignore = "needs MPI"]
fn a_first_run_that_did_other_work_than_its_slowed_replays_is_not_trusted() {
    let rig = Mpi::Mpich.rig();
    rig.compile("mpicc", "pages.c", &["-DWARMS"]);
    let said =
        rig.record("--counters perf:page-faults,calls:touch --anchor none -- MPIEXEC -n 1 ./pages").says(0, &[]).err;
    assert!(said.contains("take 3 runs") && said.contains("Verdict: unreliable"), "{said}");
}
