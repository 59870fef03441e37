//! Which process `record` takes for the program, where no launcher of MPI says so.

use crate::mpi::{Mpi, Rig};

const THREADS: &str = "SELECT run, threads FROM runs";

fn with_script(rig: &Rig, name: &str, text: &str) {
    rig.write(name, format!("#!/bin/sh\n{text}\n"));
    rig.shell(&format!("chmod +x {name}")).says(0, &[]);
}

#[test]
#[ignore = "needs a C compiler and perf"]
fn a_serial_program_is_one_burst_with_every_counter() {
    let rig = Rig::without_mpi();
    rig.build("gcc -O2", "pthreads.c");
    // Its argument is the name of a tool too.
    rig.record("--counters all -- ./app sort").says(0, &["Verdict"]);
    let burst = "SELECT run, prev_call, next_call, perf_task_clock > 0, perf_page_faults IS NULL FROM merged";
    assert_eq!(rig.rows(burst), "app-1,,,true,false");
    rig.record("-- ./app").says(1, &["cannot run no-mpicc"]);
}

#[test]
#[ignore = "needs a C compiler"]
fn the_program_is_found_behind_tools_and_in_a_script() {
    let rig = Rig::without_mpi();
    rig.build("gcc -fopenmp", "constructs.c");
    with_script(&rig, "job", "# Not with mpirun.\nprogram=app\ndate >log\n./$program sections | sort");
    for command in ["env -u test OMP_NUM_THREADS=3 timeout 60 nice ./app sections", "./job", "sh job"] {
        let recorded = rig.record(&format!("--trace --run r --replace -- {command}")).says(0, &["3 threads in 1 rank"]);
        assert!(!recorded.err.contains("warning"), "{}", recorded.err);
    }
    with_script(&rig, "twice", "./app sections\nOMP_NUM_THREADS=2 ./app sections");
    rig.record("--trace --run r --replace -- ./twice").says(0, &["several programs, and only the first", "/app;"]);
    assert_eq!(rig.rows(THREADS), "r,3");
}

#[test]
#[ignore = "needs a C compiler"]
fn a_program_that_cannot_be_recorded_says_why() {
    let rig = Rig::without_mpi();
    rig.build("gcc -static", "pthreads.c");
    rig.record("--trace -- ./app").says(0, &["app is linked statically"]);
    with_script(&rig, "job", "date");
    rig.record("--trace -- ./job").says(0, &["ran only the system's own programs"]);
    with_script(&rig, "job", "mpirun -n 2 ./app");
    rig.record("--trace -- ./job").says(1, &["cannot run no-mpicc"]);
    rig.shell("CC=no-cc $0 record --trace -- date").says(1, &["cannot run no-cc", "install a C compiler"]);
}

#[test]
#[ignore = "needs MPI"]
fn a_job_that_nothing_foretells_takes_the_place_of_what_came_before_it() {
    let mut rig = Mpi::Mpich.rig().with_teams();
    rig.build("gcc -fopenmp -o prepare", "constructs.c");
    rig.build("mpicc -fopenmp -DWITH_MPI", "uneven.c");
    let start = format!("{} -n 2 ./app", rig.launcher);
    rig.set_variable("START", &start);
    with_script(&rig, "job", "./prepare sections\n$START");
    let recorded = rig.record("--counters perf:page-faults --repeats 2 -- ./job").says(0, &[]);
    assert!(!recorded.err.contains("several"), "{}", recorded.err);
    assert_eq!(rig.rows("SELECT ranks, threads, replay_of FROM runs"), "2,4, 2,4,job-1");
}

#[test]
#[ignore = "needs MPI and mpi4py"]
fn a_program_that_starts_mpi_unforeseen_has_its_calls_or_says_that_it_lacks_them() {
    let mut rig = Mpi::Open.rig();
    rig.set_variable("MPI4PY_MPIABI", "openmpi");
    rig.write("late.py", "import importlib\nimportlib.import_module('mpi' + '4py.MPI').COMM_WORLD.Barrier()\n");
    rig.record("--counters perf:page-faults --repeats 2 --run r -- python3 late.py").says(0, &[]);
    assert_eq!(rig.rows("SELECT count(*) FROM mpi_events WHERE call = 'MPI_Barrier'"), "2");
    assert_eq!(rig.rows("SELECT count(*) - count(perf_page_faults) FROM merged WHERE thread = 0"), "0");
    rig.record("--trace --mpicc no-mpicc -- python3 late.py").says(0, &["it has loaded MPI", "--mpicc"]);
}

#[test]
#[ignore = "needs Python and perf"]
fn a_child_that_closes_all_files_before_it_starts_costs_no_count() {
    let rig = Rig::without_mpi();
    rig.write(
        "spawns.py",
        "import multiprocessing as mp\nif __name__ == '__main__': mp.get_context('forkserver').Pool(1).close()\n",
    );
    rig.record("--counters perf:task-clock -- python3 spawns.py").says(0, &[]);
    assert_eq!(rig.rows("SELECT perf_task_clock > 0 FROM bursts WHERE thread = 0"), "true");
}
