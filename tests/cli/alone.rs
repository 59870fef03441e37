//! Tests that need the machine to themselves: planted delays and the walks are held against what is found, and hpcc
//! spins on four ranks.

use serde_json::Value;

use crate::docs::{Page, pages_that_need_tools};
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

#[test]
#[ignore = "needs MPI, Python with .ci/requirements.txt, and two idle cores"]
fn the_measured_examples_in_the_docs_print_what_is_shown() {
    let pages = pages_that_need_tools();
    assert!(pages.len() >= 5);
    for page in pages {
        page.follow_with_tools();
    }
}

#[test]
#[ignore = "needs MPI"]
fn both_runs_of_the_example_of_replay_print_the_same() {
    let (_sandbox, printed) = Page::at("docs/replay.md").follow_with_tools();
    let histories: Vec<&str> = printed.lines().filter(|line| line.starts_with("history")).collect();
    assert!(matches!(histories[..], [first, second] if first == second), "{printed}");
}

#[test]
#[ignore = "needs MPI and two idle cores"]
fn the_first_walk_finds_a_function_and_mends_it() {
    let (sandbox, _) = Page::at("docs/walk.md").follow_with_tools();
    let of_function = |run: &str, function: &str, column: &str| {
        let flags = ["--lake", "rod", "--run", run, "--by", "function", "--steady", "--format", "json"];
        let rows: Vec<Value> = serde_json::from_str(&sandbox.ok(&[&["hotspots"], &flags[..]].concat()).out).unwrap();
        rows.iter().find(|row| row["function"] == function).unwrap()[column].as_f64().unwrap()
    };
    assert!(of_function("relax-1", "sweep", "time_share") > 0.8);
    assert!(of_function("relax-2", "sweep", "exclusive_ns") < 0.8 * of_function("relax-1", "sweep", "exclusive_ns"));
    // Two ranks touch a mebibyte in each step.
    let faults = of_function("relax-1", "checkpoint", "perf_page_faults_total");
    assert!((faults / (2.0 * 98.0 * 256.0) - 1.0).abs() < 0.1, "{faults}");
}

#[test]
#[ignore = "needs MPI, Python with .ci/requirements.txt, and two idle cores"]
fn the_third_walk_predicts_the_time_of_another_program() {
    let (_sandbox, printed) = Page::at("docs/walk-campaign.md").follow_with_tools();
    let milliseconds = |label: &str| -> f64 {
        let line = printed.lines().find_map(|line| line.strip_prefix(label)).unwrap();
        line.trim_end_matches(" ms").parse().unwrap()
    };
    assert!((0.5..2.0).contains(&(milliseconds("predicted: ") / milliseconds("measured: "))), "{printed}");
}

#[test]
#[ignore = "needs MPI and two idle cores"]
fn a_loop_is_charged_its_own_waits_for_a_core_and_not_those_in_calls() {
    let rig = Mpi::Open.rig();
    rig.compile("mpicc", "shares.c", &["-O2"]);
    let share = |function: &str, arguments: &str| -> f64 {
        let launch = format!("MPIEXEC --bind-to none -n 2 ./shares {arguments}");
        rig.shell(&format!("taskset -c 0 $0 bottlenecks --replace --function {function} -- {launch}")).says(0, &[]);
        rig.rows("SELECT max(run_share) FROM bottlenecks").parse().unwrap()
    };
    // Each rank has the core for half of the time, and yet nearly all the run is in that loop.
    let of_both = share("much", "alike");
    assert!(of_both > 0.7, "{of_both}");
    let of_one = share("little", "");
    assert!((0.03..0.25).contains(&of_one), "{of_one}");
}
