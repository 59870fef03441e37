//! `record --counters`: which runs it makes, how it goes on, and what it refuses before the first.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::mpi::Mpi;
use crate::sandbox::{BINARY, Outcome, Sandbox, sample};

const TWO_RUNS: &str = "--counters calls:one,calls:two --slots 1 --anchor none";
const COUNTERS: &str = "SELECT run, name FROM counters ORDER BY 1, 2";

#[test]
#[ignore = "needs MPI"]
fn resumed_it_records_only_what_is_missing_and_still_replays() {
    let rig = Mpi::Open.with("races");
    let record =
        |flags: &str| rig.record(&format!("--anchor calls:unit --slots 2 {flags} -- MPIEXEC -n 3 ./races workers"));
    // The breakpoints are hot. So one run takes the times, and two must agree on the work.
    let out = record("--resume --counters calls:first").says(0, &["starts anew", "take 3 runs."]).out;
    let first = &out[..out.len() / 3];
    assert_eq!(record("--resume --counters calls:first,calls:second").says(0, &["take 1 more run."]).out, first);
    assert_eq!(record("--resume --counters calls:second,calls:unit").says(0, &["has 4 runs", "trusted"]).out, "");
    assert_eq!(record("--resume --counters calls:first,calls:second --repeats 2").says(0, &["take 1 more"]).out, first);
    let others = "SELECT run, name FROM counters WHERE name <> 'calls:unit' ORDER BY 1";
    assert_eq!(rig.rows(others), "races-2,calls:first races-3,calls:first races-4,calls:second races-5,calls:second");
    record("--counters calls:unit --replace").says(0, &[]);
    assert_eq!(rig.rows(COUNTERS), "races-2,calls:unit races-3,calls:unit");
    rig.assert_tidy("lake");
    rig.ok(&["pack", "--run", "races-1", "--tolerance", "1%", "-o", "first.pack"]);
}

#[test]
#[ignore = "needs MPI"]
fn given_again_it_makes_another_series_and_other_runs_stay_out_of_its_merge() {
    let rig = Mpi::Mpich.with("fickle");
    rig.ok(&["ingest", &sample(1)]);
    let command = "--counters calls:one --anchor none -- MPIEXEC -n 2 ./fickle same";
    rig.record(command).says(0, &["The base is fickle-1. Left out: run1."]);
    rig.record(command).says(0, &["The base is fickle-2. Left out: run1, fickle-1."]);
}

#[test]
#[ignore = "needs MPI"]
fn a_later_merge_takes_no_values_from_another_build() {
    let rig = Mpi::Mpich.with("fickle");
    let record = |counter: &str| {
        rig.record(&format!("--counters {counter} --anchor none -- MPIEXEC -n 2 ./fickle same")).says(0, &[]);
    };
    record("calls:one");
    rig.compile("mpicc", "fickle.c", &["-Wl,--build-id=none"]);
    record("calls:two");
    record("perf:page-faults");
    let merged = rig.run(&["merge"]).says(0, &["fickle-1 is left out", "/fickle was not as in fickle-3"]);
    assert!(merged.out.contains("The base is fickle-3. Left out: fickle-1.\n"), "{}", merged.out);
    assert!(rig.ok(&["merge", "--base", "fickle-1"]).out.contains("Left out: fickle-2, fickle-3."));
    assert!(rig.ok(&["merge", "--exclude", "fickle-1"]).out.contains("Merged 2 runs"));
    assert!(rig.ok(&["merge", "--force"]).out.contains("Merged 3 runs"));
}

#[test]
#[ignore = "needs MPI"]
fn a_run_that_fails_stops_the_series_and_is_not_stored() {
    let rig = Mpi::Mpich.with("fickle");
    let command = format!("{TWO_RUNS} -- MPIEXEC -n 2 ./fickle fails");
    rig.record(&command).says(5, &["fickle-2 ended with status 5", "is kept", "keeps 1 finished run. Add --resume"]);
    assert_eq!(rig.rows(COUNTERS), "fickle-1,calls:one");
    rig.record(&format!("--resume {command}")).says(0, &["Verdict", "an earlier `record` has left"]);
    assert_eq!(rig.rows("SELECT run, replay_of FROM runs"), "fickle-1, fickle-2,fickle-1");
}

