//! A disputed counter is marked wherever it is shown, and is no feature unless it is asked for.

use serde_json::{Value, json};

use crate::prv::*;
use crate::sandbox::Sandbox;

const COUNTERS: [&str; 3] = ["PAPI_TOT_INS", "PAPI_L1_DCM", "PAPI_L2_DCM"];
const WARNING: &str = "papi_l2_dcm is disputed: the runs disagree even in its sums";

/// Merges a base that has the instructions alone with two runs. The second counts so many times as much as the first.
fn merge(sandbox: &Sandbox, lake: &str, factors: [u64; 3]) {
    for (run, width, factors) in [("a", 1, [1; 3]), ("p", 3, [1; 3]), ("q", 3, factors)] {
        let mut prv = Prv::new(1, &COUNTERS[..width]);
        for burst in 0..40 {
            let counts = [9000 + 700 * (burst % 11), 50 + burst, 20 + burst % 7];
            let counts: Vec<u64> = counts.iter().zip(factors).map(|(count, factor)| count * factor).collect();
            prv.timed(0, (20_000 + 900 * (burst % 11), 10), &counts[..width], ALLREDUCE, 1);
        }
        prv.save(sandbox, run);
    }
    sandbox.ok(&["merge", "a.prv", "p.prv", "q.prv", "--lake", lake]);
}

fn disputed() -> Sandbox {
    let sandbox = Sandbox::new();
    merge(&sandbox, "lake", [1, 1, 3]);
    assert_eq!(sandbox.rows("SELECT disputed_counters FROM verdict"), "papi_l2_dcm");
    sandbox
}

/// The card of the folder `set`, and the warnings.
fn dataset(sandbox: &Sandbox, args: &[&str]) -> (Value, String) {
    let warnings = sandbox.ok(&[&["dataset", "-o", "set", "--force"], args].concat()).err;
    (serde_json::from_str(&sandbox.read("set/card.json")).unwrap(), warnings)
}

#[test]
fn a_query_is_told_if_and_only_if_it_reads_the_merged_values() {
    let sandbox = disputed();
    let is_told = |query: &str| sandbox.ok(&["sql", query]).err.contains(WARNING);
    for query in [
        "SELECT * FROM merged",
        "SELECT count(*) FROM merged WHERE papi_l2_dcm > 22",
        "SELECT (SELECT max(papi_l2_dcm) FROM consensus)",
        "SELECT avg(papi_l2_dcm_pki) FROM metrics",
        "CREATE VIEW mine AS SELECT papi_l2_dcm AS misses FROM merged; SELECT sum(misses) FROM mine",
    ] {
        assert!(is_told(query), "{query}");
    }
    for query in [
        "SELECT sum(papi_l1_dcm) FROM (SELECT * FROM merged)",
        "SELECT avg(papi_l1_dcm_pki) FROM metrics",
        "SELECT run, sum(papi_l2_dcm) FROM bursts GROUP BY run",
    ] {
        assert!(!is_told(query), "{query}");
    }
}

#[test]
fn info_validate_and_the_table_of_counters_mark_it() {
    let sandbox = disputed();
    assert_eq!(
        sandbox.rows("SELECT run, column_name FROM counters WHERE is_disputed ORDER BY 1"),
        "p,papi_l2_dcm q,papi_l2_dcm"
    );
    let info = sandbox.ok(&["info"]);
    assert!(info.out.contains("PAPI_L2_DCM (disputed)") && info.out.matches("(disputed)").count() == 1, "{}", info.out);
    assert_eq!(sandbox.ok(&["info", "merged"]).out.matches("It is disputed").count(), 1);
    assert!(info.err.contains(WARNING) && sandbox.ok(&["validate"]).err.contains(WARNING));

    sandbox.ok(&["merge", "--exclude", "q"]);
    assert_eq!(sandbox.rows("SELECT DISTINCT is_disputed FROM counters"), "false");
}

