//! `sql`, `info` and `efficiency` on a folder of lakes.

use proptest::prelude::*;
use serde_json::Value;

use crate::prv::*;
use crate::remote::Bucket;
use crate::sandbox::{Sandbox, sample, seeded};

/// Three lakes below `root`, of two programs. Only the last has the counter `b`.
pub fn three_lakes(sandbox: &Sandbox, root: &str) {
    for (lake, program, ranks, counters) in
        [("p/2", "p", 2, &["A"][..]), ("p/4", "p", 4, &["A"]), ("it's q", "q", 2, &["A", "B"])]
    {
        let mut prv = Prv::new(ranks, counters);
        for burst in 0..10 * ranks {
            prv.timed(burst % ranks, (80_000 / ranks as u64, 10), &vec![100; counters.len()], ALLREDUCE, 1);
        }
        prv.save(sandbox, "x");
        let label = format!("program={program}");
        sandbox.ok(&["merge", "x.prv", "--lake", &format!("{root}/{lake}"), "--label", &label]);
    }
}

pub const BY_PROGRAM: &str = "SELECT program, sum(a), sum(b) FROM merged JOIN lakes USING (lake) GROUP BY 1 ORDER BY 1";
pub const SUMS_BY_PROGRAM: &str = "p,6000, q,2000,2000";

fn campaign() -> Sandbox {
    let sandbox = Sandbox::new();
    three_lakes(&sandbox, "lake");
    sandbox
}

/// Without their NULLs, since a lake has none for a column that it lacks.
fn objects(sandbox: &Sandbox, lake: &str, query: &str) -> Vec<serde_json::Map<String, Value>> {
    let text = sandbox.ok(&["sql", "--lake", lake, "--format", "json", query]).out;
    let mut rows: Vec<serde_json::Map<_, _>> = serde_json::from_str(&text).unwrap();
    rows.iter_mut().for_each(|row| row.retain(|_, value| !value.is_null()));
    rows
}

fn sorted(rows: Vec<serde_json::Map<String, Value>>) -> Vec<String> {
    let text = |row| format!("{:?}", std::collections::BTreeMap::from_iter(row));
    let mut lines: Vec<String> = rows.into_iter().map(text).collect();
    lines.sort();
    lines
}

proptest! {
    #![proptest_config(seeded(3))]

    #[test]
    fn a_query_of_a_campaign_is_the_union_of_its_lakes_queries(
        programs in prop::collection::vec((steps(), prop::sample::subsequence(vec!["B", "C", "D"], 1..3)), 2..4),
        rank in 0..3,
    ) {
        let sandbox = Sandbox::new();
        for (lake, (steps, own)) in programs.iter().enumerate() {
            for (run, counter) in own.iter().enumerate() {
                program(steps, &["A", counter], &[1, 2 + run as u64]).save(&sandbox, &format!("r{run}"));
                sandbox.ok(&["merge", &format!("r{run}.prv"), "--lake", &format!("all/{lake}")]);
            }
        }
        let whole = ["merged", "bursts", "messages", "matches", "runs", "provenance", "verdict", "wait_states", "consensus"];
        let mut queries = Vec::from(whole.map(|table| format!("SELECT * FROM {table}")));
        queries.push(format!("SELECT * FROM critical_path WHERE run = 'r0' AND rank <> {rank}"));
        queries.push(format!("SELECT * FROM merged WHERE rank = {rank} AND a > 100"));
        for query in queries {
            let mut union = Vec::new();
            for lake in 0..programs.len() {
                let mut rows = objects(&sandbox, &format!("all/{lake}"), &query);
                rows.iter_mut().for_each(|row| _ = row.insert("lake".to_owned(), lake.to_string().into()));
                union.extend(rows);
            }
            prop_assert_eq!(sorted(objects(&sandbox, "all", &query)), sorted(union), "{}", query);
        }
    }
}

#[test]
fn every_table_and_view_spans_the_campaign_and_info_explains_its_columns() {
    let sandbox = campaign();
    assert_eq!(sandbox.rows(BY_PROGRAM), SUMS_BY_PROGRAM);
    assert_eq!(sandbox.rows("SELECT lake, ranks, program FROM lakes ORDER BY 1"), "it's q,2,q p/2,2,p p/4,4,p");
    let listing = sandbox.ok(&["info"]).out;
    let names = listing.lines().filter(|line| line.ends_with(" rows)") || line.ends_with("(view)"));
    let names: Vec<&str> = names.filter_map(|line| line.split(' ').next()).collect();
    assert!(names.len() > 30, "{listing}");
    for name in names {
        let header = sandbox.ok(&["sql", "--format", "csv", &format!("SELECT * FROM {name}")]).out;
        assert!(header.starts_with("lake,"), "{name}: {header}");
        let columns: Vec<Value> = serde_json::from_str(&sandbox.ok(&["info", name, "--format", "json"]).out).unwrap();
        for column in columns.iter().filter(|column| !["a", "b"].contains(&column["column"].as_str().unwrap())) {
            assert!(column["meaning"].as_str().is_some_and(|text| !text.is_empty()), "{name}: {column}");
        }
    }
}

