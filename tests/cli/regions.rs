//! The user's functions and OpenMP's regions, from a Paraver trace to the table and out again.

use serde_json::Value;

use crate::prv::by_hand;
use crate::sandbox::{Sandbox, project};

const LABELS: &str = "EVENT_TYPE\n7 42000001 A\n\nEVENT_TYPE\n0 60000019 F\n0 60000023 T\nVALUES\n1 main\n2 sol [solve(int)]\n3 work\n\n\
                      EVENT_TYPE\n0 60000119 L\nVALUES\n1 a.c:3 [a.c:3, app]\n2 b.c:7 [b.c:7, app]\n";

/// Records by hand, in which F is a user function, L its line, T a task and M a collective call.
fn ingested(threads: u32, records: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let types = [('F', "60000019"), ('L', "60000119"), ('T', "60000023"), ('M', "50000002")];
    by_hand(&sandbox, threads, &types.iter().fold(records.to_owned(), |text, (letter, id)| text.replace(*letter, id)));
    sandbox.write("t.pcf", LABELS);
    sandbox.ok(&["ingest", "t.prv"]);
    sandbox
}

const NESTED: &str = "1:0:1:1:1:0:40:1 2:0:1:1:1:0:F:1:L:1:A:0 2:0:1:1:1:10:F:2:L:2:A:100 2:0:1:1:1:40:M:8:A:300
                      2:0:1:1:1:50:M:0:A:7 1:0:1:1:1:50:100:1 2:0:1:1:1:60:F:0:A:100 2:0:1:1:1:70:F:9 2:0:1:1:1:80:F:0
                      2:0:1:1:1:100:F:0:A:400";

#[test]
fn functions_form_a_tree_with_their_counters_and_end_no_burst() {
    let sandbox = ingested(1, NESTED);
    assert_eq!(
        sandbox.rows(
            "SELECT name, file, line, depth, parent_seq, enter_ns, exit_ns, exclusive_ns, a FROM regions ORDER BY seq"
        ),
        "main,a.c,3,0,,0,100,40,907 solve(int),b.c,7,1,0,10,60,40,407 FUNCTION_9,,,1,0,70,80,10,"
    );
    assert_eq!(sandbox.rows("SELECT useful_ns, a FROM bursts ORDER BY seq"), "40,400 50,500");
}

#[test]
fn a_function_that_the_trace_never_leaves_has_no_exit_and_no_times() {
    let sandbox = ingested(1, "1:0:1:1:1:0:100:1 2:0:1:1:1:5:F:0 2:0:1:1:1:10:F:1 2:0:1:1:1:20:F:2 2:0:1:1:1:30:F:0");
    assert_eq!(sandbox.rows("SELECT name, exit_ns, exclusive_ns FROM regions ORDER BY seq"), "main,, solve(int),30,10");
}

#[test]
fn a_task_in_a_taskwait_is_computation_and_the_waiting_around_it_is_not() {
    let sandbox = ingested(
        1,
        "2:0:1:1:1:0:F:1 2:0:1:1:1:10:60000022:1 2:0:1:1:1:20:T:3 2:0:1:1:1:50:T:0 2:0:1:1:1:90:60000022:0 2:0:1:1:1:100:F:0",
    );
    assert_eq!(
        sandbox.rows("SELECT begin_ns, useful_ns, prev_call, next_call FROM bursts ORDER BY seq"),
        "0,10,,OMP_Taskwait 20,30,OMP_Task,OMP_Task 90,10,OMP_Taskwait,"
    );
    assert_eq!(sandbox.rows("SELECT kind, exclusive_ns FROM regions ORDER BY seq"), "function,20 task,30");
}

#[test]
fn nesting_past_the_limit_is_refused_by_name() {
    let sandbox = Sandbox::new();
    by_hand(&sandbox, 1, &(0..=1 << 16).map(|time| format!("2:0:1:1:1:{time}:60000019:1 ")).collect::<String>());
    sandbox.refuses(&["ingest", "t.prv"], "nest deeper than the limit of 65536 levels");
}

