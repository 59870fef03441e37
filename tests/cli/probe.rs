//! The probe itself: every call that it wraps, what it exports, and its core without MPI.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::mpi::{Mpi, Rig};
use crate::sandbox::{Outcome, Sandbox, project};

/// The programs of `tests/mpi/every`, and whether their calls have forms for large counts.
const FAMILIES: [(&str, bool); 5] =
    [("collectives", true), ("messages", true), ("others", true), ("communicators", false), ("partitions", false)];
const RANKS: usize = 3;

/// What the ranks have written down, in the shape of `Sandbox::rows`.
fn expected(rig: &Rig, ending: &str) -> String {
    let lines: String = (0..RANKS).map(|rank| rig.read(&format!("{rank}.{ending}"))).collect();
    lines.lines().collect::<Vec<_>>().join(" ")
}

/// The MPI functions that a file defines or needs, as `nm` lists them with this flag.
fn functions(sandbox: &Sandbox, flag: &str, file: &str) -> BTreeSet<String> {
    let listed = Outcome::of(sandbox.program("nm").args(["-D", "--format=just-symbols", flag, file])).says(0, &[]);
    listed.out.lines().map(str::to_owned).collect()
}

/// Holds a run and its replay against what the program says, and gives the functions that it calls.
fn check_family(rig: &Rig, family: &str, flags: &[&str]) -> BTreeSet<String> {
    rig.compile("mpicc", &format!("every/{family}.c"), flags);
    let lake = format!("lake-{family}{}", flags.concat());
    let twice = "--counters perf:page-faults --anchor none --repeats 2 --run r";
    rig.record(&format!("--lake {lake} {twice} -- MPIEXEC -n {RANKS} ./{family}")).says(0, &[]);
    assert_eq!(rig.rows_in(&lake, "SELECT run, replay_of FROM runs"), "r-1, r-2,r-1", "{lake}");
    for run in ["r-1", "r-2"] {
        let calls = format!(
            "SELECT call, root, bytes_sent, bytes_received FROM mpi_events WHERE run = '{run}' ORDER BY rank, seq"
        );
        assert_eq!(rig.rows_in(&lake, &calls), expected(rig, "calls"), "{lake} {run}");
        let paired = format!(
            "SELECT dst_rank, tag, bytes FROM messages
             WHERE run = '{run}' AND send_done_seq IS NOT NULL AND recv_done_seq IS NOT NULL ORDER BY src_rank, send_post_seq"
        );
        assert_eq!(rig.rows_in(&lake, &paired), expected(rig, "messages"), "{lake} {run}");
    }
    functions(rig, "--undefined-only", family)
}

fn every_wrapped_call_has_its_bytes_peers_and_root(mpi: Mpi) {
    let rig = mpi.rig();
    // The programs of `oddities` begin and end with these.
    let mut called = BTreeSet::from(["MPI_Init", "MPI_Session_init", "MPI_Session_finalize"].map(str::to_owned));
    for (family, has_large_counts) in FAMILIES {
        called.extend(check_family(&rig, family, &[]));
        if has_large_counts && matches!(mpi, Mpi::Mpich | Mpi::NewMpich) {
            called.extend(check_family(&rig, family, &["-DLARGE"]));
        }
    }
    let probe = rig.record("-- printenv LD_PRELOAD").out;
    let exported = functions(&rig, "--defined-only", probe.trim());
    assert!(exported.len() > 200);
    // Any other name could take the place of one of the program's.
    let is_linkers = |name: &str| name.starts_with("__start_burstlake_") || name.starts_with("__stop_burstlake_");
    let others =
        exported.iter().filter(|name| !called.contains(name.strip_prefix('P').unwrap_or(name)) && !is_linkers(name));
    let expected = "__asan_default_options clock_nanosleep nanosleep prctl sched_yield sleep usleep";
    assert_eq!(others.cloned().collect::<Vec<_>>().join(" "), expected);
}

#[test]
#[ignore = "needs MPI"]
fn every_wrapped_call_of_mpich_has_its_bytes_peers_and_root() {
    every_wrapped_call_has_its_bytes_peers_and_root(Mpi::Mpich);
}

#[test]
#[ignore = "needs MPI"]
fn every_wrapped_call_of_open_mpi_has_its_bytes_peers_and_root() {
    every_wrapped_call_has_its_bytes_peers_and_root(Mpi::Open);
}

#[test]
#[ignore = "needs the newer MPIs"]
fn every_wrapped_call_of_a_newer_mpich_has_its_bytes_peers_and_root() {
    every_wrapped_call_has_its_bytes_peers_and_root(Mpi::NewMpich);
}

#[test]
#[ignore = "needs the newer MPIs"]
fn every_wrapped_call_of_open_mpi_5_has_its_bytes_peers_and_root() {
    every_wrapped_call_has_its_bytes_peers_and_root(Mpi::Open5);
}

#[test]
#[ignore = "needs MPI"]
fn a_profile_loses_no_call_of_threads_that_call_at_once() {
    let rig = Mpi::Mpich.with("threads");
    rig.record("-- MPIEXEC -n 1 ./threads").says(0, &[]);
    assert_eq!(rig.rows("SELECT calls FROM call_profile WHERE call = 'MPI_Send'"), "80000");
}

#[test]
#[ignore = "needs MPI"]
fn the_probe_adds_no_page_fault_to_a_burst() {
    let rig = Mpi::Mpich.rig();
    rig.compile("mpicc", "idle.c", &["-Wl,-z,now"]);
    rig.record("--counters perf:page-faults --anchor none --repeats 3 -- MPIEXEC -n 1 ./idle").says(0, &[]);
    assert_eq!(rig.rows("SELECT count(perf_page_faults), sum(perf_page_faults) FROM bursts"), "21,0");
}

#[test]
#[cfg(target_os = "linux")]
fn the_core_records_with_plain_cc_and_no_mpi() {
    let sandbox = Sandbox::new();
    let files = std::fs::read_dir(project("src/recording/probe/core")).unwrap().map(|entry| entry.unwrap().path());
    let units: Vec<PathBuf> = files.filter(|path| path.extension().is_some_and(|ending| ending == "c")).collect();
    let client = project("tests/mpi/without_mpi.c");
    Outcome::of(sandbox.program("cc").arg(client).args(units).args(["-pthread", "-ldl", "-o", "client"])).says(0, &[]);
    sandbox.write("run/recording.probe", "");
    let order = format!("trace:{}", sandbox.path("run").display());
    Outcome::of(sandbox.program("./client").env("BURSTLAKE_PROBE", order)).says(0, &[]);
    assert_eq!(sandbox.ok(&["ingest", "run"]).err, "");
    let calls = "SELECT substr(call, 5) FROM mpi_events ORDER BY seq";
    assert_eq!(sandbox.rows(calls), "Init Barrier Barrier Barrier Finalize");
}
