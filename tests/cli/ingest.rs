//! What a Paraver trace becomes, and what a bad one is told.

use std::io::Write;

use crate::prv::*;
use crate::sandbox::{Sandbox, sample};

#[track_caller]
fn bursts(threads: u32, records: &str, columns: &str) -> (String, String) {
    let sandbox = Sandbox::new();
    by_hand(&sandbox, threads, records);
    let warnings = sandbox.ok(&["ingest", "t.prv"]).err;
    (sandbox.rows(&format!("SELECT {columns} FROM bursts ORDER BY thread, seq")), warnings)
}

#[test]
fn bursts_lie_between_calls_and_at_both_ends() {
    let records = "1:0:1:1:1:0:10:1  2:0:1:1:1:10:50000002:8:A:5  2:0:1:1:1:20:50000002:0:A:99  1:0:1:1:1:20:50:1
                   2:0:1:1:1:50:50000001:1:A:7:80000001:4  2:0:1:1:1:60:50000001:0:A:99  1:0:1:1:1:60:65:1";
    let columns = "begin_ns, end_ns, prev_call, next_call, next_site, next_call_seq, epoch, a";
    assert_eq!(
        bursts(1, records, columns).0,
        "0,10,,MPI_Barrier,,0,0,5 20,50,MPI_Barrier,MPI_Send,app.c:4,1,1,7 60,65,MPI_Send,,,,1,"
    );
}

#[test]
fn flushes_samples_and_failed_polls_do_not_end_a_burst() {
    let records = "1:0:1:1:1:0:10:1  2:0:1:1:1:4:A:1  2:0:1:1:1:6:50000304:0:A:2  2:0:1:1:1:10:40000003:1:A:4  1:0:1:1:1:10:30:12
                   2:0:1:1:1:30:40000003:0:A:500  1:0:1:1:1:30:35:1  2:0:1:1:1:35:50000304:3:50000003:39:A:8  2:0:1:1:1:40:50000003:0";
    assert_eq!(bursts(1, records, "duration_ns, useful_ns, failed_polls, a").0, "35,15,3,15");
}

#[test]
fn only_the_first_reading_of_an_instant_belongs_to_the_burst() {
    let records =
        "1:0:1:1:1:0:10:1  2:0:1:1:1:10:50000003:19  2:0:1:1:1:10:A:5  2:0:1:1:1:10:50000003:0:A:70  1:0:1:1:1:10:20:1
                   2:0:1:1:1:20:50000003:20:A:6  2:0:1:1:1:30:50000003:0:A:1:50000003:19  2:0:1:1:1:31:50000003:0:A:1";
    assert_eq!(bursts(1, records, "duration_ns, a").0, "10,5 10,6 0,0");
}

#[test]
fn a_counter_that_is_switched_in_a_burst_is_null_there() {
    let records = "1:0:1:1:1:0:10:1  2:0:1:1:1:5:A:1:B:2:41999999:2:C:0  2:0:1:1:1:10:50000001:1:A:3:C:4  2:0:1:1:1:20:50000001:0:A:9:C:9
                   1:0:1:1:1:20:30:1  2:0:1:1:1:30:A:5:C:6:41999999:1:B:0  2:0:1:1:1:30:50000001:1  2:0:1:1:1:40:50000001:0:A:9:B:0
                   1:0:1:1:1:40:50:1  2:0:1:1:1:50:50000001:1:A:7:B:0";
    assert_eq!(bursts(1, records, "a, b, c").0, "4,, 5,,6 7,0,");
}

#[test]
fn a_counter_that_stays_on_survives_a_change_of_set_without_readings() {
    let records = "2:0:1:1:1:0:A:0:B:0  1:0:1:1:1:0:10:1  2:0:1:1:1:5:41999999:2:C:0  2:0:1:1:1:10:50000001:1:A:3:C:4";
    assert_eq!(bursts(1, records, "a, b, c").0, "3,,");
}

#[test]
fn junk_readings_and_backward_states_are_set_aside_and_counted() {
    let records =
        "1:0:1:1:1:0:10:1  1:0:1:1:1:9:3:1  2:0:1:1:1:10:50000001:1:A:18446744073709551615:B:900000000000000:C:3";
    let (rows, warnings) = bursts(1, records, "a, b, c");
    assert_eq!(rows, ",,3");
    assert!(warnings.contains("2 counter readings") && warnings.contains("1 states that end before"), "{warnings}");
}

#[test]
fn a_reading_that_spans_two_bursts_belongs_to_neither() {
    let records = "1:0:1:1:1:0:10:1  2:0:1:1:1:10:50000001:1  2:0:1:1:1:20:50000001:0  1:0:1:1:1:20:30:1  2:0:1:1:1:30:50000001:1:A:50";
    assert_eq!(bursts(1, records, "seq, a").0, "0, 1,");
}