#[test]
fn every_export_of_the_merge_warns_and_a_trace_carries_the_mark() {
    let sandbox = disputed();
    for file in ["m.csv", "m.parquet", "m.json", "m.prv", "m.otf2"] {
        assert!(sandbox.ok(&["export", "-o", file]).err.contains(WARNING), "{file}");
    }
    assert!(sandbox.read("m.json").contains(r#""disputed":"papi_l2_dcm""#));
    for (file, lake) in [("m.prv", "paraver"), ("m.otf2", "otf2")] {
        sandbox.ok(&["ingest", file, "--lake", lake]);
        let marked = "SELECT column_name FROM counters WHERE description LIKE '%(disputed)'";
        assert_eq!(sandbox.rows_in(lake, marked), "papi_l2_dcm", "{file}");
    }
    assert!(!sandbox.ok(&["export", "-o", "p.csv", "--run", "p"]).err.contains("disputed"));
}

#[test]
fn it_is_no_feature_unless_it_is_asked_for() {
    let sandbox = disputed();
    merge(&sandbox, "calm", [1, 1, 1]);
    let (card, warnings) = dataset(&sandbox, &["--target", "useful_ns", "--lake", "calm", "lake"]);
    assert_eq!(card["features"], json!(["papi_tot_ins", "papi_l1_dcm_per_ins"]));
    let reason = "it is disputed in lake, where the runs disagree even in its sums";
    assert_eq!(card["left_out"][0], json!({"name": "papi_l2_dcm", "reason": reason}));
    assert!(!warnings.contains(WARNING), "{warnings}");

    let (card, warnings) =
        dataset(&sandbox, &["--target", "useful_ns", "--features", "PAPI_L2_DCM,papi_l1_dcm_per_ins"]);
    assert_eq!(card["features"], json!(["papi_l1_dcm_per_ins", "papi_l2_dcm_per_ins"]));
    assert_eq!(card["left_out"][0], json!({"name": "papi_tot_ins", "reason": "--features does not name it"}));
    assert_eq!(card["sources"][0]["disputed"], json!(["papi_l2_dcm"]));
    assert!(warnings.contains(WARNING), "{warnings}");

    let refuses = |features: &str, words: &str| {
        sandbox.refuses(&["dataset", "-o", "bad", "--target", "useful_ns", "--features", features], words)
    };
    refuses("papi_l2_dmc", "papi_l2_dcm");
    refuses("duration_ns", "cannot be a feature, because it measures time");
}

#[test]
fn a_target_a_denominator_a_condition_or_a_card_that_names_it_gets_a_warning() {
    let sandbox = disputed();
    merge(&sandbox, "calm", [1, 1, 1]);
    sandbox.ok(&["dataset", "-o", "first", "--target", "useful_ns", "--lake", "calm"]);
    for args in [
        &["--target", "papi_l2_dcm_pki"][..],
        &["--target", "useful_ns", "--per", "papi_l2_dcm"],
        &["--target", "useful_ns", "--where", "papi_l2_dcm > 0"],
        &["--like", "first"],
    ] {
        let (card, warnings) = dataset(&sandbox, args);
        assert!(warnings.contains(WARNING), "{args:?}: {warnings}");
        assert_eq!(card["sources"][0]["disputed"], json!(["papi_l2_dcm"]));
        assert_eq!(card["features"].to_string().contains("\"papi_l2_dcm"), args[0] == "--like", "{args:?}");
    }
}

#[test]
fn disputed_instructions_divide_nothing_by_default() {
    let sandbox = Sandbox::new();
    for (run, factor) in [("p", 2), ("q", 3)] {
        let mut prv = Prv::new(1, &["WORK", "PAPI_TOT_INS"]);
        (0..40).for_each(|burst| {
            _ = prv.timed(0, (20_000, 10), &[900 + 70 * burst, factor * (800 + burst)], ALLREDUCE, 1)
        });
        prv.save(&sandbox, run);
    }
    sandbox.ok(&["merge", "p.prv", "q.prv", "--anchor", "WORK"]);
    assert_eq!(sandbox.rows("SELECT disputed_counters FROM verdict"), "papi_tot_ins");
    let (card, _) = dataset(&sandbox, &["--target", "useful_ns"]);
    assert_eq!((&card["options"]["per"], &card["features"]), (&Value::Null, &json!(["work"])));
}
