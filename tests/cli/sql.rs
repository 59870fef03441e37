//! `sql` and `info`.

use std::io::Read;
use std::process::Stdio;

use crate::prv::*;
use crate::sandbox::{Sandbox, project, sample};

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
fn a_query_that_is_too_deep_or_makes_too_long_a_text_is_refused() {
    let sandbox = lake();
    let chain = |link: &str| link.repeat(100_000);
    let cases = [
        (format!("SELECT 1 FROM bursts WHERE {} TRUE", chain("(seq = 1) OR ")), "over 4096 operators"),
        (format!("SELECT seq{} FROM bursts", chain("::INT")), "over 4096 operators"),
        (format!("{} SELECT 1, 2", chain("SELECT 1, 2 UNION ALL ")), "over 2048 SELECTs and joins"),
        (format!("SELECT 1 FROM {} bursts", chain("bursts, ")), "over 2048 SELECTs and joins"),
        (format!("SELECT 1{}", chain(" + CASE WHEN TRUE THEN 1 END")), "over 4096 operators"),
        (format!("SELECT 1{}", chain(" + [1, 2][1]")), "over 4096 operators"),
        ("SELECT lpad('x', 30000000, '😀')".to_owned(), "--memory-limit"),
        ("SELECT lpad('x', 2000000000)".to_owned(), "--memory-limit"),
        ("SELECT max(repeat('xy', value)) FROM range(1000000, 1001000)".to_owned(), "--memory-limit"),
    ];
    for (query, words) in cases {
        sandbox.write("query.sql", query);
        sandbox.refuses(&["sql", "--memory-limit", "512M", "-f", "query.sql"], words);
    }
    let wide = format!("SELECT rpad(repeat('ab', 2), 5, '!') FROM bursts WHERE a IN ({} 5)", "-1, ".repeat(5000));
    assert_eq!(sandbox.rows(&wide), "abab!");
}

#[test]
fn no_function_makes_a_text_beyond_the_memory_limit() {
    let sandbox = lake();
    // It has 100,000 bytes, and is no constant.
    let long = "(SELECT repeat('x', a * 20000) AS t FROM bursts)";
    let doubled = |step: &str| (0..12).fold(long.to_owned(), |inner, _| format!("(SELECT {step} AS t FROM {inner})"));
    let columns: Vec<String> = (0..40).map(|more| format!("repeat(t, 60 + {more})")).collect();
    let queries = [
        "SELECT replace(repeat('x', 30000), 'x', repeat('y', 30000))".to_owned(),
        format!("SELECT replace(t, 'x', t) FROM {long}"),
        format!("SELECT regexp_replace(t, '', t, 'g') FROM {long}"),
        format!("SELECT regexp_replace(t, '(.*)', repeat('\\1', 1000)) FROM {long}"),
        format!("SELECT regexp_match(t, repeat('(', 200) || '.*' || repeat(')', 200)) FROM {long}"),
        format!("SELECT translate(repeat(t, 100), 'x', '😀') FROM {long}"),
        format!("SELECT t FROM {}", doubled("t || t")),
        format!("SELECT t FROM {}", doubled("concat(t, t)")),
        format!("SELECT t FROM {}", doubled("concat_ws(t, 'a', 'b', 'c')")),
        format!("SELECT t FROM {}", doubled("overlay(t PLACING t FROM 1 FOR 0)")),
        format!("SELECT {} FROM {long}", columns.join(", ")),
        format!("SELECT t, value FROM {long}, range(10000)"),
        "SELECT * FROM (SELECT string_agg(value::VARCHAR, ',') FROM range(50000)), range(10000)".to_owned(),
        "SELECT string_agg(value::VARCHAR, ',') OVER () FROM range(50000)".to_owned(),
    ];
    for query in queries {
        sandbox.refuses(&["sql", "--memory-limit", "200M", &query], "--memory-limit");
    }
}