#[test]
fn an_outlined_function_is_computation_between_fork_and_join() {
    let records =
        "1:0:1:1:1:0:5:1  2:0:1:1:1:5:60000001:3  2:0:1:1:1:7:60000018:1  1:0:1:1:1:7:20:1  2:0:1:1:1:20:60000018:0
                   2:0:1:1:1:25:60000001:0  2:0:1:1:2:8:60000018:1  1:0:1:1:2:8:12:1  2:0:1:1:2:12:60000005:1
                   2:0:1:1:2:14:60000005:0  1:0:1:1:2:14:19:1  2:0:1:1:2:19:60000018:0";
    let expected = "0,5,,OMP_Fork 0,13,OMP_Fork,OMP_Join 1,4,OMP_Fork,OMP_Barrier 1,5,OMP_Barrier,OMP_Join";
    assert_eq!(bursts(2, records, "thread, useful_ns, prev_call, next_call").0, expected);
}

#[test]
fn in_burst_mode_each_running_interval_is_a_burst() {
    let records = "2:0:1:1:1:0:40000018:2:50000003:31  2:0:1:1:1:5:50000003:0  1:0:1:1:1:10:20:1  2:0:1:1:1:10:A:99  2:0:1:1:1:20:A:1
                   1:0:1:1:1:40:70:1  2:0:1:1:1:40:A:99  2:0:1:1:1:70:A:2:80000001:6";
    assert_eq!(bursts(1, records, "begin_ns, end_ns, prev_call, next_site, a").0, "10,20,,,1 40,70,,app.c:6,2");
}

#[test]
fn a_message_names_the_calls_that_post_and_complete_it() {
    let sandbox = Sandbox::new();
    let mut prv = Prv::new(2, &[]);
    prv.burst(0, &[], ISEND, 1).burst(1, &[], IRECV, 2).burst(1, &[], WAIT, 3);
    sandbox.write("t.prv", prv.text() + "3:0:1:1:1:100:110:0:1:2:1:110:220:64:7\n");
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows("SELECT * FROM messages"), "t,0,0,1,0,,7,64,100,220,0,,0,1");
    let events = sandbox.rows("SELECT call, kind, bytes_sent, bytes_received FROM mpi_events ORDER BY rank, seq");
    assert_eq!(events, "MPI_Isend,point_to_point,64, MPI_Irecv,point_to_point,, MPI_Wait,completion,,64");
}

fn small() -> Prv {
    program(&[(1, 0, 500, (70, 9)), (0, 0, 60, (10, 3)), (2, 2, 8000, (900, 40))], &["PAPI_TOT_INS"], &[1])
}

pub fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn ordinary_variations_of_a_file_give_the_same_tables() {
    let (sandbox, text, pcf) = (Sandbox::new(), small().text(), small().pcf());
    small().save(&sandbox, "clean");
    sandbox.ok(&["ingest", "clean.prv"]);
    let end = text.split_once("):").unwrap().1.split('_').next().unwrap();
    let mut reversed: Vec<&str> = text.lines().collect();
    reversed[2..].reverse();
    let variations: [(&str, &str, Vec<u8>, String); 7] = [
        (
            "crlf.prv",
            "crlf.pcf",
            format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
            format!("\u{feff}{}", pcf.replace('\n', "\r\n")),
        ),
        ("blank.prv", "blank.pcf", format!("\n{}", text.replace('\n', " \t\n\n")).into(), pcf.replace('\n', "  \n")),
        ("UP.PRV.GZ", "UP.PCF", gzip(&text), pcf.clone()),
        ("unended.prv", "unended.pcf", format!("{text}2:0:1:1:1:{end}:40000001:0:40000050:77").into(), pcf.clone()),
        ("plain.prv", "plain.pcf", gzip(&text), pcf.clone()),
        ("é 100%/a.b #1.prv", "é 100%/a.b #1.pcf", text.clone().into(), pcf.clone()),
        ("reversed.prv", "reversed.pcf", (reversed.join("\n") + "\n").into(), pcf.clone()),
    ];
    for (name, pcf_name, content, labels) in variations {
        sandbox.write(name, content);
        sandbox.write(pcf_name, labels);
        let lake = format!("{name} lake");
        assert_eq!(sandbox.ok(&["ingest", name, "--lake", &lake]).err, "");
        assert_eq!(sandbox.tables(&lake), sandbox.tables("lake"), "{name}");
    }
}