#[test]
fn a_lake_that_cannot_be_summed_is_named_unless_a_filter_leaves_it_out() {
    let of_p = "SELECT sum(a) FROM merged JOIN lakes USING (lake) WHERE program = 'p'";
    let of_one = "SELECT sum(a) FROM merged WHERE lake = 'p/4'";

    let sandbox = campaign();
    sandbox.ok(&["ingest", &sample(1), "--lake", "lake/raw"]);
    sandbox.run(&["sql", BY_PROGRAM]).says(1, &["lake/raw", "merge"]);
    assert_eq!(sandbox.rows(of_p), "6000");
    assert_eq!(sandbox.rows("SELECT count(DISTINCT lake) FROM bursts"), "4");

    let sandbox = campaign();
    let (file, _) = sandbox.files("lake/it's q/merged").pop_first().unwrap();
    std::fs::write(file, "damaged").unwrap();
    sandbox.run(&["sql", BY_PROGRAM]).says(1, &["it's q"]);
    assert_eq!(sandbox.rows(of_p), "6000");

    let (manifest, content) = sandbox.files("lake/it's q/_burstlake/manifests").pop_last().unwrap();
    let mut newer: Value = serde_json::from_slice(&content.unwrap()).unwrap();
    newer["format_version"] = 99.into();
    for content in [newer.to_string(), "{".to_owned()] {
        std::fs::write(&manifest, content).unwrap();
        for command in [&["sql", "SELECT count(*) FROM bursts"][..], &["sql", of_p], &["efficiency"]] {
            sandbox.run(command).says(1, &["it's q"]);
        }
        sandbox.run(&["dataset", "-o", "set", "--target", "a"]).says(1, &["it's q"]);
        assert_eq!(sandbox.rows(of_one), "4000");
    }
}

#[test]
fn no_lake_is_missed_or_counted_twice_for_where_it_lies() {
    let (sandbox, all) = (campaign(), "SELECT lake FROM lakes ORDER BY 1");
    let shell = |line: &str| assert!(sandbox.program("sh").args(["-ec", line]).status().unwrap().success());
    shell("cp -R lake/p/2 lake/.backup; cp -R lake/p/2 lake/p/4/inner; ln -s p/2 lake/again");
    shell("mkdir lake/p/2/notes; ln -s /nowhere lake/p/2/notes/run.prv");
    assert_eq!(sandbox.rows(all), "it's q p/2 p/4 p/4/inner");
    for (damage, lake) in [
        ("ln -s /nowhere lake/unmounted", "unmounted: this link leads nowhere"),
        ("mkdir lake/half; cp -R lake/p/2/bursts lake/p/2/merged lake/half", "half"),
    ] {
        shell(damage);
        sandbox.run(&["sql", "SELECT sum(a) FROM merged"]).says(1, &[lake]);
    }
}

#[test]
fn views_and_prepared_statements_work_as_on_one_lake() {
    let sandbox = campaign();
    let view = "CREATE OR REPLACE VIEW merged AS SELECT * FROM merged WHERE rank = 0";
    assert_eq!(sandbox.rows(&format!("{view}; SELECT sum(a) FROM merged")), "3000");
    assert_eq!(sandbox.rows(&format!("{view}; SELECT sum(a) FROM merged WHERE lake = 'p/4'")), "1000");
    let prepared = "PREPARE total(TEXT) AS SELECT sum(a) FROM merged WHERE lake = $1; EXECUTE total('p/4')";
    assert_eq!(sandbox.rows(prepared), "4000");
}

#[test]
fn an_unreliable_lake_warns_where_it_is_read() {
    let sandbox = campaign();
    for (run, counter, call) in [("x", "A", SEND), ("y", "B", ALLREDUCE)] {
        let mut prv = Prv::new(2, &[counter]);
        (0..40).for_each(|burst| _ = prv.burst(burst % 2, &[100], call, call));
        prv.save(&sandbox, run);
    }
    sandbox.ok(&["merge", "x.prv", "y.prv", "--force", "--lake", "lake/odd"]);
    assert_eq!(sandbox.rows("SELECT verdict FROM lakes WHERE lake = 'odd'"), "unreliable");
    sandbox.run(&["sql", "SELECT sum(b) FROM merged"]).says(0, &["odd: ", "unreliable"]);
    assert_eq!(sandbox.ok(&["sql", "SELECT sum(a) FROM merged WHERE lake LIKE 'p/%'"]).err, "");
}

#[test]
fn a_command_that_writes_or_takes_one_lake_refuses_a_campaign() {
    let (sandbox, trace) = (campaign(), sample(1));
    let commands = [
        &["ingest", &trace][..],
        &["merge"],
        &["label", "a=b"],
        &["remove", "x"],
        &["clean"],
        &["record", "--", "touch", "ran"],
        &["hotspots"],
        &["export", "-o", "out.prv"],
    ];
    for command in commands {
        sandbox.refuses(command, "this is a campaign");
    }
}

#[test]
fn efficiency_scales_within_each_program() {
    let sandbox = campaign();
    let rows = sandbox.columns(&["efficiency"], "lake program scaled_against");
    assert_eq!(rows, "p/2,p,p/2/x p/4,p,p/2/x it's q,q,it's q/x");
    let speedups = sandbox.columns(&["efficiency"], "speedup");
    assert_eq!(Vec::from_iter(speedups.split(' ').map(|text| text.parse::<f64>().unwrap().round())), [1.0, 2.0, 1.0]);
}

#[test]
#[ignore = "needs an S3 server"]
fn a_prefix_on_s3_is_a_campaign() {
    let Bucket { sandbox, url, .. } = &Bucket::new();
    three_lakes(sandbox, url);
    assert_eq!(sandbox.rows_in(url, BY_PROGRAM), SUMS_BY_PROGRAM);
    sandbox.run(&["merge", &sample(1), "--lake", url]).says(1, &["this is a campaign"]);
    let set = format!("{url}/set");
    sandbox.ok(&["dataset", "--lake", url, "-o", &set, "--target", "useful_ns"]);
    let card: Value = serde_json::from_str(&sandbox.ok(&["cat", &format!("{set}/card.json")]).out).unwrap();
    assert_eq!(card["sources"].as_array().unwrap().len(), 3);
    assert_eq!(sandbox.rows_in(url, "SELECT count(*) FROM lakes"), "3");
}
