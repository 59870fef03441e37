//! The waits in collectives, in whole traces and in those that were cut or killed.

use proptest::prelude::*;

use crate::sandbox::{Sandbox, seeded};

const BCAST: u64 = 7;
const BARRIER: u64 = 8;
const REDUCE: u64 = 9;
const ALLREDUCE: u64 = 10;
const ALLTOALLV: u64 = 12;
const SCAN: u64 = 30;
const RANKS: usize = 4;
/// By their ids, from 1.
const COMMUNICATORS: [&[usize]; 3] = [&[0, 1, 2, 3], &[0, 2], &[3, 1]];
const WAITS: &str = "SELECT w.rank, enter_ns, exit_ns, w.kind, wait_ns, cause_rank FROM wait_states AS w
                     JOIN mpi_events USING (run, rank, thread, seq)";

/// One rank's call, with the events of its entry.
struct Call {
    rank: usize,
    enter_ns: u64,
    exit_ns: u64,
    entry: String,
}

/// An operation, its communicator's place, its root's position, and each rank's work before it.
type Step = (u64, usize, usize, [u64; RANKS]);

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let operation = prop::sample::select(vec![BCAST, BARRIER, REDUCE, ALLREDUCE, ALLTOALLV, SCAN]);
    let communicator = prop::sample::select(vec![0, 0, 0, 1, 2]);
    prop::collection::vec((operation, communicator, 0..2usize, prop::array::uniform4(1..500u64)), 20..50)
}

/// Runs the steps on exact clocks. A call returns as soon as those that it needs have entered.
fn run(steps: &[Step]) -> Vec<Call> {
    let mut now = [0; RANKS];
    let mut calls = Vec::new();
    for &(operation, communicator, root, work) in steps {
        let members = COMMUNICATORS[communicator];
        let enters: Vec<u64> = members.iter().map(|&rank| now[rank] + 10 * work[rank] + rank as u64).collect();
        for (position, &rank) in members.iter().enumerate() {
            let needed = match operation {
                BCAST => &enters[root..=root],
                REDUCE if position != root => &[],
                SCAN => &enters[..position],
                _ => &enters,
            };
            let enter_ns = enters[position];
            now[rank] = needed.iter().fold(enter_ns, |last, &enter| last.max(enter)) + 5;
            let flag = if position == root && matches!(operation, BCAST | REDUCE) { ":50100003:1" } else { "" };
            let entry = format!("{operation}:50100001:8:50100002:8:50100004:{}{flag}", communicator + 1);
            calls.push(Call { rank, enter_ns, exit_ns: now[rank], entry });
        }
    }
    calls
}

/// The events between two times. Paraver's cutter also signs the trace, and ends the calls that are open.
fn trace(calls: &[Call], from_ns: u64, to_ns: u64, by_cutter: bool) -> String {
    let mut text = format!("#Paraver (01/01/2026 at 00:00):{to_ns}_ns:0:1:4(1:1,1:1,1:1,1:1),3\n");
    for (members, id) in COMMUNICATORS.iter().zip(1..) {
        let tasks: String = members.iter().map(|rank| format!(":{}", rank + 1)).collect();
        text += &format!("c:1:{id}:{}{tasks}\n", members.len());
    }
    if by_cutter {
        text += "#CUTTER\n";
    }
    text += &format!("1:0:1:1:1:{from_ns}:{from_ns}:1\n");
    for call in calls.iter().filter(|call| call.exit_ns >= from_ns && call.enter_ns <= to_ns) {
        let place = format!("2:0:1:{}:1", call.rank + 1);
        if call.enter_ns >= from_ns {
            text += &format!("{place}:{}:50000002:{}\n", call.enter_ns, call.entry);
        }
        if call.exit_ns <= to_ns || by_cutter {
            text += &format!("{place}:{}:50000002:0\n", call.exit_ns.min(to_ns));
        }
    }
    text
}

proptest! {
    #![proptest_config(seeded(16))]
    #[test]
    fn a_cut_keeps_the_waits_inside_it_and_moves_no_clock(
        steps in steps(),
        percents in (0..100u64, 0..100u64),
        by_cutter in any::<bool>(),
    ) {
        let calls = run(&steps);
        let end_ns = calls.iter().map(|call| call.exit_ns).max().unwrap() + 1;
        let (from_ns, to_ns) = (end_ns * percents.0.min(percents.1) / 100, end_ns * (percents.0.max(percents.1) + 1) / 100);
        let sandbox = Sandbox::new();
        sandbox.write("whole.prv", trace(&calls, 0, end_ns, false));
        sandbox.write("cut.prv", trace(&calls, from_ns, to_ns, by_cutter));
        sandbox.ok(&["ingest", "whole.prv"]);
        sandbox.ok(&["ingest", "cut.prv", "--lake", "cut"]);
        let inside = format!("{WAITS} WHERE enter_ns >= {from_ns} AND exit_ns < {to_ns}");
        prop_assert_eq!(sandbox.set("cut", &inside), sandbox.set("lake", &inside));
        prop_assert_eq!(sandbox.rows_in("cut", "SELECT max(abs(offset_ns)) FROM clock_offsets"), "0");
    }
}

