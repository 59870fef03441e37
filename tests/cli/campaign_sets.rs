//! `dataset` on many labelled lakes.

use std::collections::BTreeMap;

use serde_json::json;

use crate::outputs::column;
use crate::prv::*;
use crate::sandbox::Sandbox;
use crate::training::{PAPI, all, card, dataset, lake_of, of_sources, papi_lake};

/// Four programs. The first has two lakes, and most of the rows.
fn campaign() -> Sandbox {
    let sandbox = Sandbox::new();
    for (lake, bursts) in [("a1", 400), ("a2", 100), ("b1", 20), ("c1", 20), ("d1", 20)] {
        let path = format!("lake/{lake}");
        papi_lake(&sandbox, &path, bursts);
        sandbox.ok(&["label", "--lake", &path, &format!("program={}", &lake[..1]), &format!("input={}", &lake[1..])]);
    }
    sandbox
}

#[test]
fn a_program_stays_in_one_split_and_weighs_as_much_as_any_other() {
    let sandbox = campaign();
    for seed in ["0", "1", "2"] {
        dataset(&sandbox, &["--target", "ipc", "--seed", seed]);
        let splits = of_sources(&sandbox, "split");
        assert_eq!(splits[0], splits[1]);
        assert_eq!(splits.as_array().unwrap()[1..].iter().filter(|split| *split == "train").count(), 2);
    }
    dataset(&sandbox, &["--target", "ipc", "--split", "none"]);
    let mut weights = BTreeMap::<String, f64>::new();
    let [groups, own] = ["group", "weight"].map(|name| column(&sandbox, "set/all.parquet", name));
    for (group, weight) in groups.into_iter().zip(own) {
        *weights.entry(group).or_default() += weight.parse::<f64>().unwrap();
    }
    assert_eq!(Vec::from_iter(weights.values().map(|sum| sum.round())), [140.0; 4]);

    dataset(&sandbox, &["--target", "ipc", "--group-by", "input"]);
    assert_eq!(of_sources(&sandbox, "group"), json!(["1", "2", "1", "1", "1"]));
    sandbox.run(&["dataset", "-o", "other", "--target", "ipc", "--group-by", "imput"]).says(1, &["input"]);
}

#[test]
fn the_program_of_a_test_lake_is_not_trained_on() {
    let sandbox = campaign();
    dataset(&sandbox, &["--target", "ipc", "--test-lake", "lake/a2"]).says(0, &["test lakes too: lake/a1"]);
    assert_eq!(of_sources(&sandbox, "lake"), json!(["lake/b1", "lake/c1", "lake/d1", "lake/a2", "lake/a1"]));
    assert_eq!(of_sources(&sandbox, "is_test_lake"), json!([false, false, false, true, true]));
}

#[test]
fn a_counter_that_one_lake_lacks_is_kept_as_null_on_request() {
    let sandbox = Sandbox::new();
    papi_lake(&sandbox, "lake/full", 2);
    lake_of(&sandbox, "lake/poor", &PAPI[..3], 2, |_| vec![2000, 1000, 20]);
    let options = ["--target", "ipc", "--split", "none"];
    assert!(dataset(&sandbox, &options).out.contains("missing in lake/poor (--keep-missing keeps it)"));
    dataset(&sandbox, &[&options[..], &["--keep-missing"]].concat());
    assert_eq!(all(&sandbox, "papi_br_ins_per_ins"), "0.05 0.0505 null null");
    assert_eq!(all(&sandbox, "size"), "2000.0 2000.0 2000.0 2000.0");
}

#[test]
fn a_site_s_row_is_the_ratio_of_its_sums() {
    let sandbox = Sandbox::new();
    let mut prv = Prv::new(1, &PAPI[..3]);
    prv.burst(0, &[9, 9, 9], ALLREDUCE, 1);
    for values in [[1000, 1000, 10], [9000, 3000, 290]] {
        prv.timed(0, (20_000, 10), &values, ALLREDUCE, 1);
    }
    prv.save(&sandbox, "x");
    sandbox.ok(&["merge", "x.prv"]);
    dataset(&sandbox, &["--target", "ipc", "--split", "none", "--rows", "site"]);
    assert_eq!(card(&sandbox)["options"]["rows"], "site");
    let values = ["target", "papi_l2_dcm_per_ins", "size", "bursts", "useful_ns"].map(|name| all(&sandbox, name));
    assert_eq!(values, ["2.5", "0.03", "5000.0", "2", "40000.0"]);
}
