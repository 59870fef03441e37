//! Rare uses of MPI are recorded and replayed like the common ones.

use crate::mpi::{Mpi, Rig};

const MESSAGES: &str = "SELECT bytes, send_post_seq IS NOT NULL AND recv_done_seq IS NOT NULL FROM messages
                        JOIN runs USING (run) WHERE is_base ORDER BY bytes";

const TWICE: &str = "--counters perf:faults --repeats 2 -- MPIEXEC";

/// Records a run and its replay. Both must print what the program prints alone.
#[track_caller]
fn record(rig: &Rig, how: &str) {
    let alone = rig.shell(&format!("rm -rf lake; MPIEXEC -n 2 ./odd {how}")).says(0, &[]).out;
    let outcome = rig.record(&format!("{TWICE} -n 2 ./odd {how}")).says(0, &[]);
    assert_eq!(outcome.out, alone.repeat(2), "{how}");
    assert_eq!(rig.rows("SELECT count(replay_of) FROM runs"), "1", "{how}: {}", outcome.err);
}

fn calls(rig: &Rig) -> String {
    rig.rows("SELECT substr(call, 5) FROM mpi_events WHERE run = 'odd-1' AND rank = 1 ORDER BY seq")
}

fn all_are_seen(mpi: Mpi) {
    let rig = mpi.with("odd");
    record(&rig, "truncates");
    assert_eq!(rig.rows(MESSAGES), "8,true 12,true 16,true 20,true 24,true 28,true");
    record(&rig, "copies");
    let paired = "SELECT m.bytes, bytes_received FROM messages AS m
                  JOIN mpi_events AS e ON (e.run, e.rank, e.seq) = (m.run, dst_rank, recv_done_seq) WHERE m.run = 'odd-1' ORDER BY 1";
    assert_eq!(rig.rows(paired), "4,4 8,8");
    record(&rig, "closes");
    assert_eq!((calls(&rig), rig.rows(MESSAGES)), ("Init_thread Recv Finalize".to_owned(), "12,true".to_owned()));
    assert_eq!(
        rig.rows("SELECT DISTINCT site LIKE 'main (odd.c:%' FROM mpi_events WHERE call = 'MPI_Finalize'"),
        "true"
    );
    record(&rig, "cancels");
    if mpi == Mpi::Open {
        return;
    }
    record(&rig, "sessions");
    assert_eq!(calls(&rig), "Session_init Session_init Session_finalize Comm_create_from_group Recv Session_finalize");
    assert_eq!(rig.rows(MESSAGES), "20,true");
    record(&rig, "persists");
    let waited = "SELECT kind, count(*) FROM wait_states WHERE run = 'odd-1' AND rank = 1 AND wait_ns > 1e7 GROUP BY 1";
    assert_eq!(rig.rows(waited), "wait_at_nxn,3");
    record(&rig, "starts-crosswise");
    let first_wait = "SELECT count(*) FROM wait_states WHERE run = 'odd-1' AND rank = 1 AND seq = 5 AND wait_ns > 1e7";
    assert_eq!(rig.rows(first_wait), "1");
}

#[test]
#[ignore = "needs MPI"]
fn errors_callbacks_copies_and_sessions_are_seen() {
    all_are_seen(Mpi::Mpich);
    all_are_seen(Mpi::Open);
}

#[test]
#[ignore = "needs the newer MPIs"]
fn errors_callbacks_copies_and_sessions_of_the_newer_mpis_are_seen() {
    all_are_seen(Mpi::NewMpich);
    all_are_seen(Mpi::Open5);
}

#[test]
#[ignore = "needs MPI"]
fn watching_a_window_is_polling() {
    let rig = Mpi::Open.with("odd");
    record(&rig, "watches");
    let watching = "SELECT failed_polls > 0, useful_ns < duration_ns FROM merged WHERE rank = 1 AND next_call = 'MPI_Win_unlock_all'";
    assert_eq!(rig.rows(watching), "true,true");
}

#[test]
#[ignore = "needs MPI"]
fn threads_that_leave_a_replay_together_are_named_as_the_cause() {
    let rig = Mpi::Mpich.with("odd");
    let said = rig.record(&format!("{TWICE} -n 1 ./odd threads"));
    assert!(
        !said
            .says(0, &["diverged from the first run at MPI_Sendrecv", "A rank has several threads"])
            .err
            .contains("clock")
    );
}

#[test]
#[ignore = "needs MPI"]
fn a_library_can_start_mpi_as_it_is_loaded_and_end_it_at_the_exit() {
    let rig = Mpi::Open.rig();
    let library = rig.library("layer.c", "libowner.so", &["-DSTARTS"]);
    rig.write("empty.c", "int main(void) {}");
    rig.shell(&format!("cc empty.c -Wl,--no-as-needed {library} -o odd")).says(0, &[]);
    record(&rig, "");
    assert_eq!(calls(&rig), "Init Barrier Finalize");
}

#[test]
#[ignore = "needs the newer MPIs"]
fn threads_can_cancel_for_each_other_and_open_sessions_together() {
    let rig = Mpi::NewMpich.with("odd");
    rig.record("--counters perf:faults -- MPIEXEC -n 1 ./odd cancels-across").says(0, &["Merged 1 run"]);
    rig.record("--trace --lake joint -- MPIEXEC -n 1 ./odd joint-sessions").says(0, &[]);
    assert_eq!(rig.rows_in("joint", "SELECT count(*) FROM mpi_events WHERE call = 'MPI_Session_init'"), "2");
}

#[test]
#[ignore = "needs the newer MPIs"]
fn a_replay_that_stalls_after_a_second_start_of_mpi_is_ended() {
    Mpi::NewMpich.with("odd").record(&format!("{TWICE} -n 2 ./odd stalls-after-session")).says(0, &["stalled"]);
}

#[test]
#[ignore = "needs the newer MPIs"]
fn an_exchange_with_any_source_is_replayed_where_mpi_tells_the_source() {
    let out = Mpi::Open5.with("odd").record(&format!("{TWICE} -n 3 ./odd exchanges")).says(0, &[]).out;
    assert_eq!(out[..4], out[4..]);
    Mpi::NewMpich.with("odd").record("--trace -- MPIEXEC -n 3 ./odd exchanges").says(0, &["MPI does not tell"]);
}

#[test]
#[ignore = "needs the newer MPIs"]
fn a_replay_gives_the_flag_of_a_test_that_met_an_error() {
    let out = Mpi::NewMpich.with("odd").record(&format!("{TWICE} -n 2 ./odd tests-all")).says(0, &[]).out;
    assert_eq!(out[..2], out[out.len() - 2..]);
}

#[test]
#[ignore = "needs MPI"]
fn a_replay_without_room_for_its_log_gives_the_program_no_wrong_data() {
    let outcome = Mpi::Mpich.with("odd").record(&format!("{TWICE} -n 1 ./odd outgrows"));
    assert_eq!(outcome.says(1, &["starts again without it", "could not go on recording"]).out, "0 wrong\n0 wrong\n");
}

#[test]
#[ignore = "needs MPI"]
fn an_error_handler_that_never_returns_is_named() {
    Mpi::Mpich.with("odd").record("--trace -- MPIEXEC -n 1 ./odd escapes").says(0, &["through an error handler"]);
}
