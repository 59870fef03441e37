//! Rare uses of MPI are recorded and replayed like the common ones.

use crate::mpi::{Mpi, Rig};

const MESSAGES: &str = "SELECT bytes, send_post_seq IS NOT NULL AND recv_done_seq IS NOT NULL FROM messages
                        JOIN runs USING (run) WHERE is_base ORDER BY bytes";

/// Records a run and its replay. Both must print what the program prints alone.
#[track_caller]
fn record(rig: &Rig, how: &str) {
    let alone = rig.shell(&format!("rm -rf lake; MPIEXEC -n 2 ./odd {how}")).says(0, &[]).out;
    let outcome = rig.record(&format!("--counters perf:faults --repeats 2 -- MPIEXEC -n 2 ./odd {how}")).says(0, &[]);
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
    let said = rig.record("--counters perf:faults --repeats 2 -- MPIEXEC -n 1 ./odd threads");
    assert!(
        !said.says(0, &["left the log at MPI_Sendrecv", "Several threads of a rank call MPI"]).err.contains("clock")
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
