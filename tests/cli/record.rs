//! `record`, on the programs in `tests/mpi`.

use crate::mpi::Mpi;
use crate::sandbox::{Outcome, Sandbox};

#[test]
#[ignore = "needs MPI"]
fn a_trace_has_every_message_and_collective_and_the_program_is_unchanged() {
    let sandbox = Mpi::Mpich.with("calls");
    let outcome = sandbox.record("--trace -- MPIEXEC -n 3 ./calls");
    assert_eq!((outcome.status, outcome.out.as_str()), (Some(3), "to standard output\n"), "{}", outcome.err);
    assert!(
        outcome.err.starts_with("to standard error\nRecorded ") && sandbox.leftovers().is_empty(),
        "{}",
        outcome.err
    );
    let by_tag = "SELECT tag, (dst_rank - src_rank + 3) % 3, communicator, count(send_done_seq), count(recv_post_seq), sum(bytes)
                  FROM messages GROUP BY 1, 2, 3 ORDER BY 1";
    assert_eq!(sandbox.rows(by_tag), "1,1,1,60,60,2520 2,1,2,6,6,24 3,2,3,3,3,12");
    assert_eq!(sandbox.rows("SELECT rank FROM communicators WHERE communicator = 3 ORDER BY position"), "2 1 0");
    let collectives = "SELECT call, communicator, root, bytes_sent, bytes_received FROM mpi_events
                       WHERE kind = 'collective' AND rank = 2 ORDER BY seq";
    assert_eq!(sandbox.rows(collectives), "MPI_Allgather,1,,4,12 MPI_Gatherv,3,2,4,12 MPI_Ibcast,1,1,0,8");
    assert_eq!(sandbox.rows("SELECT count(*) FROM collective_requests"), "3");
    assert_eq!(sandbox.rows("SELECT (SELECT count(*) FROM bursts) - (SELECT count(*) FROM mpi_events)"), "3");
}