/// Ingests two ranks' events, each given as `task:time:events`, and gives their waits and the warnings.
fn waits_of(events: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    let line = |event: &str| event.split_once(':').map(|(task, rest)| format!("2:0:1:{task}:1:{rest}\n")).unwrap();
    let lines: String = events.split_whitespace().map(line).collect();
    let lines =
        lines.replace('P', "50000001").replace('C', "50000002").replace('O', "50000003").replace('W', "50100004:1");
    sandbox.write(
        "t.prv",
        format!("#Paraver (01/01/26 at 00:00):1_ns:0:1:2(1:1,1:1),2\nc:1:1:2:1:2\nc:1:2:2:1:2\n{lines}"),
    );
    sandbox.write("t.pcf", "EVENT_TYPE\n9 50000002 MPI\nVALUES\n900 MPI_Allreduce_c\n");
    sandbox.ok(&["ingest", "t.prv"]);
    let query = "SELECT rank, seq, kind, wait_ns FROM wait_states ORDER BY rank, seq";
    let outcome = sandbox.ok(&["sql", "--format", "csv", query]);
    (outcome.out.lines().skip(1).collect::<Vec<_>>().join(" "), outcome.err)
}

#[test]
fn a_non_blocking_collective_waits_in_the_call_that_completes_it() {
    let (waits, _) = waits_of("1:10:C:155:W 1:11:C:0 1:30:P:5 1:105:P:0  2:100:C:155:W 2:101:C:0 2:102:P:5 2:105:P:0");
    assert_eq!(waits, "0,1,wait_at_nxn,70");
}

#[test]
fn a_completion_that_may_be_another_requests_is_not_guessed() {
    let (waits, said) = waits_of(
        "1:5:P:4 1:6:P:0 1:10:C:155:W 1:11:C:0 1:30:P:5 1:105:P:0 1:106:P:5 1:107:P:0
         2:100:C:155:W 2:101:C:0 2:102:P:5 2:105:P:0",
    );
    assert_eq!(waits, "");
    assert!(
        said.contains("1 collective calls are left out, because the trace does not show which call completes"),
        "{said}"
    );
}

#[test]
fn the_form_for_large_counts_meets_the_plain_one() {
    assert_eq!(waits_of("1:10:C:900:W 1:50:C:0  2:40:C:10:W 2:50:C:0").0, "0,0,wait_at_nxn,30");
}

#[test]
fn a_killed_run_keeps_its_whole_collectives_and_counts_the_rest() {
    let (waits, said) =
        waits_of("1:0:O:31 1:1:O:0 1:10:C:8:W 1:50:C:0 1:60:C:8:W  2:0:O:31 2:1:O:0 2:40:C:8:W 2:50:C:0");
    assert_eq!(waits, "0,1,wait_at_barrier,30");
    assert!(said.contains("1 collective calls are left out, because the trace ends before every member"), "{said}");
}

#[test]
fn a_member_that_finalized_with_fewer_calls_spoils_their_pairing() {
    let (waits, said) = waits_of("1:10:C:8:W 1:50:C:0 1:60:C:8:W 1:95:C:0  2:90:C:8:W 2:95:C:0 2:96:O:32 2:97:O:0");
    assert_eq!(waits, "");
    assert!(
        said.contains(
            "3 collective calls are left out, because the members of their communicator made different numbers"
        ),
        "{said}"
    );
}

#[test]
fn a_clock_that_is_off_does_not_shift_the_broadcasts_of_a_trace_that_begins_late() {
    let mut events = "1:100:C:8:W 1:101:C:0 2:50:C:8:W 2:51:C:0".to_owned();
    let mut calls = Vec::new();
    for start_ns in (1..=12).map(|step| step * 1000) {
        let bcast = "7:50100001:8:50100002:8:50100004:2";
        events += &format!(" 1:{}:C:{bcast}:50100003:1 1:{}:C:0", start_ns + 700, start_ns + 720);
        events += &format!(" 2:{}:C:{bcast} 2:{}:C:0", start_ns + 50, start_ns + 670);
        calls.push(format!("1,{},late_broadcast,601", start_ns / 1000));
    }
    let (waits, _) = waits_of(&events);
    assert!(waits.ends_with(&calls.join(" ")), "{waits}");
}

#[test]
fn a_wait_for_a_null_request_or_one_that_a_waitall_left_is_not_taken_for_a_collectives() {
    for before in ["", "1:1:P:4 1:2:P:0 1:3:P:4 1:4:P:0 1:5:P:6 1:6:P:0"] {
        let (waits, said) = waits_of(&format!(
            "{before} 1:10:C:155:W 1:11:C:0 1:20:P:5 1:25:P:0 1:30:P:5 1:105:P:0
             2:100:C:155:W 2:101:C:0 2:102:P:5 2:105:P:0"
        ));
        assert_eq!(waits, "");
        assert!(said.contains("the trace does not show which call completes"), "{said}");
    }
}
