//! Labels on a lake.

use datafusion::parquet::file::reader::{FileReader, SerializedFileReader};
use serde_json::{Value, json};

use crate::mpi::Rig;
use crate::sandbox::{Sandbox, sample};
use crate::training::{card, dataset, papi_lake};

const ALL: &str = "SELECT label, value FROM labels ORDER BY 1";

fn in_metadata(sandbox: &Sandbox, file: &str) -> Value {
    let reader = SerializedFileReader::new(std::fs::File::open(sandbox.path(file)).unwrap()).unwrap();
    let pairs = reader.metadata().file_metadata().key_value_metadata().unwrap();
    let labels = pairs.iter().find(|pair| pair.key == "burstlake.labels").unwrap();
    serde_json::from_str(labels.value.as_ref().unwrap()).unwrap()
}

#[test]
fn labels_are_set_kept_by_later_commands_and_removed() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["ingest", &sample(1), "--label", "Program=heat", "--label", "input=a=b"]);
    sandbox.ok(&["merge", &sample(2), "--label", "size=4"]);
    assert_eq!(sandbox.rows(ALL), "input,a=b program,heat size,4");
    assert_eq!(sandbox.columns(&["label", "size=", "program=cold"], "label value"), "input,a=b program,cold");
    assert_eq!(sandbox.rows("SELECT program, ranks FROM lakes"), "cold,4");
    assert!(!sandbox.ok(&["sql", "SELECT count(*) FROM merged"]).err.contains("stale"));
    for (word, cause) in [("program", "KEY=VALUE"), ("ranks=3", "choose another key"), ("a=b\nc", "printable")] {
        sandbox.run(&["label", word]).says(2, &[cause]);
    }
    sandbox.assert_tidy("lake");
}

#[test]
fn a_label_is_text_in_sql_html_the_card_and_parquet() {
    let sandbox = Sandbox::new();
    papi_lake(&sandbox, "lake", 40);
    let (key, value) = ("it's \"a\".b", "../<script>x</script>'; --");
    sandbox.ok(&["label", &format!("{key}={value}")]);
    assert_eq!(sandbox.rows(r#"SELECT "it's ""a"".b" FROM lakes"#), value);
    sandbox.ok(&["report", "-o", "page.html"]);
    let page = sandbox.read("page.html");
    assert!(page.contains("&lt;script&gt;x") && !page.contains("<script>x"));
    dataset(&sandbox, &["--target", "ipc"]);
    assert_eq!(card(&sandbox)["sources"][0]["labels"], json!({key: value}));
    assert_eq!(in_metadata(&sandbox, "set/train.parquet"), json!({"lake": {key: value}}));
    sandbox.ok(&["export", "-o", "merged.parquet"]);
    assert_eq!(in_metadata(&sandbox, "merged.parquet"), json!({key: value}));
}

#[test]
#[ignore = "needs breakpoints"]
fn record_names_the_program_and_the_processor_unless_the_user_has() {
    let rig = Rig::without_mpi();
    rig.sandbox.write("spin.c", "int main(void) { for (volatile int i = 0; i < 1000000; i++); }");
    rig.shell("cc -o spin spin.c").says(0, &[]);
    rig.record("--trace -- ./spin").says(0, &[]);
    assert_eq!(rig.sandbox.rows("SELECT program, length(processor) > 0 FROM lakes"), "spin,true");
    rig.sandbox.ok(&["label", "program=mine"]);
    rig.record("--trace -- ./spin").says(0, &[]);
    assert_eq!(rig.sandbox.rows("SELECT program FROM lakes"), "mine");
}
