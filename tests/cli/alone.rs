//! Tests that need the machine to themselves: planted delays are held against what is found, and hpcc spins on four ranks.

use crate::mpi::{Mpi, Rig};

#[track_caller]
fn assert_within_a_tenth(found: &str, planted: &str) {
    let [found, planted] = [found, planted].map(|number| number.trim().parse::<f64>().unwrap());
    assert!((found / planted - 1.0).abs() < 0.1, "found {found} ns of {planted} ns");
}

#[test]
#[ignore = "needs MPI and two idle cores"]
fn the_profile_finds_planted_waiting() {
    let sandbox = Mpi::Mpich.with("waits");
    let planted = sandbox.record("-- MPIEXEC -n 2 ./waits").out;
    for (kind, planted) in ["late_sender", "wait_at_nxn"].into_iter().zip(planted.split(' ')) {
        assert_within_a_tenth(
            &sandbox.rows(&format!("SELECT sum(wait_ns) FROM wait_profile WHERE kind = '{kind}'")),
            planted,
        );
    }
}

#[test]
#[ignore = "needs MPI and two idle cores"]
fn a_late_partition_is_charged_to_its_rank_and_number() {
    let sandbox = Mpi::Mpich.with("partitions");
    for case in ["4 4 2 wait", "8 2 5 wait", "8 2 5 poll", "3 8 1 poll", "6 4 4 poll-all", "4 2 3 thread"] {
        let planted = sandbox.record(&format!("--trace --replace -- MPIEXEC -n 2 ./partitions {case}")).out;
        let longest = "SELECT kind, rank, cause_rank, cause_partition, wait_ns FROM wait_states
                       WHERE kind = 'late_partition' ORDER BY wait_ns DESC LIMIT 1";
        let longest = sandbox.rows(longest);
        let (cause, wait_ns) = longest.rsplit_once(',').unwrap();
        assert_eq!(cause, format!("late_partition,1,0,{}", &case[4..5]), "{case}");
        assert_within_a_tenth(wait_ns, &planted);
        assert_within_a_tenth(&sandbox.rows("SELECT overlap_ns FROM partition_overlap WHERE round = 1"), &planted);
    }
}

#[test]
#[ignore = "needs MPI, clang and two idle cores"]
fn an_imbalance_between_threads_is_charged_to_openmp() {
    for (mut rig, build, launcher) in
        [(Mpi::Mpich.rig(), "mpicc -fopenmp -DWITH_MPI", "MPIEXEC -n 1 "), (Rig::without_mpi(), "clang -fopenmp", "")]
    {
        // What the master spins is no work.
        rig.set_variable("OMP_WAIT_POLICY", "active");
        rig.build(build, "uneven.c");
        let planted = rig.record(&format!("--trace -- {launcher}./app")).says(0, &[]).out;
        let (waited_ns, balance) = planted.split_once(' ').unwrap();
        let waiting = "SELECT sum(wait_ns) FROM wait_states WHERE kind = 'wait_at_omp_barrier' AND cause_thread = 1";
        assert_within_a_tenth(&rig.rows(waiting), waited_ns);
        for (factor, expected) in [("load_balance", balance), ("openmp_efficiency", balance), ("mpi_efficiency", "1")] {
            assert_within_a_tenth(&rig.columns(&["efficiency", "--steady"], factor), expected);
        }
    }
}

#[test]
#[ignore = "needs MPI and two idle cores"]
fn hpcc_replays_call_for_call_with_its_clocks_and_falls_back_without() {
    let rig = Mpi::Open.rig();
    let input = std::fs::read_to_string("/usr/share/doc/hpcc/examples/_hpccinf.txt").expect("Debian's hpcc");
    rig.write("hpccinf.txt", input);
    let command = "--counters perf:page-faults,calls:cblas_dgemm --slots 1 --anchor none -- MPIEXEC -n 4 hpcc";
    rig.record(&format!("--replay-clocks {command}")).says(0, &["Verdict"]);
    assert_eq!(rig.read("hpccoutf.txt").matches("Success=1").count(), 2);
    assert_eq!(rig.rows("SELECT replay_of FROM runs WHERE run = 'hpcc-2'"), "hpcc-1");
    let calls = |run: &str| {
        let columns = "rank, seq, call, site, bytes_sent, bytes_received, failed_polls";
        rig.set("lake", &format!("SELECT {columns} FROM mpi_events WHERE run = '{run}'"))
    };
    let first = calls("hpcc-1");
    assert!(first.len() > 10_000 && first == calls("hpcc-2"));
    rig.record(&format!("--lake free {command}")).says(0, &["could not replay", "--replay-clocks", "Verdict"]);
}
