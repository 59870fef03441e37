//! Lakes and packs of earlier versions open whole, and what a later version adds is kept.

use std::sync::Arc;

use datafusion::arrow::array::{ArrayRef, BooleanArray, Int32Array, RecordBatch, StringArray};
use datafusion::parquet::arrow::ArrowWriter;
use datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReader;
use serde_json::{Value, json};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

use crate::lake::two_runs;
use crate::prv::*;
use crate::sandbox::Sandbox;

#[test]
fn a_newer_format_is_refused_by_name() {
    let sandbox = two_runs();
    sandbox.write("lake/_burstlake/manifests/00000002.json", r#"{"format_version": 7}"#);
    sandbox.refuses(&["info"], "format version 7");
    sandbox.refuses(&["ingest", "x.prv"], "format version 7");
}

fn manifest(sandbox: &Sandbox, lake: &str) -> Value {
    let (_, content) = sandbox.files(&format!("{lake}/_burstlake/manifests")).pop_last().unwrap();
    serde_json::from_slice(&content.unwrap()).unwrap()
}

/// Commits the second version of a lake that has one.
pub fn commit_as_later_version(sandbox: &Sandbox, change: impl FnOnce(&mut Value)) {
    let mut next = manifest(sandbox, "lake");
    change(&mut next);
    next["seal"] = json!("");
    let unsealed = next.to_string();
    next["seal"] = json!(format!("{} xxh3:{:016x}", unsealed.len(), xxh3_64(unsealed.as_bytes())));
    sandbox.write("lake/_burstlake/manifests/00000002.json", next.to_string());
}

/// Writes a file for that commit, and gives its entry.
fn add_file(sandbox: &Sandbox, table: &str, rows: &RecordBatch) -> Value {
    let mut writer = ArrowWriter::try_new(Vec::new(), rows.schema(), None).unwrap();
    writer.write(rows).unwrap();
    let bytes = writer.into_inner().unwrap();
    let path = format!("{table}/00000002-{}.parquet", uuid::Uuid::new_v4().simple());
    sandbox.write(&format!("lake/{path}"), &bytes);
    let checksum = format!("xxh3:{:016x}", xxh3_64(&bytes));
    json!([{"path": path, "bytes": bytes.len(), "rows": rows.num_rows(), "checksum": checksum, "later": 1}])
}

fn stored(sandbox: &Sandbox, lake: &str, files: &Value) -> RecordBatch {
    let file = std::fs::File::open(sandbox.path(lake).join(files[0]["path"].as_str().unwrap())).unwrap();
    ParquetRecordBatchReader::try_new(file, 1000).unwrap().next().unwrap().unwrap()
}

fn columns_of(rows: &RecordBatch) -> Vec<(String, ArrayRef, bool)> {
    let fields = rows.schema_ref().fields().iter().zip(rows.columns());
    fields.map(|(field, column)| (field.name().clone(), column.clone(), field.is_nullable())).collect()
}

fn regions() -> RecordBatch {
    RecordBatch::try_from_iter([
        ("run", Arc::new(StringArray::from(vec!["x", "x"])) as ArrayRef),
        ("function", Arc::new(StringArray::from(vec![Some("main"), None]))),
        ("is_leaf", Arc::new(BooleanArray::from(vec![None, Some(true)]))),
    ])
    .unwrap()
}

/// The run `x` has a table and a column more, the merge and the lake have a table more, and every object has a key more.
fn grown() -> Sandbox {
    let sandbox = two_runs();
    commit_as_later_version(&sandbox, |next| {
        let files = &mut next["runs"][0]["files"];
        let mut columns = columns_of(&stored(&sandbox, "lake", &files["bursts"]));
        columns.insert(2, ("node".to_owned(), Arc::new(Int32Array::from(vec![7])), true));
        files["bursts"] = add_file(&sandbox, "bursts", &RecordBatch::try_from_iter_with_nullable(columns).unwrap());
        files["later_regions"] = add_file(&sandbox, "later_regions", &regions());
        next["merge"]["files"]["later_votes"] = add_file(&sandbox, "later_votes", &regions());
        next["files"]["later_notes"] = add_file(&sandbox, "later_notes", &regions());
        for object in ["", "/runs/0", "/runs/0/counters/0", "/merge", "/merge/verdict", "/merge/families/0"] {
            next.pointer_mut(object).unwrap()["later"] = json!({"big": u64::MAX});
        }
    });
    sandbox
}

#[test]
fn what_a_later_version_adds_is_passed_over_and_kept() {
    let sandbox = grown();
    let before = manifest(&sandbox, "lake");
    sandbox.ok(&["info", "--verify"]);
    assert_eq!(sandbox.rows("SELECT run, a, b FROM bursts ORDER BY 1"), "x,5, y,,6");
    for command in [&["ingest", "z=y.prv"][..], &["remove", "z"], &["clean"]] {
        sandbox.ok(command);
    }
    let after = manifest(&sandbox, "lake");
    for part in ["/runs", "/merge", "/later", "/files/later_notes"] {
        assert_eq!(after.pointer(part).unwrap(), before.pointer(part).unwrap(), "{part}");
    }
    sandbox.ok(&["info", "--verify"]);
    sandbox.refuses(&["sql", "SELECT 1", "-o", "lake/later_regions/mine.csv"], "the lake's own folders");

    // Each table goes with what it belongs to.
    sandbox.ok(&["merge"]);
    assert_eq!(sandbox.rows("SELECT a, b FROM merged"), "5,6");
    let kept = |table: &str| sandbox.files(&format!("lake/later_{table}")).len();
    assert_eq!(["regions", "votes", "notes"].map(kept), [1, 0, 1]);
    sandbox.ok(&["remove", "x"]);
    assert_eq!(["regions", "notes"].map(kept), [0, 1]);
    sandbox.assert_tidy("lake");
}

#[test]
fn a_pack_carries_the_tables_and_columns_of_a_later_version() {
    let sandbox = grown();
    sandbox.ok(&["pack", "--run", "x", "-o", "x.pack"]);
    sandbox.ok(&["ingest", "x.pack", "--lake", "back"]);
    let run = &manifest(&sandbox, "back")["runs"][0];
    assert_eq!(stored(&sandbox, "back", &run["files"]["later_regions"]), regions());
    assert_eq!(
        &**stored(&sandbox, "back", &run["files"]["bursts"]).column_by_name("node").unwrap(),
        &Int32Array::from(vec![7])
    );
    assert_eq!((&run["later"]["big"], &run["counters"][0]["later"]["big"]), (&json!(u64::MAX), &json!(u64::MAX)));
}

#[test]
fn a_column_that_an_older_file_lacks_is_null_everywhere() {
    let sandbox = two_runs();
    commit_as_later_version(&sandbox, |next| {
        let files = &mut next["runs"][0]["files"];
        let mut columns = columns_of(&stored(&sandbox, "lake", &files["bursts"]));
        columns.retain(|(name, ..)| !name.ends_with("_site"));
        files["bursts"] = add_file(&sandbox, "bursts", &RecordBatch::try_from_iter_with_nullable(columns).unwrap());
        files.as_object_mut().unwrap().remove("messages");
    });
    sandbox.ok(&["merge"]);
    sandbox.ok(&["export", "-o", "x.otf2"]);
    sandbox.ok(&["pack", "--run", "x", "-o", "x.pack"]);
    sandbox.ok(&["ingest", "again=x.pack"]);
    assert_eq!(sandbox.rows("SELECT a, b, next_site FROM merged"), "5,6,");
    assert_eq!(sandbox.rows("SELECT run FROM bursts WHERE next_site IS NULL ORDER BY 1"), "again x");
}

#[test]
fn a_feature_that_this_version_lacks_is_refused_by_name() {
    let sandbox = two_runs();
    commit_as_later_version(&sandbox, |next| next["writer_features"] = json!(["locked-runs"]));
    assert_eq!(sandbox.rows("SELECT a, b FROM merged"), "5,6");
    for command in [&["ingest", "z=x.prv"][..], &["merge"], &["remove", "x"], &["clean"]] {
        sandbox.refuses(command, "to change this lake, burstlake needs the feature locked-runs");
    }
    commit_as_later_version(&sandbox, |next| {
        next["reader_features"] = json!(["picoseconds"]);
        next["runs"] = json!("of another shape");
    });
    sandbox.refuses(&["info"], "to read this lake, burstlake needs the feature picoseconds");
}

#[test]
fn a_verdict_of_a_later_version_is_unchecked() {
    let sandbox = two_runs();
    commit_as_later_version(&sandbox, |next| next["merge"]["verdict"]["judgement"] = json!("proven"));
    assert!(sandbox.rows("SELECT verdict, reason FROM verdict").starts_with("unchecked,\"a newer burstlake"));
}

#[test]
fn a_pack_whose_header_does_not_fit_is_refused() {
    let sandbox = two_runs();
    sandbox.ok(&["pack", "--run", "x", "-o", "x.pack"]);
    let bytes = std::fs::read(sandbox.path("x.pack")).unwrap();
    let (start, rest) = bytes[..bytes.len() - 16].split_at(12);
    let (header, tables) = rest[8..].split_at(u64::from_le_bytes(rest[..8].try_into().unwrap()) as usize);
    let changes = [
        ("/features", json!(["subtrees"]), "needs the feature subtrees"),
        ("/tables/0/columns/1/name", json!("no_rank"), "damaged"),
        ("/tables/0/columns/1/kind", json!("text"), "its table bursts cannot be"),
        ("/tables/0/rows", json!(u64::MAX), "damaged"),
        ("/tables/3/name", json!("../merged"), "damaged"),
        ("/texts", json!([]), "damaged"),
        ("/run/ranks", json!(u64::MAX), "damaged"),
    ];
    for (part, value, words) in changes {
        let mut changed: Value = serde_json::from_slice(&zstd::decode_all(header).unwrap()).unwrap();
        *changed.pointer_mut(part).unwrap() = value;
        let changed = zstd::encode_all(changed.to_string().as_bytes(), 1).unwrap();
        let content = [start, &(changed.len() as u64).to_le_bytes(), &changed, tables].concat();
        sandbox.write("odd.pack", [&content[..], &xxh3_128(&content).to_le_bytes()].concat());
        sandbox.refuses(&["ingest", "odd.pack"], words);
    }
}

#[test]
fn only_the_newest_manifest_grows_with_the_lake() {
    let sandbox = Sandbox::new();
    sandbox.copy_lake("lake-v1-recorded");
    Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).save(&sandbox, "x");
    for run in 0..10 {
        sandbox.ok(&["ingest", &format!("r{run}=x.prv")]);
    }
    let mut sizes: Vec<usize> =
        sandbox.files("lake/_burstlake/manifests").into_values().flatten().map(|bytes| bytes.len()).collect();
    assert_eq!(sizes.len(), 12);
    assert!(sizes.pop() > Some(10_000) && sizes.iter().all(|&size| size < 100), "{sizes:?}");
}
