//! What the page holds. `tests/browser` opens it.

use serde_json::Value;

use crate::prv::*;
use crate::sandbox::{Sandbox, sample};

/// The page, and the data that its charts are drawn from.
pub fn page(sandbox: &Sandbox, args: &[&str]) -> (String, Value) {
    sandbox.ok(&[&["report", "-o", "report.html", "--force"], args].concat());
    let html = sandbox.read("report.html");
    let data = html.split_once(r#"type="application/json">"#).unwrap().1.split_once("</script>").unwrap().0;
    let data = serde_json::from_str(data).unwrap();
    (html, data)
}

fn sum(rows: &Value, column: &str) -> String {
    rows.as_array().unwrap().iter().map(|row| row[column].as_f64().unwrap()).sum::<f64>().to_string()
}

#[test]
fn the_page_agrees_with_the_tables() {
    let sandbox = Sandbox::merged();
    let (html, data) = page(&sandbox, &[]);
    assert!(html.find("Verdict: ") < html.find("<h2>"));
    assert_eq!(
        sum(&data["traffic"]["cells"], "bytes"),
        sandbox.rows("SELECT sum(bytes) FROM messages WHERE run = 'run1'")
    );
    assert_eq!(
        sum(&data["behaviour"]["waits"]["by_rank"], "wait_ns"),
        sandbox.rows("SELECT sum(wait_ns) FROM wait_states WHERE run = 'run1'")
    );
    let name = |place: &Value| data["counters"][place.as_u64().unwrap() as usize]["column"].as_str().unwrap();
    let pair = |row: &str, column: &str| {
        let pairs = data["correlation"]["pairs"].as_array().unwrap();
        pairs.iter().find(|pair| name(&pair["row"]) == row && name(&pair["column"]) == column).unwrap()
    };
    assert_eq!(
        [&pair("sw_stores", "sw_loads")["needs_merge"], &pair("sw_cmps", "sw_loads")["needs_merge"]],
        [true, false]
    );
    let by_hand = "SELECT round(corr(sw_stores, sw_loads), 4) FROM merged
                   WHERE origin = 'matched' AND prev_call IS NOT NULL AND next_call IS NOT NULL AND useful_ns > 0";
    assert_eq!(pair("sw_stores", "sw_loads")["count"].as_f64(), sandbox.rows(by_hand).parse().ok());
    sandbox.refuses(&["report", "-o", "report.html"], "--force");
}

#[test]
fn a_section_with_no_data_says_why() {
    let sandbox = Sandbox::new();
    Prv::new(1, &[]).burst(0, &[], SEND, 1).save(&sandbox, "bare");
    sandbox.ok(&["ingest", "bare.prv"]);
    let (html, _) = page(&sandbox, &[]);
    let reasons = html.split("Nothing to show: ").skip(1).map(|rest| rest.split_once(".</p>").unwrap().0);
    insta::assert_snapshot!(reasons.collect::<Vec<_>>().join("\n"));
}

#[test]
fn a_run_that_the_merge_left_out_is_named() {
    let sandbox = Sandbox::new();
    for (run, counter) in [("x", "A"), ("y", "B"), ("z", "C")] {
        Prv::new(1, &[counter]).burst(0, &[1], SEND, 1).save(&sandbox, run);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv", "z.prv", "--exclude", "z"]);
    assert!(page(&sandbox, &[]).0.contains("Left out of the merge: z."));
}

#[test]
fn a_run_that_lacks_the_window_is_named_and_the_others_stay() {
    let sandbox = Sandbox::new();
    for (run, steps) in [("x", 30), ("y", 30), ("z", 26)] {
        let mut prv = Prv::new(1, &[&run.to_uppercase()]);
        (0..steps).for_each(|_| _ = prv.burst(0, &[5], ALLREDUCE, 1));
        prv.save(&sandbox, run);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv", "z.prv"]);
    let (html, data) = page(&sandbox, &["--iterations", "27..29"]);
    let others = data["behaviour"]["efficiency"]["others"].as_array().unwrap();
    assert_eq!(others.iter().map(|row| row["run"].as_str()).collect::<Vec<_>>(), [Some("y")]);
    assert!(html.contains("z runs from 0 to") && html.contains("so it is left out"));
}

#[test]
fn a_stale_merge_is_not_pictured() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["merge", &sample(1)]);
    sandbox.ok(&["ingest", &sample(2)]);
    let (html, data) = page(&sandbox, &[]);
    assert!(html.contains("is stale: run2 was added") && data["is_merged"] == false);
    assert_eq!(page(&sandbox, &["--run", "run2"]).1["counters"].as_array().unwrap().len(), 4);
}

#[test]
fn many_ranks_are_grouped_and_lose_no_message() {
    let (sandbox, mut prv) = (Sandbox::new(), Prv::new(300, &["A"]));
    (0..300).for_each(|rank| _ = prv.burst(rank, &[5], SEND, 1));
    (0..300).for_each(|rank| _ = prv.message(rank, (rank + 1) % 300, 0, 8));
    prv.save(&sandbox, "wide");
    sandbox.ok(&["ingest", "wide.prv"]);
    let (_, data) = page(&sandbox, &[]);
    assert_eq!(
        (&data["timeline"]["layout"]["lanes"], &data["timeline"]["layout"]["is_exact"]),
        (&60.into(), &false.into())
    );
    assert_eq!(sum(&data["traffic"]["cells"], "messages"), "300");
}
