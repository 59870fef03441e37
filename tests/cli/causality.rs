//! Who depends on whom: polling, OpenMP's waiting, the critical path and the ideal network.

use proptest::prelude::*;

use crate::mpi::Mpi;
use crate::prv::*;
use crate::sandbox::{Sandbox, seeded};

const TEST: u64 = 39;
const PROBE: u64 = 61;
const FIRST_FAILURE: &str = "50000304:0";
const WAITS: &str = "SELECT kind, rank, seq, begin_ns, wait_ns, polled_ns FROM wait_states ORDER BY begin_ns";
const PATH: &str = "SELECT rank, thread, seq, begin_ns, end_ns FROM critical_path ORDER BY begin_ns";
/// Counts the bursts whose useful time and the waiting within them take longer than they do.
const BOTH_USEFUL_AND_WAITING: &str = "SELECT count(*) FROM (
    SELECT 1 FROM bursts AS b JOIN wait_states AS w USING (run, rank, thread)
    WHERE w.begin_ns < b.end_ns AND w.begin_ns + wait_ns > b.begin_ns
    GROUP BY rank, thread, b.seq, useful_ns, duration_ns
    HAVING useful_ns + sum(least(w.begin_ns + wait_ns, b.end_ns) - greatest(w.begin_ns, b.begin_ns)) > duration_ns)";
const SPLIT: &str = "serialisation_efficiency transfer_efficiency";

/// Rank 0 sends at 700. Rank 1 polls from 300 to 800, and so much of that lies inside its failed polls.
fn polling(failures: u64, polled_ns: u64) -> Sandbox {
    let mut prv = Prv::new(2, &[]);
    prv.timed(0, (700, 10), &[], SEND, 1).timed(1, (10, 10), &[], IRECV, 2).timed(1, (780, 10), &[], TEST, 3);
    prv.idle(1, polled_ns).before_call(1, 500, FIRST_FAILURE).before_call(1, 0, &format!("50000304:{failures}"));
    prv.message(0, 1, 1, 8).ingested()
}

#[test]
fn a_receiver_that_only_polls_waits_until_the_send() {
    let sandbox = polling(40, 500);
    assert_eq!(sandbox.rows(WAITS), "late_sender,1,1,300,400,400");
    assert_eq!(sandbox.rows(PATH), "0,0,0,0,700 1,0,1,700,800 1,0,,800,810");
    assert!(sandbox.ok(&["waits"]).out.contains("inside failed polls"));
    sandbox.ok(&["pack", "-o", "t.pack"]);
    sandbox.ok(&["ingest", "t.pack", "--lake", "back"]);
    assert_eq!(sandbox.rows_in("back", WAITS), sandbox.rows(WAITS));
}

#[test]
fn a_receiver_that_computes_between_its_polls_hardly_waits_and_stays_on_the_path() {
    let sandbox = polling(5, 10);
    assert_eq!(sandbox.rows(WAITS), "late_sender,1,1,692,8,8");
    assert_eq!(sandbox.rows("SELECT DISTINCT rank FROM critical_path"), "1");
}

#[test]
fn polls_that_the_trace_calls_useful_are_no_waiting_and_the_path_leaves_them_if_they_are_tight() {
    for (failures, ranks) in [(5, "1"), (200, "0 1")] {
        let sandbox = polling(failures, 0);
        assert_eq!(sandbox.rows(WAITS), "");
        sandbox.run(&["waits"]).says(0, &["the trace counts failed polls as useful time"]);
        assert_eq!(sandbox.rows("SELECT DISTINCT rank FROM critical_path ORDER BY 1"), ranks);
    }
}

#[test]
fn the_path_leaves_a_few_slow_polls_if_extrae_gives_their_time() {
    for (missed_ns, ranks) in [(450, "0 1"), (20, "1")] {
        let mut prv = Prv::new(2, &[]);
        prv.timed(0, (700, 10), &[], SEND, 1).timed(1, (10, 10), &[], IRECV, 2).timed(1, (780, 10), &[], TEST, 3);
        prv.before_call(1, 500, FIRST_FAILURE).before_call(1, 0, &format!("50000305:{missed_ns}:50000304:2"));
        let sandbox = prv.message(0, 1, 1, 8).ingested();
        sandbox.ok(&["pack", "-o", "t.pack"]);
        sandbox.ok(&["ingest", "t.pack", "--lake", "packed"]);
        sandbox.ok(&["export", "--lake", "packed", "-o", "built.prv"]);
        sandbox.ok(&["ingest", "built.prv", "--lake", "built"]);
        for lake in ["lake", "packed", "built"] {
            assert_eq!(sandbox.rows_in(lake, "SELECT sum(missed_ns) FROM mpi_events"), missed_ns.to_string());
            assert_eq!(sandbox.rows_in(lake, "SELECT DISTINCT rank FROM critical_path ORDER BY 1"), ranks);
            assert_eq!(sandbox.rows_in(lake, BOTH_USEFUL_AND_WAITING), "0");
        }
    }
}

