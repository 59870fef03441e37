//! The kinds and nodes of threads, and counters over time that was not traced.

use crate::prv::by_hand;
use crate::sandbox::Sandbox;

const THREADS: &str = "SELECT rank, thread, node, kind FROM threads ORDER BY rank, thread";

#[test]
fn streams_and_readers_have_their_kinds_and_count_in_no_efficiency() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "t.prv",
        "#Paraver (01/01/26 at 00:00):100_ns:2(2,2):2:2(2:1,2:2),1(1:2),0\n\
         1:1:1:1:1:0:100:1\n1:3:1:2:1:0:100:1\n1:2:1:1:2:0:10:1\n1:4:1:2:2:0:10:1\n\
         2:4:1:2:2:0:63000006:1\n2:4:1:2:2:10:63000006:0\n2:4:2:1:1:50:46000123:9\n\
         3:1:1:1:1:5:5:2:1:1:2:6:6:4096:1\n",
    );
    sandbox.write(
        "t.row",
        "LEVEL NODE SIZE 2\r\nn1\r\nn2\r\n\r\nLEVEL THREAD SIZE 5\r\na\r\nCUDA-D0.S7\r\nc\r\nd\r\ne\r\n",
    );
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows(THREADS), "0,0,n1,cpu 0,1,n1,gpu 1,0,n2,cpu 1,1,n2,gpu 1,2,n2,other");
    assert_eq!(sandbox.rows("SELECT threads, parallel_efficiency FROM efficiency"), "2,1.0");
    assert_eq!(sandbox.rows("SELECT count(*) FROM messages"), "0");
    assert_eq!(sandbox.rows("SELECT rank, thread, exit_ns FROM regions"), "1,1,10");
    for file in ["out.prv", "out.otf2"] {
        sandbox.ok(&["export", "-o", file]);
        sandbox.ok(&["ingest", file, "--lake", &format!("{file}.lake")]);
        assert_eq!(sandbox.rows_in(&format!("{file}.lake"), THREADS), sandbox.rows(THREADS), "{file}");
    }
}

#[test]
fn a_thread_that_launches_a_kernel_is_no_stream() {
    for own_work in ["60000019:1", "A:5"] {
        let sandbox = Sandbox::new();
        let records = format!(
            "1:0:1:1:1:0:90:1 1:0:1:1:2:0:90:1 2:0:1:1:2:10:{own_work} 2:0:1:1:2:40:63000006:1 2:0:1:1:2:41:63000006:0"
        );
        by_hand(&sandbox, 2, &records);
        sandbox.ok(&["ingest", "t.prv"]);
        assert_eq!(sandbox.rows("SELECT DISTINCT kind FROM threads"), "cpu");
    }
}

#[test]
fn a_last_burst_that_is_mostly_unread_has_no_value_however_long_the_run() {
    let sandbox = Sandbox::new();
    let records = "1:0:1:1:1:0:10:1 2:0:1:1:1:10:50000002:8:A:30 2:0:1:1:1:9900000000:50000002:0:A:1
                   1:0:1:1:1:9900000000:10000000000:1 2:0:1:1:1:9901000000:A:3000000";
    by_hand(&sandbox, 1, records);
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows("SELECT seq, a FROM bursts ORDER BY seq"), "0,30 1,");
}

#[test]
fn a_task_dependency_is_no_message_and_a_send_to_oneself_is() {
    let sandbox = Sandbox::new();
    by_hand(
        &sandbox,
        2,
        "1:0:1:1:1:0:50:1 3:0:1:1:1:10:10:0:1:1:2:20:20:0:7 2:0:1:1:1:50:50000001:1 2:0:1:1:1:60:50000001:0
         2:0:1:1:2:55:50000001:2 2:0:1:1:2:70:50000001:0 3:0:1:1:1:50:60:0:1:1:2:55:70:8:1",
    );
    sandbox.ok(&["ingest", "t.prv"]);
    assert_eq!(sandbox.rows("SELECT tag, bytes FROM messages"), "1,8");
}

#[test]
fn a_reading_that_also_counts_a_flush_gives_no_value() {
    let value = |at_flush: [&str; 2]| {
        let sandbox = Sandbox::new();
        let [begin, end] = at_flush;
        let records = format!(
            "2:0:1:1:1:0:50000002:8:A:0 2:0:1:1:1:10:50000002:0:A:1 1:0:1:1:1:10:1000:1 2:0:1:1:1:1000:40000003:1{begin}
             2:0:1:1:1:1005:40000003:0{end} 1:0:1:1:1:1005:2000:1 2:0:1:1:1:2000:50000002:8:A:500 2:0:1:1:1:2010:50000002:0:A:1"
        );
        by_hand(&sandbox, 1, &records);
        sandbox.ok(&["ingest", "t.prv"]);
        sandbox.rows("SELECT useful_ns, a FROM bursts")
    };
    assert_eq!(value([":A:400", ":A:90"]), "1985,900");
    assert_eq!(value(["", ""]), "1985,");
}

/// Paraver's view of a counter over useful time: each Running state shows the value of the counter's next event.
fn total_in_paraver(prv: &str, counter: &str) -> u64 {
    let records: Vec<Vec<&str>> = prv.lines().map(|line| line.split(':').collect()).collect();
    let time = |fields: &[&str], place: usize| fields[place].parse::<u64>().unwrap();
    let mut events = Vec::new();
    for fields in records.iter().filter(|fields| fields[0] == "2") {
        let own = fields[6..].chunks(2).filter(|event| event[0] == counter);
        events.extend(own.map(|event| (time(fields, 5), time(event, 1))));
    }
    let states = records.iter().filter(|fields| fields[0] == "1" && fields[7] == "1");
    states.map(|state| events.iter().find(|(at, _)| *at > time(state, 5)).map_or(0, |(_, value)| *value)).sum()
}

#[test]
fn paraver_counts_an_added_counter_once_in_a_burst_that_a_flush_splits() {
    let sandbox = Sandbox::new();
    let calls = "2:0:1:1:1:100:50000002:8:A:500:X:70 2:0:1:1:1:110:50000002:0:A:1:X:1 1:0:1:1:1:110:200:1
                 2:0:1:1:1:200:50000002:8:A:300:X:9 2:0:1:1:1:210:50000002:0:A:1:X:1";
    by_hand(&sandbox, 1, &format!("1:0:1:1:1:0:100:1 {}", calls.replace('X', "B")));
    sandbox.ok(&["ingest", "other=t.prv"]);
    let flushed = "1:0:1:1:1:0:40:1 2:0:1:1:1:40:40000003:1:A:0 2:0:1:1:1:50:40000003:0:A:5 1:0:1:1:1:50:100:1";
    by_hand(&sandbox, 1, &format!("{flushed} {}", calls.replace('X', "C")));
    sandbox.ok(&["merge", "base=t.prv", "--base", "base", "--force"]);
    assert_eq!(sandbox.rows("SELECT sum(b) FROM merged"), "79");
    sandbox.ok(&["export", "-o", "copy.prv"]);
    std::fs::remove_file(sandbox.path("t.prv")).unwrap();
    sandbox.ok(&["export", "-o", "rebuilt.prv"]);
    for file in ["copy.prv", "rebuilt.prv"] {
        assert_eq!(total_in_paraver(&sandbox.read(file), "42000002"), 79, "{file}");
        sandbox.ok(&["ingest", file, "--lake", &format!("{file}.lake")]);
        assert_eq!(sandbox.rows_in(&format!("{file}.lake"), "SELECT a, b FROM bursts ORDER BY seq"), "500,70 300,9");
    }
}
