//! What users have stored with a released version opens whole. The fixtures never change.

use crate::prv::*;
use crate::sandbox::{Sandbox, project, sample};

/// Each was written by the release of its version. `released-rows` has its tables as that release printed them.
const FIXTURES: [(&str, usize); 11] = [
    ("lake-v1-recorded", 8),
    ("v1-rounded.pack", 8),
    ("v1-profile.pack", 8),
    ("v1-partitions.pack", 8),
    ("lake-v2", 17),
    ("lake-v2-others", 13),
    ("v2.pack", 13),
    ("v2-rounded.pack", 13),
    ("v2-profile.pack", 13),
    ("v2-partitions.pack", 13),
    ("v2-regions.pack", 13),
];

#[test]
fn a_lake_of_format_version_1_opens_whole_and_takes_more_runs() {
    let sandbox = Sandbox::new();
    sandbox.copy_lake("lake-v1");
    let untouched = sandbox.files("lake");
    sandbox.ok(&["info", "--verify"]);
    let tables =
        ["runs", "counters", "bursts", "mpi_events", "messages", "communicators", "matches", "merged", "provenance"];
    let dump = tables.map(|table| format!("SELECT * FROM {table} ORDER BY 1, 2, 3, 4")).join(";");
    insta::assert_snapshot!("lake_v1", sandbox.ok(&["sql", "--format", "csv", &dump]).out);
    assert!(sandbox.files("lake") == untouched, "reading changed the lake");
    // The fixture's runs were made the same way, so the stored signatures must still be the ones that we compute.
    Prv::new(2, &["C"]).burst(0, &[7], SEND, 1).burst(1, &[8], RECV, 2).message(0, 1, 3, 64).save(&sandbox, "z");
    sandbox.ok(&["merge", "z.prv"]);
    assert_eq!(sandbox.rows("SELECT count(DISTINCT signature) FROM bursts"), "2");
    assert_eq!(sandbox.rows("SELECT a, b, c, origin FROM merged ORDER BY rank"), "1,3,7,matched 2,4,8,matched");
}

#[test]
fn a_pack_of_version_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ingest", &project("tests/data/v1.pack")]);
    sandbox.ok(&["ingest", &sample(1), "--lake", "original"]);
    let released = "SELECT * EXCLUDE (run) FROM bursts; SELECT * EXCLUDE (run, polling_ns, missed_ns) FROM mpi_events;
                    SELECT * EXCLUDE (run) FROM messages; SELECT * EXCLUDE (run) FROM communicators";
    assert!(sandbox.set("lake", released) == sandbox.set("original", released));
    assert_eq!(sandbox.rows("SELECT count(polling_ns) FROM mpi_events"), "0");
}

#[test]
fn lakes_and_packs_give_the_rows_that_their_release_gave() {
    for (fixture, table_count) in FIXTURES {
        let sandbox = Sandbox::new();
        if fixture.ends_with(".pack") {
            sandbox.ok(&["ingest", &project(&format!("tests/data/{fixture}"))]);
        } else {
            sandbox.copy_lake(fixture);
        }
        sandbox.ok(&["info", "--verify"]);
        let file = std::fs::File::open(project(&format!("tests/data/released-rows/{fixture}.csv.gz"))).unwrap();
        let tables = std::io::read_to_string(flate2::read::GzDecoder::new(file)).unwrap();
        assert_eq!(tables.split("\n\n").count(), table_count);
        for table in tables.split("\n\n") {
            let (name, rows) = table.split_once('\n').unwrap();
            let mut expected: Vec<&str> = rows.lines().collect();
            let columns: Vec<String> = expected[0].split(',').map(|column| format!("\"{column}\"")).collect();
            let query = format!("SELECT {} FROM {name}", columns.join(", "));
            expected.sort_unstable();
            assert!(sandbox.set("lake", &query) == expected, "{name} of {fixture}");
        }
    }
}

#[test]
fn a_recorded_series_of_version_2_merges_again_to_the_same_values() {
    let sandbox = Sandbox::new();
    sandbox.copy_lake("lake-v2");
    let values = "SELECT * EXCLUDE (confidence) FROM merged";
    let released = sandbox.set("lake", values);
    assert!(sandbox.ok(&["validate"]).out.contains("Verdict: trusted"));
    assert!(sandbox.ok(&["merge"]).out.contains("Verdict: trusted"));
    assert!(sandbox.set("lake", values) == released);
    sandbox.ok(&["info", "--verify"]);
}

#[test]
fn the_card_of_a_training_set_of_version_2_gives_its_rows_again() {
    let sandbox = Sandbox::new();
    sandbox.copy_lake("lake-v2");
    let released = project("tests/data/set-v2");
    sandbox.ok(&["dataset", "--like", &released, "--split", "time", "-o", "again"]);
    for split in ["train", "validation", "test"] {
        for name in ["rank", "seq", "target", "calls_unit", "calls_fifth", "duration_ns", "weight"] {
            let of = |folder: &str| crate::outputs::column(&sandbox, &format!("{folder}/{split}.parquet"), name);
            assert!(!of("again").is_empty() && of("again") == of(&released), "{name} of {split}");
        }
    }
}
