//! A low memory limit changes no result, and what cannot keep to it is refused. The benchmark measures the memory itself.

use crate::prv::*;
use crate::sandbox::Sandbox;

/// Far less than the tables below take.
const LIMIT: [&str; 2] = ["--memory-limit", "16M"];
const STEPS: u64 = 10_000;

/// Two runs in which rank 0 waits for a message from rank 1 in every step.
pub fn merged_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, counters, work_ns) in [("x", ["A", "B"], 500), ("y", ["A", "C"], 400)] {
        let mut prv = Prv::new(2, &counters);
        for step in 0..STEPS {
            let values = [1000 + step * 7919 % 3000, 50 + step % 7];
            prv.timed(0, (100, work_ns + step % 9), &values, RECV, 1 + step % 3);
            prv.timed(1, (work_ns + step % 9, 100), &values, SEND, 4);
            prv.message(1, 0, step % 5, 8);
        }
        prv.save(&sandbox, name);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv"]);
    sandbox
}

#[test]
fn an_analysis_gives_the_same_under_a_low_limit() {
    let sandbox = merged_runs();
    let waited = sandbox.columns(&[&["waits", "--run", "x"][..], &LIMIT].concat(), "kind calls");
    assert_eq!(waited, format!("late_sender,{STEPS}"));
    for command in [&["waits"][..], &["hotspots"], &["efficiency"], &["validate"], &["diff", "x", "y"]] {
        let free = sandbox.ok(command);
        let limited = sandbox.ok(&[command, &LIMIT].concat());
        assert_eq!((limited.out, limited.err), (free.out, free.err), "{command:?}");
    }
    let refusal =
        sandbox.refuses(&["pack", "--run", "x", "-o", "x.pack", "--memory-limit", "1M"], "--memory-limit to ");
    let enough = refusal.trim_end().rsplit(' ').next().unwrap();
    sandbox.ok(&["pack", "--run", "x", "-o", "x.pack", "--memory-limit", enough]);
    sandbox.refuses(&["ingest", "z=x.pack", "--memory-limit", "1M"], &format!("--memory-limit to {enough}"));
}

#[test]
fn the_calls_of_one_thread_count_against_the_limit() {
    let mut prv = Prv::new(1, &[]);
    (0..6 * STEPS).for_each(|step| _ = prv.burst(0, &[], SEND, 1 + step % 3));
    let sandbox = prv.ingested();
    for command in [&["patterns"][..], &["hotspots", "--steady"]] {
        assert_eq!(sandbox.ok(&[command, &["--memory-limit", "64M"]].concat()).out, sandbox.ok(command).out);
        sandbox.refuses(&[command, &LIMIT].concat(), "--memory-limit");
    }
}

fn rows(sandbox: &Sandbox, query: &str, flags: &[&str]) -> String {
    sandbox.ok(&[&["sql", "--format", "csv", query], flags].concat()).out
}

#[test]
fn a_sort_and_every_kind_of_join_spill() {
    let sandbox = Prv::new(1, &["A"]).burst(0, &[1], SEND, 1).ingested();
    let limit = ["--memory-limit", "32M"];
    let side = |step: u32| format!("(SELECT value AS n, nullif(value * {step}, 6) AS key FROM range(150000))");
    for (kind, sums) in [
        ("INNER", "sum(a.n), sum(b.n)"),
        ("LEFT", "sum(a.n), sum(b.n)"),
        ("RIGHT", "sum(a.n), sum(b.n)"),
        ("FULL", "sum(a.n), sum(b.n)"),
        ("LEFT ANTI", "sum(a.n)"),
        ("RIGHT ANTI", "sum(b.n)"),
    ] {
        let tables = format!("{} AS a {kind} JOIN {} AS b ON a.key = b.key AND a.n + b.n > 99", side(2), side(3));
        let few = "(SELECT value FROM range(3))";
        let column = if kind == "RIGHT ANTI" { "b.n" } else { "a.n" };
        let query = format!("SELECT count(*), {sums} FROM {tables} WHERE coalesce({column} % 5, 0) IN {few}");
        assert_eq!(rows(&sandbox, &query, &limit), rows(&sandbox, &query, &[]), "{kind}");
    }
    let sorted = "SELECT value * 7919 % 300007 AS n, value::VARCHAR FROM range(300007) ORDER BY n";
    let numbers = rows(&sandbox, sorted, &LIMIT);
    let numbers = numbers.lines().skip(1).map(|line| line.split(',').next().unwrap().parse::<u32>().unwrap());
    assert!(numbers.eq(0..300_007));
}

#[test]
fn a_query_that_cannot_spill_names_the_flag() {
    let sandbox = Prv::new(1, &["A"]).burst(0, &[1], SEND, 1).ingested();
    for query in [
        "SELECT max(value + total) FROM (SELECT value, sum(value) OVER () AS total FROM range(3000000))",
        "SELECT median(value) FROM range(3000000)",
    ] {
        sandbox.refuses(&[&["sql", query][..], &LIMIT].concat(), "--memory-limit");
    }
}

#[test]
fn hot_spots_keep_each_of_many_counters_beside_its_site() {
    let names: Vec<String> = (0..230).map(|number| format!("C{number}")).collect();
    let mut prv = Prv::new(1, &names.iter().map(String::as_str).collect::<Vec<_>>());
    for site in [1, 3, 2, 1, 3, 2] {
        let values: Vec<u64> = (0..230).map(|number| site * site * (number + 1)).collect();
        prv.timed(0, (1000 * site, 10), &values, SEND, site);
    }
    let found = prv.ingested().columns(&["hotspots"], "useful_ns c0_per_1000 c150_per_1000 c229_per_1000");
    assert_eq!(found, "6000,3,453,690 4000,2,302,460 1000,1,151,230 1000,1,151,230");
}

#[test]
fn a_query_that_spills_needs_a_temporary_folder_and_leaves_nothing_in_it() {
    let mut sandbox = Prv::new(1, &["A"]).burst(0, &[1], SEND, 1).ingested();
    let temporary = sandbox.path("temporary");
    sandbox.variables.push(("TMPDIR".to_owned(), temporary.display().to_string()));
    let groups = "SELECT count(*) FROM (SELECT value % 400000, count(*) FROM range(800000) GROUP BY 1)";
    let limit = ["--memory-limit", "32M"];
    sandbox.refuses(&[&["sql", groups][..], &limit].concat(), "set TMPDIR");
    std::fs::create_dir(&temporary).unwrap();
    assert_eq!(rows(&sandbox, groups, &limit), "count(*)\n400000\n");
    assert!(sandbox.files("temporary").is_empty());
}
