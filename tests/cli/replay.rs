//! Replayed runs are the same as the first, and one that is not never hangs.

use crate::mpi::{Mpi, Rig};

/// Six counters and an anchor, where a thread has four breakpoints. They are hit often, so a first run takes the times.
const BREAKPOINTS: &str =
    "--anchor calls:unit --counters calls:first,calls:second,calls:third,calls:fourth,calls:fifth,calls:idle";
const PATTERNS: [&str; 10] =
    ["workers", "iprobe", "improbe", "test", "cancel", "persistent", "waitany", "testany", "waitsome", "testsome"];

/// Of the bursts between calls: how many there are, how many are not matched, and how many have a wrong value.
fn score(rig: &Rig, lake: &str, prefix: &str) -> [u32; 3] {
    let exact = [("first", 7), ("second", 11), ("third", 13), ("fourth", 17), ("fifth", 19)]
        .map(|(name, modulus)| format!("{prefix}_{name} = {prefix}_unit % {modulus}"))
        .join(" AND ");
    let query = format!(
        "SELECT count(*), count(*) FILTER (WHERE origin <> 'matched'),
                count(*) FILTER (WHERE ({exact} AND {prefix}_idle = failed_polls) IS NOT TRUE)
         FROM merged WHERE prev_call IS NOT NULL AND next_call IS NOT NULL"
    );
    let counts: Vec<u32> = rig.rows_in(lake, &query).split(',').map(|count| count.parse().unwrap()).collect();
    counts.try_into().unwrap()
}