#[test]
fn two_series_of_polls_that_end_together_keep_their_time_and_a_warning_gives_its_share() {
    let mut prv = Prv::new(1, &[]);
    prv.timed(0, (1000, 10), &[], TEST, 3).before_call(0, 900, FIRST_FAILURE).before_call(0, 800, "50000300:0");
    let sandbox = prv.before_call(0, 0, "50000301:100:50000300:4:50000305:300:50000304:5").ingested();
    assert_eq!(sandbox.rows("SELECT failed_polls, polling_ns, missed_ns FROM mpi_events"), "9,800,400");
    sandbox.run(&["efficiency"]).says(0, &["40% of the useful time lies inside failed polls"]);
}

#[test]
fn the_share_of_the_path_is_unknown_where_most_messages_lack_an_end() {
    for (unpaired, shares) in [(0, "1,1 0,0"), (2, "1, 0,")] {
        let mut prv = Prv::new(2, &[]);
        prv.timed(0, (50, 350), &[], RECV, 2).timed(1, (400, 0), &[], SEND, 3).message(1, 0, 1, 8);
        let arrivals_outside_calls = "3:0:1:2:1:400:400:0:1:1:1:20:20:8:7\n".repeat(unpaired);
        let sandbox = Sandbox::new();
        prv.save(&sandbox, "t");
        sandbox.write("t.prv", prv.text() + &arrivals_outside_calls);
        sandbox.ok(&["ingest", "t.prv"]);
        assert_eq!(sandbox.columns(&["hotspots", "--by", "rank"], "rank critical_path_share"), shares);
    }
}

#[test]
fn of_the_time_in_polls_only_what_must_lie_in_the_last_burst_counts() {
    // The series begins 310 ns before that burst, which lasts 390 ns.
    for (missed_ns, expected) in [(300, "0"), (400, "90"), (9000, "390")] {
        let mut prv = Prv::new(1, &[]);
        prv.timed(0, (400, 10), &[], ISEND, 2).before_call(0, 300, FIRST_FAILURE);
        prv.timed(0, (390, 10), &[], TEST, 3).before_call(0, 0, &format!("50000305:{missed_ns}:50000304:9"));
        assert_eq!(prv.ingested().rows("SELECT sum(missed_ns) FROM mpi_events"), expected);
    }
}

#[test]
#[ignore = "needs MPI"]
fn a_recorded_rank_waits_where_it_spins_or_sleeps_and_not_where_it_computes() {
    let rig = Mpi::Mpich.with("polls");
    for mode in ["spin", "sleep", "compute"] {
        rig.record(&format!("--trace --lake {mode} -- MPIEXEC -n 2 ./polls {mode}")).says(0, &[]);
        assert_eq!(rig.rows_in(mode, BOTH_USEFUL_AND_WAITING), "0", "{mode}");
    }
    // Shares of the polling bursts, which do not depend on how long those take on a busy machine.
    let share = "SELECT coalesce((SELECT sum(polled_ns) FROM wait_states), 0)::DOUBLE / sum(duration_ns) > 0.25
                 FROM bursts WHERE failed_polls > 0";
    assert_eq!(["spin", "sleep", "compute"].map(|mode| rig.rows_in(mode, share)), ["true", "true", "false"]);
    let busiest =
        "SELECT rank FROM critical_path JOIN bursts USING (run, rank, thread, seq) WHERE prev_call = 'MPI_Barrier'
                   GROUP BY rank ORDER BY sum(critical_path.end_ns - critical_path.begin_ns) DESC LIMIT 1";
    assert_eq!(rig.rows_in("sleep", busiest), "0");
}

#[test]
fn polling_does_not_reach_back_past_another_call() {
    for (failures, expected) in [(1, ""), (9, "late_sender,1,1,555,145,145")] {
        let mut prv = Prv::new(2, &[]);
        prv.timed(0, (700, 10), &[], SEND, 1).timed(1, (400, 10), &[], ISEND, 2).before_call(1, 300, FIRST_FAILURE);
        prv.timed(1, (390, 10), &[], TEST, 3).idle(1, 195).before_call(1, 0, &format!("50000304:{failures}"));
        prv.message(0, 1, 1, 8);
        assert_eq!(prv.ingested().rows(WAITS), expected);
    }
}

