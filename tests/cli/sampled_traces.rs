//! The samples of Extrae, and the figures that follow from counters.

use crate::samples::hotspots;
use crate::sandbox::Sandbox;

const LABELS: &str = "EVENT_TYPE\n0 30000000 Sampled functions\nVALUES\n1 Unresolved\n3 so..ve [solve(int)]\n4 <b>'pack\n5 poll\n\n\
                      EVENT_TYPE\n0 30000100 Sampled lines\nVALUES\n3 12 (cg.c, app)\n4 40 (halo.c, app)\n\n\
                      EVENT_TYPE\n7 42000046 PAPI_BR_MSP [a]\n7 42000055 PAPI_BR_INS [b]\n7 42000102 PAPI_FP_OPS [c]\n7 42000008 PAPI_L3_TCM [d]\n";
const MS: i64 = 1_000_000;

/// One rank with ten steps, sampled each millisecond: 30 ms in `solve`, a call, 10 ms mostly in `pack`, and a long call.
fn sandbox() -> Sandbox {
    let mut lines = vec![format!("#Paraver (01/01/2026 at 00:00):{}_ns:1(1):1:1(1:1)", 1000 * MS)];
    for step in 0..10 {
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
    let sandbox = Sandbox::new();
    sandbox.write("t.prv", lines.join("\n") + "\n");
    sandbox.write("t.pcf", LABELS);
    sandbox.ok(&["ingest", "t.prv"]);
    sandbox
}

#[test]
fn a_sample_of_extrae_has_its_burst_its_line_and_the_time_that_it_stands_for() {
    let query = "SELECT function, file, line, count(*), count(DISTINCT seq), sum(weight) / 1000000 FROM samples GROUP BY 1, 2, 3 ORDER BY 4 DESC, 1";
    assert_eq!(
        sandbox().rows(query),
        "solve,cg.c,12,300,10,300 <b>'pack,halo.c,40,90,10,90 [unresolved],,,10,10,10 poll,,,10,0,10"
    );
}

#[test]
fn only_a_function_that_has_its_bursts_to_itself_gets_their_counters() {
    let sandbox = sandbox();
    let rows = hotspots(&sandbox, "--by function");
    let figures = ["time_share", "papi_br_msp_total", "branch_miss_ratio", "gflops", "flops_per_byte", "l1_miss_ratio"];
    let rounded = |row: usize| figures.map(|name| rows[row][name].as_f64().map(|value| (value * 1e4).round() / 1e4));
    assert_eq!(rounded(0), [Some(0.75), Some(10_000.0), Some(0.02), Some(0.0213), Some(10.0), None]);
    assert_eq!(rounded(1), [Some(0.225), None, None, None, None, None]);
    assert_eq!(rows[2]["too_few_samples"], "time");
    let sites = hotspots(&sandbox, "");
    assert!(sites.iter().any(|site| site["top_functions"] == "<b>'pack 90%, [unresolved] 10%"));
    assert_eq!(sites[0]["branch_miss_ratio"], 0.02);
    assert_eq!(hotspots(&sandbox, "--by line --from 30ms --to 100ms")[0]["line"], 40);

    sandbox.ok(&["report", "-o", "page.html"]);
    let page = sandbox.read("page.html");
    assert!(page.contains("The function solve has the most time: 75%") && page.contains("branch miss ratio 0.020"));
    assert!(!page.contains("<b>'pack"));
}