fn every_value_is_exact(mpi: Mpi) {
    let rig = mpi.with("races");
    for pattern in PATTERNS {
        let outcome =
            rig.record_unprivileged(&format!("--lake {pattern} {BREAKPOINTS} -- MPIEXEC -n 4 ./races {pattern}"));
        let outcome = outcome.says(0, &["The counters take 3 runs", "Verdict: trusted"]);
        let histories: Vec<&str> = outcome.out.lines().collect();
        assert!(histories == [histories[0]; 3], "{pattern}: {}", outcome.err);
        let [bursts, unmatched, wrong] = score(&rig, pattern, "calls");
        assert!(bursts > 160 && unmatched == 0 && wrong == 0, "{pattern}: {bursts} {unmatched} {wrong}");
    }
    assert_eq!(
        rig.rows_in("cancel", "SELECT run, replay_of, is_base FROM runs"),
        "races-1,,true races-2,races-1,false races-3,races-1,false"
    );
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[test]
#[ignore = "needs MPI"]
fn every_value_is_exact_on_mpich() {
    every_value_is_exact(Mpi::Mpich);
}

#[test]
#[ignore = "needs MPI"]
fn every_value_is_exact_on_open_mpi() {
    every_value_is_exact(Mpi::Open);
}

#[test]
#[ignore = "needs MPI"]
fn without_replay_the_same_programs_need_estimates() {
    let rig = Mpi::Open.with("races");
    for pattern in ["workers", "testany", "iprobe", "waitsome", "cancel"] {
        rig.record(&format!("--lake {pattern} --no-replay {BREAKPOINTS} -- MPIEXEC -n 4 ./races {pattern}"))
            .says(0, &[]);
        let [_, unmatched, _] = score(&rig, pattern, "calls");
        assert!(unmatched > 0, "{pattern}");
    }
    assert_eq!(rig.rows_in("cancel", "SELECT count(replay_of) FROM runs"), "0");
}

#[test]
#[ignore = "needs MPI and PAPI"]
fn papi_gives_exact_values_too_and_a_misspelt_name_a_warning() {
    let rig = Mpi::Mpich.rig();
    rig.compile("mpicc", "races.c", &["-DSDE", "-lsde"]);
    let names =
        ["first", "second", "third", "fourth", "fifth", "idle", "idel"].map(|name| format!("sde:::races::{name}"));
    let flags = format!("--slots 4 --anchor sde:::races::unit --counters {},calls:unit", names.join(","));
    let outcome = rig.record_unprivileged(&format!("{flags} -- MPIEXEC -n 3 ./races testany"));
    outcome.says(0, &["The counters take 3 runs", "warning: sde:::races::idel was 0 throughout"]);
    let prefix =
        rig.rows("SELECT DISTINCT replace(column_name, '_unit', '') FROM counters WHERE name = 'sde:::races::unit'");
    assert!(matches!(score(&rig, "lake", &prefix), [bursts, 0, 0] if bursts > 160));
    assert_eq!(
        rig.rows(&format!("SELECT DISTINCT calls_unit = {prefix}_unit FROM merged WHERE calls_unit > 0")),
        "true"
    );
    assert_eq!(rig.rows("SELECT count(*), count(calls_unit) FROM merged WHERE prev_call IS NULL"), "3,0");
}

#[test]
#[ignore = "needs MPI"]
fn bursts_with_failed_polls_come_back_from_every_export() {
    let rig = Mpi::Open.with("races");
    rig.record(&format!("{BREAKPOINTS} -- MPIEXEC -n 2 ./races testany 5")).says(0, &[]);
    let columns = "rank, seq, duration_ns, useful_ns, calls_unit, calls_idle";
    let merged = rig.set("lake", &format!("SELECT {columns} FROM merged"));
    assert_eq!(rig.rows("SELECT DISTINCT useful_ns < duration_ns FROM merged WHERE failed_polls > 0"), "true");
    for ending in ["prv", "otf2"] {
        rig.ok(&["export", "-o", &format!("out.{ending}")]);
        rig.ok(&["ingest", "--lake", ending, &format!("out.{ending}")]);
        assert_eq!(rig.set(ending, &format!("SELECT {columns} FROM bursts")), merged, "{ending}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn analyses_of_a_replay_warn() {
    let rig = Mpi::Open.with("races");
    rig.record("--counters perf:faults --repeats 2 -- MPIEXEC -n 2 ./races workers 5").says(0, &[]);
    let analyses =
        ["waits", "efficiency", "diff races-1 races-2", "report --run races-2 -o x.html", "merge --base races-2"];
    for analysis in analyses {
        rig.run(&analysis.split(' ').collect::<Vec<_>>())
            .says(0, &["races-2 replays races-1. A replay distorts the waiting"]);
    }
    assert!(!rig.ok(&["waits", "--run", "races-1"]).err.contains("replays"));
}

const TWO_RUNS: &str = "--counters calls:one,calls:two --slots 1 --anchor none";

/// The second run is made twice, and stored as a free one.
#[track_caller]
fn assert_falls_back(mpi: Mpi, how: &str, cause: &str) {
    let rig = mpi.with("fickle");
    let warning = format!("warning: fickle-2 could not replay fickle-1: {cause}");
    rig.record(&format!("{TWO_RUNS} -- MPIEXEC -n 2 ./fickle {how}"))
        .says(0, &[&warning, "--replay-clocks", "Verdict"]);
    assert_eq!(
        (rig.read("runs").len(), rig.rows("SELECT count(*), count(replay_of) FROM runs")),
        (3, "2,0".to_owned())
    );
}

#[test]
#[ignore = "needs MPI"]
fn a_run_that_leaves_the_log_is_repeated_without_replay() {
    for mpi in [Mpi::Mpich, Mpi::Open] {
        assert_falls_back(mpi, "leaves", "rank 1 diverged from the first run at MPI_Barrier, after 3 calls");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_replay_that_deadlocks_is_ended() {
    assert_falls_back(Mpi::Open, "deadlocks", "rank 0 stalled in MPI_Ssend");
}

#[test]
#[ignore = "needs MPI"]
fn a_replay_that_never_comes_back_to_mpi_is_ended() {
    assert_falls_back(Mpi::Mpich, "sleeps", "rank 0 stalled after MPI_Bcast");
}

#[test]
#[ignore = "needs MPI"]
fn every_clock_is_replayed_on_request() {
    for mpi in [Mpi::Mpich, Mpi::Open] {
        let rig = mpi.with("fickle");
        rig.record(&format!("{TWO_RUNS} --replay-clocks --repeats 2 -- MPIEXEC -n 2 ./fickle clocks")).says(0, &[]);
        assert_eq!(rig.rows("SELECT count(replay_of) FROM runs"), "3");
        // The program sleeps until a second after a time that it has read.
        assert_eq!(rig.rows("SELECT count(*) FROM bursts WHERE prev_call = 'MPI_Bcast' AND duration_ns >= 1e9"), "8");
        assert_eq!(rig.rows("SELECT DISTINCT calls_one = calls_two FROM merged WHERE calls_one > 0"), "true");
    }
}
