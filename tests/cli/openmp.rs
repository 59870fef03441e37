//! `record` on OpenMP's threads, with GCC's runtime and with LLVM's.

use crate::mpi::{Mpi, Rig};

/// GCC's code also runs on LLVM's runtime.
const BUILDS: [&str; 3] = ["gcc -O2 -fopenmp", "clang -O2 -fopenmp", "gcc -O2 -fopenmp -Wl,--as-needed -l:libomp.so.5"];
/// The programs call these two alike, and no run counts both.
pub const APART: &str = "--counters calls:first,calls:second --anchor none --slots 1";
const UNEQUAL: &str = "(calls_first IS DISTINCT FROM calls_second)";

fn built(build: &str, source: &str) -> Rig {
    let rig = Rig::without_mpi();
    rig.build(build, source);
    rig
}

/// Records the program, which must print what it does alone. Gives the count of calls that it has printed.
#[track_caller]
fn record_unharmed(rig: &Rig, options: &str, command: &str) -> String {
    let alone = rig.shell(&format!("rm -rf lake && {command}")).says(0, &[]).out;
    let recorded = rig.record(&format!("{options} -- {command}")).says(0, &[]);
    let runs: usize = rig.rows("SELECT count(*) FROM runs").parse().unwrap();
    assert_eq!(recorded.out, alone.repeat(runs), "{}", recorded.err);
    assert_eq!(rig.rows("SELECT count(*) - count(replay_of) FROM runs"), "1", "{}", recorded.err);
    alone.split_whitespace().last().unwrap().to_owned()
}

#[track_caller]
fn assert_exact(rig: &Rig, calls: &str, case: &str) {
    let found = rig.rows(&format!("SELECT sum(calls_first), sum({UNEQUAL}::INT) FROM merged"));
    assert_eq!(found, format!("{calls},0"), "{case}");
}

#[test]
#[ignore = "needs clang and breakpoints"]
fn a_replay_gives_every_burst_its_twin_under_any_schedule() {
    for build in BUILDS {
        let mut rig = built(build, "constructs.c");
        let cases = [
            ("schedules", "dynamic,3"),
            ("schedules", "guided"),
            ("schedules", "static,2"),
            ("sections locks", "auto"),
        ];
        for (parts, schedule) in cases {
            rig.set_variable("OMP_SCHEDULE", schedule);
            let calls = record_unharmed(&rig, APART, &format!("./app {parts}"));
            assert_exact(&rig, &calls, &format!("{build} {parts} {schedule}"));
            assert_eq!(rig.rows("SELECT DISTINCT method FROM matches"), "position");
            assert_eq!(rig.rows("SELECT count(DISTINCT thread) FROM merged"), "3");
        }
    }
}

#[test]
#[ignore = "needs clang and breakpoints"]
fn without_a_replay_the_same_program_has_other_bursts() {
    let rig = built(BUILDS[0], "constructs.c");
    rig.record(&format!("{APART} --no-replay -- ./app schedules")).says(0, &[]);
    assert_ne!(rig.rows(&format!("SELECT count(*) FROM merged WHERE {UNEQUAL}")), "0");
}

#[test]
#[ignore = "needs clang and breakpoints"]
fn a_nested_team_has_the_same_threads_each_time() {
    for build in BUILDS {
        let rig = built(build, "constructs.c");
        let calls = record_unharmed(&rig, APART, "./app nested");
        assert_exact(&rig, &calls, build);
        // The outer team comes first, and each of its threads has one worker however often it forks.
        assert_eq!(rig.rows("SELECT max(thread) < 3 FROM merged WHERE next_call = 'OMP_Fork'"), "true");
        assert_eq!(rig.rows("SELECT max(thread) BETWEEN 3 AND 5 FROM merged"), "true");
        let waits = rig.ok(&["waits", "--run", "app-1"]).says(0, &["a team is nested"]);
        assert!(!waits.out.contains("wait_at_omp_barrier"), "{}", waits.out);
    }
}

#[test]
#[ignore = "needs clang and breakpoints"]
fn a_task_or_an_ordered_chunk_is_paired_with_itself_on_whichever_thread() {
    for build in BUILDS {
        let rig = built(build, "constructs.c");
        for part in ["tasks", "ordered"] {
            let calls = record_unharmed(&rig, APART, &format!("./app {part}"));
            assert_exact(&rig, &calls, &format!("{build} {part}"));
            assert_eq!(rig.rows("SELECT count(*) FROM matches WHERE method NOT IN ('position', 'moved')"), "0");
            let sure = "SELECT count(*) FROM matches WHERE method = 'moved' AND confidence >= 0.9";
            assert_eq!(rig.rows(sure), "0", "nothing has checked these pairs");
        }
    }
}