#[test]
fn texts_that_fit_are_made_as_ever() {
    let sandbox = lake();
    let limited = |query: &str| sandbox.ok(&["sql", "--memory-limit", "200M", "--format", "csv", query]).out;
    assert_eq!(
        limited(
            "SELECT run || a || '!', run || prev_call AS n, concat(run, prev_call) AS c FROM bursts GROUP BY 1, 2, 3"
        ),
        "\"bursts.run || bursts.a || Utf8(\"\"!\"\")\",n,c\nt5!,,t\n"
    );
    // Only the matches count, and not all that could be.
    let rare = "SELECT length(replace(t || 'y', 'y', t)) AS a, length(regexp_replace(t || 'y', 'Y', t, 'gi')) AS b
                FROM (SELECT repeat('x', a * 20000) AS t FROM bursts)";
    assert_eq!(limited(rare), "a,b\n200000,200000\n");
    let listed =
        "SELECT s FROM (SELECT string_agg(value::VARCHAR, ' ' ORDER BY value DESC) AS s FROM range(3)), bursts";
    assert_eq!(limited(listed), "s\n2 1 0\n");
    // A whole batch of this constant would not fit.
    let constant = "SELECT sum(octet_length(repeat('x', 100000) || (value % 10))) AS bytes FROM range(200)";
    assert_eq!(limited(constant), "bytes\n20000200\n");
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

#[test]
fn an_integer_that_overflows_is_an_error_that_says_to_cast() {
    let sandbox = lake();
    let big = "(SELECT a * 1000000000000000000 AS x, value AS k FROM bursts, range(2))";
    let queries = [
        "SELECT sum(x * k * 2) / sum(k) FROM BIG",
        "SELECT x + x FROM BIG",
        "SELECT 1 FROM BIG WHERE -x - x < 0",
        "SELECT -(-x - 4223372036854775808) FROM BIG",
        "SELECT sum(x) FROM BIG",
        "SELECT sum(DISTINCT x + k), count(*) FROM BIG",
        "SELECT sum(x) FROM BIG GROUP BY x",
        "SELECT sum(x) OVER (ORDER BY k ROWS 1 PRECEDING) FROM BIG",
        "SELECT (SELECT sum(x) FROM BIG) FROM bursts",
        "SELECT (rank + 2)::INT * 2000000000::INT FROM bursts",
    ];
    for query in queries.map(|query| query.replace("BIG", big)) {
        sandbox.refuses(&["sql", &query], "cast a value first");
    }
    assert_eq!(sandbox.rows(&format!("SELECT sum(x::DOUBLE) FROM {big}")), "1e19");
}

#[test]
fn a_step_that_repeats_the_one_before_it_is_not_dropped() {
    let sandbox = lake();
    let twice = |step: &str| format!("SELECT {step} FROM (SELECT {step} FROM (SELECT a AS x, seq AS y FROM bursts))");
    assert_eq!(sandbox.rows(&twice("x + 1 AS x")), "7");
    assert_eq!(sandbox.rows(&twice("x * x AS x, y")), "625,0");
    assert_eq!(sandbox.rows(&twice("y AS x, x AS y")), "5,0");
    assert_eq!(sandbox.rows(&format!("SELECT x FROM ({}) WHERE x > 6", twice("x + 1 AS x, y"))), "7");
}

#[test]
fn a_grouping_set_takes_keys_with_arithmetic() {
    let sandbox = lake();
    for keys in ["ROLLUP(value / 2 * 2)", "CUBE(value / 2 * 2)", "GROUPING SETS((value / 2 * 2), ())"] {
        let query = format!("SELECT value / 2 * 2, count(*) FROM range(3) GROUP BY {keys} ORDER BY 1");
        assert_eq!(sandbox.rows(&query), "0,2 2,1 ,3");
    }
}

#[test]
fn integers_that_fit_keep_their_names_types_and_nulls() {
    let sandbox = lake();
    let query = "SELECT sum(a) - 1, arrow_typeof(sum(a * 2)) AS t, sum(prev_bytes), sum(a) FILTER (WHERE a > 9) AS f FROM bursts";
    let printed = sandbox.ok(&["sql", "--format", "csv", query]).out;
    assert_eq!(printed, "sum(bursts.a) - Int64(1),t,sum(bursts.prev_bytes),f\n4,Int64,,\n");
    assert_eq!(sandbox.rows("SELECT ((a + 1) * 3 - a) * -a, a - (a - 1) FROM bursts"), "-65,1");
    let halves = "VALUES (9000000000000000000), (9000000000000000000), (-9000000000000000000)";
    assert_eq!(sandbox.rows(&format!("SELECT sum(column1) FROM ({halves})")), "9000000000000000000");
    let windows =
        "SELECT sum(value) OVER (ORDER BY value ROWS 1 PRECEDING), sum(value) OVER () FROM range(1, 4) ORDER BY 1";
    assert_eq!(sandbox.rows(windows), "1,6 3,6 5,6");
}

#[test]
fn a_fault_of_the_query_is_not_looked_for_in_the_lake() {
    let sandbox = lake();
    // A search would find that this file is missing, and say that instead.
    std::fs::remove_dir_all(sandbox.path("lake/messages")).unwrap();
    sandbox.refuses(&["sql", "SELECT 1 / (seq - seq) FROM bursts"], "ivide by zero");
    sandbox.refuses(&["sql", "SELECT next_call::INT FROM bursts", "-o", "x.csv"], "Cannot cast");
    let pattern = sandbox.run(&["sql", "SELECT regexp_like(run, next_call || '(') FROM bursts"]).err;
    assert!(pattern.contains("egular expression"), "{pattern}");
    sandbox.refuses(&["sql", "FROM bursts"], "selects no columns");
}

#[test]
fn a_view_says_which_runs_it_leaves_out_and_why() {
    let sandbox = lake();
    Prv::new(2, &["A"]).burst(0, &[5], SEND, 1).burst(1, &[5], RECV, 1).save(&sandbox, "wide");
    sandbox.ok(&["ingest", "wide.prv", "same=t.prv", &project("tests/data/v1-profile.pack")]);
    let of = |view: &str| sandbox.ok(&["sql", "--format", "csv", &format!("SELECT DISTINCT run FROM {view}")]);
    let differences = of("differences");
    assert_eq!(differences.out, "run\nsame\n");
    assert!(
        differences.err.contains("`differences` leaves out wide: t has 1 ranks and wide has 2"),
        "{}",
        differences.err
    );
    assert!(differences.err.contains("leaves out v1-profile: v1-profile is a profile"));
    assert!(of("efficiency").err.contains("v1-profile has no useful time"));
    assert!(of("wait_states").err.contains("wide has no paired messages"));
}

#[test]
fn an_arrow_stream_keeps_types_and_nulls_and_holds_one_result() {
    use datafusion::arrow::datatypes::DataType;
    let mut prv = crate::prv::Prv::new(1, &["A"]);
    let sandbox = prv.burst(0, &[7], crate::prv::SEND, 1).ingested();
    let query = "SELECT a, prev_call, next_call FROM bursts WHERE seq = 0";
    let stream = sandbox.command(&["sql", "--format", "arrow", query]).output().unwrap().stdout;
    let reader = datafusion::arrow::ipc::reader::StreamReader::try_new(stream.as_slice(), None).unwrap();
    let rows = reader.map(Result::unwrap).find(|batch| batch.num_rows() == 1).unwrap();
    let columns: Vec<_> = rows.columns().iter().map(|column| (column.data_type(), column.null_count())).collect();
    assert_eq!(columns, [(&DataType::Int64, 0), (&DataType::Utf8, 1), (&DataType::Utf8, 0)]);
    sandbox
        .run(&["sql", "--format", "arrow", "SELECT 1; SELECT 2"])
        .says(1, &["an Arrow stream holds the result of one"]);
}