#[test]
fn bad_input_gets_one_message_and_changes_nothing() {
    let (sandbox, text) = (Sandbox::new(), small().text());
    let mut corrupt = std::fs::read(sample(1)).unwrap();
    corrupt[30_000] ^= 0x55;
    let cases: [(Vec<u8>, &str); 12] = [
        (Vec::new(), "the file is empty"),
        ("name,value\n1,2\n".into(), "not a Paraver trace"),
        (text.lines().next().unwrap().into(), "no records"),
        (text.replace('\n', "\r").into(), "bare carriage returns"),
        (corrupt, "gzip stream is corrupt"),
        (text.replacen("1:0:1:2:1:0:5:1", "1:0:1:2:1:0:five:1", 1).into(), "line 4: field 7 is 'five'"),
        (text.replacen("1:0:1:2:1:0:5:1", "1:0:1:9:1:0:5:1", 1).into(), "line 4: the header declares no thread 1.9.1"),
        (text.replacen("1:0:1:2:1:0:5:1", "2:0:1:2:1:0:5", 1).into(), "line 4: an event record has"),
        (text[..text.len() - 4].into(), "--allow-truncated"),
        (gzip(&text)[..200].into(), "--allow-truncated"),
        ("#Paraver (1/1/26 at 0:0):1_ns:0:1:1(99999999:1),0\n".into(), "limit of 2097152 threads"),
        (gzip(&format!("{text}{}", "7".repeat(34 << 20))), "longer than the limit of 32 MiB"),
    ];
    sandbox.refuses(&["ingest", "absent.prv"], "absent.prv: no such file");
    small().save(&sandbox, "good");
    for (content, words) in cases {
        sandbox.write("bad.prv", content);
        assert!(sandbox.refuses(&["ingest", "good.prv", "bad.prv"], words).contains("bad.prv"));
    }
    let counters: String = (0..1025).map(|counter| format!(":{}:1", 42000000 + counter)).collect();
    sandbox.write("bad.prv", format!("{text}2:0:1:1:1:5{counters}\n"));
    sandbox.refuses(&["ingest", "bad.prv"], "limit of 1024 counters");
    sandbox.write("good.pcf", format!("EVENT_TYPE\n0 1 {}\n", "x".repeat(70_000)));
    sandbox.refuses(&["ingest", "good.prv"], "good.pcf: line 2: a label is longer");
}

#[test]
fn a_truncated_trace_keeps_its_whole_records_when_allowed() {
    let (sandbox, text) = (Sandbox::new(), small().text());
    sandbox.write("whole.prv", &text);
    sandbox.write("cut.prv", text + "1:0:1:1:1:5000:9000:1");
    sandbox.ok(&["ingest", "whole.prv"]);
    assert!(sandbox.ok(&["ingest", "cut.prv", "--allow-truncated", "--lake", "cut"]).err.contains("cut off"));
    assert_eq!(sandbox.tables("cut"), sandbox.tables("lake"));
}

#[test]
fn runs_are_named_after_files_or_else_folders() {
    let sandbox = Sandbox::new();
    ["a/run", "b/run", "c/traces", "d/x.1", "k=v"].iter().for_each(|name| small().save(&sandbox, name));
    sandbox.ok(&["ingest", "a/run.prv", "b", "c/traces.prv", "d", "it's=d/x.1.prv", "k=v.prv"]);
    assert_eq!(sandbox.rows("SELECT run, is_base FROM runs"), "a,true b,false c,false x.1,false it's,false k=v,false");
}

#[test]
fn the_same_content_changes_nothing_and_other_content_needs_replace() {
    let sandbox = Sandbox::new();
    small().save(&sandbox, "t");
    sandbox.ok(&["ingest", "t.prv"]);
    let before = sandbox.files("lake");
    sandbox.write("t.prv", gzip(&small().text()));
    assert!(sandbox.ok(&["ingest", "t.prv"]).out.contains("unchanged"));
    assert!(sandbox.files("lake") == before);
    Prv::new(1, &[]).burst(0, &[], SEND, 1).save(&sandbox, "t");
    sandbox.refuses(&["ingest", "t.prv"], "--replace");
    sandbox.ok(&["ingest", "t.prv", "--replace"]);
    assert_eq!(sandbox.rows("SELECT count(*) FROM bursts"), "1");
    sandbox.assert_tidy("lake");
}

#[test]
fn different_counters_never_share_a_column() {
    let sandbox = Sandbox::new();
    Prv::new(1, &["X:Y"]).burst(0, &[1], SEND, 1).save(&sandbox, "a");
    Prv::new(1, &["X_Y", "X:Y"]).burst(0, &[2, 3], SEND, 1).save(&sandbox, "b");
    sandbox.ok(&["ingest", "a.prv", "b.prv"]);
    assert_eq!(sandbox.rows("SELECT x_y, x_y_2 FROM bursts ORDER BY run"), "1, 3,2");
}
