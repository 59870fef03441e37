//! `dataset`.

use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::{Value, json};

use crate::outputs::column;
use crate::prv::*;
use crate::remote::Bucket;
use crate::sandbox::{Outcome, Sandbox, seeded};

pub const PAPI: [&str; 4] = ["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L2_DCM", "PAPI_BR_INS"];

/// A lake of one rank, with a start-up burst and then so many of 20 µs. Their counters' values come from their number.
pub fn lake_of(sandbox: &Sandbox, lake: &str, counters: &[&str], bursts: u64, values: impl Fn(u64) -> Vec<u64>) {
    let mut prv = Prv::new(1, counters);
    prv.burst(0, &vec![9; counters.len()], INIT, 1);
    for burst in 0..bursts {
        prv.timed(0, (20_000, 10), &values(burst), ALLREDUCE, 2);
    }
    prv.save(sandbox, lake);
    sandbox.ok(&["merge", &format!("{lake}.prv"), "--lake", lake]);
}

/// Its IPC is 1 and 2 in turn.
pub fn papi_lake(sandbox: &Sandbox, lake: &str, bursts: u64) {
    lake_of(sandbox, lake, &PAPI, bursts, |burst| vec![2000, 2000 / (1 + burst % 2), burst, 100 + burst]);
}

/// Writes the folder `set`.
pub fn dataset(sandbox: &Sandbox, args: &[&str]) -> Outcome {
    sandbox.ok(&[&["dataset", "-o", "set", "--force"], args].concat())
}

pub fn card(sandbox: &Sandbox) -> Value {
    serde_json::from_str(&sandbox.read("set/card.json")).unwrap()
}

pub fn of_sources(sandbox: &Sandbox, key: &str) -> Value {
    card(sandbox)["sources"].as_array().unwrap().iter().map(|source| source[key].clone()).collect()
}

pub fn all(sandbox: &Sandbox, name: &str) -> String {
    column(sandbox, "set/all.parquet", name).join(" ")
}

/// Two ranks with a start-up burst, a tiny one, one without cycles, and 40 good ones each at an IPC of 1.5.
fn training_lake(sandbox: &Sandbox, lake: &str) {
    let mut prv = Prv::new(2, &["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_REF_CYC", "PAPI_L2_DCM"]);
    for rank in 0..2 {
        prv.timed(rank, (50_000, 10), &[9, 9, 9, 9], SEND, 1).burst(rank, &[9, 9, 9, 9], SEND, 1);
        prv.timed(rank, (20_000, 10), &[9, 0, 9, 9], SEND, 1);
        (0..40).for_each(|_| _ = prv.timed(rank, (20_000, 10), &[3000, 2000, 1000, 30], SEND, 2));
    }
    prv.save(sandbox, "x");
    sandbox.ok(&["merge", "x.prv", "--lake", lake]);
}

#[test]
fn a_training_set_has_no_leak_and_splits_by_time_across_ranks() {
    let sandbox = Sandbox::new();
    training_lake(&sandbox, "lake");
    insta::assert_snapshot!("dataset", sandbox.ok(&["dataset", "-o", "set", "--target", "ipc"]).out);
    let card: Value = serde_json::from_str(&sandbox.read("set/card.json")).unwrap();
    assert_eq!(card["features"], json!(["papi_l2_dcm_per_ins", "size"]));
    let splits = |set: &str| {
        ["train", "validation", "test"].map(|split| column(&sandbox, &format!("{set}/{split}.parquet"), "seq"))
    };
    assert_eq!(
        splits("set").map(|seqs| (seqs.len(), seqs.iter().collect::<HashSet<_>>().len())),
        [(56, 28), (12, 6), (12, 6)]
    );
    assert_eq!(
        ["target", "papi_l2_dcm_per_ins", "weight"].map(|name| column(&sandbox, "set/test.parquet", name).remove(0)),
        ["1.5", "0.01", "1.0"]
    );
    sandbox.ok(&["dataset", "-o", "same", "--target", "papi_tot_ins / papi_tot_cyc", "--threads", "1"]);
    sandbox.ok(&["dataset", "-o", "other", "--target", "ipc", "--seed", "1"]);
    assert!(splits("same") == splits("set") && splits("other") != splits("set"));
}