#[test]
fn in_otf2_a_poll_has_failed_if_it_completed_nothing() {
    let mut prv = Prv::new(2, &[]);
    prv.timed(0, (300, 10), &[], SEND, 1).burst(1, &[], IRECV, 2);
    (0..3).for_each(|_| _ = prv.burst(1, &[], TEST, 3));
    let sandbox = prv.message(0, 1, 1, 8).ingested();
    assert_eq!(sandbox.rows(WAITS), "");
    sandbox.ok(&["export", "-o", "t.otf2"]);
    sandbox.ok(&["ingest", "t.otf2", "--lake", "otf2"]);
    assert_eq!(sandbox.rows_in("otf2", WAITS), "late_sender,1,1,210,10,10");
    assert_eq!(sandbox.rows_in("otf2", "SELECT DISTINCT rank FROM critical_path"), "1");
}

#[test]
fn a_probe_waits_for_the_message_that_the_next_call_receives() {
    let mut prv = Prv::new(2, &[]);
    prv.timed(0, (700, 10), &[], SEND, 1).timed(1, (100, 650), &[], PROBE, 2).timed(1, (5, 10), &[], RECV, 3);
    assert_eq!(prv.message(0, 1, 1, 8).ingested().rows(WAITS), "late_sender,1,0,100,600,0");
}

#[test]
fn a_rank_without_payload_neither_waits_nor_is_waited_for() {
    let mut prv = Prv::new(4, &[]);
    for (rank, (enter_ns, bytes)) in [(10, 0), (20, 8), (50, 8), (90, 0)].into_iter().enumerate() {
        prv.timed(rank, (enter_ns, 100 - enter_ns), &[], ALLREDUCE, 1);
        prv.before_call(rank, 0, &format!("50100001:{bytes}:50100002:{bytes}"));
    }
    assert_eq!(prv.ingested().rows(WAITS), "wait_at_nxn,1,0,20,30,0");
}

/// A master computes until 100, and forks. The worker holds a lock until 160 and ends at 300, the master at 200.
fn hybrid() -> Sandbox {
    let records = "1:0:1:1:1:0:100:1 2:0:1:1:1:100:P:3
        2:0:1:1:1:105:F:1 1:0:1:1:1:105:130:1 2:0:1:1:1:130:L:3 2:0:1:1:1:165:L:0 1:0:1:1:1:165:200:1 2:0:1:1:1:200:F:0
        2:0:1:1:1:305:P:0 1:0:1:1:1:305:400:1 2:0:1:1:1:400:50000002:10:50100004:1 2:0:1:1:1:500:50000002:0
        2:0:1:1:2:110:F:1 1:0:1:1:2:110:120:1 2:0:1:1:2:120:L:3 2:0:1:1:2:121:L:0 1:0:1:1:2:121:160:1
        2:0:1:1:2:160:L:5 2:0:1:1:2:161:L:0 1:0:1:1:2:161:300:1 2:0:1:1:2:300:F:0";
    let sandbox = Sandbox::new();
    by_hand(&sandbox, 2, &records.replace('P', "60000001").replace('F', "60000018").replace('L', "60000007"));
    sandbox.ok(&["ingest", "t.prv"]);
    sandbox
}

#[test]
fn threads_wait_for_work_for_locks_and_for_each_other() {
    let sandbox = hybrid();
    assert_eq!(
        sandbox.rows("SELECT kind, thread, begin_ns, wait_ns, cause_thread FROM wait_states ORDER BY begin_ns"),
        "idle_worker,1,0,100,0 wait_for_omp_lock,0,130,30,1 wait_at_omp_barrier,0,200,100,1 idle_worker,1,300,200,0"
    );
    assert_eq!(
        sandbox.rows("SELECT thread, sum(end_ns - begin_ns) FROM critical_path GROUP BY 1 ORDER BY 1"),
        "0,300 1,200"
    );
    let factors = sandbox.columns(&["efficiency"], "parallel_efficiency mpi_efficiency openmp_efficiency");
    assert_eq!(factors, "0.443,0.8,0.5538");
}

#[test]
fn the_critical_path_goes_through_whoever_was_late() {
    let mut prv = Prv::new(2, &[]);
    prv.timed(0, (300, 10), &[], ALLREDUCE, 1).timed(1, (100, 210), &[], ALLREDUCE, 1);
    prv.timed(0, (50, 400), &[], RECV, 2).timed(1, (400, 5), &[], SEND, 3).message(1, 0, 1, 8);
    let sandbox = prv.ingested();
    assert_eq!(sandbox.rows(PATH), "0,0,0,0,300 1,0,,300,310 1,0,1,310,710 0,0,,710,760");
    assert_eq!(sandbox.columns(&["hotspots", "--by", "rank"], "rank critical_path_share"), "1,0.5263 0,0.3947");
    // Without a network the run takes 700 of its 760 ns, of which the busier rank computes for 500.
    assert_eq!(sandbox.columns(&["efficiency"], SPLIT), "0.7143,0.9211");
}