#[test]
#[ignore = "needs MPI"]
fn a_script_cannot_pass_off_a_crash_as_a_finished_run() {
    let rig = Mpi::Mpich.with("fickle");
    rig.write("job.sh", format!("{} -n 2 ./fickle dies && touch done; true", rig.launcher));
    rig.record(&format!("{TWO_RUNS} -- sh job.sh")).says(1, &["is not stored", "died"]);
    assert!(!rig.path("done").exists() && !rig.path("lake").exists());
}

#[test]
#[ignore = "needs MPI"]
fn a_series_does_not_go_on_from_runs_that_do_not_fit() {
    let rig = Mpi::Mpich.with("fickle");
    let library = |value: u8| {
        rig.write("library.c", format!("int value(void) {{ return {value}; }}"));
        assert!(rig.program("cc").args(["-shared", "-o", "libvalue.so", "library.c"]).status().unwrap().success());
    };
    library(1);
    rig.compile("mpicc", "fickle.c", &["-Wl,--no-as-needed", "-L.", "-lvalue", "-Wl,-rpath,$ORIGIN"]);
    let record = |flags: &str| rig.record(&format!("--resume {flags} -- MPIEXEC -n 2 ./fickle same"));
    record("--counters calls:one").says(0, &[]);
    record("--counters calls:One").says(1, &["share a column with calls:one", "leave out --resume"]);
    record("--counters calls:one --anchor calls:two").says(1, &["without the anchor calls:two", "leave out --resume"]);
    library(2);
    record("--counters calls:two").says(1, &["libvalue.so has changed since fickle-1", "leave out --resume"]);
    library(1);
    assert!(!record("--counters calls:two").says(0, &["take 1 more run"]).err.contains("stale"));
    record("--counters calls:one --anchor calls:two").says(1, &["fickle-1 was recorded without the anchor calls:two"]);
    rig.ok(&["remove", "fickle-1"]);
    record("--counters calls:one").says(1, &["no longer has fickle-1", "leave out --resume"]);
    assert_eq!(rig.read("runs").len(), 2);
}

#[test]
#[ignore = "needs MPI"]
fn calls_through_the_programs_own_wrappers_are_recorded() {
    let rig = Mpi::Mpich.rig();
    rig.compile("mpicc", "fickle.c", &["-DOWN_WRAPPERS"]);
    rig.record("--trace -- MPIEXEC -n 2 ./fickle same").says(0, &[]);
    assert_eq!(rig.rows("SELECT count(*) FROM mpi_events WHERE call = 'MPI_Bcast'"), "2");
}

#[test]
#[ignore = "needs MPI"]
fn ctrl_c_stops_the_whole_series_and_keeps_the_finished_runs() {
    let rig = Mpi::Mpich.with("fickle");
    let mut command = rig.program(BINARY);
    command.args(rig.words(&format!("{TWO_RUNS} --repeats 2 -- MPIEXEC -n 2 ./fickle sleeps")));
    let mut child = command.process_group(0).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    while !std::fs::read(rig.path("runs")).is_ok_and(|runs| runs.len() == 2) {
        assert!(child.try_wait().unwrap().is_none());
        std::thread::sleep(Duration::from_millis(50));
    }
    assert!(Command::new("sh").args(["-c", &format!("kill -INT -{}", child.id())]).status().unwrap().success());
    let output = child.wait_with_output().unwrap();
    let err = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(130) && err.contains("keeps 1 finished run"), "{err}");
    assert_eq!((rig.read("runs").len(), rig.rows(COUNTERS)), (2, "fickle-1,calls:one".to_owned()));
    assert_eq!(rig.leftovers(), [""; 0]);
}