#[test]
fn no_estimated_also_drops_an_estimate_in_a_row_that_lacks_another_counter() {
    let sandbox = Sandbox::new();
    // The base ends in ten very long bursts. One run has four of those, and the other none to estimate from.
    for (counter, long_bursts) in [("A", 10), ("B", 4), ("C", 0)] {
        let mut prv = Prv::new(1, &[counter]);
        (0..30).for_each(|burst| _ = prv.timed(0, (20_000, 10), &[500 + burst % 7], ALLREDUCE, 1));
        (0..long_bursts).for_each(|_| _ = prv.timed(0, (20_000_000_000, 10), &[900], ALLREDUCE, 2));
        prv.save(&sandbox, &counter.to_lowercase());
    }
    sandbox.ok(&["merge", "a.prv", "b.prv", "c.prv"]);
    assert_eq!(sandbox.rows("SELECT count(*), count(b) FROM merged WHERE origin = 'missing'"), "10,10");
    dataset(&sandbox, &["--target", "a", "--features", "b", "--per", "none", "--split", "none", "--no-estimated"]);
    assert_eq!(all(&sandbox, "origin").replace('"', ""), [vec!["matched"; 29], vec!["missing"; 4]].concat().join(" "));
}

#[test]
fn three_lakes_go_whole_into_the_splits() {
    let sandbox = Sandbox::new();
    ["p", "q", "r"].iter().for_each(|lake| training_lake(&sandbox, lake));
    sandbox.ok(&["dataset", "-o", "set", "--target", "ipc", "--lake", "p", "--lake", "q", "--lake", "r"]);
    let lakes = ["train", "validation", "test"]
        .map(|split| HashSet::<String>::from_iter(column(&sandbox, &format!("set/{split}.parquet"), "lake")));
    assert!(lakes.iter().all(|own| own.len() == 1) && lakes.iter().flatten().collect::<HashSet<_>>().len() == 3);
}

#[test]
fn dataset_names_what_is_wrong() {
    let sandbox = Sandbox::new();
    training_lake(&sandbox, "lake");
    let refuses = |args: &[&str], words| sandbox.refuses(&[&["dataset", "-o", "set"], args].concat(), words);
    refuses(&["--target", "papi_l2_dmc"], "the nearest: papi_l2_dcm");
    refuses(&["--target", "ipc", "--per", "papi_tot_inst"], "the nearest: papi_tot_ins");
    refuses(&["--target", "ipc", "--per", "PAPI_REF_CYC"], "give the target away");
    refuses(&["--target", "ipc", "--where", "rank > 5"], "startup_shutdown 2, min_duration 2, where 82, missing 0");
    refuses(&["--target", "1 FROM merged; --"], "FROM");
    sandbox.write("set/test.parquet", "");
    refuses(&["--target", "ipc"], "--force");
}

#[test]
#[ignore = "needs an S3 server"]
fn dataset_and_export_write_to_s3() {
    let Bucket { sandbox, url, .. } = Bucket::new();
    let (lake, set, trace) = (format!("{url}/lake"), format!("{url}/set"), format!("{url}/out.prv.gz"));
    training_lake(&sandbox, &lake);
    sandbox.ok(&["dataset", "-o", &set, "--target", "ipc", "--lake", &lake]);
    sandbox.refuses(&["dataset", "-o", &set, "--target", "ipc", "--lake", &lake], "train.parquet: the file exists");
    sandbox.ok(&["export", "-o", &trace, "--lake", &lake]);
    sandbox.ok(&["ingest", &trace]);
    assert_eq!(sandbox.rows("SELECT sum(papi_l2_dcm) FROM bursts"), "2454");
}

