//! The program and its user notice nothing of `record`, and lose nothing to it.

use std::os::unix::fs::PermissionsExt;

use crate::mpi::Mpi;

#[test]
#[ignore = "needs MPI"]
fn another_tool_sees_every_call_and_the_trace_has_each_once() {
    for mpi in [Mpi::Mpich, Mpi::Open] {
        let rig = mpi.rig();
        let library = rig.library("layer.c", "liblayer.so", &[]);
        rig.compile("mpicc", "odd.c", &[&library]);
        let outcome = rig.record("--counters perf:faults --repeats 2 -- MPIEXEC -n 2 ./odd copies").says(0, &[]);
        assert_eq!(outcome.out, "the tool saw 2 receives\n".repeat(2));
        let calls =
            "SELECT call, count(*) FROM mpi_events WHERE run = 'odd-2' AND kind IN ('collective', 'point_to_point')
                     GROUP BY 1 ORDER BY 1";
        assert_eq!(rig.rows(calls), "MPI_Recv,2 MPI_Send,2");
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_tool_is_found_behind_a_library_and_wrappers_in_the_executable_hide_no_call() {
    let rig = Mpi::Mpich.rig();
    let tool = rig.library("layer.c", "liblayer.so", &[]);
    rig.write("main.c", "int run(int, char **); int main(int count, char **words) { return run(count, words); }");
    let record = |expected: &str| {
        assert_eq!(rig.shell("MPIEXEC -n 2 ./app copies").says(0, &[]).out, expected);
        assert_eq!(rig.record("--trace --run r --replace -- MPIEXEC -n 2 ./app copies").says(0, &[]).out, expected);
        assert_eq!(rig.rows("SELECT count(*) FROM mpi_events WHERE call = 'MPI_Send'"), "2");
    };
    let library = rig.library("odd.c", "libapp.so", &["-Dmain=run", &tool]);
    rig.shell(&format!("cc main.c {library} -o app")).says(0, &[]);
    record("the tool saw 2 receives\n");
    // The call of the PMPI form is a jump, and so seems to come from the library.
    let send = "int MPI_Send(const void *a, int b, MPI_Datatype c, int d, int e, MPI_Comm f) { return PMPI_Send(a, b, c, d, e, f); }";
    rig.write("wrapper.c", format!("#include <mpi.h>\n{send}"));
    rig.shell(&format!("$MPICC -O2 main.c wrapper.c {library} -o app")).says(0, &[]);
    record("");
}

#[test]
#[ignore = "needs MPI"]
fn a_program_with_address_sanitizer_runs() {
    let rig = Mpi::Open.rig();
    rig.compile("mpicc", "inputs.c", &["-fsanitize=address"]);
    rig.write("job.sh", format!("ASAN_OPTIONS=detect_leaks=0 {} -n 1 ./inputs same", rig.launcher));
    assert_eq!(rig.record("--counters calls:one -- sh job.sh").says(0, &[]).out, "1\n");
    assert_eq!(rig.rows("SELECT sum(calls_one) FROM merged"), "4");
}

#[test]
#[ignore = "needs MPI, and user namespaces or root"]
fn the_log_leaves_the_program_room_on_a_small_disk() {
    let rig = Mpi::Mpich.rig();
    rig.write("job.sh", format!("{} -n 1 ../busy; head -c 3000000 /dev/zero >result", rig.launcher));
    let inside =
        r#"mount -t tmpfs -o size=8m none small && cd small && "$0" record --trace --lake ../lake -- sh ../job.sh"#;
    rig.write("busy.c", "#include <mpi.h>\nint main(){MPI_Init(0,0);for(int i=0;i<999999;i++)MPI_Barrier(MPI_COMM_SELF);MPI_Finalize();}");
    let line = format!(r#"$MPICC busy.c -o busy && mkdir small && unshare -rm sh -c '{inside}' "$0""#);
    rig.shell(&line).says(0, &["rank 0 could not go on recording"]);
}

#[test]
#[ignore = "needs MPI"]
fn no_secret_of_the_command_or_the_environment_is_stored() {
    let mut rig = Mpi::Mpich.with("fickle");
    rig.set_variable("SITE_TOKEN", "hunter3");
    rig.record("--counters perf:faults -- MPIEXEC -n 2 ./fickle same --password=hunter2 hunter3").says(0, &[]);
    assert!(rig.rows("SELECT source FROM runs").contains("./fickle same --password=xxxxx xxxxx"));
    assert_eq!(rig.shell("grep -rl hunter lake").out, "");
}

#[test]
#[ignore = "needs MPI"]
fn a_probe_in_the_cache_is_private_and_is_made_anew_if_it_is_not_sound() {
    let mut rig = Mpi::Mpich.with("fickle");
    rig.set_variable("XDG_CACHE_HOME", &rig.path("cache").display().to_string());
    let probe = rig.shell(r#"umask 0; mkdir -p cache/burstlake; "$0" record -- printenv LD_PRELOAD"#).out;
    for path in [probe.trim(), "cache/burstlake"] {
        assert_eq!(rig.path(path).metadata().unwrap().permissions().mode() & 0o077, 0);
    }
    rig.write(probe.trim(), "");
    rig.record("-- MPIEXEC -n 2 ./fickle same").says(0, &["Recorded a profile"]);
}

#[test]
#[ignore = "needs MPI"]
fn the_tasks_of_a_job_array_record_into_one_lake() {
    let rig = Mpi::Mpich.with("inputs");
    // None goes on until all have started, and so have seen the same names as free.
    let wait = "touch began.$SIZE; until [ $(ls began.* | wc -l) = 3 ]; do sleep 0.1; done";
    rig.write("job.sh", format!("{wait}; {} -n 1 ./inputs same", rig.launcher));
    let task = r#"SIZE=$n "$0" record --counters calls:one,calls:two --slots 1 -- sh job.sh"#;
    rig.shell(&format!(
        "for n in 1 2 3; do {task} & tasks=\"$tasks $!\"; done; for t in $tasks; do wait $t || exit; done"
    ))
    .says(0, &[]);
    let pairs = "WITH sums AS (SELECT run, sum(calls_one) AS one, sum(calls_two) AS two FROM bursts GROUP BY run)
                 SELECT leader.one, replay.two FROM runs JOIN sums AS replay USING (run)
                 JOIN sums AS leader ON leader.run = replay_of ORDER BY 1";
    assert_eq!(rig.rows(pairs), "4,4 8,8 12,12");
    assert_eq!(
        rig.ok(&[
            "sql",
            "--format",
            "csv",
            "SELECT DISTINCT calls_one = calls_two AS same FROM merged WHERE calls_one > 0"
        ])
        .out,
        "same\ntrue\n"
    );
}

#[test]
#[ignore = "needs MPI"]
fn the_folder_of_a_record_that_was_killed_is_found_by_the_next() {
    let rig = Mpi::Mpich.with("fickle");
    rig.write("job.sh", format!("{} -n 2 ./fickle same; kill -KILL $PPID", rig.launcher));
    assert_eq!(rig.record("--trace -- sh job.sh").status, None);
    let folder = rig.leftovers().remove(0);
    rig.record("-- MPIEXEC -n 2 ./fickle same").says(0, &["an earlier `record` has left", &folder, "burstlake ingest"]);
    assert_eq!(rig.ok(&["ingest", &folder]).err, "");
}
