//! `sql` and `info`.

use std::io::Read;
use std::process::Stdio;

use crate::prv::*;
use crate::sandbox::{Sandbox, sample};

fn lake() -> Sandbox {
    let sandbox = Sandbox::new();
    Prv::new(1, &["A"]).burst(0, &[5], SEND, 1).save(&sandbox, "t");
    sandbox.ok(&["ingest", "t.prv"]);
    sandbox
}

#[test]
fn every_format_shows_null_as_null() {
    let (sandbox, query) = (lake(), "SELECT a, prev_call FROM bursts");
    let printed = |format| sandbox.ok(&["sql", "--format", format, query]).out;
    assert_eq!(
        printed("table"),
        "+---+-----------+\n| a | prev_call |\n+---+-----------+\n| 5 | NULL      |\n+---+-----------+\n"
    );
    assert_eq!(printed("csv"), "a,prev_call\n5,\n");
    assert_eq!(printed("json"), "[{\"a\":5,\"prev_call\":null}]\n");
    sandbox.write("q.sql", format!("\u{feff}CREATE VIEW v AS {query};\r\n-- comment\r\nSELECT * FROM v;"));
    sandbox.ok(&["sql", "-f", "q.sql", "-o", "rows.parquet"]);
    let file = std::fs::File::open(sandbox.path("rows.parquet")).unwrap();
    let reader = datafusion::parquet::arrow::arrow_reader::ParquetRecordBatchReader::try_new(file, 10).unwrap();
    assert_eq!(reader.map(|batch| batch.unwrap().column(1).null_count()).collect::<Vec<_>>(), [1]);
}

#[test]
fn text_stays_text() {
    let sandbox = lake();
    assert_eq!(sandbox.rows("SELECT '=1+1', '@x', -1"), "'=1+1,'@x,-1");
    assert!(sandbox.ok(&["sql", "SELECT chr(27) || '[2J' AS t"]).out.contains("\\u{1b}[2J"));
}

#[test]
fn mistakes_are_named() {
    let sandbox = lake();
    sandbox.refuses(&["sql", "SELECT usefull_ns FROM bursts"], "the nearest: useful_ns");
    sandbox.refuses(&["sql", "SELECT 1 FROM burts"], "the nearest: bursts");
    sandbox.refuses(&["sql", "SELECT * FROM merged"], "run `burstlake merge`");
    sandbox.refuses(&["sql", "SELEC 1"], "found: SELEC");
    sandbox.refuses(&["sql", "COPY bursts TO 'lake/bursts/x.parquet'"], "only reads");
    sandbox.refuses(&["sql", "SELECT 1", "--lake", "elsewhere"], "no lake is here");
    assert_eq!(sandbox.run(&["sql", "--format", "xml"]).status, Some(2));
}

#[test]
fn no_output_overwrites_an_input_or_leaves_a_part() {
    let sandbox = lake();
    sandbox.write("notes.txt", "");
    sandbox.refuses(&["sql", "SELECT 1", "-o", "notes.txt"], "--force");
    sandbox.refuses(&["sql", "SELECT 1", "-o", "t.prv", "--force"], "this is an input");
    sandbox.refuses(&["sql", "SELECT 1", "-o", "lake/bursts/x.parquet"], "the lake's own folders");
    sandbox.refuses(&["sql", "SELECT 1 / (value - 400000) FROM range(500000)", "-o", "x.csv"], "ivide by zero");
}

#[test]
fn a_closed_pipe_is_no_error() {
    let sandbox = lake();
    for format in ["table", "csv", "json", "parquet"] {
        let mut command = sandbox.command(&["sql", "--format", format, "SELECT * FROM range(1000000)"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdout.take().unwrap().read_exact(&mut [0; 4]).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()), "{format}");
    }
}

#[test]
fn a_query_past_the_memory_limit_names_the_flag() {
    let query = "SELECT count(*) FROM range(3000000) a JOIN range(3000000) b ON a.value::VARCHAR = b.value::VARCHAR";
    lake().refuses(&["sql", "--memory-limit", "32M", query], "--memory-limit");
}

#[test]
fn info_lists_runs_counters_and_columns() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["merge", &sample(1), &sample(2)]);
    let info = sandbox.ok(&["info", "--verify"]).out;
    for words in [
        "| run1 | base | paraver | 4 ",
        "| sw_loads ",
        "merged (1829 rows)",
        "provenance (view)",
        "matches its checksum",
    ] {
        assert!(info.contains(words), "{words} is not in {info}");
    }
}