#[test]
fn lakes_follow_one_flag_and_are_split_as_evenly_as_they_allow() {
    let sandbox = Sandbox::new();
    for (lake, bursts) in [("p", 14), ("q", 2), ("r", 70), ("s", 14)] {
        papi_lake(&sandbox, lake, bursts);
    }
    let said = dataset(&sandbox, &["--lake", "p", "q", "r", "--target", "ipc", "--lake", "s"]).out;
    assert!(said.contains("In train: 70.0% of the rows, which are all of r."), "{said}");
    assert_eq!(of_sources(&sandbox, "split")[2], "train");

    dataset(&sandbox, &["--lake", "p", "q", "r", "s", "--test-lake", "r", "q", "--target", "ipc", "--equal-lakes"]);
    assert_eq!(of_sources(&sandbox, "lake"), json!(["p", "s", "r", "q"]));
    assert_eq!(of_sources(&sandbox, "is_test_lake"), json!([false, false, true, true]));
    let weights = column(&sandbox, "set/test.parquet", "weight");
    assert_eq!(weights.len(), 72);
    let sum = |weights: &[String]| weights.iter().map(|weight| weight.parse::<f64>().unwrap()).sum::<f64>().round();
    assert_eq!([sum(&weights[..70]), sum(&weights[70..])], [25.0, 25.0]);

    dataset(&sandbox, &["--lake", "r", "--test-lake", "p", "--target", "ipc"]);
    assert_eq!(of_sources(&sandbox, "split"), json!(["time", "test"]));
    assert_eq!(card(&sandbox)["splits"]["test"]["rows"], 14);

    dataset(&sandbox, &["--lake", "p", "--target", "ipc", "--split", "none"]);
    assert_eq!(
        sandbox.files("set").into_keys().collect::<Vec<_>>(),
        ["set/all.parquet", "set/card.json"].map(|file| sandbox.path(file))
    );
    sandbox
        .run(&["dataset", "-o", "no", "--target", "ipc", "--lake", "p", "--test-lake", "p"])
        .says(2, &["none to train on"]);
}

