//! The samples of Extrae, and the figures that follow from counters.

use crate::samples::hotspots;
use crate::sandbox::Sandbox;

const LABELS: &str = "EVENT_TYPE\n0 30000000 Sampled functions\nVALUES\n1 Unresolved\n3 so..ve [solve(int)]\n4 <b>'pack\n5 poll\n\n\
                      EVENT_TYPE\n0 30000100 Sampled lines\nVALUES\n3 12 (cg.c, app)\n4 40 (halo.c, app)\n\n\
                      EVENT_TYPE\n7 42000046 PAPI_BR_MSP [a]\n7 42000055 PAPI_BR_INS [b]\n7 42000102 PAPI_FP_OPS [c]\n7 42000008 PAPI_L3_TCM [d]\n";
const MS: i64 = 1_000_000;

fn ingested(lines: &[String]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("t.prv", lines.join("\n") + "\n");
    sandbox.write("t.pcf", LABELS);
    sandbox.ok(&["ingest", "t.prv"]);
    sandbox
}

/// One rank with twenty steps, sampled each millisecond: 30 ms in `solve`, a call, 10 ms mostly in `pack`, and a long call.
fn sandbox() -> Sandbox {
    let mut lines = vec![format!("#Paraver (01/01/2026 at 00:00):{}_ns:1(1):1:1(1:1)", 2000 * MS)];
    for step in 0..20 {
        let at = |ms: i64| (100 * step + ms) * MS;
        let mut event =
            |ms: i64, offset: i64, events: &str| lines.push(format!("2:1:1:1:1:{}:{events}", at(ms) + offset));
        let counts = |scale: i64| {
            format!("42000046:{}:42000055:{}:42000102:{}:42000008:{scale}", scale, 50 * scale, 640 * scale)
        };
        (0..30).for_each(|ms| event(ms, MS / 2, "30000000:3:30000100:3"));
        event(30, 0, &format!("50000002:8:{}", counts(1000)));
        event(30, MS / 2, "30000000:5");
        event(31, 0, &format!("50000002:0:{}", counts(1)));
        (31..41).for_each(|ms| event(ms, MS / 2, if ms < 40 { "30000000:4:30000100:4" } else { "30000000:1" }));
        event(41, 0, &format!("50000002:10:{}", counts(500)));
        event(100, 0, &format!("50000002:0:{}", counts(1)));
        lines.extend([(0, 30), (31, 41)].map(|(from, to)| format!("1:1:1:1:1:{}:{}:1", at(from), at(to))));
    }
    ingested(&lines)
}

#[test]
fn a_sample_of_extrae_has_its_burst_its_line_and_the_time_that_it_stands_for() {
    let query = "SELECT function, file, line, count(*), count(DISTINCT seq), sum(weight) / 1000000 FROM samples GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1";
    assert_eq!(
        sandbox().rows(query),
        "solve,cg.c,12,600,20,600 <b>'pack,halo.c,40,180,20,180 [unresolved],,,20,20,20 poll,,,20,0,20"
    );
}

#[test]
fn only_a_function_that_has_its_bursts_to_itself_gets_their_counters() {
    let sandbox = sandbox();
    let rows = hotspots(&sandbox, "--by function");
    let figures = ["time_share", "papi_br_msp_total", "branch_miss_ratio", "gflops", "flops_per_byte", "l1_miss_ratio"];
    let rounded = |row: usize| figures.map(|name| rows[row][name].as_f64().map(|value| (value * 1e4).round() / 1e4));
    assert_eq!(rounded(0), [Some(0.75), Some(20_000.0), Some(0.02), Some(0.0213), Some(10.0), None]);
    assert_eq!(rounded(1), [Some(0.225), None, None, None, None, None]);
    assert_eq!(rows[2]["too_few_samples"], "time");
    let sites = hotspots(&sandbox, "");
    assert!(sites.iter().any(|site| site["top_functions"] == "<b>'pack 90%, [unresolved] 10%"));
    assert_eq!(sites[0]["branch_miss_ratio"], 0.02);
    assert_eq!(hotspots(&sandbox, "--by line --from 30ms --to 100ms")[0]["line"], 40);

    sandbox.ok(&["report", "-o", "page.html"]);
    let page = sandbox.read("page.html");
    assert!(page.contains("function solve has the most time: 75%") && page.contains("branch miss ratio 0.020"));
    assert!(!page.contains("<b>'pack"));
}

/// Two ranks that meet in a barrier. Both spend 50 ms of each step in `solve`, and then rank 0 alone 40 ms in `pack`.
fn uneven(sampled_ranks: usize) -> Sandbox {
    let mut lines = vec![format!("#Paraver (01/01/2026 at 00:00):{}_ns:1(2):1:2(1:1,1:1),1\nc:1:1:2:1:2", 1000 * MS)];
    for step in 0..10 {
        for (rank, length_ms) in [(1, 90), (2, 50)] {
            let at = |ms: i64| (100 * step + ms) * MS;
            let thread = format!("{rank}:1:{rank}:1");
            lines.push(format!("1:{thread}:{}:{}:1", at(0), at(length_ms)));
            for ms in (0..length_ms).filter(|_| rank <= sampled_ranks) {
                lines.push(format!("2:{thread}:{}:30000000:{}", at(ms) + MS / 2, if ms < 50 { 3 } else { 4 }));
            }
            lines.push(format!("2:{thread}:{}:50000002:8:50100004:1", at(length_ms)));
            lines.push(format!("2:{thread}:{}:50000002:0", at(100)));
        }
    }
    ingested(&lines)
}

#[test]
fn the_report_names_the_function_behind_an_imbalance() {
    let (page, _) = crate::report::page(&uneven(2), &[]);
    assert!(page.contains("function solve has the most time: 71%"));
    assert!(page.contains("pack: the mean rank has only 50%"));
}

#[test]
fn a_rank_without_samples_does_not_pass_for_one_without_work() {
    let figures = |sampled_ranks| {
        let solve = &hotspots(&uneven(sampled_ranks), "--by function")[0];
        ["balance", "thread_balance", "critical_path_share"].map(|name| solve[name].as_f64())
    };
    assert_eq!(figures(2), [Some(1.0), Some(1.0), Some(0.5)]);
    assert_eq!(figures(1), [None; 3]);
}