/// `main` calls `solve` again and again, which calls `work` twice.
fn repeating(times: u64) -> String {
    let round = |k: u64| {
        let events = [(0, 2), (1000, 3), (3000 + k % 7, 0), (4000, 3), (7000, 0), (9000 + k % 5, 0)];
        events
            .map(|(at, function)| format!("2:0:1:1:1:{}:F:{function}:A:{} ", 10_000 * k + at + 1, 5000 + k % 3))
            .concat()
    };
    format!("2:0:1:1:1:0:F:1 {} 2:0:1:1:1:{}:F:0", (0..times).map(round).collect::<String>(), 10_000 * times)
}

#[test]
fn a_pack_stores_a_repeated_subtree_once_and_rounds_within_its_tolerance() {
    let size = |sandbox: &Sandbox| {
        sandbox.ok(&["pack", "-o", "r.pack", "--tolerance", "1%"]);
        std::fs::metadata(sandbox.path("r.pack")).unwrap().len()
    };
    let sandbox = ingested(1, &repeating(3000));
    let (long, short) = (size(&sandbox), size(&ingested(1, &repeating(30))));
    assert!(long < 2 * short, "{long} bytes against {short}");
    sandbox.ok(&["ingest", "rounded=r.pack"]);
    let within = |value: &str| {
        let [exact, rounded] = ["x.", "r."].map(|table| value.replace('@', table));
        format!("bool_and(abs({rounded} - ({exact})) <= 0.01 * ({exact}))")
    };
    let query = format!(
        "SELECT count(*), {}, {}, {} FROM regions AS x JOIN regions AS r USING (seq, name, depth)
         WHERE x.run = 't' AND r.run = 'rounded' AND x.parent_seq IS NOT DISTINCT FROM r.parent_seq",
        within("@exit_ns - @enter_ns"),
        within("@exclusive_ns"),
        within("@a")
    );
    assert_eq!(sandbox.rows(&query), "9001,true,true,true");
}

#[test]
fn perfetto_gets_the_regions_and_a_track_id_that_is_no_other_tracks_or_process() {
    let sandbox = ingested(2, &format!("{NESTED} 1:0:1:1:2:0:10:1"));
    sandbox.ok(&["export", "-o", "t.json"]);
    let trace: Value = serde_json::from_str(&sandbox.read("t.json")).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let tracks = events.iter().filter(|event| event["name"] == "thread_name");
    let tracks: Vec<String> = tracks.map(|event| format!("{} {}", event["tid"], event["args"]["name"])).collect();
    assert_eq!(tracks, [r#"1 "thread 0""#, r#"3 "thread 1""#, r#"2 "thread 0 regions""#]);
    let solve = events.iter().find(|event| event["name"] == "solve(int)").unwrap();
    assert_eq!([&solve["tid"], &solve["dur"], &solve["args"]["a"]].map(Value::to_string), ["2", "0.05", "407"]);
}

#[test]
fn the_exit_of_a_function_that_began_before_the_trace_is_counted() {
    let sandbox = Sandbox::new();
    by_hand(&sandbox, 1, "1:0:1:1:1:0:100:1 2:0:1:1:1:80:60000019:0");
    let said = sandbox.ok(&["ingest", "t.prv"]).err;
    assert!(said.contains("1 exits of functions with no entry"), "{said}");
}

#[test]
fn a_function_that_outlasts_its_parent_keeps_its_exit_and_is_exported_inside_it() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ingest", &project("tests/data/crossing")]);
    let times = "SELECT name, depth, enter_ns, exit_ns, exclusive_ns FROM regions ORDER BY seq";
    let expected = "main,0,0,100,35 work,1,10,40,20 finish,2,30,55,25 work,1,60,70, lost,2,65,, next,1,80,90,10";
    assert_eq!(sandbox.rows(times), expected);
    sandbox.ok(&["pack", "-o", "r.pack"]);
    sandbox.ok(&["ingest", "r.pack", "--lake", "unpacked"]);
    assert_eq!(sandbox.rows_in("unpacked", times), expected);
    for (file, lake) in [("r.prv", "paraver"), ("r.otf2", "otf2")] {
        sandbox.ok(&["export", "-o", file, "--lake", "unpacked"]);
        sandbox.ok(&["ingest", file, "--lake", lake]);
        assert_eq!(sandbox.rows_in(lake, "SELECT exit_ns FROM regions WHERE seq IN (1, 2)"), "40 40");
    }
}