#[test]
fn expressions_use_ipc_and_every_view_and_rows_say_where_they_lie() {
    let sandbox = Sandbox::new();
    papi_lake(&sandbox, "lake", 8);
    let kept = |condition: &str| {
        dataset(&sandbox, &["--split", "none", "--target", "10 * IPC + 1", "--where", condition]);
        all(&sandbox, "seq")
    };
    assert_eq!(kept("ipc > 1.5 AND metrics.papi_l2_dcm_pki < 2 -- a comment"), "2 4");
    assert_eq!(all(&sandbox, "target"), "21.0 21.0");
    assert_eq!(card(&sandbox)["features"], json!(["papi_l2_dcm_per_ins", "papi_br_ins_per_ins", "size"]));
    let context = ["begin_ns", "useful_ns", "prev_call", "work"].map(|name| all(&sandbox, name));
    assert_eq!(context, ["20120 60140", "20000.0 20000.0", r#""MPI_Allreduce" "MPI_Allreduce""#, "2000.0 2000.0"]);
    for (view, name) in [("iterations", "iteration"), ("clusters", "cluster")] {
        let wanted = sandbox.rows(&format!("SELECT {name} FROM {view} WHERE seq IN (2, 4) ORDER BY seq"));
        assert!(wanted.len() == 3 && all(&sandbox, name) == wanted, "{view}: {wanted}");
    }
    assert_eq!(kept("is_main AND iteration = 3"), sandbox.rows("SELECT seq FROM iterations WHERE iteration = 3"));
    assert_eq!(kept("ipc < (SELECT max(ipc) FROM metrics)"), "1 3 5 7");
    assert_eq!(kept("EXISTS (SELECT 1 FROM readings r WHERE r.seq = merged.seq AND r.value = 105)"), "6");
    let cluster = sandbox.rows("SELECT cluster FROM clusters WHERE seq = 1");
    assert_eq!(kept(&format!("cluster = {cluster}")), "1 3 5 7");
}

#[test]
fn the_card_counts_the_rows_that_a_random_condition_kept() {
    let sandbox = Sandbox::new();
    papi_lake(&sandbox, "lake", 400);
    dataset(&sandbox, &["--target", "ipc", "--where", "random() < 0.5"]);
    for split in ["train", "validation", "test"] {
        let rows = column(&sandbox, &format!("set/{split}.parquet"), "seq").len();
        assert_eq!(card(&sandbox)["splits"][split]["rows"], rows);
    }
}

#[test]
fn consensus_gives_the_medians_and_the_card_names_each_feature_s_run() {
    let sandbox = Sandbox::new();
    for (run, cycles, counter) in [("a", 4000, "PAPI_L1_DCM"), ("b", 1000, "PAPI_L2_DCM"), ("c", 2000, "PAPI_L2_DCM")] {
        let mut prv = Prv::new(1, &["PAPI_TOT_INS", "PAPI_TOT_CYC", counter]);
        for size in 1..=30 {
            prv.timed(0, (20_000, 10), &[2000 * size, cycles * size, cycles * size / 100], ALLREDUCE, size);
        }
        prv.save(&sandbox, run);
    }
    sandbox.ok(&["merge", "a.prv", "b.prv", "c.prv"]);
    // The two runs that have the second disagree on it.
    let features = ["--features", "PAPI_L1_DCM,PAPI_L2_DCM"];
    let first_row = |more: &[&str]| {
        dataset(
            &sandbox,
            &[&["--split", "none", "--target", "ipc", "--where", "seq = 5"][..], &features, more].concat(),
        );
        ["target", "papi_l2_dcm_per_ins"].map(|name| all(&sandbox, name))
    };
    assert_eq!(first_row(&[]), ["0.5", "0.005"]);
    assert_eq!(first_row(&["--consensus"]), ["1.0", "0.0075"]);
    assert_eq!(of_sources(&sandbox, "feature_runs"), json!([{"papi_l1_dcm_per_ins": "a", "papi_l2_dcm_per_ins": "b"}]));
}

#[test]
fn impossible_rates_are_dropped_and_dead_features_and_costly_filters_are_named() {
    let sandbox = Sandbox::new();
    let values = |burst: u64| match burst {
        7 => vec![2000, 2000, 489_098_000, 100],
        8 => vec![2000, 2000, 0, 5000],
        9 => vec![2000, 40_000, 30_000, 100],
        _ => vec![2000, 2000, 0, 100 + burst],
    };
    lake_of(&sandbox, "lake", &PAPI, 202, values);
    let said = dataset(&sandbox, &["--target", "ipc"]).err;
    assert!(said.contains("no processor reaches in 2 of its bursts"), "{said}");
    assert!(
        said.contains("hardly vary in it: papi_l2_dcm_per_ins (0 in 199 of 200 rows), size (2000 in every row)\n")
            && !said.contains("the filter"),
        "{said}"
    );
    let impossible = &of_sources(&sandbox, "filters")[0][7];
    assert_eq!((&impossible["name"], &impossible["rows_dropped"]), (&json!("impossible"), &json!(2)));
    let said = dataset(&sandbox, &["--target", "ipc", "--where", "seq <= 101"]).err;
    assert!(said.contains("lake: the filter where drops 50.0% of the time between calls"), "{said}");
}

#[test]
fn the_lake_that_leaves_no_feature_is_named() {
    let sandbox = Sandbox::new();
    ["p", "q"].iter().for_each(|lake| papi_lake(&sandbox, lake, 4));
    lake_of(&sandbox, "odd", &["PAPI_TOT_INS", "PAPI_TOT_CYC", "PAPI_L3_TCM"], 4, |_| vec![20, 10, 1]);
    let args = ["dataset", "-o", "set", "--lake", "p", "odd", "q", "--target"];
    sandbox
        .refuses(&[&args[..], &["ipc"]].concat(), "only the target's counters are shared by odd and the other lakes");
    sandbox.refuses(&[&args[..], &["papi_l2_dcm"]].concat(), "odd: there is no column 'papi_l2_dcm'");
}

#[test]
fn a_lake_that_lacks_a_card_s_counter_gets_a_plan_and_one_that_lacks_the_target_gets_features() {
    let sandbox = Sandbox::new();
    papi_lake(&sandbox, "lake", 4);
    sandbox.ok(&["dataset", "-o", "first", "--target", "ipc"]);
    lake_of(&sandbox, "few", &PAPI[..3], 4, |_| vec![20, 10, 1]);
    let said = sandbox.refuses(&["dataset", "-o", "set", "--like", "first", "--lake", "few"], "few lacks PAPI_BR_INS");
    let plan: Vec<&str> = said.split('`').nth(1).unwrap().split(' ').skip(1).collect();
    assert!(sandbox.ok(&plan).out.contains("PAPI_TOT_INS,PAPI_TOT_CYC,PAPI_BR_INS"));

    lake_of(&sandbox, "new", &["PAPI_BR_INS", "PAPI_L3_TCM", "PAPI_L2_DCM", "PAPI_TOT_INS"], 2, |_| vec![5, 7, 2, 20]);
    assert!(dataset(&sandbox, &["--like", "first/card.json", "--lake", "new"]).err.contains("new lacks PAPI_TOT_CYC"));
    assert_eq!(card(&sandbox)["features"], json!(["papi_l2_dcm_per_ins", "papi_br_ins_per_ins", "size"]));
    assert_eq!(["papi_l2_dcm_per_ins", "target"].map(|name| all(&sandbox, name)), ["0.1 0.1", "null null"]);

    sandbox.refuses(&["dataset", "-o", "first", "--like", "first", "--force"], "first/card.json");
    sandbox.refuses(&["dataset", "-o", "no", "--like", "few.pcf"], "this is not the card.json");
    sandbox.run(&["dataset", "-o", "no", "--like", "first", "--target", "rank"]).says(2, &["takes the target"]);
}

#[test]
fn a_card_of_the_first_release_gives_its_features() {
    let sandbox = Sandbox::new();
    papi_lake(&sandbox, "lake", 4);
    let options = json!({
        "target": "papi_br_ins / papi_tot_cyc", "per": "papi_tot_ins", "min_duration_ns": 10000, "min_confidence": 0.0,
        "no_estimated": false, "where": "seq > 2", "split": "time", "seed": 0,
    });
    let left_out = json!([{"name": "papi_br_ins", "reason": "the target is computed from it"}]);
    let features = ["papi_tot_ins", "papi_l2_dcm_per_ins"];
    sandbox.write("old.json", json!({"options": options, "features": features, "left_out": left_out}).to_string());
    dataset(&sandbox, &["--like", "old.json"]);
    assert_eq!(features.map(|name| all(&sandbox, name)), ["2000.0 2000.0", "0.001 0.0015"]);
}

proptest! {
    #![proptest_config(seeded(5))]

    #[test]
    fn like_gives_the_lake_of_a_card_the_same_rows(
        steps in steps(),
        target in prop::sample::select(&["ipc", "ln(ipc + 1)", "useful_ns", "x / papi_tot_ins"][..]),
        per in prop::sample::select(&["none", "PAPI_TOT_INS", "y"][..]),
        more in prop::sample::subsequence(&["--consensus", "--from=1", "--where=rank < 2", "--no-estimated"][..], 0..=3),
    ) {
        let sandbox = Sandbox::new();
        program(&steps, &["PAPI_TOT_INS", "PAPI_TOT_CYC", "X"], &[2, 3, 5]).save(&sandbox, "a");
        program(&steps, &["PAPI_TOT_INS", "Y", "Z_per_ins"], &[2, 7, 1]).save(&sandbox, "b");
        sandbox.ok(&["merge", "a.prv", "b.prv"]);
        let first = ["dataset", "-o", "first", "--split=none", "--min-duration=200", "--target", target, "--per", per];
        sandbox.ok(&[&first[..], &more].concat());
        dataset(&sandbox, &["--like", "first"]);
        prop_assert!(!all(&sandbox, "seq").is_empty());
        let bytes = |folder: &str| std::fs::read(sandbox.path(&format!("{folder}/all.parquet"))).unwrap();
        prop_assert!(bytes("first") == bytes("set"));
    }
}