#[test]
#[ignore = "needs MPI"]
fn every_run_reads_the_same_standard_input() {
    let rig = Mpi::Open.with("fickle");
    rig.write("input", "12\n");
    for (lake, script) in [("file", r#""$0" "$@" <input"#), ("pipe", r#"cat input | "$0" "$@""#)] {
        let words = rig.words(&format!("--lake {lake} {TWO_RUNS} -- MPIEXEC -n 2 ./fickle reads"));
        Outcome::of(rig.program("sh").args(["-c", script, BINARY]).args(words)).says(0, &[]);
        assert_eq!(rig.rows_in(lake, "SELECT sum(calls_one), sum(calls_two) FROM merged WHERE rank = 0"), "12,12");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_thread_that_never_calls_mpi_is_counted_and_a_counter_that_stays_0_gets_a_warning() {
    let rig = Mpi::Open.with("fickle");
    let command = "--counters calls:one,calls:never -- MPIEXEC -n 2 ./fickle threads";
    rig.record(command).says(0, &["calls:never was 0 throughout"]);
    assert_eq!(rig.rows("SELECT rank, calls_one, useful_ns > 1e8 FROM merged WHERE thread = 1"), "0,0,true");
    assert_eq!(rig.rows("SELECT count(unseen_work) FROM runs"), "0");
}

#[test]
#[ignore = "needs MPI"]
fn a_counter_that_cannot_be_counted_is_named_with_its_cure_before_any_run() {
    let mut rig = Mpi::Mpich.with("fickle");
    let refuses = |rig: &crate::mpi::Rig, flags: &str, texts: &[&str]| {
        rig.record_unprivileged(&format!("{flags} -- MPIEXEC -n 2 ./fickle same")).says(1, texts);
        assert!(!rig.path("runs").exists() && !rig.path("lake").exists() && rig.leftovers().is_empty());
    };
    refuses(&rig, "--counters perf:page-fault", &["the nearest: perf:page-faults"]);
    refuses(&rig, "--counters calls:one,calls:three", &["calls:three names no function", "`nm`"]);
    refuses(&rig, "--counters perf:faults,PAPI_NONE", &["PAPI_NONE is unknown to PAPI"]);
    refuses(&rig, "--counters calls:one --anchor calls:two --slots 1", &["calls:one does not fit", "--slots"]);
    // No processor counts writes to its cache of instructions.
    refuses(&rig, "--counters perf:L1-icache-stores", &["perf:L1-icache-stores cannot be counted"]);
    // These stand for a system that forbids perf_event_open, and has no PAPI.
    rig.compile("mpicc", "barren.c", &["-shared", "-fPIC"]);
    let barren = rig.path("barren").display().to_string();
    rig.sandbox.variables.push(("LD_PRELOAD".to_owned(), barren));
    let texts = ["perf:faults is forbidden by kernel.perf_event_paranoid", "PAPI_L1_DCM needs PAPI", "LD_LIBRARY_PATH"];
    refuses(&rig, "--counters perf:faults,papi_l1_dcm", &texts);
    rig.record("--counters perf:faults -- sh -c ./absent").says(127, &["never called MPI_Init", "absent"]);
}

#[test]
#[ignore = "needs MPI"]
fn a_job_script_runs_only_for_real_and_never_goes_on_after_ranks_that_were_ended() {
    let rig = Mpi::Mpich.with("fickle");
    rig.write("job.sh", format!("trap '' TERM; {} -n 2 ./fickle $1; echo $? >>steps", rig.launcher));
    rig.record("--counters calls:three -- sh job.sh same").says(1, &["names no function"]);
    rig.record("--counters perf:L1-icache-stores -- sh job.sh same").says(1, &["cannot be counted"]);
    assert!(!rig.path("steps").exists());
    rig.record(&format!("{TWO_RUNS} -- sh job.sh leaves")).says(0, &["The replay has failed"]);
    assert_eq!((rig.read("runs").len(), rig.read("steps")), (3, "0\n0\n".to_owned()));
}

#[test]
#[ignore = "needs MPI"]
fn hardware_counters_are_the_default_anchors_where_the_machine_has_them() {
    let rig = Mpi::Open.with("races");
    let has_them =
        rig.record("--lake trial --counters perf:instructions -- MPIEXEC -n 2 ./races workers").status == Some(0);
    let outcome = rig.record("--counters calls:unit,calls:first --repeats 2 -- MPIEXEC -n 2 ./races workers");
    if has_them {
        outcome.says(0, &["perf:instructions"]);
        assert_eq!(
            rig.rows("SELECT DISTINCT perf_instructions > 3 * calls_unit FROM merged WHERE calls_unit > 0"),
            "true"
        );
    } else {
        outcome.says(0, &["the runs have no anchor"]);
    }
}

#[test]
fn the_help_says_that_the_program_runs_several_times() {
    let sandbox = Sandbox::new();
    assert!(sandbox.ok(&["record", "--help"]).out.to_lowercase().contains("several times"));
    for flags in [
        "--repeats 2",
        "--counters a --repeats 0",
        "--counters a --no-replay --replay-clocks",
        "--counters a,A",
        "--resume",
        "--counters a --resume --replace",
    ] {
        let line = format!("record {flags} -- true");
        assert_eq!(sandbox.run(&line.split(' ').collect::<Vec<_>>()).status, Some(2), "{flags}");
    }
}