#[test]
#[ignore = "needs breakpoints"]
fn a_try_for_a_lock_that_fails_is_a_failed_poll() {
    let rig = built(BUILDS[0], "constructs.c");
    record_unharmed(&rig, "--counters calls:first --anchor none --repeats 2", "./app tries");
    let tries =
        "SELECT count(*), sum(failed_polls) > 0 FROM merged WHERE prev_call = 'OMP_Fork' AND next_call = 'OMP_Lock'";
    assert_eq!(rig.rows(tries), "9,true");
}

#[test]
#[ignore = "needs clang and breakpoints"]
fn a_loop_with_other_bounds_ends_the_replay_and_not_the_recording() {
    for build in BUILDS {
        let rig = built(build, "constructs.c");
        let alone = rig.shell("./app astray").out;
        let recorded = rig
            .record(&format!("{APART} -- ./app astray"))
            .says(0, &["diverged from the first run at a loop", "Verdict"]);
        assert!(!recorded.err.contains("clock"), "{}", recorded.err);
        assert!(recorded.out.lines().all(|line| line == alone.trim()), "{}", recorded.out);
    }
}

#[test]
#[ignore = "needs breakpoints"]
fn a_replay_that_stalls_while_its_threads_spin_ends_in_a_free_run() {
    let rig = built(BUILDS[0], "constructs.c");
    rig.record(&format!("{APART} -- ./app stalls")).says(0, &["rank 0 stalled", "Verdict"]);
}

#[test]
#[ignore = "needs a C compiler and perf"]
fn odd_programs_run_unharmed_and_say_what_is_not_seen() {
    let rig = built("gcc -DWEAK", "oddities.c");
    rig.record("--counters perf:page-faults -- ./app").says(0, &[]);
    rig.build("gcc -DLATE -fopenmp -shared -fPIC -o liblate.so", "oddities.c");
    rig.build("gcc -DWEAK -Wl,--no-as-needed ./liblate.so", "oddities.c");
    assert_eq!(rig.record("--counters perf:page-faults -- ./app").says(0, &[]).out, "3\n");
    rig.build("gcc -fopenmp -foffload=disable", "oddities.c");
    rig.record("--trace -- ./app").says(0, &["`target nowait` regions on the host"]);
}

#[test]
#[ignore = "needs PAPI"]
fn a_counter_of_the_whole_process_is_whole_on_the_first_thread_and_on_no_other() {
    let rig = built("gcc -fopenmp -DSDE -lsde", "constructs.c");
    let options = "--counters perf:page-faults,sde:::constructs::calls --anchor none --slots 1";
    let calls = record_unharmed(&rig, options, "./app schedules");
    let by_thread = "SELECT thread, sum(sde_constructs_calls) FROM merged GROUP BY 1 ORDER BY 1";
    assert_eq!(rig.rows(by_thread), format!("0,{calls} 1, 2,"));
    assert_eq!(rig.rows("SELECT name FROM counters WHERE is_per_rank"), "sde:::constructs::calls");
}

#[test]
#[ignore = "needs gfortran and breakpoints"]
fn fortran_is_replayed_too() {
    let rig = built("gfortran -fopenmp", "loops.f90");
    let calls = record_unharmed(&rig, APART, "./app");
    assert_exact(&rig, &calls, "Fortran");
    assert_eq!(rig.rows("SELECT count(*) FROM merged WHERE prev_call = 'OMP_Lock' AND next_call = 'OMP_Lock'"), "3");
}

#[test]
#[ignore = "needs clang and breakpoints"]
fn copies_and_reductions_that_the_runtime_makes_are_counted() {
    for build in ["g++ -O2 -fopenmp", "clang++ -O2 -fopenmp"] {
        let rig = built(build, "objects.cpp");
        let calls = record_unharmed(&rig, "--counters calls:first --anchor none --repeats 2", "./app");
        assert_eq!(rig.rows("SELECT sum(calls_first) FROM merged"), calls, "{build}");
    }
}

