//! `record` on threads of other kinds than OpenMP's.

use crate::mpi::{Mpi, Rig};
use crate::openmp::APART;

const BY_THREAD: &str =
    "SELECT thread, count(*), sum(calls_first), sum(calls_second) FROM merged GROUP BY 1 ORDER BY 1";

fn built() -> Rig {
    let rig = Rig::without_mpi();
    rig.build("gcc -O2", "pthreads.c");
    rig
}

#[test]
#[ignore = "needs breakpoints"]
fn a_thread_takes_the_number_of_the_one_that_its_creator_has_joined() {
    let rig = built();
    rig.record(&format!("{APART} -- ./app rounds")).says(0, &[]);
    assert_eq!(rig.rows(BY_THREAD), "0,1,0,0 1,5,5,5 2,5,10,10 3,5,15,15");
    // They have all slept nearly throughout.
    assert_eq!(rig.rows("SELECT sum(useful_ns) < 0.1 * sum(duration_ns) FROM merged"), "true");
    let functions = "SELECT DISTINCT split_part(next_site, ' ', 1) FROM merged WHERE thread = 3";
    assert_eq!(rig.rows(functions), "call_from_c11");
}

#[test]
#[ignore = "needs MPI and breakpoints"]
fn a_pool_that_is_older_than_mpi_and_outlives_it_is_counted() {
    let rig = Mpi::Mpich.rig();
    rig.build("mpicc -O2 -DWITH_MPI", "pthreads.c");
    rig.record(&format!("{APART} -- MPIEXEC -n 1 ./app pool")).says(0, &[]);
    let counted = "SELECT thread, calls_first, calls_second FROM merged WHERE calls_first + calls_second > 0";
    assert_eq!(rig.rows(counted), "1,7,7");
    assert_eq!(rig.rows("SELECT max(useful_ns / duration_ns::DOUBLE) < 0.1 FROM merged WHERE thread > 0"), "true");
    // Two threads that only sleep must not pass for an imbalance.
    assert_eq!(rig.columns(&["efficiency", "--run", "app-1"], "threads load_balance"), "1,1");
}

#[test]
#[ignore = "needs a C compiler"]
fn work_that_escapes_is_named_and_leaves_no_efficiency() {
    let rig = built();
    let processes = "processes that it started";
    for (mode, who) in
        [("tiny", "threads that the probe could not follow"), ("child", processes), ("orphan", processes)]
    {
        rig.record(&format!("--trace --replace -- ./app {mode}"))
            .says(0, &[&format!("{who} did about 100% of the work")]);
        assert_eq!(rig.columns(&["efficiency"], "parallel_efficiency"), "");
        assert_eq!(rig.rows("SELECT unseen_work IS NULL FROM runs"), "false");
    }
    rig.record("--trace --replace -- ./app pool").says(0, &[]);
    assert_eq!(rig.rows("SELECT unseen_work IS NULL FROM runs"), "true");
}

#[test]
#[ignore = "needs perf"]
fn the_counters_of_many_threads_leave_the_program_its_files() {
    let rig = built();
    let counters = "perf:page-faults,perf:minor-faults,perf:major-faults,perf:task-clock";
    let recorded = rig.shell(&format!("ulimit -Sn 256 && $0 record --counters {counters} -- ./app many")).says(0, &[]);
    assert!(recorded.out.trim().parse::<usize>().unwrap() > 180, "{}", recorded.out);
    assert_eq!(rig.rows("SELECT count(DISTINCT thread), count(*) - count(perf_page_faults) FROM merged"), "101,0");
}

#[test]
#[ignore = "needs a C compiler"]
fn the_first_threads_sleep_is_useful_where_it_waits_for_no_other() {
    let rig = built();
    rig.record("--trace -- ./app helper").says(0, &[]);
    assert_eq!(
        rig.rows("SELECT useful_ns > 0.19e9 AND duration_ns - useful_ns > 0.09e9 FROM bursts WHERE thread = 0"),
        "true"
    );
}

#[test]
#[ignore = "needs a C compiler"]
fn detached_threads_that_take_turns_are_not_taken_for_as_many_cores() {
    let rig = built();
    rig.record("--trace -- ./app turns").says(0, &["7 threads"]);
    let factors = "SELECT threads <= 3, load_balance, parallel_efficiency > 0 FROM efficiency";
    assert_eq!(rig.rows(factors), "true,,true");
}