#[test]
#[ignore = "needs MPI"]
fn communicators_and_requests_that_look_alike_are_told_apart() {
    for mpi in [Mpi::Mpich, Mpi::Open] {
        let rig = mpi.with("handles");
        rig.record("--trace -- MPIEXEC -n 2 ./handles").says(0, &[]);
        let paired =
            "SELECT count(DISTINCT communicator) FROM messages WHERE tag = bytes AND recv_done_seq IS NOT NULL";
        assert_eq!(rig.rows(paired), "10", "{mpi:?}");
        assert_eq!(rig.rows("SELECT tag FROM messages ORDER BY send_done_seq"), "1 3 5 7 9 0 2 4 6 8", "{mpi:?}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn neighbours_windows_and_files_are_calls_and_what_mpi_calls_for_them_is_not() {
    for mpi in [Mpi::Mpich, Mpi::Open] {
        let rig = mpi.with("others");
        rig.record("--counters perf:task-clock --repeats 2 -- MPIEXEC -n 2 ./others").says(0, &[]);
        let calls = "SELECT substr(call, 5) FROM mpi_events JOIN runs USING (run)
                     WHERE rank = 0 AND replay_of IS NOT NULL ORDER BY seq";
        let expected = "Init Alltoallw Cart_create Neighbor_alltoall Win_allocate Win_fence Put Win_fence Win_free \
                        File_open File_write_at_all File_read_at File_close Finalize";
        assert_eq!(rig.rows(calls), expected, "{mpi:?}");
        let bytes =
            "SELECT DISTINCT bytes_sent, bytes_received FROM mpi_events WHERE call = 'MPI_Alltoallw' ORDER BY 2";
        assert_eq!(rig.rows(bytes), "12,8 12,16", "{mpi:?}");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_call_has_its_site_and_a_thread_its_node() {
    let rig = Mpi::Mpich.rig();
    let source = std::fs::read_to_string(crate::sandbox::project("tests/mpi/races.c")).unwrap();
    let line = |code: &str| 1 + source.lines().position(|line| line.contains(code)).unwrap();
    let site = "SELECT DISTINCT site FROM mpi_events WHERE rank = 1 AND call = 'MPI_Send'";
    let site_with = |flags: &[&str]| {
        rig.compile("mpicc", "races.c", flags);
        rig.record("--trace --replace -- MPIEXEC -n 2 ./races workers 3").says(0, &[]);
        rig.rows(site)
    };
    let expected = format!("serve (races.c:{}) < main (races.c:{})", line("0, ANSWER, WORLD);"), line("else serve"));
    assert_eq!(site_with(&["-O0"]), expected);
    assert_eq!(site_with(&["-O2"]), expected);
    assert!(site_with(&["-g0"]).starts_with("serve (races+0x"));
    assert!(site_with(&["-s"]).starts_with("races+0x"));
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    assert_eq!(rig.rows("SELECT DISTINCT node FROM threads"), host.trim());
}

#[test]
#[ignore = "needs MPI"]
fn time_inside_failed_polls_is_not_useful() {
    let rig = Mpi::Mpich.with("races");
    rig.record("--trace -- MPIEXEC -n 2 ./races iprobe").says(0, &[]);
    let shortened = "SELECT DISTINCT failed_polls > 0, useful_ns < duration_ns FROM bursts ORDER BY 1";
    assert_eq!(rig.rows(shortened), "false,false true,true");
}

#[test]
#[ignore = "needs MPI"]
fn a_profile_counts_the_calls_that_a_trace_logs_and_a_merge_passes_it_over() {
    let sandbox = Mpi::Mpich.with("waits");
    for flags in ["--", "--trace --"] {
        assert_eq!(sandbox.record(&format!("{flags} MPIEXEC -n 2 ./waits")).status, Some(0));
    }
    assert_eq!(sandbox.rows("SELECT run, format, is_base FROM runs"), "waits,profile,false waits-2,probe,true");
    let of = |run| {
        sandbox
            .set("lake", &format!("SELECT rank, call, size_class, kind, calls FROM wait_profile WHERE run = '{run}'"))
    };
    assert_eq!(of("waits"), of("waits-2"));
    assert!(of("waits").contains(&"1,MPI_Wait,6,late_sender,20".to_owned()), "{:?}", of("waits"));
    assert!(sandbox.ok(&["waits", "--run", "waits"]).out.contains("A profile has only estimates"));
    assert_eq!(sandbox.ok(&["merge"]).err, "");
    sandbox.refuses(&["export", "--run", "waits", "-o", "x.prv"], "waits is a profile");
    sandbox.refuses(&["record", "--run", "waits", "--", "touch", "ran"], "pass --replace");
    sandbox.ok(&["pack", "--run", "waits", "-o", "waits.pack"]);
    sandbox.ok(&["ingest", "waits.pack", "--lake", "copy"]);
    assert_eq!(sandbox.set("copy", "SELECT * FROM call_profile"), sandbox.set("lake", "SELECT * FROM call_profile"));
}

#[test]
#[ignore = "needs MPI and otf2-print"]
fn partitioned_events_of_any_thread_come_back_from_every_export() {
    let sandbox = Mpi::Mpich.with("partitions");
    for mode in ["poll-all", "thread"] {
        let outcome = sandbox.record(&format!("--trace --lake {mode} -- MPIEXEC -n 2 ./partitions 4 3 2 {mode}"));
        assert_eq!(outcome.status, Some(0), "{}", outcome.err);
        let counts =
            "SELECT event, count(*) FROM partition_events WHERE event NOT LIKE '%arrived' GROUP BY 1 ORDER BY 1";
        let expected = "free,2 ready,12 recv_complete,3 recv_init,1 send_complete,3 send_init,1 start,6";
        assert_eq!(sandbox.rows_in(mode, counts), expected);
        let tables = "SELECT * EXCLUDE (run) FROM partition_events; SELECT * EXCLUDE (run) FROM wait_states;
                      SELECT rank, thread, seq, call, enter_ns, exit_ns FROM mpi_events";
        for (command, ending) in [("export", "prv"), ("export", "otf2"), ("pack", "pack")] {
            let (file, copy) = (format!("out-{mode}.{ending}"), format!("{mode}-{ending}"));
            sandbox.ok(&[command, "--lake", mode, "-o", &file]);
            sandbox.ok(&["ingest", "--lake", &copy, &file]);
            assert_eq!(sandbox.set(&copy, tables), sandbox.set(mode, tables), "{file}");
        }
        let printed = Outcome::of(sandbox.program("otf2-print").args(["-Werror", "-A", &format!("out-{mode}.otf2")]));
        assert!(printed.says(0, &[]).out.contains("PARAMETER_INT64"));
    }
    assert_eq!(sandbox.rows_in("poll-all", "SELECT count(*) FROM partition_events WHERE event = 'arrived'"), "9");
    assert_eq!(
        sandbox.rows_in("thread", "SELECT event, round, partition FROM partition_events WHERE thread = 1"),
        "ready,1,2"
    );
}

#[test]
#[ignore = "needs MPI"]
fn what_the_ranks_wrote_is_kept_when_one_is_killed() {
    let sandbox = Mpi::Mpich.with("waits");
    for flags in ["--", "--trace --"] {
        let outcome = sandbox.record(&format!("{flags} MPIEXEC -n 2 ./waits die"));
        assert!(
            outcome.status != Some(0) && outcome.err.contains("ranks 0, 1 died or ended before"),
            "{}",
            outcome.err
        );
    }
    assert_eq!(sandbox.rows("SELECT calls FROM wait_profile WHERE call = 'MPI_Send'"), "39 39");
}

#[test]
#[ignore = "needs MPI"]
fn a_probe_that_cannot_write_lets_the_program_finish() {
    let sandbox = Mpi::Mpich.with("waits");
    // A folder stands where rank 1's log would go.
    let mpiexec = &sandbox.launcher;
    sandbox.write("job.sh", format!("mkdir ${{BURSTLAKE_PROBE#*:}}/1.0.log; exec {mpiexec} -n 2 ./waits"));
    let outcome = sandbox.record("--trace -- sh job.sh");
    assert!(outcome.status == Some(0) && outcome.err.contains("rank 1 could not go on recording"), "{}", outcome.err);
    assert_eq!(sandbox.rows("SELECT rank, count(*) FROM mpi_events GROUP BY rank"), "0,122");
}

#[test]
#[ignore = "needs MPI"]
fn a_recording_that_cannot_be_stored_is_kept_for_ingest() {
    let sandbox = Mpi::Mpich.with("waits");
    let mpiexec = &sandbox.launcher;
    sandbox.write("job.sh", format!("{mpiexec} -n 2 ./waits; {mpiexec} -n 2 ./waits; mkdir lake; touch lake/other"));
    let outcome = sandbox.record("-- sh job.sh");
    assert!(outcome.status == Some(1) && outcome.err.contains("The recording is kept"), "{}", outcome.err);
    sandbox.ok(&["ingest", "--lake", "second", &sandbox.leftovers()[0]]);
    assert_eq!(sandbox.rows_in("second", "SELECT calls FROM wait_profile WHERE call = 'MPI_Send'"), "40");
}

#[test]
#[ignore = "needs MPI"]
fn a_command_without_mpi_keeps_its_output_and_status_and_makes_no_lake() {
    let mut sandbox = Mpi::Mpich.rig();
    let cache = sandbox.path("a cache").display().to_string();
    sandbox.sandbox.variables.push(("XDG_CACHE_HOME".to_owned(), cache));
    let outcome = sandbox.run(&["record", "--", "sh", "-c", "echo \"$1\"; exit 7", "sh", "a  b; $c"]);
    assert_eq!((outcome.status, outcome.out.as_str()), (Some(7), "a  b; $c\n"));
    assert!(outcome.err.lines().count() == 1 && outcome.err.contains("never called MPI_Init"), "{}", outcome.err);
    assert_eq!(sandbox.run(&["record", "--", "sh", "-c", "kill -TERM $$"]).status, Some(143));
    assert!(!sandbox.path("lake").exists() && sandbox.leftovers().is_empty());
    sandbox.refuses(&["record", "--", "./absent"], "./absent: cannot run it");
}

#[test]
#[ignore = "needs MPI"]
fn a_program_of_another_mpi_runs_without_the_probe() {
    let sandbox = Mpi::Mpich.with("calls");
    let outcome = sandbox.record("--mpicc mpicc.openmpi -- MPIEXEC -n 3 ./calls");
    assert_eq!((outcome.status, outcome.out.as_str()), (Some(3), "to standard output\n"), "{}", outcome.err);
    assert!(outcome.err.contains("it uses another MPI"), "{}", outcome.err);
}

#[test]
fn without_a_compiler_the_command_is_not_started() {
    let sandbox = Sandbox::new();
    sandbox.refuses(&["record", "--mpicc", "absent-mpicc", "--", "touch", "ran"], "cannot run absent-mpicc");
}

#[test]
#[ignore = "needs MPI"]
fn the_program_may_have_huge_pages_as_it_would_alone() {
    let rig = Mpi::Mpich.rig();
    let alone = rig.shell("grep THP_enabled /proc/self/status").out;
    assert_eq!(rig.record("-- grep THP_enabled /proc/self/status").says(0, &[]).out, alone);
}