#[test]
#[ignore = "needs clang"]
fn libraries_that_are_loaded_late_keep_their_own_runtimes() {
    let rig = built("gcc -DHOST", "plugin.c");
    // Python's packages bring such copies.
    let copy = "sed s/libgomp.so.1/libcopy.so.1/ $(gcc -print-file-name=libgomp.so.1) >libcopy.so.1";
    rig.shell(copy).says(0, &[]);
    rig.build("gcc -fopenmp -shared -fPIC -o gnu.so", "plugin.c");
    rig.build("gcc -fopenmp -shared -fPIC -o copy.so -Wl,--as-needed,-rpath,. ./libcopy.so.1", "plugin.c");
    rig.build("clang -fopenmp -shared -fPIC -o llvm.so", "plugin.c");
    let command = "./app ./gnu.so ./copy.so ./llvm.so";
    record_unharmed(&rig, "--counters perf:page-faults --anchor none --repeats 2", command);
    assert_eq!(rig.shell(command).out, "690 690 690 ");
    let regions = "SELECT thread, count(*) FROM merged WHERE prev_call = 'OMP_Fork' GROUP BY 1 ORDER BY 1";
    assert_eq!(rig.rows(regions), "0,6 1,6 2,6");
}

#[test]
#[ignore = "needs a C compiler and perf"]
fn a_runtime_that_is_linked_statically_is_named_wherever_it_matters() {
    for stripping in ["", "-s"] {
        let rig = built(&format!("gcc -fopenmp -Wl,--as-needed -l:libgomp.a {stripping}"), "constructs.c");
        let cause = "the OpenMP runtime in app is linked statically";
        let alone = rig.shell("./app schedules").out;
        let recorded = rig.record("--counters perf:page-faults --repeats 2 -- ./app schedules").says(0, &[cause]);
        assert_eq!((recorded.out, recorded.err.matches(cause).count()), (alone.repeat(2), 1));
        let factors = "threads parallel_efficiency load_balance openmp_efficiency";
        assert_eq!(rig.columns(&["efficiency", "--run", "app-1"], factors), "3,,,");
        for command in [
            &["info"][..],
            &["efficiency"],
            &["waits"],
            &["hotspots"],
            &["patterns"],
            &["validate"],
            &["merge"],
            &["diff", "app-1", "app-2"],
            &["export", "-o", "merged.csv"],
            &["export", "--run", "app-1", "-o", "run.csv"],
            &["sql", "SELECT count(*) FROM merged"],
            &["sql", "SELECT count(*) FROM bursts"],
            &["report", "-o", "report.html"],
        ] {
            rig.ok(command).says(0, &[cause]);
        }
        assert!(rig.read("report.html").contains(cause));
    }
}

#[test]
#[ignore = "needs MPI"]
fn each_rank_of_a_hybrid_program_has_its_team() {
    let rig = Mpi::Mpich.rig().with_teams();
    rig.build("mpicc -fopenmp -DWITH_MPI", "uneven.c");
    rig.record("--counters perf:page-faults --anchor none --repeats 2 -- MPIEXEC -n 2 ./app").says(0, &[]);
    let regions = "SELECT rank, thread, count(perf_page_faults), count(DISTINCT prev_site) FROM merged
                   WHERE origin = 'measured' AND prev_call = 'OMP_Fork' AND next_call = 'OMP_Join' GROUP BY 1, 2 ORDER BY 1, 2";
    assert_eq!(rig.rows(regions), "0,0,21,2 0,1,21,2 1,0,21,2 1,1,21,2");
    assert_eq!(rig.rows("SELECT run, threads, replay_of FROM runs"), "app-1,4, app-2,4,app-1");
    assert_eq!(rig.rows("SELECT DISTINCT iterations FROM patterns WHERE is_main AND thread = 0"), "20");
}

#[test]
#[ignore = "needs MPI"]
fn a_region_before_mpi_starts_leaves_only_the_later_efficiency() {
    let rig = Mpi::Mpich.rig().with_teams();
    rig.build("mpicc -fopenmp -DWITH_MPI -DEARLY", "uneven.c");
    rig.record("--trace -- MPIEXEC -n 1 ./app").says(0, &["before MPI_Init"]);
    rig.ok(&["efficiency"]).says(0, &["no efficiency as a whole"]);
    assert_eq!(rig.columns(&["efficiency"], "parallel_efficiency"), "");
    assert_ne!(rig.columns(&["efficiency", "--steady"], "parallel_efficiency"), "");
}