#[test]
fn the_path_leaves_a_call_that_mpi_held_although_it_need_not_wait() {
    const REDUCE: u64 = 9;
    for call in [REDUCE, FINALIZE] {
        let mut prv = Prv::new(3, &[]);
        prv.timed(0, (10, 900), &[], call, 1).timed(1, (10, 990), &[], call, 1).timed(2, (900, 10), &[], call, 1);
        let sandbox = prv.before_call(0, 0, "50100003:1").ingested();
        assert_eq!(sandbox.rows(PATH), "2,0,0,0,900 1,0,,900,1000");
        assert!(sandbox.ok(&["waits"]).out.contains("Not analysed"));
    }
}

#[test]
fn a_rank_that_comes_late_to_init_is_no_fault_of_the_network() {
    let mut prv = Prv::new(2, &[]);
    prv.timed(0, (500, 0), &[], INIT, 1).timed(1, (0, 500), &[], INIT, 1);
    prv.timed(0, (0, 500), &[], ALLREDUCE, 2).timed(1, (500, 0), &[], ALLREDUCE, 2);
    assert_eq!(prv.ingested().columns(&["efficiency"], SPLIT), "0.5,1");
}

#[test]
fn on_an_ideal_network_only_a_large_message_waits_for_its_receive() {
    for (bytes, expected) in [(8, "1,0.5"), (1 << 20, "0.5556,0.9")] {
        let mut prv = Prv::new(2, &[]);
        prv.timed(0, (100, 500), &[], SEND, 1).timed(1, (500, 100), &[], RECV, 2).message(0, 1, 1, bytes);
        assert_eq!(prv.timed(0, (400, 0), &[], FINALIZE, 3).ingested().columns(&["efficiency"], SPLIT), expected);
    }
}

/// A message's work before the send, and the receiver's polls: the work before each, and how long each fails.
type Polled = (u64, Vec<(u64, u64)>);

/// With `are_calls`, each failed poll is a call, as in OTF2. Otherwise they are marked, and take idle time.
fn polled(messages: &[Polled], are_calls: bool) -> Prv {
    let mut prv = Prv::new(2, &[]);
    for (work_ns, polls) in messages {
        let polling_ns: u64 = polls.iter().map(|(work_ns, poll_ns)| work_ns + poll_ns).sum();
        let send_ns = 1 + work_ns % polling_ns;
        prv.timed(0, (send_ns, 1), &[], SEND, 1).timed(1, (1, 1), &[], IRECV, 2);
        if are_calls {
            polls.iter().for_each(|&poll| _ = prv.timed(1, poll, &[], TEST, 3));
            prv.timed(1, (2, 1), &[], TEST, 3);
        } else {
            prv.timed(1, (polling_ns + 2, 1), &[], TEST, 3).idle(1, polls.iter().map(|poll| poll.1).sum());
            prv.before_call(1, polling_ns + 2 - polls[0].0, FIRST_FAILURE);
            prv.before_call(1, 0, &format!("50000304:{}", polls.len()));
        }
        prv.message(0, 1, 1, 8);
        prv.timed(0, (polling_ns + 5 - send_ns, 1), &[], ALLREDUCE, 4).timed(1, (1, 1), &[], ALLREDUCE, 4);
    }
    prv
}

proptest! {
    #![proptest_config(seeded(3))]
    #[test]
    fn no_nanosecond_is_both_useful_and_waiting(
        random in prop::collection::vec((0..5000u64, prop::collection::vec((1..500u64, 1..500u64), 1..6)), 1..8),
    ) {
        // One message is surely late.
        let messages = [random, vec![(900, vec![(5, 300); 4])]].concat();
        let marked = polled(&messages, false).ingested();
        let as_calls = polled(&messages, true).ingested();
        as_calls.ok(&["export", "-o", "t.otf2"]);
        as_calls.ok(&["ingest", "t.otf2", "--lake", "otf2"]);
        for (sandbox, lake) in [(&marked, "lake"), (&as_calls, "otf2")] {
            prop_assert_eq!(sandbox.rows_in(lake, BOTH_USEFUL_AND_WAITING), "0");
            prop_assert_eq!(sandbox.rows_in(lake, "SELECT sum(polled_ns) > 800 FROM wait_states"), "true");
        }
    }
}

proptest! {
    #![proptest_config(seeded(6))]
    #[test]
    fn the_critical_path_has_no_gap_and_is_as_long_as_the_run(steps in steps()) {
        let query = "SELECT bool_and(begin_ns = coalesce(before_ns, 0) AND end_ns > begin_ns), max(end_ns) = (SELECT duration_ns FROM runs)
                     FROM (SELECT *, lag(end_ns) OVER (ORDER BY begin_ns) AS before_ns FROM critical_path)";
        prop_assert_eq!(program(&steps, &[], &[]).ingested().rows(query), "true,true");
    }
}
